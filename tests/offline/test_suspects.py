"""What explain makes of a fault that several launches may have caused."""

from harness import FAULTS, TESTS, Case, case_named, cases, for_each
from offline.test_record import fake

PENDING = Case(TESTS / "fake/pending.c")
RECORDED = [
    case
    for name in ("cases", "faults", "reports")
    for case in cases(name)
    if case.expect in FAULTS and (TESTS / "fixtures" / f"{case}.db.gz").exists()
]
LIKELIEST = {
    "dangling-entry-in-pointer-table": "16 behind parameter 1 points into 67108864 bytes that call 152 had freed",
    "pool-memory-freed-under-kernel": "parameter 0 points into memory that call 142 freed with no wait",
    "staging-reused-before-upload": "call 148 filled from a pinned source, which changed before the copy ran",
}
LINE = "f.cu:{}: void {}(float *, int): block: [2,0,0], thread: [{},0,0] Assertion `{}` failed."


def spans(found):
    return [(each["first"], each["last"], each["count"]) for each in found["suspects"]]


def set_assertions(folder, *lines):
    folder.sql("DELETE FROM logs")
    for line in lines:
        folder.sql("INSERT INTO logs (call, message) SELECT min(id), ? FROM call_log WHERE code = 710 AND parent", line)


@for_each(RECORDED)
def test_evidence_points_only_to_the_guilty(folder, case):
    folder.fixture(case)
    found = folder.json("explain")
    suspects = found["suspects"]
    assert bool(suspects) == (found["kind"] == "fault-suspects"), found
    calls = [each["call"] for each in suspects] or [found["failure"]]
    assert set(case.lines("FAILS")) <= {case.place_of(call) for call in calls}, found
    accused = [case.place_of(each["call"]) for each in suspects if each["evidence"]]
    assert accused == (case.lines("FAILS") if str(case) in {*LIKELIEST, "misaligned-vector-load"} else []), found
    assert any(each["likeliest"] for each in suspects) == (str(case) in LIKELIEST), found
    assert LIKELIEST.get(str(case), "") in found["message"], found


def test_table_reaches_freed_memory(folder):
    folder.fixture("dangling-entry-in-pointer-table")
    found = folder.json("explain")
    assert (found["kind"], found["failure"]["id"]) == ("fault-suspects", 158), found
    related = [(call["id"], call["role"]) for call in found["related"]]
    assert related == [(154, "suspect launched"), (152, "freed"), (156, "suspect launched")]
    text = folder.cutrace("explain").stdout
    assert "    likeliest: read_shards, call 154, at dangling-entry-in-pointer-table.cu:34\n" in text, text
    explanation, _, picture = folder.cutrace("export", "-f", "html").stdout.partition("id=buffer>")
    assert "likeliest: read_shards" in explanation and "passed to read_shards" in picture and "fails:" not in picture


@for_each([154, 155])
def test_call_of_a_suspect(folder, call):
    folder.fixture("dangling-entry-in-pointer-table")
    found = folder.json("explain", "--check", "--call", call, status=3)
    assert found["failure"] is found["kind"] is None, found
    assert [(each["id"], each["role"]) for each in found["related"]] == [
        (152, "freed"),
        (133, "allocated"),
        (141, "uploaded"),
        (158, "reported"),
    ]
    text = folder.cutrace("explain", "--call", call).stdout
    assert text.startswith("suspect: cudaLaunchKernel may have faulted (call 154)\n"), text
    for words in "read_shards may have accessed", "offset 16 behind parameter 1", "It is the likeliest of the 2":
        assert words in text and words in found["message"], text


def test_call_of_a_lesser_suspect_and_of_none(folder):
    folder.fixture("dangling-entry-in-pointer-table")
    assert "The likeliest is read_shards (call 154)" in folder.json("explain", "--call", 156)["message"]
    folder.fixture("pool-memory-freed-under-kernel")
    assert folder.cutrace("explain", "--check", "--call", 134).stdout == "Call 134 succeeded.\n"
    message = folder.json("explain", "--call", 140)["message"]
    assert "call 142 freed with no wait" in message and "index" not in message, message


def test_call_of_the_only_suspect(folder):
    folder.fixture("freed-pointer-in-symbol")
    found = folder.json("explain")
    assert folder.json("explain", "--check", "--call", found["failure"]["id"], status=1) == found


def test_kernels_counts_and_range(folder):
    folder.fixture("bad-index-in-one-launch")
    found = folder.json("explain")
    assert spans(found) == [(140, 4136, 1000), (137, 4134, 1000)] and "from call 137 to 4136" in found["message"]
    assert "suspect: gather_row, 1000 launches from call 137 to 4134, at " in folder.cutrace("explain").stdout


def test_kernels_of_a_graph(folder):
    folder.fixture("index-spoilt-in-child-graph")
    (graph,) = folder.json("explain")["suspects"]
    assert [name.split("(")[0] for name in graph["kernels"]] == ["choose", "look_up", "count"], graph
    assert "a graph of choose, look_up and count, 4 launches from call 159" in folder.cutrace("explain").stdout
    folder.sql("UPDATE call_log SET code = 710 WHERE code = 717")
    set_assertions(folder, LINE.format(9, "look_up", 0, "i < n"))
    assert "from call 159 on: the assertion names its kernel look_up" in folder.json("explain")["message"]


