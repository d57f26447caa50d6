"""tensordot against NumPy's, on small whole numbers, whose sums are exact in every type."""

import ctypes as c

import numpy as np
import pytest

from binding import produce
from indexing import for_cases
from lacks import where_possible
from support import Placed, refused, small_integers

pytestmark = pytest.mark.arrays


def tensordot(a, b, a_axes, b_axes, out=None):
    lists = [(c.c_int * len(axes))(*axes) if axes else None for axes in (a_axes, b_axes)]
    return produce("tensordot", a, b, len(a_axes), *lists, out=out)


@pytest.mark.parametrize(
    ("dtypes", "examples"), [([np.int32], 16), ([np.float32, np.float64, np.complex64], 5)]
)
def test_shapes_and_views(gpu, dtypes, examples):
    def check(case):
        summed, dtype = case.shape(0, 3), case.choice(dtypes)
        arrays, axes = [], []
        for _ in range(2):
            shape = (*summed, *case.shape(0, 2))
            order = case.rng.permutation(len(shape)).tolist()
            arrays.append(small_integers(case.rng, [shape[axis] for axis in order], dtype))
            axes.append([order.index(i) - case.choice([0, len(shape)]) for i in range(len(summed))])
        expected = np.tensordot(*arrays, axes)
        out = case.place(expected.shape, dtype)
        with where_possible(dtype):
            tensordot(*map(case.holding, arrays), *axes, out.view)
            np.testing.assert_array_equal(out.result(), expected)

    for_cases(gpu, examples, check)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "axes"),
    [
        ((3, 5, 17), (2, 5, 19), ([1], [1])),
        ((6, 4, 5), (4, 5, 7), ([2, 1], [1, 0])),
    ],
)
def test_it_copies_nothing_that_strides_can_express(forcer, rng, a_shape, b_shape, axes):
    a, b, gpu = small_integers(rng, a_shape), small_integers(rng, b_shape), forcer.gpu
    actual = tensordot(gpu.array(a), gpu.array(b), *axes).read()
    np.testing.assert_array_equal(actual, np.tensordot(a, b, axes))
    log = forcer.printed()
    assert "vkern: matmul" in log
    assert "vkern: map" not in log


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.int64])
def test_batches_on_both_sides_into_a_view_that_does_not_merge(gpu, rng, dtype):
    a, b = small_integers(rng, (3, 5, 17), dtype), small_integers(rng, (2, 5, 19), dtype)
    out = Placed(gpu, (3, 17, 2, 19), dtype, pad=1)
    tensordot(gpu.array(a), gpu.array(b), [1], [1], out.view)
    np.testing.assert_array_equal(out.result(), np.tensordot(a, b, ([1], [1])))


def test_bad_axes_are_refused(gpu):
    a, b = gpu.empty((2, 3)), gpu.empty((3, 4))
    with refused("SHAPE", r"those of a are \(2\), and of b \(3\)"):
        tensordot(a, b, [0], [0])
    with refused("SHAPE", "a_axes names axis 1 twice"):
        tensordot(a, b, [1, -1], [0, 1])
    with refused("SHAPE", "b_axes: axis 2 is out of range"):
        tensordot(a, b, [1], [2])
    with refused("SHAPE", "count is 3"):
        tensordot(a, b, [0, 1, 2], [0, 1, 2])
    with refused("ARGUMENT", "b_axes is NULL"):
        tensordot(a, b, [1], [])
    with refused("LIMIT", "would have 9 axes"):
        tensordot(a, gpu.empty((1,) * 7), [], [])
    with refused("DTYPE", "b has type f64"):
        tensordot(a, gpu.empty(3, np.float64), [1], [0])
