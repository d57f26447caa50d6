"""Recording a step once, and replaying it."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Generic, TypeVar

from .. import _core
from .._arguments import is_array
from .._device import Device
from .._host import LISTENER, host_array
from .._transfers import array, device_among
from ._quantized import Quantized
from ._reach import arrays_in, beside
from ._surroundings import MAKES, WRITES, Surroundings

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._hints import ArrayLike, DeviceLike

__all__ = ["Recording"]

Result = TypeVar("Result")


class Recording(Generic[Result]):
    """Runs function(*inputs) once, on copies of the inputs, and records its work on the device.

    Calling the recording replays that on new inputs of the same shapes, without the function, and
    returns a result of its own. Random numbers go on, and optimizers take their present settings.
    All else that Python decided stays as it was. Each replay overwrites the arrays of `result`.
    Layers, optimizers and other state must exist beforehand, and change in place, on the device.
    """

    def __init__(
        self, function: Callable[..., Result], *inputs: ArrayLike, device: DeviceLike = None
    ) -> None:
        if any(isinstance(x, Quantized) for x in inputs):
            raise TypeError("a quantized weight cannot be an input; let the step find it by itself")
        place = device_among(*inputs) if device is None else Device(device)
        self.inputs = tuple(array(x, device=place) for x in inputs)
        self._surroundings = Surroundings(function, len(inputs))
        self._handle = _core.recording_begin(place)
        outer = LISTENER.set(self._surroundings.note)
        try:
            # This runs no kernel. It tells the library that the inputs are new in each replay.
            for own in self.inputs:
                own[...] = own
            self.result = function(*self.inputs)
            self._surroundings.finish(self._uses, self.result)
            _core.recording_end(self._handle)
        except BaseException:
            del self._handle  # which closes the recording
            raise
        finally:
            LISTENER.reset(outer)
        root = [self.result]
        places = [each for each in arrays_in(root) if self._is_overwritten(each.value)]
        self._overwritten = {id(each.value): each.value for each in places}
        self._lasting = beside(root, places)
        try:
            shared = [each.value for each in arrays_in([self._result_of_its_own()])]
        except TypeError:  # from copy.deepcopy
            shared = list(self._overwritten.values())
        if any(id(x) in self._overwritten for x in shared):
            raise ValueError(
                "the step's result holds an array where it cannot be copied, as in a function, and "
                "each replay would overwrite it; return it in a tuple, a dict or an attribute"
            )

    def _uses(self, x: object) -> int:
        """A traceback that held the handle would keep a refused recording open."""
        return _core.recording_uses(self._handle, x) if is_array(x) else 0

    def _is_overwritten(self, x: object) -> bool:
        """State that the step returns is the same array each time, as it is without a recording."""
        return bool(self._uses(x) & (WRITES | MAKES)) and id(x) not in self._surroundings.earlier

    def __call__(self, *inputs: ArrayLike) -> Result:
        """With no inputs, it takes what `self.inputs` hold."""
        given = [x if is_array(x) else host_array(x) for x in inputs]
        shapes, recorded = [x.shape for x in given], [x.shape for x in self.inputs]
        if inputs and shapes != recorded:
            raise ValueError(f"the inputs have shapes {shapes}, and were recorded with {recorded}")
        for own, new in zip(self.inputs, given, strict=False):
            if own.dtype.kind in "biu" and own.dtype.name != new.dtype.name:
                raise TypeError(f"an input has type {new.dtype}, and was recorded with {own.dtype}")
        self._surroundings.check()
        # A copy stands for the values of now, even if they are those of another of the inputs.
        given = [_core.copy(x) if is_array(x) else x for x in given]
        for own in self.inputs[: len(given)]:
            own[...] = given.pop(0)
        _core.recording_replay(self._handle)
        return self._result_of_its_own()

    def _result_of_its_own(self) -> Result:
        if not self._overwritten:
            return self.result
        # These copies are deferred, so they cost nothing unless they outlive the next replay.
        copies = {key: _core.copy(x) for key, x in self._overwritten.items()}
        if id(self.result) in copies:
            return copies[id(self.result)]  # type: ignore[return-value]
        return copy.deepcopy(self.result, self._lasting | copies)
