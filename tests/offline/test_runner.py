"""The test runner itself."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from harness import TESTS, Slots, for_each, require


@for_each([0, 100])
def test_nothing_begins_on_a_gpu_that_stopped_answering(folder, code):
    require("cc")
    (folder / "cuda.c").write_text(
        f"int cuInit(void) {{ return {code}; }} int cuDevicePrimaryCtxRetain(void) {{ return 0; }}"
    )
    folder.run("cc", "-shared", "-fPIC", "cuda.c", "-o", "libcuda.so.1")
    for name, status in (("nvidia-smi", 0), ("cutrace", 3)):
        (folder / name).write_text(f"#!/bin/sh\nexit {status}\n")
        (folder / name).chmod(0o755)
    folder.environment |= {"PATH": f"{folder.path}:{os.environ['PATH']}", "LD_LIBRARY_PATH": str(folder.path)}
    names = ["gpu/record/doctor", "gpu/replay/trace_of_format_1", "gpu/experiments/kernel_node_is_edited"]
    output = folder.run(sys.executable, TESTS / "run", "--cutrace", "cutrace", "-j", 1, *names, status=1).stdout
    assert output.endswith("0 passed, 1 failed, 2 skipped\n" if code else "0 passed, 3 failed, 0 skipped\n"), output
    assert ("The GPU stopped answering" in output) == bool(code), output


def test_faulting_tests_go_last_and_four_at_most(folder):
    programs = [1, 0, 1, 4, 2, 0, 1, 1, 1, 0] * 3
    slots, active, seen = Slots(8, len(programs)), [], []

    def perform(count):
        with slots.running:
            if count:
                slots.take_faulting(count)
            active.append(count)
            seen.append(list(active))
            time.sleep(0.02)
            active.remove(count)
        slots.end_gpu_test(count)

    with ThreadPoolExecutor(len(programs)) as pool:
        list(pool.map(perform, programs))
    assert [any(together) for together in seen] == [False] * 9 + [True] * 21, seen
    assert max(map(sum, seen)) == 4 and all(all(together) for together in seen[9:]), seen
