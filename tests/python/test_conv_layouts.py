"""Convolution in 16 bits, depthwise, and with channels last, which no program may notice."""

import re

import numpy as np
import pytest

import vkern as vk
from vkern import nn

from . import networks
from .convolving import check, with_channels_last
from .networks import assert_close, drawn

pytestmark = pytest.mark.arrays

SAME = {"padding": (1, 1, 1, 1)}


@pytest.mark.parametrize("last", ["", "x", "y", "xy"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bits(rng, dtype, last):
    check(rng, dtype, (2, 16, 7, 9), 12, (3, 3), last, add=True, **SAME)
    check(rng, dtype, (3, 10, 9, 8), 8, (3, 2), last, stride=(2, 1), dilation=(1, 2), groups=2)


@pytest.mark.parametrize("last", ["", "x", "xy"])
@pytest.mark.parametrize(
    ("dtype", "shape", "window", "geometry"),
    [
        ("float32", (2, 8, 9, 12), (3, 3), SAME),
        ("float16", (2, 12, 11, 16), (3, 3), {"stride": (2, 2), **SAME}),
        ("float32", (1, 5, 13, 7), (5, 2), {"padding": (2, 0, 3, 1), "dilation": (2, 3)}),
        ("bfloat16", (1, 4, 8, 8), (7, 7), {"padding": (3, 3, 3, 3)}),
    ],
)
def test_depthwise(rng, dtype, shape, window, geometry, last):
    check(rng, dtype, shape, shape[1], window, last, add=True, groups=shape[1], **geometry)


@pytest.fixture
def turned(rng):
    """A new result whose channels lie last, and its values."""
    x, w = (
        rng.integers(-3, 4, shape).astype(np.float16) for shape in [(2, 8, 6, 5), (12, 8, 3, 3)]
    )
    return nn.conv2d(x, vk.asarray(w), padding=1), networks.conv2d(x, w, **SAME).astype(np.float16)


VIEWS = {
    "all": lambda y: y,
    "channels": lambda y: y[:, 3:9:2],
    "backwards": lambda y: y[::-1, ::-1, 4:1:-1, 1::2],
    "tokens": lambda y: y.reshape(2, 12, 30).mT,
    "groups": lambda y: y.reshape(2, 3, 4, 6, 5),
    "flat": lambda y: y.reshape(2, -1),
    "across_channels": lambda y: y.reshape(2, -1)[:, 25:35],
    "one_pixel": lambda y: y[:, :, 2, 3],
    "one_image": lambda y: y[1],
    "broadcast": lambda y: y[:, None, :, :, :1] + y[:, :1, None],
}


@pytest.mark.parametrize("name", VIEWS)
def test_views_of_a_turned_result(turned, name):
    found, expected = (VIEWS[name](each) for each in turned)
    np.testing.assert_array_equal(found * 2 + found[..., :1], expected * 2 + expected[..., :1])
    np.testing.assert_array_equal(found.max(-1), expected.max(-1))


FOLLOWERS = [
    "xp.concat([y, other, y[:, :4]], axis=1)",
    "xp.concat([y[:, 1:], -y], axis=1)",
    "xp.concat([y[:, :8]] * 11 + [y[:, :0]], axis=1)",
    "xp.concat([other, y.astype('float32')], axis=0)",
    "xp.concat([y, other], axis=2)",
    "xp.concat([y, y[..., :2]], axis=-1)",
    "pad(y, [(0, 1), (3, 1), (0, 2), (1, 0)])",
    "pad(y, [(0, 0), (0, 4), (2, 1), (0, 3)], 'reflect')",
    "y.transpose(0, 2, 3, 1) @ other[0, :, 0, :3].clip(0, 1)",
    "(y.transpose(0, 2, 3, 1) @ xp.eye(12, dtype=y.dtype)).transpose(0, 3, 1, 2) * 2 + y",
    "y @ other[0, 0, :5].clip(0, 1)",
]


@pytest.mark.parametrize("source", FOLLOWERS)
def test_joins_padding_and_products_of_a_turned_result(rng, turned, source):
    other = rng.integers(-3, 4, turned[1].shape).astype(np.float16)
    ours = {"xp": vk, "pad": nn.pad, "y": turned[0], "other": vk.asarray(other)}
    expected = eval(source, {"xp": np, "pad": np.pad, "y": turned[1], "other": other})
    found = eval(source, ours)
    np.testing.assert_array_equal(found * 2, expected * 2, strict=True)
    np.testing.assert_array_equal(found, expected, strict=True)


def test_a_norm_of_the_pixels_of_a_turned_result(turned):
    y, host = (each.transpose(0, 2, 3, 1) for each in turned)
    assert_close(nn.layer_norm(y), networks.layer_norm(host.astype(float)), "float16")


def test_a_turned_result_is_row_major_and_takes_writes(turned):
    y, expected = turned
    assert y.strides == expected.copy().strides
    doubled = y * 2
    y[1, 3:] = 7
    later = y + 1
    np.testing.assert_array_equal(doubled, expected * 2)
    expected[1, 3:] = 7
    np.testing.assert_array_equal(later, expected + 1)


@pytest.mark.parametrize("pool", [nn.max_pool, nn.average_pool, nn.argmax_pool])
def test_pooling_a_turned_result(turned, pool):
    y, host = turned
    geometry = {"stride": (2, 1), "padding": (1, 0), "ceil_mode": True}
    np.testing.assert_array_equal(pool(y, (3, 2), **geometry) * 1, pool(host, (3, 2), **geometry))


def test_a_network_turns_nothing_back(python):
    log = python(
        """
        import numpy as np, vkern
        from vkern import nn
        ones = lambda *shape: vkern.asarray(np.full(shape, 0.01, np.float16))
        x = nn.relu(nn.conv2d(ones(2, 3, 16, 16), ones(8, 3, 3, 3), ones(8), padding=1))
        x = nn.max_pool(x, 2)
        y = vkern.clip(nn.conv2d(x, ones(8, 1, 3, 3), groups=8, padding=1), 0, 6)
        x = nn.relu(x + nn.conv2d(y * ones(8, 1, 1), ones(8, 8, 1, 1))).mean((2, 3))
        del y
        np.asarray(x)
        """,
        VKERN_LOG="graph,select",
    ).stderr
    if "conv f16" in log:  # It takes 16-bit storage.
        assert "channels_first" not in log
        assert re.findall(r"channels_last=(\w+) ->", log) == ["y", "xy", "xy"]


BLOCKS = {
    "a U-Net's": """
        low = nn.resize(nn.conv2d(nn.max_pool(x, 2), ones(8, 8, 1, 1)), scale=2)
        x = nn.pad(vkern.concat([x, low], axis=1), [(0, 0), (0, 0), (1, 1), (1, 1)], "reflect")
        del low
        x = nn.conv2d(x, ones(8, 16, 3, 3))
    """,
    "ConvNeXt's": """
        x = nn.layer_norm(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
        for _ in range(2):
            y = nn.conv2d(x, ones(8, 1, 3, 3), groups=8, padding=1).transpose(0, 2, 3, 1)
            y = nn.dense(nn.layer_norm(y), ones(8, 8)).transpose(0, 3, 1, 2)
            x = x + ones(8, 1, 1) * y
            del y
    """,
    "of volumes": """
        x = x.reshape(2, 8, 4, 4, 16)
        for _ in range(2):
            x = nn.relu(nn.conv3d(x, ones(8, 8, 3, 3, 3), padding=1))
    """,
}


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_keeps_its_channels_last(python, name):
    start = """
        import numpy as np, vkern
        from vkern import nn
        ones = lambda *shape: vkern.asarray(np.full(shape, 0.01, np.float16))
        x = nn.conv2d(ones(2, 3, 16, 16), ones(8, 3, 1, 1))
    """
    source = start + BLOCKS[name] + "\n        x = x.mean(2)\n        np.asarray(x)"
    log = python(source, VKERN_LOG="graph,select").stderr
    if "conv f16" in log:
        assert "channels_first" not in log
        later = re.findall(r"conv f16 .*?(?:channels_last=(\w+) )?->", log)[1:]
        assert later
        assert all("x" in each and "y" in each for each in later)


@pytest.mark.parametrize("geometry", [{"stride": 2}, {"groups": 2}, {"groups": 8}])
def test_gradients_through_turned_results(rng, geometry):
    shapes = (2, 8, 6, 7), (8, 8, 3, 3), (8, 8 // geometry.get("groups", 1), 3, 3)
    narrow = [drawn(rng, shape, "float16")[0] for shape in shapes]

    def gradients(x, first, second):
        with nn.Tape() as tape:
            tape.watch(x, first, second)
            y = nn.conv2d(vk.tanh(nn.conv2d(x, first / 4, padding=1)), second, **geometry) ** 2
        return tape.gradient(y, [x, first, second])

    wide = gradients(*(each.astype(vk.float32) for each in narrow))
    for found, expected in zip(gradients(*narrow), wide, strict=True):
        assert_close(found, np.asarray(expected, np.float64), "float16", ulps=2**16)


def summed(x, w):
    return nn.conv2d(x, w).sum(dtype=vk.float32)


@pytest.fixture
def ones():
    made = vk.ones((1, 8, 3, 3), dtype=vk.float16), vk.ones((4, 8, 3, 3), dtype=vk.float16)
    made[0].device.wait()
    return made


def test_a_packed_weight_is_kept_and_follows_writes(ones, run):
    x, w = ones
    used = x.device.memory().used_bytes
    assert summed(x, w) == 288
    before = summed(x, w)
    w[0] = 0
    assert (before, summed(x, w), summed(x, w[:2])) == (288, 216, 72)
    w[...] = np.full(w.shape, 2, np.float16)
    assert summed(x, w) == 576
    del before
    listed = run("vktune", "--list").stdout.partition(x.device.info.uuid)[2].partition("UUID")[0]
    assert (x.device.memory().used_bytes > used) == ("matrix units: f16" in listed)
    own = w.copy()
    x.device.wait()
    used = x.device.memory().used_bytes
    assert summed(x, own) == 576
    del own
    assert x.device.memory().used_bytes < used


def test_replays_follow_writes_to_a_packed_weight(ones):
    x, w = ones
    inner = nn.Recording(lambda: summed(x, w))
    outer = nn.Recording(lambda: inner() + 1)
    w *= 2
    assert outer() == 577
    w[...] = np.full(w.shape, 3)
    assert inner() == 864

    def step():
        before = summed(x, w)
        w[...] += 1
        return before, summed(x, w), inner()

    recorded = nn.Recording(step)
    assert [tuple(map(float, recorded())) for _ in range(2)] == [
        (1152, 1440, 1440),
        (1440, 1728, 1728),
    ]
    assert summed(x, w) == 1728


def test_views_with_their_channels_last(rng):
    (x, host), (w, host_w) = (
        drawn(rng, (2, 8, 5, 5), "float16"),
        drawn(rng, (4, 8, 3, 3), "float16"),
    )
    y = nn.conv2d(with_channels_last(x), with_channels_last(w))
    assert_close(y, networks.conv2d(host, host_w), "float16", ulps=48)
