"""A replay gives what the step would have given, or is refused with the cause."""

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
    with pytest.raises(ValueError, match=rf"^{name}.* is no longer the array.*total \+= x"):
        nn.Recording(steps_that_rebind(start)[name], X)
    assert nn.Recording(lambda x: x + 1, X)(X * 2).tolist() == [3, 5]


def test_the_library_refuses_it_where_python_cannot_see_it():
    class Hidden:
        total = vkern.zeros(2, "float32")

    def step(x):
        Hidden.total = Hidden.total + x

    with pytest.raises(ValueError, match="has read an earlier array and then released it"):
        nn.Recording(step, X)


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
    with pytest.raises(ValueError, match="host is no longer the array"):
        recording(X)


@dataclasses.dataclass
class Report:
    doubled: vkern.Array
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
