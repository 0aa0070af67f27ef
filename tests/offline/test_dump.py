"""dump: launches like their source, folds and filters, on traces that were recorded on a GPU."""

import json
import re

from harness import for_each

LAUNCHES = [
    "numbers<<<1, 32>>>(97, -3, 4294967295, -5000000000, 1152921504606846976, 0.1, -2.5, true, 1.5)",
    "pointers<<<dim3(2, 3), dim3(8, 4, 2), 128, stream#125>>>"
    "(alloc#119, alloc#119+16, alloc#119+4096, NULL, alloc#123)",
    "tiles::fill<double, 16><<<4, 64, 0, stream#125>>>(Window{alloc#119+32, ...}, 2, Mode{7})",
    "unmangled<<<1, 1>>>(alloc#119, -683, 0x3e800000 /* 0.25 */, 9)",
    "unmangled<<<5, 96, 0, stream#125>>>(alloc#119, 2, 0x40400000 /* 3 */, 4)",
    "numbers<<<1, 2048>>>(98, 0, 0, 0, 0, 0, 0, false, 0)",
    "unmangled<<<1, 1>>>(alloc#119 (freed), 0, 0, 0)",
]


def dump(folder, *options):
    return folder.cutrace("dump", *options).stdout


def ids(folder, *options):
    return [json.loads(line)["id"] for line in dump(folder, "--json", *options).splitlines()]


@for_each(["cudaLaunch*", "cuLaunch*"])
def test_launch_reads_like_its_source(folder, names):
    folder.fixture("samples/parameters")
    assert re.findall(r"Launch\w+\((.*)\) = ", dump(folder, "-n", names)) == LAUNCHES


def test_verbose_keeps_the_recorded_arguments_too(folder):
    folder.fixture("samples/parameters")
    text = dump(folder, "-v")
    assert re.findall(r"launch: (.*)", text) == LAUNCHES and "kernelParams=[61, fdff, ffffffff" in text


def test_parameters_in_one_buffer(folder):
    folder.fixture("samples/parameters")
    packed = "6100fdffffffffff000efad5feffffff0000000000000010cdcccc3d0000000000000000000004c00100003e"
    folder.sql(
        "UPDATE arguments SET json = json_set(json, '$.kernelParams', null, '$.extra', ?)"
        " WHERE id = (SELECT arguments FROM call_log WHERE id = 130)",
        packed,
    )
    assert LAUNCHES[0] in dump(folder, "-c", "129")


NAMED = {
    "bad-index-in-one-launch": "gather_row<<<1, 256>>>(alloc#123, alloc#119, alloc#127, 683)",
    "assert-in-hand-built-graph": "cudaGraphAddKernelNode(check_range<<<1, 1>>>(alloc#119): pGraphNode=",
    "graphs": "scale<<<1, 32, 0, stream#119>>>(alloc#127, alloc#127, 2)) = 0  (captured)  graphs.cu:15",
    "grid-not-multiple-of-cluster": "decay<<<27, 128>>>(alloc#123, 3400), clusterDim={x=4, y=1, z=1}) = 912",
    "samples/triton-fault": "gather_rows<<<3, 128>>>(tensor#1:float32[1000, 100], tensor#6:int64[3], tensor#7:",
    "samples/training-step": "vectorized_elementwise_kernel<...><<<1, 128>>>(800, FillFunctor{0}, "
    "array{tensor#8:float32[8, 100]})) = 0  training-step.py:16  aten::gather_backward (backward)",
    "samples/hung-job": "<alloc#125>, value=0, count=1024, stream=0x55e8741b48a0<stream#135>) = 0",
}


@for_each(NAMED)
def test_objects_are_named(folder, name):
    folder.fixture(name)
    assert NAMED[name] in dump(folder)


def test_template_is_whole_only_if_verbose(folder):
    folder.fixture("samples/training-step")
    whole = "at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>, std::array<char*, 1ul> ><<<"
    assert whole in dump(folder, "-v") and "at::native" not in dump(folder)


