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
    "readback": ("readback", "The 256 bytes that were read back differ."),
}


def diff(folder, first, second, status):
    folder.fixture(first, "a.db")
    folder.fixture(second, "b.db")
    return folder.json("diff", "a.db", "b.db", status=status)


@for_each(VARIANTS)
def test_variant(folder, name):
    kind, message = VARIANTS[name]
    found = diff(folder, "variant-plain", f"variant-{name}", 1)["difference"]
    assert found["kind"] == kind and message in found["message"], found
    assert [PROGRAM.place_of(found["b"])] == PROGRAM.lines("readback" if name == "buffer" else name)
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


def test_parameters_alone_are_a_note(folder):
    result = diff(folder, "variant-plain", "variant-parameter", 0)
    assert (
        result["equal"]
        and len(result["notes"]) == 1
        and "kernelParams.2 is 0x0 in A, and 0x1 in B" in result["notes"][0]
    )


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
