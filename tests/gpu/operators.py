"""Runs PyTorch's own operator samples on CUDA in float32: `operators.py PART PARTS [hashes]`.

It takes every PARTS-th operator, from number PART, which counts from 0. With `hashes` it prints one of each result.
"""

import hashlib
import importlib.util
import itertools
import sys
import types
import unittest
import warnings

import torch
from torch.utils._pytree import tree_leaves

SAMPLES = 2
RETURN_UNSET_MEMORY = ("empty", "new_empty", "resize_")


def load_operators():
    # PyTorch's test modules import expecttest for a base class, which the samples do not use.
    if importlib.util.find_spec("expecttest") is None:
        sys.modules["expecttest"] = types.ModuleType("expecttest")
        sys.modules["expecttest"].TestCase = unittest.TestCase
    from torch.testing._internal.common_methods_invocations import op_db

    return op_db


def is_wanted(operator):
    left_out = operator.name.startswith((*RETURN_UNSET_MEMORY, "jiterator"))
    return not left_out and torch.float32 in operator.supported_dtypes("cuda")


def download(operator, result):
    """Downloads a sum without NaNs. Infinities become 0 too, as those of both signs would add up to a NaN."""
    dense = result if result.layout == torch.strided else result.to_dense()
    torch.nan_to_num(dense, posinf=0.0, neginf=0.0).sum().item()
    if sys.argv[3:]:
        print(operator.full_name, hashlib.sha256(dense.detach().cpu().double().numpy().tobytes()).hexdigest()[:16])


def run(operator):
    """Returns whether the operator had a sample."""
    torch.manual_seed(0)
    samples = list(itertools.islice(operator.sample_inputs("cuda", torch.float32), SAMPLES))
    for sample in samples:
        for result in tree_leaves(operator(sample.input, *sample.args, **sample.kwargs)):
            if isinstance(result, torch.Tensor) and result.is_floating_point():
                download(operator, result)
    return bool(samples)


def main():
    part, parts = map(int, sys.argv[1:3])
    warnings.simplefilter("ignore")
    ran = 0
    for operator in filter(is_wanted, load_operators()[part % parts :: parts]):
        try:
            ran += run(operator)
        except Exception as error:
            print(f"skipped {operator.full_name}: {type(error).__name__}", file=sys.stderr)
        torch.cuda.synchronize()  # a fault ends the program, rather than skipping every later operator
    print(ran, "operators ran")


main()
