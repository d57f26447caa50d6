"""Convolutions of lines and volumes, and transposed ones."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _core
from .._transfers import device_among, on_device
from ._functions import beside, for_each_axis, for_each_side

if TYPE_CHECKING:
    from .._array import Array
    from .._core import _NdGeometry
    from .._hints import ArrayLike, Integers

__all__ = ["conv1d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"]


def geometry_along(
    axes: int,
    stride: Integers,
    padding: Integers,
    dilation: Integers,
    groups: int,
    output_padding: Integers = 0,
) -> _NdGeometry:
    steps, sides = for_each_axis("stride", stride, axes), for_each_side(padding, axes)
    gaps = for_each_axis("dilation", dilation, axes)
    extra = for_each_axis("output_padding", output_padding, axes)
    return steps, sides[:axes], sides[axes:], gaps, groups, extra


def convolve(
    x: ArrayLike,
    weight: Array,
    bias: ArrayLike | None,
    geometry: _NdGeometry,
    activation: str | None,
    is_transposed: bool,
) -> Array:
    x, ndim = on_device(x, device_among(x, weight)), 2 + len(geometry[0])
    if x.ndim != ndim:
        raise ValueError(f"x has shape {x.shape}, and must have {ndim} axes, from N and C on")
    return _core.conv_nd(x, weight, geometry, beside(x, bias), activation, is_transposed)


def conv1d(
    x: ArrayLike,
    weight: Array,
    bias: ArrayLike | None = None,
    *,
    stride: Integers = 1,
    padding: Integers = 0,
    dilation: Integers = 1,
    groups: int = 1,
    activation: str | None = None,
) -> Array:
    """As conv2d, where x is (N, C, length). Padding is one number, or (before, after)."""
    geometry = geometry_along(1, stride, padding, dilation, groups)
    return convolve(x, weight, bias, geometry, activation, is_transposed=False)


def conv3d(
    x: ArrayLike,
    weight: Array,
    bias: ArrayLike | None = None,
    *,
    stride: Integers = 1,
    padding: Integers = 0,
    dilation: Integers = 1,
    groups: int = 1,
    activation: str | None = None,
) -> Array:
    """As conv2d, where x is (N, C, D, H, W).

    Padding is one number, one for each axis, or the three before and then the three after.
    """
    geometry = geometry_along(3, stride, padding, dilation, groups)
    return convolve(x, weight, bias, geometry, activation, is_transposed=False)


def conv_transpose1d(
    x: ArrayLike,
    weight: Array,
    bias: ArrayLike | None = None,
    *,
    stride: Integers = 1,
    padding: Integers = 0,
    output_padding: Integers = 0,
    dilation: Integers = 1,
    groups: int = 1,
    activation: str | None = None,
) -> Array:
    """As conv_transpose2d, where x is (N, C, length)."""
    geometry = geometry_along(1, stride, padding, dilation, groups, output_padding)
    return convolve(x, weight, bias, geometry, activation, is_transposed=True)


def conv_transpose2d(
    x: ArrayLike,
    weight: Array,
    bias: ArrayLike | None = None,
    *,
    stride: Integers = 1,
    padding: Integers = 0,
    output_padding: Integers = 0,
    dilation: Integers = 1,
    groups: int = 1,
    activation: str | None = None,
) -> Array:
    """The transpose of conv2d with this geometry, which spreads each pixel over a window.

    x is (N, C, H, W), and weight is (C, filters / groups, height, width). An axis gets the length
    (length - 1) * stride + (window - 1) * dilation + 1, less its padding on both sides, plus
    output_padding. That must be less than the stride or the dilation.
    """
    geometry = geometry_along(2, stride, padding, dilation, groups, output_padding)
    return convolve(x, weight, bias, geometry, activation, is_transposed=True)


def conv_transpose3d(
    x: ArrayLike,
    weight: Array,
    bias: ArrayLike | None = None,
    *,
    stride: Integers = 1,
    padding: Integers = 0,
    output_padding: Integers = 0,
    dilation: Integers = 1,
    groups: int = 1,
    activation: str | None = None,
) -> Array:
    """As conv_transpose2d, where x is (N, C, D, H, W)."""
    geometry = geometry_along(3, stride, padding, dilation, groups, output_padding)
    return convolve(x, weight, bias, geometry, activation, is_transposed=True)
