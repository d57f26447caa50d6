"""Random streams, against the definitions in streams.py and published words."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streams
from support import Placed, refused

SEED, STREAM = 0xFEDCBA9876543210, 3
GENERATORS = [
    pytest.param("philox", None, id="philox"),
    pytest.param("pcg32", None, id="pcg32"),
    *(pytest.param("xoshiro128pp", n, id=f"xoshiro-{n}") for n in (1, 3, 6, 520)),
]
each_generator = pytest.mark.parametrize(("algorithm", "lanes"), GENERATORS)
NORMAL_TOLERANCE = 2e-5


@pytest.fixture
def make(vk, gpu, algorithm, lanes):
    options = {"lanes": lanes} if lanes else {}
    return lambda seed=SEED: vk.Generator(gpu, algorithm, seed=seed, stream=STREAM, **options)


@pytest.fixture
def words(algorithm, lanes):
    return lambda count: streams.words(algorithm, count, SEED, STREAM, lanes)


def hexadecimal(array):
    return " ".join(f"{word:08x}" for word in array.read())


def test_published_words(vk, gpu):
    assert hexadecimal(vk.Generator(gpu).bits(4)) == "6627e8d5 e169c58d bc57ac4c 9b00dbd8"
    pcg = vk.Generator(gpu, "pcg32", seed=42, stream=54)
    assert hexadecimal(pcg.bits(3)) == "a15c02b7 7b47f409 ba1d3330"
    xoshiro = vk.Generator(gpu, "xoshiro128pp", lane_states=np.array([[1, 2, 3, 4]], np.uint32))
    assert xoshiro.bits(4).read().tolist() == [641, 1573767, 3222811527, 3517856514]


@each_generator
def test_bits_and_uniforms_follow_the_stream(gpu, make, words):
    generator, expected = make(), words(20_002)
    bits, uniforms = Placed(gpu, (10_001,), np.uint32), Placed(gpu, (73, 137))
    generator.bits(10_001, out=bits.view)
    generator.uniform((73, 137), out=uniforms.view)
    np.testing.assert_array_equal(bits.result(), expected[:10_001])
    np.testing.assert_array_equal(uniforms.result().ravel(), streams.uniform(expected[10_001:]))


@each_generator
def test_normals_follow_the_stream(gpu, make, words):
    out = Placed(gpu, (9001,))
    make().normal(9001, out=out.view, mean=-2, stddev=0.5)
    expected = -2 + 0.5 * streams.normal(words(9002))[:9001]
    np.testing.assert_allclose(out.result(), expected, rtol=0, atol=NORMAL_TOLERANCE)


@each_generator
@settings(max_examples=10)
@given(st.lists(st.integers(0, 9) | st.integers(500, 1100), min_size=2, max_size=6))
def test_pieces_are_the_same_as_the_whole(make, counts):
    for kind in ("bits", "normal"):
        pieces, whole = getattr(make(), kind), getattr(make(), kind)
        joined = np.concatenate([pieces(count).read() for count in counts])
        assert joined.tobytes() == whole(sum(counts)).read().tobytes()


@each_generator
def test_a_normal_shares_its_words_with_no_other_draw(make, words):
    generator, expected = make(), words(12)
    normals = streams.normal(expected)
    assert generator.bits(1).read() == expected[0]
    np.testing.assert_allclose(generator.normal(3).read(), normals[2:5], atol=NORMAL_TOLERANCE)
    np.testing.assert_array_equal(generator.bits(3).read(), expected[6:9])
    np.testing.assert_allclose(generator.normal(2).read(), normals[10:], atol=NORMAL_TOLERANCE)


@each_generator
@pytest.mark.parametrize("drawn", [0, 3, 1042])
def test_a_state_can_move_to_another_generator(make, drawn):
    first, second = make(), make(seed=1)
    first.normal(drawn)
    state, lanes = first.get_state()
    assert (state.seed, state.position, state.inside_pair) == (SEED, drawn, drawn % 2)
    second.set_state(state, lanes)
    assert first.normal(700).read().tobytes() == second.normal(700).read().tobytes()


@pytest.mark.parametrize("position", [2**34 - 3, 2**64 - 12])
def test_philox_seeks_and_its_counter_carries(vk, gpu, position):
    generator = vk.Generator(gpu, seed=SEED, stream=2**63 + 5)
    state, lanes = generator.get_state()
    state.position = position
    generator.set_state(state, lanes)
    expected = streams.philox(9, SEED, 2**63 + 5, position)
    np.testing.assert_array_equal(generator.bits(9).read(), expected)


def test_the_default_lanes_lie_one_jump_apart(vk, gpu):
    generator = vk.Generator(gpu, "xoshiro128pp", seed=7)
    _, lanes = generator.get_state()
    assert len(lanes) == 262144
    np.testing.assert_array_equal(lanes[:3], streams.xoshiro_lanes(3, 7))
    assert streams.xoshiro_jump(lanes[-2].tolist()) == lanes[-1].tolist()
    drawn = np.concatenate([generator.bits(n).read() for n in (5, 262_000, 1000, 1_400_000)])
    np.testing.assert_array_equal(drawn, streams.xoshiro_from(lanes, len(drawn)))


def test_one_lane_outlasts_a_drivers_loop_cap(vk, gpu):
    drawn = vk.Generator(gpu, "xoshiro128pp", lanes=1).bits(70_000).read()
    np.testing.assert_array_equal(drawn, streams.words("xoshiro128pp", 70_000, lanes=1))


@pytest.mark.parametrize(("algorithm", "lanes"), GENERATORS[:2] + GENERATORS[-1:])
@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        (np.int32, -3, 4),
        (np.int32, 5, 6),
        (np.int8, -128, 100),
        (np.int16, -300, 7),
        (np.uint32, 0, 2**32),
        (np.uint32, 7, 2**31 + 8),
        (np.int64, -(2**31), 2**30),
        (np.int64, 2**63 - 1000, 2**63 - 1),
    ],
)
def test_integers_follow_the_stream(gpu, make, words, dtype, low, high):
    generator, out = make(), Placed(gpu, (1001,), dtype)
    generator.integers(3, low, high, dtype)
    generator.integers(1001, low, high, dtype, out=out.view)
    expected = streams.integers(words(1004)[3:], low, high, SEED, STREAM, start=3)
    np.testing.assert_array_equal(out.result(), expected)


def test_integers_have_no_bias_where_a_plain_product_would(vk, gpu):
    values = vk.Generator(gpu).integers(300_000, 0, 3 * 2**30, np.uint32).read()
    # Without rejection, multiples of 3 would get half of the draws, or the lowest third would.
    for classes in (values % 3, values >> 30):
        assert abs(np.bincount(classes) / 100_000 - 1).max() < 0.015


@pytest.mark.parametrize("word", [0, 1, 2**31, 2**32 - 2**27, 2**32 - 300, 2**32 - 1])
def test_normals_are_right_at_the_ends_of_the_radius(vk, gpu, word):
    # With the first word of its state 0, a lane's first output is its last word rotated.
    rotated = (word >> 7 | word << 25) & streams.MASK32
    states = np.array([[0, 1, 1, rotated], [5, 6, 7, 8]], np.uint32)
    drawn = vk.Generator(gpu, "xoshiro128pp", lane_states=states).normal(2).read()
    expected = streams.normal(streams.xoshiro_from(states, 2))
    np.testing.assert_allclose(drawn, expected, rtol=0, atol=NORMAL_TOLERANCE * abs(expected).max())


def test_a_view_is_filled_in_its_own_order(vk, gpu):
    out = Placed(gpu, (5, 7), order=[1, 0], steps=[-1, 2])
    vk.Generator(gpu).uniform((5, 7), out=out.view)
    np.testing.assert_array_equal(out.result().ravel(), streams.uniform(streams.philox(35)))


def test_a_refused_draw_takes_nothing_from_the_stream(vk, gpu):
    generator = vk.Generator(gpu)
    with refused("DTYPE", "for uniform it must be f16, bf16, f32 or f64"):
        generator.uniform(4, np.int32)
    with refused("SHAPE", "out has shape"):
        generator.uniform(4, out=gpu.empty(5))
    with refused("ARGUMENT", "low is 3, and must be below high"):
        generator.integers(4, 3, 3)
    with refused("ARGUMENT", "u32 cannot hold"):
        generator.integers(4, -1, 3, np.uint32)
    with refused("LIMIT", r"2\^32"):
        generator.integers(4, -(2**63), 2**63 - 1)
    with refused("ARGUMENT", "stddev is -1"):
        generator.normal(4, stddev=-1)
    assert hexadecimal(generator.bits(1)) == "6627e8d5"


def test_bad_generators_and_states_are_refused(vk, gpu):
    with refused("ARGUMENT", "lanes is 0"):
        vk.Generator(gpu, "xoshiro128pp", lanes=0)
    with refused("LIMIT", "must be 1 to 16777216"):
        vk.Generator(gpu, "xoshiro128pp", lanes=2**32 - 1)
    with refused("ARGUMENT", "lane 1 is all zeros"):
        vk.Generator(gpu, "xoshiro128pp", lane_states=np.array([[1] * 4, [0] * 4], np.uint32))
    with refused("LIMIT", r"below 2\^63"):
        vk.Generator(gpu, "pcg32", stream=2**63)
    xoshiro, philox = vk.Generator(gpu, "xoshiro128pp", lanes=4), vk.Generator(gpu)
    state, lanes = xoshiro.get_state()
    with refused("ARGUMENT", "word_count is 12"):
        xoshiro.set_state(state, lanes[:3])
    with refused("ARGUMENT", "must be the generator's: philox"):
        philox.set_state(state, lanes)
    with refused("ARGUMENT", "inside_pair"):
        philox.set_state(vk.GeneratorState(inside_pair=1), lanes[:0])
    philox.set_state(vk.GeneratorState(position=2**64 - 3), lanes[:0])
    with refused("LIMIT", "stream's limit"):
        philox.bits(4)
