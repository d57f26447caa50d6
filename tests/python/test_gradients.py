"""The tape, against finite differences in float64."""

import gc
import threading
import weakref

import numpy as np
import pytest

import vkern as vk
from lacks import has_f64
from vkern import nn

from .networks import assert_gradients
from .twins import TESTS_ALL

pytestmark = pytest.mark.arrays

UNARY = """negative square reciprocal abs sin cos tan asin acos atan sinh cosh tanh asinh atanh exp
    exp2 expm1 log log2 log10 log1p sqrt rsqrt erf erfc floor"""
BINARY = "add subtract multiply divide pow remainder copysign minimum maximum atan2 logaddexp hypot"


def some(cases, nth):
    """Each case costs a software device several pipelines."""
    return cases if TESTS_ALL else cases[::nth]


@pytest.mark.parametrize("name", some(UNARY.split(), 6))
def test_functions_of_one_array(rng, name):
    assert_gradients(getattr(vk, name), rng.uniform(0.1, 0.9, 5))


@pytest.mark.parametrize("name", some(BINARY.split(), 4))
def test_functions_of_two(rng, name):
    assert_gradients(getattr(vk, name), rng.uniform(0.2, 2, (3, 4)), rng.uniform(0.2, 2, 4))


def written_in_place(a, b):
    y = vk.zeros((4, 4))
    y[:3] = a * 2
    y[1:, ::2] += b[::2]
    y[0, 0] = 5
    y[2] = np.arange(4.0)
    return y


def scattered(a, b):
    y = a + 0
    y[[0, 2, 0]] = a[::-1] + b
    vk.scatter_add(y, [1, 1], b)
    y[np.eye(3, 4, dtype=bool)] = b[:3]
    return y


OPERATIONS = {
    "views": lambda a, b: a.T[::-1, 1:].reshape(-1) * vk.broadcast_to(b, (2, 4)).reshape(-1),
    "in place": written_in_place,
    "reused": lambda a, b: (y := a * b) * y + y.sum(0) + a,
    "extremes": lambda a, b: a.max(0) * b + a.min(),
    "var, std": lambda a, b: a.var(1, ddof=1, keepdims=True) * (a + b).std(0),
    "prod": lambda a, b: vk.prod(a * np.array([1, 0, 1, 1]) + b * np.array([1, 0, 1, 1]), axis=1),
    "gathers": lambda a, b: a[[2, 0, 2]] * vk.take_along_axis(b, np.array([3, 3, 0, 1])),
    "scatters": scattered,
    "joins": lambda a, b: vk.concat([a, b[None], a]).cumsum(0),
    "mean": lambda a, b: vk.mean(a * b, axis=1, rebroadcast=True),
    "selections": lambda a, b: vk.sort(a, 1, descending=True)[np.eye(3, 4, dtype=bool)] * b[0],
    "choices": lambda a, b: vk.where(a > 0, vk.clip(a, b - 1, b + 0.5), 2**a) + vk.acosh(b + 3),
    "a long chain": lambda a, b: sum((a * b) ** n / n for n in range(1, 6)),
    "activations": lambda a, b: nn.relu(a) + nn.sigmoid(a * b) + nn.gelu(b),
    "softmax": lambda a, b: nn.softmax(a, 0, scale=1.5, add=b),
    "log_softmax": lambda a, b: nn.log_softmax(a, add=b),
    "cross entropy": lambda a, b: nn.softmax_cross_entropy(a * b, [1, 3, 1]),
    "soft targets": lambda a, b: nn.cross_entropy(nn.softmax(a), nn.softmax(a * b)),
    "distances": lambda a, b: nn.huber(3 * a, a * b) + nn.mse(a[0], b) + nn.Elastic(2, 3)(b),
    "dropout": lambda a, b: nn.dropout(a, 0.5, vk.random.Generator(seed=1)) + b,
}


