"""Products of complex numbers, integers and bools, against NumPy."""

import numpy as np
import pytest

from indexing import any_bits, assert_same_bits, for_cases
from lacks import by_default, where_possible
from support import Placed, refused

pytestmark = pytest.mark.arrays

COMPLEX_TYPES = [np.complex64, np.complex128]
EXACT_TYPES = [np.int32, np.uint32, np.int64, np.bool_, np.int8, np.int16, np.uint64]


def drawn(rng, shape, dtype):
    if dtype == np.bool_:
        return np.asarray(rng.random(shape) < 0.3)
    if dtype in EXACT_TYPES:
        return any_bits(rng, shape, dtype)
    return (rng.uniform(-1, 1, shape) + 1j * rng.uniform(-1, 1, shape)).astype(dtype)


def assert_product(actual, a, b, alpha=1, addend=0):
    if a.dtype.kind != "c":
        assert_same_bits(actual, np.asarray(a @ b))
        return
    expected = alpha * (a.astype(np.clongdouble) @ b) + addend
    assert (actual.dtype, actual.shape) == (a.dtype, expected.shape)
    typical = abs(alpha) * np.sqrt(abs(a) ** 2 @ abs(b) ** 2) + np.abs(addend)
    bound = (8 + 4 * (2 * a.shape[-1]) ** 0.5) * np.finfo(a.dtype).eps * typical
    assert (np.abs(actual - expected) <= bound).all()


@pytest.mark.parametrize(("dtypes", "examples"), [(COMPLEX_TYPES, 6), (EXACT_TYPES, 12)])
def test_shapes_and_views(vk, gpu, dtypes, examples):
    def check(case):
        (m, n, k), batches, dtype = case.shape(3, 3), case.shape(0, 2), case.choice(dtypes)
        a_shape = case.choice([(k,), *3 * [(*case.squashed(batches), m, k)]])
        b_shape = case.choice([(k,), (k, n), *2 * [(*case.squashed(batches), k, n)]])
        a, b = drawn(case.rng, a_shape, dtype), drawn(case.rng, b_shape, dtype)
        out = case.place((a @ b).shape, dtype)
        with where_possible(dtype):
            vk.matmul(case.holding(a), case.holding(b), out.view)
            assert_product(out.result(), a, b)

    for_cases(gpu, examples, check)


@pytest.mark.parametrize("by_columns", [False, True])
@pytest.mark.parametrize(("m", "n", "k"), [(37, 5, 41), (2, 53, 41)])
def test_each_way_with_alpha_and_beta(vk, gpu, rng, m, n, k, by_columns):
    a, b, old = (drawn(rng, shape, np.complex64) for shape in ((m, k), (k, n), (m, n)))
    if by_columns:
        a, b, old = b.T, a.T, old.T
    stored = [gpu.array(each.T if by_columns else each) for each in (a, b)]
    out = Placed(gpu, old.shape, np.complex64, order=[1, 0] if by_columns else None)
    flips = {"transpose_a": by_columns, "transpose_b": by_columns}
    vk.matmul(*stored, out.holding(old), alpha=-1.5, beta=0.25, **flips)
    assert_product(out.result(), a, b, -1.5, 0.25 * old)


@pytest.mark.parametrize("shape", [(7,), (5, 1)])
def test_bias(vk, gpu, rng, shape):
    a, b, bias = (drawn(rng, each, by_default(complex).type) for each in ((5, 9), (9, 7), shape))
    actual = vk.matmul(gpu.array(a), gpu.array(b), bias=gpu.array(bias)).read()
    assert_product(actual, a, b, addend=bias)


def test_alpha_0_reads_no_operand(vk, gpu):
    nans = gpu.array(np.full((4, 4), np.nan, np.complex64))
    assert not vk.matmul(nans, nans, alpha=0).read().any()


@pytest.mark.parametrize("dtype", [np.complex64, np.int64])
def test_the_result_may_be_an_operand(vk, gpu, rng, dtype):
    a = drawn(rng, (41, 41), dtype)
    array = gpu.array(a)
    assert_product(vk.matmul(array, array, array).read(), a, a)


@pytest.mark.parametrize("dtype", EXACT_TYPES)
@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 300_001), (3, 40, 5000), (70, 67, 33)])
def test_exact_products_in_slices(vk, gpu, rng, dtype, m, n, k):
    a, b = drawn(rng, (m, k), dtype), drawn(rng, (k, n), dtype)
    if dtype == np.bool_:
        a = a & (rng.random(a.shape) < 8 / k)
    assert_product(vk.matmul(gpu.array(a), gpu.array(b)).read(), a, b)


def test_options_that_do_not_apply_are_refused(vk, gpu):
    of = {dtype: gpu.empty((2, 2), dtype) for dtype in (np.complex64, np.float32, np.bool_)}
    with refused("DTYPE", "an activation needs a real floating type, and a has type c64"):
        vk.matmul(of[np.complex64], of[np.complex64], activation="relu")
    with refused("DTYPE", "out has type f32, and must have type c64$"):
        vk.matmul(of[np.complex64], of[np.complex64], of[np.float32])
    with refused("DTYPE", "b has type f32, and must have type c64"):
        vk.matmul(of[np.complex64], of[np.float32])
    with refused("DTYPE", "a product in bool takes no alpha, beta, bias or precision"):
        vk.matmul(of[np.bool_], of[np.bool_], of[np.bool_], beta=1)
