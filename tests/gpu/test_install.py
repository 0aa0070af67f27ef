"""The wheel in a fresh environment, on programs of PyTorch and of CUDA 12."""

import shutil
import sys

from harness import case_named, for_each, require_imports
from wheels import install, named_by

CUPTI_OF_12_4 = 22


def test_pytorch_fault(folder):
    case = case_named("torch_bad_index", "workloads")
    require_imports(case)
    install(folder)
    assert folder.json("doctor")["can_record"]
    folder.may_fault()
    folder.cutrace("record", sys.executable, case.path, status=1)
    assert folder.json("explain")["failure"]["code"] == case.expect
    replay = folder.json("replay")
    assert replay["verdict"] == "reproduced", replay
    found = folder.json("bisect")
    assert [case.place_of(found["failure"])] == case.lines("FAILS"), found
    assert "had read 1000, element [37, 5] of an int64[50, 512] tensor" in found["message"], found


def test_pytorch_nan(folder):
    case = case_named("mean-over-empty-mask", "silent")
    require_imports(case)
    install(folder)
    assert folder.cutrace("record", sys.executable, case.path).stdout == "wrong\n"
    findings = folder.json("check", status=1)["findings"]
    finding = next(finding for finding in findings if finding["check"] == "nan")
    assert [case.place_of(finding)] == case.lines("FAILS"), findings


def install_cuda_12(folder, name):
    """Returns the command of a program, which then runs with the wheel's runtime, and NVIDIA's folder."""
    files = named_by("CUTRACE_TEST_CUDA_12", "a folder from tests/prepare-cuda-12")
    (nvidia,) = install(folder, *files.glob("*.whl")).glob("lib/python3*/site-packages/nvidia")
    shutil.copy(files / name, folder / name)
    (folder / name).chmod(0o755)
    path = filter(None, [str(nvidia / "cuda_runtime/lib"), folder.environment.get("LD_LIBRARY_PATH")])
    return ["env", f"LD_LIBRARY_PATH={':'.join(path)}", f"./{name}"], nvidia


def assert_had_cupti_12(folder):
    assert folder.sql("SELECT cupti_version FROM processes") == [(CUPTI_OF_12_4,)]
    assert folder.sql("SELECT count(*) FROM calls WHERE api GLOB 'cudaMalloc*'")[0][0] > 0


@for_each(["graphs", "textures", "graphs-static"])
def test_cuda_12_healthy(folder, name):
    command, nvidia = install_cuda_12(folder, name)
    if name.endswith("static"):  # no library then shows which release the program is of
        folder.environment["CUTRACE_CUPTI"] = str(nvidia / "cuda_cupti/lib/libcupti.so.12")
    assert folder.record_like_untraced(*command).returncode == 0
    assert_had_cupti_12(folder)
    folder.assert_replays_exactly()


@for_each(["copy-after-destructor-free", "symbol-too-small", "bad-index-in-one-launch"])
def test_cuda_12_failing(folder, name):
    case = case_named(name)
    command, nvidia = install_cuda_12(folder, name)
    if case.asynchronous:
        folder.may_fault()
    assert folder.cutrace("record", *command, status=1).stdout.startswith(f"failed {case.expect} ")
    assert_had_cupti_12(folder)
    # Once with the runtime that the search finds, which may be a newer one, and once with the program's.
    for runtime in ("", nvidia / "cuda_runtime/lib/libcudart.so.12"):
        folder.environment["CUTRACE_CUDART"] = str(runtime)
        replay = folder.json("replay")
        assert replay["verdict"] == "reproduced" and not replay["unsupported"], replay
    case.check(folder.json("bisect"))


def record_for_sanitizer_12(folder, case, status):
    command, nvidia = install_cuda_12(folder, str(case))
    folder.environment["CUTRACE_SANITIZER"] = str(nvidia / "cuda_sanitizer_api/lib/libsanitizer-public.so")
    folder.cutrace("record", *command, status=status)
    assert_had_cupti_12(folder)
    return command


def test_cuda_12_check(folder):
    case = case_named("stencil-reads-past-end", "silent")
    command = record_for_sanitizer_12(folder, case, status=None)
    (finding,) = folder.json("check", status=1)["findings"]
    assert finding["check"] == "bounds" and [case.place_of(finding)] == case.lines("FAILS"), finding
    assert "read 4 bytes past the end" in finding["message"], finding
    folder.cutrace("record", *command, "mended")
    mended = folder.json("check")
    assert not mended["findings"] and mended["launches"] == {"checked": 1, "unchecked": 0}, mended


def test_cuda_12_measured_fault(folder):
    case = case_named("scratch-overrun-spoils-offsets", "faults")
    folder.may_fault()
    record_for_sanitizer_12(folder, case, status=1)
    found = folder.json("bisect")
    case.check(found)
    assert "With that write undone, the fault goes" in found["message"], found
