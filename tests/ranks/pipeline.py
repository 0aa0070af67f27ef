"""Two stages of one model. Activations go one way, and their gradients the other."""

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("nccl")
rank = dist.get_rank()
torch.manual_seed(rank)
stage = nn.Sequential(nn.Linear(256, 256), nn.GELU()).cuda()
optimizer = torch.optim.SGD(stage.parameters(), lr=0.05)
for step in range(6):
    optimizer.zero_grad()
    received = torch.empty(64, 256, device="cuda")
    if rank == 0:
        output = stage(torch.randn(64, 256).cuda())
        dist.send(output.detach(), 1)
        dist.recv(received, 1)
        output.backward(received)
    else:
        dist.recv(received, 0)
        stage(received.requires_grad_()).square().mean().backward()
        dist.send(received.grad, 0)
    optimizer.step()
    print(rank, step, stage[0].weight.sum().item().hex(), flush=True)
own, other = stage[0].bias.detach(), torch.empty(256, device="cuda")
for work in dist.batch_isend_irecv([dist.P2POp(dist.isend, own, 1 - rank), dist.P2POp(dist.irecv, other, 1 - rank)]):
    work.wait()
print(other.sum().item().hex(), flush=True)
dist.destroy_process_group()
