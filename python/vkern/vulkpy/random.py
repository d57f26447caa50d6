"""vulkpy's generators. With a seed, Xoshiro128pp gives the numbers that it gives there."""

from __future__ import annotations

import contextlib
import math
import operator
import secrets
import threading
from typing import TYPE_CHECKING, TypeVar

import vkern

from ..random import Generator
from ._arrays import Array, U32Array
from ._base import Integers, integers_in
from ._lanes import lane_states

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ._gpu import GPU

__all__ = ["PCG32", "PRNG", "Xoshiro128pp"]

_Filled = TypeVar("_Filled", Array, U32Array)

_FLOAT_BITS = 23
_SHUFFLE_WORDS = 4
_MAX_LANES = 2**24  # VKERN_MAX_LANES


def _floats(words: vkern.Array) -> vkern.Array:
    return (words >> (32 - _FLOAT_BITS)).astype(vkern.float32) * 2.0**-_FLOAT_BITS


class PRNG:
    """What the generators share. A call returns an array of `shape`, or fills `buffer`."""

    def __init__(self, gpu: GPU, generator: Generator) -> None:
        self._gpu, self._generator = gpu, generator

    @contextlib.contextmanager
    def _drawing(self, word_count: int) -> Iterator[Generator]:
        yield self._generator

    def _words(self, shape: tuple[int, ...]) -> vkern.Array:
        with self._drawing(math.prod(shape)) as generator:
            return generator.bits(shape)

    def _shuffled(self, elements: vkern.Array, axis: int) -> vkern.Array:
        with self._drawing(_SHUFFLE_WORDS) as generator:
            return generator.permutation(elements, axis=axis)

    def _fill(
        self,
        kind: type[_Filled],
        shape: Integers | None,
        buffer: _Filled | None,
        draw: Callable[[tuple[int, ...]], vkern.Array],
    ) -> _Filled:
        if buffer is None:
            if shape is None:
                raise ValueError("a draw needs a shape or a buffer")
            return kind._holding(self._gpu, draw(integers_in(shape)))
        if not isinstance(buffer, kind):
            raise TypeError(f"buffer must be of type {kind.__name__}, and is {type(buffer)}")
        if buffer._gpu != self._gpu:
            raise ValueError("buffer is on another GPU than the generator")
        return buffer._deliver(draw(buffer.shape), inplace=True)

    def random(self, *, shape: Integers | None = None, buffer: Array | None = None) -> Array:
        """Floats in [0, 1), with 23 random bits."""
        return self._fill(Array, shape, buffer, lambda shape: _floats(self._words(shape)))

    def randint(self, *, shape: Integers | None = None, buffer: U32Array | None = None) -> U32Array:
        """Raw words of 32 bits."""
        return self._fill(U32Array, shape, buffer, self._words)

    def normal(
        self,
        *,
        shape: Integers | None = None,
        buffer: Array | None = None,
        mean: float = 0.0,
        stddev: float = 1.0,
    ) -> Array:
        """Normally distributed floats, by Box and Muller's method. An odd count draws one more."""
        centre, spread = float(mean), float(stddev)

        def draw(shape: tuple[int, ...]) -> vkern.Array:
            result = vkern.empty(shape, vkern.float32, device=self._gpu._device)
            words = self._words(((result.size + 1) // 2, 2))
            for first, wave in enumerate((vkern.sin, vkern.cos)):
                part = result.reshape(-1)[first::2]
                u0, u1 = (_floats(column) for column in words[: part.size].T)
                radius = vkern.sqrt(-2 * vkern.log(1 - u0)) * spread
                part[...] = centre + radius * wave(math.tau * u1)
            return result

        return self._fill(Array, shape, buffer, draw)

    def randrange(
        self,
        *,
        shape: Integers | None = None,
        buffer: U32Array | None = None,
        low: int = 0,
        high: int = 2**32,
    ) -> U32Array:
        """Integers in [low, high). Up to 2**23 of them are scaled from random(), as in vulkpy."""
        low, high = operator.index(low), operator.index(high)
        if not 0 <= low < high <= 2**32:
            raise ValueError(f"0 <= low < high <= 2**32 must hold, and they are {low} and {high}")

        def draw(shape: tuple[int, ...]) -> vkern.Array:
            if high - low > 2**_FLOAT_BITS:
                with self._drawing(math.prod(shape)) as generator:
                    return generator.integers(low, high, shape, dtype=vkern.uint32)
            return (_floats(self._words(shape)) * (high - low)).astype(vkern.uint32) + low

        return self._fill(U32Array, shape, buffer, draw)

    def wait(self) -> None:
        """Waits for the device."""
        self._gpu.wait()


class Xoshiro128pp(PRNG):
    """`size` generators side by side: element i of each call comes from number i % size."""

    def __init__(self, gpu: GPU, size: int = 64, *, seed: int | None = None) -> None:
        self._size = operator.index(size)
        if not 1 <= self._size <= _MAX_LANES:
            raise ValueError(f"size is {size}, and must be from 1 to {_MAX_LANES}")
        seed = secrets.randbits(64) if seed is None else operator.index(seed)
        states = lane_states(seed, self._size)
        super().__init__(
            gpu, Generator("xoshiro128pp", seed=seed, device=gpu._device, lane_states=states)
        )
        self._lock, self._is_at_first_lane = threading.Lock(), True

    @contextlib.contextmanager
    def _drawing(self, word_count: int) -> Iterator[Generator]:
        """vkern would go on with the next lane. Going back to the first moves none, but waits."""
        with self._lock:
            if not self._is_at_first_lane:
                position, _, states = self._generator._handle.get_progress()
                self._generator._handle.set_progress(position + -position % self._size, 0, states)
            self._is_at_first_lane = word_count % self._size == 0
            yield self._generator


class PCG32(PRNG):
    """O'Neill's pcg32. It is one sequence on the whole GPU, so `size` has no effect."""

    def __init__(
        self, gpu: GPU, size: int = 64, *, seed: int | None = None, stream: int = 0
    ) -> None:
        super().__init__(gpu, Generator("pcg32", seed=seed, stream=stream, device=gpu._device))