def test_queries_and_polls_are_folded(folder):
    folder.fixture("samples/hung-job")
    lines = dump(folder).splitlines()
    assert lines[1] == "2       [1] (117 queries up to call 118)  hung-job.cu:39" and len(lines) == 52
    assert "= 600 cudaErrorNotReady  (682 polls up to call 1527, in 13.738 s)  hung-job.cu:21" in lines[-2]
    assert lines[-1].endswith("<in flight>")
    everything = [row[0] for row in folder.sql("SELECT id FROM calls ORDER BY id")]
    assert [int(id) for id in re.findall(r"^\d+", dump(folder, "-v"), re.MULTILINE)] == everything == ids(folder)


@for_each(["threads", "ranks-none-0", "samples/training-step", "variant-plain"])
def test_folds_lose_no_call(folder, name):
    folder.fixture(name)
    lines = [line for line in dump(folder, "--outermost").splitlines() if line[0].isdigit()]
    counts = [re.search(r"\((\d+) (polls|queries) up to", line) for line in lines]
    assert sum(int(count[1]) if count else 1 for count in counts) == folder.json("info")["calls"]
    shown = [int(line.split()[0]) for line in lines]
    work = folder.sql("SELECT id FROM launches UNION SELECT id FROM copies")
    assert any(counts) and shown == sorted(shown) and {row[0] for row in work} <= set(shown)


FILTERS = {
    "-k fill": [135],
    "-k tiles::fill": [135],
    "-k *fill<double,?16>": [135],
    "-k poin*,fill": [132, 135],
    "-k _Z8pointersPfPKfS_PvPi": [132],
    "-n cudaLaunch* -x unmangled -x numbers": [132, 135],
    "-c 119- -x cuLibrary*,*Launch*,*Synchronize": [119, 123, 125, 144, 147],
    "--last 3": [147, 149, 151],
    "--last 2 -k numbers,pointers": [132, 142],
    "--stream stream#125": [125, 132, 135, 140],
    "--stream 125": [125, 132, 135, 140],
    "--stream 0x5633fa542ae0": [125, 132, 135, 140],
    "--stream 0": [129, 138, 142, 149],
    "--address alloc#123": [123, 132],
    "--address 0x7fd5cfe00400": [119, 132, 135, 138, 140, 147, 149],
    f"--address {0x7FD5D4800008}": [123, 132],
    "--address alloc#119+16 --stream 0": [138, 149],
    "--line parameters.cu:30": [123],
    "--line /elsewhere/parameters.cu:40-41": [142, 144],
    "--line 43": [147],
}


@for_each(FILTERS)
def test_filter(folder, options):
    folder.fixture("samples/parameters")
    assert ids(folder, "--outermost", *options.split()) == FILTERS[options]


def test_nested_calls_go_with_their_outermost_one(folder):
    folder.fixture("samples/parameters")
    assert ids(folder, "--last", "2") == [149, 150, 151, 152]
    assert ids(folder, "-c", "145-", "-x", "cudaFree,cuCtx*") == [145, 149, 150, 151]
    assert ids(folder, "--address", "alloc#123", "-n", "cuLaunchKernel") == [133]


def test_filters_know_tensors_and_callers(folder):
    folder.fixture("samples/training-step")
    assert ids(folder, "--outermost", "--address", "tensor#3") == [138, 148, 163]
    assert ids(folder, "--outermost", "-n", "*Launch*", "-c", "-160", "--line", "training-step.py:21") == [
        144,
        148,
        152,
    ]


def test_no_match_is_said(folder):
    folder.fixture("samples/parameters")
    for options, words in {
        "-k MANGLED": "no kernel matches 'MANGLED'. The trace has unmangled\n",
        "-k gemm": "The trace has numbers, pointers, tiles::fill<double, 16>, unmangled\n",
        "-c 9000": "no call matches; the ids in trace.db go up to 152",
        "--line other.cu --last 1 --json": "no call matches",
    }.items():
        result = folder.cutrace("dump", *options.split())
        assert not result.stdout and words in result.stderr, result.stderr
    assert not folder.cutrace("dump", "-k", "fill").stderr
    for option, value in (("--stream", "main"), ("--address", "alloc#"), ("--address", "-4"), ("--line", "a.cu:x")):
        assert f"{option} needs" in folder.cutrace("dump", option, value, status=2).stderr
