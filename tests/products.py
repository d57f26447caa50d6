"""The floating types on the host, and the bounds that docs/matmul.md gives for a product."""

import math

import numpy as np

from binding import BF16
from support import Placed

TYPES = {"f16": np.float16, "bf16": BF16, "f32": np.float32, "f64": np.float64}
FRACTION_BITS = {np.float16: 10, BF16: 7, np.float32: 23, np.float64: 52}


def rounded(values, dtype):
    """To the nearest, ties to even. For bf16 the values must be exact in f32, or not ties."""
    with np.errstate(over="ignore"):
        if dtype != BF16:
            return np.asarray(values).astype(dtype)
        bits = np.asarray(values).astype(np.float32).view(np.uint32).astype(np.uint64)
    return np.where(np.isnan(values), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(BF16)


def widened(values):
    if values.dtype == BF16:
        values = (values.astype(np.uint32) << 16).view(np.float32)
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64)


def drawn(rng, shape, dtype=np.float32):
    return rounded(rng.uniform(-1, 1, shape), dtype)


def placed(gpu, values, **placement):
    return Placed(gpu, values.shape, values.dtype.type, **placement).holding(values)


def activated(values, activation):
    if activation == "gelu":
        return values * np.vectorize(math.erfc)(np.float64(-values / 2**0.5)) / 2
    return np.maximum(values, 0) if activation == "relu" else values


def assert_product(actual, a, b, alpha=1.0, addend=0.0, activation="none"):
    k, operand_bits = a.shape[-1], FRACTION_BITS[a.dtype.type]
    a, b = widened(a), widened(b)
    exact = a.astype(np.longdouble) @ b if operand_bits == 52 else a @ b
    expected = activated(alpha * exact + addend, activation)
    assert actual.shape == expected.shape
    # The roundings of a running sum of terms of either sign add up like a random walk. Matrix
    # units cut their sums short instead.
    typical = abs(alpha) * np.sqrt(a**2 @ b**2) + np.abs(addend)
    steps = 8 + 4 * k**0.5 + (k / 8 if operand_bits < 23 else 0)
    bound = steps * 2.0 ** -max(operand_bits, 23) * typical
    if (result_bits := FRACTION_BITS[actual.dtype.type]) < 23:
        bound = bound + 2.0 ** -(result_bits + 1) * np.abs(expected) + 2.0**-25
    assert (np.abs(widened(actual) - expected) <= bound).all()
