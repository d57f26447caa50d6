"""Between the host and a device: NumPy's arrays, Python's sequences and DLPack."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _dtypes
from ._arguments import forbids_copy, is_array, shortcut
from ._device import Device, default_dtype
from ._dtypes import bfloat16, float32
from ._host import host_array, refuse_masked

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._array import Array
    from ._dtypes import DType
    from ._hints import ArrayLike, DeviceLike, DTypeLike

__all__ = ["array", "asarray", "asnumpy", "astype", "copy", "from_dlpack"]

DLPACK_HOST = (1, 0)
PYTHON_DATA = (bool, int, float, complex, list, tuple, range)


def upload_bits(host: NDArray[Any], dtype: DType, device: Device) -> Array:
    if host.flags.c_contiguous:
        return _core.from_host(device, dtype, host.shape, host.data)
    made = _core.create(device, dtype, host.shape)  # One that is too large is refused uncopied.
    _core.upload(made, np.ascontiguousarray(host).data)
    return made


def download_bits(x: Array) -> NDArray[Any]:
    host = np.empty(x.shape, x.dtype._stored)
    _core.download(x, host.data)
    return host


def refuse_if_followed(x: Array) -> None:
    """For a conversion that the program may not have meant, and that would cut a gradient."""
    if _core.tape_follows(x):
        raise TypeError(
            "an array that a tape follows cannot leave its device by itself, since its gradient "
            "would be lost; for a constant, use item(), asnumpy or nn.stop_gradient"
        )


def upload(data: object, dtype: DType | None, device: Device) -> Array:
    host = host_array(data, None if dtype is None or dtype is bfloat16 else dtype.dtype)
    if dtype is None:
        dtype = _dtypes.dtype(host.dtype)
        dtype = default_dtype(device, dtype) if type(data) in PYTHON_DATA else dtype
    if dtype is not bfloat16:
        return upload_bits(host.astype(dtype.dtype, copy=False), dtype, device)
    if host.dtype.name == dtype.name:  # as the package ml_dtypes makes it
        return upload_bits(host.view(dtype._stored), dtype, device)
    exact = float32 if np.can_cast(host.dtype, np.float32) else default_dtype(device)
    return _core.cast(upload(host, exact, device), dtype)


def asnumpy(x: ArrayLike, /) -> NDArray[Any]:
    """A copy on the host, for which it waits. NumPy lacks bfloat16, so that gives float32."""
    if not is_array(x):
        return host_array(x)
    return download_bits(_core.cast(x, float32) if x.dtype is bfloat16 else x)


def asarray(
    obj: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> Array:
    """An array of anything that NumPy takes. One that already fits is returned unless `copy`.

    A masked array that hides any element is refused.
    """
    wanted = None if dtype is None else _dtypes.dtype(dtype)
    if not is_array(obj):
        if forbids_copy(copy):
            raise ValueError("data cannot reach a device without a copy")
        return upload(obj, wanted, Device(device))
    moves = device is not None and Device(device) is not obj.device
    changes = wanted is not None and wanted is not obj.dtype
    if forbids_copy(copy) and (moves or changes):
        raise ValueError("another type or device needs a copy")
    if moves:
        refuse_if_followed(obj)
    result = upload_bits(download_bits(obj), obj.dtype, Device(device)) if moves else obj
    if changes or (copy and not moves):
        return _core.cast(result, wanted or obj.dtype)
    return result


def array(
    obj: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = True,
) -> Array:
    """As asarray, but it copies by default."""
    return asarray(obj, dtype, device=device, copy=copy)


@shortcut("astype")
def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> Array:
    """The elements in another type. Floats become integers toward zero, and saturate."""
    return asarray(x, _dtypes.dtype(dtype), device=device, copy=True if copy else None)


def copy(x: ArrayLike, /) -> Array:
    """A row-major copy."""
    return _core.copy(x) if is_array(x) else asarray(x)


def on_device(value: ArrayLike, device: Device | None, dtype: DType | None = None) -> Array:
    """Uploads what is on the host. An array never changes its device by itself."""
    return asarray(value, dtype, device=None if is_array(value) else device)


def device_among(*values: object) -> Device:
    return next((value.device for value in values if is_array(value)), None) or Device()


def on_one_device(*values: ArrayLike) -> tuple[Array, ...]:
    device = device_among(*values)
    return tuple(on_device(value, device) for value in values)


class Capsule:
    """Hands NumPy a capsule that has been asked for already."""

    def __init__(self, capsule: object) -> None:
        self.capsule = capsule

    def __dlpack__(self, **_: object) -> Any:
        return self.capsule


def from_dlpack(x: object, /, *, device: DeviceLike = None, copy: bool | None = None) -> Array:
    """A copy of another library's array, by way of the host."""
    if is_array(x):
        return asarray(x, device=device, copy=copy)
    refuse_masked(x)
    source: Any = x
    is_on_host = source.__dlpack_device__()[0] == DLPACK_HOST[0]
    if forbids_copy(copy):
        raise BufferError("data cannot reach a device without a copy")
    try:
        capsule = source.__dlpack__(
            max_version=(1, 0), dl_device=None if is_on_host else DLPACK_HOST
        )
    except TypeError:  # The library is older than those keywords.
        capsule = source.__dlpack__()
    is_bfloat16 = _core.disguise_bfloat16(capsule)
    host = np.from_dlpack(Capsule(capsule))
    return upload_bits(host, bfloat16 if is_bfloat16 else _dtypes.dtype(host.dtype), Device(device))


def to_dlpack(x: Array, max_version: tuple[int, int] | None) -> object:
    refuse_if_followed(x)
    host = download_bits(x)
    is_versioned = max_version is not None and np.lib.NumpyVersion(np.__version__) >= "2.1.0"
    capsule = host.__dlpack__(max_version=max_version) if is_versioned else host.__dlpack__()
    if x.dtype is bfloat16:
        _core.reveal_bfloat16(capsule)
    _core.mark_copied(capsule)
    return capsule
