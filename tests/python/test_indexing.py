"""Reading and assigning by every kind of key."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import vkern

from .twins import Twin, agree, axes, examples, outcome, placed, shapes, shapes_within, twins

pytestmark = pytest.mark.arrays

INDEX_TYPES = [np.int64, np.int32, np.uint32, np.int8, np.uint16]
SIDES = (3, 2, 5, 1, 4)


def indices(shape, length):
    def values(rng, dtype, count):
        return rng.integers(max(np.iinfo(dtype).min, -length), length, count).astype(dtype)

    return twins(shape, INDEX_TYPES, values)


@st.composite
def anywhere(draw, strategy):
    """On the device, in NumPy or in lists."""
    twin = draw(strategy)
    return draw(st.sampled_from([twin, twin, twin.host, twin.host.tolist()]))


@st.composite
def advanced_keys(draw, shape):
    common, key, left = draw(shapes(0, 2, (2, 3, 1, 0))), [], list(shape)
    kinds = ["array", "mask", "slice", "array", "integer", "new", "ellipsis", "bool"]
    for kind in draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=4)):
        if kind in ("new", "bool"):
            key.append(None if kind == "new" else draw(st.booleans()))
        elif kind == "ellipsis" and not any(item is ... for item in key):
            key.append(...)
            left = left[draw(st.integers(0, len(left))) :]
        elif kind == "mask" and left:
            count = draw(st.integers(1, len(left)))
            key.append(draw(anywhere(twins(tuple(left[:count]), [np.bool_]))))
            left = left[count:]
        elif left:
            length = left.pop(0)
            choices = {
                "array": anywhere(indices(shapes_within(common), length)),
                "integer": st.integers(-length, length - 1),
            }
            key.append(draw(choices.get(kind, st.slices(length))))
    return (*key, *[slice(None)] * len(left)) if any(item is ... for item in key) else tuple(key)


def values_for(x, key):
    selected, error = outcome(lambda: x.host[placed(np, key, [])])
    shape = () if error else selected.shape
    return twins(shapes_within(shape), [x.memory.dtype, np.bool_]) | st.sampled_from([1, 2.5])


@examples(25, 600)
@given(twins(), st.data())
def test_basic_keys_give_views(x, data):
    key = data.draw(basic_indices(x.host.shape, allow_newaxis=True, max_dims=6))
    agree(lambda xp, a: a[key], x)


@examples(8, 500)
@given(twins(), st.data())
def test_assigning_by_basic_keys(x, data):
    key = data.draw(basic_indices(x.host.shape, allow_newaxis=True, max_dims=6))
    agree(lambda xp, a, values: a.__setitem__(key, values), x, data.draw(values_for(x, key)))


@examples(12, 800)
@given(twins(shapes(1, 4, SIDES)), st.data())
def test_reading_by_arrays_and_masks(x, data):
    agree(lambda xp, a, key: a[key], x, data.draw(advanced_keys(x.host.shape)))


@examples(12, 600)
@given(twins(shapes(1, 4, SIDES)), st.data())
def test_assigning_by_arrays_and_masks(x, data):
    key = data.draw(advanced_keys(x.host.shape))
    values = data.draw(values_for(x, key))
    positions = np.arange(x.host.size).reshape(x.host.shape)
    written, error = outcome(lambda: positions[placed(np, key, [])])
    # NumPy leaves open which value a repeated index keeps.
    values = values if error or np.unique(written).size == written.size else 1
    agree(lambda xp, a, key, values: a.__setitem__(key, values), x, key, values)


@examples(3, 300)
@given(twins(shapes(1, 3, SIDES), [np.float32, np.int32, np.complex128]), st.data())
def test_adding_at_repeated_indices(x, data):
    key = data.draw(advanced_keys(x.host.shape))
    values = data.draw(values_for(x, key).filter(lambda value: isinstance(value, Twin)))

    def code(xp, a, key, values):
        # NumPy's own broadcasting of the values is faulty in some versions.
        xp.add.at(a, key, np.broadcast_to(values, a[key].shape).copy() if xp is np else values)

    agree(code, x, key, values)


@examples(4, 300)
@given(twins(shapes(1, 3, SIDES)), st.data())
def test_take(x, data):
    axis = data.draw(st.none() | axes(x.host.ndim))
    length = x.host.size if axis is None else x.host.shape[axis % x.host.ndim]
    chosen = data.draw(anywhere(indices(shapes(0, 2, SIDES), length)))
    agree(lambda xp, a, i: xp.take(a, i, axis=axis), x, chosen)


@examples(2, 150)
@given(twins(shapes(1, 3, SIDES)), st.data())
def test_along_an_axis(x, data):
    shape, axis = list(x.host.shape), data.draw(st.integers(-x.host.ndim, x.host.ndim - 1))
    length, shape[axis] = shape[axis], data.draw(st.integers(1, 3))
    chosen = data.draw(indices(tuple(shape), length))
    agree(lambda xp, a, i: xp.take_along_axis(a, i, axis=axis), x, chosen)
    agree(lambda xp, a, i: xp.put_along_axis(a, i, 1, axis=axis), x, chosen)


@examples(3, 200)
@given(twins(shapes(1)), st.sampled_from(["nonzero", "argwhere", "flatnonzero", "where"]))
def test_finding_what_is_not_zero(x, name):
    agree(lambda xp, a: getattr(xp, name)(a), x)


def test_scatter_add_and_one_hot():
    table = vkern.zeros((2, 3), "float32")
    vkern.scatter_add(table, [2, 0, -1], [[1, 2, 4], [8, 16, 32]], axis=1)
    assert table.tolist() == [[2, 0, 5], [16, 0, 40]]
    hot = vkern.one_hot(vkern.asarray([[2], [0]]), 3, dtype="float32")
    np.testing.assert_array_equal(np.asarray(hot), np.eye(3, dtype="f4")[[[2], [0]]], strict=True)


def test_one_element_is_a_copy_unless_the_key_has_an_ellipsis():
    def code(xp):
        a = xp.arange(4)
        kept, view = a[0], a[0, ...]
        a[0], a[np.int8(3)] = a[3], a[0]
        return kept, view, a

    agree(code)


BAD_KEYS = [3, -4, 2**62, (0, 0, 0), (..., ...), 1.5, "text", slice(None, None, 0), slice(0.5)]
BAD_KEYS += [[3], [0.5], ([0, 1], [0, 1, 0]), [True, False], (slice(None), [-3]), np.uint64([3])]


@pytest.mark.parametrize("key", BAD_KEYS, ids=str)
def test_bad_keys(key):
    error, x = outcome(lambda: np.zeros((3, 2))[key])[1], vkern.zeros((3, 2))
    for use in (x.__getitem__, lambda key: x.__setitem__(key, 1)):
        with pytest.raises(error):
            use(key)
    assert not np.asarray(x).any()


@pytest.mark.parametrize(
    "key", [[], ([], []), (), True, np.uint8([2, 1]), (np.int16(1), np.array(1))], ids=str
)
def test_odd_keys(key):
    agree(lambda xp: xp.asarray(np.arange(6.0).reshape(3, 2))[key])


@pytest.mark.parametrize(
    "value", [[1, 2, 3], np.ones((1, 1, 2)), 2**40, 1j, np.nan, 2.7, np.ones((2, 2)), None], ids=str
)
@pytest.mark.parametrize("key", [0, [0], np.array([True, False, False])], ids=str)
def test_odd_and_bad_values(key, value):
    def code(xp):
        a = xp.zeros((3, 2), "int32")
        a[key] = value
        return a

    agree(code)


def test_a_bad_index_on_the_device_surfaces_at_the_next_wait():
    x = vkern.arange(5)
    picked = x[vkern.asarray([1, 7])]
    with pytest.raises(IndexError, match="index 7"):
        picked.tolist()
    x[vkern.asarray([-6])] = 1
    with pytest.raises(IndexError, match="index -6"):
        x.device.wait()
    assert x.tolist() == [0, 1, 2, 3, 4]


def test_a_bad_index_reaches_only_what_depends_on_it():
    x = vkern.arange(3)
    doubled = x[vkern.asarray([1, 7])] * 2
    with ThreadPoolExecutor(1) as other:
        assert other.submit(x.tolist).result() == x.tolist() == [0, 1, 2]
        other.submit(x.device.wait).result()
    assert x[x > 0].tolist() == [1, 2]
    x.device.trim()
    with pytest.raises(IndexError, match="index 7"):
        doubled.tolist()
    assert doubled.tolist() == [2, 0]
    x.device.wait()


@pytest.mark.parametrize("write", [vkern.scatter_add, vkern.put_along_axis])
@pytest.mark.parametrize("place", [np.asarray, vkern.asarray])
def test_bools_are_no_indices_along_an_axis(write, place):
    with pytest.raises(TypeError, match="must be integers"):
        write(vkern.zeros(2), place([True, False]), 1, 0)
