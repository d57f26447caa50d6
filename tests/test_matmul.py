"""Matrix products: shapes, layouts and refusals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from products import assert_product
from support import Placed, placements, reals, refused, set_winners


@pytest.mark.parametrize("trans", ["nn", "nt", "tn", "tt"])
@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (33, 65, 17), (132, 68, 36), (67, 1, 1031)])
def test_ragged_shapes_and_transposes(vk, gpu, rng, trans, m, n, k):
    a, b = reals(rng, (m, k)), reals(rng, (k, n))
    stored = [x.T if flag == "t" else x for x, flag in zip((a, b), trans, strict=True)]
    out = Placed(gpu, (m, n))
    vk.matmul(
        *(Placed(gpu, x.shape).holding(x) for x in stored),
        out=out.view,
        transpose_a=trans[0] == "t",
        transpose_b=trans[1] == "t",
    )
    assert_product(out.result(), a, b)


@pytest.mark.parametrize(("alpha", "beta"), [(2.5, 0), (1, 1), (-0.5, 0.25), (0, 3)])
@pytest.mark.parametrize("k", [20, 5000])
def test_alpha_and_beta(vk, gpu, rng, alpha, beta, k):
    a, b, before = reals(rng, (3, 12, k)), reals(rng, (3, k, 8)), reals(rng, (3, 12, 8))
    out = Placed(gpu, before.shape)
    vk.matmul(gpu.array(a), gpu.array(b), out=out.holding(before), alpha=alpha, beta=beta)
    assert_product(out.result(), a, b, alpha, beta * before.astype(np.float64))


@settings(max_examples=25)
@given(
    st.data(),
    mutually_broadcastable_shapes(num_shapes=2, max_dims=4, max_side=3),
    st.tuples(*[st.sampled_from([1, 3, 7])] * 3),
    st.sampled_from([0, 0.5]),
)
def test_batches_broadcast_over_any_layout(vk, gpu, data, batches, sizes, beta):
    rng, (m, n, k) = np.random.default_rng(1), sizes
    shapes = (*batches.input_shapes[0], m, k), (*batches.input_shapes[1], k, n)
    a, b, before = (reals(rng, shape) for shape in (*shapes, (*batches.result_shape, m, n)))
    left, right, out = (
        Placed(gpu, x.shape, **data.draw(placements(x.ndim))) for x in (a, b, before)
    )
    vk.matmul(left.holding(a), right.holding(b), out=out.holding(before), beta=beta)
    assert_product(out.result(), a, b, 1, beta * before.astype(np.float64))


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((37,), (37,)),
        ((37,), (37, 9)),
        ((9, 37), (37,)),
        ((37,), (2, 3, 37, 9)),
        ((2, 9, 37), (37,)),
        ((0,), (0,)),
    ],
)
@pytest.mark.parametrize("step", [1, -2])
def test_vectors_follow_numpy(vk, gpu, rng, a_shape, b_shape, step):
    a, b = reals(rng, a_shape), reals(rng, b_shape)
    left, right, out = (Placed(gpu, x.shape, steps=[step] * x.ndim) for x in (a, b, a @ b))
    vk.matmul(left.holding(a), right.holding(b), out=out.view, transpose_a=a.ndim == 1)
    assert_product(out.result(), a, b)
    assert vk.matmul(left.view, right.view).shape == (a @ b).shape


def test_leading_dimensions_need_no_copy(vk, rng, printed, monkeypatch):
    monkeypatch.setenv("VKERN_LOG", "select")
    a, b = reals(rng, (9, 8)), reals(rng, (8, 12))
    with vk.Device() as gpu:
        out = Placed(gpu, (9, 12), pad=3, offset=1)
        vk.matmul(
            Placed(gpu, a.shape, pad=4).holding(a),
            Placed(gpu, b.shape, order=[1, 0], pad=8).holding(b),
            out=out.view,
        )
        (line,) = (line for line in printed().splitlines() if " -> " in line)
        assert "matmul f32 9x12x8 trans=nt strides=0,12/0,16/0,15 align=16,16,4 ->" in line
        assert_product(out.result(), a, b)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "problem"),
    [
        ((5, 3, 8), (8, 4), "15x4x8 ->"),
        ((2, 5, 1, 8), (2, 1, 8, 4), "5x4x8 batch=2 ->"),
        ((2, 1, 3, 8), (1, 5, 8, 4), "3x4x8 batch=2x5 strides=24,0,8/0,32,4/60,12,4 ->"),
    ],
)
def test_batches_take_their_simplest_form(vk, rng, printed, monkeypatch, a_shape, b_shape, problem):
    monkeypatch.setenv("VKERN_LOG", "select")
    a, b = reals(rng, a_shape), reals(rng, b_shape)
    with vk.Device() as gpu:
        assert_product(vk.matmul(gpu.array(a), gpu.array(b)).read(), a, b)
    assert f"matmul f32 {problem}" in printed()


def test_broadcast_batches_are_never_spelled_out(vk, rng):
    # Repeating a and b for each of the 4096 products would take 256 MiB.
    a, b = reals(rng, (16, 1, 4, 1, 2, 4096)), reals(rng, (1, 16, 1, 4, 4096, 2))
    with vk.Device(memory_limit=64 << 20) as gpu:
        left = Placed(gpu, a.shape, steps=[1, 1, 1, 1, 1, -1]).holding(a)
        assert_product(vk.matmul(left, gpu.array(b)).read(), a, b)


def test_a_row_that_repeats_is_copied_once(vk, rng):
    row, x = reals(rng, 4096), reals(rng, 4096)
    with vk.Device(memory_limit=32 << 20) as gpu:
        a = Placed(gpu, row.shape, steps=[2]).holding(row).broadcast((4096, 4096))
        assert_product(vk.matmul(a, gpu.array(x)).read(), np.broadcast_to(row, a.shape), x)


def test_a_winner_does_without_scratch_memory_that_is_not_there(vk, database, rng):
    a, b = reals(rng, (1 << 20, 3)), reals(rng, (3, 1))
    # Padding its rows to 8 elements would take 32 MiB.
    padding = {"algorithm": 1, "workgroup": 64, "thread_m": 4, "thread_n": 1, "pad": 1}
    set_winners(database, {"matmul f32 1048576x1x3": padding})
    with vk.Device(database=database, memory_limit=40 << 20) as gpu:
        assert_product(vk.matmul(gpu.array(a), gpu.array(b)).read(), a, b)


def test_the_output_may_be_an_input(vk, gpu, rng):
    host = reals(rng, (100, 100))
    a = gpu.array(host)
    vk.matmul(a, a, out=a, beta=1)
    assert_product(a.read(), host, host, 1, host)


def test_nan_reaches_only_its_own_row_and_column(vk, gpu, rng):
    a, b = reals(rng, (33, 17)), reals(rng, (17, 65))
    a[32, 16] = b[0, 64] = np.nan
    product = vk.matmul(gpu.array(a), gpu.array(b)).read()
    np.testing.assert_array_equal(np.isnan(product), np.isnan(a @ b))


def test_alpha_zero_reads_neither_input(vk, gpu):
    assert not vk.matmul(gpu.poisoned((3, 3)), gpu.poisoned((3, 3)), alpha=0).read().any()


def test_bad_products_are_refused(vk, gpu):
    a = gpu.empty((2, 3))
    with refused("SHAPE", r"inner sizes differ, 3 and 2.*\(2, 3\)"):
        vk.matmul(a, a)
    with refused("SHAPE", r"inner sizes differ, 3 and 2.*b has shape \(2\)"):
        vk.matmul(a, gpu.empty(2))
    with refused("SHAPE", "b has shape .., and needs at least 1 axis"):
        vk.matmul(a, gpu.empty(()))
    with refused("SHAPE", "batches do not broadcast"):
        vk.matmul(gpu.empty((2, 1, 1)), gpu.empty((3, 1, 1)))
    with refused("ARGUMENT", "beta is not 0"):
        vk.matmul(a, a, transpose_b=True, beta=1)
    with refused("LIMIT", "8 GiB"):
        vk.matmul(gpu.empty((100_000, 1)), gpu.empty((1, 100_000)))


@pytest.mark.parametrize(
    ("size", "cause"), [(0, "_INIT macro"), (16, "_INIT macro"), (4096, "newer vkern")]
)
def test_options_of_a_wrong_size_are_refused(vk, gpu, size, cause):
    with refused("ARGUMENT", f"options->size is {size}.*{cause}"):
        vk.matmul(gpu.empty((1, 1)), gpu.empty((1, 1)), size=size)
