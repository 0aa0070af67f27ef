"""Replay, bisect and reduce on the stand-in GPU: the logic of each, and nothing about CUDA."""

import json
import re

from harness import TESTS, case_named, for_each
from stand_in import logged, run_export, use_stand_in, worker_calls

# A case, and the script that makes the stand-in fail as the GPU did.
SCRIPTS = {
    "copy-past-allocation": {},
    "copy-after-destructor-free": {},
    "double-free": {},
    "memset-past-allocation": {},
    "download-past-pinned": {},
    "symbol-too-small": {"reject": "cudaMemcpyToSymbol 1"},
    "module-file-missing": {"reject": "cuModuleLoad 301"},
    "address-freed-while-mapped": {"reject": "cuMemAddressFree 1"},
    "bad-index-in-one-launch": {"fault": "700 gather_row holds ab020000"},
    "dangling-entry-in-pointer-table": {"fault": "700 read_shards dangles"},
    "race-between-streams": {"fault": "700 consume overlaps publish"},
}


def start(folder, name, **script):
    folder.fixture(name)
    use_stand_in(folder, **script)


def count(lines, pattern):
    return sum(bool(re.search(pattern, line)) for line in lines)


@for_each(SCRIPTS)
def test_chain(folder, name):
    case = case_named(name)
    start(folder, name, **SCRIPTS[name])
    code = folder.json("explain")["failure"]["code"]
    replay = folder.json("replay", status=None)
    assert replay["failure"]["code"] == code and not replay["differing_results"], replay

    bisected = folder.json("bisect")
    case.check(bisected)
    ((before,),) = folder.sql("SELECT max(id) FROM calls WHERE parent IS NULL AND id < ?", bisected["failure"]["id"])
    assert bisected["last_passing"] == before and bisected["trials"] <= 22, bisected

    reduced = folder.json("reduce", "-o", "small.db")
    assert reduced["calls_after"] <= 25 and not reduced["stopped_early"], reduced
    again = folder.json("replay", "small.db")
    assert again["matched"] and again["failure"]["code"] == code, again
    for options in ([], ["--keep-addresses"]):
        assert run_export(folder, *options, trace="small.db")[1].stdout.startswith(f"failed {code} ")


def test_bisect_finds_the_one_launch_in_two_thousand(folder):
    start(folder, "bad-index-in-one-launch", fault="700 gather_row holds ab020000")
    found = folder.json("bisect")
    assert found["failure"]["id"] == 2870 and "parameter 3: 683 (0x2ab)" in found["details"], found
    assert (
        "limit: only the first 4096 bytes behind each parameter were searched for stored pointers" in found["details"]
    )
    assert "proof: a replay up to call 2868 passes, and one up to call 2870 fails" in folder.cutrace("bisect").stdout


def test_bisect_finds_the_kernel_in_a_graph(folder):
    start(folder, "assert-in-hand-built-graph", fault="710 check_range")
    case_named("assert-in-hand-built-graph").check(folder.json("bisect"), facts=False)
    start(folder, "graph-holds-stale-pointer", fault="700 age_entries")
    # The script makes each launch of the graph fault, so the healthy first one is taken out.
    folder.sql("DELETE FROM call_log WHERE id IN (144, 145)")
    assert folder.json("bisect")["message"].startswith("age_entries, a kernel in this graph")


def test_reduce_follows_a_link(folder):
    start(folder, "bad-index-in-one-launch", fault="700 gather_row follows accumulate")
    (folder / "link.db").symlink_to("small.db")
    calls = folder.json("reduce", "-o", "link.db")["calls_after"]
    assert (folder / "link.db").is_symlink() and folder.json("info", "small.db")["calls"] == calls


def test_reduce_keeps_the_launch_that_the_fault_needs(folder):
    start(folder, "bad-index-in-one-launch", fault="700 gather_row follows accumulate")
    assert folder.json("reduce", "-o", "small.db")["calls_after"] <= 25
    launches = folder.sql("SELECT kernel FROM launches", trace="small.db")
    assert [kernel.split("(")[0] for (kernel,) in launches] == ["accumulate", "gather_row"]
    assert folder.json("replay", "small.db")["failure"]["code"] == 700


