"""Where the ranks of a job parted, from traces of two NCCL ranks that were recorded on a GPU."""

import json
import shutil

from harness import for_each
from stand_in import use_stand_in, worker_calls
from two_ranks import PROGRAM, line_of

PAIR = ("0.db", "1.db")
SECOND = 10**9
PENDING, CAPTURED = 0, 4
BROADCAST = 3


def unpack(folder, mode):
    for rank in range(2):
        folder.fixture(f"ranks-{mode}-{rank}", f"{rank}.db")


def explain(folder, *traces, status=1):
    return folder.json("explain", "--check", *(traces or PAIR), status=status)


def sides(found, key="parted"):
    return [(side["ranks"], side["conduct"], side["call"]["location"]["line"]) for side in found["ranks"][key]["sides"]]


def line(comment):
    return line_of(PROGRAM, comment)


def of_all(sequence):
    """The condition for a collective of the first communicator, in SQL."""
    return f"communicator = 1 AND kind < 8 AND sequence = {sequence}"


def multiply(folder, size, odd):
    """Makes a job of that size, in which the `odd` ranks are like rank 1, and the others like rank 0."""
    for trace in PAIR:
        folder.sql("DELETE FROM call_log WHERE api IN (SELECT id FROM apis WHERE class = 'nccl')", trace=trace)
        folder.sql("DELETE FROM arguments WHERE id NOT IN (SELECT coalesce(arguments, 0) FROM call_log)", trace=trace)
        folder.sql("DELETE FROM stack_frames", trace=trace)
        folder.run("sqlite3", trace, "PRAGMA page_size = 1024; VACUUM")
    for rank in range(size):
        shutil.copy(folder / PAIR[rank in odd], folder / f"r{rank}.db")
        folder.sql("UPDATE communicators SET rank = ?, size = ?", rank, size, trace=f"r{rank}.db")
    return [f"r{rank}.db" for rank in range(size)]


def test_healthy_job(folder):
    unpack(folder, "none")
    found = explain(folder, status=0)
    assert found["failure"] is None and found["ranks"]["parted"] is None and found["ranks"]["matched"] == 16, found
    assert explain(folder, "1.db", status=0)["ranks"] is None
    query = "SELECT DISTINCT communicator FROM collectives ORDER BY call"
    assert (
        folder.sql(query, trace="0.db") == folder.sql(query, trace="1.db") and len(folder.sql(query, trace="0.db")) == 2
    )
    rows = folder.sql("SELECT operation, rank, root, peer FROM collectives ORDER BY call DESC LIMIT 3", trace="0.db")
    assert rows == [("ncclBroadcast", 1, 0, None), ("ncclRecv", 0, None, 1), ("ncclSend", 0, None, 1)]


def test_view_and_json_agree(folder):
    unpack(folder, "none")
    for number in range(13):
        folder.sql("UPDATE collective_log SET type = ?1, reduction = ?1, state = ?1 % 6", number, trace="0.db")
        calls = map(json.loads, folder.cutrace("dump", "0.db", "--json", "-n", "ncclReduce").stdout.splitlines())
        shown = [tuple(call["args"][key] for key in ("communicator", "type", "reduction", "state")) for call in calls]
        query = "SELECT communicator, type, reduction, state FROM collectives WHERE operation = 'ncclReduce'"
        assert shown and folder.sql(query, trace="0.db") == shown


def test_replay_drops_all_of_nccl(folder):
    unpack(folder, "none")
    use_stand_in(folder, "1.db")
    assert not folder.json("replay", "1.db", status=None)["unsupported"]
    names = [call.split()[1] for call in worker_calls(folder)]
    assert sum(name.startswith("cuLaunchKernel") for name in names) == 5
    assert sum(name.startswith("cuMemcpyHtoDAsync") for name in names) == len(
        folder.sql("SELECT * FROM collectives JOIN payloads USING (call)", trace="1.db")
    )


def test_bad_value_is_followed_to_its_sender(folder):
    unpack(folder, "bad-index")
    for trace, kind in ("1.db", "fault-from-collective"), ("0.db", "fault-assert"):
        use_stand_in(folder, trace, code=f"number fills 0 {6 << 32 | 5000}\nlook_up asserts 1 1024")
        found = folder.json("bisect", trace)
        assert found["kind"] == kind and ("came from rank 0" in found["message"]) == (trace == "1.db"), found


