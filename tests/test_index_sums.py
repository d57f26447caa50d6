"""Scatter-add, against NumPy's add.at."""

import numpy as np
import pytest

import binding
import indexing as ix
from indexing import TYPES, any_bits, assert_same_bits, for_cases
from lacks import where_possible
from support import EPSILON, Placed, reals, small_integers

pytestmark = pytest.mark.arrays


def exact_addends(rng, shape, dtype):
    """Values whose sums do not depend on their order, in any type but bf16."""
    if dtype == np.bool_:
        return np.asarray(rng.random(shape) < 0.05)
    if np.dtype(dtype).kind in "iu":
        return any_bits(rng, shape, dtype)
    return small_integers(rng, shape, dtype)


def added(table, axis, indices, values):
    result = table.copy()
    np.add.at(result, (slice(None),) * axis + (indices,), values)
    return result


NUMPY_TYPES = [dtype for dtype in TYPES if dtype != binding.BF16]


def test_scatter_add_is_numpys_add_at(gpu):
    def check(case):
        before, after, dtype = case.shape(0, 1), case.shape(0, 2), case.choice(NUMPY_TYPES)
        length = case.choice([1, 3, 40])
        indices = case.indices(case.shape(0, 2), length)
        chosen = (*before, *indices.shape, *after)
        table = exact_addends(case.rng, (*before, length, *after), dtype)
        values = exact_addends(case.rng, case.squashed(chosen), dtype)
        target = case.place(table.shape, dtype)
        expected = added(table, len(before), indices, np.broadcast_to(values, chosen))
        with where_possible(dtype):
            ix.scatter_add(
                case.holding(values), case.holding(indices), len(before), target.holding(table)
            )
            assert_same_bits(target.result(), expected)

    for_cases(gpu, 12, check)


@pytest.mark.parametrize("dtype", NUMPY_TYPES, ids=str)
def test_runs_of_every_length_in_every_type(gpu, rng, dtype):
    runs = [1, 31, 32, 0, 33, 64, 2, 1500, 1, 1, 511, 96, 3]
    indices = rng.permutation(np.repeat(np.arange(len(runs)), runs))
    table = exact_addends(rng, (len(runs), 16), dtype)
    values = exact_addends(rng, (len(indices), 16), dtype)
    target = Placed(gpu, table.shape, dtype)
    ix.scatter_add(gpu.array(values), gpu.array(indices), 0, target.holding(table))
    assert_same_bits(target.result(), added(table, 0, indices, values))


@pytest.mark.parametrize("count", [32, 33, 64, 512, 513, 8200])
def test_runs_that_end_with_a_level(gpu, rng, count):
    for length in (1, 2, count // 3):
        indices, values = rng.integers(0, length, count), any_bits(rng, (2, count), np.int32)
        table = np.zeros((2, length), np.int32)
        target = gpu.array(table)
        ix.scatter_add(gpu.array(values), gpu.array(indices), 1, target)
        assert_same_bits(target.read(), added(table, 1, indices, values))


@pytest.mark.parametrize(
    ("dtype", "one", "total"), [(np.float16, 1, 4096), (binding.BF16, 0x3F80, 0x4580)]
)
def test_16_bit_sums_are_rounded_once(gpu, dtype, one, total):
    target, indices = gpu.array(np.zeros(3, dtype)), gpu.array(np.ones(4097, np.int32))
    ix.scatter_add(gpu.array(dtype(one)), indices, 0, target)
    assert target.read().tolist() == [0, total, 0]


def test_long_runs_are_accurate_and_the_same_every_time(gpu, rng):
    count = 200_000 if gpu.is_software else 30_000_000
    indices, values = rng.integers(0, 3, count, np.int32), 1 + reals(rng, count)
    on_device = gpu.array(values), gpu.array(indices)
    targets = [gpu.empty(3).fill(0) for _ in range(2)]
    for target in targets:
        ix.scatter_add(*on_device, 0, target)
    assert_same_bits(targets[0].read(), targets[1].read())
    np.testing.assert_allclose(targets[0].read(), np.bincount(indices, values), rtol=4 * EPSILON)


def test_special_values_stay_with_their_own_index(gpu):
    values = np.repeat(np.float32([np.inf, -0.0, np.nan, 1]), 50)
    target = gpu.array(np.float32([1, -0.0, 1, 1, -0.0]))
    ix.scatter_add(gpu.array(values), gpu.array(np.arange(200) // 50), 0, target)
    assert str(target.read().tolist()) == "[inf, -0.0, nan, 51.0, -0.0]"
