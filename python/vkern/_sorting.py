"""Sorting, and what is built on it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from . import _core
from ._arguments import axis_of, integers_of
from ._indexing import take
from ._transfers import asarray, asnumpy, on_one_device
from ._views import reshape

if TYPE_CHECKING:
    from ._array import Array
    from ._hints import ArrayLike, Integers

__all__ = [
    "argsort", "median", "percentile", "quantile", "searchsorted", "sort", "unique", "unique_all",
    "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip


def ordered(x: ArrayLike, axis: int | None, descending: bool, *, wants_order: bool) -> Array:
    x = reshape(x, -1) if axis is None else asarray(x)
    return _core.sort(x, axis_of(axis or 0, x.ndim), descending, wants_order, None)


def sort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """A sorted copy, where NaN is the largest. It is stable whatever `kind` and `stable` say."""
    return ordered(x, axis, descending, wants_order=False)


def argsort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """The indices that would sort the array. Equal elements keep their order."""
    return ordered(x, axis, descending, wants_order=True)


def quantile(
    x: ArrayLike, /, q: ArrayLike, axis: Integers | None = None, *, keepdims: bool = False
) -> Array:
    """The quantiles at levels from 0 to 1, interpolated linearly. The axes of q come first."""
    levels = asnumpy(q).astype(np.float64)
    axes = None if axis is None else integers_of(axis)
    result = _core.quantile(asarray(x), levels.tobytes(), axes, keepdims)
    return reshape(result, levels.shape + result.shape[1:])


def percentile(
    x: ArrayLike, /, q: ArrayLike, axis: Integers | None = None, *, keepdims: bool = False
) -> Array:
    """As quantile, at levels from 0 to 100."""
    return quantile(x, asnumpy(q).astype(np.float64) / 100, axis, keepdims=keepdims)


def median(x: ArrayLike, /, axis: Integers | None = None, *, keepdims: bool = False) -> Array:
    """The quantile at 0.5."""
    return quantile(x, 0.5, axis, keepdims=keepdims)


def searchsorted(
    x1: ArrayLike, x2: ArrayLike, /, side: str = "left", sorter: ArrayLike | None = None
) -> Array:
    """Where the values x2 would go in the sorted vector x1: before or after those they equal."""
    if side not in ("left", "right"):
        raise ValueError(f"side is {side!r}, and must be 'left' or 'right'")
    table, values = on_one_device(x1, x2)
    shape, table = table.shape, table if sorter is None or table.ndim != 1 else take(table, sorter)
    if table.shape != shape:
        raise ValueError(f"sorter has shape {table.shape}, and x1 has shape {shape}")
    return _core.searchsorted(table, values, side == "right")


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_all(x: ArrayLike, /) -> UniqueAll:
    """The distinct values in order, where each first occurs, which one each element is, and how
    often each occurs. Every NaN is distinct. It waits."""
    return UniqueAll(*_core.unique(asarray(x), False, True, True, True))


def unique_counts(x: ArrayLike, /) -> UniqueCounts:
    """The values and counts of unique_all."""
    values, _, _, counts = _core.unique(asarray(x), False, False, False, True)
    return UniqueCounts(values, counts)


def unique_inverse(x: ArrayLike, /) -> UniqueInverse:
    """The values and inverse indices of unique_all."""
    values, _, inverse, _ = _core.unique(asarray(x), False, False, True, False)
    return UniqueInverse(values, inverse)


def unique_values(x: ArrayLike, /) -> Array:
    """The values of unique_all."""
    return _core.unique(asarray(x), False, False, False, False)[0]


def unique(x: ArrayLike, /) -> Array:
    """As unique_values, with at most one NaN."""
    return _core.unique(asarray(x), True, False, False, False)[0]
