"""Optimizers. Each step reads their settings anew, so a program may change those."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from ... import nn
from .._arrays import Array, elements_of, zeros
from .core import Optimizer, OptimizerState

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .._gpu import GPU

__all__ = [
    "SGD", "AdaGrad", "AdaGradState", "Adam", "AdamState", "Optimizer", "OptimizerState",
    "SGDState",
]  # fmt: skip

# After this many steps, vkern's Adam corrects no bias.
_ENDLESS_STEPS = 2**62


class _Moments(OptimizerState):
    """One of vkern's optimizers. Those work in place, so a step from zero gives the difference."""

    def __init__(self, opt: Adam | AdaGrad, shape: Iterable[int], kind: Any) -> None:
        self.opt, self._diff = opt, zeros(opt.gpu, shape)._elements
        self._engine = kind([self._diff], opt.lr)
        self._moments = {
            name: Array._holding(opt.gpu, elements)
            for name, elements in self._engine.state().items()
        }

    def _step(self, grad: Array, lr: float, epsilon: float) -> Array:
        self._engine.lr, self._engine.epsilon = lr, epsilon
        self._diff[...] = 0
        self.opt.gpu.flush(self._moments.values())
        self._engine.step([elements_of(grad)])
        for moment in self._moments.values():
            moment._mirrored.note_write()
        return grad._deliver(self._diff.copy())


def _moment(name: str) -> Any:
    """Assigning to the attribute copies, since the engine holds the memory."""

    def write(state: _Moments, value: Array) -> None:
        state._moments[name][...] = value

    return property(lambda state: state._moments[name], write)


class SGDState(OptimizerState):
    """Nothing but the optimizer."""

    def __init__(self, opt: SGD) -> None:
        self.opt = opt

    def grad2diff(self, grad: Array) -> Array:
        return grad * -self.opt.lr


class SGD(Optimizer):
    """Steps of -lr * grad."""

    def __init__(self, lr: float) -> None:
        self.lr = lr

    def init_state(self, shape: Iterable[int]) -> SGDState:
        return SGDState(self)


class AdaGradState(_Moments):
    """h is tau plus the sum of the squared gradients."""

    h = _moment("0.second")

    def __init__(self, opt: AdaGrad, shape: Iterable[int], tau: float) -> None:
        super().__init__(opt, shape, nn.AdaGrad)
        self.h = tau

    def grad2diff(self, grad: Array) -> Array:
        return self._step(grad, self.opt.lr, self.opt.eps)


class AdaGrad(Optimizer):
    """Steps of -lr * grad / (sqrt(h) + eps)."""

    def __init__(self, gpu: GPU, *, lr: float = 0.01, tau: float = 0.0, eps: float = 1e-8) -> None:
        self.gpu, self.lr, self.tau, self.eps = gpu, lr, tau, eps

    def init_state(self, shape: Iterable[int]) -> AdaGradState:
        return AdaGradState(self, shape, self.tau)


class AdamState(_Moments):
    """The running means m and v, and the products beta1t and beta2t of all betas so far."""

    opt: Adam
    m, v = _moment("0.first"), _moment("0.second")

    def __init__(self, opt: Adam, shape: Iterable[int]) -> None:
        super().__init__(opt, shape, nn.Adam)
        self._engine.steps = _ENDLESS_STEPS
        self.beta1t = self.beta2t = 1.0

    def grad2diff(self, grad: Array) -> Array:
        opt = self.opt
        self._engine.beta1, self._engine.beta2 = opt.beta1, opt.beta2
        # A program may set the products or change the betas, which no count of steps expresses.
        # So the correction of the bias goes into the rate and epsilon.
        beta1t, beta2t = self.beta1t * opt.beta1, self.beta2t * opt.beta2
        root = math.sqrt(1 - beta2t)
        diff = self._step(grad, opt.lr * root / (1 - beta1t), opt.eps * root)
        self.beta1t, self.beta2t = beta1t, beta2t
        return diff


class Adam(Optimizer):
    """Steps of -lr * m / (sqrt(v) + eps), with m and v corrected for their start at zero."""

    def __init__(
        self,
        gpu: GPU,
        *,
        lr: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
    ) -> None:
        self.gpu, self.lr, self.beta1, self.beta2, self.eps = gpu, lr, beta1, beta2, eps

    def init_state(self, shape: Iterable[int]) -> AdamState:
        return AdamState(self, shape)
