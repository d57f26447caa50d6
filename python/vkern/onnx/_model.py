"""A loaded model: checking what it is fed, and handing out results."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from vkern import Array, Device
from vkern._host import host_array

from ._graph import Graph, Port, Source, read
from ._program import Program
from ._tensors import CARRIERS, to_device, to_host

if TYPE_CHECKING:
    from vkern._hints import DeviceLike

KEPT_PROGRAMS = 4


class Model:
    """A model on a device, as `load` gives it.

    `inputs` must be fed, `optional_inputs` have initializers that a feed overrides, and `outputs`
    are what `run` gives. Each is a tuple of Ports.
    """

    def __init__(self, graph: Graph, device: Device) -> None:
        self.device = device
        self.inputs = tuple(port for port in graph.inputs if port.name not in graph.constants)
        self.optional_inputs = tuple(port for port in graph.inputs if port.name in graph.constants)
        self.outputs = tuple(graph.outputs)
        self._sources = graph.sources
        self._program = Program(graph, device, frozenset())
        if self.optional_inputs:  # Only then do the weights stay on the host too.
            overriding = functools.partial(Program, graph, device)
            self._overriding = functools.lru_cache(KEPT_PROGRAMS)(overriding)

    def run(self, feeds: Mapping[str, Any], outputs: Sequence[str] | None = None) -> list[Any]:
        """The model's outputs, or the named ones, for arrays of NumPy or vkern by inputs' names.

        Each is a new array on the device, or on the host if it has a type that vkern lacks.
        """
        if not isinstance(feeds, Mapping):
            raise TypeError(f"feeds must map inputs' names to arrays, and is {type(feeds)}")
        optional = [port for port in self.optional_inputs if port.name in feeds]
        ports = [*self.inputs, *optional]
        if feeds.keys() != (names := {port.name for port in ports}):
            faults = {"missing": names - feeds.keys(), "unknown": feeds.keys() - names}
            listed = (f"{kind} inputs {sorted(found)}" for kind, found in faults.items() if found)
            own = [port.name for port in self.inputs]
            raise ValueError(f"{' and '.join(listed)}: the model takes {own}")
        wanted = self.outputs if outputs is None else self._outputs_named(outputs)
        values = {port.name: accepted(feeds[port.name], port, self.device) for port in ports}
        program = self._program
        if optional:
            program = self._overriding(frozenset(port.name for port in optional))
        results = program.run(values, [self._sources[port.name] for port in wanted])
        return [handed_out(*pair, self.device) for pair in zip(results, wanted, strict=True)]

    def _outputs_named(self, names: Sequence[str]) -> list[Port]:
        if isinstance(names, str):
            raise TypeError(f"outputs must be a list of names, such as [{names!r}]")
        ports = {port.name: port for port in self.outputs}
        if unknown := [name for name in names if name not in ports]:
            raise ValueError(f"unknown outputs {unknown}: the model gives {list(ports)}")
        return [ports[name] for name in names]


def accepted(value: Any, port: Port, device: Device) -> Any:
    if port.dtype is None:
        return value
    if not isinstance(value, Array):
        value = host_array(value)
        value = value.astype(object) if value.dtype.kind == "U" else value
    elif value.device is not device:
        raise ValueError(f"input {port.name!r} is on {value.device}, and the model on {device}")
    if value.dtype.name != port.dtype.name:
        raise TypeError(f"input {port.name!r} must have type {port.dtype}, and has {value.dtype}")
    if port.shape is not None and (
        len(port.shape) != value.ndim
        or any(type(n) is int and n != own for n, own in zip(port.shape, value.shape, strict=True))
    ):
        raise ValueError(f"input {port.name!r} must have shape {port.shape}, and has {value.shape}")
    return to_device(value, device) if port.dtype in CARRIERS else value


def handed_out(value: Any, port: Port, device: Device) -> Any:
    """A copy, since a result may be a view of a weight, of a feed or of another result."""
    if port.dtype is None:
        return copy.deepcopy(value)
    if port.dtype not in CARRIERS:
        return to_host(value, port.dtype).copy()
    return to_device(value, device).copy()


def load(model: Source, *, device: DeviceLike = None) -> Model:
    """Reads a model from a path, from bytes or from a ModelProto, and puts it on a device.

    UnsupportedError names all of its operators that vkern cannot run.
    """
    return Model(read(model), Device(device))
