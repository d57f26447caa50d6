"""Clipping, groups, tied weights, mixed precision and loss scaling."""

import copy
import pickle
import re

import numpy as np
import pytest
import safetensors.numpy

import vkern
from lacks import multiplies, skip_without_f64
from vkern import nn
from vkern.random import Generator

from .networks import assert_close, drawn

pytestmark = pytest.mark.arrays


def host_of(x):
    return np.asarray(x).astype(np.float64)


def norm_of(hosts):
    return np.sqrt(sum(np.sum(np.longdouble(x) ** 2) for x in hosts)).astype(np.float64)


class Adam:
    """In float64. A step takes a gradient, and that weight's settings, for each weight."""

    def __init__(self, weights):
        self.weights = [host_of(w) for w in weights]
        self.moments = [[0, 0, 0] for _ in weights]

    def step(self, gradients, settings, max_norm=np.inf):
        factor = min(max_norm / (norm_of(g for g in gradients if g is not None) + 1e-6), 1)
        for w, g, own, (lr, decay) in zip(
            self.weights, gradients, self.moments, settings, strict=True
        ):
            if g is None:
                continue
            clipped = factor * g
            own[:] = 0.9 * own[0] + 0.1 * clipped, 0.999 * own[1] + 0.001 * clipped**2, own[2] + 1
            root = np.sqrt(own[1] / (1 - 0.999 ** own[2]))
            w[...] = w * (1 - lr * decay) - lr * own[0] / (1 - 0.9 ** own[2]) / (root + 1e-3)

    def check(self, weights):
        for found, wanted in zip(weights, self.weights, strict=True):
            assert_close(found, wanted, found.dtype.name, 16, 1)


def weights_of(rng, count, dtype="float32"):
    return [nn.parameter(rng.normal(size=(3, 1 + i)), dtype) for i in range(count)]


def gradients_for(rng, weights):
    return [np.float64(np.float32(rng.normal(size=w.shape))) for w in weights]


@pytest.mark.parametrize(
    ("dtype", "size"),
    [("float32", 1), ("float32", 1e30), ("float32", 1e-30), ("float16", 6e4), ("float64", 1e200)],
)
def test_clip_by_norm(rng, dtype, size):
    shapes = (), (0, 3), (70, 3), (40_003,), (8, 8)
    whole = [vkern.asarray(rng.uniform(-size, size, shape), dtype) for shape in shapes]
    gradients = [*whole[:2], whole[2].T, whole[3][1:], whole[4]]
    hosts = list(map(host_of, gradients))
    clipped, norm = nn.clip_by_norm(gradients, 2.5)
    assert norm.item() == pytest.approx(norm_of(hosts), rel=1e-14 if size > 1e99 else 4e-7, abs=0)
    factor = min(2.5 / (norm_of(hosts) + 1e-6), 1)
    for found, host in zip(clipped, hosts, strict=True):
        assert_close(found, host * factor, dtype, scale=max(size * factor, 0.1 * (size == 6e4)))


def test_clip_by_norm_keeps_the_container_and_shows_what_is_not_finite():
    clipped, norm = nn.clip_by_norm({"a": vkern.asarray(np.float32([3, 4]))}, 10)
    assert (clipped["a"].tolist(), norm.item()) == ([3, 4], 5)
    for odd in np.inf, np.nan:
        assert str(nn.clip_by_norm(vkern.asarray(np.float32([1, odd])), 1)[1].item()) == str(odd)
    assert nn.clip_by_norm([vkern.zeros(0, "float32")], 1)[1].item() == 0


