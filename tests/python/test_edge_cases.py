"""Inputs that broke other GPU libraries, as a Python program writes them.

The costly ones are left to full runs, since the tests of the C library always have them.
"""

import math

import numpy as np
import pytest

import vkern

from .twins import agree, in_full_runs

pytestmark = pytest.mark.arrays

NAN = math.nan


def floats(*values):
    return vkern.asarray(values, vkern.float32)


def test_ragged_tiles_and_an_output_full_of_nan():
    ones, out = vkern.ones((200, 200), "float32"), vkern.full((200, 200), NAN, "float32")
    assert (np.asarray(vkern.matmul(ones, ones, out=out)) == 200).all()


@in_full_runs
def test_more_workgroups_than_one_axis_holds():
    assert (np.asarray(vkern.full(33_685_504, 1.5, "float16")).view("u2") == 0x3E00).all()
    row = floats([2]) @ vkern.ones((1, 2_703_360), "float32")
    assert (np.asarray(row) == 2).all()


@in_full_runs
def test_long_loops():
    ones = vkern.ones((2, 70_000), "float32")
    assert ones.sum(axis=1).tolist() == (ones @ ones[0]).tolist() == [70_000] * 2


@in_full_runs
def test_accumulators_are_wide_enough():
    assert float(vkern.ones(4096, "float16").sum()) == 4096
    assert float(vkern.ones(10**8, "float32").sum()) == 10**8


def test_identities():
    assert int(floats(-3, -1, -7).argmax()) == 1
    assert int(floats(*[-math.inf] * 3).argmax()) == 0


@in_full_runs
def test_nan_wins_and_the_first_one_counts():
    x = floats(1, NAN, NAN)
    for result in (vkern.maximum(x, 0), vkern.minimum(0, x), x.clip(0, 1), vkern.sign(x)):
        assert np.isnan(result.tolist()).tolist() == [False, True, True]
    assert np.isnan([float(x.max()), float(x.min())]).all()
    assert int(x.argmax()) == 1


def test_powers_that_glsl_leaves_undefined():
    powers = floats(-1, -2, 0, -8) ** floats(1, 2, 0, 1 / 3)
    np.testing.assert_array_equal(powers.tolist(), [-1, 4, 1, NAN])


@in_full_runs
def test_nothing_overflows_inside_a_function():
    x, logits = floats(20.625), floats(1000, 0)
    assert (x * (1 + vkern.erf(x / 2**0.5)) / 2).item() == 20.625
    weights = vkern.exp(logits - logits.max())
    assert (weights / weights.sum()).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("name", "argument"), [("tanh", 100), ("tanh", 1e-8), ("asinh", 1e20), ("sin", 1e8)]
)
def test_small_and_large_arguments(name, argument):
    x = floats(argument)
    expected = getattr(math, name)(x.item())
    assert getattr(vkern, name)(x).item() == pytest.approx(expected, rel=4 * 2**-23, abs=0)


@in_full_runs
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_box_muller_never_takes_the_log_of_zero(dtype):
    normals = vkern.random.Generator(seed=0).normal(2**26, dtype=dtype)
    assert vkern.isfinite(normals).all()


def test_rounding_does_not_overflow():
    assert vkern.round(floats(2.0**127, 1.26), 1).tolist() == floats(2.0**127, 1.3).tolist()
    halves = np.float16([1000, 0.5, 2**-20])
    assert vkern.round(halves, 2).tolist() == vkern.round(halves, 5).tolist() == [1000, 0.5, 0]
    assert vkern.round(halves, -6).tolist() == [0, 0, 0]


def test_nan_to_num_keeps_the_type():
    agree(lambda xp: xp.nan_to_num(np.float16([NAN, 1]), nan=np.float32(2)))


def test_calls_take_effect_in_order():
    total, step = vkern.zeros(100_000, "float32"), vkern.ones(100_000, "float32")
    for _ in range(3):
        total += step
    step[...] = np.full(100_000, 50, np.float32)
    assert (np.asarray(total) == 3).all()


def test_more_than_2_to_the_31_elements_are_refused_with_the_limit():
    with pytest.raises(vkern.LimitError, match="less than 2 GiB"):
        vkern.argmax(vkern.broadcast_to(vkern.asarray(True), 2**31 + 1))


@pytest.mark.parametrize(
    "code",
    [
        lambda xp, x: x.T @ x,
        lambda xp, x: x @ x.T,
        lambda xp, x: (x + x[:, :1], x.sum(0), x.prod(), x.mean(0), x.all(), x.max(1)),
        lambda xp, x: (xp.sort(x), x.cumsum(0), x[x > 0], x[[]], xp.concat([x, x]), x.nonzero()),
        lambda xp, x: x.max(0),
        lambda xp, x: x.argmin(),
        lambda xp, x: x[[0]],
    ],
)
def test_nothing(code):
    agree(lambda xp: code(xp, xp.zeros((0, 3), "float32")))
