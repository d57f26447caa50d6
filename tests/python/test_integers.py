"""The integers of 8 and 16 bits and uint64, through the calls of every family."""

import pickle

import numpy as np
import pytest

import vkern
from elementwise import awkward

from .twins import TESTS_ALL, agree, assert_matches

pytestmark = pytest.mark.arrays

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.uint64]
# The tests of the C interface cannot name uint16.
in_each_type = pytest.mark.parametrize("dtype", INTEGERS if TESTS_ALL else [np.uint16])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_they_travel_as_they_are(rng, dtype):
    host = awkward(rng, dtype, 67)
    x = vkern.asarray(host)
    assert (x.nbytes, x.tolist(), str(x)) == (host.nbytes, host.tolist(), str(host))
    assert_matches([pickle.loads(pickle.dumps(x)), vkern.from_dlpack(host)], [host, host])
    np.testing.assert_array_equal(np.from_dlpack(x), host, strict=True)
    assert (vkern.iinfo(dtype).min, vkern.iinfo(x).max) == (np.iinfo(dtype).min, host.max())


@in_each_type
def test_every_family(rng, dtype):
    host = rng.permutation(awkward(rng, dtype, 37 * 12)).reshape(37, 12)
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max

    def code(xp):
        x, sums, in_place = xp.asarray(host), xp.zeros((5, 12), dtype), xp.asarray(host.copy())
        xp.add.at(sums, xp.asarray(host[:, 0] % 5), x)
        in_place.sort()
        return [
            xp.where(x > 9, x * x - 1, most // (x | 1)), xp.full(7, least + 1, dtype),
            xp.arange(most - 6, most + 1, dtype=dtype), x.sum(), x.max(0), x.cumsum(0), sums,
            in_place, x[x > 99], x @ x.T, xp.concatenate([x, x[:, :3]], 1),
        ]  # fmt: skip

    agree(code)


@in_each_type
def test_long_rows_sort_in_place(rng, dtype):
    host = awkward(rng, dtype, 70_001)
    x = vkern.asarray(host)
    x.sort()
    assert_matches(x, np.sort(host))


@in_each_type
def test_draws_are_those_of_int64(dtype):
    def draws(dtype):
        generator, low = vkern.random.Generator(seed=1), max(np.iinfo(dtype).min, -100)
        return generator.integers(low, low + 200, 1001, dtype=dtype) - low, generator

    (actual, narrow), (expected, wide) = draws(dtype), draws(np.int64)
    assert_matches(actual, np.asarray(expected).astype(dtype))
    order = np.asarray(wide.permutation(128))
    assert_matches(narrow.permutation(128, dtype=dtype), order.astype(dtype))


def test_a_permutation_must_fit_its_type():
    with pytest.raises(OverflowError, match="i8 cannot hold the value 128"):
        vkern.random.Generator().permutation(129, dtype=np.int8)


def test_a_huge_index_does_not_count_from_the_end():
    with pytest.raises(IndexError):
        vkern.zeros(3)[vkern.asarray(np.uint64([2**64 - 1]))].tolist()


def test_any_true_byte_counts_once_in_a_running_sum():
    assert vkern.asarray(np.uint8([2, 0, 255])).view(bool).cumsum().tolist() == [1, 1, 2]


def test_a_product_of_bytes_may_ask_for_its_exact_sum(rng):
    host = rng.integers(-128, 128, (5, 40), np.int8)
    x, out = vkern.asarray(host), vkern.empty((5, 5), np.int32)
    exact = np.matmul(host, host.T, dtype=np.int32)
    assert_matches(vkern.matmul(x, x.T, dtype=np.int32), exact)
    assert_matches(vkern.matmul(x, x.T, out, dtype="int32"), exact)
    assert_matches(vkern.matmul(x, x.T, out), np.int32(host @ host.T))
    with pytest.raises(TypeError, match="the result has type i64, and must have type i8 or i32"):
        vkern.matmul(x, x.T, dtype=np.int64)


def test_any_byte_but_zero_is_true_in_a_product():
    ones = vkern.asarray(np.uint8([[128, 0, 0], [0, 2, 0]])).view(bool)
    assert (ones @ ones.T).tolist() == [[True, False], [False, True]]
