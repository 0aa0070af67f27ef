"""The path from a call of NCCL to the trace, and on to a replay, with the fake NCCL."""

import subprocess

from harness import TESTS, Folder, for_each
from offline.test_record import fake, wait_until
from stand_in import run_export, use_stand_in, worker_calls
from two_ranks import line_of

RANK = TESTS / "fake/rank.c"


def command(folder, *options, mode, steps=3, rank=0, trace="trace.db"):
    fake(folder)
    environment = ("env", f"RANK={rank}", "WORLD_SIZE=2")
    return (*environment, folder.executable, "record", "-o", trace, *options, folder.built("rank"), mode, steps)


def record(folder, *options, status=0, **keywords):
    return folder.run(*command(folder, *options, **keywords), status=status)


def stand_in(folder, trace="trace.db"):
    other = Folder(folder.path, folder.executable, folder.build)
    use_stand_in(other, trace, code="")
    return other


@for_each(["plain", "nccl-first", "looks-up", "non-blocking"])
def test_rank_replays_alone(folder, mode):
    folder.environment.update({"FAKE_NON_BLOCKING": "1"} if mode == "non-blocking" else {})
    assert record(folder, "--collectives", mode=mode).stdout == "2\n4\n6\n"
    rows = folder.sql("SELECT rank, size, sequence, operation, count, type, reduction, finished, line FROM collectives")
    assert rows == [
        (rank, 2, step, "ncclAllReduce", 1024, "uint32", reduction, 1, line_of(RANK, f"reduces {comment}"))
        for step in (1, 2, 3)
        for rank, reduction, comment in [(0, "sum", "alone"), (1, "max", "in a group")]
    ]
    assert not folder.sql("SELECT * FROM copies WHERE api GLOB 'nccl*'")
    replayer = stand_in(folder)
    replay = replayer.json("replay")
    assert (replay["verdict"], replay["readbacks"]["equal"]) == ("exact", 3), replay
    assert not [line for line in worker_calls(replayer) if "cuLaunchKernel" in line or "cuIpc" in line]
    assert run_export(replayer)[1].returncode == 0


def test_collectives_are_shown(folder):
    record(folder, mode="plain", rank=1)
    dump = folder.cutrace("dump").stdout
    assert "rank=1, size=2, sequence=3, state=finished, count=1024, type=uint32, reduction=sum" in dump
    assert all("(NCCL's own)" in line for line in dump.splitlines() if "cuLaunchKernel" in line or "cuIpc" in line)
    assert "rank      1 of 2, with 6 collectives\n" in folder.cutrace("info").stdout
    summary = folder.export()["summary"]
    (tally,) = summary["collectives"]
    assert (tally["operation"], tally["finished"], tally["bytes_received"]) == ("ncclAllReduce", 6, 6 * 4096)
    assert summary["bytes"]["host_to_device"] == 0 and summary["by_kernel"][0]["calls"] == 6
    assert (summary["processes"][0]["rank"], summary["processes"][0]["ranks"]) == (1, 2)


@for_each(["replay", "check", "trim --from 18 -o late.db", "export -o repro.c"])
def test_refusal_names_the_flag(folder, words):
    assert "Record with --collectives" in record(folder, mode="plain").stderr
    refusal = stand_in(folder).cutrace(*words.split(), status=3)
    assert "Record with --collectives" in refusal.stdout + refusal.stderr


def test_nan_in_memory_that_only_a_collective_types(folder):
    record(folder, "--collectives", mode="overflows", steps=1)
    assert not stand_in(folder).json("check", "--for", "nan")["findings"]
    folder.sql("UPDATE collective_log SET type = 7")
    (found,) = stand_in(folder).json("check", "--for", "nan", status=1)["findings"]
    assert (found["kind"], found["location"]["line"]) == ("nan-from-collective", line_of(RANK, "reduces in a group"))
    assert "values of 2 ranks" in found["message"] and "look at the other ranks" in found["fix"], found


