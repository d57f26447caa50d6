"""Reductions and running sums. An elementwise result is reduced in the kernel that computes it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _core, _dtypes
from ._arguments import Function, along, axis_of, integers_of, is_array, shortcut
from ._creation import full
from ._joining import concat
from ._operands import deliver
from ._transfers import asarray, on_device
from ._views import broadcast_to, diagonal, reshape, with_axes

if TYPE_CHECKING:
    from ._array import Array
    from ._hints import ArrayLike, DTypeLike, Integers

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "count_nonzero", "cumprod", "cumsum",
    "cumulative_prod", "cumulative_sum", "diff", "max", "mean", "min", "prod", "std", "sum",
    "trace", "var",
]  # fmt: skip


ACCUMULATING = ("sum", "prod", "mean", "var", "std")


def as_wide_as(out: Array | None, x: ArrayLike) -> Array:
    """As in NumPy, totals are kept in out's type if that is the wider one."""
    x = asarray(x)
    return asarray(x, out.dtype) if is_array(out) and _dtypes.can_cast(x, out.dtype) else x


def reduce(
    kind: str,
    x: ArrayLike,
    axis: Integers | None,
    dtype: DTypeLike | None,
    out: Array | None,
    keepdims: bool,
    rebroadcast: bool,
    correction: float = 0,
) -> Array:
    x = as_wide_as(out, x) if dtype is None and kind in ACCUMULATING else asarray(x)
    if dtype is not None:
        # The variance of complex numbers has a real type, which they must not be cast to.
        stays_complex = kind in ("var", "std") and x.dtype.kind == "c"
        x = asarray(x, _dtypes.result_type(x, dtype) if stays_complex else dtype)
    axes = None if axis is None else integers_of(axis)
    result = _core.reduce(kind, x, axes, keepdims, rebroadcast, correction)
    return deliver(asarray(result, dtype), out, broadcasts=False)


def reduction(general: Function) -> Function:
    return shortcut("reduce", general.__name__)(general)


def one_of(correction: float, ddof: float) -> float:
    if correction and ddof:
        raise ValueError("correction and ddof are two names for one thing; give one")
    return correction or ddof


@reduction
def sum(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    rebroadcast: bool = False,
    out: Array | None = None,
) -> Array:
    """The sum. `rebroadcast` repeats it to the shape of x.

    It is uint64 for uint8, uint16 and uint64, and int64 for the other integers and bool.
    """
    return reduce("sum", x, axis, dtype, out, keepdims, rebroadcast)


@reduction
def prod(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    rebroadcast: bool = False,
    out: Array | None = None,
) -> Array:
    """The product, in the type that the sum has."""
    return reduce("prod", x, axis, dtype, out, keepdims, rebroadcast)


@reduction
def mean(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    rebroadcast: bool = False,
    out: Array | None = None,
) -> Array:
    """The mean, in float64 for integers and bool."""
    return reduce("mean", x, axis, dtype, out, keepdims, rebroadcast)


@reduction
def var(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    dtype: DTypeLike | None = None,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
    rebroadcast: bool = False,
    out: Array | None = None,
) -> Array:
    """The variance, which divides by the count less the correction."""
    return reduce("var", x, axis, dtype, out, keepdims, rebroadcast, one_of(correction, ddof))


@reduction
def std(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    dtype: DTypeLike | None = None,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
    rebroadcast: bool = False,
    out: Array | None = None,
) -> Array:
    """The square root of the variance."""
    return reduce("std", x, axis, dtype, out, keepdims, rebroadcast, one_of(correction, ddof))


@reduction
def max(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    keepdims: bool = False,
    rebroadcast: bool = False,
    out: Array | None = None,
) -> Array:
    """The largest element, or NaN if there is one."""
    return reduce("max", x, axis, None, out, keepdims, rebroadcast)


@reduction
def min(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    keepdims: bool = False,
    rebroadcast: bool = False,
    out: Array | None = None,
) -> Array:
    """The smallest element, or NaN if there is one."""
    return reduce("min", x, axis, None, out, keepdims, rebroadcast)


