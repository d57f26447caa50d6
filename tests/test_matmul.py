"""Matrix products."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from support import Placed, assert_product, placements, reals, refused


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
    mutually_broadcastable_shapes(num_shapes=2, max_dims=2, max_side=3),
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
    with refused("SHAPE", "b has shape .3., and needs at least 2 axes"):
        vk.matmul(a, gpu.empty(3))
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
