"""For torchrun: two ranks share one GPU, and rank 1 indexes out of range."""

import os

import torch

torch.distributed.init_process_group("gloo")
rank = int(os.environ["RANK"])
table = torch.arange(64.0).reshape(8, 8).cuda()
rows = torch.tensor([1, 2, 3 + 9 * rank]).cuda()
torch.distributed.barrier()
picked = table.index_select(0, rows)  # FAILS
print(rank, picked.sum().item())
