"""Arrays, views and transfers."""

import ctypes as c
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from binding import DTYPES
from conftest import ROOT
from support import Placed, placements, reals, refused


@pytest.mark.parametrize("dtype", list(DTYPES))
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (5,), (4097,), (2,) * 8, (5_300_003,)])
def test_round_trip_keeps_every_bit(gpu, rng, dtype, shape):
    data = np.frombuffer(rng.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
    array = gpu.array(data)
    assert (array.shape, array.dtype) == (shape, dtype)
    assert array.read().tobytes() == data.tobytes()


def test_a_transfer_that_threads_share(gpu, rng):
    """It starts and ends off every boundary, and its neighbours must stay."""
    data = rng.integers(0, 2**16, 35_000_003, np.uint16)
    whole = gpu.empty(data.size + 2, data.dtype).fill(1)
    inner = whole.slice(0, 1, data.size)
    inner.write(data)
    assert np.array_equal(inner.read(), data)
    assert whole.view(0, (2,), (data.size + 1,)).read().tolist() == [0x3F80, 0x3F80]


@pytest.mark.parametrize("count", [4, 3_000_000])
def test_from_host_has_copied_when_it_returns(vk, gpu, count):
    data = np.ones(count, np.float32)
    array = vk.produce(
        "array_from_host", gpu, *vk.described(np.float32, count), vk.pointer_to(data)
    )
    data[:] = 7
    assert (array.read() == 1).all()


@given(
    st.data(),
    array_shapes(max_dims=3, max_side=6),
    st.sampled_from([np.float16, np.float32, np.int64]),
)
def test_views_are_read_and_written_in_their_own_order(gpu, data, shape, dtype):
    placed = Placed(gpu, shape, dtype, **data.draw(placements(len(shape))))
    values = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    np.testing.assert_array_equal(placed.holding(values).read(), values)
    gpu.array(values + 100, out=placed.view)
    np.testing.assert_array_equal(placed.result(), values + 100)


def test_slices_transposes_and_broadcasts_compose(gpu, rng):
    host = reals(rng, (4, 5, 6))
    view = (
        gpu.array(host)
        .slice(-1, 5, 3, -2)
        .transpose([2, 0, 1])
        .slice(1, 1, 1)
        .broadcast((2, 3, 4, 5))
    )
    expected = np.broadcast_to(host[..., 5::-2].transpose(2, 0, 1)[:, 1:2], (2, 3, 4, 5))
    assert view.strides == tuple(s // 4 for s in expected.strides)
    np.testing.assert_array_equal(view.read(), expected)


@pytest.mark.parametrize(
    "shape", [(24,), (4, 6), (2, 2, 6), (4, 2, 3), (1, 4, 1, 6), (8, 3), (2, 12)]
)
def test_reshape_is_a_view_exactly_where_numpy_makes_one(gpu, rng, shape):
    host = reals(rng, (4, 10))
    view = gpu.array(host).slice(1, 2, 6)
    expected = host[:, 2:8].reshape(shape)
    if np.shares_memory(expected, host):
        np.testing.assert_array_equal(view.reshape(shape).read(), expected)
    else:
        with refused("SHAPE", "copy it first"):
            view.reshape(shape)


def test_a_view_outlives_its_base_and_an_array_its_device(vk, rng):
    host = reals(rng, (8, 8))
    with vk.Device() as device:
        view = device.array(host).transpose()
        device.poisoned((8, 8))
    np.testing.assert_array_equal(vk.add(view, view).read(), 2 * host.T)


@pytest.mark.parametrize(
    ("offset", "shape", "strides"),
    [
        (1, (12,), None),
        (-1, (1,), None),
        (12, (), None),
        (0, (2,), (-1,)),
        (0, (3, 4), (5, 1)),
        (0, (3,), (2**62,)),
        (0, (3, 3), (-(2**63), 2**63 - 1)),
        (2**63 - 1, (1,), None),
        (-(2**63), (1,), None),
    ],
)
def test_a_view_cannot_leave_its_memory(gpu, offset, shape, strides):
    with refused("SHAPE", "outside the 12 elements"):
        gpu.empty(12).view(offset, shape, strides)


def test_strides_that_are_never_taken_may_be_anything(vk, gpu):
    row = gpu.array([1, 2, 3]).view(0, (1, 3), (-(2**63), 1))
    assert vk.add(row, row).read().tolist() == [[2, 4, 6]]
    assert gpu.empty(3).view(2**62, (0, 5), (2**62, 2**62)).read().shape == (0, 5)


def test_bad_views_are_refused(gpu):
    array = gpu.empty((3, 4))
    for start, count, step in [
        (0, 5, 1),
        (4, 1, 1),
        (1, 3, -1),
        (0, 2, 2**63 - 1),
        (3, 2, -(2**63)),
    ]:
        with refused("SHAPE", "outside axis 1"):
            array.slice(1, start, count, step)
    with refused("ARGUMENT", "step is 0"):
        array.slice(0, 0, 1, 0)
    with refused("SHAPE", "axis 2 is out of range"):
        array.slice(2, 0, 1)
    with refused("SHAPE", "named twice"):
        array.transpose([1, -1])
    with refused("SHAPE", r"\(3, 4\) and \(13\)"):
        array.reshape((13,))
    with refused("SHAPE", "does not broadcast"):
        array.broadcast((3, 8))


@pytest.mark.parametrize(
    "shape", [(2**31,), (2**32, 2**32), (2**64 - 1,), (2**40,) * 8, (0, 2**62, 4)]
)
def test_sizes_that_overflow_are_refused(gpu, shape):
    with refused("LIMIT", "8 GiB"):
        gpu.empty(shape)


def test_bad_arguments_are_named(vk, gpu):
    array, handle = gpu.empty(4), c.c_void_p()
    with refused("LIMIT", "ndim is 9"):
        gpu.empty((1,) * 9)
    with refused("DTYPE", "dtype 99"):
        vk.call("array_create", gpu, 99, 0, None, c.byref(handle))
    with refused("ARGUMENT", "shape is NULL"):
        vk.call("array_create", gpu, 1, 2, None, c.byref(handle))
    with refused("ARGUMENT", "data is NULL"):
        vk.call("array_from_host", gpu, *vk.described(np.float32, 4), None, c.byref(handle))
    with refused("ARGUMENT", "bytes is 12.*takes 16"):
        array.write([1, 2, 3])
    with refused("ARGUMENT", "overlap"):
        array.broadcast((2, 4)).write(np.zeros((2, 4)))


HEADERS = "".join(path.read_text() for path in sorted((ROOT / "lib/include/vkern").iterdir()))

WITH_POINTERS = re.findall(r"VKERN_API vkern_status vkern_(\w+)\([^)]*\*", HEADERS)


@pytest.mark.parametrize("name", WITH_POINTERS)
def test_null_arguments_give_an_error(vk, name):
    with refused("ARGUMENT", f"vkern_{name}: \\w+ is NULL"):
        vk.call(name, *[None] * 7)


def test_releasing_null_is_harmless(vk):
    for name in ("array_release", "generator_release", "timer_release", "device_close"):
        getattr(vk.lib, f"vkern_{name}")(None)
    assert vk.lib.vkern_array_ndim(None) == 0
