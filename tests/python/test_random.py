"""vkern.random against the streams that docs/random.md defines."""

import copy
import pickle

import numpy as np
import pytest

import vkern
from vkern.random import Generator

from .twins import assert_matches, thin

pytestmark = pytest.mark.arrays

ALGORITHMS = {"philox": {}, "pcg32": {}, "xoshiro128pp": {"lanes": 5}}

# The known answers that the algorithms' authors publish.
FIRST_WORDS = [
    ({"algorithm": "philox", "seed": 0}, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ({"algorithm": "pcg32", "seed": 42, "stream": 54}, [0xA15C02B7, 0x7B47F409, 0xBA1D3330]),
    ({"algorithm": "xoshiro128pp", "lane_states": [[1, 2, 3, 4]]}, [641, 1573767, 3222811527]),
]


@pytest.mark.parametrize(("options", "words"), FIRST_WORDS)
def test_first_words(options, words):
    assert_matches(Generator(**options).bits(len(words)), np.uint32(words))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_pickle_or_a_copy_goes_on_where_the_generator_was(algorithm):
    generator = Generator(algorithm, stream=3, **ALGORITHMS[algorithm])
    generator.normal(7, dtype="float32")  # This ends inside a pair.
    others = [pickle.loads(pickle.dumps(generator)), copy.copy(generator)]
    expected = generator.normal(7, dtype="float32").tolist()
    for other in others:
        assert other.normal(7, dtype="float32").tolist() == expected
        assert (other.state, repr(other)) == (generator.state, repr(generator))


def test_the_first_format_of_pickles_is_still_read():
    first = (
        b"cvkern._pickles\nload_generator\n(K\x01(Valgorithm\nVphilox\nVseed\nK\x00Vstream\nK\x00"
        b"Vposition\nK\x02Vinside_pair\nK\x00Vlane_states\nC\x00dtR."
    )
    assert pickle.loads(first).bits(2).tolist() == FIRST_WORDS[0][1][2:]


def test_seeds_and_streams_differ():
    generators = [Generator(), Generator(), Generator(seed=1), Generator(seed=1, stream=1)]
    assert len({tuple(generator.bits(4).tolist()) for generator in generators}) == 4
    assert Generator(seed=generators[0].seed).bits(8).tolist()[4:] == generators[0].bits(4).tolist()


@pytest.mark.parametrize("dtype", thin(["float32", None, "float16"]))
def test_distributions(dtype):
    generator, count = Generator(seed=5), 40_000
    uniform = generator.uniform((2, count // 2), dtype=dtype)
    normal = generator.normal(count, mean=3, stddev=2, dtype=dtype)
    assert uniform.dtype == normal.dtype == (dtype or "float64")
    assert uniform.shape == (2, count // 2)
    uniform, normal = np.asarray(uniform, np.float64), np.asarray(normal, np.float64)
    assert 0 <= uniform.min() < uniform.max() < 1
    moments = uniform.mean(), uniform.var(), normal.mean() / 2, normal.std() / 2
    np.testing.assert_allclose(moments, (1 / 2, 1 / 12, 3 / 2, 1), atol=4 / count**0.5)


def test_integers():
    drawn = Generator(seed=5).integers(-2, 3, (10, 20))
    assert (drawn.dtype, drawn.shape) == (np.int64, (10, 20))
    assert set(np.asarray(drawn).flat) == {-2, -1, 0, 1, 2}


def test_an_output_gives_the_shape_and_the_type():
    matrix = vkern.zeros((3, 2), "float32")
    pending, column = matrix + 1, matrix[:, 1]
    assert Generator(seed=2).uniform(out=column) is column
    expected = Generator(seed=2).uniform(3, dtype="float32").tolist()
    assert matrix.T.tolist() == [[0, 0, 0], expected]
    assert pending.tolist() == [[1, 1]] * 3


def test_permutations_and_shuffles_agree():
    order = np.asarray(Generator(seed=9).permutation(50))
    assert sorted(order) == list(range(50)) != list(order)
    host = np.arange(100).reshape(2, 50)
    x = vkern.asarray(host)
    assert_matches(Generator(seed=9).permutation(x, axis=1), host[:, order])
    Generator(seed=9).shuffle(x.T)
    assert_matches(x, host[:, order])


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        (lambda g: Generator("mt19937"), ValueError, "must be one of"),
        (lambda g: Generator(seed=-1), ValueError, "seed is -1"),
        (lambda g: Generator(seed=1.5), TypeError, "float"),
        (lambda g: Generator(lanes=4), ValueError, "philox has no lanes"),
        (lambda g: Generator("xoshiro128pp", lanes=2, lane_states=[1] * 4), ValueError, "4 words"),
        (lambda g: g.uniform(3, dtype="int32"), TypeError, "i32"),
        (lambda g: g.uniform(3, out=vkern.zeros(4)), ValueError, "shape"),
        (lambda g: g.normal(out=np.zeros(4)), TypeError, "vkern.Array"),
        (lambda g: g.normal(-1), ValueError, "negative"),
        (lambda g: g.integers(3, 3, 1), ValueError, "low"),
    ],
)
def test_a_refused_call_draws_nothing(code, error, message):
    generator = Generator(seed=0)
    with pytest.raises(error, match=message):
        code(generator)
    assert generator.state == Generator(seed=0).state
