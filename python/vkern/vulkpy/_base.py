"""What vulkpy's arrays of floats and of integers share: creation, indexing and conversion."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np

import vkern

from .._host import refuse_masked
from ._mirror import Mirrored

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from .._hints import ArrayLike
    from ._gpu import GPU
    from .random import PRNG

Integers: TypeAlias = int | Iterable[int]


def integers_in(given: Integers) -> tuple[int, ...]:
    return tuple(map(operator.index, given if np.iterable(given) else [given]))


def unwrapped(value: BaseArray | ArrayLike) -> ArrayLike:
    return value._mirrored.on_device() if isinstance(value, BaseArray) else value


class BaseArray:
    _dtype: ClassVar[vkern.DType]

    def __init__(
        self, gpu: GPU, *, data: BaseArray | ArrayLike | None = None, shape: Integers | None = None
    ) -> None:
        """A copy of `data`, or without that, zeros of this shape."""
        if data is not None:
            elements = vkern.array(unwrapped(data), self._dtype, device=gpu._device)
        elif shape is not None:
            elements = vkern.zeros(integers_in(shape), self._dtype, device=gpu._device)
        else:
            raise ValueError(f"{type(self).__name__} needs its data or its shape")
        self._gpu, self._mirrored = gpu, Mirrored(elements)

    @classmethod
    def _holding(cls, gpu: GPU, elements: vkern.Array) -> Self:
        """Takes over elements that no other array has."""
        made = cls.__new__(cls)
        made._gpu, made._mirrored = gpu, Mirrored(elements)
        return made

    @property
    def _elements(self) -> vkern.Array:
        return self._mirrored.on_device()

    def _deliver(self, result: vkern.Array, inplace: bool = False) -> Self:
        """A result as a new array, or in this one."""
        if not inplace:
            return self._holding(self._gpu, result)
        self._elements[...] = result
        self._mirrored.note_write()
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        return self._mirrored.shape

    @property
    def array(self) -> NDArray[Any]:
        """The elements as a NumPy array that follows this one, and may be written to."""
        return self._mirrored.lend()

    def wait(self) -> None:
        """Waits for the device. Reading does that by itself."""
        self._gpu.wait()

    def flush(self) -> None:
        """Sends what the host wrote to the device. Computing does that by itself."""
        self._mirrored.on_device()

    def reshape(self, shape: Integers) -> None:
        """Changes this array's shape. One length may be -1."""
        self._mirrored.reshape(integers_in(shape))

    def shuffle(self, rng: PRNG | None = None, axis: int = 0, inplace: bool = False) -> Self:
        """One axis in a random order, drawn from `rng` or else from the system."""
        if rng is None:
            fresh = vkern.random.Generator(device=self._gpu._device)
            return self._deliver(fresh.permutation(self._elements, axis=axis), inplace)
        return self._deliver(rng._shuffled(self._elements, axis), inplace)

    def __getitem__(self, key: Any) -> Any:
        refuse_masked(key)
        host = self._mirrored.peek()
        chosen = host[key]
        return self.array[key] if np.may_share_memory(chosen, host) else chosen

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._mirrored.is_on_host:
            refuse_masked(key)
            refuse_masked(value)
            self.array[key] = value
        else:
            self._elements[key] = unwrapped(value)
            self._mirrored.note_write()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._mirrored.peek() if copy else self.array, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}(shape={self.shape})>"

    def __str__(self) -> str:
        return str(self._mirrored.peek())

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), data=np.array(self)), (self._gpu,)
