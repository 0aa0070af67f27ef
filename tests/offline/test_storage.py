"""A trace is one safe file: under readers, kills and copies, and on mounts with poor locks."""

import os
import random
import shutil
import signal
import sqlite3
import struct
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from harness import for_each
from offline.test_record import counted, fake, start_hung, wait_until
from stand_in import use_stand_in

MIB = 2**20
# Root may read and write anywhere, unless it gives that right up.
NO_PRIVILEGE = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []


def use_mount(folder, **script):
    """The script's words are those of tests/fake/mount.c."""
    folder.environment.update(
        {f"FAKE_{name.upper()}": str(value) for name, value in script.items()},
        LD_PRELOAD=str(folder.built("libmount.so")),
        ASAN_OPTIONS="verify_asan_link_order=0",
    )


def files(folder):
    return sorted(path.name for path in folder.path.iterdir())


def calls(folder, trace="trace.db"):
    return folder.json("info", trace)["calls"]


class Recording:
    """Records a program that makes calls only as fast as the test takes the numbers that it prints."""

    def __init__(self, folder, total, *options):
        self.folder, self.total, self.announced = folder, total, 0
        command = [folder.executable, "record", *options, fake(folder), "announce", total]
        self.process = folder.start(*command, pipesize=4096)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.kill()

    def advance(self, count):
        goal = min(self.announced + count, self.total)
        while self.announced < goal:
            output = os.read(self.process.stdout.fileno(), 4096)
            assert output, self.process.stderr.read()
            self.announced += output.count(b"\n")

    def commit(self, count=2000):
        """Goes on until the trace has changed, and holds all that was announced."""
        self.advance(1)
        before = calls(self.folder)
        while calls(self.folder) == before:
            self.advance(count)
        wait_until(lambda: calls(self.folder) > self.announced)

    def finish(self):
        self.advance(self.total)
        assert self.process.wait(60) == 0
        return self.process.stderr.read()

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.communicate()


def assert_finished(recording):
    """The trace alone is the whole run, and any SQLite tool can change it."""
    folder = recording.folder
    assert recording.finish() == f"cutrace: recorded {recording.total + 1} calls in trace.db\n"
    assert not list(folder.path.glob("trace.db?*")) and folder.json("info")["complete"]
    assert folder.sql("PRAGMA integrity_check") == [("ok",)] and counted(folder) == list(range(recording.total))
    assert folder.sql("PRAGMA journal_mode") == [("delete",)]
    folder.sql("CREATE TABLE notes (text)")


def assert_whole(folder, trace):
    """Holds an unfinished trace of counting calls to be one commit, and returns how many calls it has."""
    assert "is incomplete" in folder.cutrace("export", trace, "-f", "sqlite", "-o", "plain.db").stderr
    assert folder.sql("PRAGMA integrity_check", trace="plain.db") == [("ok",)]
    values = "SELECT json_extract(args, '$.ui') FROM calls WHERE id > 1 AND code = 0 ORDER BY id"
    numbers = [number for (number,) in folder.sql(values, trace="plain.db")]
    assert numbers == list(range(len(numbers)))
    assert calls(folder, "plain.db") in range(len(numbers), len(numbers) + 3)
    folder.sql("CREATE TABLE notes (text)", trace="plain.db")
    (folder / "plain.db").unlink()
    return len(numbers)


@contextmanager
def paused_dump(folder):
    """A dump that waits for its pager, which reads the rest at the end."""
    before = calls(folder)
    with folder.start(folder.executable, "dump") as dump:
        first = dump.stdout.readline()
        after = calls(folder)
        yield
        assert dump.poll() is None
        lines = [first, *dump.stdout]
        assert dump.wait() == 0, dump.stderr.read()
        assert before <= sum("cuMemsetD32" in line for line in lines) + 1 <= after + 1


# Readers


def test_pager_outlasts_the_recording(folder):
    with Recording(folder, 100000) as recording:
        recording.advance(20000)
        recording.commit()
        with paused_dump(folder):
            assert_finished(recording)


