"""Statistics, fingerprints, and the recipes of docs/dashboards.md."""

import json
import math
import re

from harness import TESTS, case_named, cases, for_each, require
from offline.test_record import fake


def summary_of(folder, name):
    folder.fixture(name)
    return folder.export("--summary")["summary"]


def exact_times(durations):
    ranks = {f"p{share}": math.ceil(len(durations) * share / 100) - 1 for share in (50, 90, 99)}
    ordered = sorted(durations)
    times = {name: ordered[rank] for name, rank in ranks.items()}
    return {"count": len(ordered), "total": sum(ordered), "min": ordered[0], "max": ordered[-1], **times}


def column(folder, statement, *values):
    return [row[0] for row in folder.sql(statement, *values)]


def test_summary_leaves_out_the_calls(folder):
    folder.fixture("double-free")
    whole = folder.export()
    del whole["calls"]
    assert folder.export("--summary") == whole
    assert [json.loads(line) for line in folder.cutrace("export", "--summary", "-f", "jsonl").stdout.splitlines()] == [
        whole
    ]


def test_times_agree_with_sql(folder):
    summary = summary_of(folder, "bad-index-in-one-launch")
    assert sum(entry["calls"] for entry in summary["by_api"]) == summary["calls"]
    for entry in summary["by_api"]:
        durations = column(folder, "SELECT duration_ns FROM calls WHERE parent IS NULL AND api = ?", entry["api"])
        assert entry["time"] == exact_times(durations)
    assert sum(entry["calls"] for entry in summary["by_kernel"]) == len(folder.sql("SELECT id FROM launches")) >= 2000
    for entry in summary["by_kernel"]:
        durations = column(folder, "SELECT duration_ns FROM launches WHERE kernel = ?", entry["kernel"])
        assert entry["time"] == exact_times(durations) and entry["gpu_time"] is None


def test_many_different_times_are_rounded_little(folder):
    folder.cutrace("record", fake(folder), "calls", 20000)
    folder.sql("UPDATE call_log SET duration = id * id WHERE id > 1")
    times = folder.export("--summary")["summary"]["by_api"][0]["time"]
    for name, exact in exact_times([number * number for number in range(2, 20002)]).items():
        assert math.isclose(times[name], exact, rel_tol=0.004 if name.startswith("p") else 0), name


def test_bytes_and_gpu_times(folder):
    summary = summary_of(folder, "timeline")
    # The larger copy is cudaMemcpyDefault, and one of the three runs is a graph's.
    nothing = dict.fromkeys(["host_to_device", "device_to_device", "host_to_host"], 0)
    assert summary["bytes"] == {**nothing, "device_to_host": 2**20 + 8, "memset": 2**20}
    assert summary["by_kernel"][0]["gpu_time"] == exact_times(
        column(folder, "SELECT duration_ns FROM gpu_times WHERE kernel NOT NULL")
    )
    assert summary_of(folder, "copy-past-allocation")["bytes"] == {
        **nothing,
        "host_to_device": 200000,
        "device_to_host": 0,
        "memset": 1024,
    }


def test_errors(folder):
    assert summary_of(folder, "double-free")["errors"] == {
        "unhandled": 1,
        "handled": 0,
        "routine": 0,
        "by_code": [
            {"code": 1, "error": "cudaErrorInvalidValue", "calls": 1, "unhandled": 1, "handled": 0, "routine": 0}
        ],
        "by_rule": [{"kind": "double-free", "calls": 1, "unhandled": 1, "handled": 0}],
    }
    errors = summary_of(folder, "handled-errors-only")["errors"]
    assert errors["by_rule"] == [{"kind": "larger-than-device", "calls": 1, "unhandled": 0, "handled": 1}]
    in_sql = folder.sql("SELECT error, count(*) FROM failures GROUP BY error")
    assert {entry["error"]: entry["calls"] for entry in errors["by_code"]} == dict(in_sql)


