"""Convolution, pooling, norms, activations and losses, against float64."""

import numpy as np
import pytest
import scipy.special

import vkern
from vkern import nn

from . import networks
from .networks import EPSILONS, assert_close, drawn

pytestmark = pytest.mark.arrays

RAGGED = {"stride": (2, 1), "padding": (1, 2, 0, 3), "dilation": (1, 2)}


@pytest.mark.parametrize(
    ("dtype", "shape", "weight", "geometry", "activation"),
    [
        ("float32", (3, 5, 11, 13), (7, 5, 3, 3), {"padding": (1, 1, 1, 1)}, "relu"),
        ("float32", (2, 6, 14, 9), (34, 3, 2, 4), {**RAGGED, "groups": 2}, "relu"),
        ("float32", (2, 9, 8, 8), (9, 1, 3, 3), {"groups": 9, "stride": (3, 2)}, "relu"),
        ("float32", (1, 1100, 3, 3), (40, 1100, 3, 3), {}, "relu"),
        ("float32", (9, 32, 28, 28), (70, 32, 1, 1), {"stride": (2, 2)}, "relu"),
        ("float64", (2, 3, 9, 10), (5, 3, 4, 1), RAGGED, "gelu"),
        ("float16", (2, 3, 9, 10), (5, 3, 3, 3), RAGGED, "relu"),
    ],
)
def test_conv2d(rng, dtype, shape, weight, geometry, activation):
    (x, host), (w, host_w), (b, host_b) = (drawn(rng, s, dtype) for s in (shape, weight, weight[0]))
    sums = networks.conv2d(host, host_w, **geometry) + host_b[:, None, None]
    add, host_add = drawn(rng, sums.shape, dtype)
    result = nn.conv2d(x, w, b, add=add, activation=activation, **geometry)
    expected = networks.ACTIVATIONS[activation](sums + host_add)
    assert_close(result, expected, dtype, 8 + 4 * np.sqrt(w[0].size))


def test_conv2d_takes_views_and_nothing(rng):
    x, host = drawn(rng, (2, 9, 8, 3))
    w, host_w = drawn(rng, (3, 3, 3, 4))
    result = nn.conv2d(x.transpose(0, 3, 1, 2)[..., ::-1], w.T)
    assert_close(result, networks.conv2d(host.transpose(0, 3, 1, 2)[..., ::-1], host_w.T), ulps=32)
    assert nn.conv2d(vkern.zeros((0, 3, 5, 5), "float32"), w.T).shape == (0, 4, 3, 3)


def test_conv2d_never_holds_the_im2col_matrix():
    device = vkern.Device()
    x, w = vkern.ones((4, 8, 256, 256), "float32"), vkern.ones((1, 8, 5, 5), "float32")
    device.trim()
    before = device.memory().reserved_bytes
    assert np.all(np.asarray(nn.conv2d(x, w)) == 200)
    assert device.memory().peak_bytes - before < 25 * x.nbytes / 4


@pytest.mark.parametrize(
    ("shape", "window", "stride", "padding", "dilation"),
    [
        ((2, 3, 11, 9), (3, 2), (2, 1), (1, 0, 2, 1), (1, 2)),
        ((2, 2, 17), (3,), (2,), (1, 1), (2,)),
        ((1, 2, 5, 6, 7), (2, 3, 2), (1, 2, 3), (1, 0, 1, 0, 1, 0), (2, 1, 1)),
    ],
)
def test_pooling(rng, shape, window, stride, padding, dilation):
    x, host = drawn(rng, shape)
    geometry = {"stride": stride, "padding": padding, "dilation": dilation}
    taps = tuple(range(-len(window), 0))
    windows = networks.windows(host, window, *geometry.values(), np.nan)
    largest = np.nanmax(windows, taps)
    np.testing.assert_array_equal(nn.max_pool(x, window, **geometry), largest)
    positions = np.asarray(nn.argmax_pool(x, window, **geometry)).reshape(*shape[:2], -1)
    chosen = np.take_along_axis(host.reshape(*shape[:2], -1), positions, -1)
    np.testing.assert_array_equal(chosen.reshape(largest.shape), largest)
    assert_close(nn.average_pool(x, window, **geometry), np.nanmean(windows, taps))
    with_zeros = nn.average_pool(x, window, count_padding=True, **geometry)
    assert_close(with_zeros, np.nan_to_num(windows).mean(taps))


