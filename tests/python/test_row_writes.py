"""A write by a single index, as into a cache of keys, shares the kernel of its values."""

import numpy as np
import pytest

import vkern
from vkern import nn

from .twins import TESTS_ALL

pytestmark = pytest.mark.arrays

STATEMENTS = [
    "t[i] = a[0] * 2",
    "t[:, i] = a[:, :1] - b[:, 1:2]",
    "t[..., i[0]] = -a[..., 1]",
    "t[::-1, i, 1:] = abs(a[0, 0, 1:])",
    "t.transpose(2, 0, 1)[:, i[None]] = (a * b)[0].T[:, None, None]",
    "t[:, i] = xp.roll(a[:, :1], 1, 2)",
    "t[:, i] = a[:, :1] - xp.max(a[:, :1], axis=2, keepdims=True)",
    "t[..., i] = xp.max(a * b, axis=2, keepdims=True)",
    "t[i] = t[1] * 2",
    "t[i] = t[i][:, ::-1] + 1",
    "t[i] += a[0]",
    "t[i] = (kept := a[0] + b[1]); t[0] += kept",
    "old = t + 1; t[i] = old[0] * 2; t[:, 0] = old[:, 1]",
    "t = a * 2; t[i] = b[0] + 1",
    "t[xp.argmax(a[:, 0, 0])[None]] = b[0] + 1",
    "t[i - i + t[0, 0, :1].astype('int32') % 2] = b[0] + 1",
]
KINDS = [("float32", (3, 5, 8)), ("float16", (4, 3, 7)), ("int8", (3, 4, 130))]


@pytest.mark.parametrize("number", range(len(STATEMENTS)), ids=STATEMENTS)
def test_it_does_as_numpy_does(rng, number):
    for dtype, shape in KINDS if TESTS_ALL else [KINDS[number % len(KINDS)]]:
        for index in (0, 2, -1):
            given = {name: rng.integers(-9, 9, shape).astype(dtype) for name in "tab"}
            given["i"] = np.array([index], "int32" if number % 2 else "int64")
            ours, theirs = ({k: xp.array(x) for k, x in given.items()} for xp in (vkern, np))
            exec(STATEMENTS[number], {"xp": vkern}, ours)
            exec(STATEMENTS[number], {"xp": np}, theirs)
            np.testing.assert_array_equal(np.asarray(ours["t"]), theirs["t"], strict=True)


@pytest.mark.parametrize("index", [5, -6, 2**32])
def test_a_bad_index_changes_nothing(rng, index):
    before = rng.standard_normal((3, 5, 8), np.float32)
    target, row = vkern.asarray(before), vkern.asarray(before[:, :1])
    values = row * 2
    target[:, vkern.asarray([index])] = values + 1
    with pytest.raises(IndexError, match=f"index {index}"):
        target.tolist()
    np.testing.assert_array_equal(np.asarray(target), before)
    np.testing.assert_array_equal(np.asarray(values), before[:, :1] * 2)


def test_a_replay_reads_the_index_anew(rng):
    keys = vkern.zeros((2, 6, 16), dtype=vkern.float32)
    given = rng.standard_normal((2, 6, 16), np.float32)

    def store(k, position):
        keys[:, position] = nn.rotary(k, position)

    step = nn.Recording(store, given[:, :1], np.array([0]))
    for position in range(1, 6):
        step(given[:, position, None], np.array([position]))
    np.testing.assert_array_equal(np.asarray(keys), np.asarray(nn.rotary(given)))


def test_only_a_single_index_shares_the_kernel(python):
    script = """
        import sys, numpy, vkern
        keys = vkern.asarray(numpy.zeros((4, 32, 64), "f"))
        for count in (1, 2):
            k = vkern.asarray(numpy.ones((4, count, 64), "f"))
            positions = vkern.asarray([3] * count)
            keys[:, positions] = vkern.nn.rotary(k, positions)
            print("---", file=sys.stderr, flush=True)
    """
    logs = python(script, VKERN_LOG="graph").stderr.split("---")[:-1]
    assert [log.count("vkern: group") for log in logs] == [1, 2]
