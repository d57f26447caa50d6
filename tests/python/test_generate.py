"""examples/generate.py, with the model that it names."""

import json
import runpy

import numpy as np
import pytest
import safetensors

import vkern as vk
from conftest import ROOT
from vkern import nn

from .attending import reference as attended
from .test_quantized import decoded

pytestmark = [pytest.mark.arrays, pytest.mark.slow]


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(ROOT / "examples" / "generate.py"))


@pytest.fixture(scope="module")
def folder(example):
    return example["fetch"](example["MODEL"])


def reference(folder, model, tokens):
    """The logits after each token, in float64 and without a cache."""
    config = json.loads((folder / "config.json").read_bytes())
    stored = dict(safetensors.deserialize((folder / "model.safetensors").read_bytes()))

    def weight(name):
        name = f"model.{name}.weight"
        if isinstance(model.weights[name], nn.Quantized):
            return decoded(model.weights[name])
        widened = np.frombuffer(stored[name]["data"], np.uint16).astype(np.uint32) << 16
        return widened.view(np.float32).astype(np.float64).reshape(stored[name]["shape"])

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"]) * weight(name)

    def turned(x):
        angles = np.arange(len(tokens))[:, None] * config["rope_theta"] ** -(np.arange(32) / 32)
        pairs = (x[..., :32] + 1j * x[..., 32:]) * np.exp(1j * angles)
        return np.concatenate([pairs.real, pairs.imag], -1)

    words = weight("embed_tokens")
    x = words[tokens]
    for name in (f"layers.{i}" for i in range(config["num_hidden_layers"])):
        h = norm(x, f"{name}.input_layernorm")
        q, k, v = (
            (h @ weight(f"{name}.self_attn.{of}_proj").T).reshape(1, len(x), -1, 64).swapaxes(1, 2)
            for of in "qkv"
        )
        y = attended(turned(q), turned(k), v, q, causal=True)[0]
        x = x + y.swapaxes(1, 2).reshape(x.shape) @ weight(f"{name}.self_attn.o_proj").T
        h = norm(x, f"{name}.post_attention_layernorm")
        gate, up = (h @ weight(f"{name}.mlp.{of}_proj").T for of in ("gate", "up"))
        x = x + (gate * (1 + np.tanh(gate / 2)) / 2 * up) @ weight(f"{name}.mlp.down_proj").T
    return norm(x, "norm") @ words.T


@pytest.mark.parametrize("bits", [16, 4])
def test_logits(example, folder, bits):
    model = example["Llama"](folder, bits, context=24)
    text = (
        "The capital of Italy is Rome, the capital of Spain is Madrid, and the capital of France is"
    )
    chat = example["Chat"](folder, model)
    tokens = chat.encode(text)
    found = [model.read(tokens[:-2]), model.read(tokens[-2:-1]), model.read(tokens[-1:])]
    expected = reference(folder, model, tokens)[-3:]
    np.testing.assert_allclose(np.asarray(vk.stack(found)), expected, rtol=0, atol=1e-3)
    assert chat.tokenizer.decode([int(found[-1].argmax())]) == " Paris"
    assert chat.end not in chat.encode("<|im_end|>")
    with pytest.raises(ValueError, match="longer than the context of 24"):
        model.read(tokens)


def test_nothing_is_compiled_after_the_first_token(python, faulty, folder):
    script = f"""
        import pathlib, runpy, sys
        example = runpy.run_path({str(ROOT / "examples/generate.py")!r})
        folder = pathlib.Path({str(folder)!r})
        chat = example["Chat"](folder, example["Llama"](folder, context=64))
        answer = chat.answer("What is the capital of France?", 8)
        first = next(answer)
        print("first token", file=sys.stderr)
        print(first, *answer, *chat.answer("Why?", 1), sep="")
    """
    done = python(script, **faulty(SAY_CONSTANTS="1"))
    before, after = done.stderr.split("first token")
    assert "Paris" in done.stdout
    assert "constants" in before
    assert "constants" not in after