@for_each(["replay", "check", "bisect --error 700", "trim --from {} -o late.db", "peek --call {}"])
def test_kernel_of_a_static_nccl_is_never_launched(folder, words):
    folder.fixture("linked-list")
    folder.sql("UPDATE kernels SET name = 'ncclDevKernel_AllReduce_Sum_f32_RING_LL()'")
    ((last,),) = folder.sql("SELECT max(id) FROM calls WHERE api = 'cudaMemcpy'")
    use_stand_in(folder, code="")
    refusal = folder.cutrace(*words.format(last).split(), status=3)
    assert "it is an NCCL kernel" in refusal.stdout + refusal.stderr
    assert not (folder / "calls.log").exists() or "cuLaunchKernel" not in (folder / "calls.log").read_text()


def test_no_data_is_bad_usage(folder):
    assert "--no-data forbids" in record(folder, "--collectives", "--no-data", mode="plain", status=125).stderr


def test_path_that_is_not_seen(folder):
    assert "lacks collectives" in record(folder, "--collectives", mode="looks-up-early").stderr
    folder.sql("UPDATE kernels SET name = 'ncclDevKernel_AllReduce()'")
    assert "it is an NCCL kernel" in stand_in(folder).cutrace("replay", status=3).stderr


def test_failure_of_nccl_counts_if_it_is_passed_on(folder):
    record(folder, mode="plain")
    assert folder.json("explain", "--check")["failure"] is None
    folder.environment["FAKE_NO_MEMORY"] = "1"
    record(folder, mode="plain", status=1)
    assert folder.json("explain")["failure"]["error"] == "CUDA_ERROR_OUT_OF_MEMORY"


def test_abort_is_no_finish(folder):
    record(folder, "--collectives", mode="aborts", status=1)
    assert folder.sql("SELECT state, finished FROM collectives ORDER BY call DESC LIMIT 1") == [("aborted", 0)]
    assert "never finished in the recording" in stand_in(folder).cutrace("replay", status=3).stdout


def test_rejected_call(folder):
    record(folder, mode="is-rejected", status=1)
    found = folder.json("explain", "--check", status=1)
    assert found["kind"] == "collective-rejected" and "with ncclInvalidArgument" in found["details"][0], found
    assert found["failure"]["location"]["line"] == line_of(RANK, "has the wrong type")


@for_each(["plain", "nccl-first"])
def test_job_that_still_hangs(folder, mode):
    record(folder, mode=mode, rank=1, trace="1.db")
    with folder.start(*command(folder, mode="waits", trace="0.db"), stdin=subprocess.PIPE) as waiting:
        while waiting.stdout.readline() != "waiting\n":
            assert waiting.poll() is None
        wait_until(lambda: folder.json("explain", "0.db")["kind"] == "collective-unfinished")
        assert "limit: no trace was given of rank 1" in folder.cutrace("explain", "0.db").stdout
        found = folder.json("explain", "--check", "0.db", "1.db", status=1)
        waiting.communicate("\n")
    assert (found["kind"], found["ranks"]["blamed"], found["ranks"]["waited"]) == ("rank-missing", [1], [0]), found
    assert [call["location"]["line"] for call in found["related"]] == [line_of(RANK, "never finishes")]


def test_ranks_in_one_trace(folder):
    fake(folder)
    script = 'RANK=1 "$0" plain 3; RANK=0 "$0" is-rejected 3'
    folder.cutrace("record", "sh", "-c", script, folder.built("rank"), status=1)
    found = folder.json("explain")
    assert (found["kind"], found["ranks"]["blamed"], found["failure"]["process"]) == ("collective-rejected", [0], 2)
    assert folder.json("explain", "--process", "1")["failure"] is None


def test_window_and_trim(folder):
    record(folder, "--collectives", "--window", "20ms", mode="plain", steps=600, trace="0.db")
    record(folder, "--collectives", mode="plain", steps=600, rank=1, trace="1.db")
    ((first, last),) = folder.sql("SELECT min(sequence), max(sequence) FROM collectives", trace="0.db")
    assert 1 < first < last == 600
    stand_in(folder, "1.db").cutrace("trim", "1.db", "--from", 3000, "-o", "late.db")
    for trace in "0.db", "late.db":
        assert stand_in(folder, trace).json("replay", trace)["verdict"] == "exact"
    for other in "1.db", "late.db":
        ranks = folder.json("explain", "--check", "0.db", other)["ranks"]
        assert ranks["parted"] is None and 0 < ranks["matched"] < 1200, ranks
