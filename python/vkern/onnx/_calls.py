"""Calling a node's operator, on the host or on a device."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from vkern import Array, Device

from ._graph import Graph, Node, needs_host
from ._operators import OPERATORS
from ._tensors import CARRIERS, conform, is_small, to_device, to_host


@contextlib.contextmanager
def blaming(node: Node) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"in {node}")
        raise


def setting_of(value: Any) -> Any:
    return None if value is None else np.asarray(value).tolist()


def lone(value: Any, most_axes: int) -> Any:
    """A single element on the host without its axes, and anything else as it is."""
    is_lone = isinstance(value, np.ndarray) and value.size == 1 and value.ndim <= most_axes
    return value.reshape(()) if is_lone else value


class Call:
    """A node whose attributes are bound. Its methods give a list with a tensor for each output."""

    def __init__(self, node: Node, graph: Graph) -> None:
        self.node = node
        self.operator = OPERATORS[node.op]
        self.operands = len(node.inputs[: self.operator.operands])
        self.operand_types: list[Any] = [graph.types.get(n) for n in node.inputs[: self.operands]]
        self.result_types = [graph.types.get(name) for name in node.outputs]
        first: Any = self.result_types[0]
        self.own_type = CARRIERS.get(first)
        self.needs_host = self.operator.reads_only_shape or bool(needs_host(node, graph.types))
        # Only Dropout has any, and only if an input may put it in training mode.
        self.has_state = "state" in self.operator.parameters and any(node.inputs[2:])
        context = {
            "opset": graph.opset,
            "outputs": len(node.outputs),
            "dtype": first,
            "state": {},
        }
        wanted = {name: context[name] for name in self.operator.parameters.intersection(context)}
        self.function = functools.partial(self.operator.function, **node.attributes, **wanted)

    def belongs_on_host(self, values: Sequence[Any]) -> bool:
        operands = (value for value in values[: self.operands] if value is not None)
        return self.needs_host or (self.operator.takes_numpy and all(map(is_small, operands)))

    def on_host(self, *values: Any) -> list[Any]:
        operands = [
            value if value is None or self.operator.reads_only_shape else to_host(value, dtype)
            for value, dtype in zip(values, self.operand_types, strict=False)
        ]
        with np.errstate(all="ignore"):
            results = self.function(*operands, *map(setting_of, values[self.operands :]))
            return self.typed(results, to_host)

    def for_device(self, values: Sequence[Any], device: Device) -> list[Any]:
        """The arguments of on_device. A scalar needs an array beside it, to take its type."""
        operands = list(zip(values, self.operand_types, strict=False))
        if self.operator.takes_scalars:
            # Axes of length 1 add nothing beside an array that has as many.
            axes = max((value.ndim for value in values if isinstance(value, Array)), default=0)
            operands = [(lone(value, axes), dtype) for value, dtype in operands]
        is_scalar = [isinstance(value, np.ndarray) and value.ndim == 0 for value, _ in operands]
        of_arrays = {
            dtype for (_, dtype), scalar in zip(operands, is_scalar, strict=True) if not scalar
        }
        arguments = [
            setting_of(value)
            if value is None or (scalar and self.operator.takes_scalars and dtype in of_arrays)
            else to_device(value, device)
            for (value, dtype), scalar in zip(operands, is_scalar, strict=True)
        ]
        return [*arguments, *map(setting_of, values[self.operands :])]

    def on_device(self, *arguments: Any) -> list[Any]:
        results = self.function(*arguments)
        if type(results) is Array and results.dtype is self.own_type:  # Most calls end here.
            return [results]
        return self.typed(results, conform)

    def anywhere(self, device: Device, *values: Any) -> list[Any]:
        if self.belongs_on_host(values):
            return self.on_host(*values)
        return self.on_device(*self.for_device(values, device))

    def typed(self, results: Any, convert: Any) -> list[Any]:
        if type(results) is not tuple:
            return [convert(results, self.result_types[0])]
        pairs = zip(results, self.result_types, strict=False)
        return [None if dtype is None else convert(result, dtype) for result, dtype in pairs]
