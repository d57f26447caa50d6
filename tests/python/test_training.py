"""Layers, optimizers, recordings and the examples."""

import copy
import runpy
from pathlib import Path

import numpy as np
import pytest
import sklearn.datasets

import vkern
from lacks import by_default
from vkern import nn
from vkern.random import Generator

from .networks import assert_close, drawn

pytestmark = pytest.mark.arrays

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def sgd(g, state, step):
    state[0] = 0.9 * state[0] + g
    return state[0]


def adam(g, state, step):
    state[0], state[1] = 0.9 * state[0] + 0.1 * g, 0.999 * state[1] + 0.001 * g * g
    return state[0] / (1 - 0.9**step) / (np.sqrt(state[1] / (1 - 0.999**step)) + 1e-8)


def adagrad(g, state, step):
    state[1] += g * g
    return g / (np.sqrt(state[1]) + 1e-8)


def rmsprop(g, state, step):
    state[1] = 0.99 * state[1] + 0.01 * g * g
    return sgd(g / (np.sqrt(state[1]) + 1e-8), state, step)


@pytest.mark.parametrize(
    ("kind", "settings", "direction", "dtype"),
    [
        (nn.SGD, {}, lambda g, *_: g, "float32"),
        (nn.SGD, {"momentum": 0.9}, sgd, "float32"),
        (nn.Adam, {}, adam, "float32"),
        (nn.Adam, {}, adam, "float64"),
        (nn.AdaGrad, {}, adagrad, "float32"),
        (nn.RMSprop, {"momentum": 0.9}, rmsprop, "float32"),
    ],
)
def test_optimizers(rng, kind, settings, direction, dtype):
    (whole, host), (strided, other) = drawn(rng, 1028, dtype), drawn(rng, (5, 7), dtype)
    optimizer = kind([whole, strided[:, ::2]], 0.01, weight_decay=0.5, **settings)
    hosts, states = [host, other[:, ::2]], [[0, 0], [0, 0]]
    for step in range(1, 6):
        optimizer.lr = lr = 0.01 / step
        gradients = [drawn(rng, x.shape, dtype) for x in hosts]
        optimizer.step([g for g, _ in gradients])
        for x, (_, g), state in zip(hosts, gradients, states, strict=True):
            x[...] = x * (1 - lr / 2) - lr * direction(g, state, step)
    assert optimizer.steps == 5
    assert_close(whole, host, dtype, 16)
    assert_close(strided, other, dtype, 16)


def test_a_refused_step_moves_nothing():
    a, b = vkern.ones(4, "float32"), vkern.ones(4, "float32")
    optimizer = nn.SGD({"a": a, "b": b}, 1)
    with pytest.raises(ValueError, match=r"gradient 1: it has shape \(3\)"):
        optimizer.step([np.ones(4), np.ones(3)])
    with pytest.raises(ValueError, match="learning rate is nan"):
        optimizer.lr = np.nan
    optimizer.step({"b": np.ones(4), "a": None})
    assert (a.tolist(), b.tolist(), optimizer.steps) == ([1] * 4, [0] * 4, 1)
    with pytest.raises(TypeError, match="f32 and f64"):
        nn.Adam([vkern.ones(4, "float16")])


def test_tied_weights_move_once_and_frozen_ones_stay():
    tied, frozen = nn.parameter([1.0] * 4, "float32"), nn.parameter([1.0] * 4, "float32")
    unused = nn.parameter([1.0] * 4, "float32")
    optimizer = nn.SGD([tied, frozen, unused, tied.reshape(2, 2).T], 0.25, weight_decay=1)
    nn.set_trainable(frozen, False)
    with nn.Tape() as tape:
        loss = vkern.sum(tied * frozen)
    optimizer.minimize(tape, loss)
    assert (tied.tolist(), frozen.tolist(), unused.tolist()) == ([0.5] * 4, [1] * 4, [1] * 4)


def test_initializers():
    layer = nn.Conv2d(20, 64, 5, bias_init=nn.Constant(0.5), generator=Generator(seed=1))
    assert np.std(layer.weight) == pytest.approx(np.sqrt(2 / 500), rel=0.02)
    assert np.all(np.asarray(layer.bias) == 0.5)
    again = nn.Conv2d(20, 64, 5, weight_init=nn.HeNormal(Generator(seed=1)))
    np.testing.assert_array_equal(again.weight, layer.weight)
    with pytest.raises(AttributeError, match="weight is fixed"):
        layer.weight = again.weight * 2


class Residual(nn.Layer):
    def __init__(self, width, generator):
        self.inner = [nn.LayerNorm(width), nn.Dense(width, width, generator=generator)]
        self.gain = nn.parameter(0.5, "float32")

    def forward(self, x):
        return x + self.gain * self.inner[1](self.inner[0](x))


