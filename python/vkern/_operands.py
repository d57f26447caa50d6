"""The general case of an elementwise call: operands from the host, and outputs of another type."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._arguments import is_array
from ._dtypes import BY_NUMPY, can_cast
from ._host import host_array
from ._transfers import device_among, on_device

if TYPE_CHECKING:
    from ._array import Array
    from ._device import Device
    from ._dtypes import DType
    from ._hints import ArrayLike

INTEGERS = range(-(2**63), 2**64)
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def is_scalar(value: object) -> bool:
    if isinstance(value, np.generic | np.ndarray):
        return value.ndim == 0 and value.dtype.kind in "biufc"
    return isinstance(value, int | float | complex)


def scalar_operand(value: Any) -> Any:
    """NumPy's scalars keep their type if vkern has it, and else count as Python's."""
    if isinstance(value, np.generic | np.ndarray):
        value = host_array(value) if isinstance(value, np.ndarray) else value
        if value.dtype in BY_NUMPY:
            return value.item(), BY_NUMPY[value.dtype]
        return {"f": float, "c": complex}.get(value.dtype.kind, int)(value)
    return next(kind for kind in (bool, int, float, complex) if isinstance(value, kind))(value)


def within_reach(operand: Any, op: str, beside_floats: bool) -> Any:
    """An integer past 64 bits can still become a float, or be compared."""
    if type(operand) is not int or operand in INTEGERS:
        return operand
    if beside_floats or op == "div":
        return float(operand)
    return (math.inf if operand > 0 else -math.inf) if op in COMPARISONS else operand


def apply(op: str, out: Array | None, *values: ArrayLike) -> Array:
    device = device_among(*values, out)
    operands = [scalar_operand(v) if is_scalar(v) else on_device(v, device) for v in values]
    if not any(map(is_array, operands)):
        typed = next((i for i, each in enumerate(operands) if isinstance(each, tuple)), 0)
        operands[typed] = on_device(values[typed], device)
    beside_floats = any(is_array(each) and each.dtype.kind in "fc" for each in operands)
    return deliver(
        _core.map(op, None, *(within_reach(v, op, beside_floats) for v in operands)), out
    )


def deliver(result: Array, out: Array | None, *, broadcasts: bool = True) -> Array:
    """Puts a result into `out`, if there is one, by NumPy's rule for casting outputs."""
    if out is None:
        return result
    if not is_array(out):
        raise TypeError(f"out must be a vkern.Array, and is {type(out)}")
    if not can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(f"cannot cast a result of type {result.dtype} to out's type {out.dtype}")
    if result.ndim > out.ndim or (not broadcasts and result.shape != out.shape):
        raise ValueError(f"out has shape {out.shape}, and the result has shape {result.shape}")
    _core.assign(out, result)
    return out


def values_for(value: ArrayLike, dtype: DType, device: Device, ndim: int) -> Array:
    """What is to be assigned, in the target's type. NumPy drops surplus first axes of length 1."""
    values = on_device(value, device, dtype)
    surplus = max(values.ndim - ndim, 0)
    if surplus and values.shape[:surplus] == (1,) * surplus:
        return _core.view(values, (0,) * surplus)
    return values


def assign(target: Array, value: ArrayLike) -> None:
    if is_scalar(value):
        operand = scalar_operand(value)
        _core.assign(target, within_reach(operand, "assign", target.dtype.kind in "bfc"))
    else:
        _core.assign(target, values_for(value, target.dtype, target.device, target.ndim))
