"""How a fault is measured, on the stand-in GPU: the logic of the searches, and nothing about CUDA."""

import ast
import re
import struct

from harness import case_named, for_each, require
from offline.test_record import fake
from stand_in import logged, use_stand_in


def fills(parameter, count, word):
    return f"fills {parameter} {count << 32 | word}"


# A program, what its kernels do on the stand-in, and what the explanation says besides the marks.
CODE = {
    "faults/scratch-overrun-spoils-offsets": (
        f"weigh {fills(0, 1024, 1 << 30)}\nplace indexes 0 1",
        "just past the end of an allocation of 1024 bytes.* With that write undone.*at least 4096 bytes",
    ),
    "faults/index-passed-on-by-copy-and-kernel": (
        "widen widens 0 1\nscatter indexes64 0 1",
        r"thread block 156, thread 64\. The index is 2000000000, element 40000 .* copied by .* from 0 to 65535",
    ),
    "faults/index-in-managed-memory": ("read_rows indexes 0 1", "written by the host, before read_rows"),
    "faults/staging-reused-before-upload": ("first_cells follows 1", "The pointer is 0x400.* held at the call"),
    "faults/recursion-overflows-stack": ("evaluate recurses 2 100", r"about 20000\..*StackSize, 21504\)"),
    "faults/shared-size-kept-from-first-call": ("stage_and_sum stages 2", "launch it with 32768 bytes"),
    "faults/offset-wraps-in-32-bits": (f"mark_rows offsets 0 {-(1 << 31)}", "2147483648 into -2147483648"),
    "faults/loop-runs-past-buffer": (f"scale offsets 1 {(64 << 20) + 8}", "8 bytes past the end of the nearest"),
    "cases/month-trips-device-assert": ("total_by_month asserts 2 12", r"thread: \[11,0,0\].* had read 12, element 11"),
}


def start(folder, name, code, **script):
    folder.fixture(name)
    use_stand_in(folder, code=code, **script)


@for_each(name.replace("/", ":") for name in CODE)
def test_cause(folder, name):
    place, name = name.split(":")
    code, pattern = CODE[f"{place}/{name}"]
    start(folder, name, code)
    found = folder.json("bisect")
    case = case_named(name, place)
    case.check(found)
    assert not set(case.lines("HARMLESS")) & {case.place_of(call) for call in found["related"]}, found
    assert re.search(pattern, f"{found['message']} {found['fix']}"), found


# The second trial watches the launch, and the third replaces its bad value.
@for_each(["2:719", "3:hang"])
def test_one_disturbed_trial_costs_no_answer(folder, how):
    name = "index-passed-on-by-copy-and-kernel"
    code, pattern = CODE[f"faults/{name}"]
    start(folder, name, code)
    undisturbed = folder.json("bisect")
    trial, result = how.split(":")
    start(folder, name, code, reject=f"cuLaunchKernel {result}", after="blockDimX", only_run=trial)
    found = folder.json("bisect", "--trial-time-limit", 10)
    assert re.search(pattern, f"{found['message']} {found['fix']}") and found["trials"] > undisturbed["trials"], found
    assert found["experiments"] == undisturbed["experiments"], found


def test_one_pass_and_one_more_trial_find_the_launch(folder):
    start(folder, "negative-index-after-device-copy", f"read_row offsets 1 {-3 << 34}")
    found = folder.json("bisect")
    assert found["trials"] == 2 and "The index is -3, in parameter 2." in found["message"], found
    assert not [call for call in found["related"] if call["api"] == "cudaMemcpy"], found


def test_value_that_nothing_wrote(folder):
    # The stand-in's memory starts as zeros, which as pointers are null.
    start(folder, "index-never-set", "pick follows 2")
    folder.sql("DELETE FROM call_log WHERE api IN (SELECT id FROM apis WHERE name LIKE '%Memset%')")
    folder.sql("UPDATE arguments SET json = replace(json, 'blockDimX\":64', 'blockDimX\":32')")
    folder.sql("UPDATE kernels SET name = replace(name, 'int const*', 'long const*')")
    found = folder.json("bisect")
    case_named("index-never-set", "faults").check(found, facts=False)
    assert "It is left over: nothing has written there" in found["message"], found


def test_value_from_another_thread_is_a_guess(folder):
    # The faulting thread's own value is nearly the index too, and the fault goes if their buffer is cleared.
    start(folder, "scratch-overrun-spoils-offsets", "lay_out descends 0 1500000000\nplace shares 0 1")
    found = folder.json("bisect")
    assert "fits an index of 1500000000, a value that another thread" in found["message"], found
    assert "The index is" not in found["message"], found
    assert [call["role"] for call in found["related"]] == ["allocated"], found


def test_free_under_a_launch_that_is_not_seen_running(folder):
    # The stand-in calls host functions at once, so every marked launch seems to have finished.
    folder.fixture("pool-memory-freed-under-kernel")
    use_stand_in(folder, fault="700 accumulate outlives")
    found = folder.json("bisect")
    case_named("pool-memory-freed-under-kernel", "faults").check(found)
    assert any(line.startswith("limit: none of the 2 pending launches") for line in found["details"]), found


