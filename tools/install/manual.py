"""Writes the man page, with the commands as their own help gives them: manual.py CUTRACE TEMPLATE OUTPUT."""

import re
import subprocess
import sys
from pathlib import Path

cutrace, template, output = sys.argv[1:]


def ask(*arguments: str) -> str:
    return subprocess.run([Path(cutrace).resolve(), *arguments], capture_output=True, text=True, check=True).stdout


def roff(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")


def describe(command: str) -> list[str]:
    usage, summary, options, example = ask(command, "--help").strip().split("\n\n")
    lines = [".SS " + roff(usage.removeprefix("usage: ").strip()), roff(summary)]
    for option in options.splitlines():
        form, effect = re.split(r"  +", option.strip(), maxsplit=1)
        lines += [".TP", rf"\fB{roff(form)}\fR", roff(effect)]
    return [*lines, ".PP", "Example:", ".RS", ".EX", roff(example.removeprefix("example: ")), ".EE", ".RE"]


commands = [line for name in re.findall(r"^  (\w+) ", ask("--help"), re.MULTILINE) for line in describe(name)]
page = Path(template).read_text().replace("@VERSION@", ask("--version").split(",")[0])
Path(output).write_text(page.replace("@COMMANDS@", "\n".join(commands)))
