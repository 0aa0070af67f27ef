"""Kernels have the names that their source gives them."""

from harness import case_named


def test_static_kernel_with_separate_compilation(folder):
    folder.cutrace("record", folder.compile(case_named("static-kernel-name", "programs").path))
    assert folder.sql("SELECT DISTINCT kernel FROM launches") == [("fill(int*, int)",)]
