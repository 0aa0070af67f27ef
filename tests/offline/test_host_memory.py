"""Pinned and managed memory, recorded on the fake driver and replayed on the stand-in GPU."""

import ctypes
import os
import re

from harness import Skip, for_each
from offline.test_record import fake
from stand_in import logged, run_export, use_stand_in

KINDS = ("pinned", "managed", "registered")
CARRIERS = ("cuMemPrefetchAsync", "cuMemPrefetchBatchAsync", "cuMemcpyAsync", "cuStreamSynchronize")
MIB = 2**20


def require_write_tracking():
    userfaultfd = {"x86_64": 323, "aarch64": 282}[os.uname().machine]
    file = ctypes.CDLL(None).syscall(userfaultfd, 1)
    if file >= 0:
        os.close(file)
    if file < 0 or tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 7):
        raise Skip("this kernel does not track writes")


def record(folder, *arguments, options=(), status=0):
    for path in folder.path.glob("trace.db*"):
        path.unlink()
    fake(folder)
    folder.cutrace("record", *options, folder.built("memory"), *arguments, status=status)
    use_stand_in(folder, code="_Z1kPPfl adds 0 1")


def sizes(folder):
    return dict(folder.sql("SELECT role, sum(size) FROM payloads WHERE role != 'image' GROUP BY role"))


def stored(folder, role):
    """The small payloads of a role, which are not compressed."""
    rows = folder.sql(
        "SELECT data FROM payloads JOIN blobs USING (digest) JOIN chunks ON chunks.id = chunk"
        " WHERE role = ? ORDER BY call, payloads.id",
        role,
    )
    return [row[0] for row in rows]


def warnings(folder):
    return [row[0] for row in folder.sql("SELECT message FROM warnings")]


def assert_matches(folder):
    replay = folder.json("replay")
    assert replay["verdict"] == "exact" and replay["readbacks"]["equal"], replay
    return replay["readbacks"]


def assert_other_kernel_differs(folder):
    folder.environment["FAKE_CODE"] = "_Z1kPPfl fills 0 0x2000000001"
    readbacks = folder.json("replay", status=1)["readbacks"]
    assert readbacks["different"] and readbacks["writers"][0]["kernel"].startswith("k("), readbacks
    return readbacks


@for_each(["pinned", "managed"])
def test_results_are_compared_and_not_stored(folder, kind):
    if kind == "pinned":
        require_write_tracking()
    record(folder, "iterations", kind)
    assert sizes(folder) == {"written": MIB, "result": MIB}, sizes(folder)
    assert assert_matches(folder)["unchecked"] == 0 and not warnings(folder)
    assert assert_other_kernel_differs(folder)["first_different"]["api"] == "cuStreamSynchronize"


def test_results_are_not_masked_without_write_tracking(folder):
    record(folder, "iterations", "registered")
    assert sizes(folder)["written"] == MIB, sizes(folder)
    assert_matches(folder)
    assert_other_kernel_differs(folder)


def test_large_buffer_costs_what_changes(folder):
    require_write_tracking()
    record(folder, "large_buffer", "pinned")
    found = sizes(folder)
    assert found["written"] < 64 * MIB + 4096 and found["rewritten"] == 2 * 4096, found
    assert folder.sql("SELECT count(*) FROM payloads JOIN calls ON calls.id = call WHERE api = 'cuMemFreeHost'")[0][0]
    # The host overwrote one result before the tracer had read it.
    replay = folder.json("replay", status=3)
    assert (replay["verdict"], replay["readbacks"]["unchecked"]) == ("partial", 1) and replay["readbacks"]["equal"], (
        replay
    )
    assert not warnings(folder)


def test_write_during_a_wait_loses_no_result_of_another_page(folder):
    require_write_tracking()
    record(folder, "written_during_a_wait", "pinned")
    assert assert_matches(folder)["unchecked"] == 0


def test_large_buffer_without_write_tracking_warns(folder):
    record(folder, "large_buffer", "registered")
    assert ["cannot be tracked" in text for text in warnings(folder)] == [True], warnings(folder)


@for_each(KINDS)
def test_any_order_of_host_and_gpu_replays(folder, kind):
    # With an even seed, work runs late, and the tracer waits in vain for that on managed memory.
    for seed in (0, 2, *range(1, 12, 2)) if kind == "managed" else range(12):
        record(folder, "mixed", kind, seed)
        assert_matches(folder)
        assert not warnings(folder)


@for_each(CARRIERS)
def test_bad_index_is_blamed_on_the_host(folder, carrier):
    record(folder, "bad_index", "managed", CARRIERS.index(carrier))
    folder.environment["FAKE_CODE"] = "_Z1kPPfl indexes 0 1"
    found = folder.json("bisect")
    assert "The index is 90000000" in found["message"], found
    assert f"written by the host, before {carrier} " in found["message"], found
    folder.cutrace("reduce", "-o", "small.db")
    assert folder.sql("SELECT count(*) FROM launches", trace="small.db") == [(1,)]
    assert folder.json("replay", "small.db")["failure"]["code"] == 700


def test_managed_allocations_that_share_a_page(folder):
    record(folder, "neighbours", "managed")
    assert sizes(folder) == {"written": 5 * 128, "result": 7 * 128, "upload": 128, "readback": 128}, sizes(folder)
    assert_matches(folder)


def test_managed_allocation_that_is_written_under_work_on_its_neighbour(folder):
    record(folder, "neighbours", "managed", 1)
    assert_matches(folder)