def test_reduce_keeps_what_a_table_points_at(folder):
    start(folder, "dangling-entry-in-pointer-table", fault="700 read_shards dangles")
    folder.json("reduce", "-o", "small.db")
    shards = folder.sql("SELECT freed_by > 0 FROM allocations WHERE bytes > 9999 ORDER BY id", trace="small.db")
    assert shards == [(None,), (None,), (1,), (None,)]


def test_reduce_stops_in_time_with_a_trace_that_fails(folder):
    start(folder, "double-free")
    assert folder.json("reduce", "-o", "small.db", "--time-limit", "0.001")["stopped_early"]
    assert folder.json("replay", "small.db", status=None)["failure"]["code"] == 1


def test_trial_of_reduce_reads_only_its_calls(folder):
    start(folder, "bad-index-in-one-launch", fault="700 gather_row holds ab020000")
    folder.json("reduce", "-o", "small.db")
    assert len(worker_calls(folder)) < 60


def test_fault_that_no_replay_meets(folder):
    start(folder, "bad-index-in-one-launch")
    assert "no replay failed" in folder.cutrace("bisect", status=1).stderr
    assert "cudaErrorIllegalAddress in the recording, success now" in folder.cutrace("replay", status=1).stdout


def test_failure_that_the_recording_lacks(folder):
    start(folder, "linked-list", reject="cuLaunchKernel 1")
    assert "new failure: cudaErrorInvalidValue" in folder.cutrace("replay", status=1).stdout
    assert count(logged(folder), "cuLaunchKernel") == 1
    found = folder.json("bisect", "--error", "CUDA_ERROR_INVALID_VALUE")
    assert found["kind"] == "fails-in-replay-only" and found["failure"]["api"] == "cudaLaunchKernel", found


def test_bisect_by_error_passes_over_handled_failures(folder):
    start(folder, "handled-errors-only")
    assert folder.json("bisect", status=1)["failure"] is None
    assert folder.json("bisect", "--error", "cudaErrorMemoryAllocation", status=1)["passed_over"] == 1
    assert folder.json("bisect", "--error", "2", "--include-handled")["kind"] == "larger-than-device"


def test_readbacks_are_compared(folder):
    # Here no kernel runs, so only what copies alone have moved is equal.
    start(folder, "reused-addresses")
    assert folder.json("replay", status=None)["readbacks"]["equal"] > 0
    start(folder, "linked-list")
    readbacks = folder.json("replay", status=1)["readbacks"]
    assert readbacks["different"] and not readbacks["nondeterministic"], readbacks
    assert readbacks["writers"][0]["kernel"].startswith("total("), readbacks
    folder.sql("DELETE FROM blobs WHERE digest IN (SELECT digest FROM payloads WHERE role = 'upload')")
    assert "using zeros" in folder.cutrace("replay", status=3).stderr
    assert folder.json("replay", status=3)["readbacks"]["unchecked"] > 0


def test_edits(folder):
    start(folder, "copy-past-allocation")
    assert folder.json("replay", "--set", "16.ByteCount=4")["failure"] is None
    assert folder.json("replay", "--set", "11.bytesize=100000")["failure"] is None
    assert folder.json("replay", "--set", "16.ByteCount=4", "--set", "16.ByteCount=5", status=1)["failure"]["id"] == 16
    assert folder.json("replay", "--until", "15")["matched"]


def test_edits_as_people_type_them(folder):
    start(folder, "copy-past-allocation")
    for edit in ("11.bytesize = 100000", " 11 . ByteSize=0X186A0 ", "16.bytecount\t=\t4"):
        assert folder.json("replay", "--set", edit)["failure"] is None
    assert folder.json("replay", "--set", "11.bytesize = 8", status=1)["failure"]["id"] == 16
    assert count(logged(folder), "cuMemAlloc_v2 bytesize: 8 ") == 1
    for edit in ("11.byte size=8", "11.=8", "11.bytesize= ", "11.bytesize=1 0"):
        assert f"--set {edit}: " in folder.cutrace("replay", "--set", edit, status=2).stderr
    start(folder, "block-exceeds-launch-bounds")
    failing = folder.json("explain")["failure"]["id"]
    assert folder.json("replay", "--set", f"{failing}.BLOCKDIM.X = 192")["failure"] is None
    assert count(logged(folder), "cudaLaunchKernel .*blockDim: x: 192 ") == 1
    start(folder, "free-after-reset")
    folder.cutrace("replay", "--until", 125, "--set", "125.kind = cudamemcpydefault")
    assert count(logged(folder), "cudaMemcpy .*kind: 4 ")


