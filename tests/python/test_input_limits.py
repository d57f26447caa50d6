"""The limits of docs/limits.md on what the package is given."""

import numpy as np
import onnx
import pytest
from onnx import helper

import vkern
import vkern.onnx

pytestmark = pytest.mark.arrays

OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
X, Y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [4]) for name in "xy")


def with_functions(depth, calls):
    """Each function calls the one before so many times, and the first negates."""
    names = ["x", *map(str, range(calls - 1)), "y"]
    nodes, functions = [helper.make_node("Neg", ["x"], ["y"])], []
    for level in range(depth):
        functions.append(helper.make_function("own", f"f{level}", ["x"], ["y"], nodes, OPSETS))
        nodes = [
            helper.make_node(f"f{level}", [names[i]], [names[i + 1]], domain="own")
            for i in range(calls)
        ]
    graph = helper.make_graph(nodes, "main", [X], [Y])
    return helper.make_model(graph, opset_imports=OPSETS, functions=functions)


def test_nodes_are_counted_before_functions_are_inlined():
    with pytest.raises(vkern.LimitError, match="at most 1000000 nodes"):
        vkern.onnx.load(with_functions(30, 2))


def test_nesting_of_functions_and_graphs():
    [result] = vkern.onnx.load(with_functions(32, 1)).run({"x": np.ones(4, np.float32)})
    assert result.tolist() == [-1] * 4
    recursive, nested = with_functions(2, 1), with_functions(0, 1)
    recursive.functions[1].node[0].op_type = "f1"
    graph = nested.graph
    for _ in range(2000):
        graph = graph.node.add(op_type="If").attribute.add(name="then_branch").g
    for model in (with_functions(33, 1), recursive, nested):
        with pytest.raises(vkern.LimitError, match="nest deeper than 32"):
            vkern.onnx.load(model)


def test_a_sparse_tensor_is_measured_before_it_is_filled():
    values = onnx.numpy_helper.from_array(np.float32([1]), "w")
    indices = onnx.numpy_helper.from_array(np.int64([0]))
    model = with_functions(0, 1)
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2**31]))
    with pytest.raises(vkern.LimitError, match=r"'w' is past the limit of 2\^31 - 1 elements"):
        vkern.onnx.load(model)


def test_lists_that_nest_too_deep():
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="maximum number of dimension"):
        vkern.asarray(endless)
    with pytest.raises(ValueError, match="at most 8 axes"):
        vkern.asarray(np.ones((1,) * 9).tolist())


def test_an_array_is_measured_before_it_is_copied():
    with pytest.raises(vkern.LimitError, match="less than 8 GiB"):
        vkern.asarray(np.broadcast_to(np.float32(1), (2**40,)))
