"""Fusing changes no value: a chain has the bits of its steps, each run as a kernel of its own."""

import numpy as np
import pytest

import binding
import lacks
from binding import BF16
from elementwise import awkward

pytestmark = [pytest.mark.arrays, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

COUNT = 4099
NAMES = {
    np.bool_: "bool", np.int32: "i32", np.uint32: "u32", np.int64: "i64", np.float16: "f16",
    BF16: "bf16", np.float32: "f32", np.float64: "f64", np.complex64: "c64", np.complex128: "c128",
    np.int8: "i8", np.uint8: "u8", np.int16: "i16", np.uint64: "u64",
}  # fmt: skip
NARROW = [np.float16, BF16]
# Compilers regroup and contract these, so they come up most.
PLAIN = ["add", "sub", "mul", "div", "neg", "square", "abs", "maximum", "where", "lt"]
# They would show the sign of a NaN, which is not defined.
LEFT_OUT = {"signbit", "copysign"}


def usable(types):
    return [each for each in types if lacks.has_f64() or each not in (np.float64, np.complex128)]


def uploaded(gpu, rng, dtype):
    """Edge values, ordinary ones, and for a real type some of any exponent."""
    host = np.float32 if dtype == BF16 else dtype
    values = awkward(rng, host, COUNT)
    if values.dtype.kind == "f":
        values[-1000:] = np.frombuffer(rng.bytes(1000 * values.itemsize), host)
    values = rng.permutation(values)
    return gpu.array((values.view(np.uint32) >> 16).astype(BF16) if dtype == BF16 else values)


def bits_of(array):
    """With all NaNs alike."""
    values = array.read()
    if values.dtype == BF16:
        values = (values.astype(np.uint32) << 16).view(np.float32)
    if values.dtype.kind not in "fc":
        return values
    parts = values.view(values.real.dtype)
    return np.where(np.isnan(parts), np.nan, parts).view(f"u{parts.itemsize}")


def random_step(vk, rng, values):
    """Runs a step on the last of the values and on any others. Returns its text and its result."""
    text, last = values[-1]
    if rng.random() < 0.35:
        dtype = rng.choice(usable([*NAMES, *NARROW * 3, *[np.float32] * 4]))
        return f"{NAMES[dtype]}({text})", vk.cast(last, dtype)
    name = rng.choice(PLAIN if rng.random() < 0.6 else sorted(set(vk.OPS) - LEFT_OUT))
    others = rng.integers(len(values), size=vk.lib.vkern_op_arity(vk.OPS[name]) - 1)
    operands = [values[i] for i in rng.permutation([len(values) - 1, *others])]
    call = f"{name}({','.join(text for text, _ in operands)})"
    return call, vk.map(name, *(array for _, array in operands))


def random_chain(vk, gpu, seed):
    """An expression, its inputs, and its result step by step."""
    rng = np.random.default_rng(seed)
    types = rng.choice(usable([*NARROW, np.float32, np.float32, np.float64, np.int32]), 3)
    values = [(name, uploaded(gpu, rng, dtype)) for name, dtype in zip("abc", types, strict=True)]
    inputs = [array for _, array in values]
    # Every input must count, so the chain starts with all three.
    terms, length = ["where(lt(a,b),b,c)"], rng.integers(3, 9)
    with lacks.where_possible(np.float64):
        values.append(("t0", vk.map("where", vk.map("lt", *inputs[:2]), *inputs[1:])))
    while len(values) > 3 and len(terms) < length:
        try:
            text, result = random_step(vk, rng, values)
        except binding.Error as error:
            if error.status != binding.Status.DTYPE:
                raise
            continue
        values.append((f"t{len(terms)}", result))
        terms.append(text)
    return ("/".join(terms), inputs, values[-1][1]) if len(values) > 3 else None


@pytest.mark.parametrize("batch", range(8))
def test_random_chains_have_the_bits_of_their_steps(vk, gpu, thinned, batch):
    chains = [random_chain(vk, gpu, (batch, seed)) for seed in thinned(range(40), 10)]
    assert any(chains)
    for expression, inputs, stepwise in filter(None, chains):
        fused = vk.fuse(expression, *inputs)
        assert fused.dtype == stepwise.dtype, expression
        np.testing.assert_array_equal(bits_of(fused), bits_of(stepwise), expression)


ROUND_TRIPS = [
    (np.float32, np.float16), (np.float32, BF16), (np.float64, np.float32),
    (np.float64, np.float16), (np.complex128, np.complex64),
]  # fmt: skip


@pytest.mark.parametrize(("wide", "narrow"), ROUND_TRIPS)
def test_a_cast_and_its_inverse_round(vk, gpu, rng, wide, narrow):
    x = np.float64([0.1, 1000.3, 1 + 2**-30, *rng.uniform(0.5, 2, 509)]).astype(wide)
    if narrow == BF16:
        bits = x.view(np.uint32)
        rounded = (bits + 0x7FFF + (bits >> 16 & 1) & 0xFFFF0000).view(wide)
    else:
        rounded = x.astype(narrow).astype(wide)
    there_and_back = f"{NAMES[wide]}({NAMES[narrow]}(a))"
    np.testing.assert_array_equal(vk.fuse(there_and_back, gpu.array(x)).read(), rounded)
    lost = vk.reduce((f"abs(sub({there_and_back},a))", gpu.array(x)), "max").read()
    np.testing.assert_allclose(lost, np.abs(rounded - x).max(), rtol=1e-6)


def test_a_reduction_takes_its_elements_rounded(vk, gpu):
    """In f32 each is 1 + 2^-12, which f16 cannot hold."""
    ones, rests = (gpu.array(np.full(1000, value, np.float16)) for value in (1, 2**-12))
    assert vk.reduce(("add(a,b)", ones, rests), "var").read() == 0
    total = vk.reduce(("sub(add(a,b),a)", ones, rests), "sum").read()
    assert total == 0
    signs = gpu.array(np.float32([1 + 2**-12, -1] * 500))
    assert vk.reduce(("f16(a)", signs), "sum").read() == 0


@pytest.mark.parametrize("name", ["log", "sqrt", "sign", "floor", "reciprocal"])
def test_a_subnormal_stays_one_between_steps_and_in_a_strided_view(vk, gpu, name):
    x = np.resize(np.float32([-1e-38, 1e-38, -1e-45, 0]), (64, 5))
    expected = getattr(np, name)(x.astype(np.float64)).astype(np.float32)
    fused = vk.fuse(f"{name}(sub(add(a,a),a))", gpu.array(x))
    np.testing.assert_allclose(fused.read(), expected, rtol=1e-6)
    strided = vk.map(name, gpu.array(x).slice(1, 1, 4))
    np.testing.assert_allclose(strided.read(), expected[:, 1:], rtol=1e-6)
