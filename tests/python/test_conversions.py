"""Types, and arrays as NumPy's arrays, numbers, text, pickles and DLPack's capsules."""

import copy
import ctypes
import importlib.util
import itertools
import operator
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given

import vkern
from vkern import nn

from .twins import TYPES, agree, assert_matches, edge_values, examples, outcome, twins

pytestmark = pytest.mark.arrays

# What the first version wrote for [[1.5, -2]] in float32, with protocol 2.
FIRST_PICKLE = (
    b"\x80\x02cvkern._pickles\nload_array\n(K\x01X\x07\x00\x00\x00float32K\x01K\x02\x86"
    b"C\x08\x00\x00\xc0?\x00\x00\x00\xc0\x89tR."
)


def test_types_equal_numpys():
    for dtype in TYPES:
        own = vkern.dtype(dtype)
        assert own is getattr(vkern, own.name) is pickle.loads(pickle.dumps(own))
        assert own == dtype == np.dtype(own) == own == own.name
        assert {np.dtype(dtype): 1}[own] == 1
        assert (own.itemsize, own.kind) == (np.dtype(dtype).itemsize, np.dtype(dtype).kind)
        assert own != vkern.bfloat16 != dtype
        assert np.dtype(dtype) != vkern.bfloat16
    assert all(vkern.float64 != other for other in (None, np.float32, np.uint8, "text", 1.5))


def test_promotion_and_casting_rules():
    for a, b in itertools.product(TYPES, TYPES):
        assert vkern.promote_types(a, b) == np.promote_types(a, b)
        for casting in ("no", "safe", "same_kind", "unsafe"):
            assert vkern.can_cast(a, b, casting) == np.can_cast(a, b, casting)
    for a, number in itertools.product(TYPES, [True, 1, 1.5, 1j, np.float64(1)]):
        assert vkern.result_type(vkern.empty(0, a), number) == np.result_type(a, number)
    for a, kind in itertools.product(TYPES, ["integral", "numeric", ("bool", "complex floating")]):
        assert vkern.isdtype(a, kind) == np.isdtype(np.dtype(a), kind)


def test_bfloat16_promotes_as_float16_does():
    for other in TYPES:
        expected = np.promote_types(np.float16, other)
        if expected == np.float16:
            expected = "float32" if other is np.float16 else "bfloat16"
        assert vkern.promote_types("bfloat16", other) == expected
        assert vkern.promote_types(other, "bfloat16") == expected
    assert vkern.promote_types("bfloat16", "bfloat16") is vkern.bfloat16


def test_limits_of_types():
    for dtype, name in itertools.product(
        TYPES[4:9], ["bits", "eps", "max", "min", "tiny", "dtype"]
    ):
        assert getattr(vkern.finfo(dtype), name) == getattr(np.finfo(dtype), name)
    assert (vkern.iinfo(vkern.uint32).min, vkern.iinfo("int64").max) == (0, 2**63 - 1)
    extremes = np.uint32([0x7F7F0000, 0x00800000, 0x3F810000]).view(np.float32).tolist()
    info = vkern.finfo(vkern.bfloat16)
    assert [info.max, info.smallest_normal, 1 + info.eps] == extremes


@examples(6, 300)
@given(twins(values=edge_values))
def test_every_way_to_the_host_and_back_keeps_the_bits(x):
    view = x.within(vkern.asarray(x.memory))
    returned = [view, vkern.asarray(x.host), vkern.from_dlpack(x.host), copy.deepcopy(view)]
    returned += [pickle.loads(pickle.dumps(view, protocol)) for protocol in (2, 5)]
    for host in (*map(np.asarray, returned), np.from_dlpack(view), vkern.asnumpy(view)):
        assert (host.dtype, host.shape) == (x.host.dtype, x.host.shape)
        assert host.tobytes() == x.host.tobytes()


@pytest.mark.parametrize(
    "data", [True, 3, 2.5, 1j, [], [[1, 2], [3, 4]], (1, 2.5), range(3), [[1], [2, 3]]], ids=str
)
@pytest.mark.parametrize("dtype", [None, "float32", int], ids=str)
def test_python_data(data, dtype):
    agree(lambda xp: xp.asarray(data, dtype))


def test_types_that_vkern_lacks():
    spans = np.array([1, 255], "timedelta64[s]")
    with pytest.raises(TypeError, match=r"no type timedelta64\[s\]; its types are bool, int8"):
        vkern.asarray(spans)
    assert_matches(vkern.asarray(spans, "float32"), np.float32([1, 255]))
    assert_matches(vkern.asarray(np.array([1, 2], ">f4")), np.float32([1, 2]))


