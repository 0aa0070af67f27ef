"""Whose run a trace is, what really ran in it, and the commands that take many."""

import json
import os
import re
import resource
import shutil
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import json_schema
from harness import TESTS, for_each
from offline.test_record import fake, start_hung
from offline.test_window import stand_in

UP, DOWN, ON_DEVICE, ON_HOST = "host to device", "device to host", "device to device", "host to host"
K, LIMIT = "k(float**, long)", "limit(int*, long)"
UUID = "GPU-00112233-4455-6677-8899-aabbccddeeff"
ORIGIN = ("job_id", "rank", "ranks", "gpu_uuids", "driver_build", "labels", "started")
LAUNCHERS = re.compile("SLURM_|PBS_|LSB_|FLUX_|SGE_|AWS_BATCH_|TORCHELASTIC_|OMPI_|PMI_|JOB_ID$|RANK$")


def use_fake(folder, **environment):
    """The fake driver, with no job of the machine that runs the tests."""
    fake(folder)
    folder.environment = {key: value for key, value in folder.environment.items() if not LAUNCHERS.match(key)}
    folder.environment.update(environment)


def record(folder, *arguments, options=(), **environment):
    use_fake(folder, **environment)
    folder.cutrace("record", *options, folder.built("dashboards"), *arguments)


def summary(folder, *arguments):
    return folder.export("--summary", *arguments)["summary"]


def rows(folder, *options):
    lines = map(json.loads, folder.cutrace("export", "-f", "jsonl", *options).stdout.splitlines())
    found = list(lines)
    for row in {(row["api"], row["code"]): row for row in found}.values():
        json_schema.hold("flatRow" if "--flat" in options else "row", row)
    return found


def give_new_views(folder):
    """Puts today's views over a trace from a GPU, for its nested calls."""
    folder.sql("ALTER TABLE arguments ADD parameters")
    folder.sql("CREATE TABLE IF NOT EXISTS operators (stack INTEGER PRIMARY KEY, name TEXT, backward INTEGER)")
    schema = (TESTS.parent / "schema/trace.sql").read_text()
    for name in ("calls", "launches", "copies"):
        folder.sql(f"DROP VIEW {name}")
        folder.sql(re.search(rf"CREATE VIEW {name} .*?;", schema, re.DOTALL)[0])


# Whose run it is


def test_labels_stay_text(folder):
    labels = {
        "team": "vision",
        "build": "007",
        "lr": "1e-3",
        "flags": "a=1,b=2",
        "unset": "",
        "git sha": "'); DROP TABLE meta; --",
        'größe"*': "two\nlines\x1b[2J",
    }
    options = [word for pair in labels.items() for word in ("--label", "=".join(pair))]
    record(folder, options=["--label=team=replaced", *options])
    assert folder.json("info")["labels"] == summary(folder)["labels"] == labels
    assert dict(folder.sql("SELECT key, value FROM labels")) == labels
    text = folder.cutrace("info").stdout
    assert "\nlabel       build=007\n" in text and "two\\x0alines\\x1b[2J" in text, text


@for_each(range(6))
def test_bad_label(folder, number):
    label = ["team", "", "=vision", "team =vision", "a\tb=1", os.fsdecode(b"team=\xff")][number]
    fake(folder)
    result = folder.cutrace("record", "--label", label, "touch", "ran", status=125)
    assert "--label needs" in result.stderr and not list(folder.path.iterdir()), result.stderr


def test_job_id(folder):
    for environment, expected in [
        ({}, None),
        ({"SLURM_JOB_ID": "0042", "TORCHELASTIC_RUN_ID": "run"}, "0042"),
        ({"PBS_JOBID": "17.server"}, "17.server"),
        ({"LSB_JOBID": "18"}, "18"),
        ({"JOB_ID": "19", "SGE_ROOT": "sge"}, "19"),
        ({"JOB_ID": "19"}, None),
        ({"SLURM_JOB_ID": "", "TORCHELASTIC_RUN_ID": "none"}, None),
    ]:
        record(folder, **environment)
        assert folder.json("info")["job_id"] == expected, environment


