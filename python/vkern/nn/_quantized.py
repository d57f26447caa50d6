"""Weights of 4 or 8 bits."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from .. import _core
from .._indexing import integer_indices
from .._transfers import asarray

if TYPE_CHECKING:
    from collections.abc import Mapping

    from .._array import Array
    from .._device import Device
    from .._hints import ArrayLike

__all__ = ["Quantized", "quantize"]


class Quantized:
    """A matrix as `quantize` gives it, which `dense` and embeddings take in place of a weight.

    `shape` and `dtype` are the weight's. Indexing it with integers gives those rows.
    """

    def __init__(self, handle: object) -> None:
        self._handle = handle
        self.dtype, self.bits, self.block, self.shape = _core.quantized_info(handle)
        # As an attribute, so that a recording finds them.
        self._parts = _core.quantized_arrays(handle, "")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], name: str) -> Quantized:
        """The reverse of `arrays`."""
        return cls(_core.find_quantized(dict(arrays), name))

    def arrays(self, name: str) -> dict[str, Array]:
        """Its memory, as a file has it under that name."""
        return {name + ending: part for ending, part in self._parts.items()}

    @property
    def device(self) -> Device:
        """Where it lies."""
        return next(iter(self.arrays("").values())).device

    @property
    def nbytes(self) -> int:
        """Of its codes and scales."""
        return sum(each.nbytes for each in self.arrays("").values())

    def dequantize(self) -> Array:
        """The weights that it stands for."""
        return _core.dequantize(self._handle, None)

    def __getitem__(self, indices: ArrayLike) -> Array:
        return self._take_rows(indices, None if isinstance(indices, tuple | slice) else 0)

    def _take_rows(self, indices: ArrayLike, axis: int | None) -> Array:
        if axis not in (0, -2):
            raise TypeError("only whole rows of quantized weights can be taken, by integers")
        return _core.dequantize(self._handle, integer_indices(indices, self.shape[0], self.device))

    def __reduce__(self) -> tuple[Any, ...]:
        return Quantized.from_arrays, (self.arrays("weight"), "weight")

    def __repr__(self) -> str:
        return f"Quantized({self.shape}, {self.dtype}, bits={self.bits}, block={self.block})"


def quantize(weight: ArrayLike, bits: int = 4, block: int = 32) -> Quantized:
    """Cuts the rows of a matrix into blocks, each of integers of 4 or 8 bits and a scale."""
    return Quantized(_core.quantize(asarray(weight), operator.index(bits), operator.index(block)))
