"""PyTorch with mixed precision, batches pinned by registration, and a cache that is emptied at each step."""

import os

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "pinned_use_cuda_host_register:True"
import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(256, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 8)).cuda()
optimizer = torch.optim.Adam(model.parameters(), fused=True)
scaler = torch.amp.GradScaler()
for step in range(1, 5):
    batch = torch.randn(4096 * step, 256).pin_memory().cuda(non_blocking=True)
    with torch.autocast("cuda"):
        loss = model(batch).square().mean()
    optimizer.zero_grad()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    print(loss.item())
    torch.cuda.empty_cache()
