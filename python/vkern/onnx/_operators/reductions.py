"""Operators that reduce or sum up along axes. All take NumPy's arrays too."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from vkern._arguments import along, axes_of, axis_of

from .._tensors import Type, is_floating, namespace, widened
from .registry import operator

reducing = functools.partial(operator, takes_numpy=True, operands=1)


def extreme(name: str, x: Any, dtype: Type, axis: tuple[int, ...], keepdims: bool) -> Any:
    """The result of "max" or "min", which over no elements is the other end of the type."""
    if all(x.shape[i] for i in axis):
        return getattr(x, name)(axis, keepdims=keepdims)
    if dtype.kind in "iu":
        ends: tuple[float, float] = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        ends = (-math.inf, math.inf) if is_floating(dtype) else (False, True)
    return namespace(x).full_like(x.sum(axis, keepdims=keepdims), ends[name == "min"], x.dtype)


def log_sum_exp(x: Any, dtype: Type, axis: tuple[int, ...], keepdims: bool) -> Any:
    xp, x = namespace(x), widened(x)
    top = extreme("max", x, dtype, axis, True)
    top = xp.where(xp.isfinite(top), top, 0)
    result = xp.log(xp.exp(x - top).sum(axis, keepdims=True)) + top
    return result if keepdims else result.squeeze(axis)


def total(
    before: Callable[[Any], Any] = lambda x: x, after: str | None = None
) -> Callable[..., Any]:
    def reduce(x: Any, _: Type, **where: Any) -> Any:
        result = before(widened(x)).sum(**where)
        return getattr(namespace(x), after)(result) if after else result

    return reduce


def unwrapped_square(x: Any) -> Any:
    """Integers become floats, since a root may fit their type where the squares do not."""
    x = x * 1.0 if x.dtype.kind in "iu" else x
    return x * x


REDUCTIONS: dict[str, Callable[..., Any]] = {
    "ReduceSum": total(),
    "ReduceSumSquare": total(lambda x: x * x),
    "ReduceL1": total(abs),
    "ReduceL2": total(unwrapped_square, "sqrt"),
    "ReduceLogSum": total(after="log"),
    "ReduceLogSumExp": log_sum_exp,
    "ReduceMean": lambda x, _, **where: widened(x).mean(**where),
    "ReduceProd": lambda x, _, **where: widened(x).prod(**where),
    "ReduceMax": functools.partial(extreme, "max"),
    "ReduceMin": functools.partial(extreme, "min"),
}


def reduce(
    reduction: Callable[..., Any],
    x: Any,
    axes: Sequence[int] | None = None,
    *,
    dtype: Type,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Any:
    chosen = axes_of(axes or (() if noop_with_empty_axes else None), x.ndim)
    return reduction(x, dtype, axis=chosen, keepdims=bool(keepdims))


def position(
    name: str, x: Any, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Any:
    searched = namespace(x).flip(x, axis) if select_last_index else x
    found = getattr(searched, name)(axis, keepdims=bool(keepdims))
    return x.shape[axis] - 1 - found if select_last_index else found


for op, reduction in REDUCTIONS.items():
    reducing(op)(functools.partial(reduce, reduction))
reducing("ArgMax")(functools.partial(position, "argmax"))
reducing("ArgMin")(functools.partial(position, "argmin"))


@reducing("GlobalAveragePool")
def global_average_pool(x: Any) -> Any:
    return x.mean(tuple(range(2, x.ndim)), keepdims=True)


@reducing("GlobalMaxPool")
def global_max_pool(x: Any) -> Any:
    return x.max(tuple(range(2, x.ndim)), keepdims=True)


@reducing("CumSum")
def cumulative_sum(x: Any, axis: Any, *, exclusive: int = 0, reverse: int = 0) -> Any:
    xp, axis = namespace(x), axis_of(np.asarray(axis).item(), x.ndim)
    sums = xp.cumsum(xp.flip(x, axis) if reverse else x, axis)
    if exclusive:
        first = xp.zeros_like(sums[along(axis, slice(1))])
        sums = xp.concat((first, sums[along(axis, slice(-1))]), axis=axis)
    return xp.flip(sums, axis) if reverse else sums
