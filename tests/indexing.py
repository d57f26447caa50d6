"""The calls of vkern/index.h, and inputs of any type for their tests."""

import ctypes as c

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import binding
from binding import call, produce
from support import Placed, placements

TYPES = list(binding.DTYPES)
INDEX_TYPES = [np.int64, np.int32, np.uint32, np.int8, np.uint8, np.int16, np.uint64]


def handles(arrays):
    return (c.c_void_p * len(arrays))(*[array and array.handle.value for array in arrays])


def concatenate(arrays, axis=0, out=None):
    return produce("concatenate", handles(arrays), c.c_size_t(len(arrays)), axis, out=out)


def gather(array, indices, axis=0, out=None):
    return produce("gather", array, indices, axis, out=out)


def gather_along(array, indices, axis=0, out=None):
    return produce("gather_along", array, indices, axis, out=out)


def scatter(values, indices, axis, target):
    call("scatter", values, indices, axis, target)


def scatter_add(values, indices, axis, target):
    call("scatter_add", values, indices, axis, target)


def ravel_indices(indices, lengths, out=None):
    given_lengths, count = binding.counted(c.c_size_t, lengths)
    return produce("ravel_indices", handles(indices), given_lengths, count, out=out)


def one_hot(indices, classes, dtype=np.float32, out=None):
    code = binding.DTYPES[np.dtype(dtype)]
    return produce("one_hot", indices, c.c_size_t(classes), code, out=out)


def nonzero(array, out=None):
    return produce("nonzero", array, out=out)


def mask_read(array, mask, out=None):
    return produce("mask_read", array, mask, out=out)


def mask_write(values, mask, target):
    call("mask_write", values, mask, target)


def any_bits(rng, shape, dtype):
    """Every pattern, NaNs of all kinds too."""
    if dtype == np.bool_:
        return np.asarray(rng.random(shape) < 0.5)
    count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(rng.bytes(count), dtype).reshape(shape)


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    as_bytes = [np.frombuffer(each.tobytes(), np.uint8) for each in (actual, expected)]
    np.testing.assert_array_equal(*as_bytes)


class Case:
    """Draws the operands of one example, as views inside poisoned memory."""

    def __init__(self, gpu, data):
        self.gpu, self.draw = gpu, data.draw
        self.rng = np.random.default_rng(self.draw(st.integers(0, 2**32)))

    def choice(self, options):
        return options[self.rng.integers(len(options))]

    def shape(self, least_axes, most_axes):
        lengths = [0] + 3 * [1, 2, 3, 4, 5, 8, 12]
        return tuple(
            self.choice(lengths) for _ in range(self.rng.integers(least_axes, most_axes + 1))
        )

    def squashed(self, shape):
        """A shape that broadcasts to this one."""
        return tuple(self.choice([n, n, n, 1]) for n in shape)

    def indices(self, shape, length):
        dtype = self.choice(INDEX_TYPES)
        info = np.iinfo(dtype)
        return self.rng.integers(max(info.min, -length), min(info.max + 1, length), shape, dtype)

    def place(self, shape, dtype):
        return Placed(self.gpu, shape, dtype, **self.draw(placements(len(shape))))

    def holding(self, values):
        return self.place(values.shape, values.dtype).holding(values)


def for_cases(gpu, examples, check):
    """Each example costs pipelines, which only a real GPU makes quickly."""
    scale = 1 if gpu.is_software else 12

    @settings(max_examples=examples * scale)
    @given(st.data())
    def run(data):
        check(Case(gpu, data))

    run()
