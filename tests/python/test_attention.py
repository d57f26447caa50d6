"""nn.attention against float64."""

from pathlib import Path

import numpy as np
import pytest
import scipy.special

import vkern as vk
from lacks import skip_without_f64
from vkern import nn

from .attending import assert_near, check, reference
from .networks import assert_close, drawn

pytestmark = pytest.mark.arrays


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])
def test_types(rng, dtype):
    if dtype == "float64":
        skip_without_f64()
    check(rng, dtype, (2, 6, 37, 71, 24), width=40, group=3, scale=1.5)


@pytest.mark.parametrize(("queries", "keys"), [(70, 70), (5, 133), (90, 33), (1, 300)])
def test_causal_queries_are_the_last_positions(rng, queries, keys):
    check(rng, "float32", (1, 4, queries, keys, 16), group=2, causal=True, scale=2.0)


@pytest.mark.parametrize("shape", [(2, 3, 19, 45), (2, 1, 1, 45), (19, 45), (19, 1)])
def test_masks(rng, shape):
    check(rng, "float32", (2, 3, 19, 45, 8), mask=rng.random(shape) < 0.6)
    added = np.where(rng.random(shape) < 0.6, rng.uniform(-3, 3, shape), -np.inf).astype(np.float32)
    check(rng, "float16", (2, 3, 19, 45, 8), mask=added, gradients=len(shape) == 4)


def test_a_row_of_the_lowest_number_weighs_all_keys_alike(rng):
    mask = np.zeros((9, 40), np.float32)
    mask[:4] = np.finfo(np.float32).min
    check(rng, "float32", (1, 2, 9, 40, 8), mask=mask)


@pytest.mark.parametrize("length", [np.int32([0, 77, 5]), np.int64([200, -3, 2**40]), 64])
def test_lengths(rng, length):
    check(rng, "float32", (3, 2, 3, 90, 8), length=length)
    check(rng, "float16", (3, 2, 3, 90, 8), length=length, causal=True, gradients=False)


def test_a_cache_may_hold_anything_past_its_length(rng):
    (q, host_q), (k, host_k), (v, host_v) = (drawn(rng, (1, 2, n, 16)) for n in (1, 200, 200))
    k[:, :, 77:], v[:, :, 77:] = np.nan, np.inf
    expected = reference(host_q, host_k, host_v, host_q, length=77)[0]
    assert_near(nn.attention(q, k, v, length=77), expected, "float32")


@pytest.mark.parametrize(("depth", "width"), [(1, 1), (5, 13), (136, 72)])
def test_any_depth_and_width(rng, depth, width):
    check(rng, "float32", (1, 2, 9, 11, depth), width)


def test_views_and_broadcasts(rng):
    packed, host = drawn(rng, (2, 3, 21, 3, 4, 8))
    q, k, v = (vk.permute_dims(packed[:, :, :, i], (0, 1, 3, 2, 4)) for i in range(3))
    hosts = [host[:, :, :, i].transpose(0, 1, 3, 2, 4) for i in range(3)]
    hosts[1:] = np.broadcast_to(hosts[1][0], hosts[0].shape), hosts[2][..., ::-1, :]
    hosts = [each.reshape(6, 4, 21, 8) for each in hosts]
    expected = reference(*hosts, hosts[0])[0]
    y = nn.attention(q, k[0], v[..., ::-1, :])
    joined = vk.permute_dims(y, (0, 1, 3, 2, 4)).reshape(6, 21, 32)
    del y
    assert_near(joined, expected.transpose(0, 2, 1, 3).reshape(6, 21, 32), "float32")
    assert_near(nn.attention(q[0, 0, 0], k[0, 0, 0], v[0, 0, 0, ::-1]), expected[0, 0], "float32")


def test_large_scores_do_not_overflow():
    q = vk.asarray([[6e4] * 8, [-6e4] * 8], vk.float16)
    k = vk.asarray(np.linspace(-6e4, 6e4, 100)[:, None].repeat(8, 1), vk.float16)
    np.testing.assert_array_equal(nn.attention(q, k, k), np.asarray(k)[[-1, 0]])


def test_a_finite_mask_from_the_host_stays_finite():
    x, lowest = vk.ones((1, 8), "float32"), np.full((1, 1), np.finfo(float).min)
    assert nn.attention(x, x, x, mask=lowest).tolist() == [[1] * 8]
    assert nn.softmax(x[:, :2] * 0, add=lowest).tolist() == [[0.5, 0.5]]


