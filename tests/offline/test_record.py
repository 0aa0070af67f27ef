"""The path from a callback to the trace, on the fake driver: nothing is lost, and the program is unharmed."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

from harness import TESTS, Case, Skip, for_each

PROGRAM = Case(TESTS / "fake/program.c")


def fake(folder):
    program = folder.built("program")
    folder.environment.update(LD_LIBRARY_PATH=str(program.parent), CUTRACE_CUPTI=str(program.parent / "libcuda.so.1"))
    return program


def counted(folder):
    return [
        row[0]
        for row in folder.sql(
            "SELECT json_extract(args, '$.ui') FROM calls WHERE api = 'cuMemsetD32' AND code = 0 ORDER BY id"
        )
    ]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def start_hung(folder, count):
    """Records a program that waits inside a call, until the trace shows that call."""
    recorder = folder.start(folder.executable, "record", fake(folder), "hang", count, stdin=subprocess.PIPE)
    assert recorder.stdout.readline() == "waiting\n"
    # An earlier commit can end inside an earlier call.
    waiting = [("in call", "cuStreamSynchronize")]
    wait_until(lambda: [(each["state"], each["call"]["api"]) for each in folder.json("explain")["threads"]] == waiting)
    return recorder


def assert_sound_but_incomplete(folder):
    assert not folder.json("info")["complete"]
    assert folder.sql("PRAGMA integrity_check") == [("ok",)]
    assert counted(folder) == list(range(len(counted(folder))))


def test_calls_and_files(folder):
    (folder / "trace.db").write_text("precious")
    result = folder.cutrace("record", fake(folder), "calls", "3")
    assert result.stderr == "cutrace: recorded 4 calls in trace.db\n"
    assert (folder / "trace.db.old").read_text() == "precious" and (folder / "trace.db").stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in folder.path.iterdir()) == ["trace.db", "trace.db.old"]
    assert counted(folder) == [0, 1, 2]
    assert folder.sql("SELECT DISTINCT file, line FROM calls WHERE id > 1") == [("program.c", *PROGRAM.lines("COUNTS"))]


def test_stacks_of_one_depth_stay_apart(folder):
    folder.cutrace("record", fake(folder), "two-callers", "5000")
    callers = "SELECT json_extract(args, '$.ui'), backtraces.line, count(*) FROM calls JOIN backtraces ON call = id "
    callers += "WHERE backtraces.function = 'two_callers' GROUP BY 1, 2"
    assert folder.sql(callers) == [(0, *PROGRAM.lines("FIRST"), 5000), (1, *PROGRAM.lines("SECOND"), 5000)]


def test_ends_as_the_program_does(folder):
    fake(folder)
    assert folder.cutrace("record", "sh", "-c", "echo out; echo err >&2; exit 9", status=9).stdout == "out\n"
    folder.cutrace("record", "--", "sh", "-c", "kill -PIPE $$", status=-signal.SIGPIPE)
    masks = ["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"]
    assert folder.cutrace("record", *masks).stdout == folder.run(*masks).stdout
    assert folder.cutrace("record", "ls", "/proc/self/fd").stdout == folder.run("ls", "/proc/self/fd").stdout


def test_what_is_missing_is_named(folder):
    program = fake(folder)
    (folder / "trace.db").write_text("precious")
    assert "not on PATH" in folder.cutrace("record", "no-such-program", status=127).stderr
    assert "executable" in folder.cutrace("record", "./trace.db", status=126).stderr
    assert "needs a program" in folder.cutrace("record", status=125).stderr
    assert "cannot write no/trace.db" in folder.cutrace("record", "-o", "no/trace.db", program, status=125).stderr
    assert "NO_SUCH" in folder.cutrace("record", "-o", "%q{NO_SUCH}", program, status=125).stderr
    folder.environment["CUTRACE_CUPTI"] = "/no/libcupti.so"
    assert "CUTRACE_CUPTI names" in folder.cutrace("record", program, status=125).stderr
    assert [path.name for path in folder.path.iterdir()] == ["trace.db"] and (
        folder / "trace.db"
    ).read_text() == "precious"


def test_output_name(folder):
    folder.environment["RANK"] = "größe 3"
    folder.cutrace("record", "-o", "it's %q{RANK}-%h-100%%.db", fake(folder), "calls")
    assert folder.json("info", f"it's größe 3-{os.uname().nodename}-100%.db")["calls"] == 4


def test_other_subscriber(folder):
    folder.environment["FAKE_OTHER_SUBSCRIBER"] = "1"
    assert "was not recorded: CUPTI takes one subscriber" in folder.cutrace("record", fake(folder), "calls").stderr
    assert not folder.json("info")["complete"]


def test_unknown_call_is_kept_by_name(folder):
    assert "call 2, cuFuture, cannot be replayed" in folder.cutrace("record", fake(folder), "unknown-call").stderr


def test_processes(folder):
    program = fake(folder)
    folder.cutrace("record", "sh", "-c", f"'{program}' calls 1; '{program}' bad-pointers; exec '{program}' calls 5")
    assert [process["calls"] for process in folder.json("info")["processes"]] == [2, 41, 6]
    assert (
        folder.json("explain")["failure"]["process"] == 2
        and folder.json("explain", "--process", "3")["failure"] is None
    )
    folder.cutrace("record", program, "fork")
    assert counted(folder) == [0, 1, 2, 0, 1, 2]


@for_each([3, 5000])
def test_nvtx(folder, early):
    warned = "not all were kept" in folder.record_like_untraced(fake(folder), "annotate", early).stderr
    ranges = "SELECT kind, name, duration_ns IS NULL FROM nvtx WHERE name != 'early' ORDER BY id"
    assert folder.sql(ranges) == [
        ("pushed", "outer", 1),
        ("pushed", "inner", 0),
        ("started", "größe", 0),
        *[("mark", "", 0)] * 2,
    ]
    kept = folder.sql("SELECT count(duration_ns) FROM nvtx WHERE name = 'early'")[0][0]
    assert (kept, warned) == ((3, False) if early == 3 else (256, True))


def test_another_nvtx_tool_stays(folder):
    folder.environment["NVTX_INJECTION64_PATH"] = "other.so"
    fake(folder)
    result = folder.cutrace("record", "printenv", "NVTX_INJECTION64_PATH")
    assert result.stdout == "other.so\n" and "NVTX ranges will not be recorded" in result.stderr


def test_bad_pointers(folder):
    assert folder.record_like_untraced(fake(folder), "bad-pointers").returncode == 0
    assert folder.json("info")["calls"] == 41 and len(json.loads(folder.cutrace("export").stdout)["calls"]) == 41


@for_each(["abort", "exit", "crash"])
def test_sudden_end(folder, scenario):
    # The sanitizer would turn the crash into a report of its own.
    folder.environment["ASAN_OPTIONS"] = "handle_segv=0"
    status = {"abort": -signal.SIGABRT, "exit": 7, "crash": -signal.SIGSEGV}[scenario]
    result = folder.cutrace("record", fake(folder), scenario, "5000", status=status)
    assert counted(folder) == list(range(5000)) and folder.json("info")["complete"]
    assert ("cuMemcpyHtoD never returned" in result.stderr) == (scenario == "crash")


def test_a_hundred_kills_lose_nothing(folder):
    generator = random.Random(5)
    for _ in range(100):
        with folder.start(folder.executable, "record", fake(folder), "announce", 10**9) as recorder:
            output = "".join(recorder.stdout.readline() for _ in range(generator.randrange(1, 2000)))
            os.kill(int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text()), signal.SIGKILL)
            announced = (output + recorder.stdout.read()).count("\n")
        assert recorder.returncode == -signal.SIGKILL
        assert counted(folder) in (list(range(announced)), list(range(announced + 1)))


def test_reading_while_recording_shows_the_wait(folder):
    with start_hung(folder, 3) as recorder:
        call = folder.json("explain")["threads"][0]["call"]
        assert (call["api"], call["code"]) == ("cuStreamSynchronize", None)
        assert [PROGRAM.place_of(call)] == PROGRAM.lines("HANGS") and "<in flight>" in folder.cutrace("dump").stdout
        assert recorder.communicate("\n")[0] == "done\n"
    assert folder.json("explain")["failure"] is None and folder.json("info")["calls"] == 8


@for_each([signal.SIGINT, signal.SIGTERM])
def test_signal_finishes_the_trace(folder, number):
    with start_hung(folder, 3) as recorder:
        recorder.send_signal(number)
        assert recorder.wait() == -number
    assert folder.json("info")["complete"] and folder.json("explain")["kind"] == "call-never-returned"
    assert [path.name for path in folder.path.iterdir()] == ["trace.db"]


def test_killed_collector_leaves_the_program_running(folder):
    # More calls follow than the ring holds.
    with start_hung(folder, 200000) as recorder:
        recorder.kill()
        assert recorder.communicate("\n", timeout=60)[0] == "done\n"
    assert_sound_but_incomplete(folder)


def test_killed_group_leaves_a_trace_that_moves_whole(folder):
    with start_hung(folder, 1000) as recorder:
        socket = max(Path("/tmp").glob(f"cutrace-{recorder.pid}-*"), key=os.path.getmtime)
        os.killpg(recorder.pid, signal.SIGKILL)
        recorder.communicate()  # until the watchdog has ended
    assert [path.name for path in folder.path.iterdir()] == ["trace.db"] and not socket.exists()
    folder.cutrace("record", fake(folder), "calls")
    old = folder.json("info", "trace.db.old")
    assert not old["complete"] and old["calls"] >= 1001 and folder.json("info")["calls"] == 4
    assert folder.sql("PRAGMA integrity_check", trace="trace.db.old") == [("ok",)]


def test_full_disk_leaves_the_program_running(folder):
    (folder / "disk").mkdir()
    on_small_disk = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=6m none disk && "$@"', "sh"]
    if folder.run(*on_small_disk, "true", status=None).returncode:
        raise Skip("a file system cannot be mounted here")
    script = '"$0" record -o disk/trace.db "$1" announce 400000 && cp disk/* .'
    result = folder.run(*on_small_disk, "sh", "-c", script, folder.executable, fake(folder))
    assert result.stdout.endswith("\n399999\n") and "disk is full" in result.stderr, result.stderr
    assert_sound_but_incomplete(folder)


def test_file_size_limit_leaves_the_program_running(folder):
    limited = 'ulimit -S -f 8000; exec "$0" record sh -c \'ulimit -S -f unlimited; exec "$0" calls 400000\' "$1"'
    result = folder.run("sh", "-c", limited, folder.executable, fake(folder))
    assert "cannot write trace.db" in result.stderr and "incomplete" in result.stderr
    assert_sound_but_incomplete(folder)


def test_threads(folder):
    folder.cutrace("record", fake(folder), "threads", "2000")
    by_thread = {}
    for thread, arguments in folder.sql("SELECT thread, args FROM calls WHERE id > 1 ORDER BY id"):
        by_thread.setdefault(thread, []).append(json.loads(arguments)["ui"])
    assert list(by_thread.values()) == [list(range(2000))] * 64


def test_brief_threads(folder):
    result = folder.cutrace(
        "record", "sh", "-c", f"'{fake(folder)}' brief-threads 10000; grep RssShmem /proc/$PPID/status"
    )
    rows = folder.sql("SELECT thread, json_extract(args, '$.dstDevice') FROM calls WHERE id > 1 ORDER BY id")
    assert rows == [(number + 1, hex(number)) for number in range(1, 10001)]
    assert int(result.stdout.split()[1]) < 64 * 1024


def test_equal_uploads_are_stored_once(folder):
    folder.cutrace("record", fake(folder), "same-uploads", "50")
    assert folder.json("info")["stored_bytes"] == 2**20 and folder.sql("SELECT count(*) FROM payloads") == [(50,)]


def test_uploads_stay_whole_under_readers(folder):
    with folder.start(folder.executable, "record", fake(folder), "distinct-uploads", 300) as recorder:
        wait_until(lambda: folder.cutrace("info", status=None).returncode == 0)
        while recorder.poll() is None:
            folder.json("info")
        assert (recorder.returncode, recorder.stderr.read().count("warning")) == (0, 0)
    assert folder.json("info")["stored_bytes"] == 300 * 2**20
    assert folder.sql("PRAGMA integrity_check") == [("ok",)]


def test_kills_among_uploads_leave_one_sound_file(folder):
    path = folder / "trace.db"
    for megabytes in range(10, 130, 17):
        path.unlink(missing_ok=True)
        with folder.start(folder.executable, "record", fake(folder), "distinct-uploads", 2000) as recorder:
            wait_until(lambda size=megabytes * 2**20: path.exists() and path.stat().st_size > size)
            os.killpg(recorder.pid, signal.SIGKILL)
            recorder.communicate()  # until the watchdog has ended
        assert list(folder.path.iterdir()) == [path]
        assert folder.json("info")["stored_bytes"] > 0.8 * (megabytes - 4) * 2**20
        assert_sound_but_incomplete(folder)


def test_no_data(folder):
    folder.cutrace("record", "--no-data", fake(folder), "distinct-uploads", "5")
    assert folder.json("info")["stored_bytes"] == 0 and folder.sql("SELECT sum(bytes) FROM copies") == [(5 * 2**20,)]


@for_each(["distinct-uploads 40", "calls 400000"])
def test_max_size(folder, scenario):
    result = folder.cutrace("record", "--max-size", "8M", fake(folder), *scenario.split())
    info = folder.json("info")
    assert (folder / "trace.db").stat().st_size <= 8 * 2**20 and "--max-size" in result.stderr
    assert (info["complete"], info["calls"] == 41) == ("uploads" in scenario, "uploads" in scenario)


PYTHON = """
import ctypes, sys
driver = ctypes.CDLL(sys.argv[1])
driver.cuInit(0)
def größe():
    for value in range(3):
        yield driver.cuMemsetD32_v2(256, value, 1)
