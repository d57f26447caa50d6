"""Arrays on any Vulkan GPU, under the names of the Array API standard and of NumPy."""

from importlib import import_module as _import_module
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi
from types import ModuleType as _ModuleType

from . import _core, _inspection
from . import fft as fft
from . import nn as nn
from . import random as random
from ._array import Array as Array
from ._core import LimitError as LimitError
from ._creation import *
from ._device import *
from ._dtypes import *
from ._elementwise import *
from ._indexing import *
from ._joining import *
from ._measuring import *
from ._products import *
from ._reductions import *
from ._sorting import *

# The build writes this module: see cmake/Functions.cmake.
from ._table_functions import *  # type: ignore[import-not-found, import-untyped, unused-ignore]
from ._transfers import *
from ._views import *

newaxis = None

__version__ = _core.VERSION
__array_api_version__ = _inspection.API_VERSIONS[-1]
__array_namespace_info__ = _inspection.NamespaceInfo

# Pickles name functions and classes by their module, and only this one is public.
for _public in [value for name, value in globals().items() if name[0] != "_" and callable(value)]:
    _public.__module__ = __name__


def __getattr__(name: str) -> _ModuleType:
    """vkern.onnx is imported at its first use, since the package that it needs is optional."""
    if name == "onnx":
        return _import_module(".onnx", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
