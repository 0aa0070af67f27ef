"""Real PyTorch, Triton, CuPy and JAX programs."""

import re
import sys

from harness import TESTS, Case, case_named, cases, for_each, require_imports


@for_each((case for case in cases("workloads") if not case.expect), quick=("torch_streams",))
def test_bit_for_bit(folder, case):
    require_imports(case)
    assert folder.record_like_untraced(sys.executable, case.path).returncode == 0
    folder.assert_replays_exactly()
    folder.assert_trims(str(case))
    assert folder.sql("SELECT count(*) FROM calls WHERE file = ?", case.path.name)[0][0] > 0


@for_each(["resnet_train", "torch_streams", "cupy_science"])
def test_two_runs_are_equal(folder, name):
    case = case_named(name, "workloads")
    require_imports(case)
    program = case.path
    if name == "cupy_science":
        # CuPy chooses among free blocks by their host addresses, so only some runs need one more cudaMalloc.
        # A pool that starts large never grows, and its choices still vary.
        program = folder / "large_pool.py"
        program.write_text(f"import cupy\ncupy.empty(64 << 20, 'uint8')\n{case.text}")
    folder.cutrace("record", "-o", "plain.db", sys.executable, program)
    folder.cutrace("record", "--gpu-times", sys.executable, program)
    assert folder.json("diff", "plain.db", "trace.db")["equal"]
    timed = folder.sql("SELECT call FROM gpu_times WHERE kind = 'kernel' ORDER BY call")
    assert timed == folder.sql("SELECT id FROM launches ORDER BY id")


@for_each(["jax_scan", "jax_train"])
def test_two_runs_of_jax_differ_only_in_a_changed_input(folder, name):
    case = case_named(name, "workloads")
    require_imports(case)
    (folder / "changed.py").write_text(case.text.replace("key(0)", "key(1)").replace("rng(0)", "rng(1)"))
    for trace, program in (("a.db", case.path), ("b.db", case.path), ("c.db", "changed.py")):
        folder.cutrace("record", "-o", trace, sys.executable, program)
    assert folder.json("diff", "a.db", "b.db")["equal"]
    assert folder.json("diff", "a.db", "c.db", status=1)["difference"]["kind"] == "upload"


def test_bad_index(folder):
    case = case_named("torch_bad_index", "workloads")
    require_imports(case)
    folder.may_fault()
    assert folder.record_like_untraced(sys.executable, case.path).returncode == 1
    found = folder.json("bisect")
    assert [case.place_of(found["failure"])] == case.lines("FAILS") and found["failure"]["code"] == 710, found
    assert re.search("gather|index", found["failure"]["kernel"]) and "Assertion" in found["message"], found
    assert "had read 1000, element [37, 5] of an int64[50, 512] tensor" in found["message"], found
    assert folder.json("reduce", "-o", "small.db")["calls_after"] <= 40
    assertion = re.search(r"Assertion .*? failed\.", found["message"])[0]
    assert assertion in folder.assert_c_program_fails("small.db", 710).stderr


def test_torchrun_with_a_failing_rank(folder):
    case = Case(TESTS / "gpu/two_ranks.py")
    require_imports(case)
    folder.may_fault()
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    folder.environment["GLOO_SOCKET_IFNAME"] = "lo"
    folder.cutrace("record", *torchrun, case.path, status=1)
    failure = folder.json("explain")["failure"]
    assert len(folder.json("info")["processes"]) >= 2 and failure["code"] == 710, failure
    replay = folder.json("replay")
    assert replay["matched"] and (replay["failure"]["process"], replay["failure"]["code"]) == (
        failure["process"],
        710,
    ), replay
    assert [case.place_of(folder.json("bisect")["failure"])] == case.lines("FAILS")

    folder.run(
        *torchrun,
        "--no-python",
        folder.executable,
        "record",
        "-o",
        "rank-%q{RANK}.db",
        sys.executable,
        case.path,
        status=1,
    )
    assert folder.json("explain", "rank-0.db", "rank-1.db")["trace"] == "rank-1.db"