def test_pooling_at_the_edges():
    x = vkern.asarray([[[-3, -1, np.nan, 5, -np.inf, -np.inf, 2]]], "float32")
    np.testing.assert_array_equal(nn.max_pool(x, 2, ceil_mode=True), [[[-1, np.nan, -np.inf, 2]]])
    assert nn.argmax_pool(x, 2, ceil_mode=True).tolist() == [[[1, 2, 4, 6]]]
    assert nn.average_pool(x, 2, ceil_mode=True, count_padding=True).tolist()[0][0][::3] == [-2, 2]
    assert nn.max_pool(x[..., :4], 2, padding=(0, 1), ceil_mode=True).shape == (1, 1, 2)


@pytest.mark.parametrize(
    ("dtype", "shape", "axis", "mask"),
    [
        ("float32", (3, 2, 5, 128), -1, (3, 1, 1, 128)),
        ("float32", (3, 2, 5, 128), -1, (3, 1, 5, 128)),
        ("float32", (4, 7, 3), 1, (7, 1)),
        ("float32", (2, 70_001), -1, (2, 70_001)),
        ("float64", (5, 33), -1, (33,)),
        ("bfloat16", (5, 36), -1, ()),
    ],
)
def test_softmax(rng, dtype, shape, axis, mask):
    (x, host), (add, host_add) = drawn(rng, shape, dtype), drawn(rng, mask, dtype)
    expected = scipy.special.log_softmax(2 * host + host_add, axis)
    assert_close(nn.log_softmax(x, axis, scale=2, add=add), expected, dtype)
    assert_close(nn.softmax(x, axis, scale=2, add=add), np.exp(expected), dtype, 32)


def test_softmax_of_extreme_values():
    lowest, inf, nan = np.finfo(np.float32).min, np.inf, np.nan
    rows = [[1000, 0, -inf], [lowest] * 3, [-inf] * 3, [0, nan, 1], [nan, 0, 1], [inf, 0, 1]]
    expected = [[1, 0, 0], [1 / 3] * 3, *[[nan] * 3] * 4]
    np.testing.assert_allclose(nn.softmax(vkern.asarray(rows, "float32")), expected, rtol=1e-6)
    logarithms = nn.log_softmax(vkern.asarray([[0, -18, -18], *rows], "float32"))
    assert float(logarithms[0, 0]) == pytest.approx(-2 * np.exp(-18), rel=1e-6, abs=0)
    np.testing.assert_allclose(np.exp(np.asarray(logarithms[1:])), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "shape", "axis"),
    [
        ("float32", (5, 3, 384), -1),
        ("float32", (3, 5, 7), 1),
        ("float32", (2, 70_001), -1),
        ("float64", (4, 9), -1),
        ("float16", (4, 1028), -1),
    ],
)
def test_layer_norm(rng, dtype, shape, axis):
    shapes = shape, shape[1:], shape[axis:], shape[-1:]
    (x, host), (add, host_add), (w, host_w), (b, host_b) = (drawn(rng, s, dtype) for s in shapes)
    expected = networks.layer_norm(host + host_add, axis) * host_w + host_b
    assert_close(nn.layer_norm(x, w, b, axis=axis, add=add), expected, dtype, 16)


def test_layer_norm_does_not_cancel(rng):
    host = (1000 + rng.standard_normal((3, 4096))).astype(np.float32)
    result = nn.layer_norm(vkern.asarray(host))
    np.testing.assert_allclose(result, networks.layer_norm(host.astype(np.float64)), atol=3e-4)


def test_batch_norm(rng):
    (x, host), (w, host_w), (b, host_b) = (drawn(rng, s) for s in ((5, 3, 7), 3, 3))
    mean, variance = vkern.zeros(3, "float32"), vkern.ones(3, "float32")

    def normalized(m, v):
        return (host - m[:, None]) / np.sqrt(v[:, None] + 1e-5) * host_w[:, None] + host_b[:, None]

    trained = nn.batch_norm(x, mean, variance, w, b, training=True, momentum=0.25)
    assert_close(trained, normalized(host.mean((0, 2)), host.var((0, 2))))
    running = host.mean((0, 2)) / 4, 0.75 + host.var((0, 2), ddof=1) / 4
    assert_close(mean, running[0], scale=1)
    assert_close(variance, running[1])
    assert_close(nn.batch_norm(x, mean, variance, w, b), normalized(*running))
    assert_close(variance, running[1])


def test_activations():
    host = np.array([-200, -20.625, -3, -1e-8, 0, 0.5, 20.625, 200, np.nan])
    x = vkern.asarray(host, "float32")
    np.testing.assert_allclose(nn.relu(x), np.maximum(host, 0))
    np.testing.assert_allclose(nn.sigmoid(x), scipy.special.expit(host), rtol=2e-6, atol=1e-38)
    np.testing.assert_allclose(nn.gelu(x), networks.gelu(host), rtol=1e-6, atol=2e-7)


