"""Snapshots: in the tracer, in reduce, and what the searches make of a trace that starts from one."""

import os
import random
import signal
import sys
import time

from harness import TESTS, Case, case_named, for_each, quick, require_imports

LONG_JOB = TESTS / "gpu/long-job.cu"


def assert_was_cut(folder):
    info = folder.json("info")
    assert info["processes"][0]["dropped"]["calls"] > info["calls"], info
    # Loading libraries on a busy host can take a window.
    assert all("has not waited" in warning for warning in info["warnings"]), info


@quick
def test_every_kind_of_state(folder):
    program = folder.compile(LONG_JOB)
    assert folder.cutrace("record", "--window", "200ms", program, 3000).stdout == folder.run(program, 3000).stdout
    assert_was_cut(folder)
    folder.assert_replays_exactly()


def test_training(folder):
    case = Case(TESTS / "gpu/small_model.py")
    require_imports(case)
    command = [sys.executable, case.path, 2000]
    assert folder.cutrace("record", "--window", "500ms", *command).stdout == folder.run(*command).stdout
    assert_was_cut(folder)
    folder.assert_replays_exactly()


@for_each(["cupy_science", "jax_train", "torch_graph", "torch_streams"])
def test_workload(folder, name):
    case = case_named(name, "workloads")
    require_imports(case)
    # Without its teardown, which would push the last readback out of so short a window.
    script = "import os, runpy, sys; kept = runpy.run_path(sys.argv.pop(), run_name='__main__'); os._exit(0)"
    folder.cutrace("record", "--window", "50ms", sys.executable, "-c", script, case.path)
    assert folder.json("info")["processes"][0]["dropped"]
    assert folder.json("replay")["verdict"] == "exact"


def test_kills(folder):
    program, chance = folder.compile(LONG_JOB), random.Random(0)
    for turn in range(4):
        trace = f"{turn}.db"
        with folder.start(folder.executable, "record", "-o", trace, "--window", "10ms", program, 10**5) as recorder:
            try:
                while '"before"' not in folder.cutrace("info", trace, "--json", status=None).stdout:
                    assert recorder.poll() is None
                    time.sleep(0.2)
                time.sleep(chance.random())
                if turn % 2:
                    recorder.kill()
                    recorder.wait()
            finally:
                os.killpg(recorder.pid, signal.SIGKILL)
        replay = folder.json("replay", trace, status=3)
        assert replay["verdict"] == "partial" and not replay["unsupported"], replay
        assert replay["readbacks"]["equal"] and not replay["readbacks"]["different"], replay


def test_fault_with_a_long_history(folder):
    folder.cutrace("record", folder.compile(TESTS / "gpu/drift.cu"))
    reduced = folder.json("reduce", "-o", "small.db")
    assert reduced["calls_after"] <= 15 and reduced["trials"] < 20, reduced
    folder.assert_c_program_fails("small.db", 710)


def test_nan_from_before_the_cut(folder):
    case = case_named("mean-over-empty-mask", "silent")
    require_imports(case)
    folder.may_fault()
    folder.cutrace("record", sys.executable, case.path)
    launches = folder.sql("SELECT id FROM launches ORDER BY id")
    folder.cutrace("trim", "--from", *launches[len(launches) * 9 // 10], "-o", "late.db")
    findings = folder.json("check", "late.db", "--for", "nan", status=1)["findings"]
    assert {finding["kind"] for finding in findings} == {"nan-in-snapshot"}, findings
