"""Checks of what does not sum plainly in f32: split precision, and Winograd's algorithm."""

import contextlib

import numpy as np

import vkern
from vkern import nn

from . import attending, networks
from .networks import EPSILONS, drawn

EPSILON = EPSILONS["float32"]


@contextlib.contextmanager
def split():
    device = vkern.Device()
    device.precision = "split"
    try:
        yield device
    finally:
        device.precision = "full"


def convolved(x, w, **geometry):
    """vkern's result, and the exact one."""
    x, w = x.astype(np.float32), w.astype(np.float32)
    with np.errstate(invalid="ignore"):
        expected = networks.conv2d(x.astype(float), w.astype(float), **geometry)
    return np.asarray(nn.conv2d(vkern.asarray(x), vkern.asarray(w), **geometry)), expected


def check_conv(rng, shape, filters, window, writes=False, **geometry):
    """No result suffers from what lies outside its window, and Inf and NaN go where they should."""
    x = rng.uniform(-1, 1, shape)
    w = rng.uniform(-1, 1, (filters, shape[1] // geometry.get("groups", 1), *window))
    of_pixels = np.ldexp(1.0, rng.integers(-40, 40, (shape[0], 1, *shape[2:])))
    of_filters = np.ldexp(1.0, rng.integers(-40, 40, (filters, 1, 1, 1)))
    for x_scale, w_scale in (1, 1), (of_pixels, of_filters):
        result, expected = convolved(x * x_scale, w * w_scale, **geometry)
        sizes = np.ones(shape) * x_scale, np.ones(w.shape) * w_scale
        assert (abs(result - expected) <= 2 * EPSILON * networks.conv2d(*sizes, **geometry)).all()

    if writes:
        (images, host), (weight, host_w) = drawn(rng, shape), drawn(rng, w.shape)
        for _ in range(2):
            expected = networks.conv2d(host, host_w, **geometry)
            networks.assert_close(nn.conv2d(images, weight, **geometry), expected, ulps=32)
            weight[1::2] *= -2
            host_w[1::2] *= -2

    x[0, 1, 2, 3], x[0, 2, 3, 3], x[1, 0, 4, 1], x[1, -1, 0, 0] = np.inf, -np.inf, np.inf, np.nan
    x[1, 0, -1, -1], w[0, 0, 0, 0], w[1, 0, 0, 0] = 1e-30, 0, 1e-30
    w[2, 0, -1, -1] = -np.inf
    result, expected = convolved(x, w, **geometry)
    assert 0 < np.isinf(expected).sum() < np.isfinite(expected).sum()
    np.testing.assert_allclose(result, expected, rtol=0, atol=w[0].size * EPSILON)


def check_attention(rng, shape, **options):
    """The values and the keys grow, so that their scales change from block to block."""
    batch, heads, queries, keys, depth = shape
    growth = np.linspace(0, 1, keys)[:, None]
    hosts = [rng.uniform(-1, 1, (batch, heads, n, depth)) for n in (queries, keys, keys)]
    scales = 2.0**60, 2.0**-60 * (1 + 3 * growth), 2.0 ** (-90 + 6 * growth)
    hosts = [(host * scale).astype(np.float32) for host, scale in zip(hosts, scales, strict=True)]
    wide = [host.astype(float) for host in hosts]
    with split():
        y = nn.attention(*map(vkern.asarray, hosts), **options)
    attending.assert_near(y, attending.reference(*wide, wide[0], **options)[0], "float32")


def check_dense(rng, rows, outputs, inputs):
    """A write to the weight reaches its split copy, in a replay too."""
    (x, host), (w, host_w) = drawn(rng, (rows, inputs)), drawn(rng, (outputs, inputs))
    with split():
        replayed = nn.Recording(lambda: nn.dense(x, w))
        for _ in range(2):
            for y in replayed(), nn.dense(x, w):
                networks.assert_close(y, host @ host_w.T, ulps=8 + 2 * inputs**0.5)
            w[1::2] *= -4
            host_w[1::2] *= -4
