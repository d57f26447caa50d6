"""Matrix products and their kin."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

from . import _core, _dtypes
from ._arguments import axis_of, integers_of, shortcut
from ._device import precision_code
from ._elementwise import conj
from ._operands import deliver
from ._transfers import asarray, on_one_device
from ._views import moveaxis, reshape

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ._array import Array
    from ._hints import ArrayLike, DTypeLike, Integers

__all__ = ["dot", "matmul", "outer", "tensordot", "vdot", "vecdot"]


def factors(x1: ArrayLike, x2: ArrayLike) -> tuple[Array, Array]:
    a, b = on_one_device(x1, x2)
    dtype = _core.promote(a.dtype, b.dtype)
    return asarray(a, dtype), asarray(b, dtype)


@shortcut("matmul")
def matmul(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    out: Array | None = None,
    *,
    dtype: DTypeLike | None = None,
    precision: str = "full",
) -> Array:
    """x1 @ x2. With precision "split", matrix units may multiply float32 and complex64 by parts.

    `dtype` asks for a wider result: int32 from int8 or uint8, uint32 from uint8, or float32 from
    16-bit floats.
    """
    code = precision_code(precision)
    a, b = factors(x1, x2)
    wanted = None if dtype is None else _dtypes.dtype(dtype)
    if getattr(out, "dtype", None) is (wanted or a.dtype):
        return _core.matmul(a, b, code, wanted, out)
    return deliver(_core.matmul(a, b, code, wanted, None), out, broadcasts=False)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: int | Sequence[Integers] = 2) -> Array:
    """Sums products over pairs of axes: two lists, or so many last ones of x1 and first of x2."""
    a, b = factors(x1, x2)
    if isinstance(axes, tuple | list):
        of_a, of_b = axes
        return _core.tensordot(a, b, integers_of(of_a), integers_of(of_b))
    if (count := operator.index(axes)) < 0:  # type: ignore[arg-type]
        raise ValueError(f"axes cannot be negative, and is {count}")
    return _core.tensordot(a, b, integers_of(range(-count, 0)), integers_of(range(count)))


def dot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Sums products over the last axis of x1 and the one before the last of x2, or its only one."""
    a, b = factors(x1, x2)
    return a * b if 0 in (a.ndim, b.ndim) else _core.tensordot(a, b, -1, max(b.ndim - 2, 0))


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The sum of conj(x1) * x2 along an axis, where the other axes broadcast."""
    a, b = (moveaxis(x, axis_of(axis, x.ndim), -1) for x in factors(x1, x2))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vectors of lengths {a.shape[-1]} and {b.shape[-1]} have no product")
    # Products of 16-bit floats are exact in float32, and would be rounded in their own type.
    wide = "float32" if a.dtype.kind == "f" and a.dtype.itemsize == 2 else None
    return asarray((conj(asarray(a, wide)) * b).sum(-1), a.dtype)


def vdot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """vecdot of the flattened arrays."""
    a, b = factors(x1, x2)
    return vecdot(reshape(a, -1), reshape(b, -1))


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The product of each element of x1 with each of x2."""
    a, b = factors(x1, x2)
    return reshape(a, (-1, 1)) * reshape(b, -1)
