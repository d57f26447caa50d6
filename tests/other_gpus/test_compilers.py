"""Every default, as other makers' real compilers make it. It downloads Mesa, so it runs on request:

VKERN_TEST_COMPILERS=makers   one GPU of each maker, and those on which a test is about a model
VKERN_TEST_COMPILERS=all      every GPU of scripts/other-gpu, with random shapes too
"""

import json
import os
import random
import re
import sys

import pytest

from conftest import ROOT

SCOPE = os.environ.get("VKERN_TEST_COMPILERS")
ONE_OF_EACH_MAKER = ["apple", "intel:e20b", "nvk:170", "adreno:660", "amd:navi31"]
OTHERS = [
    *("intel:56a0", "intel:9a49", "adreno:740"),
    *("amd:navi21", "amd:gfx1201", "amd:vega10", "amd:polaris10"),
]
GPUS = ONE_OF_EACH_MAKER + OTHERS * (SCOPE == "all")

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not SCOPE, reason="needs VKERN_TEST_COMPILERS")]


@pytest.fixture
def on(run, build, tmp_path):
    env = {
        "I915_SHIM": build / "tests/other_gpus/libi915_shim.so",
        "VKERN_GPU": None,
        "VKERN_SHIPPED": None,
        "XDG_DATA_HOME": tmp_path,  # for the verdict on matrix units
    }
    return lambda gpu, program, *arguments, **more: run(
        ROOT / "scripts/other-gpu", gpu, build / program, *arguments, env=env | more
    )


@pytest.fixture
def inspect(on, tmp_path):
    """It fails if a pipeline does not compile."""

    def results_on(gpu, problems):
        (tmp_path / "problems.txt").write_text("\n".join(problems))
        done = on(gpu, "vkbench", "inspect", "--workload", tmp_path / "problems.txt", "--json", "-")
        document = json.loads(done.stdout)
        assert document["has_statistics"]
        return document["results"]

    return results_on


def assert_none_spills(results):
    assert not [
        (result["problem"], pipeline["shader"], pipeline["spills"])
        for result in results
        for pipeline in result.get("pipelines", [])
        if pipeline["spills"]
    ]
    for result in results:
        assert result.get("pipelines") or re.search("f64|c128|i64|memory", result["refused"])


@pytest.mark.parametrize("gpu", GPUS)
def test_no_default_of_any_workload_or_family_spills(on, inspect, gpu):
    kernels = re.search("Kernels: (.*)", on(gpu, "vkbench", "--help").stdout)[1].split()
    built_in = on(gpu, "vkbench", "--dry-run", "--kernel", ",".join(kernels)).stdout.splitlines()
    workloads = [path.read_text() for path in sorted((ROOT / "bench/workloads").glob("*.txt"))]
    results = inspect(gpu, workloads + built_in)
    assert {result["problem"].split()[0] for result in results} == set(kernels)
    assert_none_spills(results)


PROGRAMS = """
import program_cases, vkern
for program in program_cases.PROGRAMS:
    inputs = program.inputs(program_cases.Inputs(shrink=4))
    result = program.run(vkern, *map(vkern.asarray, inputs))
    vkern.Device().wait()
"""

HOOKS = """
import contextlib, hooks, vkern
for name in hooks.CASES:
    if not name.startswith(("fft dct", "fft dst")) or name.endswith("2 30"):
        with contextlib.suppress(TypeError):  # of a type that the device lacks
            result = hooks.run(name)
"""

HALF_PRODUCTS = """
import vkern
for m, n, k in [(2048, 2048, 1024), (1000, 520, 768)]:
    a, b, c = (vkern.empty(shape, "float16") for shape in [(m, k), (k, n), (m, n)])
    result = vkern.tanh(a @ b + c[0]) * c
    vkern.Device().wait()
"""


@pytest.mark.parametrize("gpu", GPUS)
def test_no_group_spills(on, run, build, tmp_path, gpu):
    path = os.pathsep.join(
        map(str, [build / "python", ROOT / "bench/peers", ROOT / "tests/python"])
    )
    settings = {"PYTHONPATH": path, "VKERN_INSPECT": tmp_path / "groups", "VKERN_LOG": "graph"}
    log = on(gpu, sys.executable, "-c", PROGRAMS + HOOKS, **settings).stderr
    # The check of matrix units fails where nothing executes.
    for verdict in tmp_path.glob("vkern/checks/*.json"):
        verdict.write_text(json.dumps(json.loads(verdict.read_text()) | {"matrix_f16": 3}))
        log += on(gpu, sys.executable, "-c", HALF_PRODUCTS, **settings).stderr
    listed = run("vkbench", "inspect", tmp_path / "groups", "--json", "-").stdout
    results = json.loads(listed)["results"]
    assert_none_spills(results)
    assert sum(group["pipelines"][0]["shader"].startswith("nest") for group in results) >= 10
    kinds = {
        (each["shader"].split("_")[0], each["has_hooks"])
        for group in results
        for each in group["pipelines"]
    }
    assert kinds >= {("nest", False), *((name, True) for name in ("matmul", "conv", "norm", "fft"))}
    assert log.count("runs apart") <= 10


