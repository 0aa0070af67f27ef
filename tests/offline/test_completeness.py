"""What a trace says of its own gaps, and of a run in which no call failed."""

import gzip
import os
import signal
import subprocess
import time

from harness import Skip, for_each
from offline.test_record import PROGRAM, counted, fake, start_hung


def assert_cannot_tell(folder, warning):
    found = folder.json("explain", "--check", status=3)
    assert not found["complete"] and found["failure"] is None and found["message"].startswith("Cannot tell"), found
    assert not warning or any(warning in text for text in found["warnings"]), found
    answer, _, picture = folder.cutrace("explain").stdout.partition("\nThreads of process ")
    assert answer == found["message"] + "\n" and bool(picture) == bool(found["threads"])
    assert "<h1>Cannot tell</h1>" in folder.cutrace("export", "-f", "html").stdout
    return found["message"]


def test_closed_stdout(folder):
    folder.run("sh", "-c", 'exec "$0" record "$1" announce 20000 >&-', folder.executable, fake(folder), timeout=60)
    assert len(counted(folder)) == 20000


def test_small_limit_on_files(folder):
    result = folder.cutrace("record", "sh", "-c", 'ulimit -f 10; exec "$0" announce 2', fake(folder))
    assert result.stdout == "0\n1\n"
    assert_cannot_tell(folder, "ulimit -f")


def test_child_that_starts_after_its_parent_ended(folder):
    folder.cutrace("record", "sh", "-c", '(sleep 0.5; "$0" calls) &', fake(folder))
    assert counted(folder) == [0, 1, 2] and folder.json("info")["complete"]


def test_daemon_is_not_waited_for(folder):
    script = '"$0" calls; sleep 100 >/dev/null 2>&1 & echo $!'
    daemon = int(folder.cutrace("record", "sh", "-c", script, fake(folder), timeout=60).stdout)
    os.kill(daemon, signal.SIGKILL)
    assert_cannot_tell(folder, f"process {daemon} outlived")


def test_child_of_the_recorder_is_not_the_programs(folder):
    script = 'sleep 100 >/dev/null 2>&1 & echo $!; exec "$0" record "$1" calls'
    os.kill(int(folder.run("sh", "-c", script, folder.executable, fake(folder)).stdout), signal.SIGKILL)
    assert folder.json("info")["complete"]


def test_other_network_namespace(folder):
    if folder.run("unshare", "-Urn", "true", status=None).returncode:
        raise Skip("a network namespace cannot be made here")
    result = folder.cutrace(
        "record", "unshare", "-Urn", "sh", "-c", 'echo $CUTRACE_COLLECTOR; "$0" calls', fake(folder)
    )
    assert counted(folder) == [0, 1, 2] and not os.path.lexists(f"/tmp/{result.stdout.strip()}")


def test_other_user(folder):
    if os.geteuid():
        raise Skip("only root can become another user")
    folder.environment["ASAN_OPTIONS"] = "detect_leaks=0"
    folder.cutrace("record", fake(folder), "other-user")
    assert_cannot_tell(folder, "another user")


@for_each(["-S", ""])
def test_more_processes_than_descriptors(folder, soft):
    script = 'exec 3<&0; for i in $(seq 50); do "$0" hang 1 <&3 & done; wait'
    command = [folder.executable, script, fake(folder)]
    limited = f'ulimit {soft} -n 64; exec "$0" record sh -c "$1" "$2"'
    with folder.start("sh", "-c", limited, *command, stdin=subprocess.PIPE) as recorder:
        assert [recorder.stdout.readline() for _ in range(50)] == ["waiting\n"] * 50
        time.sleep(0.5)
        assert recorder.communicate("")[0] == "done\n" * 50
    calls = [process["calls"] for process in folder.json("info")["processes"]]
    assert calls == [4] * (50 if soft else 16)
    if not soft:
        assert_cannot_tell(folder, "open files")


def test_main_thread_ends(folder):
    folder.environment["ASAN_OPTIONS"] = "detect_leaks=0"
    folder.cutrace("record", fake(folder), "main-thread-ends")
    assert counted(folder) == [0, 1, 2] and folder.json("info")["complete"]


@for_each(["finalize", "finalize-by-name"])
def test_cupti_is_shut_down(folder, scenario):
    folder.cutrace("record", fake(folder), scenario, status=None)
    assert_cannot_tell(folder, "shut CUPTI down")


@for_each(["calls 0", "count-devices"])
def test_first_call_has_its_result(folder, scenario):
    for code in (0, 803):
        folder.environment.update({"FAKE_INIT_RESULT": str(code)} if code else {})
        folder.cutrace("record", fake(folder), *scenario.split(), status=None)
        assert folder.sql("SELECT api, code FROM calls WHERE id = 1") == [("cuInit", code)]
        assert folder.json("info")["complete"]
    assert folder.json("explain")["failure"]["error"] == "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"


