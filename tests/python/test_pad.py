"""nn.pad and its gradient, against numpy.pad."""

import numpy as np
import pytest

import vkern
from vkern import nn

pytestmark = pytest.mark.arrays

MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]
CASES = [
    ((5,), (2, 3)),
    ((3,), (17, 30)),
    ((1, 2), 5),
    ((2, 3, 4, 5), ((0, 0), (0, 0), (1, 2), (3, 0))),
    ((0, 3), ((0, 0), (1, 1))),
    ((), 1),
]


def expected(host, width, mode):
    return np.pad(host, width, mode) if host.ndim else host


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("shape", "width"), CASES)
def test_values_and_gradient(shape, width, mode):
    rng = np.random.default_rng(1)
    host = rng.standard_normal(shape[::-1]).astype(np.float32).T
    x = vkern.asarray(host.T).T
    with nn.Tape() as tape:
        tape.watch(x)
        y = nn.pad(x, width, mode)
    np.testing.assert_array_equal(np.asarray(y), expected(host, width, mode), strict=True)
    seed = rng.standard_normal(y.shape).astype(np.float32)
    origins = expected(np.arange(1, host.size + 1).reshape(shape), width, mode)
    exact = np.bincount(np.ravel(origins), np.ravel(seed), host.size + 1)[1:].reshape(shape)
    np.testing.assert_allclose(np.asarray(tape.gradient(y, x, seed)), exact, 0, 1e-5)


@pytest.mark.parametrize(
    ("dtype", "value"), [("uint8", 255), ("bool", True), ("float16", -np.inf), ("complex64", 2j)]
)
def test_a_constant_of_any_type(dtype, value):
    host = np.arange(6).reshape(2, 3).astype(dtype)
    padded = np.pad(host, (1, 2), constant_values=value)
    np.testing.assert_array_equal(
        np.asarray(nn.pad(host, (1, 2), value=value)), padded, strict=True
    )


def test_an_empty_axis_takes_only_a_constant():
    assert np.asarray(nn.pad(vkern.zeros((0, 1)), 1, value=3)).tolist() == [[3, 3, 3]] * 2
    with pytest.raises(ValueError, match="axis 0 is empty"):
        nn.pad(vkern.zeros((0, 1)), 1, "edge")


@pytest.mark.parametrize(
    ("error", "message", "width", "options"),
    [
        (ValueError, "cannot be negative", -1, {}),
        (ValueError, "for each of 2 axes", (1, 1, 1, 1), {}),
        (TypeError, "must hold integers", 1.5, {}),
        (ValueError, "mode is 'mirror'", 1, {"mode": "mirror"}),
        (OverflowError, "300", 1, {"value": 300}),
        (vkern.LimitError, "GiB", 2**62, {}),
    ],
)
def test_refusals(error, message, width, options):
    with pytest.raises(error, match=message):
        nn.pad(vkern.zeros((2, 2), "uint8"), width, **options)
