"""A Triton kernel gathers rows by indices, one of which is far beyond its table."""

import torch
import triton
import triton.language as tl


@triton.jit
def gather_rows(table, indices, out, width, scale, BLOCK: tl.constexpr):  # noqa: N803
    row = tl.load(indices + tl.program_id(0))
    columns = tl.arange(0, BLOCK)
    values = tl.load(table + row * width + columns, mask=columns < width)
    tl.store(out + tl.program_id(0) * width + columns, values * scale, mask=columns < width)


def embed(table, indices):
    out = torch.empty(len(indices), table.shape[1], device="cuda")
    gather_rows[(len(indices),)](table, indices, out, table.shape[1], 0.5, BLOCK=128)
    return out


table = torch.ones(1000, 100).cuda()
for last in (7, 8, 1 << 40):
    rows = embed(table, torch.tensor([1, 2, last]).cuda())
    print(rows.cpu().sum().item())
