"""A new trace takes its name without the loss of anything that was there."""

import subprocess

from harness import for_each
from offline.test_record import fake, start_hung
from stand_in import use_stand_in


def files(folder):
    return {path.name: path.read_bytes() for path in folder.path.iterdir() if path.is_file()}


def script(folder, name, text):
    (folder / name).write_text(text)
    (folder / name).chmod(0o755)


@for_each(["sh job", "./job", "job", "sh ./link", "env A=job true", "sh -c 'sh job;true'", "sh <job"])
def test_file_that_the_command_uses_is_refused(folder, command):
    fake(folder)
    script(folder, "job", "#!/bin/sh\necho ran\n")
    (folder / "link").symlink_to("job")
    folder.environment["PATH"] += f":{folder.path}"
    before = files(folder)
    result = folder.run("sh", "-c", f'"$0" record -o job {command}', folder.executable, status=125)
    assert "runs or reads" in result.stderr and not result.stdout and files(folder) == before


def test_trace_that_the_command_reads_is_refused(folder):
    for _ in range(2):
        folder.cutrace("record", "sh", "-c", '"$0" calls; ls trace.db', fake(folder))
    before = files(folder)
    for name in before:
        assert "runs or reads" in folder.cutrace("record", folder.executable, "info", name, status=125).stderr
    assert files(folder) == before and len(before) == 2


def test_old_file_that_is_no_trace_stays(folder):
    (folder / "notes").write_text("precious")
    folder.cutrace("record", "-o", "notes", fake(folder), "calls")
    folder.cutrace("record", fake(folder), "calls")
    before = files(folder)
    assert "is not a trace" in folder.cutrace("record", "-o", "notes", fake(folder), "calls", status=125).stderr
    assert "is not a trace" in folder.cutrace("export", "-f", "sqlite", "-o", "notes", status=2).stderr
    assert files(folder) == before and before["notes.old"] == b"precious"


@for_each(["interpreter", "command", "room"])
def test_failed_start_changes_nothing(folder, missing):
    for count in (1, 2):
        folder.cutrace("record", fake(folder), "calls", count)
    script(folder, "job", "#!/no/such/shell\n" if missing == "interpreter" else "#!/bin/sh\nno-such-command\n")
    before = files(folder)
    limit, status = ("ulimit -f 1;", 125) if missing == "room" else ("", 127)
    result = folder.run("sh", "-c", f'{limit} exec "$0" record ./job', folder.executable, status=status)
    assert ("cannot write" if missing == "room" else "did not start") in result.stderr and files(folder) == before


def test_runs_without_cuda_leave_the_last_trace(folder):
    folder.cutrace("record", fake(folder), "calls", 7)
    for _ in range(3):
        folder.cutrace("record", "false", status=1)
    assert folder.json("info", "trace.db.old")["calls"] == 8 and folder.json("info")["calls"] == 0
    assert sorted(files(folder)) == ["trace.db", "trace.db.old"]


def test_file_of_no_bytes_leaves_the_last_trace(folder):
    """Another rank's trace is such a file, from its creation to its claim."""
    folder.cutrace("record", "-o", "trace.db.old", fake(folder), "calls", 7)
    (folder / "trace.db").touch()
    folder.cutrace("record", fake(folder), "calls", 2)
    assert folder.json("info", "trace.db.old")["calls"] == 8 and folder.json("info")["calls"] == 3
    assert sorted(files(folder)) == ["trace.db", "trace.db.old"] and not (folder / "trace.db").stat().st_mode & 0o077


@for_each(["export bytes", "export calls", "reduce bytes", "reduce calls"])
def test_copy_over_an_empty_file_leaves_the_last_trace(folder, words):
    command, lacking = words.split()
    folder.cutrace("record", "-o", "copy.db.old", fake(folder), "calls", 7)
    if lacking == "bytes":
        (folder / "copy.db").touch()
    else:
        folder.cutrace("record", "-o", "copy.db", "true")
    last = (folder / "copy.db.old").read_bytes()
    folder.fixture("double-free")
    if command == "reduce":
        use_stand_in(folder)
    folder.cutrace(command, "-o", "copy.db", *(["-f", "sqlite"] if command == "export" else []))
    assert folder.json("explain", "copy.db")["kind"] == "double-free"
    assert (folder / "copy.db.old").read_bytes() == last


def test_link_is_followed(folder):
    (folder / "scratch").mkdir()
    (folder / "trace.db").symlink_to("scratch/real.db")
    (folder / "copy.db").symlink_to("scratch/copy.db")
    for count in (1, 2):
        folder.cutrace("record", fake(folder), "calls", count)
        folder.cutrace("export", "-f", "sqlite", "-o", "copy.db")
    assert [path.is_symlink() for path in folder.path.glob("*.db*")] == [True, True]
    calls = {path.name: folder.json("info", path)["calls"] for path in (folder / "scratch").iterdir()}
    assert calls == {"real.db": 3, "real.db.old": 2, "copy.db": 3, "copy.db.old": 2}


@for_each(["new", "taken"])
def test_ranks_with_one_name(folder, name):
    for _ in range(5):
        if name == "new":
            for path in folder.path.iterdir():
                path.unlink()
        else:
            folder.cutrace("record", fake(folder), "calls", 100)
        command = [folder.executable, "record", fake(folder), "hang"]
        ranks = [folder.start(*command, rank + 1, stdin=subprocess.PIPE) for rank in range(8)]
        [recorded] = [number for number, rank in enumerate(ranks) if rank.stdout.readline()]
        for number, rank in enumerate(ranks):
            errors = rank.communicate("\n")[1]
            assert (rank.returncode, "%q{RANK}" in errors) == ((0, False) if number == recorded else (125, True))
        assert folder.json("info")["calls"] == 2 * (recorded + 1) + 2
        assert sorted(files(folder)) == ["trace.db", "trace.db.old"][: 1 + (name == "taken")]
        assert name == "new" or folder.json("info", "trace.db.old")["calls"] == 101


def test_live_trace_is_no_output_of_export(folder):
    folder.cutrace("record", "-o", "other.db", fake(folder), "calls")
    with start_hung(folder, 3) as recorder:
        result = folder.cutrace("export", "other.db", "-f", "sqlite", "-o", "trace.db", status=2)
        recorder.communicate("\n")
    assert "is being recorded" in result.stderr and folder.json("info")["calls"] == 8


def test_report_is_not_of_a_trace_that_took_the_name(folder):
    folder.cutrace("record", "-o", "other.db", fake(folder), "bad-pointers")
    with start_hung(folder, 3) as recorder:
        (folder / "other.db").rename(folder / "trace.db")
        errors = recorder.communicate("\n")[1]
    assert "took its name" in errors and "error:" not in errors, errors


@for_each(["2>&-", "<&- >&- 2>&-"])
def test_closed_streams_stay_closed_and_apart_from_the_trace(folder, closing):
    script = '"$0" calls; "$0" load-file; [ ! -e /proc/$$/fd/2 ]'
    folder.environment["NVTX_INJECTION64_PATH"] = "warned-of.so"
    folder.run("sh", "-c", f'exec "$0" record sh -c "$1" "$2" {closing}', folder.executable, script, fake(folder))
    assert folder.json("info")["calls"] == 6 and b"cutrace: " not in (folder / "trace.db").read_bytes()
