"""vulkpy's arrays, and their operations under its names."""

from __future__ import annotations

from typing import TYPE_CHECKING, SupportsFloat

import vkern

from .._arguments import axis_of
from .._host import refuse_masked
from ._base import BaseArray, Integers, integers_in, unwrapped

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from .._hints import ArrayLike
    from ._gpu import GPU

    Function = Callable[..., vkern.Array]


class U32Array(BaseArray):
    """Unsigned 32-bit integers, which serve as indices and as labels."""

    __module__ = "vkern.vulkpy"
    _dtype = vkern.uint32

    def to_onehot(self, num_classes: int) -> Array:
        """Adds a last axis, which is 1 at the label and 0 elsewhere."""
        encoded = vkern.one_hot(self._elements, num_classes, dtype=Array._dtype)
        return Array._holding(self._gpu, encoded)


class Shape(U32Array):
    """A vector of lengths."""

    __module__ = "vkern.vulkpy"

    def __init__(self, gpu: GPU, *, data: ArrayLike | None = None, ndim: int | None = None) -> None:
        super().__init__(gpu, data=data, shape=ndim)


def elements_of(other: Array) -> vkern.Array:
    if not isinstance(other, Array):
        raise TypeError(f"the operand must be an Array, and is {type(other)}")
    return other._elements


def operand(other: Array | float) -> vkern.Array | float:
    """NumPy's scalars lose their type here, which would promote the result."""
    is_number = isinstance(other, SupportsFloat) and not getattr(other, "ndim", 0)
    if not is_number:
        return elements_of(other)  # type: ignore[arg-type]
    if type(other) not in (int, float):
        refuse_masked(other)
    return float(other)  # type: ignore[arg-type]


def with_an_axis(result: vkern.Array) -> vkern.Array:
    return result if result.ndim else result.reshape(1)


def unary(function: Function) -> Callable[..., Array]:
    def method(self: Array, inplace: bool = False) -> Array:
        """The function of each element, as a new array or in this one."""
        return self._compute(function, inplace)

    return method


def binary(function: Function, *, inplace: bool = False) -> Callable[..., Array]:
    def method(self: Array, other: Array | float, inplace: bool = inplace) -> Array:
        """The function of each element and a number, or another array's element."""
        return self._compute(function, inplace, other)

    return method


def operators(function: Function) -> tuple[Callable[..., Array], ...]:
    """The plain, the reflected and the one in place."""
    return binary(function), binary(lambda x, y: function(y, x)), binary(function, inplace=True)


def reduced(
    function: Function, x: vkern.Array, axis: Integers | None, keepdims: bool, rebroadcast: bool
) -> vkern.Array:
    axes = None if axis is None else tuple({axis_of(each, x.ndim) for each in integers_in(axis)})
    if rebroadcast and len(axes or ()) != 1:
        raise ValueError(f"rebroadcast needs one axis, and axis is {axis}")
    result = function(x, axes, keepdims=keepdims, rebroadcast=rebroadcast)
    return with_an_axis(result) if axis is None and not keepdims else result


def reduction(function: Function) -> Callable[..., Array]:
    def method(
        self: Array, axis: Integers | None = None, keepdims: bool = False, rebroadcast: bool = False
    ) -> Array:
        """Reduces some axes, or all to the shape (1,). `rebroadcast` keeps this array's shape."""
        return self._deliver(reduced(function, self._elements, axis, keepdims, rebroadcast))

    return method


def search(function: Function) -> Callable[..., U32Array]:
    def method(
        self: Array, axis: Integers | None = None, keepdims: bool = False, rebroadcast: bool = False
    ) -> U32Array:
        """The position of the first extreme, in row-major order over the axes."""
        positions = reduced(function, self._elements, axis, keepdims, rebroadcast)
        return U32Array._holding(self._gpu, positions.astype(U32Array._dtype))

    return method


class Array(BaseArray):
    """32-bit floats on a GPU."""

    __module__ = "vkern.vulkpy"
    _dtype = vkern.float32

    __add__, __radd__, __iadd__ = operators(vkern.add)
    __sub__, __rsub__, __isub__ = operators(vkern.subtract)
    __mul__, __rmul__, __imul__ = operators(vkern.multiply)
    __truediv__, __rtruediv__, __itruediv__ = operators(vkern.divide)
    __pow__, __rpow__, __ipow__ = operators(vkern.pow)

    max = binary(vkern.maximum)
    min = binary(vkern.minimum)
    abs = unary(vkern.abs)
    sign = unary(vkern.sign)
    sin = unary(vkern.sin)
    cos = unary(vkern.cos)
    tan = unary(vkern.tan)
    asin = unary(vkern.asin)
    acos = unary(vkern.acos)
    atan = unary(vkern.atan)
    sinh = unary(vkern.sinh)
    cosh = unary(vkern.cosh)
    tanh = unary(vkern.tanh)
    asinh = unary(vkern.asinh)
    acosh = unary(vkern.acosh)
    atanh = unary(vkern.atanh)
    exp = unary(vkern.exp)
    log = unary(vkern.log)
    exp2 = unary(vkern.exp2)
    log2 = unary(vkern.log2)
    sqrt = unary(vkern.sqrt)
    invsqrt = unary(vkern.rsqrt)

    sum = reduction(vkern.sum)
    prod = reduction(vkern.prod)
    mean = reduction(vkern.mean)
    maximum = reduction(vkern.max)
    minimum = reduction(vkern.min)
    argmax = search(vkern.argmax)
    argmin = search(vkern.argmin)

    def _compute(self, function: Function, inplace: bool, *others: Array | float) -> Array:
        own, operands = self._elements, [operand(other) for other in others]
        if not inplace:
            return self._deliver(function(own, *operands))
        function(own, *operands, out=own)
        self._mirrored.note_write()
        return self

    def clamp(self, min: Array | float, max: Array | float, inplace: bool = False) -> Array:
        """Each element, raised to `min` and then lowered to `max`."""
        return self._compute(vkern.clip, inplace, min, max)

    def __matmul__(self, other: Array) -> Array:
        a, b = self._elements, elements_of(other)
        if not {a.ndim, b.ndim} <= {1, 2}:
            raise ValueError(f"@ takes vectors and matrices, not shapes {a.shape} and {b.shape}")
        return self._deliver(with_an_axis(a @ b))

    def tensordot(self, other: Array, axes: int | Sequence[Sequence[int] | int] = 2) -> Array:
        """As NumPy's, but a single number has the shape (1,)."""
        product = vkern.tensordot(self._elements, elements_of(other), axes)
        return self._deliver(with_an_axis(product))

    def broadcast_to(self, shape: Integers) -> Array:
        """A copy that repeats the elements."""
        return self._deliver(vkern.broadcast_to(self._elements, integers_in(shape)).copy())

    def gather(self, indices: U32Array, axis: int | None = None) -> Array:
        """The elements at flat indices, or slices along an axis with the indices' axes first."""
        x, chosen = self._elements, unwrapped(indices)
        taken = vkern.take(x, chosen, axis)
        if axis is not None:
            first, count = axis_of(axis, x.ndim), taken.ndim - x.ndim + 1
            taken = vkern.moveaxis(taken, range(first, first + count), range(count))
        return self._deliver(taken)


def zeros(gpu: GPU, shape: Integers) -> Array:
    """An array of zeros."""
    return Array(gpu, shape=shape)
