"""Matrix products in each floating type, and their epilogues."""

import numpy as np
import pytest

from binding import BF16
from products import TYPES, activated, assert_product, drawn, placed, rounded, widened
from support import Placed, refused

NARROW = [np.float16, BF16]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "out_dtype"),
    [
        (np.float16, np.float16),
        (np.float16, np.float32),
        (BF16, BF16),
        (BF16, np.float32),
        (np.float64, np.float64),
    ],
)
@pytest.mark.parametrize(
    ("m", "n", "k", "offset"), [(33, 65, 17, 1), (72, 40, 1096, 0), (1, 67, 131, 3)]
)
def test_types(vk, gpu, rng, dtype, out_dtype, m, n, k, offset):
    a, b, before = (
        drawn(rng, (m, k), dtype),
        drawn(rng, (k, n), dtype),
        drawn(rng, (m, n), out_dtype),
    )
    out = Placed(gpu, (m, n), out_dtype, offset=offset)
    vk.matmul(
        placed(gpu, a, offset=offset), placed(gpu, b), out=out.holding(before), alpha=0.1, beta=2
    )
    assert_product(out.result(), a, b, 0.1, 2 * widened(before))


@pytest.mark.parametrize("dtype", NARROW)
def test_a_new_result_is_narrow_unless_f32_is_asked_for(vk, gpu, dtype):
    ones = gpu.empty(4097, dtype).fill(1)
    assert vk.matmul(ones, ones).read() == rounded(4097, dtype)
    wide = vk.matmul(ones, ones, out_dtype=np.float32).read()
    assert (wide.dtype, wide) == (np.float32, 4097)


@pytest.mark.parametrize("dtype", NARROW)
def test_results_round_to_the_nearest_and_ties_to_even(vk, gpu, dtype):
    """Every value of the type, each tie between two, and the f32 on either side of that."""
    values = widened(
        np.arange(0x7C00 if dtype == np.float16 else 0x7F80, dtype=np.uint16).view(dtype)
    )
    ties = np.float32(values + np.diff(values, append=2 * values[-1] - values[-2]) / 2)
    exact = np.concatenate(
        [np.float32(values), ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)]
    )
    exact = np.concatenate([exact[exact > 2.0**-126], np.float32([np.inf, np.nan, 3e38])])
    exact = np.concatenate([exact, -exact])
    result = vk.matmul(
        gpu.empty((1, 0), dtype), gpu.empty((0, exact.size), dtype), bias=gpu.array(exact)
    )
    np.testing.assert_array_equal(widened(result.read()[0]), widened(rounded(exact, dtype)))


@pytest.mark.slow
@pytest.mark.parametrize("activation", ["none", "relu", "gelu"])
@pytest.mark.parametrize(
    ("dtype", "bias_dtype", "bias_shape", "k", "out_order"),
    [
        (np.float32, np.float32, (36,), 20, None),
        (np.float32, np.float32, (1, 19, 1), 2100, [0, 2, 1]),
        (np.float16, np.float32, (19, 1), 20, None),
        (BF16, BF16, (1, 36), 20, None),
        (np.float64, np.float64, (), 20, None),
    ],
)
def test_bias_and_activation(vk, gpu, rng, activation, dtype, bias_dtype, bias_shape, k, out_order):
    a, b = drawn(rng, (2, 19, k), dtype), drawn(rng, (k, 36), dtype)
    bias, before = drawn(rng, bias_shape, bias_dtype), drawn(rng, (2, 19, 36), dtype)
    out = Placed(gpu, before.shape, dtype, order=out_order)
    vk.matmul(
        gpu.array(a),
        gpu.array(b),
        out=out.holding(before),
        beta=-1,
        bias=placed(gpu, bias, offset=1),
        activation=activation,
    )
    assert_product(out.result(), a, b, 1, widened(bias) - widened(before), activation)


@pytest.mark.slow
def test_an_f16_bias_with_a_wide_result_and_a_long_k(vk, gpu, rng):
    a, x, bias = (drawn(rng, shape, np.float16) for shape in ((7, 70_001), 70_001, 7))
    result = vk.matmul(
        gpu.array(a), gpu.array(x), bias=placed(gpu, bias, steps=[-3]), out_dtype=np.float32
    )
    assert_product(result.read(), a, x, 1, widened(bias))


