"""Gathering, scattering, one-hot and concatenation, against NumPy."""

import ctypes as c

import numpy as np
import pytest

import binding
import indexing as ix
from indexing import TYPES, any_bits, assert_same_bits, for_cases
from support import Placed, reals, refused

pytestmark = pytest.mark.arrays


def at(axis, indices):
    return (slice(None),) * axis + (indices,)


def draw_table(case):
    """Its values, an axis that is not empty, indices into that, and the shape that they choose."""
    shape = list(case.shape(1, 3))
    axis = int(case.rng.integers(len(shape)))
    shape[axis] = max(shape[axis], 1)
    indices = case.indices(case.shape(0, 2), shape[axis])
    chosen = (*shape[:axis], *indices.shape, *shape[axis + 1 :])
    return any_bits(case.rng, shape, case.choice(TYPES)), axis, indices, chosen


def test_gather_is_numpys_take(gpu):
    def check(case):
        table, axis, indices, chosen = draw_table(case)
        out, named = case.place(chosen, table.dtype), axis - case.choice([0, table.ndim])
        ix.gather(case.holding(table), case.holding(indices), named, out.view)
        assert_same_bits(out.result(), np.asarray(np.take(table, indices, axis)))

    for_cases(gpu, 25, check)


def test_gather_along_is_numpys_take_along_axis(gpu):
    def check(case):
        shape = list(case.shape(1, 4))
        axis = int(case.rng.integers(len(shape)))
        table_shape, index_shape = list(case.squashed(shape)), case.squashed(shape)
        table_shape[axis] = case.choice([1, 2, 7])
        table = any_bits(case.rng, table_shape, case.choice(TYPES))
        indices = case.indices(index_shape, table_shape[axis])
        expected = np.take_along_axis(table, indices, axis)
        out = case.place(expected.shape, table.dtype)
        ix.gather_along(case.holding(table), case.holding(indices), axis, out.view)
        assert_same_bits(out.result(), expected)

    for_cases(gpu, 20, check)


def test_eight_axes_that_do_not_merge(gpu, rng):
    table = reals(rng, (2, 1, 2, 5, 2, 1, 2, 1))
    indices = rng.integers(-5, 5, (1, 2, 1, 3, 1, 2, 1, 3))
    actual = ix.gather_along(gpu.array(table), gpu.array(indices), 3).read()
    assert_same_bits(actual, np.take_along_axis(table, indices, 3))


def test_scatter_keeps_the_last_value(gpu):
    def check(case):
        table, axis, indices, chosen = draw_table(case)
        values = any_bits(case.rng, case.squashed(chosen)[case.choice([0, 0, 1]) :], table.dtype)
        target = case.place(table.shape, table.dtype)
        ix.scatter(case.holding(values), case.holding(indices), axis, target.holding(table))
        expected, spread = table.copy(), np.broadcast_to(values, chosen)
        for position in np.ndindex(indices.shape):
            expected[at(axis, indices[position])] = spread[(slice(None),) * axis + position]
        assert_same_bits(target.result(), expected)

    for_cases(gpu, 20, check)


def test_the_last_of_many_equal_indices_wins(gpu, rng):
    indices, values = rng.integers(-3, 3, 200_003), np.arange(200_003, dtype=np.int32)
    target = gpu.array(np.full(3, -1, np.int32))
    ix.scatter(gpu.array(values), gpu.array(indices), 0, target)
    assert target.read().tolist() == [values[indices % 3 == i][-1] for i in range(3)]


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_one_hot(gpu, rng, dtype):
    indices = rng.integers(-7, 7, (3, 5))
    out = Placed(gpu, (3, 5, 7), dtype, offset=1)
    ix.one_hot(gpu.array(indices), 7, dtype, out.view)
    one = 0x3F80 if dtype == binding.BF16 else 1
    assert_same_bits(out.result(), (np.eye(7) * one).astype(dtype)[indices])


def test_one_hot_of_views(gpu):
    def check(case):
        classes = case.choice([1, 2, 9])
        indices = case.indices(case.shape(0, 3), classes)
        out = case.place((*indices.shape, classes), np.float32)
        ix.one_hot(case.holding(indices), classes, out=out.view)
        assert_same_bits(out.result(), np.eye(classes, dtype=np.float32)[indices])

    for_cases(gpu, 8, check)


def test_ravel_indices(gpu):
    def check(case):
        shape, lengths = case.shape(0, 2), [n + 1 for n in case.shape(1, 3)]
        indices = [case.indices(case.squashed(shape), length) for length in lengths]
        expected = np.asarray(np.ravel_multi_index(indices, lengths, mode="wrap"))
        out = case.place(expected.shape, np.int64)
        ix.ravel_indices([case.holding(each) for each in indices], lengths, out.view)
        assert_same_bits(out.result(), expected)

    for_cases(gpu, 12, check)


