"""What a recorded step takes from the program around it, and whether a replay still agrees.

The library sees memory, and not Python's variables or NumPy's arrays. So it cannot tell that a
name has come to mean another array, or that the host's data have changed since their upload.
"""

from __future__ import annotations

import contextlib
import dis
import functools
import operator
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._arguments import is_array

if TYPE_CHECKING:
    from numpy.typing import NDArray

READS, WRITES, MAKES, MISSES = 1, 2, 4, 8  # vkern_recording_use
PLAIN = frozenset({bool, int, float, complex, str, bytes, type(None)})
GONE = (LookupError, AttributeError, TypeError, ValueError)


class Link(NamedTuple):
    get: Callable[[Any, Any], object]
    key: Any
    text: str  # A variable's name starts the whole text anew.


class Place(NamedTuple):
    """The way from the step to an array."""

    links: tuple[Link, ...]
    array: Any

    def __str__(self) -> str:
        texts = [link.text for link in self.links]
        start = max((i for i, text in enumerate(texts) if text.isidentifier()), default=0)
        return "".join(texts[start:]).lstrip(".")

    def is_rebound(self, step: object) -> bool:
        found = step
        try:
            for get, key, _ in self.links:
                found = get(found, key)
        except GONE:
            return False
        return found is not self.array and (is_array(found) or isinstance(found, np.ndarray))


def global_of(function: FunctionType, name: str) -> object:
    return function.__globals__[name]


def cell_of(function: Any, position: int) -> object:
    return function.__closure__[position].cell_contents


def method_of(instance: object, name: str) -> object:
    return getattr(type(instance), name)


def field_of(instance: object, name: str) -> object:
    return vars(instance)[name]


@functools.lru_cache(256)
def globals_in(code: CodeType) -> tuple[str, ...]:
    own = (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    nested = (
        name for each in code.co_consts if type(each) is CodeType for name in globals_in(each)
    )
    return tuple(dict.fromkeys((*own, *nested)))


def links_of(holder: Any, module: object) -> Iterator[Link]:
    """Globals count only in the step's own module, or the search would go through libraries."""
    if isinstance(holder, dict | list | tuple | deque):
        items = list(holder.items() if isinstance(holder, dict) else enumerate(holder))
        keys = (key for key, value in items if type(value) not in PLAIN)
        yield from (Link(operator.getitem, key, f"[{key!r}]") for key in keys)
    elif isinstance(holder, FunctionType):
        code = holder.__code__
        yield from (Link(cell_of, i, name) for i, name in enumerate(code.co_freevars))
        yield from (Link(getattr, name, f".{name}") for name in ("__defaults__", "__kwdefaults__"))
        if holder.__module__ == module:
            yield from (Link(global_of, name, name) for name in globals_in(code))
    elif isinstance(holder, MethodType):
        yield from (Link(getattr, "__self__", "self"), Link(getattr, "__func__", ""))
    elif isinstance(holder, functools.partial):
        yield from (Link(getattr, name, f".{name}") for name in ("func", "args", "keywords"))
    elif not isinstance(holder, ModuleType | type):
        yield from (Link(field_of, name, f".{name}") for name in [*getattr(holder, "__dict__", ())])
        kind = type(holder)
        yield from (Link(getattr, name, f".{name}") for name in getattr(kind, "__slots__", ()))
        if kind.__module__ == module:
            yield from (Link(method_of, name, "") for name in vars(kind))


def places_of(step: Any) -> list[Place]:
    """The arrays, of vkern and of NumPy, that the step's variables and their attributes lead to."""
    module = getattr(getattr(step, "func", step), "__module__", None)
    places, seen = [], {id(step): step}
    waiting: deque[tuple[tuple[Link, ...], object]] = deque([((), step)])
    while waiting:
        links, holder = waiting.popleft()
        for link in links_of(holder, module):
            with contextlib.suppress(*GONE):
                found = link.get(holder, link.key)
                if is_array(found) or isinstance(found, np.ndarray):
                    places.append(Place((*links, link), found))
                elif type(found) not in PLAIN and id(found) not in seen:
                    seen[id(found)] = found
                    waiting.append(((*links, link), found))
    return places


def beside(root: object, places: list[Place]) -> dict[int, object]:
    """By their ids, the objects that lie next to the ways to these places, and on none of them."""
    ways = {id(root): root}
    for place in places:
        found = root
        for get, key, _ in place.links:
            found = get(found, key)
            ways[id(found)] = found
    others = {}
    for holder in ways.values():
        for get, key, _ in links_of(holder, None):
            with contextlib.suppress(*GONE):
                found = get(holder, key)
                others[id(found)] = found
    return {key: found for key, found in others.items() if key not in ways}


def owner_of(host: NDArray[Any]) -> NDArray[Any]:
    return owner_of(host.base) if isinstance(host.base, np.ndarray) else host


class Upload:
    """Data of NumPy that the step has taken. Those that the program drops can change no more."""

    def __init__(self, host: NDArray[Any]) -> None:
        owner = owner_of(host)
        self.owner = weakref.ref(owner)
        self._lender = None if owner.base is None else owner  # whose memory may outlive it
        self._elements = np.asarray(SimpleNamespace(__array_interface__=host.__array_interface__))
        self._bytes = host.tobytes()

    def has_changed(self) -> bool:
        owner = self.owner()  # It keeps the elements' memory meanwhile.
        return owner is not None and self._elements.tobytes() != self._bytes


class Surroundings:
    """Made before the step runs."""

    def __init__(self, step: object) -> None:
        self._step = step
        self._places = places_of(step)
        self._uploads: dict[object, Upload] = {}
        self.earlier = {id(place.array) for place in self._places}

    def note_upload(self, data: object) -> None:
        for host in _core.leaves_but_numbers(data):
            if isinstance(host, np.ndarray) and not host.dtype.hasobject:
                key = host.ctypes.data, host.shape, host.strides, host.itemsize
                if key not in self._uploads or self._uploads[key].owner() is None:
                    self._uploads[key] = Upload(host)

    def finish(self, recording: object, result: object) -> None:
        """After the step has run, and before the recording ends."""
        for place in places_of(self._step) + places_of([result]):
            if is_array(place.array) and _core.recording_uses(recording, place.array) & MISSES:
                raise ValueError(
                    "another thread has worked on the step's arrays, and a replay would leave its "
                    "work out; make all of the step's calls on one thread"
                )
        self._uploads = {key: up for key, up in self._uploads.items() if up.owner() is not None}
        owners = {id(upload.owner()) for upload in self._uploads.values()}
        self._places = [
            place
            for place in self._places
            if (
                _core.recording_uses(recording, place.array)
                if is_array(place.array)
                else id(owner_of(place.array)) in owners
            )
        ]
        self.check()

    def check(self) -> None:
        for place in self._places:
            if place.is_rebound(self._step):
                raise ValueError(
                    f"{place} is no longer the array that the step was recorded with, and a replay "
                    "would use that old one; change state in place, as in total += x or "
                    "total[...] = y, and not by total = total + x"
                )
        for upload in self._uploads.values():
            if upload.has_changed():
                raise ValueError(
                    "a NumPy array that the step uploaded has changed since, and a replay would "
                    "use its old values; make it an input of the recording, or an array of vkern "
                    "that you write to"
                )
