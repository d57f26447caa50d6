"""Whole networks."""

from __future__ import annotations

from typing import TYPE_CHECKING, overload

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .._arrays import Array
    from .core import Loss, Module

__all__ = ["Sequence"]


class Sequence:
    """The layers `L`, one after another, and a loss."""

    def __init__(self, layers: Iterable[Module], loss: Loss) -> None:
        self.L, self.loss = tuple(layers), loss

    def train(self, x: Array, y: Array) -> tuple[Array, Array]:
        """One step. It returns the prediction and the loss from before it, without penalties."""
        prediction = self._forward(x)
        loss = self.loss(prediction, y)
        self._zero_grad()
        self._backward()
        self._update()
        return prediction, loss

    @overload
    def predict(self, x: Array, y: None = None) -> Array: ...
    @overload
    def predict(self, x: Array, y: Array) -> tuple[Array, Array]: ...
    def predict(self, x: Array, y: Array | None = None) -> Array | tuple[Array, Array]:
        """The prediction, and with targets, its loss too."""
        prediction = self._forward(x)
        return prediction if y is None else (prediction, self.loss(prediction, y))

    # Subclasses that are written for vulkpy override these four.

    def _forward(self, x: Array) -> Array:
        for layer in self.L:
            x = layer(x)
        return x

    def _zero_grad(self) -> None:
        for layer in self.L:
            layer.zero_grad()

    def _backward(self) -> None:
        gradient = self.loss.grad()
        for layer in reversed(self.L):
            gradient = layer.backward(gradient)

    def _update(self) -> None:
        for layer in self.L:
            layer.update()
