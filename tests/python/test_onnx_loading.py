"""Loading and running: sources, feeds, dynamic sizes, memory and refusals."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import vkern
import vkern.onnx
from vkern import _core
from vkern.onnx import Port, UnsupportedError, backend, load

from .graphs import assert_same, checked, floats, model_of

pytestmark = [pytest.mark.arrays, pytest.mark.slow]

X, W = floats(2, 40), floats(40)
# Swaps the lengths of the two axes, and adds each position's number.
DYNAMIC = """shape = Shape(x) rows = Gather(shape, zero) columns = Gather(shape, one)
    first = Unsqueeze(columns, axes) last = Unsqueeze(rows, axes) new = Concat<axis=0>(first, last)
    r = Reshape(x, new) count = Size(r) i = Range(zero, count, one) f = Cast<to=1>(i)
    now = Shape(r) g = Reshape(f, now) y = Add(r, g)"""


def adding():
    model = model_of("y = Add(x, w)", {}, w=W)
    model.graph.input.append(onnx.helper.make_tensor_value_info("x", 1, ["batch", 40]))
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    return model


def dynamic():
    return model_of(DYNAMIC, {"x": X}, "y now", zero=0, one=1, axes=[0])


def test_onnx_is_imported_at_first_use_and_missed_clearly(python):
    python("""
        import sys, vkern
        assert "onnx" not in sys.modules and not hasattr(vkern, "onyx")
        sys.modules["onnx"] = None
        try:
            vkern.onnx
        except ImportError as error:
            assert "pip install onnx" in str(error)
        else:
            raise AssertionError
        del sys.modules["onnx"]
        assert vkern.onnx.load
    """)


def test_paths_bytes_and_external_data_load(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(adding(), path, save_as_external_data=True, location="weights", size_threshold=0)
    for source in (path, str(path), adding().SerializeToString()):
        assert_same(load(source).run({"x": X}), [X + W])
    with pytest.raises(ValueError, match="'w' lies in another file"):
        load(path.read_bytes())
    (tmp_path / "weights").unlink()
    with pytest.raises(ValueError, match=r"external data of .*model\.onnx"):
        load(path)


def test_what_is_no_model_is_refused(tmp_path):
    whole, path = adding().SerializeToString(), tmp_path / "model.onnx"
    for data in (b"", b"version https://git-lfs.github.com/spec/v1\n", whole[:99]):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"model\.onnx is not a.* ONNX model"):
            load(path)
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "absent.onnx")
    with pytest.raises(TypeError, match="path, bytes or a ModelProto"):
        load(3)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Add(x, z)", r"Add node 'y' reads \['z'\]"),
        ("y = Neg(x) y = Abs(x)", "a second time"),
        ("= Abs(x) y = Neg(x)", "Abs node of the model has no output"),
        ("z = Neg(x)", r"defines its outputs \['y'\]"),
        ("y = Add(x, i)", "Add node 'y' is not valid.*type"),
        ("y = Softmax<axes=1>(x)", "Softmax node 'y' is not valid.*axes"),
        ("y = Concat(x, x)", "Concat node 'y' is not valid.*axis"),
    ],
)
def test_a_faulty_graph_is_refused(body, message):
    with pytest.raises(ValueError, match=message):
        load(model_of(body, {"x": X}, i=1))


def test_all_unsupported_operators_are_named_at_once():
    body = """a = Det(x) b = Det(a) c = com.example.Relu(b) d = Relu(c)
        y = If<then_branch=yes () => (t) { t = NonZero(d) }, else_branch=no () => (d) {}>(x)"""
    model = model_of(body, {"x": X})
    model.opset_import.add(domain="com.example", version=2)
    with pytest.raises(UnsupportedError) as caught:
        load(model)
    named = [f"{op} (ai.onnx, opset 17)" for op in ("Det", "If", "NonZero")]
    assert caught.value.operators == [*named, "Relu (com.example, opset 2)"]
    assert all(each in str(caught.value) for each in caught.value.operators)
    assert not backend.is_compatible(model)
    assert backend.is_compatible(adding())


@pytest.mark.parametrize(("op", "opset"), [("Softmax", 10), ("Gelu", 19), ("Relu", 1000)])
def test_an_opset_with_another_form_is_refused(op, opset):
    with pytest.raises(UnsupportedError, match=rf"{op} \(ai.onnx, opset {opset}\)"):
        load(model_of(f"y = {op}(x)", {"x": X}, opset=opset))


def test_a_models_own_functions_are_inlined():
    model = model_of("y = own.Twice(x)", {"x": X})
    model.opset_import.add(domain="own", version=1)
    text = '<domain: "own", opset_import: ["": 17]> Twice (a) => (b) { b = Add(a, a) }'
    model.functions.append(onnx.parser.parse_function(text))
    checked(model, {"x": X})


def test_ports_tell_names_types_and_shapes():
    loaded = load(adding())
    assert loaded.inputs == (Port("x", np.float32, ("batch", 40)),)
    assert loaded.outputs == (Port("y", np.float32, ("batch", 40)),)


@pytest.mark.parametrize(
    ("feeds", "error", "message"),
    [
        ({}, ValueError, r"missing inputs \['x'\]"),
        ({"x": X, "w": W}, ValueError, r"unknown inputs \['w'\]: the model takes \['x'\]"),
        ([X], TypeError, "must map"),
        ({"x": X.astype(float)}, TypeError, "'x' must have type float32, and has float64"),
        ({"x": W}, ValueError, r"'x' must have shape \('batch', 40\), and has \(40,\)"),
        ({"x": X[:, :1]}, ValueError, r"and has \(2, 1\)"),
    ],
)
def test_wrong_feeds_are_refused(feeds, error, message):
    with pytest.raises(error, match=message):
        load(adding()).run(feeds)


def test_an_error_names_its_node_and_leaves_the_model_usable():
    loaded = load(model_of("y = Add(x, w)", {"x": X}, w=W))
    with pytest.raises(ValueError, match="in the Add node 'y'"):
        loaded.run({"x": X[:, :7]})
    assert_same(loaded.run({"x": X}), [X + W])


def test_outputs_can_be_chosen():
    loaded = load(model_of("y = Add(x, w) z = Neg(y)", {"x": X}, "y z", w=W))
    assert_same(loaded.run({"x": X}, ["z", "y"]), [-(X + W), X + W])
    assert_same(loaded.run({"x": X}, ["y"]), [X + W])
    with pytest.raises(ValueError, match=r"unknown outputs \['w'\]"):
        loaded.run({"x": X}, ["w"])


def test_an_initializer_that_is_an_input_can_be_overridden():
    model = model_of("n = Neg(w) y = Add(x, n)", {"x": X, "w": W}, w=W)
    loaded = checked(model, {"x": X}, {"x": X, "w": X[0]}, {"x": X, "w": X[1]})
    assert [port.name for port in loaded.inputs + loaded.optional_inputs] == ["x", "w"]
    assert_same(backend.run_model(model, X), [X - W])
    assert_same([backend.run_model(model, [X, X[0]])["y"]], [X - X[0]])


def test_results_share_no_memory():
    body = (
        "a = Identity(x) b = Transpose(x) c = Identity(w) d = Neg(x) e = Identity(d) f = Shape(x)"
    )
    loaded, x = load(model_of(body, {"x": X}, "a b c d e f", w=W)), vkern.asarray(X)
    for _ in range(3):
        for result, expected in zip(
            loaded.run({"x": x}), [X, X.T, W, -X, -X, np.int64(X.shape)], strict=True
        ):
            assert_same([result], [expected])
            result[...] = 0


def test_sizes_are_dynamic():
    checked(dynamic(), *({"x": floats(*shape)} for shape in [(2, 3), (3, 2), (8, 10), (1, 1)]))


def test_shape_arithmetic_never_waits_and_is_done_once(monkeypatch):
    loaded = load(dynamic())
    with monkeypatch.context() as patch:
        patch.delattr(_core, "download")
        loaded.run({"x": X}, ["y"])
        x = vkern.asarray(X)
        patch.delattr(_core, "upload")
        (y,) = loaded.run({"x": x}, ["y"])
    assert_same([y], [X.reshape(40, 2) + np.arange(80, dtype=np.float32).reshape(40, 2)])


def test_shapes_may_depend_on_values():
    feeds = [{"x": X, "n": np.int64([n, -1])} for n in (4, 8)]
    body = "m = Abs(n) k = Min(m, n) r = Reshape(x, k) s = Shape(r) y = Expand(one, s)"
    checked(model_of(body, feeds[0], "y r", one=np.float32(1)), *feeds)


def test_memory_is_freed_as_a_run_goes(monkeypatch):
    device, used, concatenate = vkern.Device(), [], _core.concatenate

    def watched(*arguments):
        device.wait()
        used.append(device.memory().used_bytes)
        return concatenate(*arguments)

    monkeypatch.setattr(_core, "concatenate", watched)
    body = " ".join(f"x{i + 1} = Concat<axis=0>(x{i})" for i in range(8))
    feeds = {"x0": floats(1 << 16)}
    loaded = load(model_of(body, feeds, "x8"))
    gc.collect()
    loaded.run(feeds)
    assert len(used) == 8
    assert max(used) - min(used) < feeds["x0"].nbytes


def test_recordings_are_bounded():
    device, loaded, used = vkern.Device(), load(dynamic()), []
    gc.collect()
    for rows in range(200, 100, -1):
        for _ in range(2):
            loaded.run({"x": floats(rows, 4)})
        device.wait()
        used.append(device.memory().used_bytes)
    assert used[-1] <= used[40]


def test_shapes_that_come_again_are_replayed(monkeypatch):
    feeds, calls, concatenate = {"x": floats(5)}, [], _core.concatenate
    monkeypatch.setattr(_core, "concatenate", lambda *all: calls.append(1) or concatenate(*all))
    loaded = load(model_of("y = Concat<axis=0>(x, x)", feeds, "y"))

    def run(value):
        return loaded.run({"x": np.full(5, value, np.float32)})[0]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, range(50)))
    assert [y.tolist() for y in results] == [[i] * 10 for i in range(50)]
    assert len(calls) == 2


def test_a_model_runs_on_a_tape_and_in_a_recording():
    feeds = {"x": floats(3)}
    loaded, x = load(model_of("y = Mul(x, x)", feeds, "y")), vkern.nn.parameter(feeds["x"])
    for _ in range(3):
        loaded.run({"x": x})
        with vkern.nn.Tape() as tape:
            (y,) = loaded.run({"x": x})
        np.testing.assert_array_equal(tape.gradient(y, x), 2 * feeds["x"])
    step = vkern.nn.Recording(lambda x: loaded.run({"x": x})[0], x)
    assert step(np.float32([1, 2, 3])).tolist() == [1, 4, 9]
