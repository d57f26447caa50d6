"""Quantized weights, and weights of 16 bits beside f32, against float64."""

import copy
import pickle

import numpy as np
import pytest

import vkern as vk
from vkern import nn

from .networks import ACTIVATIONS, EPSILONS, assert_close, drawn

pytestmark = pytest.mark.arrays


def decoded(weight):
    """From its arrays, by the documented format."""
    codes, scales, _ = (np.asarray(each) for each in weight.arrays("w").values())
    if weight.bits == 4:
        codes = np.stack([codes & 15, codes >> 4], -1).reshape(*scales.shape, -1).astype(int) - 8
    whole = codes * scales.astype(np.float64)[..., None]
    return whole.reshape(len(whole), -1)[:, : weight.shape[1]]


def assert_product(y, x, w, dtype, rest=lambda sums: sums):
    """Matrix units take the weights in the type of x."""
    ulps = 16 + (dtype != "float32") * 2 * EPSILONS[dtype] / EPSILONS["float32"]
    assert_close(y, rest(x @ w.T), dtype, ulps, scale=np.sqrt(np.mean((x @ w.T) ** 2)))


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(("dtype", "block"), [("float32", 32), ("float16", 16), ("bfloat16", 128)])
def test_each_weight_is_within_half_a_step(rng, bits, dtype, block):
    sizes = 10.0 ** rng.uniform(-3, 3, (37, 1)) if dtype == "float16" else 10.0 ** np.c_[-18:19]
    w = vk.asarray(rng.standard_normal((37, 300)) * sizes + (rng.random((37, 1)) < 0.2), dtype)
    host, weight = np.asarray(w, np.float64), nn.quantize(w, bits, block)
    assert (weight.shape, weight.dtype, weight.bits, weight.block) == (
        w.shape,
        w.dtype,
        bits,
        block,
    )
    blocks = np.pad(np.abs(host), [(0, 0), (0, -300 % block)]).reshape(37, -1, block)
    step = blocks.max(-1).repeat(block, 1)[:, :300] / (2 ** (bits - 1) - 1)
    assert (np.abs(decoded(weight) - host) <= step / 2 * (1 + 2**-7)).all()
    np.testing.assert_array_equal(weight.dequantize(), vk.asarray(decoded(weight), dtype))
    assert weight.nbytes == blocks.size * bits // 8 + blocks.size // block * 2


@pytest.mark.parametrize("bits", [4, 8])
def test_extreme_blocks(bits):
    w = np.zeros((5, 32), np.float16)
    w[1, :2], w[2, 5], w[3, 7], w[4, :16] = (65504, -65504), np.inf, np.nan, np.arange(-8, 8)
    w[4] *= 2 ** (bits - 4)
    found = np.asarray(nn.quantize(w, bits).dequantize())
    np.testing.assert_array_equal(found[[0, 4]], w[[0, 4]])
    np.testing.assert_allclose(found[1], w[1], rtol=2.1 / 2**bits + 2**-7)
    assert np.isnan(found[2:4]).all()


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(
    ("dtype", "shape", "block"),
    [
        ("float32", (1120,), 32),
        ("float16", (2, 77), 16),
        ("bfloat16", (1, 1, 512), 256),
        ("float32", (3, 15, 200), 64),
        ("float16", (45, 96), 32),
    ],
)
def test_dense(rng, bits, dtype, shape, block):
    (x, host), (bias, host_bias) = drawn(rng, shape, dtype), drawn(rng, 70, dtype)
    weight = nn.quantize(drawn(rng, (70, shape[-1]))[0], bits, block)
    y = nn.dense(x, weight, bias, activation="relu")
    assert_product(y, host, decoded(weight), dtype, lambda y: np.maximum(y + host_bias, 0))


def test_dense_of_views_with_an_epilogue(rng):
    (x, host), (added, host_added) = drawn(rng, (65, 2)), drawn(rng, (2, 12))
    weight = nn.quantize(drawn(rng, (64, 12))[0].T)
    y = nn.dense(x[1:].T, weight) + added
    assert_product(y, host[1:].T, decoded(weight), "float32", lambda y: y + host_added)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("shape", [(203,), (2, 19, 72)])
def test_weights_of_16_bits_beside_f32(rng, dtype, shape):
    (x, host), (w, host_w) = drawn(rng, shape), drawn(rng, (50, shape[-1]), dtype)
    bias, host_bias = drawn(rng, 50, dtype)
    assert_product(nn.dense(x, w, bias), host, host_w, "float32", lambda y: y + host_bias)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("is_quantized", [False, True])
def test_gradients_are_those_of_the_widened_weight(rng, activation, is_quantized):
    x, bias, w = drawn(rng, (2, 5, 40))[0], drawn(rng, 9)[0], drawn(rng, (9, 40), "float16")[0]
    weight = nn.quantize(w.astype(vk.float32)) if is_quantized else w

    def gradients(widened):
        with nn.Tape() as tape:
            tape.watch(x, bias, w)
            y = nn.dense(x, widened(weight), bias, activation=activation) ** 2
        return tape.gradient(y, [x, bias, w])

    wide = gradients(nn.Quantized.dequantize if is_quantized else lambda w: w.astype(vk.float32))
    for found, expected in zip(gradients(lambda w: w), wide, strict=True):
        assert_close(found, np.asarray(expected, np.float64), found.dtype.name, 64)


@pytest.mark.parametrize("bits", [4, 8])
def test_rows(rng, bits):
    weight, indices = nn.quantize(drawn(rng, (11, 50))[0], bits), np.array([[3, 3], [-1, 0]])
    np.testing.assert_array_equal(weight[vk.asarray(indices)], decoded(weight)[indices])
    np.testing.assert_array_equal(weight[4], decoded(weight)[4])
    np.testing.assert_array_equal(vk.take(weight, indices, axis=0), decoded(weight)[indices])
    with pytest.raises(IndexError):
        np.asarray(weight[vk.asarray([11])])