def test_pager_outlasts_the_log(folder):
    log = folder / "trace.db-undo"
    # A record of no recording, in place of the minutes of commits that fill the log.
    filler = struct.pack("=4I", 0, 0, 0, 8 * MIB) + bytes(8 * MIB)
    with Recording(folder, 10**9, "--max-size", "64M") as recording:
        recording.advance(20000)
        recording.commit()
        with paused_dump(folder):
            recording.commit()
            time.sleep(2)
            with open(log, "ab") as stream:
                stream.write(filler)
            recording.commit()
            assert log.stat().st_size < 4 * MIB


@for_each(["announce 400000", "distinct-uploads 200"])
def test_readers_keep_all_files_within_max_size(folder, scenario):
    command = ["record", "--max-size", "8M", "sh", "-c", f'"$0" hang 5000 && "$0" {scenario} >/dev/null', fake(folder)]
    with folder.start(folder.executable, *command, stdin=-1) as recorder:
        assert recorder.stdout.readline() == "waiting\n"
        wait_until(lambda: calls(folder) == 5001)
        with closing(sqlite3.connect(folder / "trace.db")) as database, paused_dump(folder):
            query = database.execute("SELECT * FROM calls")
            recorder.stdin.close()
            largest = 0
            while recorder.poll() is None:
                with suppress(FileNotFoundError):
                    largest = max(largest, sum(path.stat().st_size for path in folder.path.iterdir()))
            query.close()
        assert "--max-size" in recorder.stderr.read()
    assert 4 * MIB < largest <= 8 * MIB and files(folder) == ["trace.db"]


@for_each(["BEGIN", "BEGIN IMMEDIATE", "BEGIN EXCLUSIVE"])
def test_open_transaction_does_not_stop_the_recording(folder, statement):
    with Recording(folder, 100000) as recording:
        recording.commit()
        with closing(sqlite3.connect(folder / "trace.db", isolation_level=None)) as database:
            with suppress(sqlite3.OperationalError):
                database.execute(statement)
            assert database.execute("SELECT count(*) FROM calls").fetchone()[0] > recording.announced
            for change in ("DELETE FROM call_log", "PRAGMA journal_mode = WAL"):
                try:
                    database.execute(change).fetchall()
                except sqlite3.OperationalError as error:
                    assert "readonly" in str(error) or "transaction" in str(error)
                else:
                    raise AssertionError(f"a live trace took {change}")
            recording.commit()
            recording.advance(recording.total)
            assert recording.process.wait(60) == 0
        assert_finished(recording)


@for_each(["local", "refused"])
def test_readers_and_recorder_without_locks(folder, locks):
    use_mount(folder, locks=locks)
    with Recording(folder, 150000) as recording:
        recording.advance(1)
        for _ in range(8):
            before = calls(folder)
            with folder.start(folder.executable, "export", "-f", "sqlite", "-o", "copy.db") as reader:
                recording.advance(15000)
                assert reader.wait() == 0, reader.stderr.read()
            assert assert_whole(folder, "copy.db") >= before - 2
            # Nothing keeps a commit from such a query, so that may fail.
            unlocked = sqlite3.connect(f"file:{folder / 'trace.db'}?nolock=1", uri=True)
            with closing(unlocked), suppress(sqlite3.DatabaseError):
                unlocked.execute("SELECT count(*) FROM calls").fetchall()
        assert_finished(recording)


def test_readers_see_whole_commits_at_full_speed(folder):
    with folder.start(folder.executable, "record", fake(folder), "threads", 10**9) as recorder:
        try:
            wait_until(lambda: folder.cutrace("info", status=None).returncode == 0)
            sizes = set()
            while len(sizes) < 5:
                folder.cutrace("export", "-f", "sqlite", "-o", "copy.db")
                assert folder.sql("PRAGMA integrity_check", trace="copy.db") == [("ok",)]
                sizes.add(calls(folder, "copy.db"))
        finally:
            os.killpg(recorder.pid, signal.SIGKILL)


def test_short_queries_on_a_live_trace(folder):
    with Recording(folder, 100000) as recording:
        recording.commit()
        latest = []
        while recording.announced < recording.total:
            recording.advance(500)
            latest += folder.sql("SELECT id FROM calls ORDER BY id DESC LIMIT 1")
        assert latest == sorted(latest) and latest[0] < latest[-1]
        assert_finished(recording)


# Kills and copies