def test_launcher_inside_the_recording(folder):
    use_fake(folder)
    rank = f"TORCHELASTIC_RUN_ID=run-7 WORLD_SIZE=2 RANK={{}} {folder.built('dashboards')}"
    folder.cutrace("record", "sh", "-c", f"{rank.format(0)}; {rank.format(1)}")
    both, second = summary(folder), summary(folder, "--process", 2)
    assert (both["job_id"], both["rank"], second["rank"], second["ranks"]) == ("run-7", None, 1, 2)


def record_with_origin(folder, job):
    """Under a driver whose file is named as a real one's is."""
    use_fake(folder, SLURM_JOB_ID="42", RANK="3", WORLD_SIZE="8", FAKE_GPU="1")
    (folder / "driver").mkdir()
    shutil.copy(folder.built("libcuda.so.1"), folder / "driver/libcuda.so.580.65.06")
    (folder / "driver/libcuda.so.1").symlink_to("libcuda.so.580.65.06")
    # A stand-in for the recorder alone: the job finds the usual one.
    usual = folder.environment["LD_LIBRARY_PATH"]
    folder.environment["LD_LIBRARY_PATH"] = str(folder / "driver")
    job = ["env", f"LD_LIBRARY_PATH={usual}", folder.built("job"), *job.split()]
    folder.cutrace("record", "--label", "team=vision", *job, status=None)


