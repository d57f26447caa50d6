"""Simplifying a graph as it is loaded: constants fold, and groups of nodes become one kernel.

A rule looks at the last node of a group, and gives the node that replaces it. The others then have
no use, and are dropped. A value inside a group must have no use outside it.
"""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._calls import Call
from ._graph import Graph, Node, needed_for
from ._plans import blaming
from ._tensors import is_floating


def simplified(graph: Graph) -> Graph:
    graph = dataclasses.replace(graph, constants=dict(graph.constants), types=dict(graph.types))
    graph.nodes = [
        n for n in needed_for(graph.sources.values(), graph.nodes) if not folds(n, graph)
    ]
    for ops, rule in RULES:
        view = View(graph)
        for i, node in enumerate(graph.nodes):
            if node.op in ops and is_floating(graph.types[node.outputs[0]]):
                graph.nodes[i] = view.producers[node.outputs[0]] = rule(view, node) or node
        graph.nodes = needed_for(graph.sources.values(), graph.nodes)
    uses = View(graph).uses
    graph.constants = {name: value for name, value in graph.constants.items() if uses[name]}
    return graph


def folds(node: Node, graph: Graph) -> bool:
    if any(name and name not in graph.constants for name in node.inputs):
        return False
    if (call := Call(node, graph)).operator.takes_numpy:
        with blaming(node):
            results = call.on_host(*map(graph.constants.get, node.inputs))
        graph.constants.update(zip(node.outputs, results, strict=True))
    return call.operator.takes_numpy


class View:
    """A graph, with what defines each value and how often it is used."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.constants = graph.constants
        self.producers = {node.outputs[0]: node for node in graph.nodes if len(node.outputs) == 1}
        self.uses = Counter(name for node in graph.nodes for name in node.inputs)
        self.uses.update(graph.sources.values())

    def inner(self, name: str, *ops: str, uses: int = 1) -> Node | None:
        """The node that defines a value, if it is of these kinds and has only so many uses."""
        node = self.producers.get(name)
        return node if node and node.op in ops and self.uses[name] == uses else None

    def beside(self, node: Node, *ops: str) -> Iterator[tuple[Node, str]]:
        """For each operand of a commutative node that is inner: its node, and the other operand."""
        for name, other in (node.inputs, node.inputs[::-1]):
            if found := self.inner(name, *ops):
                yield found, other

    def scalar(self, name: str) -> float:
        """The value of a constant without axes. All else gives NaN, which equals nothing."""
        value = self.constants.get(name)
        return math.nan if value is None or value.ndim else float(value)

    def with_scalar(self, node: Node | None) -> tuple[str, float]:
        """The operands of an Add or a Mul with a scalar. A Div by one counts as a Mul."""
        if node and node.op == "Div":
            return node.inputs[0], 1 / (self.scalar(node.inputs[1]) or math.nan)
        for name, other in (node.inputs, node.inputs[::-1]) if node else ():
            if not math.isnan(self.scalar(other)):
                return name, self.scalar(other)
        return "", math.nan

    def kept_axes(self, reduction: Node | None) -> list[int]:
        """The axes that a reduction names, if they are constant and it keeps them."""
        if not reduction or not reduction.attributes.get("keepdims", 1):
            return []
        axes = reduction.attributes.get("axes", self.constants.get(input_of(reduction, 1), ()))
        return sorted(map(int, np.ravel(axes)))

    def define(self, name: str, value: Any, like: str) -> str:
        while name in self.graph.types:
            name += "'"
        self.graph.types[name] = self.graph.types[like]
        self.constants[name] = value.astype(self.graph.types[like])
        return name


def input_of(node: Node, position: int) -> str:
    return node.inputs[position] if position < len(node.inputs) else ""


def merged(first: Node, last: Node, inputs: dict[int, str], **attributes: Any) -> Node:
    """The first node with other inputs and more attributes, which gives the last one's outputs."""
    count = max(len(first.inputs), max(inputs, default=0) + 1)
    names = tuple(inputs.get(i, input_of(first, i)) for i in range(count))
    return Node(first.op, first.name, names, last.outputs, first.attributes | attributes)


def gelu(view: View, node: Node) -> Node | None:
    """The product of x, 0.5 and 1 + erf(x / sqrt(2)), in any order."""
    for product, third in view.beside(node, "Mul"):
        factors = [*product.inputs, third]
        for factor in factors:
            total, one = view.with_scalar(view.inner(factor, "Add"))
            erf = view.inner(total, "Erf")
            x, scale = view.with_scalar(erf and view.inner(erf.inputs[0], "Div", "Mul"))
            has_factors = x in factors and 0.5 in map(view.scalar, factors)
            if one == 1 and has_factors and math.isclose(scale, math.sqrt(0.5), rel_tol=2e-7):
                return Node("Gelu", node.name, (x,), node.outputs, {})
    return None


def layer_norm(view: View, node: Node) -> Node | None:
    """d / sqrt(mean(d**2) + epsilon), where d is x - mean(x)."""
    centred, root = node.inputs[0], view.inner(node.inputs[1], "Sqrt")
    variance, epsilon = view.with_scalar(root and view.inner(root.inputs[0], "Add"))
    outer_mean = view.inner(variance, "ReduceMean")
    square = outer_mean and view.inner(outer_mean.inputs[0], "Pow", "Mul")
    if not square or square.inputs[0] != centred or not epsilon >= 0:
        return None
    is_power = square.op == "Pow"
    is_square = view.scalar(square.inputs[1]) == 2 if is_power else square.inputs[1] == centred
    difference = view.inner(centred, "Sub", uses=2 if is_power else 3)
    mean = difference and view.inner(difference.inputs[1], "ReduceMean")
    if not (is_square and difference and mean and mean.inputs[0] == difference.inputs[0]):
        return None
    axes = view.kept_axes(mean)
    if not axes or not axes == view.kept_axes(outer_mean) == list(range(-len(axes), 0)):
        return None
    attributes = {"axis": axes[0], "epsilon": epsilon}
    return Node("LayerNormalization", node.name, mean.inputs[:1], node.outputs, attributes)


