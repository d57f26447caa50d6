"""One token of a network of Llama-2-7B's shape, with random weights of 4 bits."""

from typing import NamedTuple

import vkern
from calls import Call
from vkern import nn

WIDTH, HIDDEN, WORDS, LAYERS, HEADS, POSITIONS = 4096, 11008, 32000, 32, 32, 512


class Block(NamedTuple):
    """The matrices of q, k and v are one, and so are those of the gate and of what it scales."""

    project: nn.Quantized
    join: nn.Quantized
    widen: nn.Quantized
    narrow: nn.Quantized
    gains: vkern.Array
    keys: vkern.Array
    values: vkern.Array

    def run(self, x: vkern.Array, position: vkern.Array, length: vkern.Array) -> vkern.Array:
        q, k, v = nn.dense(nn.rms_norm(x, self.gains[0]), self.project).reshape(3, HEADS, 1, -1)
        self.keys[:, position], self.values[:, position] = nn.rotary(k, position), v
        attended = nn.attention(nn.rotary(q, position), self.keys, self.values, length=length)
        x = x + nn.dense(attended.reshape(1, WIDTH), self.join)
        hidden = nn.dense(nn.rms_norm(x, self.gains[1]), self.widen)
        return x + nn.dense(nn.silu(hidden[:, :HIDDEN]) * hidden[:, HIDDEN:], self.narrow)


def token() -> tuple[Call, int]:
    """The call for the last position, and the bytes of weights and cache that it reads."""
    draw = vkern.random.Generator(seed=1)

    def drawn(*shape: int) -> vkern.Array:
        made = (0.02 * draw.normal(shape, dtype=vkern.float32)).astype(vkern.float16)
        made.device.flush()
        return made

    matrices = (3 * WIDTH, WIDTH), (WIDTH, WIDTH), (2 * HIDDEN, WIDTH), (WIDTH, HIDDEN)
    others = (2, WIDTH), *[(HEADS, POSITIONS, WIDTH // HEADS)] * 2
    blocks = [
        Block._make([*(nn.quantize(drawn(*s)) for s in matrices), *(drawn(*s) for s in others)])
        for _ in range(LAYERS)
    ]
    head, first = nn.quantize(drawn(WORDS, WIDTH)), drawn(1, WIDTH)
    position = vkern.asarray([POSITIONS - 1])

    def call() -> vkern.Array:
        x, length = first, position[0] + 1
        for block in blocks:
            x = block.run(x, position, length)
        return nn.dense(nn.rms_norm(x, blocks[0].gains[0]), head)

    return call, head.nbytes + sum(part.nbytes for block in blocks for part in block)
