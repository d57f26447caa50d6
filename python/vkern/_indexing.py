"""Indexing by arrays of integers and by masks. The extension does the other kinds by itself."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _dtypes
from ._arguments import along, axis_of, is_array
from ._device import chosen_dtype
from ._host import host_array
from ._operands import assign, deliver, values_for
from ._transfers import asarray, device_among, on_device
from ._views import moveaxis, reshape

if TYPE_CHECKING:
    from ._array import Array
    from ._device import Device
    from ._hints import ArrayLike, DTypeLike, Key

__all__ = [
    "argwhere", "flatnonzero", "nonzero", "one_hot", "put_along_axis", "scatter_add", "take",
    "take_along_axis",
]  # fmt: skip

ALL = slice(None)


def index_array(value: object) -> Any:
    """An array of integers or a mask, on the host or the device where it is."""
    found: Any = value if is_array(value) else host_array(value)
    if found.size == 0 and isinstance(value, list | tuple | range):
        return found.astype(np.int64)
    if found.dtype.kind not in "biu":
        raise IndexError(
            "only integers, slices, an ellipsis, None and arrays of integers or bools are indices"
        )
    return found


def checked_indices(indices: Any, length: int, device: Device) -> Array:
    """Indices from the host are checked at once. The GPU checks the others as it uses them."""
    if is_array(indices):
        return indices
    for index in (int(indices.min()), int(indices.max())) if indices.size else ():
        if not -length <= index < length:
            raise IndexError(f"index {index} is out of bounds for an axis of length {length}")
    return asarray(indices, _dtypes.int64, device=device)


def integer_indices(value: ArrayLike, length: int, device: Device) -> Array:
    found = value if is_array(value) else host_array(value)
    if found.size and found.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, and have type {found.dtype}")
    return checked_indices(found, length, device)


def read_key(key: Key) -> list[Any]:
    def read(item: Any) -> Any:
        if item is None or item is ... or isinstance(item, slice):
            return item
        is_integer = hasattr(item, "__index__") and not hasattr(item, "__len__")
        return (
            operator.index(item)
            if is_integer and not isinstance(item, bool | np.bool_)
            else index_array(item)
        )

    return [read(item) for item in (key if isinstance(key, tuple) else (key,))]


def is_advanced(item: object) -> bool:
    return is_array(item) or isinstance(item, np.ndarray)


def is_mask(item: Any) -> bool:
    return is_advanced(item) and item.dtype.kind == "b"


def axes_taken(item: Any) -> int:
    return 0 if item is None or item is ... else item.ndim if is_mask(item) else 1


@dataclass
class Selection:
    """The view that a key's slices and integers leave, with the axes that its arrays index side by
    side from `place` on. That is also where NumPy puts the arrays' own axes in the result."""

    view: Array
    arrays: list[Any]
    place: int

    def lone_mask(self) -> Array | None:
        if len(self.arrays) > 1 or not is_mask(self.arrays[0]):
            return None
        return on_device(self.arrays[0], self.view.device)

    def flat_indices(self) -> tuple[Array, tuple[int, ...]]:
        """One array of indices, and the view's shape with the indexed axes merged for it."""
        device, shape = self.view.device, self.view.shape
        given: list[Any] = []
        for item in self.arrays:
            given += nonzero(on_device(item, device)) if is_mask(item) else [item]
        end = self.place + len(given)
        lengths = shape[self.place : end]
        try:
            is_empty = 0 in _core.broadcast_shapes(*(item.shape for item in given))
        except ValueError:
            shapes = ", ".join(str(item.shape) for item in given)
            raise IndexError(f"indices of shapes {shapes} do not broadcast together") from None
        indices = tuple(
            on_device(item, device, _dtypes.int64) if is_empty else checked_indices(item, n, device)
            for item, n in zip(given, lengths, strict=True)
        )
        flat = indices[0] if len(indices) == 1 else _core.ravel_indices(indices, lengths)
        return flat, (*shape[: self.place], math.prod(lengths), *shape[end:])


def select(x: Array, items: list[Any]) -> Selection:
    passed_over = x.ndim - sum(map(axes_taken, items))
    basic: list[Any] = []
    axes: list[int] = []
    arrays, places = [], []
    axis = 0
    for item in items:
        if is_advanced(item) or type(item) is int:
            places.append(axis)
        if not is_advanced(item):
            basic.append(item)
            axis += passed_over if item is ... else type(item) is not int
            continue
        # A mask without axes indexes a new one.
        taken: list[Any] = [ALL] * axes_taken(item) or [None]
        arrays.append(item if axes_taken(item) else item.reshape(1))
        basic += taken
        axes += range(axis, axis + len(taken))
        axis += len(taken)
    view = _core.view(x, tuple(basic))

    lengths = iter(view.shape[axis] for axis in axes)
    for item in arrays:
        indexed = tuple(next(lengths) for _ in range(axes_taken(item)))
        if is_mask(item) and item.shape != indexed:
            raise IndexError(f"a mask of shape {item.shape} does not match axes of shape {indexed}")
    spots = [i for i, item in enumerate(items) if is_advanced(item) or type(item) is int]
    place = places[0] if spots[-1] - spots[0] == len(spots) - 1 else 0
    return Selection(moveaxis(view, axes, range(place, place + len(axes))), arrays, place)


