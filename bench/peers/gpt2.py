"""A transformer of GPT-2's shape, in vkern and in PyTorch, with the weights in the same order."""

from typing import NamedTuple

import torch

import vkern
from vkern import nn
from vkern.random import Generator


class Sizes(NamedTuple):
    layers: int = 12
    width: int = 768
    heads: int = 12
    words: int = 50257
    positions: int = 1024


class Block(nn.Layer):
    def __init__(self, sizes: Sizes, draw: Generator) -> None:
        width, self.heads = sizes.width, sizes.heads
        self.project = nn.Sequence(nn.LayerNorm(width), nn.Dense(width, 3 * width, generator=draw))
        self.join = nn.Dense(width, width, generator=draw)
        self.feed = nn.Sequence(
            nn.LayerNorm(width),
            nn.Dense(width, 4 * width, activation="gelu", generator=draw),
            nn.Dense(4 * width, width, generator=draw),
        )

    def forward(self, x: vkern.Array) -> vkern.Array:
        parts = self.project(x).reshape(*x.shape[:2], 3, self.heads, -1)
        q, k, v = (vkern.permute_dims(parts[:, :, i], (0, 2, 1, 3)) for i in range(3))
        attended = nn.attention(q, k, v, causal=True)
        x = x + self.join(vkern.permute_dims(attended, (0, 2, 1, 3)).reshape(x.shape))
        return x + self.feed(x)


class Ours(nn.Layer):
    def __init__(self, sizes: Sizes) -> None:
        draw = Generator(seed=2)
        self.words = nn.Embedding(sizes.words, sizes.width, generator=draw)
        self.positions = nn.Embedding(sizes.positions, sizes.width, generator=draw)
        self.blocks = [Block(sizes, draw) for _ in range(sizes.layers)]
        logits = nn.Dense(sizes.width, sizes.words, bias=False, generator=draw)
        self.head = nn.Sequence(nn.LayerNorm(sizes.width), logits)

    def forward(self, tokens: vkern.Array) -> vkern.Array:
        x = self.words(tokens) + self.positions.weight
        for block in self.blocks:
            x = block(x)
        return self.head(x.reshape(-1, x.shape[-1]))


class TheirBlock(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width, self.heads = sizes.width, sizes.heads
        norm, linear = torch.nn.LayerNorm, torch.nn.Linear
        self.project = torch.nn.Sequential(norm(width), linear(width, 3 * width))
        self.join = linear(width, width)
        self.feed = torch.nn.Sequential(
            norm(width), linear(width, 4 * width), torch.nn.GELU(), linear(4 * width, width)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.project(x).reshape(*x.shape[:2], 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.join(attended.transpose(1, 2).reshape(x.shape))
        return x + self.feed(x)


class Theirs(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.words = torch.nn.Embedding(sizes.words, sizes.width)
        self.positions = torch.nn.Embedding(sizes.positions, sizes.width)
        self.blocks = torch.nn.Sequential(*(TheirBlock(sizes) for _ in range(sizes.layers)))
        logits = torch.nn.Linear(sizes.width, sizes.words, bias=False)
        self.head = torch.nn.Sequential(torch.nn.LayerNorm(sizes.width), logits)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.blocks(self.words(tokens) + self.positions.weight).flatten(0, 1))