def test_edit_that_leaves_out_a_free_keeps_the_memory(folder):
    start(folder, "copy-after-destructor-free")
    free = next(call["id"] for call in folder.json("explain")["related"] if call["role"] == "freed")
    assert folder.json("replay", "--set", f"{free}.devPtr=0")["failure"] is None


def test_edits_go_through_the_runtime(folder):
    start(folder, "symbol-too-small")
    failing = folder.json("explain")["failure"]["id"]
    assert folder.json("replay", "--set", f"{failing}.count=4")["failure"] is None
    assert count(logged(folder), "(cudaMemcpyToSymbol|cuMemcpyAsync) .*ount: 4 ") == 2
    start(folder, "block-exceeds-launch-bounds")
    failing = folder.json("explain")["failure"]["id"]
    assert folder.json("replay", "--set", f"{failing}.blockDim.x=192")["failure"] is None
    assert count(logged(folder), "cudaLaunchKernel .*blockDim: x: 192 ") == 1


def test_runtime_is_no_newer_than_the_driver(folder):
    start(folder, "symbol-too-small", driver_version="12040", **SCRIPTS["symbol-too-small"])
    (folder / "libcudart.so.12").symlink_to(folder.environment.pop("CUTRACE_CUDART"))
    folder.run("cc", "-shared", "-x", "c", "/dev/null", "-o", "libcudart.so.13")
    folder.environment["LD_LIBRARY_PATH"] += f":{folder.path}"
    assert folder.json("replay")["verdict"] == "reproduced"
    assert count(logged(folder), "cudaMemcpyToSymbol ") == 1
    checks = {check["check"]: check["message"] for check in folder.json("doctor", status=None)["checks"]}
    assert checks["runtime"] == str((folder / "libcudart.so.12").resolve()), checks


@for_each(["crash", "hang"])
def test_worker_that_does_not_finish(folder, ending):
    start(folder, "linked-list", reject=f"cuLaunchKernel {ending}")
    message = folder.cutrace("replay", "--time-limit", "3", status=3).stderr
    assert ("died of signal 9" if ending == "crash" else "time ran out") in message and "cudaLaunchKernel" in message


def test_trial_that_aborts_shows_its_last_words(folder):
    start(folder, "double-free", reject="cuMemFree abort")
    message = folder.cutrace("bisect", status=3).stderr
    assert "last output was: the stand-in aborts" in message and "died of signal 6" in message, message


def test_handle_that_no_call_returned_is_refused(folder):
    start(folder, "linked-list")
    folder.sql("DELETE FROM call_log WHERE api IN (SELECT id FROM apis WHERE name = 'cuLibraryGetKernel')")
    assert "no recorded call returned its function" in folder.json("replay", status=3)["unsupported"][0]["reason"]


def test_observer_in_one_file_drops_and_changes_calls(folder):
    start(folder, "dangling-entry-in-pointer-table")
    launches = [launch for (launch,) in folder.sql("SELECT id FROM launches")]
    result = json.loads(folder.run(folder.built("observed"), "skip launches", 1).stdout)
    assert [finding["call"] for finding in result["findings"]] == launches[1:], result
    assert count(logged(folder), "cuLaunchKernel") == count(logged(folder), "gridDimX: 1 ") == 3
    assert (TESTS / "unit/skip_launches.c").read_text() in (TESTS.parent / "docs/contributing.md").read_text()
    assert "no observer 'absent'" in folder.run(folder.built("observed"), "absent", 0, status=3).stderr


def test_findings_survive_a_crash(folder):
    start(folder, "dangling-entry-in-pointer-table", reject="cuMemUnmap crash")
    result = json.loads(folder.run(folder.built("observed"), "skip launches", 0).stdout)
    assert result["signal"] == 9 and len(result["findings"]) == 2, result