def test_skipped_collective(folder):
    unpack(folder, "skips")
    for traces in PAIR, PAIR[::-1]:
        found = explain(folder, *traces)
        assert (found["kind"], found["ranks"]["parted"]["sequence"]) == ("ranks-out-of-step", 5), found
        assert sides(found) == [([0], "issued", line("sums")), ([1], "issued", line("again"))]
        assert [conduct for _, conduct, _ in sides(found, "stopped")] == ["missing", "waited"]
        assert not found["ranks"]["blamed"] and (found["failure"]["trace"], found["related"][0]["trace"]) == PAIR


def test_other_count(folder):
    unpack(folder, "count")
    text = folder.cutrace("explain", *PAIR).stdout
    assert "rank 0 waited in ncclAllReduce(1024 float32, sum)" in text and "rank 1 waited in ncclAllReduce(512" in text
    assert explain(folder)["kind"] == "ranks-differ"


@for_each(["type = 2", "reduction = 2", "kind = 1", "count = 7"])
def test_other_arguments_in_a_job_that_finished(folder, change):
    unpack(folder, "none")
    folder.sql(f"UPDATE collective_log SET {change} WHERE {of_all(3)} OR {of_all(5)}", trace="1.db")
    found = explain(folder)
    assert (found["kind"], found["ranks"]["parted"]["sequence"]) == ("ranks-differ", 3), found


def test_receive_of_another_size(folder):
    unpack(folder, "none")
    folder.sql("UPDATE collective_log SET count = 9 WHERE kind = 9", trace="1.db")
    assert "send 1 from 0 to 1" in explain(folder)["message"]


@for_each(["leaves", "sleeps", "never-joins"])
def test_missing_rank(folder, mode):
    unpack(folder, mode)
    found = explain(folder)
    assert (found["kind"], found["ranks"]["blamed"], found["ranks"]["waited"]) == ("rank-missing", [1], [0]), found
    assert sides(found)[1] == ([0], "waited", line("joins" if mode == "never-joins" else "sums"))


def test_pending_collective_is_no_success(folder):
    unpack(folder, "leaves")
    ((call,),) = folder.sql("SELECT min(call) FROM collectives WHERE NOT finished", trace="0.db")
    assert "its state is 'pending'" in folder.cutrace("explain", "0.db", "--check", "--call", call, status=3).stdout


def test_deadlock(folder):
    unpack(folder, "deadlock")
    found = explain(folder)
    assert found["kind"] == "ranks-deadlocked" and not found["ranks"]["blamed"], found
    assert {place for _, _, place in sides(found)} == {line("receives first")}
    assert sides(explain(folder, "0.db", status=0)) == [([0], "waited", line("receives first"))]


def test_rank_that_failed(folder):
    unpack(folder, "bad-index")
    folder.sql("UPDATE call_log SET code = 0 WHERE code = 710", trace="0.db")
    for trace in PAIR:
        folder.sql(f"UPDATE collective_log SET state = {PENDING} WHERE {of_all(7)}", trace=trace)
    found = explain(folder)
    assert (found["trace"], found["failure"]["code"], found["ranks"]["blamed"]) == ("1.db", 710, [1]), found
    assert (found["related"][-1]["role"], found["related"][-1]["rank"]) == ("waited", 0)


def test_failure_that_a_rank_got_over_is_not_blamed(folder):
    unpack(folder, "leaves")
    folder.sql(
        "UPDATE call_log SET code = 1 WHERE id = (SELECT max(id) FROM calls WHERE api = 'cudaMemsetAsync')",
        trace="0.db",
    )
    assert explain(folder, "0.db")["failure"]["code"] == 1
    assert explain(folder)["ranks"]["blamed"] == [1]


def test_clocks_do_not_count(folder):
    unpack(folder, "leaves")
    before = explain(folder)
    folder.sql("UPDATE meta SET value = value + 86400 * 1000000000 WHERE key = 'started'", trace="1.db")
    assert explain(folder) == before


def test_ranks_stopped_together_have_not_parted(folder):
    unpack(folder, "leaves")
    folder.sql("UPDATE meta SET key = 'signal', value = 15 WHERE key = 'exit status'", trace="1.db")
    folder.sql("UPDATE ranks SET end = 2", trace="1.db")
    folder.sql(f"UPDATE collective_log SET end = start WHERE state = {PENDING}", trace="0.db")
    ranks = folder.json("explain", *PAIR)["ranks"]
    assert not ranks["parted"]["certain"] and not ranks["blamed"] and "may have parted" in ranks["message"], ranks


