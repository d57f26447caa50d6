"""Reductions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, valid_tuple_axes

from support import (
    EPSILON,
    Placed,
    assert_reduction,
    expected_reduction,
    placements,
    reals,
    reduction_input,
    refused,
)

REDUCTIONS = ["sum", "prod", "max", "min", "mean", "argmax", "argmin"]


@pytest.mark.slow
@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize(
    ("shape", "axis"), [((70_001,), None), ((3, 517, 36), 1), ((9, 5, 1030), (0, -1))]
)
def test_each_reduction_on_ragged_shapes(vk, gpu, rng, name, shape, axis):
    values = reduction_input(rng, shape, name)
    expected = expected_reduction(values, name, axis)
    out = Placed(gpu, expected.shape, np.int64 if "arg" in name else np.float32)
    vk.reduce(gpu.array(values), name, axis, out=out.view)
    assert_reduction(out.result(), values, name, axis)


@given(
    st.data(), array_shapes(min_dims=0, max_dims=4, max_side=5), st.sampled_from(["sum", "argmin"])
)
def test_any_axes_of_any_view_into_any_view(vk, gpu, data, shape, name):
    axes, keepdims = data.draw(valid_tuple_axes(len(shape))), data.draw(st.booleans())
    values = reduction_input(np.random.default_rng(1), shape, name)
    source = Placed(gpu, shape, **data.draw(placements(len(shape)))).holding(values)
    expected = np.asarray(expected_reduction(values, name, axes, keepdims))
    dtype = np.int64 if "arg" in name else np.float32
    out = Placed(gpu, expected.shape, dtype, **data.draw(placements(expected.ndim)))
    vk.reduce(source, name, axes, keepdims, out=out.view)
    assert_reduction(out.result(), values, name, axes, keepdims)


@pytest.mark.parametrize("name", ["mean", "argmax"])
def test_every_other_axis_of_eight(vk, gpu, rng, name):
    values = reduction_input(rng, (3, 2, 4, 2, 3, 2, 4, 2), name)
    result = vk.reduce(gpu.array(values), name, (0, 2, 4, 6))
    assert_reduction(result.read(), values, name, (0, 2, 4, 6))


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_indices_of_a_transposed_view_count_in_its_order(vk, gpu, rng, axis):
    values = np.round(reals(rng, (7, 9)))
    result = vk.reduce(gpu.array(values).transpose(), "argmax", axis)
    np.testing.assert_array_equal(result.read(), values.T.argmax(axis))


@pytest.mark.parametrize(("shape", "axis"), [((4_000_000,), 0), ((1_000_000, 4), 0)])
def test_error_is_pairwise_and_bits_repeat(vk, gpu, rng, shape, axis):
    values = rng.uniform(0.09, 0.11, shape).astype(np.float32)
    array, exact = gpu.array(values), values.sum(axis, np.float64)
    first, second = (vk.reduce(array, "sum", axis).read() for _ in range(2))
    assert first.tobytes() == second.tobytes()
    assert (abs(first - exact) < 4 * EPSILON * exact).all()
    # One running sum is far worse, so the bound above does tell the two apart.
    assert (abs(np.cumsum(values, axis)[-1] - exact) > 4 * EPSILON * exact).any()


def test_the_mean_of_equal_values_is_that_value(vk, gpu):
    ones = gpu.empty(127).fill(1)
    assert {float(vk.reduce(ones.slice(0, 0, n), "mean").read()) for n in range(65, 128)} == {1}


@pytest.mark.parametrize(
    "values",
    [
        [np.inf, 1, -5],
        [np.inf, -np.inf, 0],
        [0.0, -0.0, -1],
        [-0.0, 0.0, 1],
        [3e38, 3e38, 1],
        [np.nan, 1, 2],
    ],
)
@pytest.mark.parametrize("name", REDUCTIONS)
def test_special_values_follow_numpy(vk, gpu, name, values):
    host = np.array(values, np.float32)
    with np.errstate(all="ignore"):
        expected = np.float32(getattr(np, name)(host.astype(np.float64)))
    np.testing.assert_allclose(vk.reduce(gpu.array(host), name).read(), expected, rtol=EPSILON)


def test_extremes_keep_denormals(vk, gpu):
    tiny = np.array([1e-45, 3e-45, -1e-44], np.float32)
    assert vk.reduce(gpu.array(tiny), "max").read().tobytes() == tiny[1].tobytes()
    assert vk.reduce(gpu.array(tiny), "argmin").read() == 2


def test_the_output_may_lie_in_the_input(vk, gpu, rng):
    values = reals(rng, (64, 64))
    array = gpu.array(values)
    vk.reduce(array, "sum", 1, out=array.view(0, (64,)))
    assert_reduction(array.read()[0], values, "sum", 1)


def test_bad_reductions_are_refused(vk, gpu):
    array = gpu.empty((2, 3))
    with refused("SHAPE", r"axis -3 is out of range for shape \(2, 3\)"):
        vk.reduce(array, "sum", -3)
    with refused("SHAPE", "axis 1 is named twice"):
        vk.reduce(array, "sum", (1, -1))
    with refused("DTYPE", "out has type f32, and the result has type i64"):
        vk.reduce(array, "argmax", out=gpu.empty(()))
    with refused("DTYPE", "c64"):
        vk.reduce(gpu.empty(3, np.complex64), "max")
    with refused("ARGUMENT", "reduction 11"):
        vk.produce("reduce", array, 11, None)
    with refused("ARGUMENT", "axis_count is still VKERN_ALL_AXES"):
        vk.produce("reduce", array, 0, vk.c.byref(vk.ReduceOptions(axes=(1,))))
    with refused("ARGUMENT", "axis_count is 9"):
        vk.produce("reduce", array, 0, vk.c.byref(vk.ReduceOptions(axis_count=9)))
