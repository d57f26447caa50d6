"""The protocol by which scipy.fft hands its calls over."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._arguments import is_array
from .._device import Device
from .._dtypes import BY_NUMPY
from .._host import host_array
from .._transfers import asnumpy
from . import _fourier, _trigonometric

__ua_domain__ = "numpy.scipy.fft"

TRANSFORMS = {
    name: getattr(module, name) for module in (_fourier, _trigonometric) for name in module.__all__
}


def can_take(host: np.ndarray[Any, Any]) -> bool:
    """SciPy transforms integers in double precision."""
    dtype = np.dtype(np.float64) if host.dtype.kind in "biu" else host.dtype
    return host.ndim <= _core.MAX_DIMS and dtype in BY_NUMPY and Device().supports(dtype)


def __ua_function__(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Data from the host go back there. What vkern cannot do is left to the next backend."""
    function = TRANSFORMS.get(method.__name__)
    if function is None or kwargs.get("plan") is not None:
        return NotImplemented
    others = dict(kwargs)
    x, *rest = args or (others.pop("x"),)
    if is_array(x):
        return function(x, *rest, **others)
    host = host_array(x)
    if not can_take(host):
        return NotImplemented
    return asnumpy(function(host, *rest, **others))
