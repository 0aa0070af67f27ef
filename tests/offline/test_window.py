"""record --window, trim, and reduce from a snapshot. The job runs on the fake driver, and replays on the stand-in."""

import os
import random
import shutil
import signal
import time
from pathlib import Path

from harness import TESTS, Case, Folder, for_each
from offline.test_check import add_block, allocations
from offline.test_record import fake, wait_until
from stand_in import run_export, use_stand_in

JOB = Case(TESTS / "fake/job.c")
CALLS_PER_STEP = 7
SECOND = 10**9


def record(folder, *options, job, start=False, **keywords):
    fake(folder)
    command = (folder.executable, "record", *options, folder.built("job"), *job.split())
    return (folder.start if start else folder.run)(*command, **keywords)


def stand_in(folder, trace="trace.db", limit=2**31):
    """A second view of the folder, so that recordings go on using the fake driver."""
    other = Folder(folder.path, folder.executable, folder.build)
    use_stand_in(other, trace, code=f"limit asserts 0 {limit}\nPPfl adds 0 1")
    return other


def dropped(folder, trace="trace.db"):
    return folder.json("info", trace)["processes"][0]["dropped"]


def assert_replays(folder, trace="trace.db", least=1):
    """One that was killed may be partial, or end before its first readback."""
    replay = stand_in(folder, trace).json("replay", trace, status=None)
    assert replay["verdict"] in ("exact", "partial", "results-only") and not replay["differing_results"], replay
    readbacks = replay["readbacks"]
    assert readbacks["different"] == 0 and readbacks["equal"] >= least and not replay["unsupported"], replay
    return replay


def size_of(folder, name="trace.db"):
    return (folder / name).stat().st_size


@for_each(["waits", "threads", "learns"])
def test_keeps_the_end(folder, mode):
    fake(folder)
    untraced = folder.run(folder.built("job"), mode, 1500, 256).stdout
    assert record(folder, "--window", "200ms", job=f"{mode} 1500 256").stdout == untraced
    assert assert_replays(folder)["verdict"] == "exact"
    info, cut = folder.json("info"), dropped(folder)
    assert info["complete"] and info["replayable"] and not info["warnings"] and info["snapshots"]["count"] >= 3, info
    assert (
        folder.sql("SELECT max(start) - min(start) FROM call_log WHERE id >= ?", cut["before"])[0][0] >= 0.19 * SECOND
    )
    assert folder.sql("SELECT count(*) FROM calls") == [(info["calls"],)] and info["calls"] < cut["calls"]
    record(folder, "-o", "whole.db", job=f"{mode} 1500 256")
    assert folder.json("info", "whole.db")["calls"] == info["calls"] + cut["calls"]
    assert folder.sql("PRAGMA integrity_check") == [("ok",)]


def test_beginning_is_not_forgotten(folder):
    record(folder, "--window", "100ms", job="waits 600")
    made = folder.sql("SELECT line FROM calls WHERE api = 'cuMemAlloc' ORDER BY id LIMIT 3")
    assert made == [(*JOB.lines("ALLOCATES"),)] * 3
    cut, text = dropped(folder), folder.cutrace("info").stdout
    assert f"dropped   {cut['calls']} calls" in text and "for a window of 0.1 s" in text, text


def test_short_run_has_no_snapshot(folder):
    record(folder, "--window", "1.5 min", job="waits 20")
    assert folder.json("info")["snapshots"] == {
        "window": 90 * SECOND,
        "count": 0,
        "time": 0,
        "bytes_read": 0,
        "bytes_written": 0,
    }
    assert dropped(folder) is None


def test_unchanged_data_is_written_once(folder):
    record(folder, "--window", "100ms", job="waits 1000 8192")
    cost = folder.json("info")["snapshots"]
    assert cost["count"] >= 3 and cost["bytes_read"] >= 3 * 2**23 and cost["bytes_written"] < 2**21, cost
    assert size_of(folder) < 2 * 2**23


def test_size_does_not_grow(folder):
    record(folder, "--window", "200ms", "-o", "short.db", job="learns 800 8192")
    record(folder, "--window", "200ms", job="learns 8000 8192")
    assert size_of(folder) <= 1.2 * size_of(folder, "short.db"), (size_of(folder), size_of(folder, "short.db"))
    for table in ("arguments", "objects", "payloads", "chunks"):
        assert folder.sql(f"SELECT count(*) FROM {table}")[0][0] < 4000, table


def test_costly_snapshots_are_warned_of(folder):
    warning = "over a tenth of its run"
    assert record(folder, "--window", "5ms", job="waits 100 65536").stderr.count(warning) == 1
    assert warning in folder.cutrace("info").stdout
    assert warning not in record(folder, "--window", "1s", job="waits 1200").stderr + folder.cutrace("info").stdout