@for_each(["alike", "distinct"])
def test_one_bad_launch_among_very_many(folder, scenario):
    fake(folder)
    folder.cutrace("record", folder.built("pending"), scenario, 20000)
    launches = [call for (call,) in folder.sql("SELECT id FROM launches ORDER BY id")]
    found = folder.json("explain")
    (group,) = found["suspects"]
    assert spans(found) == [(launches[0], launches[-1], 20000)] and group["likeliest"], found
    assert (group["call"]["id"], [PENDING.place_of(group["call"])]) == (launches[10000], PENDING.lines("LAUNCHES"))
    assert ["were not searched for pointers in tables" in line for line in found["details"]] == (
        [True] if scenario == "distinct" else []
    )


def test_assertion_names_the_kernel(folder):
    case = case_named("month-trips-device-assert")
    folder.fixture("samples/month-assert")
    found = folder.json("explain")
    first = found["suspects"][0]
    assert first["likeliest"] and [case.place_of(first["call"])] == case.lines("FAILS"), found
    assert found["assertion"].endswith("thread: [11,0,0] Assertion `month < MONTHS` failed.") and not found["driver"]
    text = folder.cutrace("explain").stdout
    told = "`month < MONTHS`, in total_by_month at month-trips-device-assert.cu:17, by thread [11,0,0] of block [0,0,0]"
    assert told in text and text.count("month < MONTHS") == 1, text
    folder.fixture(case)
    assert folder.json("explain")["fingerprint"] == found["fingerprint"]


def test_each_assertion_is_told_once(folder):
    folder.fixture("samples/month-assert")
    fingerprint = folder.json("explain")["fingerprint"]
    lines = [LINE.format(9, "apply_tax", thread, "rate > 0") for thread in range(6)]
    set_assertions(folder, *lines, *[LINE.format(12, "apply_tax", 7, "\x1b[31m < 3")] * 2)
    found, text = folder.json("explain"), folder.cutrace("explain").stdout
    assert (text.count("rate > 0"), text.count("another assertion failed: `\\x1b[31m < 3`")) == (1, 1), text
    assert "points equally to calls 135 and 140" in text and not any(each["likeliest"] for each in found["suspects"])
    assert found["fingerprint"] == fingerprint


@for_each(["void helper(int)", "T *ns::total_by_month_old<T>(T) [with T = int]", "operator()", ""])
def test_assertion_in_another_function_accuses_none(folder, function):
    folder.fixture("samples/month-assert")
    set_assertions(folder, f"f.cu:1: {function}: block: [0,0,0], thread: [0,0,0] Assertion `x` failed.")
    found = folder.json("explain")
    assert "assertion `x`" in found["message"] and not any(each["evidence"] for each in found["suspects"]), found


def test_assertion_in_a_template(folder):
    folder.fixture("samples/month-assert")
    function = "void ns::total_by_month(T *) [with T = std::pair<int, void (*)(int)>]"
    set_assertions(folder, f"f.cu:1: {function}: block: [0,0,0], thread: [0,0,0] Assertion `x` failed.")
    assert "The likeliest is total_by_month (call 138)" in folder.json("explain")["message"]


def test_broken_assertion_lines(folder):
    folder.fixture("samples/month-assert")
    for line in "] Assertion block: [", ": block: [] Assertion ", "block: [1] Assertion `", "a\nblock: [\n] Assertion ":
        set_assertions(folder, line, line + "x")
        assert folder.json("explain")["kind"] == "fault-suspects"


def test_assertion_of_pytorch(folder):
    folder.fixture("samples/training-step-spoilt")
    found = folder.json("explain")
    accused = [(each["call"]["operator"], each["ranges"]) for each in found["suspects"] if each["evidence"]]
    assert accused == [("aten::gather", ["step 3", "forward"]), ("aten::gather_backward", ["step 3", "backward"])]
    assert "Weak evidence" in found["message"] and "index out of bounds" in found["message"], found


def test_tritons_scratch_pointers_are_not_blamed(folder):
    folder.fixture("samples/triton-fault")
    found = folder.json("explain")
    assert found["kind"] == "fault-illegal-address" and "an index is out of range" in found["message"], found
    assert "of an int64[3] tensor of 24 bytes" in found["details"][1], found


def test_float_parameter_is_shown_as_one(folder):
    folder.fixture("samples/triton-fault")
    assert "parameter 4: 0x3f000000 /* 0.5 */" in folder.json("explain")["details"]


def test_recorder_keeps_each_assertion_once(folder):
    fake(folder)
    untraced = folder.run(folder.built("pending"), "assertions", 400).stderr
    assert folder.cutrace("record", folder.built("pending"), "assertions", 400).stderr.startswith(untraced)
    kept = [row[0] for row in folder.sql("SELECT message FROM logs ORDER BY id")]
    assert kept == untraced.splitlines()[1::20][:8] and folder.json("explain")["assertion"] == kept[0]
