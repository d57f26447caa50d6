"""Arrays that are trained."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._arrays import Array, zeros
from .._base import integers_in
from .optimizers import Adam

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from .._gpu import GPU
    from .core import Optimizer, Regularizer

    Initialize = Callable[[GPU, Iterable[int]], Array]

__all__ = ["Parameter"]


class Parameter:
    """A `value`, and its `grad` if it is trainable. The defaults are Adam and zeros."""

    def __init__(
        self,
        gpu: GPU,
        shape: Iterable[int],
        trainable: bool = True,
        opt: Optimizer | None = None,
        initializer: Initialize | None = None,
        regularizer: Regularizer | None = None,
    ) -> None:
        shape = integers_in(shape)
        self.value = (initializer or zeros)(gpu, shape)
        self.grad = zeros(gpu, shape) if trainable else None
        self.opt_state = (opt or Adam(gpu)).init_state(shape) if trainable else None
        self.R, self._grad_has_penalty = regularizer, False

    def is_trainable(self) -> bool:
        """Whether it has a gradient."""
        return self.grad is not None

    def add_grad(self, grad: Array) -> None:
        """Adds to the gradient, if there is one."""
        if self.grad is not None:
            self.grad += grad

    def zero_grad(self) -> None:
        """Clears the gradient."""
        if self.grad is not None:
            self.grad[...] = 0
        self._grad_has_penalty = False

    def update(self) -> None:
        """One step along the gradient, with the regularizer's unless `regular_grad` added that."""
        if self.grad is None or self.opt_state is None:
            return
        grad = self.grad
        if self.R is not None and not self._grad_has_penalty:
            grad = grad + self.R.grad(self.value)
        self.value += self.opt_state.grad2diff(grad)
        self._grad_has_penalty = False

    def regular_loss(self) -> Array:
        """The regularizer's penalty, or zero, in the shape (1,)."""
        return zeros(self.value._gpu, 1) if self.R is None else self.R.loss(self.value)

    def regular_grad(self) -> None:
        """Adds the regularizer's gradient now, rather than in `update`."""
        if self.R is not None:
            self.add_grad(self.R.grad(self.value))
            self._grad_has_penalty = True
