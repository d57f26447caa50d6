"""The arrays of vkern.vulkpy: against NumPy, and without vulkpy's faults."""

import copy
import operator
import pickle

import numpy as np
import pytest

import vkern
import vkern.vulkpy as vk
from support import reals, skip_in_a_quick_run

pytestmark = pytest.mark.arrays

UNARY = "abs sign sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp log exp2 log2"
UNARY += " sqrt invsqrt"
REDUCTIONS = {"sum": np.sum, "prod": np.prod, "mean": np.mean, "maximum": np.max, "minimum": np.min}


def assert_holds(actual, expected, kind=vk.Array):
    assert type(actual) is kind
    assert actual.shape == np.shape(expected)
    assert actual.array.dtype == (np.float32 if kind is vk.Array else np.uint32)
    np.testing.assert_allclose(actual.array, expected, rtol=2e-6, atol=2e-6)


def test_creation(handle, array):
    assert_holds(array([[1, 2.5]]), [[1, 2.5]])
    assert_holds(array(vkern.asarray(np.float32([1, 2]))), [1, 2])
    assert_holds(vk.zeros(handle, np.array([2, 3])), np.zeros((2, 3)))
    assert vk.Array(handle, shape=iter([2, 3])).shape == (2, 3)
    assert vk.U32Array(handle, data=[2**32 - 1])[0] == 2**32 - 1
    assert isinstance(vk.Shape(handle, data=[4, 5]), vk.U32Array)
    assert vk.Shape(handle, ndim=3).shape == (3,)
    assert (repr(array([[1, 2]])), str(array([1, 2]))) == ("<Array(shape=(1, 2))>", "[1. 2.]")
    assert {handle} == {vk.GPU(vkern.Device().index, priority=1.0)}


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "pow"])
def test_operators(gpu, array, rng, name):
    skip_in_a_quick_run(gpu, name != "sub")
    plain, in_place = getattr(operator, name), getattr(operator, f"i{name}")
    x, y = reals(rng, (3, 2)) + 2, reals(rng, 2) + 2
    wide, a = np.float64(x), array(x)
    assert_holds(plain(array(y), a), plain(y, wide))
    assert_holds(plain(a, np.float64(1.5)), plain(wide, 1.5))
    assert_holds(plain(3, a), plain(3, wide))
    assert in_place(a, array(y)) is a
    assert_holds(in_place(a, 0.5), plain(plain(wide, y), 0.5))


def test_functions(array, rng, thinned):
    for name in thinned(UNARY.split(), 10, start=9):
        x = reals(rng, 7) * 0.45 + (1.5 if name == "acosh" else 0.5)
        expected = (
            1 / np.sqrt(np.float64(x)) if name == "invsqrt" else getattr(np, name)(np.float64(x))
        )
        a = array(x)
        assert_holds(getattr(a, name)(), expected)
        assert_holds(a, x)
        assert getattr(a, name)(inplace=True) is a
        assert_holds(a, expected)


def test_extremes_and_clamping(array, rng):
    x, y = reals(rng, (3, 2)), reals(rng, 2)
    a = array(x)
    assert_holds(a.max(array(y)), np.maximum(x, y))
    assert_holds(array(y).clamp(a, 0.5), np.clip(y, x, 0.5))
    assert a.min(0.25, inplace=True).clamp(-0.5, array(y), inplace=True) is a
    assert_holds(a, np.clip(np.minimum(x, 0.25), -0.5, y))


def test_products(array, rng, thinned):
    m, v = reals(rng, (3, 3)), reals(rng, 3)
    for x, y in thinned([(v, v), (m, m), (m, v), (v, m)], 4):
        assert_holds(array(x) @ array(y), np.atleast_1d(np.float64(x) @ y))
    assert_holds(array(m).tensordot(array(v), (0, 0)), np.tensordot(m, v, (0, 0)))
    assert_holds(array(m).tensordot(array(m)), [np.tensordot(m, m)])


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions(gpu, array, rng, thinned, name):
    skip_in_a_quick_run(gpu, name != "maximum")
    x = reals(rng, (2, 3, 4))
    method, expected = getattr(array(x), name), REDUCTIONS[name]
    assert_holds(method(), [expected(x)])
    assert_holds(method(keepdims=True), expected(x, keepdims=True))
    assert_holds(method([2, 1, 0]), expected(x))
    for axis in thinned([-1, (0, 2), 1], 3):
        assert_holds(method(axis), expected(x, axis))
        assert_holds(method(axis, True), expected(x, axis, keepdims=True))


def test_rebroadcasting_and_positions(array, rng):
    x = reals(rng, (3, 4))
    assert_holds(array(x).sum(-1, rebroadcast=True), x.sum(1, keepdims=True).repeat(4, 1))
    assert_holds(array(x).argmin(1), x.argmin(1), vk.U32Array)
    assert_holds(array(x).gather(array(x).argmax()), [x.max()])


