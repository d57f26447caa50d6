"""f32 products with precision=split, on matrix units where the device has them."""

import numpy as np
import pytest

from products import assert_product, drawn, placed, widened
from support import EPSILON, Placed
from variants import listed

M, N, K = 67, 76, 128
PROBLEM = f"matmul f32 {M}x{N}x{K} precision=split accumulate=yes"


@pytest.fixture(params=[(2, 1), (2, 2), (3, 1), (3, 2)])
def multiply(vk, run, forcer, request):
    """Adds a split product to an array. Its parameters are the algorithm and the split of k."""
    algorithm, split_k = request.param
    own = [each for each in listed(run, "valid", PROBLEM) if each["algorithm"] == algorithm]
    if not own:
        pytest.skip("the device or the build has no matrix units")
    variant = own[0] | {
        "subgroups_m": 2,
        "subgroups_n": 1,
        "blocks_m": 1,
        "blocks_n": 2,
        "tile_k": 16,
        "prefetch": 1,
        "split_k": split_k,
    }

    def split_product(a, b, before=0):
        out = Placed(forcer.gpu, (M, N))

        def call(gpu):
            vk.matmul(
                placed(gpu, a), placed(gpu, b), out=out.holding(before), beta=1, precision="split"
            )

        assert forcer.check(PROBLEM, variant, call)
        return out.result()

    return split_product


def test_any_device_takes_the_option(vk, gpu, rng):
    a, b = drawn(rng, (M, K)), drawn(rng, (K, N))
    assert_product(vk.matmul(gpu.array(a), gpu.array(b), precision="split").read(), a, b)


def test_each_row_and_column_has_a_scale_of_its_own(multiply, rng):
    a = np.ldexp(drawn(rng, (M, K)), rng.integers(-50, 50, (M, 1)))
    b = np.ldexp(drawn(rng, (K, N)), rng.integers(-50, 50, N))
    a[3], b[:, 5] = 0, 0
    assert_product(multiply(a, b), a, b)


@pytest.mark.parametrize(
    ("a_exponent", "b_exponent"), [(127, -100), (-100, 127), (61, 61), (-50, -50)]
)
def test_the_ends_of_the_range(multiply, rng, a_exponent, b_exponent):
    a, b = np.ldexp(drawn(rng, (M, K)), a_exponent), np.ldexp(drawn(rng, (K, N)), b_exponent)
    assert_product(multiply(a, b), a, b)


def test_the_bound_holds_however_sizes_vary_within_a_line(multiply, rng):
    exponents = rng.integers(-25, 25, K)
    a, b = (
        np.ldexp(drawn(rng, (M, K)), exponents),
        np.ldexp(drawn(rng, (K, N)), -exponents[:, None]),
    )
    error = np.abs(multiply(a, b) - widened(a) @ widened(b))
    a, b = np.abs(widened(a)), np.abs(widened(b))
    lost = np.outer(a.max(1), b.sum(0)) + np.outer(a.sum(1), b.max(0))
    assert (error <= (16 + K / 16) * EPSILON * (a @ b) + 2.0**-27 * lost).all()


@pytest.mark.slow
@pytest.mark.parametrize("in_a", [True, False])
@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan])
def test_inf_and_nan_propagate_as_in_f32(multiply, rng, in_a, special):
    a, b, before = drawn(rng, (M, K)), drawn(rng, (K, N)), drawn(rng, (M, N))
    # Against these, the low part of a split would give NaN where Inf is right, or the other way.
    a[:3, -1] = b[-1, :3] = [0, 1, 1e-20]
    (a if in_a else b)[-1, -1] = special
    result = multiply(a, b, before)
    with np.errstate(invalid="ignore"):
        expected = (widened(a)[:, :, None] * widened(b)).sum(1) + before
    finite = np.isfinite(expected)
    assert 0 < (~finite).sum() <= max(M, N)
    np.testing.assert_array_equal(result[~finite], expected[~finite])
    assert_product(result[:-1, :-1], a[:-1], b[:, :-1], 1, widened(before[:-1, :-1]))


def test_a_part_of_k_that_lacks_the_inf_does_not_overflow(multiply, rng):
    a, b = (rng.uniform(1, 2, shape).astype(np.float32) for shape in ((M, K), (K, N)))
    b[5, 0] = np.inf
    assert (multiply(a * 2**44, b)[:, 0] == np.inf).all()


def test_a_result_past_the_range_is_infinite(multiply):
    a, b = np.full((M, K), 2e30, np.float32), np.full((K, N), -1e30, np.float32)
    assert (multiply(a, b) == -np.inf).all()