def test_copies_are_made_and_refused_as_asked():
    host = np.float32([1, 2])
    x = vkern.asarray(host)
    host[0] = np.asarray(x)[1] = 9
    assert x.tolist() == [1, 2]
    assert vkern.asarray(x, copy=False) is x is x.to_device(x.device) is weakref.ref(x)()
    for refused in (
        lambda: vkern.asarray(host, copy=False),
        lambda: vkern.asarray(x, "int32", copy=False),
        lambda: vkern.asarray(x, "int32", copy=np.False_),
        lambda: np.asarray(x, copy=False),
    ):
        with pytest.raises(ValueError, match="copy"):
            refused()


@pytest.mark.parametrize("convert", [bool, int, float, complex, operator.index, len, list, hash])
@pytest.mark.parametrize("data", [3, 2.5, [1, 2]], ids=str)
def test_arrays_as_numbers(convert, data):
    agree(lambda xp: convert(xp.asarray(data)))


def test_items_and_membership():
    agree(lambda xp: (xp.asarray([[2.5]]).item(), 2 in xp.arange(3), f"{xp.asarray(2.5):.2f}"))
    agree(lambda xp: xp.arange(2).item())


@pytest.mark.parametrize("shape", [(), (3,), (2, 0), (2, 3), (2000,), (7, 2, 300)], ids=str)
def test_text_is_numpys(shape, rng):
    host = rng.uniform(1, 2, shape).astype(np.float32)
    x = vkern.asarray(host)
    assert str(x) == f"{x}" == str(host)
    elements = np.array2string(host, separator=", ", prefix="Array(")
    hidden = f", shape={shape}" if host.size in (0, 2000, 4200) else ""
    assert repr(x) == f"Array({elements}{hidden}, dtype=float32)"


def test_the_first_format_of_pickles_is_still_read_and_a_later_one_is_refused():
    assert_matches(pickle.loads(FIRST_PICKLE), np.float32([[1.5, -2]]))
    with pytest.raises(pickle.UnpicklingError, match="format 2"):
        pickle.loads(FIRST_PICKLE.replace(b"(K\x01", b"(K\x02"))
    with pytest.raises(ValueError, match="reshape"):
        pickle.loads(FIRST_PICKLE.replace(b"K\x02\x86", b"K\x03\x86"))


def test_a_pickle_keeps_the_trainable_mark():
    pair = pickle.loads(pickle.dumps([nn.parameter([1.0]), vkern.ones(1)]))
    assert [nn.is_trainable(x) for x in pair] == [True, False]


def test_functions_and_devices_pickle():
    for thing in (vkern.exp, vkern.sum, vkern.zeros, vkern.Device(), vkern.Array):
        assert pickle.loads(pickle.dumps(thing)) is thing


class Foreign:
    """Another library's array, which knows only the first version of DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_bfloat16_passes_through_pickles_and_dlpack():
    x = vkern.asarray([1.5, -3e38], vkern.bfloat16)
    for back in (pickle.loads(pickle.dumps(x)), vkern.from_dlpack(Foreign(x))):
        assert (back.dtype, back.tolist()) == (vkern.bfloat16, x.tolist())


def test_dlpack_refuses_what_is_no_copy_on_the_host():
    x = vkern.zeros(2)
    for refused in (
        lambda: x.__dlpack__(copy=False),
        lambda: x.__dlpack__(copy=np.False_),
        lambda: x.__dlpack__(dl_device=(2, 0)),
        lambda: vkern.from_dlpack(np.zeros(2), copy=False),
    ):
        with pytest.raises(BufferError, match="copy"):
            refused()
    assert outcome(lambda: x.__dlpack__(stream=1))[1] is ValueError


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="needs DLPack 1.0")
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("copies", [None, True])
def test_dlpack_says_that_it_gives_a_copy(dtype, copies):
    capsule = vkern.asarray([1.0], dtype).__dlpack__(max_version=(1, 0), copy=copies)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    # The flags follow the version and two pointers.
    flags = pointer_of(capsule, b"dltensor_versioned") + 8 + 2 * ctypes.sizeof(ctypes.c_void_p)
    is_copied = 2
    assert ctypes.c_uint64.from_address(flags).value == is_copied


def test_dlpack_with_pytorch(python):
    """In a process of its own, which keeps PyTorch's threads and memory away from other tests."""
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    python("""
        import torch, vkern
        for device in ["cpu", "cuda"][: 1 + torch.cuda.is_available()]:
            for name in ("float32", "bfloat16", "bool", "complex64", "int64"):
                theirs = torch.arange(6, device=device).reshape(2, 3).to(getattr(torch, name)).T
                ours = vkern.from_dlpack(theirs)
                assert (ours.dtype, ours.tolist()) == (name, theirs.tolist())
                back = torch.from_dlpack(ours)
                assert (back.dtype, back.tolist()) == (theirs.dtype, theirs.tolist())
    """)
