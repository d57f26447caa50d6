#!/usr/bin/env python3
"""Chats with a language model of Llama's kind. Needs huggingface_hub and tokenizers 1."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import huggingface_hub
import tokenizers

import vkern as vk
from vkern import nn

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You are a helpful assistant."
CHUNK = 16  # A prompt is read in pieces of one size, so that its length compiles nothing.


def fetch(model: str) -> Path:
    files = ["config.json", "model.safetensors", "tokenizer.json"]
    return Path(huggingface_hub.snapshot_download(model, allow_patterns=files))


class Llama:
    """The weights have 16, 8 or 4 bits. The activations and the cache are f32."""

    def __init__(self, folder: Path, bits: int = 16, context: int = 2048) -> None:
        self.config = config = json.loads((folder / "config.json").read_bytes())
        self.weights = nn.load(folder / "model.safetensors")
        for name, weight in self.weights.items():
            if bits < 16 and weight.ndim == 2:
                # The embeddings are also the head, where an error goes straight into a logit.
                self.weights[name] = nn.quantize(
                    weight.astype(vk.float32), bits if "proj" in name else 8
                )
            elif weight.ndim == 1:
                self.weights[name] = weight.astype(vk.float32)
        self.context, self.position = context, 0
        self.depth = config["hidden_size"] // config["num_attention_heads"]
        shape = config["num_key_value_heads"], context + CHUNK, self.depth
        self.caches = [
            (vk.zeros(shape, dtype=vk.float32), vk.zeros(shape, dtype=vk.float32))
            for _ in range(config["num_hidden_layers"])
        ]
        self.steps = {n: nn.Recording(self.step, *self.inputs([0], n)) for n in (1, CHUNK)}

    def norm(self, x: vk.Array, name: str) -> vk.Array:
        return nn.rms_norm(x, self.weights[f"{name}.weight"], epsilon=self.config["rms_norm_eps"])

    def dense(self, x: vk.Array, name: str) -> vk.Array:
        return nn.dense(x, self.weights[f"{name}_proj.weight"])

    def attend(self, x: vk.Array, layer: int, positions: vk.Array) -> vk.Array:
        name, base = f"model.layers.{layer}.self_attn", self.config["rope_theta"]
        q, k, v = (
            vk.permute_dims(
                self.dense(x, f"{name}.{of}").reshape(len(x), -1, self.depth), (1, 0, 2)
            )
            for of in "qkv"
        )
        keys, values = self.caches[layer]
        keys[:, positions], values[:, positions] = nn.rotary(k, positions, base=base), v
        q = nn.rotary(q, positions, base=base)
        y = nn.attention(q, keys, values, causal=True, length=positions[-1] + 1)
        return self.dense(vk.permute_dims(y, (1, 0, 2)).reshape(len(x), -1), f"{name}.o")

    def step(self, tokens: vk.Array, positions: vk.Array, last: vk.Array) -> vk.Array:
        """The logits after tokens[last]. What pads the tokens is overwritten before it is seen."""
        words = self.weights["model.embed_tokens.weight"]
        x = words[tokens].astype(vk.float32)
        for layer in range(len(self.caches)):
            name = f"model.layers.{layer}"
            x = x + self.attend(self.norm(x, f"{name}.input_layernorm"), layer, positions)
            h = self.norm(x, f"{name}.post_attention_layernorm")
            gated = nn.silu(self.dense(h, f"{name}.mlp.gate")) * self.dense(h, f"{name}.mlp.up")
            x = x + self.dense(gated, f"{name}.mlp.down")
        return nn.dense(self.norm(x[last], "model.norm"), self.weights.get("lm_head.weight", words))

    def inputs(self, tokens: Sequence[int], count: int) -> list[vk.Array]:
        padded = [*tokens, *[0] * (count - len(tokens))]
        positions = list(range(self.position, self.position + count))
        return [vk.asarray(each, vk.int32) for each in (padded, positions, [len(tokens) - 1])]

    def read(self, tokens: Sequence[int]) -> vk.Array:
        """Goes on with these tokens, and gives the logits of the next one."""
        if self.position + len(tokens) > self.context:
            raise ValueError(f"the chat is longer than the context of {self.context} tokens")
        for start in range(0, len(tokens), CHUNK):
            piece = tokens[start : start + CHUNK]
            count = 1 if len(piece) == 1 else CHUNK
            logits: vk.Array = self.steps[count](*self.inputs(piece, count))
            self.position += len(piece)
        return logits[0]


class Chat:
    """In the ChatML format. It always takes the likeliest token."""

    def __init__(self, folder: Path, model: Llama) -> None:
        self.model = model
        self.tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self.start, self.end = self.tokenizer.encode("<|im_start|><|im_end|>").ids
        self.unread = [self.start, *self.encode(f"system\n{SYSTEM}")]

    def encode(self, text: str) -> list[int]:
        """A marker in the user's text stays text."""
        return list(self.tokenizer.encode(text, encode_special_tokens=True).ids)

    def answer(self, question: str, most_tokens: int = 512) -> Iterator[str]:
        for turn in f"user\n{question}", "assistant\n":
            self.unread += [self.end, *self.encode("\n"), self.start, *self.encode(turn)]
        stream = self.tokenizer.decode_stream(skip_special_tokens=True)
        for _ in range(most_tokens):
            token = int(self.model.read(self.unread).argmax())
            if token == self.end:
                self.unread = []
                return
            self.unread = [token]
            yield stream.step(token) or ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bits", type=int, choices=(16, 8, 4), default=16, help="of the weights")
    parser.add_argument("--context", type=int, default=2048, help="the most tokens in the chat")
    parser.add_argument("--folder", type=Path, help=f"with the files of {MODEL}, to download none")
    arguments = parser.parse_args()
    folder = arguments.folder or fetch(MODEL)
    chat = Chat(folder, Llama(folder, arguments.bits, arguments.context))
    print("Each line is a question.", file=sys.stderr)
    try:
        for line in sys.stdin:
            for piece in chat.answer(line.strip()):
                print(piece, end="", flush=True)
            print()
    except ValueError as error:
        sys.exit(f"\n{error}")


if __name__ == "__main__":
    main()