def random_problems(count):
    rng = random.Random(count)

    def side(most):
        length = int(most ** rng.random())
        return rng.choice([length, length, -(-length // 8) * 8])

    def shape(*most):
        return "x".join(str(side(each)) for each in most)

    def any_of(words):
        return rng.choice(words.split())

    reals = "f32 f32 f16 bf16 f64"
    for _ in range(count):
        yield f"matmul {any_of(reals)} {shape(6000, 6000, 9000)} trans={any_of('nn nt tn tt')}"
        yield f"reduce {any_of(reals)} {shape(300, 9000, 40)} op={any_of('sum prod argmax')} axis=1"
        yield f"scan {any_of(reals)} {shape(300, 9000, 40)} op={any_of('sum prod')} axis=1"
        yield f"norm {any_of(reals)} {shape(2000, 40000)} op={any_of('softmax layer')}"
        yield f"sort {any_of('f32 i64')} {shape(300, 100000)} gives={any_of('keys both')}"
        yield f"fft {any_of('c64 c64 c128')} {side(200)}x{1 + side(20000)} ndim={any_of('1 2')}"
        window = any_of("window=1 window=3")
        yield f"conv f32 {shape(16, 256, 99, 99)} filters={side(256)} {window} pad=1"


def network_problems():
    yield "matmul f16 1x11008x4096 trans=nt weights=q4"
    yield "matmul f32 4x4096x4096 trans=nt weights=q8 block=64"
    yield "matmul f16 512x4096x4096 trans=nt weights=q4"
    yield "matmul f32 1x3072x768 trans=nt weights=bf16"
    for dtype in "f16", "f32":
        yield f"conv {dtype} 32x144x56x56 filters=144 window=3 pad=1 groups=144"
        yield f"conv {dtype} 32x96x56x56 filters=96 window=7 pad=3 groups=96 channels_last=xy"
        yield f"attention {dtype} 1x32x1x4096x128 group=4"
        for gradient in "no", "q", "k", "v":
            yield f"attention {dtype} 4x12x1024x1024x64 causal=yes gradient={gradient}"
    for shape in "32x128x28x28", "1x512x7x7":
        yield f"conv f16 {shape} filters=128 window=3 pad=1 channels_last=xwy"
    yield "conv f32 32x128x28x28 filters=128 window=3 pad=1"
    yield "conv f32 32x128x28x28 filters=128 precision=split"
    yield "matmul f32 4096x768x768 trans=nt precision=split"
    yield "attention f32 4x12x512x512x64 mask=f32 precision=split"
    yield "matmul i8 2048x2048x2048 out=i32"


@pytest.mark.parametrize("gpu", GPUS)
def test_no_default_of_a_network_spills(inspect, gpu):
    assert_none_spills(inspect(gpu, network_problems()))


@pytest.mark.parametrize("gpu", GPUS if SCOPE == "all" else ["intel:56a0"])
def test_no_default_of_a_random_shape_spills(inspect, gpu):
    assert_none_spills(inspect(gpu, random_problems(16)))


@pytest.mark.parametrize("gpu", GPUS if SCOPE == "all" else ["intel:56a0"])
def test_no_default_that_changes_the_width_spills(inspect, gpu):
    problems = [
        "scan u8 134217728 op=sum",
        "scan i64 32768x4096 op=prod axis=1",
        "map f32 268435456 op=lt(sin(a),pow(a,b))",
        "map f16 16384x16384 op=pow strides=1,16384/1,16384/16384,1",
        "map u8 64x4x262144 op=f16 strides=1048576,1,4/1048576,262144,1",
    ]
    assert_none_spills(inspect(gpu, problems))


@pytest.mark.parametrize(("gpu", "waves"), [("amd:vega10", 2), ("amd:navi31", 8)])
def test_a_large_product_leaves_room_for_several_waves(inspect, gpu, waves):
    for result in inspect(
        gpu, [f"matmul f32 4096x4096x4096 trans={t}" for t in ("nn", "nt", "tn")]
    ):
        assert result["pipelines"][0]["occupancy"] >= waves


def hoped_for(result):
    return [each for each in result["pipelines"] if each["condition"] == "if the check passes"]


@pytest.mark.parametrize("gpu", ["amd:navi31", "amd:gfx1201", "intel:e20b"])
def test_the_product_that_is_checked_is_on_matrix_units(inspect, gpu):
    (result,) = inspect(gpu, ["matmul f16 4096x4096x4096"])
    (pipeline,) = hoped_for(result)
    assert pipeline["shader"].startswith("matmul_staged")
    assert pipeline["spills"] == 0


def test_pairs_of_halves_become_dot_products(on):
    arguments = "inspect", "--problem", "matmul f16 4096x4096x4096"
    done = on("amd:navi21", "vkbench", *arguments, RADV_DEBUG="cs,ir")
    assert "pairs=1" in done.stdout
    assert re.search("v_dot2c?_f32_f16", done.stderr)


def test_bytes_become_dot_products(on):
    arguments = "inspect", "--problem", "matmul i8 4096x4096x4096 out=i32"
    done = on("amd:navi31", "vkbench", *arguments, RADV_DEBUG="cs,ir")
    assert "pairs=1" in done.stdout
    assert "v_dot4_i32_i" in done.stderr
