"""The wheel: what it needs, the places that pip puts it in, its extras, and its removal."""

import re
import shutil
import struct
import sys
import zipfile
from collections import Counter

from harness import for_each, require
from offline.test_install import assert_has_manual, assert_works
from offline.test_record import fake
from wheels import fresh_environment, install, pip, the_wheel

EM_CUDA = 190


def test_needs_only_manylinux(folder):
    wheel = the_wheel()
    require("auditwheel")
    report = " ".join(folder.run("auditwheel", "show", wheel).stdout.split())
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    assert 'is consistent with the following platform tag: "manylinux_2_28_x86_64"' in report, report


def test_has_the_files_and_licences_of_the_bundle(folder):
    bundle = folder.executable.parent.parent
    with zipfile.ZipFile(the_wheel()) as wheel:
        files = {name.split("/", 1)[1]: wheel.read(name) for name in wheel.namelist()}
    assert files["data/bin/cutrace"] == folder.executable.read_bytes()
    for source, target in {"lib/cutrace": "data/libexec/cutrace", "licenses": "licenses/licenses"}.items():
        paths = [path for path in (bundle / source).rglob("*") if path.is_file()]
        assert len(paths) > 10
        assert all(files[f"{target}/{path.relative_to(bundle / source)}"] == path.read_bytes() for path in paths)
    assert files["licenses/LICENSE"] and files["licenses/NOTICE"]


def test_gpu_code_has_the_format_of_cuda_12(folder):
    """CUDA 13 writes version 8 of the cubin's ABI for every GPU, and CUDA 12 only for those from Blackwell on."""
    install(folder)
    program = folder.executable.read_bytes()
    cubins = Counter()
    for found in re.finditer(b"\x7fELF", program):
        abi, machine, flags = struct.unpack_from("<8xB9xH28xI", program, found.start())
        if machine == EM_CUDA:
            cubins[abi, (flags if abi == 7 else flags >> 8) & 0xFF] += 1
    # The two sets of patches, and the kernel that scans.
    assert cubins == dict.fromkeys([(7, 70), (7, 80), (7, 90), (8, 100), (8, 120)], 3), cubins


def test_environment(folder):
    environment = install(folder)
    assert folder.executable.read_bytes().startswith(b"\x7fELF")
    assert_works(folder)
    assert_has_manual(folder, environment)
    # pipx and uv put a link on PATH.
    (folder / "link").symlink_to(folder.executable)
    folder.executable = folder / "link"
    assert_works(folder)


def test_uninstall_leaves_nothing(folder):
    wheel, environment = the_wheel(), fresh_environment(folder)
    before = set(environment.rglob("*"))
    pip(folder, "install", "--no-index", wheel, environment=environment)
    assert (environment / "bin/cutrace").exists()
    pip(folder, "uninstall", "--yes", "cutrace", environment=environment)
    left = set(environment.rglob("*")) - before
    assert not [path for path in left if not path.is_dir() or "cutrace" in path.name], left


@for_each(["user", "prefix", "target"])
def test_place(folder, option):
    place = folder / "a place"
    folder.environment.update(PYTHONUSERBASE=str(place), PIP_BREAK_SYSTEM_PACKAGES="1")
    where = ["--user"] if option == "user" else [f"--{option}", place]
    pip(folder, "install", "--no-index", "--ignore-installed", *where, the_wheel(), extra_wheel(folder))
    del folder.environment["PYTHONUSERBASE"]
    (folder.executable,) = place.glob("**/bin/cutrace")
    assert_works(folder)
    assert offered_cupti(folder) == str(*place.glob("**/libcupti.so.99"))


def test_other_libraries_on_the_path_are_not_taken(folder):
    environment = install(folder)
    for library in (environment / "libexec/cutrace").iterdir():
        (folder / library.name).write_text("not a library")
    folder.fixture("copy-past-allocation")
    folder.environment["LD_LIBRARY_PATH"] = str(folder.path)
    assert "an allocation of 4 bytes" in folder.cutrace("explain").stdout


def test_program_gets_no_library_under_a_common_name(folder):
    libraries = install(folder) / "libexec/cutrace"
    fake(folder)
    script = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0); print(open('/proc/self/maps').read())"
    maps = folder.cutrace("record", sys.executable, "-c", script).stdout
    loaded = set(re.findall(rf"{re.escape(str(libraries))}/(.*)", maps))
    assert loaded == {"libcutrace-tracer.so", "libcutrace-unwind.so"}, loaded


def extra_wheel(folder):
    """Laid out as NVIDIA's are. No machine has a CUPTI of this version, so that no other is found first."""
    files = {
        "nvidia/cu99/lib/libcupti.so.99": "",
        "extra-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: extra\nVersion: 1\n",
        "extra-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "extra-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(folder / "extra-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return wheel.filename


def offered_cupti(folder, driver="99000"):
    fake(folder)
    del folder.environment["CUTRACE_CUPTI"]
    folder.environment["FAKE_DRIVER_VERSION"] = driver
    return folder.cutrace("record", shutil.which("printenv"), "CUTRACE_CUPTI").stdout.strip()


@for_each([12, 13])
def test_extra(folder, major):
    """With NVIDIA's own wheels, which pip downloads, in an environment that is not active."""
    environment = install(folder)
    fake(folder)
    for variable in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"):
        folder.environment.pop(variable, None)
    folder.environment["FAKE_DRIVER_VERSION"] = f"{major}040"
    absent = {"CUTRACE_CUPTI": "/dev/null", "CUTRACE_CUDART": "/no/such", "CUTRACE_SANITIZER": "/no/such"}
    folder.environment.update(absent)
    fixes = {check["check"]: check["fix"] for check in folder.json("doctor", status=3)["checks"]}
    (extra,) = {re.search(r"pip install '(.*)'", fixes[name])[1] for name in ("CUPTI", "runtime", "sanitizer")}
    assert extra == f"cutrace[cu{major}]"

    pip(folder, "install", extra, environment=environment)
    for variable in absent:
        del folder.environment[variable]
    checks = {check["check"]: check for check in folder.json("doctor", status=3)["checks"]}
    assert checks["CUPTI"]["message"].startswith(f"of CUDA {major}."), checks
    # The loader's own path comes first, and may have a toolkit's libraries.
    known = folder.run("/sbin/ldconfig", "-p").stdout
    assert f"libcupti.so.{major} " in known or str(environment) in checks["CUPTI"]["message"], checks
    (sanitizer,) = environment.glob("lib/python3*/site-packages/nvidia/*/*/libsanitizer-public.so")
    folder.environment["CUTRACE_SANITIZER"] = str(sanitizer) if "libsanitizer-public.so " in known else ""
    found = {check["check"]: check["message"] for check in folder.json("doctor", status=3)["checks"]}["sanitizer"]
    assert found == str(sanitizer), found
