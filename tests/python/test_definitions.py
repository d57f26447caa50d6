"""The gradient of every operation in the library's table, against finite differences."""

import numpy as np
import pytest

import vkern as vk
from vkern import nn

from .networks import assert_gradients

pytestmark = pytest.mark.arrays

MASK = np.eye(3, 4, dtype=bool)


def written(key):
    def write(a, b):
        y = a * a
        y[key] = b[: np.zeros((3, 4))[key].shape[-1]]
        return y

    return write


def added(a, b):
    y = a * a
    vk.scatter_add(y, [1, 1, 0], b)
    return y


@nn.custom_gradient
def product(a, b):
    return a * b, lambda g: (g * b, (g * a).sum(0))


# Each takes arrays of the shapes (3, 4) and (4).
CASES = {
    "map": lambda a, b: vk.sin(a) * b,
    "assign": written(np.s_[1:]),
    "relu": lambda a, b: nn.relu(a * b),
    "sigmoid": lambda a, b: nn.sigmoid(a * b),
    "reduce": lambda a, b: (a * b).var(0),
    "cumsum": lambda a, b: (a * b).cumsum(1),
    "matmul": vk.matmul,
    "tensordot": lambda a, b: vk.tensordot(a, b, 1),
    "conv": lambda a, b: nn.conv2d(a[None, None], b.reshape(1, 1, 2, 2), padding=1),
    "conv_nd": lambda a, b: nn.conv3d(a.reshape(1, 1, 3, 2, 2), b.reshape(1, 1, 2, 2, 1)),
    "conv_transpose": lambda a, b: nn.conv_transpose2d(a[None, None], b.reshape(1, 1, 2, 2)),
    "pool": lambda a, b: nn.max_pool((a * b)[None], 2),
    "attention": lambda a, b: nn.attention(a, a * b, a[:, :2] + b[2:], causal=True),
    "softmax": lambda a, b: nn.softmax(a, add=b),
    "log_softmax": lambda a, b: nn.log_softmax(a, add=b),
    "layer_norm": lambda a, b: nn.layer_norm(a, b, b),
    "rms_norm": lambda a, b: nn.rms_norm(a, b, add=b),
    "silu": lambda a, b: nn.silu(a * b),
    "rotary": lambda a, b: nn.rotary(a * b, 3),
    "resize": lambda a, b: nn.resize((a * b)[None], 7, mode="linear"),
    "batch_norm": lambda a, b: nn.batch_norm(a, vk.zeros(4), vk.ones(4), b, training=True),
    "label_loss": lambda a, b: nn.softmax_cross_entropy(a * b, [1, 3, 1]),
    "concatenate": lambda a, b: vk.concat([a, b[None]]),
    "roll": lambda a, b: vk.roll(a * b, (1, -1), (0, 1)),
    "pad": lambda a, b: nn.pad(a * b, (1, 5), "reflect"),
    "gather": lambda a, b: (a * b)[[2, 0, 2]],
    "gather_along": lambda a, b: vk.take_along_axis(a * b, np.array([[3, 3, 0]] * 3), 1),
    "scatter": written([0, 2, 0]),
    "scatter_add": added,
    "mask_read": lambda a, b: (a * b)[MASK],
    "mask_write": written(MASK),
    "sort": lambda a, b: vk.sort(a * b),
    "fft": lambda a, b: abs(vk.fft.rfft2(a * b)),
    "custom": product,
}


def test_every_definition_with_a_gradient_has_a_case(run):
    cases = [*CASES, "narrow_dense"]  # It takes no f64, and test_quantized.py has its gradient.
    assert sorted(run("tests/c/list_definitions").stdout.split()) == sorted(cases)


@pytest.mark.parametrize("name", CASES)
def test_gradient(rng, name):
    assert_gradients(CASES[name], rng.uniform(-1, 1, (3, 4)), rng.uniform(-1, 1, 4))
