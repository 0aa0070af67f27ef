"""cutrace check, on programs that go wrong silently and on healthy ones."""

import re
import sys

from harness import TESTS, Case, case_named, cases, for_each, require_imports

OPERATOR_PARTS = 8


def command_of(folder, case):
    if case.path.suffix != ".py":
        return [folder.compile(case.path, "-lineinfo")]
    require_imports(case)
    return [sys.executable, case.path]


def assert_healthy(folder, *options):
    # Its proofs take many replays, and beside other tests each can take 15 times as long.
    result = folder.json("check", *options, status=None, timeout=600)
    assert not result["findings"], result
    return result["launches"]


@for_each(cases("silent"), quick=("stencil-reads-past-end",))
def test_silent(folder, case):
    command, check = command_of(folder, case), case.mark("check")
    options = ["--for", check] if check == "determinism" else []
    folder.cutrace("record", *command, status=None)
    findings = folder.json("check", *options, status=1)["findings"]
    own = [finding for finding in findings[:3] if finding["check"] == check]
    assert own and own[0]["fix"], findings
    case.kind = own[0]["kind"]
    case.check({**own[0], "failure": own[0]})

    assert "ok" in folder.cutrace("record", *command, "mended").stdout.replace("lucky", "ok")
    launches = assert_healthy(folder, *options)
    assert launches["checked"] > launches["unchecked"], launches


@for_each([*cases("programs"), *cases("healthy"), *(case for case in cases("workloads") if not case.expect)])
def test_healthy(folder, case):
    folder.cutrace("record", *command_of(folder, case))
    launches = assert_healthy(folder)
    if str(case) == "triton_tma":  # one of its two kernels copies with tensor maps, which the patches do not see
        assert launches == {"checked": 1, "unchecked": 1}, launches
    elif folder.sql("SELECT count(*) FROM launches")[0][0]:
        assert launches["checked"] > launches["unchecked"], launches


@for_each(range(OPERATOR_PARTS))
def test_operators(folder, part):
    output = folder.cutrace("record", *command_of(folder, Case(TESTS / "gpu/operators.py")), part, OPERATOR_PARTS)
    assert int(output.stdout.split()[0]) >= 40, output
    launches = assert_healthy(folder)
    assert launches["checked"] > 5 * launches["unchecked"], launches


@for_each(cases("mutations"))
def test_unmutated(folder, case):
    folder.cutrace("record", *command_of(folder, case))
    assert assert_healthy(folder)["checked"]


@for_each(cases("mutations"))
def test_mutations(folder, case):
    marks = {
        (mark[1], number): mark[2]
        for number, line in enumerate(case.text.splitlines(), 1)
        if (mark := re.search(r" FINDS (\w+) (\S+)", line))
    }
    folder.may_fault()
    folder.cutrace("record", *command_of(folder, case), "all")
    result = folder.json("check", status=1)
    found = {(finding["check"], case.place_of(finding)): finding["message"] for finding in result["findings"]}
    missed = [name for place, name in marks.items() if place not in found]
    unmarked = {place: message for place, message in found.items() if place[1] not in {line for _, line in marks}}
    print(f"{case}: found {len(marks) - len(missed)} of {len(marks)} mutations; missed {missed}")
    assert len(missed) <= len(marks) // 10 and not unmarked, (missed, unmarked, result["not_checked"])


def test_overrun_becomes_a_small_program(folder):
    folder.cutrace("record", *command_of(folder, case_named("last-tile-overruns-neighbour", "silent")))
    whole = folder.json("check", status=1)["findings"][0]
    assert re.search(r"wrote 512 bytes past the end of a float32\[1152\] .* at \S+\.py:\d+, thread", whole["message"])
    assert folder.json("reduce", "--finding", 1, "-o", "small.db")["calls_after"] <= 20
    assert folder.json("check", "small.db", status=1)["findings"][0]["fingerprint"] == whole["fingerprint"]
    folder.cutrace("export", "small.db", "--finding", 1, "--format", "c", "-o", "repro.c")
    folder.nvcc("repro.c", "-o", "repro")
    assert folder.run("./repro", status=1).stdout.startswith("failed: it changed 5")


def test_nothing_is_checked_without_the_sanitizer(folder):
    folder.record_case("stencil-reads-past-end", "silent")
    folder.environment["CUTRACE_SANITIZER"] = "absent.so"
    assert re.search("^nothing could be checked.*Sanitizer API", folder.cutrace("check", status=3).stdout)
