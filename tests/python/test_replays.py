"""A replay gives what the step would have given, or is refused with the cause."""

import copy
import dataclasses
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import vkern
from vkern import nn

pytestmark = pytest.mark.arrays

X = np.float32([1, 2])
total = None


def elsewhere(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def steps_that_rebind(start):
    global total
    total = enclosed = start
    state, pair = {"total": start}, [start, start + 1]

    def by_global(x):
        global total
        total = total + x

    def by_closure(x):
        nonlocal enclosed
        enclosed = enclosed + x

    def by_swapping(x):
        pair[1][...] = pair[0] + x
        pair.reverse()

    class Meter:
        def __init__(self):
            self.total = start

        def add(self, x):
            self.total = self.total + x

    return {
        "total": by_global,
        "enclosed": by_closure,
        "pair": by_swapping,
        "self.total": Meter().add,
        "state": lambda x: state.update(total=state["total"] + x),
    }


@pytest.mark.parametrize("name", ["total", "enclosed", "pair", "self.total", "state"])
def test_state_that_is_replaced_is_refused(name):
    start = vkern.zeros(2, "float32")  # It outlives the step.
    with pytest.raises(ValueError, match=rf"^{name}.* is no longer what.*total \+= x"):
        nn.Recording(steps_that_rebind(start)[name], X)
    assert nn.Recording(lambda x: x + 1, X)(X * 2).tolist() == [3, 5]


def test_a_refusal_that_is_kept_leaves_no_recording_open():
    start = vkern.zeros(2, "float32")
    with pytest.raises(ValueError, match="is no longer what") as kept:
        nn.Recording(steps_that_rebind(start)["enclosed"], X)
    assert kept.tb is not None
    assert (start + 1).tolist() == [1, 1]


def test_the_library_refuses_it_where_python_cannot_see_it():
    def totals():
        total = vkern.zeros(2, "float32")
        while True:
            total = total + (yield)

    hidden = totals()
    next(hidden)
    step = hidden.send
    with pytest.raises(ValueError, match="has read an earlier array and then released it"):
        nn.Recording(step, X)


class Meter:
    shared = None

    def __init__(self):
        self.count, self.mean, self.last, self.history = 0, None, None, [vkern.asarray(X)]
        self.cache = {}

    def from_zero(self, x):
        self.count += x

    def from_none(self, x):
        self.mean = x * 1 if self.mean is None else self.mean + x

    def from_nothing(self, x):
        if "sum" not in self.cache:
            self.cache["sum"] = vkern.zeros_like(x)
        self.cache["sum"] += x

    def in_its_class(self, x):
        Meter.shared = Meter.shared + x

    def by_appending(self, x):
        self.history.append(self.history[-1] + x)

    def by_popping(self, x):
        return self.history.pop() + x

    def only_keeps(self, x):
        self.last = self.cache["last"] = x * 2
        return self.last


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("from_zero", "self.count becomes an array only in the step"),
        ("from_none", "self.mean becomes an array"),
        ("from_nothing", r"self.cache\['sum'\] becomes an array"),
        ("in_its_class", "shared is no longer"),
        ("by_appending", r"self.history\[-1\] is no longer"),
        ("by_popping", r"self.history\[0\] is no longer"),
    ],
)
def test_other_ways_to_carry_state_are_refused(monkeypatch, method, message):
    monkeypatch.setattr(Meter, "shared", vkern.asarray(X))
    with pytest.raises(ValueError, match=message):
        nn.Recording(getattr(Meter(), method), X)
    assert nn.Recording(Meter().only_keeps, X)(X * 2).tolist() == [4, 8]


def test_the_hosts_state_is_not_begun_or_set_in_a_step():
    weight, draw = nn.parameter(X), vkern.random.Generator(seed=1)
    optimizer = nn.SGD([weight], 0.5)
    for step, message in [
        (lambda x: x + vkern.random.Generator(seed=3).uniform(2), "makes a generator from a seed"),
        (lambda x: copy.copy(draw), "state cannot be read while recording"),
        (lambda x: nn.Adam([weight]), "make it before the step"),
        (lambda x: setattr(optimizer, "lr", 0.25), "set them between replays"),
    ]:
        with pytest.raises(ValueError, match=message):
            nn.Recording(step, X)
    recording = nn.Recording(lambda x: optimizer.step([x]), X)
    optimizer = nn.SGD([weight], 0.25)
    with pytest.raises(ValueError, match="optimizer is no longer"):
        recording(X)


