"""Reading a model into nodes, constants and types, and refusing what cannot run."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from vkern import LimitError

from ._operators import OPERATORS
from ._tensors import CARRIERS, Type, type_of

Source: TypeAlias = "str | os.PathLike[str] | bytes | onnx.ModelProto"

OLDEST_OPSET, NEWEST_OPSET = 11, 29
MAX_NODES, MAX_DEPTH, MAX_SPARSE_ELEMENTS = 1_000_000, 32, 2**31 - 1
DEFAULT_DOMAIN = "ai.onnx"
# These leave no node behind.
RESOLVED = ("Constant", "Identity")
REFUSALS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


class UnsupportedError(NotImplementedError, ValueError):
    """A model has operators that vkern cannot run. `operators` describes each."""

    def __init__(self, operators: Iterable[str]) -> None:
        self.operators = sorted(set(operators))
        super().__init__(self.operators)

    def __str__(self) -> str:
        return f"the model has unsupported operators: {', '.join(self.operators)}"


class Port(NamedTuple):
    """An input or an output of a model.

    A length that is not fixed is a name or None, and the shape is None if even the number of axes
    is open. A sequence or an optional value has neither a type nor a shape.
    """

    name: str
    dtype: Type | None
    shape: tuple[int | str | None, ...] | None


@dataclass(frozen=True)
class Node:
    op: str
    name: str
    inputs: tuple[str, ...]  # with "" for an absent one
    outputs: tuple[str, ...]
    attributes: dict[str, Any]

    def __str__(self) -> str:
        return f"the {self.op} node {self.name!r}"


@dataclass
class Graph:
    opset: int
    nodes: list[Node]
    constants: dict[str, NDArray[Any]]
    types: dict[str, Type]
    inputs: list[Port]  # Those that are among the constants too may be overridden.
    outputs: list[Port]
    sources: dict[str, str]  # for each output, the value that it is


def supported_operators() -> list[str]:
    """The names of the operators that models may have, all of ONNX's default domain."""
    return sorted((*OPERATORS, *RESOLVED))


def check_extent(model: onnx.ModelProto) -> None:
    """Counts nodes as they will be once functions are inlined, which may double with each level."""
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}
    counts: dict[tuple[str, str, str], int] = {}

    def count(nodes: Iterable[onnx.NodeProto], depth: int) -> int:
        if depth > MAX_DEPTH:
            raise LimitError(f"the model's functions or graphs nest deeper than {MAX_DEPTH}")
        total = 0
        for node in nodes:
            key = (node.domain, node.op_type, node.overload)
            if key in functions and key not in counts:
                counts[key] = count(functions[key].node, depth + 1)
            total += counts.get(key, 1)
            total += sum(count(body.node, depth + 1) for body in bodies_of(node))
            if total > MAX_NODES:
                raise LimitError(f"a model has at most {MAX_NODES} nodes, with functions inlined")
        return total

    count(model.graph.node, 0)


