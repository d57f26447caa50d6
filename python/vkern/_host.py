"""The one way in for data from the host. It refuses what numpy.asarray would read only in part."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

# Sequences that cannot hold an array.
FLAT = (str, bytes, range, memoryview)

# While a thread records a step, this is told of its data from the host and its seeded generators.
LISTENER: ContextVar[Callable[[object], None] | None] = ContextVar("listener", default=None)


def refuse_masked(data: object) -> None:
    """Raises if it is or holds a masked array that hides an element."""
    for _ in range(_core.MAX_DIMS + 1):
        if not (leaves := _core.leaves_but_numbers(data)):
            return
        kinds = set(map(type, leaves)) - {np.ndarray}
        arrays = {kind for kind in kinds if issubclass(kind, np.ndarray)}
        if arrays and any(np.ma.is_masked(each) for each in leaves if type(each) in arrays):
            raise TypeError(
                "a masked array's hidden elements would count as data, since vkern has no masks; "
                "pass its filled(value) or its compressed()"
            )
        nested = {kind for kind in kinds if issubclass(kind, Sequence) and kind not in FLAT}
        data = [list(each) for each in leaves if type(each) in nested] if nested else ()


def host_array(data: object, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """numpy.asarray, in this machine's byte order."""
    if listener := LISTENER.get():
        listener(data)
    if type(data) is not np.ndarray:
        refuse_masked(data)
    host = np.asanyarray(data, dtype)
    if type(host) is not np.ndarray:  # An object's __array__ may give a masked array too.
        refuse_masked(host)
        host = np.asarray(host)
    return host if host.dtype.isnative else host.astype(host.dtype.newbyteorder("="))


def refuse_own_arithmetic(operand: object, *, is_star: bool = False) -> None:
    """NumPy would leave an operator or a ufunc to such a subclass, as to one that has units."""
    kind = type(operand)
    if kind is np.ndarray or not issubclass(kind, np.ndarray):
        return
    if kind.__array_ufunc__ is not np.ndarray.__array_ufunc__ or (
        is_star and issubclass(kind, np.matrix)
    ):
        raise TypeError(
            f"{kind.__module__}.{kind.__name__} gives this operation a meaning of its own, which "
            "vkern would drop; to use only its elements, pass numpy.asarray of it"
        )
