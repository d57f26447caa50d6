"""Float64 references for the functions of networks, and finite differences."""

import math

import numpy as np
import scipy.special

import vkern
from lacks import skip_without_f64
from vkern import nn

EPSILONS = {"float32": 2.0**-23, "float64": 2.0**-52, "float16": 2.0**-10, "bfloat16": 2.0**-7}


def gelu(x):
    return x * (1 + scipy.special.erf(x / math.sqrt(2))) / 2


ACTIVATIONS = {None: lambda x: x, "relu": lambda x: np.maximum(x, 0), "gelu": gelu}


def drawn(rng, shape, dtype="float32"):
    """An array, and exactly its values in float64."""
    x = vkern.asarray(rng.uniform(-1, 1, shape), dtype)
    return x, np.asarray(x).astype(np.float64)


def windows(x, window, stride, padding, dilation, fill):
    """(N, C, positions..., taps...) over the padded array."""
    axes = len(window)
    sides = [(0, 0), (0, 0), *zip(padding[:axes], padding[axes:], strict=True)]
    spans = [(n - 1) * d + 1 for n, d in zip(window, dilation, strict=True)]
    padded = np.pad(x, sides, constant_values=fill)
    every = np.lib.stride_tricks.sliding_window_view(padded, spans, range(2, 2 + axes))
    return every[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]


def conv2d(x, w, stride=(1, 1), padding=(0, 0, 0, 0), dilation=(1, 1), groups=1):
    parts = np.split(windows(x, w.shape[2:], stride, padding, dilation, 0), groups, axis=1)
    pairs = zip(parts, np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("nchwrs,fcrs->nfhw", *pair) for pair in pairs], axis=1)


def layer_norm(z, axis=-1, epsilon=1e-5):
    axes = tuple(range(axis % z.ndim, z.ndim))
    return (z - z.mean(axes, keepdims=True)) / np.sqrt(z.var(axes, keepdims=True) + epsilon)


def assert_close(result, expected, dtype="float32", ulps=8, scale=None):
    """Within so many steps of the type that sums at the typical size, and one of the result's."""
    assert result.dtype == vkern.dtype(dtype)
    assert result.shape == expected.shape
    size = np.sqrt(np.mean(expected**2)) if scale is None else scale
    summed = EPSILONS["float64" if dtype == "float64" else "float32"]
    np.testing.assert_allclose(
        np.asarray(result), expected, rtol=EPSILONS[dtype], atol=ulps * summed * size
    )


def assert_gradients(function, *hosts, most=24):
    """Compares the tape with central differences in float64, for some elements of each input."""
    skip_without_f64()
    rng = np.random.default_rng(7)
    inputs = [vkern.asarray(x, vkern.float64) for x in hosts]
    with nn.Tape() as tape:
        tape.watch(*inputs)
        result = function(*inputs)
    seed = rng.uniform(0.5, 1.5, result.shape)
    gradients = tape.gradient(result, inputs, seed)

    def value(which, at, step):
        moved = np.array(hosts[which], np.float64)
        moved.flat[at] += step
        arguments = [*inputs[:which], vkern.asarray(moved), *inputs[which + 1 :]]
        return np.sum(np.asarray(function(*arguments)) * seed)

    for which, gradient in enumerate(gradients):
        assert gradient.shape == inputs[which].shape
        chosen = rng.permutation(gradient.size)[:most]
        slopes = [(value(which, at, 1e-6) - value(which, at, -1e-6)) / 2e-6 for at in chosen]
        found = np.asarray(gradient).reshape(-1)[chosen]
        np.testing.assert_allclose(found, slopes, rtol=1e-6, atol=2e-7, err_msg=f"input {which}")
