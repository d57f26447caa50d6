"""Checks of one convolution, in any type and layout, against float64."""

import vkern
from vkern import nn

from . import networks
from .networks import assert_close, drawn


def with_channels_last(x):
    """The same elements, as a view of an array of the shape (N, H, W, C)."""
    return vkern.permute_dims(vkern.permute_dims(x, (0, 2, 3, 1)).copy(), (0, 3, 1, 2))


def check(rng, dtype, shape, filters, window, last="", add=False, **geometry):
    """`last` names those of x and y that are to have their channels last."""
    groups = geometry.get("groups", 1)
    x, host = drawn(rng, shape, dtype)
    w, host_w = drawn(rng, (filters, shape[1] // groups, *window), dtype)
    bias, host_bias = drawn(rng, filters, dtype)
    expected = networks.conv2d(host, host_w, **geometry) + host_bias[:, None, None]
    added, host_added = drawn(rng, expected.shape, dtype) if add else (None, 0)
    x = with_channels_last(x) if "x" in last else x
    x.device.flush()
    y = nn.conv2d(x, w, bias, add=added, **geometry)
    expected += host_added
    if "y" in last:
        y, expected = vkern.permute_dims(y, (0, 2, 3, 1)).copy(), expected.transpose(0, 2, 3, 1)
    assert_close(y, expected, dtype, ulps=32 + host_w[0].size / 8)
