"""The elementary functions keep the bounds of docs/accuracy.md, and C99's special values."""

import functools
import itertools
import math
import os
import subprocess
import sys

import numpy as np
import pytest

import hard_points
from accuracy import documented_bounds, record, reference, type_name, ulp_errors, widened
from conftest import SANITIZER
from elementwise import joined, numpy_function
from support import skip_in_a_quick_run

pytestmark = [pytest.mark.arrays, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

COUNT = 50_000 if os.environ.get("VKERN_TEST_ALL") else 2_500
REAL_BOUNDS, COMPLEX_BOUNDS = map(documented_bounds, ["Real functions", "Complex functions"])
BINARY = {"add", "sub", "mul", "div", "floordiv", "mod", "nextafter", "minimum", "maximum"}
BINARY |= {"pow", "atan2", "hypot", "logaddexp"}
UNARY_BOUNDED = [name for name in REAL_BOUNDS if name not in BINARY]
AS_NUMPY = ["add", "sub", "mul", "div", "square", "reciprocal", "sqrt", "floordiv", "mod"]
AS_NUMPY += ["floor", "ceil", "trunc", "round", "nextafter", "sign"]

each_real_type = pytest.mark.parametrize("dtype", [np.float32, np.float64], ids=type_name)
each_complex_type = pytest.mark.parametrize("dtype", [np.complex64, np.complex128], ids=type_name)


@functools.cache
def points(dtype, arity):
    rng = np.random.default_rng(arity)
    if np.dtype(dtype).kind == "c":
        values = hard_points.finite_complex(rng, dtype, COUNT // 2)
        others = np.where(
            rng.random(len(values)) < 0.5, rng.permutation(values), np.roll(values, 1)
        )
        return [values, others][:arity]
    return (
        hard_points.pairs(rng, dtype, COUNT)
        if arity == 2
        else [hard_points.singles(rng, dtype, COUNT)]
    )


def points_for(name, dtype):
    return points(dtype, 2 if name in BINARY else 1)


@pytest.fixture
def compute(vk, gpu):
    def on_the_device(name, *operands):
        # These two only recombine what other cases compile.
        skip_in_a_quick_run(
            gpu, f"{type_name(operands[0].dtype)} {name}" in ("f64 cos", "c128 pow")
        )
        # Few elements would get a pipeline of their own, which is slow to compile.
        count = len(operands[0])
        arrays = [gpu.array(np.resize(each, max(count, 10_000))) for each in operands]
        out = gpu.poisoned(arrays[0].shape, arrays[0].dtype)
        return vk.map(name, *arrays, out=None if name in ("abs", "angle") else out).read()[:count]

    return on_the_device


@pytest.fixture
def hold_to_bound(request, gpu):
    def check(name, operands, errors):
        dtype, worst = operands[0].dtype, np.argmax(errors)
        entry = {
            "ulp": round(float(errors[worst]), 3),
            "at": [str(each[worst]) for each in operands],
        }
        if path := request.config.getoption("--record-errors"):
            record(path, gpu.info().name.decode(), f"{type_name(dtype)} {name}", entry)
        bounds = COMPLEX_BOUNDS if dtype.kind == "c" else REAL_BOUNDS
        assert errors[worst] <= bounds[name][np.finfo(dtype).bits == 64], entry

    return check


def assert_identical(actual, expected, operands, signed_zeros=True):
    same = (actual == expected) & (
        (np.signbit(actual) == np.signbit(expected)) | (not signed_zeros)
    )
    wrong = np.flatnonzero(~(same | np.isnan(actual) & np.isnan(expected)))
    cases = [
        f"{[str(x[i]) for x in operands]}: {actual[i]!s}, not {expected[i]!s}" for i in wrong[:12]
    ]
    assert not cases, "\n".join([f"{len(wrong)} are wrong", *cases])


@each_real_type
@pytest.mark.parametrize("name", AS_NUMPY)
def test_arithmetic_has_the_bits_of_numpy(compute, name, dtype):
    operands = points_for(name, dtype)
    assert_identical(compute(name, *operands), numpy_function(name)(*operands), operands)


@each_real_type
@pytest.mark.parametrize("name", REAL_BOUNDS)
def test_real_functions_keep_their_bounds(compute, hold_to_bound, name, dtype):
    operands = points_for(name, dtype)
    wanted = reference(name, *operands)
    size = np.fmax(np.abs(wanted), np.abs(np.maximum(*operands))) if name == "logaddexp" else None
    hold_to_bound(name, operands, ulp_errors(compute(name, *operands), wanted, size))


def test_lavapipe_without_avx512(vk, gpu, build):
    """It then rounds doubles by other code, so a test's verdict would depend on the processor."""
    if not gpu.is_software:
        pytest.skip("needs a software device")
    chosen = ["-k", "trunc-f64 or round-f64 or bounds[pow-f64", f"--build-dir={build}"]
    command = [sys.executable, "-m", "pytest", __file__, "-p", "no:cacheprovider", *chosen]
    settings = {**os.environ, **SANITIZER, "GALLIUM_OVERRIDE_CPU_CAPS": "avx"}
    subprocess.run(command, env=settings, check=True)


def worst_in_each_row(vk, name, rows):
    """The device's own f64 only finds the suspects. NumPy then judges them."""
    last_place = "exp2(maximum(floor(log2(abs(t1))),s0))"
    expression = (
        f"{name}(a)/{name}(f64(a))/where(or(eq(t0,f32(t1)),and(isnan(t0),isnan(t1))),"
        f"s1,div(abs(sub(t0,t1)),{last_place}))"
    )
    return vk.reduce((expression, rows, -126.0, 0.0), "argmax", axis=1).read()


@pytest.mark.parametrize("name", UNARY_BOUNDED)
def test_every_f32_argument(vk, gpu, compute, hold_to_bound, name):
    skip_in_a_quick_run(gpu)
    if gpu.is_software and name != "exp":
        pytest.skip("takes a software device too long")
    step, length = (4099, 2**8) if gpu.is_software else (1, 2**20)
    rows, suspects = 64, []
    for start in range(0, 2**32, rows * length * step):
        bits = vk.arange(gpu, np.uint32, rows * length, start, step).reshape((rows, length))
        columns = worst_in_each_row(vk, name, bits.reinterpret(np.float32))
        suspects.append(start + step * (length * np.arange(rows) + columns))
    x = np.concatenate(suspects).astype(np.uint32).view(np.float32)
    hold_to_bound(name, [x], ulp_errors(compute(name, x), reference(name, x)))


def test_every_f16_argument(compute, thinned):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    for name in thinned(UNARY_BOUNDED, 12):
        assert ulp_errors(compute(name, x), reference(name, x)).max() <= 0.501, name


inf, nan, pi = math.inf, math.nan, math.pi
# Arguments and then the result. A function of one argument also keeps NaN.
ODD = {
    "sin": [(inf, nan)], "tan": [(inf, nan)], "asin": [(1, pi / 2), (1.5, nan), (inf, nan)],
    "atan": [(inf, pi / 2)], "sinh": [(inf, inf), (1e4, inf)], "tanh": [(inf, 1), (1e30, 1)],
    "asinh": [(inf, inf)], "atanh": [(1, inf), (1.5, nan), (inf, nan)], "erf": [(inf, 1), (7, 1)],
}  # fmt: skip
LOGARITHM = [(0.0, -inf), (-0.0, -inf), (1, 0.0), (inf, inf), (-1, nan), (-inf, nan)]
EXPONENTIAL = [(0.0, 1), (-0.0, 1), (inf, inf), (-inf, 0.0), (1e4, inf), (-1e4, 0.0)]
ZEROS = [(0.0, 0.0), (-0.0, -0.0)]
C99 = {
    **{name: [*ZEROS, *rows, *((-x, -y) for x, y in rows)] for name, rows in ODD.items()},
    "cos": [(0.0, 1), (-0.0, 1), (inf, nan), (-inf, nan)],
    "acos": [(1, 0.0), (-1, pi), (0.0, pi / 2), (1.5, nan), (-1.5, nan), (inf, nan)],
    "cosh": [(0.0, 1), (-0.0, 1), (inf, inf), (-inf, inf), (-1e4, inf)],
    "acosh": [(1, 0.0), (inf, inf), (0.5, nan), (-0.0, nan), (-1e30, nan), (-inf, nan)],
    "gelu": [*ZEROS, (inf, inf), (-inf, -0.0), (1e30, 1e30), (-1e30, -0.0), (-100, -0.0)],
    "erfc": [(0.0, 1), (-0.0, 1), (inf, 0.0), (-inf, 2), (30, 0.0), (-30, 2), (1e30, 0.0)],
    "exp": EXPONENTIAL,
    "exp2": [*EXPONENTIAL, *((n, 2.0**n) for n in range(-149, 128))],
    "expm1": [*ZEROS, (inf, inf), (-inf, -1), (1e4, inf), (-1e4, -1)],
    "log": LOGARITHM,
    "log2": [*LOGARITHM, *((2.0**n, n) for n in range(-149, 128))],
    "log10": [*LOGARITHM, *((10.0**n, n) for n in range(11))],
    "log1p": [*ZEROS, (-1, -inf), (-1.5, nan), (inf, inf), (-inf, nan)],
    "sqrt": [*ZEROS, (inf, inf), (-1, nan), (-inf, nan)],
    "rsqrt": [(0.0, inf), (-0.0, -inf), (inf, 0.0), (-1, nan), (-inf, nan)],
    "hypot": [(inf, nan, inf), (nan, -inf, inf), (nan, 1, nan), (-0.0, -0.0, 0.0), (-3, 4, 5)],
    "logaddexp": [(-inf, -inf, -inf), (inf, inf, inf), (-inf, 3, 3), (inf, nan, nan)],
    "atan2": [
        (sign * y, x, sign * angle)
        for sign in (1, -1)
        for y, x, angle in [
            (0.0, -0.0, pi), (0.0, 0.0, 0.0), (0.0, -1, pi), (0.0, 1, 0.0), (1, 0.0, pi / 2),
            (1, -0.0, pi / 2), (1, -inf, pi), (1, inf, 0.0), (inf, 1, pi / 2), (nan, 1, nan),
            (inf, -inf, 3 * pi / 4), (inf, inf, pi / 4), (0.0, nan, nan), (inf, nan, nan),
        ]
    ],
    "pow": [
        (0.0, -3, inf), (-0.0, -3, -inf), (-0.0, -2, inf), (-0.0, -0.5, inf), (-0.0, -inf, inf),
        (0.0, 3, 0.0), (-0.0, 3, -0.0), (-0.0, 4, 0.0), (-0.0, 0.5, 0.0), (-0.0, inf, 0.0),
        (-1, inf, 1), (-1, -inf, 1), (1, nan, 1), (1, -inf, 1), (nan, 0.0, 1), (-inf, -0.0, 1),
        (-2, 0.5, nan), (-0.5, -inf, inf), (-2, -inf, 0.0), (0.5, inf, 0.0), (-2, inf, inf),
        (-inf, -3, -0.0), (-inf, -2, 0.0), (-inf, 3, -inf), (-inf, 0.5, inf), (inf, -1, 0.0),
        (inf, 0.5, inf), (nan, 1, nan), (2, nan, nan), (-1, nan, nan), (-1, 1e30, 1),
        *((x, n, x**n) for x in range(-20, 21) for n in range(6)),
    ],
}  # fmt: skip


@each_real_type
@pytest.mark.parametrize("name", C99)
def test_special_values(compute, name, dtype):
    rows = C99[name] + ([] if name in BINARY else [(nan, nan), (-nan, nan)])
    *operands, expected = np.array(rows, dtype).T
    assert_identical(compute(name, *operands), expected, operands)


def complex_cases(name, dtype):
    """The arguments, and what the errors are divided by."""
    operands = points_for(name, dtype)
    if name == "pow":
        rng, count = np.random.default_rng(3), len(operands[0])
        y = joined(*rng.normal(size=(2, count))) * hard_points.spread(rng, -8, 4, count)
        y[::4] = rng.integers(-12, 12, len(y[::4]))
        x, y = operands[0], y.astype(dtype)
        reach = np.abs(y * np.log(widened(x)))
        kept = np.abs(widened(x) ** widened(y)) < np.finfo(dtype).max
        return [x[kept], y[kept]], (1 + reach + np.abs(y))[kept]
    return operands, 1


@each_complex_type
@pytest.mark.parametrize("name", COMPLEX_BOUNDS)
def test_complex_functions_keep_their_bounds(compute, hold_to_bound, name, dtype):
    operands, growth = complex_cases(name, dtype)
    actual, wanted = compute(name, *operands), reference(name, *operands)
    if name in ("abs", "angle"):
        errors = ulp_errors(actual, wanted)
    else:
        whole = np.abs(wanted) if name in ("mul", "square", "div", "log", "pow") else None
        parts = [ulp_errors(part(actual), part(wanted), whole) for part in (np.real, np.imag)]
        errors = np.maximum(*parts)
    hold_to_bound(name, operands, errors / growth)


@each_complex_type
@pytest.mark.parametrize("name", [name for name in COMPLEX_BOUNDS if name != "pow"])
def test_complex_special_values_are_those_of_numpy(compute, name, dtype):
    parts = [0.0, -0.0, 1, -2, inf, -inf, nan]
    values = [complex(*pair) for pair in itertools.product(parts, repeat=2)]
    operands = np.array(list(itertools.product(values, repeat=1 + (name in BINARY))), dtype).T
    actual, expected = compute(name, *operands), numpy_function(name)(*operands)
    for part, other in ((np.real, np.imag), (np.imag, np.real)):
        is_special = ~np.isfinite(part(expected)) | (part(expected) == 0)
        # C leaves the sign open beside a NaN.
        is_open = np.isnan(other(expected)) | np.isnan(operands).any(axis=0)
        got, wanted = (np.where(is_open, np.abs(part(x)), part(x)) for x in (actual, expected))
        assert_identical(got[is_special], wanted[is_special], operands[:, is_special])
        np.testing.assert_allclose(got[~is_special], wanted[~is_special], rtol=1e-6)
