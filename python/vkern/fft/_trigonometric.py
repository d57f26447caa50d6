"""Cosine and sine transforms. Each comes for one axis and for all."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Protocol

from ._request import DCT1, DST1, Kind, along, name_function, transform

if TYPE_CHECKING:
    from .._array import Array
    from .._hints import ArrayLike, Integers

__all__ = ["dct", "dctn", "dst", "dstn", "idct", "idctn", "idst", "idstn"]


class OneAxis(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        type: int = 2,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        out: Array | None = None,
        tune: bool = False,
    ) -> Array: ...


class Axes(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        type: int = 2,
        s: Integers | None = None,
        axes: Integers | None = None,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        out: Array | None = None,
        tune: bool = False,
    ) -> Array: ...


def define(name: str, first: int, inverse: bool, summary: str) -> tuple[OneAxis, Axes]:
    def kind_of(type: int, orthogonalize: bool | None) -> Kind:
        if operator.index(type) not in (1, 2, 3, 4):
            raise ValueError(f"type is {type}, and must be 1, 2, 3 or 4")
        return Kind(first + operator.index(type) - 1, inverse, orthogonalize)

    def over_one_axis(
        x: ArrayLike,
        type: int = 2,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        out: Array | None = None,
        tune: bool = False,
    ) -> Array:
        kind = kind_of(type, orthogonalize)
        return transform(kind, x, *along(n, axis), norm, overwrite_x, None, out, tune)

    def over_axes(
        x: ArrayLike,
        type: int = 2,
        s: Integers | None = None,
        axes: Integers | None = None,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        out: Array | None = None,
        tune: bool = False,
    ) -> Array:
        kind = kind_of(type, orthogonalize)
        return transform(kind, x, s, axes, norm, overwrite_x, None, out, tune)

    return name_function(over_one_axis, name, summary), name_function(
        over_axes, f"{name}n", summary
    )


dct, dctn = define("dct", DCT1, False, "The discrete cosine transform of type 1 to 4")
idct, idctn = define("idct", DCT1, True, "The inverse of a cosine transform")
dst, dstn = define("dst", DST1, False, "The discrete sine transform of type 1 to 4")
idst, idstn = define("idst", DST1, True, "The inverse of a sine transform")
