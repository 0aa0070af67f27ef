"""Replays and exported programs on the stand-in GPU of tests/fake/gpu, and the logs that it keeps."""

import json
import re


def use_stand_in(folder, trace="trace.db", **script):
    """Sends the folder's replays there. The script's words are those of tests/fake/gpu/gpu.h."""
    library = folder.built("fake/gpu/libcuda.so.1")
    sizes = {}
    for symbol, arguments in folder.sql(
        "SELECT DISTINCT symbol, json FROM call_log JOIN kernels ON kernels.id = kernel"
        " JOIN arguments ON arguments.id = arguments WHERE json LIKE '%kernelParams\":[\"%'",
        trace=trace,
    ):
        parameters = json.loads(re.search(r'"kernelParams":(\[.*?\])', arguments)[1])
        sizes[symbol] = ",".join(str(len(parameter) // 2) for parameter in parameters)
    folder.environment.update(
        {f"FAKE_{name.upper()}": value for name, value in script.items()},
        LD_LIBRARY_PATH=str(folder.build / "tests/fake/gpu"),
        CUTRACE_CUDART=str(library),
        CUTRACE_SANITIZER=str(library) if "code" in script else "absent.so",
        FAKE_LOG="calls.log",
        FAKE_KERNELS=" ".join(f"{symbol}={text}" for symbol, text in sizes.items()),
    )


def logged(folder):
    return (folder / "calls.log").read_text().splitlines()


def worker_calls(folder):
    """The calls of the latest replay, past the worker's own start."""
    lines = logged(folder)
    return lines[[number for number, line in enumerate(lines) if " cuInit " in line][1] :]


def program_calls(folder):
    """The calls of the exported program, past its own start if it has one."""
    return worker_calls(folder) if "choose_devices" in (folder / "repro.c").read_text() else logged(folder)


def run_export(folder, *options, trace="trace.db"):
    """Builds and runs the exported program, and returns what the export and the program printed."""
    exported = folder.cutrace("export", trace, "--format", "c", "-o", "repro.c", *options)
    include, library = folder.built("../../toolkit/include"), folder.built("fake/gpu/libcuda.so.1")
    sanitizers = ["-fsanitize=address,undefined"] if b"__asan_init" in library.read_bytes() else []
    folder.run("cc", "-Wall", "-Werror", "-isystem", include, *sanitizers, "repro.c", library, "-o", "repro")
    return exported, folder.run("env", "ASAN_OPTIONS=detect_leaks=0", "./repro", status=None)


def name_addresses(lines, recorded, allocated_as=None):
    """Replaces each address by a name that does not depend on the process.

    `recorded` has the start and size of each allocation that a replay places. A program that allocates
    those itself gives the pattern of its calls in `allocated_as`.
    """
    remaining, made, named = list(recorded), [], []

    def name(match):
        address = int(match[0], 16)
        for start, size, label in reversed(made):
            if start <= address <= start + size:
                return f"{label}+{address - start}" if isinstance(label, str) else hex(label + address - start)
        if any(start <= address <= start + size for start, size in recorded):
            return f"raw {match[0]}" if allocated_as else match[0]
        return match[0] if address < 65536 else "host"

    for line in lines:
        output = re.search(r"^\d+ (\w+).* -> (0x\w+)", line)
        if output and allocated_as and re.match(allocated_as, output[1]) and remaining:
            start, size = remaining.pop(0)
            made.append((int(output[2], 16), size, start))
        elif output and not re.match("cuMemMap|cuMemAddressReserve.* addr: 0x[^0]", line.split(" ", 1)[1]):
            size = re.search(r"size: (\d+)", line)
            ordinal = sum(isinstance(label, str) for _, _, label in made)
            made.append((int(output[2], 16), int(size[1]) if size else 2**20, f"allocation{ordinal}"))
        named.append(re.sub(r"\b0x[0-9a-f]+", name, line))
    return named
