"""Describes each entry point: its class, kind, flags and the roles of its arguments."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from headers import EntryPoint
from layouts import Layout, Layouts
from notes import Word

CLASSES = {"replayed", "query", "inert", "unsupported"}
FLAGS = {"hot", "probe", "echo", "twin", "owned", "set_up", "contextless", "granular", "batch", "never"}
WAIT = re.compile(r"(context|stream|earlier_work|event)(?: if (dst|src|address) is ([a-z_|]+))?")
UNDESCRIBED = "this build of cutrace has no description of it"
# Calls that take no arguments. Others without a parameter struct are private.
NO_ARGUMENTS = {
    "cuCtxSynchronize",
    "cuCtxResetPersistingL2Cache",
    "cudaDeviceSynchronize",
    "cudaDeviceReset",
}


@dataclass
class Role:
    name: str
    path: str
    steps: list[int]  # field indices; none for a constant


@dataclass
class Wait:
    target: str
    address: str  # the role that the condition is about, if there is one
    kinds: list[str]


@dataclass
class Call:
    entry: EntryPoint
    parameters: Layout | None
    klass: str = "unsupported"
    reason: str = UNDESCRIBED
    kind: str = "other"
    memory: str = "none"
    flags: list[str] = field(default_factory=list)
    roles: list[Role] = field(default_factory=list)
    effect: str = "none"
    waits: list[Wait] = field(default_factory=list)

    @property
    def callable(self) -> bool:
        known = self.parameters is not None or self.entry.name in NO_ARGUMENTS
        return known and self.entry.returns_code and "never" not in self.flags and self.reason != UNDESCRIBED


def resolve(layout: Layout, path: str) -> tuple[list[int], Layout] | None:
    steps = []
    for name in path.split("."):
        layout = layout.element or layout
        names = [each.name for each in layout.fields]
        if name not in names:
            return None
        steps.append(names.index(name))
        layout = layout.fields[steps[-1]].layout
    return steps, layout


def roles_of(layout: Layout) -> list[Role]:
    roles = []
    for word in (layout.element or layout).roles:
        for path in word.value.split("|"):
            found = ([], layout) if path.isdigit() else resolve(layout, path)
            if not found:
                continue
            word.used = True
            steps, inner = found
            if word.name == "from":
                roles += [Role(each.name, f"{path}.{each.path}", steps + each.steps) for each in roles_of(inner)]
            else:
                roles.append(Role(word.name, path, steps))
    return roles


def parse_wait(word: Word) -> Wait:
    match = WAIT.fullmatch(word.value)
    if not match:
        raise SystemExit(f"api.txt:{word.line}: cannot read 'waits({word.value})'")
    target, address, kinds = match.groups()
    return Wait(target, address or "address", kinds.replace("pageable", "none").split("|") if kinds else [])


def apply_word(call: Call, word: Word) -> None:
    word.used = True
    if word.name in CLASSES:
        call.klass, call.reason = word.name, word.value
    elif word.name in FLAGS:
        call.flags.append(word.name)
    elif word.name == "effect":
        call.effect = word.value
    elif word.name == "waits":
        call.waits.append(parse_wait(word))
    else:
        call.kind, call.memory = word.name, word.value or "none"


def describe(entry: EntryPoint, layouts: Layouts) -> Call:
    words = layouts.notes.about("call", [entry.name])
    call = Call(entry, layouts.parameters(entry.parameters, words) if entry.parameters else None)
    for word in words:
        if not word.operator:
            apply_word(call, word)
    if "Async" in entry.name:
        call.flags.append("async")
    if entry.symbol.endswith(("_ptsz", "_ptds")):
        call.flags.append("per_thread")
    if entry.returns_code:
        call.flags.append("returns_code")

    if not call.parameters:
        if entry.domain == "DRIVER" and call.klass in ("replayed", "query") and not call.callable:
            return Call(entry, None, reason="it is not in NVIDIA's headers", flags=call.flags)
        return call
    if call.parameters.reaches({"SHORT_ADDRESS"}):
        return Call(entry, None, reason="it is a 32-bit variant", flags=call.flags)
    call.roles = roles_of(call.parameters)
    for index, each in enumerate(call.parameters.fields):
        if each.layout.handle == "stream":
            call.roles.append(Role("stream", each.name, [index]))
        if "EXCHANGED" in each.flags:
            call.flags.append("exchanges")
    if any(role.name == "function" for role in call.roles):
        call.flags.append("names_function")
    if call.parameters.names_device():
        call.flags.append("names_device")
    return call