def test_gathering_and_broadcasting(handle, array, rng):
    x, chosen = reals(rng, (2, 3, 4)), np.array([[2, 0, 2]])
    indices = vk.U32Array(handle, data=chosen)
    assert_holds(array(x).gather(indices), x.ravel()[chosen])
    gathered = array(x).gather(indices, axis=-2)
    assert_holds(gathered, x.transpose(1, 0, 2)[chosen])
    gathered.array[0, 1, 0, 2] = 9
    assert gathered.maximum()[0] == 9
    assert_holds(indices.to_onehot(4), np.eye(4)[chosen])
    row = array([1, 2])
    for shape in (2,), (3, 2):
        row.broadcast_to(shape)[0] = 5
    assert_holds(row.broadcast_to((3, 2)), [[1, 2]] * 3)


def test_indexing_reads_and_writes_as_numpy_does(handle, array, rng):
    x = reals(rng, (3, 4))
    for key in (1, 2), -1, np.s_[::-1, 1:], x > 0, vk.U32Array(handle, data=[2, 0]):
        untouched, was_read, expected = array(x), array(x), x.copy()
        np.testing.assert_array_equal(was_read[key], x[key], strict=True)
        untouched[key] = was_read[key] = expected[key] = 7
        assert_holds(untouched + was_read, 2 * expected)
    assert list(array([1, 2])) == [1, 2]


def test_views_on_the_host_share_the_elements(handle, array):
    a = array([[1, 2], [3, 4]])
    a[0][1] = 9
    row, snapshot = np.asarray(a)[1], np.array(a)
    row[0] = 5
    doubled = a * 2
    row[1] = 6
    a += 1
    a.wait()
    assert row.tolist() == [6, 7]
    assert a.reshape((-1,)) is None
    row[1] = 0
    handle.flush([a])
    del row
    a *= 2
    assert_holds(a, [4, 20, 12, 0])
    assert_holds(doubled, [[2, 18], [10, 8]])
    assert snapshot.tolist() == [[1, 9], [3, 4]]


def test_copies_have_their_own_elements(array):
    a = array([1, 2])
    copies = [copy.copy(a), copy.deepcopy(a), pickle.loads(pickle.dumps(a)), array(a)]
    a += 1
    for each in copies:
        assert_holds(each, [1, 2])


def test_the_faults_of_vulkpy_are_gone(array):
    assert array(np.ones(4097)).sum()[0] == 4097
    assert_holds(array([-2, -3]) ** 2, [4, 9])
    a = array([0, 1])
    b = a.exp()
    a[:] = 5
    assert_holds(b, np.exp([0, 1]))
    assert_holds(array([]) + 1, [])
    assert_holds(array([]).sum(), [0])
    with pytest.raises(ValueError, match="99"):
        vk.GPU(99)


def test_refusals_change_nothing(handle, array):
    a, column = array([1, 2, 3]), array([[1], [2]])
    for error, message, call in [
        (ValueError, "data or its shape", lambda: vk.Array(handle)),
        (ValueError, "shape", lambda: a + array([1, 2])),
        (ValueError, "shape", lambda: operator.iadd(a, column)),
        (ValueError, "shape", lambda: a.clamp(column, 2, inplace=True)),
        (ValueError, "shape", lambda: a @ column),
        (ValueError, "vectors and matrices", lambda: array(np.ones((1, 1, 3))) @ a),
        (ValueError, "shape", lambda: a.reshape((2, 2))),
        (ValueError, "broadcast", lambda: a.broadcast_to((3, 2))),
        (ValueError, "one axis", lambda: a.sum(rebroadcast=True)),
        (ValueError, "axis 1", lambda: a.sum(1)),
        (TypeError, "must be an Array", lambda: operator.iadd(a, np.ones(3))),
        (TypeError, "must be an Array", lambda: a * vk.U32Array(handle, data=[1, 2, 3])),
        (IndexError, "3", lambda: operator.setitem(a, 3, 0)),
        (IndexError, "3", lambda: a.gather(vk.U32Array(handle, data=[3])).wait()),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert_holds(a, [1, 2, 3])


def test_debugging(python):
    done = python(
        """
        import os, vkern, vkern.vulkpy as vk
        from vkern.vulkpy.util import enable_debug

        enable_debug(api_dump=False)
        assert os.environ["VK_INSTANCE_LAYERS"] == "VK_LAYER_KHRONOS_validation"
        assert vk.zeros(vk.GPU(vkern.Device().index), (1,))[0] == 0
        vk.util.enable_debug()
        assert os.environ["VK_INSTANCE_LAYERS"].endswith("validation:VK_LAYER_LUNARG_api_dump")
        """,
        VK_INSTANCE_LAYERS="",
    )
    assert "map f32" in done.stderr
    assert "open already" in done.stderr