def network(seed):
    draw = Generator(seed=seed)
    return nn.Sequence(
        nn.Embedding(11, 4, generator=draw),
        nn.Flatten(),
        nn.BatchNorm(8),
        Residual(8, draw),
        nn.Dropout(0.25, generator=draw),
        nn.Dense(8, 4, generator=draw),
    )


def trainer(net):
    optimizer = nn.Adam(net, 0.01)

    def step(tokens, labels):
        with nn.Tape() as tape:
            loss = nn.softmax_cross_entropy(net(tokens, training=True), labels)
        optimizer.minimize(tape, loss)
        return loss

    return optimizer, step


def batches(rng, count):
    tokens = rng.integers(0, 11, (count, 16, 2))
    return [(x, x[:, 0] % 4) for x in tokens]


def test_a_replay_has_the_bits_of_the_step_itself(rng):
    data, nets = batches(rng, 40), [network(1), network(1)]
    (plain_optimizer, plain), (optimizer, step) = map(trainer, nets)
    recording = nn.Recording(step, *data[0])
    losses = [(float(plain(*data[0])), float(recording.result))]
    for i, batch in enumerate(data[1:]):
        plain_optimizer.lr = optimizer.lr = 0.05 / (1 + i / 20)
        vkern.full(1000, np.nan, "float32").sum()  # This takes whatever memory is free.
        vkern.Device().flush()
        losses.append((float(plain(*batch)), float(recording(*batch))))
    expected, replayed = np.transpose(losses)
    np.testing.assert_array_equal(replayed, expected)
    assert replayed[-5:].mean() < replayed[:5].mean() / 2
    for name, weight in nets[0].weights().items():
        np.testing.assert_array_equal(nets[1].weights()[name], weight)


def test_memory_stays_flat_and_comes_back(rng):
    device, (batch,) = vkern.Device(), batches(rng, 1)
    device.wait()
    before = device.memory().used_bytes
    _, step = trainer(network(1))
    recording = nn.Recording(step, *batch)
    seen = set()
    for _ in range(30):
        step(*batch)
        recording(*batch)
        seen.add(device.memory()[:2])
    assert len(seen) == 1
    del _, step, recording
    assert device.memory().used_bytes <= before


def test_a_replay_keeps_its_constants_and_draws_anew():
    def record(draw):
        table = vkern.asarray([1.0, 2.0, 3.0, 4.0])
        ones = np.ones(4, by_default(float))
        return nn.Recording(lambda x: (x * table + ones, draw.permutation(50)), ones)

    recording, twin = record(Generator(seed=4)), Generator(seed=4)
    twin.permutation(50)
    earlier = recording.result[0] + 0
    litter = [vkern.full(4, np.nan) for _ in range(20)]
    sums, order = recording(np.full(4, 2))
    assert (sums.tolist(), earlier.tolist()) == ([3, 5, 7, 9], [2, 3, 4, 5])
    assert order.tolist() == twin.permutation(50).tolist()
    assert all(np.isnan(np.asarray(x)).all() for x in litter)


def test_a_recording_reuses_its_own_memory():
    def deep(x):
        for _ in range(200):
            x = nn.relu(x)
        return x

    x = vkern.ones(1 << 16, "float32")
    before = x.device.memory().used_bytes
    recording = nn.Recording(deep, x)
    # The input, the result, and two values that take turns.
    assert x.device.memory().used_bytes - before <= 4 * x.nbytes
    assert np.all(np.asarray(recording(x * 2)) == 2)


def test_a_replay_may_be_given_its_own_results():
    recording = nn.Recording(lambda a, b: (a + b, a), 1.0, 1.0)
    assert [float(recording(*recording.result)[0]) for _ in range(4)] == [3, 5, 8, 13]


def test_a_tape_knows_of_replays():
    w, recording = nn.parameter([1.0, 1.0]), nn.Recording(lambda x: x * 2, [1.0, 1.0])
    with nn.Tape() as tape:
        y = w * recording.result
        with pytest.raises(ValueError, match="a replay has no derivative"):
            recording()
    recording(np.zeros(2))
    with pytest.raises(ValueError, match="written to since"):
        tape.gradient(y, w)