def test_factors_that_keep_the_scores_in_range_stay_before_the_product(rng):
    (q, host_q), (k, host_k), (v, host_v) = (drawn(rng, (32, 8)) for _ in range(3))
    large = [vk.asarray(np.asarray(each) * 2.0**70) for each in (q, k)]
    found = nn.softmax((large[0] * 2.0**-70) @ (large[1].mT * 2.0**-50), scale=2.0**-20) @ v
    assert_close(found, scipy.special.softmax(host_q @ host_k.T, -1) @ host_v, ulps=32)


def test_nan_reaches_only_its_query(rng):
    (q, _), (k, _) = drawn(rng, (5, 8)), drawn(rng, (70, 8))
    q[2, 3] = np.nan
    assert np.isnan(nn.attention(q, k, k)).all(1).tolist() == [False, False, True, False, False]


def test_empty_axes():
    none, some = vk.ones((2, 0, 8)), vk.ones((2, 3, 8))
    np.testing.assert_array_equal(nn.attention(some, none, none), np.zeros((2, 3, 8)))
    assert nn.attention(none, some, some).shape == (2, 0, 8)


@pytest.mark.parametrize(
    ("shapes", "options", "error", "words"),
    [
        (((3, 8), (5, 4), (5, 4)), {}, ValueError, "q, k and v have the shapes"),
        (((3, 8), (5, 8), (4, 8)), {}, ValueError, "q, k and v have the shapes"),
        (((8,), (5, 8), (5, 8)), {}, ValueError, "q, k and v have the shapes"),
        (((4, 3, 8), (3, 5, 8), (3, 5, 8)), {}, ValueError, "3 heads of k and v do not divide"),
        (((2, 1, 3, 8), (3, 1, 5, 8), (1, 5, 8)), {}, ValueError, "before the heads"),
        (((3, 8), (5, 8), (5, 8)), {"mask": np.ones((5, 3), bool)}, ValueError, "mask has shape"),
        (((3, 8), (5, 8), (5, 8)), {"mask": np.ones((3, 5), int)}, TypeError, "mask has type"),
        (((3, 8), (5, 8), (5, 8)), {"length": 2.0}, TypeError, "length has type"),
        (((3, 8), (5, 8), (5, 8)), {"length": [1, 2]}, ValueError, "length has shape"),
        (((3, 8), (5, 8), (5, 8)), {"scale": 1e39}, ValueError, "scale is"),
        (((3, 8), (5, 8), (5, 8)), {"scale": np.nan}, ValueError, "scale is"),
    ],
)
def test_refusals(shapes, options, error, words):
    with pytest.raises(error, match=words):
        nn.attention(*(vk.ones(shape, dtype=vk.float32) for shape in shapes), **options)


@pytest.mark.parametrize(
    ("dtype", "shape", "options"),
    [
        ("float32", (4, 5, 11), {"causal": True, "length": np.array([3, 12])}),
        ("float16", (2, 1, 1, 11), {"scale": 0.7, "length": np.array([9, 0])}),
    ],
)
def test_a_learned_mask(rng, dtype, shape, options):
    sizes = (2, 4, 5, 8), (2, 2, 11, 8), (2, 2, 11, 8), (2, 4, 5, 8)
    (q, k, v, dy), hosts = zip(*(drawn(rng, size, dtype) for size in sizes), strict=True)
    host = drawn(rng, shape)[1]
    host[..., 1] = host[0, 1:2] = -np.inf  # a key, and all that one query could see
    bias = nn.parameter(host, "float32")
    k[0, :, 9:] = v[0, :, 9:] = np.nan  # past the length
    with nn.Tape() as tape:
        y = nn.attention(q, k, v, mask=bias, **options)
    of_scores = reference(*hosts, host, **options)[-1]
    expected = of_scores.sum(0) if len(shape) == 3 else of_scores.sum((1, 2), keepdims=True)
    assert_near(tape.gradient(y, bias, dy).astype(dtype), expected, dtype)


