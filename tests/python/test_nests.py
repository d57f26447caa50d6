"""Graphs that fuse into loop nests give what their calls would give one by one."""

import math
import operator
import re
import sys
import types

import numpy as np
import pytest

import lacks
import presented
import vkern
from conftest import ROOT, SANITIZER
from vkern import nn

from . import nests
from .twins import TESTS_ALL

sys.path.append(str(ROOT / "bench" / "peers"))
import program_cases

pytestmark = pytest.mark.arrays
SEEDS = 1500 if TESTS_ALL else 40


def test_random_graphs():
    for seed in range(SEEDS):
        with lacks.where_possible("float16"):
            nests.check(seed, vkern)


@pytest.mark.slow
def test_random_graphs_in_the_variants_of_a_graphics_card(run, build):
    presented.skip_under("narrow-types")
    env = {**SANITIZER, "PYTHONPATH": build / "python", **presented.poorer(build, "card")}
    run(sys.executable, nests.__file__, SEEDS, 2 * SEEDS, env=env)


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


erf = np.vectorize(math.erf)
FLOAT64 = types.SimpleNamespace(
    **{name: getattr(np, name) for name in np.__all__},
    erf=erf,
    rsqrt=lambda x: x**-0.5,
    nn=types.SimpleNamespace(gelu=lambda x: x * (1 + erf(x / 2**0.5)) / 2, softmax=softmax),
)


@pytest.mark.parametrize("program", program_cases.PROGRAMS, ids=lambda each: each.run.__name__)
def test_a_whole_program(program):
    inputs = program.inputs(program_cases.Inputs(shrink=45))
    exact = [x if x.dtype == bool else x.astype(np.result_type(x, np.float64)) for x in inputs]
    both = program.run(vkern, *map(vkern.asarray, inputs)), program.run(FLOAT64, *exact)
    tolerance = 2e-3 if inputs[0].dtype == np.float16 else 1e-5
    for result, wanted in zip(*(x if isinstance(x, tuple) else (x,) for x in both), strict=True):
        np.testing.assert_allclose(np.asarray(result), wanted, 0, tolerance * np.abs(wanted).max())


def test_the_programs_in_c(run):
    def drawn(*ranges):
        random = vkern.random.Generator(seed=0)
        units = (np.asarray(random.uniform(n, dtype="float32")) for n, _, _ in ranges)
        return [
            low + (high - low) * x.astype(float)
            for x, (_, low, high) in zip(units, ranges, strict=True)
        ]

    options = drawn((1001, 5, 30), (1001, 1, 100), (1001, 0.25, 10))
    places, masses = drawn((3 * 67, -2, 2), (67, 1, 2))
    wanted = {
        "black_scholes": program_cases.black_scholes(FLOAT64, *options),
        "n_body": program_cases.n_body(FLOAT64, places.reshape(-1, 3), masses),
    }
    printed = map(str.split, run("example_programs", "--small").stdout.splitlines())
    means = {name: float(mean) for name, _, mean in printed}
    assert means == pytest.approx({name: abs(x).mean() for name, x in wanted.items()}, 1e-5)


def hostile(rng, shape, share):
    """Ordinary numbers, and among them some of every size, zeros, infinities and NaNs."""
    sizes = np.ldexp(rng.uniform(1, 2, shape), rng.integers(-150, 127, shape))
    special = rng.choice([0, np.inf, np.nan, 2.0**-126, 2.0**-63, 2.0**-103], shape)
    odd = np.where(rng.random(shape) < 0.3, special, sizes) * rng.choice([-1, 1], shape)
    return np.where(rng.random(shape) < share, odd, rng.standard_normal(shape)).astype(np.float32)


EXACT = {
    "products": lambda xp, a, b, c: (a * b * c * a, a * a * 1e-20 * b / 2),
    "sums": lambda xp, a, b, c: ((a + b - c) * (a - b), (a * b + c * c) - a * b),
    "quotients": lambda xp, a, b, c: ((a / b + c) / a, xp.sqrt(abs(a * b)) * c - 1e-42),
    "comparisons": lambda xp, a, b, c: (
        xp.where(a < b, a, b),
        xp.where(a * c >= b, a * c, b),
        xp.where((a == b) | (a - b != 0) & (c > 0), c, a),
    ),
    "stencil": lambda xp, a, b, c: ((d := a[1:] * b[:-1])[2:] - d[:-2] + c[3:] * d[1:-1],),
}


