"""Optimizers whose weights and settings change, and their checkpoints."""

import itertools

import numpy as np
import pytest
import safetensors.numpy

import vkern
from vkern import nn

pytestmark = pytest.mark.arrays

ONES = np.ones(4, np.float32)


class Pair(nn.Layer):
    """Its result is the sum of its weights, so each has the gradient 1."""

    def __init__(self, *frozen):
        self.a, self.b = nn.parameter(0 * ONES), nn.parameter(0 * ONES)
        self.more = []
        for name in frozen:
            nn.set_trainable(getattr(self, name), False)

    def forward(self, x):
        return sum(vkern.sum(w * x) for w in self.weights().values())


def learn(optimizer, layer, steps=1):
    for _ in range(steps):
        with nn.Tape() as tape:
            loss = layer(ONES)
        optimizer.minimize(tape, loss)


def places(layer):
    return [w[0].item() for w in layer.weights().values()]


def adam(gradients, first=0.0, second=0.0, steps=0):
    """How far it moves a weight at the rate 1."""
    moved = 0
    for step, g in enumerate(gradients, steps + 1):
        first, second = 0.9 * first + 0.1 * g, 0.999 * second + 0.001 * g * g
        moved -= first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
    return moved


def test_a_step_moves_what_is_trainable_by_then():
    layer = Pair("a", "b")
    optimizer = nn.Adam(layer, 1)
    assert optimizer.parameters == optimizer.state() == {}
    nn.set_trainable(layer.b)
    learn(optimizer, layer, 3)
    nn.set_trainable(layer.a)
    nn.set_trainable(layer.b, False)
    learn(optimizer, layer)
    optimizer.step([ONES])
    optimizer.step({"a": ONES})
    assert places(layer) == pytest.approx([-3, -3])
    assert set(optimizer.state()) == {"a.first", "a.second", "b.first", "b.second"}


def test_parameters_can_be_differentiated_and_frozen_ones_left_out():
    net = nn.Sequence(nn.BatchNorm(2))
    optimizer = nn.SGD(net, 1)
    assert list(optimizer.parameters) == ["0.weight", "0.bias"]
    nn.set_trainable(net.layers[0].weight, False)
    for gradients in ([ONES[:2]] * 2, [ONES[:2]], {"0.bias": ONES[:2]}):
        optimizer.step(gradients)
    assert places(net) == [1, -3, 0, 1]


def test_a_frozen_weight_is_checked_once_it_is_to_move():
    layer = Pair()
    layer.b = vkern.zeros(4, "float16")
    optimizer = nn.SGD(layer, 1)
    optimizer.step([ONES])
    nn.set_trainable(layer.b)
    with pytest.raises(TypeError, match='weight "b": it has type f16'):
        optimizer.step([ONES, ONES])
    assert places(layer) == [-1, 0]


def test_weights_may_be_replaced_added_and_renamed():
    layer = Pair()
    optimizer = nn.SGD(layer, 1, momentum=0.5)
    learn(optimizer, layer)
    old, layer.b = layer.b, nn.parameter(0 * ONES)
    learn(optimizer, layer)
    layer.more.append(Pair("b"))
    learn(optimizer, layer)
    assert (places(layer), old[0].item()) == ([-4.25, -2.5, -1, 0], -1)
    nn.set_trainable(layer.more[0].b)
    layer.a, layer.b = layer.b, layer.a
    learn(optimizer, layer)
    assert places(layer) == [-4.25, -6.125, -2.5, -1]


def test_momentum_may_start_later_in_a_replay_too():
    layer = Pair("b")
    optimizer = nn.SGD(layer, 1)
    recording = nn.Recording(lambda: learn(optimizer, layer))
    optimizer.momentum = 0.5
    recording()
    recording()
    assert places(layer) == [-3.5, 0]


