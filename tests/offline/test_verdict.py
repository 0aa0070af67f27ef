"""What a replay and a bisection claim, on the stand-in GPU: no more than they have compared."""

import json
import re

from harness import for_each
from offline.test_record import fake
from stand_in import logged, run_export, use_stand_in

STATUS = {"reproduced": 0, "exact": 0, "results-only": 0, "partial": 3, "differs": 1}
OVERRUN = "scratch-overrun-spoils-offsets"  # lay_out, weigh, a wait at 134, clear, place at 140, and the fault
RECORDED_GPU = "NVIDIA H200"


def rescript(folder, **script):
    folder.environment = {name: value for name, value in folder.environment.items() if not name.startswith("FAKE_")}
    use_stand_in(folder, **script)


def start(folder, name, **script):
    folder.fixture(name)
    rescript(folder, **script)


def start_healthy(folder, **script):
    """A program up to its reset, which reads back at call 133 what it has uploaded at 125."""
    start(folder, "free-after-reset", **script)
    folder.sql("DELETE FROM call_log WHERE id > 141")
    folder.sql("UPDATE payloads SET digest = (SELECT digest FROM payloads WHERE call = 126) WHERE call = 134")


def add_call(folder, variant, arguments, code=0, context=1, kind="query"):
    """Puts an outermost call at the end, and returns its id."""
    domain = "runtime" if variant.startswith("cuda") else "driver"
    name = variant.split("_")[0]
    folder.sql("INSERT INTO apis (name, variant, domain, class) VALUES (?, ?, ?, ?)", name, variant, domain, kind)
    folder.sql("INSERT INTO arguments (json) VALUES (?)", json.dumps(arguments))
    folder.sql(
        "INSERT INTO call_log (span, process, thread, api, arguments, context, code, start, duration, landmark)"
        " SELECT 0, 1, 1, (SELECT max(id) FROM apis), (SELECT max(id) FROM arguments), ?, ?,"
        " max(start + duration), 1, 1 FROM call_log",
        context,
        code,
    )
    return folder.sql("SELECT max(id) FROM call_log")[0][0]


def drop_uploads(folder):
    folder.sql("DELETE FROM blobs WHERE digest IN (SELECT digest FROM payloads WHERE role = 'upload')")


