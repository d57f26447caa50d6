"""vulkpy asks for a gradient in a call of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ... import nn
from .._arrays import elements_of

if TYPE_CHECKING:
    from .._arrays import Array, Function


def gradient_of_sum(function: Function, x: Array) -> Array:
    """The derivative of function(x).sum() by x.

    It calls the function anew. A tape kept from an earlier call would refuse the arrays that were
    written to since, and vulkpy's programs work in place.
    """
    elements = elements_of(x)
    with nn.Tape() as tape:
        tape.watch(elements)
        result = function(elements)
    return x._deliver(tape.gradient(result, [elements])[0])