def test_reduce_keeps_the_work_that_holds_a_launch_back(folder):
    folder.fixture("pool-memory-freed-under-kernel")
    use_stand_in(folder, fault="700 accumulate outlives")
    folder.json("reduce", "-o", "small.db")
    assert folder.sql("SELECT line FROM launches", trace="small.db") == [(26,), (27,)]


def test_endless_recursion(folder):
    start(folder, "recursion-overflows-stack", "evaluate recurses 2 330")
    found = folder.json("bisect")
    assert found["fix"] == "look for a recursion that never ends", found
    assert found["experiments"] == [{"change": "with a larger stack", "code": 700}], found


def test_doctor_warns_of_gpu_code_that_is_newer_than_the_driver(folder):
    folder.fixture("bad-index-in-one-launch")
    for version, status in {"11080": "warning", "99000": "ok"}.items():
        use_stand_in(folder, code="", driver_version=version)
        checks = {check["check"]: check for check in folder.json("doctor", status=None)["checks"]}
        assert checks["sanitizer"]["status"] == status, checks
        assert ("the driver runs only CUDA 11" in checks["sanitizer"]["message"]) == (status == "warning"), checks


def test_without_the_sanitizer_api_the_cause_is_a_guess(folder):
    start(folder, "scratch-overrun-spoils-offsets", CODE["faults/scratch-overrun-spoils-offsets"][0])
    folder.environment["CUTRACE_SANITIZER"] = "absent.so"
    found = folder.json("bisect")
    assert "perhaps an index" in found["message"] and "weigh" not in found["message"], found
    assert any("were not watched, as NVIDIA's Sanitizer API was not found" in line for line in found["details"]), found
    checks = {check["check"]: check for check in folder.json("doctor", status=None)["checks"]}
    assert checks["sanitizer"]["status"] == "warning" and "CUTRACE_SANITIZER" in checks["sanitizer"]["fix"], checks


def test_codes_of_one_wild_access_are_one_fault(folder):
    start(folder, "scratch-overrun-spoils-offsets", CODE["faults/scratch-overrun-spoils-offsets"][0])
    assert folder.json("explain")["failure"]["code"] == 717
    assert "reproduced: " in folder.cutrace("replay").stdout


@for_each(["", "whole_graphs"])
def test_kernel_in_a_graph(folder, script):
    folder.fixture("assert-in-hand-built-graph")
    use_stand_in(folder, fault="710 check_range", **{script: "1"} if script else {})
    found = folder.json("bisect")
    assert found["message"].startswith("check_range, a kernel in this graph,"), found
    assert any("cannot be run node by node" in line for line in found["details"]) == bool(script), found


def peek(folder, kernel, *options, **expectations):
    ((launch,),) = folder.sql("SELECT id FROM launches WHERE kernel LIKE ?", f"{kernel}(%")
    return folder.cutrace("peek", "--call", launch, *options, **expectations)


def read_npy(path):
    data = path.read_bytes()
    (length,) = struct.unpack("<H", data[8:10])
    assert data[:8] == b"\x93NUMPY\1\0" and (10 + length) % 64 == 0
    return ast.literal_eval(data[10 : 10 + length].decode()), data[10 + length :]


def test_peek_shows_values_and_writers(folder):
    name = "faults/index-passed-on-by-copy-and-kernel"
    start(folder, name.split("/")[1], CODE[name][0])
    before = peek(folder, "widen").stdout
    assert "int32[65536]: 0, 0, 0, 0, 0, 0, 0, 0, ...\n  minimum 0, maximum 2000000000\n" in before, before
    assert "no call was seen to change it" in before and "cudaMemcpyDeviceToDevice), at main" in before, before
    after = peek(folder, "widen", "--after", "--parameter", "0", "-o", "wide.npy").stdout
    assert "int64[65536]" in after and "cudaLaunchKernel(widen)" in after, after
    header, data = read_npy(folder / "wide.npy")
    assert header == {"descr": "<i8", "fortran_order": False, "shape": (65536,)}
    assert struct.unpack_from("<q", data, 8 * 40000) == (2000000000,) and len(data) == 8 * 65536
    assert (folder / "wide.npy").stat().st_mode & 0o77 == 0
    assert "memory is lost" in peek(folder, "scatter", "--after", status=3).stderr


