"""vulkpy's handle on a device."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

from .._device import Device

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ._base import BaseArray


class GPU:
    """The device with this index in vkern.list_devices(). `priority` has no effect."""

    __module__ = "vkern.vulkpy"

    def __init__(self, idx: int = 0, priority: float = 0.0) -> None:
        self._device = Device(operator.index(idx))

    def wait(self) -> None:
        """Returns when all work on the device has ended."""
        self._device.wait()

    def flush(self, arrays: Iterable[BaseArray]) -> None:
        """Flushes each array."""
        for array in arrays:
            array.flush()

    def __eq__(self, other: object) -> bool:
        return self._device is other._device if isinstance(other, GPU) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._device)

    def __reduce__(self) -> tuple[type[GPU], tuple[int]]:
        return GPU, (self._device.index,)
