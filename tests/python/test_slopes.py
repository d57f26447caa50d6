"""Gradients at the edges of each type's range, against formulas in a wider type."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.special

import vkern as vk
from lacks import skip_without_f64, where_possible
from vkern import nn

from .networks import EPSILONS
from .twins import TESTS_ALL

pytestmark = [pytest.mark.arrays, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

WIDE = np.longdouble
# The exponents of the least number and of infinity.
RANGES = {
    "float16": (-24, 16),
    "bfloat16": (-133, 128),
    "float32": (-149, 128),
    "float64": (-1074, 1024),
}
TYPES = list(RANGES)


def slopes_of(function, dtype, *hosts, seed=None):
    """The gradients, and then exactly the arguments, in the wide type."""
    if dtype == "float64":
        skip_without_f64()
        if np.finfo(WIDE).maxexp <= 1024:
            pytest.skip("the host has no type wider than float64")
    inputs = [nn.parameter(np.asarray(x, np.float64), dtype) for x in hosts]
    with nn.Tape() as tape:
        result = function(*inputs)
    gradients = tape.gradient(result, inputs, seed)
    assert all(each.dtype == vk.dtype(dtype) for each in gradients)
    return [np.asarray(x).astype(WIDE) for x in (*gradients, *inputs)]


def assert_slopes(found, expected, dtype, ulps=8, *arguments):
    """Wherever a slope exists and is in range. The 16-bit types are rounded once."""
    least, most = (WIDE(2) ** exponent for exponent in RANGES[dtype])
    summed = EPSILONS["float64" if dtype == "float64" else "float32"]
    bound = np.abs(expected) * (ulps * summed + EPSILONS[dtype] / 2) + 2 * least
    is_wrong = (np.abs(expected) < 0.99 * most) & ~(np.abs(found - expected) <= bound)
    shown = np.stack([x[is_wrong] for x in (*arguments, found, expected)], 1)
    if len(shown):
        pytest.fail(f"{len(shown)} are wrong:\n{shown[:: len(shown) // 8 + 1]}")


def spread(dtype, count):
    least, most = RANGES[dtype]
    edges = [least, least + 1.6, -most - 0.7, most - 1.1, most - 0.01]
    sizes = np.exp2([*np.linspace(least + 3.3, most - 2.3, count), *edges])
    sizes = [*sizes, 0, 0.1, 0.5, 0.999, 1, 1.001, 2, 3, 10, 20, most + 0.25, np.inf]
    return np.array([*sizes, *np.negative(sizes)])


def logistic(x):
    return 1 / (1 + np.exp(-x))


def inside(domain, slope):
    return np.where(domain, slope, np.nan)


UNARY = {
    "tanh": lambda x: 1 / np.cosh(x) ** 2,
    "sigmoid": lambda x: logistic(x) * logistic(-x),
    "atan": lambda x: 1 / (1 + x * x),
    "reciprocal": lambda x: -1 / (x * x),
    "exp2": lambda x: np.exp2(x) * np.log(WIDE(2)),
    "log10": lambda x: inside(x > 0, 1 / x / np.log(WIDE(10))),
    "log2": lambda x: inside(x > 0, 1 / x / np.log(WIDE(2))),
    "log": lambda x: inside(x > 0, 1 / x),
    "log1p": lambda x: inside(x > -1, 1 / (1 + x)),
    "square": lambda x: 2 * x,
    "sqrt": lambda x: 0.5 / np.sqrt(x),
    "rsqrt": lambda x: -0.5 / np.sqrt(x) / x,
    "exp": np.exp,
    "expm1": np.exp,
    "sin": np.cos,
    "cos": lambda x: -np.sin(x),
    "tan": lambda x: 1 / np.cos(x) ** 2,
    "sinh": np.cosh,
    "cosh": np.sinh,
    "asin": lambda x: 1 / np.sqrt((1 - x) * (1 + x)),
    "acos": lambda x: -1 / np.sqrt((1 - x) * (1 + x)),
    "asinh": lambda x: 1 / np.sqrt(1 + x * x),
    "acosh": lambda x: inside(x > 1, 1 / np.sqrt((x - 1) * (x + 1))),
    "atanh": lambda x: inside(abs(x) < 1, 1 / ((1 - x) * (1 + x))),
    "erfc": lambda x: -UNARY["erf"](x),
    "erf": lambda x: np.exp(-x * x) * 2 / np.sqrt(np.arccos(WIDE(-1))),
}


def in_types(names, sampled):
    """Each case costs a software device pipelines, so there the first few take a type each."""
    if TESTS_ALL:
        return list(itertools.product(names, TYPES))
    first = list(names)[:sampled]
    return sorted({*itertools.product(first, ["float32"]), *zip(first, itertools.cycle(TYPES))})


@pytest.mark.parametrize(("name", "dtype"), in_types(UNARY, 6))
def test_functions_of_one_array(name, dtype):
    function = nn.sigmoid if name == "sigmoid" else getattr(vk, name)
    points = [*spread(dtype, 200), *np.linspace(-110, 110, 301)]
    found, x = slopes_of(function, dtype, points)
    # The rounding of an exponential's argument counts as often as that is large.
    assert_slopes(found, UNARY[name](x), dtype, 8 + np.minimum(x * x, 800) * ("erf" in name), x)


def of_pow(x, y):
    is_real = np.isfinite(x) & np.isfinite(y)
    by_base = np.where(y == 0, 0, np.where(x == 0, y * x ** (y - 1), y * x**y / x))
    return inside(is_real, by_base), inside(is_real & (x > 0), x**y * np.log(x))


BINARY = {
    "hypot": lambda x, y: (x / np.hypot(x, y), y / np.hypot(x, y)),
    "atan2": lambda x, y: (y / (x * x + y * y), -x / (x * x + y * y)),
    "pow": of_pow,
    "logaddexp": lambda x, y: (logistic(x - y), logistic(y - x)),
    "divide": lambda x, y: (1 / y, -x / (y * y)),
    "multiply": lambda x, y: (y, x),
}


@pytest.mark.parametrize(("name", "dtype"), in_types(BINARY, 5))
def test_functions_of_two(name, dtype):
    points = [*spread(dtype, 23), 95, -95, 2**-10]
    *found, x, y = slopes_of(getattr(vk, name), dtype, *np.meshgrid(points, points))
    ulps = 8 + np.minimum(abs(x - y), 800) if name == "logaddexp" else 8
    for own, expected in zip(found, BINARY[name](x, y), strict=True):
        if name == "pow":  # A subnormal power's rounding is multiplied by the exponent.
            ulps = 8 + abs(y * WIDE(2) ** RANGES[dtype][0] / expected / EPSILONS[dtype])
            ulps[np.isnan(ulps) | (expected == 0)] = 8
        assert_slopes(own, expected, dtype, ulps, x, y)


@pytest.mark.parametrize(
    ("function", "x", "seed", "expected"),
    [
        (vk.reciprocal, [1e-25, 1e25], [1e-30, 1e30], [-1e20, -1e-20]),
        (lambda y: 1e30 / y, [1e15, 1e20], [1e30, 1e-20], [-1e30, -1e-30]),
        (lambda x: vk.hypot(x, 0), [0, -np.inf], None, [0, -1]),
        (lambda x: vk.atan2(x, 0), [0, np.inf], None, [0, 0]),
        (lambda x: vk.logaddexp(x, -np.inf), [-np.inf, 0], None, [0.5, 1]),
        (lambda x: x**3, [-3, 1e15], None, [27, 3e30]),
        (lambda x: vk.where(x > 0, vk.sqrt(x) + vk.log(x), 0), [0, -1, 4], None, [0, 0, 0.5]),
        (lambda x: (x * np.float32([np.nan, 2]))[1:], [1, 1], None, [0, 2]),
        (nn.Lasso(2), [1e30, -np.inf], None, [2, -2]),
        (nn.Ridge(1e-30), [1e30, 1], None, [2, 2e-30]),
        (nn.gelu, [-1e30, 1e30], None, [0, 1]),
    ],
)
def test_slopes_beside_what_is_out_of_range(function, x, seed, expected):
    np.testing.assert_allclose(slopes_of(function, "float32", x, seed=seed)[0], expected, 1e-6)


def products_of_others(line):
    """Exactly, but for the last rounding."""
    regular = [Fraction(*x.as_integer_ratio()) if x and np.isfinite(x) else None for x in line]
    whole, found = math.prod(filter(None, regular), start=Fraction(1)), []
    for i, own in enumerate(regular):
        rest = whole / (own or 1)
        odd = [x for j, x in enumerate(line) if j != i and not regular[j]]
        shift = rest.numerator.bit_length() - rest.denominator.bit_length()
        size = np.ldexp(WIDE(float(rest / Fraction(2) ** shift)), shift)
        found.append(math.prod(odd) * np.sign(size) if odd else size)
    return np.array(found, WIDE)


@pytest.mark.parametrize("dtype", TYPES if TESTS_ALL else ["float32", "float16"])
def test_products_of_any_factors(dtype):
    least, most = RANGES[dtype]
    sizes = [
        0,
        -np.inf,
        np.nan,
        -3,
        2.0**least,
        1.3 * 2.0 ** (most - 1),
        1.1 * 2.0 ** (-most / 1.5),
    ]
    lines = list(itertools.product(sizes, repeat=4))
    found, x = slopes_of(lambda x: x.prod(1), dtype, lines)
    expected = np.array([products_of_others(line) for line in x])
    assert_slopes(found, expected, dtype, 8, x)
    np.testing.assert_array_equal(np.isnan(found), np.isnan(expected))
    np.testing.assert_array_equal(found[np.isinf(expected)], expected[np.isinf(expected)])


def test_products_over_any_axes():
    assert slopes_of(vk.prod, "float32", [2, 3, 7, -5])[0].tolist() == [-105, -70, -30, 42]
    host = np.full((2, 3, 1), 1e20)
    found, x = slopes_of(lambda x: x.prod((0, 2)), "float32", host, seed=[1, -2, 0])
    assert_slopes(found, x * [[1], [-2], [0]], "float32")
    found, x = slopes_of(vk.prod, "float32", [1e30, 1e30, 1e30], seed=1e-30)
    assert_slopes(found, x * x * np.float32(1e-30), "float32")
    assert slopes_of(lambda x: x.prod(1) + x.std(1), "float32", np.ones((2, 0)))[0].shape == (2, 0)


@pytest.mark.parametrize("line", [[1e-3, 1e3] * 2048, [1.4] * 999 + [-(2.0**-97)] * 5])
def test_long_products(line):
    found, x = slopes_of(vk.prod, "float32", line)
    assert_slopes(found, np.prod(x) / x, "float32", len(line) / 2)


@pytest.mark.parametrize("dtype", TYPES if TESTS_ALL else ["float32", "bfloat16"])
def test_variances(dtype):
    least, most = RANGES[dtype]
    shape, close = np.array([-1, 0.25, 0.5, 1, 1]), 1 + EPSILONS[dtype] * np.array([0, 1, 1, 2, 7])
    lines = [shape * 2.0 ** (least + 4), shape * 2.0 ** (most - 0.1), shape, close, [0.1] * 5]
    found, x = slopes_of(lambda x: x.var(1, ddof=1), dtype, lines)
    deviations = x - x[:, :1]
    deviations -= deviations.mean(1, keepdims=True)
    assert_slopes(found, deviations / 2, dtype, 16, x)
    found, x = slopes_of(lambda x: x.std(1), dtype, lines)
    expected = np.nan_to_num(deviations / deviations.std(1, keepdims=True) / 5)
    assert_slopes(found, expected, dtype, 16, x)


def test_a_weight_near_one_keeps_its_slope():
    logits, first = np.array([[20.0, 0, 1]]), np.array([[1.0, 0, 0]])
    p = scipy.special.softmax(logits)
    of_log = np.array([[p[0, 1:].sum(), *-p[0, 1:]]])
    for function, seed, expected in [
        (nn.log_softmax, first, of_log),
        (nn.softmax, first, of_log * p[0, 0]),
        (lambda x: nn.softmax_cross_entropy(x, [0]), None, -of_log),
        (lambda x: nn.softmax_cross_entropy(x, first), None, -of_log),
    ]:
        assert_slopes(slopes_of(function, "float32", logits, seed=seed)[0], expected, "float32", 32)


def test_16_bit_gradients_have_wide_partial_results():
    with where_possible("float16"):
        weight, seed = vk.full(4, 300, "float16"), np.array([300.0, 0, 0, 0])
        found, x = slopes_of(
            lambda x: nn.layer_norm(x, weight), "float16", [-9, 2, 3, 30], seed=seed
        )
        n, h = (x - x.mean()) / x.std(), 300 * seed
        assert_slopes(found, (h - h.mean() - n * np.mean(h * n)) / x.std(), "float16", 64)
        found, x = slopes_of(nn.log_softmax, "float16", [0] * 4, seed=[6e4, 6e4, 0, 0])
        assert_slopes(found, np.array([3e4, 3e4, -3e4, -3e4]), "float16", 1e4)


@pytest.mark.parametrize("size", [1e19, 1e30])
def test_batch_norm_of_numbers_whose_squares_overflow(size):
    host, seed = np.array([[-1.0], [0.5], [2], [-3]]) * size, np.array([[1.0], [0], [0], [0]])
    mean, variance, results = vk.zeros(1, "float32"), vk.ones(1, "float32"), []

    def normalize(x):
        results.append(nn.batch_norm(x, mean, variance, training=True))
        return results[0]

    found, x = slopes_of(normalize, "float32", host, seed=seed)
    n = (x - x.mean()) / x.std()
    assert_slopes(np.asarray(results[0]), n, "float32")
    assert_slopes(np.asarray(variance), 0.1 * x.var(0, ddof=1), "float32")
    assert_slopes(found, (seed - seed.mean() - n * np.mean(seed * n)) / x.std(), "float32", 64)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_gelu_keeps_its_slope_in_the_lower_tail(dtype):
    x = np.array([-10, -6, -4, -3, 0, 2], dtype)
    wide = x.astype(float)
    below = np.vectorize(math.erfc)(-wide / math.sqrt(2)) / 2
    expected = below + wide * np.exp(-wide * wide / 2) / math.sqrt(2 * math.pi)
    one = vk.ones((1, 1), dtype)
    for gelu in nn.gelu, lambda x: nn.dense(x[:, None], one, activation="gelu"):
        found, _ = slopes_of(gelu, dtype, x)
        assert_slopes(found, expected, dtype)


def test_layer_norm_of_numbers_whose_squares_overflow():
    x, seed = np.float32([[1, 5, -2, 3]]), np.float32([[1, 0, 0, 2]])
    usual, _ = slopes_of(lambda x: nn.layer_norm(x, epsilon=0), "float32", x, seed=seed)
    huge, _ = slopes_of(nn.layer_norm, "float32", x * 2.0**100, seed=seed)
    np.testing.assert_allclose(huge * 2.0**100, usual, rtol=1e-5)
    assert np.abs(usual).min() > 0.01
