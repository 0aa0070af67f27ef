"""Turns C types and their notes into layouts: the types and fields of schema/api/api.h."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from headers import Headers, Member, Type
from notes import Notes, Word

DIRECTIONS = {"in": ["IN"], "out": ["OUT"], "inout": ["IN", "OUT"], "exchange": ["IN", "OUT", "EXCHANGED"]}
PADDING = re.compile(r"pad\d*|_\w+")
RESERVED = re.compile(r"reserved\w*")
COUNT = re.compile(r"(p?[nN]um|nb)[A-Z]\w*|count|len|tensorRank")
POINTER_SIZE = "sizeof(void *)"


@dataclass(frozen=True)
class Field:
    name: str
    offset: str
    layout: Layout
    flags: tuple[str, ...]
    count: str = ""
    count_bias: int = 0
    tag: str = ""
    when: tuple[str, ...] = ()
    optional: bool = False
    single: bool = False  # a note says that it points at one element


@dataclass(frozen=True)
class Layout:
    kind: str
    size: str  # a C expression
    spelling: str = ""
    handle: str = ""
    element: Layout | None = None
    fields: tuple[Field, ...] = ()
    enumerators: tuple[str, ...] = ()
    common_size: str = ""  # if releases of CUDA differ behind that many bytes
    roles: tuple[Word, ...] = field(default=(), compare=False)

    def reaches(self, kinds: set[str]) -> bool:
        parts = [f.layout for f in self.fields] + ([self.element] if self.element else [])
        return self.kind in kinds or any(part.reaches(kinds) for part in parts)

    def names_device(self) -> bool:
        if self.element:
            return self.element.names_device()
        return any("DEVICE" in each.flags or each.layout.names_device() for each in self.fields if "IN" in each.flags)

    def uncounted(self) -> list[str]:
        """The pointers that stand beside a count, and have neither a length nor a note that they need none."""
        names = [each.name for each in self.fields]
        counts = [name for name in names if COUNT.fullmatch(name)]
        pointers = [each for each in self.fields if each.layout.kind == "POINTER" and each.name not in counts]
        return [each.name for each in pointers if counts and each.count not in names and not each.single]


ADDRESS = Layout("ADDRESS", POINTER_SIZE, "void *")
WORD = Layout("POINTER", POINTER_SIZE, element=Layout("BYTES", "8"))


def words_on(name: str, words: list[Word]) -> dict[str, list[str]]:
    """The operands of the words about one member, by operator."""
    found: dict[str, list[str]] = {}
    for word in words:
        if word.name == name and word.operator in ("[", ":", "?", "@", "&"):
            word.used = True
            found.setdefault(word.operator, []).append(word.value)
    return found


def words_inside(name: str, words: list[Word]) -> list[Word]:
    """The words about `name.member`, as words about `member`."""
    inner = [word for word in words if word.name.startswith(f"{name}.")]
    for word in inner:
        word.used = True
    return [replace(word, name=word.name.partition(".")[2]) for word in inner]


def flatten(record: Type) -> list[tuple[Member, bool]]:
    """Members, those of anonymous ones included, each with whether it shares its bytes."""
    members = []
    for member in record.members:
        inner = [(member, False)] if member.name else flatten(member.type)
        members += [(each, shared or record.form == "union") for each, shared in inner]
    return members


class Layouts:
    def __init__(self, headers: Headers, notes: Notes) -> None:
        self.notes = notes
        self.enumerators = headers.enumerators()
        self.constants = sorted(self.enumerators | headers.macros)
        self.named: dict[str, Layout] = {}

    def parameters(self, record: Type, words: list[Word]) -> Layout:
        return self._record(record, record.spelling, words, top=True)

    def of(self, ctype: Type, expression: str, words: list[Word]) -> Layout:
        """`expression` names the type in C, even an anonymous one. Pointers are not followed."""
        spelling = ctype.spelling
        size = f"sizeof({spelling if spelling and ctype.form != 'array' else expression})"
        target = ctype.target
        for word in self.notes.about("handle", ctype.names + (target.names if target else [])):
            if ctype.form == "integer" or (target and target.form == "struct"):
                word.used = True
                return Layout("HANDLE", size, spelling, word.name)
        if "CUdeviceptr_v1" in ctype.names:
            return Layout("SHORT_ADDRESS", size)
        if "CUdeviceptr_v2" in ctype.names:
            return Layout("ADDRESS", size, spelling)
        if target:
            return self._derived(ctype, target, expression)
        if ctype.form == "enum":
            return Layout("ENUM", size, spelling, enumerators=tuple(ctype.enumerators))
        if ctype.form in ("struct", "union"):
            if not spelling:
                return self._record(ctype, expression, words, top=False)
            if spelling not in self.named:
                self.named[spelling] = self._record(ctype, spelling, self.notes.about("struct", ctype.names), False)
            return self.named[spelling]
        if ctype.form == "float":
            return Layout("FLOAT", size, spelling)
        return Layout("UNSIGNED" if "unsigned" in ctype.names[-1] else "SIGNED", size, spelling)

    def _derived(self, ctype: Type, target: Type, expression: str) -> Layout:
        if ctype.form == "array":
            size = f"sizeof({expression})"
            if "char" in (target.names or [""])[-1]:
                return Layout("BYTES", size)
            return Layout("ARRAY", size, element=self.of(target, f"__typeof__((*({expression} *)0)[0])", []))
        if target.form == "function":
            return Layout("CALLBACK", POINTER_SIZE, ctype.spelling)
        if target.form == "struct" and not target.members:
            return Layout("HANDLE", POINTER_SIZE, ctype.spelling, "other")
        return ADDRESS

    def _follow(self, ctype: Type) -> Layout:
        """Like `of`, for a pointer whose target is part of the call."""
        plain = self.of(ctype, ctype.spelling, [])
        target = ctype.target
        if plain != ADDRESS or not target or target.form == "void":
            return plain
        if target.names == ["char"]:
            return Layout("STRING", POINTER_SIZE, "const char *")
        return Layout("POINTER", POINTER_SIZE, element=self._follow(target))

    def _record(self, record: Type, expression: str, words: list[Word], top: bool) -> Layout:
        size = f"sizeof({expression})"
        common_size = ""
        for word in words:
            if word.name == "bytes" and not word.operator:
                word.used = True
                return Layout("BYTES", size, record.spelling)
            if word.name == "common" and not word.operator:
                word.used = True
                common_size = f"({word.value} < {size} ? {word.value} : {size})"
        counts = {word.value for word in words if word.operator == "["}
        fields = []
        for member, shared in flatten(record):
            made = self._field(member, expression, words, top)
            if made and (not shared or "@" in words_on(member.name, words)):
                # The driver reads a count that it is given by pointer, and then updates it.
                counted = member.name in counts and made.layout.kind == "POINTER"
                fields.append(replace(made, flags=("IN", "OUT")) if counted else made)
        if not fields:
            return Layout("BYTES", size, record.spelling)
        roles = tuple(word for word in words if word.operator == "=")
        kind = "UNION" if record.form == "union" else "STRUCT"
        return Layout(kind, size, record.spelling, fields=tuple(fields), common_size=common_size, roles=roles)

    def _flag_names(self, patterns: str) -> tuple[str, ...]:
        return tuple(name for name in self.constants if any(fnmatchcase(name, p) for p in patterns.split("|")))

    def _field(self, member: Member, record: str, words: list[Word], top: bool) -> Field | None:
        said = words_on(member.name, words)
        marks = said.get(":", [])
        when = tuple(name for name in said.get("@", ["*"])[-1].split(",") if name in self.enumerators)
        if PADDING.fullmatch(member.name) or "skip" in marks or (said.get("@", ["*"]) != ["*"] and not when):
            return None
        expression = f"__typeof__((({record} *)0)->{member.name})"
        offset = f"offsetof({record}, {member.name})"
        if RESERVED.fullmatch(member.name):
            return Field(member.name, offset, Layout("BYTES", f"sizeof({expression})"), ("IN", "RESERVED"))

        target = member.type.target
        flags = ["IN"]
        if "parameters" in marks or "extra" in marks:
            layout = Layout("PARAMETERS" if "parameters" in marks else "EXTRA", POINTER_SIZE)
        elif "address" in marks:
            layout = ADDRESS
        elif "word" in marks:
            layout = WORD
        elif member.type.form == "pointer" and target and (top or "[" in said):
            layout = self._follow(member.type)
            if top and layout.kind in ("POINTER", "STRING") and not target.const:
                flags = ["OUT"]
        else:
            layout = self.of(member.type, expression, words_inside(member.name, words))
        if "&" in said:
            layout = replace(layout, enumerators=self._flag_names(said["&"][-1]))
        flags = next((DIRECTIONS[mark] for mark in reversed(marks) if mark in DIRECTIONS), flags)
        if flags == ["IN"] and ("device" in marks or "CUdevice" in member.type.names):
            flags = [*flags, "DEVICE"]
        if "per_device" in marks:
            flags = [*flags, "PER_DEVICE"]
        count, _, less = said.get("[", [""])[-1].partition("-")
        tag = said.get("?", [""])[-1]
        bias = -int(less or 0)
        return Field(
            member.name, offset, layout, tuple(flags), count, bias, tag, when, "optional" in marks, "one" in marks
        )
