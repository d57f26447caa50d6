"""Running one piece of code in NumPy and in vkern, on the same elements under the same strides."""

import os
import warnings
from dataclasses import dataclass

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

import elementwise
import vkern
from elementwise import awkward
from lacks import NARROWED, has_f64, where_possible

TESTS_ALL = bool(os.environ.get("VKERN_TEST_ALL"))
in_full_runs = pytest.mark.skipif(not TESTS_ALL, reason="needs VKERN_TEST_ALL=1")
TYPES = [*elementwise.TYPES, np.uint16]
REAL_TYPES = [dtype for dtype in TYPES if np.dtype(dtype).kind != "c"]
ERRORS = (np.exceptions.AxisError, IndexError, TypeError, OverflowError, ValueError)

# What vkern gives in place of NumPy's types, for arithmetic on bools and for sums of uint32.
STAND_INS = {np.dtype(np.int8): np.dtype(np.int32), np.dtype(np.uint64): np.dtype(np.int64)}


def examples(usual, full, **more):
    """Nearly every example costs a pipeline, so there are few unless all tests are asked for."""
    settings = hypothesis.settings(max_examples=(full if TESTS_ALL else usual) or 1, **more)
    return settings if usual else lambda test: in_full_runs(settings(test))


def thin(cases, count=1):
    """The first few, unless all tests are asked for."""
    return list(cases)[: None if TESTS_ALL else count]


@dataclass
class Twin:
    """A view of some memory, which each library builds for itself."""

    memory: np.ndarray
    key: tuple
    order: tuple

    def within(self, memory):
        return memory[(*self.key, ...)].transpose(self.order)

    @property
    def host(self):
        return self.within(self.memory)


def small_integers(rng, dtype, count):
    """Values whose sums are exact in any order."""
    kind = np.dtype(dtype).kind
    values = rng.integers(0 if kind in "bu" else -3, 2 if kind == "b" else 4, count)
    return (values + 1j * rng.integers(-3, 4, count) if kind == "c" else values).astype(dtype)


def edge_values(rng, dtype, count):
    return rng.permutation(awkward(rng, dtype, count + 16))[:count]


def shapes(min_dims=0, max_dims=4, sides=(2, 3, 5, 1, 4, 7, 0)):
    return st.lists(st.sampled_from(sides), min_size=min_dims, max_size=max_dims).map(tuple)


@st.composite
def twins(draw, shape=None, types=TYPES, values=small_integers):
    shape = shape if isinstance(shape, tuple) else draw(shapes() if shape is None else shape)
    order, key, lengths = list(range(len(shape))), [], []
    is_dense = draw(st.booleans())
    order = order if is_dense else draw(st.permutations(order))
    for length in (shape[order.index(axis)] for axis in range(len(shape))):
        step = 1 if is_dense else draw(st.sampled_from([1, -1, 2, -3]))
        margin = 0 if is_dense else draw(st.integers(0, 1))
        lengths.append(margin + length * abs(step))
        key.append(slice(margin, None, step) if step > 0 else slice(-1 - margin, None, step))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    memory = values(rng, draw(st.sampled_from(types)), int(np.prod(lengths))).reshape(lengths)
    return Twin(memory, tuple(key), tuple(order))


@st.composite
def shapes_within(draw, shape):
    """A shape that broadcasts to this one."""
    kept = shape[draw(st.sampled_from([0, 0, *range(len(shape) + 1)])) :]
    return tuple(draw(st.sampled_from([length, length, 1])) for length in kept)


def axes(ndim):
    """Mostly an axis that the array has."""
    return st.sampled_from([*range(-ndim, ndim)] * 4 + [ndim + 1])


def assert_matches(actual, expected, ulps=0, scale=None):
    """The same type and shape, and values within `ulps` of their own size or of `scale`."""
    if isinstance(expected, tuple | list):
        for one, other in zip(actual, expected, strict=True):
            assert_matches(one, other, ulps, scale)
        return
    if not isinstance(expected, np.ndarray | np.generic):
        assert (type(actual), actual) == (type(expected), expected)
        return
    expected = np.asarray(expected)
    assert isinstance(actual, vkern.Array)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if ulps == 0 or expected.dtype.kind not in "fc":
        np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)
        return
    info, wide = np.finfo(expected.dtype), np.result_type(expected.dtype, np.float64)
    relative = ulps * float(info.eps)
    absolute = ulps * float(info.smallest_subnormal) + relative * (scale or 0)
    np.testing.assert_allclose(np.asarray(actual, wide), expected.astype(wide), relative, absolute)


def placed(xp, value, memories):
    if type(value) in (tuple, list):
        return type(value)(placed(xp, item, memories) for item in value)
    if not isinstance(value, Twin):
        return value
    memories.append(xp.asarray(value.memory, copy=True))
    return value.within(memories[-1])


def outcome(code, *arguments):
    """What NumPy returns, or the class of what it raises."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            return code(*arguments), None
        except ERRORS as error:
            return None, next(kind for kind in ERRORS if isinstance(error, kind))


def operands_in(values):
    """The types of the arrays among them, and the numbers themselves."""
    for value in values:
        if isinstance(value, tuple | list):
            yield from operands_in(value)
        elif isinstance(value, np.ndarray | np.generic):
            yield value.dtype
        elif isinstance(value, float | complex):
            yield value


def narrowed_as(actual, expected, table=NARROWED):
    """NumPy's results, in the table's types where vkern's are, as on a device without f64."""
    if isinstance(expected, tuple | list):
        return list(map(narrowed_as, actual, expected, [table] * len(expected))) + list(
            expected[len(actual) :]
        )
    narrow = table.get(getattr(expected, "dtype", None))
    return expected.astype(narrow) if narrow is not None and actual.dtype == narrow else expected


def agree(code, *arguments, ulps=0, scale=None):
    """code(xp, ...) gives the same result or error in both, and leaves the same in all memory."""
    on_host, on_device = [], []
    hosts = placed(np, arguments, on_host)
    expected, error = outcome(code, np, *hosts)
    given = placed(vkern, arguments, on_device)
    common = np.result_type(bool, *operands_in([hosts, expected]))
    with where_possible(common):
        if error:
            with pytest.raises(error):
                code(vkern, *given)
        else:
            actual = code(vkern, *given)
            if not has_f64() and not any(x.dtype in NARROWED for x in on_host):
                expected = narrowed_as(actual, expected)
            if all(x.dtype in (bool, np.uint32) for x in on_host):
                expected = narrowed_as(actual, expected, STAND_INS)
            assert_matches(actual, expected, ulps, scale)
        assert_matches(on_device, on_host, ulps, scale)