def test_shorter_trace_is_no_missing_rank(folder):
    unpack(folder, "none")
    folder.sql(
        "DELETE FROM collective_log WHERE call > (SELECT call FROM collectives WHERE sequence = 4)", trace="1.db"
    )
    folder.sql("UPDATE meta SET value = 0 WHERE key = 'complete'", trace="1.db")
    assert explain(folder, status=3)["ranks"]["parted"] is None


def test_broadcast_that_no_rank_received(folder):
    unpack(folder, "none")
    folder.sql(f"DELETE FROM collective_log WHERE kind = {BROADCAST} AND communicator = 2", trace="0.db")
    found = explain(folder)
    assert (found["kind"], found["ranks"]["blamed"]) == ("rank-missing", [0]), found


def test_lines_alone(folder):
    unpack(folder, "none")
    stack = f"(SELECT stack FROM collective_log WHERE {of_all('{}')})"
    folder.sql("UPDATE frames SET line = 999 WHERE line = ?", line("sums"), trace="1.db")
    found = explain(folder, status=0)
    assert sides(found) == [([0], "issued", line("sums")), ([1], "issued", 999)] and found["failure"] is None
    unpack(folder, "none")
    folder.sql(f"UPDATE collective_log SET stack = {stack.format(2)} WHERE {of_all(3)}", trace="1.db")
    folder.sql(f"UPDATE collective_log SET stack = {stack.format(1)} WHERE {of_all(4)}", trace="1.db")
    found = explain(folder)
    assert (found["kind"], found["ranks"]["parted"]["sequence"]) == ("ranks-out-of-step", 3), found


def test_graph_on_one_rank_only(folder):
    unpack(folder, "skips")
    folder.sql(f"UPDATE collective_log SET state = {CAPTURED} WHERE {of_all(2)}", trace="1.db")
    assert "captured a collective into a graph" in folder.cutrace("explain", *PAIR).stdout


def test_traces_that_do_not_belong(folder):
    unpack(folder, "sleeps")
    assert "several traces have rank 0" in folder.cutrace("explain", *PAIR, "0.db").stdout
    folder.fixture("ranks-none-1", "1.db")
    found = explain(folder)
    assert found["kind"] == "collective-unfinished" and "of another run" in found["details"][-1], found


def test_large_job(folder):
    unpack(folder, "count")
    traces = multiply(folder, 1024, odd={700, 701})
    given = [*traces[:5], *traces[8:]]
    (folder / traces[9]).write_text("not a trace")
    result = folder.run("sh", "-c", 'ulimit -n 64; exec "$@"', "-", folder.executable, "explain", *given, status=2)
    assert "Ranks 700-701 went another way than most." in result.stdout and "r9.db" in result.stderr
    assert "ranks 0-4, 8, 10-699, 702-1023 waited in ncclAllReduce(1024 float32" in result.stdout
    report, *pictures = result.stdout.split("\n\n")
    assert "no trace was given of ranks 5-7, 9" in report and len(report.splitlines()) < 8
    assert [picture.split()[5] for picture in pictures] == ["r700.db", "r0.db"], pictures


def test_timeline_aligns_ranks(folder):
    unpack(folder, "none")
    folder.sql("UPDATE meta SET value = value + 3600 * 1000000000 WHERE key = 'started'", trace="1.db")
    folder.sql("UPDATE collective_log SET start = start + ?1, end = end + ?1", 5 * SECOND, trace="1.db")
    for trace in PAIR:
        folder.sql("UPDATE processes SET pid = 7", trace=trace)
    result = folder.cutrace("export", "--format", "perfetto", *PAIR)
    events = json.loads(result.stdout)["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert [name[:7] for name in names.values()] == ["rank 0:", "rank 1:"] and not result.stderr
    ends = {}
    for event in events:
        if event["cat"] == "collective" and event["name"].startswith("ncclAllReduce"):
            ends.setdefault(event["name"], []).append(event["ts"] + event["dur"])
    assert len(ends) == 6 and sorted(abs(first - second) for first, second in ends.values())[3] < 20_000, ends
    folder.fixture("linked-list", "1.db")
    assert "the clocks of their hosts" in folder.cutrace("export", "--format", "perfetto", *PAIR).stderr
    assert "the trace itself" in folder.cutrace("export", "-f", "perfetto", *PAIR, "-o", "1.db", status=2).stderr


@for_each(["communicator = 9", "kind = 99", "state = -1", "sequence = 0"])
def test_damaged_collective(folder, change):
    unpack(folder, "none")
    folder.sql(f"UPDATE collective_log SET {change} WHERE {of_all(2)}", trace="0.db")
    for command in "explain", "info", "dump":
        assert "is damaged" in folder.cutrace(command, "0.db", status=2).stderr
