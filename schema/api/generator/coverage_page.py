"""Writes docs/coverage.md from the descriptions."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable

from calls import Call

PAGE = """# API coverage

This page is generated from the API tables for CUDA 13.0; [contributing.md](contributing.md) has the command.

`record` keeps the program's driver and runtime calls, except for the [hot queries](#hot-queries). A runtime call is
replayed through the driver calls nested in it, so the driver's entry points decide what can be replayed. Each variant
of a call counts as one entry point here.

| class | entry points | in a replay |
|---|---|---|
| replayed | {replayed} | issued, and its result compared |
| query | {query} | issued, and its result compared, but not its outputs; it changes nothing |
| inert | {inert} | not issued: it has no effect that a replay needs |
| unsupported | {unsupported} | the replay stops and names it, as for any call that is newer than cutrace's tables |

If an inert or unsupported call made the program's call fail, it is issued all the same, so that `bisect` can try it.
The following are never issued. They would write a file, act on another process, or use descriptors and objects that a
replay lacks.

{never}

## Hot queries

Frameworks call these very often, so `record` leaves them out unless `--all` is given. The two that read the last error
are recorded from the first failure on, as they show whether the program saw it.

{hot}

## Probes

Healthy programs call these to see whether they fail, so `explain` never blames them.

{probes}

## Inert calls

The linker's calls are among these, as the code that they produce is recorded when the program loads it.

{inert_names}

## Unsupported calls
{reasons}"""


def names(calls: Iterable[Call], variants: bool = False) -> str:
    listed = sorted({call.entry.symbol if variants else call.entry.name for call in calls})
    return textwrap.fill(", ".join(f"`{name}`" for name in listed), 116)


def section(reason: str, calls: list[Call]) -> str:
    listed = names((call for call in calls if call.reason == reason), variants=True)
    return f"\n**{reason[0].upper()}{reason[1:]}:**\n{listed}\n"


def coverage_page(calls: list[Call]) -> str:
    driver = [call for call in calls if call.entry.domain == "DRIVER"]
    counts = {
        name: sum(call.klass == name for call in driver) for name in ("replayed", "query", "inert", "unsupported")
    }
    reasons = sorted({call.reason for call in driver if call.klass == "unsupported"})
    return PAGE.format(
        **counts,
        hot=names(call for call in calls if "hot" in call.flags),
        never=names(call for call in driver if "never" in call.flags),
        probes=names(call for call in calls if "probe" in call.flags),
        inert_names=names(call for call in driver if call.klass == "inert"),
        reasons="".join(section(reason, driver) for reason in reasons),
    )
