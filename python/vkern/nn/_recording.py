"""Recording a step once, and replaying it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Generic, TypeVar

from .. import _core
from .._arguments import is_array
from .._device import Device
from .._host import host_array
from .._transfers import array, device_among

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._hints import ArrayLike, DeviceLike

__all__ = ["Recording"]

Result = TypeVar("Result")


class Recording(Generic[Result]):
    """Runs function(*inputs) once, on copies of the inputs, and records its work on the device.

    Calling the recording replays that on new inputs of the same shapes, without the function.
    Random numbers go on, and optimizers take their present settings. All else that Python decided
    stays as it was. Each replay overwrites the arrays of `result`, and returns it. Layers,
    optimizers and other state must exist beforehand.
    """

    def __init__(
        self, function: Callable[..., Result], *inputs: ArrayLike, device: DeviceLike = None
    ) -> None:
        place = device_among(*inputs) if device is None else Device(device)
        self.inputs = tuple(array(x, device=place) for x in inputs)
        self._handle = _core.recording_begin(place)
        try:
            self.result = function(*self.inputs)
        finally:
            _core.recording_end(self._handle)

    def __call__(self, *inputs: ArrayLike) -> Result:
        """With no inputs, it takes what `self.inputs` hold."""
        given = [x if is_array(x) else host_array(x) for x in inputs]
        shapes, recorded = [x.shape for x in given], [x.shape for x in self.inputs]
        if inputs and shapes != recorded:
            raise ValueError(f"the inputs have shapes {shapes}, and were recorded with {recorded}")
        for own, new in zip(self.inputs, given, strict=False):
            if own.dtype.kind in "biu" and own.dtype.name != new.dtype.name:
                raise TypeError(f"an input has type {new.dtype}, and was recorded with {own.dtype}")
        # A cast stands for the values of now, even if they are those of another of the inputs.
        given = [_core.cast(x, x.dtype) if is_array(x) else x for x in given]
        for own in self.inputs[: len(given)]:
            own[...] = given.pop(0)
        _core.recording_replay(self._handle)
        return self.result
