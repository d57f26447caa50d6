"""What layers compute, as functions of their weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._arguments import integers_of, is_array
from .._operands import is_scalar, scalar_operand
from .._transfers import asarray, device_among, on_device

if TYPE_CHECKING:
    from .._array import Array
    from .._hints import ArrayLike, Integers
    from ..random import Generator

__all__ = [
    "argmax_pool", "average_pool", "batch_norm", "conv2d", "dense", "dropout", "gelu", "layer_norm",
    "log_softmax", "max_pool", "pad", "relu", "sigmoid", "softmax",
]  # fmt: skip

MAX, AVERAGE, ARGMAX = range(3)  # vkern_pooling
PAD_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")  # vkern_pad_mode


def beside(x: Array, value: ArrayLike | None) -> Array | None:
    """An optional argument. What comes from the host takes the type of x."""
    if value is None or is_array(value):
        return value
    if np.asarray(value).dtype == bool:
        raise TypeError("bools would count as 0 and 1; a mask to add is where(keep, 0, -inf)")
    return on_device(value, x.device, x.dtype)


def for_each_axis(name: str, value: Integers, axes: int) -> tuple[int, ...]:
    given = integers_of(value)
    if len(given) not in (1, axes):
        raise ValueError(f"{name} is {value}, and must be one number or {axes}")
    return given * (axes // len(given))


def for_each_side(padding: Integers, axes: int) -> tuple[int, ...]:
    """The padding before each axis, and then after each."""
    given = integers_of(padding)
    return given if len(given) == 2 * axes else for_each_axis("padding", given, axes) * 2


def geometry_of(
    stride: Integers, padding: Integers, dilation: Integers, groups: int
) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...], int]:
    steps = for_each_axis("stride", stride, 2)
    return steps, for_each_side(padding, 2), for_each_axis("dilation", dilation, 2), groups


def dense(
    x: ArrayLike, weight: Array, bias: ArrayLike | None = None, *, activation: str | None = None
) -> Array:
    """activation(x @ weight.T + bias) as one kernel, where activation is None, "relu" or "gelu"."""
    x = on_device(x, device_among(x, weight))
    return _core.dense(x, weight, beside(x, bias), activation)


def conv2d(
    x: ArrayLike,
    weight: Array,
    bias: ArrayLike | None = None,
    *,
    stride: Integers = 1,
    padding: Integers = 0,
    dilation: Integers = 1,
    groups: int = 1,
    add: ArrayLike | None = None,
    activation: str | None = None,
) -> Array:
    """activation(x correlated with weight + bias + add).

    x is (N, C, H, W), weight is (filters, C / groups, height, width), and add has the result's
    shape. Padding is one number, one for each axis, or (top, left, bottom, right).
    """
    x = on_device(x, device_among(x, weight))
    geometry = geometry_of(stride, padding, dilation, groups)
    return _core.conv2d(x, weight, geometry, beside(x, bias), beside(x, add), activation)


def pool(
    x: ArrayLike,
    pooling: int,
    window: Integers,
    stride: Integers | None,
    padding: Integers,
    dilation: Integers,
    ceil_mode: bool,
    count_padding: bool = False,
) -> Array:
    x = asarray(x)
    axes = x.ndim - 2
    if not 1 <= axes <= 3:
        raise ValueError(f"x has shape {x.shape}, and must have 1 to 3 axes after N and C")
    lengths, sides = for_each_axis("window", window, axes), for_each_side(padding, axes)
    steps = lengths if stride is None else for_each_axis("stride", stride, axes)
    spacing = for_each_axis("dilation", dilation, axes)
    return _core.pool(
        x,
        pooling,
        lengths,
        steps,
        sides[:axes],
        sides[axes:],
        spacing,
        ceil_mode,
        bool(count_padding),
    )


def max_pool(
    x: ArrayLike,
    window: Integers,
    *,
    stride: Integers | None = None,
    padding: Integers = 0,
    dilation: Integers = 1,
    ceil_mode: bool = False,
) -> Array:
    """The largest of each window, over the 1 to 3 axes after N and C.

    The stride defaults to the window. Padding may give all that lie before, and then all after.
    """
    return pool(x, MAX, window, stride, padding, dilation, ceil_mode)


def argmax_pool(
    x: ArrayLike,
    window: Integers,
    *,
    stride: Integers | None = None,
    padding: Integers = 0,
    dilation: Integers = 1,
    ceil_mode: bool = False,
) -> Array:
    """Where each result of max_pool lies, in row-major order over the axes after C."""
    return pool(x, ARGMAX, window, stride, padding, dilation, ceil_mode)


def average_pool(
    x: ArrayLike,
    window: Integers,
    *,
    stride: Integers | None = None,
    padding: Integers = 0,
    dilation: Integers = 1,
    ceil_mode: bool = False,
    count_padding: bool = False,
) -> Array:
    """As max_pool, with the mean. Padding counts as zeros with `count_padding`, else not at all."""
    return pool(x, AVERAGE, window, stride, padding, dilation, ceil_mode, count_padding)


def pad(x: ArrayLike, pad_width: ArrayLike, mode: str = "constant", *, value: complex = 0) -> Array:
    """As numpy.pad, by a pair (before, after) for each axis, or by one pair or number for all.

    The mode is "constant", which pads with `value`, "edge", "reflect", "symmetric" or "wrap".
    """
    x, widths = asarray(x), np.asarray(pad_width)
    if mode not in PAD_MODES:
        raise ValueError(f"mode is {mode!r}, and must be one of {', '.join(PAD_MODES)}")
    if (widths.size and widths.dtype.kind not in "iu") or not is_scalar(value):
        raise TypeError("pad_width must hold integers, and value must be a number")
    try:
        before, after = np.broadcast_to(widths if x.ndim else 0, (x.ndim, 2)).T.tolist()
    except ValueError:
        raise ValueError(
            f"pad_width is {pad_width!r}, and must be a pair (before, after) for each of {x.ndim} "
            "axes, or one pair or number for all"
        ) from None
    if min(before + after, default=0) < 0:
        raise ValueError(f"pad_width is {pad_width!r}, and cannot be negative")
    return _core.pad(x, tuple(before), tuple(after), PAD_MODES.index(mode), scalar_operand(value))


def softmax(
    x: ArrayLike, axis: int = -1, *, scale: float = 1.0, add: ArrayLike | None = None
) -> Array:
    """Of scale * x + add, as one kernel."""
    x = on_device(x, device_among(x, add))
    return _core.softmax(x, axis, scale, beside(x, add), False)


def log_softmax(
    x: ArrayLike, axis: int = -1, *, scale: float = 1.0, add: ArrayLike | None = None
) -> Array:
    """The logarithm of softmax, without its underflow."""
    x = on_device(x, device_among(x, add))
    return _core.softmax(x, axis, scale, beside(x, add), True)


def layer_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    add: ArrayLike | None = None,
) -> Array:
    """Normalizes x + add over the axes from `axis` on, as one kernel."""
    x = on_device(x, device_among(x, weight, bias, add))
    return _core.layer_norm(x, beside(x, weight), beside(x, bias), axis, epsilon, beside(x, add))


def batch_norm(
    x: ArrayLike,
    mean: Array,
    variance: Array,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    training: bool = False,
    momentum: float = 0.1,
    epsilon: float = 1e-5,
) -> Array:
    """Normalizes each channel, which is axis 1.

    Training uses the batch's own mean and variance, and moves the given ones toward them.
    """
    x = on_device(x, device_among(x, mean))
    return _core.batch_norm(
        x, mean, variance, beside(x, weight), beside(x, bias), bool(training), momentum, epsilon
    )


def relu(x: ArrayLike) -> Array:
    """x where that is positive, and else 0."""
    return _core.relu(asarray(x))


def sigmoid(x: ArrayLike) -> Array:
    """1 / (1 + exp(-x))."""
    return _core.sigmoid(asarray(x))


def gelu(x: ArrayLike) -> Array:
    """x * (1 + erf(x / sqrt(2))) / 2."""
    return _core.gelu(asarray(x))


def dropout(x: ArrayLike, rate: float, generator: Generator) -> Array:
    """Zeroes each element with this probability, and divides the others by 1 - rate."""
    return _core.dropout(on_device(x, generator.device), rate, generator._handle)
