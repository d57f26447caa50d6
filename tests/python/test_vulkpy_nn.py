"""The networks of vkern.vulkpy: against float64 NumPy, and without vulkpy's faults."""

import importlib
import itertools

import numpy as np
import pytest
from scipy import special

import vkern.vulkpy as vk
from vkern.vulkpy import nn

pytestmark = pytest.mark.arrays

SUBMODULES = "core initializers layers losses models optimizers parameters regularizers"
SHAPE = (6, 4)  # Most tests use this one, since each new shape may cost pipelines.
LOSSES = {
    "CrossEntropyLoss": lambda x, y: -y * np.log(x + 1e-8),
    "SoftmaxCrossEntropyLoss": lambda x, y: -y * special.log_softmax(x, axis=1),
    "MSELoss": lambda x, y: (x - y) ** 2,
    "HuberLoss": lambda x, y: special.huber(1, x - y),
}


@pytest.fixture
def parameter(handle, array):
    def make(value, **options):
        return nn.Parameter(handle, np.shape(value), initializer=lambda *_: array(value), **options)

    return make


def assert_holds(actual, expected):
    assert type(actual) is vk.Array
    assert (actual.shape, actual.array.dtype) == (np.shape(expected), np.float32)
    np.testing.assert_allclose(actual.array, expected, rtol=2e-5, atol=2e-6)


def slope(function, x):
    """Of the sum of the function's elements, by central differences."""
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([np.sum(function(x + h) - function(x - h)) / 2e-6 for h in steps], x.shape)


def test_the_submodules_have_their_names():
    for name in SUBMODULES.split():
        module = importlib.import_module(f"vkern.vulkpy.nn.{name}")
        assert module is getattr(vk.nn, name)
        for each in set(module.__all__) - {"Initializer", "ReduceLoss"}:
            assert getattr(module, each) is getattr(nn, each)


def test_initializers(handle):
    assert_holds(nn.Constant(1.5)(handle, SHAPE), np.full(SHAPE, 1.5))
    normal = vk.random.Xoshiro128pp(handle, seed=3).normal(shape=SHAPE)
    assert_holds(nn.HeNormal(handle, 8, seed=3)(handle, SHAPE), np.array(normal) / 2)
    layer = nn.Dense(handle, 50, 40)
    assert np.std(layer.w.value.array) == pytest.approx(0.2, rel=0.15)
    assert_holds(layer.b.value, np.zeros(40))
    assert type(layer.w.opt_state) is nn.AdamState


@pytest.mark.parametrize(
    ("kind", "function", "shape"),
    [
        (nn.ReLU, lambda x: np.maximum(x, 0), SHAPE),
        (nn.Sigmoid, special.expit, SHAPE),
        (nn.Softmax, lambda x: special.softmax(x, axis=1), SHAPE),
        (nn.Softmax, lambda x: special.softmax(x, axis=1), (2, 4, 3)),
    ],
)
def test_activations(array, rng, kind, function, shape):
    x, dy = rng.normal(size=(2, *shape))
    x.flat[:2] = 100, -100
    layer, given = kind(), array(x)
    assert_holds(layer(given), function(x))
    assert layer._x is given
    given[...] = 0  # as a program may that reuses its arrays
    assert_holds(layer.backward(array(dy)), slope(lambda x: function(x) * dy, x))


@pytest.mark.parametrize("batch", [(6,), (2, 3)])
def test_dense_adds_to_its_gradients(handle, array, rng, batch):
    x, dy, w = (rng.normal(size=shape) for shape in [(*batch, 4), (*batch, 3), (3, 4)])
    layer = nn.Dense(handle, 4, 3, b_init=nn.Constant(0.5))
    layer.w.value[:] = w
    assert_holds(layer(array(x)), x @ w.T + 0.5)
    for count in (1, 2):
        assert_holds(layer.backward(array(dy)), dy @ w)
        assert_holds(layer.w.grad, count * slope(lambda w: x @ w.T * dy, w))
        assert_holds(layer.b.grad, count * dy.reshape(-1, 3).sum(axis=0))
    layer.zero_grad()
    assert not layer.w.grad.array.any()
    assert not layer.b.grad.array.any()


