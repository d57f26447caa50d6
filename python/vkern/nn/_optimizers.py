"""Optimizers, by PyTorch's formulas. A step is one kernel for each weight."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core
from .._arguments import is_array
from .._transfers import asarray
from ._composition import Layer, Outline, first_names
from ._functions import beside
from ._weights import restore

if TYPE_CHECKING:
    from collections.abc import Iterable
    from os import PathLike

    from .._array import Array
    from .._hints import ArrayLike
    from ._tape import Tape

    Parameters = Layer | Mapping[str, Array] | Iterable[Array]

__all__ = ["SGD", "AdaGrad", "Adam", "Group", "Optimizer", "RMSprop"]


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
    max_norm: float = 0


GROUP_SETTINGS = Settings._fields[:7]  # vkern_group_options
INHERITED = -1.0
GRADIENT_NORM, LOSS_SCALE, SKIPPED_STEPS = range(3)  # vkern_optimizer_figure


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


def own_or_inherited(name: str, value: float | None) -> float:
    if value == INHERITED:
        raise ValueError(f"{name} is {value}, and must be at least 0")
    return INHERITED if value is None else value


class GroupSetting:
    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.index = name, GROUP_SETTINGS.index(name)

    def __get__(self, group: Group | None, owner: type) -> Any:
        if group is None:
            return self
        own = _core.group_get(group._handle, group._number)[self.index]
        return _core.optimizer_get(group._handle)[self.index] if own == INHERITED else own

    def __set__(self, group: Group, value: float | None) -> None:
        settings = list(_core.group_get(group._handle, group._number))
        settings[self.index] = own_or_inherited(self.name, value)
        _core.group_set(group._handle, group._number, tuple(settings))


class Group:
    """Some of an optimizer's weights, with settings of their own, as `add_group` makes it.

    A setting that it was not given, or that is set to None, follows the optimizer's.
    """

    __slots__ = ("_handle", "_number")

    lr, momentum, weight_decay = GroupSetting(), GroupSetting(), GroupSetting()
    beta1, beta2, alpha, epsilon = GroupSetting(), GroupSetting(), GroupSetting(), GroupSetting()

    def __init__(self, handle: object, number: int) -> None:
        self._handle, self._number = handle, number


def named_weights(parameters: Parameters) -> dict[str, Array]:
    if is_array(parameters):
        raise TypeError("an optimizer takes a layer, or a list or a dict of arrays")
    if isinstance(parameters, Layer):
        return parameters.weights()
    named = parameters.items() if isinstance(parameters, Mapping) else enumerate(parameters)
    return {str(name): x for name, x in named}


class Optimizer:
    """The base of optimizers. Each trains a layer's parameters, or a list or a dict of arrays.

    It follows a layer whose weights are frozen, unfrozen, replaced or added. The arrays of a list
    or a dict become trainable. Its settings may be changed between steps. `weight_decay` shrinks
    the weights by that times lr, as in AdamW, and `steps` counts those taken or skipped. Unless
    `max_norm` is 0, each step clips its gradients to that norm, as `clip_by_norm` would.
    """

    lr, momentum, weight_decay, steps = Setting(), Setting(), Setting(), Setting()
    beta1, beta2, alpha, epsilon = Setting(), Setting(), Setting(), Setting()
    max_norm = Setting()

    def __init__(self, kind: int, parameters: Parameters, settings: Settings) -> None:
        self._weights = named_weights(parameters)
        self._layer = parameters if isinstance(parameters, Layer) else None
        unmarked = []
        if isinstance(parameters, Layer):
            self._outline = Outline(parameters)
        else:
            unmarked = [x for x in self._weights.values() if not _core.is_trainable(x)]
        try:
            for x in unmarked:
                _core.set_trainable(x, True)
            self._handle = _core.optimizer_create(kind, self._weights, settings)
        except (TypeError, ValueError, MemoryError):
            for x in filter(_core.is_trainable, unmarked):
                _core.set_trainable(x, False)
            raise
        self._first_names = {name for name, x in self._weights.items() if _core.is_trainable(x)}
        self._bound = self._weights  # those that the library has
        self._differing: list[Array] = []  # those that only it has, or only the layer
        self._lock = threading.RLock()  # over these, and over the library's set of moments

    def _follow(self, *, wholly: bool = False) -> None:
        """A layer may keep new constants in each step, which the library need not hear of."""
        if self._layer is not None and self._outline.has_changed():
            self._outline, self._weights = Outline(self._layer), self._layer.weights()
            self._differing = [
                x
                for one, other in ((self._weights, self._bound), (self._bound, self._weights))
                for name, x in one.items()
                if other.get(name) is not x
            ]
        if wholly or any(map(_core.is_trainable, self._differing)):
            _core.optimizer_set_weights(self._handle, self._weights)
            self._bound, self._differing = self._weights, []

    @property
    def parameters(self) -> dict[str, Array]:
        """The weights that are trainable, or were so when it was made."""
        with self._lock:
            self._follow()
            return {
                name: x
                for name, x in self._weights.items()
                if name in self._first_names or _core.is_trainable(x)
            }

    def step(self, gradients: Mapping[str, ArrayLike | None] | Iterable[ArrayLike | None]) -> None:
        """Takes a gradient for each parameter, in order or by name. None leaves one alone.

        The frozen ones may be left out, and so may the later names of a tied weight. With loss
        scaling, they are the gradients of the loss times `loss_scale`.
        """
        with self._lock:
            parameters = self.parameters
            trained = [name for name, x in parameters.items() if _core.is_trainable(x)]
            needed = first_names({name: parameters[name] for name in trained})
            if isinstance(gradients, Mapping):
                if missing := [name for name in needed if name not in gradients]:
                    raise KeyError(f"there is no gradient for {missing[0]!r}; None leaves it alone")
                named = {name: gradients[name] for name in needed}
            else:
                given = list(gradients)
                names = {len(each): each for each in (needed, parameters, trained)}.get(len(given))
                if names is None:
                    raise ValueError(
                        f"there are {len(given)} gradients for {len(parameters)} parameters"
                    )
                named = dict(zip(names, given, strict=True))
            each = tuple(beside(x, named.get(name)) for name, x in self._bound.items())
            _core.optimizer_step(self._handle, each)

    def minimize(self, tape: Tape, loss: Array) -> None:
        """A step along the tape's gradients of the loss."""
        with self._lock:
            self._follow()
            _core.optimizer_minimize(self._handle, tape._handle, loss)

    def add_group(self, parameters: Parameters, **settings: float | None) -> Group:
        """Gives some of its weights their own `lr`, `weight_decay` or other settings.

        They are a layer's, or a list or a dict of arrays. Each is in one group at most.
        """
        if unknown := settings.keys() - GROUP_SETTINGS:
            raise TypeError(f"a group has no {min(unknown)}, but {', '.join(GROUP_SETTINGS)}")
        own = tuple(own_or_inherited(name, settings.get(name)) for name in GROUP_SETTINGS)
        with self._lock:
            self._follow(wholly=True)
            _core.group_add(self._handle, named_weights(parameters), own)
            return self.groups[-1]

    @property
    def groups(self) -> list[Group]:
        """In the order in which they were added."""
        return [Group(self._handle, number) for number in range(_core.group_count(self._handle))]

    def scale_loss(
        self,
        scale: float = 65536,
        *,
        growth: float = 2,
        backoff: float = 0.5,
        growth_interval: int = 2000,
    ) -> None:
        """Begins dynamic loss scaling, which keeps small gradients from vanishing in float16.

        A step whose gradients are not finite is skipped, and multiplies the scale by `backoff`.
        So many other steps in a row multiply it by `growth`. The host never waits for that.
        """
        _core.optimizer_scale_loss(self._handle, scale, growth, backoff, growth_interval)

    @property
    def loss_scale(self) -> Array:
        """What the next step multiplies its loss by."""
        return _core.optimizer_report(self._handle, LOSS_SCALE)

    @property
    def skipped_steps(self) -> Array:
        """How many steps loss scaling has skipped."""
        return _core.optimizer_report(self._handle, SKIPPED_STEPS)

    @property
    def gradient_norm(self) -> Array:
        """Of the last step that clipped or scaled, without the scale and before clipping."""
        return _core.optimizer_report(self._handle, GRADIENT_NORM)

    def state(self) -> dict[str, Array]:
        """The moments themselves, by names such as "0.bias.first"."""
        with self._lock:
            self._follow(wholly=True)
            return _core.optimizer_state(self._handle)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes its kind, moments, counts, groups and loss scale as a safetensors file."""
        with self._lock:
            self._follow(wholly=True)
            _core.optimizer_file(self._handle, path, False)

    def load(self, path: str | PathLike[str]) -> None:
        """Reads them from one, so that training goes on as it would have.

        The file of another kind of optimizer is refused, and changes nothing.
        """
        # The library takes moments without their count, since a C program may keep that elsewhere.
        device = next(iter(self._bound.values())).device
        try:
            restore(path, {"steps": asarray(0, "int64", device=device)})
        except (TypeError, ValueError) as error:
            raise ValueError(f"the file is no optimizer's checkpoint: {error}") from None
        with self._lock:
            self._follow(wholly=True)
            _core.optimizer_file(self._handle, path, True)


class SGD(Optimizer):
    """Steps along the gradient, or with momentum along its decaying sum."""

    def __init__(
        self,
        parameters: Parameters,
        lr: float,
        *,
        momentum: float = 0,
        weight_decay: float = 0,
        max_norm: float = 0,
    ) -> None:
        super().__init__(
            0, parameters, Settings(lr, momentum, weight_decay=weight_decay, max_norm=max_norm)
        )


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
        max_norm: float = 0,
    ) -> None:
        settings = Settings(lr, 0, beta1, beta2, 0, epsilon, weight_decay, max_norm=max_norm)
        super().__init__(1, parameters, settings)


class AdaGrad(Optimizer):
    """Divides the gradient by the root of its sum of squares."""

    def __init__(
        self,
        parameters: Parameters,
        lr: float = 0.01,
        *,
        epsilon: float = 1e-8,
        weight_decay: float = 0,
        max_norm: float = 0,
    ) -> None:
        settings = Settings(lr, epsilon=epsilon, weight_decay=weight_decay, max_norm=max_norm)
        super().__init__(2, parameters, settings)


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
        max_norm: float = 0,
    ) -> None:
        settings = Settings(lr, momentum, 0, 0, alpha, epsilon, weight_decay, max_norm=max_norm)
        super().__init__(3, parameters, settings)