def set_meta(folder, key, value):
    folder.sql("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)


def expect(folder, verdict, *options):
    """Holds the JSON, the text and the exit status to one verdict, and returns the first two."""
    status = STATUS[verdict]
    replay = folder.json("replay", *options, status=status)
    assert (replay["verdict"], replay["matched"]) == (verdict, status == 0), replay
    text = folder.cutrace("replay", *options, status=status).stdout
    assert re.search(rf"^verdict[^:]*: {verdict} ", text, re.MULTILINE), text
    assert ("matches" in text) == (verdict == "exact"), text
    return replay, text


def test_exact_needs_data_that_was_compared(folder):
    start_healthy(folder)
    assert expect(folder, "exact")[0]["readbacks"]["equal"] == 1
    assert "the program read no data" in expect(folder, "results-only", "--until", 131)[1]


def test_no_data_gives_results_only(folder):
    start_healthy(folder)
    drop_uploads(folder)
    assert "zeros were used" in expect(folder, "partial")[0]["not_compared"][0]
    set_meta(folder, "no data", 1)
    assert "--no-data left no data to compare" in expect(folder, "results-only")[1]


def test_cut_trace_is_partial_unless_its_failure_comes_again(folder):
    start_healthy(folder)
    set_meta(folder, "complete", 0)
    assert "the trace is incomplete" in expect(folder, "partial")[1]
    start(folder, "copy-past-allocation")
    set_meta(folder, "complete", 0)
    assert "the trace is incomplete" in expect(folder, "reproduced")[1]
    assert "cannot tell" in folder.cutrace("replay", "--set", "16.ByteCount=4", status=3).stdout


def test_trace_without_calls_is_partial(folder):
    start_healthy(folder)
    folder.sql("DELETE FROM call_log")
    assert "has no call" in expect(folder, "partial")[1]


def test_call_that_never_returned_is_partial(folder):
    start(folder, "launch-with-too-few-arguments")
    assert "call 7, cuLaunchKernel, which never returned" in expect(folder, "partial")[1]
    assert "fails later, at call 7" in expect(folder, "results-only", "--until", 6)[1]


@for_each(["cudaGetLastError", "cuProfilerStart"])
def test_failed_call_that_is_not_issued_is_partial(folder, api):
    start_healthy(folder)
    call = add_call(folder, api, {}, code=1, kind="inert")
    assert folder.json("explain")["failure"]["id"] == call
    assert f"call {call}, {api}, which failed with" in expect(folder, "partial")[1]
    assert "cannot tell" in folder.cutrace("replay", "--set", "123.size=2048", status=3).stdout


def test_fault_that_only_the_last_error_reported_must_come_again(folder):
    start_healthy(folder)
    add_call(folder, "cudaGetLastError", {}, code=700, kind="inert")
    assert "cudaErrorIllegalAddress in the recording, success now" in expect(folder, "differs")[1]


def test_readback_that_cannot_be_queued_is_unchecked(folder):
    start(folder, "batches", reject="cuLaunchHostFunc 801")
    folder.sql(
        "DELETE FROM payloads WHERE role = 'readback' AND call NOT IN (SELECT id FROM calls WHERE api GLOB '*Batch*')"
    )
    assert expect(folder, "partial")[0]["readbacks"]["unchecked"]


def test_download_that_the_tracer_missed_is_unchecked(folder):
    start_healthy(folder)
    folder.sql("DELETE FROM payloads WHERE role = 'readback'")
    folder.sql("INSERT INTO warnings (message) VALUES ('what an asynchronous copy read back is not recorded')")
    assert expect(folder, "partial")[0]["readbacks"]["unchecked"] == 1


def test_change_beyond_until_is_refused(folder):
    start(folder, "copy-past-allocation")
    (folder / "fixed.cubin").touch()
    for change in (["--set", "16.ByteCount=4"], ["--replace-kernel", "add_arrays=fixed.cubin"]):
        assert "--until ends the replay before" in folder.cutrace("replay", "--until", 13, *change, status=2).stderr
    text = folder.cutrace("replay", "--until", 13, "--set", "11.bytesize=8").stdout
    assert "nothing fails up to call 13" in text and "fails later, at call 16" in text, text


def test_edit_of_a_call_that_is_not_issued_mends_nothing(folder):
    start(folder, OVERRUN)
    text = folder.cutrace("replay", "--set", "143.ctx=0", status=3).stdout
    assert "the effect of --set 143.ctx=0" in text and "nothing fails" not in text, text


def test_fault_that_goes_with_the_data_is_not_mended(folder):
    start(folder, "dangling-entry-in-pointer-table")
    assert "nothing fails" in folder.cutrace("replay", "--set", "154.gridDim.x=1").stdout
    drop_uploads(folder)
    assert "cannot tell" in folder.cutrace("replay", "--set", "154.gridDim.x=1", status=3).stdout


def test_fault_before_a_wait_that_succeeded_is_another(folder):
    start(folder, OVERRUN, fault="700 place")
    expect(folder, "reproduced")
    rescript(folder, fault="700 weigh")
    text = expect(folder, "differs")[1]
    assert "new failure: " in text and "not the recorded one" in text and "reproduced" not in text, text
    bisected = folder.cutrace("bisect", status=1)
    assert not bisected.stdout and "at call 132, in work that the recording saw finish" in bisected.stderr, bisected
    assert "passes" not in bisected.stderr and "has another fault" in bisected.stderr, bisected.stderr
    found = folder.json("bisect", status=1)
    assert found["failure"] is None and found["message"].startswith("no proof of "), found
    folder.cutrace("reduce", "-o", "small.db", status=1)
    found = folder.json("bisect", "--error", "700")
    assert (found["failure"]["id"], found["kind"]) == (132, "fails-in-replay-only"), found
    assert "This is not the recorded fault" in found["message"], found


def test_fault_beside_a_suspect_is_told_from_it(folder):
    """In the recording, consume is now waited for at call 144, and publish is still running at the fault."""

    def start_with(fault):
        start(folder, "race-between-streams", fault=fault)
        folder.sql("DELETE FROM call_log WHERE id IN (131, 132, 134, 135)")
        for wait, model in ((144, 138), (145, 139)):
            folder.sql(
                "UPDATE call_log SET code = 0, (api, arguments) = (SELECT api, arguments FROM call_log WHERE id = ?)"
                " WHERE id = ?",
                model,
                wait,
            )
        add_call(folder, "cuCtxSynchronize", {}, code=700, kind="replayed")

    start_with("700 publish")
    expect(folder, "reproduced")
    assert folder.json("bisect")["failure"]["id"] == 140
    start_with("700 consume")
    assert "not the recorded one" in expect(folder, "differs")[1]
    assert folder.json("bisect", status=1)["failure"] is None


def test_trial_with_another_failure_does_not_pass(folder):
    start(folder, OVERRUN, reject="cuLaunchKernel 1")
    progress = folder.cutrace("bisect", status=1).stderr
    assert "passes" not in progress and "has another failure, CUDA_ERROR_INVALID_VALUE at call 129" in progress, (
        progress
    )

    start(folder, "copy-past-allocation", fault="700 add_arrays")
    folder.sql("DELETE FROM call_log WHERE id = 15")
    proof = folder.cutrace("bisect").stdout
    assert "passes" not in proof and "call 14 has only another failure, CUDA_ERROR_ILLEGAL_ADDRESS" in proof, proof
    assert folder.json("bisect")["last_passing"] is None


def test_zeros_in_place_of_uploads_are_said(folder):
    start(folder, "copy-past-allocation")
    drop_uploads(folder)
    note = "the trace lacks data that call 12 uploads"
    for command in (["bisect"], ["reduce", "-o", "small.db"], ["peek", "--call", 14]):
        assert note in folder.cutrace(*command).stderr
    assert any(line.startswith(f"limit: {note}") for line in folder.json("bisect")["details"])
    start(folder, "dangling-entry-in-pointer-table", fault="700 read_shards dangles")
    drop_uploads(folder)
    assert "ran on zeros" in folder.cutrace("bisect", status=1).stderr


def test_query_that_this_machine_answers_otherwise(folder):
    start_healthy(folder, reject="cuDeviceGetUuid 801", model=RECORDED_GPU)
    replay, text = expect(folder, "exact")
    assert (replay["differing_queries"], replay["differing_results"], replay["failure"]) == (1, 0, None), replay
    assert "answered otherwise here: call 95, cuDeviceGetUuid" in text, text
    add_call(folder, "cuDeviceGetLuid", {"luid": "0x7ffc00000000", "deviceNodeMask": "?", "dev": 0}, code=801)
    rescript(folder, model="another")
    assert expect(folder, "exact")[0]["differing_queries"] == 1


def test_query_about_an_object_differs_on_the_recorded_gpu(folder):
    start_healthy(folder, reject="cuCtxGetApiVersion 201", model="another")
    assert expect(folder, "exact")[0]["differing_queries"] == 1
    rescript(folder, reject="cuCtxGetApiVersion 201", model=RECORDED_GPU)
    expect(folder, "differs")


def test_query_that_the_program_failed_at_must_fail_again(folder):
    start(folder, "elapsed-time-on-untimed-event")
    folder.sql("DELETE FROM payloads WHERE role = 'readback'")
    assert expect(folder, "differs")[0]["differing_results"]


@for_each(["cuMemFree_v2", "cudaFree"])
def test_call_during_shutdown_is_left_out(folder, api):
    start_healthy(folder)
    folder.sql("DELETE FROM call_log WHERE id > 138")
    add_call(folder, api, {"devPtr" if api == "cudaFree" else "dptr": "0x7f7297e03000"}, code=4, kind="replayed")
    expect(folder, "exact")
    assert not any("cudaFree" in line or "cuMemFree" in line for line in logged(folder))
    assert run_export(folder)[1].stdout == "nothing failed\n"


def test_agreeing_replays_are_counted(folder):
    start(folder, "free-after-reset", model=RECORDED_GPU)
    replay, text = expect(folder, "differs", "--until", 137)
    assert (replay["readbacks"]["replays"], replay["readbacks"]["nondeterministic"]) == (5, False), replay
    assert "5 replays agree with each other" in text and not re.search("diverge|GPU model|process", text), text
    rescript(folder, model="another")
    assert "on another GPU model" in expect(folder, "differs", "--until", 137)[1]
    rescript(folder, code="apply_window jitters 0 0")
    replay, text = expect(folder, "differs", "--until", 137)
    assert replay["readbacks"]["nondeterministic"] and "2 replays do not agree" in text, text


def test_memory_that_was_exported_is_named(folder):
    start(folder, "free-after-reset")
    export = add_call(folder, "cuIpcGetMemHandle", {"pHandle": "00", "dptr": "0x7f7297e00000"}, kind="inert")
    folder.sql("DELETE FROM call_log WHERE id IN (127, 128)")
    folder.sql("UPDATE call_log SET id = 127 WHERE id = ?", export)
    text = expect(folder, "differs", "--until", 137)[1]
    assert "Another process may have written to memory that was exported by call 127" in text, text


def test_query_after_a_reset_needs_no_context(folder):
    start_healthy(folder, reject="cuMemAlloc 709", model=RECORDED_GPU)
    question = {"numAttributes": 1, "attributes": ["CU_POINTER_ATTRIBUTE_BUFFER_ID"], "data": ["0x7ffc00000000"]}
    add_call(folder, "cuPointerGetAttributes", question | {"ptr": "0x7f7297e03000"}, context=-1)
    expect(folder, "exact")
    assert sum("cuPointerGetAttributes" in line for line in logged(folder)) == 1


def test_query_needs_no_second_copy_of_a_large_allocation(folder):
    start_healthy(folder, reject="cuMemAlloc 2", most=f"bytesize {2 << 20}")
    folder.sql("DELETE FROM call_log WHERE id > 138")
    folder.sql("UPDATE objects SET size = ?, destroyed = NULL WHERE created = 124", 64 << 20)
    add_call(folder, "cuMemGetAddressRange_v2", {"pbase": None, "psize": None, "dptr": hex(0x7F7297E03008 + (8 << 20))})
    assert not expect(folder, "exact")[0]["differing_queries"]
    twin, query = [line for line in logged(folder) if re.search("cuMemAlloc_v2 .* -> |cuMemGetAddressRange", line)]
    assert f"dptr: {int(re.search('-> (0x[0-9a-f]+)', twin)[1], 16) + 8:#x} " in query, (twin, query)


def test_twin_that_cannot_be_made_is_not_blamed_on_memory(folder):
    start(folder, "copy-past-allocation", reject="cuMemAlloc 709")
    result = folder.cutrace("replay", status=3)
    assert "an allocation of its own" in result.stderr and "free memory" not in result.stderr, result.stderr


@for_each(["cuMemAddressReserve", "cuMemCreate", "cuMemSetAccess"])
def test_device_without_virtual_memory_management(folder, api):
    start_healthy(folder, reject=f"{api} 801")
    for command in (["replay"], ["bisect", "--error", 801]):
        result = folder.cutrace(*command, status=3)
        assert "virtual memory management" in result.stderr and not result.stdout, result


@for_each(["cuMemAddressReserve-2", "cuMemMap-1", "cuMemUnmap-1"])
def test_own_call_that_fails_is_not_the_program(folder, rejection):
    start(folder, "dangling-entry-in-pointer-table", reject=rejection.replace("-", " "))
    result = folder.cutrace("replay", status=3)
    assert re.search("refused to reserve|its own pages", result.stderr) and "new failure" not in result.stdout, result


def test_pinned_memory_is_open_to_every_device_in_use(folder):
    def opened_to():
        (line,) = [line for line in logged(folder) if "cuMemSetAccess" in line and "type: 3 " in line]
        return re.findall(r"type: 1 id: (\d+)", line)

    start(folder, "download-past-pinned")
    retain = add_call(folder, "cuDevicePrimaryCtxRetain", {"pctx": "0x5000", "dev": 1}, kind="replayed")
    folder.sql("INSERT INTO objects (process, kind, value, created) VALUES (1, 'context', 0x5000, ?)", retain)
    assert "used 2 GPUs, and this machine has 1" in folder.cutrace("replay", status=3).stderr
    rescript(folder, gpus="one,two")
    folder.cutrace("replay")
    assert opened_to() == ["0", "1"]
    run_export(folder, "--keep-addresses")
    assert opened_to() == ["0", "1"]


def test_forked_process_is_beyond_a_replay(folder):
    folder.cutrace("record", fake(folder), "fail-in-child", status=1)
    use_stand_in(folder)
    assert "does not fork" in expect(folder, "partial")[1]