@pytest.mark.parametrize(
    ("name", "reduce", "shape"),
    [*itertools.product(LOSSES, ["mean", "sum"], [SHAPE]), ("MSELoss", "mean", (2, 4, 3))],
)
def test_losses(array, rng, name, reduce, shape):
    x, y = rng.uniform(0.1, 4, shape), rng.uniform(0, 1, shape)

    def expected(x):
        return getattr(np, reduce)(LOSSES[name](x, y).sum(axis=1), axis=0)

    loss = getattr(nn, name)(reduce=reduce)
    value = loss(array(x), array(y))
    assert_holds(value, expected(x))
    value /= 2
    for _ in range(2):
        assert_holds(loss.grad(), slope(expected, x))


def test_losses_at_the_extremes(array):
    wrong, target = np.tile([0.0, 1, 0, 0], (6, 1)), array(np.tile([1.0, 0, 0, 0], (6, 1)))
    assert_holds(nn.CrossEntropyLoss()(array(wrong), target), -np.log(1e-8))
    assert_holds(nn.SoftmaxCrossEntropyLoss()(array(200 * wrong), target), 200)
    loss = nn.CrossEntropyLoss()
    loss(target, target)
    assert_holds(loss.grad(), np.array(target) / -6)


def test_a_mix_of_losses(array, rng):
    x, y = rng.normal(size=SHAPE), rng.normal(size=4)

    def expected(x):
        return 0.25 * LOSSES["MSELoss"](x, y).sum() / 6 + 2 * LOSSES["HuberLoss"](x, y).sum()

    mix = nn.losses.MixLoss(iter([(0.25, nn.MSELoss()), (np.float64(2), nn.HuberLoss("sum"))]))
    assert_holds(mix(array(x), array(y)), expected(x))
    assert_holds(mix.grad(), slope(expected, x))


@pytest.mark.parametrize(
    ("penalty", "l1", "l2"), [(nn.Lasso(), 1, 0), (nn.Ridge(0.5), 0, 0.5), (nn.Elastic(2, 3), 2, 3)]
)
def test_regularizers_act_once_in_each_update(array, parameter, rng, penalty, l1, l2):
    w = rng.normal(size=SHAPE)
    w[0, 0] = 0
    weight = parameter(w, opt=nn.SGD(0.01), regularizer=penalty)
    assert_holds(weight.regular_loss(), [l1 * np.abs(w).sum() + l2 * (w**2).sum()])
    weight.regular_grad()
    weight.zero_grad()
    for by_hand in (False, True, False):
        weight.grad[:] = 1
        if by_hand:
            weight.regular_grad()
        weight.update()
        w = w - 0.01 * (1 + l1 * np.sign(w) + 2 * l2 * w)
        assert_holds(weight.value, w)


def test_a_frozen_parameter(array, parameter):
    frozen = parameter([1, 2], trainable=False, regularizer=nn.Ridge())
    frozen.zero_grad()
    frozen.add_grad(array([1, 1]))
    frozen.update()
    assert (frozen.is_trainable(), frozen.grad, frozen.opt_state) == (False, None, None)
    assert_holds(frozen.value, [1, 2])
    assert_holds(parameter([1, 2]).regular_loss(), [0])


def test_adam_follows_its_settings_and_its_state(handle, array, rng):
    opt = nn.Adam(handle, eps=0.01)
    state = opt.init_state(iter(SHAPE))
    m, v, beta1t, beta2t, steps = 0, 0, 1, 1, []
    view = state.m.array
    for step, g in enumerate(rng.normal(size=(5, *SHAPE))):
        if step == 2:
            opt.lr, opt.beta1, opt.beta2 = 0.5, 0.5, 0.75
        if step == 3:
            view[...], state.v, state.beta1t = 1, array(np.full(SHAPE, 2)), 0.25
            m, v, beta1t = 1, 2, 0.25
        m, v = opt.beta1 * m + (1 - opt.beta1) * g, opt.beta2 * v + (1 - opt.beta2) * g**2
        beta1t, beta2t = beta1t * opt.beta1, beta2t * opt.beta2
        expected = -opt.lr * m / (1 - beta1t) / (np.sqrt(v / (1 - beta2t)) + 0.01)
        steps.append((state.grad2diff(array(g)), expected))
        np.testing.assert_allclose(view, m, atol=1e-6)
        assert_holds(state.v, v)
        assert (state.beta1t, state.beta2t) == (beta1t, beta2t)
    for diff, expected in steps:
        assert_holds(diff, expected)


