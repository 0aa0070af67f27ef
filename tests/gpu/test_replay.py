"""Replay: exact results, edits, and what it says when something differs."""

import json
import os
import re
import signal

from gpu.test_cases import QUICK
from harness import TESTS, Case, cases, for_each, quick


@for_each(cases("programs"), quick=("linked-list", "graphs"))
def test_healthy_program(folder, case):
    program = folder.compile(case.path)
    assert folder.record_like_untraced(program).returncode == 0
    folder.cutrace("record", "-o", "again.db", program)
    (folder / program).unlink()
    folder.assert_replays_exactly()
    folder.assert_trims(str(case))
    assert folder.json("diff", "trace.db", "again.db")["equal"]


@for_each(QUICK[:5])
def test_twenty_in_twenty(folder, name):
    folder.record_case(name)
    (folder / name).unlink()
    expected = folder.json("explain")["failure"]["id"]
    failures = [folder.json("replay")["failure"] for _ in range(20)]
    assert [(failure["id"], failure["code"]) for failure in failures] == [(expected, 1)] * 20


@for_each(["copy-past-allocation", "symbol-too-small"], quick=("symbol-too-small",))
def test_set_mends_and_breaks_a_copy(folder, name):
    folder.record_case(name)
    failing = folder.json("explain")["failure"]["id"]
    argument = "count" if name == "symbol-too-small" else "ByteCount"
    assert folder.json("replay", "--set", f"{failing}.{argument}=4")["failure"] is None
    for (good,) in folder.sql("SELECT id FROM copies WHERE error IS NULL"):
        failure = folder.json("replay", "--set", f"{good}.{argument}=200000", status=1)["failure"]
        assert (failure["id"], failure["code"]) == (good, 1), failure


@for_each(["copy-past-allocation", "memset-past-allocation"])
def test_set_enlarges_the_allocation(folder, name):
    folder.record_case(name)
    cause = folder.json("explain")["related"][0]
    argument = "size" if cause["api"] == "cudaMalloc" else "bytesize"
    assert folder.json("replay", "--set", f"{cause['id']}.{argument}=100000")["failure"] is None


def test_set_mends_a_launch(folder):
    folder.record_case("block-exceeds-launch-bounds")
    failing = folder.json("explain")["failure"]["id"]
    assert folder.json("replay", "--set", f"{failing}.blockDim.x=192")["failure"] is None
    assert folder.json("replay", "--set", f"{failing}.blockDim.x=193", status=1)["failure"]["id"] == failing
    assert folder.json("replay", "--until", failing - 1)["matched"]


@quick
def test_changed_upload_is_reported(folder):
    folder.record_case("linked-list", "programs")
    chunk, data = folder.sql("SELECT id, data FROM chunks WHERE size = 100")[0]
    folder.sql("UPDATE chunks SET data = ? WHERE id = ?", bytes([data[0] ^ 1]) + data[1:], chunk)
    replay = folder.json("replay", status=1)
    readbacks = replay["readbacks"]
    assert not replay["matched"] and readbacks["different"] == 1 and not readbacks["nondeterministic"], replay
    assert readbacks["writers"][0]["kernel"].startswith("total("), replay


def test_nondeterminism_is_told_from_divergence(folder):
    folder.cutrace("record", folder.compile(TESTS / "gpu/atomics.cu"))
    readbacks = folder.json("replay", status=1)["readbacks"]
    assert readbacks["nondeterministic"] and readbacks["writers"][0]["kernel"].startswith("take_tickets("), readbacks


def test_coin_toss_is_no_true_divergence(folder):
    folder.cutrace("record", folder.compile(TESTS / "gpu/two-outcomes.cu"))
    results = [folder.cutrace("replay", status=None) for _ in range(16)]
    differing = [result.stdout for result in results if result.returncode == 1]
    assert differing and all(result.returncode == 1 or "verdict: exact" in result.stdout for result in results), results
    for text in differing:
        assert re.search(r"[2-5] replays do not agree with each other|5 replays agree with each other", text), text
        assert "divergence" not in text, text
    assert any("do not agree" in text for text in differing), differing


