"""The ONNX models that are tested and timed: MiniLM and ResNet-18."""

from collections.abc import Mapping
from typing import Any

import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import helper
from safetensors.numpy import load_file

Weights = Mapping[str, NDArray[Any]]


def minilm() -> onnx.ModelProto:
    """Gives last_hidden_state for input_ids, attention_mask and token_type_ids."""
    return onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def resnet18_weights() -> Weights:
    return dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))


def resnet18(weights: Weights | None = None) -> onnx.ModelProto:
    """Gives `logits` for `images` of any number and size. The weights have torchvision's names."""
    given = resnet18_weights() if weights is None else weights
    nodes: list[onnx.NodeProto] = []

    def add(op: str, *inputs: str, output: str = "", **attributes: object) -> str:
        output = output or f"{op}{len(nodes)}"
        nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def normalized_conv(x: str, conv: str, norm: str, stride: int) -> str:
        window = given[f"{conv}.weight"].shape[2:]
        placing = {"kernel_shape": window, "strides": [stride] * 2, "pads": [window[0] // 2] * 4}
        y = add("Conv", x, f"{conv}.weight", output=conv, **placing)
        parts = ("weight", "bias", "running_mean", "running_var")
        return add("BatchNormalization", y, *(f"{norm}.{part}" for part in parts), output=norm)

    def block(x: str, name: str, stride: int) -> str:
        y = add("Relu", normalized_conv(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = normalized_conv(y, f"{name}.conv2", f"{name}.bn2", 1)
        if stride > 1:
            x = normalized_conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return add("Relu", add("Add", y, x))

    x = add("Relu", normalized_conv("images", "conv1", "bn1", 2))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, stride in enumerate((1, 2, 2, 2), 1):
        x = block(block(x, f"layer{stage}.0", stride), f"layer{stage}.1", 1)
    x = add("Flatten", add("GlobalAveragePool", x))
    add("Gemm", x, "fc.weight", "fc.bias", output="logits", transB=1)

    used = {name for node in nodes for name in node.input}
    floats = onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        nodes,
        "resnet18",
        [helper.make_tensor_value_info("images", floats, ["batch", 3, "height", "width"])],
        [helper.make_tensor_value_info("logits", floats, ["batch", len(given["fc.bias"])])],
        [onnx.numpy_helper.from_array(x, name) for name, x in given.items() if name in used],
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
