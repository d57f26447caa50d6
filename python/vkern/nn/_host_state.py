"""State of Python and NumPy that a step's work follows, and that no replay would look at.

Steps also log, time and count, and replaying those is right. So a refusal needs both a change of
the state and a sign in the step's code that it is used.
"""

from __future__ import annotations

import contextlib
import gc
import inspect
import itertools
import operator
import pickle
import random
import threading
import weakref
from collections.abc import Iterator
from types import FunctionType, SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arguments import is_array
from ._bytecode import lines_in, meets, paths_in, updated_in
from ._reach import FEW_ITEMS, Place, function_of, named_reach_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

NUMBERS = (int, float, complex, np.generic)
# Each replay compares what is watched, so a data set that the step takes a part of must not be.
SMALL_BYTES, SOURCE_PER_RESULT = 1 << 20, 8


def owner_of(host: NDArray[Any]) -> NDArray[Any]:
    return owner_of(host.base) if isinstance(host.base, np.ndarray) else host


class Snapshot:
    """Data of NumPy as they are now. Those that the program drops can change no more."""

    def __init__(self, host: NDArray[Any]) -> None:
        owner = owner_of(host)
        self.owner = weakref.ref(owner)
        self._lender = None if owner.base is None else owner  # whose memory may outlive it
        raw = {"typestr": f"|V{host.itemsize}", "descr": [("", f"|V{host.itemsize}")]}
        self._elements = np.asarray(
            SimpleNamespace(__array_interface__=host.__array_interface__ | raw)
        )
        self.bytes = self._elements.tobytes()

    def has_changed(self) -> bool:
        owner = self.owner()  # It keeps the elements' memory meanwhile.
        return owner is not None and self._elements.tobytes() != self.bytes


def generators_in(reach: list[Place], functions: list[FunctionType]) -> dict[str, Any]:
    kinds = np.random.Generator, np.random.RandomState, random.Random
    found = {
        "a generator" if each.last == "__self__" else str(each): each.value
        for each in reach
        if isinstance(each.value, kinds)
    }
    used = [
        (each.__globals__.get(name), attribute)
        for each in functions
        for name, attribute in paths_in(each.__code__)
    ]
    is_named = any(x is random or x is np.random or (x is np and y == "random") for x, y in used)
    # Otherwise the draws may be those of a thread that loads data.
    if is_named or threading.active_count() == 1:
        return {"numpy.random": np.random, "random": random} | found
    return found


def state_of(generator: Any) -> object:
    if isinstance(generator, np.random.Generator):
        return pickle.dumps(generator.bit_generator.state)
    if hasattr(generator, "get_state"):
        return pickle.dumps(generator.get_state(legacy=False))
    return None if isinstance(generator, random.SystemRandom) else generator.getstate()


def progress_of(iterator: object, depth: int = 3) -> object:
    """It differs once the iterator has advanced: by what is left, or by what it holds."""
    held = gc.get_referents(iterator) + list(getattr(iterator, "__dict__", {}).values())
    parts = [each for x in held for each in (x if type(x) is tuple else [x])]
    inner = [progress_of(x, depth - 1) for x in parts if depth and isinstance(x, Iterator)]
    numbers = [repr(x) for x in (iterator, *parts) if isinstance(x, (*NUMBERS, itertools.count))]
    arrays = [id(x) for x in parts if is_array(x) or isinstance(x, np.ndarray)]
    return operator.length_hint(iterator), inner, numbers, arrays


class HostState:
    """Made before the step runs."""

    def __init__(self, step: Any, input_count: int) -> None:
        self._step, self._input_count = step, input_count
        self._reach, functions = named_reach_of(step)
        self._codes = [each.__code__ for each in functions]
        self._used = {n for code in self._codes for line in lines_in(code) for n in line.values}
        self._updated = set[str]().union(*map(updated_in, self._codes))
        self._generators = [
            (name, each, state_of(each))
            for name, each in generators_in(self._reach, functions).items()
        ]
        self._iterators = [
            (each, progress_of(each.value))
            for each in self._reach
            if isinstance(each.value, Iterator) and "next" in self._used
        ]

    def refuse_what_has_moved_on(self) -> None:
        for name, generator, state in self._generators:
            if state_of(generator) != state:
                raise ValueError(
                    f"the step draws from {name} on the host, and each replay would use the same "
                    "numbers; draw from vkern.random, or pass the numbers as an input"
                )
        for place, progress in self._iterators:
            if isinstance(place.value, itertools.count) and not self._meets_arrays(place.name):
                continue
            # A cycle that has come round shows nothing of its position.
            if isinstance(place.value, itertools.cycle) or progress_of(place.value) != progress:
                raise ValueError(
                    f"the step takes from the iterator {place}, and each replay would use the "
                    "same item; take it outside the step, and pass it as an input"
                )
        for place in self._counts():
            if self._meets_arrays(place.name):
                raise ValueError(
                    f"the step computes with {place} and changes it on the host, and each replay "
                    "would use the same value; make it an input, or an array of vkern that the "
                    "step changes in place"
                )

    def _counts(self) -> list[Place]:
        """The numbers that it has made from their former values."""
        before = {each.links: each.value for each in self._reach}
        return [
            each
            for each in named_reach_of(self._step)[0]
            if isinstance(each.value, NUMBERS)
            and each.last in self._updated
            and repr(each.value) != repr(before.get(each.links))
        ]

    def _meets_arrays(self, name: str) -> bool:
        arrays = {each.name for each in self._reach if is_array(each.value)}
        inputs: list[str] = []
        with contextlib.suppress(ValueError):
            inputs = [f".{each}" for each in inspect.signature(self._step).parameters]
        with_inputs = arrays.union(inputs[: self._input_count])
        takers = getattr(function_of(self._step), "__name__", "__call__"), "forward"
        return any(
            meets(code, name, with_inputs if code.co_name in takers else arrays)
            for code in self._codes
        )

    def sources(self, uploads: list[Snapshot]) -> list[Place]:
        """The arrays that NumPy may have computed the step's operands from, as far as they fit."""
        computed = sum(len(each.bytes) for each in uploads if each.owner() is None)
        if not computed:
            return []
        uploaded = {id(each.owner()) for each in uploads}
        named = [
            each
            for each in self._reach
            if isinstance(each.value, np.ndarray)
            and each.name in self._used
            and (each.now(self._step) is each.value or each.last in self._updated)
            and not each.value.dtype.hasobject
            and id(owner_of(each.value)) not in uploaded
        ]
        named = sorted(named, key=lambda each: each.value.nbytes)[:FEW_ITEMS]
        room = max(SMALL_BYTES, SOURCE_PER_RESULT * computed)
        totals = itertools.accumulate(each.value.nbytes for each in named)
        return [each for each, total in zip(named, totals, strict=True) if total <= room]
