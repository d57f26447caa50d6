"""State of Python and NumPy that a step's work may follow, and that no replay looks at."""

from __future__ import annotations

import functools
import io
import pickle
import random
import threading
import weakref
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ._bytecode import updated_in, used_in
from ._reach import Place, named_reach_of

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
        self._elements = np.asarray(SimpleNamespace(__array_interface__=host.__array_interface__))
        self.bytes = host.tobytes()

    def has_changed(self) -> bool:
        owner = self.owner()  # It keeps the elements' memory meanwhile.
        return owner is not None and self._elements.tobytes() != self.bytes


def generators_in(reach: list[Place], used: set[str]) -> dict[str, Callable[[], object]]:
    """By their names, functions that give their states."""
    found: dict[str, Callable[[], object]] = {}
    for place in reach:
        if isinstance(place.value, np.random.Generator | np.random.RandomState | random.Random):
            found[str(place)] = functools.partial(place.now, reach[0].value)
    # Otherwise the draws may be those of a thread that loads data.
    if "random" in used or threading.active_count() == 1:
        found["numpy.random"] = functools.partial(np.random.get_state, legacy=False)
        found["random"] = random.getstate
    return found


def state_of(get: Callable[[], object]) -> object:
    generator = get()
    return None if isinstance(generator, random.SystemRandom) else pickle.dumps(generator)


class HostState:
    """Made before the step runs."""

    def __init__(self, step: object) -> None:
        self._step = step
        reach, codes = named_reach_of(step)
        used = set[str]().union(*map(used_in, codes))
        updated = set[str]().union(*map(updated_in, codes))
        places = [each for each in reach if each.name in used]
        for place in places:
            if isinstance(place.value, Iterator) and not isinstance(place.value, io.IOBase):
                raise ValueError(
                    f"the step takes from the iterator {place}, and each replay would use the "
                    "same item; take it outside the step, and pass it as an input"
                )
        self._generators = {
            name: (get, state_of(get)) for name, get in generators_in(reach, used).items()
        }
        self._counts = [
            each
            for each in places
            if isinstance(each.value, NUMBERS) and (each.is_item or each.name in updated)
        ]
        self._arrays = [
            each
            for each in places
            if isinstance(each.value, np.ndarray) and not each.value.dtype.hasobject
        ]
        self._small = {
            each.links: Snapshot(each.value)
            for each in self._arrays
            if each.value.nbytes <= SMALL_BYTES
        }

    def refuse_what_has_moved_on(self) -> None:
        for name, (get, state) in self._generators.items():
            if state_of(get) != state:
                raise ValueError(
                    f"the step draws from {name} on the host, and each replay would use the same "
                    "numbers; draw from vkern.random, or pass the numbers as an input"
                )
        moved = [each for each in self._counts if repr(each.now(self._step)) != repr(each.value)]
        moved += [
            each
            for each in self._arrays
            if each.links in self._small and self._small[each.links].has_changed()
        ]
        if moved:
            raise ValueError(
                f"the step uses {moved[0]} and changes it on the host, and each replay would use "
                "the same value; make it an input, or an array of vkern that the step changes in "
                "place"
            )

    def sources(self, uploads: list[Snapshot]) -> list[Place]:
        """The arrays that NumPy may have computed the step's operands from."""
        computed = sum(len(each.bytes) for each in uploads if each.owner() is None)
        uploaded = {id(each.owner()) for each in uploads}
        limit = max(SMALL_BYTES, SOURCE_PER_RESULT * computed)
        return [
            each
            for each in self._arrays
            if each.value.nbytes <= (0 if id(owner_of(each.value)) in uploaded else limit)
        ]
