"""Recording on the real driver: options, bad arguments, and other tools."""

import signal
import sys

import json_schema
from gpu.test_workloads import require_imports
from harness import TESTS, Case, case_named, for_each, quick, require
from offline.test_timeline import assert_timeline_is_recorded


def test_hot_queries_need_all(folder):
    program = folder.compile(case_named("double-free").path)
    query = "SELECT count(*) > 0 FROM calls WHERE api IN ('cudaGetLastError', 'cuCtxGetCurrent')"
    folder.cutrace("record", program, status=1)
    assert folder.sql(query) == [(0,)]
    folder.cutrace("record", "--all", program, status=1)
    assert folder.sql(query) == [(1,)] and folder.json("replay")["matched"]


def test_no_data_still_explains_and_replays(folder):
    case = case_named("copy-past-allocation")
    folder.cutrace("record", "--no-data", folder.compile(case.path), status=1)
    case.check(folder.json("explain"))
    assert folder.json("info")["stored_bytes"] < 1000 and folder.json("replay")["failure"]["code"] == 1
    assert "using zeros" in folder.cutrace("replay").stderr


def test_bad_arguments_get_the_same_answers(folder):
    case = Case(TESTS / "gpu/bad-pointers.c")
    program = folder.compile(case.path)
    assert len(folder.record_like_untraced(program, "0").stdout.split()) == 12
    folder.record_like_untraced(program, "2")
    assert folder.record_like_untraced(program, "1").returncode == -signal.SIGSEGV
    result = folder.json("explain")
    assert result["kind"] == "call-never-returned" and [case.place_of(result["failure"])] == case.lines("FAILS")


def test_no_visible_device(folder):
    folder.fixture("copy-past-allocation")
    folder.environment["CUDA_VISIBLE_DEVICES"] = ""
    assert "CUDA_VISIBLE_DEVICES" in folder.cutrace("replay", status=3).stderr
    del folder.environment["CUDA_VISIBLE_DEVICES"]
    program = folder.compile(case_named("double-free").path)
    folder.environment["CUDA_VISIBLE_DEVICES"] = ""
    assert "found no GPU" in folder.record_like_untraced(program).stderr


def test_first_call_has_the_drivers_result(folder):
    script = "import ctypes; print(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    for visible in ("0", "", "0,0"):
        folder.environment["CUDA_VISIBLE_DEVICES"] = visible
        code = int(folder.record_like_untraced(sys.executable, "-c", script).stdout)
        assert folder.sql("SELECT code FROM calls WHERE api = 'cuInit'") in ([(code,)], []), visible
        assert (folder.json("explain")["message"] == "No failure.") == (code == 0), visible


def test_cupti_is_shut_down(folder):
    script = (
        "import ctypes, os; cuda = ctypes.CDLL('libcuda.so.1'); cuda.cuInit(0);"
        "ctypes.CDLL(os.environ['CUTRACE_CUPTI']).cuptiFinalize()"
    )
    assert "shut CUPTI down" in folder.cutrace("record", sys.executable, "-c", script).stderr
    folder.cutrace("explain", "--check", status=3)


def test_second_subscriber_is_named(folder):
    case = Case(TESTS / "gpu/profiled.py")
    require_imports(case)
    result = folder.cutrace("record", sys.executable, case.path)
    assert result.stdout == "8.0\n" and "torch.profiler gets no GPU events" in result.stderr, result.stderr
    folder.assert_replays_exactly()


def test_replay_under_compute_sanitizer(folder):
    require("compute-sanitizer")
    folder.may_fault(alone=True)
    folder.record_case("misaligned-vector-load")
    result = folder.run("compute-sanitizer", "--target-processes", "all", folder.executable, "replay", status=None)
    assert "misaligned" in result.stdout and "sum_quads" in result.stdout, result
    assert "memcheck cannot see the bounds" in result.stderr, result


def test_gpu_times_and_nvtx(folder):
    program = folder.compile(TESTS / "gpu/timeline.cu")
    assert folder.cutrace("record", "--gpu-times", program).stdout == folder.run(program).stdout == "3.0\n"
    assert_timeline_is_recorded(folder)
    folder.assert_replays_exactly()
    folder.cutrace("record", program)
    assert folder.sql("SELECT count(*) FROM gpu_times") == [(0,)] and len(folder.sql("SELECT id FROM nvtx")) == 6


@for_each(["bad-index-in-one-launch", "misaligned-vector-load", "month-trips-device-assert"])
def test_gpu_times_up_to_a_fault(folder, name):
    folder.cutrace("record", "--gpu-times", folder.compile(case_named(name).path), status=1)
    finished = folder.sql("SELECT id FROM launches WHERE id < ? ORDER BY id", folder.json("bisect")["failure"]["id"])
    timed = folder.sql("SELECT call FROM gpu_times WHERE kind = 'kernel' ORDER BY call")
    assert timed and timed == finished, (len(timed), len(finished))


@quick
def test_doctor(folder):
    checks = folder.json("doctor")["checks"]
    assert {check["status"] for check in checks} == {"ok"} and checks[-1]["check"] == "recording", checks
    folder.environment["CUDA_VISIBLE_DEVICES"] = ""
    assert "fix: Unset CUDA_VISIBLE_DEVICES" in folder.cutrace("doctor", status=3).stdout


def test_json_is_held_to_the_schema(folder):
    json_schema.require()
    folder.record_case("double-free")
    for command in (["replay"], ["bisect"], ["reduce", "-o", "small.db"]):
        assert json_schema.errors(command[0], folder.json(*command)) == []
