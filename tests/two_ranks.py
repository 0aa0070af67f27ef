"""Runs two NCCL ranks on one GPU.

NCCL refuses that unless they seem to be on different hosts, so each gets a host id of its own, and they talk through
sockets on the loopback interface. A rank that waits for a lost peer spins on the GPU, so every run is bounded.
"""

import contextlib
import importlib.util
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

from harness import TESTS, Skip

PROGRAM = TESTS / "ranks/collectives.cu"
LONGEST_RUN = 300
PORTS = iter(range(20000 + os.getpid() % 100 * 100, 32000))
LOOPBACK = ["NCCL_IB_DISABLE=1", "NCCL_SOCKET_IFNAME=lo", "GLOO_SOCKET_IFNAME=lo", "OMP_NUM_THREADS=1"]


def free_port():
    """One below those that Linux hands out, as NCCL may take any of them before the job has bound its own."""
    for port in PORTS:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is free")


def line_of(path, comment):
    (line,) = [n for n, text in enumerate(path.read_text().splitlines(), 1) if text.endswith(f" {comment}")]
    return line


def find_nccl():
    spec = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.nccl")
    if not spec:
        raise Skip("NCCL's wheel is not installed")
    return Path(spec.submodule_search_locations[0])


def compile_program(folder):
    nccl = find_nccl()
    link = [f"-L{nccl / 'lib'}", "-Xlinker", "-l:libnccl.so.2", "-Xlinker", f"-rpath={nccl / 'lib'}"]
    return folder.compile(PROGRAM, f"-I{nccl / 'include'}", *link)


class Ranks:
    """Each rank is recorded as RANK.db, if `options` for that are given."""

    def __init__(self, folder, *command, options=None):
        wrapper = [] if options is None else [folder.executable, "record", "-o", "%q{RANK}.db", *options, "--"]
        shared = [*LOOPBACK, "WORLD_SIZE=2", "MASTER_ADDR=127.0.0.1", f"MASTER_PORT={free_port()}"]
        self.folder, self.processes = folder, []
        for rank in range(2):
            with (folder / f"{rank}.out").open("w") as out, (folder / f"{rank}.err").open("w") as err:
                own = ["env", *shared, f"RANK={rank}", f"NCCL_HOSTID=host-{rank}"]
                self.processes.append(folder.start(*own, *wrapper, *command, stdout=out, stderr=err))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)

    def statuses(self):
        return [process.poll() for process in self.processes]

    def await_condition(self, condition):
        deadline = time.monotonic() + LONGEST_RUN
        while not condition():
            assert time.monotonic() < deadline, self.errors()
            time.sleep(0.1)

    def errors(self):
        return [(self.folder / f"{rank}.{kind}").read_text()[-1500:] for rank in range(2) for kind in ("out", "err")]

    def finish(self):
        """Both must end well. Returns what they printed."""
        with self:
            self.await_condition(lambda: None not in self.statuses() or any(self.statuses()))
            assert self.statuses() == [0, 0], (self.statuses(), self.errors())
        return [(self.folder / f"{rank}.out").read_text() for rank in range(2)]

    def parted(self):
        """What explain says of the traces as they stand, or None."""
        result = self.folder.cutrace("explain", "--json", "0.db", "1.db", status=None)
        ranks = result.stdout and json.loads(result.stdout)["ranks"]
        return ranks["parted"] if ranks else None

    def await_hang(self, kind=None):
        """Waits for that kind of hang, or else until rank 1 has ended, and rank 0 has ended too or waits."""

        def is_there():
            first, second = self.statuses()
            if first is not None and second is not None:
                return True
            parted = (kind or second is not None) and self.parted()
            return parted and parted["certain"] and kind in (None, parted["kind"])

        self.await_condition(is_there)
        time.sleep(1)

    def stop_at_hang(self, kind=None):
        with self:
            self.await_hang(kind)
