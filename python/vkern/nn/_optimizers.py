"""Optimizers, by PyTorch's formulas. A step is one kernel for each weight."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core
from .._arguments import is_array
from .._transfers import asarray
from ._functions import beside
from ._layers import Layer
from ._weights import restore, save

if TYPE_CHECKING:
    from collections.abc import Iterable
    from os import PathLike

    from .._array import Array
    from .._hints import ArrayLike
    from ._tape import Tape

    Parameters = Layer | Mapping[str, Array] | Iterable[Array]

__all__ = ["SGD", "AdaGrad", "Adam", "Optimizer", "RMSprop"]


class Settings(NamedTuple):
    """The fields of vkern_optimizer_options."""

    lr: float
    momentum: float = 0
    beta1: float = 0
    beta2: float = 0
    alpha: float = 0
    epsilon: float = 0
    weight_decay: float = 0
    steps: int = 0


class Setting:
    """An attribute that lives in the library, where a replayed step finds it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.index = Settings._fields.index(name)

    def __get__(self, optimizer: Optimizer | None, owner: type) -> Any:
        return self if optimizer is None else _core.optimizer_get(optimizer._handle)[self.index]

    def __set__(self, optimizer: Optimizer, value: float) -> None:
        settings = list(_core.optimizer_get(optimizer._handle))
        settings[self.index] = value
        _core.optimizer_set(optimizer._handle, tuple(settings))


class Optimizer:
    """The base of optimizers. Each trains a layer's parameters, or a list or a dict of arrays.

    Those become trainable. Its settings may be changed between steps. `weight_decay` shrinks the
    weights by that times lr, as in AdamW, and `steps` counts those taken.
    """

    lr, momentum, weight_decay, steps = Setting(), Setting(), Setting(), Setting()
    beta1, beta2, alpha, epsilon = Setting(), Setting(), Setting(), Setting()

    def __init__(self, kind: int, parameters: Parameters, settings: Settings) -> None:
        if is_array(parameters):
            raise TypeError("an optimizer takes a layer, or a list or a dict of arrays")
        if isinstance(parameters, Layer):
            parameters = parameters.parameters()
        named = parameters.items() if isinstance(parameters, Mapping) else enumerate(parameters)
        self.parameters: dict[str, Array] = {str(name): x for name, x in named}
        unmarked = [x for x in self.parameters.values() if not _core.is_trainable(x)]
        try:
            for x in unmarked:
                _core.set_trainable(x, True)
            self._handle, self._state = _core.optimizer_create(kind, self.parameters, settings)
        except (TypeError, ValueError, MemoryError):
            for x in filter(_core.is_trainable, unmarked):
                _core.set_trainable(x, False)
            raise

    def step(self, gradients: Mapping[str, ArrayLike | None] | Iterable[ArrayLike | None]) -> None:
        """Takes a gradient for each parameter, in order or by name. None leaves one alone."""
        given = (
            [gradients[name] for name in self.parameters]
            if isinstance(gradients, Mapping)
            else list(gradients)
        )
        if len(given) != len(self.parameters):
            raise ValueError(
                f"there are {len(given)} gradients for {len(self.parameters)} parameters"
            )
        _core.optimizer_step(self._handle, tuple(map(beside, self.parameters.values(), given)))

    def minimize(self, tape: Tape, loss: Array) -> None:
        """A step along the tape's gradients of the loss."""
        _core.optimizer_minimize(self._handle, tape._handle, loss)

    def state(self) -> dict[str, Array]:
        """The moments themselves, by names such as "0.bias.first"."""
        return dict(self._state)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the moments and the count of steps as a safetensors file."""
        save(path, {**self._state, "steps": self._stored_steps()})

    def load(self, path: str | PathLike[str]) -> None:
        """Reads them from one, so that training goes on as it would have."""
        steps = self._stored_steps()
        restore(path, {**self._state, "steps": steps})
        self.steps = int(steps)

    def _stored_steps(self) -> Array:
        return asarray(self.steps, "int64", device=next(iter(self.parameters.values())).device)


class SGD(Optimizer):
    """Steps along the gradient, or with momentum along its decaying sum."""

    def __init__(
        self, parameters: Parameters, lr: float, *, momentum: float = 0, weight_decay: float = 0
    ) -> None:
        super().__init__(0, parameters, Settings(lr, momentum, weight_decay=weight_decay))


class Adam(Optimizer):
    """Kingma and Ba's method."""

    def __init__(
        self,
        parameters: Parameters,
        lr: float = 0.001,
        *,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(1, parameters, Settings(lr, 0, beta1, beta2, 0, epsilon, weight_decay))


class AdaGrad(Optimizer):
    """Divides the gradient by the root of its sum of squares."""

    def __init__(
        self,
        parameters: Parameters,
        lr: float = 0.01,
        *,
        epsilon: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(2, parameters, Settings(lr, epsilon=epsilon, weight_decay=weight_decay))


class RMSprop(Optimizer):
    """Divides the gradient by the root of its mean square, of which each step keeps `alpha`."""

    def __init__(
        self,
        parameters: Parameters,
        lr: float = 0.01,
        *,
        alpha: float = 0.99,
        momentum: float = 0,
        epsilon: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(3, parameters, Settings(lr, momentum, 0, 0, alpha, epsilon, weight_decay))