@pytest.mark.parametrize(("count", "dtype"), [(3, "float32"), (11, "float32"), (2, "float64")])
def test_replays_follow_clipping_and_groups(rng, count, dtype):
    weights = weights_of(rng, count, dtype)
    optimizer, wanted = nn.Adam(weights, 0.1, epsilon=1e-3, weight_decay=0.5), Adam(weights)
    plain, slow = (
        optimizer.add_group(weights[:1], weight_decay=0),
        optimizer.add_group([weights[1]]),
    )
    gradients = gradients_for(rng, weights)
    step = nn.Recording(lambda *g: optimizer.step(g), *(g.astype(dtype) for g in gradients))
    wanted.step(gradients, [(0.1, 0)] + [(0.1, 0.5)] * (count - 1))
    for lr, own_lr, max_norm in (0.2, 0.01, 1), (0.3, 0.02, 0.01), (0.1, None, 100), (0.1, 0, 0):
        optimizer.lr, slow.lr, optimizer.max_norm = lr, own_lr, max_norm
        gradients = gradients_for(rng, weights)
        step(*gradients)
        wanted.step(
            gradients, [(lr, 0), (slow.lr, 0.5)] + [(lr, 0.5)] * (count - 2), max_norm or np.inf
        )
        assert (plain.lr, slow.lr) == (lr, lr if own_lr is None else own_lr)
        if max_norm:
            assert optimizer.gradient_norm.item() == pytest.approx(norm_of(gradients), 1e-6)
    wanted.check(weights)


def test_clipping_takes_weights_of_both_types_and_leaves_out_frozen_ones():
    skip_without_f64()
    weights = [nn.parameter([0.0], dtype) for dtype in ("float32", "float64", "float32")]
    optimizer = nn.SGD(weights, 1, max_norm=1)
    nn.set_trainable(weights[2], False)
    optimizer.step([[3.0], [4.0], [100.0]])
    assert [w.item() for w in weights] == pytest.approx([-0.6, -0.8, 0])


def test_a_group_has_its_own_momentum_and_keeps_a_replaced_weight():
    layer = nn.Layer()
    layer.a, layer.b = (nn.parameter([0], "float32") for _ in "ab")
    optimizer = nn.SGD(layer, 1)
    optimizer.add_group([layer.b], lr=10, momentum=0.5)
    layer.b = nn.parameter([100], "float32")
    for _ in range(2):
        optimizer.step([[1], [1]])
    assert (layer.a.item(), layer.b.item(), list(optimizer.state())) == (-2, 75, ["b.first"])


@pytest.mark.parametrize("replays", [False, True])
@pytest.mark.parametrize("count", [2, 10])
def test_loss_scaling_skips_whole_steps(rng, count, replays):
    weights = weights_of(rng, count)
    optimizer, wanted = (
        nn.Adam(weights, 0.1, epsilon=1e-3, weight_decay=0.5, max_norm=3),
        Adam(weights),
    )
    optimizer.scale_loss(1024, growth_interval=2)

    def learn(*slopes):
        with nn.Tape() as tape:
            loss = sum(vkern.sum(w * slope) for w, slope in zip(weights, slopes, strict=True))
        optimizer.minimize(tape, loss)
        return optimizer.loss_scale

    step, scales = None, []
    for odd in np.inf, 0, np.nan, 1e37, 0, 0, 0:
        slopes = gradients_for(rng, weights)
        slopes[-1][-1, -1] = odd
        before = [x.tolist() for x in (*weights, *optimizer.state().values())]
        given = [vkern.asarray(x, "float32") for x in slopes]
        if replays and not step:
            step = nn.Recording(learn, *given)
            scales.append(step.result.item())
        else:
            scales.append((step or learn)(*given).item())
        if odd:
            assert [x.tolist() for x in (*weights, *optimizer.state().values())] == before
        else:
            wanted.step(slopes, [(0.1, 0.5)] * count, 3)
            assert optimizer.gradient_norm.item() == pytest.approx(norm_of(slopes), 1e-6)
    assert scales == [512, 512, 256, 128, 128, 256, 256]
    assert (optimizer.skipped_steps.item(), optimizer.steps) == (3, 7)
    wanted.check(weights)


