"""Making arrays, viewing them and joining them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vkern
from elementwise import TYPES
from lacks import by_default

from .twins import agree, axes, examples, shapes, twins

pytestmark = pytest.mark.arrays

SMALL = st.integers(-3, 4)


def some_axes(ndim):
    return st.lists(axes(ndim), max_size=2, unique_by=lambda axis: axis % max(ndim, 1)).map(tuple)


def arguments_of_views(x):
    ndim = x.ndim
    lengths = st.lists(st.sampled_from([-1, 1, 2, 3, x.size, *x.shape]), max_size=4).map(tuple)
    return {
        "reshape": st.tuples(lengths | st.permutations(x.shape)),
        "ravel": st.tuples(),
        "permute_dims": st.tuples(st.permutations(range(ndim)).map(tuple) | st.none()),
        "matrix_transpose": st.tuples(),
        "swapaxes": st.tuples(axes(ndim), axes(ndim)),
        "moveaxis": st.tuples(some_axes(ndim), some_axes(ndim)),
        "expand_dims": st.tuples(axes(ndim + 1) | some_axes(ndim + 2)),
        "squeeze": st.tuples(st.none() | some_axes(ndim)),
        "flip": st.tuples(st.none() | some_axes(ndim)),
        "diagonal": st.tuples(SMALL, axes(ndim), axes(ndim)),
        "broadcast_to": st.tuples(shapes(0, 2).map(lambda first: first + x.shape) | shapes()),
        "atleast_1d": st.tuples(),
        "atleast_2d": st.tuples(),
    }


@pytest.mark.parametrize("name", arguments_of_views(np.zeros(1)))
@examples(5, 150)
@given(twins(types=[np.float32]), st.data())
def test_views(name, x, data):
    arguments = data.draw(arguments_of_views(x.host)[name])
    agree(lambda xp, a: getattr(xp, name)(a, *arguments), x)


@examples(4, 100)
@given(twins(shapes(1), [np.float32]), st.data())
def test_splitting(x, data):
    axis = data.draw(st.integers(-x.host.ndim, x.host.ndim - 1))
    cuts = data.draw(st.integers(1, 4) | st.lists(SMALL, max_size=3))
    agree(lambda xp, a: xp.unstack(a, axis=axis), x)
    agree(lambda xp, a: xp.array_split(a, cuts, axis), x)
    agree(lambda xp, a: xp.split(a, cuts, axis), x)


def test_views_share_memory_and_copies_do_not():
    def code(xp):
        z = xp.asarray(np.arange(6).reshape(2, 3) * (1 + 2j))
        views = [z.T, z.mT, z.reshape(3, 2), z.reshape((6,)), z.transpose(1, 0), z.real, z.imag]
        views += [z.transpose(), z.ravel(), xp.asarray(z), z.astype(z.dtype, copy=False)]
        copies = [z.copy(), z.flatten(), z.T.reshape(6), +z, z.astype(z.dtype), xp.array(z)]
        z[0] = 7
        z.imag = 5
        z.real += 1
        return views, copies, z.real.view("int64"), z[:, ::-2].strides, z.nbytes, len(z), list(z)

    agree(code)


def test_reshape_copies_only_where_it_may():
    x = vkern.zeros((2, 3))
    with pytest.raises(ValueError, match="a copy is needed"):
        vkern.reshape(x.T, 6, copy=False)
    with pytest.raises(ValueError, match=r"size 6 into shape \(4, -1\)"):
        x.reshape(4, -1)
    with pytest.raises(ValueError, match="at most 8 axes"):
        x.reshape(6, *[1] * 8)
    vkern.reshape(x, 6, copy=True)[...] = 1
    assert not np.asarray(x).any()


@examples(5, 300)
@given(shapes(1, 3), st.data())
def test_joining(shape, data):
    axis = data.draw(axes(len(shape)))
    name = data.draw(st.sampled_from(["concat", "stack", "vstack", "hstack"]))
    lengths = st.integers(0, 3) if name == "concat" else st.just(shape[axis % len(shape)])
    varied = lengths.map(
        lambda n: tuple(np.where(np.arange(len(shape)) == axis % len(shape), n, shape))
    )
    # NumPy's promotion of three types depends on their order.
    types = data.draw(st.lists(st.sampled_from(TYPES), min_size=1, max_size=2))
    parts = data.draw(st.lists(twins(varied, types), min_size=1, max_size=3))
    options = {"axis": data.draw(st.sampled_from([axis, None]))} if name == "concat" else {}
    options = {"axis": axis} if name == "stack" else options
    agree(lambda xp, arrays: getattr(xp, name)(arrays, **options), parts)


@pytest.mark.parametrize("name", ["tile", "repeat", "roll", "tril", "triu", "diag", "diff"])
@examples(1, 120)
@given(twins(shapes(1, 3)), st.data())
def test_copies(name, x, data):
    ndim, counts = x.host.ndim, st.integers(0, 3)
    each = st.lists(counts, min_size=x.host.shape[-1], max_size=x.host.shape[-1])
    choices = {
        "tile": st.tuples(st.lists(counts, max_size=3).map(tuple)),
        "repeat": st.tuples(counts, st.none() | axes(ndim)) | st.tuples(each, st.just(-1)),
        "roll": st.tuples(SMALL, st.none() | axes(ndim) | some_axes(ndim)),
        "diff": st.tuples(st.integers(1, 3), axes(ndim))
        | st.tuples(counts, st.just(0), st.just(True)),
    }
    arguments = data.draw(choices.get(name, st.tuples(SMALL)))
    agree(lambda xp, a: getattr(xp, name)(a, *arguments), x)


@examples(3, 150)
@given(shapes(), st.none() | st.sampled_from(TYPES), st.sampled_from([True, 3, 2.5, np.float32(2)]))
def test_filled_arrays(shape, dtype, value):
    def code(xp):
        x = xp.full(shape, value, dtype=dtype)
        made = xp.zeros(shape, dtype=dtype), xp.ones(shape, dtype=dtype), x
        empties = xp.empty(shape, dtype=dtype), xp.empty_like(x)
        alike = xp.zeros_like(x), xp.ones_like(x, dtype=dtype), xp.full_like(x, value)
        return made, alike, [xp.zeros_like(e) for e in empties]

    agree(code)


@examples(8, 200)
@given(
    st.lists(st.sampled_from([5, 0, 2, -3, 40, 0.25, -1.5, np.int64(7)]), min_size=1, max_size=3)
)
def test_arange(numbers):
    if numbers[2:] == [0]:
        with pytest.raises(ZeroDivisionError):
            vkern.arange(*numbers)
    else:
        agree(lambda xp: xp.arange(*numbers))


@examples(4, 100)
@given(SMALL, SMALL | st.just(1 + 2j), st.integers(-1, 9), st.booleans())
def test_linspace(start, stop, count, endpoint):
    agree(lambda xp: xp.linspace(start, stop, count, endpoint=endpoint), ulps=1, scale=4)


def test_linspace_between_huge_tiny_and_infinite_ends():
    limits, inf = np.finfo(by_default(np.float64)), np.inf
    huge, tiny = float(limits.max), float(limits.smallest_subnormal)
    for expected in (
        [-huge, -huge / 2, 0, huge / 2, huge],
        [0, 0, tiny, 2 * tiny, 2 * tiny],
        [1, inf, inf],
        [-inf, -inf, 1],
        [inf, inf, inf],
        [-inf, np.nan, inf],
    ):
        actual = vkern.linspace(expected[0], expected[-1], len(expected))
        np.testing.assert_allclose(actual.tolist(), expected, 2 * float(limits.eps))
    assert vkern.linspace(1, inf, 1).tolist() == [1]
    assert vkern.linspace(-huge, huge, 2, endpoint=False).tolist() == [-huge, 0]


@pytest.mark.parametrize(
    ("start", "stop", "dtype"),
    [(-1, 3, "uint32"), (2**31 - 3, 2**31 + 1, "int32"), (2**63 - 2, 2**63 + 1, None)],
)
def test_arange_does_not_wrap(start, stop, dtype):
    with pytest.raises(OverflowError, match="cannot hold"):
        vkern.arange(start, stop, dtype=dtype)


@pytest.mark.parametrize(
    "code",
    [
        lambda xp: (xp.arange(0, 1, np.inf), xp.arange(0, -1, np.inf), xp.arange(0, -1, -np.inf)),
        lambda xp: xp.arange(2**31 - 2, 2**31, dtype="int32"),
        lambda xp: (xp.eye(3), xp.eye(2, 4, k=1), xp.eye(3, 2, k=-5), xp.identity(2, dtype=bool)),
        lambda xp: list(xp.meshgrid([1, 2, 3], [4.0, 5.0], [6])),
        lambda xp: list(xp.meshgrid([1, 2, 3], [4, 5], indexing="ij")),
        lambda xp: list(xp.broadcast_arrays([[1], [2]], [3, 4, 5])),
        lambda xp: xp.broadcast_shapes((2, 1), 3),
        lambda xp: (xp.arange(2**53, 2**53 + 3), xp.arange(3, dtype="float16")),
        lambda xp: xp.linspace(-2, 3, 4, dtype="int32"),
        lambda xp: xp.full((2, 3), [1, 2, 3]),
        lambda xp: xp.zeros(-1),
        lambda xp: xp.zeros(2.5),
        lambda xp: xp.zeros(2, dtype="no such type"),
        lambda xp: xp.zeros((2**40, 2**40)),
        lambda xp: xp.concat([]),
        lambda xp: xp.stack([xp.zeros(2), xp.zeros(3)]),
        lambda xp: xp.repeat([1, 2], [1, -1]),
    ],
)
def test_other_ways_to_make_arrays(code):
    agree(code)


def test_a_result_past_the_limit_is_refused_at_once():
    column = vkern.empty((2**16, 1), "float32")
    with pytest.raises(MemoryError, match="past the limit"):
        column + column.T