def test_origin(folder):
    before = time.time()
    record_with_origin(folder, "asserts 500")
    info = folder.json("info")
    module = Path("/sys/module/nvidia/version")
    build = module.read_text().strip() if module.exists() else "580.65.06"
    assert [info[key] for key in ORIGIN[:-1]] == ["42", 3, 8, [UUID], build, {"team": "vision"}], info
    started = datetime.strptime(info["started"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()
    assert before - 0.001 <= started <= time.time() and info["trace"] == "trace.db"
    text = folder.cutrace("info").stdout
    for part in ("trace       trace.db\n", "job         42\n", f"driver    {build}, CUDA", f"MiB, {UUID}\n"):
        assert part in text, text

    gpu = stand_in(folder, limit=1000)
    gpu.cutrace("reduce", "-o", "small.db")
    gpu.cutrace("trim", "--from", 1000, "-o", "late.db")
    folder.cutrace("export", "-o", "copy.db")
    for trace in ("small.db", "late.db", "copy.db"):
        derived = summary(folder, trace)
        assert [derived[key] for key in ORIGIN] == [info[key] for key in ORIGIN] and derived["trace"] == trace
        assert folder.sql("SELECT count(*) > 0, count(*) - count(parameters) FROM launches", trace=trace) == [(1, 0)]
    assert folder.sql("SELECT DISTINCT verdict FROM failures", trace="small.db") == [(None,)]


def test_only_used_gpus_are_listed(folder):
    record(folder, FAKE_GPU="1")
    folder.sql("INSERT INTO devices SELECT NULL, process, 1, name, memory, attributes, 'GPU-idle' FROM devices")
    info = folder.json("info")
    assert [device["uuid"] for device in info["processes"][0]["devices"]] == [UUID, "GPU-idle"]
    assert info["gpu_uuids"] == [UUID]


@for_each(["double-free", "timeline", "ranks-none-1"])
def test_earlier_trace_gives_null(folder, name):
    folder.fixture(name)
    info = folder.json("info")
    assert [info[key] for key in ("job_id", "gpu_uuids", "driver_build", "labels")] == [None] * 4
    ((started,),) = folder.sql(
        "SELECT strftime('%Y-%m-%dT%H:%M:%S', value / 1000000000, 'unixepoch')"
        " || printf('.%03dZ', value / 1000000 % 1000) FROM meta WHERE key = 'started'"
    )
    assert (info["started"], info["rank"]) == (started, 1 if name == "ranks-none-1" else None)


# Many traces


def mixed_traces(folder):
    """Two good ones among three bad ones, of which one is damaged only in a late call."""
    folder.fixture("double-free", "a.db")
    folder.fixture("linked-list", "b.db")
    folder.fixture("double-free", "late.db")
    folder.sql("UPDATE call_log SET span = -1 WHERE id = (SELECT max(id) FROM call_log)", trace="late.db")
    (folder / "text.db").write_text("no trace")
    return ["text.db", "a.db", "missing.db", "late.db", "b.db"]


def assert_named_once(stderr, *names):
    assert [[name in line for name in names].index(True) for line in stderr.splitlines()] == [*range(len(names))], (
        stderr
    )


def test_many_summaries(folder):
    result = folder.cutrace("export", "--summary", *mixed_traces(folder), status=2)
    assert_named_once(result.stderr, "text.db", "missing.db", "late.db")
    assert result.stdout == "".join(folder.cutrace("export", "--summary", trace).stdout for trace in ("a.db", "b.db"))
    folder.cutrace("export", "--summary", "a.db", "b.db", "-o", "fleet.jsonl")
    assert (folder / "fleet.jsonl").read_text() == result.stdout
    assert "take one trace" in folder.cutrace("export", "--summary", "-p", 1, "a.db", "b.db", status=2).stderr
    assert "takes one trace" in folder.cutrace("export", "a.db", "b.db", status=2).stderr


def test_info_of_many(folder):
    traces = [trace for trace in mixed_traces(folder) if trace != "late.db"]
    result = folder.cutrace("info", *traces, status=2)
    assert_named_once(result.stderr, "text.db", "missing.db")
    assert result.stdout == "\n".join(folder.cutrace("info", trace).stdout for trace in ("a.db", "b.db"))
    lines = folder.cutrace("info", "--json", "a.db", "b.db").stdout.splitlines()
    assert list(map(json.loads, lines)) == [folder.json("info", trace) for trace in ("a.db", "b.db")]


def test_timeline_passes_over_bad_traces(folder):
    result = folder.cutrace("export", "-f", "perfetto", *mixed_traces(folder), status=2)
    assert_named_once(result.stderr, "text.db", "missing.db", "late.db", "the clocks of their hosts")
    assert json.loads(result.stdout) == json.loads(folder.cutrace("export", "-f", "perfetto", "a.db", "b.db").stdout)
    assert "none of the 2" in folder.cutrace("export", "-f", "perfetto", "text.db", "late.db", status=2).stderr


@for_each(["--summary", "-fperfetto"])
def test_bad_output_is_refused_before_reading(folder, option):
    traces = mixed_traces(folder)
    folder.fixture("double-free", "other.db")
    before = {path: path.read_bytes() for path in folder.path.iterdir()}
    for output, reason in [
        ("b.db", "itself"),
        ("text.db", "itself"),
        ("other.db", "is a trace"),
        ("no/x", "cannot write"),
    ]:
        (line,) = folder.cutrace("export", "-fjson", option, *traces, "-o", output, status=2).stderr.splitlines()
        assert reason in line and output in line, line
    assert {path: path.read_bytes() for path in folder.path.iterdir()} == before


@for_each(["--summary", "-fperfetto"])
def test_earlier_export_stays_until_a_trace_is_read(folder, option):
    mixed_traces(folder)
    earlier = "earlier\n" * 200000
    (folder / "out.json").write_text(earlier)
    folder.cutrace("export", option, "text.db", "missing.db", "-o", "out.json", status=2)
    assert (folder / "out.json").read_text() == earlier
    folder.cutrace("export", option, "text.db", "a.db", "-o", "out.json", status=2)
    expected = folder.cutrace("export", option, "text.db", "a.db", status=2).stdout
    assert (folder / "out.json").read_text() == expected and len(expected) < len(earlier)


@for_each(["info", "export"])
def test_more_traces_than_can_be_open(folder, command):
    folder.fixture("double-free")
    traces = [f"{number}.db" for number in range(300)]
    for trace in traces:
        os.link(folder / "trace.db", folder / trace)
    result = folder.cutrace(
        command,
        "--json" if command == "info" else "--summary",
        *traces,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
    )
    lines = map(json.loads, result.stdout.splitlines())
    assert [line.get("summary", line)["trace"] for line in lines] == traces


# Graphs


def runs(folder):
    """Each kernel's calls, captured ones, runs and runs by graphs, and the launches of graphs."""
    found = summary(folder)
    keys = ("calls", "captured", "runs", "graph_runs")
    return {each["kernel"]: tuple(map(each.get, keys)) for each in found["by_kernel"]}, tuple(found["graphs"].values())


GRAPHS = {
    "graph-holds-stale-pointer": (dict.fromkeys(["count_step(int*)", "age_entries(int*)"], (1, 1, 2, 2)), (2, 0)),
    "graphs": ({"scale(int*, int const*, int)": (10, 10, 3 + 3 + 2 + 1, 9)}, (8, 0)),
    "assert-in-hand-built-graph": (
        dict.fromkeys(["check_range(int*)", "clear(int*)", "fill(int*)"], (0, 0, 1, 1)),
        (1, 0),
    ),
    "index-spoilt-in-child-graph": (
        dict.fromkeys(
            ["choose(int*, int const*)", "look_up(float*, float const*, int const*)", "count(int*)"], (1, 1, 4, 4)
        ),
        (4, 0),
    ),
    "timeline": ({"spin(int*, unsigned int)": (3, 1, 3, 1)}, (1, 0)),
}


@for_each(GRAPHS)
def test_graph_counts_for_its_kernels(folder, name):
    folder.fixture(name)
    assert runs(folder) == GRAPHS[name], runs(folder)
    captured = [row["id"] for row in rows(folder) if row["kernel"] and row["captured"]]
    assert len(captured) == sum(counts[1] for counts in GRAPHS[name][0].values())
    give_new_views(folder)
    assert [launch for (launch,) in folder.sql("SELECT id FROM launches WHERE captured ORDER BY id")] == captured


def test_launches_view(folder):
    record(folder, "capture", 5)
    expected = [
        (K, False, ["0xab00", 1]),
        (K, True, ["0xab00", 2]),
        (K, True, ["0xab00", 3]),
        (LIMIT, True, ["0xab00", -4]),
    ]
    in_sql = folder.sql("SELECT kernel, captured, parameters FROM launches ORDER BY id")
    assert [(kernel, captured, json.loads(parameters)) for kernel, captured, parameters in in_sql] == expected
    for options, wanted in (((), expected), (["--flat"], in_sql)):
        found = rows(folder, *options)
        assert [(row["kernel"], row["captured"], row["parameters"]) for row in found if row["kernel"]] == wanted
        assert {row["parameters"] for row in found if not row["kernel"]} == {None}
    assert runs(folder) == ({K: (3, 2, 11, 10), LIMIT: (1, 1, 5, 5)}, (5, 0))


def test_parameters_of_a_runtime_launch(folder):
    folder.fixture("graph-holds-stale-pointer")
    addresses = [[address] for (address,) in folder.sql("SELECT address FROM allocations ORDER BY id LIMIT 2")]
    assert [row["parameters"] for row in rows(folder) if row["kernel"]] == addresses
    assert [call["parameters"] for call in folder.export()["calls"] if call["kernel"]] == addresses


def test_edited_graphs(folder):
    record(folder, "edits")
    assert runs(folder) == ({K: (0, 0, 132, 132), LIMIT: (2, 2, 2101, 2101)}, (1111, 0)), runs(folder)


def test_kernels_that_cannot_be_counted(folder):
    record(folder, "hidden")
    assert runs(folder) == ({K: (1, 1, 11, 11)}, (111, 101)), runs(folder)
    assert "Of 101, not all kernels are known" in folder.cutrace("export", "-f", "html").stdout


def test_captured_kernel_of_nccl(folder):
    record(folder, "nccl", 3)
    assert runs(folder) == ({K: (1, 1, 3, 3)}, (3, 0))
    assert folder.sql("SELECT captured FROM launches") == [(True,)]


def test_graph_launched_often(folder):
    record(folder, "capture", 100000)
    assert runs(folder) == ({K: (3, 2, 200001, 200000), LIMIT: (1, 1, 100000, 100000)}, (100000, 0))


# Start-up

LOADS = "api IN ('cuLibraryLoadData', 'cuLibraryGetKernel', 'cuKernelGetFunction')"


def durations(folder, condition):
    return folder.sql(f"SELECT coalesce(sum(duration_ns), 0) FROM calls WHERE {condition}")[0][0]


def test_startup(folder):
    folder.fixture("bad-index-in-one-launch")
    found = summary(folder)
    contexts = durations(folder, "api = 'cuDevicePrimaryCtxRetain'")
    ((first_runtime_call,),) = folder.sql("SELECT min(id) FROM calls WHERE domain = 'runtime'")
    ((gap,),) = folder.sql("SELECT max(start_ns) - min(start_ns + duration_ns) FROM calls WHERE id <= 2")
    parts = {
        "init": gap + durations(folder, f"id < {first_runtime_call}"),
        "contexts": contexts,
        "modules": durations(folder, LOADS),
        "first_launches": durations(folder, "id IN (SELECT min(id) FROM launches GROUP BY kernel)"),
    }
    assert found["startup"] == {**parts, "total": sum(parts.values())} and all(parts.values()), (
        found["startup"],
        parts,
    )
    malloc = found["by_api"][0]
    assert (malloc["api"], malloc["startup"]) == ("cudaMalloc", contexts)
    assert malloc["steady_time"]["total"] == malloc["time"]["total"] - contexts < contexts / 10
    assert sum(each["startup"] for each in found["by_api"]) == found["startup"]["total"] - gap
    assert all(each["calls"] - 1 == (each["steady_time"] or {"count": 0})["count"] for each in found["by_kernel"])


def test_lazy_loading_inside_a_query(folder):
    folder.fixture("ranks-none-0")
    (query,) = (each for each in summary(folder)["by_api"] if each["api"] == "cudaFuncGetAttributes")
    loading = durations(
        folder,
        f"parent IN (SELECT id FROM calls WHERE api = 'cudaFuncGetAttributes') AND {LOADS}",
    )
    assert query["startup"] == loading > 10 * query["steady_time"]["total"], (query, loading)


def test_time_of_a_programs_own_init_is_not_known(folder):
    folder.fixture("copy-past-allocation")
    startup = summary(folder)["startup"]
    assert startup["init"] is None and startup["modules"] == durations(folder, "api GLOB 'cuModule[LG]*'")


# Failures


def verdicts(folder):
    """Their counts, on which the summary and the rows must agree."""
    errors = summary(folder)["errors"]
    counts = Counter({name: errors[name] for name in ("routine", "handled", "unhandled")})
    assert Counter(row["verdict"] for row in rows(folder, "--nested") if row["verdict"]) == counts
    assert all(each["calls"] == each["routine"] + each["handled"] + each["unhandled"] for each in errors["by_code"])
    return dict(+counts)


def test_verdicts(folder):
    folder.fixture("threads")
    assert verdicts(folder) == {"routine": 2835}
    folder.fixture("double-free")
    assert verdicts(folder) == {"unhandled": 1}
    folder.fixture("handled-errors-only")
    assert [row["api"] for row in rows(folder) if row["verdict"] == "handled"] == ["cudaMalloc"]
    assert "unhandled" not in verdicts(folder)


def test_verdicts_in_the_view(folder):
    record(folder, "failures", 1)
    expected = [("cuStreamQuery", "routine"), ("cuMemAlloc", "handled"), ("cuMemFree", "unhandled")]
    assert folder.sql("SELECT api, verdict FROM failures ORDER BY id") == expected
    assert [(row["api"], row["verdict"]) for row in rows(folder) if row["code"]] == expected


def test_view_leaves_unjudged_failures_unmarked(folder):
    record(folder, "failures", 5000)
    found = [verdict for (verdict,) in folder.sql("SELECT verdict FROM failures WHERE api = 'cuMemFree' ORDER BY id")]
    judged = found.count("unhandled")
    assert 0 < judged < 5000 and found == ["unhandled"] * judged + [None] * (5000 - judged)


def test_call_in_flight_has_no_verdict(folder):
    with start_hung(folder, 1) as recorder:
        recorder.terminate()
        recorder.wait()
    assert folder.sql("SELECT api, verdict FROM failures") == [("cuStreamSynchronize", None)]


def test_stuck_collective_is_the_failure(folder):
    folder.fixture("ranks-sleeps-0")
    failure, explained = folder.export("--summary")["failure"], folder.json("explain")
    assert (failure["api"], failure["kind"]) == ("ncclAllReduce", "collective-unfinished")
    assert all(failure[key] == explained[key] for key in ("message", "fingerprint", "details"))
    folder.fixture("ranks-none-0")
    assert folder.export("--summary")["failure"] is None


# Directions

COPIES = [(1, UP), (2, UP), (4, DOWN), (8, DOWN), (16, ON_DEVICE), (32, ON_DEVICE), (64, ON_HOST), (128, UP)]
COPIES += [(0, None), (256, None), (512, DOWN), (1024, UP)]


@for_each(["recorded", "inferred"])
def test_directions(folder, how):
    record(folder, "copies")
    in_sql = folder.sql("SELECT bytes, actual_direction, direction, captured FROM copies ORDER BY id")
    assert in_sql == [(*copy, DOWN if copy[0] == 512 else "by address", copy[0] == 1024) for copy in COPIES]
    if how == "inferred":
        folder.sql("DELETE FROM facts WHERE name = 'direction'")
    keys = ("bytes", "actual_direction", "direction", "captured")
    assert [tuple(map(row.get, keys)) for row in rows(folder) if row["direction"]] == in_sql
    assert summary(folder)["bytes"] == {
        "host_to_device": 1 + 2 + 128,
        "device_to_host": 4 + 8 + 512,
        "device_to_device": 16 + 32,
        "host_to_host": 64,
        "memset": 0,
    }


@for_each(["timeline", "reused-addresses", "ranks-none-0", "download-past-pinned"])
def test_direction_in_an_earlier_trace(folder, name):
    folder.fixture(name)
    expected = {"timeline": DOWN, "download-past-pinned": None}.get(name, UP)
    assert {row["actual_direction"] for row in rows(folder, "--nested") if row["direction"] == "by address"} == {
        expected
    }


def test_view_takes_the_direction_of_the_nested_call(folder):
    folder.fixture("timeline")
    give_new_views(folder)
    query = "SELECT actual_direction FROM copies WHERE direction = 'by address'"
    assert folder.sql(query) == [(None,)]
    folder.sql("INSERT INTO facts SELECT id, 'direction', 2 FROM calls WHERE api = 'cuMemcpyAsync'")
    assert folder.sql(query) == [(DOWN,)]


def test_what_a_driver_answered(folder):
    folder.fixture("dashboards")
    summary = folder.export("--summary")["summary"]
    assert re.fullmatch(r"580\.\d+\.\d+", summary["driver_build"])
    assert [re.sub("[0-9a-f]", "x", uuid) for uuid in summary["gpu_uuids"]] == [
        "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
    ]
    assert sorted((each["runs"], each["gpu_time"]["count"]) for each in summary["by_kernel"]) == [(5, 5), (17, 17)]
    rows = [json.loads(line) for line in folder.cutrace("export", "-f", "jsonl").stdout.splitlines()]
    launches = [(row["captured"], row["parameters"]) for row in rows if row["parameters"]]
    viewed = folder.sql("SELECT captured, parameters FROM launches ORDER BY id")
    assert launches == [(captured, json.loads(parameters)) for captured, parameters in viewed]
    assert launches[0][1][1:] == [-683, 0.5] and [captured for captured, _ in launches] == [False, True, True]