@pytest.mark.parametrize("share", [0.02, 1])
@pytest.mark.parametrize("name", EXACT)
def test_exact_steps_keep_numpys_bits_on_any_data(rng, name, share):
    inputs = [hostile(rng, 50_003, share) for _ in range(3)]
    inputs[1][::7] = np.nextafter(inputs[0][::7], 0)
    results = EXACT[name](vkern, *map(vkern.asarray, inputs))
    vkern.Device().flush()
    with np.errstate(all="ignore"):
        for result, wanted in zip(results, EXACT[name](np, *inputs), strict=True):
            np.testing.assert_array_equal(np.asarray(result), wanted)
            assert (np.signbit(np.asarray(result)) == np.signbit(wanted))[wanted == 0].all()


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("exponent", [2, 3])
def test_a_power_has_the_same_bits_by_a_scalar_and_by_an_array(rng, dtype, exponent):
    x = vkern.asarray(hostile(rng, 4099, 0.5)).astype(dtype)
    exponents = vkern.asarray(np.full(4099, exponent, dtype))
    np.testing.assert_array_equal(np.asarray(x**exponent), np.asarray(x**exponents))


@pytest.mark.parametrize("length", [3, 4, 64, 5000])
@pytest.mark.parametrize("size", [1e-42, 1e-37, 3e38])
def test_a_fused_sum_has_the_whole_range(length, size):
    host = np.tile(np.float32(size) * np.float32([1, 1, -1, 0.5] * length)[:length], (9, 1))
    x = vkern.asarray(host)
    means = vkern.mean(x * 1, axis=1, keepdims=True) + x * 0
    wanted = np.broadcast_to(host.mean(1, np.float64, keepdims=True), host.shape)
    np.testing.assert_allclose(np.asarray(means), wanted, 1e-6, 2.0**-149)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("length", [40_000, 130_003])