@pytest.mark.parametrize("name", list(OPERATIONS)[: None if TESTS_ALL else 9])
def test_array_operations(rng, name):
    assert_gradients(OPERATIONS[name], rng.uniform(-1, 1, (3, 4)), rng.uniform(-1, 1, 4))


def batch_norm(x, w, b):
    return nn.batch_norm(x, vk.zeros(3), vk.ones(3), w, b, training=True)


def conv(activation=None, **geometry):
    return lambda x, w, b: nn.conv2d(x, w, b, activation=activation, **geometry)


RAGGED = {"stride": (2, 3), "padding": (1, 2, 0, 1), "dilation": (2, 1), "groups": 2}
PRODUCTS = {
    "dense": (lambda x, w, b: nn.dense(x, w, b, activation="gelu"), (2, 3, 5), (4, 5), 4),
    "conv": (conv("relu", **RAGGED), (3, 4, 8, 7), (6, 2, 3, 2), 6),
    "max_pool": (lambda x: nn.max_pool(x, 3, stride=2, padding=1, ceil_mode=True), (1, 2, 6, 5)),
    "layer_norm": (lambda x, w, b, r: nn.layer_norm(x, w, b, add=r), (3, 5), 5, 5, (3, 5)),
    "batch_norm": (batch_norm, (4, 3, 2), 3, 3),
    "batches": (vk.matmul, (2, 1, 3, 4), (3, 4, 2)),
    "one matrix": (lambda a, b: a @ b.T, (2, 3, 4), (5, 4)),
    "one on the left": (vk.matmul, (3, 4), (2, 4, 5)),
    "vectors": (lambda a, m, b: a @ m @ b + a @ (m @ b), 3, (3, 4), 4),
    "tensordot": (lambda a, b: vk.tensordot(a, b, ([2, 0], [0, 2])), (2, 3, 4), (4, 5, 2)),
    "conv gelu": (conv("gelu", padding=3), (1, 2, 3, 4), (3, 2, 2, 2), 3),
    "conv skips": (conv(stride=4, dilation=(3, 6)), (2, 1, 12, 15), (2, 1, 3, 3), 2),
    "conv adds": (
        lambda x, w: nn.conv2d(x, w, padding=1, groups=2, add=x),
        (2, 2, 3, 3),
        (2, 1, 3, 3),
    ),
    "average_pool": (lambda x: nn.average_pool(x, (2, 3, 2), stride=1, padding=1), (1, 2, 3, 4, 3)),
    "running norm": (lambda x, m, w: nn.batch_norm(x, m, w * w + 1, w), (4, 3), 3, 3),
    "norm of planes": (lambda x, w: nn.layer_norm(x, w, axis=1), (2, 3, 4), 4),
}


@pytest.mark.parametrize("name", list(PRODUCTS)[: None if TESTS_ALL else 7])
def test_products_and_layers(rng, name):
    function, *shapes = PRODUCTS[name]
    assert_gradients(function, *(rng.uniform(-1, 1, shape) for shape in shapes), most=60)


def test_a_users_layer_and_derivative(rng):
    @nn.custom_gradient
    def spectral_power(x, scale):
        power = vk.sum(abs(vk.fft.fft(x)) ** 2)
        return power * scale, lambda g: (g * scale * 2 * len(x) * x, g * power)

    assert_gradients(lambda x, s: spectral_power(x * x, s) * 2, rng.uniform(-1, 1, 4), 0.7)


def test_a_custom_derivatives_faults_reach_the_caller():
    x = nn.parameter([1.0, 2.0])
    for derivative, error, message in [
        (lambda g: 1 / 0, ZeroDivisionError, "division"),
        (lambda g: g[:1], ValueError, r"has shape \(1\)"),
        (lambda g: (g, g), ValueError, "2 gradients for 1 inputs"),
        (lambda g: g.__iadd__(1), ValueError, "read-only"),
    ]:
        with nn.Tape() as tape:
            y = nn.custom_gradient(lambda x, derivative=derivative: (x, derivative))(x)
        with pytest.raises(error, match=message):
            tape.gradient(y, x)


