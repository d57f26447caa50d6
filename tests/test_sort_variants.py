"""Variants of the scan and sort families, forced through a profile and run by the public calls."""

import numpy as np
import pytest

from support import skip_in_a_quick_run
from test_scan import check_scan, scan_input
from test_sort import check_sort, sort_input

pytestmark = [pytest.mark.slow, pytest.mark.arrays]


def two_quick_ones(variants):
    """Each costs a software device a second to compile."""
    return [v for v in variants if v.get("items", 0) <= 11 and v.get("unroll", 0) <= 4][:2]


@pytest.mark.parametrize(
    ("problem", "shape", "axis", "name"),
    [
        ("scan f32 3x9004 op=prod axis=1", (3, 9004), 1, "cumprod"),
        ("scan f32 3x517x36 op=sum axis=1", (3, 517, 36), 1, "cumsum"),
    ],
)
def test_scan(gpu, for_each_variant, rng, problem, shape, axis, name):
    skip_in_a_quick_run(gpu, name == "cumprod")
    values = scan_input(rng, shape, axis, name, np.float32)
    for_each_variant(problem, lambda gpu: check_scan(gpu, values, name, axis), two_quick_ones)


@pytest.mark.parametrize(
    ("problem", "shape", "dtype"),
    [
        ("scan u8 70001 op=sum", (70_001,), np.uint8),
        ("scan i32 67x38 op=sum axis=1", (67, 38), np.int32),
    ],
)
def test_scan_through_shared_memory(for_each_variant, rng, problem, shape, dtype):
    def staged(variants):
        return [v for v in variants if v["vector"] == 2 and v["unroll"] > 1 and v["lanes"] > 1][:3]

    axis = len(shape) - 1
    values = scan_input(rng, shape, axis, "cumsum", dtype)
    for_each_variant(problem, lambda gpu: check_scan(gpu, values, "cumsum", axis), staged)


@pytest.mark.parametrize(
    ("problem", "shape", "dtype", "name"),
    [
        ("sort f64 37x187 gives=order", (37, 187), np.float64, "argsort"),
        ("sort f32 3x20011", (3, 20_011), np.float32, "sort"),
    ],
)
def test_sort(gpu, for_each_variant, rng, problem, shape, dtype, name):
    skip_in_a_quick_run(gpu, name == "sort")
    values = sort_input(rng, shape, dtype)
    for_each_variant(
        problem, lambda gpu: check_sort(gpu, values, 1, True, names=[name]), two_quick_ones
    )


def test_problems_have_one_printed_form(run):
    forms = {
        "scan f32 2x3x4x5x6 axis=2": "scan f32 6x4x30 op=sum axis=1",
        "scan i32 1x9x1 axis=1 op=prod out=i64": "scan i32 9 op=prod",
        "sort f16 2x3x4 indices=u32": "sort f16 6x4",
        "sort f64 1x9 gives=both indices=u32": "sort f64 9 gives=both indices=u32",
    }
    arguments = [word for typed in forms for word in ("--problem", typed)]
    assert run("vkbench", "--dry-run", *arguments).stdout.splitlines() == list(forms.values())


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        ("scan f32 3x4", "exactly one axis"),
        ("scan f32 3x4 axis=0,1", "exactly one axis"),
        ("scan f32 3x4 axis=2", "out of range"),
        ("scan i32 9 out=u32", "cannot give u32"),
        ("sort c64 9", "no order"),
        ("sort f32 9 gives=order indices=i32", "i64 or u32"),
    ],
)
def test_bad_problems(run, problem, cause):
    assert cause in run("vkbench", "--dry-run", "--problem", problem, status=2).stderr
