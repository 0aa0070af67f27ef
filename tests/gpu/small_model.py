"""Trains a small model from a pinned loader, and prints its losses: small_model.py STEPS."""

import sys

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 10)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
examples = torch.randn(4096, 256)
for step in range(int(sys.argv[1])):
    batch = examples[torch.randint(len(examples), (16,))].pin_memory().cuda(non_blocking=True)
    loss = (model(batch) - batch[:, :10]).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % 10 == 9:
        print(loss.item())
