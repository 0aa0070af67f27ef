"""The user's frames and the open NVTX ranges of an explanation."""

from offline.test_replay import start


def places(frames):
    return [(frame["function"], frame["line"]) for frame in frames]


def test_python(folder):
    folder.fixture("samples/training-step-spoilt")
    found = folder.json("explain")
    assert places(found["traceback"]) == [("train_step", 26), ("main", 38), ("<module>", 41)], found
    assert (found["traceback"][0]["source"], found["ranges"]) == ("value = loss.item()", ["step 3", "backward"])
    text = folder.cutrace("explain").stdout
    assert text.splitlines()[1:3] == ["  at train_step, training-step.py:26", "  in NVTX range step 3/backward"]
    assert "innermost first:\n    train_step, training-step.py:26  value = loss.item()\n    main, " in text, text
    folder.sql("UPDATE frames SET source = NULL")
    assert places(folder.json("explain")["traceback"]) == places(found["traceback"])


def test_native(folder):
    folder.fixture("copy-after-destructor-free")
    assert folder.cutrace("explain").stdout.endswith(
        "    main, copy-after-destructor-free.cu:42  samples.download(host.data());\n"
    )
    for _ in range(2):
        assert places(folder.json("explain")["traceback"]) == [("Samples::download", 19), ("main", 42)]
        folder.sql("UPDATE frames SET source = NULL")


def test_stubs_and_library_frames_are_left_out(folder):
    folder.fixture("shared-size-kept-from-first-call")
    assert places(folder.json("explain")["traceback"]) == [("sum", 18), ("main", 28)]
    folder.fixture("race-between-threads")
    assert places(folder.json("explain")["traceback"]) == [("work", 24)]
    assert "traceback" not in folder.cutrace("explain").stdout


def test_ranges_of_the_backward_pass(folder):
    folder.fixture("samples/training-step-spoilt")
    assert folder.json("explain", "--call", 234)["ranges"] == ["step 3", "backward"]
    add = "INSERT INTO ranges (process, tid, kind, domain, name, start) VALUES (1, ?, ?, ?, ?, 6521460443)"
    folder.sql(add, 5, "pushed", "", "loader")
    folder.sql(add, 5, "started", "io", "epoch")
    folder.sql(add, 907, "pushed", "", "hook")
    folder.sql(add, 907, "mark", "", "mark")
    assert folder.json("explain", "--call", 234)["ranges"] == ["step 3", "backward", "io:epoch", "hook"]
    assert folder.json("explain")["ranges"] == ["step 3", "backward", "io:epoch"]
    folder.sql("UPDATE threads SET name = 'worker' WHERE tid = 907")
    assert folder.json("explain", "--call", 234)["ranges"] == ["io:epoch", "hook"]


def test_ranges_of_nccl_are_left_out(folder):
    folder.fixture("ranks-bad-index-1")
    assert folder.sql("SELECT name FROM nvtx WHERE duration_ns IS NULL") and folder.json("explain")["ranges"] == []


def test_text_stays_text(folder):
    folder.fixture("samples/training-step-spoilt")
    folder.sql("UPDATE ranges SET name = ?", "\x1b[2J%s")
    folder.sql("UPDATE frames SET source = ? WHERE source NOT NULL", "\x1b[2J%n")
    assert "\x1b" not in folder.cutrace("explain").stdout + folder.cutrace("explain", "--stacks").stdout
    assert folder.json("explain")["ranges"] == ["\x1b[2J%s"] * 2


def test_whole_stacks(folder):
    folder.fixture("copy-after-destructor-free")
    found = folder.json("explain", "--stacks")
    text = folder.cutrace("explain", "--stacks").stdout
    assert len(found["related"]) == 2 and "stack" not in folder.json("explain")
    for call, frames in [(found["failure"], found["stack"]), *((each, each["stack"]) for each in found["related"])]:
        recorded = folder.sql("SELECT function, module FROM backtraces WHERE call = ? ORDER BY depth", call["id"])
        assert [(frame["function"], frame["module"]) for frame in frames] == recorded
        assert f"  stack of call {call['id']}, innermost first:\n    libcuda.so.1+0x" in text, text


def test_ranks(folder):
    for rank in range(2):
        folder.fixture(f"ranks-sleeps-{rank}", f"{rank}.db")
    found = folder.json("explain", "0.db", "1.db")
    assert found["failure"]["trace"] == "1.db" and places(found["traceback"]) == [("take_step", 146), ("main", 177)]


def test_bisect(folder):
    start(folder, "copy-after-destructor-free", reject="cuMemcpyDtoH* 1")
    assert places(folder.json("bisect")["traceback"]) == [("Samples::download", 19), ("main", 42)]
    assert "  traceback of call 137, innermost first:\n" in folder.cutrace("bisect").stdout
