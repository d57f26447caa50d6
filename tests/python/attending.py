"""A float64 reference for attention and its gradients."""

import numpy as np

import vkern
from vkern import nn

from .networks import EPSILONS, drawn


def reference(q, k, v, dy, mask=None, causal=False, scale=None, length=None):
    """The result and the gradients of q, k, v and the scores, for arrays of four axes."""
    group, (queries, keys) = q.shape[1] // k.shape[1], (q.shape[2], k.shape[2])
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    wide_k, wide_v = (np.repeat(each, group, axis=1) for each in (k, v))
    scores = scale * q @ wide_k.swapaxes(-1, -2)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    ends = np.reshape(keys if length is None else length, (-1, 1, 1, 1))
    behind = (queries - 1 - np.arange(queries)[:, None]) * causal
    scores = np.where(np.arange(keys) < ends - behind, scores, -np.inf)
    powers = np.exp(scores - np.maximum(scores.max(-1, keepdims=True), -1e300))
    p = powers / np.maximum(powers.sum(-1, keepdims=True), 1e-300)
    y = p @ wide_v
    ds = scale * p * (dy @ wide_v.swapaxes(-1, -2) - (dy * y).sum(-1, keepdims=True))
    dk, dv = (
        each.reshape(*k.shape[:2], group, keys, -1).sum(2)
        for each in (ds.swapaxes(-1, -2) @ q, p.swapaxes(-1, -2) @ dy)
    )
    return y, ds @ wide_k, dk, dv, ds / scale


def assert_near(result, expected, dtype):
    """Within a few roundings of the largest element, since weights may be rounded to the type."""
    assert result.dtype == vkern.dtype(dtype)
    steps = 3 if dtype.endswith("16") else 48
    bound = steps * EPSILONS[dtype] * np.abs(expected).max()
    np.testing.assert_allclose(np.asarray(result, np.float64), expected, rtol=0, atol=bound)


def check(rng, dtype, shape, width=None, group=1, gradients=True, **options):
    batch, heads, queries, keys, depth = shape
    shared = batch, heads // group, keys
    sizes = (batch, heads, queries, depth), (*shared, depth), (*shared, width or depth)
    sizes += ((batch, heads, queries, width or depth),)
    (q, k, v, dy), hosts = zip(*(drawn(rng, size, dtype) for size in sizes), strict=True)
    with nn.Tape() as tape:
        tape.watch(q, k, v)
        y = nn.attention(q, k, v, **options)
    found = [y, *tape.gradient(y, [q, k, v], dy)] if gradients else [y]
    for result, expected in zip(found, reference(*hosts, **options), strict=False):
        assert_near(result, expected, dtype)
