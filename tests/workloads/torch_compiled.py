"""torch.compile: generated Triton kernels, launched from CUDA graphs."""

import os

os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
import torch


@torch.compile(mode="reduce-overhead")
def gate(values, weights):
    return torch.relu(values @ weights) * 2 + values


torch.manual_seed(0)
weights = torch.randn(128, 128).cuda()
for _ in range(5):
    print(gate(torch.randn(32, 128).cuda(), weights).cpu().sum().item())
