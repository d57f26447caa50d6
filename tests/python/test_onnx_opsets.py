"""What ONNX's node tests leave out, above all older opsets' forms, against onnxruntime."""

import numpy as np
import onnx
import pytest

import vkern.onnx
from lacks import where_possible

from .graphs import assert_same, checked, floats, model_of

pytestmark = [pytest.mark.arrays, pytest.mark.slow]

X = floats(2, 3, 4)
IMAGES = floats(2, 4, 7, 6)
CONSTANTS = {
    "one": [1],
    "ends": [0, -1],
    "parts": [1, 3],
    "far": [-100],
    "back": [-1],
    "pads": [0, 1, -1, 0, 2, 1],
    "low": np.float32(-0.5),
    "w1": floats(4, 3, 2),
    "w2": floats(6, 2, 3, 2),
    "w3": floats(2, 2, 2, 3, 2),
    "b6": floats(6),
    "b4": floats(4),
    "b2": floats(2),
    "m": floats(3, 4),
    "s": floats(3) ** 2,
    "t": floats(3),
    "up": floats(3, 2, 2),
}

# Each has the opsets in which it holds, and the input.
FORMS = [
    ("y = Softmax(x)", (11, 12, 13), X),
    ("y = Softmax<axis=0>(x)", (11, 13), X),
    ("y = LogSoftmax<axis=-2>(x)", (11, 13), X),
    ("y = ReduceMean<axes=[0, -1], keepdims=0>(x)", (11, 13, 17), X),
    ("y = ReduceMean<keepdims=0>(x, ends)", (18, 20), X),
    ("y = ReduceSum<axes=[1]>(x)", (11, 12), X),
    ("y = ReduceMax<axes=[1]>(x)", (11, 12, 13), X),
    ("y = ArgMin<axis=1>(x)", (11,), X),
    ("u = Unsqueeze<axes=[-1, 1]>(x) y = Squeeze<axes=[1]>(u)", (11, 12), X),
    ("u = Unsqueeze(x, ends) y = Squeeze(u)", (13, 20), X),
    ("u, y = Split<axis=-1, split=[1, 3]>(x)", (11, 12), X),
    ("u, y = Split<axis=2>(x, parts)", (13, 18), X),
    ("u, y = Split<axis=2>(x)", (11, 13), X),
    ("y = Slice(x, far, far, one, back)", (11, 13), X),
    ('y = Pad<mode="reflect">(x, pads)', (11, 18), X),
    ("y = Pad(x, pads, low)", (11, 13), X),
    ('y = Clip(x, "", low)', (11, 12, 13), X),
    ("y = Dropout<ratio=0.9>(x)", (11,), X),
    ("y = Flatten<axis=-3>(x)", (11, 13), X),
    ("y = BatchNormalization<epsilon=0.1>(x, s, t, t, s)", (11, 14, 15), X),
    ("y = LayerNormalization(x, m, b4)", (17,), X),
    ("y = LayerNormalization<axis=1>(x, m)", (17, 20), X),
    ("y = Gemm<transA=1, alpha=0.5, beta=2.0>(x, m, b4)", (11, 13), floats(3, 5)),
    ("y = Conv<pads=[2, 1], strides=[2], dilations=[2]>(x, w1, b4)", (11, 20), X),
    ("y = Conv<group=2, pads=[1, 0, 2, 1], dilations=[2, 1]>(x, w2, b6)", (11,), IMAGES),
    ('y = Conv<group=2, auto_pad="SAME_LOWER", strides=[2, 1]>(x, w2)', (11,), IMAGES),
    ('y = Conv<group=2, auto_pad="SAME_UPPER">(x, w2)', (11,), IMAGES),
    ('y = Conv<group=2, auto_pad="VALID">(x, w2)', (11,), IMAGES),
    (
        "y = Conv<group=2, pads=[1, 0, 1, 2, 1, 0], strides=[2, 1, 1], dilations=[2, 1, 1]>"
        "(x, w3, b2)",
        (11,),
        floats(2, 4, 5, 4, 3),
    ),
    ('y = ConvTranspose<auto_pad="SAME_LOWER">(x, up)', (11,), X),
    ("u, y = MaxPool<kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 0, 1]>(x)", (11,), IMAGES),
    ("u, y = MaxPool<kernel_shape=[3, 2], storage_order=1>(x)", (11, 12), IMAGES),
    ("y = AveragePool<kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1>(x)", (11, 19), IMAGES),
    (
        "y = AveragePool<kernel_shape=[3], strides=[2], ceil_mode=1, count_include_pad=1>(x)",
        (11, 19),
        X,
    ),
    (
        "y = AveragePool<kernel_shape=[2], strides=[2], dilations=[2], ceil_mode=1, "
        "count_include_pad=1>(x)",
        (19,),
        np.ones((1, 1, 6), np.float32),
    ),
    (
        "y = AveragePool<kernel_shape=[3, 2], strides=[3, 2], dilations=[2, 2], pads=[1, 0, 1, 0], "
        "ceil_mode=1, count_include_pad=1>(x)",
        (19,),
        IMAGES,
    ),
    ("y = Cast<to=8>(x)", (13,), np.array([True, False])),
    ('y = MaxPool<kernel_shape=[3], strides=[2], auto_pad="VALID", ceil_mode=1>(x)', (11,), X),
    ('y = AveragePool<kernel_shape=[2, 3], auto_pad="SAME_LOWER">(x)', (11, 19), IMAGES),
]