def test_program_that_never_waits(folder):
    assert "has not waited for the GPU" in record(folder, "--window", "100ms", job="never-waits 500").stderr
    assert dropped(folder) is None and "has not waited" in folder.json("info")["warnings"][0]


def test_idle_time_owes_no_wait(folder):
    assert "waited" not in record(folder, "--window", "100ms", job="idles 300").stderr and dropped(folder)


def test_work_that_never_ends(folder):
    folder.environment["FAKE_BUSY"] = "1"
    assert "went on past each wait" in record(folder, "--window", "100ms", job="waits 500").stderr
    assert dropped(folder) is None and assert_replays(folder, least=500)


@for_each([4, 8])
def test_max_size_shortens_the_window(folder, mebibytes):
    result = record(folder, "--window", "1h", "--max-size", f"{mebibytes}M", job="asserts 4000 256")
    assert size_of(folder) <= mebibytes << 20 and folder.json("info")["complete"] and "max-size" not in result.stderr
    assert folder.json("explain")["failure"]["code"] == 710 and dropped(folder)["calls"] > 2000 * CALLS_PER_STEP
    assert stand_in(folder, limit=8000).json("replay")["matched"]


def test_snapshot_that_does_not_fit(folder):
    result = record(folder, "--window", "100ms", "--max-size", "4M", job="asserts 3000 8192")
    assert "does not fit" in result.stderr and size_of(folder) <= 2**22, result.stderr
    assert folder.json("explain")["failure"]["code"] == 710
    assert not folder.json("info")["replayable"] and dropped(folder)["snapshot_bytes"] is None
    assert "snapshot" in stand_in(folder).cutrace("replay", status=3).stderr


def test_dropped_failure_is_no_all_clear(folder):
    result = record(folder, "--window", "100ms", job="fails-early 500")
    assert dropped(folder)["failures"] == 1 and "no failure" not in result.stderr.lower()
    assert "1 call failed in the part of the run that was dropped" in folder.cutrace("explain", status=None).stdout


def test_processes_that_have_ended(folder):
    fake(folder)
    job = folder.built("job")
    script = f"{job} asserts 20; {job} waits 300; {job} waits 600 & {job} learns 600; wait"
    folder.cutrace("record", "--window", "100ms", "sh", "-c", script)
    failed, healthy, *last = folder.json("info")["processes"]
    assert failed["dropped"] is None and folder.json("explain")["failure"]["process"] == failed["id"]
    assert healthy["calls"] == 0 and healthy["dropped"]["calls"] > 300 * CALLS_PER_STEP
    # One of the last two may end a window before the other.
    assert any(process["calls"] for process in last)
    for process in (process for process in last if process["calls"]):
        replay = stand_in(folder).json("replay", "--process", process["id"])
        assert process["dropped"] and replay["verdict"] == "exact", replay


def program_of(recorder):
    """The recorder's other child is its watchdog."""
    children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
    return next((int(child) for child in children if Path(f"/proc/{child}/comm").read_text() == "job\n"), None)


@for_each(["program", "recorder", "all"])
def test_random_kills(folder, victim):
    chance, cuts = random.Random(victim), 0
    for _ in range(8):
        for path in folder.path.glob("trace.db*"):
            path.unlink()
        with record(folder, "--window", "20ms", job="learns 100000 16384", start=True) as recorder:
            wait_until(lambda: "cuMemcpyDtoH" in folder.cutrace("dump", status=None).stdout)
            program = program_of(recorder)
            time.sleep(chance.random())
            if victim == "all":
                os.killpg(recorder.pid, signal.SIGKILL)
            else:
                os.kill(program if victim == "program" else recorder.pid, signal.SIGKILL)
            recorder.wait()
            if victim == "recorder":
                os.kill(program, signal.SIGKILL)
        folder.cutrace("export", "-f", "sqlite", "-o", "copy.db")
        assert folder.sql("PRAGMA integrity_check", trace="copy.db") == [("ok",)]
        info = folder.json("info")
        assert info["replayable"] and info["complete"] == (victim == "program"), info
        replay = assert_replays(folder, "copy.db", least=0)
        assert replay["calls"] >= info["calls"] - 1, (replay, info)
        cuts += bool(replay["readbacks"]["equal"] and dropped(folder))
    assert cuts


