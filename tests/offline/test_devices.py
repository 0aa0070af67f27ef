"""How the recorded devices are mapped to those present, on the stand-in GPU."""

import re
import sqlite3
from contextlib import closing

from harness import for_each
from large_host import MOVED, append_call, move_to_large_host
from offline.test_verdict import RECORDED_GPU, expect, rescript, start, start_healthy
from stand_in import logged, program_calls, run_export, worker_calls

OTHER_GPU = "NVIDIA T4"
RETAIN = "cuDevicePrimaryCtxRetain"


def have(folder, *gpus, **script):
    rescript(folder, gpus=",".join(gpus), **script)


def start_on_large_host(folder, name=None, **options):
    if name:
        start(folder, name)
    else:
        start_healthy(folder)
    move_to_large_host(folder, **options)
    have(folder, RECORDED_GPU)


def add(folder, variant, arguments, kind="replayed", makes=None, code=0):
    with closing(sqlite3.connect(folder / "trace.db")) as database, database:
        call = append_call(database, 1, variant, arguments, kind, code)
        if makes:
            database.execute("INSERT INTO objects (process, kind, value, created) VALUES (1, ?, ?, ?)", (*makes, call))


def location(device, kind="DEVICE"):
    return {"type": f"CU_MEM_LOCATION_TYPE_{kind}", "id": device}


def ordinals(lines, api=r"\w+"):
    """Those that the calls in a log name."""
    text = "\n".join(line for line in lines if re.match(rf"\d+ {api} ", line))
    return {int(number) for number in re.findall(r"(?:ordinal|dev|Dev|[ct]Device| device|type: 1 id): (\d+)\b", text)}


def test_rank_replays_on_one_gpu(folder):
    start_on_large_host(folder)
    replay, _ = expect(folder, "exact")
    assert replay["differing_queries"] == replay["differing_results"] == 0, replay
    assert ordinals(worker_calls(folder)) == {0} and not any("P2P" in line for line in logged(folder))
    said = folder.cutrace("replay").stderr
    assert said.count(MOVED) == 1 and len(said.splitlines()) == 1, said


@for_each(["driver-features", "host-visible-memory", "shared-limit-above-device", "address-freed-while-mapped"])
def test_same_calls_as_from_one_gpu(folder, name):
    def calls():
        folder.cutrace("replay", status=None)
        replayed = worker_calls(folder)
        run_export(folder, "--keep-addresses")
        return [re.sub(r"0x\w+|#\w+", "", line) for line in replayed + program_calls(folder)]

    start(folder, name, gpus=RECORDED_GPU)
    expected = calls()
    move_to_large_host(folder, queries=False)
    assert calls() == expected and ordinals(expected, "(cuMemSetAccess|cuKernelSetAttribute)") == {0}


def test_prefers_the_name_and_then_the_ordinal(folder):
    start_on_large_host(folder, "download-past-pinned")
    for gpus, chosen in (
        ([RECORDED_GPU] * 8, 5),
        ([RECORDED_GPU] * 2, 0),
        ([OTHER_GPU] * 2 + [RECORDED_GPU] + [OTHER_GPU] * 5, 2),
        ([OTHER_GPU] * 8, 5),
        ([OTHER_GPU], 0),
    ):
        have(folder, *gpus)
        said = folder.cutrace("replay").stderr
        assert ("is replayed on device" in said) == (f"5 is replayed on device {chosen};" in said) == (chosen != 5)
        assert (f"replayed on {OTHER_GPU}" in said) == (RECORDED_GPU not in gpus), said
        assert ordinals(logged(folder), f"({RETAIN}|cuMemCreate|cuMemSetAccess)") == {chosen}
        assert run_export(folder, "--keep-addresses")[1].stdout.startswith("failed 1 ")
        assert ordinals(program_calls(folder)) == {chosen}


def test_nothing_changes_on_the_recorded_machine(folder):
    start_on_large_host(folder)
    have(folder, *[RECORDED_GPU] * 8)
    assert not folder.cutrace("replay").stderr
    assert ordinals(logged(folder), "cuDeviceGetP2PAttribute") == set(range(8))
    start_on_large_host(folder, "driver-features")
    have(folder, *[RECORDED_GPU] * 8)
    folder.cutrace("replay", status=None)
    assert ordinals(logged(folder), "cuMemSetAccess") == {3, 5}


def test_unused_device_leaves_the_used_one_alone(folder):
    start_on_large_host(folder)
    add(folder, "cuDevicePrimaryCtxSetFlags_v2", {"dev": 2, "flags": 4})
    add(folder, "cuDevicePrimaryCtxReset_v2", {"dev": 2})
    add(folder, "cuDeviceGetDefaultMemPool", {"pool_out": "0x7000", "dev": 2}, "query", ("memory pool", 0x7000))
    add(folder, "cuMemPoolTrimTo", {"pool": "0x7000", "minBytesToKeep": 0})
    expect(folder, "exact")
    replayed = logged(folder)
    assert run_export(folder)[1].stdout == "nothing failed\n"
    for log in ("\n".join(replayed), "\n".join(logged(folder))):
        assert "cuMemPoolTrimTo" in log and not re.search("SetFlags_v2|Reset_v2", log), log


