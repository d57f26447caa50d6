"""What many tests share: guarded views, float64 comparisons, and editing a profile."""

import contextlib
import json
import os
import sqlite3

import numpy as np
import pytest
from hypothesis import strategies as st

import binding

EPSILON = float(np.finfo(np.float32).eps)
GUARD = 64


def reals(rng, shape):
    return rng.uniform(-1, 1, shape).astype(np.float32)


def small_integers(rng, shape, dtype=np.float32):
    """Values whose sums are exact in any order."""
    real, imaginary = rng.integers(-3, 4, (2, *shape))
    return np.asarray(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real, dtype)


def skip_in_a_quick_run(gpu, condition=True):
    """For cases that a software device takes seconds to compile. VKERN_TEST_ALL runs them."""
    if condition and gpu.is_software and not os.environ.get("VKERN_TEST_ALL"):
        pytest.skip("takes a software device too long")


@contextlib.contextmanager
def refused(status, message):
    with pytest.raises(binding.Error, match=message) as caught:
        yield
    assert caught.value.status == binding.Status[status]


class Placed:
    """A view somewhere inside poisoned memory, and the same view of a copy on the host."""

    def __init__(self, gpu, shape, dtype=np.float32, *, offset=0, order=None, steps=None, pad=0):
        strides, size = [0] * len(shape), 1
        steps = steps or [1] * len(shape)
        for axis in reversed(order or range(len(shape))):
            strides[axis] = size * steps[axis]
            size = size * abs(steps[axis]) * max(shape[axis], 1) + pad
        reaches = [s * max(n - 1, 0) for s, n in zip(strides, shape, strict=True)]
        first = GUARD + offset - sum(reach for reach in reaches if reach < 0)
        kind = np.dtype(dtype).kind
        poison = np.nan if kind in "fc" else 0x7FC1 if dtype == binding.BF16 else None
        if poison is None:
            poison = kind == "b" or binding.whole_poison(dtype)
        self.memory = np.full(size + offset + 2 * GUARD, poison, dtype)
        if kind == "b":
            self.memory[::3] = False
        byte_strides = [s * self.memory.itemsize for s in strides]
        self.host = np.lib.stride_tricks.as_strided(self.memory[first:], shape, byte_strides)
        self.base = gpu.array(self.memory)
        self.view = self.base.view(first, shape, strides)

    def holding(self, values):
        self.host[...] = values
        self.base.write(self.memory)
        return self.view

    def result(self):
        """The view's elements, after checking that nothing around them changed."""
        self.host[...] = self.view.read()
        np.testing.assert_array_equal(self.base.read(), self.memory)
        return self.host.copy()


@st.composite
def placements(draw, ndim):
    """Keywords for Placed: half of them row-major, and the rest anything."""
    offset = draw(st.sampled_from([0, 0, 1, 2]))
    if draw(st.booleans()):
        return {"offset": offset}
    return {
        "offset": offset,
        "order": draw(st.permutations(range(ndim))),
        "steps": [draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in range(ndim)],
        "pad": draw(st.sampled_from([0, 0, 1, 4])),
    }


def expected_reduction(values, name, axis=None, keepdims=False):
    wide = values.astype(np.float64)
    if not name.startswith("arg"):
        return getattr(np, name)(wide, axis=axis, keepdims=keepdims)
    every = range(wide.ndim) if axis is None else np.atleast_1d(axis)
    axes = sorted(int(a) % wide.ndim for a in every)
    moved = np.moveaxis(wide, axes, range(wide.ndim - len(axes), wide.ndim))
    found = getattr(np, name)(moved.reshape((*moved.shape[: wide.ndim - len(axes)], -1)), axis=-1)
    return np.expand_dims(found, axes) if keepdims else found


def reduction_input(rng, shape, name):
    if name == "prod":
        return (1 + reals(rng, shape) / np.sqrt(4 + np.prod(shape))).astype(np.float32)
    # Few distinct values make ties, where the first must win.
    return np.float32(np.round(reals(rng, shape) * 300) if "arg" in name else reals(rng, shape))


def assert_reduction(actual, values, name, axis=None, keepdims=False):
    expected = np.asarray(expected_reduction(values, name, axis, keepdims))
    assert actual.shape == expected.shape
    length = values.size / expected.size
    bound = 0
    if name in ("sum", "mean"):
        typical = np.sqrt(expected_reduction(values**2, "sum", axis, keepdims))
        bound = (4 + np.log2(length)) * EPSILON * typical / (length if name == "mean" else 1)
    elif name == "prod":
        bound = 4 * length**0.5 * EPSILON * np.abs(expected)
    assert (np.abs(actual - expected) <= bound).all()


def sql(path, statement, *parameters):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


def set_winners(path, winners):
    """Replaces the winners of the database's one device. A config is a dict, or raw text."""
    sql(path, "DELETE FROM winners")
    for problem, config in winners.items():
        text = config if isinstance(config, str) else json.dumps(config)
        sql(path, "INSERT INTO winners VALUES (1, ?, '0', ?, 1e-3, '2026-01-01')", problem, text)
