"""Variants of the kernels of networks, forced through a profile and run by the public calls."""

import json
import math
from pathlib import Path

import pytest

from lacks import runnable
from variants import covering_sample, listed

from .twins import TESTS_ALL

pytestmark = [pytest.mark.arrays, pytest.mark.slow]

SCRIPT = """
    import json, os, sys
    sys.path.append(os.environ["TESTS"])
    import numpy as np, scipy.special
    import vkern
    from vkern import nn
    from python import attending, convolving, networks, splitting, test_quantized
    from python.networks import assert_close, drawn
    from support import set_winners

    def conv(rng):
        shapes = (3, 10, 9, 7), (70, 5, 3, 2), (3, 70, 4, 7)
        (x, host), (w, host_w), (add, host_add) = (drawn(rng, shape) for shape in shapes)
        geometry = {"stride": (2, 1), "padding": (0, 1, 1, 0), "groups": 2}
        expected = networks.conv2d(host, host_w, **geometry) + host_add
        assert_close(nn.conv2d(x, w, add=add, **geometry), expected, ulps=32)

    def norm(rng):
        x, host = drawn(rng, (13, 1027))
        assert_close(nn.log_softmax(x), scipy.special.log_softmax(host, -1))

    problem = os.environ["PROBLEM"]
    for variant in json.loads(os.environ["VARIANTS"]):
        set_winners(os.environ["VKERN_DB"], {problem: variant})
        vkern.Device().reload_profile()
        rng = np.random.default_rng(1)
        exec(os.environ["CHECK"])
"""


@pytest.fixture
def force(python, database):
    def check_each(problem, variants, check):
        log = python(
            SCRIPT,
            TESTS=str(Path(__file__).parents[1]),
            VKERN_LOG="select",
            VKERN_DB=str(database),
            PROBLEM=problem,
            VARIANTS=json.dumps(variants),
            CHECK=check,
        ).stderr
        for variant in variants:
            words = " ".join(f"{name}={value}" for name, value in variant.items())
            assert f"{problem} -> {words} (user" in log

    return check_each


@pytest.mark.parametrize(
    "problem",
    [
        "conv f32 3x10x9x7 filters=70 window=3,2 stride=2,1 pad=0,1,1,0 groups=2 add=yes",
        "norm f32 13x1027 op=log_softmax",
    ],
)
def test_variants(run, force, request, problem):
    extra = request.config.getoption("--variants")
    variants = covering_sample(listed(run, "valid", problem), extra, problem, ignored=["split_k"])
    force(problem, variants if TESTS_ALL else variants[:4], f"{problem.split()[0]}(rng)")


CAUSAL = "attention f16 2x4x37x171x16 group=2 causal=yes"
ATTEND = "attending.check(rng, 'float16', (2, 4, 37, 171, 16), group=2, causal=True, gradients={})"
CHECKS = {
    CAUSAL: ATTEND.format(False),
    **{f"{CAUSAL} gradient={of}": ATTEND.format(True) for of in "qkv"},
    "attention f32 2x4x1x271x24 group=2": (
        "attending.check(rng, 'float32', (2, 4, 1, 271, 24), group=2, gradients=False)"
    ),
    "conv f16 2x16x7x9 filters=24 window=3 pad=1 bias=yes add=yes channels_last=xwy": (
        "convolving.check(rng, 'float16', (2, 16, 7, 9), 24, (3, 3), 'xy', True, padding=(1,) * 4)"
    ),
    "conv f16 2x8x9x12 filters=8 window=3 pad=1 groups=8 bias=yes": (
        "convolving.check(rng, 'float16', (2, 8, 9, 12), 8, (3, 3), groups=8, padding=(1,) * 4)"
    ),
    "conv f32 2x18x7x9 filters=20 window=3 pad=1,0,1,2 groups=2": (
        "splitting.check_conv(rng, (2, 18, 7, 9), 20, (3, 3), padding=(1, 0, 1, 2), groups=2)"
    ),
    "matmul f16 3x70x544 trans=nt bias=n activation=relu weights=q4": (
        "test_quantized.test_dense(rng, 4, 'float16', (3, 544), 32)"
    ),
    "matmul f32 2x7x288 trans=nt weights=q4": (
        "test_quantized.test_a_few_large_rows_do_not_overflow_on_the_way(rng, 4, 'float32')"
    ),
}


