"""Named arrays in safetensors files."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _core
from .._device import Device
from .._transfers import device_among, on_device
from ._quantized import Quantized

if TYPE_CHECKING:
    from collections.abc import Mapping
    from os import PathLike

    from .._array import Array
    from .._hints import ArrayLike, DeviceLike

__all__ = ["load", "restore", "save"]


def flattened(weights: Mapping[str, Any]) -> dict[str, Any]:
    """With each quantized weight as its arrays."""
    found: dict[str, Any] = {}
    for name, each in weights.items():
        parts = each.arrays(name) if isinstance(each, Quantized) else {name: each}
        if repeated := parts.keys() & found.keys():
            raise ValueError(f"{min(repeated)!r} names an array, and a part of a quantized weight")
        found |= parts
    return found


def save(path: str | PathLike[str], arrays: Mapping[str, ArrayLike | Quantized]) -> None:
    """Writes a safetensors file. It replaces an old one at once, and a failure leaves that."""
    plain = flattened(arrays)
    device = device_among(*plain.values())
    uploaded = {}
    for name, array in plain.items():
        try:
            uploaded[name] = on_device(array, device)
        except TypeError as error:
            raise TypeError(f'tensor "{name}": {error}') from None
    _core.save_weights(path, uploaded)


def load(path: str | PathLike[str], *, device: DeviceLike = None) -> dict[str, Any]:
    """New arrays of all the tensors in a safetensors file, in their types.

    The three tensors of a quantized weight give one `Quantized`.
    """
    found: dict[str, Any] = _core.load_weights(Device(device), path)
    for name in [name.removesuffix(".codes") for name in found if name.endswith(".codes")]:
        template = found.get(f"{name}.template")
        if template is not None and template.size == 0 and name not in found:
            parts = [f"{name}.{ending}" for ending in ("codes", "scales", "template")]
            found[name] = Quantized.from_arrays(
                {n: found.pop(n) for n in parts if n in found}, name
            )
    return found


def restore(path: str | PathLike[str], arrays: Mapping[str, Array | Quantized]) -> None:
    """Writes a safetensors file's tensors into the arrays of the same names.

    Floating types convert. Each must be there in its shape, or nothing is written. An array with
    several names needs only one of them. The file may hold more.
    """
    _core.restore_weights(path, flattened(arrays))
