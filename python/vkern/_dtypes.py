"""The types, and how they combine."""

from __future__ import annotations

import builtins
import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core

if TYPE_CHECKING:
    from ._array import Array
    from ._hints import DTypeLike

__all__ = [
    "DType", "bfloat16", "bool", "bool_", "can_cast", "complex64", "complex128", "dtype", "finfo",
    "float16", "float32", "float64", "iinfo", "int8", "int16", "int32", "int64", "isdtype",
    "promote_types", "result_type", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip

BY_NAME: dict[str, DType] = {}
BY_C_NAME: dict[str, DType] = {}
BY_NUMPY: dict[np.dtype[Any], DType] = {}

# A cast to the same kind or a later one is what NumPy calls "same_kind".
KINDS = "buifc"
KIND_NAMES = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


class DType:
    """A type of elements. It equals NumPy's type of its name, and NumPy takes it for that."""

    def __init__(self, name: str, c_name: str, stored_as: str | None = None) -> None:
        self.name = name
        self._stored: np.dtype[Any] = np.dtype(stored_as or name)
        self.itemsize = self._stored.itemsize
        self.kind: str = "f" if stored_as else self._stored.kind
        BY_NAME[name] = BY_C_NAME[c_name] = self
        if not stored_as:
            BY_NUMPY[self._stored] = self
            self.dtype = self.__numpy_dtype__ = self._stored

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is dtype(other)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(self._stored)

    def __repr__(self) -> str:
        return f"vkern.{self.name}"

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name


bool = bool_ = DType("bool", "bool")
int8 = DType("int8", "i8")
uint8 = DType("uint8", "u8")
int16 = DType("int16", "i16")
uint16 = DType("uint16", "u16")
int32 = DType("int32", "i32")
uint32 = DType("uint32", "u32")
int64 = DType("int64", "i64")
uint64 = DType("uint64", "u64")
float16 = DType("float16", "f16")
bfloat16 = DType("bfloat16", "bf16", stored_as="uint16")
# These are annotated, since mypy may meet their use in _device.py first.
float32: DType = DType("float32", "f32")
float64: DType = DType("float64", "f64")
complex64: DType = DType("complex64", "c64")
complex128: DType = DType("complex128", "c128")


def dtype(name: DTypeLike, /) -> DType:
    """vkern's type for anything that names one in NumPy, and for "bfloat16"."""
    if isinstance(name, DType):
        return name
    if isinstance(name, str) and name in BY_NAME:
        return BY_NAME[name]
    if name is None:
        raise TypeError("None names no type")
    given = np.dtype(name)
    found = BY_NUMPY.get(given) or BY_NAME.get(given.name)
    if found is None:
        raise TypeError(f"vkern has no type {given}; its types are {', '.join(BY_NAME)}")
    return found


def dtype_of(value: Array | DTypeLike) -> DType:
    has_elements = isinstance(value, _core.ArrayBase | np.ndarray | np.generic)
    return dtype(value.dtype if has_elements else value)  # type: ignore[union-attr, arg-type]


def promote_types(type1: DTypeLike, type2: DTypeLike, /) -> DType:
    """The smallest type that holds the values of both."""
    return _core.promote(dtype(type1), dtype(type2))


def result_type(*arrays_and_dtypes: Array | DTypeLike | complex) -> DType:
    """The type in which arrays, types and Python's numbers combine."""
    if not arrays_and_dtypes:
        raise ValueError("at least one array or type is needed")
    given: tuple[Any, ...] = arrays_and_dtypes
    numbers = [each for each in given if type(each) in (builtins.bool, int, float, complex)]
    types = [dtype_of(each) for each in given if not any(each is number for number in numbers)]
    strong = functools.reduce(_core.promote, types, bool)
    if strong is bfloat16:
        return complex64 if complex in map(type, numbers) else strong
    return dtype(np.result_type(strong.dtype, *(type(number)() for number in numbers)))


def can_cast(from_: Array | DTypeLike, to: DTypeLike, /, casting: str = "safe") -> builtins.bool:
    """Whether NumPy's rule of that name allows the cast."""
    source, target = dtype_of(from_), dtype(to)
    verdicts = {
        "no": source is target,
        "equiv": source is target,
        "safe": _core.promote(source, target) is target,
        "same_kind": KINDS.index(source.kind) <= KINDS.index(target.kind),
        "unsafe": True,
    }
    if casting not in verdicts:
        raise ValueError(f"casting is {casting!r}, and must be one of {', '.join(verdicts)}")
    return verdicts[casting]


def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> builtins.bool:
    """Whether a type is another, or is of a kind such as "real floating", or any of a tuple."""
    own = dtype_of(dtype)
    if isinstance(kind, tuple):
        return any(isdtype(own, each) for each in kind)
    if not isinstance(kind, str):
        return own == kind
    if kind not in KIND_NAMES:
        raise ValueError(f"kind is {kind!r}, and must be one of {', '.join(KIND_NAMES)}")
    return own.kind in KIND_NAMES[kind]


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        return self.smallest_normal


@dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: Array | DTypeLike, /) -> FloatInfo:
    """The limits of a floating type, or of the parts of a complex one."""
    own = dtype_of(type)
    if own is bfloat16:
        largest = float.fromhex("0x1.fep127")
        return FloatInfo(16, 2.0**-7, largest, -largest, 2.0**-126, own)
    info = np.finfo(own.dtype)
    limits = map(float, (info.eps, info.max, info.min, info.smallest_normal))
    eps, largest, least, smallest_normal = limits
    return FloatInfo(info.bits, eps, largest, least, smallest_normal, dtype(info.dtype))


def iinfo(type: Array | DTypeLike, /) -> IntegerInfo:
    """The limits of an integer type."""
    own = dtype_of(type)
    if own.kind not in "iu":
        raise ValueError(f"{own} is no integer type")
    info = np.iinfo(own.dtype)
    return IntegerInfo(info.bits, info.max, info.min, own)