def test_dense_joins_the_leading_axes(rng):
    (x, host), (w, host_w), (b, host_b) = (drawn(rng, s) for s in ((3, 5, 7), (4, 7), 4))
    result = nn.dense(x.transpose(1, 0, 2), w, b, activation="relu")
    assert_close(result, np.maximum(host.transpose(1, 0, 2) @ host_w.T + host_b, 0))


def test_dropout_follows_the_generator(rng):
    x, host = drawn(rng, (40, 50))
    draws = np.asarray(vkern.random.Generator(seed=3).uniform(x.shape, dtype=vkern.float32))
    result = nn.dropout(x, 0.25, vkern.random.Generator(seed=3))
    assert_close(result, np.where(draws < 0.25, 0, host / 0.75))
    assert not np.any(nn.dropout(x, 1, vkern.random.Generator()))


def test_losses(rng):
    x, host = drawn(rng, (6, 5))
    labels = rng.integers(0, 5, 6)
    each = -scipy.special.log_softmax(host, -1)[np.arange(6), labels]
    assert_close(nn.softmax_cross_entropy(x, labels), each.mean())
    assert_close(nn.softmax_cross_entropy(x, np.eye(5)[labels], reduction="none"), each)
    assert_close(nn.cross_entropy(nn.softmax(x), labels, reduction="sum"), each.sum())
    errors = 3 * host
    assert_close(nn.mse(x, -2 * host), np.mean(errors**2))
    assert_close(nn.huber(x, -2 * host, reduction="none"), scipy.special.huber(1, errors))
    penalty = 0.5 * np.abs(host).sum() + 2 * np.square(host).sum()
    assert_close(nn.Elastic(0.5, 2)(x), penalty)
    assert_close(nn.Lasso(0.25)(x, x) + nn.Ridge(2)(x), penalty)


@pytest.mark.parametrize("loss", [nn.cross_entropy, nn.softmax_cross_entropy, nn.mse, nn.huber])
def test_the_mean_loss_of_an_empty_batch_is_nan(loss):
    none = vkern.zeros((0, 3), "float32")
    assert np.isnan(float(loss(none, none)))
    assert float(loss(none, none, reduction="sum")) == 0


def test_a_loss_of_16_bit_numbers_neither_overflows_nor_loses_its_share():
    rows = 100_000
    loss = nn.softmax_cross_entropy(vkern.zeros((rows, 2), "float16"), vkern.zeros(rows, "int64"))
    assert_close(loss, np.log(np.float64(2)))
    assert float(nn.mse(vkern.asarray([300, 0], "float16"), [0, 0])) == 45000


def test_a_class_that_is_masked_out_costs_nothing():
    logits = vkern.asarray([[0, -np.inf, 0]], "float32")
    assert float(nn.softmax_cross_entropy(logits, [2])) == pytest.approx(np.log(2))


@pytest.mark.parametrize("label", [3, -1, -4, -(2**40)])
def test_a_label_that_is_no_class_is_reported(label):
    logits = vkern.zeros((2, 3), "float32")
    with pytest.raises(IndexError, match=f"index {label},"):
        nn.cross_entropy(logits, [-100, label])
    with pytest.raises(IndexError, match=f"index {label},"):
        float(nn.softmax_cross_entropy(logits, vkern.asarray([-100, label])))


@pytest.mark.parametrize("of_logits", [True, False])
@pytest.mark.parametrize(
    ("reduction", "ignored", "classes"), [("mean", -100, 1000), ("sum", 0, 5), ("none", -1, 5)]
)
def test_padding_has_no_loss_and_no_gradient(rng, of_logits, reduction, ignored, classes):
    host = rng.uniform(0.1, 1, (2, 3, classes)).astype(np.float32).astype(np.float64)
    labels = np.array([[3, ignored, 1], [ignored, 4, ignored]], np.int32)
    counts, chosen = labels != ignored, np.arange(classes) == labels[..., None]
    p = scipy.special.softmax(host, -1) if of_logits else host
    each = -np.sum(np.log(p) * chosen, -1) * counts
    slopes = (p - chosen if of_logits else chosen / -p) * counts[..., None]
    host[0, 1], host[1, 0] = np.nan, -np.inf
    x, loss = nn.parameter(host, "float32"), [nn.cross_entropy, nn.softmax_cross_entropy][of_logits]
    options = {} if ignored == -100 else {"ignore_index": ignored}
    share = 1 / 3 if reduction == "mean" else 1
    for given in (labels.tolist(), vkern.asarray(labels.T.copy()).T):
        with nn.Tape() as tape:
            found = loss(x, given, reduction=reduction, **options)
        assert_close(found, each if reduction == "none" else each.sum() * share)
        np.testing.assert_allclose(tape.gradient(found, x), slopes * share, 1e-5)