def test_what_is_followed():
    w, unused, constant = nn.parameter([1.0, 2.0]), nn.parameter([5.0]), vk.asarray([3.0, 4.0])
    earlier = w * constant
    with nn.Tape() as tape:
        middle = w * earlier
        with nn.no_gradient():
            frozen = w * constant
        y = middle * frozen + nn.stop_gradient(w)
    found = tape.gradient(y, {"w": w, "unused": unused, "middle": middle, "second": w[1:]})
    assert {name: x.tolist() for name, x in found.items()} == {
        "w": [9, 64], "unused": [0], "middle": [3, 8], "second": [64],
    }  # fmt: skip
    assert tape.gradient(y, w, seed=[1, 0]).tolist() == [9, 0]
    with pytest.raises(ValueError, match="neither trainable nor watched"):
        tape.gradient(y, constant)
    with pytest.raises(ValueError, match="not computed on this tape"):
        tape.gradient(earlier, w)


def test_gradients_share_no_memory():
    a, b, seed = nn.parameter([1.0]), nn.parameter([2.0]), vk.asarray([7.0])
    with nn.Tape() as tape:
        y = a + b
    of_a, of_b = tape.gradient(y, [a, b], seed)
    of_a += 1
    assert (of_a.item(), of_b.item(), seed.item()) == (8, 7, 7)


def test_slopes_stay_finite_at_the_edges():
    x = nn.parameter([-200, 0, 200], "float32")
    with nn.Tape() as tape:
        y = nn.sigmoid(x) + nn.relu(x) + nn.gelu(x) + x**0
    assert tape.gradient(y, x).tolist() == pytest.approx([0, 0.75, 2])


def test_a_gradient_has_its_sources_type():
    x = nn.parameter([1, 2], "float16")
    with nn.Tape() as tape:
        y = x.astype("float32") * vk.asarray([3, 4], "int32" if has_f64() else "float32")
    gradient = tape.gradient(y, x)
    assert (gradient.dtype, gradient.tolist()) == (vk.float16, [3, 4])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (vk.cumprod, "vkern_cumprod, which has no derivative"),
        (lambda x: vk.prod(x[None] * 1j, axis=0).real, "prod of complex numbers"),
    ],
)
def test_a_call_without_a_derivative_is_never_taken_for_flat(function, message):
    x, other = nn.parameter([1.0, 2.0, 3.0, 4.0]), nn.parameter([2.0])
    with nn.Tape() as tape:
        y = function(x) + other
    with pytest.raises(ValueError, match=message):
        tape.gradient(y, x)
    assert tape.gradient(y, other).tolist() == [4]


def test_a_value_that_was_overwritten_is_refused():
    w, x = nn.parameter([1.0, 2.0]), vk.asarray([3.0, 4.0])
    with nn.Tape() as tape:
        y = w * x
    x[...] = np.zeros(2)
    with pytest.raises(ValueError, match="written to since"):
        tape.gradient(y, w)
    with nn.Tape() as tape:
        y = w + 0
        y *= w
    with pytest.raises(ValueError, match="written to since"):
        tape.gradient(y, w)


def test_a_value_that_a_transform_used_as_scratch_memory_is_refused():
    w, spectrum = nn.parameter([1.0, 2.0, 3.0]), vk.ones((4, 3), dtype=vk.complex64)
    with nn.Tape() as tape:
        y = w * spectrum.real
    vk.fft.irfft2(spectrum, overwrite_x=True)
    with pytest.raises(ValueError, match="written to since"):
        tape.gradient(y, w)


