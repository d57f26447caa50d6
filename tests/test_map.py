"""copy, fill and add."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from binding import BF16
from products import rounded
from support import Placed, placements, reals, refused


def rounded_sum(a, b):
    return (a.astype(np.float64) + b.astype(np.float64)).astype(np.float32)


@pytest.mark.parametrize("count", [1, 2, 3, 5, 1023, 1025, 70_001])
@pytest.mark.parametrize("offset", [0, 1, 2])
def test_add_of_ragged_lengths_at_each_alignment(vk, gpu, rng, count, offset):
    a, b = reals(rng, count), reals(rng, count)
    out = Placed(gpu, (count,), offset=offset)
    vk.add(Placed(gpu, (count,), offset=offset).holding(a), gpu.array(b), out=out.view)
    np.testing.assert_array_equal(out.result(), rounded_sum(a, b))


@given(st.data(), mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=9))
def test_add_broadcasts_over_any_layout(vk, gpu, data, shapes):
    rng = np.random.default_rng(1)
    hosts = [reals(rng, shape) for shape in shapes.input_shapes]
    a, b = (Placed(gpu, x.shape, **data.draw(placements(x.ndim))).holding(x) for x in hosts)
    out = Placed(gpu, shapes.result_shape, **data.draw(placements(len(shapes.result_shape))))
    vk.add(a, b, out=out.view)
    np.testing.assert_array_equal(out.result(), rounded_sum(*hosts))


def test_eight_axes_that_do_not_merge(vk, gpu, rng):
    a, b = reals(rng, (2, 3, 2, 3, 2, 3, 2, 3)), reals(rng, (3, 2, 3, 2, 3, 2, 3, 2))
    total = vk.add(gpu.array(a), gpu.array(b).transpose())
    np.testing.assert_array_equal(total.read(), rounded_sum(a, b.T))
    wide = rng.integers(-(2**62), 2**62, a.shape)
    np.testing.assert_array_equal(vk.copy(gpu.array(wide).transpose()).read(), wide.T)


def test_copy_keeps_nan_payloads_and_denormals(vk, gpu):
    bits = np.array([0x7FC12345, 0xFF800001, 1, 0x80000000, 0x807FFFFF], np.uint32)
    assert vk.copy(gpu.array(bits.view(np.float32))).read().tobytes() == bits.tobytes()


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        (np.float32, 0.1),
        (np.float32, -np.inf),
        (np.int32, -7),
        (np.uint32, 2**32 - 1),
        (np.int64, -(2**40) - 1),
    ],
)
@pytest.mark.parametrize("placement", [{}, {"offset": 1}, {"steps": [1, 2]}, {"pad": 1}])
def test_fill(gpu, dtype, value, placement):
    out = Placed(gpu, (5, 7), dtype, **placement)
    out.view.fill(value)
    np.testing.assert_array_equal(out.result(), np.full((5, 7), value, dtype))


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float64])
def test_fill_rounds_to_the_nearest(gpu, dtype):
    ties = [1 + 2.0**-11, 1 + 3 * 2.0**-11, 1 + 2.0**-8, 1 + 3 * 2.0**-8, 2.0**-25, 3 * 2.0**-25]
    for value in [*ties, 0.1, -0.0, 2.0**-130, 65519, 65520, -1e300, np.inf, np.nan]:
        out = Placed(gpu, (3, 5), dtype, offset=1, pad=1)
        out.view.fill(value)
        assert out.result().tobytes() == rounded(np.full(15, value), dtype).tobytes()


@pytest.mark.parametrize(
    ("dtype", "value"),
    [(np.int32, 0.5), (np.int32, 2**31), (np.uint32, -1), (np.int64, np.nan), (np.int64, 2**63)],
)
def test_fill_refuses_what_an_integer_cannot_hold(gpu, dtype, value):
    with refused("ARGUMENT", "cannot hold"):
        gpu.empty(3, dtype).fill(value)


def test_overlapping_operands_give_numpys_result(vk, gpu, rng):
    host = reals(rng, (300, 300))
    square = gpu.array(host)
    flat = square.reshape((host.size,))
    vk.add(square, square.transpose(), out=square)
    host += host.T.copy()
    vk.add(square, square.slice(0, 0, 1), out=square)
    host += host[:1].copy()
    vk.copy(flat.slice(0, 0, host.size - 1), out=flat.slice(0, 1, host.size - 1))
    host.ravel()[1:] = host.ravel()[:-1].copy()
    np.testing.assert_array_equal(square.read(), host)


def test_a_refused_call_leaves_its_output_alone(vk, gpu):
    a, out = gpu.array([1, 2, 3]), gpu.array([7, 8, 9])
    with refused("SHAPE", r"shapes \(3\) and \(4\) do not broadcast"):
        vk.add(a, gpu.empty(4), out=out)
    with refused("SHAPE", r"out has shape \(3\), and the result has shape \(2, 3\)"):
        vk.add(a, gpu.empty((2, 3)), out=out)
    with refused("DTYPE", "out has type f32, and the result has type f64"):
        vk.add(a, gpu.empty(3, np.int32), out=out)
    with refused("DTYPE", "out has type f32"):
        vk.copy(gpu.empty(3, np.uint32), out=out)
    with refused("ARGUMENT", "overlap"):
        vk.copy(a, out=out.view(0, (3,), (0,)))
    with vk.Device() as other:
        with refused("ARGUMENT", "operand 1 is on another device"):
            vk.add(a, other.empty(3), out=out)
        with refused("ARGUMENT", "out is on another device"):
            vk.copy(other.empty(3), out=out)
    assert out.read().tolist() == [7, 8, 9]