def test_host_writes_outlive_a_call_that_is_left_out(folder):
    def seen_by_last_kernel(skipped):
        folder.run(folder.built("observed"), "skip launches", skipped)
        return re.findall(r"#\w+", [line for line in logged(folder) if " cuLaunchKernel " in line][-1])[-1]

    record(folder, "read_twice", "pinned")
    assert seen_by_last_kernel(1) == seen_by_last_kernel(0)


def test_range_that_another_thread_gets_during_its_free(folder):
    record(folder, "handed_over", "registered")
    assert sizes(folder)["written"] == 4096
    assert_matches(folder)


@for_each(KINDS)
def test_what_callbacks_write_reaches_the_next_kernel(folder, kind):
    record(folder, "callbacks", kind)
    assert "changed in stream" in sizes(folder)
    assert_matches(folder)
    assert_other_kernel_differs(folder)


@for_each([f"{case}-{kind}" for case in ("mixed", "callbacks") for kind in KINDS])
def test_export_makes_the_same_changes(folder, name):
    def seen_by_kernels():
        return [re.findall(r"#\w+", line) for line in logged(folder) if " cuLaunchKernel " in line]

    record(folder, *name.split("-"), 1 if name == "mixed-managed" else 0)
    assert_matches(folder)
    expected = seen_by_kernels()
    exported, ran = run_export(folder, "--keep-addresses")
    assert ran.stdout == "nothing failed\n" and "warning" not in exported.stderr, (exported.stderr, ran.stdout)
    assert seen_by_kernels() == expected and len(set(map(tuple, expected))) > 3, expected


@for_each(KINDS)
def test_flag_that_a_stream_waits_for(folder, kind):
    record(folder, "gate", kind)
    assert stored(folder, "flag") == [bytes(4), bytes([7, 0, 0, 0])]
    assert_matches(folder)


@for_each(KINDS)
def test_memory_behind_a_stored_pointer(folder, kind):
    record(folder, "stored_pointer", kind)
    assert sizes(folder) == {"written": 2 * 4096}, sizes(folder)


def test_buffers_that_the_host_reuses_at_once(folder):
    record(folder, "polled", "pinned")
    assert stored(folder, "upload") == [i.to_bytes(4, "little") for i in range(1, 21)]
    assert assert_matches(folder)["equal"] == 20 and "at call" not in sizes(folder)


def test_upload_is_what_the_gpu_got_even_after_a_crash(folder):
    record(folder, "refilled", "pinned", status=-6)
    assert (stored(folder, "upload"), stored(folder, "at call")) == ([b"LATER\0"], [b"EARLY\0"])


def test_staging_is_used_again(folder):
    record(folder, "many_uploads", "pinned")
    assert folder.sql("SELECT count(DISTINCT digest) FROM payloads WHERE role = 'upload'") == [(100,)]
    assert_matches(folder)


def test_no_data_keeps_hashes_alone(folder):
    for case in ("polled", "mixed"):
        record(folder, case, "pinned", options=["--no-data"])
        assert sizes(folder)["upload"] and folder.sql("SELECT count(*) FROM chunks") == [(1,)]
        replay = folder.json("replay")
        assert replay["verdict"] == "results-only" and replay["readbacks"]["unchecked"], replay


def test_copies_that_never_ran(folder):
    record(folder, "never_run", "pinned")
    assert stored(folder, "upload") == [b"SMALL\0"]
    assert ["had not run" in text for text in warnings(folder)] == [True], warnings(folder)
    assert "lacks data" in folder.cutrace("replay", status=3).stderr


def test_refused_capture_is_said(folder):
    record(folder, "refused", "pinned")
    assert stored(folder, "upload") == [b"REFUSED\0"]
    assert any("read at its call" in text for text in warnings(folder)), warnings(folder)


@for_each(KINDS)
def test_blocking_copy_is_read_before_it_returns(folder, kind):
    record(folder, "late_read", kind)
    assert stored(folder, "upload") == [b"COPIED\0"]


def test_guard_page_is_passed_over(folder):
    record(folder, "guard_page", "registered")
    assert sizes(folder) == {"written": 3 * 4096} and "cannot be read" in warnings(folder)[0]


def test_range_that_is_unregistered_under_a_host_function(folder):
    record(folder, "unregistered", "registered")
    assert sizes(folder) == {"written": 4096} and not warnings(folder)


def test_io_memory_is_never_read(folder):
    record(folder, "kernel_and_copies", "io")
    assert not sizes(folder) and "I/O memory" in warnings(folder)[0]


def test_device_alias_is_said(folder):
    record(folder, "alias", "pinned")
    assert "another address" in warnings(folder)[0]


def test_chunks_are_filed_under_their_own_hash(folder):
    def last_uploads(case):
        record(folder, case, "pinned")
        assert not folder.cutrace("replay").stderr
        return [line.split("#")[1] for line in logged(folder) if " cuMemcpyHtoD" in line][-2:]

    assert last_uploads("torn_chunk") == last_uploads("whole_chunks")


def test_result_of_a_launch_that_never_returned(folder):
    record(folder, "seen_by_another", "pinned")
    assert folder.json("replay")["readbacks"]["equal"] == 1
    folder.sql("UPDATE call_log SET code = NULL, duration = NULL WHERE id IN (SELECT id FROM launches)")
    folder.sql("UPDATE meta SET value = 0 WHERE key = 'complete'")
    replay = folder.json("replay", status=3)
    assert (replay["verdict"], replay["readbacks"]["different"], replay["readbacks"]["unchecked"]) == ("partial", 0, 1)
