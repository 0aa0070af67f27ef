"""cuSOLVER, cuFFT, cuSPARSE and a sort, on the stream-ordered allocator."""

import os

os.environ["PYTORCH_ALLOC_CONF"] = "backend:cudaMallocAsync"
import torch

torch.manual_seed(0)
square = torch.randn(4, 48, 48, device="cuda")
positive = square @ square.mT + torch.eye(48, device="cuda")
print(torch.linalg.cholesky(positive).sum().item(), torch.linalg.inv(positive).sum().item())
print(torch.linalg.eigvalsh(positive[0]).sum().item(), torch.linalg.qr(square[0]).R.sum().item())
print(torch.fft.rfft2(square).abs().sum().item(), square.flatten().sort().values[100].item())
print((torch.eye(48, device="cuda").to_sparse_csr() @ square[0]).sum().item())
