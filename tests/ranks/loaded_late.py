"""CuPy loads NCCL only after it has started CUDA."""

import os
import pickle
import time
from pathlib import Path

import cupy

rank = int(os.environ["RANK"])
values = cupy.arange(4096, dtype=cupy.float32) * (1 + rank)
from cupy.cuda import nccl  # noqa: E402

shared = Path("id")
if rank == 0:
    Path("id.new").write_bytes(pickle.dumps(identity := nccl.get_unique_id()))
    Path("id.new").rename(shared)
else:
    while not shared.exists():
        time.sleep(0.01)
    identity = pickle.loads(shared.read_bytes())
    shared.unlink()
world = nccl.NcclCommunicator(2, identity, rank)
for _ in range(3):
    world.allReduce(values.data.ptr, values.data.ptr, values.size, nccl.NCCL_FLOAT32, nccl.NCCL_SUM, 0)
    values = cupy.sqrt(values + rank)
    print(float(values.sum()).hex(), flush=True)
world.destroy()