def test_memory(folder):
    summary = summary_of(folder, "copy-after-destructor-free")
    memory = summary["memory"]
    assert [point["device"] for point in memory["timeline"]][:4] == [4, 260, 6260, 260]
    assert (memory["peak"], memory["peak_call"]["location"]["line"]) == (6260, 13)
    assert (summary["never_freed"]["count"], summary["never_freed"]["bytes"]) == (2, 260)
    assert [(line["bytes"], line["call"]["location"]["line"]) for line in summary["never_freed"]["by_line"]] == [
        (256, 34),
        (4, 32),
    ]
    memory = summary_of(folder, "timeline")["memory"]
    assert (memory["peak"], memory["pinned_peak"], memory["timeline"][-1]["pinned"]) == (2**20, 2**20, 0)


def test_leak_is_one_line(folder):
    case = case_named("memory-held-by-leak")
    largest = summary_of(folder, case)["never_freed"]["by_line"][0]
    assert [case.place_of(largest["call"])] == case.lines("CAUSE") and (largest["count"], largest["bytes"]) == (
        3,
        3 * 2**28,
    )


def test_long_timeline_keeps_its_peak(folder):
    folder.cutrace("record", fake(folder), "calls", 60000)
    folder.sql(
        "INSERT INTO objects (process, kind, value, size, created, destroyed) "
        "SELECT 1, 'device memory', 4096, iif(id = 31338, 999, 8), id, id + 1 FROM call_log WHERE id % 2 = 0"
    )
    memory = folder.export("--summary")["summary"]["memory"]
    levels = [point["device"] for point in memory["timeline"]]
    assert memory["peak"] == max(levels) == 999 and levels[-1] == 0 and len(levels) <= 1000


def fingerprint(folder, name):
    folder.fixture(name)
    return folder.json("explain")["fingerprint"]


@for_each(["copy-past-allocation", "bad-index-in-one-launch"])
def test_fingerprint_is_the_same_in_another_run(folder, name):
    assert (
        fingerprint(folder, f"{name}-again")
        == fingerprint(folder, name)
        == folder.export("--summary")["failure"]["fingerprint"]
    )


def test_fingerprint_of_a_fault_does_not_depend_on_who_reports_it(folder):
    before = fingerprint(folder, "bad-index-in-one-launch")
    folder.sql("UPDATE call_log SET code = 700 WHERE id >= (SELECT max(id) - 100 FROM launches)")
    result = folder.json("explain")
    assert result["failure"]["api"] == "cudaLaunchKernel" and result["fingerprint"] == before


def test_fingerprints_tell_failures_apart(folder):
    failing = [case for case in cases() if case.kind]
    assert len({fingerprint(folder, case) for case in failing} - {None}) == len(failing)
    assert fingerprint(folder, "linked-list") is None


def test_fingerprint_without_lines(folder):
    found = []
    for name in ("copy-past-allocation", "bad-index-in-one-launch", "bad-index-in-one-launch-again"):
        folder.fixture(name)
        folder.sql("UPDATE stacks SET location = NULL")
        found.append(folder.json("explain")["fingerprint"])
    assert found[0] != found[1] == found[2]


RECIPES = re.findall(
    r"```console\n\$ (.*?[^\\|,(\n])\n(?! )(.*?)```", (TESTS.parent / "docs/dashboards.md").read_text(), re.DOTALL
)


@for_each(range(len(RECIPES)))
def test_recipe(folder, number):
    command, output = RECIPES[number]
    require(*set(re.findall("jq|sqlite3|duckdb", command)))
    folder.fixture("copy-past-allocation")
    folder.fixture("timeline", "timed.db")
    (folder / "jobs").mkdir()
    for index, name in enumerate(["copy-past-allocation", "copy-past-allocation-again", "double-free", "linked-list"]):
        folder.fixture(name, f"jobs/{index}.db")
    folder.environment["PATH"] = f"{folder.executable.parent}:{folder.environment['PATH']}"
    found = folder.run("bash", "-eo", "pipefail", "-c", command).stdout
    assert found == output, found
