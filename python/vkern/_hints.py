"""Names for the types of arguments. Only type checkers import this."""

from collections.abc import Sequence
from types import EllipsisType
from typing import SupportsIndex, TypeAlias

import numpy.typing as npt

from ._array import Array
from ._device import Device
from ._dtypes import DType

ArrayLike: TypeAlias = Array | npt.ArrayLike
DTypeLike: TypeAlias = DType | npt.DTypeLike
DeviceLike: TypeAlias = Device | int | str | None
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Index: TypeAlias = SupportsIndex | slice | EllipsisType | ArrayLike | None
Key: TypeAlias = Index | tuple[Index, ...]
