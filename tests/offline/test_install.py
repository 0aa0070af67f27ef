"""Installing, the man page, completion, doctor, and where CUPTI is found."""

import re
import shlex
import shutil

from harness import TESTS, Skip, for_each, has_gpu, require
from offline.test_record import counted, fake
from wheels import fresh_environment, pip

ROOT = TESTS.parent


def commands_of(folder):
    return re.findall(r"^  (\w+) ", folder.cutrace("--help").stdout, re.MULTILINE)


def require_checkout():
    if not (ROOT / ".git").exists():
        raise Skip("this is not a git checkout")


def assert_works(folder):
    folder.cutrace("record", fake(folder), "calls")
    assert counted(folder) == [0, 1, 2]
    assert folder.sql("SELECT DISTINCT function FROM calls WHERE api = 'cuMemsetD32'") == [("count_up",)]
    folder.fixture("copy-past-allocation")
    assert "an allocation of 4 bytes" in folder.cutrace("export", "--format", "html").stdout


def assert_has_manual(folder, prefix):
    for name in (
        "doc/cutrace/LICENSE",
        "doc/cutrace/docs/commands.md",
        "cutrace/json-1.schema.json",
        "bash-completion/completions/cutrace",
    ):
        assert (prefix / "share" / name).is_file()
    manual = folder.run("man", "--warnings", "-M", prefix / "share/man", "cutrace")
    assert not manual.stderr and "--gpu-times" in manual.stdout
    assert all(f"cutrace {command} [OPTIONS]" in manual.stdout for command in commands_of(folder))


@for_each(["clone", "archive"])
def test_installed(folder, origin):
    require("git", "meson", "man")
    toolkit = folder.built("../../toolkit")
    require_checkout()
    setup = ["meson", "setup", f"-Dtoolkit={toolkit}", "-Dbuildtype=plain"]
    folder.run("git", "clone", "-q", ROOT, "source")
    if origin == "archive":
        folder.run(*setup, "dist", "source")
        folder.run("meson", "dist", "-C", "dist", "--no-tests")
        shutil.rmtree(folder / "source")
        (folder / "source").mkdir()
        folder.run("tar", "-xf", *(folder / "dist/meson-dist").glob("*.tar.xz"), "--strip-components=1", "-C", "source")
        setup += ["--bindir=local/bin", "--libdir=lib64"]
    folder.run(*setup, f"--prefix={folder / 'a prefix'}", "build", "source")
    folder.run("meson", "install", "-C", "build", timeout=600)
    for name in ("source", "build"):
        shutil.rmtree(folder / name)
    prefix = (folder / "a prefix").rename(folder / "moved")
    folder.executable = next(prefix.glob("**/bin/cutrace"))

    assert_works(folder)
    assert_has_manual(folder, prefix)


def test_installed_by_pip_from_a_git_url(folder):
    require("git", "man")
    toolkit = folder.built("../../toolkit")
    require_checkout()
    environment = fresh_environment(folder)
    setting = f"--config-settings=setup-args=-Dtoolkit={toolkit}"
    pip(folder, "install", setting, f"git+{ROOT.as_uri()}", environment=environment, timeout=900)
    folder.executable = environment / "bin/cutrace"
    assert_works(folder)
    assert_has_manual(folder, environment)


def test_installed_from_a_bundle_made_without_conda(folder):
    require("git", "patchelf")
    folder.environment.update(PATH="/usr/bin:/bin", CUDA_HOME=str(folder.built("../../toolkit")))
    require_checkout()
    if any(shutil.which(tool, path="/usr/bin") for tool in ("micromamba", "mamba", "conda")):
        raise Skip("conda is among the system's programs")
    folder.run("git", "clone", "-q", ROOT, "source")
    said = folder.run("source/tools/bundle", timeout=900).stdout
    assert re.search(r"needs glibc 2\.\d+;", said) and "wrote no wheel: " in said, said
    assert not list(folder.path.glob("source/build/*.whl"))
    folder.run("tar", "-xf", "source/build/cutrace.tar.gz")
    shutil.rmtree(folder / "source")
    folder.executable = folder / "cutrace/bin/cutrace"
    assert_works(folder)
    test_bundle_has_a_notice_for_each_library(folder)


