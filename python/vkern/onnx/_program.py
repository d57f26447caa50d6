"""Running a model's nodes. The library's graph fuses their calls and plans their memory. Shapes
that come again are recorded, and then replayed without Python."""

from __future__ import annotations

import contextlib
import copy
import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from vkern import Array, Device, _core, nn
from vkern._device import profile_loads
from vkern._host import LISTENER

from ._calls import Call, blaming
from ._folding import folded
from ._graph import Graph, needed_for
from ._tensors import CARRIERS, is_small, to_device

# Recordings hold their memory. A run that needs more than this share of the device's takes the
# GPU far longer than it takes Python.
KEPT_SHAPES, KEPT_SHARE = 32, 1 / 16


class Replay:
    def __init__(self, program: Program, feeds: dict[str, Array], outputs: list[str]) -> None:
        self.inputs = [_core.copy(feed) for feed in feeds.values()]
        self.handle = _core.recording_begin(program.device)
        try:
            results = program.interpret(dict(zip(feeds, self.inputs, strict=True)), outputs)
            self.results = [to_device(result, program.device) for result in results]
            _core.recording_end(self.handle)
        except BaseException:
            del self.handle  # which closes the recording
            raise

    def run(self, feeds: dict[str, Array]) -> None:
        for own, feed in zip(self.inputs, feeds.values(), strict=True):
            _core.assign(own, feed)
        _core.recording_replay(self.handle)


@dataclass
class Shapes:
    """What is known of the runs with one set of shapes and outputs."""

    may_record: bool = True
    replay: Replay | None = None
    bytes: int = 0


class Program:
    """A graph with its weights on a device, but for the initializers that are to be fed."""

    def __init__(self, graph: Graph, device: Device, overridden: frozenset[str]) -> None:
        graph = copy.copy(graph)
        graph.constants = {n: value for n, value in graph.constants.items() if n not in overridden}
        graph = folded(graph)
        self.device = device
        self.nodes = graph.nodes
        self.calls = {node.outputs: Call(node, graph) for node in graph.nodes}
        self.constants = {
            name: value.copy()
            if is_small(value) or value.dtype not in CARRIERS
            else to_device(value, device)
            for name, value in graph.constants.items()
        }
        self._steps: dict[tuple[str, ...], list[tuple[Call, set[str]]]] = {}
        self._may_record = all(
            graph.types.get(n) in CARRIERS for n in graph.sources.values()
        ) and not any(call.has_state for call in self.calls.values())
        self._known: OrderedDict[Hashable, Shapes] = OrderedDict()
        self._lock = threading.Lock()  # over those, and over a replay's inputs and results

    def steps_for(self, outputs: Sequence[str]) -> list[tuple[Call, set[str]]]:
        """Each call comes with the values that nothing needs after it."""
        if (steps := self._steps.get(tuple(outputs))) is None:
            needed, steps = set(outputs), []
            for node in reversed(needed_for(outputs, self.nodes)):
                steps.append((self.calls[node.outputs], {*node.inputs, *node.outputs} - needed))
                needed.update(node.inputs)
            steps.reverse()
            self._steps = {tuple(outputs): steps}
        return steps

    def interpret(self, values: dict[str, Any], outputs: list[str]) -> list[Any]:
        """It uses up `values`, which holds the feeds."""
        values |= self.constants
        try:
            for call, unneeded in self.steps_for(outputs):
                made = call.anywhere(self.device, *map(values.get, call.node.inputs))
                values.update(zip(call.node.outputs, made, strict=False))
                values.pop("", None)  # the name of an absent input, and of an unwanted output
                for name in unneeded:
                    values.pop(name, None)
        except Exception:
            with blaming(call.node):
                raise
        return [values[name] for name in outputs]

    def run(self, feeds: dict[str, Any], outputs: list[str]) -> list[Any]:
        is_plain = all(type(x) is Array and not _core.tape_follows(x) for x in feeds.values())
        if self._may_record and is_plain and not LISTENER.get():
            key = (profile_loads[self.device], *(x.shape for x in feeds.values()), *outputs)
            with self._lock, nn.no_gradient():
                if replay := self._replayed(key, feeds, outputs):
                    return [_core.copy(result) for result in replay.results]
        return self.interpret(feeds, outputs)

    def _replayed(self, key: Hashable, feeds: dict[str, Any], outputs: list[str]) -> Replay | None:
        if (known := self._known.get(key)) is None:
            self._known[key] = Shapes()
            if len(self._known) > KEPT_SHAPES:
                self._known.popitem(last=False)
            return None
        self._known.move_to_end(key)
        if known.replay:
            known.replay.run(feeds)
        elif known.may_record:
            known.may_record = False
            before = self.device.memory().used_bytes
            # A run that reads from the device is refused, and then goes the other way each time.
            with contextlib.suppress(ValueError, MemoryError):
                replay = Replay(self, feeds, outputs)
                known.replay, known.bytes = replay, self.device.memory().used_bytes - before
                self._release_oldest_replays()
                return replay
        return known.replay

    def _release_oldest_replays(self) -> None:
        room = self.device.memory().limit_bytes * KEPT_SHARE
        for known in reversed(self._known.values()):
            if known.bytes > room:
                known.replay, known.bytes = None, 0
            room -= known.bytes
