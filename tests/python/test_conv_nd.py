"""Convolutions of lines and volumes, and transposed ones, against float64."""

import pickle

import numpy as np
import pytest

import vkern
from lacks import skip_without_f64
from vkern import nn
from vkern.random import Generator

from .networks import assert_close, drawn

pytestmark = pytest.mark.arrays


def reference(x, w, dy, is_transposed, stride=1, padding=0, dilation=1, groups=1, **_):
    """The result, which has the shape of dy, and the gradients of x and w. It goes tap by tap."""
    axes = x.ndim - 2
    steps, gaps = np.broadcast_to(stride, axes), np.broadcast_to(dilation, axes)
    before = np.resize(padding, 2 * axes)[:axes]
    # Element i of `few` meets element i * stride + tap * dilation - before of `many`.
    few, many = (x, dy) if is_transposed else (dy, x)
    to_few, to_many, dw = np.zeros_like(few), np.zeros_like(many), np.zeros_like(w)
    for group, *tap in np.ndindex(groups, *w.shape[2:]):
        rows, columns = (np.split(np.arange(a.shape[1]), groups)[group] for a in (few, many))
        for place in np.ndindex(few.shape[2:]):
            met = place * steps + tap * gaps - before
            if np.all((met >= 0) & (met < many.shape[2:])):
                a, b, matrix = (..., rows, *place), (..., columns, *met), (rows, slice(None), *tap)
                to_few[a] += many[b] @ w[matrix].T
                to_many[b] += few[a] @ w[matrix]
                dw[matrix] += few[a].T @ many[b]
    return (to_many, to_few, dw) if is_transposed else (to_few, to_many, dw)


def check(rng, name, dtype, shape, window, result, **geometry):
    is_transposed = "transpose" in name
    (x, w, dy), hosts = zip(*(drawn(rng, s, dtype) for s in (shape, window, result)), strict=True)
    bias, host_bias = drawn(rng, result[1], dtype)
    with nn.Tape() as tape:
        tape.watch(x, w, bias)
        y = getattr(nn, name)(x, w, bias, **geometry)
    sums, dx, dw = reference(*hosts, is_transposed, **geometry)
    expected = (sums.T + host_bias[:, None]).T, dx, dw, hosts[2].sum((0, *range(2, len(shape))))
    for found, wanted in zip([y, *tape.gradient(y, [x, w, bias], dy)], expected, strict=True):
        assert_close(found, wanted, dtype, ulps=64)


CASES = [
    ("conv1d", "float32", (2, 4, 11), (6, 2, 3), (2, 6, 5),
     {"stride": 2, "padding": (2, 1), "dilation": 2, "groups": 2}),
    ("conv3d", "bfloat16", (2, 4, 7, 3, 5), (6, 2, 3, 2, 3), (2, 6, 4, 3, 3),
     {"stride": (2, 1, 1), "padding": (1, 0, 0, 2, 1, 0), "groups": 2}),
    # Whole units of channels are folded with the channels last.
    ("conv3d", "float16", (2, 16, 5, 2, 3), (8, 8, 2, 1, 2), (2, 8, 3, 2, 2),
     {"stride": (2, 1, 1), "padding": (1, 0, 0), "dilation": (2, 1, 1), "groups": 2}),
    # The output padding adds a window that the gradient of x must leave out.
    ("conv_transpose1d", "float64", (2, 3, 5), (3, 2, 2), (2, 2, 8),
     {"padding": (0, 2), "output_padding": 2, "dilation": 3}),
    ("conv_transpose2d", "float32", (2, 4, 3, 5), (4, 3, 3, 2), (2, 6, 6, 6),
     {"stride": (2, 1), "padding": (1, 0), "output_padding": (1, 0), "groups": 2}),
    # Every other slice meets no tap.
    ("conv_transpose3d", "float16", (1, 3, 4, 2, 3), (3, 2, 3, 2, 1), (1, 2, 10, 3, 3),
     {"stride": (2, 1, 1), "padding": (1, 0, 0), "output_padding": (1, 0, 0),
      "dilation": (2, 1, 1)}),
]  # fmt: skip


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_results_and_gradients(rng, case):
    if case[1] == "float64":
        skip_without_f64()
    check(rng, *case[:-1], **case[-1])


PHASES = {
    "joined along both axes": ("float16", (2, 8, 3, 5), (8, 4, 4, 6), (2, 4, 6, 14),
                               {"stride": (2, 3), "padding": (1, 2)}),
    "joined in groups": ("float32", (1, 6, 2, 4), (6, 2, 2, 4), (1, 6, 4, 3),
                         {"stride": 2, "padding": (0, 5, 0, 2), "groups": 3}),
    "joined along one": ("bfloat16", (1, 8, 4, 3), (8, 4, 3, 2), (1, 4, 8, 6),
                         {"stride": 2, "padding": (1, 0), "output_padding": (1, 0)}),
    "some meet no tap": ("float32", (2, 3, 3, 4), (3, 5, 1, 2), (2, 5, 6, 9),
                         {"stride": (2, 3), "padding": (0, 1), "output_padding": (1, 0)}),
    "apart by a dilation": ("float32", (1, 2, 3, 3), (2, 3, 2, 3), (1, 3, 7, 11),
                            {"stride": (2, 3), "dilation": 2}),
    "depthwise": ("float16", (1, 8, 3, 3), (8, 1, 4, 4), (1, 8, 6, 6),
                  {"stride": 2, "padding": 1, "groups": 8}),
    "shorter than the stride": ("float32", (1, 2, 1, 2), (2, 3, 4, 2), (1, 3, 2, 4),
                                {"stride": (4, 2), "padding": (1, 0)}),
}  # fmt: skip


