"""Layers that are made of others, and how the weights in them are found."""

from __future__ import annotations

import copy
import functools
import inspect
import itertools
from collections.abc import Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import _core
from .._arguments import is_array
from .._transfers import asarray, on_device
from ._quantized import Quantized
from ._weights import save

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from os import PathLike

    from .._array import Array
    from .._hints import ArrayLike

__all__ = ["Layer", "Sequence"]

TRAINING = ContextVar("training", default=False)


def named_leaves(prefix: str, value: object, kind: type) -> Iterator[tuple[str, Any]]:
    if isinstance(value, kind):
        yield prefix, value
    elif isinstance(value, Quantized):
        yield from named_leaves("", value.arrays(prefix), kind)
    elif isinstance(value, Layer | Mapping | list | tuple):
        parts: Any = value._parts() if isinstance(value, Layer) else value
        for name, part in parts.items() if isinstance(parts, Mapping) else enumerate(parts):
            yield from named_leaves(f"{prefix}.{name}" if prefix else str(name), part, kind)


def first_names(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Leaves out the later names of an array that has several."""
    seen: dict[int, str] = {}
    return {name: x for name, x in arrays.items() if seen.setdefault(id(x), name) == name}


@functools.cache
def takes_training(forward: Callable[..., Array]) -> bool:
    return "training" in inspect.signature(forward).parameters


class Layer:
    """The base of layers. One of your own defines `forward`, which may leave `training` out.

    Its weights are the arrays among its attributes, and in their layers, lists and dicts, except
    under names that begin with an underscore. Those made by `parameter` are trained.
    """

    def forward(self, *inputs: Any, **keywords: Any) -> Array:
        """The layer's result."""
        raise NotImplementedError(f"{type(self).__name__} defines no forward")

    def __call__(
        self, x: ArrayLike, /, *others: Any, training: bool | None = None, **keywords: Any
    ) -> Array:
        """`training` defaults to that of the layer which is calling, and else to False."""
        mode = TRAINING.get() if training is None else training
        if takes_training(type(self).forward):
            keywords["training"] = mode
        outer = TRAINING.set(mode)
        try:
            return self.forward(self._taken(x), *others, **keywords)
        finally:
            TRAINING.reset(outer)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        made = memo[id(self)] = copy.copy(self)
        vars(made).update(copy.deepcopy(vars(made), memo))
        return made

    def _taken(self, x: ArrayLike) -> Array:
        """Data from the host join the weights, and floats take their type if they have one."""
        weights = [] if is_array(x) else list(self.weights().values())
        if not weights:
            return asarray(x)
        types = {w.dtype for w in weights if w.dtype.kind == "f"}
        converts = len(types) == 1 and np.asarray(x).dtype.kind == "f"
        return on_device(x, weights[0].device, types.pop() if converts else None)

    def _parts(self) -> dict[Any, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def weights(self) -> dict[str, Array]:
        """All its arrays, by names such as "0.bias"."""
        return dict(named_leaves("", self, _core.ArrayBase))

    def parameters(self, *, unique: bool = False) -> dict[str, Array]:
        """The trainable ones of those. With `unique`, a tied weight has only its first name."""
        weights = first_names(self.weights()) if unique else self.weights()
        return {name: x for name, x in weights.items() if _core.is_trainable(x)}

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the weights as a safetensors file."""
        save(path, self.weights())

    def load(self, path: str | PathLike[str]) -> None:
        """Reads them from one: all, or none if any is missing or has another shape.

        A tied weight needs only one of its names there. A file with further weights is refused too.
        `restore` takes a part of one.
        """
        _core.restore_strictly(path, self.weights())


class Outline:
    """Tells whether a layer's weights may have changed, in far less time than listing them."""

    def __init__(self, layer: Layer) -> None:
        self._contents: list[Iterable[object]] = []  # live views
        self._held: list[object] = []  # so that no new object gets the id of one of these
        self._visit(layer)
        self._ids = self._present_ids()

    def _visit(self, value: object) -> bool:
        """Returns whether weights are in it, or might be put there."""
        self._held.append(value)
        if isinstance(value, Layer):
            self._contents.append(vars(value).values())
            for name, part in vars(value).items():
                if not name.startswith("_"):
                    self._visit(part)
            return True
        if not isinstance(value, Mapping | list | tuple):
            return value is None or isinstance(value, _core.ArrayBase)
        parts = value.values() if isinstance(value, Mapping) else value
        # Long plain data, such as a vocabulary, would cost each step more than all the rest.
        is_plain = not sum(map(self._visit, parts)) and len(value) > 64
        if not is_plain:
            self._contents.append(parts)
        return not is_plain

    def _present_ids(self) -> list[int]:
        return list(map(id, itertools.chain.from_iterable(self._contents)))

    def has_changed(self) -> bool:
        return self._present_ids() != self._ids


class Sequence(Layer):
    """One layer after another."""

    def __init__(self, *layers: Layer) -> None:
        for layer in layers:
            if not isinstance(layer, Layer):
                raise TypeError(f"a sequence takes layers one by one, and got {type(layer)}")
        self.layers = list(layers)

    def _parts(self) -> dict[Any, object]:
        others = {name: value for name, value in super()._parts().items() if name != "layers"}
        return {**dict(enumerate(self.layers)), **others}

    def _taken(self, x: ArrayLike) -> Array:
        if is_array(x) or not (self.layers and self.layers[0].weights()):
            return super()._taken(x)
        return self.layers[0]._taken(x)

    def forward(self, x: Array) -> Array:
        for layer in self.layers:
            x = layer(x)
        return x
