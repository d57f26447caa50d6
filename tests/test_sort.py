"""Sorting."""

import numpy as np
import pytest
from hypothesis import strategies as st

from binding import BF16
from indexing import any_bits
from lacks import skip_without_memory
from sorting import (
    REAL_TYPES,
    as_numbers,
    for_examples,
    lines,
    need_a_real_gpu,
    sort,
    stored_as,
)
from support import Placed, reals, refused, skip_in_a_quick_run

pytestmark = pytest.mark.arrays
SPECIAL_VALUES = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan]


def sort_input(rng, shape, dtype):
    """Any bits, with many ties, and with neighbours that differ only in their lowest bit."""
    common = any_bits(rng, (8,), dtype)
    if dtype != np.bool_:
        common = np.concatenate([common, (common.view(f"u{common.itemsize}") ^ 1).view(dtype)])
    if dtype == BF16 or np.dtype(dtype).kind == "f":
        common = np.concatenate([common, stored_as(np.array(SPECIAL_VALUES), dtype)])
    return np.where(rng.random(shape) < 0.5, any_bits(rng, shape, dtype), rng.choice(common, shape))


def stable_order(values, axis, descending=False):
    with np.errstate(invalid="ignore"):
        numbers = as_numbers(values)
        numbers = numbers.astype(np.float64) if numbers.dtype.kind == "f" else numbers
    if not descending:
        return np.argsort(numbers, axis, kind="stable")
    backward = np.argsort(np.flip(numbers, axis), axis, kind="stable")
    return values.shape[axis] - 1 - np.flip(backward, axis)


def check_sort(gpu, values, axis, descending, source=None, target=None, names=("sort", "argsort")):
    order = stable_order(values, axis, descending)
    keys = Placed(gpu, values.shape, values.dtype, **source or {}).holding(values)
    for name in names:
        expected = order if name == "argsort" else np.take_along_axis(values, order, axis)
        out = Placed(gpu, values.shape, expected.dtype, **target or {})
        sort(name, keys, out=out.view, axis=axis, descending=descending)
        bits = f"u{expected.itemsize}"
        with np.errstate(invalid="ignore"):
            np.testing.assert_array_equal(out.result().view(bits), expected.view(bits))
    assert keys.read().tobytes() == values.tobytes()


def test_any_view_of_any_type(gpu, rng):
    lengths = [37, 1, 2, 9, 256, 1100] + ([] if gpu.is_software else [4096, 8704, 8705, 20_011])

    @for_examples(gpu, 3)
    def check(data):
        shape, axis, source, target = data.draw(lines(lengths))
        values = sort_input(rng, shape, data.draw(st.sampled_from(REAL_TYPES)))
        check_sort(gpu, values, axis - len(shape), data.draw(st.booleans()), source, target)


@pytest.mark.parametrize("dtype", REAL_TYPES)
def test_short_rows_of_every_type(gpu, rng, dtype):
    skip_in_a_quick_run(gpu, dtype not in (np.float32, np.int64, np.float16, np.int8))
    for descending in (False, True):
        check_sort(gpu, sort_input(rng, (19, 300), dtype), 1, descending)


@pytest.mark.parametrize("dtype", REAL_TYPES)
def test_long_rows_of_every_type(gpu, rng, dtype):
    skip_in_a_quick_run(gpu, dtype != np.float32)
    for descending in (False, True):
        check_sort(gpu, sort_input(rng, (2, 70_001), dtype), 1, descending)


def test_the_default_is_upward_along_the_last_axis(gpu, rng):
    values = reals(rng, (5, 300))
    np.testing.assert_array_equal(sort("sort", gpu.array(values)).read(), np.sort(values))


@pytest.mark.parametrize("shift", [0, 3, -3])
@pytest.mark.parametrize(
    ("dtype", "length"), [(np.float32, 300), (np.float32, 70_001), (np.bool_, 70_001)]
)
def test_the_output_may_overlap_the_input(gpu, rng, dtype, length, shift):
    skip_in_a_quick_run(gpu, dtype == np.bool_)
    values = sort_input(rng, (2 * length + 6,), dtype)
    memory = gpu.array(values)
    result = sort("sort", memory.view(3, (2, length)), out=memory.view(3 + shift, (2, length)))
    np.testing.assert_array_equal(result.read(), np.sort(values[3:-3].reshape(2, length)))


def test_the_order_may_replace_its_keys(gpu, rng):
    values = sort_input(rng, (2, 300 if gpu.is_software else 70_001), np.int64)
    keys = gpu.array(values)
    np.testing.assert_array_equal(sort("argsort", keys, out=keys).read(), stable_order(values, 1))


@pytest.mark.parametrize(("shape", "axis"), [((2**28,), 0), ((2**14, 2**14 - 3), 0)])
def test_a_gigabyte(vk, gpu, shape, axis):
    need_a_real_gpu(gpu)
    skip_without_memory(gpu, 16384)
    keys = vk.Generator(gpu, seed=1).uniform(shape)
    order = sort("argsort", keys, axis=axis).read()
    ordered = sort("sort", keys, axis=axis).read()
    assert order.min() == 0
    assert (np.take_along_axis(keys.read(), order, axis) == ordered).all()
    # Strictly rising pairs of key and index leave no room for an index to repeat.
    ties = ordered[1:] == ordered[:-1]
    assert ((ordered[1:] > ordered[:-1]) | ties & (order[1:] > order[:-1])).all()


@pytest.mark.parametrize("axis", [0, 1])
def test_empty_arrays(gpu, axis):
    result = sort("argsort", gpu.empty((0, 3)), axis=axis)
    assert (result.shape, result.dtype) == ((0, 3), np.int64)


def test_refusals_change_nothing(gpu):
    array, out = gpu.empty((2, 3)), Placed(gpu, (2, 3))
    with refused("DTYPE", "vkern_argsort.*i64"):
        sort("argsort", array, out=out.view)
    with refused("SHAPE", "axis -3"):
        sort("sort", array, out=out.view, axis=-3)
    with refused("ARGUMENT", "options"):
        sort("sort", array, out=out.view, size=4)
    with refused("DTYPE", "c64.*no order"):
        sort("sort", gpu.empty(3, np.complex64))
    with refused("SHAPE", "axis -1"):
        sort("sort", gpu.empty(()))
    with refused("ARGUMENT", "array is NULL"):
        sort("sort", None)
    np.testing.assert_array_equal(out.base.read(), out.memory)
