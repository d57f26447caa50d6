"""From SciPy's arguments to the library's options."""

from __future__ import annotations

import functools
import operator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core
from .._arguments import Function, axes_of, integers_of, is_array
from .._device import Device
from .._operands import deliver
from .._transfers import asarray, device_among

if TYPE_CHECKING:
    from .._array import Array
    from .._hints import ArrayLike, Integers

# As in vkern/fft.h.
COMPLEX, REAL, HERMITIAN, DCT1, DST1 = 0, 1, 2, 3, 7
NORMS = {None: 0, "backward": 0, "ortho": 1, "forward": 2, "none": 3}
DEFAULT = -1

TUNING_TRIALS = 24

# While it is set, a transform appends its plan's facts here in place of running.
planning: ContextVar[list[tuple[str, str, int, int, int]]] = ContextVar("planning")


class Kind(NamedTuple):
    number: int
    inverse: bool = False
    orthogonalize: bool | None = None

    @property
    def takes_half(self) -> bool:
        return self.number == (REAL if self.inverse else HERMITIAN)


def as_input(x: ArrayLike, *beside: object) -> Array:
    return x if is_array(x) else asarray(x, device=device_among(*beside))


def read_shape(x: Array, s: Integers | None, axes: Integers | None) -> tuple[tuple[int, ...], ...]:
    """The axes, and their lengths if any are given. There, -1 stands for the input's."""
    if s is None:
        return axes_of(axes, x.ndim), ()
    lengths = integers_of(s)
    if axes is None and len(lengths) > x.ndim:
        raise ValueError(f"s has {len(lengths)} lengths, and the array has {x.ndim} axes")
    named = axes_of(range(x.ndim - len(lengths), x.ndim) if axes is None else axes, x.ndim)
    if len(named) != len(lengths):
        raise ValueError(f"s has {len(lengths)} lengths, and axes names {len(named)}")
    return named, tuple(x.shape[a] if n == -1 else n for a, n in zip(named, lengths, strict=True))


def half_fits(half: Array, whole: Array, axes: tuple[int, ...]) -> bool:
    return half.ndim == whole.ndim and half.shape[axes[-1]] == whole.shape[axes[-1]] // 2 + 1


@functools.lru_cache(maxsize=1024)
def tune_once(device: Device, problem: str) -> None:
    if problem:
        _core.tune(device, problem, TUNING_TRIALS)


def run(x: Array, request: tuple[object, ...], out: Array | None, tune: bool) -> Array:
    if tune:
        tune_once(x.device, _core.fft_plan(x, request, out)[0])
    if (plans := planning.get(None)) is not None:
        plans.append(_core.fft_plan(x, request, out))
        return x
    return _core.fft(x, request, out)


def transform(
    kind: Kind,
    x: ArrayLike,
    s: Integers | None,
    axes: Integers | None,
    norm: str | None,
    overwrite_x: bool,
    plan: object,
    out: Array | None,
    tune: bool,
) -> Array:
    if plan is not None:
        raise NotImplementedError("plan must be None: plans are made and kept by themselves")
    if not (norm is None or isinstance(norm, str)) or norm not in NORMS:
        raise ValueError(f'norm is {norm!r}, and must be "backward", "ortho", "forward" or "none"')
    array = as_input(x, out)
    orthogonalize = DEFAULT if kind.orthogonalize is None else bool(kind.orthogonalize)
    options = kind.number, kind.inverse, NORMS[norm], orthogonalize, overwrite_x
    named, lengths = read_shape(array, s, axes)
    try:
        return run(array, (*options, named, lengths), out, tune)
    except TypeError:
        if not is_array(out):
            raise
    # Only the type of `out` may have been wrong, and then the result is cast to it.
    if kind.takes_half and not lengths and half_fits(array, out, named):
        lengths = (*(array.shape[axis] for axis in named[:-1]), out.shape[named[-1]])
    result = run(array, (*options, named, lengths), None, tune)
    return result if planning.get(None) is not None else deliver(result, out, broadcasts=False)


def along(n: Any, axis: Any) -> tuple[tuple[int] | None, tuple[int]]:
    """One length and one axis, as those of a transform over several."""
    if n is not None and operator.index(n) < 1:
        raise ValueError(f"n is {n}, and must be at least 1")
    return None if n is None else (operator.index(n),), (operator.index(axis),)


def name_function(function: Function, name: str, summary: str) -> Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = (
        f"{summary}, as scipy.fft.{name}.\n\n`out` may be the input. `tune=True` finds the fastest "
        "variant the first time, and stores it.\n`workers` is ignored."
    )
    return function
