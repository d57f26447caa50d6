"""What the Array API standard lets a program ask about a library."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _core, _dtypes
from ._device import Device, default_dtype, list_devices

if TYPE_CHECKING:
    from ._dtypes import DType
    from ._hints import DeviceLike

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")


class NamespaceInfo:
    def capabilities(self) -> dict[str, bool | int]:
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": _core.MAX_DIMS,
        }

    def default_device(self) -> Device:
        return Device()

    def devices(self) -> list[Device]:
        """Opens every usable one."""
        return [Device(info.index) for info in list_devices() if not info.unusable_reason]

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        return {
            "real floating": default_dtype(Device(device)),
            "complex floating": default_dtype(Device(device), _dtypes.complex128),
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(
        self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """Those of the standard, which has no 16-bit floats, that the device computes in."""
        return {
            name: dtype
            for name, dtype in _dtypes.BY_NAME.items()
            if dtype not in (_dtypes.float16, _dtypes.bfloat16)
            and Device(device).supports(dtype)
            and (kind is None or _dtypes.isdtype(dtype, kind))
        }