def test_a_learned_mask_has_the_same_gradient_when_spelled_out(rng):
    (q, k, bias), (host_q, host_k, host) = zip(
        *(drawn(rng, shape) for shape in [(3, 8), (33, 8), (3, 33)]), strict=True
    )
    hosts = (each[None, None] for each in (host_q, host_k, host_k, np.ones((3, 8))))
    expected = reference(*hosts, host, scale=1)[-1][0, 0]
    for attend in (
        lambda: nn.attention(q, k, k, mask=bias, scale=1),
        lambda: nn.softmax(q @ k.mT + bias) @ k,
    ):
        with nn.Tape() as tape:
            tape.watch(bias)
            y = attend()
        assert_near(tape.gradient(y, bias), expected, "float32")


SPELLINGS = {
    "softmax(q @ k.mT, scale=0.5, add=added) @ v": True,
    "softmax(q @ k.mT / 2 + added) @ v": True,
    "softmax((added + 0.5 * (q @ k.mT)).astype('float32')).astype(q.dtype) @ v": True,
    "softmax(q @ k.mT * 0.5 + added).astype('float32').astype(q.dtype) @ v": True,
    "softmax(where(kept, (q / 2) @ k.mT, -inf)) @ v": True,
    "where(vkern.isnan(p := softmax(q / 4 @ (k.mT * 2) + added)), 0, p) @ v": True,
    "softmax((q @ k.mT + 2 * added) / 2) @ v": False,
    "softmax(k @ q.mT / 2 + added.mT, axis=-2).mT @ v": False,
}


def test_it_is_found_where_it_is_spelled_out(python):
    script = f"""
        import sys
        sys.path.append({str(Path(__file__).parents[1])!r})
        import numpy as np, vkern
        from python.attending import assert_near, reference
        from python.networks import drawn
        rng = np.random.default_rng(1)
        (q, k, v), hosts = zip(*(drawn(rng, (2, 3, n, 16), "float16") for n in (9, 40, 40)))
        mask = rng.random((9, 40)) < 0.7
        kept, added = vkern.asarray(mask), vkern.asarray(np.where(mask, 0, -np.inf), "float16")
        softmax, where, inf = vkern.nn.softmax, vkern.where, np.inf
        expected = reference(*hosts, hosts[0], mask, scale=0.5)[0]
        for spelling in {list(SPELLINGS)}:
            assert_near(eval(spelling), expected, "float16")
            q.device.trim()  # Only a new schedule is logged.
            print("next", file=sys.stderr)
    """
    logs = python(script, VKERN_LOG="graph").stderr.split("next")[:-1]
    assert ["attention" in log for log in logs] == list(SPELLINGS.values())


def test_a_softmax_that_is_cleared_of_nan_leaves_rows_of_zeros(rng):
    (q, host_q), (k, host_k) = drawn(rng, (5, 8)), drawn(rng, (40, 8))
    mask = np.zeros((5, 40), np.float32)
    mask[1], mask[2, 7], mask[3, 39] = -np.inf, np.nan, np.inf
    p = nn.softmax(q @ k.mT + vk.asarray(mask))
    hosts = (each[None, None] for each in (host_q, host_k, host_k, host_q))
    expected = reference(*hosts, scale=1)[0][0, 0] * [[1], [0], [0], [0], [1]]
    assert_near(vk.where(vk.isnan(p), 0, p) @ k, expected, "float32")


@pytest.mark.parametrize("shape", [(2, 1, 1, 730), (190, 730), (2, 1, 730), (2, 2, 190, 730)])
def test_a_large_mask_that_leaves_most_blocks_alone(rng, shape):
    mask = np.where(rng.random(shape) < 0.002, 5, 0).astype(np.float32)
    mask[..., 700:] = -np.inf
    check(rng, "float32", (2, 2, 190, 730, 8), group=2, gradients=False, mask=mask)


def test_what_was_bypassed_can_still_be_read(rng):
    (q, host_q), (k, host_k) = drawn(rng, (5, 8)), drawn(rng, (40, 8))
    mask = np.zeros((5, 40), np.float32)
    mask[1] = -np.inf
    scores = q @ k.mT
    weights = nn.softmax(scores, add=mask)
    y = np.asarray(weights @ k)
    q[...] = 0
    assert_near(scores, host_q @ host_k.T, "float32")
    assert np.isnan(y[1]).all()
    np.testing.assert_allclose(y, np.asarray(weights, np.float64) @ host_k, atol=1e-6)