def bodies_of(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [body for each in node.attribute for body in (each.g, *each.graphs) if body.node]


def parse(source: Source) -> onnx.ModelProto:
    what = "the data"
    try:
        if isinstance(source, onnx.ModelProto):
            model = source
        elif isinstance(source, bytes | bytearray | memoryview):
            model = onnx.load_model_from_string(bytes(source))
        elif isinstance(source, str | os.PathLike):
            model = onnx.load(what := os.fspath(source), format="protobuf")
        else:
            raise TypeError(f"a model is a path, bytes or a ModelProto, and not {type(source)}")
    except DecodeError as error:
        raise ValueError(f"{what} is not an ONNX model, or is cut short or damaged") from error
    except REFUSALS as error:
        raise ValueError(f"cannot read the external data of {what}: {error}") from error
    if not model.graph.output or not model.opset_import:
        raise ValueError(f"{what} is not a whole ONNX model: it has no outputs or no opset")
    check_extent(model)
    try:
        return onnx.inliner.inline_local_functions(model) if model.functions else model
    except REFUSALS as error:
        raise ValueError(f"cannot inline the functions of {what}: {error}") from error


def opsets_of(model: onnx.ModelProto) -> dict[str, int]:
    return {each.domain or DEFAULT_DOMAIN: each.version for each in model.opset_import}


def is_supported(op: str, opset: int) -> bool:
    """An older opset does too, if it has the operator in the form that OLDEST_OPSET has."""
    if op not in OPERATORS and op not in RESOLVED:
        return False
    if opset > onnx.defs.onnx_opset_version() or not onnx.defs.has(op, opset):
        return False
    version: int = onnx.defs.get_schema(op, opset).since_version
    current: int = onnx.defs.get_schema(op, max(opset, OLDEST_OPSET)).since_version
    return version == current <= NEWEST_OPSET


def unsupported_in(graph: onnx.GraphProto, opsets: dict[str, int]) -> Iterator[str]:
    for node in graph.node:
        domain = node.domain or DEFAULT_DOMAIN
        opset = opsets.get(domain, 0)
        if domain != DEFAULT_DOMAIN or not is_supported(node.op_type, opset):
            yield f"{node.op_type} ({domain}, opset {opset or 'not imported'})"
        for body in bodies_of(node):
            yield from unsupported_in(body, opsets)


def array_of(tensor: onnx.TensorProto | onnx.SparseTensorProto) -> NDArray[Any]:
    if isinstance(tensor, onnx.SparseTensorProto):
        if math.prod(tensor.dims) > MAX_SPARSE_ELEMENTS:
            name = tensor.values.name
            raise LimitError(f"sparse tensor {name!r} is past the limit of 2^31 - 1 elements")
        values, indices = array_of(tensor.values), array_of(tensor.indices)
        dense = np.zeros(tuple(tensor.dims), values.dtype)
        (dense.reshape(-1) if indices.ndim == 1 else dense)[(*np.atleast_2d(indices.T),)] = values
        return dense
    if onnx.external_data_helper.uses_external_data(tensor):
        raise ValueError(f"tensor {tensor.name!r} lies in another file, so load the model by path")
    try:
        return np.asarray(onnx.numpy_helper.to_array(tensor), type_of(tensor.data_type))
    except (TypeError, ValueError, KeyError) as error:
        raise ValueError(f"tensor {tensor.name!r} is damaged: {error}") from error


def attribute_of(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(attribute_of, value))
    if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
        return array_of(value)
    return value.decode() if isinstance(value, bytes) else value


def constant_of(node: Node) -> NDArray[Any]:
    if len(node.attributes) != 1:
        raise ValueError(f"{node} must have one value, and has {len(node.attributes)}")
    ((name, value),) = node.attributes.items()
    kinds = {"value_float": np.float32, "value_int": np.int64, "value_string": object}
    return np.asarray(value, kinds.get(name.removesuffix("s")))


def port_of(name: str, described: onnx.TypeProto) -> Port:
    tensor = described.tensor_type
    lengths = (
        axis.dim_value
        if axis.HasField("dim_value") and axis.dim_value >= 0
        else axis.dim_param or None
        for axis in tensor.shape.dim
    )
    dtype = type_of(tensor.elem_type) if tensor.elem_type else None
    return Port(name, dtype, tuple(lengths) if tensor.HasField("shape") else None)


def described_as(dtype: Type, shape: Iterable[int | str | None] | None = None) -> onnx.TypeProto:
    code = onnx.helper.np_dtype_to_tensor_dtype(dtype)
    return onnx.helper.make_tensor_type_proto(code, None if shape is None else list(shape))


def inferred(
    node: onnx.NodeProto,
    opset: int,
    types: dict[str, onnx.TypeProto],
    values: dict[str, onnx.TensorProto] | None = None,
) -> dict[str, onnx.TypeProto]:
    """Checks a node against its schema, and gives the types of its outputs."""
    schema = onnx.defs.get_schema(node.op_type, opset)
    imports = [onnx.helper.make_opsetid("", opset)]
    given = {name: types[name] for name in node.input if name}
    return dict(onnx.shape_inference.infer_node_outputs(schema, node, given, values, None, imports))


def node_of(proto: onnx.NodeProto, aliases: dict[str, str]) -> Node:
    outputs = list(proto.output)
    while outputs and not outputs[-1]:
        outputs.pop()
    if not outputs:
        raise ValueError(f"one {proto.op_type} node of the model has no output")
    # Of CastLike's second input only the type matters, which is known by now.
    inputs = proto.input[:1] if proto.op_type == "CastLike" else proto.input
    return Node(
        proto.op_type,
        proto.name or outputs[0],
        tuple(aliases.get(name, name) for name in inputs),
        tuple(outputs),
        {
            each.name: attribute_of(onnx.helper.get_attribute_value(each))
            for each in proto.attribute
        },
    )


def needs_host(node: Node, types: dict[str, Type]) -> list[Type]:
    """The types among a node's operands and results that no device carries."""
    names = node.inputs[: OPERATORS[node.op].operands] + node.outputs
    return [types[name] for name in names if name and types[name] not in CARRIERS]


def read(source: Source) -> Graph:
    model = parse(source)
    opsets = opsets_of(model)
    if unsupported := list(unsupported_in(model.graph, opsets)):
        raise UnsupportedError(unsupported)
    opset = opsets.get(DEFAULT_DOMAIN, OLDEST_OPSET)

    constants = {each.name: array_of(each) for each in model.graph.initializer}
    constants |= {each.values.name: array_of(each) for each in model.graph.sparse_initializer}
    inputs = [port_of(each.name, each.type) for each in model.graph.input]
    # Without shapes, since models often declare some that only hold for their author's example.
    described = {each.name: each.type for each in model.graph.input}
    described |= {port.name: described_as(port.dtype) for port in inputs if port.dtype is not None}
    described |= {name: described_as(value.dtype) for name, value in constants.items()}
    nodes: list[Node] = []
    aliases: dict[str, str] = {}
    for proto in model.graph.node:
        node = node_of(proto, aliases)
        if unknown := [name for name in proto.input if name and name not in described]:
            raise ValueError(f"{node} reads {unknown}, which nothing before it defines")
        if known := [name for name in node.outputs if name in described]:
            raise ValueError(f"{node} defines {known} a second time")
        if node.op == "Constant":
            constants[node.outputs[0]] = value = constant_of(node)
            described[node.outputs[0]] = described_as(value.dtype)
            continue
        try:
            described |= inferred(proto, opset, described)
        except REFUSALS as error:
            raise ValueError(f"{node} is not valid in opset {opset}: {error}") from error
        if node.op == "Identity":
            aliases[node.outputs[0]] = node.inputs[0]
        else:
            nodes.append(node)

    if unknown := [each.name for each in model.graph.output if each.name not in described]:
        raise ValueError(f"nothing in the model defines its outputs {unknown}")
    codes = {name: each.tensor_type.elem_type for name, each in described.items()}
    types = {name: type_of(code) for name, code in codes.items() if code}
    if unsupported := [
        f"{node.op} of {dtype} ({DEFAULT_DOMAIN}, opset {opset})"
        for node in nodes
        if not OPERATORS[node.op].takes_numpy
        for dtype in needs_host(node, types)
    ]:
        raise UnsupportedError(unsupported)
    declared = (port_of(each.name, each.type) for each in model.graph.output)
    outputs = [port._replace(dtype=types.get(port.name)) for port in declared]
    sources = {port.name: aliases.get(port.name, port.name) for port in outputs}
    return Graph(opset, nodes, constants, types, inputs, outputs, sources)


def needed_for(names: Iterable[str], nodes: list[Node]) -> list[Node]:
    needed, kept = set(names), []
    for node in reversed(nodes):
        if needed.intersection(filter(None, node.outputs)):
            needed.update(node.inputs)
            kept.append(node)
    return kept[::-1]
