"""Choosing a GPU."""

from __future__ import annotations

import atexit
import operator
import os
import sys
from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from . import _core, _dtypes

if TYPE_CHECKING:
    from ._dtypes import DType
    from ._hints import DeviceLike, DTypeLike

__all__ = ["Device", "DeviceInfo", "MemoryInfo", "list_devices"]

DEFAULT_GPU = -1
PRECISIONS = ("full", "split")  # as in vkern_precision
WITHOUT_64_BITS = {_dtypes.float64: _dtypes.float32, _dtypes.complex128: _dtypes.complex64}


class DeviceInfo(NamedTuple):
    index: int  # type: ignore[assignment]
    name: str
    kind: str
    driver: str
    uuid: str
    unusable_reason: str
    memory_bytes: int
    max_array_bytes: int


class MemoryInfo(NamedTuple):
    """Bytes in live arrays, bytes taken from the driver, the most that will be taken, and the most
    that has been since the last trim."""

    used_bytes: int
    reserved_bytes: int
    limit_bytes: int
    peak_bytes: int


class Device(_core.DeviceBase):
    """A GPU, by its index, part of its name or its UUID. With none, $VKERN_GPU or else the best.

    Each GPU has one Device, which stays open until Python ends.
    """

    __slots__ = ()

    def __new__(cls, gpu: DeviceLike = None, /) -> Device:
        _core.check_process()
        if isinstance(gpu, Device):
            return gpu
        if gpu is not None and not isinstance(gpu, str) and (gpu := operator.index(gpu)) < 0:
            raise ValueError(f"a device's index cannot be negative, and this is {gpu}")
        if gpu not in opened:
            is_index = isinstance(gpu, int)
            index, name = (gpu, None) if is_index else (DEFAULT_GPU, gpu)
            opened[gpu] = Device._open(index, name)  # type: ignore[arg-type]
        return opened[gpu]

    @property
    def info(self) -> DeviceInfo:
        return DeviceInfo(*self._info())

    @property
    def index(self) -> int:
        return self.info.index

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def precision(self) -> str:
        """With "split", matrix units may compute products, convolutions and attention of float32
        by parts. It starts as "full", or as $VKERN_PRECISION."""
        return PRECISIONS[self._get_precision()]

    @precision.setter
    def precision(self, name: str) -> None:
        self._set_precision(precision_code(name))

    def memory(self) -> MemoryInfo:
        """What vkern holds of the device's memory."""
        return MemoryInfo(*self._memory())

    def reload_profile(self) -> None:
        """Reads what vktune has stored since."""
        try:
            super().reload_profile()
        finally:
            profile_loads[self] += 1

    def supports(self, dtype: DTypeLike, /) -> bool:
        """Whether the device computes in this type. Any device stores and copies any type."""
        return self._supports(_dtypes.dtype(dtype))

    def __repr__(self) -> str:
        return f"<vkern.Device {self.index}: {self.name}>"

    def __reduce__(self) -> tuple[type[Device], tuple[int]]:
        return Device, (self.index,)


opened: dict[int | str | None, Device] = {}
profile_loads: Counter[Device] = Counter()  # A recording keeps the variants that it was made with.


def precision_code(name: str) -> int:
    if name not in PRECISIONS:
        raise ValueError(f"precision is {name!r}, and must be 'full' or 'split'")
    return PRECISIONS.index(name)


def list_devices() -> list[DeviceInfo]:
    """All that Vulkan finds, usable or not. It opens none."""
    return [DeviceInfo(*fields) for fields in _core.describe_devices()]


def default_dtype(device: Device, usual: DType = _dtypes.float64) -> DType:
    """NumPy's default type, unless the device cannot compute in it."""
    return usual if device._supports(usual) else WITHOUT_64_BITS[usual]


def chosen_dtype(dtype: DTypeLike | None, device: Device, usual: DType = _dtypes.float64) -> DType:
    return default_dtype(device, usual) if dtype is None else _dtypes.dtype(dtype)


@atexit.register
def skip_waiting_after_ctrl_c() -> None:
    is_interactive = hasattr(sys, "ps1")
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not is_interactive:
        _core.note_interruption()


os.register_at_fork(after_in_child=_core.note_fork)
