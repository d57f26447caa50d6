"""Scaled dot-product attention."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._arguments import is_array
from .._dtypes import float32, float64
from .._transfers import device_among, on_device
from ._functions import mask_beside

if TYPE_CHECKING:
    from .._array import Array
    from .._hints import ArrayLike

__all__ = ["attention"]


def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    causal: bool = False,
    scale: float | None = None,
    length: ArrayLike | None = None,
) -> Array:
    """softmax(scale * q @ k.mT + mask) @ v, as one kernel that never stores the scores.

    q is (..., heads, queries, depth). k and v may have fewer heads, each of which then serves a
    group of q's. A mask of bools is True where a query may see a key. `causal` makes the queries
    the last of the keys' positions. `scale` defaults to 1 / sqrt(depth). `length` says how many
    of a cache's keys count, in all or for each sequence.
    """
    device = device_among(q, k, v, mask)
    q, k, v = (on_device(each, device) for each in (q, k, v))
    if mask is not None and not is_array(mask):
        wide = float64 if q.dtype == float64 else float32
        is_real = np.asarray(mask).dtype.kind == "f"
        mask = mask_beside(q, mask, wide) if is_real else on_device(mask, device)
    lengths = None if length is None else on_device(length, device)
    if scale is not None and math.isnan(scale):
        raise ValueError("scale is NaN")
    return _core.attention(
        q, k, v, mask, lengths, bool(causal), math.nan if scale is None else scale
    )
