"""A trace that looks recorded on device 5 of 8 replays on one GPU."""

import sys

from gpu.test_export import READBACKS
from harness import TESTS, case_named, for_each, require_imports
from large_host import MOVED, move_to_large_host


def use_one_gpu(folder):
    folder.environment["CUDA_VISIBLE_DEVICES"] = folder.environment.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]


def assert_replays_from_large_host(folder):
    # If this one fails, the mapping is not to blame.
    folder.assert_replays_exactly()
    move_to_large_host(folder)
    folder.assert_replays_exactly()
    assert folder.cutrace("replay").stderr.count(MOVED) == 1


@for_each(["device-memory", "graphs"], quick=("device-memory",))
def test_program(folder, name):
    use_one_gpu(folder)
    source = TESTS / "gpu/device-memory.cu" if name == "device-memory" else case_named(name, "programs").path
    folder.cutrace("record", folder.compile(source))
    assert_replays_from_large_host(folder)
    for options in ([], ["--keep-addresses"]):
        assert not folder.cutrace("export", "--format", "c", "-o", "repro.c", *options).stderr
        folder.nvcc("repro.c", "-o", "repro")
        assert folder.cutrace("record", "-o", "again.db", "./repro").stdout == "nothing failed\n"
        assert folder.sql(READBACKS, trace="again.db") == folder.sql(READBACKS), options


# The first has expandable segments, and the second the driver's pool.
@for_each(["torch_graph", "torch_linalg_pool"])
def test_pytorch(folder, name):
    case = case_named(name, "workloads")
    require_imports(case)
    use_one_gpu(folder)
    folder.cutrace("record", sys.executable, case.path)
    assert_replays_from_large_host(folder)
    folder.assert_trims(name)


@for_each(["stale-last-error", "copy-past-allocation"])
def test_failure_comes_again(folder, name):
    use_one_gpu(folder)
    case = folder.record_case(name)
    move_to_large_host(folder, queries=False)
    assert folder.json("replay")["verdict"] == "reproduced"
    case.check(folder.json("bisect"))
    folder.json("reduce", "-o", "small.db")
    folder.assert_c_program_fails("small.db", case.expect, "--keep-addresses")