def test_files_and_copies_keep_it(rng, tmp_path):
    weight, path = nn.quantize(drawn(rng, (6, 70), "float16")[0], 4, 64), tmp_path / "w.safetensors"
    nn.save(path, {"layer.weight": weight, "layer.bias": np.ones(6)})
    loaded, restored = nn.load(path), nn.quantize(np.zeros((6, 70), np.float16), 4, 64)
    nn.restore(path, {"layer.weight": restored})
    assert loaded.keys() == {"layer.weight", "layer.bias"}
    for each in (
        loaded["layer.weight"],
        restored,
        pickle.loads(pickle.dumps(weight)),
        copy.deepcopy(weight),
    ):
        assert repr(each) == "Quantized((6, 70), float16, bits=4, block=64)"
        np.testing.assert_array_equal(decoded(each), decoded(weight))


@pytest.mark.parametrize(
    ("part", "change", "words"),
    [
        ("scales", lambda x: x[1:], "have the shapes"),
        ("scales", lambda x: x.astype(vk.float32), "must have type bf16"),
        ("codes", lambda x: x[..., 1:], "block is 30"),
        ("codes", lambda x: x[0], "have the shapes"),
        ("template", lambda _: vk.zeros((0, 97)), "just cover the columns"),
    ],
)
def test_a_file_whose_parts_do_not_fit_is_refused(tmp_path, part, change, words):
    arrays = nn.quantize(np.ones((6, 70), np.float32)).arrays("w")
    nn.save(tmp_path / "w", arrays | {f"w.{part}": change(arrays[f"w.{part}"])})
    with pytest.raises((TypeError, ValueError), match=words):
        nn.load(tmp_path / "w")


def test_layers_take_it_in_place_of_their_weight(rng):
    head, words = nn.Dense(40, 9, bias=False), nn.Embedding(9, 40)
    head.weight = words.weight = weight = nn.quantize(drawn(rng, (9, 40))[0], 8)
    rows = decoded(weight)[[3, 0]]
    assert_product(head(words(vk.asarray([3, 0]))), rows, decoded(weight), "float32")


@pytest.mark.parametrize(("bits", "dtype"), [(4, "float32"), (8, "bfloat16")])
def test_a_few_large_rows_do_not_overflow_on_the_way(rng, bits, dtype):
    x = vk.asarray(rng.uniform(-1, 1, (2, 288)) * [[1], [2.0**127]], dtype)
    weight = nn.quantize(vk.asarray(rng.uniform(-1, 1, (7, 288)) / 4096, "float32"), bits)
    found = *nn.dense(x, weight), nn.dense(x[1], weight)
    for y, row in zip(found, np.asarray(x, float)[[0, 1, 1]], strict=True):
        assert_product(y, row, decoded(weight), dtype)


@pytest.mark.parametrize("kinds", ["aq", "qq"])
def test_a_replay_refuses_a_weight_that_was_replaced(kinds):
    first, second = ({"a": nn.parameter, "q": nn.quantize}[kind] for kind in kinds)
    layer, x = nn.Dense(32, 4), vk.ones((1, 32), "float32")
    weight = layer.weight
    layer.weight = first(weight)
    step = nn.Recording(layer, x)
    np.testing.assert_array_equal(step(x), layer(x))
    layer.weight = second(weight * 2)
    with pytest.raises(ValueError, match="weight is no longer what"):
        step(x)


def test_each_replay_has_its_own_quantized_result():
    ones = vk.ones((1, 32), "float32")
    step = nn.Recording(nn.quantize, ones)
    results = [step(ones * factor) for factor in (2, 4, 8)]
    assert [each.dequantize()[0, 0].item() for each in results] == [2, 4, 8]
    with pytest.raises(TypeError, match="quantized weight cannot be an input"):
        nn.Recording(nn.dense, ones, results[0])


def test_a_file_that_is_quantized_otherwise_than_its_layer_is_refused(tmp_path):
    plain, small = nn.Dense(32, 4), nn.Dense(32, 4)
    small.weight = nn.quantize(small.weight)
    for saved, loaded, words in (small, plain, "is quantized"), (plain, small, "is not quantized"):
        saved.save(tmp_path / "layer")
        with pytest.raises(ValueError, match=f'"weight" {words} in the file'):
            loaded.load(tmp_path / "layer")


def test_empty_axes():
    y = nn.dense(
        vk.ones((3, 0), dtype=vk.float32), nn.quantize(np.ones((2, 0), np.float32)), [1, 2]
    )
    np.testing.assert_array_equal(y, [[1, 2]] * 3)
    weight = nn.quantize(np.ones((0, 40), np.float32))
    assert nn.dense(vk.ones((2, 3, 40), dtype=vk.float32), weight).shape == (2, 3, 0)


def test_refusals():
    w = vk.ones((4, 32), dtype=vk.float32)
    for call, error, words in [
        (lambda: nn.quantize(w, 3), ValueError, "bits is 3"),
        (lambda: nn.quantize(w, block=48), ValueError, "block is 48"),
        (lambda: nn.quantize(w[0]), ValueError, "two axes"),
        (lambda: nn.quantize(w.astype(vk.int8)), TypeError, "real floating"),
        (lambda: nn.dense(w[:, 1:], nn.quantize(w)), ValueError, "weight has shape"),
        (lambda: nn.dense(w, nn.quantize(w), w[0]), ValueError, "bias has shape"),
        (lambda: nn.dense(w.astype(vk.float16), w), TypeError, "weight has type f32"),
    ]:
        with pytest.raises(error, match=words):
            call()
