"""Quantiles, against NumPy's linear method."""

import ctypes as c
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import strategies as st

import binding
from binding import BF16
from lacks import where_possible
from sorting import REAL_TYPES, as_numbers, for_examples, stored_as
from support import Placed, placements, reals, refused, skip_in_a_quick_run

pytestmark = pytest.mark.arrays


def quantile(array, levels, axes=None, out=None, **options):
    chosen = binding.ReduceOptions(**options)
    if axes is not None:
        chosen.axis_count, chosen.axes = len(axes), tuple(axes)
    numbers, count = binding.counted(c.c_double, levels)
    return binding.produce("quantile", array, numbers, count, c.byref(chosen), out=out)


def test_quantiles_of_any_view_over_any_axes(gpu, rng):
    @for_examples(gpu, 3)
    def check(data):
        shape = tuple(data.draw(st.lists(st.sampled_from([5, 1, 2, 13]), min_size=1, max_size=3)))
        axes = data.draw(st.none() | st.lists(st.integers(-len(shape), -1), unique=True))
        dtype, keepdims = data.draw(st.sampled_from(REAL_TYPES)), data.draw(st.booleans())
        levels = data.draw(st.lists(st.floats(0, 1), min_size=1, max_size=2))
        values = stored_as(rng.uniform(0, 3, shape).round(1) * 30, dtype)
        wide = as_numbers(values).astype(np.float64)
        expected = np.quantile(
            wide, levels, None if axes is None else tuple(axes), keepdims=keepdims
        )
        result_type = dtype if dtype == BF16 or values.dtype.kind == "f" else np.float64
        out = Placed(gpu, expected.shape, result_type, **data.draw(placements(expected.ndim)))
        source = Placed(gpu, shape, dtype, **data.draw(placements(len(shape))))
        with where_possible(result_type):
            quantile(source.holding(values), levels, axes, out=out.view, keepdims=keepdims)
            epsilon = 2.0**-7 if dtype == BF16 else np.finfo(result_type).eps
            np.testing.assert_allclose(as_numbers(out.result()), expected, 0, 2 * 90 * epsilon)


def exact_quantile(row, level):
    """In fractions, where an infinity outweighs any number if it has any weight."""
    if np.isnan(row).any():
        return np.nan
    position = Fraction(level) * (len(row) - 1)
    low, high = (float(sorted(row)[whole(position)]) for whole in (math.floor, math.ceil))
    if math.isinf(low) or math.isinf(high):
        return low + high
    return float(Fraction(low) + (Fraction(high) - Fraction(low)) * (position % 1))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16, np.float64])
@pytest.mark.parametrize("axis", [0, 1])
def test_quantiles_of_infinite_and_huge_values(gpu, dtype, axis):
    epsilon = 2.0**-7 if dtype == BF16 else float(np.finfo(dtype).eps)
    huge = 2.0**127 * 1.5 if dtype == BF16 else float(np.finfo(dtype).max)
    choices = [np.inf, -np.inf, huge, -huge, 1, 2]
    rows = np.array([*itertools.product(choices, repeat=3), (1, np.nan, np.inf)])
    levels = [0, 1e-60, 0.125, 0.25, 0.375, 0.5, 0.75, 1 - 2**-30, 1]
    expected = np.array([[exact_quantile(row, level) for row in rows] for level in levels])
    with where_possible(dtype):
        values = gpu.array(stored_as(rows if axis else rows.T.copy(), dtype))
        actual = as_numbers(quantile(values, levels, [axis]).read()).astype(np.float64)
        is_finite = np.isfinite(expected)
        np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])
        scales = np.broadcast_to(np.where((abs(rows) == huge).any(1), huge, 2), actual.shape)
        errors = abs(actual[is_finite] - expected[is_finite]) / scales[is_finite]
        assert errors.max() <= 2 * epsilon
        np.testing.assert_array_equal(actual[levels.index(0.5)], expected[levels.index(0.5)])


def test_a_level_that_misses_its_element_by_rounding_still_gives_it(gpu):
    assert (0.07 * 100, 0.29 * 100) == (7.000000000000001, 28.999999999999996)
    places = np.arange(101, dtype=np.float32)
    rows = np.stack([np.where(places > 7, np.inf, places), np.where(places < 29, -np.inf, places)])
    assert quantile(gpu.array(rows), [0.07, 0.29], [1]).read().diagonal().tolist() == [7, 29]


@pytest.mark.slow
@pytest.mark.parametrize("axes", [(0, 2), (2, 1), (1,), (), None])
def test_f64_has_the_bits_of_numpy(gpu, rng, axes):
    skip_in_a_quick_run(gpu, axes != (0, 2))
    values = rng.normal(size=(5, 7, 11))
    levels = [0, 1, 0.5, *rng.random(200)]
    actual = quantile(gpu.array(values.T).transpose(), levels, axes).read()
    np.testing.assert_array_equal(actual, np.quantile(values, levels, axes), strict=True)


def test_the_quantiles_of_one_element(gpu):
    assert quantile(gpu.array(np.float32(3)), [0, 0.7, 1]).read().tolist() == [3, 3, 3]


def test_quantiles_in_place_and_repeated(gpu, rng):
    values = reals(rng, (1, 4, 5))
    array = gpu.array(values)
    quantile(array.reshape((4, 5)), [0.5], [1], out=array, rebroadcast=1)
    np.testing.assert_array_equal(array.read(), np.median(values, 2, keepdims=True).repeat(5, 2))


def test_quantiles_of_integers_are_f64_and_do_not_wrap(gpu):
    extremes = gpu.array(np.int32([2**31 - 1, -(2**31)]))
    assert quantile(extremes, [0, 0.5, 1]).read().tolist() == [-(2**31), -0.5, 2**31 - 1]


def test_quantiles_of_nothing_and_refusals(gpu):
    array = gpu.empty((0, 3))
    assert quantile(array, [0.5], [1]).shape == (1, 0)
    assert quantile(gpu.empty((2, 3)), [], [1]).shape == (0, 2)
    with refused("SHAPE", "no quantile of an empty axis"):
        quantile(array, [0.5], [0])
    for level in (-0.1, 1.5, np.nan):
        with refused("ARGUMENT", r"levels\[1\]"):
            quantile(array, [0, level], [1])
    with refused("SHAPE", "twice"):
        quantile(array, [0.5], [1, -1])
    with refused("DTYPE", "no order"):
        quantile(gpu.empty(3, np.complex64), [0.5])
    with refused("LIMIT", "more than 8"):
        quantile(gpu.empty((1,) * 8), [0.5], keepdims=1)
