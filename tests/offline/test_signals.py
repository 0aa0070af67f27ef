"""A recorded program gets the signals that it would get alone, each once."""

import fcntl
import os
import pty
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

from harness import for_each
from offline.test_record import counted, fake, start_hung, wait_until

# It takes each signal as it comes, as the kernel merges those that wait.
COUNTER = """
import os, signal, sys
number = int(sys.argv[1])
if sys.argv[2:]:
    os.setpgid(0, 0)
signal.pthread_sigmask(signal.SIG_BLOCK, [number])
print("ready", flush=True)
count = int(bool(signal.sigtimedwait([number], 30)))
while signal.sigtimedwait([number], 1.5):
    count += 1
print(count)
"""


def start_counter(folder, number, *more):
    fake(folder)
    recorder = folder.start(folder.executable, "record", sys.executable, "-c", COUNTER, int(number), *more)
    assert recorder.stdout.readline() == "ready\n"
    return recorder


def children_of(process):
    return [int(word) for word in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


@for_each(["SIGTERM", "SIGINT", "SIGUSR1", "SIGALRM", "SIGXCPU", "SIGRTMIN", "SIGPIPE"])
def test_signal_arrives_once(folder, name):
    for send in (os.killpg, os.kill):
        with start_counter(folder, getattr(signal, name)) as recorder:
            send(recorder.pid, getattr(signal, name))
            assert (recorder.communicate()[0], recorder.returncode) == ("1\n", 0), send
        assert folder.json("info")["complete"]


def test_program_that_left_the_group_gets_its_signal(folder):
    with start_counter(folder, signal.SIGRTMIN, "own group") as recorder:
        os.killpg(recorder.pid, signal.SIGRTMIN)
        assert recorder.communicate()[0] == "1\n"


def test_hang_up_reaches_the_program_and_its_children(folder):
    fake(folder)
    master, terminal = pty.openpty()
    script = "sh -c 'trap \"touch child; exit\" HUP; echo ready; while :; do sleep 0.1; done'; true"
    options = {"stdin": terminal, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
    with folder.start(folder.executable, "record", "sh", "-c", script, **options) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        os.close(master)
        try:
            assert recorder.wait(30) == -signal.SIGHUP
            wait_until((folder / "child").exists)
        finally:
            os.close(terminal)
            if recorder.poll() is None:
                os.killpg(recorder.pid, signal.SIGKILL)


def deliver(process, number):
    """Returns once the process has taken the signal, so that the next does not merge with it."""
    process.send_signal(number)
    status = Path(f"/proc/{process.pid}/status")
    wait_until(lambda: process.poll() is not None or "ShdPnd:\t0000000000000000" in status.read_text())


def start_orphan(folder, *prefix, shield=""):
    """Records a script that ends while its child waits inside a call."""
    script = f'{shield} exec 3<&0; "$0" hang 3 <&3 &'
    command = [*prefix, folder.executable, "record", "sh", "-c", script, fake(folder)]
    recorder = folder.start(*command, stdin=subprocess.PIPE)
    assert recorder.stdout.readline() == "waiting\n"
    wait_until(lambda: [Path(f"/proc/{pid}/comm").read_text() for pid in children_of(recorder)] == ["program\n"])
    return recorder


def assert_records_to_the_end(folder, recorder):
    time.sleep(0.5)
    assert recorder.communicate("\n")[0] == "done\n"
    assert folder.json("info")["complete"] and counted(folder) == [0, 1, 2] * 2


def test_nohup(folder):
    with start_orphan(folder, "nohup") as recorder:
        for _ in range(2):
            deliver(recorder, signal.SIGHUP)
        assert_records_to_the_end(folder, recorder)


@for_each(["killpg", "kill"])
def test_recording_goes_on_through_a_grace_period(folder, send):
    with start_orphan(folder, shield="trap '' TERM;") as recorder:
        getattr(os, send)(recorder.pid, signal.SIGTERM)
        assert_records_to_the_end(folder, recorder)


@for_each(["SIGINT", "SIGTERM SIGTERM"])
def test_signals_end_the_wait_for_orphans(folder, names):
    with start_orphan(folder) as recorder:
        for name in names.split():
            deliver(recorder, getattr(signal, name))
        assert recorder.wait(20) == 0
        assert "interrupted" in recorder.communicate("\n")[1]
    found = folder.json("explain", "--check", status=3)
    assert found["failure"] is None and "cuStreamSynchronize" in found["message"], found


@for_each(["killpg", "kill"])
def test_interrupt_ends_the_final_report(folder, send):
    # With this pipe full, the report stays at its first line.
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    with folder.start(folder.executable, "record", fake(folder), "calls", stderr=writing) as recorder:
        try:
            wait_until(lambda: '"complete":\ttrue' in folder.cutrace("info", "--json", status=None).stdout)
            wait_until(lambda: children_of(recorder))
            getattr(os, send)(recorder.pid, signal.SIGINT)
            assert recorder.wait(20) == 0
        finally:
            os.close(reading)
            os.close(writing)


def test_witness_ends_with_the_recorder(folder):
    def group():
        rows = folder.run("sh", "-c", "cat /proc/[0-9]*/stat", status=None).stdout.splitlines()
        fields = [row.rpartition(") ")[2].split() for row in rows]
        return [each for each in fields if each[0] != "Z" and each[2] == str(recorder.pid)]

    with start_hung(folder, 3) as recorder:
        assert len(group()) == 3
        recorder.communicate("\n")
    wait_until(lambda: not group())
