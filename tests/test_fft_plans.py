"""Plans, their cache, their variants and their memory."""

import ctypes as c
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lacks import by_default
from support import refused, set_winners
from transforms import Plan, assert_close, cache, check, check_lines, data, exact, fft, input_for

PLAIN = {"row_points": 4, "rows": 1, "column_points": 4, "columns": 8, "split": 0, "skew": 0}
PLAIN |= {"primes": 0, "planes": 0, "order": 0, "exchange": 0, "twiddles": 0, "products": 0}
POINTS = [4, 6, 8, 10, 12, 16, 20, 25, 32]
VALUES = {"row_points": POINTS, "rows": [2**i for i in range(8)], "column_points": POINTS}
VALUES |= {"columns": [2**i for i in range(7)], "split": [0, 1], "skew": [-1, 0, 1]}
VALUES |= {"primes": [0, 1, 2], "planes": [0, 1], "order": [0, 1], "exchange": [0, 1]}
VALUES |= {"twiddles": [0, 1], "products": [0, 1, 2]}


@pytest.fixture
def own_gpu(vk):
    with vk.Device() as device:
        yield device


def test_a_plan_describes_itself_and_runs_other_arrays(own_gpu, rng):
    x = data(rng, (5, 12, 12), np.float32)
    with Plan(own_gpu.poisoned(x.shape), "rfft", [1, 2], norm="ortho") as plan:
        assert plan.problem == "fft f32 5x12x12 ndim=2 kind=r2c"
        assert "1. lines of 6 complex points, to half a spectrum; radices" in plan.description
        assert (plan.dispatches, plan.scratch_bytes) == (2, 0)
        assert_close(plan(own_gpu.array(x)).read(), exact(x, "rfft", [1, 2], norm="ortho"))
        assert (cache(own_gpu).hits, cache(own_gpu).misses) == (0, 1)
        turned = own_gpu.array(x).transpose([0, 2, 1])
        assert_close(plan(turned).read(), exact(x.transpose(0, 2, 1), "rfft", [1, 2], norm="ortho"))
        with refused("SHAPE", r"the plan is for \(5, 12, 12\)"):
            plan(own_gpu.empty((5, 12)))
        with refused("DTYPE", "must have type f32"):
            plan(own_gpu.empty(x.shape, np.complex64))
    with Plan(own_gpu.empty((0, 4)), "dct2", [1]) as plan:
        assert (plan.problem, plan.dispatches) == ("", 0)


def test_a_plan_outlives_its_arrays_the_cache_and_the_devices_handle(vk, rng):
    x = data(rng, (3, 64), np.complex64)
    with vk.Device() as gpu:
        plan, array = Plan(gpu.empty(x.shape, x.dtype), axes=[1]), gpu.array(x)
        vk.call("fft_cache_clear", gpu)
        assert cache(gpu).plans == 0
        assert cache(gpu).table_bytes >= plan.table_bytes > 0
    with plan:
        assert_close(plan(array).read(), exact(x, axes=[1]))


def test_the_cache_keeps_the_latest_within_its_limits(vk, own_gpu, rng):
    vk.call("fft_cache_set_limits", own_gpu, c.c_uint64(2), c.c_uint64(600))
    for lines in (1, 2, 1, 3, 1, 2):
        check_lines(own_gpu, rng, "fft", 64, lines=lines)
    info = cache(own_gpu)
    assert (info.plans, info.hits, info.misses, info.table_bytes) == (2, 2, 4, 64 * 8)
    check_lines(own_gpu, rng, "fft", 128)
    assert cache(own_gpu).table_bytes == 128 * 8
    assert own_gpu.memory().used_bytes == 0
    vk.call("device_trim", own_gpu)
    assert (cache(own_gpu).table_bytes, own_gpu.memory().reserved_bytes) == (0, 0)


def test_threads_push_each_others_plans_and_tables_out(vk, own_gpu):
    vk.call("fft_cache_set_limits", own_gpu, c.c_uint64(1), c.c_uint64(0))

    def work(seed):
        for turn in range(12):
            check_lines(own_gpu, np.random.default_rng(seed), "fft", 64 << (seed + turn) % 2)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))


