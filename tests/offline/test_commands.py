"""dump, info, export, the SQL views, and bad usage."""

import json

import json_schema
from harness import TESTS, Skip, case_named, for_each, has_gpu, require

FIXTURES = sorted(path.name.removesuffix(".db.gz") for path in (TESTS / "fixtures").glob("*.db.gz"))
REFUSED = {"own-ipc-handle-opened", "ipc-memory-freed-before-opening"}
BEYOND_REPLAY = REFUSED | {"launch-with-too-few-arguments"}


@for_each(FIXTURES)
def test_every_fixture_opens_whole(folder, name):
    folder.fixture(name)
    info = folder.json("info")
    exported = folder.export()
    assert info["complete"] and info.items() <= exported["summary"].items() and exported["version"] == 1
    # A build for CUDA 12 cannot issue the variants that came with 13.
    assert info["replayable"] == (name not in REFUSED) or "CUDA 12" in folder.cutrace("--version").stdout
    assert len(exported["calls"]) == info["calls"] == len(folder.cutrace("export", "-f", "jsonl").stdout.splitlines())
    everything = [call["id"] for outer in exported["calls"] for call in (outer, *outer["nested"])]
    assert sorted(everything) == [row[0] for row in folder.sql("SELECT id FROM calls ORDER BY id")]
    assert len(folder.cutrace("dump", "--json").stdout.splitlines()) == len(everything)
    assert not folder.sql("SELECT path FROM frames WHERE path LIKE '/%'")


@for_each(FIXTURES)
def test_c_program_compiles(folder, name):
    folder.fixture(name)
    folder.cutrace("export", "--format", "c", "-o", "repro.c")
    include = folder.built("../../toolkit/include")
    folder.run("cc", "-fsyntax-only", "-Wall", "-Werror", "-isystem", include, "repro.c")
    assert "cutrace" not in (folder / "repro.c").read_text()


def test_lines_fit_the_schema(folder):
    json_schema.require()
    folder.fixture("size-overflows-int")
    for name, command in {
        "row": "export -f jsonl --nested",
        "flatRow": "export -f jsonl --flat",
        "dump": "dump --json",
    }.items():
        rows = [
            json_schema.hold(name, json.loads(line)) for line in folder.cutrace(*command.split()).stdout.splitlines()
        ]
        assert [row["api"] for row in rows if row["code"]][0] == "cudaMalloc"
    for wrong in ({**rows[0], "id": "1"}, {**rows[0], "undocumented": 1}):
        assert json_schema.errors("dump", wrong)


def test_c_program_is_readable(folder):
    folder.fixture("copy-past-allocation")
    program = folder.cutrace("export", "--format", "c").stdout
    assert (
        "    CHECK(cuMemAlloc(&buffer_4, 4));\n" in program
        and ": CHECK(cuMemcpyDtoH(totals, out, sizeof totals));" in program
    )
    assert "(void *[]){&(uint64_t){buffer_2}, &(uint64_t){buffer_3}, &(uint64_t){buffer_4}}" in program
    folder.cutrace("export", "--format", "c", "-o", "repro.c")
    assert [path.stat().st_size for path in folder.path.glob("repro-*.bin")] == [100000]


def test_dump_shows_and_filters(folder):
    folder.fixture("copy-after-destructor-free")
    launch = folder.cutrace("dump", "--name", "cuLaunchKernel", "-v").stdout
    assert "fill_ramp(Samples, float const*)" in launch and "kernelParams=[" in launch and "dc050000" in launch
    failed = folder.cutrace("dump", "--failed", "--outermost").stdout.splitlines()
    assert len(failed) == 2 and "count=6000, kind=cudaMemcpyDeviceToHost) = 1 cudaErrorInvalidValue" in failed[0]
    assert [line.split()[0] for line in folder.cutrace("dump", "--calls", "2-4").stdout.splitlines()] == ["2", "3", "4"]
    assert "> Samples::download, copy-after-destructor-free.cu:" in folder.cutrace("dump", "-f", "--stacks").stdout
    assert folder.cutrace("dump", "--thread", "9").stdout == folder.cutrace("dump", "-f", "-n", "none").stdout == ""
    assert folder.run("sh", "-c", f"'{folder.executable}' dump | head -1").stdout.startswith(
        "1       cuInit(Flags=0) = 0"
    )


def test_large_integers_and_addresses_are_strings(folder):
    folder.fixture("size-overflows-int")
    calls = json.loads(folder.cutrace("export").stdout)["calls"]
    sizes = [(call["args"]["size"], call["args"]["devPtr"][:2]) for call in calls if call["api"] == "cudaMalloc"]
    assert sizes == [(96000, "0x"), (96000, "0x"), ("18446744071718584320", "?")]


