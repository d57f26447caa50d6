"""Elementwise functions. Their results are computed when needed, so that chains of them fuse."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any, Protocol, cast, overload

from . import _core, _dtypes
from ._arguments import Function, shortcut
from ._device import default_dtype
from ._indexing import add_at, nonzero
from ._operands import apply, deliver
from ._transfers import asarray, on_one_device

if TYPE_CHECKING:
    from ._array import Array
    from ._hints import ArrayLike, Key

__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "allclose", "angle", "arccos", "arccosh", "arcsin",
    "arcsinh", "arctan", "arctan2", "arctanh", "around", "array_equal", "asin", "asinh", "atan",
    "atan2", "atanh", "bitwise_and", "bitwise_invert", "bitwise_left_shift", "bitwise_not",
    "bitwise_or", "bitwise_right_shift", "bitwise_xor", "ceil", "clip", "conj", "conjugate",
    "copysign", "cos", "cosh", "divide", "equal", "erf", "exp", "exp2", "expm1", "floor",
    "floor_divide", "greater", "greater_equal", "hypot", "imag", "invert", "isclose", "isfinite",
    "isinf", "isnan", "left_shift", "less", "less_equal", "log", "log1p", "log2", "log10",
    "logaddexp", "logical_and", "logical_not", "logical_or", "logical_xor", "make_complex",
    "maximum", "minimum", "mod", "multiply", "nan_to_num", "negative", "nextafter", "not_equal",
    "positive", "pow", "power", "real", "reciprocal", "remainder", "right_shift", "rint", "round",
    "rsqrt", "sign", "signbit", "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh",
    "true_divide", "trunc", "where",
]  # fmt: skip


class Unary(Protocol):
    def __call__(self, x: ArrayLike, /, out: Array | None = None) -> Array: ...


class Binary(Protocol):
    def __call__(self, x1: ArrayLike, x2: ArrayLike, /, out: Array | None = None) -> Array: ...


class At(Protocol):
    def __call__(self, x: Array, key: Key, values: ArrayLike, /) -> None: ...


class Accumulating(Binary, Protocol):
    at: At


def named(general: Function, name: str, op: str) -> Function:
    general.__name__ = general.__qualname__ = name
    general.__doc__ = f"The library's elementwise operation `{op}`, broadcast as in NumPy."
    return shortcut("map", op)(general)


def unary(name: str, op: str | None = None) -> Unary:
    def general(x: ArrayLike, /, out: Array | None = None) -> Array:
        return apply(op or name, out, x)

    return named(general, name, op or name)


def binary(name: str, op: str | None = None) -> Binary:
    def general(x1: ArrayLike, x2: ArrayLike, /, out: Array | None = None) -> Array:
        return apply(op or name, out, x1, x2)

    return named(general, name, op or name)


negative = unary("negative", "neg")
square = unary("square")
reciprocal = unary("reciprocal")
abs = absolute = unary("abs")
sign = unary("sign")
floor = unary("floor")
ceil = unary("ceil")
trunc = unary("trunc")
isnan = unary("isnan")
isinf = unary("isinf")
isfinite = unary("isfinite")
signbit = unary("signbit")
logical_not = unary("logical_not", "not")
bitwise_invert = invert = bitwise_not = unary("bitwise_invert", "bitnot")
sin = unary("sin")
cos = unary("cos")
tan = unary("tan")
asin = arcsin = unary("asin")
acos = arccos = unary("acos")
atan = arctan = unary("atan")
sinh = unary("sinh")
cosh = unary("cosh")
tanh = unary("tanh")
asinh = arcsinh = unary("asinh")
acosh = arccosh = unary("acosh")
atanh = arctanh = unary("atanh")
exp = unary("exp")
exp2 = unary("exp2")
expm1 = unary("expm1")
log = unary("log")
log2 = unary("log2")
log10 = unary("log10")
log1p = unary("log1p")
sqrt = unary("sqrt")
rsqrt = unary("rsqrt")
erf = unary("erf")
conj = conjugate = unary("conj")
angle = unary("angle")

add = cast(Accumulating, binary("add"))
subtract = binary("subtract", "sub")
multiply = binary("multiply", "mul")
divide = true_divide = binary("divide", "div")
pow = power = binary("pow")
floor_divide = binary("floor_divide", "floordiv")
remainder = mod = binary("remainder", "mod")
copysign = binary("copysign")
nextafter = binary("nextafter")
minimum = binary("minimum")
maximum = binary("maximum")
equal = binary("equal", "eq")
not_equal = binary("not_equal", "ne")
less = binary("less", "lt")
less_equal = binary("less_equal", "le")
greater = binary("greater", "gt")
greater_equal = binary("greater_equal", "ge")
logical_and = binary("logical_and", "and")
logical_or = binary("logical_or", "or")
logical_xor = binary("logical_xor", "xor")
bitwise_and = binary("bitwise_and", "bitand")
bitwise_or = binary("bitwise_or", "bitor")
bitwise_xor = binary("bitwise_xor", "bitxor")
bitwise_left_shift = left_shift = binary("bitwise_left_shift", "shl")
bitwise_right_shift = right_shift = binary("bitwise_right_shift", "shr")
atan2 = arctan2 = binary("atan2")
logaddexp = binary("logaddexp")
hypot = binary("hypot")
make_complex = binary("make_complex", "complex")

add.at = add_at


def positive(x: ArrayLike, /, out: Array | None = None) -> Array:
    """A copy."""
    x = asarray(x)
    if x.dtype is _dtypes.bool:
        raise TypeError("positive does not take type bool")
    return deliver(_core.cast(x, x.dtype), out)


def round(x: ArrayLike, /, decimals: int = 0, out: Array | None = None) -> Array:
    """To the nearest multiple of 10**-decimals, where ties go to even."""
    x = asarray(x)
    if decimals == 0 or (decimals > 0 and x.dtype.kind in "biu"):
        return apply("round", out, x)
    if x.dtype.kind == "c":
        return make_complex(round(x.real, decimals), round(x.imag, decimals), out)
    scale = 10.0 ** builtins.abs(decimals)
    holds_scale = x.dtype.kind != "f" or scale <= _dtypes.finfo(x.dtype).max
    wide = x if holds_scale else asarray(x, default_dtype(x.device))
    if decimals > 0:  # A number that overflows when it is scaled has no digits to lose.
        rounded = where(isfinite(wide * scale), round(wide * scale) / scale, wide)
    else:
        rounded = round(wide / scale) * scale
    return deliver(_core.cast(rounded, x.dtype), out)


around = round


def rint(x: ArrayLike, /, out: Array | None = None) -> Array:
    """As round, and the result is floating."""
    x = asarray(x)
    return apply(
        "round",
        out,
        asarray(x, _core.promote(x.dtype, _dtypes.float16)) if x.dtype.kind in "biu" else x,
    )


def clamping(general: Function) -> Function:
    """Array takes clip as a method, and in that cycle mypy can only follow a plain decorator."""
    return shortcut("map", "clamp")(general)


@clamping
def clip(
    x: ArrayLike,
    /,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    out: Array | None = None,
) -> Array:
    """minimum(maximum(x, min), max), where None is no bound."""
    x = asarray(x)
    if min is None and max is None:
        return deliver(_core.cast(x, x.dtype), out)
    if x.dtype.kind in "iu":  # So an integer bound may lie outside the type's range.
        limits = _dtypes.iinfo(x.dtype)
        min = None if type(min) is int and min <= limits.min else min
        max = None if type(max) is int and max >= limits.max else max
    if min is not None and max is not None:
        return apply("clamp", out, x, min, max)
    if min is not None:
        return maximum(x, min, out)
    return clip(x, out=out) if max is None else minimum(x, max, out)


@overload
def where(condition: ArrayLike, /) -> tuple[Array, ...]: ...
@overload
def where(
    condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /, out: Array | None = None
) -> Array: ...
@shortcut("map", "where")
def where(
    condition: ArrayLike,
    x1: ArrayLike | None = None,
    x2: ArrayLike | None = None,
    /,
    out: Array | None = None,
) -> Array | tuple[Array, ...]:
    """x1 where the condition holds, and x2 elsewhere. Without those two, it is nonzero."""
    if x1 is None and x2 is None and out is None:
        return nonzero(condition)
    if x1 is None or x2 is None:
        raise ValueError("where needs both x1 and x2, or neither")
    return apply("where", out, condition, x1, x2)


def real(x: ArrayLike, /) -> Array:
    """The real parts, as a view."""
    x = asarray(x)
    return _core.part(x, False) if x.dtype.kind == "c" else x


def imag(x: ArrayLike, /) -> Array:
    """The imaginary parts, as a view. An array that is not complex gives zeros."""
    x = asarray(x)
    return _core.part(x, True) if x.dtype.kind == "c" else apply("imag", None, x)


def nan_to_num(
    x: ArrayLike, /, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """A copy with numbers for NaN and the infinities: by default 0 and the type's extremes."""
    x = asarray(x)
    if x.dtype.kind == "c":
        parts = (
            nan_to_num(part, nan=nan, posinf=posinf, neginf=neginf) for part in (x.real, x.imag)
        )
        return make_complex(next(parts), next(parts))
    if x.dtype.kind != "f":
        return _core.cast(x, x.dtype)
    limits = _dtypes.finfo(x.dtype)
    high = where(x == float("inf"), limits.max if posinf is None else posinf, x)
    low = where(x == float("-inf"), limits.min if neginf is None else neginf, high)
    return asarray(where(isnan(x), nan, low), x.dtype)


def weakened(x: Array, given: Any, other: Array) -> Array:
    """If x was given as a Python number, it takes the precision of the floats beside it."""
    is_weak = type(given) in (int, float, complex) and other.dtype.kind in "fc"
    return asarray(x, _dtypes.result_type(other, given)) if is_weak else x


def isclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    """Whether abs(a - b) <= atol + rtol * abs(b), where infinities are close to themselves."""
    x, y = on_one_device(a, b)
    x, y = weakened(x, a, y), weakened(y, b, x)
    y = y if y.dtype.kind in "fc" else asarray(y, default_dtype(y.device))
    x = asarray(x, default_dtype(x.device)) if x.dtype.kind in "iu" else x
    close = (abs(x - y) <= atol + rtol * abs(y)) & isfinite(y) | (x == y)
    return close | isnan(x) & isnan(y) if equal_nan else close


def allclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether isclose holds everywhere. It waits."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Whether shapes and elements are equal. It waits."""
    a, b = on_one_device(a1, a2)
    return a.shape == b.shape and bool(
        ((a == b) | isnan(a) & isnan(b) if equal_nan else a == b).all()
    )
