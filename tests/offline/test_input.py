"""Options as people type them, and the files that export must leave alone."""

import importlib
import os
import stat

from harness import for_each
from offline.test_record import fake
from stand_in import use_stand_in


@for_each(["page.html html", "PAGE.HTM html", "repro.c c", "rows.jsonl jsonl", "out.txt json", "a.c/out json"])
def test_format_follows_the_name(folder, words):
    name, kind = words.split()
    folder.fixture("double-free")
    (folder / name).parent.mkdir(exist_ok=True)
    folder.cutrace("export", "-o", name)
    inferred = (folder / name).read_text()
    folder.cutrace("export", "-o", name, "-f", kind)
    assert inferred == (folder / name).read_text()


def test_named_format_beats_the_ending(folder):
    folder.fixture("double-free")
    folder.cutrace("export", "-o", "page.html", "-f", "json")
    assert (folder / "page.html").read_text().startswith('{"version"')


def test_files_that_existed_become_private(folder):
    folder.fixture("linked-list")
    folder.cutrace("export", "-f", "c", "-o", "repro.c")
    written = {path: path.read_bytes() for path in folder.path.glob("repro*")}
    assert len(written) > 1
    for path, contents in written.items():
        path.write_bytes(contents + b"longer")
        path.chmod(0o644)
    folder.cutrace("export", "-f", "c", "-o", "repro.c")
    for path, contents in written.items():
        assert stat.S_IMODE(path.stat().st_mode) == 0o600 and path.read_bytes() == contents, path


@for_each(["b.db", "b.db -f json", "soft.json", "hard.html", "a.db", "own-soft.json", "own-hard.db -f sqlite"])
def test_export_overwrites_no_trace(folder, words):
    folder.fixture("double-free", "a.db")
    folder.fixture("copy-past-allocation", "b.db")
    os.symlink("b.db", folder / "soft.json")
    os.link(folder / "b.db", folder / "hard.html")
    os.symlink("a.db", folder / "own-soft.json")
    os.link(folder / "a.db", folder / "own-hard.db")
    before = {path: path.read_bytes() for path in folder.path.iterdir()}
    refusal = folder.cutrace("export", "a.db", "-o", *words.split(), status=2).stderr
    assert "is a trace" in refusal or "is the trace itself" in refusal, refusal
    assert before == {path: path.read_bytes() for path in folder.path.iterdir()}


@for_each(["gzip", "bz2", "lzma"])
def test_export_overwrites_no_compressed_trace(folder, module):
    folder.fixture("double-free")
    packed = importlib.import_module(module).compress((folder / "trace.db").read_bytes())
    (folder / "sent").write_bytes(packed)
    assert "may be a trace" in folder.cutrace("export", "-o", "sent", status=2).stderr
    assert (folder / "sent").read_bytes() == packed


def test_data_beside_a_program_overwrites_no_trace(folder):
    folder.fixture("linked-list")
    folder.cutrace("export", "-f", "c", "-o", "repro.c")
    data = next(folder.path.glob("repro-*.bin"))
    folder.fixture("double-free", data.name)
    assert f"{data.name} is a trace" in folder.cutrace("export", "-f", "c", "-o", "repro.c", status=2).stderr
    assert folder.json("explain", data.name)["kind"] == "double-free"


def test_copy_keeps_the_trace_that_was_there(folder):
    folder.fixture("double-free")
    folder.cutrace("export", "-o", "b.db")
    folder.fixture("memset-of-null")
    folder.cutrace("export", "-f", "sqlite", "-o", "b.db")
    assert [folder.json("explain", name)["kind"] for name in ("b.db", "b.db.old")] == ["null-pointer", "double-free"]


def test_sizes(folder):
    """The least that record takes, 4M, shows which number was read."""
    fake(folder)
    for size in ("1.5G", "500mb", "500 MB", "1GiB", "4.0m", "4096kib", ".004 g", "4194304b"):
        folder.cutrace("record", "--max-size", size, "true")
    for size in ("3.99M", "4095 kb", ".0039GiB", "4194303"):
        assert "4M" in folder.cutrace("record", "--max-size", size, "true", status=125).stderr, size


def test_bad_sizes(folder):
    for size in ("", "G", ".", "0M", "-5M", "1.5.2G", "1e9", "0x500000", "inf", "5 X", "5Mx", "5000000iB"):
        assert "needs a size" in folder.cutrace("record", "--max-size", size, "true", status=125).stderr, size


def test_error_in_any_letter_case(folder):
    folder.fixture("copy-past-allocation")
    use_stand_in(folder)
    expected = folder.json("bisect", "--error", "CUDA_ERROR_INVALID_VALUE")
    assert expected["failure"]["code"] == 1
    for name in ("cuda_error_invalid_value", "CudaErrorInvalidValue"):
        assert folder.json("bisect", "--error", name)["failure"] == expected["failure"]