def test_a_long_sum_whose_terms_change_their_size(length, axis):
    thirds = [
        (2.0**120, -(2.0**120), 2.0**100),
        (1, 2.0**110, -(2.0**109)),
        (0, 2.0**-140, 2.0**-130),
        (2.0**-149, 0, 1),
        (0, 0, 0),
        (np.inf, 1, 1),
        (-np.inf, 1, np.inf),
        (1, 1, np.nan),
    ]
    rows = np.float32(thirds)[:, np.arange(length) * 3 // length]
    host = np.ascontiguousarray(rows if axis else rows.T)
    x = vkern.asarray(host)
    with np.errstate(all="ignore"):
        wanted, sizes = (each.mean(1, np.float64) for each in (rows, abs(rows)))
        bound = np.nan_to_num(2e-6 * sizes, posinf=0) + 2.0**-149
        alone = vkern.mean(x * 1, axis=axis)
        spread = vkern.where(x == 7, 0, vkern.mean(x, axis=axis, keepdims=True))
        for means in np.asarray(alone), np.asarray(spread).take(-1, axis):
            assert np.isclose(means, wanted, 0, bound, equal_nan=True).all(), means


@pytest.mark.parametrize("share", [0.001, 0.05, 1])
@pytest.mark.parametrize(("shape", "axis"), [((301, 37), 1), ((203, 64), 0), ((5, 4099), 1)])
def test_extremes_of_computed_values_on_any_data(rng, shape, axis, share):
    host = hostile(rng, shape, share)
    host[:2] = rng.choice(np.float32([0, -0.0, 1e-42, -1e-42, 2e-42]), host[:2].shape)
    host[2:4] = np.round(host[2:4])
    x = vkern.asarray(host)
    for name in "max", "min", "argmax", "argmin":
        for step in operator.neg, abs:
            result = getattr(vkern, name)(step(x), axis=axis)
            np.testing.assert_array_equal(np.asarray(result), getattr(np, name)(step(host), axis))


@pytest.mark.parametrize(("shape", "axis"), [(300_001, None), ((70_001, 6), 0), ((3, 99_999), 1)])
def test_several_reductions_of_long_lines(rng, shape, axis):
    host = rng.integers(-99, 100, shape).astype(np.float32)

    def reductions(xp):
        x = xp.asarray(host)
        mixed = xp.sum(abs(x) > 50, axis=axis) - xp.min(x, axis=axis).astype("int32")
        return xp.sum(x, axis=axis), xp.argmax(x, axis=axis), x * 2, mixed

    results = [reductions(xp) for xp in (vkern, np)]
    vkern.Device().flush()
    for result, wanted in zip(*results, strict=True):
        np.testing.assert_array_equal(np.asarray(result), wanted)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("shape", [(2, 21, 36), (3, 7, 5), (700, 9), (1, 2, 1031)])
def test_softmax_along_an_inner_axis(rng, dtype, shape):
    x, mask = (8 * rng.standard_normal(shape)).astype(dtype), np.zeros(shape[-2:], dtype)
    mask[0, ::2] = -np.inf
    result = nn.softmax(vkern.asarray(x), axis=-2, scale=0.5, add=vkern.asarray(mask))
    limits = np.finfo(dtype)
    wanted = softmax(x.astype(np.float64) / 2 + mask, -2)
    np.testing.assert_allclose(result, wanted, max(limits.eps, 3e-6), limits.smallest_subnormal)


def test_a_fault_stays_with_the_result_that_depends_on_it():
    x = vkern.asarray(np.arange(64, dtype=np.float32))
    gathered = x[vkern.asarray(np.arange(1, 65))]
    good, bad = x * 2, x + gathered
    good_sum = x.sum()
    vkern.Device().flush()
    assert (good.tolist()[-1], float(good_sum)) == (126, 2016)
    with pytest.raises(IndexError):
        bad.tolist()


def test_a_sum_that_is_still_held_is_the_one_that_was_used(rng):
    x = vkern.asarray(rng.standard_normal((5, 3001), np.float32))
    short, long = x[:, :3].sum(1, keepdims=True), x.sum(1, keepdims=True)
    shifted = np.asarray(x - short - long)
    np.testing.assert_array_equal(shifted, np.asarray(x) - np.asarray(short) - np.asarray(long))


GROUPS = {
    "a value with two readers": ("(e := exp(x)) * e.T.T + e", 1, 1),
    "two results": ("(e := exp(x)) + 1, e * y", 1, 2),
    "slices of a computed value": ("(d := x * y)[1:] - d[:-1]", 1, 1),
    "rolls and joins": ("concat([roll(x * 2, 1, 0), y]) + 1", 1, 1),
    "a reduction that is broadcast back": ("x / (x * x).sum(1, keepdims=True)", 1, 1),
    "reductions of one input": ("x.sum(1), x.max(1)", 1, 2),
    "a short reduction in a long one": ("sqrt((x.reshape(64, 16, 4) ** 2).sum(2)).sum(1)", 1, 1),
    "dependent steps": ("(r := x[0] - y[0] / x[0].sum()) / (r * r).sum()", 1, 1),
    "a product between": ("(x * 2) @ y + x", 2, 2),
    "a running sum between": ("cumulative_sum(x * 2, axis=0) + x", 3, 3),
}


def test_the_log_shows_the_groups(python):
    script = f"""
        import sys, numpy, vkern
        names = {{name: vkern.asarray(numpy.ones((64, 64), "f")) for name in "xy"}}
        for source, *_ in {list(GROUPS.values())}:
            result = eval("lambda: (" + source + ")", vars(vkern) | names)()
            vkern.Device().wait()
            print("---", file=sys.stderr, flush=True)
    """
    logs = python(script, VKERN_LOG="graph").stderr.split("---")[:-1]
    counts = [(log.count("vkern: group"), len(re.findall("stores .*: ", log))) for log in logs]
    assert dict(zip(GROUPS, counts, strict=True)) == {k: v[1:] for k, v in GROUPS.items()}
    assert "stores mul, f32 (64, 64): a kernel that fuses nothing reads it" in logs[-1]


@pytest.mark.parametrize(
    "step",
    [
        "r = u * v; u, v = u + 0.1 * (vkern.roll(u, 1) - r), v - 0.01 * r; float(vkern.max(u))",
        "u = u / vkern.sum(u * u) ** 0.5 + 0.1; float(u[0])",
        "w = vkern.concat([u[1:], u[:1]]); u = (u + w) / 2; float(vkern.sum(abs(u - w)))",
    ],
)
def test_a_loop_that_looks_at_its_state_settles_on_a_few_kernels(python, step):
    script = f"import vkern\nu = v = vkern.ones(5000)\nfor _ in range(30): {step}"
    assert 1 <= python(script, VKERN_LOG="select").stderr.count(" -> ") <= 6


def test_a_long_loop_is_cut_at_one_place_of_its_body(python):
    script = """
import vkern
u = vkern.ones((40, 40))
for _ in range(500):
    sides = vkern.roll(u, 1, 0) + vkern.roll(u, -1, 0) + vkern.roll(u, 1, 1) + vkern.roll(u, -1, 1)
    u = u + 0.25 * (sides - 4 * u)
assert float(u[3, 4]) == 1
"""
    # The first batch, those in the middle, and the last.
    assert python(script, VKERN_LOG="graph").stderr.count("group 1:") <= 4


def test_a_first_call_compiles_across_its_cuts_and_has_the_groups_of_later_ones(python):
    script = """
import contextlib, sys, numpy, vkern
rng = numpy.random.default_rng(0)
x = vkern.asarray(rng.standard_normal((1 << 19, 16), "f"))
weights = [vkern.asarray(rng.standard_normal((16, 16 + i), "f") / 4) for i in range(6)]

def network(x):
    for w in weights:
        product = x @ w
        unused = product * 2
        x = (product - vkern.mean(product, axis=0))[:, :16]
    return numpy.asarray(vkern.sum(x * x, axis=0))

first = network(x)
assert (network(x) == first).all()
print("---", file=sys.stderr, flush=True)
with contextlib.suppress(OSError):  # of a missing database
    vkern.Device().reload_profile()  # so that every schedule is new
assert (network(x) == first).all()
"""
    logs = python(script, VKERN_LOG="graph,select").stderr.split("---")
    first, later = (re.findall("vkern: (?:group|  stores) .*", log) for log in logs)
    assert first == later
    # The last product but one is chosen before the second runs, and only in the first call.
    early = [
        log.index("matmul f32 524288x20x16") < log.index("matmul, f32 (524288, 17)") for log in logs
    ]
    assert early == [True, False]
