"""ONNX's own node tests, for each operator that vkern claims."""

import warnings
import zlib

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import vkern.onnx
from lacks import where_possible
from vkern.onnx import backend

from .twins import TESTS_ALL

pytestmark = [pytest.mark.arrays, pytest.mark.slow]

CLAIMED = vkern.onnx.supported_operators()

# It counts what hangs over the padding, which onnxruntime, PyTorch and ONNX 1.23 do not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def operators_of(case):
    return {f"{node.domain}{node.op_type}" for node in case.model.graph.node}


@pytest.fixture(scope="module")
def cases():
    """Those of one operator, and those that spell one out in claimed operators."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        found = load_model_tests(kind="node")
    return [case for case in found if operators_of(case) <= set(CLAIMED) and case.name != DISPUTED]


def arrays(tensors):
    return [onnx.numpy_helper.to_array(x) if type(x) is onnx.TensorProto else x for x in tensors]


def failures(cases):
    assert cases
    found = {}
    for case in cases:
        tensors = [x for sides in case.data_sets for side in sides for x in arrays(side)]
        try:
            with where_possible(*{x.dtype for x in tensors if hasattr(x, "dtype")}):
                prepared = backend.prepare(case.model)
                # The second run follows a plan, but in training it has another mask.
                for inputs, outputs in case.data_sets * (
                    1 if "training_dropout" in case.name else 2
                ):
                    results = prepared.run(arrays(inputs))
                    Runner.assert_similar_outputs(arrays(outputs), results, case.rtol, case.atol)
        except Exception as error:
            found[case.name] = error
    return found


# A full run compiles for minutes, and so comes in shares that several workers can take.
SHARES = 12 if TESTS_ALL else 1


@pytest.mark.parametrize("share", range(SHARES))
def test_the_operators_pass_their_node_tests(cases, thinned, share):
    chosen = []
    for op in CLAIMED[share::SHARES]:
        own = [c for c in cases if "_expanded" not in c.name and operators_of(c) == {op}]
        chosen += thinned(own, 12, zlib.crc32(op.encode()) % min(len(own) or 1, 12))
    assert failures(chosen) == {}


@pytest.mark.parametrize("share", range(SHARES))
def test_operators_that_are_spelled_out_pass_theirs(cases, thinned, share):
    # Attention is not claimed, and this case expects the roundings of a softmax in float16 steps.
    left_out = "test_attention_4d_causal_fp16_expanded"
    chosen = [case for case in cases if "_expanded" in case.name and case.name != left_out]
    assert failures(thinned(chosen, 60)[share::SHARES]) == {}
