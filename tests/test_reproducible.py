"""Reproducible mode: the same bits whatever the profile, and what holds across devices.

results/reproducible/ keeps what real GPUs gave, so that lavapipe can be held against them.
`--record-bits FILE` writes such a file for the device under test.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from conftest import ROOT
from lacks import runnable
from support import EPSILON, set_winners

RECORDS = sorted((ROOT / "results" / "reproducible").glob("*.json"))
KEPT_VALUES = 24


def values(shape, dtype=np.float32):
    """Reals in [-1, 1) from integer arithmetic alone, so that no NumPy can change them."""
    words = np.arange(1, np.prod(shape) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ words >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    reals = ((words >> np.uint64(40)).astype(np.float64) / 2**23 - 1).reshape(shape)
    if dtype == np.uint16:
        return (reals.astype(np.float32).view(np.uint32) >> 16).astype(dtype)
    return reals.astype(dtype)


def reduction(name, shape, axis=None, offset=0):
    def compute(vk, gpu):
        data = values((np.prod(shape) + offset,))
        base = gpu.array(1 + data / 64 if name == "prod" else data)
        return vk.reduce(base.view(offset, shape), name, axis)

    return compute


def product(dtype, m, n, k, **options):
    def compute(vk, gpu):
        a, b = gpu.array(values((m, k), dtype)), gpu.array(values((n, k), dtype)[::-1])
        bias = {"bias": gpu.array(values((n,), dtype))} if "activation" in options else {}
        return vk.matmul(a, b, transpose_b=1, **options, **bias)

    return compute


def drawn(algorithm, name, *arguments):
    return lambda vk, gpu: getattr(vk.Generator(gpu, algorithm, seed=7), name)(70001, *arguments)


def product_bound(k, epsilon=EPSILON):
    return 2 * (8 + 4 * k**0.5) * epsilon * k**0.5 / 3


SAME_BITS = {
    "add": lambda vk, gpu: vk.add(gpu.array(values((99, 7))), gpu.array(values((7,)) / 3)),
    "sum": reduction("sum", (3000001,)),
    "sum, misaligned": reduction("sum", (100003,), offset=1),
    "sum of rows": reduction("sum", (301, 1028), 1),
    "sum of columns": reduction("sum", (20001, 36), 0),
    "sum of two axes": reduction("sum", (50, 7, 333), (0, 2)),
    "prod": reduction("prod", (40, 3001), 1),
    "mean": reduction("mean", (301, 1027), 1),
    "std": reduction("std", (1027, 301), 0),
    "exact chain": lambda vk, gpu: vk.fuse(
        "sqrt(abs(add(div(a,b),mul(a,s0))))",
        gpu.array(values((99, 7))),
        gpu.array(values((7,))),
        0.3,
    ),
    "cumsum": lambda vk, gpu: vk.produce("cumsum", gpu.array(values((300001,))), 0),
    "cumprod": lambda vk, gpu: vk.produce("cumprod", gpu.array(1 + values((3001, 40)) / 64), 0),
    "argsort": lambda vk, gpu: vk.produce("argsort", gpu.array(values((20001,), np.float16)), None),
    "argmax": reduction("argmax", (500, 700), 0),
    "philox uniform": drawn("philox", "uniform"),
    "xoshiro bits": drawn("xoshiro128pp", "bits"),
    "pcg32 integers": drawn("pcg32", "integers", -5, 10**9),
    "f16 product": product(np.float16, 130, 70, 777),
    "f16 product in f32": product(np.float16, 300, 200, 2100, out_dtype=np.float32),
    "f16 product, long and thin": product(np.float16, 2, 90, 70001, out_dtype=np.float32),
    "bf16 product in f32": product(np.uint16, 65, 33, 1500, out_dtype=np.float32),
}
# Each with the most by which two devices may differ.
WITHIN_A_BOUND = {
    "sine": (lambda vk, gpu: vk.map("sin", gpu.array(100 * values((9001,)))), 8 * EPSILON),
    "philox normal": (drawn("philox", "normal"), 14 * 2**-11),
    "f32 product": (product(np.float32, 130, 70, 777), product_bound(777)),
    "f32 product, split": (
        product(np.float32, 130, 70, 777, precision="split"),
        product_bound(777),
    ),
    "f32 product with gelu": (
        product(np.float32, 40, 50, 60, activation="gelu"),
        product_bound(60),
    ),
    "f64 product": (product(np.float64, 33, 65, 300), product_bound(300, 2**-52)),
}
CASES = {**SAME_BITS, **{name: compute for name, (compute, _) in WITHIN_A_BOUND.items()}}


def summary(array):
    data = array.read()
    spread = data.ravel()[np.linspace(0, data.size - 1, min(data.size, KEPT_VALUES)).astype(int)]
    return {"sha256": hashlib.sha256(data.tobytes()).hexdigest(), "values": spread.tolist()}


@pytest.fixture(scope="module")
def steady(vk):
    with vk.Device(reproducible=1) as gpu:
        yield gpu


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_against_what_real_gpus_gave(vk, steady, name):
    ours = summary(CASES[name](vk, steady))
    assert RECORDS
    for path in RECORDS:
        theirs = json.loads(path.read_text())["results"][name]
        if name in SAME_BITS:
            assert ours["sha256"] == theirs["sha256"]
        else:
            difference = np.abs(np.subtract(ours["values"], theirs["values"]))
            assert difference.max() <= WITHIN_A_BOUND[name][1]


def test_recording(vk, steady, request):
    path = request.config.getoption("--record-bits")
    if not path:
        pytest.skip("needs --record-bits")
    results = {name: summary(compute(vk, steady)) for name, compute in CASES.items()}
    assert results == {name: summary(compute(vk, steady)) for name, compute in CASES.items()}
    for name in SAME_BITS:
        del results[name]["values"]
    device = {"name": steady.info().name.decode(), "driver": steady.info().driver.decode()}
    Path(path).write_text(json.dumps({"device": device, "results": results}, indent=1) + "\n")


SUMS = "reduce f32 301x1028 op=sum axis=1"
PRODUCT = "matmul f32 40x50x600 trans=nt"
ORDERS = [
    {
        SUMS: {"workgroup": 64, "vector": 4, "lanes": lanes, "unroll": 2, "steps": 16},
        PRODUCT: {"algorithm": 1, "workgroup": 32, "thread_m": 2, "thread_n": 2, "lanes_k": lanes},
    }
    for lanes in (2, 16)
]


@pytest.mark.slow
@pytest.mark.parametrize("compute", [CASES["sum of rows"], product(np.float32, 40, 50, 600)])
def test_no_profile_changes_a_bit(vk, database, monkeypatch, compute):
    def digests(**options):
        found = set()
        for winners in [*ORDERS, {}]:
            set_winners(database, winners)
            monkeypatch.setenv("VKERN_SHIPPED", "0" if winners else "1")
            with vk.Device(database=database, **options) as gpu:
                vk.call("device_reload_profile", gpu)
                found.add(summary(compute(vk, gpu))["sha256"])
        return found

    monkeypatch.setenv("VKERN_REPRODUCIBLE", "0")
    assert len(digests()) > 1
    by_option = digests(reproducible=1)
    assert len(by_option) == 1
    monkeypatch.setenv("VKERN_REPRODUCIBLE", "1")
    assert digests() == by_option


@pytest.mark.slow
def test_the_results_are_right_too(run):
    problems = ["reduce f32 70001x3 op=sum axis=0", "matmul f16 70x90x1100", "map f32 99 op=add"]
    named = [f"--problem={problem}" for problem in runnable(problems)]
    done = run("vkbench", *named, "--rows-only", "--json=-", env={"VKERN_REPRODUCIBLE": 1})
    rows = json.loads(done.stdout)["results"]
    assert [row["source"] for row in rows] == ["fallback"] * len(named)
    assert "reproducible results use no profile" in done.stderr