def test_a_weight_counts_only_the_skipped_steps_that_it_was_in(rng):
    weights = weights_of(rng, 2)
    optimizer, wanted = nn.Adam(weights, 0.1, epsilon=1e-3), Adam(weights)
    optimizer.scale_loss(1, backoff=1)
    gradients = gradients_for(rng, weights)
    for given in [None, gradients[1]], [np.nan * gradients[0], None], gradients, gradients:
        optimizer.step(given)
        if given[1] is not None:
            wanted.step(given, [(0.1, 0)] * 2)
    wanted.check(weights)


def test_a_step_takes_gradients_that_have_the_scale_as_their_seed():
    w = nn.parameter([1, 2], "float32")
    optimizer = nn.SGD([w], 1)
    optimizer.scale_loss()
    with nn.Tape() as tape:
        loss = vkern.sum(w * w)
    optimizer.step(tape.gradient(loss, optimizer.parameters, seed=optimizer.loss_scale))
    assert w.tolist() == [-1, -2]


def test_a_checkpoint_resumes_groups_and_loss_scaling_bit_for_bit(rng, tmp_path):
    first = weights_of(rng, 2)
    steps = [gradients_for(rng, first) for _ in range(6)]
    steps[1][0][0, 0] = np.inf
    optimizer = nn.Adam(first, 0.1)
    optimizer.scale_loss(8, growth_interval=3)
    optimizer.add_group(first[1:], lr=1 / 3, beta1=0)
    for gradients in steps[:3]:
        optimizer.step(gradients)
    optimizer.save(tmp_path / "state")
    second = [nn.parameter(w) for w in first]
    resumed = nn.Adam(second, 0.1)
    resumed.scale_loss(growth_interval=3)
    resumed.load(tmp_path / "state")
    assert [(each.lr, each.beta1, each.beta2) for each in resumed.groups] == [(1 / 3, 0, 0.999)]
    for gradients in steps[3:]:
        optimizer.step(gradients)
        resumed.step(gradients)
    assert [w.tolist() for w in second] == [w.tolist() for w in first]
    assert (resumed.loss_scale.item(), resumed.skipped_steps.item()) == (8, 1)

    plain = nn.Adam(second)
    plain.load(tmp_path / "state")
    assert plain.loss_scale.item() == 1
    nn.Adam(second).save(tmp_path / "plain")
    resumed.load(tmp_path / "plain")
    assert (resumed.loss_scale.item(), len(resumed.groups)) == (8, 1)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("loss_scale", np.array(0, np.float32), "scale of the loss is 0"),
        ("groups", np.zeros((1, 3)), "rows of 7 settings"),
        ("groups", np.full((1, 7), 2.0), "momentum is 2"),
        ("groups", np.zeros((0, 7)), 'its group is "0"'),
    ],
)
def test_a_damaged_checkpoint_changes_nothing(rng, tmp_path, name, value, message):
    weights, path = weights_of(rng, 1), tmp_path / "state"
    optimizer = nn.Adam(weights)
    optimizer.scale_loss(4)
    group = optimizer.add_group(weights, lr=3)
    optimizer.save(path)
    with safetensors.safe_open(path, "np") as stored:
        metadata = stored.metadata()
    safetensors.numpy.save_file(safetensors.numpy.load_file(path) | {name: value}, path, metadata)
    optimizer.scale_loss(2)
    group.lr = 5
    with pytest.raises(ValueError, match=message):
        optimizer.load(path)
    assert (optimizer.loss_scale.item(), group.lr) == (2, 5)


def test_a_replay_goes_on_from_a_checkpoint(rng, tmp_path):
    weights = weights_of(rng, 1)
    optimizer, wanted = nn.Adam(weights, 0.1, epsilon=1e-3), Adam(weights)
    optimizer.scale_loss(1, backoff=1)
    (gradient,) = gradients_for(rng, weights)
    step = nn.Recording(lambda g: optimizer.step([g]), np.float32(gradient))
    optimizer.save(tmp_path / "state")
    step(gradient * np.nan)
    optimizer.load(tmp_path / "state")
    step(gradient * np.nan)
    step(-gradient)
    for sign in 1, -1:
        wanted.step([sign * gradient], [(0.1, 0)])
    wanted.check(weights)
    assert optimizer.skipped_steps.item() == 1


