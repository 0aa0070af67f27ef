"""The picture of a hang: where each thread stands, for how long, and what it waits for."""

import shutil
import signal
import subprocess
import time

from harness import TESTS, Case, for_each
from offline.test_record import fake, wait_until

PENDING = Case(TESTS / "fake/pending.c")
SECOND = 10**9
STREAM_WORK = ["BEFORE", "JOINS", "CALLS BACK", "AWAITS VALUE"]
ALL_WORK = ["BEFORE", "AFTER", "APART", "JOINS", "CALLS BACK", "AWAITS VALUE"]
WAITS = {
    "stream": ("in call", "stream", STREAM_WORK),
    "legacy": ("in call", "stream", ["APART"]),
    "event": ("in call", "event", ["BEFORE"]),
    "context": ("in call", "context", ALL_WORK),
    "polls": ("polling", "event", ["BEFORE"]),
    "outside": ("outside", None, ALL_WORK),
}


def start(folder, scenario, count=3):
    fake(folder)
    recorder = folder.start(
        folder.executable, "record", folder.built("pending"), scenario, count, stdin=subprocess.PIPE
    )
    assert recorder.stdout.readline() == "waiting\n"
    return recorder


def record_killed(folder, scenario, count=3, after=0):
    with start(folder, scenario, count) as recorder:
        time.sleep(after)
        recorder.terminate()
        assert recorder.wait() == -signal.SIGTERM
        return recorder.stderr.read()


def states(found):
    return [
        (each["state"], each["call"]["id"], round(each["age"] / SECOND), each["age_is"]) for each in found["threads"]
    ]


def awaited(thread):
    return [(each["call"]["api"], each["kernels"], each["call"]["location"]["line"]) for each in thread["pending"]]


def forget_error(folder):
    folder.sql("UPDATE call_log SET code = 0 WHERE code = 1")


def test_killed_job(folder):
    folder.fixture("samples/hung-job")
    found = folder.json("explain", "--check", status=1)
    assert (found["kind"], found["failure"]["id"]) == ("call-never-returned", 154), found
    assert states(found) == [
        ("in call", 154, 14, "exact"),
        ("outside", 163, 14, "exact"),
        ("polling", 1527, 14, "exact"),
    ]
    main, loader, poller = found["threads"]
    flag = ("cudaLaunchKernel", ["await_flag(int const volatile*, int)"], 51)
    scale = ("cudaLaunchKernel", ["scale(float*, int, float)"], 54)
    assert awaited(main) == [flag, ("cudaStreamWaitEvent", [], 53), scale] and awaited(poller) == [flag]
    assert (loader["pending"], poller["polls"]) == (None, 683)
    assert (
        "\nThreads of process 1 (pid 852), when it ended:\n"
        "  thread 1 (hung-job, tid 852): in cudaStreamSynchronize (call 154) for 13.9 s\n"
        "    main, hung-job.cu:58  cudaStreamSynchronize(streams[1]);\n"
        "    waits for this work, oldest first:\n"
        "      await_flag, call 146, at hung-job.cu:51\n"
        "      a stream's wait for an event, call 150, at hung-job.cu:53\n"
        "      scale, call 152, at hung-job.cu:54\n"
        "  thread 2 (hung-job, tid 860): no CUDA call for 13.9 s, since cudaStreamSynchronize (call 163)\n"
    ) in folder.cutrace("explain").stdout


@for_each(["hung-job", "hung-job-live"])
def test_old_error_does_not_hide_the_hang(folder, name):
    folder.fixture(f"samples/{name}")
    found = folder.json("explain", "--check", status=1)
    assert found["failure"]["id"] == 154 and "It waits for await_flag (call 146)" in found["message"], found
    assert [(call["id"], call["role"]) for call in found["related"]] == [(129, "failed first")]
    assert "cudaMemset had returned cudaErrorInvalidValue" in found["message"], found
    assert states(folder.json("explain", "--check", "--call", 154, status=1)) == states(found)[:1]


def test_error_just_before_the_wait_is_the_failure(folder):
    folder.fixture("samples/hung-job")
    forget_error(folder)
    folder.sql("UPDATE call_log SET code = 1 WHERE id = (SELECT max(id) FROM calls WHERE api = 'cudaMemsetAsync')")
    found = folder.json("explain")
    assert found["failure"]["api"] == "cudaMemsetAsync" and states(found)[0] == ("in call", 154, 14, "exact"), found


def test_short_wait_in_a_copy(folder):
    folder.fixture("samples/hung-job-live-short")
    assert folder.json("explain", "--check", status=1)["failure"]["id"] == 129
    forget_error(folder)
    found = folder.json("explain", "--check", status=3)
    assert found["failure"] is None and states(found)[0] == ("in call", 154, 3, "at least"), found


