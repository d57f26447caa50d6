"""Random programs, in which results are still pending while views of their inputs are written."""

import operator
import pickle

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import vkern

from .twins import assert_matches, examples, thin

pytestmark = [pytest.mark.arrays, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

SIDE = 6
MOST_ARRAYS = 12

# Each keeps the type, and is exact or correctly rounded.
OPERATIONS = st.sampled_from(["add", "sub", "mul"])
VIEWS = st.sampled_from(
    [
        lambda a: a.T,
        lambda a: a[::-1],
        lambda a: a[:, ::-1],
        lambda a: a[...],
    ]
)
WINDOWS = st.tuples(st.integers(0, 2), st.integers(0, 2)).map(
    lambda corner: tuple(slice(start, start + SIDE - 2) for start in corner)
)
RESULTS = st.sampled_from(
    [
        lambda xp, a, b: xp.maximum(a, b),
        lambda xp, a, b: xp.where(a < b, -a, 3),
        lambda xp, a, b: a.copy(),
        lambda xp, a, b: a.astype(a.dtype),
        lambda xp, a, b: a - b[2],
        lambda xp, a, b: a + b[1, 4],
        lambda xp, a, b: a - b.max(axis=1, keepdims=True),
        lambda xp, a, b: xp.concat([a[:2], b[2:]]),
        lambda xp, a, b: a[[5, 0, 0, 2, 1, 3]],
        lambda xp, a, b: pickle.loads(pickle.dumps(a)),
    ]
)
WRITES = st.sampled_from(
    [
        lambda xp, a, b: a.fill(2),
        lambda xp, a, b: a.__setitem__((3, 1), b[0, 0]),
        lambda xp, a, b: a.__setitem__(b > 1, 1),
        lambda xp, a, b: a.__setitem__([4, 1], +b[:2]),
        lambda xp, a, b: a.__setitem__(0, list(range(SIDE))),
        lambda xp, a, b: xp.add.at(a, [1, 4], +b[:2]),
        lambda xp, a, b: xp.max(b, axis=0, out=a[2]),
        lambda xp, a, b: xp.minimum(a.T, b, out=a),
    ]
)
PICKS = st.integers(0, MOST_ARRAYS - 1)


class Program(RuleBasedStateMachine):
    """All arrays are square, so that any two combine. Only `look` and the end read anything."""

    @initialize(dtype=st.sampled_from([np.int32, np.float32, np.int64]), seed=st.integers(0, 99))
    def begin(self, dtype, seed):
        starts = np.random.default_rng(seed).integers(-9, 10, (2, SIDE, SIDE)).astype(dtype)
        self.arrays = {np: list(starts), vkern: list(vkern.asarray(starts))}

    def run(self, code, *picks, keeps=False):
        for xp, arrays in self.arrays.items():
            result = code(xp, *(arrays[-1 - pick % len(arrays)] for pick in picks))
            arrays += [result] * keeps
            del arrays[:-MOST_ARRAYS]

    @rule(name=OPERATIONS, a=PICKS, b=PICKS)
    def combine(self, name, a, b):
        self.run(lambda xp, a, b: getattr(operator, name)(a, b), a, b, keeps=True)

    @rule(length=st.sampled_from([1, 2, 3, 12]), a=PICKS)
    def long_chain(self, length, a):
        def code(xp, a):
            for step in range(length):
                a = step - a
            return a

        self.run(code, a, keeps=True)

    @rule(code=RESULTS, a=PICKS, b=PICKS)
    def derive(self, code, a, b):
        self.run(code, a, b, keeps=True)

    @rule(view=VIEWS, a=PICKS)
    def view(self, view, a):
        self.run(lambda xp, a: view(a), a, keeps=True)

    @rule(name=OPERATIONS, a=PICKS, b=PICKS, to=WINDOWS, source=WINDOWS)
    def update_a_window(self, name, a, b, to, source):
        def code(xp, a, b):
            a[to] = getattr(operator, f"i{name}")(a[to], b[source])

        self.run(code, a, b)

    @rule(a=PICKS, b=PICKS, view=VIEWS)
    def assign(self, a, b, view):
        self.run(lambda xp, a, b: a.__setitem__(..., view(b)), a, b)

    @rule(code=WRITES, a=PICKS, b=PICKS)
    def write(self, code, a, b):
        self.run(code, a, b)

    @rule(a=PICKS)
    def drop(self, a):
        for arrays in self.arrays.values():
            if len(arrays) > 1:
                del arrays[a % len(arrays)]

    @rule(a=PICKS)
    def look(self, a):
        at = a % len(self.arrays[np])
        assert_matches(self.arrays[vkern][at], self.arrays[np][at])

    def teardown(self):
        if hasattr(self, "arrays"):
            assert_matches(self.arrays[vkern], self.arrays[np])


@pytest.mark.parametrize("number", thin(range(8)))
def test_random_programs(number):
    seeded = hypothesis.seed(number)(lambda: Program())
    run_state_machine_as_test(seeded, settings=examples(2, 30, stateful_step_count=25))


def test_a_result_keeps_the_values_that_its_inputs_had():
    a = vkern.asarray([1.0, 2.0], "float32")
    doubled = a * 2
    chained = doubled + 1
    a[0] = 10
    doubled += 100
    assert (a.tolist(), doubled.tolist(), chained.tolist()) == ([10, 2], [102, 104], [3, 5])
