"""Named arrays in safetensors files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _core
from .._device import Device
from .._transfers import device_among, on_device

if TYPE_CHECKING:
    from collections.abc import Mapping
    from os import PathLike

    from .._array import Array
    from .._hints import ArrayLike, DeviceLike

__all__ = ["load", "restore", "save"]


def save(path: str | PathLike[str], arrays: Mapping[str, ArrayLike]) -> None:
    """Writes a safetensors file. It replaces an old one at once, and a failure leaves that."""
    device = device_among(*arrays.values())
    uploaded = {}
    for name, array in arrays.items():
        try:
            uploaded[name] = on_device(array, device)
        except TypeError as error:
            raise TypeError(f'tensor "{name}": {error}') from None
    _core.save_weights(path, uploaded)


def load(path: str | PathLike[str], *, device: DeviceLike = None) -> dict[str, Array]:
    """New arrays of all the tensors in a safetensors file, in their types."""
    return _core.load_weights(Device(device), path)


def restore(path: str | PathLike[str], arrays: Mapping[str, Array]) -> None:
    """Writes a safetensors file's tensors into the arrays of the same names.

    Floating types convert. Each must be there in its shape, or nothing is written. The file may
    hold more.
    """
    _core.restore_weights(path, dict(arrays))
