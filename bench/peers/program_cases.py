"""Whole array programs. Each runs unchanged with `xp` as vkern, as torch and as NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Host = np.ndarray[Any, Any]
Library: TypeAlias = Any
Array: TypeAlias = Any


def black_scholes(xp: Library, s: Array, k: Array, t: Array) -> Array:
    root = xp.sqrt(t)
    d1 = (xp.log(s / k) + 0.065 * t) / (0.3 * root)
    d2 = d1 - 0.3 * root
    return (
        s * (1 + xp.erf(d1 * 0.70710678)) / 2
        - k * xp.exp(-0.02 * t) * (1 + xp.erf(d2 * 0.70710678)) / 2
    )


def n_body(xp: Library, p: Array, m: Array) -> Array:
    d = p[None] - p[:, None]
    return xp.sum(d * (m * xp.rsqrt(xp.sum(d * d, axis=-1) + 1e-3) ** 3)[..., None], axis=1)


def conjugate_gradients(xp: Library, a: Array, b: Array) -> Array:
    x, r, p, rr = b * 0, b, b, xp.sum(b * b)
    for _ in range(20):
        q = a @ p
        alpha = rr / xp.sum(p * q)
        x, r = x + alpha * p, r - alpha * q
        rr, old = xp.sum(r * r), rr
        p = r + rr / old * p
    return x


def nearest_centre(xp: Library, x: Array, c: Array) -> Array:
    return xp.argmin(xp.sum(c * c, axis=1) - 2 * (x @ c.T), axis=1)


def phase_retrieval(xp: Library, g: Array, amplitude: Array, support: Array) -> Array:
    for _ in range(4):
        f = xp.fft.fft2(g)
        h = xp.fft.ifft2(f * (amplitude / (xp.abs(f) + 1e-9)))
        g = xp.where(support, h, g - 0.9 * h)
    return g


def gray_scott(xp: Library, u: Array, v: Array) -> Array:
    def laplacian(a: Array) -> Array:
        return xp.roll(a, 1, 0) + xp.roll(a, -1, 0) + xp.roll(a, 1, 1) + xp.roll(a, -1, 1) - 4 * a

    for _ in range(4):
        reaction = u * v * v
        u, v = (
            u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u),
            v + 0.08 * laplacian(v) + reaction - 0.1 * v,
        )
    return u, v


def lstm(xp: Library, xs: Array, w: Array, u: Array, bias: Array) -> Array:
    def sigmoid(z: Array) -> Array:
        return 1 / (1 + xp.exp(-z))

    n = u.shape[0]
    h = c = xs[0, :, :1] * 0 + bias[:n]
    for t in range(xs.shape[0]):
        z = xs[t] @ w + h @ u + bias
        i, f, g, o = (z[:, part * n : (part + 1) * n] for part in range(4))
        c = sigmoid(f) * c + sigmoid(i) * xp.tanh(g)
        h = sigmoid(o) * xp.tanh(c)
    return h


def gaussian_mixture(
    xp: Library, x: Array, means: Array, variances: Array, weights: Array
) -> Array:
    """One step of expectation and maximization, with diagonal covariances."""
    distances = xp.sum((x[:, None] - means) ** 2 / variances, axis=2)
    scores = xp.log(weights) - 0.5 * (distances + xp.sum(xp.log(variances), axis=1))
    shares = xp.exp(scores - xp.amax(scores, axis=1, keepdims=True))
    shares = shares / xp.sum(shares, axis=1, keepdims=True)
    counts = xp.sum(shares, axis=0)[:, None]
    means = shares.T @ x / counts
    return means, shares.T @ (x * x) / counts - means * means, counts / x.shape[0]


def harris_corners(xp: Library, image: Array) -> Array:
    def box(a: Array) -> Array:
        rows = a[:-2] + a[1:-1] + a[2:]
        return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]

    dx, dy = image[1:-1, 2:] - image[1:-1, :-2], image[2:, 1:-1] - image[:-2, 1:-1]
    xx, xy, yy = box(dx * dx), box(dx * dy), box(dy * dy)
    return xx * yy - xy * xy - 0.04 * (xx + yy) ** 2


def sinkhorn(xp: Library, cost: Array, log_a: Array, log_b: Array) -> Array:
    def log_sum_exp(z: Array, axis: int) -> Array:
        top = xp.amax(z, axis=axis, keepdims=True)
        return top + xp.log(xp.sum(xp.exp(z - top), axis=axis, keepdims=True))

    f, g = log_a * 0, log_b * 0
    for _ in range(4):
        f = 0.1 * (log_a - log_sum_exp((g - cost) / 0.1, 1))
        g = 0.1 * (log_b - log_sum_exp((f - cost) / 0.1, 0))
    return f, g


def rms_norm(xp: Library, x: Array, w: Array) -> Array:
    return x * xp.rsqrt(xp.mean(x * x, axis=-1, keepdims=True) + 1e-5) * w


def gelu(xp: Library, x: Array) -> Array:
    return xp.nn.gelu(x)


def inner_softmax(xp: Library, x: Array) -> Array:
    return xp.nn.softmax(x, axis=1)


class Inputs:
    """Makes a program's arrays. `shrink` divides the long axes, for tests."""

    def __init__(self, shrink: int = 1) -> None:
        self.rng, self.shrink = np.random.default_rng(1), shrink

    def n(self, length: int) -> int:
        return max(length // self.shrink, 5)

    def uniform(self, low: float, high: float, *shape: int) -> Host:
        return self.rng.random(shape, np.float32) * np.float32(high - low) + np.float32(low)

    def normal(self, *shape: int) -> Host:
        return self.rng.standard_normal(shape, np.float32)

    def half(self, *shape: int) -> Host:
        return self.normal(*shape).astype(np.float16)

    def options(self) -> list[Host]:
        count = self.n(self.n(2**25))
        return [self.uniform(low, high, count) for low, high in ((5, 30), (1, 100), (0.25, 10))]

    def system(self) -> list[Host]:
        n = self.n(2048)
        half = self.normal(n, n)
        return [half @ half.T / n + np.eye(n, dtype=np.float32), self.normal(n)]

    def diffraction(self) -> list[Host]:
        shape = self.n(64), self.n(512), self.n(512)
        g = self.normal(*shape) + 1j * self.normal(*shape)
        return [g, self.uniform(1, 2, *shape), self.uniform(0, 1, *shape[1:]) < 0.5]

    def sequence(self) -> list[Host]:
        n = self.n(512)
        weights = [self.normal(n, 4 * n) / n**0.5 for _ in range(2)]
        return [self.normal(16, self.n(256), n), *weights, self.normal(4 * n) / 4]

    def mixture(self) -> list[Host]:
        shapes = self.normal(16, 8), self.uniform(0.5, 2, 16, 8), self.uniform(0.03, 0.1, 16)
        return [self.normal(self.n(self.n(10**6)), 8), *shapes]

    def transport(self) -> list[Host]:
        n = self.n(4096)
        return [self.uniform(0, 1, n, n), self.uniform(-9, -8, n, 1), self.uniform(-9, -8, 1, n)]


@dataclass(frozen=True)
class Program:
    title: str
    run: Callable[..., Any]
    inputs: Callable[[Inputs], list[Host]]
    # PyTorch's own kernel, where that alone is the peer.
    peer: Callable[..., Any] | None = None


SET = [
    Program("Black-Scholes, 2²⁵ options", black_scholes, Inputs.options),
    Program("n-body, 8192", n_body, lambda a: [a.normal(a.n(8192), 3), a.uniform(1, 2, a.n(8192))]),
    Program("conjugate gradients, 2048 unknowns", conjugate_gradients, Inputs.system),
    Program(
        "nearest of 256 centres, 10⁶ x 32",
        nearest_centre,
        lambda a: [a.normal(a.n(a.n(10**6)), 32), a.normal(256, 32)],
    ),
    Program("phase retrieval, 64 x 512 x 512", phase_retrieval, Inputs.diffraction),
]
OTHERS = [
    Program(
        "Gray-Scott, 4096², 4 steps",
        gray_scott,
        lambda a: [a.uniform(0, 1, a.n(4096), a.n(4096)) for _ in range(2)],
    ),
    Program("LSTM, 16 steps of 256 x 512", lstm, Inputs.sequence),
    Program("Gaussian mixture, 10⁶ x 8 in 16", gaussian_mixture, Inputs.mixture),
    Program(
        "Harris corners, 4096²", harris_corners, lambda a: [a.uniform(0, 1, a.n(4096), a.n(4096))]
    ),
    Program("Sinkhorn, 4096², 4 steps", sinkhorn, Inputs.transport),
]
CALLS = [
    Program(
        "RMS norm by array operations, f16 8192 x 4096",
        rms_norm,
        lambda a: [a.half(a.n(8192), a.n(4096)), a.half(a.n(4096))],
        lambda torch, x, w: torch.nn.functional.rms_norm(x, w.shape, w, 1e-5),
    ),
    Program(
        "GELU, f16 2²⁶",
        gelu,
        lambda a: [a.half(a.n(a.n(2**26)))],
        lambda torch, x: torch.nn.functional.gelu(x),
    ),
    Program(
        "softmax along axis 1, f16 8 x 21 x 512 x 512",
        inner_softmax,
        lambda a: [a.half(8, 21, a.n(512), a.n(512))],
        lambda torch, x: torch.softmax(x, 1),
    ),
]
PROGRAMS = SET + OTHERS + CALLS