@for_each(["small-host", "large-host"])
def test_device_that_did_not_exist(folder, recorded_on):
    start(folder, "stale-last-error")
    if recorded_on == "large-host":
        move_to_large_host(folder, queries=False)
    for count in (1, 8, 12):
        have(folder, *[RECORDED_GPU] * count)
        assert folder.json("replay", status=None)["failure"]["code"] == 101
        assert run_export(folder)[1].stdout.startswith("failed 101 ")


def test_edits_use_recorded_ordinals(folder):
    start_on_large_host(folder, "stale-last-error", queries=False)
    failing = folder.json("bisect")["failure"]["id"]
    for device, code in ((7, 0), (8, 101)):
        folder.cutrace("replay", "--set", f"{failing}.device={device}", status=None)
        (line,) = [line for line in logged(folder) if "cudaGetDeviceProperties" in line]
        assert line.endswith(f" = {code}"), line


def test_search_says_it_once(folder):
    start_on_large_host(folder, "double-free", queries=False)
    assert folder.cutrace("reduce", "-o", "small.db").stderr.count(MOVED) == 1
    assert folder.json("replay", "small.db")["verdict"] == "reproduced"
    assert run_export(folder, trace="small.db")[1].stdout.startswith("failed 1 ")


def test_snapshot(folder):
    start_on_large_host(folder)
    assert folder.cutrace("trim", "--from", 133, "-o", "late.db").stderr.count(MOVED) == 1
    assert folder.json("replay", "late.db")["verdict"] == "exact"
    assert ordinals(worker_calls(folder)) == {0}


def use_context(folder):
    add(folder, RETAIN, {"pctx": "0x5000", "dev": 2}, makes=("context", 0x5000))


def use_physical_memory(folder, kind="DEVICE"):
    arguments = {"handle": "0x5000", "size": 2 << 20, "prop": {"location": location(2, kind)}, "flags": 0}
    add(folder, "cuMemCreate", arguments, makes=("physical allocation", 0x5000))


def use_pool(folder):
    add(folder, "cuDeviceGetDefaultMemPool", {"pool_out": "0x7000", "dev": 2}, "query", ("memory pool", 0x7000))
    arguments = {"dptr": "0x300000000", "bytesize": 8, "pool": "0x7000", "hStream": "0x0"}
    add(folder, "cuMemAllocFromPoolAsync", arguments, makes=("pool memory", 0x300000000))


def use_prefetch(folder):
    arguments = {"devPtr": "0x0", "count": 8, "location": location(2), "flags": 0, "hStream": "0x0"}
    add(folder, "cuMemPrefetchAsync_v2", arguments)


def use_graph_memory(folder):
    add(folder, "cuGraphCreate", {"phGraph": "0x6000", "flags": 0}, makes=("graph", 0x6000))
    node = {"poolProps": {"location": location(2)}, "bytesize": 8, "dptr": "0x300000000"}
    arguments = {"phGraphNode": "0x6100", "hGraph": "0x6000", "numDependencies": 0, "nodeParams": node}
    add(folder, "cuGraphAddMemAllocNode", arguments, makes=("graph memory", 0x300000000))


USES = {
    "context": use_context,
    "physical": use_physical_memory,
    "pool": use_pool,
    "prefetch": use_prefetch,
    "graph": use_graph_memory,
}


@for_each(USES)
def test_second_device_needs_a_second_gpu(folder, use):
    start_on_large_host(folder, queries=False)
    USES[use](folder)
    assert "used 2 GPUs, and this machine has 1" in folder.cutrace("replay", status=3).stderr
    program = run_export(folder)[1]
    assert program.returncode == 2 and "used 2 GPUs, and this machine has 1" in program.stderr, program
    have(folder, RECORDED_GPU, RECORDED_GPU)
    assert "device 2 is replayed on device 0, and device 5 on device 1;" in folder.cutrace("replay").stderr
    assert ordinals(worker_calls(folder)) == {0, 1}


def test_node_of_the_host_is_no_device(folder):
    start_on_large_host(folder)
    use_physical_memory(folder, "HOST_NUMA")
    expect(folder, "exact")
    assert any("cuMemCreate" in line and "type: 3 id: 2 " in line for line in logged(folder))


def test_every_command_refuses_too_few_gpus(folder):
    start_on_large_host(folder, "bad-index-in-one-launch", queries=False)
    use_context(folder)
    ((launch,),) = folder.sql("SELECT id FROM launches LIMIT 1 OFFSET 9")
    for command in (
        ["replay"],
        ["bisect"],
        ["check"],
        ["reduce", "-o", "small.db"],
        ["trim", "--from", launch, "-o", "small.db"],
        ["peek", "--call", launch],
    ):
        result = folder.cutrace(*command, status=3)
        assert result.stderr.count("used 2 GPUs, and this machine has 1") == 1 and not result.stdout, result
        assert not list(folder.path.glob("*small*"))
