"""Integers that spell an address are no pointers, in the traces of tests/samples/integers.cu."""

import re
import struct

from stand_in import use_stand_in

MOVED = 0x2003 << 32  # where a replay puts the registered buffer
COUNT = 16384
ROWS = [4 + 4 * row for row in range(16)]


def test_replay_patches_only_the_pointers(folder):
    folder.fixture("samples/integers")
    use_stand_in(folder)
    [(launch,)] = folder.sql("SELECT min(id) FROM launches")
    folder.cutrace("peek", "--call", launch, "--parameter", 2, "--as", "int32", "-o", "upload.npy")
    layout = struct.Struct(f"{COUNT}i" + "Q16x" * len(ROWS))
    found = layout.unpack((folder / "upload.npy").read_bytes()[-layout.size :])
    assert found[:COUNT] == tuple(range(COUNT))
    assert [pointer - MOVED for pointer in found[COUNT:]] == ROWS


def test_export_sets_only_the_pointers(folder):
    folder.fixture("samples/integers")
    program = folder.cutrace("export", "--format", "c").stdout
    assert [int(offset) for offset in re.findall(r"set_pointer\(.*\(host1 \+ (\d+)\)", program)] == ROWS


def test_runs_at_two_addresses_are_equal(folder):
    folder.fixture("samples/integers", "a.db")
    folder.fixture("samples/integers-elsewhere", "b.db")
    assert folder.json("diff", "a.db", "b.db")["difference"] is None