@pytest.mark.slow
def test_a_transform_without_memory_for_its_scratch_is_refused(vk, rng):
    x = data(rng, (2, 2**20), np.complex64)
    with vk.Device(memory_limit=3 * x.nbytes) as gpu:
        array = gpu.array(x)
        with Plan(array, axes=[1]) as apart, Plan(array, axes=[1], out=array) as in_place:
            assert (apart.scratch_bytes, in_place.scratch_bytes) == (0, x.nbytes)
        assert_close(fft(array, axes=[1], out=array).read(), exact(x, axes=[1]))
    with vk.Device(memory_limit=x.nbytes + 2**23) as gpu:
        array = gpu.array(x)
        with refused("OUT_OF_MEMORY", "out of device memory"):
            fft(array, axes=[1], out=array)
        np.testing.assert_array_equal(array.read(), x)


def test_an_input_that_may_be_overwritten_saves_scratch_and_no_lazy_sees_it(vk, gpu, rng):
    x = input_for(rng, "irfft", (12, 12))
    array = gpu.array(x)
    with Plan(array, "irfft") as plan, Plan(array, "irfft", overwrite_input=1) as frugal:
        assert (plan.scratch_bytes >= x.nbytes, frugal.scratch_bytes) == (True, 0)
        negated = vk.lazy("neg", array)
        assert_close(frugal(array).read(), exact(x, "irfft"))
        repeated = gpu.array(x[0]).broadcast(x.shape)
        assert_close(frugal(repeated).read(), exact(np.broadcast_to(x[0], x.shape), "irfft"))
    np.testing.assert_array_equal(negated.read(), -x)


@pytest.mark.slow
def test_every_radix(vk, database, rng):
    radices = [n for n in range(2, 33) if (2 * 3 * 5 * 7 * 11 * 13) ** 5 % n == 0]
    wide = PLAIN | {"row_points": 32}
    set_winners(database, {f"fft c{b} 3x{r} ndim=1": wide for r in radices for b in (64, 128)})
    with vk.Device(database=database) as gpu:
        for radix in radices:
            with Plan(gpu.empty((3, radix), by_default(np.complex128)), axes=[1]) as plan:
                assert f"radices {radix};" in plan.description
            check_lines(gpu, rng, "fft", radix, by_default(np.float64).type)


def force(forcer, rng, name, shape, ndim, variant, real=np.float32):
    x, axes = input_for(rng, name, shape, real), range(len(shape) - ndim, len(shape))
    dtype = {"fft": {4: "c64", 8: "c128"}}.get(name, {4: "f32", 8: "f64"})[real().itemsize]
    kind = {"fft": "", "rfft": " kind=r2c", "irfft": " kind=c2r"}.get(name, f" kind={name}")
    problem = f"fft {dtype} {'x'.join(map(str, shape))} ndim={ndim}{kind}"
    assert forcer.check(
        problem, variant, lambda gpu: check(gpu, x, name, axes=axes, s=shape[-ndim:])
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "ndim", "changes"),
    [
        ((3, 128), 1, {"row_points": 32, "order": 1, "products": 2, "exchange": 1}),
        ((3, 120), 1, {"row_points": 10, "rows": 8, "twiddles": 1, "products": 1}),
        ((3, 12, 10), 2, {"planes": 1, "rows": 2}),
        ((3, 256), 1, {"split": 1, "skew": -1, "exchange": 1}),
        ((2, 37), 1, {"split": 1, "skew": 1, "primes": 1}),
        ((2, 20000), 1, {"split": 1, "column_points": 6}),
    ],
)
def test_each_parameter(forcer, rng, shape, ndim, changes):
    force(forcer, rng, "fft", shape, ndim, PLAIN | changes)


@pytest.mark.slow
def test_random_variants(forcer, rng, thinned, request):
    names = ["fft", "fft", "rfft", "irfft", "dct1", "dct2", "dst3", "dst4"]
    sides = [(42, 30), (64, 17), (100, 77), (47, 90), (1, 1009), (1, 2310), (1, 4096), (1, 69120)]
    for seed in thinned(range(96 + request.config.getoption("--variants")), 48):
        choice = random.Random(seed).choice
        variant = {name: choice(values) for name, values in VALUES.items()}
        shape = [5, *(side for side in choice(sides) if side > 1)]
        real = choice([np.float32, by_default(np.float64).type])
        force(forcer, rng, choice(names), shape, len(shape) - 1, variant, real)
