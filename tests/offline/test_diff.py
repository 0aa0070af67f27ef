"""diff, on runs of tests/gpu/variants.cu and others that were recorded twice on a GPU."""

from harness import TESTS, Case, for_each
from offline.test_record import fake

PROGRAM = Case(TESTS / "gpu/variants.cu")
VARIANTS = {
    "call": ("call", "A calls cudaLaunchKernel, and B calls cudaMemset."),
    "argument": ("argument", "size is 256 in A, and 512 in B."),
    "buffer": (
        "argument",
        "src is the result of call 125 (cudaMalloc at variants.cu:22) in A, and the result of call 123",
    ),
    "upload": ("upload", "first at byte 36: 0x01 in A, 0x02 in B."),
    "parameter": ("argument", "kernelParams.2 is 0 in A, and 1 in B."),
    "readback": ("readback", "The 256 bytes that were read back differ."),
}


def change_parameter(folder, index, value, trace="b.db", kernel="scale"):
    folder.sql(
        "UPDATE arguments SET json = json_set(json, ?, ?) WHERE id IN (SELECT arguments FROM call_log JOIN calls"
        " USING (id) WHERE calls.api = 'cuLaunchKernel' AND calls.kernel GLOB ?)",
        f"$.kernelParams[{index}]",
        value,
        f"*{kernel}*",
        trace=trace,
    )


def diff(folder, first, second, status):
    folder.fixture(first, "a.db")
    folder.fixture(second, "b.db")
    if second == "variant-readback":  # only the result of its other factor is to differ
        change_parameter(folder, 1, "02000000")
    return folder.json("diff", "a.db", "b.db", status=status)


@for_each(VARIANTS)
def test_variant(folder, name):
    kind, message = VARIANTS[name]
    found = diff(folder, "variant-plain", f"variant-{name}", 1)["difference"]
    assert found["kind"] == kind and message in found["message"], found
    lines = [29] if name == "parameter" else PROGRAM.lines("readback" if name == "buffer" else name)
    assert [PROGRAM.place_of(found["b"])] == lines
    mirrored = folder.json("diff", "b.db", "a.db", status=1)["difference"]
    assert (mirrored["a"], mirrored["b"]) == (found["b"], found["a"])
    text = folder.cutrace("diff", "a.db", "b.db", status=1).stdout
    for side in "ab":
        line = PROGRAM.place_of(found[side])
        assert f"variants.cu:{line}\n     {PROGRAM.text.splitlines()[line - 1].strip()}\n" in text


def test_addresses_and_polls_do_not_count(folder):
    assert diff(folder, "variant-plain", "variant-again", 0) == {
        "equal": True,
        "calls": 9,
        "difference": None,
        "notes": [],
    }
    for differing in (
        "SELECT address FROM allocations",
        "SELECT count(*) FROM failures",
        "SELECT digest FROM payloads WHERE size = 16",
    ):
        assert folder.sql(differing, trace="a.db") != folder.sql(differing, trace="b.db")


def test_a_frameworks_choice_of_block_does_not_count(folder):
    for name, status in (("variant-buffer", 0), ("variant-readback", 1)):
        diff(folder, "variant-plain", name, 1)
        for trace in ("a.db", "b.db"):
            folder.sql("UPDATE frames SET module = 'python'", trace=trace)
        folder.json("diff", "a.db", "b.db", status=status)


def test_runs_that_callbacks_schedule_are_compared_by_stream(folder):
    def change(assignment, api):
        last = "SELECT max(id) FROM calls WHERE api = ?"
        folder.sql(f"UPDATE call_log SET {assignment} WHERE id = ({last})", api, trace="b.db")

    diff(folder, "threads", "threads-again", 0)
    change("api = (SELECT id FROM apis WHERE name = 'cudaEventQuery')", "cudaEventRecord")
    change("thread = 1", "cudaLaunchHostFunc")
    assert folder.json("diff", "a.db", "b.db", status=1)["difference"]["kind"] == "call"
    for trace in ("a.db", "b.db"):
        folder.sql("UPDATE frames SET module = 'python'", trace=trace)
    result = folder.json("diff", "a.db", "b.db")
    assert result["calls"] == 1 + 4 * 6 * 2 + 1 and "each stream's" in result["notes"][0], result
    folder.sql("UPDATE payloads SET digest = randomblob(16) WHERE role = 'readback'", trace="b.db")
    assert folder.json("diff", "a.db", "b.db", status=1)["difference"]["kind"] == "readback"
    change("kernel = NULL", "cudaLaunchKernel")
    assert folder.json("diff", "a.db", "b.db", status=1)["difference"]["message"] == "The kernels differ."


PARAMETERS = {
    "char": ("numbers", 0, "7a", "is 97 in A, and 122 in B"),
    "size": ("numbers", 4, "0100000000000010", "is 1152921504606846976 in A, and 1152921504606846977 in B"),
    "float": ("numbers", 5, "cecccc3d", "is 0.1 in A, and 0.10000001 in B"),
    "bool": ("numbers", 7, "00", "is true in A, and false in B"),
    "enum": ("fill", 2, "00000000", "is 7 in A, and 0 in B"),
    "undeclared": ("unmangled", 3, "0a00000000000000", "is 9 in A, and 10 in B"),
    "undeclared-double": ("unmangled", 3, "000000000000e03f", "is 9 in A, and 0x3fe0000000000000 /* 0.5 */ in B"),
    "pointer": (
        "pointers",
        1,
        "00" * 8,
        "is 16 bytes into the result of call 119 (cudaMalloc at parameters.cu:29) in A",
    ),
}


