"""Two NCCL ranks on one GPU: what is recorded, where they parted, and the replay of one alone."""

import re
import sys

from harness import TESTS, Case, for_each, quick, require_imports
from two_ranks import LONGEST_RUN, LOOPBACK, PROGRAM, Ranks, compile_program, find_nccl, free_port, line_of

DDP = TESTS / "ranks/ddp_train.py"
WITH_DATA = ["--collectives"]


def script(name):
    path = TESTS / f"ranks/{name}.py"
    require_imports(Case(path))
    return sys.executable, path


def record_like_untraced(folder, *command, options=WITH_DATA):
    untraced = Ranks(folder, *command).finish()
    assert Ranks(folder, *command, options=options).finish() == untraced and all(untraced)
    found = folder.json("explain", "--check", "0.db", "1.db")
    assert found["failure"] is None and found["ranks"]["parted"] is None and found["ranks"]["matched"], found
    assert not found["warnings"], found


def assert_exact(folder, trace, readbacks=1):
    replay = folder.json("replay", trace)
    assert replay["verdict"] == "exact" and replay["readbacks"]["equal"] >= readbacks, replay
    assert replay["readbacks"]["different"] == replay["readbacks"]["unchecked"] == 0, replay


def operations(folder, trace):
    assert folder.sql("SELECT DISTINCT finished FROM collectives", trace=trace) == [(1,)]
    return {name for (name,) in folder.sql("SELECT operation FROM collectives", trace=trace)}


def lines(found):
    return [call["location"] and call["location"]["line"] for call in [found["failure"], *found["related"]]]


def test_data_parallel(folder):
    record_like_untraced(folder, *script("ddp_train"), "none")
    assert_exact(folder, "1.db", 12)
    line = line_of(DDP, "skipped-reduce parts the ranks here")
    query = "SELECT DISTINCT operation, rank, size, count, type, reduction FROM collectives WHERE line = ?"
    assert folder.sql(query, line, trace="1.db") == [("ncclAllReduce", 1, 2, 1, "float32", "sum")]
    gradients = "SELECT DISTINCT file FROM collectives WHERE operation = 'ncclAllReduce' AND count > 1"
    assert folder.sql(gradients, trace="1.db") == [(DDP.name,)]
    assert not folder.json("check", "1.db")["findings"]
    ((middle,),) = folder.sql("SELECT call FROM collectives WHERE line = ? LIMIT 1 OFFSET 5", line, trace="1.db")
    folder.cutrace("trim", "1.db", "--from", middle, "-o", "late.db")
    assert_exact(folder, "late.db", 6)


def test_bad_label(folder):
    folder.may_fault()
    Ranks(folder, *script("ddp_train"), "bad-label", options=WITH_DATA).stop_at_hang()
    line = line_of(DDP, "bad-label fails here")
    found = folder.json("bisect", "1.db")
    assert lines(found)[0] == line and re.search(r"\b10\b.*element \[17\]", found["message"]), found
    found = folder.json("explain", "--check", "0.db", "1.db", status=1)
    assert (found["trace"], found["ranks"]["blamed"], found["ranks"]["waited"]) == ("1.db", [1], [0]), found
    assert "Rank 1 failed. Rank 0 only waited." in folder.cutrace("explain", "0.db", "1.db").stdout
    assert folder.json("reduce", "1.db", "-o", "small.db")["calls_after"] <= 25
    folder.assert_c_program_fails("small.db", 710)


def test_skipped_reduce(folder):
    with Ranks(folder, *script("ddp_train"), "skipped-reduce", options=[]) as ranks:
        ranks.await_hang()
        live = folder.json("explain", "0.db", "1.db")
    for found in live, folder.json("explain", "0.db", "1.db"):
        assert found["kind"] == "ranks-out-of-step", found
        assert line_of(DDP, "skipped-reduce parts the ranks here") in lines(found), found
    assert "Record with --collectives" in folder.cutrace("replay", "1.db", status=3).stderr


def test_sharded(folder):
    record_like_untraced(folder, *script("sharded"))
    assert {"ncclAllGather", "ncclReduceScatter"} <= operations(folder, "0.db")
    assert_exact(folder, "0.db", 6)


def test_pipeline(folder):
    record_like_untraced(folder, *script("pipeline"))
    assert {"ncclSend", "ncclRecv"} <= operations(folder, "0.db")
    for trace in "0.db", "1.db":
        assert_exact(folder, trace, 7)


def torchrun(folder, *words):
    where = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    folder.environment.update(setting.split("=") for setting in LOOPBACK)
    return sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *where, *words