@for_each(["alone", "under-a-query"])
def test_kill_loses_at_most_a_quarter_second(folder, company):
    generator = random.Random(3)
    late = 0
    for _ in range(6):
        with Recording(folder, 10**9) as recording:
            recording.commit()
            with closing(sqlite3.connect(folder / "trace.db", isolation_level=None)) as database:
                if company == "under-a-query":
                    database.executescript("BEGIN; SELECT * FROM meta")
                # Slowly enough for a collector under sanitizers.
                for _ in range(8):
                    recording.advance(1)
                    time.sleep(generator.uniform(0.02, 0.1))
                # The pipe holds less than this, so the last of these calls are new.
                recording.advance(1500)
                time.sleep(0.25)
                recording.kill()
        late += len(counted(folder)) < recording.announced
    assert late <= 1  # a busy machine may keep the collector from running


def kill_at_write(folder, number, **script):
    for path in folder.path.iterdir():
        path.unlink()
    use_mount(folder, kill_at=number, **script)
    folder.cutrace("record", fake(folder), "calls", 10**9, status=-signal.SIGKILL)
    del folder.environment["FAKE_KILL_AT"]


# These span two commits or more, and begin once the watchdog runs.
WRITES = range(6, 56)


def test_kill_at_any_write_leaves_one_plain_file(folder):
    kept = set()
    for number in WRITES:
        kill_at_write(folder, number)
        assert files(folder) == ["trace.db"] and folder.sql("PRAGMA integrity_check") == [("ok",)], number
        assert assert_whole(folder, "trace.db") == len(counted(folder))
        kept.add(len(counted(folder)))
        folder.sql("CREATE TABLE notes (text)")
    assert 0 in kept and len(kept) > 1


def test_kill_of_the_watchdog_too_at_any_write(folder):
    refused = 0
    for number in WRITES:
        kill_at_write(folder, number, one_group=1)
        assert files(folder) == ["trace.db", "trace.db-undo"]
        kept = assert_whole(folder, "trace.db")
        shutil.copy(folder / "trace.db", folder / "alone.db")
        alone = folder.cutrace("export", "alone.db", "-f", "sqlite", "-o", "other.db", status=None)
        if alone.returncode == 0:
            assert assert_whole(folder, "alone.db") == kept
            continue
        assert alone.returncode == 2 and "needs alone.db-undo: No such file" in alone.stderr, alone.stderr
        refused += 1
        folder.cutrace("record", fake(folder), "calls")
        assert files(folder) == ["alone.db", "trace.db", "trace.db.old", "trace.db.old-undo"]
        assert assert_whole(folder, "trace.db.old") == kept
    assert 0 < refused < len(WRITES)


def test_live_trace_copied_between_commits_needs_nothing_else(folder):
    with start_hung(folder, 5000) as recorder:
        shutil.copy(folder / "trace.db", folder / "copy.db")
        recorder.communicate("\n")
    assert calls(folder, "copy.db") == 5001
    (thread,) = folder.json("explain", "--check", "copy.db", status=3)["threads"]
    assert (thread["state"], thread["call"]["api"], thread["age_is"]) == ("in call", "cuStreamSynchronize", "at least")
    assert "is incomplete" in folder.cutrace("explain", "copy.db").stderr
    assert folder.sql("PRAGMA integrity_check", trace="copy.db") == [("ok",)]
    os.truncate(folder / "copy.db", 100000)
    assert "is cut short" in folder.cutrace("info", "copy.db", status=2).stderr


def test_live_trace_copied_across_commits_needs_its_log(folder):
    with Recording(folder, 10**9) as recording:
        recording.commit()
        before = calls(folder)
        start = (folder / "trace.db").read_bytes()[:32768]
        recording.commit()
        recording.commit()
        (folder / "copy.db").write_bytes(start + (folder / "trace.db").read_bytes()[32768:])
        log = (folder / "trace.db-undo").read_bytes()
    message = folder.cutrace("explain", "copy.db", status=2).stderr
    assert "needs copy.db-undo: No such file" in message and "damaged" not in message
    (folder / "copy.db-undo").write_bytes(log)
    assert before - 2 <= assert_whole(folder, "copy.db") < calls(folder) - 2

    for wrong, words in ((log[:16], "does not reach back"), (b"other" * 99, "is of another recording")):
        (folder / "copy.db-undo").write_bytes(wrong)
        assert words in folder.cutrace("dump", "copy.db", status=2).stderr
    generator = random.Random(1)
    for _ in range(20):
        spoilt = bytearray(log)
        for _ in range(20):
            spoilt[generator.randrange(len(log))] = generator.randrange(256)
        (folder / "copy.db-undo").write_bytes(spoilt)
        result = folder.cutrace("export", "copy.db", "-f", "sqlite", "-o", "other.db", status=None)
        assert "copy.db-undo" in result.stderr if result.returncode else assert_whole(folder, "other.db")


