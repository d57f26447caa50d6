"""RMS and group norm, SiLU, rotary embeddings, resizing and the loss of logits, against float64."""

import math
import re

import numpy as np
import pytest
import scipy.special

import vkern
from lacks import multiplies, skip_without_f64
from vkern import nn

from . import networks
from .networks import assert_close, assert_gradients, drawn

pytestmark = pytest.mark.arrays


def gradient_of(function, x, seed=None):
    with nn.Tape() as tape:
        tape.watch(x)
        y = function(x)
    return y, tape.gradient(y, x, seed)


def rms_norm(z, axis=-1, epsilon=1e-5):
    axes = tuple(range(axis % z.ndim, z.ndim))
    return z / np.sqrt(np.mean(z**2, axes, keepdims=True) + epsilon)


@pytest.mark.parametrize(
    ("dtype", "shape", "axis"),
    [
        ("float32", (3, 5, 37), -1),
        ("float32", (2, 9001), -1),
        ("float64", (4, 3, 6), 1),
        ("float16", (7, 256), -1),
        ("bfloat16", (5, 33), -1),
    ],
)
def test_rms_norm(rng, dtype, shape, axis):
    (x, host), (add, host_add) = drawn(rng, shape, dtype), drawn(rng, shape[1:], dtype)
    weight, host_weight = drawn(rng, shape[-1], dtype)
    expected = rms_norm(host + host_add, axis, 0.01) * host_weight
    assert_close(nn.rms_norm(x, weight, axis=axis, epsilon=0.01, add=add), expected, dtype)


@pytest.mark.parametrize(("dtype", "scale"), [("float16", 6e4), ("float32", 1e30)])
def test_rms_norm_has_the_whole_range(rng, dtype, scale):
    x = vkern.asarray(rng.uniform(0, 1, (3, 40)) * [[scale], [1], [1 / scale]], dtype)
    expected = rms_norm(np.asarray(x).astype(np.float64), epsilon=0)
    assert_close(nn.rms_norm(x, epsilon=0), expected, dtype)


def test_rms_norm_as_a_layer_and_its_gradient(rng):
    x, host = drawn(rng, (6, 4))
    layer = nn.RMSNorm(6, epsilon=0.5)
    assert list(layer.weights()) == ["weight"]
    assert_close(layer(x.T), rms_norm(host.T, epsilon=0.5))
    assert nn.rms_norm(x[:0]).shape == (0, 4)
    assert_gradients(
        lambda x, w, add: nn.rms_norm(x, w, add=add), *(rng.random(s) for s in ((3, 5), 5, 5))
    )


@pytest.mark.parametrize(
    ("dtype", "shape", "groups"),
    [("float32", (2, 6, 5, 7), 3), ("float16", (3, 4, 9), 1), ("float64", (5, 6), 2)],
)
def test_group_norm(rng, dtype, shape, groups):
    (x, host), (w, host_w), (b, host_b) = (drawn(rng, s, dtype) for s in (shape, *[shape[1]] * 2))
    plain = networks.layer_norm(host.reshape(shape[0], groups, -1)).reshape(shape)
    across = (-1,) + (1,) * (len(shape) - 2)
    expected = plain * host_w.reshape(across) + host_b.reshape(across)
    assert_close(nn.group_norm(x, groups, w, b), expected, dtype)
    assert_close(nn.GroupNorm(groups, shape[1], bias=False, dtype=dtype)(x), plain, dtype)
    assert nn.group_norm(x[:0], groups, w).shape == (0, *shape[1:])


def test_the_gradient_of_group_norm(rng):
    hosts = (rng.random(s) for s in ((2, 3, 4), 4, 4))
    assert_gradients(lambda x, w, b: nn.group_norm(x.mT, 2, w, b), *hosts)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
def test_silu_and_its_slope(rng, dtype):
    x = vkern.asarray([*rng.uniform(-9, 9, 61), 0, -80, -90, 700, -6e4, 6e4], dtype)
    host = np.asarray(x).astype(np.float64)
    y, slope = gradient_of(nn.SiLU(), x)
    share, rest = scipy.special.expit(host), scipy.special.expit(-host)
    kind = np.finfo(dtype)
    np.testing.assert_allclose(y, host * share, 6 * kind.eps, kind.smallest_subnormal)
    assert_close(slope, share * (1 + host * rest), dtype, scale=1)
    y, slope = gradient_of(nn.silu, vkern.asarray([-np.inf, np.inf, np.nan], dtype))
    np.testing.assert_array_equal(
        [y.tolist(), slope.tolist()], [[0, np.inf, np.nan], [0, 1, np.nan]]
    )


