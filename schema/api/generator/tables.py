"""Writes the descriptions as C tables."""

from __future__ import annotations

import json

from calls import Call, Role, Wait
from layouts import Field, Layout

PREAMBLE = """// Generated from the CUDA headers and schema/api/api.txt.
#include <cupti.h>
#include <stddef.h>

#include "schema/api/api.h"
"""
INDIRECT = {"POINTER", "STRING", "PARAMETERS", "EXTRA"}


def bits(prefix: str, names: tuple[str, ...] | list[str]) -> str:
    return " | ".join(prefix + name.upper() for name in names) or "0"


class Tables:
    def __init__(self) -> None:
        self.lines = [PREAMBLE]
        self.symbols: dict[tuple[str, str], str] = {}
        self.layouts: dict[Layout, str] = {}

    def text(self, calls: list[Call], exported: dict[str, Layout]) -> str:
        rows = "".join(f"    {self._call(call)},\n" for call in sorted(calls, key=lambda call: call.entry.symbol))
        for name, layout in exported.items():
            self.lines.append(f"const struct api_type *const {name} = {self._layout(layout)};")
        self.lines.append(f"const struct api api_table[] = {{\n{rows}}};")
        self.lines.append(f"const size_t api_count = {len(calls)};")
        self.lines.append("const int api_cuda_version = CUDA_VERSION;\n")
        return "\n".join(self.lines)

    def _array(self, ctype: str, items: list[str]) -> str:
        if not items:
            return "NULL"
        key = (ctype, ",\n    ".join(items))
        if key not in self.symbols:
            self.symbols[key] = f"table_{len(self.symbols)}"
            self.lines.append(f"static const {ctype} {self.symbols[key]}[] = {{\n    {key[1]}}};")
        return self.symbols[key]

    def _layout(self, layout: Layout | None) -> str:
        if not layout:
            return "NULL"
        if layout not in self.layouts:
            names = [each.name for each in layout.fields]
            fields = self._array("struct api_field", [self._field(each, names) for each in layout.fields])
            values = self._array("struct api_enumerator", [f'{{"{name}", {name}}}' for name in layout.enumerators])
            self.layouts[layout] = self._array(
                "struct api_type",
                [
                    f"{{TYPE_{layout.kind}, OBJECT_{(layout.handle or 'none').upper()}, "
                    f'{int(layout.reaches(INDIRECT))}, {layout.size}, "{layout.spelling}", '
                    f"{self._layout(layout.element)}, {fields}, {values}, {len(names) or len(layout.enumerators)}, "
                    f"{layout.common_size or layout.size}}}"
                ],
            )
        return self.layouts[layout]

    def _field(self, field: Field, siblings: list[str]) -> str:
        count = siblings.index(field.count) if field.count in siblings else -1
        tag = siblings.index(field.tag) if field.tag in siblings else -1
        return (
            f'{{"{field.name}", {self._layout(field.layout)}, {field.offset}, {bits("FIELD_", field.flags)}, '
            f"{count}, {field.count_bias}, {tag}, {len(field.when)}, {{{', '.join(field.when) or 0}}}, "
            f"{int(field.optional)}}}"
        )

    def _role(self, role: Role) -> str:
        steps = ", ".join(map(str, role.steps)) or "0"
        constant = 0 if role.steps else role.path
        return f'{{ROLE_{role.name.upper()}, "{role.path}", {len(role.steps)}, {{{steps}}}, {constant}}}'

    def _wait(self, wait: Wait) -> str:
        kinds = " | ".join(f"KIND_BIT(OBJECT_{kind.upper()})" for kind in wait.kinds) or "0"
        return f"{{WAIT_{wait.target.upper()}, ROLE_{wait.address.upper()}, {kinds}}}"

    def _invoker(self, call: Call) -> str:
        if not call.callable:
            return "NULL"
        name = f"invoke_{call.entry.callback}"
        members = [f"p->{member.name}" for member in call.entry.parameters.members] if call.entry.parameters else []
        types = ", ".join(f"__typeof__({member})" for member in members) or "void"
        self.lines.append(
            f"static int {name}(api_function function, const void *parameters)\n{{\n"
            + (f"    const {call.entry.callback}_params *p = parameters;\n" if members else "    (void)parameters;\n")
            + f"    return ((int (*)({types}))function)({', '.join(members)});\n}}"
        )
        return name

    def _call(self, call: Call) -> str:
        entry = call.entry
        roles = self._array("struct api_role", [self._role(role) for role in call.roles])
        waits = self._array("struct api_wait", [self._wait(wait) for wait in call.waits])
        return (
            f'{{"{entry.name}", "{entry.symbol}", "{entry.c_name}", DOMAIN_{entry.domain}, '
            f"CUPTI_{entry.domain}_TRACE_CBID_{entry.callback}, CLASS_{call.klass.upper()}, "
            f"{json.dumps(call.reason)}, KIND_{call.kind.upper()}, OBJECT_{call.memory.upper()}, "
            f"{bits('API_', call.flags)}, {self._layout(call.parameters)}, {roles}, {len(call.roles)}, "
            f"EFFECT_{call.effect.upper()}, {waits}, {len(call.waits)}, {self._invoker(call)}, NULL}}"
        )