# Side files


def leave_wal(folder, name, target, version=2):
    """Makes a trace as a killed recorder of format 1 or 2 left it, with its calls in a write-ahead log."""
    folder.fixture(name, "source.db")
    with closing(sqlite3.connect(folder / "source.db", isolation_level=None)) as database:
        database.executescript(
            f"""PRAGMA user_version = {version}; DROP TABLE IF EXISTS block_log; DROP TABLE IF EXISTS operators;
            {"DROP TABLE IF EXISTS ranges; DROP TABLE IF EXISTS gpu_work;" * (version == 1)}
            CREATE TEMP TABLE later AS SELECT * FROM call_log; DELETE FROM call_log;
            DELETE FROM meta WHERE key = 'duration';
            PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; INSERT INTO call_log SELECT * FROM later"""
        )
        for suffix in ("", "-wal", "-shm"):
            shutil.copy(folder / f"source.db{suffix}", folder / f"{target}{suffix}")
    (folder / "source.db").unlink()


@for_each([1, 2])
def test_earlier_format_with_a_write_ahead_log(folder, version):
    folder.fixture("double-free", "whole.db")
    expected = folder.cutrace("dump", "whole.db").stdout
    leave_wal(folder, "double-free", "old.db", version)
    (folder / "old.db-shm").unlink()
    before = {path: path.read_bytes() for path in folder.path.iterdir()}
    assert folder.cutrace("dump", "old.db").stdout == expected
    assert {path: path.read_bytes() for path in folder.path.iterdir()} == before

    folder.cutrace("export", "old.db", "-f", "sqlite", "-o", "plain.db")
    assert folder.cutrace("dump", "plain.db").stdout == expected
    assert folder.sql("PRAGMA journal_mode", trace="plain.db") == [("delete",)]
    use_stand_in(folder, trace="whole.db")
    folder.cutrace("reduce", "old.db", "-o", "small.db")
    assert folder.json("explain", "small.db")["kind"] == folder.json("explain", "whole.db")["kind"]

    (folder / "old.db-wal").unlink()
    assert "old.db-wal, which is missing" in folder.cutrace("explain", "old.db", status=None).stderr


@for_each(["record", "reduce", "export"])
def test_stale_side_files_spoil_no_new_trace(folder, command):
    folder.fixture("double-free")
    leave_wal(folder, "linked-list", "new.db")
    (folder / "new.db").unlink()
    (folder / "new.db-journal").write_bytes(bytes.fromhex("d9d505f920a163d7") + bytes(1024))
    (folder / "new.db-undo").write_bytes(b"stale" * 99)
    if command == "reduce":
        use_stand_in(folder)
    operands = {"record": lambda: [fake(folder), "calls"], "reduce": list, "export": lambda: ["-f", "sqlite"]}
    folder.cutrace(command, "-o", "new.db", *operands[command]())
    assert not list(folder.path.glob("new.db?*")) and folder.sql("PRAGMA integrity_check", trace="new.db") == [("ok",)]
    assert folder.json("explain", "new.db")["kind"] == (None if command == "record" else folder.json("explain")["kind"])


def test_stale_side_files_spoil_no_trace_that_is_copied_there(folder):
    folder.fixture("double-free", "whole.db")
    leave_wal(folder, "linked-list", "trace.db")
    (folder / "trace.db-undo").write_bytes(b"stale" * 99)
    folder.fixture("double-free")
    assert folder.cutrace("dump").stdout == folder.cutrace("dump", "whole.db").stdout


def test_old_trace_moves_with_its_write_ahead_log(folder):
    leave_wal(folder, "double-free", "trace.db")
    expected = folder.cutrace("dump").stdout
    folder.cutrace("record", fake(folder), "calls")
    assert "cudaFree" in expected and folder.cutrace("dump", "trace.db.old").stdout == expected


