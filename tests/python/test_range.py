"""Results that are in range come out right, however small or large the values on the way are."""

import math
from fractions import Fraction

import numpy as np
import pytest

import lacks
import vkern as vk
from vkern import nn

pytestmark = [pytest.mark.arrays, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

each_real_type = pytest.mark.parametrize("dtype", ["float32", "float64"])
each_wide_type = pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
# One pass and several, along rows and along columns.
LINES = [((1000,), 0), ((70_001,), 0), ((3001, 12), 0)]


def whole_numbers(rng, shape, dtype):
    """Their sums are exact in any order, and stay so when scaled by a power of two."""
    parts = rng.integers(-50, 100, (2, *shape))
    return parts[0] + 1j * parts[1] if "complex" in dtype else parts[0].astype(float)


def scaled(values, exponent, dtype):
    parts = np.ascontiguousarray(values).view(float)
    return np.ldexp(parts, exponent).view(values.dtype).reshape(np.shape(values)).astype(dtype)


def least_exponent(dtype):
    return np.finfo(dtype).minexp - np.finfo(dtype).nmant


def assert_close(actual, expected, ulps):
    actual = np.asarray(actual)
    info = np.finfo(actual.dtype)
    np.testing.assert_allclose(
        actual.astype(np.result_type(actual, float)),
        expected,
        rtol=ulps * float(info.eps),
        atol=float(info.smallest_subnormal),
    )


@each_wide_type
def test_sums_means_and_scans_keep_subnormals(rng, dtype):
    for shape, axis in LINES:
        counts, least = whole_numbers(rng, shape, dtype), least_exponent(dtype)
        x = vk.asarray(scaled(counts, least, dtype))
        running = scaled(counts.cumsum(axis), least, dtype)
        np.testing.assert_array_equal(vk.cumsum(x, axis), running)
        np.testing.assert_array_equal(vk.sum(x, axis), running[-1])
    np.testing.assert_array_equal(vk.mean(x, axis), scaled(counts.mean(axis), least, dtype))


def test_a_thousand_subnormals_make_a_normal_number():
    x = np.full(1000, 1e-39, np.float32)
    assert_close(vk.sum(vk.asarray(x)), x.sum(dtype=float), 1)
    halves = vk.asarray(x).astype(vk.bfloat16)
    total = np.asarray(halves, float).sum()
    assert float(vk.sum(halves)) == pytest.approx(total, rel=2**-8, abs=0)
    assert float(vk.cumsum(halves)[-1]) == pytest.approx(total, rel=2**-8, abs=0)


@each_real_type
def test_a_scan_may_span_the_whole_range(dtype):
    info = np.finfo(dtype)
    x = np.array([-0.0, info.smallest_subnormal, info.tiny, -info.tiny, 1, info.max / 2], dtype)
    actual = np.asarray(vk.cumsum(vk.asarray(x)))
    assert actual.tobytes() == np.cumsum(x).tobytes()


@each_wide_type
def test_sums_means_and_scans_do_not_overflow_on_the_way(dtype):
    big = 2.0 ** (np.finfo(dtype).maxexp - 1) * (1 - 1j if "complex" in dtype else 1)
    for shape, axis in LINES:
        signs = np.broadcast_to(np.resize([-1.0, 1, 1, -1], shape[0]), shape[::-1]).T
        x = vk.asarray((signs * big).astype(dtype))
        np.testing.assert_array_equal(vk.cumsum(x, axis), signs.cumsum(axis) * big)
        np.testing.assert_array_equal(vk.sum(x, axis), signs.sum(axis) * big)
    np.testing.assert_array_equal(vk.mean(vk.full(shape, big, dtype=dtype), axis), big)
    assert np.isinf(vk.sum(vk.full(shape, big, dtype=dtype), axis).real).all()


@each_real_type
def test_scatter_add_keeps_the_range(rng, dtype):
    indices, counts = rng.integers(0, 3, 3000), whole_numbers(rng, (3000, 4), dtype)
    sums = np.stack([counts[indices == row].sum(0) for row in range(3)])
    table = vk.zeros((3, 4), dtype=dtype)
    vk.add.at(table, indices, scaled(counts, least_exponent(dtype), dtype))
    np.testing.assert_array_equal(table, scaled(sums, least_exponent(dtype), dtype))

    big = 2.0 ** (np.finfo(dtype).maxexp - 1)
    table = vk.full((3, 4), -big, dtype=dtype)
    steps = np.repeat([big, -big], [1001, 999])[:, None] * np.ones(4)
    vk.add.at(table, np.ones(2000, int), steps.astype(dtype))
    np.testing.assert_array_equal(table[:, 0], [-big, big, -big])


@each_real_type
def test_average_pooling_keeps_the_range(rng, dtype):
    counts = 4 * whole_numbers(rng, (1, 2, 6, 6), dtype)
    means = counts.reshape(1, 2, 3, 2, 3, 2).mean((3, 5))
    for exponent in least_exponent(dtype), np.finfo(dtype).maxexp - 9:
        pooled = nn.average_pool(vk.asarray(scaled(counts, exponent, dtype)), 2)
        np.testing.assert_array_equal(pooled, scaled(means, exponent, dtype))


@each_wide_type
def test_products_do_not_overflow_on_the_way(rng, dtype):
    for shape, axis in LINES:
        # Powers of two and of i, whose products are exact. The exponents of a line add up to 7.
        exponents = rng.integers(0, np.finfo(dtype).maxexp - 1, shape)
        half = shape[0] // 2
        exponents[-half:] = -exponents[:half]
        exponents[half : shape[0] - half] = 0
        exponents[-1] += 7
        units = (1j if "complex" in dtype else -1.0) ** rng.integers(0, 4, shape)
        x = vk.asarray((units * 2.0**exponents).astype(dtype))
        np.testing.assert_array_equal(vk.prod(x, axis), 128 * units.prod(axis))
        np.testing.assert_array_equal(vk.cumprod(x, axis)[-1], 128 * units.prod(axis))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_a_product_of_small_and_large_factors_by_turns(dtype):
    x = vk.asarray([1e-3, 1e3] * 2048, dtype)
    expected = math.prod(map(Fraction, np.asarray(x[:2], float))) ** 2048
    assert float(vk.prod(x)) == pytest.approx(float(expected), rel=2**-7 if "16" in dtype else 3e-4)


@each_real_type
def test_products_keep_subnormals_and_special_values(dtype):
    info, inf, nan = np.finfo(dtype), np.inf, np.nan
    least, big = info.smallest_subnormal, 2.0 ** (info.maxexp - 1)
    rows = [
        ([3 * least, big, 1, 1], 3 * least * big), ([info.tiny, 0.25, -1, 1], -info.tiny / 4),
        ([big, big, 0, big], 0), ([big, big, -big, 1], -inf), ([least, least, inf, 1], inf),
        ([least, -least, 1, 1], -0.0), ([0, inf, 1, 1], nan), ([nan, big, big, 0], nan),
    ]  # fmt: skip
    x = vk.asarray(np.array([row for row, _ in rows], dtype))
    expected = np.array([product for _, product in rows], dtype)
    for actual in np.asarray(vk.prod(x, 1)), np.asarray(vk.cumprod(x, 1))[:, -1]:
        np.testing.assert_array_equal(actual, expected)
        np.testing.assert_array_equal(np.signbit(actual[:6]), np.signbit(expected[:6]))


def test_the_exponent_of_a_product_may_pass_32_bits():
    def line(*counts):
        return vk.concat([vk.full(n, 2.0 ** (1000 - 2000 * i)) for i, n in enumerate(counts)])

    lacks.skip_without_f64()
    assert float(vk.prod(line(2_200_001, 2_200_000))) == 2.0**1000
    assert float(vk.cumprod(line(2_200_000, 2_200_001))[-1]) == 2.0**-1000
    assert float(vk.prod(line(4_294_967, 0))) == np.inf


@each_real_type
@pytest.mark.parametrize("length", [7, 768, 70_001])
def test_softmax_reaches_the_least_number(rng, dtype, length):
    lowest = least_exponent(dtype) * math.log(2)
    x = np.round(rng.uniform(lowest - 3, lowest + 45, (3, length)))
    x[:, length // 2], x[0, -1] = 0, -np.inf
    exact = np.exp(x.astype(np.longdouble))
    assert_close(nn.softmax(vk.asarray(x, dtype)), exact / exact.sum(-1, keepdims=True), 8)


@each_wide_type
def test_spreads_keep_the_range(rng, dtype):
    info = np.finfo(dtype)
    for shape, axis in LINES[1:]:
        counts = whole_numbers(rng, shape, dtype)
        lines = counts.T.copy()  # NumPy sums pairwise only along rows.
        spread = lines.std(-1, ddof=1)
        for exponent in least_exponent(dtype) + 8, info.minexp // 2 - 20, 0, info.maxexp - 8:
            x = vk.asarray(scaled(counts, exponent, dtype))
            assert_close(vk.std(x, axis, ddof=1), np.ldexp(spread, exponent), 16)
    for exponent in info.minexp // 2 - 10, info.maxexp // 2 - 6:
        x = vk.asarray(scaled(counts, exponent, dtype))
        assert_close(vk.var(x, axis), np.ldexp(lines.var(-1), 2 * exponent), 16)


@each_real_type
@pytest.mark.parametrize("length", [5, 768, 70_001])
def test_layer_norm_keeps_the_range(rng, dtype, length):
    info = np.finfo(dtype)
    counts = whole_numbers(rng, (4, length), dtype)
    centred = counts - counts.mean(1, keepdims=True)
    exponents = np.array([[0], [info.maxexp - 7], [info.maxexp // 2], [least_exponent(dtype)]])
    x = vk.asarray(np.ldexp(counts, exponents).astype(dtype))
    atol = 64 * info.eps
    standard = centred / counts.std(1, keepdims=True)
    np.testing.assert_allclose(nn.layer_norm(x, epsilon=0), standard, rtol=0, atol=atol)
    standard[0], standard[3] = centred[0] / np.sqrt(counts[0].var() + 0.5), 0
    np.testing.assert_allclose(nn.layer_norm(x, epsilon=0.5), standard, rtol=0, atol=atol)
    level = vk.full((2, length), 2.0 ** (info.maxexp - 1), dtype=dtype)
    np.testing.assert_array_equal(nn.layer_norm(level), 0)


def test_subnormal_float16_counts_in_every_family(rng):
    counts = rng.integers(-1023, 1024, (8, 40)).astype(float)
    x = vk.asarray(scaled(counts, -24, "float16"))
    np.testing.assert_array_equal(x.astype("float32"), np.ldexp(counts, -24))
    np.testing.assert_array_equal(vk.sum(x, 1), scaled(counts.sum(1), -24, "float16"))
    np.testing.assert_array_equal(vk.cumsum(x, 1), scaled(counts.cumsum(1), -24, "float16"))
    table = vk.zeros((1, 40), dtype="float16")
    vk.add.at(table, np.zeros(8, int), x)
    np.testing.assert_array_equal(table[0], scaled(counts.sum(0), -24, "float16"))
    for columns in 1, 48:
        weights = 1024.0 * rng.integers(-2, 3, (40, columns))
        product = x @ vk.asarray(weights, "float16")
        np.testing.assert_array_equal(product, scaled(counts @ weights, -24, "float16"))
    standard = (counts - counts.mean(1, keepdims=True)) / counts.std(1, keepdims=True)
    np.testing.assert_allclose(nn.layer_norm(x, epsilon=0), standard, atol=2e-3)


@each_real_type
def test_a_nan_fills_its_row_of_a_norm(rng, dtype):
    x = rng.normal(size=(2, 37)).astype(dtype)
    x[0, 11] = np.nan
    for norm in nn.softmax, nn.log_softmax, nn.layer_norm:
        np.testing.assert_array_equal(np.isnan(norm(vk.asarray(x))).mean(1), [1, 0])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_gelu_is_one_function(dtype):
    x = vk.asarray([-13, -10, -5, -4, -3, -0.75, 0, 1e-3, 0.5, 3, 40], dtype)
    host = np.asarray(x, float)
    expected = host / 2 * np.vectorize(math.erfc)(-host / math.sqrt(2))
    alone = np.asarray(nn.gelu(x))
    info = vk.finfo(dtype)
    rtol = float(info.eps) * (0.51 if "16" in dtype else 8 if dtype == "float32" else 200)
    np.testing.assert_allclose(alone, expected, rtol, float(info.smallest_normal * info.eps))
    one = vk.ones((1, 1), dtype=dtype)
    after_product = nn.dense(x[:, None], one, activation="gelu")
    after_convolution = nn.conv2d(x[None, None, None], one[None, None], activation="gelu")
    rtol = max(float(info.eps), 400 * float(np.finfo(alone.dtype).eps) * ("16" not in dtype))
    for fused in after_product, after_convolution:
        np.testing.assert_allclose(fused.ravel(), alone, rtol, atol=1e-37)