@pytest.mark.parametrize(("body", "opsets", "x"), FORMS, ids=[form[0][:48] for form in FORMS])
def test_a_form_matches_onnxruntime(body, opsets, x):
    for opset in opsets:
        checked(model_of(body, {"x": x}, opset=opset, **CONSTANTS), {"x": x})


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.uint64])
def test_integers_wrap_and_keep_their_order(dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.max, limits.max // 2 + 1, 3], dtype)
    body = "s = Add(x, x) y = Div(s, k) z = Less(s, x) f = Cast<to=1>(s)"
    loaded = vkern.onnx.load(model_of(body, {"x": x}, "y z f", k=dtype(2)))
    expected = [(x + x) // 2, x + x < x, (x + x).astype(np.float32)]
    for _ in range(2):
        assert_same(loaded.run({"x": x}), expected)


def test_strings_are_cast_on_the_host():
    x = np.array(["1.5", "-INF", "1e-3"], object)
    loaded = vkern.onnx.load(
        model_of("f = Cast<to=1>(x) y = Neg(f) z = Cast<to=8>(y)", {"x": x}, "y z")
    )
    assert_same(
        loaded.run({"x": x}),
        [np.float32([-1.5, np.inf, -1e-3]), np.array(["-1.5", "inf", "-0.001"], object)],
    )


SPARSE = np.float32([[0, 5, 0], [0, 0, 7]])


def sparse(indices):
    parts = (onnx.numpy_helper.from_array(x) for x in (np.float32([5, 7]), np.int64(indices)))
    return onnx.helper.make_sparse_tensor(*parts, SPARSE.shape)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("value_float", 1.5, np.float32(1.5)),
        ("value_floats", [1.5, 2.0], np.float32([1.5, 2])),
        ("value_int", 2**40, np.int64(2**40)),
        ("value_ints", [1, 2], np.int64([1, 2])),
        ("value_string", "é", np.array("é", object)),
        ("value_strings", ["a", "b"], np.array(["a", "b"], object)),
        ("sparse_value", sparse([1, 5]), SPARSE),
        ("sparse_value", sparse([[0, 1], [1, 2]]), SPARSE),
    ],
)
def test_each_kind_of_constant(name, value, expected):
    node = onnx.helper.make_node("Constant", [], ["y"], **{name: value})
    assert_same(vkern.onnx.backend.run_node(node, []), [expected])


def test_dropout_without_a_seed_draws_anew():
    x = np.ones(4000, np.float32)
    model = model_of("y, z = Dropout(x, r, t)", {"x": x}, "y z", r=np.float32(0.75), t=True)
    loaded = vkern.onnx.load(model)
    (y, mask), (_, next_mask) = (map(np.asarray, loaded.run({"x": x})) for _ in range(2))
    assert_same([y], [np.float32(mask * 4)])
    assert 0.2 < mask.mean() < 0.3
    assert (mask != next_mask).any()


def test_dropout_with_a_seed_repeats_its_masks_from_load_to_load_and_not_from_run_to_run():
    x = np.ones(100, np.float32)
    model = model_of("y, z = Dropout<seed=3>(x, r, t)", {"x": x}, "z", r=np.float32(0.5), t=True)
    masks = np.random.RandomState(3).uniform(size=(3, 100)) >= 0.5
    for loaded in (vkern.onnx.load(model), vkern.onnx.load(model)):
        for mask in masks:
            assert_same(loaded.run({"x": x}), [mask])


def test_the_norm_of_integers_may_have_squares_past_their_type():
    x = np.int32([3 * 2**20, 4 * 2**20])
    with where_possible(np.float64):
        loaded = vkern.onnx.load(model_of("y = ReduceL2(x)", {"x": x}))
        assert_same(loaded.run({"x": x}), [np.int32([5 * 2**20])])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("u = Mul(x, big) n = Neg(u) y = Sum(u, u, n)", [[32768], [-32768]]),
        ("y = Gemm<transA=1, alpha=0.125>(x, x)", [[16384]]),
        ("y, m, v = BatchNormalization<training_mode=1>(x, one, zero, zero, one)", [[1], [-1]]),
    ],
)
def test_no_step_inside_an_operator_overflows_float16(body, expected):
    x = np.float16([[256], [-256]])
    constants = {"big": np.float16(128), "one": np.float16([1]), "zero": np.float16([0])}
    with where_possible(np.float16):
        loaded = vkern.onnx.load(model_of(body, {"x": x}, **constants))
        assert_same(loaded.run({"x": x}), [np.float16(expected)])


def test_a_range_of_integers_counts_exactly():
    inputs = [np.array(number, np.int64) for number in (0, 2**60 + 1, 2**59)]
    node = onnx.helper.make_node("Range", ["start", "limit", "delta"], ["y"])
    assert_same(vkern.onnx.backend.run_node(node, inputs), [np.int64([0, 2**59, 2**60])])


def test_a_divisor_whose_reciprocal_overflows_stays_out_of_the_softmax():
    x = np.float32([2**-130, 0])
    checked(model_of("u = Div(x, k) y = Softmax(u)", {"x": x}, k=x[0]), {"x": x})


def test_feeds_pass_the_gate_for_host_data():
    x = np.int16([1, -300])
    loaded = vkern.onnx.load(model_of("y = Neg(x)", {"x": x}))
    assert_same(loaded.run({"x": x.astype(">i2")}), [-x])
    masked = np.ma.array(x, mask=[0, 1])
    with pytest.raises(TypeError, match="masked array"):
        loaded.run({"x": masked})
    with pytest.raises(TypeError, match="masked array"):
        vkern.onnx.backend.run_node(onnx.helper.make_node("Neg", ["x"], ["y"]), [masked])
