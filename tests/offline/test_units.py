"""The C unit tests, the generator, and the docs that are held to the source."""

import re

from harness import TESTS, Skip
from offline.test_install import commands_of

ROOT = TESTS.parent


def test_c(folder):
    assert "PASSED" in folder.run(folder.built("units")).stderr


def test_notes_match_the_headers_and_the_docs(folder):
    toolkit = folder.built("../../toolkit/include")
    if "CUDA_VERSION 13000" not in (toolkit / "cuda.h").read_text():
        raise Skip("the notes are held to CUDA 13.0")
    generate = ["/usr/bin/python3", "-B", ROOT / "schema/api/generator/generate.py"]
    folder.run(
        *generate, "--strict", "--coverage", "coverage.md", ROOT / "schema/api/api.txt", "table.c", "cc", f"-I{toolkit}"
    )
    assert (folder / "coverage.md").read_text() == (ROOT / "docs/coverage.md").read_text()


def test_every_rule_has_a_line_in_the_docs(folder):
    folder.built("units")
    patterns = "analysis/explain/**/*.c", "replay/search/**/*.c", "tools/cutrace/formats/ranks.c"
    source = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    in_source = set(re.findall(r'"([a-z]+(?:-[a-z]+)+)"', source)) | {"unknown"}
    in_source -= {
        "cutrace-output",
        "cutrace-peek",
        "cutrace-races",
        "per-thread",
        "read-only",
        "results-only",
        "start-up",
    }
    rules = re.findall(r"^\| `([a-z-]+)`", (ROOT / "docs/rules.md").read_text(), re.MULTILINE)
    findings = re.findall(r"`([a-z]+(?:-[a-z]+)+)`", (ROOT / "docs/checks.md").read_text())
    assert in_source == {*rules, *findings}


def test_every_option_is_in_the_docs(folder):
    manual = (ROOT / "docs/commands.md").read_text()
    for command in commands_of(folder):
        for option in re.findall(r"^  .{3} (--[\w-]+)", folder.cutrace(command, "--help").stdout, re.MULTILINE):
            assert option in manual, (command, option)
