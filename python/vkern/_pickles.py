"""Pickles name this module and its load functions, so those must stay where and as they are.

The first argument of each is the number of its format. Bytes are little-endian.
"""

from __future__ import annotations

import pickle
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _dtypes
from ._device import Device
from ._transfers import download_bits, upload_bits

if TYPE_CHECKING:
    from ._array import Array
    from .random import Generator

FORMAT = 1


def fields_of(format: int, fields: tuple[Any, ...]) -> tuple[Any, ...]:
    if format != FORMAT:
        raise pickle.UnpicklingError(
            f"this pickle has format {format}, and this version of vkern reads format {FORMAT}"
        )
    return fields


def reduce_array(x: Array, protocol: int) -> tuple[Any, ...]:
    host = download_bits(x).reshape(-1).view(np.uint8)
    data = pickle.PickleBuffer(host.data) if protocol >= 5 else host.tobytes()
    return load_array, (FORMAT, x.dtype.name, x.shape, data, _core.is_trainable(x))


def load_array(format: int, *fields: object) -> Array:
    """Format 1 holds the type's name, the shape, the row-major elements, and the trainable mark."""
    name, shape, data, is_trainable = fields_of(format, fields)
    dtype = _dtypes.dtype(name)
    loaded = upload_bits(np.frombuffer(data, dtype._stored).reshape(shape), dtype, Device())
    if is_trainable:
        _core.set_trainable(loaded, True)
    return loaded


def load_generator(format: int, *fields: object) -> Generator:
    """Format 1 holds the dictionary Generator.state."""
    from .random import Generator

    (state,) = fields_of(format, fields)
    return Generator.from_state(state)
