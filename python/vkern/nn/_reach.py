"""The objects that a function's variables lead to, and the ways to them."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections import deque
from collections.abc import Callable, Container, Iterator
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from .._arguments import is_array
from ._bytecode import globals_in, nested_in

PLAIN = frozenset({bool, int, float, complex, str, bytes, type(None)})
MAPPINGS = (dict, MappingProxyType)
GONE = (LookupError, AttributeError, TypeError, ValueError)
# What Python or a layer looks up for a step that does not name it.
IMPLIED = ("__call__", "__wrapped__", "forward", "layers")
FEW_ITEMS, MANY_ITEMS = 64, 1024


class Link(NamedTuple):
    get: Callable[[Any, Any], object]
    key: Any
    text: str  # A variable's name starts the whole text anew.


class Place(NamedTuple):
    """The way from the step to an object, and what was there."""

    links: tuple[Link, ...]
    value: Any

    def __str__(self) -> str:
        texts = [link.text for link in self.links]
        start = max((i for i, text in enumerate(texts) if text.isidentifier()), default=0)
        return "".join(texts[start:]).lstrip(".")

    @property
    def name(self) -> str:
        """The last variable, attribute or key, without the positions that follow it."""
        names = (link.text if link.get is cell_of else link.key for link in reversed(self.links))
        return next((name for name in names if isinstance(name, str)), "")

    @property
    def last(self) -> str:
        """The last variable, attribute, key or position."""
        link = self.links[-1]
        return link.text if link.get is cell_of else str(link.key)

    @property
    def is_item(self) -> bool:
        return self.links[-1].get is operator.getitem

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
    elif isinstance(holder, staticmethod | classmethod):
        yield Link(getattr, "__func__", "")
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
        if isinstance(holder, type) and not is_foreign:
            yield Link(getattr, "__bases__", ".__bases__")
    if isinstance(holder, (*MAPPINGS, list, tuple, deque)):
        items = list(holder.items() if isinstance(holder, MAPPINGS) else enumerate(holder))
        items += [(-1, items[-1][1])] if items and isinstance(holder, list | deque) else []
        # Of a vocabulary or a data set, the way to each element would cost too much.
        if len(items) >= MANY_ITEMS:
            items = [each for each in items[:-1] if is_array(each[1])] + items[-1:]
        keys = (key for key, value in items if len(items) < FEW_ITEMS or type(value) not in PLAIN)
        yield from (Link(operator.getitem, key, f"[{key!r}]") for key in keys)


def function_of(step: object) -> object:
    return function_of(step.func) if isinstance(step, functools.partial) else step


def module_of(step: object) -> object:
    return getattr(function_of(step), "__module__", None)


def reach_of(step: Any, attributes: Container[str] | None = None) -> Iterator[Place]:
    """All that the step's variables lead to, through lists, dicts, and all or these attributes."""
    module = module_of(step)
    seen, waiting = {id(step): step}, deque([Place((), step)])
    yield waiting[0]
    while waiting:
        links, holder = waiting.popleft()
        for link in links_of(holder, module):
            if link.get is field_of and attributes is not None and link.key not in attributes:
                continue
            try:
                found = link.get(holder, link.key)
            except GONE:
                continue
            yield (place := Place((*links, link), found))
            is_leaf = type(found) in PLAIN or is_array(found) or isinstance(found, np.ndarray)
            if not is_leaf and id(found) not in seen:
                seen[id(found)] = found
                waiting.append(place)


def functions_in(reach: list[Place]) -> list[FunctionType]:
    return [each.value for each in reach if isinstance(each.value, FunctionType)]


def named_reach_of(step: object) -> tuple[list[Place], list[FunctionType]]:
    """The part of its reach that its own functions ask for, and those. So the loop that calls a
    step is left out, even if both are methods of one object."""
    attributes, module = set(IMPLIED), module_of(step)
    while True:
        reach = list(reach_of(step, attributes))
        own = [each for each in functions_in(reach) if each.__module__ == module]
        names = {n for each in own for code in nested_in(each.__code__) for n in code.co_names}
        if names <= attributes:
            return reach, own
        attributes |= names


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
