"""Building an ONNX graph node by node."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx

import vkern
from vkern import Array
from vkern._host import host_array

from ._graph import REFUSALS, Port, described_as, inferred, port_of
from ._tensors import SMALL, Type, to_host, type_of


def host_copy(array: Any) -> Any:
    if isinstance(array, Array) and array.dtype is vkern.bfloat16:
        return to_host(array, type_of(onnx.TensorProto.BFLOAT16))
    return host_array(array)


class Builder:
    """A graph that grows. Its values are Ports, with the types and shapes that ONNX infers."""

    def __init__(self, opset: int, example: Any) -> None:
        self.opset = opset
        self._graph = onnx.GraphProto(name="vkern")
        self._types = {"input": described_as(example.dtype, ("batch", *example.shape[1:]))}
        self._graph.input.add(name="input", type=self._types["input"])
        self._small: dict[str, onnx.TensorProto] = {}
        # By id, so that a shared weight is stored once. Holding the array keeps its id its own.
        self._weights: dict[int, tuple[Array, str]] = {}

    @property
    def input(self) -> Port:
        return port_of("input", self._types["input"])

    def node(self, op: str, *inputs: Any, **attributes: Any) -> Port:
        """Adds a node with one output.

        An input is a Port, None if it is absent, or a constant: an array of vkern or NumPy, a list
        of integers, or a Python number, which takes the type of the first Port.
        """
        if not onnx.defs.has(op, self.opset):
            raise ValueError(f"opset {self.opset} has no operator {op}")
        dtype = next((each.dtype for each in inputs if isinstance(each, Port)), None)
        names = [self._name_of(each, dtype) for each in inputs]
        while names and not names[-1]:
            names.pop()
        name = f"{op}_{len(self._graph.node)}"
        node = onnx.helper.make_node(op, names, [name], name, **attributes)
        try:
            self._types |= inferred(node, self.opset, self._types, self._small)
        except REFUSALS as error:
            raise ValueError(f"{op} is not valid here, in opset {self.opset}: {error}") from error
        self._graph.node.append(node)
        return port_of(name, self._types[name])

    def _name_of(self, value: Any, dtype: Type | None) -> str:
        if value is None or isinstance(value, Port):
            return value.name if value else ""
        if id(value) in self._weights:
            return self._weights[id(value)][1]
        host = np.asarray(value, dtype) if type(value) in (int, float) else host_copy(value)
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(tensor := onnx.numpy_helper.from_array(host, name))
        self._types[name] = described_as(host.dtype, host.shape)
        if host.size <= SMALL:
            self._small[name] = tensor
        if isinstance(value, Array):
            self._weights[id(value)] = value, name
        return name

    def _finish(self, result: Port, ndim: int) -> onnx.ModelProto:
        """Ends the graph. `ndim` serves if ONNX cannot infer the result's number of axes."""
        self._graph.node.append(onnx.helper.make_node("Identity", [result.name], ["output"]))
        shape = (None,) * ndim if result.shape is None else result.shape
        dtype = type_of(self._types[result.name].tensor_type.elem_type)
        self._graph.output.add(name="output", type=described_as(dtype, shape))
        return onnx.helper.make_model_gen_version(
            self._graph,
            opset_imports=[onnx.helper.make_opsetid("", self.opset)],
            producer_name="vkern",
            producer_version=vkern.__version__,
        )
