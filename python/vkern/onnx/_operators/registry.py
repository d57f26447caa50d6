"""The table of operators.

An operator's function takes the node's inputs by position, with None for an absent one, and its
attributes by name. So one parameter serves for what is an attribute in one opset and an input in
the next. If it has such parameters, it also gets the model's `opset`, the number of `outputs`, the
`dtype` of the first, and a dictionary `state` that its node keeps from run to run. It returns a
tensor or a tuple of them, and the caller corrects the types.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vkern._arguments import Function


@dataclass(frozen=True)
class Operator:
    function: Callable[..., Any]
    parameters: frozenset[str]
    # So many first inputs are tensors, or all if None. The others are settings, such as a shape,
    # which the function gets as Python's numbers and lists.
    operands: int | None = None
    takes_numpy: bool = False
    takes_scalars: bool = False
    reads_only_shape: bool = False


OPERATORS: dict[str, Operator] = {}


def operator(name: str, **traits: Any) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        parameters = frozenset(inspect.signature(function).parameters)
        OPERATORS[name] = Operator(function, parameters, **traits)
        return function

    return register
