"""NVTX ranges and GPU times in the trace, and the timeline that is made of them."""

import json

from browser import Browser
from harness import case_named
from offline.test_record import fake


def assert_timeline_is_recorded(folder):
    """For a trace of tests/gpu/timeline.cu."""
    assert folder.sql("SELECT kind, domain, name, duration_ns IS NULL FROM nvtx") == [
        ("pushed", None, "whole run", 0),
        ("started", "solver", "both steps", 0),
        *[("pushed", None, "größe", 0)] * 2,
        ("mark", None, "synchronised", 0),
        ("pushed", None, "left open", 1),
    ]
    work = "FROM gpu_times AS work JOIN calls ON id = call "
    assert folder.sql(f"SELECT api, kind, bytes {work} ORDER BY id") == [
        ("cudaMemset", "memset", 2**20),
        *[("cudaLaunchKernel", "kernel", None)] * 2,
        ("cudaGraphLaunch", "kernel", None),
        ("cudaMemcpyAsync", "device to host", 2**20),
        ("cudaMemcpy", "device to host", 8),
    ]
    # Each kernel spins for 2 ms, between its launch and the next wait, on the clock of the calls.
    wait = "SELECT min(start_ns + duration_ns) FROM calls WHERE id > call AND api GLOB 'cuda*Synchronize'"
    order = f"calls.start_ns < work.start_ns, work.start_ns + work.duration_ns < ({wait})"
    kernels = folder.sql(f"SELECT stream, work.duration_ns, {order} {work} WHERE kind = 'kernel' ORDER BY id")
    assert all(duration > 1.9e6 and after_launch and before_wait for _, duration, after_launch, before_wait in kernels)
    assert kernels[0][0] == kernels[2][0] != kernels[1][0]


def events_of(folder, phase):
    events = json.loads(folder.cutrace("export", "--format", "perfetto").stdout)["traceEvents"]
    return [event for event in events if event["ph"] == phase]


def slice_at(slices, end):
    around = [each for each in slices if each["tid"] == end["tid"] and 0 <= end["ts"] - each["ts"] <= each["dur"]]
    return max(around, key=lambda each: each["ts"])


def test_views(folder):
    folder.fixture("timeline")
    assert_timeline_is_recorded(folder)


def test_calls_memory_and_arrows(folder):
    case = case_named("copy-after-destructor-free")
    folder.fixture(case)
    slices = events_of(folder, "X")
    in_sql = folder.sql("SELECT id, api, start_ns, duration_ns, args FROM calls ORDER BY id")
    assert [
        (each["args"]["call"], each["name"], round(each["ts"] * 1000), round(each["dur"] * 1000), each["args"]["args"])
        for each in slices
    ] == [(*row[:4], json.loads(row[4])) for row in in_sql]
    assert [event["args"]["device"] for event in events_of(folder, "C")][:4] == [4, 260, 6260, 260]
    arrows = [
        (tail["name"], slice_at(slices, tail)["name"], slice_at(slices, head)["args"]["error"])
        for tail, head in zip(events_of(folder, "s"), events_of(folder, "f"))
        if tail["id"] == head["id"]
    ]
    assert arrows == [
        ("freed", "cudaFree", "cudaErrorInvalidValue"),
        ("allocated", "cudaMalloc", "cudaErrorInvalidValue"),
    ]


def test_overlapping_work_gets_a_row(folder):
    folder.fixture("timeline")
    folder.sql("UPDATE gpu_work SET stream = 7")
    rows = {each["tid"] for each in events_of(folder, "X") if each["cat"] == "gpu"}
    assert [event["args"]["name"] for event in events_of(folder, "M") if event["tid"] in rows] == [
        "GPU 0, stream 7",
        "GPU 0, stream 7, overlapping",
    ]


def test_threads_and_a_call_in_flight(folder):
    folder.cutrace("record", fake(folder), "threads", 2)
    assert len({each["tid"] for each in events_of(folder, "X")}) == 65
    folder.environment["ASAN_OPTIONS"] = "handle_segv=0"
    folder.cutrace("record", fake(folder), "crash", status=None)
    last = events_of(folder, "X")[-1]
    assert last["args"]["error"] == "never returned" and last["dur"] > 0


# The engine behind the Performance panel of Chromium's developer tools.
READ_IN_DEVTOOLS = """async (trace) => {
  const Trace = await import("./models/trace/trace.js");
  const settings = {...Trace.Types.Configuration.defaults(), showAllEvents: true};
  const model = Trace.TraceModel.Model.createWithAllHandlers(settings);
  await model.parse(trace.traceEvents);
  const {processes} = (model.parsedTrace().data ?? model.parsedTrace()).Renderer;
  const paths = ({entry, children}) => [entry.name, ...children.flatMap(paths).map((path) => `${entry.name}/${path}`)];
  const threads = [...processes.values()].flatMap((process) => [...process.threads.values()]);
  return Object.fromEntries(threads.map((thread) => [thread.name, [...thread.tree.roots].flatMap(paths)]));
}"""


def test_chromium_reads_it(folder):
    folder.fixture("timeline")
    folder.sql("UPDATE ranges SET domain = 'solver' WHERE name = 'left open'")
    timeline = folder.cutrace("export", "--format", "perfetto").stdout
    with Browser(folder) as browser:
        browser.open("devtools://devtools/bundled/trace_app.html")
        tracks = browser.evaluate(f"({READ_IN_DEVTOOLS})({timeline})")
    assert tracks["timeline"].count("whole run/größe/cudaLaunchKernel/cuLaunchKernel") == 2
    assert tracks["GPU 0, stream 13"] == ["spin(int*, unsigned int)"] * 2 + ["device to host"]
    assert [paths for name, paths in tracks.items() if name.startswith("NVTX solver")] == [["left open"]]