def test_a_replay_refuses_loss_scaling_that_began_later(rng):
    weights = weights_of(rng, 1)
    optimizer = nn.SGD(weights, 1)
    step = nn.Recording(lambda: optimizer.step(weights))
    with pytest.raises(ValueError, match="set them between replays"):
        nn.Recording(optimizer.scale_loss)
    optimizer.scale_loss()
    with pytest.raises(ValueError, match="record the step again"):
        step()


class Tied(nn.Layer):
    def __init__(self):
        draw = Generator(seed=3)
        self.head = nn.Dense(4, 5, bias=False, generator=draw)
        self.words = nn.Embedding(5, 4, generator=draw)
        self.head.weight = self.words.weight

    def forward(self, tokens):
        return self.head(self.words(tokens))


def loaded(layer, folder):
    layer.save(folder / "weights")
    twin = Tied()
    twin.words.weight[...] = 0
    twin.load(folder / "weights")
    return twin


@pytest.mark.parametrize("way", ["itself", "deepcopy", "pickle", "file"])
def test_a_tied_weight_moves_once_by_both_gradients(tmp_path, way):
    original = Tied()
    layer = {
        "itself": lambda x: x,
        "deepcopy": copy.deepcopy,
        "pickle": lambda x: pickle.loads(pickle.dumps(x)),
        "file": lambda x: loaded(x, tmp_path),
    }[way](original)
    w, tokens = host_of(original.words.weight), [1, 1, 3]
    gradient = np.tile(w[tokens].sum(0), (5, 1))
    np.add.at(gradient, tokens, w.sum(0))
    optimizer = nn.SGD(layer, 1, max_norm=1)
    with nn.Tape() as tape:
        loss = vkern.sum(layer(tokens))
    optimizer.minimize(tape, loss)
    moved = w - gradient / np.linalg.norm(gradient)
    assert layer.head.weight is layer.words.weight
    assert_close(layer(tokens), moved[tokens] @ moved.T, ulps=32)
    assert layer is original or np.array_equal(host_of(original.words.weight), w)


@pytest.mark.parametrize("name", ["words.weight", "head.weight"])
def test_a_file_needs_only_one_name_of_a_tied_weight(rng, tmp_path, name):
    layer, stored = Tied(), rng.random((5, 4), np.float32)
    safetensors.numpy.save_file({name: stored}, tmp_path / "one")
    layer.load(tmp_path / "one")
    np.testing.assert_array_equal(layer.head.weight, stored)
    layer.head.weight = nn.parameter(stored)
    with pytest.raises(ValueError, match="not in the file"):
        layer.load(tmp_path / "one")


def test_clip_by_norm_counts_a_tied_weight_once():
    tied, other = nn.parameter([1.0] * 4, "float32"), nn.parameter([1.0] * 4, "float32")
    with nn.Tape() as tape:
        loss = vkern.sum(tied + other)
    first, alike, second = tape.gradient(loss, [tied, other, tied])
    clipped, norm = nn.clip_by_norm([first, alike, second, first], 1)
    assert norm.item() == pytest.approx(8**0.5)
    np.testing.assert_allclose([each.tolist() for each in clipped], 8**-0.5, rtol=1e-5)
    later = tape.gradient(loss, [tied, tied])
    assert nn.clip_by_norm([first, second, *later], 1)[1].item() == pytest.approx(8**0.5)