def test_bundle_has_a_notice_for_each_library(folder):
    bundle = folder.executable.parent.parent
    if not (bundle / "licenses").is_dir():
        raise Skip("this is not a bundle")
    libraries = [path.name for path in (bundle / "lib/cutrace").iterdir() if "tracer" not in path.name]
    sources = (bundle / "licenses/SOURCES").read_text()
    packages = re.findall(r"^(\S+): (?:apt-get source |https?://)", sources, re.MULTILINE)
    # conda-forge has libdw and libelf in one package. xxHash is compiled in.
    assert len(set(packages)) == len(libraries) - ("elfutils" in packages) + 1, (packages, libraries)
    assert {"libxxhash-dev", "xxhash"} & set(packages)
    assert all(
        (bundle / "licenses" / name).stat().st_size
        for name in [*packages, "LGPL-3", "GPL-3", "../LICENSE", "../NOTICE"]
    )


def test_help_has_an_example_for_each_command(folder):
    assert re.fullmatch(r"cutrace [\d.]+, built for CUDA [\d.]+\n", folder.cutrace("--version").stdout)
    for command in commands_of(folder):
        assert f"\nexample: cutrace {command}" in folder.cutrace("help", command).stdout


def test_completion(folder):
    scripts = (ROOT / "tools/install/cutrace.bash", ROOT / "share/bash-completion/completions/cutrace")
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _cutrace; echo "${COMPREPLY[@]}"'
    offers = {
        "re": "record replay reduce",
        "export --f": "--format --flat --finding --for",
        "export --format p": "perfetto",
        "export --format = h": "html",
        "record --g": "--gpu-times",
        "record -o a.db --no": "--no-data",
        "record --output = a.db --no": "--no-data",
        "record --window 10m --no": "--no-data",
        "record --label team = vision --no": "--no-data",
        "record --label = team = vision --no": "--no-data",
        "dump --ex": "--exclude",
        "record ./app --": "",
        "record -o ''": "",
        "diff a.db ''": "",
    }
    for words, offer in offers.items():
        found = folder.run(
            "bash",
            "-c",
            script,
            next(each for each in scripts if each.exists()),
            folder.executable,
            *shlex.split(words),
        )
        assert found.stdout.strip() == offer, words


def doctor(folder, status, **environment):
    folder.environment.update(environment)
    checks = folder.json("doctor", status=status)["checks"]
    assert all(bool(check["fix"]) == (check["status"] != "ok") for check in checks)
    for name in environment:
        del folder.environment[name]
    return {check["check"]: check["message"] for check in checks if check["status"] == ("failed" if status else "ok")}


def test_doctor(folder):
    if not has_gpu():
        assert "was not found" in doctor(folder, 3)["driver"]
    fake(folder)
    assert "CUDA_ERROR_NO_DEVICE" in doctor(folder, 3)["GPU"]
    folder.environment["FAKE_GPU"] = "1"
    assert doctor(folder, 0)["recording"] == "a trial recording works"
    assert "runs only CUDA" in doctor(folder, 3, FAKE_CUPTI_VERSION="990000")["versions"]
    assert "too old" in doctor(folder, 3, FAKE_CUPTI_VERSION="21")["versions"]
    assert "CUDA 12.8" in doctor(folder, 0, FAKE_CUPTI_VERSION="26")["CUPTI"]
    assert "one subscriber" in doctor(folder, 3, FAKE_OTHER_SUBSCRIBER="1")["recording"]
    assert "does not work" in doctor(folder, 3, CUTRACE_CUPTI=str(TESTS / "run"))["CUPTI"]
    assert "does not exist" in doctor(folder, 3, CUTRACE_CUPTI="/no/libcupti.so")["CUPTI"]


