"""The class of arrays. Its operators, indexing and basic attributes are the extension's."""

from __future__ import annotations

import array
import numbers
import operator
import sys
from collections import deque
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex

import numpy as np

from . import (
    _core,
    _dtypes,
    _elementwise,
    _indexing,
    _joining,
    _operands,
    _pickles,
    _printing,
    _products,
    _reductions,
    _sorting,
    _transfers,
    _views,
)
from ._arguments import axis_of, forbids_copy, is_array, shortcut
from ._host import refuse_own_arithmetic
from ._inspection import API_VERSIONS

if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import ModuleType

    from numpy.typing import NDArray

    from ._hints import ArrayLike, DeviceLike, DTypeLike, Integers, Key

# With anything else, == would compare identities.
OPERANDS = (
    _core.ArrayBase, int, float, complex, np.ndarray, np.generic, list, tuple, range, deque,
    array.array, memoryview, numbers.Number,
)  # fmt: skip


class Array(_core.ArrayBase):
    """Elements of one type in a GPU's memory. Calls on it return before the GPU has run them."""

    __slots__ = ("__weakref__",)

    astype = _transfers.astype
    copy = _transfers.copy
    ravel = _views.ravel
    squeeze = _views.squeeze
    swapaxes = _views.swapaxes
    diagonal = _views.diagonal
    repeat = _joining.repeat
    take = _indexing.take
    nonzero = _indexing.nonzero
    clip = _elementwise.clip
    round = _elementwise.round
    sum = _reductions.sum
    prod = _reductions.prod
    mean = _reductions.mean
    var = _reductions.var
    std = _reductions.std
    max = _reductions.max
    min = _reductions.min
    argmax = _reductions.argmax
    argmin = _reductions.argmin
    any = _reductions.any
    all = _reductions.all
    trace = _reductions.trace
    cumsum = _reductions.cumsum
    cumprod = _reductions.cumprod
    argsort = _sorting.argsort
    searchsorted = _sorting.searchsorted
    dot = _products.dot

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def mT(self) -> Array:
        """A view in which the last two axes have changed places."""
        return _views.matrix_transpose(self)

    @property
    def real(self) -> Array:
        return _elementwise.real(self)

    @real.setter
    def real(self, value: ArrayLike) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Array:
        return _elementwise.imag(self)

    @imag.setter
    def imag(self, value: ArrayLike) -> None:
        _core.part(self, True)[...] = value

    def conj(self) -> Array:
        """The complex conjugates. As in NumPy, an array that is not complex gives itself."""
        return _elementwise.conj(self) if self.dtype.kind == "c" else self

    conjugate = conj

    @shortcut("reshape", True)
    def reshape(
        self, shape: Integers, /, *more: SupportsIndex, copy: bool | None = None, **others: NoReturn
    ) -> Array:
        """As vkern.reshape, and the lengths may come one by one."""
        if others:  # numpy.reshape passes `order`, and after a TypeError it reshapes a copy.
            if forbids_copy(copy):
                raise ValueError("numpy.reshape needs a copy on the host; use vkern.reshape")
            raise TypeError(f"reshape takes no argument {', '.join(others)}")
        return _views.reshape(self, (shape, *more) if more else shape, copy=copy)  # type: ignore[arg-type]

    @shortcut("transpose", True)
    def transpose(self, axes: Integers | None = None, /, *more: SupportsIndex) -> Array:
        """As vkern.permute_dims, and the axes may come one by one."""
        return _views.permute_dims(self, (axes, *more) if more else axes)  # type: ignore[arg-type]

    def flatten(self) -> Array:
        """A copy with one axis."""
        return _views.reshape(self, -1, copy=True)

    def view(self, dtype: DTypeLike | None = None) -> Array:
        """The same memory, as a type of the same size."""
        return _core.reinterpret(self, self.dtype if dtype is None else _dtypes.dtype(dtype))

    def fill(self, value: ArrayLike) -> None:
        self[...] = value

    def sort(self, axis: int = -1, *, descending: bool = False) -> None:
        """Sorts in place."""
        _core.sort(self, axis_of(axis, self.ndim), descending, False, self)

    def to_device(self, device: DeviceLike, /, *, stream: None = None) -> Array:
        """The array itself if it is there, and else a copy, by way of the host."""
        refuse_stream(stream)
        return _transfers.asarray(self, device=device)

    def item(self) -> Any:
        """The only element, as a Python number. It waits."""
        if self.size != 1:
            raise ValueError(f"only an array of one element is a number, and this has {self.size}")
        return _transfers.asnumpy(self).item()

    def tolist(self) -> Any:
        """The elements, as nested lists. It waits."""
        return _transfers.asnumpy(self).tolist()

    def _number(self) -> Any:
        if self.ndim:
            raise TypeError(f"only an array without axes is a number; this has shape {self.shape}")
        return self.item()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"the truth of {self.size} elements is ambiguous; use any() or all()")
        return bool(self.item())

    def __int__(self) -> int:
        return int(self._number())

    def __float__(self) -> float:
        _transfers.refuse_if_followed(self)
        return float(self._number())

    def __complex__(self) -> complex:
        _transfers.refuse_if_followed(self)
        return complex(self._number())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu":
            raise TypeError(f"an array of type {self.dtype} is no index")
        return operator.index(self._number())

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: ArrayLike) -> bool:
        return bool(_elementwise.equal(self, value).any())

    def __pos__(self) -> Array:
        return _elementwise.positive(self)

    def __divmod__(self, other: ArrayLike) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self, other: ArrayLike) -> tuple[Array, Array]:
        return _elementwise.floor_divide(other, self), _elementwise.remainder(other, self)

    def __repr__(self) -> str:
        return _printing.repr_of(self)

    def __str__(self) -> str:
        return _printing.str_of(self)

    def __format__(self, spec: str) -> str:
        return format(self._number(), spec) if spec else str(self)

    def __copy__(self) -> Array:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Array:
        made = self.copy()
        if _core.is_trainable(self):
            _core.set_trainable(made, True)
        return made

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _pickles.reduce_array(self, operator.index(protocol))

    def __array__(self, dtype: object = None, copy: bool | None = None) -> NDArray[Any]:
        if forbids_copy(copy):
            raise ValueError("data cannot leave a device without a copy")
        _transfers.refuse_if_followed(self)
        return np.asarray(_transfers.asnumpy(self), dtype)  # type: ignore[call-overload, no-any-return]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **options: Any) -> Any:
        """A plain call stays on the device if vkern has the function. NumPy does the others."""
        own = getattr(self.__array_namespace__(), ufunc.__name__, None)
        written = inputs[:1] if method == "at" else options.get("out", ())
        if own and method == "__call__" and set(options) <= {"out"} and all(map(is_array, written)):
            for operand in inputs:
                refuse_own_arithmetic(operand)
            return own(*inputs, *written)
        if any(map(is_array, written)):
            return NotImplemented
        inputs = tuple(np.asarray(x) if is_array(x) else x for x in inputs)
        options = {name: np.asarray(x) if is_array(x) else x for name, x in options.items()}
        return getattr(ufunc, method)(*inputs, **options)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *API_VERSIONS):
            raise ValueError(
                f"vkern follows the standards up to {API_VERSIONS[-1]}, not {api_version}"
            )
        return sys.modules["vkern"]

    def __dlpack_device__(self) -> tuple[int, int]:
        """Where the copy is that __dlpack__ gives."""
        return _transfers.DLPACK_HOST

    def __dlpack__(
        self,
        /,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        refuse_stream(stream)
        if forbids_copy(copy) or dl_device not in (None, _transfers.DLPACK_HOST):
            raise BufferError("vkern exports only a copy on the host")
        return _transfers.to_dlpack(self, max_version)

    # The extension calls these three for all but its plain cases.

    @staticmethod
    def _operate(op: str, left: ArrayLike, right: ArrayLike, out: Array | None) -> Array:
        if not (isinstance(left, OPERANDS) and isinstance(right, OPERANDS)):
            return NotImplemented  # type: ignore[no-any-return]
        refuse_own_arithmetic(right if is_array(left) else left, is_star=op == "mul")
        if op == "matmul":
            return _products.matmul(left, right, out)
        return _operands.apply(op, out, left, right)

    def _select(self, key: Key) -> Array:
        return _indexing.read(self, key)

    def _assign(self, key: Key, value: ArrayLike) -> None:
        _indexing.write(self, key, value)


def refuse_stream(stream: object) -> None:
    if stream is not None:
        raise ValueError("a device has one stream, so stream must be None")


_core.configure(Array, _dtypes.BY_C_NAME, np.exceptions.AxisError)
