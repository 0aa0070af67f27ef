"""Adds the notice of the conda package that a file is from: conda_notice.py ENVIRONMENT FILE FOLDER.

It writes FOLDER/PACKAGE, with the licence, and a line of FOLDER/SOURCES.
"""

import json
import re
import shutil
import sys
from pathlib import Path
from typing import Any


def package_of(environment: Path, file: Path) -> Any:
    relative = str(file.resolve().relative_to(environment.resolve()))
    packages = (json.loads(path.read_text()) for path in environment.glob("conda-meta/*.json"))
    return next(package for package in packages if relative in package["files"])


def source_of(recipe: Path) -> str:
    """The address of the upstream archive. conda-forge's two build tools name the rendered recipe differently."""
    rendered = next(path for path in (recipe / "rendered_recipe.yaml", recipe / "meta.yaml") if path.exists())
    found = re.search(r"\burl:[\s-]+(\w+://\S+)", rendered.read_text())
    if not found:
        sys.exit(f"{rendered} names no source")
    return found[1]


environment, file, folder = map(Path, sys.argv[1:])
package = package_of(environment, file)
name, licence = package["name"], package["license"]
information = Path(package["extracted_package_dir"]) / "info"
texts = [path.read_text() for path in sorted(information.glob("licenses/**/*")) if path.is_file()]
if not texts and licence != "blessing":  # SQLite is in the public domain
    sys.exit(f"{information} has no licence")
(folder / name).write_text("\n".join([f"{name} {package['version']}, under the licence {licence}\n", *texts]))

origin = f"{source_of(information / 'recipe')}, as conda-forge's {package['version']} {package['build']}"
if "GPL" in licence:
    # The patches and build scripts are part of the source that this licence asks for.
    shutil.copytree(information / "recipe", folder / f"{name}-recipe", dirs_exist_ok=True)
    origin += f", with the patches and scripts in {name}-recipe"
sources, line = folder / "SOURCES", f"{name}: {origin}\n"
listed = sources.read_text() if sources.exists() else ""
sources.write_text(listed if line in listed else listed + line)