@for_each(["bfloat16", "torch.float8_e4m3fn", "float8_e5m2", "HALF"])
def test_peek_decodes_small_floats(folder, name):
    start(folder, "scratch-overrun-spoils-offsets", f"lay_out {fills(0, 1024, 0x7F7CC038)}")
    ((launch,),) = folder.sql("SELECT id FROM launches WHERE kernel LIKE 'weigh%'")
    ((address,),) = folder.sql("SELECT address FROM allocations ORDER BY id LIMIT 1 OFFSET 1")
    (found,) = folder.json("peek", "--call", launch, "--address", address, "--as", name, "-o", "a.npy")["buffers"]
    expected = {
        "bfloat16": [-2.875, 252 * 2.0**120],
        "torch.float8_e4m3fn": [1, -2, 384, "nan"],
        "float8_e5m2": [0.5, -2, "inf", "nan"],
        "HALF": [-2.109375, "nan"],
    }[name]
    assert found["values"][: len(expected)] == expected and found["writer"]["kernel"].startswith("lay_out"), found
    assert found["nans"] == 1024 * ("nan" in expected), found
    header, data = read_npy(folder / "a.npy")
    assert header["descr"] == ("<f2" if name == "HALF" else "<f4")
    assert struct.unpack_from("<e" if name == "HALF" else "<f", data) == (expected[0],)


def test_peek_refuses_bad_input(folder):
    start(folder, "scratch-overrun-spoils-offsets", "")
    for options, message in (
        (["--parameter", "7"], "parameter 7 of call"),
        (["--parameter", "x"], "needs a decimal or 0x number"),
        (["--address", "0x10"], "lies in no CUDA memory"),
        (["--as", "float31"], "Choose one of bool, int8"),
        (["-o", "both.npy"], "saves one buffer, and there are 2"),
        (["--parameter", "0", "-o", "trace.db"], "is the trace itself"),
    ):
        assert message in peek(folder, "place", *options, status=2).stderr
    assert "needs --call" in folder.cutrace("peek", status=2).stderr
    assert "is given no buffer" in folder.cutrace("peek", "--call", 1, status=2).stderr


def test_replacement_refuses_bad_input(folder):
    start(folder, "scratch-overrun-spoils-offsets", "")
    (folder / "empty.cubin").touch()
    for value, message in (
        ("weigh", "needs NAME=FILE"),
        ("weigh=absent.cubin", "cannot read absent.cubin"),
        ("eigh=empty.cubin", "has no kernel 'eigh'"),
        ("weigh=empty.cubin", "cannot load empty.cubin"),
    ):
        for command in ("replay", "bisect"):
            assert message in folder.cutrace(command, "--replace-kernel", value, status=2).stderr
    assert not [line for line in logged(folder) if "weigh" in line and "cuLaunchKernel" in line]


KERNELS = """extern "C" __global__ void first(int *p) {
    atomicAdd(p + threadIdx.x, 1);
}
__device__ inline void helper(int *p) {
    p[5] = 7;
}
extern "C" __global__ void second(int *p) {
    atomicAdd(p + threadIdx.x, 3);
    helper(p);
}
"""


def test_lines_of_a_cubin(folder):
    require("nvcc")
    (folder / "k.cu").write_text(KERNELS)

    def lines(function, *options):
        folder.run("nvcc", "-cubin", "-arch=sm_90", *options, "k.cu")
        return set(folder.run(folder.built("lines"), "k.cubin", function, 256).stdout.split())

    assert lines("first", "-lineinfo") == {"k.cu:1", "k.cu:2", "k.cu:3"}
    assert lines("second", "-lineinfo") == {"k.cu:5", "k.cu:7", "k.cu:8", "k.cu:10"}
    assert not lines("first")


def test_blocks_are_recorded_with_their_tensors(folder):
    fake(folder)
    result = folder.cutrace("record", folder.built("torch"))
    assert folder.sql("SELECT bytes, type, shape, strides, stream, freed_after - made_after FROM blocks") == [
        (24, "float32", "[2, 3]", None, "0x50", 1),
        (840, "float32", "[2, 3, 5, 7]", "[105, 1, 21, 3]", "0x50", None),
        (20, None, None, None, "0x50", None),
        (100, None, None, None, "0x50", None),
    ]
    assert "blocks that lie in no recorded allocation" in result.stderr, result.stderr


def test_build_that_cannot_be_hooked(folder):
    require("strip")
    fake(folder)
    folder.run("strip", folder.built("libc10_cuda.so"), "-o", "libc10_cuda.so")
    folder.environment["LD_LIBRARY_PATH"] = f"{folder.path}:{folder.environment['LD_LIBRARY_PATH']}"
    assert "going on with allocations alone" in folder.cutrace("record", folder.built("torch")).stderr
    assert not folder.sql("SELECT * FROM blocks") and len(folder.sql("SELECT * FROM allocations")) == 1


def test_repeated_trials_skip_the_calls_before_any_work(folder):
    start(folder, "negative-index-after-device-copy", f"read_row offsets 1 {-3 << 34}")
    [(first_work,)] = folder.sql("SELECT min(id) FROM calls WHERE api LIKE 'cudaMem%' OR api = 'cudaLaunchKernel'")
    prefixes = {int(call) for call in re.findall(r"up to call (\d+)", folder.cutrace("bisect", "--repeat", 2).stderr)}
    assert len([call for call in prefixes if call < first_work]) <= 1, (prefixes, first_work)