@for_each(PARAMETERS)
def test_changed_scalar_parameter_is_the_difference(folder, name):
    kernel, index, value, message = PARAMETERS[name]
    diff(folder, "samples/parameters", "samples/parameters", 0)
    change_parameter(folder, index, value, kernel=kernel)
    found = folder.json("diff", "a.db", "b.db", status=1)["difference"]
    assert found["argument"] == f"kernelParams.{index}" and message in found["message"], found
    assert kernel in found["a"]["kernel"] and found["a"]["id"] == found["b"]["id"]


def test_a_struct_alone_is_a_note(folder):
    diff(folder, "samples/parameters", "samples/parameters", 0)
    change_parameter(folder, 0, "2000e0cfd57f00000c00000023000000", kernel="fill")
    (note,) = folder.json("diff", "a.db", "b.db")["notes"]
    assert "kernelParams.0, at byte 8, is 0x220000000c in A, and 0x230000000c in B" in note


def test_two_processes_of_one_trace(folder):
    program = fake(folder)
    folder.cutrace("record", "sh", "-c", "; ".join(f"{program} move-pointers {value}" for value in (1, 1, 2)))
    assert folder.json("diff", "trace.db", "--process", "1,2")["equal"]
    found = folder.json("diff", "-p", "2", "-p", "3", status=1)["difference"]
    assert (found["kind"], found["a"]["process"], found["b"]["process"]) == ("readback", 2, 3)
    assert "B: trace.db, process 3, call " in folder.cutrace("diff", "-p", "1, 3", status=1).stdout
    for wrong in ([], ["-p", "1"], ["-p", "1,2,3"], ["-p", "1,x"], ["-p", "1,9"]):
        assert "process" in folder.cutrace("diff", "trace.db", *wrong, status=2).stderr

    folder.cutrace("record", "-o", "two.db", "sh", "-c", f"{program} calls 5; {program} calls 4")
    assert folder.json("diff", "two.db", status=1)["calls"] == 4
    assert folder.json("diff", "two.db", "two.db", "-p", "2")["calls"] == 4


@for_each(["threads", "bad-index-in-one-launch", "copy-past-allocation"])
def test_second_run_is_equal(folder, name):
    assert diff(folder, name, f"{name}-again", 0)["equal"]


def test_difference_in_one_thread(folder):
    diff(folder, "threads", "threads-again", 0)
    ((changed,),) = folder.sql("SELECT max(id) FROM launches", trace="b.db")
    folder.sql("UPDATE call_log SET code = 9 WHERE id = ?", changed, trace="b.db")
    found = folder.json("diff", "a.db", "b.db", status=1)["difference"]
    assert (found["kind"], found["b"]["id"], found["a"]["location"]) == ("result", changed, found["b"]["location"])


def test_work_may_move_between_threads(folder):
    diff(folder, "variant-plain", "variant-again", 0)
    folder.sql("INSERT INTO threads (id, process) VALUES (2, 1)", trace="b.db")
    folder.sql("UPDATE call_log SET thread = 2 WHERE id >= 131", trace="b.db")
    assert folder.json("diff", "a.db", "b.db")["equal"]


def test_an_events_flags_count_where_it_is_recorded(folder):
    folder.fixture("elapsed-time-on-untimed-event", "a.db")
    folder.fixture("elapsed-time-on-untimed-event", "b.db")
    folder.sql("UPDATE arguments SET json = json_set(json, '$.Flags', 0) WHERE json LIKE '%phEvent%'", trace="b.db")
    found = folder.json("diff", "a.db", "b.db", status=1)["difference"]
    assert (found["a"]["api"], found["argument"]) == ("cudaEventRecord", "event") and "cudaEventCreate" in found[
        "message"
    ]


def test_one_run_ends_early(folder):
    folder.cutrace("record", "-o", "a.db", fake(folder), "calls", 5)
    folder.cutrace("record", "-o", "b.db", fake(folder), "exit", 4, status=7)
    result = folder.json("diff", "a.db", "b.db", status=1)
    assert (result["calls"], result["difference"]["a"]["args"]["ui"], result["difference"]["b"]) == (4, 4, None)
    assert result["notes"] == ["the end of A is status 0, and of B status 7"]


def test_racing_threads_and_missing_data(folder):
    for name in ("a.db", "b.db"):
        folder.cutrace("record", "-o", name, fake(folder), "threads", 300)
    assert folder.json("diff", "a.db", "b.db")["calls"] == 64 * 300
    folder.cutrace("record", "-o", "a.db", fake(folder), "distinct-uploads")
    folder.cutrace("record", "-o", "b.db", "--no-data", fake(folder), "distinct-uploads")
    folder.cutrace("record", "-o", "c.db", "--no-data", fake(folder), "same-uploads")
    assert folder.json("diff", "a.db", "b.db")["equal"]
    assert folder.json("diff", "a.db", "c.db", status=1)["difference"]["kind"] == "upload"


@for_each(["--all", "--no-data"])
def test_pointers_in_data_do_not_count(folder, option):
    for name, value in (("a.db", 1), ("b.db", 1), ("c.db", 2)):
        folder.cutrace("record", option, "-o", name, fake(folder), "move-pointers", value)
    assert folder.sql("SELECT digest FROM payloads", trace="a.db") != folder.sql(
        "SELECT digest FROM payloads", trace="b.db"
    )
    assert folder.json("diff", "a.db", "b.db")["equal"]
    assert folder.json("diff", "a.db", "c.db", status=1)["difference"]["kind"] == "readback"
