"""nonzero, and reading and writing through a mask, against NumPy."""

import gc

import numpy as np
import pytest

import binding
import indexing as ix
from indexing import TYPES, any_bits, assert_same_bits, for_cases
from lacks import where_possible
from support import Placed, reals, refused

pytestmark = pytest.mark.arrays


def draw_masked(case):
    array = any_bits(case.rng, case.shape(0, 3), case.choice(TYPES))
    shape = array.shape[: case.rng.integers(array.ndim + 1) if case.choice([0, 1]) else None]
    return array, np.asarray(case.rng.random(shape) < case.choice([0, 0.3, 0.5, 0.8, 1]))


def test_nonzero(gpu):
    def check(case):
        shape = case.shape(1, 4)
        array = (case.rng.random(shape) < 0.4).astype(case.choice(TYPES))
        if array.dtype == binding.BF16:
            array *= 0x3F80
        expected = np.array(np.nonzero(array))
        out = case.place(expected.shape, np.int64)
        with where_possible(array.dtype):
            ix.nonzero(case.holding(array), out.view)
            assert_same_bits(out.result(), expected)

    for_cases(gpu, 12, check)


@pytest.mark.parametrize(
    "values",
    [
        np.float32([0, -0.0, np.nan, -np.inf, 1e-45]),
        np.complex64([0, 1j, complex(-0.0, -0.0), 1]),
        np.int64([0, 2**32, -(2**63)]),
        np.uint8([0, 2, 128, 0, 255, 1]).view(np.bool_),
    ],
    ids=lambda values: str(values.dtype),
)
def test_what_counts_as_zero(gpu, values):
    assert ix.nonzero(gpu.array(values)).read().tolist() == [np.flatnonzero(values).tolist()]


@pytest.mark.parametrize("count", [1, 16, 17, 32, 33, 1024, 1025, 300_001])
def test_a_mask_ends_where_its_view_does(gpu, rng, count):
    for share in (0.001, 0.5, 1):
        mask = np.concatenate([rng.random(count) < share, np.ones(40, np.bool_)])
        found = ix.nonzero(gpu.array(mask).slice(0, 0, count)).read()
        assert_same_bits(found[0], np.flatnonzero(mask[:count]))


def test_mask_read(gpu):
    def check(case):
        array, mask = draw_masked(case)
        out = case.place(array[mask].shape, array.dtype)
        ix.mask_read(case.holding(array), case.holding(mask), out.view)
        assert_same_bits(out.result(), array[mask])

    for_cases(gpu, 15, check)


def test_mask_write(gpu):
    def check(case):
        array, mask = draw_masked(case)
        shape = case.squashed(array[mask].shape)[case.choice([0, 0, 0, 1, 4]) :]
        values, target = (
            any_bits(case.rng, shape, array.dtype),
            case.place(array.shape, array.dtype),
        )
        ix.mask_write(case.holding(values), case.holding(mask), target.holding(array))
        expected = array.copy()
        expected[mask] = np.broadcast_to(values, array[mask].shape)
        assert_same_bits(target.result(), expected)

    for_cases(gpu, 20, check)


def test_a_target_whose_axes_do_not_merge(gpu, rng):
    array, mask = reals(rng, (5, 7)), rng.random((5, 7)) < 0.5
    values, target = reals(rng, mask.sum()), Placed(gpu, (5, 7), pad=1)
    ix.mask_write(gpu.array(values), gpu.array(mask), target.holding(array))
    array[mask] = values
    assert_same_bits(target.result(), array)


def test_operands_may_overlap(gpu, rng):
    start, mask = reals(rng, 9000), rng.random(9000) < 0.5
    count, array = int(mask.sum()), gpu.array(start)
    last = ix.mask_read(array, gpu.array(mask), array.slice(0, 9000 - count, count))
    assert_same_bits(last.read(), start[mask])

    array, expected = gpu.array(start), start.copy()
    ix.mask_write(array.slice(0, 0, count), gpu.array(mask), array)
    expected[mask] = start[:count]
    assert_same_bits(array.read(), expected)

    flags = gpu.array(mask)
    ix.mask_write(gpu.array(np.False_), flags.slice(0, 8999, 9000, -1), flags)
    assert_same_bits(flags.read(), mask & ~mask[::-1])


def test_one_value_for_all_does_not_wait(gpu):
    array = gpu.empty(3).fill(1)
    mask = ix.gather(gpu.array(np.array([True])), gpu.array(np.array([0, 3, 0])))
    ix.mask_write(gpu.array(np.float32([7])), mask, array)
    with refused("INDEX", "vkern_mask_read: .* index 3"):
        ix.mask_read(array, mask)
    assert array.read().tolist() == [7, 1, 7]


def test_bad_arguments_are_refused(gpu):
    array, mask = gpu.empty((3, 4)).fill(1), gpu.array(np.array([True, False, True]))
    in_use = gpu.memory().used_bytes
    with refused("SHAPE", "needs at least 1 axis"):
        ix.nonzero(gpu.empty(()))
    with refused("DTYPE", "mask has type f32, and must have type bool"):
        ix.mask_read(array, array)
    with refused("SHAPE", r"mask has shape \(3\), .* first axes of array, \(4, 3\)"):
        ix.mask_read(array.transpose(), mask)
    with refused("SHAPE", r"the result has shape \(2, 4\)"):
        ix.mask_read(array, mask, array)
    with refused("SHAPE", r"values has shape \(3, 4\), which does not broadcast to \(2, 4\)"):
        ix.mask_write(array, mask, array)
    with refused("DTYPE", "values has type bool"):
        ix.mask_write(mask.slice(0, 0, 1), mask, array)
    with refused("LIMIT", "would have 9 axes"):
        ix.mask_read(gpu.empty((1,) * 8), gpu.array(np.True_))
    assert (array.read() == 1).all()
    gc.collect()
    assert gpu.memory().used_bytes <= in_use
