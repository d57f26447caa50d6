"""New arrays."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _dtypes
from ._arguments import integers_of, is_array
from ._device import Device, chosen_dtype, default_dtype
from ._elementwise import floor, make_complex, where
from ._host import refuse_masked
from ._operands import assign
from ._transfers import asarray, device_among, on_one_device
from ._views import broadcast_arrays, diagonal, reshape, with_axes

if TYPE_CHECKING:
    from ._array import Array
    from ._hints import ArrayLike, DeviceLike, DTypeLike, Integers

__all__ = [
    "arange", "diag", "empty", "empty_like", "eye", "full", "full_like", "identity", "linspace",
    "meshgrid", "ones", "ones_like", "tril", "triu", "zeros", "zeros_like",
]  # fmt: skip


def empty(shape: Integers, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Array:
    """An array whose elements are undefined."""
    gpu = Device(device)
    return _core.create(gpu, chosen_dtype(dtype, gpu), integers_of(shape))


def full(
    shape: Integers,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """An array that repeats a value, and by default has its type."""
    gpu = device_among(fill_value) if device is None else Device(device)
    if dtype is None and is_array(fill_value):
        dtype = fill_value.dtype
    elif dtype is None:
        dtype = _dtypes.dtype(np.asarray(fill_value).dtype)
        dtype = dtype if hasattr(fill_value, "dtype") else default_dtype(gpu, dtype)
    made = empty(shape, dtype, device=gpu)
    assign(made, fill_value)
    return made


def filled(made: Array, value: int) -> Array:
    _core.assign(made, value)
    return made


def zeros(shape: Integers, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Array:
    """An array of zeros."""
    return filled(empty(shape, dtype, device=device), 0)


def ones(shape: Integers, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Array:
    """An array of ones."""
    return filled(empty(shape, dtype, device=device), 1)


def empty_like(
    x: ArrayLike, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> Array:
    """As empty, with the shape of x, and by default its type and device."""
    model = x if is_array(x) else np.asarray(x)
    gpu = device_among(x) if device is None else device
    return empty(model.shape, model.dtype if dtype is None else dtype, device=gpu)


def full_like(
    x: ArrayLike,
    /,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """As full, with the shape of x, and by default its type and device."""
    made = empty_like(x, dtype, device=device)
    assign(made, fill_value)
    return made


def zeros_like(
    x: ArrayLike, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> Array:
    """As zeros, with the shape of x, and by default its type and device."""
    return filled(empty_like(x, dtype, device=device), 0)


def ones_like(
    x: ArrayLike, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> Array:
    """As ones, with the shape of x, and by default its type and device."""
    return filled(empty_like(x, dtype, device=device), 1)


def python_number(value: Any) -> Any:
    if not hasattr(value, "item"):
        return value
    refuse_masked(value)
    return value.item()


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """start, start + step and so on, short of stop. One number alone is the stop."""
    start, stop = (0, start) if stop is None else (start, stop)
    start, stop, step = map(python_number, (start, stop, step))
    if step == 0:
        raise ZeroDivisionError("arange's step is 0")
    is_whole = all(isinstance(number, int) for number in (start, stop, step))
    if not is_whole and not math.isfinite((stop - start) / step):
        raise ValueError(f"cannot count the steps of {step} from {start} to {stop}")
    count = -((start - stop) // step) if is_whole else math.ceil((stop - start) / step)
    if count == 0 and start != stop and (start < stop) == (step > 0):
        count, step = 1, 1.0  # The step is so long that the quotient is 0.
    gpu = Device(device)
    wanted = chosen_dtype(dtype, gpu, _dtypes.int64 if is_whole else _dtypes.float64)
    if count > 0 and wanted.kind in "iu":
        held = range(_dtypes.iinfo(wanted).min, _dtypes.iinfo(wanted).max + 1)
        first, last = int(start), int(start + (count - 1) * step)
        if first not in held or last not in held:
            raise OverflowError(f"{wanted} cannot hold the values from {first} to {last}")
    return _core.arange(gpu, wanted, (max(int(count), 0),), start, step)


def spaced(first: float, last: float, count: int, steps: int, gpu: Device) -> Array:
    """The first `count` points of a way from first to last that takes so many steps."""
    dtype, span = default_dtype(gpu), last - first
    limits, step = _dtypes.finfo(dtype), span / steps
    is_bounded = abs(span) <= limits.max
    if span == 0 or (is_bounded and abs(step) >= limits.smallest_normal):
        return _core.arange(gpu, dtype, (count,), float(first), step)
    # The step would underflow, or an end is infinite, or the span overflows.
    shares = _core.arange(gpu, dtype, (count,), 0, 1) / steps
    made = first + shares * span if is_bounded else first * (1 - shares) + last * shares
    made[:1] = first
    return made


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> Array:
    """num evenly spaced numbers from start to stop, or short of it."""
    gpu, first, last = Device(device), python_number(start), python_number(stop)
    if isinstance(first + last, complex):
        parts = ((first.real, last.real), (first.imag, last.imag))
        real, imag = (linspace(a, b, num, endpoint, device=gpu) for a, b in parts)
        return asarray(make_complex(real, imag), dtype)
    made = spaced(first, last, num, max(operator.index(num) - bool(endpoint), 1), gpu)
    if endpoint and num > 1:
        made[-1] = last
    is_whole = dtype is not None and _dtypes.dtype(dtype).kind in "iu"
    return asarray(floor(made) if is_whole else made, dtype)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """A matrix of zeros, with ones on the diagonal that is k above the main one."""
    made = zeros((n_rows, n_rows if n_cols is None else n_cols), dtype, device=device)
    filled(diagonal(made, k), 1)
    return made


def identity(n: int, /, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Array:
    """The identity matrix."""
    return eye(n, dtype=dtype, device=device)


def diag(x: ArrayLike, /, k: int = 0) -> Array:
    """A diagonal of a matrix, or the matrix that has a vector as that diagonal."""
    x = asarray(x)
    if x.ndim == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise ValueError(f"diag takes one axis or two, and this array has {x.ndim}")
    made = zeros((x.size + abs(k),) * 2, x.dtype, device=x.device)
    _core.assign(diagonal(made, k), x)
    return made


def diagonal_numbers(x: Array) -> Array:
    rows, columns = (arange(n, dtype=_dtypes.int32, device=x.device) for n in (x.shape * 2)[-2:])
    return columns - rows[:, None]


def tril(x: ArrayLike, /, k: int = 0) -> Array:
    """A copy of matrices with zeros above the diagonal that is k above the main one."""
    x = asarray(x)
    return where(diagonal_numbers(with_axes(x, 1)) <= k, x, False)


def triu(x: ArrayLike, /, k: int = 0) -> Array:
    """A copy of matrices with zeros below the diagonal that is k above the main one."""
    x = asarray(x)
    return where(diagonal_numbers(with_axes(x, 1)) >= k, x, False)


def meshgrid(*arrays: ArrayLike, indexing: str = "xy") -> list[Array]:
    """The coordinates of a grid. With "xy", the first vector runs along the second axis."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing is {indexing!r}, and must be 'xy' or 'ij'")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    lines = (
        reshape(x, [x.size if i == axis else 1 for i in range(len(axes))])
        for axis, x in zip(axes, on_one_device(*arrays), strict=True)
    )
    return [_core.copy(grid) for grid in broadcast_arrays(*lines)]