def test_live_wait_becomes_a_hang(folder):
    began = time.monotonic()
    with start(folder, "stream") as recorder:
        wait_until(lambda: [each["state"] for each in folder.json("explain")["threads"]] == ["in call"])
        found = folder.json("explain", "--check", status=3)
        (thread,) = found["threads"]
        assert found["failure"] is None and "still running" in found["message"] and thread["age_is"] == "exact", found
        assert "error" not in folder.cutrace("explain").stdout
        folder.cutrace("explain", "--check", "--call", thread["call"]["id"], status=3)
        time.sleep(10)
        found = folder.json("explain", "--check", status=1)
        assert 10 <= found["threads"][0]["age"] / SECOND <= time.monotonic() - began, found
        assert found["kind"] == "call-never-returned" and [PENDING.place_of(found["failure"])] == PENDING.lines("HANGS")
        # A copy does not say when it was made.
        shutil.copy(folder / "trace.db", folder / "copy.db")
        assert states(folder.json("explain", "--check", "copy.db", status=3))[0][2:] == (0, "at least")
        recorder.communicate("")
    assert folder.json("explain", "--check")["threads"] == []


@for_each(WAITS)
def test_work_that_is_waited_for(folder, scenario):
    state, target, marks = WAITS[scenario]
    record_killed(folder, scenario)
    (thread,) = folder.json("explain")["threads"]
    assert (thread["state"], thread["waits_for"]) == (state, target), thread
    pending = [([PENDING.place_of(each["call"])], each["count"]) for each in thread["pending"]]
    assert pending == [(PENDING.lines(mark), 3 if mark == "BEFORE" else 1) for mark in marks], thread


def test_hang_by_polling(folder):
    report = record_killed(folder, "polls", 210000, after=2.2)
    found = folder.json("explain", "--check", status=1)
    assert found["kind"] == "poll-never-ready" and [PENDING.place_of(found["failure"])] == PENDING.lines("POLLS"), found
    assert found["threads"][0]["polls"] > 210000 and not found["details"] and "It waits for k (" in found["message"]
    assert "error: cuEventQuery was never ready" in report and "polling for " in report, report


def test_killed_inside_a_poll(folder):
    folder.fixture("samples/hung-job")
    folder.sql("UPDATE call_log SET code = NULL, duration = NULL WHERE id IN (1527, 1528)")
    found = folder.json("explain")
    assert found["failure"]["id"] == 154 and states(found)[2][:2] == ("polling", 1525), found
    folder.sql("UPDATE call_log SET code = 0, duration = 1 WHERE code = 1 OR id IN (154, 1529)")
    found = folder.json("explain")
    assert (found["kind"], found["failure"]["id"], found["related"]) == ("poll-never-ready", 1525, []), found


def test_polls_that_ended_are_no_hang(folder):
    folder.fixture("samples/hung-job")
    folder.sql("UPDATE meta SET value = value + 60 * ? WHERE key = 'duration'", SECOND)
    assert states(folder.json("explain"))[2] == ("outside", 1527, 60, "exact")
    assert "(call 154) for 1 min 13 s\n" in folder.cutrace("explain").stdout
    folder.fixture("samples/hung-job")
    folder.sql("UPDATE call_log SET code = 0 WHERE id IN (1507, 1508)")
    assert folder.json("explain")["threads"][2]["polls"] == 10


def test_stuck_outside_cuda(folder):
    record_killed(folder, "outside")
    folder.sql("UPDATE meta SET value = value + 7200 * ? WHERE key = 'duration'", SECOND)
    text = folder.cutrace("explain", "--check").stdout
    assert text.startswith("No CUDA call failed; the program died of SIGTERM"), text
    assert "no CUDA call for 2 h 0 min, since cuStreamWaitValue32" in text and "a host callback, call " in text, text


def test_each_process(folder):
    fake(folder)
    script = 'exec 3<&0; "$0" stream <&3 & "$0" polls <&3; wait'
    with folder.start(
        folder.executable, "record", "sh", "-c", script, folder.built("pending"), stdin=subprocess.PIPE
    ) as recorder:
        assert [recorder.stdout.readline() for _ in range(2)] == ["waiting\n"] * 2
        wait_until(
            lambda: sorted(each["state"] for each in folder.json("explain")["threads"]) == ["in call", "polling"]
        )
        assert folder.cutrace("explain").stdout.count("\nThreads of process ") == 2
        assert [each["process"] for each in folder.json("explain", "--process", 2)["threads"]] == [2]
        recorder.communicate("")


def test_ranks(folder):
    for rank in range(2):
        folder.fixture(f"ranks-count-{rank}", f"{rank}.db")
    found = folder.json("explain", "0.db", "1.db")
    mains = [each for each in found["threads"] if each["state"] == "in call"]
    assert found["kind"] == "ranks-differ" and [each["trace"] for each in mains] == ["0.db", "1.db"], found
    assert [each["call"]["id"] for each in mains[1]["pending"]] == [1646, 1648, 1674]
    report, first, second = folder.cutrace("explain", "0.db", "1.db").stdout.split("\n\n")
    assert report.startswith("error: The ranks parted") and "of 0.db (pid 5706, rank 0)" in first, first
    assert "      ncclAllReduce(512 float32, sum), call 1648, at collectives.cu:155\n" in second, second


def test_damaged_threads_and_times(folder):
    for statement in (
        "UPDATE threads SET last_call = -5, name = NULL",
        "UPDATE threads SET process = 9 - id, last_call = 1527",
        "UPDATE meta SET value = 9223372036854775807 WHERE key IN ('duration', 'started')",
        "UPDATE call_log SET start = -2305843009213693000 WHERE id % 2",
        "UPDATE call_log SET code = NULL",
    ):
        folder.fixture("samples/hung-job")
        folder.sql(statement)
        assert folder.json("explain", "--stacks")["threads"] and folder.cutrace("explain").stdout
