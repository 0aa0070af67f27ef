"""What tests share. It needs only the standard library, as GPU hosts often have no network."""

import functools
import gzip
import importlib.util
import json
import os
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import json_schema

TESTS = Path(__file__).resolve().parent
FAULTS = {700, 710, 716, 717, 719}
MOST_FAULTING = 4  # programs that may fault on the GPU at once; many more can stall it
# The sanitizers of GCC 12 take a thread-local block that starts 16 bytes into a page for one with a header, which
# glibc no longer writes, and crash on what they read there. Leaks and races are found without that interceptor.
SANITIZERS = dict.fromkeys(("LSAN_OPTIONS", "TSAN_OPTIONS"), "intercept_tls_get_addr=0")
SANITIZERS["LSAN_OPTIONS"] += f":print_suppressions=0:suppressions='{TESTS / 'leaks.txt'}'"


class Skip(Exception):
    """The test does not apply to this machine."""


class Missing(Skip):
    """The test lacks something that tools/test provides, so there this counts as a failure."""


def gpu_answers():
    """Whether a fresh process gets a context within a minute."""
    script = (
        "import ctypes; cuda = ctypes.CDLL('libcuda.so.1'); context = ctypes.byref(ctypes.c_void_p());"
        "raise SystemExit(bool(cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(context, 0)))"
    )
    probe = subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        return probe.wait(60) == 0
    except subprocess.TimeoutExpired:
        probe.kill()  # with no wait, as a stalled driver may keep it from ending
        return False


class Slots:
    """When a test may run. Those that fault on the GPU go last and few at once, and none goes once it has stalled."""

    def __init__(self, jobs, gpu_tests):
        self.running = threading.Semaphore(jobs)
        self.ahead = gpu_tests  # those that have neither ended nor asked to fault
        self.progress = threading.Condition()
        self.faulting = threading.Semaphore(MOST_FAULTING)
        self.queue = threading.Lock()
        self.probing = threading.Lock()
        self.stalled = False

    def probe_gpu(self):
        with self.probing:
            self.stalled = self.stalled or not gpu_answers()

    def require_gpu(self):
        with self.probing:
            if self.stalled:
                raise Skip("the GPU stopped answering")

    def make_way(self):
        with self.progress:
            self.ahead -= 1
            self.progress.notify_all()

    def take_faulting(self, count):
        self.running.release()
        self.make_way()
        with self.progress:
            self.progress.wait_for(lambda: not self.ahead)
        with self.queue:
            for _ in range(count):
                self.faulting.acquire()
        self.running.acquire()
        self.require_gpu()

    def end_gpu_test(self, faulting):
        if faulting:
            self.faulting.release(faulting)
        else:
            self.make_way()


def quick(test):
    """Puts a GPU test into the set that --quick runs."""
    test.quick = True
    return test


def for_each(values, quick=()):
    """Makes one test for each value, which becomes its second argument."""

    def mark(test):
        test.values, test.quick_values = list(values), quick
        return test

    return mark


def default_cutrace():
    bundled = TESTS.parent / "bin/cutrace"
    return bundled if bundled.exists() else TESTS.parent / "build/release/cutrace"


@functools.cache
def has_gpu():
    return (
        bool(shutil.which("nvidia-smi")) and subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode == 0
    )


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            raise Missing(f"{program} is not installed")


def require_imports(case):
    for module in re.findall(r"^import (\w+)", case.text, re.MULTILINE):
        if not importlib.util.find_spec(module):
            raise Skip(f"{module} is not installed")


class Case:
    """A program with a mistake, and what its marks say."""

    def __init__(self, path):
        self.path = path
        self.text = path.read_text()
        self.expect = int(self.mark("expect") or 0)
        self.facts = self.mark("facts").split()
        self.kind = self.mark("kind")
        self.asynchronous = self.expect in FAULTS

    def __str__(self):
        return self.path.stem

    def mark(self, name):
        found = re.search(rf"^(?://|#) {name}:(.*)", self.text, re.MULTILINE)
        assert found or not re.search(rf"^(?://|#) .* {name}: ", self.text, re.MULTILINE), (
            f"{self.path}: the mark '{name}:' must start its line"
        )
        return found[1].strip() if found else ""

    def lines(self, mark):
        return [n for n, line in enumerate(self.text.splitlines(), 1) if line.endswith((f"// {mark}", f"# {mark}"))]

    def place_of(self, call):
        location = call["location"]
        return location["line"] if location and location["file"] == self.path.name else None

    def check(self, result, facts=True):
        """Holds an explanation to the marks."""
        assert result["failure"], result
        assert [self.place_of(result["failure"])] == self.lines("FAILS"), result
        assert set(self.lines("CAUSE")) <= {self.place_of(call) for call in result["related"]}, result
        assert len(result["related"]) <= 6, result
        assert result["kind"] == self.kind, result
        for fact in self.facts if facts else ():
            assert re.search(rf"(?<!\w){re.escape(fact)}(?!\w)", result["message"]), (fact, result["message"])


def cases(folder="cases"):
    return [Case(path) for path in sorted((TESTS / folder).iterdir()) if path.suffix in (".c", ".cu", ".py")]


def case_named(name, folder="cases"):
    return next(case for case in cases(folder) if str(case) == name)


