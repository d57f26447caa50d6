"""Variants of conv and norm, forced through a profile and run by the public calls."""

import json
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
    from python import networks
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
        globals()[problem.split()[0]](np.random.default_rng(1))
"""


@pytest.mark.parametrize(
    "problem",
    [
        "conv f32 3x10x9x7 filters=70 window=3,2 stride=2,1 pad=0,1,1,0 groups=2 add=yes",
        "norm f32 13x1027 op=log_softmax",
    ],
)
def test_variants(run, python, database, request, problem):
    extra = request.config.getoption("--variants")
    variants = covering_sample(listed(run, "valid", problem), extra, problem, ignored=["split_k"])
    variants = variants if TESTS_ALL else variants[:4]
    settings = {"PROBLEM": problem, "VARIANTS": json.dumps(variants), "VKERN_DB": str(database)}
    log = python(
        SCRIPT, TESTS=str(Path(__file__).parents[1]), VKERN_LOG="select", **settings
    ).stderr
    for variant in variants:
        words = " ".join(f"{name}={value}" for name, value in variant.items())
        assert f"{problem} -> {words} (user" in log


def test_the_tuner_finds_no_variant_wrong(run, tmp_path):
    """It checks each against its own reference, with poisoned outputs and guards around them."""
    problems = ["conv f32 2x8x6x6 filters=20 window=3 pad=1", "norm f16 9x100 op=layer weight=yes"]
    problems += ["norm f16 9x100 op=rms weight=yes", "norm f16 9x1001 op=log_sum"]
    problems = runnable(problems)
    named = [f"--problem={problem}" for problem in problems]
    run("vktune", "--db", tmp_path / "tuned.db", "--trials", 40 if TESTS_ALL else 3, *named)
    exported = json.loads(run("vktune", "export", "--db", tmp_path / "tuned.db").stdout)
    (device,) = exported["devices"]
    assert [winner["problem"] for winner in device["winners"]] == problems
    assert {row["verdict"] for row in device["measurements"]} == {"right"}
