"""A rule speaks only where NVIDIA's headers bear it out."""

import json
import re

from harness import TESTS, cases, for_each
from offline.test_record import fake
from stand_in import use_stand_in

GIB = 2**30
VOLUME = {
    f"MAXIMUM_TEXTURE3D_{axis}{other}": limit
    for axis, limits in {"WIDTH": (16384, 8192), "HEIGHT": (16384, 8192), "DEPTH": (16384, 32768)}.items()
    for other, limit in zip(("", "_ALTERNATE"), limits)
}


def explained(folder, *scenario, devices=1, **attributes):
    """Explains a scenario of tests/fake/rules.c, as if on devices of 1 GiB with these attributes."""
    fake(folder)
    folder.cutrace("record", folder.built("rules"), *scenario)
    described = json.dumps({f"CU_DEVICE_ATTRIBUTE_{name}": value for name, value in attributes.items()})
    for ordinal in range(devices):
        folder.sql(
            "INSERT INTO devices (process, ordinal, name, memory, attributes) VALUES (1, ?, 'GPU', ?, ?)",
            ordinal,
            GIB,
            described,
        )
    return folder.json("explain")


@for_each(case for case in cases() if case.kind and not case.asynchronous)
def test_mistake_is_not_blamed_for_another_code(folder, case):
    folder.fixture(case)
    failure = folder.json("explain")["failure"]["id"]
    folder.sql("UPDATE call_log SET code = 304 WHERE code")  # a call to the operating system failed
    found = folder.json("explain", "--call", failure)
    assert found["kind"] == "unknown" and found["message"].startswith("The trace alone"), found


def test_every_rule_has_its_codes(folder):
    folder.built("units")  # a bundle has no sources
    tied = set(re.findall(r'{"([a-z-]+)",', (TESTS.parent / "analysis/explain/rules/codes.c").read_text()))
    page = (TESTS.parent / "docs/rules.md").read_text().partition("### Found by experiment")[0]
    assert tied == set(re.findall(r"^\| `([a-z-]+)`", page, re.MULTILINE)) - {"forked-after-init"}


def test_second_mistake_is_found_if_the_code_is_its_own(folder):
    folder.fixture("overlapping-host-registration")
    folder.sql("UPDATE call_log SET code = 2 WHERE code")
    assert folder.json("explain")["kind"] == "out-of-memory"


def test_only_the_legacy_stream_is_called_so(folder):
    folder.fixture("capture-begun-twice")
    folder.sql("UPDATE call_log SET code = 900 WHERE code")
    assert folder.json("explain")["kind"] == "call-during-capture"


@for_each([226, 721, 810, 911])
def test_sticky_code(folder, code):
    folder.fixture("bad-index-in-one-launch")
    # The first launch meets the error, and every later one repeats it.
    folder.sql("UPDATE call_log SET code = ? WHERE code OR id IN (SELECT id FROM launches)", code)
    assert "also: " not in folder.cutrace("explain").stdout
    folder.fixture("kernel-traps")
    folder.sql("UPDATE call_log SET code = ? WHERE code", code)
    found = folder.json("explain")
    assert found["kind"] == ("fault-other" if code == 721 else "gpu-stopped"), found


def test_retained_handle_needs_another_release(folder):
    assert explained(folder, "retained", 1)["kind"] == "vmm-map-size"
    found = explained(folder, "retained", 2)
    assert found["kind"] == "handle-destroyed", found
    assert found["related"][0]["id"] == folder.sql("SELECT max(id) FROM calls WHERE api = 'cuMemRelease'")[0][0]
    program = folder.cutrace("export", "-f", "c").stdout
    assert len(re.findall(r"^ +\w+\(cuMemRetainAllocationHandle\(", program, re.MULTILINE)) == 1, program


@for_each(["ipc", "pool", "graphics", "external"])
def test_imported_memory_is_not_blamed(folder, source):
    for offset in (0, 1024):
        assert explained(folder, "memset", offset, source)["kind"] == "unknown"
        assert explained(folder, "free", offset, source)["kind"] == "unknown"
        found = explained(folder, "fault", offset, source)
        assert found["kind"] == "fault-illegal-address" and "imported memory" in found["details"][0], found
    assert explained(folder, "memset", 2 * GIB, source)["kind"] == "host-pointer"
    sized = source in ("graphics", "external")
    assert explained(folder, "memset", GIB // 2, source)["kind"] == ("host-pointer" if sized else "unknown")


def test_the_same_addresses_are_blamed_without_an_import(folder):
    assert explained(folder, "memset", 0, "none")["kind"] == "use-after-free"
    assert explained(folder, "fault", 1024, "none")["kind"] == "fault-stray-pointer"


def test_end_pointer_is_no_suspect(folder):
    found = explained(folder, "fault-own", 400)
    assert found["kind"] == "fault-illegal-address" and "just past the end" in found["details"][0], found
    assert explained(folder, "fault-own", 408)["kind"] == "fault-stray-pointer"


def test_end_pointer_is_not_blamed_for_a_measured_access(folder):
    folder.fixture("end-pointers")
    use_stand_in(folder, code=f"number offsets 0 {64 << 20}")
    found = folder.json("bisect", "--error", "700")
    assert found["kind"] == "fault-illegal-address" and "past the end" in found["message"], found


def test_array_may_keep_to_the_alternate_limits(folder):
    assert explained(folder, "volume", 20000, **VOLUME)["kind"] == "unknown"
    found = explained(folder, "volume", 40000, **VOLUME)
    assert found["kind"] == "texture-too-large" and "or 8192 x 8192 x 32768" in found["message"], found


def test_what_may_exceed_the_device(folder):
    found = explained(folder, "managed", 2 * GIB, CONCURRENT_MANAGED_ACCESS=1)
    assert found["kind"] == "out-of-memory" and "of managed memory" in found["message"], found
    assert explained(folder, "managed", 2 * GIB, CONCURRENT_MANAGED_ACCESS=0)["kind"] == "larger-than-device"
    assert "of pinned host memory" in explained(folder, "on-host", 2 * GIB)["message"]
    assert explained(folder, "reserve", 2 * GIB)["kind"] == "unknown"


def test_memory_is_held_per_device(folder):
    for device, held in enumerate([400, 7000]):
        found = explained(folder, "devices", device, devices=2, CONCURRENT_MANAGED_ACCESS=1)
        assert f"on device {device}. The process holds {held} bytes in 1 allocation." in found["message"], found


def test_some_devices_prefetch_pageable_memory(folder):
    assert explained(folder, "prefetch", 64, PAGEABLE_MEMORY_ACCESS=0)["kind"] == "not-managed"
    assert explained(folder, "prefetch", 64, PAGEABLE_MEMORY_ACCESS=1)["kind"] == "unknown"
