"""The first values of parameters."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._arrays import Array
from ..random import Xoshiro128pp

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .._gpu import GPU

__all__ = ["Constant", "HeNormal", "Initializer"]


class Initializer:
    """Any function of a GPU and a shape serves as well."""

    def __call__(self, gpu: GPU, shape: Iterable[int]) -> Array:
        raise NotImplementedError


class Constant(Initializer):
    """One value everywhere."""

    def __init__(self, value: float) -> None:
        self.value = value

    def __call__(self, gpu: GPU, shape: Iterable[int]) -> Array:
        filled = Array(gpu, shape=shape)
        filled[...] = self.value
        return filled


class HeNormal(Initializer):
    """Normal numbers of variance 2 / input_dim. A seed gives those of vulkpy."""

    def __init__(self, gpu: GPU, input_dim: int, *, seed: int | None = None) -> None:
        if input_dim <= 0:
            raise ValueError(f"input_dim is {input_dim}, and must be positive")
        self.rng, self.stddev = Xoshiro128pp(gpu, seed=seed), math.sqrt(2 / input_dim)

    def __call__(self, gpu: GPU, shape: Iterable[int]) -> Array:
        return self.rng.normal(shape=shape, stddev=self.stddev)
