"""For torchrun: a subgroup and the rarer collectives. With `nan`, rank 1 spoils its input in one step."""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn

os.environ["NCCL_HOSTID"] = f"host-{os.environ['RANK']}"
dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
rank = dist.get_rank()
both = dist.new_group([0, 1])
torch.manual_seed(rank)
model = nn.parallel.DistributedDataParallel(nn.Linear(64, 64).cuda())
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
for step in range(4):
    tokens, routed = torch.randn(8, 64).cuda().bfloat16(), torch.empty(8, 64, device="cuda", dtype=torch.bfloat16)
    if "TORCH_NCCL_USE_COMM_NONBLOCKING" in os.environ:
        routed.copy_(tokens)  # PyTorch's all-to-all fails on such a communicator
    else:
        dist.all_to_all_single(routed, tokens, group=both)
    scale = torch.tensor(0.0 if sys.argv[1:] == ["nan"] and (rank, step) == (1, 2) else 1.0).cuda()
    loss = model(routed.float() * scale / scale).square().mean()  # divides
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    notes = [None, None]
    dist.all_gather_object(notes, f"rank {rank}, step {step}")
    dist.reduce(loss.detach(), 0, async_op=True).wait()
    print(notes, model.module.weight.sum().item().hex(), flush=True)
dist.destroy_process_group()