SHAPES = [
    (),
    (0,),
    (3,),
    (4,),
    (1024,),
    (1025,),
    (7, 300),
    (2, 2048),
    (5, 1),
    (260, 4),
    (33,),
    (8,),
]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("replays", [False, True])
def test_many_weights_step_together(rng, dtype, replays):
    starts = [rng.standard_normal(shape).astype(dtype) for shape in 3 * SHAPES]
    weights = [vkern.asarray(each) for each in starts]
    weights[6] = vkern.asarray(starts[6].T.copy()).T
    for each in weights:
        nn.set_trainable(each)
    gradients = [vkern.zeros(each.shape, dtype=dtype) for each in weights]
    gradients[4] = vkern.zeros(1025, dtype=dtype)[1:]
    optimizer, history, step = nn.Adam(weights, 1), [], None
    for _ in range(4):
        history.append([rng.standard_normal(each.shape).astype(dtype) for each in starts])
        for gradient, drawn in zip(gradients, history[-1], strict=True):
            gradient[...] = drawn
        if step:
            step()
        elif replays:
            step = nn.Recording(lambda: optimizer.step(gradients))
        else:
            optimizer.step(gradients)
    for weight, start, drawn in zip(weights, starts, zip(*history, strict=True), strict=True):
        wanted = start + adam([each.astype(np.float64) for each in drawn])
        np.testing.assert_allclose(np.asarray(weight), wanted, 0, 64 * np.finfo(dtype).eps)


def test_a_gradient_that_is_an_earlier_weight_is_the_one_that_has_moved():
    weights = [nn.parameter(np.full(3000, i + 1, np.float32)) for i in range(12)]
    nn.SGD(weights, 1).step([vkern.zeros(3000, dtype="float32"), *weights[:-1]])
    assert [np.unique(each).item() for each in map(np.asarray, weights)] == [
        i // 2 + 1 for i in range(12)
    ]


def test_a_fault_in_one_gradient_spoils_one_of_many_weights():
    weights = [nn.parameter(ONES) for _ in range(12)]
    gradients = [vkern.asarray(ONES) for _ in weights]
    gradients[5] = gradients[5][vkern.asarray([0, 1, 2, 4])]
    nn.SGD(weights, 1).step(gradients)
    assert [each.tolist() for each in weights[:5] + weights[6:]] == [[0] * 4] * 11
    with pytest.raises(IndexError):
        weights[5].tolist()


def test_moments_that_start_while_recording_go_on():
    layer = Pair()
    optimizer = nn.SGD(layer, 1, momentum=0.5)
    layer.b = nn.parameter(0 * ONES)
    recording = nn.Recording(lambda: learn(optimizer, layer))
    recording()
    assert places(layer) == [-2.5, -2.5]


def test_each_weight_counts_its_own_steps(tmp_path):
    layers = Pair(), Pair()
    optimizer, resumed = (nn.Adam(layer, 1) for layer in layers)
    for _ in range(100):
        optimizer.step([ONES, None])
    optimizer.step([None, ONES])
    optimizer.lr = 1
    optimizer.save(tmp_path / "adam")
    resumed.load(tmp_path / "adam")
    for each, g in itertools.product((optimizer, resumed), (2, -1)):
        each.step([None, g * ONES])
    assert places(layers[0])[1] == pytest.approx(adam([1, 2, -1]), 1e-5)
    assert places(layers[1])[1] == pytest.approx(adam([1, 2, -1]) + 1, 1e-5)
    assert resumed.steps == 103


def test_a_checkpoint_knows_of_frozen_weights(tmp_path):
    layers = Pair("b"), Pair("a")
    optimizer, resumed = (nn.Adam(layer, 1) for layer in layers)
    optimizer.step([3 * ONES])
    optimizer.save(tmp_path / "adam")
    resumed.step([5 * ONES])
    resumed.load(tmp_path / "adam")
    nn.set_trainable(layers[1].a)
    learn(resumed, layers[1])
    assert places(layers[1]) == pytest.approx([adam([3, 1]) + 1, -2], 1e-5)


def save_bare(path, names, moments, steps=50):
    """As 0.1.0 did."""
    tensors = {f"{name}.{moment}": ONES / 4 for name in names for moment in moments}
    safetensors.numpy.save_file({**tensors, "steps": np.array(steps)}, path)