list(größe())
"""


# As in a notebook, each cell's code is freed before the next is compiled.
CELLS = """
import ctypes, sys
driver = ctypes.CDLL(sys.argv[1])
driver.cuInit(0)
for value in range(200):
    source = "\\n" * (value % 7) + f"driver.cuMemsetD32_v2(256, {value}, 1)"
    exec(compile(source, f"cell{value // 2}", "exec"))
"""
PYTHONS = [Path(each) for each in [sys.executable, *os.environ.get("CUTRACE_TEST_PYTHONS", "").split()]]


def record_python(folder, python, source):
    program = fake(folder)
    (folder / "skript-ü€.py").write_text(source)
    # A sanitized library cannot be loaded into a plain interpreter.
    if "libasan" in folder.run("ldd", program).stdout:
        folder.environment["ASAN_OPTIONS"] = "detect_leaks=0"
        folder.environment["LD_PRELOAD"] = folder.run("cc", "-print-file-name=libasan.so").stdout.strip()
    folder.cutrace("record", python, "skript-ü€.py", program.parent / "libcuda.so.1")


@for_each(PYTHONS)
def test_python_lines(folder, python):
    record_python(folder, python, PYTHON)
    assert folder.sql("SELECT DISTINCT file, line, function FROM calls WHERE id > 1") == [("skript-ü€.py", 7, "größe")]


@for_each(PYTHONS)
def test_python_code_at_a_reused_address(folder, python):
    record_python(folder, python, CELLS)
    places = folder.sql("SELECT file, line FROM calls WHERE id > 1 ORDER BY id")
    assert places == [(f"cell{value // 2}", value % 7 + 1) for value in range(200)], places


def test_forked_child_is_recorded_from_its_first_failure(folder):
    folder.cutrace("record", fake(folder), "fail-in-child", status=1)
    found = folder.json("explain")
    assert found["kind"] == "forked-after-init" and found["failure"]["location"]["function"] == "fail_in_child", found
    assert [(call["api"], call["process"]) for call in found["related"]] == [("cuInit", 1)]
    assert [process["calls"] for process in folder.json("info")["processes"]][1:] == [1]


def test_forked_child_that_carries_on_is_no_failure(folder):
    folder.cutrace("record", fake(folder), "fail-in-child", "0")
    assert len(folder.json("info")["processes"]) == 2 and folder.json("explain")["failure"] is None


@for_each(["crash", "crash-on-output"])
def test_crash_names_the_likely_argument(folder, scenario):
    folder.environment["ASAN_OPTIONS"] = "handle_segv=0"
    folder.cutrace("record", fake(folder), scenario, status=-signal.SIGSEGV)
    found = folder.json("explain")
    words = "The likely argument is srcHost:" if scenario == "crash" else "dptr must be a pointer"
    assert found["kind"] == "call-never-returned" and words in found["message"], found["message"]