def sample_of(variants, problem):
    if TESTS_ALL:
        return covering_sample(variants, 0, problem, ignored=["split_k"])
    # A CPU takes long to compile large tiles.
    split = [variant for variant in variants if variant["split_k"] > 1] or variants
    return [min(split, key=lambda variant: math.prod(filter(None, variant.values())))]


@pytest.mark.parametrize("problem", CHECKS)
def test_every_algorithm(run, force, problem):
    valid, chosen = listed(run, "valid", problem), []
    for algorithm in sorted({variant["algorithm"] for variant in valid}):
        chosen += sample_of([each for each in valid if each["algorithm"] == algorithm], problem)
    force(problem, chosen, CHECKS[problem])


@pytest.mark.parametrize(
    ("window", "own"),
    [
        (3, {"algorithm": 4, "workgroup": 256, "thread_m": 8, "tile_k": 4}),
        (3, {"algorithm": 0, "tile_m": 16, "tile_k": 4}),
        (2, {"algorithm": 0, "tile_m": 48, "tile_k": 4}),
    ],
)
def test_weights_that_are_packed_once(run, force, window, own):
    """The second variant has no use for the copy that it is given."""
    problem = f"conv f32 2x18x7x9 filters=58 window={window}"
    fitting = [each for each in listed(run, "valid", problem) if own.items() <= each.items()]
    if not fitting:
        pytest.skip("the device has no such variant")
    check = f"splitting.check_conv(rng, (2, 18, 7, 9), 58, ({window}, {window}), writes=True)"
    force(problem, sample_of(fitting, problem), check)


SPLIT_CHECKS = {
    "conv f32 2x22x9x8 filters=40 window=3,2 stride=2,1 groups=2": (
        "with splitting.split(): "
        "splitting.check_conv(rng, (2, 22, 9, 8), 40, (3, 2), stride=(2, 1), groups=2)"
    ),
    "attention f32 1x2x37x171x16 causal=yes": (
        "splitting.check_attention(rng, (1, 2, 37, 171, 16), causal=True)"
    ),
    "matmul f32 33x50x70 trans=nt": "splitting.check_dense(rng, 33, 50, 70)",
}


@pytest.mark.parametrize("problem", SPLIT_CHECKS)
def test_a_device_that_is_set_to_split_takes_matrix_units(run, force, problem):
    split = f"{problem} precision=split"
    staged = [variant for variant in listed(run, "valid", split) if variant["algorithm"] == 2]
    if not staged:
        pytest.skip("the device or the build has no matrix units")
    force(split, sample_of(staged, split), SPLIT_CHECKS[problem])


def test_the_tuner_finds_no_variant_wrong(run, tmp_path):
    """It checks each against its own reference, with poisoned outputs and guards around them."""
    problems = ["conv f32 2x8x6x6 filters=20 window=3 pad=1", "norm f16 9x100 op=layer weight=yes"]
    problems += ["norm f16 9x100 op=rms weight=yes", "norm f16 9x1001 op=log_sum"]
    problems += [
        "attention f32 1x2x9x40x8 group=2 causal=yes",
        "matmul f16 2x24x64 trans=nt weights=q4",
    ]
    problems = runnable(problems)
    named = [f"--problem={problem}" for problem in problems]
    run("vktune", "--db", tmp_path / "tuned.db", "--trials", 40 if TESTS_ALL else 3, *named)
    exported = json.loads(run("vktune", "export", "--db", tmp_path / "tuned.db").stdout)
    (device,) = exported["devices"]
    assert {winner["problem"] for winner in device["winners"]} == set(problems)
    assert {row["verdict"] for row in device["measurements"]} == {"right"}
