"""Generates the API tables from the CUDA headers and api.txt."""

import argparse
import sys
from pathlib import Path

from calls import UNDESCRIBED, describe
from coverage_page import coverage_page
from headers import Headers
from layouts import Layouts
from notes import Notes
from tables import Tables

EXPORTED = {
    "api_driver_results": "CUresult",
    "api_runtime_results": "cudaError_t",
    "api_device_attributes": "CUdevice_attribute",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strict", action="store_true", help="fail on notes that match nothing, or that are missing")
    parser.add_argument("--coverage", type=Path, help="also write docs/coverage.md to this file")
    parser.add_argument("notes", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("compiler", nargs=argparse.REMAINDER, help="the C compiler, with -I for the CUDA headers")
    arguments = parser.parse_args()

    headers = Headers(arguments.compiler)
    notes = Notes(arguments.notes)
    layouts = Layouts(headers, notes)
    calls = [describe(entry, layouts) for entry in headers.entry_points()]
    exported = {symbol: layouts.of(headers.typedefs[name], name, []) for symbol, name in EXPORTED.items()}
    arguments.output.write_text(Tables().text(calls, exported))
    if arguments.coverage:
        arguments.coverage.write_text(coverage_page(calls))

    gaps = notes.unused() + [f"{call.entry.callback} has no class" for call in calls if call.reason == UNDESCRIBED]
    gaps += [
        f"{call.entry.callback}: {name} needs its count, as {name}[COUNT], or else {name}:one"
        for call in calls
        for name in (call.parameters.uncounted() if call.parameters else [])
    ]
    if arguments.strict and gaps:
        print("\n".join(gaps), file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
