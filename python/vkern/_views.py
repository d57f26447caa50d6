"""Other shapes over the same memory."""

from __future__ import annotations

import itertools
import operator
from typing import TYPE_CHECKING

import numpy as np

from . import _core
from ._arguments import along, axes_of, axis_of, forbids_copy, integers_of, shortcut
from ._transfers import asarray, on_one_device

if TYPE_CHECKING:
    from ._array import Array
    from ._hints import ArrayLike, Integers

__all__ = [
    "array_split", "atleast_1d", "atleast_2d", "broadcast_arrays", "broadcast_shapes",
    "broadcast_to", "diagonal", "expand_dims", "flip", "matrix_transpose", "moveaxis",
    "permute_dims", "ravel", "reshape", "split", "squeeze", "swapaxes", "transpose", "unstack",
]  # fmt: skip


@shortcut("reshape")
def reshape(x: ArrayLike, /, shape: Integers, *, copy: bool | None = None) -> Array:
    """The same elements in row-major order, as a view if one can be. One length may be -1."""
    x, lengths = asarray(x, copy=None if copy else copy), integers_of(shape)
    view = _core.reshape(_core.copy(x) if copy else x, lengths)
    if view is not None:
        return view
    if forbids_copy(copy):
        raise ValueError(f"no view of this array has shape {lengths}, so a copy is needed")
    return reshape(x, lengths, copy=True)


def ravel(x: ArrayLike, /) -> Array:
    """The elements along one axis: a view if they lie row-major without gaps, and else a copy."""
    flat = reshape(x, -1)
    return flat if flat.strides[0] == flat.dtype.itemsize or flat.size < 2 else _core.copy(flat)


@shortcut("transpose")
def permute_dims(x: ArrayLike, /, axes: Integers | None = None) -> Array:
    """A view whose axis i is axis axes[i]. None reverses the axes."""
    return _core.transpose(asarray(x), None if axes is None else integers_of(axes))


transpose = permute_dims


def swapaxes(x: ArrayLike, /, axis1: int, axis2: int) -> Array:
    """A view in which two axes have changed places."""
    x = asarray(x)
    order = list(range(x.ndim))
    first, second = axis_of(axis1, x.ndim), axis_of(axis2, x.ndim)
    order[first], order[second] = second, first
    return _core.transpose(x, order)


def matrix_transpose(x: ArrayLike, /) -> Array:
    """A view in which the last two axes have changed places."""
    x = asarray(x)
    if x.ndim < 2:
        raise ValueError(f"a matrix needs two axes, and this array has {x.ndim}")
    return swapaxes(x, -1, -2)


def moveaxis(x: ArrayLike, /, source: Integers, destination: Integers) -> Array:
    """A view in which some axes have new places, and the others keep their order."""
    x = asarray(x)
    moved, places = axes_of(source, x.ndim), axes_of(destination, x.ndim)
    if len(moved) != len(places):
        raise ValueError("source and destination must name as many axes")
    order = [axis for axis in range(x.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return _core.transpose(x, order)


def expand_dims(x: ArrayLike, /, axis: Integers = 0) -> Array:
    """A view with axes of length 1 at these places."""
    x = asarray(x)
    ndim = x.ndim + len(integers_of(axis))
    added, lengths = axes_of(axis, ndim), iter(x.shape)
    return reshape(x, tuple(1 if i in added else next(lengths) for i in range(ndim)))


def squeeze(x: ArrayLike, /, axis: Integers | None = None) -> Array:
    """A view without these axes of length 1, or without all of them."""
    x = asarray(x)
    dropped = axes_of(axis, x.ndim)
    if axis is not None and any(x.shape[i] != 1 for i in dropped):
        raise ValueError(f"cannot squeeze axis {axis} out of shape {x.shape}")
    return reshape(x, tuple(n for i, n in enumerate(x.shape) if n != 1 or i not in dropped))


def with_axes(x: ArrayLike, ndim: int) -> Array:
    x = asarray(x)
    return x if x.ndim >= ndim else reshape(x, (1,) * (ndim - x.ndim) + x.shape)


def atleast_1d(x: ArrayLike, /) -> Array:
    """The array, with an axis of length 1 if it has none."""
    return with_axes(x, 1)


def atleast_2d(x: ArrayLike, /) -> Array:
    """The array, with first axes of length 1 if it has fewer than two."""
    return with_axes(x, 2)


def flip(x: ArrayLike, /, axis: Integers | None = None) -> Array:
    """A view that runs backward along these axes, or along all."""
    x = asarray(x)
    flipped = axes_of(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if i in flipped else 1) for i in range(x.ndim))]


def diagonal(x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A view of the elements [i, i + offset] of two axes, which becomes the last axis."""
    x = asarray(x)
    if x.ndim < 2:
        raise ValueError(f"a diagonal needs two axes, and this array has {x.ndim}")
    corner = moveaxis(x, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    length = min(corner.shape[-2:])
    return _core.diagonal(corner[..., :length, :length])


def broadcast_to(x: ArrayLike, /, shape: Integers) -> Array:
    """A read-only view that repeats the elements."""
    return _core.broadcast(asarray(x), integers_of(shape))


def broadcast_shapes(*shapes: Integers) -> tuple[int, ...]:
    """The shape that arrays of these shapes broadcast to."""
    return _core.broadcast_shapes(*map(integers_of, shapes))


def broadcast_arrays(*arrays: ArrayLike) -> list[Array]:
    """Views of one shape."""
    given = on_one_device(*arrays)
    shape = broadcast_shapes(*(x.shape for x in given))
    return [x if x.shape == shape else _core.broadcast(x, shape) for x in given]


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """A view for each position along an axis. A vector's elements are copies, as x[i] is."""
    return tuple(moveaxis(x, operator.index(axis), 0))


def array_split(x: ArrayLike, /, indices_or_sections: Integers, axis: int = 0) -> list[Array]:
    """Views between these positions along an axis, or so many of nearly one length."""
    x = asarray(x)
    axis = axis_of(axis, x.ndim)
    cuts = integers_of(indices_or_sections)
    if np.ndim(indices_or_sections) == 0:  # type: ignore[arg-type]
        if cuts[0] <= 0:
            raise ValueError(f"the number of sections must be positive, and is {cuts[0]}")
        length, longer = divmod(x.shape[axis], cuts[0])
        cuts = tuple(i * length + min(i, longer) for i in range(1, cuts[0]))
    return [x[along(axis, slice(*ends))] for ends in itertools.pairwise((0, *cuts, None))]


def split(x: ArrayLike, /, indices_or_sections: Integers, axis: int = 0) -> list[Array]:
    """As array_split, where sections must have one length."""
    parts = array_split(x, indices_or_sections, axis)
    if np.ndim(indices_or_sections) == 0 and parts[0].shape != parts[-1].shape:  # type: ignore[arg-type]
        raise ValueError(f"the axis does not split into {indices_or_sections} equal sections")
    return parts
