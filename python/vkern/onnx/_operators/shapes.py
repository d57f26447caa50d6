"""Operators that tell shapes, or make, view and rearrange tensors. All take NumPy's arrays too."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from vkern import Array, nn
from vkern._arguments import along, axes_of, axis_of

from .._tensors import namespace
from .registry import operator

rearranging = functools.partial(operator, takes_numpy=True, operands=1)
Integers = Sequence[int]


@rearranging("Shape", reads_only_shape=True)
def shape_of(x: Any, *, start: int = 0, end: int | None = None) -> Any:
    return np.array(x.shape[start:end], np.int64)


@rearranging("Size", reads_only_shape=True)
def size_of(x: Any) -> Any:
    return x.size


@rearranging("ConstantOfShape", operands=0)
def constant_of_shape(shape: Integers, *, value: Any = None) -> Any:
    return np.broadcast_to(np.float32(0) if value is None else value.reshape(()), shape)


@rearranging("Range", operands=0)
def arange(start: float, limit: float, delta: float, *, stash_type: int = 1) -> Any:
    """Counts in 64 bits, which is at least what `stash_type` can ask for."""
    if delta == 0:
        raise ValueError("a range's delta cannot be 0")
    if isinstance(delta, int):  # NumPy would count the steps in floats.
        return start + delta * np.arange(len(range(int(start), int(limit), delta)))
    return np.arange(start, limit, delta)


@rearranging("Reshape")
def reshape(x: Any, shape: Integers, *, allowzero: int = 0) -> Any:
    if not allowzero and 0 in shape:
        if 0 in shape[x.ndim :]:
            raise ValueError(f"shape {shape} copies a length that shape {x.shape} does not have")
        shape = [length or x.shape[axis] for axis, length in enumerate(shape)]
    return x.reshape(tuple(shape))


@rearranging("Flatten")
def flatten(x: Any, *, axis: int = 1) -> Any:
    if abs(axis) > x.ndim:
        raise np.exceptions.AxisError(axis, x.ndim)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@rearranging("Squeeze")
def squeeze(x: Any, axes: Integers | None = None) -> Any:
    return x.squeeze(tuple(axes) if axes else None)


@rearranging("Unsqueeze")
def unsqueeze(x: Any, axes: Integers) -> Any:
    return namespace(x).expand_dims(x, axes)


@rearranging("Transpose")
def transpose(x: Any, *, perm: Integers | None = None) -> Any:
    return x.transpose(perm)


@rearranging("Expand")
def expand(x: Any, shape: Integers) -> Any:
    return namespace(x).broadcast_to(x, namespace(x).broadcast_shapes(x.shape, shape))


@rearranging("Tile")
def tile(x: Any, repeats: Integers) -> Any:
    if len(repeats) != x.ndim:
        raise ValueError(f"repeats {repeats} must have a number for each axis of shape {x.shape}")
    return namespace(x).tile(x, repeats)


@rearranging("Slice")
def slice_of(
    x: Any,
    starts: Integers,
    ends: Integers,
    axes: Integers | None = None,
    steps: Integers | None = None,
) -> Any:
    key = [slice(None)] * x.ndim
    chosen = axes_of(axes or range(len(starts)), x.ndim)
    for axis, start, end, step in zip(chosen, starts, ends, steps or [1] * len(ends), strict=True):
        # Going backward from before the first element, Python takes nothing and ONNX that one.
        key[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[(*key, ...)]


@rearranging("Split")
def split(
    x: Any, split: Integers | None = None, *, outputs: int, axis: int = 0, num_outputs: int = 0
) -> tuple[Any, ...]:
    axis = axis_of(axis, x.ndim)
    length = x.shape[axis]
    if not split:
        # Only num_outputs allows a shorter last part.
        each = -(-length // num_outputs) if num_outputs else length // outputs
        split = [each] * (outputs - 1) + [length - each * (outputs - 1) if num_outputs else each]
    if len(split) != outputs or sum(split) != length or min(split) < 0:
        raise ValueError(f"cannot split a length of {length} into {outputs} parts of {split}")
    bounds = itertools.pairwise(itertools.accumulate(split, initial=0))
    return tuple(x[along(axis, slice(*ends))] for ends in bounds)


@rearranging("Concat", operands=None)
def concat(*parts: Any, axis: int) -> Any:
    return namespace(*parts).concat(parts, axis=axis)


@rearranging("Gather", operands=2)
def gather(x: Any, indices: Any, *, axis: int = 0) -> Any:
    return x.take(indices, axis)


@rearranging("GatherElements", operands=2)
def gather_elements(x: Any, indices: Any, *, axis: int = 0) -> Any:
    key = [slice(length) for length in indices.shape]
    key[axis_of(axis, x.ndim)] = slice(None)
    return namespace(x).take_along_axis(x[tuple(key)], indices, axis)


@rearranging("Trilu")
def triangle(x: Any, k: int | None = None, *, upper: int = 1) -> Any:
    return (namespace(x).triu if upper else namespace(x).tril)(x, k or 0)


@rearranging("Pad")
def pad(
    x: Any,
    pads: Integers,
    value: Any = None,
    axes: Integers | None = None,
    *,
    mode: Any = "constant",
) -> Any:
    if mode not in ("constant", "reflect", "edge", "wrap"):
        raise ValueError(f"mode is {mode!r}, and must be 'constant', 'reflect', 'edge' or 'wrap'")
    chosen = axes_of(axes, x.ndim)
    if len(pads) != 2 * len(chosen):
        raise ValueError(f"pads {pads} must have two numbers for each of {len(chosen)} axes")
    widths = [(0, 0)] * x.ndim
    for axis, before, after in zip(chosen, pads, pads[len(chosen) :], strict=False):
        if (length := x.shape[axis] + before + after) < 0:
            raise ValueError(f"pads {pads} take more away than axis {axis} has")
        x = x[along(axis, slice(max(-before, 0), min(after, 0) or None))]
        added = length - x.shape[axis]
        widths[axis] = (first := min(max(before, 0), added)), added - first
    filling = np.asarray(("" if x.dtype.kind == "O" else False) if value is None else value).item()
    if isinstance(x, Array):
        return nn.pad(x, widths, mode, value=filling)
    if not x.ndim or mode != "constant":
        return np.pad(x, widths, mode) if x.ndim else x
    return np.pad(x, widths, constant_values=np.asarray(filling, x.dtype))