def test_layers_pass_on_their_mode_and_copy_whole():
    class Noisy(nn.Layer):
        def __init__(self):
            self.parts = {
                "drop": nn.Dropout(1),
                "dense": nn.Dense(2, 1, weight_init=nn.Constant(1)),
            }
            self.gain = nn.parameter(1, "float32")

        def forward(self, x, *, shift):
            return self.parts["dense"](self.parts["drop"](x)) * self.gain + shift

    layer, x = Noisy(), vkern.ones((1, 2), "float32")
    twin = copy.deepcopy(layer)
    layer.parts["dense"].weight[...] = 5
    assert [layer(x, shift=1).item(), layer(x, shift=1, training=True).item()] == [11, 1]
    assert (twin(x, shift=0).item(), list(twin.parameters())) == (2, list(layer.parameters()))
    assert nn.Sequence(layer.parts["dense"])([[1, 2]]).item() == 15


def test_floats_from_the_host_take_the_type_of_any_layer(rng):
    class Scaled(nn.Layer):
        def __init__(self):
            self.gain = nn.parameter(2, "float32")

        def forward(self, x):
            return x * self.gain if x.dtype.kind == "f" else x

    x, dense = rng.normal(size=(3, 2, 2)), nn.Dense(4, 2)
    y = nn.Sequence(nn.Flatten(), dense)(x)
    np.testing.assert_allclose(y, x.reshape(3, 4) @ np.asarray(dense.weight).T, atol=1e-5)
    assert [each.dtype for each in (y, Scaled()(x), Scaled()([1]))] == ["float32"] * 2 + ["int64"]


@pytest.mark.parametrize(
    ("base", "arguments"), [(nn.Dense, (2, 2)), (nn.Sequence, (nn.ReLU(),))], ids=["dense", "list"]
)
def test_a_derived_layer_trains_and_copies_the_weights_that_it_adds(base, arguments):
    class Gained(base):
        def __init__(self):
            super().__init__(*arguments)
            self.gain = nn.parameter([1.0])

    layer = Gained()
    twin = copy.deepcopy(layer)
    layer.gain[...] = 5
    assert [each.parameters()["gain"].item() for each in (layer, twin)] == [5, 1]
    assert list(twin.weights()) == list(layer.weights())


def test_an_embedding_takes_any_integers_from_the_host():
    words = nn.Embedding(3, 2)
    assert words(np.uint8([2, 0])).tolist() == vkern.asnumpy(words.weight)[[2, 0]].tolist()
    with pytest.raises(IndexError, match="index 3 is out of bounds"):
        words([3])


def test_tied_weights_stay_tied_in_a_copy():
    class Tied(nn.Layer):
        def __init__(self):
            words = nn.Embedding(2, 1, weight_init=nn.Constant(1))
            self.before, self.inner, self.after = words.weight, nn.Sequence(words), words.weight

    layer = Tied()
    twin = copy.deepcopy(layer)
    twin.before[...] = 3
    assert twin.inner([0]).item() == twin.after[0].item() == 3
    assert layer.inner([0]).item() == 1


def test_what_a_recording_refuses():
    with pytest.raises(ValueError, match="while recording"):
        nn.Recording(float, 1.0)
    with pytest.raises(ValueError, match="another recording is open"):
        nn.Recording(lambda: nn.Recording(lambda: None))
    recording = nn.Recording(lambda x: x + 1, [1, 2])
    with pytest.raises(ValueError, match="recorded with"):
        recording([1])
    with pytest.raises(TypeError, match="recorded with int64"):
        recording([1.5, 2])


def test_training_resumes_from_files(rng, tmp_path):
    (batch,), nets = batches(rng, 1), [network(1), network(2)]
    (first, step), (second, resumed) = map(trainer, nets)
    step(*batch)
    nets[0].save(tmp_path / "net.safetensors")
    first.save(tmp_path / "adam.safetensors")
    nets[1].load(tmp_path / "net.safetensors")
    second.load(tmp_path / "adam.safetensors")
    for net, go_on in zip(nets, (step, resumed), strict=True):
        net.layers[4].generator = Generator(seed=9)
        go_on(*batch)
    np.testing.assert_array_equal(nets[0](batch[0]), nets[1](batch[0]))
    assert {"3.inner.1.bias", "3.gain"} <= set(nets[0].parameters())
    assert set(nets[0].weights()) - set(nets[0].parameters()) == {"2.running_mean", "2.running_var"}


@pytest.mark.slow
def test_the_python_example_learns_the_digits():
    assert runpy.run_path(str(EXAMPLES / "digits.py"))["train"]() >= 0.97


@pytest.mark.slow
def test_the_c_example_learns_the_digits(run, tmp_path):
    digits = sklearn.datasets.load_digits()
    np.savetxt(tmp_path / "digits.csv", np.c_[digits.data, digits.target], "%d", ",")
    printed = run("example_digits", tmp_path / "digits.csv", tmp_path / "net.safetensors").stdout
    assert float(printed.split()[-1].rstrip("%")) >= 97
    assert nn.load(tmp_path / "net.safetensors")["0.weight"].shape[1] == 64
