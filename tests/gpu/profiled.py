"""A second CUPTI subscriber, which comes after cutrace."""

import torch

values = torch.ones(4, device="cuda")
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
    values += 1
print(values.sum().item())
