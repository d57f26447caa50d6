"""Writing layers as ONNX models."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import onnx

from vkern import Array, nn
from vkern.nn._layers import Convolution

from ._builder import Builder, host_copy
from ._files import write_atomically
from ._graph import OLDEST_OPSET, Port

OPSETS = range(OLDEST_OPSET, 21)


class Exporter(Builder):
    """What a layer's `to_onnx` gets as its graph."""

    def layer(self, layer: Any, x: Port) -> Port:
        """Adds a whole layer."""
        if hasattr(layer, "to_onnx"):
            y = layer.to_onnx(self, x)
            if not isinstance(y, Port):
                raise TypeError(f"{type(layer).__name__}.to_onnx must return a value of the graph")
            return y
        for kind, write in WRITERS.items():
            # A subclass that computes something else is not what its base's nodes say.
            if isinstance(layer, kind) and type(layer).forward is kind.forward:
                return write(self, layer, x)
        raise TypeError(
            f"cannot export the layer {type(layer).__name__}: it needs a method "
            "to_onnx(self, graph, x)"
        )


def lengths_of(x: Port) -> Any:
    if x.shape is None:
        raise ValueError(f"ONNX cannot infer the shape of {x.name}, and the next layer needs it")
    return x.shape


def gelu(graph: Exporter, x: Port) -> Port:
    if graph.opset >= 20:
        return graph.node("Gelu", x)
    erf = graph.node("Erf", graph.node("Div", x, math.sqrt(2)))
    return graph.node("Mul", graph.node("Mul", x, graph.node("Add", erf, 1)), 0.5)


def biased(graph: Exporter, x: Port, bias: Array | None) -> Port:
    return x if bias is None else graph.node("Add", x, bias)


def activated(graph: Exporter, x: Port, activation: str | None) -> Port:
    if activation is None:
        return x
    return gelu(graph, x) if activation == "gelu" else graph.node("Relu", x)


def dense(graph: Exporter, layer: nn.Dense, x: Port) -> Port:
    if len(x.shape or ()) == 2:
        y = graph.node("Gemm", x, layer.weight, layer.bias, transB=1)
    else:
        y = biased(graph, graph.node("MatMul", x, layer.weight.T), layer.bias)
    return activated(graph, y, layer.activation)


def conv(graph: Exporter, layer: Convolution, x: Port, op: str = "Conv", **placing: Any) -> Port:
    placing |= {"strides": layer.stride, "pads": layer.padding, "dilations": layer.dilation}
    window = layer.weight.shape[2:]
    y = graph.node(
        op, x, layer.weight, layer.bias, kernel_shape=window, group=layer.groups, **placing
    )
    return activated(graph, y, layer.activation)


def conv_transpose(graph: Exporter, layer: Convolution, x: Port) -> Port:
    return conv(graph, layer, x, "ConvTranspose", output_padding=layer.output_padding)


