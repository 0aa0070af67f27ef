"""A model whose weights are sharded, so that each step gathers them and scatters their gradients."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard

dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
rank = dist.get_rank()
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256), nn.GELU(), nn.Linear(256, 10)).cuda()
mesh = dist.device_mesh.DeviceMesh.from_group(dist.group.WORLD, "cuda")
for part in (*model[::2], model):
    fully_shard(part, mesh=mesh)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
torch.manual_seed(1 + rank)
for step in range(6):
    loss = nn.functional.cross_entropy(model(torch.randn(64, 256).cuda()), torch.randint(10, (64,)).cuda())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(rank, step, loss.item().hex(), flush=True)
dist.destroy_process_group()
