"""Expressions as text: in calls, as problems, over any layout, and ending in reductions."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from elementwise import TYPES, assert_same, awkward
from lacks import where_possible
from support import Placed, placements, reals, refused
from variants import covering_sample, listed

pytestmark = [pytest.mark.arrays, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def test_a_chain_has_the_bits_of_its_steps(vk, gpu, rng):
    a, b = gpu.array(reals(rng, 4099)), gpu.array(reals(rng, 4099))
    power = vk.map("exp", vk.map("add", vk.map("mul", a, b), a))
    stepwise = vk.map("maximum", vk.map("sub", power, vk.map("sqrt", b)), b)
    fused = vk.fuse("maximum(sub(exp(add(mul(a, b), a)), sqrt(b)), b)", a, b)
    assert_same(fused.read(), stepwise.read())


def test_complex_real_and_bool_into_a_sum(vk, gpu, rng):
    field, size = awkward(rng, np.complex64, 301 * 68).reshape(301, 68), reals(rng, 68)
    mask = rng.random((301, 68)) < 0.5
    operands = gpu.array(field), gpu.array(size), gpu.array(mask), 2
    terms = (np.abs(field.astype(complex)) - size) ** 2 * mask
    for axis in (None, 0):
        total = vk.reduce(("mul(pow(sub(abs(a),b),s0),c)", *operands), "sum", axis).read()
        assert_same(total, np.float32(terms.sum(axis)), ulps=8)


def test_the_largest_expression(vk, gpu, rng):
    """Its arguments do not fit in push constants."""
    hosts = [rng.integers(-99, 99, shape) for shape in [(3, 1, 5), (4, 1), (5,)] * 2]
    text, expected = "a", hosts[0]
    for i in range(16):
        text = f"add(mul({text},s{i % 8}),{'abcdef'[i % 6]})"
        expected = expected * (i % 8 - 11) + hosts[i % 6]
    operands = [*map(gpu.array, hosts), *range(-11, -3)]
    assert_same(vk.fuse(text, *operands).read(), expected)
    with refused("LIMIT", "at most 32 steps"):
        vk.fuse(f"neg({text})", *operands)
    with where_possible(np.float64):
        variance = vk.reduce((text, *operands), "var", 1).read()
        assert_same(variance, expected.var(1), ulps=8)


def test_named_terms_casts_and_scalars_among_themselves(vk, gpu):
    a = gpu.array([1.5, -2.5, 4])
    assert_same(vk.fuse("sub(a,s0)/i32(mul(t0,t0))", a, 1).read(), np.int32([0, 12, 9]))
    assert_same(vk.fuse("mul(a,sub(s0,s1))", a, 1, 0.5).read(), np.float32([0.75, -1.25, 2]))


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("", "ARGUMENT", "expected a call.* at the end"),
        ("add(a,b", "ARGUMENT", r'expected "\)" at the end'),
        ("add(a)", "ARGUMENT", "expected a comma"),
        ("add(a,c)", "ARGUMENT", r'one of the arrays.* at "c\)"'),
        ("mul(a,2)", "ARGUMENT", r'scalars s0.* at "2\)"'),
        ("plus(a,b)", "ARGUMENT", 'name of an operation or of a type at "plus'),
        ("a+b", "ARGUMENT", 'at "a\\+b"'),
        ("a/b", "ARGUMENT", "div.x,y. divides"),
        ("add(a,b) b", "ARGUMENT", "expected nothing more"),
        ("sin(a)", "ARGUMENT", "the array b is never used"),
        ("bitand(a,b)", "DTYPE", "bitand does not take type f32"),
        ("f32(" * 100_000, "LIMIT", "nest deeper"),
    ],
    ids=range(12),
)
def test_a_malformed_expression_is_refused(vk, gpu, text, status, message):
    out = gpu.array([7, 8])
    with refused(status, message):
        vk.fuse(text, gpu.empty(2), gpu.empty(2), out=out)
    assert out.read().tolist() == [7, 8]


def test_operands_are_checked(vk, gpu):
    with refused("ARGUMENT", "count is 1, and add takes 2"):
        vk.map("add", gpu.empty(2))
    with refused("ARGUMENT", "some operand must be an array"):
        vk.map("add", 1, 2)
    with refused("LIMIT", "at most 6 arrays"):
        vk.fuse("a", *[gpu.empty(2)] * 7)
    with refused("ARGUMENT", "op 200 is not"):
        vk.produce("map", 200, *vk.listed([1]))


@settings(max_examples=25)
@given(st.data(), mutually_broadcastable_shapes(num_shapes=3, min_side=0, max_dims=3, max_side=9))
def test_mixed_types_over_any_layout(vk, gpu, data, shapes):
    rng = np.random.default_rng(5)
    dtypes = [np.bool_, *[data.draw(st.sampled_from(TYPES)) for _ in range(2)]]
    hosts = [
        rng.integers(0, 2 if dtype is np.bool_ else 99, shape).astype(dtype)
        for shape, dtype in zip(shapes.input_shapes, dtypes, strict=True)
    ]
    views = [
        Placed(gpu, x.shape, x.dtype, **data.draw(placements(x.ndim))).holding(x) for x in hosts
    ]
    expected = np.where(*hosts)
    out = Placed(gpu, expected.shape, expected.dtype, **data.draw(placements(expected.ndim)))
    with where_possible(expected.dtype):
        vk.map("where", *views, out=out.view)
        assert_same(out.result(), expected)


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "name"), [(np.float16, "f16"), (np.complex64, "c64")])
def test_tiles_take_inputs_that_lie_across(vk, run, forcer, rng, thinned, dtype, name):
    a, b = (rng.integers(0, 99, shape).astype(dtype) for shape in [(132, 3, 67), (67, 3, 132)])
    problem = f"map {name} 3x67x132 op=sub strides=67,1,201/132,396,1/132,396,1"

    def check(gpu):
        out = Placed(gpu, b.shape, dtype)
        vk.map("sub", gpu.array(a).transpose(), gpu.array(b), out=out.view)
        assert_same(out.result(), a.T - b)

    tiled = [variant for variant in listed(run, "promising", problem) if variant["tile"]]
    for variant in thinned(covering_sample(tiled, 10, 1), 5):
        assert forcer.check(problem, variant, check)


@pytest.mark.parametrize(
    ("rows", "columns", "tile"), [(2, 1030, 2), (3, 1028, 4), (70, 132, 64), (33, 17, 32)]
)
def test_a_gpus_fallback_tiles_what_is_transposed(
    vk, rng, printed, monkeypatch, rows, columns, tile
):
    monkeypatch.setenv("VKERN_LOG", "select")
    data = reals(rng, (3, columns, rows))
    with vk.Device(reproducible=1) as gpu:  # Any device then chooses as a GPU does.
        out = Placed(gpu, (3, rows, columns))
        vk.copy(gpu.array(data).transpose((0, 2, 1)), out=out.view)
        assert_same(out.result(), data.transpose(0, 2, 1))
    assert f"tile={tile} (fallback" in printed()


@pytest.mark.slow
def test_tiles_take_packed_inputs_beside_others(vk, run, forcer, rng, thinned):
    types = np.uint8, np.int32, np.int16
    hosts = [rng.integers(0, 250, (2, 132, 76)).astype(dtype) for dtype in types]
    problem = (
        "map u8 2x76x132 op=add(add(i32(a),b:i32),i32(c:i16)) "
        "strides=10032,1,76/10032,1,76/10032,1,76/10032,132,1"
    )

    def check(gpu):
        out = Placed(gpu, (2, 76, 132), np.int32)
        a, b, c = (gpu.array(host).transpose((0, 2, 1)) for host in hosts)
        vk.fuse("add(add(a,b),c)", a, b, c, out=out.view)
        assert_same(out.result(), sum(hosts).transpose(0, 2, 1))

    packed = [v for v in listed(run, "valid", problem) if v["tile"] >= 4 and v["vector"] == 4]
    for variant in thinned(covering_sample([v for v in packed if v["unroll"] <= 8], 10, 1), 5):
        assert forcer.check(problem, variant, check)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
@pytest.mark.parametrize(
    ("rows", "placement"),
    [(132, {}), (8, {}), (70, {}), (68, {"offset": 2}), (68, {"pad": 2}), (68, {"pad": 4})],
)
def test_narrow_transposes_at_each_alignment(vk, rng, dtype, rows, placement):
    data = rng.integers(0, 2**16, (3, 268, rows)).astype(dtype)
    with vk.Device(reproducible=1) as gpu:
        source = Placed(gpu, data.shape, dtype, **placement).holding(data)
        out = Placed(gpu, (3, rows, 268), dtype)
        vk.copy(source.transpose((0, 2, 1)), out=out.view)
        assert_same(out.result(), data.transpose(0, 2, 1))


def test_a_gpus_fallback_tiles_a_long_row_that_repeats(vk, rng, printed, monkeypatch):
    monkeypatch.setenv("VKERN_LOG", "select")
    a, row = reals(rng, (3, 262_148)), reals(rng, 262_148)
    with vk.Device(reproducible=1) as gpu:
        out = Placed(gpu, a.shape)
        vk.add(gpu.array(a), gpu.array(row), out=out.view)
        assert_same(out.result(), a + row)
    assert "tile=4 (fallback" in printed()


SPELLINGS = {
    "map f32 8 op=SIN( a )": "map f32 8 op=sin",
    "map f32 8 op=f16(a)": "map f32 8 op=f16",
    "map f32 8 op=u8(a)": "map f32 8 op=u8",
    "map f32 8 op=i8": "map f32 8 op=i8",
    "map u8 16x16 op=copy strides=1,16/16,1 align=2/16": (
        "map u8 16x16 op=copy strides=1,16/16,1 align=2/16"
    ),
    "map f32 8 op=a": "map f32 8 op=copy",
    "map f64 8 op=add(b:f32,a:i32)": "map i32 8 op=add(f64(b:f32),f64(a))",
    "map f32 8 op=mul(sub(a,b),sub(a,b))": "map f32 8 op=sub(a,b)/mul(t0,t0)",
    "map f32 8 op=add(mul(a,s1),s0)": "map f32 8 op=add(mul(a,s0),s1)",
    "map f32 8 op=where(a:bool,s0,s1)": "map bool 8 op=where(a,f32(s0),f32(s1))",
    "map c128 8 op=fill": "map c128 8 op=complex(f64(s0),f64(s1))",
    "map f32 8 op=lt(a,b) align=4": "map f32 8 op=lt align=4/4/16",
    "reduce f32 2x3x4 of=a axis=1,2": "reduce f32 2x12 op=sum axis=1",
    "reduce c64 4x6 of=mul(abs(a),b:bool) strides=6,1/0,1": (
        "reduce c64 4x6 op=sum of=mul(abs(a),f32(b:bool)) strides=6,1/0,1"
    ),
}


def spelled(run, problems):
    arguments = [word for problem in problems for word in ("--problem", problem)]
    return run("vkbench", "--dry-run", *arguments).stdout.splitlines()


def test_each_problem_has_one_spelling(run):
    assert spelled(run, SPELLINGS) == list(SPELLINGS.values())
    assert spelled(run, SPELLINGS.values()) == list(SPELLINGS.values())


@pytest.mark.slow
def test_chains_are_recorded_tuned_and_timed(vk, run, tmp_path, monkeypatch, printed):
    workload, database = tmp_path / "workload.txt", tmp_path / "profiles.db"

    def program(**options):
        with vk.Device(**options) as gpu:
            z, x, mask = (gpu.empty((40, 36), t).fill(1) for t in (np.complex64, np.float32, bool))
            vk.fuse("gt(log(a),mul(b,s0))", x, x.slice(0, 0, 1), 0.5).read()
            vk.reduce(("mul(mul(a,b),c)", z, x, mask), "sum", 1).read()

    with monkeypatch.context() as recording:
        recording.setenv("VKERN_RECORD", str(workload))
        program()
    problems = [line for line in workload.read_text().splitlines() if "mul" in line]
    assert spelled(run, problems) == problems
    workload.write_text("\n".join(problems))
    run("vktune", "--db", database, "--workload", workload, "--trials", 1)
    timed = run("vkbench", "--db", database, "--workload", workload, "--rows-only", "--json=-")
    assert [row["source"] for row in json.loads(timed.stdout)["results"]] == ["user", "user"]
    monkeypatch.setenv("VKERN_LOG", "select")
    program(database=database)
    assert printed().count("(user: tuned at") == 2
