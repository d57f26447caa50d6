"""A step whose work follows state on the host is refused, and one that only keeps some is not."""

import itertools
import random
import sys
import threading
import time
from types import MappingProxyType

import numpy as np
import pytest

import vkern
from vkern import nn

pytestmark = pytest.mark.arrays

X = np.float32([1, 2])


class Base:
    def inherited(self, x):
        self.t += 1
        return x * self.t


class Trainer(Base):
    def __init__(self):
        self.t, self.max, self.counts, self.state = 0, 0, [0], {"t": 0}
        self.times, self.numbers = [0.0], itertools.count(1)
        self.data, self.queue = np.float32([1, 2, 3, 4]), [X, X * 2]
        self.device_data, self.log = vkern.asarray(self.data), sys.stderr
        self.batches, self.turns = iter([X, X]), itertools.cycle([vkern.asarray(X)])
        self.rng, self.python_rng = np.random.default_rng(0), random.Random(0)

    def from_an_iterator(self, x):
        return x + next(self.batches)

    def from_a_cycle(self, x):
        return x + next(self.turns)

    def from_a_queue(self, x):
        return x + self.queue.pop()

    def with_noise(self, x):
        return x + self.rng.normal(size=2).astype("float32")

    def with_global_noise(self, x):
        return x * np.random.rand()

    def with_a_coin(self, x):
        return x * self.python_rng.random()

    def with_the_global_coin(self, x):
        return x * random.random()

    def with_a_schedule(self, x):
        self.t = self.t + 1
        rate = 0.5**self.t
        return x * rate

    def with_a_local_count(self, x):
        t = self.t = self.t + 1
        return x * t

    def with_a_count_by_key(self, x):
        self.state["t"] += 1
        return x * self.state["t"]

    def with_a_count_in_a_list(self, x):
        self.counts[0] += 1
        return x * self.counts[0]

    def by_slices(self, x):
        batch = self.device_data[self.t : self.t + 2]
        self.t += 2
        return x + batch

    def with_an_endless_count(self, x):
        return x * next(self.numbers)

    def only_counts(self, x):
        self.t += 1
        self.counts[0] += 1
        self.state["t"] = self.state["t"] + 1
        self.times.append(time.perf_counter())
        self.max = max(self.max, len(x) + next(self.numbers))
        if self.t % 100 == 0:
            print(self.t, self.state["t"], x.shape, file=self.log)
        return x * 2 + 0 * x.max()

    def leaves_the_iterator(self, x):
        return x * (2 if self.t == 0 else next(self.batches))

    def sets_before_it_uses(self, x):
        self.t, self.data = 2, np.ones(2)
        return x * self.t * self.data.astype("float32")

    def takes_only_shapes(self, x):
        return x * np.full(2, len(self.data) / self.queue[0].shape[0])

    def fit(self, step):
        self.rng.shuffle(self.data)
        self.queue[0] = next(self.batches) * self.t
        return step(X * 2)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("from_an_iterator", "takes from the iterator self.batches"),
        ("from_a_cycle", "takes from the iterator self.turns"),
        ("from_a_queue", r"self.queue\[1\] is no longer"),
        ("with_noise", "draws from self.rng on the host"),
        ("with_global_noise", "draws from numpy.random on"),
        ("with_a_coin", "draws from self.python_rng on"),
        ("with_the_global_coin", "draws from random on"),
        ("inherited", "computes with self.t and changes it"),
        ("with_a_schedule", "computes with self.t and changes it"),
        ("with_a_local_count", "computes with self.t and changes it"),
        ("with_a_count_by_key", r"computes with self.state\['t'\] and changes it"),
        ("with_a_count_in_a_list", r"computes with self.counts\[0\] and changes it"),
        ("by_slices", "computes with self.t and changes it"),
        ("with_an_endless_count", "takes from the iterator self.numbers"),
    ],
)
def test_a_step_that_moves_the_hosts_state_on_is_refused(method, message):
    with pytest.raises(ValueError, match=message):
        nn.Recording(getattr(Trainer(), method), X)


def test_a_layer_inside_another_is_watched_too():
    class Annealed(nn.Layer):
        tau = 1.0

        def forward(self, x, training=False):
            self.tau *= 0.9
            return x / self.tau

    net = nn.Sequence(Annealed(), nn.ReLU())
    with pytest.raises(ValueError, match=r"computes with net.layers\[0\].tau"):
        nn.Recording(lambda x: net(x), X)


def test_unusual_objects_in_reach_do_no_harm():
    class Config(dict):
        __getattr__ = dict.__getitem__

    class Dice(random.Random):
        pass

    config, masked = Config(scale=2, dice=Dice()), np.ma.array([1, 5], mask=[False, True])
    recording = nn.Recording(lambda x: x * config.scale * masked.filled(1), X)
    assert recording(X * 2).tolist() == [4, 8]


@pytest.mark.parametrize(
    "method", ["only_counts", "leaves_the_iterator", "sets_before_it_uses", "takes_only_shapes"]
)
def test_state_that_the_work_does_not_follow_may_change(method):
    trainer = Trainer()
    assert trainer.fit(nn.Recording(getattr(trainer, method), X)).tolist() == [4, 8]


def test_another_thread_may_draw_meanwhile():
    asked, has_drawn, done = (threading.Event() for _ in range(3))

    def load():
        asked.wait()
        random.random()
        has_drawn.set()
        done.wait()

    def step(x):
        asked.set()
        has_drawn.wait()
        return x * 2

    threading.Thread(target=load, daemon=True).start()
    assert nn.Recording(step, X)(X * 2).tolist() == [4, 8]
    done.set()


def test_each_recording_keeps_the_numbers_of_its_time():
    recordings = [nn.Recording(lambda x: x * scale, X) for scale in (1, 2)]  # noqa: B023
    assert [each(X).tolist() for each in recordings] == [[1, 2], [2, 4]]


COMPUTED = {
    "arithmetic": (2, lambda x, host: x * (host * 2)),
    "a conversion": (2, lambda x, host: x * host.astype("float32")),
    "a large conversion": (1 << 18, lambda x, host: x * vkern.sum(host.astype("float32"))),
}


@pytest.mark.parametrize(("size", "use"), COMPUTED.values(), ids=COMPUTED)
def test_what_numpy_computed_from_must_stay_as_it_was(size, use):
    host = np.ones(size)
    recording = nn.Recording(lambda x: use(x, host), X)
    assert recording(X * 2).tolist() == use(vkern.asarray(X * 2), host).tolist()
    host[0] = 3
    with pytest.raises(ValueError, match="NumPy array host, which the step uses, has changed"):
        recording(X)


def test_only_the_part_that_was_uploaded_must_stay():
    data = np.float32([1, 2, 3, 4])
    recording = nn.Recording(lambda x: x * data[:2], X)
    data[2:] = 0
    assert recording(X * 2).tolist() == [2, 8]


@pytest.mark.parametrize("hide", [lambda y: lambda: y, lambda y: MappingProxyType({"y": y})])
def test_a_result_that_cannot_be_copied_is_refused(hide):
    with pytest.raises(ValueError, match="holds an array where it cannot be copied"):
        nn.Recording(lambda x: hide(x * 2), X)
