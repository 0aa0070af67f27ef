"""The bundle on glibc 2.28 itself: the loader and libraries of the sysroot that it was built against."""

import shutil

from harness import Skip, require
from offline.test_record import counted
from stand_in import use_stand_in


def move_to_old_glibc(folder):
    """Copies the bundle, and links the stand-ins again, so that nothing of the host's glibc is loaded."""
    bundle, conda = folder.executable.parent.parent, folder.built("..").parent / "conda"
    if not (bundle / "licenses/libsqlite").exists():
        raise Skip("this is not a bundle from conda-forge's libraries")
    require("patchelf")
    glibc = conda / "x86_64-conda-linux-gnu/sysroot/lib64"
    runtimes = folder / "runtimes"
    runtimes.mkdir()
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        (runtimes / name).symlink_to(conda / "lib" / name)

    def link(target, objects, *options):
        (folder / target).parent.mkdir(exist_ok=True)
        inputs = [*folder.built(objects).glob("*.o"), *options, "-pthread", "-ldl", "-lm"]
        folder.run(conda / "bin/x86_64-conda-linux-gnu-gcc", "-fno-lto", "-o", target, *inputs)

    def retarget(program, own):
        folder.run("patchelf", "--set-interpreter", glibc / "ld-linux-x86-64.so.2", program)
        folder.run("patchelf", "--force-rpath", "--set-rpath", f"{own}:{glibc}:{runtimes}", program)
        loaded = folder.run("env", "LD_TRACE_LOADED_OBJECTS=1", program).stdout
        assert f"{glibc}/libc.so.6" in loaded and "=> /lib" not in loaded and "=> /usr/lib" not in loaded, loaded

    library = ["-shared", "-Wl,-soname,libcuda.so.1,--no-undefined"]
    link("driver/libcuda.so.1", "libcuda.so.1.p", *library)
    link("gpu/libcuda.so.1", "fake/gpu/libcuda.so.1.p", *library, folder.built("../libshared.a"))
    # Other scenarios of the program call functions of later releases.
    link("program", "program.p", "driver/libcuda.so.1", "-no-pie", "-Wl,--warn-unresolved-symbols")
    retarget("./program", "$ORIGIN/driver")
    for part in ("bin", "lib"):
        shutil.copytree(bundle / part, folder / part)
    folder.executable = folder / "bin/cutrace"
    retarget(folder.executable, "$ORIGIN/../lib/cutrace")


def test_records_explains_and_replays(folder):
    move_to_old_glibc(folder)
    driver = folder / "driver/libcuda.so.1"
    folder.environment.update(LD_LIBRARY_PATH=str(driver.parent), CUTRACE_CUPTI=str(driver))
    folder.cutrace("record", "./program", "calls")
    assert counted(folder) == [0, 1, 2]
    assert folder.sql("SELECT DISTINCT file, function FROM calls WHERE api = 'cuMemsetD32'") == [
        ("program.c", "count_up")
    ]
    folder.cutrace("record", "./program", "threads")
    assert folder.json("info")["threads"] > 64
    folder.cutrace("record", "./program", "abort", status=-6)
    assert "died of SIGABRT" in folder.cutrace("explain").stdout

    folder.fixture("threads")
    use_stand_in(folder)
    folder.environment.update(LD_LIBRARY_PATH=str(folder / "gpu"), CUTRACE_CUDART=str(folder / "gpu/libcuda.so.1"))
    replay = folder.json("replay", status=None)
    assert replay["calls"] == folder.json("info")["calls"] and not replay["differing_results"], replay
