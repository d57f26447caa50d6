"""Gradients of whatever is computed while a tape is open."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self, overload

from .. import _core
from .._arguments import is_array
from .._transfers import array, on_device

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from .._array import Array
    from .._hints import ArrayLike, DeviceLike, DTypeLike

__all__ = [
    "Tape",
    "custom_gradient",
    "is_trainable",
    "no_gradient",
    "parameter",
    "set_trainable",
    "stop_gradient",
]


ENTERED: ContextVar[Tape | None] = ContextVar("tape", default=None)


def set_trainable(x: Array, trainable: bool = True) -> None:
    """Makes every tape follow x and optimizers train it, or freezes it. Views share the mark."""
    _core.set_trainable(x, trainable)


def is_trainable(x: Array) -> bool:
    """Whether every tape follows x."""
    return _core.is_trainable(x)


def parameter(
    values: ArrayLike, dtype: DTypeLike | None = None, *, device: DeviceLike = None
) -> Array:
    """A trainable copy."""
    with no_gradient():
        made = array(values, dtype, device=device)
    set_trainable(made)
    return made


class Tape:
    """In its `with` block, it notes what this thread computes from trainable or watched arrays."""

    def __init__(self) -> None:
        self._opened: object = None
        # The library refers to these weakly, so that one which refers to its tape is collected.
        self._derivatives: list[object] = []

    def __enter__(self) -> Self:
        if self._opened is not None:
            raise ValueError("a tape is opened once; make another")
        self._opened = _core.tape_begin()
        self._outer = ENTERED.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _core.tape_end(self._handle)
        ENTERED.reset(self._outer)

    @property
    def _handle(self) -> object:
        if self._opened is None:
            raise ValueError("a tape notes nothing outside a with statement")
        return self._opened

    def watch(self, *arrays: Array) -> None:
        """Follows these arrays from now on."""
        for each in arrays:
            _core.tape_watch(self._handle, each)

    @overload
    def gradient(self, target: Array, sources: Array, seed: ArrayLike | None = None) -> Array: ...  # type: ignore[overload-overlap]
    @overload
    def gradient(
        self, target: Array, sources: Mapping[str, Array], seed: ArrayLike | None = None
    ) -> dict[str, Array]: ...
    @overload
    def gradient(
        self, target: Array, sources: Iterable[Array], seed: ArrayLike | None = None
    ) -> list[Array]: ...
    def gradient(self, target: Array, sources: Any, seed: ArrayLike | None = None) -> Any:
        """The derivative of sum(target * seed) by one array, or by a list or a dict of them.

        The seed defaults to ones. Asking closes the tape, which can be asked again.
        """
        is_named = isinstance(sources, Mapping)
        listed = (
            (sources,) if is_array(sources) else tuple(sources.values() if is_named else sources)
        )
        weights = None if seed is None else on_device(seed, target.device, target.dtype)
        found = _core.tape_gradients(self._handle, target, weights, listed)
        if is_array(sources):
            return found[0]
        return dict(zip(sources, found, strict=True)) if is_named else found


@contextlib.contextmanager
def no_gradient() -> Iterator[None]:
    """What is computed in this `with` block is a constant to the tape."""
    _core.tape_pause(True)
    try:
        yield
    finally:
        _core.tape_pause(False)


def stop_gradient(x: Array) -> Array:
    """A copy that is a constant to the tape."""
    with no_gradient():
        return _core.copy(x)


def custom_gradient(
    function: Callable[..., tuple[Array, Callable[[Array], Any]]],
) -> Callable[..., Array]:
    """Decorates a function of arrays that returns its result, and its derivative as a function.

    That takes the result's gradient, and returns the gradient of the one positional argument, or a
    tuple with an array or None for each. Keywords and other arrays are constants.
    """

    @functools.wraps(function)
    def with_derivative(*inputs: Array, **keywords: object) -> Array:
        with no_gradient():
            computed, derivative = function(*inputs, **keywords)
        # It may be an input, a view of one, or an array that the function keeps.
        result = stop_gradient(computed)

        def backward(gradient: Array) -> tuple[Array | None, ...]:
            given = derivative(gradient)
            parts = tuple(given) if isinstance(given, tuple | list) else (given,)
            if len(parts) != len(inputs):
                raise ValueError(
                    f"a derivative gave {len(parts)} gradients for {len(inputs)} inputs"
                )
            return parts

        if tape := ENTERED.get():
            tape._derivatives.append(backward)
        _core.tape_custom(inputs, result, weakref.proxy(backward))
        return result

    return with_derivative