def overhangs(layer: Any, lengths: tuple[int, ...]) -> Iterator[int]:
    """How far the last window of ceil_mode reaches past each axis. It may fall short too."""
    for i, (length, step) in enumerate(zip(lengths, layer.stride, strict=True)):
        span, end = (layer.window[i] - 1) * layer.dilation[i] + 1, layer.padding[i] + length
        last = -((span - end - layer.padding[len(lengths) + i]) // step)
        yield (last - (last * step >= end)) * step + span - end


def pool(op: str, graph: Exporter, layer: Any, x: Port) -> Port:
    pads, counts_padding = list(layer.padding), getattr(layer, "count_padding", False)
    if layer.ceil_mode:
        # Before opset 22, ONNX infers a shape that counts a last window which starts past the
        # input, though runtimes drop it. So no axis is left longer than its windows reach.
        for i, overhang in enumerate(overhangs(layer, lengths_of(x)[2:])):
            pads[2 + i] = min(pads[2 + i], max(overhang, 0))
            x = graph.node("Slice", x, [0], [overhang], [2 + i]) if overhang < 0 else x
        if counts_padding:  # Runtimes differ on whether what hangs over counts as padding too.
            x = graph.node("Pad", x, [0, 0, *pads[:2], 0, 0, *pads[2:]])
            pads, counts_padding = [0] * 4, False
    return graph.node(
        op,
        x,
        kernel_shape=layer.window,
        strides=layer.stride,
        pads=pads,
        dilations=layer.dilation if max(layer.dilation) > 1 else None,
        ceil_mode=int(layer.ceil_mode),
        count_include_pad=1 if counts_padding else None,
    )


def average_pool(graph: Exporter, layer: nn.AveragePool2d, x: Port) -> Port:
    if max(layer.dilation) > 1 and graph.opset < 19:
        raise ValueError("an AveragePool2d with dilation needs opset 19 or later")
    return pool("AveragePool", graph, layer, x)


def batch_norm(graph: Exporter, layer: nn.BatchNorm, x: Port) -> Port:
    parameters = layer.weight, layer.bias, layer.running_mean, layer.running_var
    return graph.node("BatchNormalization", x, *parameters, epsilon=float(layer.epsilon))


def layer_norm(graph: Exporter, layer: nn.LayerNorm, x: Port) -> Port:
    epsilon = float(layer.epsilon)
    if graph.opset >= 17:
        return graph.node("LayerNormalization", x, layer.weight, layer.bias, epsilon=epsilon)
    centred = graph.node("Sub", x, graph.node("ReduceMean", x, axes=[-1]))
    variance = graph.node("ReduceMean", graph.node("Mul", centred, centred), axes=[-1])
    y = graph.node("Div", centred, graph.node("Sqrt", graph.node("Add", variance, epsilon)))
    return biased(graph, graph.node("Mul", y, layer.weight), layer.bias)


def softmax(graph: Exporter, layer: nn.Softmax, x: Port) -> Port:
    if graph.opset >= 13 or layer.axis == -1:
        return graph.node("Softmax", x, axis=layer.axis)
    # The older Softmax takes all axes from its own on.
    order = list(range(len(lengths_of(x))))
    order[layer.axis], order[-1] = order[-1], order[layer.axis]
    y = graph.node("Softmax", graph.node("Transpose", x, perm=order), axis=-1)
    return graph.node("Transpose", y, perm=order)


def embedding(graph: Exporter, layer: nn.Embedding, x: Port) -> Port:
    if x.dtype not in ("int32", "int64"):
        x = graph.node("Cast", x, to=onnx.TensorProto.INT64)
    return graph.node("Gather", layer.weight, x)


def sequence(graph: Exporter, layer: nn.Sequence, x: Port) -> Port:
    for each in layer.layers:
        x = graph.layer(each, x)
    return x


WRITERS: dict[Any, Callable[[Exporter, Any, Port], Port]] = {
    nn.AveragePool2d: average_pool,
    nn.BatchNorm: batch_norm,
    **dict.fromkeys((nn.Conv1d, nn.Conv2d, nn.Conv3d), conv),
    **dict.fromkeys((nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d), conv_transpose),
    nn.Dense: dense,
    nn.Dropout: lambda graph, _, x: x,
    nn.Embedding: embedding,
    nn.Flatten: lambda graph, _, x: graph.node("Flatten", x),
    nn.GELU: lambda graph, _, x: gelu(graph, x),
    nn.LayerNorm: layer_norm,
    nn.MaxPool2d: lambda graph, layer, x: pool("MaxPool", graph, layer, x),
    nn.ReLU: lambda graph, _, x: graph.node("Relu", x),
    nn.Sequence: sequence,
    nn.Sigmoid: lambda graph, _, x: graph.node("Sigmoid", x),
    nn.Softmax: softmax,
}


def export(
    layer: nn.Layer,
    example_input: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    opset: int = 17,
) -> onnx.ModelProto:
    """A layer in evaluation mode as a model from "input" to "output", also written to any path.

    The input has the example's type and shape, but its first axis may have any length.
    """
    if opset not in OPSETS:
        raise ValueError(f"opset is {opset!r}, and must be from {OPSETS[0]} to {OPSETS[-1]}")
    if not isinstance(layer, nn.Layer):
        raise TypeError(f"only a vkern.nn.Layer can be exported, and this is {type(layer)}")
    example = host_copy(example_input)
    if example.ndim == 0:
        raise ValueError("the example needs an axis for the batch")
    ndim = layer(example_input).ndim  # The layer itself knows best what is wrong with an example.
    graph = Exporter(opset, example)
    model = graph._finish(graph.layer(layer, graph.input), ndim)
    onnx.checker.check_model(model, full_check=True)
    if path is not None:
        write_atomically(Path(path), model.SerializeToString())
    return model