def test_weights_may_be_made_and_stepped_on_the_tape():
    with nn.Tape() as tape:
        layer = nn.Dense(2, 1)
        nn.SGD(layer, 1).step([[[1, 1]], [1]])
        into = vk.empty((1, 1), "float32")
        y = vk.multiply(layer([[3, 4]]), 2, out=into) * 5
    assert [x.tolist() for x in tape.gradient(y, [layer.weight, into])] == [[[30, 40]], [[5]]]


def changed_source(w, tape):
    h = w * 2
    h *= 3
    tape.gradient(h + 0, h)


def changed_in_a_pause(w, tape):
    h = w * 2
    with nn.no_gradient():
        h[0] = 5
    tape.gradient(h * w, w)


def changed_after_closing(w, tape):
    h = w * 2
    tape.gradient(h, w)
    h /= 4
    tape.gradient(h, w)


def changed_under_a_custom_derivative(w, tape):
    h = w + 0
    h += nn.custom_gradient(lambda x: (x * x, lambda g: 2 * g * x))(h)
    tape.gradient(h, w)


def of_second_order(w, tape):
    y = w * w
    tape.gradient(y, w)
    with nn.Tape():
        tape.gradient(y, w)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (changed_source, "changed in place on the tape"),
        (changed_in_a_pause, "a write that the tape was paused for"),
        (changed_after_closing, "paused or closed"),
        (changed_under_a_custom_derivative, "written to since"),
        (of_second_order, "gradients have no derivative"),
        (lambda w, tape: vk.asarray([w[0], w[1]]), "cannot leave its device"),
        (lambda w, tape: nn.softmax(w, scale=w[0]), "cannot leave its device"),
        (lambda w, tape: np.concatenate([w, w]), "cannot leave its device"),
        (lambda w, tape: (tape.gradient(w, w), tape.watch(w)), "not open"),
        (lambda w, tape: tape.__enter__(), "opened once"),
    ],
)
def test_what_would_lose_a_gradient_is_refused(program, message):
    w = nn.parameter([1.0, 2.0])
    with nn.Tape() as tape:
        assert (w[0].item(), f"{w[0]:.1f}", str(w), bool(w[0] > 0)) == (1, "1.0", "[1. 2.]", True)
        with pytest.raises((ValueError, TypeError), match=message):
            program(w, tape)


def test_a_derivative_may_have_a_tape_and_refer_to_its_own():
    def differentiate():
        @nn.custom_gradient
        def recomputed(x):
            def derivative(gradient):
                with nn.Tape() as inner:
                    y = x * x
                return inner.gradient(y, x, gradient) if tape else None

            return x * x, derivative

        w = nn.parameter([3.0])
        with nn.Tape() as tape:
            y = recomputed(w)
        assert tape.gradient(y, w).item() == 6
        return weakref.ref(tape)

    reference = differentiate()
    gc.collect()
    assert reference() is None


def test_the_mean_of_many_16_bit_numbers():
    x = nn.parameter(np.zeros(3_000_000), "float16")
    with nn.Tape() as tape:
        y = x.mean()
    assert tape.gradient(y, x, seed=1024)[0].item() == pytest.approx(1024 / 3e6, rel=1e-3)


def test_each_thread_has_its_own_tape():
    w, found = nn.parameter([2.0]), {}

    def differentiate(factor):
        with nn.Tape() as tape:
            y = w * factor
        found[factor] = tape.gradient(y, w).item()

    with nn.Tape() as tape:
        y = w * 3.0
        thread = threading.Thread(target=differentiate, args=(5.0,))
        thread.start()
        thread.join()
        with pytest.raises(ValueError, match="open already"):
            differentiate(7.0)
    assert (tape.gradient(y, w).item(), found) == (3, {5.0: 5})


def test_dlpack_does_not_cut_a_gradient():
    w = nn.parameter([1.0])
    with nn.Tape():
        with pytest.raises(TypeError, match="gradient would be lost"):
            np.from_dlpack(w)
        assert np.from_dlpack(nn.stop_gradient(w)).tolist() == [1]
