"""What tests do on a device that lacks a type or memory. docs/devices.md has the rules."""

import contextlib
import functools
import re

import numpy as np
import pytest

import binding

library = None  # conftest.py sets its path.

# Each refusal, and the names of the types that may get it. The host holds bf16 as uint16.
REFUSALS = {
    r"needs f64 arithmetic \(shaderFloat64\), which .+ lacks": "float64|complex128|f64|c128",
    r"needs 16-bit storage \(storageBuffer16BitAccess\), which .+ lacks": "float16|uint16|f16",
}
NARROWED = {np.dtype(np.float64): np.dtype(np.float32), np.dtype(complex): np.dtype(np.complex64)}


def is_excused(error, *types):
    """Whether it is a clear refusal of one of these types, or of one that they name."""
    return any(
        re.search(refusal, str(error)) and re.search(names, str(types))
        for refusal, names in REFUSALS.items()
    )


@contextlib.contextmanager
def where_possible(*types):
    """The block may end early by a refusal of one of these types, and by no other."""
    try:
        yield
    except Exception as error:
        if not is_excused(error, *types):
            raise


@functools.cache
def multiplies(dtype):
    if not binding.lib:
        binding.load(library)
    with binding.Device() as gpu, where_possible(dtype):
        one = gpu.array(np.ones((1, 1), dtype))
        return bool(binding.matmul(one, one))
    return False


def has_f64():
    return multiplies(np.float64)


def runnable(problems):
    """Those that vktune and vkbench can check on the device."""
    lacking = {np.float64: r"\S+ (f64|c128) ", np.float16: r"\S+ b?f16 "}
    return [
        problem
        for problem in problems
        if all(multiplies(dtype) for dtype, names in lacking.items() if re.match(names, problem))
    ]


def by_default(dtype):
    """The type that a call chooses where NumPy would choose this one."""
    return np.dtype(dtype) if has_f64() else NARROWED.get(np.dtype(dtype), np.dtype(dtype))


def skip_without_f64():
    if not has_f64():
        pytest.skip("the device lacks f64")


def skip_without_memory(gpu, mib):
    if gpu.info().memory_bytes < mib * 2**20:
        pytest.skip(f"the device lacks {mib} MiB")
