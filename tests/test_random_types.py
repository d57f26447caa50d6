"""Uniforms and normals in f16, bf16 and f64, against the definitions in streams.py."""

import numpy as np
import pytest

import binding
import streams
from binding import BF16
from lacks import has_f64
from products import widened
from support import Placed, refused
from variants import covering_sample, listed

pytestmark = pytest.mark.arrays

SEED, STREAM = 0x0123456789ABCDEF, 2
BITS = {np.float16: 11, BF16: 8, np.float32: 24, np.float64: 53}
OTHER_TYPES = [np.float16, BF16, np.float64]
each_generator = pytest.mark.parametrize(
    ("algorithm", "lanes"),
    [("philox", 0), ("pcg32", 0), *(("xoshiro128pp", n) for n in (1, 6, 520))],
)


def make(gpu, algorithm="philox", lanes=0):
    options = {"lanes": lanes} if lanes else {}
    return binding.Generator(gpu, algorithm, seed=SEED, stream=STREAM, **options)


def draw(generator, kind, count, dtype, out=None, **options):
    return getattr(generator, kind)(count, dtype=dtype, out=out, **options)


def assert_drawn(actual, kind, expected):
    bits = BITS[actual.dtype.type]
    tolerance = {"rtol": 2.0**-bits, "atol": 2e-14 if bits == 53 else 2e-5}
    exact = {"rtol": 0, "atol": 0}
    np.testing.assert_allclose(
        widened(actual), expected, **tolerance if kind == "normal" else exact
    )


class Model:
    """A position in a stream, which moves by the rules of docs/random.md."""

    def __init__(self, words):
        self.words, self.position, self.spare = words, 0, (0, None)

    def draw(self, kind, count, dtype):
        width = 2 if dtype == np.float64 else 1
        joint = 2 * width if kind == "normal" else width
        values = []
        while len(values) < count:
            (spare_width, spare), self.spare = self.spare, (0, None)
            if kind == "normal" and spare_width == width:
                values.append(spare)
                continue
            start = self.position + -self.position % joint
            self.position = start + joint
            first, *second = getattr(streams, kind)(self.words[start : self.position], BITS[dtype])
            values.append(first)
            self.spare = (width, *second) if second else self.spare
        return values


@each_generator
def test_draws_of_any_kinds_and_types_continue_the_stream(gpu, rng, algorithm, lanes):
    generator = make(gpu, algorithm, lanes)
    model = Model(streams.words(algorithm, 40_000, SEED, STREAM, lanes))
    dtypes = [np.float64, BF16 if lanes else np.float16] if gpu.is_software else list(BITS)
    dtypes = [np.float32 if d is np.float64 and not has_f64() else d for d in dtypes]
    for turn in range(60):
        kind, dtype = rng.choice(["uniform", "normal", "normal"]), dtypes[rng.integers(len(dtypes))]
        count = 2500 + turn if turn % 15 == 7 else int(rng.integers(6))
        out = Placed(gpu, (count,), dtype, offset=int(rng.integers(4)))
        draw(generator, kind, count, dtype, out.view)
        assert_drawn(out.result(), kind, model.draw(kind, count, dtype))
        if turn % 4 == 0:
            state, lane_states = generator.get_state()
            generator = make(gpu, algorithm, lanes)
            generator.set_state(state, lane_states)


@pytest.mark.parametrize("dtype", OTHER_TYPES)
@pytest.mark.parametrize("kind", ["uniform", "normal"])
def test_pieces_have_the_bits_of_the_whole(gpu, kind, dtype):
    generator, counts = make(gpu), (3, 3, 4099, 1, 2)
    joined = np.concatenate([draw(generator, kind, count, dtype).read() for count in counts])
    whole = draw(make(gpu), kind, sum(counts), dtype).read()
    assert joined.tobytes() == whole.tobytes()
    expected = getattr(streams, kind)(streams.philox(2 * sum(counts), SEED, STREAM), BITS[dtype])
    assert_drawn(whole, kind, expected[: sum(counts)])


def test_16_bit_normals_are_those_of_f32_rounded(gpu):
    wide, narrow = (
        draw(make(gpu), "normal", 9000, dtype, mean=3, stddev=7).read()
        for dtype in (np.float32, np.float16)
    )
    np.testing.assert_array_equal(narrow, wide.astype(np.float16))


def test_the_mean_and_deviation_are_f64_too(gpu):
    drawn = draw(make(gpu), "normal", 100, np.float64, mean=1e300 / 3, stddev=1e300 / 7).read()
    expected = 1 / 3 + streams.normal(streams.philox(200, SEED, STREAM), 53) / 7
    assert_drawn(drawn / 1e300, "normal", expected)


@pytest.mark.parametrize("dtype", OTHER_TYPES)
@pytest.mark.parametrize("word", [0, 2**32 - 1])
def test_the_extreme_words(vk, gpu, word, dtype):
    # With the first word of its state 0, a lane's first output is its last word rotated.
    states = np.array([[0, 1, 1, word]] * 2 + [[5, 6, 7, 8]] * 2, np.uint32)
    for kind in ("uniform", "normal"):
        drawn = draw(vk.Generator(gpu, "xoshiro128pp", lane_states=states), kind, 2, dtype).read()
        expected = getattr(streams, kind)(streams.xoshiro_from(states, 4), BITS[dtype])
        assert_drawn(drawn, kind, expected[:2])
        assert kind == "normal" or widened(drawn)[0] == (1 - 2.0 ** -BITS[dtype] if word else 0)


@pytest.mark.slow
def test_2_to_the_26_normals_in_f16_are_finite(gpu):
    magnitudes = draw(make(gpu), "normal", 2**26, np.float16).read().view(np.uint16) & 0x7FFF
    assert 5 < magnitudes.max().view(np.float16) < 6.78


def test_what_a_type_cannot_hold_is_refused(vk, gpu):
    generator = make(gpu)
    with refused("ARGUMENT", "finite in f16"):
        draw(generator, "normal", 1, np.float16, stddev=1e5)
    with refused("DTYPE", "must be f16, bf16, f32 or f64"):
        draw(generator, "normal", 1, np.complex64)
    for position, inside_pair in ((4, 2), (3, 2), (3, 3)):
        state = vk.GeneratorState(position=position, inside_pair=inside_pair)
        with refused("ARGUMENT", "inside_pair must be"):
            generator.set_state(state, np.zeros(0, np.uint32))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "algorithm", "lanes", "offset"),
    [
        ("random f16 5001 gen=pcg32 dist=uniform align=2", "pcg32", 0, 1),
        ("random f64 5001 gen=xoshiro128pp dist=uniform lanes=260 align=8", "xoshiro128pp", 260, 1),
    ],
)
def test_variants(run, forcer, request, problem, algorithm, lanes, offset):
    dtype = np.float16 if "f16" in problem else np.float64
    expected = streams.uniform(streams.words(algorithm, 10_002, SEED, STREAM, lanes), BITS[dtype])

    def check(gpu):
        out = Placed(gpu, (5001,), dtype, offset=offset)
        draw(make(gpu, algorithm, lanes), "uniform", 5001, dtype, out.view)
        assert_drawn(out.result(), "uniform", expected[:5001])

    extra = request.config.getoption("--variants")
    for variant in covering_sample(listed(run, "valid", problem), extra, problem, ["steps"]):
        assert forcer.check(problem, variant, check)
