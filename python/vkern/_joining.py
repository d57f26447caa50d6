"""Copies that join, repeat or rotate arrays."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from . import _core
from ._arguments import axis_of, integers_of, is_array
from ._creation import zeros
from ._dtypes import int64
from ._host import host_array
from ._indexing import scatter_add, take
from ._operands import deliver
from ._transfers import asarray, on_device, on_one_device
from ._views import broadcast_to, expand_dims, reshape, with_axes

if TYPE_CHECKING:
    from ._array import Array
    from ._hints import ArrayLike, Integers

__all__ = ["concat", "concatenate", "hstack", "repeat", "roll", "stack", "tile", "vstack"]


def some_arrays(arrays: Iterable[ArrayLike]) -> tuple[Array, ...]:
    given = on_one_device(*arrays)
    if not given:
        raise ValueError("at least one array is needed")
    return given


def concat(arrays: Iterable[ArrayLike], /, axis: int | None = 0, out: Array | None = None) -> Array:
    """Joins arrays along an axis that they have, or else flattened."""
    given = some_arrays(arrays)
    if axis is None:
        given, axis = tuple(reshape(x, -1) for x in given), 0
    joined = _core.concatenate(given, axis_of(axis, given[0].ndim))
    return deliver(joined, out, broadcasts=False)


concatenate = concat


def stack(arrays: Iterable[ArrayLike], /, axis: int = 0, out: Array | None = None) -> Array:
    """Joins arrays of one shape along a new axis."""
    given = some_arrays(arrays)
    if len({x.shape for x in given}) > 1:
        raise ValueError("the arrays to stack must have one shape")
    return concat([expand_dims(x, axis) for x in given], axis, out)


def vstack(arrays: Iterable[ArrayLike], /) -> Array:
    """Joins arrays along the first axis, where a vector is a row."""
    return concat([with_axes(x, 2) for x in some_arrays(arrays)])


def hstack(arrays: Iterable[ArrayLike], /) -> Array:
    """Joins arrays along the second axis, and vectors along their only one."""
    given = [with_axes(x, 1) for x in some_arrays(arrays)]
    return concat(given, min(given[0].ndim - 1, 1))


def repeated(x: Array, axis: int, count: int, *, each: bool) -> Array:
    """Repeats each position of an axis, or else the whole axis."""
    if count < 0:
        raise ValueError(f"the number of repetitions cannot be negative, and is {count}")
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    outer, inner = math.prod(before), math.prod(after)
    outer, inner = (outer * length, inner) if each else (outer, length * inner)
    copies = _core.copy(broadcast_to(reshape(x, (outer, 1, inner)), (outer, count, inner)))
    return reshape(copies, (*before, length * count, *after))


def tile(x: ArrayLike, repetitions: Integers, /) -> Array:
    """Repeats the whole array so many times along each of the last axes."""
    counts = integers_of(repetitions)
    result = given = with_axes(x, len(counts))
    for axis, count in enumerate(counts, given.ndim - len(counts)):
        result = result if count == 1 else repeated(result, axis, count, each=False)
    return _core.copy(given) if result is given else result


def repeat(x: ArrayLike, repeats: ArrayLike, /, axis: int | None = None) -> Array:
    """Repeats each element along an axis, or else of the flattened array. It waits if `repeats`
    holds a number for each."""
    x = asarray(x)
    x, axis = (reshape(x, -1), 0) if axis is None else (x, axis_of(axis, x.ndim))
    if not is_array(repeats) and np.ndim(repeats) == 0:
        return repeated(x, axis, operator.index(host_array(repeats)), each=True)
    counts = broadcast_to(on_device(repeats, x.device), x.shape[axis])
    if counts.size and counts.dtype.kind not in "biu":
        raise TypeError(f"repeats must be integers, and have type {counts.dtype}")
    if (counts < 0).any():
        raise ValueError("the number of repetitions cannot be negative")
    if counts.size == 0:
        return _core.copy(x)
    # The source of a position is the number of runs that have ended by then.
    ends = counts.cumsum()
    endings = zeros(int(ends[-1]) + 1, int64, device=x.device)
    scatter_add(endings, ends, 1)
    return take(x, endings[:-1].cumsum(), axis)


def roll(x: ArrayLike, /, shift: Integers, axis: Integers | None = None) -> Array:
    """Moves elements along axes, or else through the flattened array, and wraps them around."""
    x = asarray(x)
    if axis is None:
        return reshape(roll(reshape(x, -1), shift, 0), x.shape)
    shifts = [0] * x.ndim
    for distance, named in np.broadcast(integers_of(shift), integers_of(axis)):
        index = axis_of(int(named), x.ndim)
        shifts[index] += int(distance) % max(x.shape[index], 1)
    return _core.roll(x, tuple(shifts))
