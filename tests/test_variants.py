"""Variants of the bandwidth kernels, forced through a profile and run by the public calls."""

import numpy as np
import pytest

import streams
from support import Placed, assert_reduction, reals, reduction_input

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("problem", "shape", "b_shape", "pad"),
    [
        ("map f32 20011 op=add", (20011,), (20011,), 0),
        ("map f32 67x131 op=add strides=132,1/1,0/132,1", (67, 131), (67, 1), 1),
    ],
)
def test_map(vk, for_each_variant, rng, problem, shape, b_shape, pad):
    a, b = reals(rng, shape), reals(rng, b_shape)

    def check(gpu):
        out = Placed(gpu, shape, pad=pad)
        vk.add(Placed(gpu, shape, pad=pad).holding(a), gpu.array(b), out=out.view)
        np.testing.assert_array_equal(out.result(), (a.astype(np.float64) + b).astype(np.float32))

    for_each_variant(problem, check)


@pytest.mark.parametrize(
    ("shape", "name", "axis"),
    [
        ((70_001,), "argmax", None),
        ((37, 1028), "sum", 1),
        ((3, 517, 36), "mean", 1),
        ((1031, 12), "argmin", 0),
    ],
)
def test_reduce(vk, for_each_variant, rng, shape, name, axis):
    values = reduction_input(rng, shape, name)

    def check(gpu):
        kept = () if axis is None else shape[:axis] + shape[axis + 1 :]
        out = Placed(gpu, kept, np.int64 if "arg" in name else np.float32)
        vk.reduce(Placed(gpu, shape).holding(values), name, axis, out=out.view)
        assert_reduction(out.result(), values, name, axis)

    along = "" if axis is None else f" axis={axis}"
    for_each_variant(f"reduce f32 {'x'.join(map(str, shape))} op={name}{along}", check)


def test_map_in_16_bits(vk, for_each_variant, rng):
    bits = rng.integers(0, 2**16, (67, 131), np.uint16)

    def check(gpu):
        source, out = (Placed(gpu, bits.shape, vk.BF16, pad=1) for _ in range(2))
        vk.copy(source.holding(bits), out=out.view)
        np.testing.assert_array_equal(out.result(), bits)

    for_each_variant("map bf16 67x131 op=copy strides=132,1/132,1", check)


@pytest.mark.parametrize(
    ("algorithm", "lanes", "dist", "skipped"),
    [
        ("philox", None, "normal", 3),
        ("pcg32", None, "uniform", 4),
        ("xoshiro128pp", 1028, "uniform", 1),
        ("xoshiro128pp", 4, "normal", 0),
    ],
)
def test_random_numbers_do_not_depend_on_the_variant(
    vk, for_each_variant, algorithm, lanes, dist, skipped
):
    count, drawn = 20_011, set()
    expected = getattr(streams, dist)(streams.words(algorithm, 20_100, 5, 1, lanes))[skipped:]

    def check(gpu):
        generator = vk.Generator(
            gpu, algorithm, seed=5, stream=1, **({"lanes": lanes} if lanes else {})
        )
        draw, out = getattr(generator, dist), Placed(gpu, (count,))
        draw(skipped)
        draw(count, out=out.view)
        values = np.concatenate([out.result(), draw(9).read()])
        np.testing.assert_allclose(
            values, expected[: count + 9], rtol=0, atol=2e-5 * (dist == "normal")
        )
        drawn.add(values.tobytes())

    keys = (f" lanes={lanes}" if lanes else "") + (" align=4" if skipped % 2 else "")
    for_each_variant(f"random f32 {count} gen={algorithm} dist={dist}{keys}", check)
    assert len(drawn) == 1
