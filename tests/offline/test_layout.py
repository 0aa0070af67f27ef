"""The folders keep to the table in docs/architecture.md."""

import re

from harness import TESTS

ROOT = TESTS.parent
SCHEMA = ["base", "schema/api", "schema/trace"]
MODEL = [*SCHEMA, "analysis/model"]
MAY_USE = {
    "base": [],
    "schema/api": ["base"],
    "schema/trace": ["base", "schema/api"],
    "tracer/inject": ["base", "schema/api", "schema/trace/contents.h", "tracer/protocol.h"],
    "tracer/collector": [*MODEL, "tracer/protocol.h"],
    "tracer/pointers": ["base", "schema/api"],
    "tracer/protocol": [*SCHEMA, "tracer/pointers.h"],
    "analysis/model": SCHEMA,
    "analysis/explain": MODEL,
    "analysis/diff": MODEL,
    "analysis/ranks": MODEL,
    "analysis/summary": MODEL,
    "replay/job": SCHEMA,
    "replay/variant": [],
    "replay/worker": [*MODEL, "replay/job.h", "replay/variant.h"],
    "replay/search": [*MODEL, "analysis/explain", "replay/job.h", "replay/variant.h"],
    "tools/cutrace": [*SCHEMA, "analysis", "replay", "tracer/collector", "tracer/protocol.h"],
}


def sources(folder, *tops):
    folder.built("units")  # a bundle has no sources
    paths = [path for top in tops for path in (ROOT / top).rglob("*.[ch]")]
    assert paths
    return {str(path.relative_to(ROOT)): path.read_text() for path in paths}


def test_includes(folder):
    for path, text in sources(folder, "base", "schema", "tracer", "analysis", "replay", "tools").items():
        own = next(part for part in MAY_USE if path.startswith(part))
        for header in re.findall(r'^#include "(.*)"', text, re.MULTILINE):
            assert header.startswith((own, *MAY_USE[own])), f"{path} includes {header}"
        assert own == "schema/trace" or "sqlite3" not in text or path.endswith("doctor.c"), path


def test_engine_knows_no_observer(folder):
    files = sources(folder, "replay/worker", "analysis/model")
    names = [re.search(r'\.name = (".*?")', text)[1] for path, text in files.items() if "observers/" in path]
    assert len(names) >= 3
    for path, text in files.items():
        assert "observers/" in path or not any(name in text for name in names), path


def test_only_rules_match_api_names(folder):
    for path, text in sources(folder, "analysis", "replay", "tools", "tracer/collector").items():
        match = re.search(r'(api_is|fnmatch|strn?cmp|strstr)\([^;]*"\*?cu(da)?[A-Z*]|\.names = "', text)
        assert not match or path.startswith("analysis/explain/rules/"), (path, match[0])
