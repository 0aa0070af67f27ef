"""Traces come from strangers: what is not a sound trace is refused, and reading changes nothing."""

import os
import random

from harness import for_each

READERS = (
    ["explain"],
    ["info"],
    ["dump", "-vs"],
    *(["export", "-f", name] for name in ("json", "perfetto", "html", "c")),
)
DAMAGE = {
    "newer": ("PRAGMA user_version = 99", "Upgrade cutrace"),
    "foreign": ("PRAGMA application_id = 0", "is not a cutrace trace"),
    "table-missing": ("DROP TABLE call_log", "is damaged"),
    "own-parent": ("UPDATE call_log SET parent = id", "impossible values"),
    "unknown-api": ("UPDATE call_log SET api = 999", "impossible values"),
    "bad-json": ("UPDATE arguments SET json = '{'", "unreadable arguments"),
    "deep-json": ("UPDATE arguments SET json = printf('%.9999c', '[')", "unreadable arguments"),
    "long-field": ("UPDATE arguments SET json = hex(zeroblob(3000000)) WHERE id = 1", "longer than 4 MiB"),
}


@for_each(DAMAGE)
def test_damage_is_named(folder, name):
    statement, message = DAMAGE[name]
    folder.fixture("copy-past-allocation")
    folder.sql(statement)
    assert message in folder.cutrace("dump", status=2).stderr


def test_not_a_trace(folder):
    (folder / "text.db").write_text("hello, this is not a database at all\n" * 9)
    (folder / "empty.db").touch()
    os.mkfifo(folder / "pipe.db")
    folder.fixture("double-free", "cut.db")
    os.truncate(folder / "cut.db", 100000)
    messages = {
        "text.db": "not a cutrace trace",
        "empty.db": "not a cutrace trace",
        "none.db": "No such file",
        ".": "not a file",
        "pipe.db": "not a file",
        "cut.db": "cut short",
    }
    for name, message in messages.items():
        assert message in folder.cutrace("info", name, status=2).stderr


def test_a_trace_runs_no_sql_of_its_own(folder):
    folder.fixture("double-free")
    folder.sql("DROP TABLE apis")
    endless = "WITH RECURSIVE r(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM r) "
    endless += "SELECT id, '' name, '' variant, '' domain FROM r WHERE id < 0"
    folder.sql(f"CREATE VIEW apis AS {endless}")
    assert "is damaged" in folder.cutrace("info", status=2, timeout=20).stderr


@for_each(
    [
        "graph-holds-stale-pointer",
        "dangling-entry-in-pointer-table",
        "symbol-too-small",
        "volume-copy-past-array",
        "timeline",
    ]
)
def test_wild_values_never_crash(folder, name):
    generator = random.Random(name)
    wild = [None, 0, -1, 1, 2, 130, 2**31, 2**63 - 1, -(2**63), "", "x", "{}", b"\xff"]
    tables = ["call_log", "call_log", "objects", "objects", "payloads", "chunks", "processes", "devices"]
    tables += ["ranges", "gpu_work"] * 2 * (name == "timeline")
    folder.fixture(name, "sound.db")
    for _ in range(12):
        folder.fixture(name)
        for _ in range(4):
            table = generator.choice(tables)
            column = generator.choice([row[1] for row in folder.sql(f"PRAGMA table_info({table})")][1:])
            folder.sql(
                f"UPDATE OR IGNORE {table} SET {column} = ? WHERE id % 3 = ?",
                generator.choice(wild),
                generator.randrange(3),
            )
        for command in READERS:
            assert folder.cutrace(*command, status=None, timeout=20).returncode in (0, 2, 3)
        assert folder.cutrace("diff", "sound.db", "trace.db", status=None, timeout=20).returncode in (0, 1, 2)


def test_reading_changes_nothing_and_takes_any_path(folder):
    place = folder / "a 'b' \"c\" größe?%20#"
    place.mkdir()
    trace = place / "file:trace?.db"
    folder.fixture("double-free", trace)
    before = trace.read_bytes()
    trace.chmod(0o400)
    place.chmod(0o500)
    # Root may write anywhere, unless it gives that right up.
    restricted = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    for command in READERS:
        assert folder.run(*restricted, folder.executable, *command, trace).stdout
    place.chmod(0o700)
    assert list(place.iterdir()) == [trace] and trace.read_bytes() == before
