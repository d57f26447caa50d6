"""Reductions in every type, variances, and results that are broadcast back."""

import itertools
import warnings

import numpy as np
import pytest

from binding import BF16, REDUCTIONS
from elementwise import TYPES, assert_same, awkward
from lacks import where_possible
from products import rounded, widened
from support import Placed, refused

pytestmark = [pytest.mark.arrays, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

LAYOUTS = [((9001,), None), ((3, 517, 12), 1), ((33, 7), -1)]


def elements(rng, name, dtype, shape):
    count, kind = int(np.prod(shape)), np.dtype(dtype).kind
    if name in ("any", "all"):
        is_rare = rng.random(count) < 1 / max(shape)
        values = is_rare if name == "any" else ~is_rare
    elif kind in "biu":
        values = rng.permutation(awkward(rng, dtype, count))
        values = values | True if name == "prod" else values
    else:
        turn = np.exp(1j * rng.normal(size=count)) if kind == "c" else rng.choice([-1, 1], count)
        values = turn * (1 + rng.normal(size=count) / 300) + (0 if name == "prod" else 2)
    return values.astype(dtype).reshape(shape)


def expected_of(values, name, axis):
    dtype = getattr(np, name)(values.ravel()[:1]).dtype
    dtype = np.dtype(np.int64) if (values.dtype, dtype) == (np.uint32, np.uint64) else dtype
    is_whole = values.dtype.kind in "biu" and dtype.kind != "f"
    wide = values if is_whole else values.astype(np.result_type(values, np.longdouble))
    return np.asarray(getattr(np, name)(wide, axis=axis)).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_reduction(vk, gpu, rng, thinned, dtype):
    for name, (shape, axis) in thinned(
        itertools.product(REDUCTIONS, LAYOUTS), 10, TYPES.index(dtype)
    ):
        values = elements(rng, name, dtype, shape)
        if values.dtype.kind == "c" and name[-3:] in ("max", "min"):
            with refused("DTYPE", f"{name} does not take type c"):
                vk.reduce(gpu.array(values), name, axis)
            continue
        if values.dtype.kind in "iu" and name == "mean":
            values = np.abs(values // 2)  # so that nothing cancels
        expected = expected_of(values, name, axis)
        out = Placed(gpu, expected.shape, expected.dtype)
        ulps = 1 if dtype is np.float16 else 300 if name == "prod" else 8
        try:
            with where_possible(dtype, expected.dtype):
                vk.reduce(gpu.array(values), name, axis, out=out.view)
                assert_same(out.result(), expected, 0 if name in ("max", "min") else ulps)
        except AssertionError as failure:
            raise AssertionError(f"{name} of shape {shape}") from failure


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_nan_beats_all_and_the_first_counts(vk, gpu, dtype):
    rows = gpu.array(dtype([[1, np.nan, -np.inf, -np.nan], [-np.inf] * 4, [-3, -1, -7, -1]]))
    assert_same(vk.reduce(rows, "min", 1).read(), dtype([np.nan, -np.inf, -7]))
    assert vk.reduce(rows, "argmax", 1).read().tolist() == [1, 0, 1]


def test_16_bit_types_accumulate_in_f32(vk, gpu):
    assert vk.reduce(gpu.array(np.ones(4096, np.float16)), "sum").read() == 4096
    assert widened(vk.reduce(gpu.array(rounded(np.ones(4096), BF16)), "sum").read()) == 4096
    assert vk.reduce(gpu.array(np.full(70_000, 60_000, np.float16)), "mean").read() == 60_000


def test_variance_far_from_zero_and_with_a_correction(vk, gpu, rng):
    values = np.float32(1e4 + rng.normal(size=(5, 3001)))
    deviation = vk.reduce(gpu.array(values), "std", 1, keepdims=True, correction=1).read()
    np.testing.assert_allclose(
        deviation, np.float64(values).std(1, ddof=1, keepdims=True), rtol=2e-6
    )
    assert np.isinf(vk.reduce(gpu.array([1, 2]), "var", correction=3).read())


def test_variance_of_a_view_whose_other_axes_are_transposed(vk, gpu, rng):
    values = np.float32(rng.normal(size=(5, 3, 4)))
    swapped = gpu.array(values).view(0, (5, 4, 3), (12, 1, 4))
    expected = np.float64(values).var(0).T
    np.testing.assert_allclose(vk.reduce(swapped, "var", 0).read(), expected, rtol=2e-6)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "any", "all"])
def test_of_nothing(vk, gpu, name):
    with warnings.catch_warnings(action="ignore"):
        expected = getattr(np, name)(np.empty((0, 3), np.int32), axis=0)
    with where_possible(expected.dtype):
        assert_same(vk.reduce(gpu.empty((0, 3), np.int32), name, 0).read(), expected)


def test_rebroadcast_in_place(vk, gpu, rng):
    values = rng.integers(-99, 99, (4, 5, 6))
    placed = Placed(gpu, values.shape, np.int64, order=[2, 0, 1], pad=1)
    vk.reduce(placed.holding(values), "max", (0, 2), out=placed.view, rebroadcast=1)
    expected = np.broadcast_to(values.max((0, 2), keepdims=True), values.shape)
    assert_same(placed.result(), expected)


def test_no_axis_of_eight(vk, gpu, rng):
    values = rng.integers(0, 2, (2,) * 8).astype(np.int32)
    assert_same(vk.reduce(gpu.array(values).transpose(), "any", ()).read(), values.T != 0)
