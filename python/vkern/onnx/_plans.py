"""Running nodes. The first run with some shapes leaves a plan, which later ones follow."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from vkern import Array, Device

from ._calls import Call
from ._graph import Node

Key = Hashable  # A value's name, or the number of a constant of the plan.


class Step(NamedTuple):
    node: Node
    function: Callable[..., list[Any]]
    inputs: Sequence[Key]


@contextlib.contextmanager
def blaming(node: Node) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"in {node}")
        raise


def last_uses(steps: Sequence[Step], kept: Sequence[Key]) -> list[set[Key]]:
    """For each step, the values that nothing needs after it."""
    needed, unneeded = set(kept), []
    for step in reversed(steps):
        unneeded.append({*step.inputs, *step.node.outputs} - needed)
        needed.update(step.inputs)
    return unneeded[::-1]


class Plan:
    """What is left to do in a run once all that follows from the inputs' shapes is known."""

    def __init__(self, steps: list[Step], constants: dict[Key, Any], outputs: list[Key]) -> None:
        self.steps = list(zip(steps, last_uses(steps, outputs), strict=True))
        self.constants = constants
        self.outputs = outputs

    def run(self, values: dict[Any, Any]) -> list[Any]:
        """It uses up `values`, which holds the feeds."""
        values |= self.constants
        try:
            for (node, function, inputs), unneeded in self.steps:
                results = function(*[values[key] for key in inputs])
                values.update(zip(node.outputs, results, strict=False))
                for key in unneeded:
                    del values[key]
        except Exception:
            with blaming(node):
                raise
        return [values[key] for key in self.outputs]


def run_and_plan(
    calls: list[Call],
    constants: dict[str, Any],
    values: dict[Any, Any],
    outputs: list[str],
    device: Device,
) -> tuple[list[Any], Plan]:
    """As Plan.run, and it also gives the plan for these shapes."""
    # The shapes of irregular values, or where they lie, may change from run to run.
    irregular = {name for name, value in values.items() if not isinstance(value, Array)}
    # Fixed ones are the same in each run.
    fixed: dict[str, Any] = {"": None, **constants}
    held: dict[Key, Any] = {}
    steps = []

    def key_of(name: str, argument: Any) -> Key:
        if name not in fixed:
            return name
        held[len(held)] = argument
        return len(held) - 1

    general = [Step(c.node, functools.partial(c.anywhere, device), c.node.inputs) for c in calls]
    for call, step, unneeded in zip(calls, general, last_uses(general, outputs), strict=True):
        node, function = step.node, step.function
        given = [fixed[name] if name in fixed else values[name] for name in node.inputs]
        varying = {name for name in node.inputs if name not in fixed}
        settings = node.inputs[call.operands :]
        is_regular = varying.isdisjoint(irregular) and varying.isdisjoint(settings)
        is_on_host = call.belongs_on_host(given)
        with blaming(node):
            if is_regular and is_on_host and (call.operator.reads_only_shape or not varying):
                fixed.update(zip(node.outputs, call.on_host(*given), strict=True))
            else:
                if is_regular and not is_on_host:
                    function, given = call.on_device, call.for_device(given, device)
                else:
                    irregular.update(node.outputs)
                steps.append(Step(node, function, list(map(key_of, node.inputs, given))))
                values.update(zip(node.outputs, function(*given), strict=True))
        for name in unneeded:
            values.pop(name, None)
    results = [fixed[name] if name in fixed else values[name] for name in outputs]
    return results, Plan(steps, held, list(map(key_of, outputs, results)))
