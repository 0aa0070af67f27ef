"""The wheel that tools/bundle wrote, and fresh environments to install it into."""

import os
import sys
from pathlib import Path

from harness import Skip


def named_by(variable, what):
    if not os.environ.get(variable):
        raise Skip(f"{variable} does not name {what}")
    return Path(os.environ[variable]).resolve(strict=True)


def the_wheel():
    return named_by("CUTRACE_TEST_WHEEL", "the wheel that tools/bundle writes")


def pip(folder, *arguments, environment=None, **options):
    """Runs the host's pip, as a GPU host may lack the package that gives an environment its own."""
    python = ["--python", environment / "bin/python"] if environment else []
    return folder.run(sys.executable, "-m", "pip", "--disable-pip-version-check", *python, *arguments, **options)


def fresh_environment(folder):
    folder.run(sys.executable, "-m", "venv", "--without-pip", "an environment")
    return folder / "an environment"


def install(folder, *wheels):
    """Installs cutrace and any further wheels into a fresh environment, and makes that the folder's command."""
    wheel, environment = the_wheel(), fresh_environment(folder)
    pip(folder, "install", "--no-index", wheel, *wheels, environment=environment)
    folder.executable = environment / "bin/cutrace"
    folder.environment = {name: value for name, value in folder.environment.items() if not name.startswith("CUTRACE_")}
    return environment
