"""What layers compute, as functions of their weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._arguments import integers_of, is_array
from .._dtypes import finfo
from .._host import host_array
from .._operands import is_scalar, scalar_operand
from .._transfers import asarray, device_among, on_device
from ._quantized import Quantized

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._array import Array
    from .._dtypes import DType
    from .._hints import ArrayLike, Integers
    from ..random import Generator

__all__ = [
    "argmax_pool", "average_pool", "batch_norm", "conv2d", "dense", "dropout", "gelu", "group_norm",
    "layer_norm", "log_softmax", "max_pool", "pad", "relu", "resize", "rms_norm", "rotary",
    "sigmoid", "silu", "softmax",
]  # fmt: skip

MAX, AVERAGE, ARGMAX = range(3)  # vkern_pooling
PAD_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")  # vkern_pad_mode
RESIZE_MODES = {"nearest": 0, "linear": 1, "bilinear": 1, "trilinear": 1}  # vkern_resize_mode


def beside(x: Array, value: ArrayLike | None, dtype: DType | None = None) -> Array | None:
    """An optional argument. What comes from the host takes this type, by default that of x."""
    if value is None or is_array(value):
        return value
    if np.asarray(value).dtype == bool:
        raise TypeError("bools would count as 0 and 1; a mask to add is where(keep, 0, -inf)")
    return on_device(value, x.device, x.dtype if dtype is None else dtype)


def mask_beside(scores: Array, mask: ArrayLike | None, dtype: DType | None = None) -> Array | None:
    """What is finite stays so, or a row that is masked whole by large numbers would be lost."""
    if mask is None or is_array(mask):
        return mask
    host, dtype = host_array(mask), dtype or scores.dtype
    if host.dtype.kind in "iuf" and dtype.kind not in "biu":
        largest = np.float64(finfo(dtype).max)
        if (is_beyond := np.isfinite(host) & (abs(host) > largest)).any():
            return beside(scores, np.where(is_beyond, np.sign(host) * largest, host), dtype)
    return beside(scores, mask, dtype)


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
    x: ArrayLike,
    weight: Array | Quantized,
    bias: ArrayLike | None = None,
    *,
    activation: str | None = None,
) -> Array:
    """activation(x @ weight.T + bias) as one kernel, where activation is None, "relu" or "gelu".

    The weight has the type of x, or 16 bits if that is float32, or is quantized.
    """
    if isinstance(weight, Quantized):
        x = x if is_array(x) else on_device(x, weight.device)
        return _core.quantized_dense(x, weight._handle, beside(x, bias), activation)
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


def spatial_axes(x: Array) -> int:
    if not 3 <= x.ndim <= 5:
        raise ValueError(f"x has shape {x.shape}, and must have 1 to 3 axes after N and C")
    return x.ndim - 2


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
    axes = spatial_axes(x)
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


def resize(
    x: ArrayLike,
    size: Integers | None = None,
    *,
    scale: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
) -> Array:
    """As PyTorch's interpolate, over the 1 to 3 axes after N and C, to a size or by a scale.

    The mode is "nearest" or "linear", for which "bilinear" and "trilinear" are other names.
    """
    x = asarray(x)
    axes = spatial_axes(x)
    if mode not in RESIZE_MODES:
        raise ValueError(f"mode is {mode!r}, and must be one of {', '.join(RESIZE_MODES)}")
    lengths = () if size is None else for_each_axis("size", size, axes)
    scales = () if scale is None else tuple(np.ravel(scale).tolist())
    if scale is not None and len(scales) not in (1, axes):
        raise ValueError(f"scale is {scale}, and must be one number or {axes}")
    return _core.resize(x, lengths, (scales * axes)[:axes], RESIZE_MODES[mode], align_corners)


def rotary(
    x: ArrayLike,
    positions: ArrayLike = 0,
    *,
    base: float = 10000,
    interleaved: bool = False,
    rotated: int | None = None,
    frequencies: ArrayLike | None = None,
) -> Array:
    """Rotary position embedding of x, which is (..., length, width).

    `positions` is that of the first row, as an int or an array without axes, or else integers that
    broadcast to x.shape[:-1]. The first `rotated` elements of a row turn, by default all. Element i
    pairs with i + rotated / 2, or if `interleaved` with its neighbour. Pair i turns by
    base ** (-2 * i / rotated) for each position, or by frequencies[i], which come from the host.
    """
    x = on_device(x, device_among(x, positions))
    own = None if frequencies is None else host_array(frequencies).astype(np.float64).ravel()
    if rotated is None:
        rotated = 0 if own is None else 2 * own.size
    elif rotated == 0:
        raise ValueError("rotated is 0, and must be positive, or None for the whole width")
    listed, offset = (
        (None, int(positions))
        if isinstance(positions, int | np.integer)
        else (on_device(positions, x.device), 0)
    )
    table = None if own is None else own.tobytes()
    return _core.rotary(x, listed, offset, base, table, rotated, bool(interleaved))


def softmax(
    x: ArrayLike, axis: int = -1, *, scale: float = 1.0, add: ArrayLike | None = None
) -> Array:
    """Of scale * x + add, as one kernel."""
    x = on_device(x, device_among(x, add))
    return _core.softmax(x, axis, scale, mask_beside(x, add), False)


def log_softmax(
    x: ArrayLike, axis: int = -1, *, scale: float = 1.0, add: ArrayLike | None = None
) -> Array:
    """The logarithm of softmax, without its underflow."""
    x = on_device(x, device_among(x, add))
    return _core.softmax(x, axis, scale, mask_beside(x, add), True)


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


def rms_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    add: ArrayLike | None = None,
) -> Array:
    """z / sqrt(mean(z**2) + epsilon) * weight over the axes from `axis` on, where z = x + add."""
    x = on_device(x, device_among(x, weight, add))
    return _core.layer_norm(x, beside(x, weight), None, axis, epsilon, beside(x, add), True)


def group_norm(
    x: ArrayLike,
    groups: int,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    epsilon: float = 1e-5,
) -> Array:
    """Normalizes each group of channels in each sample of x, which is (N, C, ...).

    The weight and the bias have an element for each channel.
    """
    x = on_device(x, device_among(x, weight, bias))
    return _core.group_norm(x, groups, beside(x, weight), beside(x, bias), epsilon)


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


def silu(x: ArrayLike) -> Array:
    """x * sigmoid(x)."""
    return _core.silu(asarray(x))


def dropout(x: ArrayLike, rate: float, generator: Generator) -> Array:
    """Zeroes each element with this probability, and divides the others by 1 - rate."""
    return _core.dropout(on_device(x, generator.device), rate, generator._handle)
