"""Inputs that broke other GPU libraries. Each stands for a kind of fault."""

import numpy as np
import pytest

import streams
from lacks import skip_without_memory
from products import assert_product
from support import reals, refused, set_winners, skip_in_a_quick_run


def ones(gpu, shape):
    return gpu.empty(shape).fill(1)


def test_ragged_tiles(vk, gpu):
    a = ones(gpu, (200, 200))
    assert (vk.matmul(a, a, out=gpu.poisoned((200, 200))).read() == 200).all()


@pytest.mark.slow
@pytest.mark.parametrize(("m", "n", "k"), [(2048, 2048, 2048), (1023, 1025, 3071)])
def test_a_winner_is_right_off_its_shape(vk, database, rng, printed, monkeypatch, m, n, k):
    tuned_at = "matmul f32 1024x1024x3072"
    tiles = {"workgroup": 128, "tile_m": 128, "tile_n": 64, "tile_k": 8, "thread_m": 8}
    set_winners(database, {tuned_at: tiles | {"band": 8, "split_k": 3, "pad": 1}})
    monkeypatch.setenv("VKERN_LOG", "select")
    a, b = reals(rng, (m, k)), reals(rng, (k, n))
    with vk.Device(database=database) as gpu:
        product = vk.matmul(gpu.array(a), gpu.array(b), out=gpu.poisoned((m, n))).read()
    assert f"(user: tuned at {tuned_at})" in printed()
    assert_product(product, a, b)


def test_more_workgroups_than_one_axis_holds_in_matmul(vk, gpu, rng):
    a, b = reals(rng, (1, 2)), reals(rng, (2, 2_703_360))
    assert_product(
        vk.matmul(gpu.array(a), gpu.array(b), out=gpu.poisoned((1, 2_703_360))).read(), a, b
    )