def test_views_in_the_stock_shell(folder):
    require("sqlite3")
    case = case_named("graph-holds-stale-pointer")
    folder.fixture(case)
    line = next(number for number, text in enumerate(case.text.splitlines(), 1) if "cudaMemcpyAsync" in text)
    copy = f"67108864|device to device|{case.path.name}|{line}"
    answers = {
        "SELECT bytes, direction, file, line FROM copies WHERE bytes > 1000000": copy,
        "SELECT kernel FROM launches": "count_step(int*)\nage_entries(int*)",
        "SELECT bytes FROM allocations WHERE freed_by IS NOT NULL": "67108864",
        "SELECT error, log LIKE '%700%' FROM failures": "cudaErrorIllegalAddress|1",
        "SELECT count(*) FROM backtraces WHERE call = 1 AND function = 'main'": "1",
    }
    for query, answer in answers.items():
        assert folder.run("sqlite3", "trace.db", query).stdout.strip() == answer


def test_text_from_a_trace_stays_text(folder):
    folder.fixture("grid-y-too-large")
    nasty = 'k\x1b[2J"*/\n#error no ??/\\'
    folder.sql("UPDATE kernels SET name = ?", nasty)
    folder.sql("UPDATE frames SET source = ?, function = CAST(x'ff' AS TEXT) WHERE source IS NOT NULL", nasty)
    assert folder.json("explain")["failure"]["kernel"] == nasty
    assert "\x1b" not in folder.cutrace("explain").stdout + folder.cutrace("dump", "-vs").stdout
    folder.cutrace("export", "--format", "c", "-o", "repro.c")
    folder.run(
        "cc",
        "-fsyntax-only",
        "-trigraphs",
        "-Wall",
        "-Werror",
        "-isystem",
        folder.built("../../toolkit/include"),
        "repro.c",
    )


USAGE = {
    "": "usage: cutrace",
    "explian": "not a command. Did you mean 'cutrace explain'?",
    "rec": "Did you mean 'cutrace record'?",
    "./app": "Did you mean 'cutrace record'?",
    "version": "Did you mean 'cutrace --version'?",
    "xylophone": "not a command. See 'cutrace --help'",
    "diff trace.db": "takes two traces",
    "diff trace.db none.db": "cannot open none.db",
    "doctor trace.db": "takes no operand",
    "export --summary -f html": "goes with json or jsonl",
    "dump --calls 9-3": "a range such as",
    "dump --wat": "--wat is not an option",
    "dump a.db b.db": "takes one trace",
    "explain --call 999": "has no call 999",
    "explain --process 7": "has no process 7",
    "export --format xml": "takes json",
    "export -o trace.db": "is the trace itself",
    "export -o missing/out.json": "cannot write missing/out.json",
    "export -o /dev/full": "No space left",
    "reduce": "needs -o FILE",
    "reduce -o trace.db": "is the trace itself",
    "bisect --error WRONG": "is not a CUDA error",
    "replay --until 999": "has no call 999",
    "replay --set ByteCount=4": "CALL.ARGUMENT=VALUE",
    "replay --set 16.count=4": "It has: dstHost, srcDevice, ByteCount",
    "replay --set 16.ByteCount=many": "not a decimal",
    "replay --set 11.dptr=0": "is an output",
    "replay --set 14.gridDimX=5000000000": "too large",
    "replay --set 14.kernelParams=1": "has parts",
}


def test_bad_usage(folder):
    folder.fixture("copy-past-allocation")
    before = (folder / "trace.db").read_bytes()
    for arguments, message in USAGE.items():
        assert message in folder.cutrace(*arguments.split(), status=2).stderr, arguments
    assert (folder / "trace.db").read_bytes() == before


def test_replay_without_a_gpu(folder):
    if has_gpu():
        raise Skip("this machine has a GPU")
    folder.fixture("copy-past-allocation")
    for command in (["replay"], ["replay", "--set", "16.ByteCount=4"], ["bisect"], ["reduce", "-o", "small.db"]):
        assert "needs a GPU" in folder.cutrace(*command, status=3).stderr
    assert "driver" in folder.cutrace("record", "true", status=125).stderr


def test_call_that_needs_a_peer_is_refused_at_once(folder):
    folder.fixture("linked-list")
    folder.sql(
        "UPDATE apis SET name = 'cuIpcOpenMemHandle', variant = 'cuIpcOpenMemHandle_v2' WHERE name = 'cuMemAlloc'"
    )
    assert not folder.json("info")["replayable"] and "cuIpcOpenMemHandle: it needs" in folder.cutrace("info").stdout
    result = folder.json("replay", status=3)
    assert not result["matched"] and "another process" in result["unsupported"][0]["reason"]
    folder.fixture("linked-list")
    folder.sql("UPDATE kernels SET name = 'ncclDevKernel_AllReduce_Sum_f32_RING_LL()'")
    assert "NCCL" in folder.cutrace("replay", status=3).stderr
