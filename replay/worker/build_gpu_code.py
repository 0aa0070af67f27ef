"""Compiles a file for each GPU that nvcc knows, into a C array: build_gpu_code.py OUTPUT ROOT SOURCE [NVCC].

The array has the output's name. A name that ends in "patches" means code for the Sanitizer API.
"""

import re
import subprocess
import sys
from pathlib import Path

OLDEST_GPU = 70


def major_version(nvcc: str) -> int:
    banner = subprocess.run([nvcc, "--version"], capture_output=True, text=True, check=True).stdout
    return int(re.findall(r"release (\d+)", banner)[0])


def compile_code(nvcc: str, root: str, source: str, fatbin: Path) -> bytes:
    listed = subprocess.run([nvcc, "--list-gpu-code"], capture_output=True, text=True, check=True).stdout
    # Code for the first GPU of a generation runs on the later ones.
    gpus = sorted({int(name.removeprefix("sm_")) for name in listed.split()}, reverse=True)
    firsts = {gpu // 10: gpu for gpu in gpus if gpu >= OLDEST_GPU}.values()
    targets = [f"-gencode=arch=compute_{gpu},code=sm_{gpu}" for gpu in firsts]
    kind = ["--compile-as-tools-patch"] if fatbin.stem.endswith("patches") else []
    options = ["--fatbin", *kind, "-Wno-deprecated-gpu-targets", "-I", root]
    subprocess.run([nvcc, *options, *targets, source, "-o", fatbin], check=True)
    return fatbin.read_bytes()


path, root, source, *nvcc = sys.argv[1:]
output = Path(path)
image = compile_code(nvcc[0], root, source, output.with_suffix(".fatbin")) if nvcc else b""
output.write_text(
    "#include <stddef.h>\n"
    f"_Alignas(8) const unsigned char {output.stem}[] = {{{','.join(map(str, image or [0]))}}};\n"
    f"const size_t {output.stem}_size = {len(image)};\n"
    f"const int {output.stem}_major = {major_version(nvcc[0]) if nvcc else 0};\n"
)
