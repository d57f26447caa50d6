"""ONNX's operators, as functions. Importing a module registers its own."""

from . import elementwise, layers, reductions, shapes
from .registry import OPERATORS, Operator

__all__ = ["OPERATORS", "Operator", "elementwise", "layers", "reductions", "shapes"]