@reduction
def argmax(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    keepdims: bool = False,
    rebroadcast: bool = False,
    out: Array | None = None,
) -> Array:
    """The position of the first largest element or NaN, in row-major order over the axes."""
    return reduce("argmax", x, axis, None, out, keepdims, rebroadcast)


@reduction
def argmin(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    keepdims: bool = False,
    rebroadcast: bool = False,
    out: Array | None = None,
) -> Array:
    """The position of the first smallest element or NaN, in row-major order over the axes."""
    return reduce("argmin", x, axis, None, out, keepdims, rebroadcast)


@reduction
def any(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    keepdims: bool = False,
    rebroadcast: bool = False,
    out: Array | None = None,
) -> Array:
    """Whether some element is not zero."""
    return reduce("any", x, axis, None, out, keepdims, rebroadcast)


@reduction
def all(
    x: ArrayLike,
    /,
    axis: Integers | None = None,
    *,
    keepdims: bool = False,
    rebroadcast: bool = False,
    out: Array | None = None,
) -> Array:
    """Whether no element is zero."""
    return reduce("all", x, axis, None, out, keepdims, rebroadcast)


amax = max
amin = min


def count_nonzero(
    x: ArrayLike, /, axis: Integers | None = None, *, keepdims: bool = False
) -> Array:
    """The number of elements that are not zero."""
    return sum(asarray(x, _dtypes.bool), axis, keepdims=keepdims)


def trace(x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """The sum along a diagonal."""
    return sum(diagonal(x, offset, axis1, axis2), -1)


def scan(
    x: ArrayLike,
    axis: int | None,
    dtype: DTypeLike | None,
    include_initial: bool,
    out: Array | None,
    *,
    identity: int,
) -> Array:
    x = with_axes(as_wide_as(out, x) if dtype is None else asarray(x, dtype), 1)
    if axis is None and x.ndim > 1:
        raise ValueError(f"an array of {x.ndim} axes needs the argument axis")
    axis = axis_of(axis or 0, x.ndim)
    result = asarray(_core.scan(x, axis, identity == 1), dtype)
    if include_initial:
        first = full(with_length(x.shape, axis, 1), identity, result.dtype, device=x.device)
        result = concat((first, result), axis)
    return deliver(result, out, broadcasts=False)


def with_length(shape: tuple[int, ...], axis: int, length: int) -> tuple[int, ...]:
    return (*shape[:axis], length, *shape[axis + 1 :])


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
    out: Array | None = None,
) -> Array:
    """The running sums along an axis, after a 0 if `include_initial`."""
    return scan(x, axis, dtype, include_initial, out, identity=0)


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
    out: Array | None = None,
) -> Array:
    """The running products along an axis, after a 1 if `include_initial`."""
    return scan(x, axis, dtype, include_initial, out, identity=1)


def cumsum(
    x: ArrayLike,
    /,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """The running sums along an axis, or else of the flattened array."""
    return cumulative_sum(reshape(x, -1) if axis is None else x, axis=axis, dtype=dtype, out=out)


def cumprod(
    x: ArrayLike,
    /,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """The running products along an axis, or else of the flattened array."""
    return cumulative_prod(reshape(x, -1) if axis is None else x, axis=axis, dtype=dtype, out=out)


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """The differences of neighbours along an axis, taken n times."""
    x = asarray(x)
    axis = axis_of(axis, x.ndim)
    if n < 0:
        raise ValueError(f"n cannot be negative, and is {n}")
    parts = [on_device(part, x.device) for part in (prepend, x, append) if part is not None]
    if n > 0 and len(parts) > 1:
        edge = with_length(x.shape, axis, 1)
        x = concat([part if part.ndim else broadcast_to(part, edge) for part in parts], axis)
    for _ in range(n):
        later, earlier = x[along(axis, slice(1, None))], x[along(axis, slice(-1))]
        x = later != earlier if x.dtype is _dtypes.bool else later - earlier
    return x
