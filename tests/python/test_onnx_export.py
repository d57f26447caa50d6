"""Exported layers give in onnxruntime, and in vkern again, what they give themselves."""

import functools

import numpy as np
import onnx
import pytest

import vkern
from vkern import nn
from vkern.onnx import Port, export, load

from .graphs import assert_same, floats, session_of

pytestmark = [pytest.mark.arrays, pytest.mark.slow]

IMAGES, ROWS = floats(3, 4, 9, 8), floats(3, 6)
TOKENS = np.arange(15).reshape(3, 5) % 7


class Residual(nn.Layer):
    def __init__(self, inner):
        self.inner = inner

    def forward(self, x, training):
        return x + 0.5 * self.inner(x, training=training)

    def to_onnx(self, graph, x):
        return graph.node("Add", x, graph.node("Mul", graph.layer(self.inner, x), 0.5))


class Doubled(nn.ReLU):
    def forward(self, x, training):
        return 2 * x


def varied(layer):
    """A norm whose parameters are not the neutral ones that it starts with."""
    rng = np.random.default_rng(1)
    for name in ("weight", "bias", "running_mean", "running_var"):
        if (array := getattr(layer, name, None)) is not None:
            array[...] = rng.uniform(0.5, 2, array.shape)
    return layer


def convolutional():
    block = nn.Sequence(
        nn.Conv2d(4, 6, (3, 2), stride=(1, 2), padding=(1, 0, 2, 1), dilation=(2, 1), groups=2),
        varied(nn.BatchNorm(6)),
        nn.ReLU(),
    )
    return nn.Sequence(
        block,
        nn.MaxPool2d(2, stride=1, dilation=(2, 1)),
        nn.Conv2d(6, 4, 1, bias=False, activation="gelu"),
        nn.Softmax(1),
        nn.AveragePool2d(2, padding=1, count_padding=True),
        nn.Flatten(),
        nn.Dropout(0.5),
        nn.Dense(32, 5, activation="relu"),
        nn.Sigmoid(),
    )


def textual():
    return nn.Sequence(
        nn.Embedding(7, 6),
        Residual(nn.Sequence(varied(nn.LayerNorm(6)), nn.Dense(6, 6), nn.GELU())),
        nn.Dense(6, 4, bias=False),
        nn.Softmax(),
    )


def assert_exports(layer, x, opsets):
    expected = [np.asarray(layer(vkern.asarray(x)))]
    for opset in opsets:
        model = export(layer, x[:1], opset=opset)
        assert model.opset_import[0].version == opset
        assert_same(session_of(model).run(None, {"input": x}), expected)
        loaded = load(model)
        assert loaded.outputs == (Port("output", np.float32, ("batch", *expected[0].shape[1:])),)
        assert_same(loaded.run({"input": x}), expected)


@pytest.mark.parametrize(("make", "x"), [(convolutional, IMAGES), (textual, TOKENS)])
def test_all_layers_export_in_all_opsets(make, x):
    assert_exports(make(), x, range(11, 21))


@pytest.mark.parametrize(
    "kind",
    [nn.MaxPool2d, nn.AveragePool2d, functools.partial(nn.AveragePool2d, count_padding=True)],
)
@pytest.mark.parametrize(("window", "stride", "padding"), [(2, 2, 1), (2, (3, 4), 0), (3, 2, 0)])
def test_ceil_mode_keeps_its_shapes(kind, window, stride, padding):
    assert_exports(kind(window, stride=stride, padding=padding, ceil_mode=True), IMAGES, [11, 20])


def test_lines_and_transposed_convolutions_export():
    layer = nn.Sequence(
        nn.Conv1d(4, 2, 3, padding=(2, 0)),
        nn.ConvTranspose1d(2, 4, 3, stride=2, padding=(0, 1), output_padding=1, groups=2),
    )
    assert_exports(layer, IMAGES[..., 0].copy(), [11])


def test_a_dilated_average_needs_opset_19():
    layer = nn.AveragePool2d(2, dilation=2, padding=1, ceil_mode=True, count_padding=True)
    assert_exports(layer, IMAGES, [19])
    with pytest.raises(ValueError, match="needs opset 19"):
        export(layer, IMAGES)


def test_a_shared_weight_is_stored_once_and_no_layer_is_a_model_too():
    shared = nn.Dense(6, 6)
    assert len(export(nn.Sequence(shared, shared), ROWS).graph.initializer) == 2
    assert_exports(nn.Dropout(0.5), ROWS, [17])


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    path = tmp_path / "model.onnx"
    model = export(nn.ReLU(), ROWS, path)

    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match=r"No space.*model\.onnx"):
        export(nn.Sigmoid(), ROWS, path)
    assert list(tmp_path.iterdir()) == [path]
    assert onnx.load(path) == model


def test_permissions_and_links_stay(tmp_path):
    path, link = tmp_path / "model.onnx", tmp_path / "latest.onnx"
    link.symlink_to(path.name)
    export(nn.ReLU(), ROWS, link)
    path.chmod(0o640)
    model = export(nn.Sigmoid(), ROWS, link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o640
    assert onnx.load(path) == model
    with pytest.raises(IsADirectoryError):
        export(nn.ReLU(), ROWS, tmp_path)


def test_what_cannot_be_exported_is_refused():
    with pytest.raises(TypeError, match="layer Doubled: it needs a method to_onnx"):
        export(nn.Sequence(nn.ReLU(), Doubled()), ROWS)
    with pytest.raises(ValueError, match="from 11 to 20"):
        export(nn.ReLU(), ROWS, opset=10)
    with pytest.raises(ValueError, match="axis for the batch"):
        export(nn.ReLU(), np.float32(1))
