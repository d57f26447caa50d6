"""Clipping gradients by their norm."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, overload

from .. import _core
from .._arguments import is_array

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .._array import Array

__all__ = ["clip_by_norm"]


@overload
def clip_by_norm(gradients: Array, max_norm: float) -> tuple[Array, Array]: ...  # type: ignore[overload-overlap]
@overload
def clip_by_norm(
    gradients: Mapping[str, Array], max_norm: float
) -> tuple[dict[str, Array], Array]: ...
@overload
def clip_by_norm(gradients: Iterable[Array], max_norm: float) -> tuple[list[Array], Array]: ...
def clip_by_norm(gradients: Any, max_norm: float) -> tuple[Any, Array]:
    """One gradient, a list or a dict of them, times min(max_norm / (norm + 1e-6), 1); and the norm.

    That is the root of the sum of all their squares. It stays on the device. A tied weight counts
    once, if its gradients are one array, or are as one call of `Tape.gradient` gave them.
    """
    if is_array(gradients):
        clipped, norm = _core.clip_by_norm((gradients,), max_norm)
        return clipped, norm
    is_named = isinstance(gradients, Mapping)
    *each, norm = _core.clip_by_norm(tuple(gradients.values() if is_named else gradients), max_norm)
    return dict(zip(gradients, each, strict=True)) if is_named else each, norm
