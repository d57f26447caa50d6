"""What a recorded step takes from the program around it, and whether a replay still agrees.

The library sees memory, and not Python's variables or NumPy's arrays. So it cannot tell that a
name has come to mean another array, or that the host's data have changed since their upload.
"""

from __future__ import annotations

import contextlib
import dis
import functools
import itertools
import operator
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._arguments import is_array
from ..random import Generator
from ._optimizers import Optimizer

if TYPE_CHECKING:
    from numpy.typing import NDArray

WRITES, MAKES, MISSES = 2, 4, 8  # vkern_recording_use
PLAIN = frozenset({bool, int, float, complex, str, bytes, type(None)})
NUMBERS = (int, float, complex, np.generic)
STATE = (_core.ArrayBase, np.ndarray, Generator, Optimizer)
GONE = (LookupError, AttributeError, TypeError, ValueError)


class Link(NamedTuple):
    get: Callable[[Any, Any], object]
    key: Any
    text: str  # A variable's name starts the whole text anew.


class Place(NamedTuple):
    """The way from the step to an array, a generator or an optimizer, and what was there."""

    links: tuple[Link, ...]
    value: Any

    def __str__(self) -> str:
        texts = [link.text for link in self.links]
        start = max((i for i, text in enumerate(texts) if text.isidentifier()), default=0)
        return "".join(texts[start:]).lstrip(".")

    def now(self, step: object) -> object:
        found = step
        try:
            for get, key, _ in self.links:
                found = get(found, key)
        except GONE:
            return None
        return found


def global_of(function: FunctionType, name: str) -> object:
    return function.__globals__[name]


def cell_of(function: Any, position: int) -> object:
    return function.__closure__[position].cell_contents


def field_of(instance: object, name: str) -> object:
    return vars(instance)[name]