class Folder:
    """A test's own folder, and the commands that it runs there."""

    def __init__(self, path, cutrace, build, slots=None):
        self.path, self.executable, self.build = path, cutrace, build
        self.environment = SANITIZERS | dict(os.environ)
        self.slots, self.faulting = slots, 0

    def may_fault(self, alone=False, programs=1):
        """Waits until this test may fault on the GPU, `alone` if under a tool or large. It holds to the test's end."""
        if self.slots and not self.faulting:
            self.faulting = MOST_FAULTING if alone else programs
            self.slots.take_faulting(self.faulting)

    def __truediv__(self, name):
        return self.path / name

    def start(self, *command, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL, **options}
        return subprocess.Popen(
            list(map(str, command)),
            cwd=self.path,
            env=self.environment,
            text=True,
            errors="replace",
            start_new_session=True,
            **options,
        )

    def run(self, *command, status=0, timeout=240, **options):
        """Runs a command. Its status must be `status`, unless that is None."""
        with self.start(*command, **options) as process:
            try:
                out, err = process.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        result = subprocess.CompletedProcess(command, process.returncode, out, err)
        assert status in (None, process.returncode), (
            f"{' '.join(map(str, command))}: status {process.returncode}\n{(out or '')[-1500:]}\n{(err or '')[-1500:]}"
        )
        report = re.search(r".*(Sanitizer:|runtime error:)", err or "")
        assert not report, err[report.start() :][:3000]
        return result

    def cutrace(self, *arguments, **options):
        return self.run(self.executable, *arguments, **options)

    def json(self, *arguments, **options):
        return json_schema.hold(arguments[0], json.loads(self.cutrace(*arguments, "--json", **options).stdout))

    def export(self, *arguments):
        return json_schema.hold("export", json.loads(self.cutrace("export", *arguments).stdout))

    def sql(self, statement, *values, trace="trace.db"):
        with closing(sqlite3.connect(self / trace)) as database, database:
            return database.execute(statement, values).fetchall()

    def built(self, name):
        """A file of the test build."""
        if not self.build:
            raise Missing("it needs --build")
        assert (self.build / "tests" / name).exists(), f"{self.build} lacks tests/{name}. Build it with -Dtests=true"
        return (self.build / "tests" / name).resolve()

    def fixture(self, name, target="trace.db"):
        """Unpacks a trace that was recorded on a GPU."""
        (self / target).write_bytes(gzip.decompress((TESTS / "fixtures" / f"{name}.db.gz").read_bytes()))

    def nvcc(self, *arguments):
        require("nvcc")
        self.run("nvcc", *arguments, "-lcuda")

    def compile(self, source, *options):
        """Builds a program of tests/ so that its trace holds no path of this machine."""
        for header in ("cases/case.h", "cases/driver.h", "programs/program.h"):
            (self / header).parent.mkdir(exist_ok=True)
            shutil.copy(TESTS / header, self / header)
        relative = source.relative_to(TESTS)
        (self / relative).parent.mkdir(exist_ok=True)
        shutil.copy(source, self / relative)
        self.environment["TMPDIR"] = "."
        maps = f"-fdebug-prefix-map={self.path}=."
        flags = Case(source).mark("flags").split()
        target = [] if "-gencode" in flags else ["-arch=native"]
        self.nvcc("-g", *target, "-Xcompiler", maps, relative, "-o", source.stem, *flags, *options)
        del self.environment["TMPDIR"]
        if Case(source).asynchronous:
            self.may_fault()
        return f"./{source.stem}"

    def record_like_untraced(self, *command):
        """Records a program, which must print and end as it does without cutrace."""
        untraced = self.run(*command, status=None)
        traced = self.cutrace("record", *command, status=untraced.returncode)
        assert traced.stdout == untraced.stdout, (traced.stdout, untraced.stdout)
        return traced

    def record_case(self, name, folder="cases"):
        case = case_named(name, folder)
        self.cutrace("record", self.compile(case.path), status=None)
        return case

    def assert_replays_exactly(self):
        assert self.json("explain")["failure"] is None, self.cutrace("explain").stdout
        replay = self.json("replay")
        assert replay["verdict"] == "exact" and not replay["unsupported"] and replay["failure"] is None, replay
        assert not replay["differing_queries"], replay
        readbacks = replay["readbacks"]
        assert readbacks["equal"] > 0 and readbacks["different"] == readbacks["unchecked"] == 0, replay
        assert replay["calls"] in [process["calls"] for process in self.json("info")["processes"]], replay

    def assert_trims(self, seed):
        """From a call in the middle half, counted by the work, as the start of a program is nearly all set-up."""
        work = self.sql("SELECT id FROM launches UNION SELECT id FROM calls WHERE api GLOB '*Memcpy*' ORDER BY 1")
        (asked,) = random.Random(seed).choice(work[len(work) // 4 : len(work) * 3 // 4])
        assert 1 < self.json("trim", "--from", asked, "-o", "late.db")["from"] <= asked
        replay = self.json("replay", "late.db")
        readbacks = replay["readbacks"]
        assert replay["verdict"] == "exact" and readbacks["equal"] > 0, replay
        assert readbacks["different"] == readbacks["unchecked"] == 0, replay

    def assert_c_program_fails(self, trace, code, *options):
        self.cutrace("export", trace, "--format", "c", "-o", "repro.c", *options)
        self.nvcc("repro.c", "-o", "repro")
        result = self.run("./repro", status=1)
        assert result.stdout.startswith(f"failed {code} "), result.stdout
        return result
