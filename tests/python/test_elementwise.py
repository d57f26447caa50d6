"""Functions and operators: their names, promotion, broadcasting, outputs and errors."""

import math
import operator

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import vkern
from elementwise import OWN
from lacks import where_possible

from .twins import (
    REAL_TYPES,
    TYPES,
    agree,
    assert_matches,
    edge_values,
    examples,
    in_full_runs,
    shapes,
    shapes_within,
    thin,
    twins,
)

pytestmark = pytest.mark.arrays

EXACT_UNARY = """negative positive abs sign floor ceil trunc rint isnan isinf isfinite signbit
    logical_not bitwise_invert conj real imag square sqrt nan_to_num"""
ROUNDED_UNARY = """sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp exp2 expm1 log
    log2 log10 log1p reciprocal angle"""
EXACT_BINARY = """add subtract multiply floor_divide remainder copysign nextafter minimum maximum
    equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor
    bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift"""
ROUNDED_BINARY = "divide pow atan2 hypot logaddexp"
ALIASES = """absolute invert bitwise_not arcsin arccos arctan arcsinh arccosh arctanh conjugate
    true_divide power mod left_shift right_shift arctan2"""
ARITHMETIC = ["add", "sub", "mul", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift"]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]

PYTHON_NUMBERS = [2, -3, 0, 0.5, -2.0, True, 2**31, 2**40, 2**70, -(2**70), math.inf, math.nan]
NUMPY_NUMBERS = [
    np.float32(1.5),
    np.float64(2.5),
    np.int64(3),
    np.uint32(2),
    np.True_,
    np.array(2.0),
]
NUMBERS = st.sampled_from(PYTHON_NUMBERS + NUMPY_NUMBERS)


@st.composite
def operands(draw, count, types=TYPES, **options):
    shape = draw(shapes())
    return [draw(twins(shapes_within(shape), types, **options)) for _ in range(count)]


def calling(name):
    return lambda xp, *arguments: getattr(xp, name)(*arguments)


@in_full_runs
def test_each_name_stands_for_its_own_function():
    """All in a few kernels, since results that are added up fuse."""
    x = np.float32([0.3, 0.55, 0.8])
    names = ROUNDED_UNARY.split()
    for some in (names[i : i + 6] for i in range(0, len(names), 6)):

        def weighted(xp, a, some=some):
            terms = (getattr(xp, name)(1 / a if name == "acosh" else a) for name in some)
            return sum(term * (i + 2) for i, term in enumerate(terms))

        actual = np.asarray(weighted(vkern, vkern.asarray(x)))
        np.testing.assert_allclose(actual, weighted(np, np.float64(x)), rtol=1e-5)


def test_aliases():
    for alias in ALIASES.split():
        assert getattr(np, getattr(vkern, alias).__name__) is getattr(np, alias)


@pytest.mark.parametrize("name", [*EXACT_UNARY.split(), *ROUNDED_UNARY.split()])
def test_result_types_of_one_operand(name):
    for dtype in REAL_TYPES:
        assert_same_type(name, np.ones(0, dtype))


@pytest.mark.parametrize("name", [*EXACT_BINARY.split(), *ROUNDED_BINARY.split()])
def test_result_types_of_two_operands(name):
    for first in REAL_TYPES:
        for second in [*(np.ones(0, dtype) for dtype in REAL_TYPES), 1, 1.0, True, np.float32(1)]:
            assert_same_type(name, np.ones(0, first), second)


def assert_same_type(name, *empties):
    def code(xp, *operands):
        result = getattr(xp, name)(*(xp.asarray(x) if np.ndim(x) else x for x in operands))
        # NumPy has no such loop for bool, and takes the next larger type.
        return result.astype(bool) if name == "conj" and empties[0].dtype == bool else result

    agree(code, *empties)


@examples(8, 500)
@given(st.sampled_from(EXACT_UNARY.split()), twins(types=REAL_TYPES, values=edge_values))
def test_exact_functions_of_one_operand(name, x):
    assume(name != "conj" or x.memory.dtype != bool)
    agree(calling(name), x, ulps=name == "sqrt")


def in_wider_type(name):
    """NumPy's function, with the error of a single rounding."""

    def code(xp, *arrays):
        if xp is vkern:
            return getattr(vkern, name)(*arrays)
        function = OWN.get(name) or getattr(np, name)
        dtype = function(*(x.reshape(-1) if name in OWN else x for x in arrays)).dtype
        wide = np.longdouble if dtype.kind == "f" else dtype
        return function(*(x.astype(dtype).astype(wide) for x in arrays)).astype(dtype)

    return code


@examples(3, 300)
@given(
    st.sampled_from([*ROUNDED_UNARY.split(), "rsqrt", "erf"]),
    twins(shapes(1, sides=(2, 3, 5, 1)), [np.float32, np.float64, np.float16], edge_values),
)
def test_rounded_functions_of_one_operand(name, x):
    agree(in_wider_type(name), x, ulps=4)


@examples(8, 500)
@given(st.sampled_from(EXACT_BINARY.split()), operands(2, REAL_TYPES, values=edge_values))
def test_exact_functions_of_two_operands(name, pair):
    agree(calling(name), *pair, ulps=name == "floor_divide")


@examples(2, 150)
@given(
    st.sampled_from(ROUNDED_BINARY.split()),
    operands(2, [np.float32, np.float64, np.float16], values=edge_values),
)
def test_rounded_functions_of_two_operands(name, pair):
    agree(in_wider_type(name), *pair, ulps=4, scale=name == "logaddexp")


@examples(2, 150)
@given(
    st.sampled_from(
        [
            lambda xp, z, x: z * x - z / 2j,
            lambda xp, z, x: xp.conj(z) + x * 1j,
            lambda xp, z, x: xp.abs(z) ** 2 * x,
            lambda xp, z, x: xp.exp(z / 4) + xp.angle(z),
            lambda xp, z, x: xp.where(z == x, z.real, z.imag),
            lambda xp, z, x: xp.round(z / 4, 1),
        ]
    ),
    shapes().flatmap(
        lambda s: st.tuples(twins(s, [np.complex64, np.complex128]), twins(shapes_within(s)))
    ),
)
def test_complex_operands(code, pair):
    agree(code, *pair, ulps=8, scale=4)


@examples(10, 600)
@given(st.sampled_from(ARITHMETIC + COMPARISONS), twins(types=REAL_TYPES), NUMBERS, st.booleans())
def test_operators_with_a_number_on_either_side(name, x, number, is_reflected):
    function = getattr(operator, f"__{name}__")
    # NumPy would compute in int8, and cannot compare bool with a number past 64 bits.
    assume(x.memory.dtype != bool or type(number) is not int or abs(number) < 2**63)
    agree(lambda xp, a: function(number, a) if is_reflected else function(a, number), x)


@examples(15, 600)
@given(st.sampled_from([*ARITHMETIC, "truediv"]), st.data())
def test_operators_in_place(name, data):
    target = data.draw(twins(types=REAL_TYPES))
    shape = target.host.shape
    other = data.draw(twins(shapes_within(shape), REAL_TYPES) | NUMBERS)

    def code(xp, a, b):
        return getattr(operator, f"__i{name}__")(a, b) is a

    agree(code, target, other, ulps=name == "truediv")


@examples(5, 300)
@given(st.sampled_from(["add", "less", "maximum"]), st.data())
def test_outputs_cast_and_broadcast(name, data):
    out = data.draw(twins(types=[np.float32, np.float64, np.int64, np.complex64, np.bool_]))
    a, b = (data.draw(twins(shapes_within(out.host.shape), REAL_TYPES)) for _ in range(2))
    agree(lambda xp, a, b, out: getattr(xp, name)(a, b, out=out) is out, a, b, out)


@examples(3, 200)
@given(operands(3, REAL_TYPES, values=edge_values), st.data())
def test_where_and_clip(arrays, data):
    x, y, z = arrays
    low, high = (data.draw(st.sampled_from([bound, 1, -0.5, None])) for bound in (y, z))
    assume(x.memory.dtype != bool or low is not None or high is not None)
    agree(calling("clip"), x, low, high)
    agree(calling("where"), x, 2 if low is None else low, 3.5 if high is None else high)


@examples(6, 400)
@given(twins(), st.sampled_from(TYPES))
def test_casts(x, dtype):
    assume(np.dtype(dtype).kind != "u" or x.memory.dtype.kind in "biu")
    agree(lambda xp, a: a.astype(dtype), x)


@pytest.mark.parametrize("exponent", [2, 2.0, 0.5, -1, 3])
@pytest.mark.parametrize("dtype", thin([np.float32, np.int32]))
def test_powers_by_a_number(dtype, exponent):
    agree(lambda xp: xp.asarray([1, 4, 9, -2, 0], dtype) ** exponent, ulps=4)


def test_numbers_alone_and_data_from_the_host():
    host = np.float32([1, 2, 3])
    agree(lambda xp: (xp.negative(4.0), xp.add(1, 2), xp.add(1, np.float32(2)), xp.add([1], [2.5])))
    agree(lambda xp: (host * xp.asarray(host), xp.asarray(host) - [1, 1, 1]))
    agree(lambda xp: (*divmod(xp.asarray([3, -5]), 2), *divmod(7, xp.asarray([3, -5]))))
    agree(lambda xp: xp.asarray(host) * np.uint8(2))


def test_numpy_leaves_on_the_device_what_vkern_can_do():
    host, x = np.float32([1, 4]), vkern.asarray([1, 4], "float32")
    assert_matches(np.sqrt(x), np.sqrt(host))
    np.testing.assert_array_equal(np.cbrt(x), np.cbrt(host), strict=True)
    total = same = np.ones(2, np.float32)
    total += x
    assert total is same
    np.testing.assert_array_equal(total, host + 1)
    assert_matches(np.sum(x), host.sum())
    with pytest.raises(TypeError):
        np.cbrt(x, out=x)


@in_full_runs
def test_closeness():
    a, b = [1.0, np.inf, np.nan, 1e-9, 2.0], [1 + 1e-6, np.inf, np.nan, 0.0, np.inf]
    for equal_nan in thin([True, False]):
        for name in ("isclose", "allclose", "array_equal"):
            agree(lambda xp, f, e: getattr(xp, f)(a, b, equal_nan=e), name, equal_nan)
    agree(lambda xp: xp.array_equal(a, a, equal_nan=True))
    agree(lambda xp: xp.array_equal(a, [a], equal_nan=True))


def test_rounding_to_decimals():
    agree(lambda xp: xp.round(xp.asarray([1.234, -2.5, 1251.0]), 2), ulps=1)
    with where_possible(np.float64):  # as in NumPy
        agree(lambda xp: xp.round(xp.asarray([1234, -25, 15]), -1))


def test_bfloat16():
    x = vkern.asarray([1, 1 + 2**-7, 1 + 2**-9, 3e38], vkern.bfloat16)
    np.testing.assert_array_equal(np.asarray(x)[:3], np.float32([1, 1 + 2**-7, 1]), strict=True)
    assert ((x * 2).dtype, (x * 2).tolist()[1::2]) == (vkern.bfloat16, [2 + 2**-6, math.inf])
    assert (x + x.astype("float16")).dtype == np.float32


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        (lambda x: x + "text", TypeError, "unsupported operand"),
        (lambda x: x + x[:2], ValueError, r"\(3\).*\(2\)"),
        (lambda x: operator.iadd(x, x[None]), ValueError, r"out has shape \(3,\)"),
        (lambda x: operator.iadd(x[:1], x), ValueError, "does not broadcast"),
        (lambda x: x + 2**40, OverflowError, "1099511627776"),
        (lambda x: x**-1, ValueError, "negative power"),
        (lambda x: vkern.sin(x.astype("complex64")), TypeError, "sin does not take"),
        (lambda x: vkern.add(x), TypeError, "missing 1 required"),
        (lambda x: vkern.add(x, x, out=np.zeros(3)), TypeError, "out must be a vkern.Array"),
        (lambda x: operator.iadd(x, 0.5), TypeError, "float64 to out's type int32"),
        (lambda x: operator.iadd(vkern.broadcast_to(x, (1, 3)), 1), ValueError, "read-only"),
    ],
)
def test_refusals_name_their_cause_and_change_nothing(code, error, message):
    x = vkern.asarray([1, 2, 3], "int32")
    with pytest.raises(error, match=message):
        code(x)
    assert x.tolist() == [1, 2, 3]


def test_a_type_is_not_equal_to_an_array():
    assert vkern.float32.__eq__(vkern.ones(2, dtype="int32")) is False


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64", "int32"])
@pytest.mark.parametrize("number", [0.1, 2])
def test_isclose_takes_a_number_in_the_precision_of_the_array(dtype, number):
    host = np.array([0.1, 2]).astype(dtype)
    x = vkern.asarray(host)
    assert vkern.isclose(x, number, 0, 0).tolist() == np.isclose(host, number, 0, 0).tolist()
    assert vkern.isclose(number, x, 0, 0).tolist() == np.isclose(number, host, 0, 0).tolist()