def test_first_call_with_no_known_result(folder):
    folder.cutrace("record", fake(folder), "abort", 0, status=-signal.SIGABRT)
    assert_cannot_tell(folder, "result of its cuInit")


def test_module_file_that_cannot_be_read(folder):
    assert "could not read" in folder.cutrace("record", fake(folder), "load-file").stderr


def test_failed_parameter_query_is_asked_again(folder):
    assert "did not list a kernel's parameters" in folder.cutrace("record", fake(folder), "launch-twice").stderr
    lengths = "SELECT json_array_length(args, '$.kernelParams') FROM launches"
    assert folder.sql(lengths) == [(0,), (2,)]


@for_each(["calls", "exit", "abort"])
def test_ending_is_told(folder, scenario):
    status, words = {"calls": (0, ""), "exit": (7, "exited with 7"), "abort": (-6, "died of SIGABRT")}[scenario]
    report = folder.cutrace("record", fake(folder), scenario, status=status).stderr
    place = f"at count_up, program.c:{PROGRAM.lines('COUNTS')[0]}"
    told = f"No CUDA call failed; the program {words}; its last call was cuMemsetD32 (call 4), {place}."
    found = folder.json("explain", "--check")
    assert found["message"] == (told if status else "No failure.") and (told in report) == bool(status), found
    assert folder.cutrace("explain").stdout == found["message"] + "\n"
    ending = (None, 6) if scenario == "abort" else (status, None)
    assert (found["exit_status"], found["signal"], found["complete"], found["warnings"]) == (*ending, True, [])


def test_empty_trace_cannot_tell(folder):
    fake(folder)
    folder.cutrace("record", "true")
    assert folder.json("explain", "--check", status=3)["message"].startswith("Cannot tell: no CUDA call was recorded")


@for_each(["max-size", "write", "kill"])
def test_call_that_was_cut_is_no_failure(folder, cause):
    if cause == "kill":
        with start_hung(folder, 3) as recorder:
            recorder.kill()
            recorder.communicate("\n")
    else:
        limit, option = ("ulimit -S -f 8000", "") if cause == "write" else (":", "--max-size 8M")
        program = "sh -c 'ulimit -S -f unlimited; exec \"$0\" calls-in-a-wait 400000'"
        script = f'{limit}; exec "$0" record {option} {program} "$1"'
        assert "error:" not in folder.run("sh", "-c", script, folder.executable, fake(folder)).stderr
    assert_cannot_tell(folder, "--max-size" if cause == "max-size" else "")
    [(cut,), *_] = folder.sql("SELECT id FROM failures")
    assert folder.cutrace("explain", "--call", cut, "--check", status=3).stdout.startswith("Cannot tell")


def test_crash_behind_a_script_that_ends_well(folder):
    folder.environment["ASAN_OPTIONS"] = "handle_segv=0"
    folder.cutrace("record", "sh", "-c", '"$0" crash; true', fake(folder))
    found = folder.json("explain", "--check", status=1)
    assert (found["kind"], found["failure"]["api"], found["exit_status"]) == ("call-never-returned", "cuMemcpyHtoD", 0)


@for_each(['exec "$0" exit-in-a-wait', '"$0" exit-in-a-wait; true'])
def test_thread_in_a_call_at_exit_is_no_failure(folder, script):
    folder.environment["ASAN_OPTIONS"] = "detect_leaks=0"
    folder.cutrace("record", "sh", "-c", script, fake(folder))
    assert len(folder.sql("SELECT id FROM failures")) == 1 and folder.json("explain")["message"] == "No failure."


def test_compressed_trace_is_named(folder):
    folder.fixture("double-free")
    (folder / "trace.db.gz").write_bytes(gzip.compress((folder / "trace.db").read_bytes()))
    assert "gunzip" in folder.cutrace("explain", "trace.db.gz", status=2).stderr


def test_bad_file_among_many(folder):
    folder.fixture("double-free", "failed.db")
    folder.cutrace("record", "-o", "good.db", fake(folder), "calls")
    folder.cutrace("record", "-o", "empty.db", "true")
    (folder / "cut.db").write_bytes((folder / "failed.db").read_bytes()[:9000])
    result = folder.cutrace("explain", "cut.db", "good.db", "missing.db", "failed.db", status=2)
    assert "cut.db" in result.stderr and "missing.db" in result.stderr, result
    assert result.stdout.startswith("failed.db failed first") and "good.db has no failure" in result.stdout
    folder.cutrace("explain", "--check", "cut.db", "failed.db", status=1)
    folder.cutrace("explain", "--check", "cut.db", "good.db", status=2)
    assert "empty.db: Cannot tell" in folder.cutrace("explain", "--check", "good.db", "empty.db", status=3).stdout