@functools.lru_cache(256)
def globals_in(code: CodeType) -> tuple[str, ...]:
    own = (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    nested = (
        name for each in code.co_consts if type(each) is CodeType for name in globals_in(each)
    )
    return tuple(dict.fromkeys((*own, *nested)))


@functools.lru_cache(256)
def updated_in(code: CodeType) -> frozenset[str]:
    """The variables, attributes and constant keys that it looks at before it assigns them."""
    first: dict[str, str] = {}
    stored = set()
    for each, following in itertools.pairwise(dis.get_instructions(code)):
        verb, _, kind = each.opname.partition("_")
        if kind == "CONST" and isinstance(each.argval, str | int):
            verb = "STORE" if following.opname == "STORE_SUBSCR" else verb
        elif kind not in ("GLOBAL", "DEREF", "ATTR"):
            continue
        first.setdefault(name := str(each.argval), verb)
        stored |= {name} if verb == "STORE" else set()
    return frozenset(name for name in stored if first[name] == "LOAD")


def links_of(holder: Any, module: object) -> Iterator[Link]:
    """Only the step's own module counts whole, or the search would go through libraries."""
    if isinstance(holder, FunctionType):
        code = holder.__code__
        yield from (Link(cell_of, i, name) for i, name in enumerate(code.co_freevars))
        yield from (Link(getattr, name, f".{name}") for name in ("__defaults__", "__kwdefaults__"))
        if holder.__module__ == module:
            yield from (Link(global_of, name, name) for name in globals_in(code))
    elif isinstance(holder, MethodType):
        yield from (Link(getattr, "__self__", "self"), Link(getattr, "__func__", ""))
    elif isinstance(holder, functools.partial):
        yield from (Link(getattr, name, f".{name}") for name in ("func", "args", "keywords"))
    else:
        is_foreign = isinstance(holder, ModuleType) or (
            isinstance(holder, type) and holder.__module__ != module
        )
        for name, value in list(getattr(holder, "__dict__", {}).items()):
            if not is_foreign or is_array(value):
                yield Link(field_of, name, f".{name}")
        for kind in type(holder).__mro__:
            yield from (Link(getattr, name, f".{name}") for name in vars(kind).get("__slots__", ()))
        if type(holder).__module__ == module:
            yield Link(getattr, "__class__", "")
    if isinstance(holder, dict | list | tuple | deque):
        items = list(holder.items() if isinstance(holder, dict) else enumerate(holder))
        items += [(-1, items[-1][1])] if items and isinstance(holder, list | deque) else []
        # Of long plain data, such as a vocabulary, the way to each element would cost too much.
        keys = (key for key, value in items if len(items) < 64 or type(value) not in PLAIN)
        yield from (Link(operator.getitem, key, f"[{key!r}]") for key in keys)


def reach_of(step: Any) -> Iterator[Place]:
    """All that the step's variables lead to, through attributes, lists and dicts."""
    module = getattr(getattr(step, "func", step), "__module__", None)
    seen, waiting = {id(step): step}, deque([Place((), step)])
    yield waiting[0]
    while waiting:
        links, holder = waiting.popleft()
        for link in links_of(holder, module):
            try:
                found = link.get(holder, link.key)
            except GONE:
                continue
            yield (place := Place((*links, link), found))
            is_leaf = type(found) in PLAIN or is_array(found) or isinstance(found, np.ndarray)
            if not is_leaf and id(found) not in seen:
                seen[id(found)] = found
                waiting.append(place)


def arrays_in(root: object) -> list[Place]:
    return [place for place in reach_of(root) if is_array(place.value)]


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
        reach = list(reach_of(step))
        codes = (each.value.__code__ for each in reach if isinstance(each.value, FunctionType))
        self._updated = frozenset[str]().union(*map(updated_in, codes))
        self._places = [each for each in reach if isinstance(each.value, STATE)]
        self._before = {each.links: each.value for each in reach}
        self._uploads: dict[object, Upload] = {}
        self._seeded: list[weakref.ref[Generator]] = []
        self.earlier = {id(place.value) for place in self._places}

    def note(self, data: object) -> None:
        if isinstance(data, Generator):
            self._seeded.append(weakref.ref(data))
        for host in _core.leaves_but_numbers(data):
            if isinstance(host, np.ndarray) and not host.dtype.hasobject:
                key = host.ctypes.data, host.shape, host.strides, host.itemsize
                if key not in self._uploads or self._uploads[key].owner() is None:
                    self._uploads[key] = Upload(host)

    def finish(self, recording: object, result: object) -> None:
        """After the step has run, and before the recording ends."""

        def uses(value: object) -> int:
            return _core.recording_uses(recording, value) if is_array(value) else 0

        after = arrays_in(self._step)
        if any(uses(each.value) & MISSES for each in after + arrays_in([result])):
            raise ValueError(
                "another thread has worked on the step's arrays, and a replay would leave its "
                "work out; make all of the step's calls on one thread"
            )
        if any(generator() is None for generator in self._seeded):
            raise ValueError(
                "the step makes a generator from a seed, and a replay would go on in its stream "
                "instead of beginning it again; make the generator before the step"
            )
        for place in after:
            if uses(place.value) & MAKES and self._begins_state(place):
                raise ValueError(
                    f"{place} becomes an array only in the step, and each replay would begin it "
                    "anew; make it an array beforehand, and change that in place, as in total += x"
                )
        self._before.clear()
        self._uploads = {key: up for key, up in self._uploads.items() if up.owner() is not None}
        owners = {id(upload.owner()) for upload in self._uploads.values()}
        self._places = [
            each
            for each in self._places
            if uses(each.value)
            or isinstance(each.value, Generator | Optimizer)
            or (isinstance(each.value, np.ndarray) and id(owner_of(each.value)) in owners)
        ]
        self.check(object)

    def _begins_state(self, place: Place) -> bool:
        """As from total = 0 or cache = None. A place that only keeps a result is not looked at."""
        before, last = self._before.get(place.links), place.links[-1]
        name = last.text if last.get is cell_of else str(last.key)
        is_count = last.get is operator.getitem and isinstance(before, NUMBERS)
        return is_count or (name in self._updated and not is_array(before))

    def check(self, replacements: type | tuple[type, ...] = STATE + NUMBERS) -> None:
        """Between replays, a program may drop its names. The step itself may not."""
        for place in self._places:
            found = place.now(self._step)
            if found is not place.value and isinstance(found, replacements):
                raise ValueError(
                    f"{place} is no longer what the step was recorded with, and a replay would "
                    "use the old one; change state in place, as in total += x or total[...] = y, "
                    "and not by total = total + x"
                )
        for upload in self._uploads.values():
            if upload.has_changed():
                raise ValueError(
                    "a NumPy array that the step uploaded has changed since, and a replay would "
                    "use its old values; make it an input of the recording, or an array of vkern "
                    "that you write to"
                )
