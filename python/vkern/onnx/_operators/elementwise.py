"""Operators that treat each element by itself. On a device, chains of them fuse."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import onnx

import vkern
from vkern import Array, nn

from .._tensors import CARRIERS, Type, is_floating, namespace, widened
from .registry import operator

arithmetic = functools.partial(operator, takes_numpy=True, takes_scalars=True)

UNARY = {
    "Abs": "abs", "Acos": "acos", "Acosh": "acosh", "Asin": "asin", "Asinh": "asinh",
    "Atan": "atan", "Atanh": "atanh", "BitwiseNot": "invert", "Ceil": "ceil", "Cos": "cos",
    "Cosh": "cosh", "Exp": "exp", "Expm1": "expm1", "Floor": "floor", "IsNaN": "isnan",
    "Log": "log", "Log1p": "log1p", "Neg": "negative", "Not": "logical_not",
    "Reciprocal": "reciprocal", "Round": "rint", "Sign": "sign", "Sin": "sin", "Sinh": "sinh",
    "Sqrt": "sqrt", "Tan": "tan", "Tanh": "tanh",
}  # fmt: skip
# Max and Min take any number of inputs.
BINARY = {
    "Add": "add", "And": "logical_and", "BitwiseAnd": "bitwise_and", "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor", "Equal": "equal", "Greater": "greater",
    "GreaterOrEqual": "greater_equal", "Less": "less", "LessOrEqual": "less_equal",
    "Max": "maximum", "Min": "minimum", "Mul": "multiply", "Or": "logical_or", "Sub": "subtract",
    "Xor": "logical_xor",
}  # fmt: skip


def apply(name: str, x: Any) -> Any:
    return getattr(namespace(x), name)(x)


def combine(name: str, *values: Any) -> Any:
    return functools.reduce(getattr(namespace(*values), name), values)


for table, general in ((UNARY, apply), (BINARY, combine)):
    for op, name in table.items():
        arithmetic(op)(functools.partial(general, name))


@arithmetic("Sum")
def total(*values: Any) -> Any:
    """A partial sum of 16-bit floats may overflow where the whole does not."""
    is_long = len(values) > 2
    return combine("add", *(widened(x) if is_long and hasattr(x, "dtype") else x for x in values))


@operator("Mean", takes_numpy=True)
def mean(*values: Any) -> Any:
    return combine("add", *map(widened, values)) / len(values)


@arithmetic("Div")
def divide(a: Any, b: Any, *, dtype: Type) -> Any:
    if is_floating(dtype):
        return a / b
    return a // b + ((a % b != 0) & ((a < 0) != (b < 0)))  # toward zero


@arithmetic("Mod")
def modulo(a: Any, b: Any, *, dtype: Type, fmod: int = 0) -> Any:
    if not fmod:
        return a % b
    if is_floating(dtype):
        return namespace(a, b).copysign(abs(a) % abs(b), a)
    return a - divide(a, b, dtype=dtype) * b


@arithmetic("Pow")
def power(x: Any, y: Any, *, dtype: Type) -> Any:
    if isinstance(y, int | float) and y == 2:
        return x * x
    # Promoting an integer exponent would lead to float64, which is slow or missing.
    if is_floating(dtype) and isinstance(y, Array) and y.dtype.kind != "f":
        x = widened(x)
        y = y.astype(x.dtype)
    return x**y


@arithmetic("Where")
def where(condition: Any, a: Any, b: Any) -> Any:
    return namespace(condition, a, b).where(condition, a, b)


@arithmetic("Clip")
def clip(x: Any, low: Any = None, high: Any = None) -> Any:
    x = x if low is None else combine("maximum", x, low)
    return x if high is None else combine("minimum", x, high)


@arithmetic("IsInf")
def is_infinite(x: Any, *, detect_negative: int = 1, detect_positive: int = 1) -> Any:
    is_wanted = (x < 0) & bool(detect_negative) | (x > 0) & bool(detect_positive)
    return namespace(x).isinf(x) & is_wanted


@operator("Cast", takes_numpy=True)
@operator("CastLike", takes_numpy=True)
def cast(x: Any, *, dtype: Type, to: int = 0, saturate: int = 1, round_mode: str = "up") -> Any:
    """`dtype` already says what `to`, or CastLike's second input, asks for."""
    if isinstance(x, Array):
        return x.astype(CARRIERS[dtype], copy=False)
    if x.dtype.kind == "O" and dtype.kind != "O":
        x = x.astype(dtype if dtype.kind in "iu" else np.float64)
    elif x.dtype.type.__module__ == "ml_dtypes":  # Not all of those convert into each other.
        x = x.astype(np.int32 if "int" in x.dtype.name else np.float32)
    elif x.dtype.kind == "b" and dtype.kind == "O":  # "True" is no number, and could not come back.
        x = x.astype(np.int32)
    if dtype.name == "float8_e8m0fnu":
        return onnx.numpy_helper.to_float8e8m0(x, saturate, round_mode)
    if saturate and dtype.name.startswith("float8"):
        return onnx.numpy_helper.saturate_cast(x, dtype)
    return x.astype(str if dtype.kind == "O" else dtype)


@operator("Erf")
def erf(x: Array) -> Array:
    return vkern.erf(x)


@operator("Relu")
def relu(x: Array) -> Array:
    return nn.relu(x) if x.dtype.kind == "f" else vkern.maximum(x, 0)


@operator("Sigmoid")
def sigmoid(x: Array) -> Array:
    return nn.sigmoid(x)


@operator("Gelu")
def gelu(x: Array, *, approximate: str = "none") -> Array:
    if approximate == "none":
        return nn.gelu(x)
    if approximate != "tanh":
        raise ValueError(f"approximate is {approximate!r}, and must be 'none' or 'tanh'")
    x = widened(x)
    # (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel where x is negative.
    return x * nn.sigmoid(math.sqrt(8 / math.pi) * (x + x * x * x * 0.044715))


@operator("PRelu")
@operator("LeakyRelu")
def leaky_relu(x: Array, alpha: Array | float = 0.01) -> Array:
    return vkern.where(x < 0, x * alpha, x)


@operator("Elu")
def elu(x: Array, *, alpha: float = 1.0) -> Array:
    return vkern.where(x < 0, alpha * vkern.expm1(widened(x)), x)


@operator("Selu")
def selu(
    x: Array, *, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805
) -> Array:
    return gamma * elu(x, alpha=alpha)


@operator("HardSigmoid")
def hard_sigmoid(x: Array, *, alpha: float = 0.2, beta: float = 0.5) -> Array:
    return vkern.clip(alpha * widened(x) + beta, 0.0, 1.0)


@operator("HardSwish")
def hard_swish(x: Array) -> Array:
    return x * hard_sigmoid(x, alpha=1 / 6)


@operator("Swish")
def swish(x: Array, *, alpha: float = 1.0) -> Array:
    return x * nn.sigmoid(alpha * widened(x))


@operator("Softplus")
def softplus(x: Array) -> Array:
    return vkern.logaddexp(x, 0.0)


@operator("Mish")
def mish(x: Array) -> Array:
    return x * vkern.tanh(softplus(widened(x)))
