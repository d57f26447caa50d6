"""What a recorded step takes from the program around it, and whether a replay still agrees.

The library sees memory, and not Python's variables or NumPy's arrays. So it cannot tell that a
name has come to mean another array, or that the host's data have changed since their upload.
"""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._arguments import is_array
from ..random import Generator
from ._bytecode import updated_in
from ._host_state import NUMBERS, HostState, Snapshot, owner_of
from ._optimizers import Optimizer
from ._quantized import Quantized
from ._reach import Place, arrays_in, functions_in, reach_of

if TYPE_CHECKING:
    from collections.abc import Callable

WRITES, MAKES, MISSES = 2, 4, 8  # vkern_recording_use
STATE = (_core.ArrayBase, np.ndarray, Generator, Optimizer, Quantized)
UPLOADED = "a NumPy array that the step uploaded"


class Surroundings:
    """Made before the step runs."""

    def __init__(self, step: object, input_count: int) -> None:
        self._step = step
        reach = list(reach_of(step))
        codes = (each.__code__ for each in functions_in(reach))
        self._updated = frozenset[str]().union(*map(updated_in, codes))
        self._host = HostState(step, input_count)
        self._places = [each for each in reach if isinstance(each.value, STATE)]
        self._before = {each.links: each.value for each in reach}
        self._uploads: dict[object, Snapshot] = {}
        self._watched: list[tuple[str, Snapshot]] = []
        self._seeded: list[weakref.ref[Generator]] = []
        self.earlier = {id(place.value) for place in self._places}

    def note(self, data: object) -> None:
        if isinstance(data, Generator):
            self._seeded.append(weakref.ref(data))
        for host in _core.leaves_but_numbers(data):
            if isinstance(host, np.ndarray) and not host.dtype.hasobject:
                key = host.ctypes.data, host.shape, host.strides, host.itemsize
                if key not in self._uploads or self._uploads[key].owner() is None:
                    self._uploads[key] = Snapshot(host)

    def finish(self, uses: Callable[[object], int], result: object) -> None:
        """After the step has run, and before the recording ends."""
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
        uploads, self._uploads = list(self._uploads.values()), {}
        self._watched = [(UPLOADED, each) for each in uploads if each.owner() is not None]
        self._watched += [
            (f"the NumPy array {each}, which the step uses,", Snapshot(each.value))
            for each in self._host.sources(uploads)
        ]
        owners = {id(snapshot.owner()) for _, snapshot in self._watched}
        self._places = [
            each
            for each in self._places
            if uses(each.value)
            or isinstance(each.value, Generator | Optimizer)
            or (
                isinstance(each.value, Quantized) and any(map(uses, each.value.arrays("").values()))
            )
            or (isinstance(each.value, np.ndarray) and id(owner_of(each.value)) in owners)
        ]
        self.check(object)
        self._host.refuse_what_has_moved_on()
        del self._host

    def _begins_state(self, place: Place) -> bool:
        """As from total = 0 or cache = None. A place that only keeps a result is not looked at."""
        before = self._before.get(place.links)
        is_count = place.is_item and isinstance(before, NUMBERS)
        return is_count or (place.last in self._updated and not is_array(before))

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
        for name, snapshot in self._watched:
            if snapshot.has_changed():
                raise ValueError(
                    f"{name} has changed since, and a replay would use its old values; make it an "
                    "input of the recording, or an array of vkern that you write to"
                )
