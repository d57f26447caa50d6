"""Layers. As in vulkpy, the gradients of activations come from `_y`, and Dense's from `_x`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import vkern

from ... import nn
from .._arrays import elements_of
from .core import Module
from .initializers import HeNormal
from .parameters import Parameter

if TYPE_CHECKING:
    from .._arrays import Array, Function
    from .._gpu import GPU
    from .core import Optimizer, Regularizer
    from .parameters import Initialize

__all__ = ["Dense", "ReLU", "Sigmoid", "Softmax"]


def _applied(function: Function, x: Array, *others: Array) -> Array:
    result = function(*map(elements_of, (x, *others)))
    return x._deliver(result)


class Dense(Module):
    """x times the transpose of `w`, plus `b`. The defaults are HeNormal, a zero bias and Adam."""

    def __init__(
        self,
        gpu: GPU,
        input_dim: int,
        output_dim: int,
        *,
        w_init: Initialize | None = None,
        b_init: Initialize | None = None,
        w_opt: Optimizer | None = None,
        b_opt: Optimizer | None = None,
        w_reg: Regularizer | None = None,
        b_reg: Regularizer | None = None,
    ) -> None:
        self.input_dim, self.output_dim = inputs, outputs = int(input_dim), int(output_dim)
        w_init = w_init or HeNormal(gpu, inputs)
        self.w = Parameter(gpu, (outputs, inputs), True, w_opt, w_init, w_reg)
        self.b = Parameter(gpu, (outputs,), True, b_opt, b_init, b_reg)

    def forward(self, x: Array) -> Array:
        return _applied(nn.dense, x, self.w.value, self.b.value)

    def backward(self, dy: Array) -> Array:
        x, w, seed = map(elements_of, (self._x, self.w.value, dy))
        batch = tuple(range(x.ndim - 1))
        self.w.add_grad(dy._deliver(vkern.tensordot(seed, x, (batch, batch))))
        self.b.add_grad(dy.sum(batch))
        return dy._deliver(seed @ w)

    def zero_grad(self) -> None:
        for parameter in self.w, self.b:
            parameter.zero_grad()

    def update(self) -> None:
        for parameter in self.w, self.b:
            parameter.update()


class ReLU(Module):
    """max(x, 0)."""

    def forward(self, x: Array) -> Array:
        return _applied(nn.relu, x)

    def backward(self, dy: Array) -> Array:
        return _applied(lambda dy, y: vkern.where(y > 0, dy, 0), dy, self._y)


class Sigmoid(Module):
    """1 / (1 + exp(-x))."""

    def forward(self, x: Array) -> Array:
        return _applied(nn.sigmoid, x)

    def backward(self, dy: Array) -> Array:
        return dy * self._y * (1 - self._y)


class Softmax(Module):
    """exp(x), scaled to sum to 1 along axis 1."""

    def forward(self, x: Array) -> Array:
        return _applied(lambda x: nn.softmax(x, axis=1), x)

    def backward(self, dy: Array) -> Array:
        return self._y * (dy - (dy * self._y).sum(axis=1, keepdims=True))
