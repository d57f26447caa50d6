"""Running ONNX models on a device, and writing layers as ONNX models. It needs the package onnx."""

try:
    import onnx as _onnx  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "vkern.onnx needs the package onnx: pip install onnx", name=error.name
    ) from error

from . import backend
from ._export import Exporter, export
from ._graph import Port, UnsupportedError, supported_operators
from ._model import Model, load

__all__ = [
    "Exporter",
    "Model",
    "Port",
    "UnsupportedError",
    "backend",
    "export",
    "load",
    "supported_operators",
]
