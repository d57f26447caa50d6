"""Seeded random graphs of views, joins, reductions and heavy kernels, held to NumPy.

Their values are small whole numbers, so every order of a sum gives the same result.
"""

import random
import sys

import numpy as np

LENGTHS = [1, 2, 3, 4, 5, 8, 12, 16, 21, 33, 64, 130]
MOST_ELEMENTS = 40_000


class Graph:
    """All its choices follow from the seed, so it is the same with NumPy and with vkern."""

    def __init__(self, seed, xp):
        self.random, self.xp = random.Random(seed), xp
        self.dtype = self.random.choice(["float32"] * 4 + ["float16", "int32", "int8", "int64"])
        shape = [self.random.choice(LENGTHS) for _ in range(self.random.randint(1, 3))]
        while np.prod(shape) > MOST_ELEMENTS:
            shape.pop()
        self.values = [self.uploaded(shape)]

    def uploaded(self, shape):
        rng = np.random.default_rng(self.random.getrandbits(32))
        if self.random.random() < 0.2:
            return self.xp.asarray(rng.integers(-3, 4, shape[::-1]).astype(self.dtype)).T
        return self.xp.asarray(rng.integers(-3, 4, shape).astype(self.dtype))

    def small(self, x):
        return self.xp.clip(x, -5, 5).astype(self.dtype)

    def partner(self, x):
        def fits(y):
            pairs = zip(y.shape[::-1], x.shape[::-1], strict=False)
            return y.ndim <= x.ndim and all(own in (1, other) for own, other in pairs)

        if self.random.random() < 0.75:
            return self.random.choice([y for y in [*self.values, x] if fits(y)])
        return self.uploaded([self.random.choice([n, n, 1]) for n in x.shape])

    def sliced(self, x, axis, *bounds):
        return x[(slice(None),) * axis + (slice(*bounds),)]

    def padded(self, x, axis):
        mode = self.random.choice(["constant", "edge", "reflect", "symmetric", "wrap"])
        widths = [(0, 0)] * x.ndim
        widths[axis] = self.random.randint(0, 2), self.random.randint(0, 3)
        return np.pad(x, widths, mode) if self.xp is np else self.xp.nn.pad(x, widths, mode)

    def reduced(self, x, axis):
        axes = self.random.choice([axis, axis, None, tuple({axis, 0})])
        name = self.random.choice(["sum", "sum", "max", "min", "argmax", "any"])
        axes = axis if name == "argmax" and isinstance(axes, tuple) else axes
        exact = x.astype("float32") if self.dtype == "float16" else x
        result = getattr(self.xp, name)(exact, axis=axes, keepdims=self.random.random() < 0.7)
        return self.small(result.astype("int32") % 7)

    def multiplied(self, x):
        k = x.shape[-1]
        own = [y.T for y in self.values if y.ndim == 2 and y.shape[1] == k and len(y) < 200]
        other = self.random.choice(own or [None]) if self.random.random() < 0.3 else None
        if other is None:
            other = self.uploaded([k, *self.random.sample(LENGTHS, self.random.random() < 0.8)])
        return self.small(x @ other % 7) if k < 200 else x

    def convolved(self, x):
        images = x.reshape((1,) * (4 - x.ndim) + x.shape)
        w = self.uploaded([self.random.choice(LENGTHS[:8]), images.shape[1], 1, 1])
        if self.xp is np:
            y = np.einsum("nchw,fc->nfhw", images.astype(float), w[..., 0, 0].astype(float))
        else:
            y = self.xp.nn.conv2d(images.astype("float32"), w.astype("float32"))
        return self.small(y % 7)

    def among_bad_indices(self, shape, length):
        rng = np.random.default_rng(self.random.getrandbits(32))
        before, after = self.random.choice([0, 0, 1, 4]), self.random.choice([0, 1, 3])
        rows = np.full((*shape[:-1], before + shape[-1] + after), length)
        own = (..., slice(before, before + shape[-1]))
        rows[own] = rng.integers(-length, length, shape)
        followed = np.append(rows, [length] * 8).astype(self.random.choice(["int32", "int64"]))
        return self.xp.asarray(followed)[: rows.size].reshape(rows.shape)[own]

    def gathered(self, x, axis):
        length, along = x.shape[axis], self.random.random() < 0.4
        shape = (
            list(x.shape) if along else self.random.sample(LENGTHS[:8], self.random.randint(1, 2))
        )
        indices = self.partner(x) if along and self.random.random() < 0.5 else self.uploaded(shape)
        indices = (indices.astype("int32") * 5) % (2 * length) - length
        if self.random.random() < 0.5:
            indices = self.among_bad_indices(shape, length)
        if along:
            return self.xp.take_along_axis(x, self.xp.broadcast_to(indices, x.shape), axis=axis)
        return x[(slice(None),) * axis + (indices,)]

    def transformed(self, x, axis):
        """A cyclic convolution, whose results are whole again."""
        fft, axes = self.xp.fft, sorted({axis, self.random.randrange(x.ndim)})
        lengths = [x.shape[each] + self.random.choice([0, 0, 3]) for each in axes]
        if np.prod(lengths) > 1000:
            return x
        forth, back = self.random.choice([(fft.fftn, fft.ifftn), (fft.rfftn, fft.irfftn)])
        other = self.uploaded([2 if each in axes else 1 for each in range(x.ndim)])
        a, b = (forth(each.astype("float32"), s=lengths, axes=axes) for each in (other, x))
        return self.small(self.xp.round(self.xp.real(back(a * b, s=lengths, axes=axes))) % 7)

    def normalized(self, x):
        logs = x.astype("float32") if self.xp is np else self.xp.nn.log_softmax(x.astype("float32"))
        return self.small(self.xp.round(logs - self.xp.max(logs, axis=-1, keepdims=True)) + 0)

    def step(self, x):
        xp, axis = self.xp, self.random.randrange(x.ndim)
        length = x.shape[axis]
        cut = self.random.randint(0, min(length - 1, 5))
        ways = [
            lambda: self.small(x * self.partner(x) + 1),
            lambda: self.small(x - self.partner(x)),
            lambda: xp.where(x > 0, self.partner(x), -x),
            lambda: self.small(
                self.sliced(x, axis, cut, None) + self.sliced(x, axis, length - cut)
            ),
            lambda: self.sliced(x, axis, None, None, self.random.choice([-1, 2, -3])),
            lambda: xp.moveaxis(x, axis, -1),
            lambda: x.reshape(self.random.choice([(-1,), (length, -1), (-1, length)])),
            lambda: xp.roll(x, self.random.randint(-5, 5), axis),
            lambda: xp.concat([self.sliced(x, axis, cut), -x], axis=axis),
            lambda: xp.stack([x, -x, x * x][: self.random.randint(2, 3)], axis=-1).clip(-5, 5),
            lambda: self.padded(x, axis),
            lambda: self.reduced(x, axis),
            lambda: self.small(x - xp.max(x, axis=axis, keepdims=True)),
            lambda: self.small(
                x + (xp.sum(x.astype("float32"), axis=axis, keepdims=True) % 3).astype(x.dtype)
            ),
            lambda: self.multiplied(x),
            lambda: self.multiplied(x),
            lambda: self.convolved(x),
            lambda: self.gathered(x, axis),
            lambda: self.transformed(x, axis),
            lambda: self.normalized(x),
        ]
        return self.random.choice(ways)()

    def run(self):
        for _ in range(self.random.randint(3, 12)):
            x = self.random.choice(self.values[-3:])
            if 0 < x.ndim < 5 and x.size <= MOST_ELEMENTS:
                self.values.append(self.xp.asarray(self.step(x)))
        kept = [self.values[-1], *self.random.sample(self.values, self.random.randint(0, 1))]
        last = kept[0]
        if last.ndim > 0 and self.random.random() < 0.3:
            target = self.uploaded(last.shape)
            target[...] = last + (target if self.random.random() < 0.5 else target[::-1]) * target
            kept.append(target)
        if 0 < last.ndim < 5 and last.size <= MOST_ELEMENTS and self.random.random() < 0.3:
            axis = self.random.randrange(last.ndim + 1)
            target = self.uploaded([*last.shape[:axis], 3, *last.shape[axis:]])
            index = self.among_bad_indices([1], 3)
            target[(slice(None),) * axis + (index,)] = self.xp.expand_dims(last, axis=axis)
            kept.append(target)
        self.values = []
        return kept


def check(seed, vkern):
    results = Graph(seed, vkern).run()
    if seed % 2:
        vkern.Device().flush()
    for result, expected in zip(results, Graph(seed, np).run(), strict=True):
        np.testing.assert_array_equal(np.asarray(result), expected, f"seed {seed}", strict=True)


if __name__ == "__main__":
    import vkern.nn

    for each in range(int(sys.argv[1]), int(sys.argv[2])):
        check(each, vkern)