# Opening


@for_each(["finished", "killed", "earlier"])
def test_read_only_folder_without_locks(folder, state):
    if state == "finished":
        folder.cutrace("record", fake(folder), "calls")
    elif state == "killed":
        kill_at_write(folder, WRITES[-1], one_group=1)
    else:
        leave_wal(folder, "double-free", "trace.db")
    expected, before = folder.cutrace("dump").stdout, files(folder)
    use_mount(folder, locks="refused")
    for path in folder.path.iterdir():
        path.chmod(0o400)
    folder.path.chmod(0o500)
    try:
        assert expected and folder.run(*NO_PRIVILEGE, folder.executable, "dump").stdout == expected
    finally:
        folder.path.chmod(0o700)
    assert files(folder) == before


def assert_refused(result, words):
    assert result.returncode == 2 and words in result.stderr and "damaged" not in result.stderr, result.stderr


def test_lock_is_named(folder):
    folder.fixture("double-free")
    with closing(sqlite3.connect(folder / "trace.db", isolation_level=None)) as database:
        database.execute("BEGIN EXCLUSIVE")
        assert_refused(folder.cutrace("info", status=None), "trace.db is locked")
    folder.cutrace("info")


def test_unfinished_change_is_named(folder):
    folder.fixture("double-free", "source.db")
    with closing(sqlite3.connect(folder / "source.db", isolation_level=None)) as database:
        database.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE arguments SET json = zeroblob(99999)")
        for suffix in ("", "-journal"):
            shutil.copy(folder / f"source.db{suffix}", folder / f"trace.db{suffix}")
    assert_refused(folder.cutrace("info", status=None), "trace.db-journal holds an unfinished change")
    folder.sql("SELECT * FROM meta")
    assert folder.cutrace("dump").stdout == folder.cutrace("dump", "source.db").stdout


@for_each(["trace.db", "trace.db-wal"])
def test_permission_is_named(folder, name):
    leave_wal(folder, "double-free", "trace.db")
    (folder / name).chmod(0)
    assert_refused(folder.run(*NO_PRIVILEGE, folder.executable, "info", status=None), f"{name}: Permission denied")


def test_long_paths(folder):
    deep = Path(*["d" * 200] * 10)
    (folder / deep).mkdir(parents=True)
    folder.cutrace("record", "-o", deep / "trace.db", fake(folder), "calls")
    assert calls(folder, deep / "trace.db") == 4
    longest = "n" * 255
    (folder / deep / "trace.db").rename(folder / longest)
    assert calls(folder, longest) == 4
    assert_refused(folder.cutrace("info", deep / deep / deep, status=None), "File name too long")
    result = folder.cutrace("record", "-o", "m" * 255, fake(folder), "calls", status=125)
    assert "-undo: File name too long" in result.stderr and files(folder) == ["d" * 200, longest]


def test_copy_refuses_what_would_lose_data(folder):
    folder.fixture("double-free")
    folder.fixture("linked-list", "trace.db.old")
    before = {path: path.read_bytes() for path in folder.path.iterdir()}
    for arguments, words in {
        "": "needs -o FILE",
        "-o copy.db --process 1": "copies the whole trace",
        "-o trace.db": "is the trace itself",
        "trace.db.old -o trace.db": "is the trace itself",
        "-o no/copy.db": "cannot write no/copy.db",
    }.items():
        assert_refused(folder.cutrace("export", "-f", "sqlite", *arguments.split(), status=None), words)
    assert {path: path.read_bytes() for path in folder.path.iterdir()} == before


# Cost


def test_uploads_are_written_once(folder):
    script = '"$0" distinct-uploads 200 && sleep 1 && grep wchar /proc/$PPID/io'
    written = int(folder.cutrace("record", "sh", "-c", script, fake(folder)).stdout.split()[1])
    assert folder.json("info")["stored_bytes"] == 200 * MIB and 100 * MIB < written < 1.25 * 200 * MIB


def test_full_trace_turns_later_processes_away(folder):
    script = '"$0" calls 400000 && "$0" calls 400000 && echo done'
    result = folder.cutrace("record", "--max-size", "4M", "sh", "-c", script, fake(folder), timeout=60)
    assert result.stdout == "done\n" and "reached --max-size" in result.stderr
