"""Computing, as a model is loaded, what follows from its constants alone."""

from __future__ import annotations

import dataclasses
from collections import Counter

import numpy as np

from ._calls import Call, blaming
from ._graph import Graph, Node, needed_for
from ._tensors import is_floating


def uses_in(graph: Graph) -> Counter[str]:
    return Counter([*graph.sources.values(), *(name for n in graph.nodes for name in n.inputs)])


def folded(graph: Graph) -> Graph:
    graph = dataclasses.replace(graph, constants=dict(graph.constants), types=dict(graph.types))
    results = graph.sources.values()
    graph.nodes = [node for node in needed_for(results, graph.nodes) if not folds(node, graph)]
    uses = uses_in(graph)
    convs = {n.outputs[0]: n for n in graph.nodes if n.op == "Conv" and uses[n.outputs[0]] == 1}
    for i, node in enumerate(graph.nodes):
        if node.op == "BatchNormalization" and node.inputs[0] in convs:
            graph.nodes[i] = with_norm_in_weights(convs[node.inputs[0]], node, graph) or node
    graph.nodes = needed_for(results, graph.nodes)
    uses = uses_in(graph)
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


def with_norm_in_weights(conv: Node, norm: Node, graph: Graph) -> Node | None:
    """One convolution that gives what the two do, if all their parameters are constants."""
    dtype = graph.types[norm.outputs[0]]
    if len(norm.outputs) > 1 or norm.attributes.get("training_mode") or not is_floating(dtype):
        return None
    names = [name for name in (*norm.inputs[1:], *conv.inputs[1:]) if name]
    if any(name not in graph.constants for name in names):
        return None
    scale, shift, mean, variance, weight, *bias = (graph.constants[n].astype(float) for n in names)
    if any(each.shape != weight.shape[:1] for each in (scale, shift, mean, variance, *bias)):
        return None
    inputs, name = [conv.inputs[0]], norm.outputs[0]
    with np.errstate(all="ignore"):
        scale /= np.sqrt(variance + norm.attributes.get("epsilon", 1e-5))
        for value in ((weight.T * scale).T, (sum(bias) - mean) * scale + shift):
            while name in graph.types:
                name += "'"
            graph.types[name], graph.constants[name] = dtype, value.astype(dtype)
            inputs.append(name)
    return dataclasses.replace(conv, inputs=tuple(inputs), outputs=norm.outputs)
