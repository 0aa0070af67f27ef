"""The C export prints the plan that the worker carries out, so both make the same driver calls."""

import re

from harness import cases, for_each
from offline.test_commands import BEYOND_REPLAY, FIXTURES
from stand_in import name_addresses, program_calls, run_export, use_stand_in, worker_calls

PLACED = "SELECT value, size FROM objects WHERE kind IN ('device memory', 'pinned memory', 'reservation') ORDER BY id"
ALLOCATES = r"cuMemAlloc(Pitch|Host)?_v2|cuMemHostAlloc|cuMemAddressReserve"
# What a replay does in place of allocating and freeing.
FREES = "cuMemFree_v2|cuMemFreeHost|cuMemAddressFree"
MANAGES_MEMORY = rf"\d+ ({ALLOCATES}|{FREES}|cuMem(Create|Map|Release|SetAccess|Unmap)|cuCtxSynchronize) "


def drop_what_the_export_leaves_out(folder, failure):
    """Those are comparisons, and queries and polls that give no object and are not the failure."""
    folder.sql("DELETE FROM payloads WHERE role = 'readback'")
    asks = (
        "(api IN (SELECT id FROM apis WHERE class = 'query') OR code = 600)"
        " AND id NOT IN (SELECT created FROM objects) AND NOT (code AND coalesce(parent, id) = ?)"
    )
    folder.sql(f"UPDATE call_log SET code = 0 WHERE {asks} AND span", failure)
    folder.sql(f"DELETE FROM call_log WHERE {asks} AND NOT span", failure)


def both_logs(folder, name, *options):
    folder.fixture(name)
    failure = folder.json("explain")["failure"]
    drop_what_the_export_leaves_out(folder, failure["id"] if failure else 0)
    use_stand_in(folder)
    folder.cutrace("replay", status=None)
    worker = worker_calls(folder)
    exported, _ = run_export(folder, *options)
    assert not exported.stderr, exported.stderr
    return worker, program_calls(folder), failure


def assert_same(worker, program, whole):
    if not whole:
        # The program ends at the failure, and gives that call no data, as it reads none.
        worker, program = (
            [*log[: len(program) - 1], log[len(program) - 1].split("  ")[0]] for log in (worker, program)
        )
    for number, (expected, found) in enumerate(zip(worker, program)):
        assert expected == found, f"call {number}:\n{expected[:600]}\n{found[:600]}"
    assert len(program) == len(worker) > 0


@for_each(sorted(BEYOND_REPLAY))
def test_warns_of_a_failure_that_it_cannot_show(folder, name):
    folder.fixture(name)
    exported = folder.cutrace("export", "--format", "c")
    assert "will not show the failure" in exported.stderr and "Fails with" not in exported.stdout


# No replay shows a rank that waits for another.
@for_each(name for name in FIXTURES if name not in BEYOND_REPLAY and not re.match("ranks-(?!none|bad-index)", name))
def test_same_calls_at_recorded_addresses(folder, name):
    *logs, failure = both_logs(folder, name, "--keep-addresses")
    # The worker never opens a file that a trace names.
    worker, program = (
        [re.sub("fname: .*", "", line) for line in name_addresses(log, folder.sql(PLACED))] for log in logs
    )
    assert_same(worker, program, whole=not failure)
    assert not failure or "// fails\n" in (folder / "repro.c").read_text()


# A rejected call needs twins in a replay, and none in such a program.
@for_each(
    str(case) for case in cases("programs") + cases() if str(case) in FIXTURES and (case.asynchronous or not case.kind)
)
def test_same_calls_with_plain_allocations(folder, name):
    worker, program, failure = both_logs(folder, name)
    placed = folder.sql(PLACED)
    keeps_addresses = "map_pages" in (folder / "repro.c").read_text()
    logs = name_addresses(worker, placed), name_addresses(program, placed, None if keeps_addresses else ALLOCATES)
    worker, program = ([line for line in log if not re.match(MANAGES_MEMORY, line)] for log in logs)
    assert_same(worker, program, whole=not failure)