def test_concatenate(gpu):
    def check(case):
        shape, dtype = case.shape(1, 3), case.choice(TYPES)
        axis = int(case.rng.integers(-len(shape), len(shape)))
        parts = []
        for length in case.shape(1, 3):
            own = list(shape)
            own[axis] = length
            parts.append(any_bits(case.rng, own, dtype))
        expected = np.concatenate(parts, axis)
        out = case.place(expected.shape, dtype)
        ix.concatenate([case.holding(part) for part in parts], axis, out.view)
        assert_same_bits(out.result(), expected)

    for_cases(gpu, 12, check)


@pytest.mark.parametrize(
    "dtypes", [("bool", "float16"), ("int32", "uint32"), ("float64", "complex64", "int32")], ids=str
)
def test_concatenate_promotes(gpu, rng, dtypes):
    parts = [rng.integers(0, 5, (3, 2)).astype(dtype) for dtype in dtypes]
    joined = ix.concatenate([gpu.array(part) for part in parts], 1)
    assert_same_bits(joined.read(), np.concatenate(parts, 1))


def test_concatenate_takes_many_arrays(gpu):
    parts = [np.full(i % 4, i, np.int32) for i in range(300)]
    assert_same_bits(ix.concatenate([gpu.array(p) for p in parts]).read(), np.concatenate(parts))


def test_operands_may_overlap(gpu, rng):
    n = 5000
    start = rng.permutation(n).astype(np.int32)

    def after(change):
        array = gpu.array(start)
        change(array)
        return array.read()

    moved, added = start.copy(), start.copy()
    moved[start] = start
    added[start] += start
    assert_same_bits(after(lambda a: ix.gather(a, a, 0, a)), start[start])
    assert_same_bits(after(lambda a: ix.gather_along(a, a, 0, a)), start[start])
    assert_same_bits(after(lambda a: ix.scatter(a, a, 0, a)), moved)
    assert_same_bits(after(lambda a: ix.scatter_add(a, a, 0, a)), added)
    swapped = after(lambda a: ix.concatenate([a.slice(0, 7, n - 7), a.slice(0, 0, 7)], 0, a))
    assert_same_bits(swapped, np.roll(start, -7))

    both = rng.integers(0, 4, (n, 4))
    array = gpu.array(both)
    flat = array.reshape((4 * n,))
    first, second = flat.slice(0, 0, n), flat.slice(0, n, n)
    ix.ravel_indices([first, second], [4, 4], second)
    assert_same_bits(second.read(), both.flat[:n] * 4 + both.flat[n : 2 * n])
    ix.one_hot(first, 4, np.int64, array)
    assert_same_bits(array.read(), np.eye(4, dtype=np.int64)[both.flat[:n]])


def assert_reported_once(vk, gpu, index, length):
    with refused("INDEX", f"index {index}, which is out of range for an axis of length {length}$"):
        vk.call("device_wait", gpu)
    vk.call("device_wait", gpu)


@pytest.mark.parametrize(
    ("dtype", "bad"),
    [
        *((np.int64, bad) for bad in (5, -6, 2**32 + 1, -(2**32), -(2**63), 2**63 - 1)),
        *((np.int32, bad) for bad in (5, -6, -(2**31))),
        (np.uint32, 2**32 - 1),
        (np.int8, -6),
        (np.uint8, 255),
    ],
)
def test_a_bad_index_touches_nothing_and_is_reported_once(vk, gpu, rng, dtype, bad):
    table, values = reals(rng, (5, 4)), reals(rng, (3, 4))
    indices = gpu.array(np.array([3, bad, 1], dtype))

    out = Placed(gpu, (3, 4))
    ix.gather(Placed(gpu, (5, 4)).holding(table), indices, 0, out.view)
    assert_reported_once(vk, gpu, bad, 5)
    assert_same_bits(out.result(), np.float32([table[3], np.zeros(4), table[1]]))

    for write, kept in ((ix.scatter, 0), (ix.scatter_add, 1)):
        target, expected = Placed(gpu, (5, 4)), table.copy()
        write(gpu.array(values), indices, 0, target.holding(table))
        assert_reported_once(vk, gpu, bad, 5)
        expected[[3, 1]] = kept * table[[3, 1]] + values[[0, 2]]
        assert_same_bits(target.result(), expected)

    hot = Placed(gpu, (3, 5))
    ix.one_hot(indices, 5, out=hot.view)
    assert_reported_once(vk, gpu, bad, 5)
    assert_same_bits(hot.result(), np.eye(6, 5, dtype=np.float32)[[3, 5, 1]])


@pytest.mark.parametrize(("rows", "columns"), [([1, 3], [2, 0]), ([1, 0], [2, 4])])
def test_a_bad_index_stays_bad_when_raveled(vk, gpu, rows, columns):
    raveled = ix.ravel_indices([gpu.array(np.array(each)) for each in (rows, columns)], [3, 4])
    target = gpu.empty(12).fill(0)
    ix.scatter(gpu.array(np.float32(1)), raveled, 0, target)
    assert_reported_once(vk, gpu, *((3, 3) if rows[1] else (4, 4)))
    assert raveled.read().tolist() == [6, 12]
    assert np.flatnonzero(target.read()).tolist() == [6]


