"""The operators of networks' layers."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import vkern
from vkern import Array, _core, nn
from vkern._arguments import axis_of

from .._tensors import widened
from .registry import operator
from .shapes import flatten

Integers = Sequence[int]


def fits(x: Array | None, shape: tuple[int, ...]) -> bool:
    """Whether x is absent, or leaves the shape as it is when the two broadcast."""
    with contextlib.suppress(ValueError):
        return x is None or vkern.broadcast_shapes(x.shape, shape) == shape
    return False


@operator("MatMul", takes_numpy=True)
def matmul(a: Any, b: Any) -> Any:
    return a @ b


@operator("Gemm")
def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Array:
    if b.ndim != 2:
        raise ValueError(f"B must be a matrix, and has shape {b.shape}")
    a = a.mT if transA and a.ndim > 1 else a
    weight = b if transB else b.T
    if c is not None and beta != 1:
        c = c * beta if beta else None
    if alpha == 1 and a.dtype.kind == "f" and (c is None or c.shape == weight.shape[:1]):
        return nn.dense(a, weight, c)
    # alpha may bring a product back into the range of 16-bit floats.
    y = a @ weight.T if abs(alpha) >= 1 else widened(a) @ widened(weight).T
    if c is not None and not fits(c, y.shape):
        raise ValueError(f"C has shape {c.shape}, which does not broadcast to {y.shape}")
    y = y if alpha == 1 else y * alpha
    return y if c is None else y + c


def halved(totals: Integers, auto_pad: str) -> tuple[int, ...]:
    """Each axis's padding, as all that lie before and then all after."""
    less, more = [n // 2 for n in totals], [n - n // 2 for n in totals]
    return (*less, *more) if auto_pad == "SAME_UPPER" else (*more, *less)


def placing_of(
    x: Array,
    kernel_shape: Integers,
    strides: Integers = (),
    dilations: Integers = (),
    pads: Integers = (),
    auto_pad: str = "NOTSET",
) -> tuple[tuple[int, ...], ...]:
    """The strides, the padding before and after, and the dilations, with ONNX's defaults."""
    count = len(kernel_shape)
    steps, gaps = tuple(strides) or (1,) * count, tuple(dilations) or (1,) * count
    sides = tuple(pads) or (0,) * 2 * count
    if {x.ndim - 2, len(steps), len(gaps), len(sides) / 2} != {count}:
        raise ValueError(
            f"an input of shape {x.shape}, strides {strides}, dilations {dilations} and pads "
            f"{pads} do not all suit a window of shape {kernel_shape}"
        )
    if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
        totals = list(map(_core.same_padding, x.shape[2:], kernel_shape, steps, gaps))
        sides = halved(totals, auto_pad)
    elif auto_pad == "VALID":
        sides = (0,) * 2 * count
    elif auto_pad not in ("NOTSET", ""):
        raise ValueError(f"auto_pad is {auto_pad!r}, which ONNX does not define")
    return steps, sides[:count], sides[count:], gaps


def window_of(weight: Array, kernel_shape: Integers) -> tuple[int, ...]:
    if weight.ndim < 3 or tuple(kernel_shape) not in ((), weight.shape[2:]):
        raise ValueError(f"weights of shape {weight.shape} are no windows of shape {kernel_shape}")
    return weight.shape[2:]


@operator("Conv")
def conv(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    group: int = 1,
    kernel_shape: Integers = (),
    **placing: Any,
) -> Array:
    steps, before, after, gaps = placing_of(x, window_of(weight, kernel_shape), **placing)
    return _core.conv_nd(x, weight, (steps, before, after, gaps, group, ()), bias, None, False)


@operator("ConvTranspose")
def conv_transpose(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    group: int = 1,
    kernel_shape: Integers = (),
    output_padding: Integers = (),
    output_shape: Integers = (),
    **placing: Any,
) -> Array:
    window, auto_pad = window_of(weight, kernel_shape), placing.get("auto_pad", "")
    steps, before, after, gaps = placing_of(x, window, **placing)
    extra = tuple(output_padding) or (0,) * len(window)
    if {len(extra), len(output_shape or window)} != {len(window)}:
        raise ValueError(
            f"output_padding {output_padding} and output_shape {output_shape} do not both suit a "
            f"window of shape {window}"
        )
    if output_shape or auto_pad.startswith("SAME"):
        # The lengths decide the padding. Where they ask for more than there is, the end grows.
        lengths = np.array(x.shape[2:])
        whole = (lengths - 1) * steps + (np.array(window) - 1) * gaps + 1 + extra
        totals = whole - (output_shape or lengths * steps)
        sides = halved(np.maximum(totals, 0).tolist(), auto_pad)
        before, after = sides[: len(window)], sides[len(window) :]
        extra = tuple((extra - np.minimum(totals, 0)).tolist())
    return _core.conv_nd(x, weight, (steps, before, after, gaps, group, extra), bias, None, True)


def pooling(x: Array, kernel_shape: Integers, ceil_mode: int = 0, **placing: Any) -> dict[str, Any]:
    strides, before, after, dilations = placing_of(x, kernel_shape, **placing)
    return {
        "window": kernel_shape,
        "stride": strides,
        "padding": before + after,
        "dilation": dilations,
        "ceil_mode": bool(ceil_mode),
    }


@operator("AveragePool")
def average_pool(x: Array, *, count_include_pad: int = 0, **placing: Any) -> Array:
    return nn.average_pool(x, count_padding=bool(count_include_pad), **pooling(x, **placing))


@operator("MaxPool")
def max_pool(x: Array, *, outputs: int, storage_order: int = 0, **placing: Any) -> Any:
    x = x if x.dtype.kind == "f" else x.astype(vkern.float32)  # Its integers have 8 bits.
    options = pooling(x, **placing)
    y = nn.max_pool(x, **options)
    if outputs == 1:
        return y
    found, lengths = nn.argmax_pool(x, **options), x.shape[2:]
    if storage_order:
        terms = (
            found // math.prod(lengths[axis + 1 :]) % length * math.prod(lengths[:axis])
            for axis, length in enumerate(lengths)
        )
        found = functools.reduce(vkern.add, terms)
    planes = vkern.arange(x.shape[0] * x.shape[1], device=x.device)
    return y, found + planes.reshape(x.shape[:2] + (1,) * len(lengths)) * math.prod(lengths)


def softmax(
    function: Callable[..., Array], x: Array, *, opset: int, axis: int | None = None
) -> Array:
    axis = axis_of((1 if opset < 13 else -1) if axis is None else axis, x.ndim)
    if opset >= 13 or axis == x.ndim - 1:
        return function(x, axis)
    return function(flatten(x, axis=axis), 1).reshape(x.shape)


operator("Softmax")(functools.partial(softmax, nn.softmax))
operator("LogSoftmax")(functools.partial(softmax, nn.log_softmax))


@operator("LayerNormalization")
def layer_norm(
    x: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    *,
    outputs: int,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Any:
    """Statistics are computed in float32 or wider. `stash_type` is their type as outputs."""
    axis = axis_of(axis, x.ndim)
    if fits(weight, x.shape[axis:]) and fits(bias, x.shape[axis:]):
        y = nn.layer_norm(x, weight, bias, axis=axis, epsilon=epsilon)
    else:
        y = nn.layer_norm(x, axis=axis, epsilon=epsilon)
        y = y if weight is None else y * weight
        y = y if bias is None else y + bias
    if outputs == 1:
        return y
    x, axes = widened(x), tuple(range(axis, x.ndim))
    return y, x.mean(axes, keepdims=True), vkern.rsqrt(x.var(axes, keepdims=True) + epsilon)


@operator("InstanceNormalization")
def instance_norm(x: Array, weight: Array, bias: Array, *, epsilon: float = 1e-5) -> Array:
    channels = (-1,) + (1,) * (x.ndim - 2)
    y = nn.layer_norm(widened(x), axis=2, epsilon=epsilon)
    return y * weight.reshape(channels) + bias.reshape(channels)


@operator("BatchNormalization")
def batch_norm(
    x: Array,
    *parameters: Array,
    outputs: int,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> Any:
    """Before opset 14, asking for more outputs is what chooses training."""
    shape, dtype = x.shape, vkern.result_type(x, *parameters)
    x, weight, bias, mean, variance = (each.astype(dtype, copy=False) for each in (x, *parameters))
    x = x[:, None] if x.ndim == 1 else x
    if not training_mode and outputs == 1:
        return nn.batch_norm(x, mean, variance, weight, bias, epsilon=epsilon).reshape(shape)
    x, weight, bias, mean, variance = map(widened, (x, weight, bias, mean, variance))
    axes = (0, *range(2, x.ndim))
    own_mean, own_variance = x.mean(axes), x.var(axes)
    return (
        nn.batch_norm(x, own_mean, own_variance, weight, bias, epsilon=epsilon).reshape(shape),
        mean * momentum + own_mean * (1 - momentum),
        variance * momentum + own_variance * (1 - momentum),
        own_mean,
        own_variance,
    )


@operator("Dropout", operands=1)
def dropout(
    x: Array,
    ratio: Any = None,
    training_mode: Any = None,
    *,
    outputs: int,
    state: dict[str, Any],
    seed: int | None = None,
) -> Any:
    rate = 0.5 if ratio is None else np.asarray(ratio).item()
    if not np.asarray(training_mode).item() or rate == 0:
        return x if outputs == 1 else (x, vkern.ones_like(x, vkern.bool))
    if not 0 < rate < 1:
        raise ValueError(f"ratio is {rate}, and must be at least 0 and less than 1")
    if seed is None:
        kept = vkern.random.Generator(device=x.device).uniform(x.shape, dtype=vkern.float32) >= rate
    else:  # The first mask is that of ONNX's reference, and later runs go on, as in onnxruntime.
        if not state:
            state["generator"] = np.random.RandomState(seed % 2**32)
        draws = state["generator"].uniform(size=x.shape)
        kept = vkern.asarray(draws >= rate, device=x.device)
    return x * kept / (1 - rate), kept