def test_a_step_may_freeze_weights_in_turn():
    def trained(wrap):
        weights = nn.parameter(X), nn.parameter(X * 2)
        optimizer = nn.SGD(weights, 0.125)

        def step():
            for moving in (0, 1):
                for i, weight in enumerate(weights):
                    nn.set_trainable(weight, i == moving)
                with nn.Tape() as tape:
                    loss = (weights[0] * weights[1]).sum()
                optimizer.minimize(tape, loss)

        again = wrap(step)
        for _ in range(3):
            again()
        return [weight.tolist() for weight in weights]

    assert trained(nn.Recording) == trained(lambda step: step() or step)


def test_state_changes_in_place():
    state = SimpleNamespace(total=vkern.zeros(2, "float32"), last=vkern.zeros(2))

    def step(x):
        state.total += x
        state.last = x * 2
        return state.total

    recording = nn.Recording(step, X)
    assert recording(X * 2) is state.total
    assert (state.total.tolist(), state.last.tolist()) == ([3, 6], [4, 8])
    state.total = state.total * 0
    with pytest.raises(ValueError, match=r"state\.total is no longer"):
        recording(X)


USES = {
    "operand": lambda x, host: x * host,
    "view": lambda x, host: x * host[::-1],
    "converted": lambda x, host: x * vkern.asarray(host, "float32"),
    "scalar": lambda x, host: x * host[1, ...],
    "in a list": lambda x, host: x * vkern.asarray([host, host]),
    "indices": lambda x, host: x[host],
    "labels": lambda x, host: nn.softmax_cross_entropy(vkern.stack([x, x * 2]), host),
    "assigned": lambda x, host: vkern.full(2, host, "float32") * x,
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_an_operand_of_numpy_must_stay_as_it_was(use):
    host = np.int16([0, 1])
    recording = nn.Recording(lambda x: use(x, host) + np.float32([0]), X)
    assert recording(X * 2).tolist() == (use(vkern.asarray(X * 2), host) + np.float32([0])).tolist()
    host[1] = 0
    with pytest.raises(ValueError, match="a NumPy array that the step uploaded has changed"):
        recording(X)
    host[1] = 1
    recording(X)
    host = host * 0
    with pytest.raises(ValueError, match="host is no longer what"):
        recording(X)


@dataclasses.dataclass(slots=True)
class Doubled:
    doubled: vkern.Array


@dataclasses.dataclass(slots=True)
class Report(Doubled):
    parts: dict
    owner: object


def test_each_replay_has_its_own_result():
    owner, batches = nn.Dense(2, 2), [X * i for i in range(4)]
    single = nn.Recording(lambda x: x.sum(), X)
    assert [float(y) for y in [single(x) for x in batches]] == [0, 3, 6, 9]
    nested = nn.Recording(lambda x: Report(x * 2, {"first": (x[0], 7)}, owner), X)
    reports = [nested(x) for x in batches]
    assert [each.doubled.tolist() for each in reports] == [[2 * i, 4 * i] for i in range(4)]
    assert [float(each.parts["first"][0]) for each in reports] == [0, 1, 2, 3]
    assert reports[0].owner is owner
    assert nested.result.doubled.tolist() == [6, 12]


THREADED = {
    "a result": lambda x, state: elsewhere(lambda: x * 2),
    "a value on the way": lambda x, state: elsewhere(lambda: state * 2) + x,
    "a write of the input": lambda x, state: elsewhere(lambda: state.__iadd__(x)) is None,
    "a write alone": lambda x, state: elsewhere(lambda: state.__iadd__(1)) is None,
}


@pytest.mark.parametrize("step", THREADED.values(), ids=THREADED)
def test_work_by_another_thread_is_refused(step):
    state = vkern.ones(2, "float32")
    with pytest.raises(ValueError, match="another thread has worked on the step's arrays"):
        nn.Recording(lambda x: step(x, state), X)


def test_another_thread_may_do_its_own_work_meanwhile():
    table = vkern.asarray(X)

    def step(x):
        assert elsewhere(lambda: float((table * 2).sum())) == 6
        return x * table

    assert nn.Recording(step, X)(X * 2).tolist() == [2, 8]