def test_the_bias_may_be_part_of_the_output(vk, gpu, rng):
    a, b, before = drawn(rng, (200, 8)), drawn(rng, (8, 36)), drawn(rng, (200, 36))
    out = gpu.array(before)
    vk.matmul(gpu.array(a), gpu.array(b), out=out, bias=out.slice(0, 0, 1))
    assert_product(out.read(), a, b, 1, widened(before[0]))


@pytest.mark.parametrize(
    ("dtype", "epsilon", "least"), [(np.float32, 2.0**-23, 1e-30), (np.float64, 2.0**-52, 1e-290)]
)
def test_activations_over_the_whole_range(vk, gpu, dtype, epsilon, least):
    finite = np.concatenate([np.linspace(-40, 40, 4001), [20.625, 1e-8, -1e-8, 1e30, -1e30]])
    x = np.concatenate([finite, [np.inf, -np.inf, np.nan, -np.nan]]).astype(dtype)
    nothing = gpu.empty(0, dtype), gpu.empty((0, x.size), dtype)
    relu, gelu = (
        vk.matmul(*nothing, bias=gpu.array(x), activation=name).read() for name in ("relu", "gelu")
    )
    np.testing.assert_array_equal(relu, np.maximum(x, 0))
    np.testing.assert_array_equal(gelu[-4:], [np.inf, 0, np.nan, np.nan])
    x = widened(x[:-4])
    expected = activated(x, "gelu")
    # In the tail, rounding x * x moves the exponential.
    bound = (8 + 2 * np.minimum(x, 0) ** 2) * epsilon * np.abs(expected) + least
    assert (np.abs(gelu[:-4] - expected) <= bound).all()
    assert gelu[4001] == 20.625


def test_types_and_options_that_do_not_fit_are_refused(vk, gpu):
    of = {name: gpu.empty((2, 2), dtype) for name, dtype in TYPES.items()}
    with refused("DTYPE", "b has type bf16, and must have type f16"):
        vk.matmul(of["f16"], of["bf16"])
    with refused("DTYPE", "a product in i32 takes no alpha"):
        vk.matmul(*[gpu.empty((2, 2), np.int32)] * 2, alpha=2)
    with refused("DTYPE", "out has type f16, and must have type f32$"):
        vk.matmul(of["f32"], of["f32"], out=of["f16"])
    with refused("DTYPE", "the result has type f64, and must have type f16 or f32"):
        vk.matmul(of["f16"], of["f16"], out_dtype=np.float64)
    with refused("DTYPE", "out has type f16, and the result has type f32"):
        vk.matmul(of["f16"], of["f16"], out=of["f16"], out_dtype=np.float32)
    with refused("DTYPE", "the result has type unknown"):
        vk.matmul(of["f16"], of["f16"], out_dtype=2**32 + 1)
    with refused("DTYPE", "split precision is for f32, and the operands are f64"):
        vk.matmul(of["f64"], of["f64"], precision="split")
    with refused("ARGUMENT", "precision 2 is not"):
        vk.matmul(of["f32"], of["f32"], precision=2)
    with refused("ARGUMENT", "activation -1 is not"):
        vk.matmul(of["f32"], of["f32"], activation=-1)


def test_a_bias_that_does_not_fit_is_refused(vk, gpu):
    a = gpu.empty((3, 2, 2))
    with refused("DTYPE", "bias has type f16, and must have type f32"):
        vk.matmul(a, a, bias=gpu.empty(2, np.float16))
    with refused("SHAPE", r"bias has shape \(3\), which does not broadcast .* \(3, 2, 2\)"):
        vk.matmul(a, a, bias=gpu.empty(3))
    for shape in ((2, 2), (3, 1, 1)):
        with refused("SHAPE", "bias must vary along the rows or the columns only"):
            vk.matmul(a, a, bias=gpu.empty(shape))
    with vk.Device() as other, refused("ARGUMENT", "bias is on another device"):
        vk.matmul(a, a, bias=other.empty(2))
