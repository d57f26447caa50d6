"""Penalties that keep parameters small."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from ... import nn
from .._arrays import elements_of, with_an_axis
from ._gradients import gradient_of_sum
from .core import Regularizer

if TYPE_CHECKING:
    from .._arrays import Array

__all__ = ["Elastic", "Lasso", "Ridge"]


class _Penalty(Regularizer):
    _kind: ClassVar[type[nn.Lasso | nn.Ridge]]

    def __init__(self, coeff: float = 1.0) -> None:
        self.coeff = coeff

    def loss(self, param: Array) -> Array:
        return param._deliver(with_an_axis(self._kind(self.coeff)(elements_of(param))))

    def grad(self, param: Array) -> Array:
        return gradient_of_sum(self._kind(self.coeff), param)


class Lasso(_Penalty):
    """coeff times the sum of the magnitudes."""

    _kind = nn.Lasso


class Ridge(_Penalty):
    """coeff times the sum of the squares."""

    _kind = nn.Ridge


class Elastic(Regularizer):
    """A lasso and a ridge together."""

    def __init__(self, L1: float = 1.0, L2: float = 1.0) -> None:
        self.L1, self.L2 = Lasso(L1), Ridge(L2)

    def loss(self, param: Array) -> Array:
        return self.L1.loss(param) + self.L2.loss(param)

    def grad(self, param: Array) -> Array:
        return self.L1.grad(param) + self.L2.grad(param)
