"""One of two ranks. Prints the lower-quartile time of a data-parallel step, and of issuing a small all-reduce."""

import time

import torch
import torch.distributed as dist
from torch import nn


def measure(name, action, count):
    times = []
    for _ in range(count):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
        torch.cuda.synchronize()
    print(f"{name} {sorted(times)[count // 4] * 1e6:.0f} us")


def step():
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
    torch.cuda.synchronize()


dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
torch.manual_seed(dist.get_rank())
layer = nn.TransformerEncoderLayer(256, 4, batch_first=True)
model = nn.parallel.DistributedDataParallel(nn.TransformerEncoder(layer, 4).cuda())
optimizer = torch.optim.AdamW(model.parameters())
batch, small = torch.randn(8, 128, 256).cuda(), torch.zeros(1).cuda()
measure("step", step, 24)
measure("all-reduce", lambda: dist.all_reduce(small), 100)
dist.destroy_process_group()
