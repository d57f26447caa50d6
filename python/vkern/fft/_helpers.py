"""Frequencies, shifts, fast lengths and convolution."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

from .. import _core
from .._arguments import axes_of, axis_of
from .._creation import arange, empty
from .._device import Device, chosen_dtype
from .._operands import deliver
from .._transfers import asarray, device_among, on_device
from ._request import as_input

if TYPE_CHECKING:
    from .._array import Array
    from .._hints import ArrayLike, DeviceLike, DTypeLike, Integers

__all__ = [
    "fftconvolve", "fftfreq", "fftshift", "ifftshift", "next_fast_len", "prev_fast_len",
    "real_view", "rfftfreq",
]  # fmt: skip

MODES = ("full", "same", "valid", "circular")


def shift(x: ArrayLike, axes: Integers | None, undoes: bool, out: Array | None) -> Array:
    array = on_device(x, device_among(out))
    named = axes_of(axes, array.ndim)
    if getattr(out, "dtype", None) is array.dtype:
        return _core.fft_shift(array, named, undoes, out)
    return deliver(_core.fft_shift(array, named, undoes, None), out, broadcasts=False)


def fftshift(x: ArrayLike, axes: Integers | None = None, *, out: Array | None = None) -> Array:
    """Moves frequency 0 to the middle."""
    return shift(x, axes, False, out)


def ifftshift(x: ArrayLike, axes: Integers | None = None, *, out: Array | None = None) -> Array:
    """Moves frequency 0 from the middle back to the start."""
    return shift(x, axes, True, out)


def frequencies(bins: range, n: int, d: float, dtype: DTypeLike | None, gpu: Device) -> Array:
    wanted = chosen_dtype(dtype, gpu)
    if n < 1 or wanted.kind != "f":
        raise ValueError(f"n must be at least 1 and dtype floating, and they are {n} and {wanted}")
    counts = arange(bins.start, bins.stop, dtype=chosen_dtype(None, gpu), device=gpu)
    return asarray(counts * (1 / (n * d)), wanted)


def fftfreq(
    n: int, d: float = 1.0, *, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Array:
    """The frequency of each element of an fft of n samples that lie d apart."""
    n = operator.index(n)
    return ifftshift(frequencies(range(-(n // 2), (n + 1) // 2), n, d, dtype, Device(device)))


def rfftfreq(
    n: int, d: float = 1.0, *, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> Array:
    """The frequency of each element of an rfft of n samples that lie d apart."""
    n = operator.index(n)
    return frequencies(range(n // 2 + 1), n, d, dtype, Device(device))


def next_fast_len(target: int, real: bool = False) -> int:
    """The first length from `target` on with no prime factor above 7; an even one if `real`."""
    length = _core.fft_fast_length(target, True)
    return 2 * _core.fft_fast_length((length + 1) // 2, True) if real and length > 1 else length


def prev_fast_len(target: int, real: bool = False) -> int:
    """The last length up to `target` with no prime factor above 7; an even one if `real`."""
    length = _core.fft_fast_length(target, False)
    return 2 * _core.fft_fast_length(length // 2, False) if real and length > 1 else length


def real_view(spectrum: Array, n: int, axis: int = -1) -> Array:
    """The real array of n points that lies in the memory of its own half spectrum.

    With it, `rfftn(real, out=spectrum)` and `irfftn(spectrum, out=real)` work in place.
    """
    if operator.index(n) < 1:
        raise ValueError(f"n is {n}, and must be at least 1")
    return _core.fft_real_view(spectrum, axis_of(axis, spectrum.ndim), n)


def fftconvolve(
    in1: ArrayLike,
    in2: ArrayLike,
    mode: str = "full",
    axes: Integers | None = None,
    *,
    out: Array | None = None,
) -> Array:
    """scipy.signal.fftconvolve. The mode "circular" wraps around the lengths of in1."""
    if mode not in MODES:
        raise ValueError(f"mode is {mode!r}, and must be one of {', '.join(MODES)}")
    a = as_input(in1, in2, out)
    b = as_input(in2, a)
    if a.ndim == b.ndim == 0:
        result = a * b
    elif a.ndim == b.ndim and 0 in (a.size, b.size):
        result = empty(0, device=a.device)
    else:
        result = _core.fft_convolve(a, b, MODES.index(mode), axes_of(axes, a.ndim))
    return deliver(result, out, broadcasts=False)