@for_each(["blocking", "non-blocking"])
def test_one_trace_of_torchrun(folder, mode):
    folder.environment.update({"TORCH_NCCL_USE_COMM_NONBLOCKING": "1"} if mode == "non-blocking" else {})
    folder.cutrace("record", "--collectives", *torchrun(folder, script("mixed")[1]), timeout=LONGEST_RUN)
    found = folder.json("explain", "--check")
    assert found["ranks"]["parted"] is None and found["ranks"]["matched"] >= 20, found
    assert folder.sql("SELECT count(DISTINCT communicator), min(finished) FROM collectives") == [
        (2 if mode == "blocking" else 1, 1)
    ]
    processes = [process for process in folder.json("info")["processes"] if process["ranks"]]
    assert sorted(process["rank"] for process in processes) == [0, 1]
    for process in processes:
        assert folder.json("replay", "--process", process["id"])["verdict"] == "exact"


def test_nan_under_torchrun(folder):
    recorder = (folder.executable, "record", "--collectives", "-o", "%q{RANK}.db")
    folder.run(*torchrun(folder, "--no-python", *recorder, *script("mixed"), "nan"), timeout=LONGEST_RUN)
    first = folder.json("check", "--for", "nan", "0.db", status=1)["findings"][0]
    assert (first["kind"], first["api"]) == ("nan-from-collective", "ncclAllReduce"), first
    first = folder.json("check", "--for", "nan", "1.db", status=1)["findings"][0]
    assert (first["kind"], first["location"]["line"]) == ("nan-computed", line_of(script("mixed")[1], "divides")), first


def test_loaded_late(folder):
    folder.environment["LD_LIBRARY_PATH"] = f"{find_nccl() / 'lib'}:{folder.environment.get('LD_LIBRARY_PATH', '')}"
    record_like_untraced(folder, *script("loaded_late"))
    assert operations(folder, "1.db") == {"ncclAllReduce"}
    assert_exact(folder, "1.db", 3)


@for_each(["none", "non-blocking", "nccl-first"], quick=["none"])
def test_every_operation(folder, mode):
    record_like_untraced(folder, compile_program(folder), mode)
    assert len(operations(folder, "0.db")) >= 7
    for trace in "0.db", "1.db":
        assert_exact(folder, trace, 9)
    if mode == "none":
        assert not folder.json("check", "1.db")["findings"]
        folder.cutrace("export", "1.db", "-o", "repro.c")
        folder.nvcc("repro.c", "-o", "repro")
        folder.run("./repro")


def test_gpu_times_leave_out_the_tracer(folder):
    Ranks(folder, compile_program(folder), "none", options=[*WITH_DATA, "--gpu-times"]).finish()
    assert folder.sql("SELECT * FROM gpu_times WHERE kernel GLOB 'nccl*' AND call", trace="1.db")
    assert not folder.sql("SELECT * FROM gpu_times WHERE call IS NULL", trace="1.db")


def test_window(folder):
    Ranks(folder, *script("ddp_train"), "none", options=[*WITH_DATA, "--window", "1ms"]).finish()
    assert folder.json("info", "1.db")["processes"][0]["dropped"]
    replay = folder.json("replay", "1.db")
    assert replay["matched"] and not replay["readbacks"]["different"], replay
    assert folder.json("explain", "0.db", "1.db")["failure"] is None


def test_nan_is_blamed_where_it_began(folder):
    Ranks(folder, compile_program(folder), "nan", options=WITH_DATA).finish()
    for trace, kind, comment in ("0.db", "nan-from-collective", "sums"), ("1.db", "nan-computed", "divides"):
        first = folder.json("check", "--for", "nan", trace, status=1)["findings"][0]
        assert (first["kind"], first["location"]["line"]) == (kind, line_of(PROGRAM, comment)), first
        assert ("look at the other ranks" in first["fix"]) == (trace == "0.db")


@quick
def test_bad_index_is_followed_to_its_rank(folder):
    program = compile_program(folder)
    folder.may_fault(programs=2)
    Ranks(folder, program, "bad-index", options=WITH_DATA).stop_at_hang()
    found = folder.json("bisect", "1.db")
    assert found["kind"] == "fault-from-collective" and "came from rank 0" in found["message"], found
    assert lines(found)[:2] == [line_of(PROGRAM, "looks up"), line_of(PROGRAM, "gathers indices")], found
    found = folder.json("bisect", "0.db")
    assert line_of(PROGRAM, "numbers") in lines(found) and "other ranks" not in found["fix"], found


def test_graph_is_refused_by_name(folder):
    record_like_untraced(folder, compile_program(folder), "graph")
    assert folder.sql("SELECT state FROM collectives ORDER BY call DESC LIMIT 1", trace="1.db") == [("captured",)]
    assert "collective inside a CUDA graph" in folder.cutrace("replay", "1.db", status=3).stderr


@for_each(["leaves", "deadlock"])
def test_hang(folder, mode):
    kind, comment = {"leaves": ("rank-missing", "sums"), "deadlock": ("ranks-deadlocked", "receives first")}[mode]
    Ranks(folder, compile_program(folder), mode, options=[]).stop_at_hang(kind if mode == "deadlock" else None)
    found = folder.json("explain", "--check", "0.db", "1.db", status=1)
    assert found["kind"] == kind and line_of(PROGRAM, comment) in lines(found), found
