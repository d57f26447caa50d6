"""Losses. Each sums over axis 1, and then takes the mean or the sum over axis 0."""

from __future__ import annotations

import copy
import functools
import operator
from typing import TYPE_CHECKING, Literal

import vkern

from ... import nn
from .._arrays import elements_of
from ._gradients import gradient_of_sum
from .core import Loss

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from .._arrays import Array

__all__ = [
    "CrossEntropyLoss", "HuberLoss", "MSELoss", "MixLoss", "ReduceLoss", "SoftmaxCrossEntropyLoss",
]  # fmt: skip


class ReduceLoss(Loss):
    """A loss for each example, reduced over the batch. A call keeps its `_x` and `_y`."""

    def __init__(self, reduce: Literal["mean", "sum"] = "mean") -> None:
        if reduce not in ("mean", "sum"):
            raise ValueError(f'reduce is {reduce!r}, and must be "mean" or "sum"')
        self.reduce: Callable[[Array], Array] = operator.methodcaller(reduce, axis=0)
        self._is_mean = reduce == "mean"

    def __call__(self, x: Array, y: Array) -> Array:
        self._x, self._y = x, y
        return self.reduce(self.forward(x, y))

    def grad(self) -> Array:
        of_sum = self.backward()
        return of_sum / of_sum.shape[0] if self._is_mean else of_sum

    def forward(self, x: Array, y: Array) -> Array:
        """The loss of each example."""
        raise NotImplementedError

    def backward(self) -> Array:
        """The derivative by `_x` of the sum over the examples."""
        raise NotImplementedError


class _BuiltInLoss(ReduceLoss):
    def _summed_over_last_axis(self, x: vkern.Array, y: vkern.Array) -> vkern.Array:
        raise NotImplementedError

    def _of_examples(self, x: vkern.Array, y: Array) -> vkern.Array:
        pair = x, vkern.broadcast_to(elements_of(y), x.shape)
        return self._summed_over_last_axis(*(vkern.moveaxis(each, 1, -1) for each in pair))

    def forward(self, x: Array, y: Array) -> Array:
        return x._deliver(self._of_examples(elements_of(x), y))

    def backward(self) -> Array:
        # The tape would follow targets that are the very array of the predictions.
        y = copy.copy(self._y) if self._y is self._x else self._y
        return gradient_of_sum(lambda x: self._of_examples(x, y), self._x)


class CrossEntropyLoss(_BuiltInLoss):
    """-y * log(x + 1e-8), where x holds probabilities."""

    def _summed_over_last_axis(self, x: vkern.Array, y: vkern.Array) -> vkern.Array:
        return nn.cross_entropy(x, y, reduction="none")


class SoftmaxCrossEntropyLoss(CrossEntropyLoss):
    """-y * log(softmax(x))."""

    def _summed_over_last_axis(self, x: vkern.Array, y: vkern.Array) -> vkern.Array:
        return nn.softmax_cross_entropy(x, y, reduction="none")


class MSELoss(_BuiltInLoss):
    """(x - y)²."""

    def _summed_over_last_axis(self, x: vkern.Array, y: vkern.Array) -> vkern.Array:
        return nn.mse(x, y, reduction="none").sum(-1)


class HuberLoss(_BuiltInLoss):
    """d² / 2 up to d = 1, and d - 1/2 beyond, where d = |x - y|."""

    def _summed_over_last_axis(self, x: vkern.Array, y: vkern.Array) -> vkern.Array:
        return nn.huber(x, y, reduction="none").sum(-1)


class MixLoss(Loss):
    """A weighted sum, from pairs of a coefficient and a loss."""

    def __init__(self, losses: Iterable[tuple[float, Loss]]) -> None:
        self.L = tuple(losses)
        if not self.L:
            raise ValueError("MixLoss needs at least one loss")

    def __call__(self, x: Array, y: Array) -> Array:
        return functools.reduce(operator.add, (loss(x, y) * coeff for coeff, loss in self.L))

    def grad(self) -> Array:
        return functools.reduce(operator.add, (loss.grad() * coeff for coeff, loss in self.L))
