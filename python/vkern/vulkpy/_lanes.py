"""The states from which vulkpy starts xoshiro128++'s lanes. Its seeded numbers depend on them."""

from __future__ import annotations

import functools
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

States: TypeAlias = NDArray[np.uint32]  # a row of four words for each

JUMP = (0x8764000B, 0xF542D2D3, 0x6FA035C3, 0x77F2DB5B)


def splitmix64(x: int) -> int:
    z = (x + 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        z = (z ^ z >> shift) * factor % 2**64
    return z ^ z >> 31


def stepped(states: States) -> States:
    a, b, c, d = states.T
    c, d = c ^ a, d ^ b
    return np.stack([a ^ d, b ^ c, c ^ b << 9, d << 11 | d >> 21], axis=1)


@functools.cache
def jump_matrix() -> States:
    """What vulkpy's jump makes of each single bit. It is linear, so that describes it fully."""
    states = np.packbits(np.eye(128, dtype=np.uint8), axis=1, bitorder="little").view("<u4")
    total = np.zeros_like(states)
    for word in JUMP:
        for bit in range(32):
            if word >> bit & 1:
                total = total ^ states
            states = stepped(states)
        states = total  # The standard jump does this only after the last word.
    return total


def transformed(states: States, matrix: States) -> States:
    result = np.zeros_like(states)
    for bit, image in enumerate(matrix):
        result ^= (states[:, bit // 32, None] >> bit % 32 & 1) * image
    return result


def lane_states(seed: int, count: int) -> States:
    words = []
    for _ in range(4):
        seed = splitmix64(seed)
        words.append(seed % 2**32)
    states, leap = np.array([words], np.uint32), jump_matrix()
    while len(states) < count:
        states = np.concatenate([states, transformed(states[: count - len(states)], leap)])
        leap = transformed(leap, leap)
    return states
