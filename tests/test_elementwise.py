"""Each operation in each type, promotion, scalars and casts, against NumPy."""

import itertools
import warnings

import numpy as np
import pytest

from binding import BF16
from elementwise import TYPES, assert_same, awkward, numpy_function
from lacks import by_default, skip_without_f64, where_possible
from products import rounded, widened
from support import Placed, refused

pytestmark = [pytest.mark.arrays, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

COMPLEX_OPS = "add sub mul div pow neg square reciprocal abs sign where round eq ne isnan isinf"
COMPLEX_OPS += " isfinite and or xor not exp log sqrt real imag conj angle"
EXACT_OPS = "add sub mul neg square abs sign copysign nextafter floor ceil trunc round mod where"
EXACT_OPS += " real imag conj complex"
# NumPy makes int8 or f16 of these for bool.
SAME_FOR_BOOL = {"round", "conj"}


def every_pairing(values, arity):
    columns = np.meshgrid(*[values] * min(arity, 2), indexing="ij")
    columns = [column.ravel() for column in columns]
    return [*columns, np.roll(columns[-1], 5)][:arity]


def expected_of(name, operands):
    dtype = operands[-1].dtype
    if dtype.kind == "c" and name not in COMPLEX_OPS.split():
        raise TypeError(name)
    if dtype.kind == "b" and name in SAME_FOR_BOOL:
        return operands[0]
    result = np.asarray(numpy_function(name)(*operands))
    if result.dtype.kind in "fc" and name not in EXACT_OPS.split() and name != "floordiv":
        wide = [x.astype(np.result_type(x, np.float64)) for x in operands]
        result = np.asarray(numpy_function(name)(*wide), result.dtype)
    return result.astype(np.int32) if (dtype, result.dtype) == (bool, np.int8) else result


def check_operation(vk, gpu, rng, name, dtype):
    operands = every_pairing(awkward(rng, dtype, 31), vk.lib.vkern_op_arity(vk.OPS[name]))
    kind = np.dtype(dtype).kind
    if kind == "i" and name == "pow":
        operands[1] = np.abs(operands[1] // 2)  # NumPy refuses negative ones.
    if kind in "iub" and name == "reciprocal":
        operands[0] = np.where(operands[0] == 0, True, operands[0])  # NumPy's 1/0 is undefined.
    if name == "logaddexp" and kind == "f":
        operands[0] = np.abs(operands[0])  # Near a result of 0 it has a bound of its own.
    if name == "nextafter" and dtype == np.float16:
        operands[1][operands[0] == operands[1]] = 1  # NumPy gives x for two zeros, and C99 y.
    arrays = [gpu.array(x) for x in operands]
    try:
        expected = expected_of(name, operands)
    except TypeError:
        with refused("DTYPE", f"{name} does not take type"):
            vk.map(name, *arrays)
        return
    out = Placed(gpu, expected.shape, expected.dtype)
    is_exact = name in EXACT_OPS.split() and (kind != "c" or name not in "mul square abs sign")
    ulps = (
        0
        if is_exact
        else 40
        if (name, kind) == ("pow", "c")
        else 8
        if name in ("gelu", "erfc")
        else 5
    )
    with where_possible(dtype, expected.dtype):
        vk.map(name, *arrays, out=out.view)
        assert_same(out.result(), expected, ulps)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_operation(vk, gpu, rng, thinned, dtype):
    # Integers have routines of their own, and other tests hold f32 and f64 to their bounds.
    nth = {np.int32: 3, np.int64: 3, np.uint64: 4, np.uint8: 12, np.int16: 12}.get(dtype, 6)
    failures = []
    for name in thinned(vk.OPS, nth, TYPES.index(dtype) // 2):
        try:
            check_operation(vk, gpu, rng, name, dtype)
        except AssertionError as failure:
            failures.append(f"{name}: {failure}")
    assert not failures, "\n".join(failures)


def saturated(values, dtype):
    info = np.iinfo(dtype)
    reals = np.nan_to_num(values.real.astype(np.float64), posinf=2.0**70, neginf=-(2.0**70))
    return np.array([min(max(int(x), info.min), info.max) for x in reals], dtype)


def test_casts(vk, gpu, rng, thinned):
    for source, target in thinned(itertools.permutations(TYPES, 2), 5):
        values = awkward(rng, source, 500)
        if values.dtype.kind == "f":
            values[100:] *= 2.0 ** rng.integers(-30, 70, 400)
        with warnings.catch_warnings(action="ignore"):
            expected = values.astype(target)
        if values.dtype.kind in "fc" and expected.dtype.kind in "iu":
            expected = saturated(values, target)
        with where_possible(source, target):
            assert_same(vk.cast(gpu.array(values), target).read(), expected)


@pytest.mark.parametrize("narrow", [np.float16, BF16])
def test_16_bit_types_widen_to_f64_exactly_and_round_once(vk, gpu, narrow):
    every = np.arange(2**16, dtype=np.uint16).view(narrow)
    wide = widened(every)
    assert_same(vk.cast(gpu.array(every), np.float64).read(), wide)
    finite = np.unique(wide[np.isfinite(wide)])
    ties = (finite[1:] + finite[:-1]) / 2
    near = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    expected = np.concatenate([widened(rounded(ties, narrow)), finite[1:], finite[:-1]])
    np.testing.assert_array_equal(widened(vk.cast(gpu.array(near), narrow).read()), expected)


def test_bf16_computes_in_f32_and_rounds_each_step(vk, gpu, rng):
    a, b = (rounded(rng.normal(size=1001), BF16) for _ in range(2))
    product = widened(rounded(widened(a) * widened(b), BF16))
    result = vk.fuse("add(mul(a,b),s0)", gpu.array(a), gpu.array(b), 1.5).read()
    np.testing.assert_array_equal(result, rounded(product + 1.5, BF16))
    assert vk.map("add", gpu.array(a), gpu.empty(1, np.float16)).dtype == np.float32


def test_types_promote_as_in_numpy(vk, gpu):
    """Lazies know their type without a kernel."""
    scalars = [True, 3, 2.5, 1j, np.int64(3), np.float32(2), np.complex64(1j)]
    for name, left, right in itertools.product(["mul", "div", "eq"], TYPES, TYPES + scalars):
        other = np.ones(1, right) if isinstance(right, type) else right
        expected = numpy_function(name)(np.ones(1, left), other).dtype
        operands = [gpu.empty(1, left), gpu.empty(1, right) if isinstance(right, type) else right]
        with where_possible(np.result_type(np.ones(1, left), other), expected):
            for ordered in (operands, operands[::-1]):
                assert vk.lib.vkern_lazy_dtype(vk.lazy(name, *ordered)) == vk.DTYPES[expected]


@pytest.mark.parametrize(
    ("name", "dtype", "scalar"),
    [
        ("sub", np.float32, 0.1),
        ("sub", np.float64, 0.1),
        ("sub", np.float16, 3),
        ("sub", np.int64, -(2**62) - 1),
        ("floordiv", np.int32, -7),
        ("lt", np.uint32, -1),
        ("ge", np.int32, 2**40),
        ("sub", np.int8, -128),
        ("floordiv", np.uint64, 2**63 + 5),
        ("lt", np.uint64, -1),
        ("le", np.int64, 2**63),
        ("sub", np.complex128, 0.1 - 0.3j),
        ("sub", np.float32, 2 - 1j),
    ],
)
def test_scalars_on_either_side(vk, gpu, rng, name, dtype, scalar):
    values = awkward(rng, dtype, 67)
    assert_same(
        vk.map(name, gpu.array(values), scalar).read(), numpy_function(name)(values, scalar)
    )
    assert_same(
        vk.map(name, scalar, gpu.array(values)).read(), numpy_function(name)(scalar, values)
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.complex64])
def test_a_scalar_with_a_type_is_rounded_to_it(vk, gpu, dtype):
    skip_without_f64()
    value = 0.1 + 0.3j if dtype is np.complex64 else 0.1
    wide = gpu.array(np.zeros(3, type(value)))
    typed = vk.operand(dtype(value))
    typed.real, typed.imag = value.real, value.imag
    operands = vk.counted(vk.Operand, [vk.operand(wide), typed])
    assert vk.produce("map", vk.OPS["add"], *operands).read().tolist() == [dtype(value).item()] * 3


def test_scalars_that_do_not_fit(vk, gpu):
    words = gpu.array(np.uint32([0, 7, 2**32 - 1]))
    with refused("OVERFLOW", "u32 cannot hold the value -1"):
        vk.map("add", words, -1)
    with refused("ARGUMENT", "negative power"):
        vk.map("pow", gpu.empty(2, np.int32), -1)
    with refused("DTYPE", "u32 cannot hold a complex"):
        vk.assign(1j, words)
    with refused("ARGUMENT", "u32 cannot hold the value nan"):
        vk.assign(np.nan, words)
    assert vk.map("clamp", words, -5, 2**40).read().tolist() == [0, 7, 2**32 - 1]


@pytest.mark.parametrize(
    ("dtype", "value"), [(np.int8, 128), (np.uint8, 256), (np.int64, 2**63), (np.uint64, -1)]
)
def test_scalars_just_past_a_type(vk, gpu, dtype, value):
    with refused("OVERFLOW", f"cannot hold the value {value}$"):
        vk.map("add", gpu.empty(1, dtype), value)


def test_u64_and_signed_integers_compare_exactly(vk, gpu, thinned):
    edges = [0, 1, 2**53, 2**53 + 1, 2**63 - 1]
    pair = np.uint64([*edges, 2**63, 2**64 - 1])[:, None], np.int64([*edges, -1, -(2**63)])
    cases = itertools.product([pair, pair[::-1]], ["eq", "ne", "lt", "le", "gt", "ge"])
    for operands, name in thinned(cases, 5):
        expected = numpy_function(name)(*(x.astype(object) for x in operands))
        assert_same(vk.map(name, *map(gpu.array, operands)).read(), expected)


def test_negative_integer_powers_round_toward_zero(vk, gpu):
    bases, exponents = np.int64([1, -1, -1, 2, 0]), np.int64([-3, -3, -4, -1, -1])
    assert vk.map("pow", gpu.array(bases), gpu.array(exponents)).read().tolist() == [1, -1, 1, 0, 0]


def test_any_byte_but_0_is_true(vk, gpu):
    flags = gpu.array(np.uint8([0, 1, 2, 255]).view(bool))
    assert vk.map("not", flags).read().view(np.uint8).tolist() == [1, 0, 0, 0]
    assert vk.reduce(flags, "sum").read() == 3


def test_assign_broadcasts_and_casts(vk, gpu):
    target = Placed(gpu, (3, 5), np.float16, offset=1, pad=2)
    vk.assign(gpu.array(np.arange(5)), target.view)
    np.testing.assert_array_equal(target.result(), np.tile(np.arange(5), (3, 1)))
    with refused("SHAPE", r"shape \(3\) does not broadcast to \(3, 5\)"):
        vk.assign(gpu.empty(3), target.view)


def test_arange(vk, gpu):
    assert_same(vk.arange(gpu, np.int64, 70_001, 2**60, -3).read(), 2**60 - 3 * np.arange(70_001))
    steps = np.arange(99, dtype=by_default(np.float64))
    assert_same(vk.arange(gpu, np.float32, 99, 1, 0.1).read(), np.float32(1 + 0.1 * steps))


def test_parts_of_a_complex_array_are_views(vk, gpu):
    z = gpu.array(np.complex64([1 + 2j, 3 + 4j]))
    vk.assign(z.part("real"), z.part("imag"))
    assert z.read().tolist() == [1 + 1j, 3 + 3j]
    assert z.part("real").reinterpret(np.uint32).read().tolist() == [0x3F800000, 0x40400000]
    with refused("DTYPE", "must be complex"):
        gpu.empty(2).part("real")
    with refused("DTYPE", "differ in size"):
        z.reinterpret(np.float32)