def test_a_bad_index_outlasts_timers_and_trimming(vk, gpu):
    table, seconds = gpu.empty(4).fill(1), c.c_double()
    timer = c.c_void_p()
    vk.call("timer_create", gpu, c.byref(timer))
    vk.call("timer_start", timer)
    ix.gather(table, gpu.array(np.array([7])))
    vk.call("timer_stop", timer)
    vk.call("timer_read", timer, c.byref(seconds))
    vk.lib.vkern_timer_release(timer)
    vk.call("device_trim", gpu)
    ix.gather(table, gpu.array(np.full(100_000, 9)))
    for _ in range(20):  # Each upload of this size goes in a batch of its own.
        gpu.array(np.zeros(5000, np.float32))
    assert table.read().tolist() == [1] * 4
    assert_reported_once(vk, gpu, 7, 4)


def test_indices_are_checked_even_where_nothing_moves(gpu):
    nothing = ix.gather(gpu.empty((3, 0)), gpu.array(np.array([1, 3])))
    with refused("INDEX", "index 3, "):
        nothing.read()
    assert nothing.read().shape == (2, 0)
    assert ix.gather(gpu.empty((0, 3)), gpu.empty(0, np.int64)).read().shape == (0, 3)


def test_bad_arguments_are_refused(vk, gpu):
    table, indices = gpu.empty((3, 4)).fill(1), gpu.array(np.array([0, 1]))
    for refusal in (
        lambda: ix.gather(gpu.empty((0, 4)), indices),
        lambda: ix.gather_along(gpu.empty(0), indices),
        lambda: ix.scatter_add(gpu.empty(2), indices, 0, gpu.empty(0)),
        lambda: ix.one_hot(indices, 0),
        lambda: ix.ravel_indices([indices, indices], [2, 0]),
    ):
        with refused("INDEX", "axis of length 0"):
            refusal()
    with refused("DTYPE", "indices has type f32, and must have an integer type"):
        ix.gather(table, table)
    with refused("SHAPE", r"axis -3 is out of range for shape \(3, 4\)"):
        ix.gather(table, indices, -3)
    with refused("SHAPE", r"out has shape \(3, 4\), and the result has shape \(2, 4\)"):
        ix.gather(table, indices, 0, table)
    with refused("LIMIT", "would have 9 axes"):
        ix.gather(table, gpu.empty((1,) * 8, np.int32))
    with refused("SHAPE", "must have as many axes"):
        ix.gather_along(table, indices)
    with refused("DTYPE", "values has type i64, and must have type f32"):
        ix.scatter(indices, indices, 0, table)
    with refused("SHAPE", r"values has shape \(3\), which does not broadcast to \(2, 4\)"):
        ix.scatter_add(gpu.empty(3), indices, 0, table)
    with refused("ARGUMENT", "elements overlap"):
        ix.scatter(gpu.empty(()), indices, 0, table.broadcast((2, 3, 4)))
    with refused("ARGUMENT", "vkern_scatter: indices is NULL"):
        ix.scatter(table, None, 0, table)
    with refused("LIMIT", "product of lengths"):
        ix.ravel_indices([indices, indices], [2**16, 2**15])
    with refused("SHAPE", r"indices\[1\] has shape \(3\), which does not broadcast"):
        ix.ravel_indices([indices, gpu.empty(3, np.int32)], [2, 2])
    with refused("LIMIT", "overflows"):
        ix.one_hot(indices, 2**64 - 1)
    with refused("ARGUMENT", "count is 0"):
        ix.concatenate([])
    with refused("ARGUMENT", r"arrays\[1\] is NULL"):
        ix.concatenate([table, None])
    with refused("SHAPE", "must agree in all but axis 0"):
        ix.concatenate([table, table.transpose()])
    with vk.Device() as other, refused("ARGUMENT", "indices is on another device"):
        ix.gather(table, other.array(np.array([0])))
    assert (table.read() == 1).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "shape", "dtype"),
    [
        ("index f16 67x1040 op=gather axis=0 length=31", (31, 1040), np.float16),
        ("index f32 67 op=gather axis=0 length=1009", (1009,), np.float32),
    ],
)
def test_variants(for_each_variant, rng, problem, shape, dtype):
    table, indices = any_bits(rng, shape, dtype), rng.integers(-shape[0], shape[0], 67)

    def check(gpu):
        out = Placed(gpu, (67, *shape[1:]), dtype)
        ix.gather(gpu.array(table), gpu.array(indices), 0, out.view)
        assert_same_bits(out.result(), table[indices])

    for_each_variant(problem, check)


@pytest.mark.slow
def test_the_tuner_checks_gathers_against_its_reference(run, tmp_path):
    problem = "index c64 3x1x70x4x5 axis=2 length=9"
    run("vktune", "--db", tmp_path / "db", "--problem", problem, "--trials", 2)
    table = run(
        "vkbench", "--db", tmp_path / "db", "--problem", problem, "--rows-only", "--json=-"
    ).stdout
    assert '"index c64 3x70x20 op=gather axis=1 length=9"' in table
    assert '"user"' in table