def test_doctor_names_the_wheel_for_the_driver(folder):
    fake(folder)
    for version, wheel in {"12080": "nvidia-cuda-cupti-cu12", "13000": "nvidia-cuda-cupti"}.items():
        folder.environment.update(FAKE_DRIVER_VERSION=version, CUTRACE_CUPTI="/dev/null")
        fixes = {check["check"]: check["fix"] for check in folder.json("doctor", status=3)["checks"]}
        assert f"pip install {wheel}," in fixes["CUPTI"], fixes


PLACES = {
    "toolkit": ("CUDA_HOME", "", "extras/CUPTI/lib64"),
    "conda": ("CONDA_PREFIX", "", "targets/x86_64-linux/lib"),
    "venv": ("VIRTUAL_ENV", "", "lib/python3.12/site-packages/nvidia/cu13/lib"),
    "python-on-path": ("PATH", "/bin:/usr/bin:/bin", "lib/python3.10/site-packages/nvidia/cuda_cupti/lib"),
    "pip-target": ("PYTHONPATH", "", "nvidia/cu13/lib"),
    "pip-user": ("HOME", "", ".local/lib/python3.12/site-packages/nvidia/cu13/lib"),
    "beside-the-program": ("UNRELATED", "", "lib/python3.12/site-packages/nvidia/cu13/lib"),
}


@for_each(PLACES)
def test_cupti_is_found(folder, place):
    variable, suffix, inside = PLACES[place]
    # No machine has a CUPTI of this version, so that no other is found first.
    library = folder / "env [1]" / inside / "libcupti.so.99"
    library.parent.mkdir(parents=True)
    shutil.copy(fake(folder).parent / "libcuda.so.1", library)
    (folder / "env [1]/bin").mkdir()
    program = shutil.copy(shutil.which("printenv"), folder / ("env [1]/bin" if variable == "UNRELATED" else "."))
    del folder.environment["CUTRACE_CUPTI"]
    folder.environment.update({variable: f"{folder / 'env [1]'}{suffix}", "FAKE_DRIVER_VERSION": "99000"})
    assert folder.cutrace("record", program, "CUTRACE_CUPTI").stdout == f"{library}\n"


BESIDE_THE_RUNTIME = {
    "one-folder": ("lib", "lib"),
    "wheels-of-12": ("nvidia/cuda_runtime/lib", "nvidia/cuda_cupti/lib"),
    "toolkit": ("lib64", "extras/CUPTI/lib64"),
    "toolkit-with-targets": ("targets/x86_64-linux/lib", "extras/CUPTI/lib64"),
}


@for_each(BESIDE_THE_RUNTIME)
def test_cupti_of_the_programs_runtime_is_preferred(folder, layout):
    program = fake(folder)
    runtime, cupti = (folder / "own" / place for place in BESIDE_THE_RUNTIME[layout])
    for place in (runtime, cupti, folder / "lib"):
        place.mkdir(parents=True, exist_ok=True)
    folder.run("cc", "-shared", "-x", "c", "/dev/null", "-o", runtime / "libcudart.so.12")
    (cupti / "libcupti.so.12").symlink_to(folder.environment.pop("CUTRACE_CUPTI"))
    # The search finds this one, which cannot be loaded.
    (folder / "lib/libcupti.so.99").touch()
    folder.environment.update(CUDA_HOME=str(folder.path), FAKE_DRIVER_VERSION="99000")
    preload = ["env", f"LD_PRELOAD={runtime}/libcudart.so.12", "ASAN_OPTIONS=verify_asan_link_order=0"]

    def record(**settings):
        words = [f"{name}={value}" for name, value in settings.items()]
        return folder.run("env", *words, folder.executable, "record", *preload, program, "calls", status=None).stderr

    record()
    assert counted(folder) == [0, 1, 2]
    assert "libcupti.so.99" in record(FAKE_CUPTI_VERSION=21) and not counted(folder)
    assert "libcupti.so.99" in record(CUTRACE_CUPTI="lib/libcupti.so.99") and not counted(folder)
