"""Each family's variants, forced through a profile database and run by the public calls."""

import json
import random

import numpy as np
import pytest

import streams
from support import Placed, assert_product, assert_reduction, reals, reduction_input, set_winners

pytestmark = pytest.mark.slow


def covering_sample(variants, extra, seed):
    """A few variants among which every parameter takes each of its valid values, and `extra`."""
    shuffled = random.Random(seed).sample(variants, len(variants))
    missing, chosen = {pair for variant in variants for pair in variant.items()}, []
    while missing:
        chosen.append(max(shuffled, key=lambda variant: len(missing & variant.items())))
        missing -= chosen[-1].items()
    return chosen + [variant for variant in shuffled if variant not in chosen][:extra]


@pytest.fixture
def for_each_variant(vk, run, database, printed, monkeypatch, request):
    monkeypatch.setenv("VKERN_LOG", "select")

    def check_all(problem, check):
        variants = [
            json.loads(v) for v in run("tests/c/list_variants", problem).stdout.splitlines()
        ]
        assert len(variants) > 1
        with vk.Device(database=database) as gpu:
            for variant in covering_sample(
                variants, request.config.getoption("--variants"), problem
            ):
                set_winners(database, {problem: variant})
                vk.call("device_reload_profile", gpu)
                words = " ".join(f"{name}={value}" for name, value in variant.items())
                try:
                    check(gpu)
                except AssertionError as failure:
                    raise AssertionError(f"{problem} with {words}") from failure
                assert f"{problem} -> {words} (user" in printed()

    return check_all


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


@pytest.mark.parametrize(
    ("m", "n", "k", "trans"),
    [(259, 261, 37, "nn"), (260, 132, 68, "nt"), (132, 260, 64, "tn"), (67, 36, 1031, "tt")],
)
def test_matmul(vk, for_each_variant, rng, m, n, k, trans):
    a, b, before = reals(rng, (2, m, k)), reals(rng, (2, k, n)), reals(rng, (2, m, n))
    orders = [[0, 2, 1] if flag == "t" else None for flag in trans]

    def check(gpu):
        left, right = (
            Placed(gpu, x.shape, order=o).holding(x) for x, o in zip((a, b), orders, strict=True)
        )
        out = Placed(gpu, before.shape)
        vk.matmul(left, right, out=out.holding(before), alpha=2, beta=-1)
        assert_product(out.result(), a, b, 2, -before)

    flipped = "" if trans == "nn" else f" trans={trans}"
    for_each_variant(f"matmul f32 {m}x{n}x{k}{flipped} batch=2 accumulate=yes", check)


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