def test_clip_by_norm_counts_tied_gradients_that_differ():
    tied = nn.parameter([[3.0], [4.0]], "float32")
    with nn.Tape() as tape:
        loss = vkern.sum(tied * tied) / 2
    a, b = tape.gradient(loss, [tied, tied])
    assert nn.clip_by_norm([a[0], b[1]], 1)[1].item() == pytest.approx(5)
    b *= 2
    assert nn.clip_by_norm([a, b], 1)[1].item() == pytest.approx(125**0.5)
    a *= 2
    assert nn.clip_by_norm([a, b], 1)[1].item() == pytest.approx(10)


def test_a_step_takes_one_gradient_for_a_tied_weight():
    layer = Tied()
    before, unique = host_of(layer.head.weight), layer.parameters(unique=True)
    assert list(unique) == ["head.weight"]
    optimizer, ones = nn.SGD(layer, 1), np.ones((5, 4))
    for gradients in {"head.weight": ones}, [ones], [ones, ones]:
        optimizer.step(gradients)
    assert_close(layer.words.weight, before - 3)


def test_pickled_layers_keep_their_settings_and_running_values(rng):
    net = nn.Sequence(nn.Conv2d(2, 4, 3, stride=2), nn.BatchNorm(4), nn.GroupNorm(2, 4))
    x = drawn(rng, (2, 2, 7, 7))[0]
    net(x, training=True)
    nn.set_trainable(net.layers[0].bias, False)
    twin = pickle.loads(pickle.dumps(net))
    assert (twin(x).tolist(), list(twin.parameters())) == (net(x).tolist(), list(net.parameters()))


class Block(nn.Layer):
    def __init__(self):
        draw = Generator(seed=5)
        self.project = nn.Sequence(nn.LayerNorm(8), nn.Dense(8, 8, generator=draw), nn.RMSNorm(8))
        self.mix = nn.Dense(8, 8, activation="gelu", generator=draw)
        self.image = nn.Conv2d(1, 1, 3, padding=1, generator=draw)

    def forward(self, x):
        mask = np.triu(np.full((8, 8), -1e9, np.float32))
        shares = nn.softmax(self.mix(self.project(x)), add=vkern.asarray(mask))
        return self.image((x + shares * (np.arange(8) > 0)[:, None])[None, None])


@pytest.mark.parametrize(("dtype", "error"), [("float16", 0.01), ("bfloat16", 0.08)])
def test_autocast_stays_near_float32(rng, dtype, error):
    net, x = Block(), drawn(rng, (8, 8))[0]
    found = []
    for each in None, dtype:
        with nn.Tape() as tape, nn.autocast(each):
            y = net(x)
            loss = nn.mse(y, x[None, None])
        assert y.dtype == (each or "float32")
        found.append(tape.gradient(loss, net.parameters()))
    for name, exact in found[0].items():
        assert found[1][name].dtype == "float32"
        assert norm_of([host_of(found[1][name] - exact)]) < error * norm_of([host_of(exact)]), name
    assert net(x).dtype == "float32"


def test_autocast_takes_products_to_float16_but_not_earlier_gradients(rng):
    w, host = drawn(rng, (4, 4), "float16")
    x = nn.parameter(rng.normal(size=(4, 4)), "float32")
    with nn.Tape() as tape:
        y = x @ x
    with nn.autocast("float16"):
        products = x @ x, w @ x, nn.dense(x, x), nn.conv2d(x[None, None], x[None, None], x[0, :1])
        gradient = tape.gradient(y, x, host)
    assert [each.dtype for each in products] == ["float16"] * 4
    assert_close(gradient, host @ host_of(x).T + host_of(x).T @ host)


def test_autocast_keeps_a_mask_from_the_host_finite():
    with nn.autocast("float16"):
        shares = nn.softmax(vkern.zeros(2, "float16"), add=[-1e9, -1e9])
    assert (shares.dtype, shares.tolist()) == ("float16", [0.5, 0.5])


