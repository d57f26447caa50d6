"""Random permutations and shuffles."""

import collections
import ctypes as c

import numpy as np
import pytest

import streams
from binding import DTYPES, produce
from lacks import skip_without_memory
from sorting import need_a_real_gpu
from support import Placed, reals, refused, skip_in_a_quick_run

pytestmark = pytest.mark.arrays


def permutation(generator, count, dtype=np.int64, out=None):
    code = DTYPES[np.dtype(dtype)]
    return produce("random_permutation", generator, code, c.c_size_t(count), out=out)


def shuffle(generator, array, axis, out=None):
    return produce("random_shuffle", generator, array, axis, out=out)


def blocks_of(words, count):
    k0, k1, c2, c3 = map(int, words)
    return streams.philox_block((np.arange(count), 0, c2, c3), k0 | k1 << 32)


def documented_order(words, count):
    return np.lexsort(blocks_of(words, count).T[::-1])


def position_of(generator):
    return generator.get_state()[0].position


@pytest.mark.parametrize(
    ("algorithm", "dtype", "step"),
    [("philox", np.int64, 1), ("pcg32", np.int32, -2), ("xoshiro128pp", np.uint32, 1)],
)
def test_a_permutation_follows_from_four_words(vk, gpu, algorithm, dtype, step):
    lanes = 4 if algorithm == "xoshiro128pp" else None
    generator = vk.Generator(gpu, algorithm, seed=5, stream=1, **({"lanes": 4} if lanes else {}))
    words = streams.words(algorithm, 12, 5, 1, lanes).reshape(3, 4)
    for drawn, count in zip(words, (300, 1, 300), strict=True):
        out = Placed(gpu, (count,), dtype, steps=[step], offset=1)
        permutation(generator, count, dtype, out=out.view)
        np.testing.assert_array_equal(out.result(), documented_order(drawn, count))
    assert permutation(generator, 0).shape == (0,)
    assert position_of(generator) == 12


def test_equal_first_words_are_ordered_by_the_rest(vk, gpu):
    skip_in_a_quick_run(gpu)
    count = 300_000
    words = streams.philox(4, seed=3)
    expected = documented_order(words, count)
    by_first_word = np.argsort(blocks_of(words, count)[:, 0], kind="stable")
    assert (expected != by_first_word).any()
    np.testing.assert_array_equal(permutation(vk.Generator(gpu, seed=3), count).read(), expected)


def test_every_order_is_equally_likely(vk, gpu):
    generator, draws = vk.Generator(gpu, seed=7), 720 if gpu.is_software else 48_000
    rows = gpu.empty((draws, 4), np.int64)
    for row in range(draws):
        permutation(generator, 4, out=rows.view(4 * row, (4,)))
    seen = collections.Counter(map(tuple, rows.read()))
    assert len(seen) == 24
    assert all(sorted(order) == [0, 1, 2, 3] for order in seen)
    # Chi-squared with 23 degrees of freedom leaves this range once in 5000 times.
    assert 5.7 < sum((count - draws / 24) ** 2 / (draws / 24) for count in seen.values()) < 57.1


@pytest.mark.parametrize(("axis", "in_place"), [(0, False), (-1, False), (1, True)])
def test_a_shuffle_takes_the_permutations_order(vk, gpu, rng, axis, in_place):
    values = reals(rng, (7, 30, 11))
    source = Placed(gpu, values.shape, order=[1, 0, 2], pad=1)
    out = source if in_place else Placed(gpu, values.shape)
    shuffle(vk.Generator(gpu, seed=2), source.holding(values), axis, out=out.view)
    order = documented_order(streams.philox(4, seed=2), values.shape[axis])
    np.testing.assert_array_equal(out.result(), values.take(order, axis))


def test_a_gigabyte_is_shuffled_in_place(vk, gpu):
    need_a_real_gpu(gpu)
    skip_without_memory(gpu, 16384)
    array = gpu.array(np.arange(2**28, dtype=np.int32))
    shuffled = shuffle(vk.Generator(gpu), array, 0, out=array).read()
    assert (shuffled == permutation(vk.Generator(gpu), 2**28, np.int32).read()).all()
    seen = np.zeros(2**28, bool)
    seen[shuffled] = True
    assert seen.all()


def test_a_refused_call_draws_nothing(vk, gpu):
    generator, array = vk.Generator(gpu), gpu.empty((2, 3))
    with refused("DTYPE", "vkern_random_permutation.*f32"):
        permutation(generator, 3, np.float32)
    with refused("SHAPE", r"\(4,?\)"):
        permutation(generator, 3, out=gpu.empty(4, np.int64))
    with refused("LIMIT", "GiB"):
        permutation(generator, 2**31, np.uint32)
    with refused("SHAPE", "axis 2"):
        shuffle(generator, array, 2)
    with refused("DTYPE", "i32"):
        shuffle(generator, array, 0, out=gpu.empty((2, 3), np.int32))
    with refused("ARGUMENT", "generator is NULL"):
        shuffle(None, array, 0)
    with vk.Device() as other, refused("ARGUMENT", "another device"):
        shuffle(generator, other.empty(3), 0)
    assert shuffle(generator, gpu.empty((3, 0)), 0).shape == (3, 0)
    assert position_of(generator) == 0


def test_a_call_without_memory_to_sort_in_leaves_its_output(vk):
    with vk.Device(memory_limit=64 << 20) as small:
        generator, out = vk.Generator(small), small.empty(6 << 20, np.int32).fill(7)
        with refused("OUT_OF_MEMORY", "vkern_random_permutation"):
            permutation(generator, 6 << 20, np.int32, out=out)
        assert (out.read() == 7).all()
