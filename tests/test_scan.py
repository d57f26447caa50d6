"""Running sums and products."""

import numpy as np
import pytest
from hypothesis import strategies as st

from binding import BF16
from indexing import any_bits
from lacks import where_possible
from sorting import (
    REAL_TYPES,
    as_numbers,
    for_examples,
    lines,
    need_a_real_gpu,
    scan,
    stored_as,
)
from support import EPSILON, Placed, reals, refused, skip_in_a_quick_run

pytestmark = pytest.mark.arrays
TYPES = [*REAL_TYPES, np.complex64, np.complex128]
NAMES = ["cumsum", "cumprod"]


def is_exact(dtype):
    return dtype != BF16 and np.dtype(dtype).kind in "iub"


def total_type(dtype):
    return np.uint64 if dtype in (np.uint8, np.uint64) else np.int64


def scan_input(rng, shape, axis, name, dtype):
    if is_exact(dtype):
        bits = any_bits(rng, shape, dtype)
        # Odd factors never wrap to 0.
        return bits | dtype(1) if name == "cumprod" and dtype != np.bool_ else bits
    values = rng.uniform(-1, 1, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.uniform(-1, 1, shape)
    if name == "cumprod":
        # Each factor undoes the last, so that the products stay in range.
        products = (1 + values / 4) * rng.choice([-1, 1], shape)
        values = products / np.roll(products, 1, axis)
    return stored_as(values, dtype)


def assert_scan(actual, values, name, axis):
    if is_exact(values.dtype):
        wide = values.astype(total_type(values.dtype))
        np.testing.assert_array_equal(actual, getattr(np, name)(wide, axis))
        return
    wide = as_numbers(values).astype(np.clongdouble if values.dtype.kind == "c" else np.longdouble)
    expected, length = getattr(np, name)(wide, axis), values.shape[axis]
    rounding = 2.0**-7 if values.dtype == BF16 else float(np.finfo(values.dtype).eps)
    epsilon = min(rounding, EPSILON)
    if name == "cumsum":
        bound = (8 + np.log2(length)) * epsilon * np.sqrt(np.cumsum(abs(wide) ** 2, axis))
    else:
        bound = 4 * length**0.5 * epsilon * abs(expected)
    assert (abs(as_numbers(actual) - expected) <= bound + rounding * abs(expected)).all()


def check_scan(gpu, values, name, axis, source=None, target=None):
    dtype = total_type(values.dtype) if is_exact(values.dtype) else values.dtype
    out = Placed(gpu, values.shape, dtype, **target or {})
    placed = Placed(gpu, values.shape, values.dtype, **source or {})
    scan(name, placed.holding(values), axis, out=out.view)
    assert_scan(out.result(), values, name, axis)
    np.testing.assert_array_equal(placed.result(), values)


def test_any_view_of_any_type(gpu, rng):
    @for_examples(gpu, 5)
    def check(data):
        name, dtype = data.draw(st.sampled_from(NAMES)), data.draw(st.sampled_from(TYPES))
        shape, axis, source, target = data.draw(lines([37, 1, 2, 8, 130, 1028, 9001]))
        values = scan_input(rng, shape, axis, name, dtype)
        with where_possible(dtype):
            check_scan(gpu, values, name, axis - len(shape), source, target)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", NAMES)
def test_every_type(gpu, rng, name, dtype):
    skip_in_a_quick_run(gpu, TYPES.index(dtype) % 2 != NAMES.index(name))
    cases = [((3, 12), 1), ((7, 4), 0), ((70_001,), 0), ((2, 70_001, 4), 1), ((70_001, 3), 0)]
    for shape, axis in cases[:1] if gpu.is_software else cases:
        check_scan(gpu, scan_input(rng, shape, axis, name, dtype), name, axis)


@pytest.mark.parametrize(
    ("name", "dtype", "shape"),
    [
        ("cumsum", np.float32, (70_001,)),
        ("cumprod", np.float32, (70_001,)),
        ("cumsum", np.int32, (70_001, 2)),
    ],
)
def test_a_long_axis_gives_the_same_bits_each_time(gpu, rng, name, dtype, shape):
    skip_in_a_quick_run(gpu, dtype != np.float32)
    values = scan_input(rng, shape, 0, name, dtype)
    first, second = (scan(name, gpu.array(values), 0).read() for _ in range(2))
    assert_scan(first, values, name, 0)
    assert first.tobytes() == second.tobytes()


def test_errors_do_not_pile_up(gpu):
    count = 70_001
    sums = scan("cumsum", gpu.empty(count).fill(0.1), 0).read()
    exact = np.arange(1, count + 1) * float(np.float32(0.1))
    assert (abs(sums - exact) <= 4 * EPSILON * exact).all()
    assert scan("cumsum", gpu.empty((3, 4096), np.float16).fill(1), 1).read()[2, -1] == 4096


def test_a_hundred_million_ones(gpu):
    need_a_real_gpu(gpu)
    sums = scan("cumsum", gpu.empty(10**8).fill(1), 0).read()
    np.testing.assert_array_equal(sums, np.arange(1, 10**8 + 1).astype(np.float32))


def test_a_product_overflows_only_where_its_value_does(gpu):
    count = 70_001
    assert not scan("cumprod", gpu.array(np.arange(count, dtype=np.float32)), 0).read().any()
    exponents = np.where(np.arange(count) < count // 2, 100, -100)
    totals = np.cumsum(exponents)
    expected = np.where(totals > 127, np.inf, 2.0 ** np.minimum(totals, 127))
    products = scan("cumprod", gpu.array(np.float32(2.0**exponents)), 0).read()
    np.testing.assert_array_equal(products, expected)


@pytest.mark.parametrize("name", NAMES)
def test_special_values_reach_only_what_follows_them(gpu, name):
    values = np.full((3, 12), 2, np.float32)
    values[0, 5], values[1, 2], values[1, 9] = np.nan, np.inf, -np.inf
    values[2, 6], values[2, 10] = 0, np.inf
    with np.errstate(invalid="ignore"):
        expected = getattr(np, name)(values, 1)
    np.testing.assert_array_equal(scan(name, gpu.array(values), 1).read(), expected)


@pytest.mark.parametrize("shift", [0, 4, -4])
def test_the_output_may_overlap_the_input(gpu, rng, shift):
    count = 70_001
    values = reals(rng, count + 8)
    memory = gpu.array(values)
    result = scan("cumsum", memory.slice(0, 4, count), 0, out=memory.slice(0, 4 + shift, count))
    assert_scan(result.read(), values[4:-4], "cumsum", 0)


def test_into_its_own_transpose_and_from_a_broadcast(gpu, rng):
    values = reals(rng, (12, 12))
    square = gpu.array(values)
    assert_scan(scan("cumsum", square, 1, out=square.transpose()).read(), values, "cumsum", 1)
    repeated = gpu.array(values[0]).broadcast((12, 12))
    assert_scan(scan("cumsum", repeated, 1).read(), np.tile(values[0], (12, 1)), "cumsum", 1)


@pytest.mark.parametrize("axis", [0, 1])
def test_empty_arrays(gpu, axis):
    result = scan("cumprod", gpu.empty((0, 3), np.int32), axis)
    assert (result.shape, result.dtype) == ((0, 3), np.int64)


def test_refusals_change_nothing(gpu):
    array, out = gpu.empty((2, 3), np.int32), Placed(gpu, (2, 3), np.int32)
    with refused("DTYPE", "vkern_cumsum.*i64"):
        scan("cumsum", array, 0, out=out.view)
    with refused("SHAPE", "axis 2"):
        scan("cumprod", array, 2)
    with refused("SHAPE", "axis 0"):
        scan("cumsum", gpu.empty(()), 0)
    with refused("SHAPE", r"\(3, 2\)"):
        scan("cumsum", array, 0, out=gpu.empty((3, 2), np.int64))
    with refused("ARGUMENT", "array is NULL"):
        scan("cumsum", None, 0)
    np.testing.assert_array_equal(out.base.read(), out.memory)
