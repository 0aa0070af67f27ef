"""A few seconds of libFuzzer on each parser, from seeds that the fixtures give."""

import json

from harness import for_each

SEEDS = ("copy-past-allocation", "graphs", "texture-pitch-misaligned", "grid-not-multiple-of-cluster", "timeline")


@for_each(["arguments", "records", "trace"])
def test_fuzz(folder, target):
    fuzzer = folder.built(f"fuzz-{target}")
    (folder / "corpus").mkdir()
    for name in SEEDS:
        folder.fixture(name)
        if target == "trace":
            folder.run("sqlite3", "trace.db", f"PRAGMA page_size = 512; VACUUM INTO 'corpus/{name}'")
        if target == "arguments":
            table = [
                line.split('"')[3]
                for line in folder.built("../schema/api_table.c").read_text().splitlines()
                if ", CLASS_" in line
            ]
            for number, (variant, arguments) in enumerate(folder.sql("SELECT DISTINCT variant, args FROM calls")):
                if json.loads(arguments) and "Attribute" not in variant:
                    (folder / "corpus" / f"{name}{number}").write_bytes(
                        table.index(variant).to_bytes(2, "little") + arguments.encode()
                    )
    # A refusal leaves the command through longjmp, which loses its memory.
    limits = ["-detect_leaks=0", "-runs=1500"] if target == "trace" else []
    folder.environment["ASAN_OPTIONS"] = "detect_leaks=0" if target == "trace" else ""
    result = folder.run(fuzzer, "corpus", "-seed=1", "-max_total_time=8", "-timeout=20", "-close_fd_mask=3", *limits)
    assert "Done" in result.stderr


def test_a_finding_ends_the_fuzzer_of_traces(folder):
    # Its target catches cutrace's exits. Of libFuzzer's, the one for too much memory is the easiest to cause.
    fuzzer = folder.built("fuzz-trace")
    folder.fixture("graphs")
    result = folder.run(fuzzer, "trace.db", "-runs=1000", "-rss_limit_mb=1", "-close_fd_mask=3", status=71)
    assert "out-of-memory" in result.stderr


def test_any_byte_of_a_record_may_be_overwritten(folder):
    # Most fields are valid as 0, and a communicator's size as 1, so each record starts from zeros with one 1.
    types, size = 32, 255  # the most that fuzz/records.c takes
    inputs = []
    for kind in range(types):
        for one in range(0, size, 4):
            records = bytearray()
            for spoilt in range(size):
                body = bytearray(size)
                body[one], body[spoilt] = 1, 32
                records += bytes([kind, size]) + body
            inputs.append(f"{kind}-{one}")
            (folder / inputs[-1]).write_bytes(records)
    result = folder.run(folder.built("fuzz-records"), *inputs)
    assert result.stderr.count("Executed") == len(inputs)
