"""Arrays as text, under NumPy's print options."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from . import _core
from ._arguments import along
from ._transfers import asnumpy

if TYPE_CHECKING:
    from ._array import Array


def elements_text(x: Array, *, separator: str, prefix: str) -> str:
    """Of a large array, only what is shown leaves the device."""
    options = np.get_printoptions()
    if x.size <= options["threshold"]:
        return np.array2string(asnumpy(x), separator=separator, prefix=prefix)
    edge = options["edgeitems"]
    for axis, length in enumerate(x.shape):
        if length > 2 * edge + 1:
            # One element more than is shown makes NumPy put its dots there.
            ends = (x[along(axis, slice(edge + 1))], x[along(axis, slice(length - edge, None))])
            x = _core.concatenate(ends, axis)
    return np.array2string(asnumpy(x), separator=separator, prefix=prefix, threshold=0)


def str_of(x: Array) -> str:
    return elements_text(x, separator=" ", prefix="") if x.ndim else str(asnumpy(x))


def repr_of(x: Array) -> str:
    hides_shape = x.size > np.get_printoptions()["threshold"] or (x.size == 0 and x.ndim > 1)
    shape = f", shape={x.shape}" if hides_shape else ""
    return f"Array({elements_text(x, separator=', ', prefix='Array(')}{shape}, dtype={x.dtype})"
