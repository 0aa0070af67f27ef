"""What is stored of pinned and managed memory is what the GPU saw."""

from harness import TESTS, for_each

MIB = 2**20
IN_BOTH_KINDS = (
    "parts",
    "beside_a_long_kernel",
    "two_halves",
    "neighbours",
    "callbacks",
    "gate",
    "graph_loop",
    "copied_and_changed",
    "stored_pointer",
    "across_a_reset",
)
IN_PINNED = (
    "threads",
    "rows_and_arrays",
    "beside_a_capture",
    "host_mapping",
    "host_pool",
    "variable_of_a_module",
    "write_combined",
)


def record(folder, name, *arguments):
    return folder.record_like_untraced(folder.compile(TESTS / "host-memory" / f"{name}.cu"), *arguments)


def warnings(folder):
    return [row[0] for row in folder.sql("SELECT message FROM warnings")]


def assert_matches(folder):
    replay = folder.json("replay")
    assert replay["verdict"] == "exact" and replay["readbacks"]["equal"] and not replay["unsupported"], replay
    assert not warnings(folder), warnings(folder)


def assert_clock_differs(folder):
    readbacks = folder.json("replay", status=1)["readbacks"]
    assert readbacks["nondeterministic"] and readbacks["writers"][0]["kernel"].startswith("stamp("), readbacks
    return readbacks


def test_results_in_managed_memory_are_not_stored(folder):
    record(folder, "managed-iterations")
    [(stored,)] = folder.sql("SELECT sum(size) FROM payloads WHERE role IN ('written', 'changed', 'rewritten')")
    assert stored == 16 * MIB, folder.sql("SELECT role, count(*), sum(size) FROM payloads GROUP BY role")
    folder.assert_replays_exactly()
    [(first,)] = folder.sql("SELECT min(id) FROM launches")
    assert folder.json("replay", "--set", f"{first}.gridDim.x=1", status=None)["readbacks"]["different"]


def test_results_in_managed_and_mapped_memory_are_compared(folder):
    record(folder, "managed-result")
    assert assert_clock_differs(folder)["different"] == 2


@for_each(["plain", "host-node"])
def test_what_a_graph_reads_back_is_compared(folder, variant):
    record(folder, "graph-readback", *["host-node"] * (variant != "plain"))
    assert_clock_differs(folder)


@for_each(["host-writes-during-launch", "download-polled-by-host"])
def test_host_that_does_not_wait(folder, name):
    record(folder, name)
    assert_matches(folder)


def test_callback_is_not_held_up(folder):
    assert record(folder, "callback-waits-for-copy").stdout == "ok\n"


@for_each([*IN_BOTH_KINDS, *(f"{name}-managed" for name in IN_BOTH_KINDS), "prefetched-managed", *IN_PINNED])
def test_pattern(folder, name):
    assert record(folder, "patterns", *name.split("-")).returncode == 0
    assert_matches(folder)


def test_integers_that_spell_an_address_stay_integers(folder):
    program = folder.compile(TESTS / "samples/integers.cu")
    assert folder.record_like_untraced(program).returncode == 0
    assert_matches(folder)
    assert folder.json("replay")["moved_objects"] == 1
    folder.assert_trims(1)
    folder.cutrace("record", "-o", "elsewhere.db", program, "0x1805")
    assert folder.json("diff", "trace.db", "elsewhere.db")["difference"] is None


def test_conditional_body_is_said_to_be_missing(folder):
    assert record(folder, "patterns", "conditional_body").returncode == 0
    assert ["conditional" in text for text in warnings(folder)] == [True], warnings(folder)
