"""Long patterns of calls take time in proportion, and a limit that cuts an analysis short is reported."""

import os
import subprocess

from harness import for_each
from offline.test_record import fake

SHAPES = {
    "retries": (800, "explain"),
    "graph": (1000, "explain"),
    "reuse": (200, "export -f c"),
    "modules": (2000, "record"),
}


def record_shape(folder, name, count):
    fake(folder)
    return ["record", folder.built("shapes"), name, count]


def time_shape(folder, name, count):
    """The processor time that the shape's command takes."""
    command = record_shape(folder, name, count)
    if SHAPES[name][1] != "record":
        folder.cutrace(*command)
        command = SHAPES[name][1].split()
    with folder.start(folder.executable, *command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


@for_each(SHAPES)
def test_ten_times_the_calls(folder, name):
    count = SHAPES[name][0]
    small = time_shape(folder, name, count)
    assert any(time_shape(folder, name, 10 * count) <= 15 * small for _ in range(3)), small


def test_every_retry_is_found(folder):
    folder.cutrace(*record_shape(folder, "retries", 12000))
    assert folder.json("explain")["failure"] is None
    assert "11992 more were handled" in folder.cutrace("explain").stdout


def test_search_for_pending_work_reports_its_limit(folder):
    folder.cutrace(*record_shape(folder, "forgotten", 1000))
    near = folder.json("explain")
    assert "the 2 launches" in near["message"] and not near["details"], near
    folder.cutrace(*record_shape(folder, "forgotten", 200000))
    far = folder.json("explain")
    assert "the only recent launch" in far["message"], far
    assert "limit: only the last 200000 driver calls were searched for pending work" in far["details"], far


def test_list_of_failures_reports_its_limit(folder):
    folder.cutrace(*record_shape(folder, "failures", 32))
    assert not folder.cutrace("explain").stderr
    folder.cutrace(*record_shape(folder, "failures", 33))
    assert "warning: limit: only the first 32 unhandled failures" in folder.cutrace("explain").stderr
    assert "past 16 failures from one place" in folder.cutrace("export", "--summary").stderr


def test_export_warns_where_it_differs_from_a_replay(folder):
    folder.cutrace(*record_shape(folder, "reuse", 2))
    exported = folder.cutrace("export", "--format", "c")
    assert exported.stderr.count("no recorded call returned one of its handles") == 1, exported.stderr
    assert exported.stdout.count("// This differs from the recording") == 2
