"""Calls take effect as if run one by one. Only a real GPU shows a missing barrier, so the
barriers themselves are counted in c/test_stream.c."""

import concurrent.futures
import ctypes as c

import numpy as np
import pytest

from support import refused

SIDE = 64


def step_on_both(vk, gpu, rng, arrays, hosts):
    """One random call on small whole numbers, where f32 is exact."""
    i, j, k = rng.integers(len(arrays), size=3)
    rows = len(hosts[0]) - SIDE
    x, y, z = (int(start) for start in rng.integers(rows, size=3))
    a, b, out = (
        arrays[i].slice(0, x, SIDE),
        arrays[j].slice(0, y, SIDE),
        arrays[k].slice(0, z, SIDE),
    )
    host_a, host_b, host_out = hosts[i][x:][:SIDE], hosts[j][y:][:SIDE], hosts[k][z:][:SIDE]
    kind = rng.integers(7) if max(abs(host_a).max(), abs(host_b).max()) < 400 else 6
    if kind == 0:
        vk.add(a, b, out=out)
        host_out[:] = host_a + host_b
    elif kind == 1:
        vk.copy(a.transpose(), out=out)
        host_out[:] = host_a.T.copy()
    elif kind == 2:
        vk.matmul(a, b, out=out)
        host_out[:] = host_a @ host_b
    elif kind == 3:
        vk.copy(vk.reduce(a, "max", 0, keepdims=True).broadcast((SIDE, SIDE)), out=out)
        host_out[:] = host_a.max(0)
    elif kind == 4:
        arrays[k], hosts[k] = vk.add(arrays[i], gpu.array(np.float32(1))), hosts[i] + 1
    elif kind == 5:
        out.fill(1)
        host_out[:] = 1
    else:
        worst = i if abs(hosts[i]).max() > abs(hosts[j]).max() else j
        if rng.integers(4) == 0:
            np.testing.assert_array_equal(arrays[worst].read(), hosts[worst])
        hosts[worst] = rng.integers(-2, 3, hosts[0].shape).astype(np.float64)
        arrays[worst].write(hosts[worst])
    # Past 2^24 the two sides would round differently.
    if abs(hosts[k]).max() > 2**23:
        hosts[k][:] = 2
        arrays[k].fill(2)


@pytest.mark.parametrize("seed", range(3))
def test_random_call_sequences(vk, gpu, seed):
    rng = np.random.default_rng(seed)
    hosts = [rng.integers(-2, 3, (3 * SIDE, SIDE)).astype(np.float64) for _ in range(5)]
    arrays = [gpu.array(host.astype(np.float32)) for host in hosts]
    for _ in range(600):
        step_on_both(vk, gpu, rng, arrays, hosts)
    for array, host in zip(arrays, hosts, strict=True):
        np.testing.assert_array_equal(array.read(), host)


def test_threads_that_share_an_output_lose_no_update(vk, gpu):
    # Into a transposed view, each product is three kernels, which must stay together.
    identity, total = gpu.array(np.eye(8, dtype=np.float32)), gpu.empty((8, 8)).fill(0)

    def accumulate(thread):
        for turn in range(100):
            vk.matmul(identity, identity, out=total.transpose(), beta=1)
            if turn % 25 == thread:
                assert total.read()[0, 0] > turn

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(accumulate, range(6)))
    np.testing.assert_array_equal(total.read(), 600 * np.eye(8))


@pytest.mark.parametrize("algorithm", ["philox", "xoshiro128pp"])
def test_threads_that_share_a_generator_get_disjoint_parts(vk, gpu, algorithm):
    shared, alone = (vk.Generator(gpu, algorithm, lanes=64) for _ in range(2))
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        parts = list(pool.map(lambda _: shared.bits(100).read(), range(120)))
    assert sorted(map(tuple, parts)) == sorted(map(tuple, alone.bits((120, 100)).read()))


def test_each_thread_has_its_own_last_error(vk, gpu):
    with refused("SHAPE", "do not broadcast"):
        vk.add(gpu.empty(2), gpu.empty(3))
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert pool.submit(vk.lib.vkern_last_error).result() == b""
    assert b"do not broadcast" in vk.lib.vkern_last_error()


def test_a_timer_gives_a_time_only_between_start_and_stop(vk, gpu):
    timer, seconds = c.c_void_p(), c.c_double(-1)
    vk.call("timer_create", gpu, c.byref(timer))
    with refused("ARGUMENT", "not running"):
        vk.call("timer_stop", timer)
    for _ in range(2):
        vk.call("timer_start", timer)
        with refused("ARGUMENT", "not been started and stopped"):
            vk.call("timer_read", timer, c.byref(seconds))
        gpu.empty(1_000_000).fill(1)
        vk.call("timer_stop", timer)
        vk.call("timer_read", timer, c.byref(seconds))
        assert seconds.value > 0
    vk.call("timer_start", timer)
    vk.lib.vkern_timer_release(timer)
