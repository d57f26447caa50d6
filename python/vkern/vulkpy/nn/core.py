"""The classes from which a program derives its own."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .._arrays import Array

__all__ = ["Loss", "Module", "Optimizer", "OptimizerState", "Regularizer"]


class OptimizerState:
    """What an optimizer remembers of one parameter."""

    def grad2diff(self, grad: Array) -> Array:
        """Takes a step, and returns what is to be added to the parameter."""
        raise NotImplementedError


class Optimizer:
    """Settings that any number of parameters may share."""

    def init_state(self, shape: Iterable[int]) -> OptimizerState:
        """A new state for a parameter of this shape."""
        raise NotImplementedError


class Loss:
    """How far predictions are from their targets."""

    def __call__(self, x: Array, y: Array) -> Array:
        """The loss of predictions x for targets y."""
        raise NotImplementedError

    def grad(self) -> Array:
        """The derivative of the last call by its x."""
        raise NotImplementedError


class Regularizer:
    """A penalty on a parameter's values."""

    def loss(self, param: Array) -> Array:
        """The penalty, in the shape (1,)."""
        raise NotImplementedError

    def grad(self, param: Array) -> Array:
        """The penalty's derivative."""
        raise NotImplementedError


class Module:
    """A layer. A call keeps its input as `_x` and its output as `_y`, for `backward`."""

    def __call__(self, x: Array) -> Array:
        if len(x.shape) < 2:
            raise ValueError(f"a layer needs a batch axis and features, and the shape is {x.shape}")
        self._x = x
        self._y = self.forward(x)
        return self._y

    def forward(self, x: Array) -> Array:
        """The output. Call the layer itself if `backward` is to follow."""
        raise NotImplementedError

    def backward(self, dy: Array) -> Array:
        """Turns the last output's gradient into the input's, and adds to those of parameters."""
        raise NotImplementedError

    def zero_grad(self) -> None:
        """Clears the gradients of any parameters."""

    def update(self) -> None:
        """Moves any parameters by their gradients."""