def read(x: Array, key: Key) -> Array:
    items = read_key(key)
    if not any(map(is_advanced, items)):
        return x[tuple(items)]
    chosen = select(x, items)
    mask = chosen.lone_mask()
    if mask is not None and chosen.place == 0:
        return _core.mask_read(chosen.view, mask)
    indices, merged = chosen.flat_indices()
    return _core.gather(reshape(chosen.view, merged), indices, chosen.place, False)


def scatter(chosen: Selection, value: ArrayLike, *, adds: bool) -> None:
    view = chosen.view
    indices, merged = chosen.flat_indices()
    values = values_for(value, view.dtype, view.device, len(merged) - 1 + indices.ndim)
    in_place = _core.reshape(view, merged)
    target = reshape(view, merged) if in_place is None else in_place
    _core.scatter(target, indices, values, chosen.place, adds)
    if in_place is None:
        _core.assign(view, reshape(target, view.shape))


def write(x: Array, key: Key, value: ArrayLike) -> None:
    items = read_key(key)
    if not any(map(is_advanced, items)):
        assign(_core.view(x, tuple(items)), value)
        return
    chosen = select(x, items)
    mask = chosen.lone_mask()
    if mask is None or chosen.place > 0:
        scatter(chosen, value, adds=False)
    else:
        values = values_for(value, x.dtype, x.device, chosen.view.ndim - mask.ndim + 1)
        _core.mask_write(chosen.view, mask, values)


def add_at(x: Array, key: Key, values: ArrayLike, /) -> None:
    """x[key] += values, where an element that is named twice gets both. Values take x's type."""
    items = read_key(key)
    if any(map(is_advanced, items)):
        scatter(select(x, items), values, adds=True)
    else:
        view = _core.view(x, tuple(items))
        _core.map("add", view, view, values_for(values, x.dtype, x.device, view.ndim))


def scatter_add(x: Array, indices: ArrayLike, values: ArrayLike, /, axis: int = 0) -> None:
    """Adds values to x where take(x, indices, axis) would read, as often as an index occurs."""
    axis = axis_of(axis, x.ndim)
    add_at(x, along(axis, integer_indices(indices, x.shape[axis], x.device)), values)


def gather(x: ArrayLike, indices: ArrayLike, axis: int | None, *, is_along: bool) -> Array:
    x = on_device(x, device_among(x, indices))
    x, axis = (reshape(x, -1), 0) if axis is None else (x, axis_of(axis, x.ndim))
    return _core.gather(x, integer_indices(indices, x.shape[axis], x.device), axis, is_along)


def take(
    x: ArrayLike, indices: ArrayLike, /, axis: int | None = None, out: Array | None = None
) -> Array:
    """The elements at these positions along an axis, or else of the flattened array."""
    if take_rows := getattr(x, "_take_rows", None):  # of quantized weights
        return deliver(take_rows(indices, axis), out, broadcasts=False)
    return deliver(gather(x, indices, axis, is_along=False), out, broadcasts=False)


def take_along_axis(x: ArrayLike, indices: ArrayLike, /, axis: int | None = -1) -> Array:
    """As take, with indices of their own for each position of the other axes."""
    return gather(x, indices, axis, is_along=True)


def put_along_axis(x: Array, indices: ArrayLike, values: ArrayLike, /, axis: int) -> None:
    """Assigns where take_along_axis would read."""
    axis = axis_of(axis, x.ndim)
    chosen = integer_indices(indices, x.shape[axis], x.device)
    if chosen.ndim != x.ndim:
        raise ValueError(f"indices has {chosen.ndim} axes, and the array has {x.ndim}")
    key = [
        reshape(_core.arange(x.device, _dtypes.int64, (n,), 0, 1), (n,) + (1,) * (x.ndim - 1 - i))
        for i, n in enumerate(x.shape)
    ]
    key[axis] = chosen
    write(x, tuple(key), values)


def one_hot(indices: ArrayLike, /, num_classes: int, *, dtype: DTypeLike | None = None) -> Array:
    """Adds a last axis of length num_classes, which is 1 at the index and 0 elsewhere."""
    if num_classes < 0:
        raise ValueError(f"num_classes cannot be negative, and is {num_classes}")
    device = device_among(indices)
    chosen = integer_indices(indices, num_classes, device)
    return _core.one_hot(chosen, num_classes, chosen_dtype(dtype, device))


def nonzero(x: ArrayLike, /) -> tuple[Array, ...]:
    """For each axis, the coordinates of the elements that are not zero. It waits."""
    x = asarray(x)
    if x.ndim == 0:
        raise ValueError("nonzero needs an array that has axes")
    return tuple(_core.nonzero(x))


def argwhere(x: ArrayLike, /) -> Array:
    """A row of coordinates for each element that is not zero. It waits."""
    return _core.nonzero(asarray(x)).T


def flatnonzero(x: ArrayLike, /) -> Array:
    """The positions in the flattened array of what is not zero. It waits."""
    return nonzero(reshape(x, -1))[0]
