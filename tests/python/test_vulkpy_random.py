"""The generators of vkern.vulkpy: against a plain model, and against numbers that vulkpy gave."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streams
import vkern.vulkpy as vk
from support import skip_in_a_quick_run
from vkern.vulkpy.random import PCG32, Xoshiro128pp

pytestmark = pytest.mark.arrays


class Model:
    def __init__(self, size, seed):
        state, self.lanes = [], []
        for _ in range(4):
            seed = streams.splitmix64(seed)
            state.append(seed & streams.MASK32)
        for _ in range(size):
            self.lanes.append(list(state))
            total = [0] * 4
            for word in streams.XOSHIRO_JUMP:
                for bit in range(32):
                    total = [a ^ b * (word >> bit & 1) for a, b in zip(total, state, strict=True)]
                    streams.xoshiro_step(state)
                state = list(total)

    def words(self, count):
        size = len(self.lanes)
        return np.array(
            [streams.xoshiro_step(self.lanes[i % size]) for i in range(count)], np.uint32
        )

    def floats(self, count):
        return (self.words(count) >> 9) / 2**23

    def normals(self, count):
        u0, u1 = self.floats(count + count % 2).reshape(-1, 2).T
        waves = np.stack([np.sin(2 * np.pi * u1), np.cos(2 * np.pi * u1)])
        return (np.sqrt(-2 * np.log(1 - u0)) * waves).T.ravel()[:count]


def test_numbers_that_vulkpy_0_0_8_gave(handle):
    rng = Xoshiro128pp(handle, seed=0)
    assert (rng.random(shape=(3,))[:] == np.float32([0.42977667, 0.8235899, 0.90622926])).all()
    np.testing.assert_allclose(rng.normal(shape=(3,)), [-2.3403292, 0.7247794, 0.7118352], 3e-7)
    assert rng.randint(shape=(7,))[::3].tolist() == [3453254580, 2467117001, 219613168]
    assert rng.randrange(shape=(5,), low=3, high=10)[:].tolist() == [7, 8, 9, 9, 7]


@pytest.mark.parametrize(("size", "seed"), [(64, 5), (3, 2**64 - 1)])
def test_each_call_starts_at_the_first_lane(gpu, handle, size, seed):
    skip_in_a_quick_run(gpu)
    rng, model = Xoshiro128pp(handle, size, seed=seed), Model(size, seed)
    for count in (1, 0, 129, 192, 70):  # vulkpy leaves the last of 1 and of 129 normals unwritten
        shape = (count, 1)
        np.testing.assert_array_equal(rng.randint(shape=shape)[:, 0], model.words(count))
        np.testing.assert_array_equal(rng.random(shape=shape)[:, 0], model.floats(count))
        normals = rng.normal(shape=shape, mean=1, stddev=np.float64(2))
        np.testing.assert_allclose(normals[:, 0], 1 + 2 * model.normals(count), atol=5e-6)
        scaled = np.uint32(np.float32(model.floats(count)) * np.float32(5_000_000)) + 2**31
        integers = rng.randrange(shape=shape, low=2**31, high=2**31 + 5_000_000)
        np.testing.assert_array_equal(integers[:, 0], scaled, strict=True)
        np.testing.assert_array_equal(rng.randrange(shape=shape)[:, 0], model.words(count))


def test_wide_ranges_have_all_their_bits(handle):
    rng, model = Xoshiro128pp(handle, 3, seed=1), Model(3, 1)
    np.testing.assert_array_equal(rng.randrange(shape=(70,), high=2**31), model.words(70) >> 1)
    values = rng.randrange(shape=(3000,), low=2**30, high=2**32)[:]
    assert values.min() >= 2**30
    # Without rejection, half of the values would be multiples of 3 above the lowest.
    assert 900 < ((values - 2**30) % 3 == 0).sum() < 1100


@pytest.mark.parametrize("name", ["random", "normal", "randint", "randrange"])
def test_a_buffer_is_filled_and_returned(handle, name):
    buffer = (vk.Array if name in ("random", "normal") else vk.U32Array)(handle, shape=(3, 1))
    view = buffer.array
    first, second = (getattr(Xoshiro128pp(handle, seed=2), name) for _ in range(2))
    assert first(buffer=buffer) is buffer
    np.testing.assert_array_equal(view, second(shape=(3, 1)).array, strict=True)


def test_pcg32(handle):
    rng, words = PCG32(handle, seed=42, stream=54), streams.pcg32(6, 42, 54)
    np.testing.assert_array_equal(rng.randint(shape=(3,)), words[:3])
    np.testing.assert_array_equal(rng.random(shape=(3,)), (words[3:] >> 9) / 2**23)


def test_without_a_seed_generators_differ(handle):
    assert len({str(Xoshiro128pp(handle).randint(shape=(3,))) for _ in range(2)}) == 2


def test_threads_never_draw_the_same_word(handle):
    rng, model = Xoshiro128pp(handle, seed=3), Model(1, 3)
    with ThreadPoolExecutor(4) as pool:
        drawn = list(pool.map(lambda _: rng.randint(shape=(1,))[0], range(100)))
    assert sorted(drawn) == sorted(model.words(100))


def test_shuffling(handle):
    rows = np.arange(40).reshape(20, 2)
    a, labels = vk.Array(handle, data=rows), vk.U32Array(handle, data=np.arange(20))
    assert labels.shuffle(Xoshiro128pp(handle, seed=4), inplace=True) is labels
    assert sorted(labels) == list(range(20)) != list(labels)
    np.testing.assert_array_equal(a.shuffle(Xoshiro128pp(handle, seed=4)), rows[labels])
    np.testing.assert_array_equal(np.sort(a.shuffle(), axis=0), rows)


def test_a_refused_call_draws_nothing(handle):
    rng, model = Xoshiro128pp(handle, 3, seed=6), Model(3, 6)
    np.testing.assert_array_equal(rng.randint(shape=(2,)), model.words(2))
    for error, message, call in [
        (ValueError, "shape or a buffer", rng.random),
        (ValueError, "negative", lambda: rng.normal(shape=(-1,))),
        (TypeError, "U32Array", lambda: rng.randint(buffer=vk.zeros(handle, (1,)))),
        (ValueError, "low < high", lambda: rng.randrange(shape=(1,), low=-1)),
        (ValueError, "low < high", lambda: rng.randrange(shape=(1,), low=4, high=4)),
        (ValueError, "low < high", lambda: rng.randrange(shape=(1,), high=2**32 + 1)),
        (ValueError, "size is 0", lambda: Xoshiro128pp(handle, 0)),
        (ValueError, "size is", lambda: Xoshiro128pp(handle, 2**40)),
        (ValueError, "seed is -1", lambda: Xoshiro128pp(handle, seed=-1)),
    ]:
        with pytest.raises(error, match=message):
            call()
    np.testing.assert_array_equal(rng.randint(shape=(4,)), model.words(4))