def copies_by_hand(folder, name):
    """A copy of the log that is made while that is trimmed is of no use, and must be refused."""
    for suffix in ("", "-undo"):
        shutil.copy(folder / f"trace.db{suffix}", folder / f"live.db{suffix}")
    result = folder.cutrace("export", "live.db", "-f", "sqlite", "-o", name, status=None)
    assert result.returncode == 0 or (result.returncode == 2 and "does not reach back" in result.stderr), result
    return result.returncode == 0


@for_each(["export", "cp"])
def test_copy_of_a_live_trace(folder, way):
    with record(folder, "--window", "30ms", job="learns 100000 16384", start=True) as recorder:
        try:
            wait_until(
                lambda: (folder / "trace.db").exists()
                and '"before"' in folder.cutrace("info", "--json", status=None).stdout
            )
            for turn in range(8):
                if way == "export":
                    folder.cutrace("export", "-f", "sqlite", "-o", f"{turn}.db")
                else:
                    wait_until(lambda name=f"{turn}.db": copies_by_hand(folder, name))
                time.sleep(0.15)
        finally:
            os.killpg(recorder.pid, signal.SIGKILL)
    for turn in range(8):
        assert_replays(folder, f"{turn}.db", least=0)
    assert dropped(folder, "7.db")["before"] > dropped(folder, "0.db")["before"]


def test_bad_options(folder):
    assert "--no-data" in folder.cutrace("record", "--window", "1s", "--no-data", "true", status=125).stderr
    for value in ("0", "ten", "5 days", "-1s"):
        assert "a time such as 10m" in folder.cutrace("record", f"--window={value}", "true", status=125).stderr


def test_trim(folder):
    record(folder, job="threads 100 256")
    gpu = stand_in(folder)
    start = gpu.json("trim", "--from", 1000, "-o", "late.db")["from"]
    assert 900 < start <= 1000 and dropped(folder, "late.db")["before"] == start
    later = "SELECT id, api, args, line FROM calls WHERE id >= ?"
    assert folder.sql(later, start, trace="late.db") == folder.sql(later, start)
    assert assert_replays(folder, "late.db", least=100)["verdict"] == "exact"
    gpu.cutrace("trim", "late.db", "--from", 1500, "-o", "later.db")
    assert assert_replays(folder, "later.db")["verdict"] == "exact"
    assert "already starts at" in gpu.cutrace("trim", "later.db", "--from", 1, "-o", "no.db", status=2).stderr
    assert not list(folder.path.glob("no.db*"))


@for_each(["whole", "windowed"])
def test_reduce_starts_from_a_snapshot(folder, kind):
    record(folder, *(["--window", "100ms"] if kind == "windowed" else []), job="asserts 500")
    gpu = stand_in(folder, limit=1000)
    reduced = gpu.json("reduce", "-o", "small.db")
    assert reduced["calls_after"] <= 12 and reduced["trials"] < 30, reduced
    assert gpu.json("replay", "small.db")["failure"]["code"] == 710
    assert "\nfailed 710 " in run_export(gpu, trace="small.db")[1].stdout
    assert not list(folder.path.glob("*.draft*"))


def test_trail_that_leads_before_the_cut(folder):
    record(folder, job="asserts 50")
    gpu = stand_in(folder, limit=100)
    ((launch,),) = folder.sql("SELECT max(id) FROM launches")
    gpu.cutrace("trim", "--from", launch, "-o", "late.db")
    found = gpu.json("bisect", "late.db")
    assert "whatever wrote it has been dropped" in found["message"] and "longer --window" in found["fix"], found
    assert "where this trace starts" in gpu.cutrace("peek", "late.db", "--call", launch).stdout
    assert "its start was dropped" in gpu.cutrace("peek", "late.db", "--call", 100, status=2).stderr


def test_nan_from_before_the_cut(folder):
    """Some of the state's random words are NaNs, if they are taken for floats."""
    record(folder, job="waits 20")
    add_block(folder, allocations(folder)[0], 4096, 12)
    gpu = stand_in(folder)
    assert gpu.json("check", "--for", "nan", status=1)["findings"][0]["kind"] == "nan-computed"
    gpu.cutrace("trim", "--from", 100, "-o", "late.db")
    (found,) = gpu.json("check", "late.db", "--for", "nan", status=1)["findings"]
    assert found["kind"] == "nan-in-snapshot" and "already in a float32[1024] tensor" in found["message"], found


def test_memory_whose_life_was_dropped_is_no_host_pointer(folder):
    folder.fixture("free-after-reset")
    gpu = stand_in(folder)
    gpu.cutrace("trim", "--from", folder.json("explain")["failure"]["id"], "-o", "late.db")
    found = folder.json("explain", "late.db")
    assert found["kind"] == "unknown-address" and "or memory that was gone before" in found["message"], found
