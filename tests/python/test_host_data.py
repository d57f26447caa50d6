"""Objects of the host that mean more than numpy.asarray keeps are taken whole, or refused."""

import array
import collections
import fractions
import operator

import numpy as np
import pytest
import scipy.fft
import scipy.sparse

import vkern
from vkern import nn

from .twins import agree, assert_matches

pytestmark = pytest.mark.arrays

MASKED = np.ma.array(np.float32([1, 2]), mask=[0, 1])
INDICES = np.ma.array([0, 1], mask=[0, 1])


class Variable:
    """Gives a masked array when it is converted, as a variable of a netCDF file does."""

    def __array__(self, dtype=None, copy=None):
        return MASKED


class Metres(np.ndarray):
    def __array_ufunc__(self, *arguments, **options):
        return NotImplemented


def by_scipy(host):
    with scipy.fft.set_backend(vkern.fft):
        return scipy.fft.fft(host)


ENTRIES = {
    "operand": lambda x: x * MASKED,
    "in place": lambda x: operator.iadd(x, MASKED),
    "ufunc": lambda x: np.multiply(MASKED, x),
    "scalar": lambda x: x + MASKED[1],
    "array without axes": lambda x: x + MASKED[1, ...],
    "replay": lambda x: nn.Recording(vkern.negative, x)(MASKED),
    "product": lambda x: x @ MASKED,
    "reduction": lambda x: vkern.sum(MASKED),
    "asarray": lambda x: vkern.asarray(MASKED),
    "asarray with a type": lambda x: vkern.asarray(MASKED, "bfloat16"),
    "list": lambda x: vkern.asarray([MASKED, MASKED]),
    "mixed list": lambda x: vkern.asarray([[[1, 2]], (MASKED,), np.ones((1, 2))]),
    "list of elements": lambda x: vkern.asarray(list(MASKED)),
    "other sequence": lambda x: vkern.asarray(collections.deque([MASKED])),
    "converting object": lambda x: vkern.asarray(Variable()),
    "dlpack": lambda x: vkern.from_dlpack(MASKED),
    "concat": lambda x: vkern.concat([x, MASKED]),
    "assignment": lambda x: operator.setitem(x, ..., MASKED),
    "assigned element": lambda x: operator.setitem(x, 0, np.ma.masked),
    "scattered values": lambda x: operator.setitem(x, [0, 1], MASKED),
    "index": lambda x: x[INDICES],
    "mask": lambda x: x[MASKED > 0],
    "take": lambda x: x.take(INDICES),
    "repeats": lambda x: x.repeat(INDICES),
    "one repeat": lambda x: x.repeat(INDICES[1, ...]),
    "levels": lambda x: vkern.percentile(x, MASKED),
    "full": lambda x: vkern.full(2, MASKED),
    "linspace": lambda x: vkern.linspace(1, MASKED[1]),
    "fft": lambda x: vkern.fft.fft(INDICES),
    "fft for scipy": lambda x: by_scipy(MASKED),
    "shuffled": lambda x: vkern.random.Generator(seed=0).permutation(MASKED),
    "activation": lambda x: nn.relu(MASKED),
    "option": lambda x: nn.softmax(x, add=MASKED),
    "layer": lambda x: nn.Dense(2, 2)(MASKED),
    "parameter": lambda x: nn.parameter(MASKED),
    "targets": lambda x: nn.softmax_cross_entropy(np.ones((2, 2), np.float32), INDICES),
}


@pytest.mark.parametrize("entry", ENTRIES)
def test_hidden_elements_are_refused(entry):
    x = vkern.asarray([3, 4], "float32")
    with pytest.raises(TypeError, match="masked array"):
        ENTRIES[entry](x)
    assert x.tolist() == [3, 4]


def test_hidden_elements_are_not_saved(tmp_path):
    with pytest.raises(TypeError, match=r'tensor "w": a masked array'):
        nn.save(tmp_path / "w.safetensors", {"w": MASKED})
    assert not list(tmp_path.iterdir())


def test_vulkpy_refuses_hidden_elements(array):
    on_device, on_host = array([3, 4]), array([3, 4])
    view = on_host.array
    for refused in (
        lambda: array(MASKED),
        lambda: on_device * MASKED[1],
        lambda: operator.setitem(on_device, ..., MASKED),
        lambda: operator.setitem(on_host, ..., MASKED),
        lambda: operator.setitem(on_host, INDICES, 0),
        lambda: on_host[INDICES],
    ):
        with pytest.raises(TypeError, match="masked array"):
            refused()
    assert view.tolist() == [3, 4]


def test_a_masked_array_that_hides_nothing_is_an_array():
    whole = np.ma.array(MASKED.data, mask=False)
    assert_matches(vkern.asarray([whole]), MASKED.data[None])
    assert_matches(vkern.zeros_like(MASKED), np.zeros(2, np.float32))


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless += [endless] * 100
    with pytest.raises(ValueError, match="nested"):
        vkern.asarray(endless)


def test_numpy_keeps_the_mask_where_it_does_the_work():
    x = vkern.asarray([3, 4], "float32")
    assert (MASKED * x).tolist() == [3, None]
    with pytest.raises(TypeError, match=r"out must be a vkern\.Array"):
        vkern.add(x, x, out=MASKED.copy())


def test_arrays_with_arithmetic_of_their_own_are_no_operands():
    host = np.float32([[1, 2], [3, 4]])
    x, matrix, metres = vkern.asarray(host), host.view(np.matrix), host.view(Metres)
    for refused in (
        lambda: x * matrix,
        lambda: matrix * x,
        lambda: x + metres,
        lambda: x @ metres,
        lambda: np.add(x, metres),
    ):
        with pytest.raises(TypeError, match="a meaning of its own"):
            refused()
    assert_matches(
        [x + matrix, vkern.asarray(matrix), vkern.asarray(metres)], [2 * host, host, host]
    )


@pytest.mark.parametrize("dtype", [None, "float32", "bool"])
def test_a_sparse_matrix_is_refused(dtype):
    with pytest.raises((TypeError, ValueError)):
        vkern.asarray(scipy.sparse.csr_array(np.eye(2)), dtype)


def test_the_byte_order_changes_no_type():
    agree(lambda xp: xp.asarray([300], "float16") * np.array(300, ">f4"))
    agree(lambda xp: xp.asarray([5, 6], "int32")[np.array([1], ">i4")])


def test_equality_compares_the_elements_of_other_sequences():
    for other in (array.array("i", [1, 3]), collections.deque([1, 3]), np.int32([1, 3]).data):
        agree(lambda xp, other=other: xp.asarray([1, 2], "int32") == other)
    with pytest.raises(TypeError, match="no type object"):
        operator.eq(vkern.asarray([1, 2]), fractions.Fraction(1))