def test_autocast_takes_attentions_mask_in_the_other_16_bits():
    q, v = vkern.zeros((2, 8), "bfloat16"), vkern.asarray([[1] * 8, [3] * 8], "bfloat16")
    with nn.autocast("float16"):
        y = nn.attention(q, q, v, mask=vkern.asarray([[0, -1e9], [-1e5, -1e5]], "bfloat16"))
    assert (y.dtype, y[:, 0].tolist()) == ("float16", [1, 2])


def test_a_step_takes_scaled_gradients_of_what_is_not_frozen():
    layer = nn.Dense(2, 1, weight_init=nn.Constant(1))
    optimizer = nn.SGD(layer, 1)
    optimizer.scale_loss()
    nn.set_trainable(layer.bias, False)
    with nn.Tape() as tape:
        loss = vkern.sum(layer([[1, 2]]))
    optimizer.step(tape.gradient(loss, layer.parameters(), seed=optimizer.loss_scale))
    assert (layer.weight.tolist(), layer.bias.tolist()) == ([[0, -1]], [0])


def test_loss_scaling_saves_gradients_that_float16_would_lose():
    moved = []
    for scales in False, True:
        layer = nn.Dense(2, 1, bias=False, weight_init=nn.Constant(0))
        optimizer = nn.SGD(layer, 1e9)
        if scales:
            optimizer.scale_loss()
        with nn.Tape() as tape, nn.autocast():
            loss = vkern.astype(layer([[1, 1]]), "float32") * 1e-9
        optimizer.minimize(tape, loss)
        moved.append(layer.weight[0, 0].item())
    assert moved == pytest.approx([0, -1], 1e-3)


def test_products_and_their_gradients_run_in_16_bits(python):
    if not multiplies(np.float16):
        pytest.skip("the device lacks f16")
    source = """
        import numpy, vkern
        from vkern import nn
        net = nn.Sequence(nn.LayerNorm(8), nn.Dense(8, 12, activation="gelu"), nn.Dense(12, 5))
        optimizer = nn.SGD(net, 1)
        with nn.Tape() as tape, nn.autocast():
            loss = nn.softmax_cross_entropy(net(numpy.ones((6, 8))), [0] * 6)
        optimizer.minimize(tape, loss)
    """
    assert set(re.findall(r"matmul (\w+) ", python(source, VKERN_LOG="select").stderr)) == {"f16"}


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("nn.clip_by_norm([w], 0)", ValueError, "max_norm is 0"),
        ("nn.clip_by_norm([], 1)", ValueError, "no gradients"),
        ("nn.clip_by_norm([w > 0], 1)", TypeError, "a gradient has type bool"),
        ("nn.SGD([w], 1, max_norm=-1)", ValueError, "max_norm is -1"),
        ("optimizer.step({})", KeyError, "no gradient for '0'"),
        ("nn.softmax_cross_entropy(w[None], [1.0])", ValueError, "labels must be integers"),
        ("optimizer.add_group([w * 2])", ValueError, "none of the optimizer's"),
        ("[optimizer.add_group([w]) for _ in 'ab']", ValueError, "in group 0 already"),
        ("optimizer.add_group([w], rate=1)", TypeError, "a group has no rate"),
        ("optimizer.add_group([w], lr=-1)", ValueError, "lr is -1"),
        ("optimizer.add_group([w], beta1=1)", ValueError, "below 1"),
        ("optimizer.scale_loss(0)", ValueError, "scale of the loss is 0"),
        ("optimizer.scale_loss(growth_interval=0)", ValueError, "growth_interval is 0"),
        ("nn.autocast('float32').__enter__()", TypeError, "f16 or bf16"),
        ("setattr(nn.Dense(2, 2), 'weight', w)", ValueError, "the layer's weight has shape"),
        ("setattr(nn.Dense(2, 2, bias=False), 'bias', w)", ValueError, "no weight named"),
    ],
)
def test_refusals(source, error, message):
    w = nn.parameter([1, 2], "float32")
    with pytest.raises(error, match=message):
        eval(source, {"nn": nn, "w": w, "optimizer": nn.Adam([w])})
