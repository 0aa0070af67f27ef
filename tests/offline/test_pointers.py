"""The tracer follows a pointer only as far as the API promises, and the notes say how far that is."""

import re

from harness import TESTS, Missing, Skip

NOTES = TESTS.parent / "schema/api/api.txt"


def toolkit_13(folder):
    toolkit = folder.built("../../toolkit/include")
    if "CUDA_VERSION 13000" not in (toolkit / "cuda.h").read_text():
        raise Skip("the notes are held to CUDA 13.0")
    return toolkit


def test_captures(folder):
    assert "PASSED" in folder.run(folder.built("captures")).stderr


def test_generator_finds_an_array_without_its_count(folder):
    (folder / "api.txt").write_text(NOTES.read_text().replace(" descList[count]", ""))
    generate = ["/usr/bin/python3", "-B", NOTES.parent / "generator/generate.py", "--strict", "api.txt", "table.c"]
    [gap] = folder.run(*generate, "cc", f"-I{toolkit_13(folder)}", status=1).stderr.splitlines()
    assert gap.startswith("cudaMemPoolSetAccess_v11020: descList needs its count")


def test_structs_that_differ_between_releases_have_a_note(folder):
    toolkits = [toolkit_13(folder), folder.build.resolve().parent / "toolkit-12/include"]
    if not toolkits[1].exists():
        raise Missing("it needs the headers of CUDA 12")
    pointed_at = [
        set(re.findall(r"struct (\w+) \*", (toolkit / "generated_cuda_runtime_api_meta.h").read_text()))
        for toolkit in toolkits
    ]
    names = sorted(set.intersection(*pointed_at))
    prints = "".join(f'printf("%zu ", sizeof(struct {name}));' for name in names)
    (folder / "sizes.c").write_text(f"#include <cupti.h>\n#include <stdio.h>\nint main(void) {{ {prints} }}")
    sizes = []
    for toolkit in toolkits:
        folder.run("cc", f"-I{toolkit}", "sizes.c", "-o", "sizes")
        sizes.append(map(int, folder.run("./sizes").stdout.split()))
    least = {name: min(new, old) for name, new, old in zip(names, *sizes) if new != old}
    notes = re.findall(r"^struct (.*): common\((\d+)\)", NOTES.read_text(), re.MULTILINE)
    common = {name: int(size) for listed, size in notes for name in listed.split()}
    assert least and set(common) == set(least) and all(common[name] <= least[name] for name in least), (common, least)
