"""Each case goes through the whole chain: record, explain, replay, bisect, reduce, and C."""

from harness import cases, for_each

QUICK = (
    "copy-past-allocation",
    "copy-after-destructor-free",
    "copy-arguments-swapped",
    "symbol-too-small",
    "host-pointer-as-device",
    "month-trips-device-assert",
)


@for_each((case for case in cases() if case.kind), quick=QUICK)
def test_chain(folder, case):
    program = folder.compile(case.path)
    recorded = folder.record_like_untraced(program)
    assert recorded.stdout.startswith(f"failed {case.expect} " if case.expect else "ok"), recorded.stdout
    assert "error: " in recorded.stderr
    (folder / program).unlink()
    explained = folder.json("explain")
    code = explained["failure"]["code"]
    if not case.asynchronous:
        case.check(explained)

    replay = folder.json("replay")
    assert replay["verdict"] == "reproduced" and not replay["unsupported"] and replay["failure"]["code"] == code, replay
    assert case.asynchronous or replay["failure"]["id"] == explained["failure"]["id"], replay

    bisected = folder.json("bisect")
    case.check(bisected)
    assert bisected["failure"]["code"] == code and bisected["trials"] >= 2, bisected

    reduced = folder.json("reduce", "-o", "small.db")
    assert reduced["calls_after"] <= 25 and reduced["calls_after"] == folder.json("info", "small.db")["calls"], reduced
    if not case.asynchronous:
        # With fewer allocations, less memory is held.
        case.check(folder.json("explain", "small.db"), facts=case.kind != "out-of-memory")
    if str(case) == "bad-index-in-one-launch":
        assert len(folder.sql("SELECT id FROM launches", trace="small.db")) <= 2
    again = folder.json("replay", "small.db")
    assert again["verdict"] == "reproduced" and again["failure"]["code"] == code, again
    folder.assert_c_program_fails("small.db", code)


def test_handled_errors_are_no_failure(folder):
    case = folder.record_case("handled-errors-only")
    handled = folder.json("explain")["handled"]
    assert {case.place_of(call) for call in handled} == {case.lines("HARMLESS")[0]}, handled
    folder.assert_replays_exactly()
    assert folder.json("bisect", status=1)["failure"] is None
    assert folder.json("bisect", "--error", "cudaErrorMemoryAllocation", status=1)["passed_over"] == 1
    found = folder.json("bisect", "--error", "CUDA_ERROR_OUT_OF_MEMORY", "--include-handled")
    assert case.place_of(found["failure"]) == case.lines("HARMLESS")[0], found
    folder.cutrace("export", "--format", "c", "-o", "repro.c")
    folder.nvcc("repro.c", "-o", "repro")
    assert folder.run("./repro").stdout == "nothing failed\n"
