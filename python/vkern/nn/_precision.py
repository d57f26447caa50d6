"""Mixed precision."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from .. import _core, _dtypes

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._hints import DTypeLike

__all__ = ["autocast"]


@contextlib.contextmanager
def autocast(dtype: DTypeLike | None = "float16") -> Iterator[None]:
    """In this `with` block, this thread's products and convolutions compute in float16 or bfloat16.

    The weights and their gradients stay float32. None turns it off for a part of such a block.
    """
    outer = _core.autocast_dtype()
    _core.autocast(None if dtype is None else _dtypes.dtype(dtype))
    try:
        yield
    finally:
        _core.autocast(outer)
