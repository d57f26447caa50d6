"""What the tests of scans and of sorting share."""

import ctypes as c

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

import binding
from binding import BF16, produce
from support import placements

SortOptions = binding.sized(*binding.each(c.c_int32, "axis descending"), axis=-1)
REAL_TYPES = [np.float32, np.float64, np.float16, BF16, np.int32, np.uint32, np.int64, np.bool_]
REAL_TYPES += [np.int8, np.uint8, np.int16, np.uint64]


def scan(name, array, axis, out=None):
    return produce(name, array, axis, out=out)


def sort(name, array, out=None, **options):
    return produce(name, array, c.byref(SortOptions(**options)) if options else None, out=out)


def need_a_real_gpu(gpu):
    if gpu.is_software:
        pytest.skip("takes a software device too long")


def for_examples(gpu, few):
    """Runs a function of Hypothesis's data at once. A software device compiles slowly."""
    settings = hypothesis.settings(max_examples=few if gpu.is_software else 25 * few)
    return lambda check: settings(hypothesis.given(st.data())(check))()


@st.composite
def lines(draw, lengths):
    """A shape, an axis of it, and the placements of two views."""
    shape = draw(st.lists(st.sampled_from([3, 4, 1, 2, 6]), max_size=2))
    axis = draw(st.integers(0, len(shape)))
    shape.insert(axis, draw(st.sampled_from(lengths)))
    return tuple(shape), axis, draw(placements(len(shape))), draw(placements(len(shape)))


def as_numbers(values):
    return (values.astype(np.uint32) << 16).view(np.float32) if values.dtype == BF16 else values


def stored_as(values, dtype):
    return (np.float32(values).view(np.uint32) + 0x8000 >> 16 if dtype == BF16 else values).astype(
        dtype
    )
