"""vulkpy's arrays lie in memory that the host and the GPU share. This gives the same effect."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .._array import Array


class Mirrored:
    """An array on a device, with a copy on the host from the time that one is asked for.

    Writes to a NumPy view cannot be seen. So while the program holds one, the copy is uploaded
    before each use on the device, and downloaded after each change there.
    """

    def __init__(self, elements: Array) -> None:
        self._elements = elements
        self._host: NDArray[Any] | None = None
        self._loan: weakref.ref[NDArray[Any]] | None = None
        self._host_may_differ = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self._elements.shape

    @property
    def is_on_host(self) -> bool:
        return self._host is not None

    def reshape(self, shape: tuple[int, ...]) -> None:
        self._elements = self._elements.reshape(shape)

    def _lent(self) -> NDArray[Any] | None:
        return self._loan() if self._loan else None

    def _flat_copy(self) -> NDArray[Any]:
        if self._host is None:
            self._host = np.asarray(self._elements).reshape(-1)
        return self._host

    def peek(self) -> NDArray[Any]:
        """The host's copy, for a caller that neither keeps nor changes it."""
        return self._flat_copy().reshape(self.shape)

    def lend(self) -> NDArray[Any]:
        """A view of the host's copy that anyone may keep and change."""
        if (lent := self._lent()) is None:
            # NumPy traces a view's base no further than a memoryview, so all views keep this alive.
            lent = np.asarray(self._flat_copy().data)
            self._loan = weakref.ref(lent)
        self._host_may_differ = True
        return lent.reshape(self.shape)

    def on_device(self) -> Array:
        """The current elements. Whoever writes to them calls `note_write` afterwards."""
        if self._host_may_differ:
            is_still_lent = self._lent() is not None
            _core.upload(self._elements, self._flat_copy().data)
            self._host_may_differ = is_still_lent
        return self._elements

    def note_write(self) -> None:
        if (lent := self._lent()) is None:
            self._host, self._host_may_differ = None, False
        else:
            _core.download(self._elements, lent.data)