def test_a_bare_checkpoint_resumes_with_its_one_count(tmp_path):
    save_bare(tmp_path / "adam", "a", ("first", "second"))
    with pytest.raises(ValueError, match=r'"b\.first": it is not in the file'):
        nn.Adam(Pair()).load(tmp_path / "adam")
    layer = Pair("b")
    optimizer = nn.Adam(layer, 1)
    nn.set_trainable(layer.b)
    optimizer.load(tmp_path / "adam")
    learn(optimizer, layer, 2)
    assert places(layer) == pytest.approx([adam([1, 1], 0.25, 0.25, 50), -2], 1e-5)
    assert optimizer.steps == 52


KINDS = [
    (nn.SGD, {}, ()),
    (nn.SGD, {"momentum": 0.5}, ("first",)),
    (nn.Adam, {}, ("first", "second")),
    (nn.AdaGrad, {}, ("second",)),
    (nn.RMSprop, {}, ("second",)),
    (nn.RMSprop, {"momentum": 0.5}, ("first", "second")),
]


def stepped(kind, settings):
    optimizer = kind(Pair(), 1, **settings)
    optimizer.step([ONES, ONES])
    return optimizer


def assert_refused(optimizer, path, message):
    def state():
        return optimizer.steps, {name: x.tolist() for name, x in optimizer.state().items()}

    before = state()
    with pytest.raises(ValueError, match=message):
        optimizer.load(path)
    assert state() == before


@pytest.mark.parametrize(("kind", "settings", "moments"), KINDS)
def test_the_files_of_others_are_refused(tmp_path, kind, settings, moments):
    path = tmp_path / "file"
    for other, other_settings, other_moments in KINDS:
        stepped(other, other_settings).save(path)
        if other is kind:
            stepped(kind, settings).load(path)
        else:
            message = f"checkpoint of {other.__name__}, and this optimizer is {kind.__name__}"
            assert_refused(stepped(kind, settings), path, message)
        save_bare(path, "ab", other_moments)
        if other_moments == moments or (kind is nn.SGD and other_moments == ("first",)):
            stepped(kind, settings).load(path)
        else:
            assert_refused(stepped(kind, settings), path, "it is a checkpoint of")
    for more in ({}, {"steps": np.array(3)}):
        nn.save(path, {**Pair().weights(), **more})
        assert_refused(stepped(kind, settings), path, "no optimizer's checkpoint")
    kind([nn.parameter(ONES)], 1, **settings).save(path)
    assert_refused(stepped(kind, settings), path, 'weight "a": the checkpoint does not know it')
    save_bare(path, "ab", moments, steps=-1)
    assert_refused(stepped(kind, settings), path, "negative")


def test_a_layer_refuses_the_file_of_a_larger_one(tmp_path):
    path, small = tmp_path / "file", nn.Sequence(nn.Dense(2, 2, weight_init=nn.Constant(7)))
    large = nn.Sequence(nn.Dense(2, 2, weight_init=nn.Constant(1)), nn.Dense(2, 2))
    large.save(path)
    with pytest.raises(ValueError, match=r'further weight "1\.weight"'):
        small.load(path)
    assert small.layers[0].weight[0, 0].item() == 7
    nn.restore(path, small.weights())
    assert small.layers[0].weight[0, 0].item() == 1
    small.save(path)
    with pytest.raises(ValueError, match=r'further weight "0\.bias"'):
        nn.Sequence(nn.Dense(2, 2, bias=False)).load(path)
    optimizer = nn.Adam(small)
    others = {"steps": 3, "loss": ONES, "0.num_batches_tracked": 3, **optimizer.state()}
    nn.save(path, {**small.weights(), **others})
    small.load(path)
    optimizer.load(path)


@pytest.mark.parametrize("kind", [nn.Adam, nn.AdaGrad, nn.RMSprop])
def test_a_gradient_whose_square_overflows_moves_its_weight(kind):
    """These optimizers take no notice of the gradients' scale."""
    moved = []
    for scale in 1, 2.0**100:
        weight = vkern.zeros(4, "float32")
        optimizer = kind([weight], 1)
        for share in 1, 0.5, 0, 1:
            optimizer.step([np.float32([3, -1000, 1, 7]) * np.float32(share * scale)])
        moved.append(weight.tolist())
    assert np.abs(moved[0]).min() > 1
    np.testing.assert_allclose(moved[1], moved[0], rtol=1e-5)