def rotary(x, positions, base=10000, interleaved=False, rotated=None, frequencies=None):
    rotated = 2 * len(frequencies) if frequencies else rotated or x.shape[-1]
    frequencies = frequencies or np.longdouble(base) ** -(
        np.longdouble(2) * range(rotated // 2) / rotated
    )
    turn = np.exp(1j * np.asarray(positions, np.longdouble)[..., None] * frequencies)
    first = np.s_[..., :rotated:2] if interleaved else np.s_[..., : rotated // 2]
    second = np.s_[..., 1:rotated:2] if interleaved else np.s_[..., rotated // 2 : rotated]
    result, turned = x.copy(), (x[first] + 1j * x[second]) * turn
    result[first], result[second] = turned.real, turned.imag
    return result


@pytest.mark.parametrize(
    ("dtype", "width", "options"),
    [
        ("float32", 64, {}),
        ("float32", 10, {"interleaved": True, "base": 500000}),
        ("float32", 12, {"rotated": 6}),
        ("float32", 11, {"frequencies": [7.5, 0.3, -0.01]}),
        ("float16", 9, {"rotated": 4, "interleaved": True}),
        ("bfloat16", 16, {}),
        ("float64", 6, {}),
    ],
)
def test_rotary_at_far_positions(rng, dtype, width, options):
    x, host = drawn(rng, (5, 3, width), dtype)
    expected = rotary(host.transpose(1, 0, 2), 100_000 + np.arange(5), **options)
    result = nn.rotary(x.transpose(1, 0, 2), 100_000, **options)
    assert_close(result, expected, dtype, 1000 if dtype == "float64" else 8)


def test_rotary_takes_positions_from_the_device(rng):
    x, host = drawn(rng, (2, 3, 4, 8))
    each = rng.integers(-9, 2**24, (2, 1, 4), np.int32)
    assert_close(nn.rotary(x, vkern.asarray(each)), rotary(host, each))
    step = nn.Recording(nn.rotary, x, vkern.asarray(0))
    for first in 1, 70_000:
        assert_close(step(x, vkern.asarray(first)), rotary(host, first + np.arange(4)))
    assert nn.rotary(x[:, :, :0]).shape == (2, 3, 0, 8)


def test_rotary_leaves_the_rest_of_a_row_alone():
    rest = [np.inf, 1, np.nan, 2]
    assert repr(nn.rotary(np.float32([[1, 2, *rest]]), 3, rotated=2).tolist()[0][2:]) == repr(
        np.float32(rest).tolist()
    )


@pytest.mark.parametrize("options", [{}, {"rotated": 4}])
def test_the_gradient_of_rotary(rng, options):
    assert_gradients(lambda x: nn.rotary(x, 17, **options), rng.random((2, 3, 6)))


def test_tables_from_the_host_serve_every_replay(rng):
    def step(x):
        return gradient_of(lambda x: nn.rotary(nn.resize(x, 6, mode="linear"), 5) ** 2, x)

    first, second = (drawn(rng, (2, 3, 5))[0] for _ in range(2))
    for found, wanted in zip(nn.Recording(step, first)(second), step(second), strict=True):
        assert_close(found, np.asarray(wanted))


def test_the_c_example_times_a_layer_and_names_a_bad_shape(run):
    if not multiplies(np.float16):
        pytest.skip("the device lacks f16")
    assert float(run("example_layers", "dense_in_4_bits", "2x64", "9x64").stdout) > 0
    assert "x has shape (2, 64)" in run("example_layers", "conv", "2x64", "9x64", status=1).stderr


def groups_of(python, source):
    log = python(f"import vkern\nfrom vkern import nn\n{source}", VKERN_LOG="graph").stderr
    return re.findall(r"group \d+: (.*)", log), re.findall(r"stores \w+, (.*):", log)


def test_rotary_is_one_kernel_for_all_positions(python):
    source = "x = vkern.asarray([[1.0] * 8] * 5)\nfor at in 0, 1, 9999: nn.rotary(x, at).tolist()"
    assert groups_of(python, source)[0] == ["arange map map map"]


def interpolation(inputs, outputs, scale, mode, align_corners):
    """The matrix of one axis."""
    step = 1 / scale if scale else inputs / outputs
    at = np.arange(outputs)
    if mode == "nearest":
        return np.eye(inputs)[(np.float32(at) * np.float32(step)).astype(int)]
    places = np.linspace(0, inputs - 1, outputs) if align_corners else (at + 0.5) * step - 0.5
    return np.array([np.interp(places, range(inputs), row) for row in np.eye(inputs)]).T


@pytest.mark.parametrize(
    ("dtype", "lengths", "options"),
    [
        ("float32", (7, 5), {"size": (10, 3)}),
        ("float32", (5, 9), {"scale": (1.7, 0.4), "mode": "bilinear"}),
        ("float32", (3,), {"size": 41, "mode": "linear", "align_corners": True}),
        ("float64", (1, 4, 5), {"size": (2, 4, 1), "mode": "linear", "align_corners": True}),
        ("float16", (3, 6), {"scale": 2, "mode": "linear"}),
        ("float16", (2, 3, 5), {"scale": (3, 1, 2)}),
        ("float32", (4,), {"scale": 41}),  # In f32, 41 times its inverse is less than 1.
        ("float32", (3,), {"scale": 2.2}),
    ],
)
def test_resize_and_its_gradient(rng, dtype, lengths, options):
    x, expected = drawn(rng, (2, 3, *lengths), dtype)
    scales = np.broadcast_to(options.get("scale", 0), len(lengths))
    sizes = np.broadcast_to(options.get("size", np.int64(scales * lengths)), len(lengths))
    seed, back = drawn(rng, (2, 3, *sizes), dtype)
    how = options.get("mode", "nearest"), options.get("align_corners")
    for axis, along in enumerate(zip(lengths, sizes, scales, strict=True), 2):
        matrix = interpolation(*along, *how)
        expected = np.moveaxis(np.tensordot(matrix, expected, (1, axis)), 0, axis)
        back = np.moveaxis(np.tensordot(matrix, back, (0, axis)), 0, axis)
    result, gradient = gradient_of(lambda x: nn.resize(x, **options), x, seed)
    assert_close(result, expected, dtype)
    assert_close(gradient, back, dtype)


def test_resize_takes_integers_infinities_and_nothing():
    assert nn.resize([[[1, 2]]], scale=2).tolist() == [[[1, 1, 2, 2]]]
    far = nn.resize(np.float32([[[math.inf, 1, 3]]]), 5, mode="linear", align_corners=True)
    assert far.tolist() == [[[math.inf, math.inf, 1, 2, 3]]]
    assert nn.resize(vkern.zeros((0, 2, 3), "float32"), 5, mode="linear").shape == (0, 2, 5)


@pytest.mark.parametrize(
    ("dtype", "classes"), [("float16", 50257), ("bfloat16", 1001), ("float64", 7)]
)
def test_the_loss_of_logits(rng, dtype, classes):
    if dtype == "float64":
        skip_without_f64()
    logits = vkern.asarray(rng.normal(0, 8, (3, 3, classes)), dtype)[:, 1:]
    host, labels = np.asarray(logits).astype(np.float64), rng.integers(0, classes, (3, 2))
    labels[1, 0] = -100
    loss, gradient = gradient_of(lambda x: nn.softmax_cross_entropy(x, labels), logits, 1000)
    logarithms, chosen = scipy.special.log_softmax(host, -1), labels[..., None] == range(classes)
    wide = "float64" if dtype == "float64" else "float32"
    assert_close(loss, np.array(-logarithms[chosen].mean()), wide)
    expected = (np.exp(logarithms) - chosen) * (labels >= 0)[..., None] * 1000 / 5
    assert_close(gradient, expected, dtype, 64)


def test_the_loss_of_logits_stores_nothing_as_large_but_the_gradient(python):
    if not multiplies(np.float16):
        pytest.skip("the device lacks f16")
    source = """
import numpy
x = vkern.asarray(numpy.ones((64, 5001), "float16"))
with nn.Tape() as tape:
    tape.watch(x)
    loss = nn.softmax_cross_entropy(x, numpy.arange(64))
loss.item()
tape.gradient(loss, x).tolist()"""
    stored = groups_of(python, source)[1]
    assert [each for each in stored if "64, 5001" in each] == ["f16 (64, 5001)"]


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("nn.rms_norm(x, x[0, 0, :3])", ValueError, "weight has shape"),
        ("nn.group_norm(x, 3)", ValueError, "3 groups do not divide 4 channels"),
        ("nn.group_norm(x, -1)", ValueError, "groups is -1"),
        ("nn.GroupNorm(0, 4)", ValueError, "0 groups do not divide"),
        ("nn.group_norm(x, 2, x[0, 0])", ValueError, "an element for each channel"),
        ("nn.silu(x > 0)", TypeError, "x has type bool"),
        ("nn.rotary(x[0, 0])", ValueError, "length, width"),
        ("nn.rotary(x[..., :5])", ValueError, "must be an even number"),
        ("nn.rotary(x, rotated=8)", ValueError, "up to the width, 6"),
        ("nn.rotary(x, 1.5)", TypeError, "must hold integers"),
        ("nn.rotary(x, [1, 2, 3])", ValueError, "does not broadcast"),
        ("nn.rotary(x, base=0)", ValueError, "base is 0"),
        ("nn.rotary(x, rotated=4, frequencies=[1])", ValueError, "1 frequencies for 4"),
        ("nn.rotary(x, frequencies=[float('nan')])", ValueError, "frequency 0 is not finite"),
        ("nn.resize(x)", ValueError, "either a positive size or a scale"),
        ("nn.resize(x, 3, scale=2)", ValueError, "either a positive size or a scale"),
        ("nn.resize(x, scale=0.1)", ValueError, "axis 2 would be empty"),
        ("nn.resize(x, 3, align_corners=True)", ValueError, "linear mode alone"),
        ("nn.resize(x, 3, mode='cubic')", ValueError, "mode is 'cubic'"),
        ("nn.resize(x[0], 3)", ValueError, "1 to 3 axes"),
    ],
)
def test_refusals(source, error, message):
    with pytest.raises(error, match=message):
        eval(source, {"nn": nn, "x": vkern.ones((2, 4, 6), "float32")})