def test_a_batch_of_padding_has_no_mean_and_no_gradient():
    x = nn.parameter(np.ones((2, 3)), "float32")
    with nn.Tape() as tape:
        loss = nn.softmax_cross_entropy(x, [-100, -100])
    assert np.isnan(loss.item())
    assert not np.any(tape.gradient(loss, x).tolist())
    assert np.isnan(nn.softmax_cross_entropy(x[:0], vkern.zeros(0, "int64")).item())


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_functions_round_once(rng, dtype):
    def assert_rounded(found, expected):
        rtol = EPSILONS[dtype] / 2 + 3 * EPSILONS["float32"]
        np.testing.assert_allclose(np.asarray(found, np.float64), expected, rtol)

    x = vkern.asarray(rng.uniform(-40, 10, (500, 1)), dtype)
    host = np.asarray(x).astype(np.float64)
    assert_rounded(nn.sigmoid(x), scipy.special.expit(host))
    dropped = np.asarray(nn.dropout(x, 0.1, vkern.random.Generator(seed=1)))
    assert_rounded(dropped, host / 0.9 * (dropped != 0))
    mean, variance = vkern.full(1, 100, dtype), vkern.full(1, 3, dtype)
    assert_rounded(nn.batch_norm(x, mean, variance), (host - 100) / np.sqrt(3 + 1e-5))
    nn.batch_norm(x, mean, variance, training=True)
    assert_rounded(mean, 90 + host.mean(0) / 10)


def test_penalties_of_weights_whose_squares_are_out_of_range():
    w = vkern.asarray([1e30, -1e30], "float32")
    assert [nn.Lasso(1)(w).item(), nn.Ridge(1e-30)(w).item()] == pytest.approx([2e30, 2e30])


def zeros(*shape, dtype="float32"):
    return vkern.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.conv2d(zeros(1, 3, 4, 4), zeros(2, 2, 1, 1)), ValueError, "C / groups"),
        (lambda: nn.conv2d(zeros(1, 4, 4, 4), zeros(3, 2, 1, 1), groups=2), ValueError, "divide"),
        (lambda: nn.conv2d(zeros(1, 1, 4, 2), zeros(1, 1, 3, 3)), ValueError, "width of 2"),
        (lambda: nn.conv2d(zeros(1, 1, 4, 4), zeros(1, 1, 1, 1), stride=0), ValueError, "at least"),
        (lambda: nn.conv2d(zeros(1, 1, 4, 4), zeros(1, 1, 1, 1), padding=-1), ValueError, "negat"),
        (
            lambda: nn.conv2d(zeros(1, 1, 4, 4), zeros(1, 1, 1, 1), padding=2**30),
            ValueError,
            "limit",
        ),
        (lambda: nn.conv2d(zeros(1, 1, 4, 4), zeros(1, 1, 1, 1), zeros(2)), ValueError, "bias has"),
        (lambda: nn.max_pool(zeros(1, 1, 2, 2), 3), ValueError, "does not fit axis 2"),
        (lambda: nn.max_pool(zeros(1, 1, 2, 2), (1, 1, 1)), ValueError, "one number or 2"),
        (lambda: nn.softmax(zeros(3, dtype="int32")), TypeError, "real floating"),
        (lambda: nn.softmax(zeros(3), add=[True] * 3), TypeError, "bools would count"),
        (lambda: nn.softmax(zeros(3), add=zeros(2)), ValueError, "does not broadcast"),
        (lambda: nn.layer_norm(zeros(3), zeros(3, dtype="float64")), TypeError, "weight has type"),
        (lambda: nn.layer_norm(zeros(3), epsilon=-1), ValueError, "epsilon is -1"),
        (lambda: nn.batch_norm(zeros(2, 3), zeros(2), zeros(3)), ValueError, "mean has shape"),
        (
            lambda: nn.batch_norm(zeros(1, 3), zeros(3), zeros(3), training=True),
            ValueError,
            "sever",
        ),
        (lambda: nn.dense(zeros(2, 3), zeros(3, 2)), ValueError, "outputs, inputs"),
        (lambda: nn.dense(zeros(2, 3), zeros(2, 3), activation="tanh"), ValueError, "'tanh'"),
        (lambda: nn.mse(zeros(4, 1), zeros(4)), ValueError, r"must have shape \(4, 1\)"),
        (lambda: nn.cross_entropy(zeros(4, 3), [0, 1]), ValueError, "labels must have"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