def test_adagrad_and_sgd_follow_their_rates(handle, array, rng):
    adagrad, sgd, h = nn.AdaGrad(handle, tau=0.5, eps=0.1), nn.SGD(1), 0.5
    adaptive, plain = adagrad.init_state(SHAPE), sgd.init_state(SHAPE)
    for lr in (0.01, 0.3, 0):
        adagrad.lr = sgd.lr = lr
        g = rng.normal(size=SHAPE)
        h = h + g**2
        assert_holds(adaptive.grad2diff(array(g)), -lr * g / (np.sqrt(h) + 0.1))
        assert_holds(adaptive.h, h)
        assert_holds(plain.grad2diff(array(g)), -lr * g)


@pytest.mark.parametrize(
    "make",
    [lambda _: nn.SGD(0.5), lambda gpu: nn.Adam(gpu, lr=0.05), lambda gpu: nn.AdaGrad(gpu, lr=0.3)],
    ids=["SGD", "Adam", "AdaGrad"],
)
def test_a_network_learns_what_no_line_separates(handle, array, rng, make):
    points = rng.choice([-1, 1], (64, 2)) + rng.normal(0, 0.2, (64, 2))
    labels = (points[:, 0] * points[:, 1] > 0).astype(np.uint32)
    opt = make(handle)

    def dense(inputs, outputs):
        start = nn.HeNormal(handle, inputs, seed=inputs)
        return nn.Dense(handle, inputs, outputs, w_init=start, w_opt=opt, b_opt=opt)

    net = nn.Sequence([dense(2, 16), nn.ReLU(), dense(16, 2), nn.Softmax()], nn.CrossEntropyLoss())
    x, y = array(points), vk.U32Array(handle, data=labels).to_onehot(2)
    losses = [net.train(x, y)[1] for _ in range(40)]
    assert losses[-1].array < 0.05 < 0.4 < losses[0].array
    assert (np.argmax(net.predict(x), axis=1) == labels).all()
    prediction, loss = net.predict(x, y)
    assert_holds(loss, -np.log(prediction.array[np.arange(64), labels]).mean())


def test_a_programs_own_classes(handle, array, rng):
    class Signs(nn.Optimizer, nn.OptimizerState):
        def init_state(self, shape):
            return self

        def grad2diff(self, grad):
            return -0.125 * grad.sign()

    class Pull(nn.Regularizer):
        def grad(self, param):
            return 0.5 * param

    class Scale(nn.Module):
        def __init__(self):
            self.factor = nn.parameters.Parameter(
                handle, [4], True, Signs(), nn.Constant(2), Pull()
            )

        def forward(self, x):
            return x * self.factor.value

        def backward(self, dy):
            self.factor.add_grad((dy * self._x).sum(axis=0))
            return dy * self.factor.value

        def update(self):
            self.factor.update()

    class Distance(nn.losses.ReduceLoss):
        def forward(self, x, y):
            return (x - y).abs().sum(axis=1)

        def backward(self):
            return (self._x - self._y).sign()

    x, y = rng.normal(size=(2, *SHAPE))
    layer = Scale()
    prediction, loss = nn.Sequence([layer], Distance()).train(array(x), array(y))
    assert_holds(prediction, 2 * x)
    assert_holds(loss, np.abs(2 * x - y).sum() / 6)
    gradient = (np.sign(2 * x - y) * x).mean(axis=0)
    assert_holds(layer.factor.grad, gradient)
    assert_holds(layer.factor.value, 2 - 0.125 * np.sign(gradient + 1))


def test_refusals(handle, array):
    x = array(np.ones(SHAPE))
    for error, message, call in [
        (ValueError, r"batch axis .* \(2,\)", lambda: nn.ReLU()(array([1, 2]))),
        (ValueError, r"\(6, 4\)", lambda: nn.Dense(handle, 3, 2, w_init=vk.zeros)(x)),
        (ValueError, "broadcast", lambda: nn.MSELoss()(x, array(np.ones(6)))),
        (ValueError, "shape", lambda: nn.Adam(handle).init_state([3]).grad2diff(x)),
        (ValueError, "reduce is 'max'", lambda: nn.MSELoss("max")),
        (ValueError, "at least one", lambda: nn.losses.MixLoss([])),
        (ValueError, "input_dim is 0", lambda: nn.HeNormal(handle, 0)),
        (TypeError, "must be an Array", lambda: nn.MSELoss()(x, np.ones(SHAPE))),
        (TypeError, "must be an Array", lambda: nn.Sigmoid()(np.ones(SHAPE))),
    ]:
        with pytest.raises(error, match=message):
            call()
