"""Errors in last places against wider arithmetic, and the bounds that docs/accuracy.md states."""

import fcntl
import json
import re
from pathlib import Path

import numpy as np
import pytest

from elementwise import erf, erfc, gelu, numpy_function

MANUAL = Path(__file__).resolve().parents[1] / "docs" / "accuracy.md"


def documented_bounds(heading):
    """The table under a heading, as {function: (bound in 32 bits, bound in 64)}."""
    section = MANUAL.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \| ([\d.]+) \| ([\d.]+) \|", section, re.MULTILINE)
    return {
        name: (float(single), float(double))
        for names, single, double in rows
        for name in re.findall(r"`(\w+)`", names)
    }


def type_name(dtype):
    return f"{np.dtype(dtype).kind}{8 * np.dtype(dtype).itemsize}"


def widened(values):
    if np.finfo(values.dtype).bits < 64:
        return values.astype(np.result_type(values, np.float64))
    if np.finfo(np.longdouble).nmant < 63:
        pytest.skip("needs a long double that is wider than f64")
    return values.astype(np.result_type(values, np.longdouble))


def reference(name, *operands):
    own = {"erf": erf, "erfc": erfc, "gelu": gelu}
    return (own.get(name) or numpy_function(name))(*map(widened, operands))


def ulp_errors(actual, wanted, size=None):
    """In last places of `size`, by default the true value.

    Infinity counts as the next power of two. A NaN that is wrong or missing, or a zero of the wrong
    sign, is an infinite error.
    """
    info = np.finfo(actual.dtype)
    top = np.ldexp(wanted.dtype.type(1), info.maxexp)
    is_wrong = np.isnan(actual) != np.isnan(wanted)
    if size is None:
        is_wrong |= (actual == 0) & (np.signbit(actual) != np.signbit(wanted))
        is_wrong |= (wanted == 0) & (actual != 0)
        size = np.minimum(np.abs(wanted), info.max)
    _, exponent = np.frexp(np.maximum(size, info.tiny))
    gap = np.abs(np.clip(actual.astype(wanted.dtype), -top, top) - np.clip(wanted, -top, top))
    errors = np.ldexp(gap, info.nmant + 1 - exponent).astype(np.float64)
    return np.where(is_wrong, np.inf, np.where(np.isnan(wanted), 0, errors))


def record(path, device, key, entry):
    """Keeps the larger error. Several workers may share the file."""
    with open(path, "a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        whole = json.loads(file.read() or "{}")
        errors = whole.setdefault(device, {})
        errors[key] = max(errors.get(key, entry), entry, key=lambda each: each["ulp"])
        file.truncate(0)
        file.write(json.dumps(whole, indent=1, sort_keys=True) + "\n")
