"""NumPy's counterparts of the elementwise operations, and awkward values of every type."""

import math

import numpy as np

TYPES = [np.bool_, np.int32, np.uint32, np.int64, np.float16, np.float32, np.float64]
TYPES += [np.complex64, np.complex128]
TYPES += [np.int8, np.uint8, np.int16, np.uint64]

RENAMED = {
    "sub": "subtract", "mul": "multiply", "div": "divide", "pow": "power",
    "floordiv": "floor_divide", "mod": "remainder", "neg": "negative", "clamp": "clip",
    "eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater",
    "ge": "greater_equal", "and": "logical_and", "or": "logical_or", "xor": "logical_xor",
    "not": "logical_not", "bitand": "bitwise_and", "bitor": "bitwise_or", "bitxor": "bitwise_xor",
    "bitnot": "invert", "shl": "left_shift", "shr": "right_shift",
}  # fmt: skip


def floating(x):
    return np.asarray(x, np.sqrt(x[:0]).dtype)


def joined(real, imag):
    dtype = np.result_type(floating(real), floating(imag), np.complex64)
    result = np.asarray(real, dtype)
    result.imag = imag
    return result


def erf(x):
    """By the series whose terms are all positive. NumPy has none, and Python's is only f64."""
    size = np.minimum(np.abs(x), 7)
    total, twice_square = np.ones_like(size), 2 * size * size
    for chosen, terms in ((size < 1, 24), (size >= 1, 150)):
        part, factor = total[chosen], twice_square[chosen]
        for n in range(terms, 0, -1):
            part = 1 + part * factor / (2 * n + 1)
        total[chosen] = part
    return np.copysign(size * total * np.exp(-size * size) / np.sqrt(np.arctan(x.dtype.type(1))), x)


def erfc(x):
    """By erf near 0, and by Laplace's continued fraction in the tails, where erf would cancel."""
    size = np.minimum(np.abs(x), 30)
    fraction = np.maximum(size, 1)
    for n in range(400, 0, -1):
        fraction = np.maximum(size, 1) + n / 2 / fraction
    head, one = np.round(size * 1024) / 1024, x.dtype.type(1)
    density = np.exp(-head * head) * np.exp((head - size) * (head + size))
    tail = np.where(size < 1, 1 - erf(size), density / np.sqrt(4 * np.arctan(one)) / fraction)
    return np.where(np.signbit(x), 2 - tail, tail)


def gelu(x):
    """By erf near 0, and by Laplace's continued fraction in the tails, where erf would cancel."""
    size = np.minimum(np.abs(x), 50)
    fraction = np.maximum(size, 2)
    for n in range(400, 0, -1):
        fraction = np.maximum(size, 2) + n / fraction
    # A head's square is exact.
    head, one = np.round(size * 1024) / 1024, x.dtype.type(1)
    density = np.exp(-head * head / 2) * np.exp((head - size) * (head + size) / 2)
    far = density / np.sqrt(8 * np.arctan(one)) / fraction
    tail = size * np.where(size < 2, (1 - erf(size / np.sqrt(2 * one))) / 2, far)
    return np.where(np.signbit(x), -tail, x - tail)


OWN = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": lambda x: np.vectorize(math.erf)(x).astype(floating(x).dtype),
    "erfc": lambda x: np.vectorize(math.erfc)(x).astype(floating(x).dtype),
    "gelu": lambda x: gelu(x.astype(np.longdouble)).astype(floating(x).dtype),
    "complex": joined,
}


def numpy_function(name):
    return OWN.get(name) or getattr(np, RENAMED.get(name, name))


def awkward(rng, dtype, count):
    """Edge values, then ordinary ones."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(count) < 0.5
    if dtype.kind == "c":
        return joined(*(rng.normal(0, 2, count).astype(dtype.char.lower()) for _ in range(2)))
    if dtype.kind == "f":
        info = np.finfo(dtype)
        edges = [0, -0.0, 1, -1, 0.5, 2.5, -3.5, np.inf, -np.inf, np.nan, info.max, -info.tiny]
        edges += [info.smallest_subnormal, -3 * info.smallest_subnormal]
        others = rng.normal(0, 3, count)
    else:
        info = np.iinfo(dtype)
        edges = [0, 1, 2, 7, 31, 32, 33, 63, 64, info.max, info.max - 1, info.min]
        edges += [-1, -2, -7, info.min + 1] if info.min else []
        shifts = rng.integers(0, info.bits, count).astype(dtype)
        others = rng.integers(info.min, info.max, count, dtype) >> shifts
    return np.concatenate([np.array(edges, dtype), others.astype(dtype)])[:count]


def assert_same(actual, expected, ulps=0):
    """Equal in type, shape, NaNs and the signs of zeros, or within `ulps` of a finite value."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if ulps == 0 or actual.dtype.kind not in "fc":
        np.testing.assert_array_equal(actual, expected)
        if actual.dtype.kind == "f":
            is_zero = expected == 0
            np.testing.assert_array_equal(
                np.signbit(actual[is_zero]), np.signbit(expected[is_zero])
            )
        return
    info = np.finfo(actual.dtype)
    wide = np.result_type(actual.dtype, np.float64)
    np.testing.assert_allclose(
        actual.astype(wide),
        expected.astype(wide),
        rtol=ulps * float(info.eps),
        atol=ulps * float(info.smallest_subnormal),
    )