def test_query_after_a_reset(folder):
    assert folder.record_like_untraced(folder.compile(TESTS / "gpu/query-after-reset.cu")).stdout.endswith("gone\n")
    assert folder.sql("SELECT api FROM calls WHERE api GLOB '*Reset' OR api GLOB 'cuPointer*'")[-1] == (
        "cuPointerGetAttributes",
    )
    folder.assert_replays_exactly()
    replay = folder.json("replay")
    assert replay["verdict"] == "exact" and not replay["differing_queries"], replay


def test_bisect_by_error_passes_over_probes(folder):
    case = folder.record_case("oversized-upload-after-probes")
    for name in ("CUDA_ERROR_INVALID_VALUE", "cudaErrorInvalidValue"):
        found = folder.json("bisect", "--error", name)
        case.check(found)
        assert found["passed_over"] == 3, found
    found = folder.json("bisect", "--error", "1", "--include-handled")
    assert [case.place_of(found["failure"])] == case.lines("HARMLESS"), found


def test_trace_of_format_1_replays_and_reduces(folder):
    folder.fixture("copy-past-allocation")
    assert folder.sql("PRAGMA user_version") == [(1,)] and folder.json("replay")["failure"]["id"] == 16
    folder.json("reduce", "-o", "small.db")
    assert folder.json("replay", "small.db")["failure"]["id"] == 16 and folder.export("small.db")["failure"]["id"] == 16


def test_reduce_keeps_the_best_so_far(folder):
    folder.record_case("double-free")
    assert folder.json("reduce", "-o", "small.db", "--time-limit", "0.001")["stopped_early"]
    assert folder.json("replay", "small.db")["failure"]["code"] == 1


def test_ctrl_c_keeps_the_best_so_far(folder):
    folder.record_case("bad-index-in-one-launch")
    with folder.start(folder.executable, "reduce", "-o", "small.db", "--json") as reducer:
        assert "trial 1" in reducer.stderr.readline()
        os.killpg(reducer.pid, signal.SIGINT)
        output, progress = reducer.communicate(timeout=240)
    assert reducer.returncode == 0 and json.loads(output)["stopped_early"], progress
    assert "interrupt again to stop now" in progress
    assert folder.json("replay", "small.db")["failure"]["code"] == 700


def test_failure_that_the_recording_lacks(folder):
    case = folder.record_case("copy-past-allocation")
    folder.sql("UPDATE call_log SET code = 0")
    found = folder.json("bisect", "--error", "CUDA_ERROR_INVALID_VALUE")
    assert found["kind"] == "fails-in-replay-only" and [case.place_of(found["failure"])] == case.lines("FAILS"), found


def test_a_failed_call_that_is_left_out_is_no_match(folder):
    folder.record_case("copy-past-allocation")
    folder.sql("UPDATE apis SET name = 'cuIpcOpenMemHandle', variant = 'cuIpcOpenMemHandle_v2' WHERE name LIKE '%DtoH'")
    result = folder.cutrace("replay", status=3)
    assert "is incomplete" in result.stdout and "matches" not in result.stdout, result.stdout
    assert not folder.json("replay", status=3)["matched"]


def test_flaky_fault_is_found_with_its_rate(folder):
    case = Case(TESTS / "gpu/flaky.cu")
    program = folder.compile(case.path)
    assert any(folder.cutrace("record", program, status=None).returncode for _ in range(30))
    found = folder.json("bisect", "--repeat", "8")
    assert [case.place_of(found["failure"])] == case.lines("FAILS") and 0 < found["failed_runs"] < found["runs"], found


def test_time_limit_ends_a_trial(folder):
    folder.record_case("race-between-streams")
    assert "time ran out" in folder.cutrace("bisect", "--trial-time-limit", "0.05", status=3).stderr