@pytest.mark.parametrize(("count", "dtype"), [(33_685_504, np.float16), (67_371_009, np.float32)])
def test_more_workgroups_than_one_axis_holds_in_fill(gpu, count, dtype):
    skip_without_memory(gpu, count * np.dtype(dtype).itemsize // 2**20 + 64)
    assert (gpu.array(np.zeros(count, dtype)).fill(3).read() == 3).all()


@pytest.mark.parametrize(("shape", "axis"), [((70_000,), 0), ((3, 70_000), 1), ((70_000, 3), 0)])
def test_long_loops_in_sums(vk, gpu, shape, axis):
    assert (vk.reduce(ones(gpu, shape), "sum", axis).read() == 70_000).all()


def test_long_loops_in_matmul(vk, gpu):
    assert (vk.matmul(ones(gpu, (3, 70_000)), ones(gpu, (70_000, 5))).read() == 70_000).all()


@pytest.mark.parametrize("count", [4096, 4097, 10**8])
def test_accumulators_are_wide_enough(vk, gpu, count):
    skip_without_memory(gpu, count // 2**18 + 64)
    assert vk.reduce(ones(gpu, count), "sum").read() == count


def test_identities(vk, gpu):
    assert vk.reduce(gpu.array([-3, -1, -7]), "argmax").read() == 1
    assert vk.reduce(gpu.array([-3, -1, -7]), "max").read() == -1
    for count in (3, 70_001):
        assert vk.reduce(gpu.empty(count).fill(-np.inf), "argmax").read() == 0
        assert vk.reduce(gpu.empty(count).fill(np.inf), "argmin").read() == 0


@pytest.mark.parametrize(("first", "second"), [(0, 70_000), (4099, 4100), (69_999, 70_000)])
def test_nan_wins_and_the_first_one_counts(vk, gpu, rng, first, second):
    values = reals(rng, 70_001)
    values[[5, 6]] = np.inf, -np.inf
    values[first] = -np.nan
    for name in ("max", "min"):
        assert np.isnan(vk.reduce(gpu.array(values), name).read())
    values[second] = np.nan
    for name in ("argmax", "argmin"):
        assert vk.reduce(gpu.array(values), name).read() == first


def test_box_muller_never_takes_the_log_of_zero(vk, gpu):
    skip_without_memory(gpu, 320)
    normals = vk.Generator(gpu).normal(2**26).read()
    assert np.isfinite(normals).all()
    assert abs(normals.mean(dtype=np.float64)) < 1e-3
    assert abs(normals[: 2**22].std() - 1) < 2e-3
    assert 5 < max(normals.max(), -normals.min()) < 6.8


def test_beta_zero_ignores_nan_in_the_output(vk, gpu, rng):
    a, b = reals(rng, (33, 17)), reals(rng, (17, 65))
    out = vk.matmul(gpu.array(a), gpu.array(b), out=gpu.poisoned((33, 65)), beta=0)
    assert_product(out.read(), a, b)


def test_three_calls_accumulate_into_one_array(vk, gpu):
    a, total = ones(gpu, (200, 200)), gpu.empty((200, 200)).fill(0)
    vk.matmul(a, a, out=total, beta=1)
    vk.add(total, a, out=total)
    vk.matmul(a, a, out=total, beta=1)
    assert (total.read() == 401).all()


@pytest.mark.parametrize("count", [100, 3_000_000])
def test_a_host_write_does_not_overtake_a_call(vk, gpu, count):
    a = ones(gpu, count)
    doubled = vk.add(a, a)
    a.write(np.full(count, 5))
    assert (doubled.read() == 2).all()
    assert (a.read() == 5).all()


def test_more_than_2_to_the_31_elements_are_refused_with_the_limit(gpu):
    with refused("LIMIT", "less than 8 GiB"):
        gpu.empty(2**31 + 1)
    with refused("LIMIT", "less than 8 GiB"):
        gpu.empty(1).broadcast((2**31 + 1,))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_wide_loads_reach_past_2_gib(vk, gpu, dtype):
    if gpu.info().max_array_bytes < 3 << 30 or gpu.info().memory_bytes < 16 << 30:
        pytest.skip("the device cannot spare an array of 3 GiB")
    rows = (3 << 30) // (1024 * np.dtype(dtype).itemsize)
    a = gpu.empty((rows, 1024), dtype).fill(0)
    a.slice(0, rows - 1, 1).fill(2)
    for n in (1, 64):
        product = vk.matmul(a, gpu.empty((1024, n), dtype).fill(1)).slice(0, rows - 2, 2).read()
        np.testing.assert_array_equal(product, [[0] * n, [2048] * n])
    del a
    vk.call("device_trim", gpu)


def test_indices_reach_the_end_of_the_largest_array(vk, gpu):
    skip_in_a_quick_run(gpu)
    count = (gpu.info().max_array_bytes // 4 - 1) | 1
    if gpu.info().memory_bytes < 16 * count:
        pytest.skip("the largest array would take too much of the device's memory")
    array = gpu.empty(count).fill(0)
    array.slice(0, count - 2, 1).fill(1)
    assert vk.reduce(array, "argmax").read() == count - 2
    assert vk.reduce(vk.add(array, array, out=array), "sum").read() == 2
    tall = array.view(0, (count // 2, 2))
    assert vk.matmul(tall, ones(gpu, (2, 1))).slice(0, count // 2 - 1, 1).read() == 2
    last = vk.Generator(gpu).uniform(count, out=array).slice(0, count - 1, 1).read()
    assert last == streams.uniform(streams.philox(1, start=count - 1))
    del array, tall
    vk.call("device_trim", gpu)


@pytest.mark.parametrize(("m", "n", "k"), [(0, 3, 4), (3, 0, 4), (3, 4, 0), (1, 1, 1)])
def test_matmul_of_nothing(vk, gpu, m, n, k):
    product = vk.matmul(ones(gpu, (m, k)), ones(gpu, (k, n)), out=gpu.poisoned((m, n)))
    np.testing.assert_array_equal(product.read(), np.full((m, n), k))
    vk.matmul(ones(gpu, (m, k)), ones(gpu, (k, n)), out=product.fill(2), beta=3)
    np.testing.assert_array_equal(product.read(), np.full((m, n), k + 6))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["sum", "prod", "mean", "max", "argmin"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((0,), None), ((3, 0), 1), ((3, 0), 0), ((0, 0), 0), ((3, 1), 1)]
)
def test_reductions_of_nothing_give_what_numpy_gives(vk, gpu, name, shape, axis):
    host = np.full(shape, 2, np.float32)
    try:
        expected = getattr(np, name)(host, axis)
    except ValueError:
        with refused("SHAPE", "empty axis"):
            vk.reduce(gpu.array(host), name, axis)
    else:
        np.testing.assert_array_equal(
            vk.reduce(gpu.array(host), name, axis).read(), expected, strict=True
        )


def test_maps_and_draws_of_nothing(vk, gpu):
    assert vk.add(gpu.empty((0, 3)), ones(gpu, (1, 3))).read().shape == (0, 3)
    assert vk.copy(gpu.empty(0).fill(1)).read().shape == (0,)
    assert vk.Generator(gpu).normal((2, 0)).read().shape == (2, 0)
