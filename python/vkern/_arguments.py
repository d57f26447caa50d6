"""Reading shapes and axes, and the functions that the extension runs by itself in plain cases."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeGuard, TypeVar, cast

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from . import _core

if TYPE_CHECKING:
    from ._array import Array
    from ._hints import Integers

Function = TypeVar("Function", bound=Callable[..., Any])


def shortcut(kind: str, detail: str | bool = False) -> Callable[[Function], Function]:
    """Lets the plain cases of a function run without a Python frame: see core/shortcuts.c."""

    def wrap(general: Function) -> Function:
        wrapped = _core.Shortcut(general, kind, detail)
        return cast(Function, functools.update_wrapper(wrapped, general))

    return wrap


def is_array(value: object) -> TypeGuard[Array]:
    return isinstance(value, _core.ArrayBase)


def forbids_copy(copy: bool | None) -> bool:
    """NumPy's False and 0 do too."""
    return copy is not None and not copy


def integers_of(value: Integers) -> tuple[int, ...]:
    given: Any = value
    is_several = isinstance(given, tuple | list | range) or getattr(given, "ndim", 0) > 0
    return tuple(map(operator.index, given)) if is_several else (operator.index(given),)


def axis_of(axis: int, ndim: int) -> int:
    return int(normalize_axis_index(operator.index(axis), ndim))


def axes_of(axes: Integers | None, ndim: int) -> tuple[int, ...]:
    """Distinct axes, counted from 0. None stands for all."""
    return tuple(range(ndim) if axes is None else normalize_axis_tuple(integers_of(axes), ndim))


def along(axis: int, index: int | slice | Array) -> tuple[Any, ...]:
    """The key that applies an index to one axis. With an integer too, it gives a view."""
    return (*[slice(None)] * axis, index, ...)