@pytest.mark.parametrize("name", PHASES)
def test_the_phases_of_a_stride(rng, name):
    dtype, shape, window, result, geometry = PHASES[name]
    x, w, bias = (rng.integers(-2, 3, s).astype(float) for s in (shape, window, result[1]))
    wanted = reference(x, w, np.zeros(result), True, **geometry)[0] + bias[:, None, None]
    given = [vkern.asarray(each, dtype) for each in (x, w, bias)]
    found = nn.conv_transpose2d(*given, **geometry)
    np.testing.assert_array_equal(np.asarray(found, np.float64), wanted)
    if dtype != "float32":  # An elementwise reader leaves the channels last.
        found = nn.conv_transpose2d(*given, **geometry) * 2
        np.testing.assert_array_equal(np.asarray(found, np.float64), 2 * wanted)


def test_a_volumes_packed_weight_follows_writes():
    x, w = vkern.ones((1, 8, 3, 1, 1), "float16"), vkern.ones((4, 8, 2, 1, 1), "float16")
    step = nn.Recording(lambda: nn.conv3d(x, w)[0, :, 0, 0, 0] * 1)
    w[1, :, 0] = 3
    assert step().tolist() == nn.conv3d(x, w)[0, :, 1, 0, 0].tolist() == [16, 32, 16, 16]


def test_sums_over_the_depth_are_rounded_once():
    """In bf16, 256 + 1 is 256, from whichever end the taps are added."""
    w = vkern.asarray(np.reshape([1, 256, 1], (1, 1, 3, 1, 1)), "bfloat16")
    x = vkern.ones((1, 1, 5, 1, 1), "bfloat16")
    with nn.Tape() as tape:
        tape.watch(x)
        y = nn.conv3d(x, w)
    middles = y[0, 0, 1], tape.gradient(y, x)[0, 0, 2], nn.conv_transpose3d(y * 0 + 1, w)[0, 0, 2]
    assert [np.asarray(each, np.float64).item() for each in middles] == [258] * 3


def test_layers_train_under_autocast_in_a_replay(rng, tmp_path):
    def make(seed):
        draw = Generator(seed=seed)
        return nn.Sequence(
            nn.Conv3d(2, 8, (2, 1, 1), activation="relu", generator=draw),
            nn.ConvTranspose3d(8, 2, (2, 1, 1), generator=draw),
        )

    def trainer(net):
        optimizer = nn.SGD(net, 0.1)

        def learn(x):
            with nn.Tape() as tape, nn.autocast("float16"):
                y = net(x)
                loss = nn.mse(y, x)
            assert y.dtype == vkern.float16
            optimizer.minimize(tape, loss)
            return loss

        return learn

    net, loaded, x = make(1), make(2), drawn(rng, (1, 2, 4, 2, 2))[0]
    shapes = [w.shape for w in net.weights().values()]
    assert shapes == [(8, 2, 2, 1, 1), (8,), (8, 2, 2, 1, 1), (2,)]
    net.save(tmp_path / "net")
    loaded.load(tmp_path / "net")
    learn, step = trainer(net), nn.Recording(trainer(pickle.loads(pickle.dumps(loaded))), x)
    losses = [learn(x).item() for _ in range(4)]
    assert losses == sorted(losses, reverse=True)
    assert [step(x).item() for _ in range(3)] == pytest.approx(losses[1:], rel=1e-3)


def zeros(*shape):
    return vkern.zeros(shape, "float32")


def test_no_samples_give_no_results_and_no_gradient():
    w = nn.parameter(zeros(2, 2, 2, 2, 2))
    with nn.Tape() as tape:
        y = nn.conv_transpose3d(nn.conv3d(zeros(0, 2, 3, 3, 3), w), w, stride=2)
    assert y.shape == (0, 2, 4, 4, 4)
    assert not np.asarray(tape.gradient(y, w)).any()


@pytest.mark.parametrize(
    ("name", "x", "w", "options", "words"),
    [
        ("conv1d", (1, 1, 4, 4), (1, 1, 1, 1), {}, "must have 3 axes"),
        ("conv1d", (1, 2, 4), (3, 1, 1), {"groups": 2}, "groups divides C and filters"),
        ("conv3d", (1, 1, 2, 4, 4), (1, 1, 3, 1, 1), {}, "does not fit"),
        ("conv3d", (1, 1, 2, 4, 4), (1, 1, 1, 1, 1), {"stride": (1, 1)}, "one number or 3"),
        ("conv3d", (1, 1, 2, 4, 4), (1, 1, 1, 1, 1), {"dilation": 0}, "at least 1"),
        ("conv_transpose1d", (1, 2, 4), (3, 2, 1), {}, "C, filters / groups"),
        ("conv_transpose1d", (1, 1, 0), (1, 1, 1), {}, "only N and filters may be 0"),
        ("conv_transpose1d", (1, 1, 4), (1, 1, 1), {"padding": 2}, "leaves nothing of the 4"),
        ("conv_transpose1d", (1, 1, 4), (1, 1, 1), {"padding": -1}, "cannot be negative"),
        ("conv_transpose1d", (1, 1, 4), (1, 1, 1), {"output_padding": 1}, "less than the stride"),
        ("conv_transpose1d", (1, 1, 4), (1, 2, 1), {"bias": [0.0]}, "there are 2 filters"),
    ],
)
def test_refusals(name, x, w, options, words):
    with pytest.raises(ValueError, match=words):
        getattr(nn, name)(zeros(*x), zeros(*w), **options)


def test_only_a_transposed_layer_has_an_output_padding():
    with pytest.raises(ValueError, match="only a transposed"):
        nn.Conv1d(1, 1, 3, stride=2, output_padding=1)
