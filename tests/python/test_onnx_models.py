"""MiniLM and ResNet-18, with their trained weights, against onnxruntime."""

import sys

import numpy as np
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

import vkern.onnx
from conftest import ROOT

from .graphs import floats, problems_of, session_of

sys.path.insert(0, str(ROOT / "bench" / "peers"))
import models

pytestmark = [pytest.mark.arrays, pytest.mark.slow]


def sentences(count, length):
    rng = np.random.default_rng(length)
    return {
        "input_ids": rng.integers(0, 30522, (count, length)),
        "attention_mask": np.int64(np.arange(length) < length - 3 * np.arange(count)[:, None]),
        "token_type_ids": rng.integers(0, 2, (count, length)),
    }


@pytest.mark.parametrize(
    ("make", "feeds", "fused", "absent"),
    [
        (
            models.minilm,
            [sentences(2, 12), sentences(3, 8)],
            ["bias=n activation=gelu", "op=layer add=", "op=softmax add="],
            ["erf", "sqrt"],
        ),
        (
            models.resnet18,
            [{"images": floats(2, 3, 32, 32)}, {"images": floats(1, 3, 64, 32)}],
            ["bias=yes add=yes activation=relu"],
            ["where", "op=add"],
        ),
    ],
    ids=["minilm", "resnet18"],
)
def test_a_model_matches_onnxruntime(make, feeds, fused, absent, python, tmp_path):
    try:
        model = make()
    except LocalEntryNotFoundError:
        pytest.skip("the Hugging Face hub cannot be reached")
    loaded, session = vkern.onnx.load(model), session_of(model)
    for each in (*feeds, feeds[0], feeds[0]):
        (result,), (expected,) = loaded.run(each), session.run(None, each)
        np.testing.assert_allclose(np.asarray(result), expected, 0, 1e-4, strict=True)
    (problems,) = problems_of(python, tmp_path, (model, feeds[0]))
    assert all(any(text in line for line in problems) for text in fused), problems
    assert not any(text in line for line in problems for text in absent), problems
