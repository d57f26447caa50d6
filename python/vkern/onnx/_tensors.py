"""Where tensors of ONNX's types live: on the device or on the host."""

from __future__ import annotations

from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
import onnx
from numpy.typing import NDArray

import vkern
from vkern import Array, Device, DType
from vkern._dtypes import BY_NUMPY

# NumPy's types name ONNX's, with ml_dtypes' for those that NumPy lacks.
Type: TypeAlias = np.dtype[Any]
Tensor: TypeAlias = Array | NDArray[Any]
Values = TypeVar("Values", bound=Tensor)

# Constants of up to so many elements stay on the host, since they may be shapes or axes.
SMALL = 32


def type_of(code: int) -> Type:
    if code not in onnx.helper.get_all_tensor_dtypes():
        raise ValueError(f"{code} is not the number of a type of ONNX")
    dtype: Type = onnx.helper.tensor_dtype_to_np_dtype(code)
    return dtype


# A type that has no carrier is computed on the host.
CARRIERS: dict[Type, DType] = {
    **BY_NUMPY,
    type_of(onnx.TensorProto.BFLOAT16): vkern.bfloat16,
}


def is_floating(dtype: Type) -> bool:
    return dtype in CARRIERS and CARRIERS[dtype].kind == "f"


def is_small(value: Tensor) -> bool:
    return isinstance(value, np.ndarray) and value.size <= SMALL


def to_host(value: Tensor, dtype: Type) -> NDArray[Any]:
    return np.asarray(value).astype(dtype, copy=False)


def to_device(value: Tensor, device: Device) -> Array:
    """Of a tensor that is broadcast, only the distinct elements travel."""
    if isinstance(value, Array):
        return value
    distinct = value[(*(slice(None if stride else 1) for stride in value.strides), ...)]
    sent = vkern.asarray(distinct, device=device)
    return sent if sent.shape == value.shape else vkern.broadcast_to(sent, value.shape)


def conform(result: Array, dtype: Type) -> Array:
    return result.astype(CARRIERS[dtype], copy=False)


def widened(x: Values) -> Values:
    """16-bit floats as float32, so that an operator of several steps rounds only once."""
    is_half = x.dtype.itemsize == 2 and x.dtype.kind not in "iu"
    return cast(Values, x.astype(np.float32)) if is_half else x


def namespace(*values: object) -> Any:
    """NumPy, unless a value is on a device. The two packages have the same names."""
    return vkern if Array in map(type, values) else np
