"""Packs the staged bundle, less its tests, as a wheel: pack_wheel.py STAGE TAG FOLDER.

The metadata is that of pyproject.toml, and the layout that of meson's option `wheel`.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tomllib
from pyproject_metadata import StandardMetadata

ROOT = Path(__file__).resolve().parents[2]

# From the bundle to the environment. The program is data like the rest, so that its libraries always lie at the same
# relative path. They are not in lib/, which `pip install --target` leaves out.
PLACES = {
    "bin": "bin",
    "lib/cutrace": "libexec/cutrace",
    "share": "share",
    "schema": "share/cutrace",
    "docs": "share/doc/cutrace/docs",
}
NOTICES = ["LICENSE", "NOTICE", "licenses"]


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copy(source, target)


def metadata_for(stage: Path, version: str) -> bytes:
    description = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = description["project"]
    project["dynamic"].remove("version")
    project["version"] = version
    project["license-files"].append("licenses/**/*")
    del project["license"]  # which is cutrace's own, and the wheel also holds libraries
    return bytes(StandardMetadata.from_pyproject(description, stage).as_rfc822())


stage, tag, folder = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
answer = subprocess.run([stage / "bin/cutrace", "--version"], capture_output=True, text=True, check=True).stdout
version = answer.split()[1].rstrip(",")
with tempfile.TemporaryDirectory() as scratch:
    data, information = Path(scratch, f"cutrace-{version}.data/data"), Path(scratch, f"cutrace-{version}.dist-info")
    for source, target in PLACES.items():
        copy(stage / source, data / target)
    for name in ("README.md", "LICENSE", "NOTICE"):
        copy(stage / name, data / "share/doc/cutrace" / name)
    for name in NOTICES:
        copy(stage / name, information / "licenses" / name)
    (information / "METADATA").write_bytes(metadata_for(stage, version))
    (information / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: cutrace\nRoot-Is-Purelib: false\nTag: {tag}\n")
    subprocess.run([sys.executable, "-m", "wheel", "pack", "-d", folder, scratch], stdout=subprocess.PIPE, check=True)
