"""ONNX's interface for backends, which onnx.backend.test.BackendTest takes.

It has no name for a Vulkan device. So "CPU" stands for vkern's default one, to which NumPy's arrays
go and from which they come.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import onnx.backend.base

from vkern._host import host_array

from ._graph import NEWEST_OPSET, UnsupportedError, described_as, read
from ._model import Model, load
from ._tensors import to_host

__all__ = ["Prepared", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class Prepared:
    """A loaded model that gives NumPy's arrays."""

    def __init__(self, model: Model) -> None:
        self.model = model
        names = [port.name for port in model.outputs]
        self._outputs = onnx.backend.base.namedtupledict("Outputs", names)

    def run(self, inputs: Any, **_: object) -> Any:
        """The outputs, by position or by name, for inputs in a list or a dict, or a lone array."""
        if not isinstance(inputs, Mapping):
            given = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [port.name for port in (*self.model.inputs, *self.model.optional_inputs)]
            if len(given) > len(names):
                raise ValueError(f"{len(given)} inputs are too many: the model takes {names}")
            inputs = dict(zip(names, given, strict=False))
        pairs = zip(self.model.run(inputs), self.model.outputs, strict=True)
        return self._outputs(*(x if p.dtype is None else to_host(x, p.dtype) for x, p in pairs))


def supports_device(device: str) -> bool:
    """Whether the name is "CPU"."""
    return device.partition(":")[0] == "CPU"


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **_: object) -> bool:
    """Whether vkern has all of the model's operators."""
    try:
        read(model)
    except UnsupportedError:
        return False
    return supports_device(device)


def prepare(model: onnx.ModelProto, device: str = "CPU", **_: object) -> Prepared:
    """Loads a model, to run it many times."""
    if not supports_device(device):
        raise ValueError(f"device is {device!r}, and must be 'CPU'; $VKERN_GPU chooses the GPU")
    return Prepared(load(model))


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **_: object) -> Any:
    """Loads a model, and runs it once."""
    return prepare(model, device).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any],
    device: str = "CPU",
    outputs_info: object = None,
    *,
    opset_version: int | None = None,
    **_: object,
) -> Any:
    """Runs one node, by default in the newest opset."""
    helper = onnx.helper
    feeds = dict(zip(filter(None, node.input), map(host_array, inputs), strict=True))
    graph = helper.make_graph(
        [node],
        node.op_type,
        [helper.make_value_info(name, described_as(x.dtype)) for name, x in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in node.output if name],
    )
    opset = opset_version or min(NEWEST_OPSET, onnx.defs.onnx_opset_version())
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    return run_model(model, feeds, device)
