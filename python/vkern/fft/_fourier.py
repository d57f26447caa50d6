"""Fourier transforms. Each comes for one axis, for the last two, and for all."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from ._request import COMPLEX, HERMITIAN, REAL, Kind, along, name_function, transform

if TYPE_CHECKING:
    from .._array import Array
    from .._hints import ArrayLike, Integers

__all__ = [
    "fft", "fft2", "fftn", "hfft", "hfft2", "hfftn", "ifft", "ifft2", "ifftn",
    "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftn",
]  # fmt: skip


class OneAxis(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
        out: Array | None = None,
        tune: bool = False,
    ) -> Array: ...


class Axes(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        s: Integers | None = None,
        axes: Integers | None = ...,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
        out: Array | None = None,
        tune: bool = False,
    ) -> Array: ...


def over_one_axis(name: str, kind: Kind, summary: str) -> OneAxis:
    def function(
        x: ArrayLike,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
        out: Array | None = None,
        tune: bool = False,
    ) -> Array:
        return transform(kind, x, *along(n, axis), norm, overwrite_x, plan, out, tune)

    return name_function(function, name, summary)


def over_axes(name: str, kind: Kind, summary: str, usual: tuple[int, int] | None) -> Axes:
    def function(
        x: ArrayLike,
        s: Integers | None = None,
        axes: Integers | None = usual,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
        out: Array | None = None,
        tune: bool = False,
    ) -> Array:
        return transform(kind, x, s, axes, norm, overwrite_x, plan, out, tune)

    return name_function(function, name, summary)


def define(name: str, kind: Kind, summary: str) -> tuple[OneAxis, Axes, Axes]:
    return (
        over_one_axis(name, kind, summary),
        over_axes(f"{name}2", kind, summary, (-2, -1)),
        over_axes(f"{name}n", kind, summary, None),
    )


fft, fft2, fftn = define("fft", Kind(COMPLEX), "The discrete Fourier transform")
ifft, ifft2, ifftn = define("ifft", Kind(COMPLEX, True), "The inverse Fourier transform")
rfft, rfft2, rfftn = define("rfft", Kind(REAL), "Half the spectrum of real data")
irfft, irfft2, irfftn = define("irfft", Kind(REAL, True), "Real data from half their spectrum")
hfft, hfft2, hfftn = define("hfft", Kind(HERMITIAN), "The real spectrum of half a Hermitian signal")
ihfft, ihfft2, ihfftn = define(
    "ihfft", Kind(HERMITIAN, True), "Half a Hermitian signal from its real spectrum"
)