def norm_parameter(view: View, node: Node) -> Node | None:
    """A layer norm, and then a Mul by its weight or an Add of its bias."""
    position = 1 if node.op == "Mul" else 2
    for norm, other in view.beside(node, "LayerNormalization"):
        if other in view.constants and not any(norm.inputs[position:]):
            return merged(norm, node, {position: other})
    return None


def norm_residual(view: View, node: Node) -> Node | None:
    total = view.inner(node.inputs[0], "Add")
    return total and merged(node, node, {0: total.inputs[0], 3: total.inputs[1]})


def log_softmax(view: View, node: Node) -> Node | None:
    """d - log(sum(exp(d))), where d is x - max(x). Step by step, results near 0 would be lost."""
    shifted, log = view.inner(node.inputs[0], "Sub", uses=2), view.inner(node.inputs[1], "Log")
    total = log and view.inner(log.inputs[0], "ReduceSum")
    exp = total and view.inner(total.inputs[0], "Exp")
    top = shifted and view.inner(shifted.inputs[1], "ReduceMax")
    if not (shifted and exp and top and view.graph.opset >= 13):
        return None
    is_linked = exp.inputs == shifted.outputs and top.inputs[0] == shifted.inputs[0]
    if not is_linked or len(axes := view.kept_axes(top)) != 1 or axes != view.kept_axes(total):
        return None
    return Node("LogSoftmax", node.name, top.inputs[:1], node.outputs, {"axis": axes[0]})


def softmax_mask(view: View, node: Node) -> Node | None:
    if not (total := view.inner(node.inputs[0], "Add")):
        return None
    scores, mask = total.inputs
    if not view.inner(scores, "Div", "Mul", "MatMul") and view.inner(mask, "Div", "Mul", "MatMul"):
        scores, mask = mask, scores
    return merged(node, node, {0: scores, 1: mask})


def softmax_scale(view: View, node: Node) -> Node | None:
    x, scale = view.with_scalar(view.inner(node.inputs[0], "Div", "Mul"))
    is_in_range = abs(scale) <= float(np.finfo(np.float32).max)
    return merged(node, node, {0: x}, scale=scale) if is_in_range else None


def dense(view: View, node: Node) -> Node | None:
    """A product with a constant matrix is a Gemm, whose function takes any number of axes."""
    weight = view.constants.get(node.inputs[1])
    return dataclasses.replace(node, op="Gemm") if weight is not None and weight.ndim == 2 else None


def dense_bias(view: View, node: Node) -> Node | None:
    for gemm, other in view.beside(node, "Gemm"):
        weight, bias = view.constants.get(gemm.inputs[1]), view.constants.get(other)
        if weight is None or bias is None or input_of(gemm, 2):
            continue
        if bias.shape == (weight.shape[:1] if gemm.attributes.get("transB") else weight.shape[1:]):
            return merged(gemm, node, {2: other}, beta=1.0)
    return None


def conv_batch_norm(view: View, node: Node) -> Node | None:
    conv = view.inner(node.inputs[0], "Conv")
    if not conv or len(node.outputs) > 1 or node.attributes.get("training_mode"):
        return None
    names = [name for name in (*node.inputs[1:], *conv.inputs[1:]) if name]
    if any(name not in view.constants for name in names):
        return None
    scale, shift, mean, variance, weight, *bias = (view.constants[n].astype(float) for n in names)
    if any(each.shape != weight.shape[:1] for each in (scale, shift, mean, variance, *bias)):
        return None
    with np.errstate(all="ignore"):
        scale /= np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
        folded = {1: (weight.T * scale).T, 2: (sum(bias) - mean) * scale + shift}
        result = node.outputs[0]
        inputs = {i: view.define(result, value, like=result) for i, value in folded.items()}
    return merged(conv, node, inputs)


def conv_residual(view: View, node: Node) -> Node | None:
    for conv, other in view.beside(node, "Conv"):
        if not input_of(conv, 3):
            return merged(conv, node, {3: other})
    return None


def activation(view: View, node: Node) -> Node | None:
    layer = view.inner(node.inputs[0], "Gemm", "Conv")
    if not layer or "activation" in layer.attributes:
        return None
    is_exact = node.attributes.get("approximate", "none") == "none"
    return merged(layer, node, {}, activation=node.op.lower()) if is_exact else None


# Each goes over the whole graph before the next, and counts on those after it not having run.
RULES = (
    (("Mul",), gelu),
    (("Div",), layer_norm),
    (("Sub",), log_softmax),
    (("MatMul",), dense),
    (("Add",), dense_bias),
    (("BatchNormalization",), conv_batch_norm),
    (("Add",), conv_residual),
    (("Relu", "Gelu"), activation),
    (("Mul", "Add"), norm_parameter),
    (("LayerNormalization",), norm_residual),
    (("Softmax", "LogSoftmax"), softmax_mask),
    (("Softmax", "LogSoftmax"), softmax_scale),
)
