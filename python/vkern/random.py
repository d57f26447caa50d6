"""Random numbers that depend on seed and position only. Not for cryptography."""

from __future__ import annotations

import operator
import secrets
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from . import _core, _dtypes, _pickles
from ._arguments import axis_of, integers_of, is_array
from ._device import Device, chosen_dtype
from ._host import LISTENER, host_array
from ._transfers import on_device

if TYPE_CHECKING:
    from numpy.typing import ArrayLike as HostData

    from ._array import Array
    from ._dtypes import DType
    from ._hints import ArrayLike, DeviceLike, DTypeLike, Integers

__all__ = ["Generator", "State"]

_ALGORITHMS = ("philox", "xoshiro128pp", "pcg32")  # in the order of vkern_random_algorithm
_LANE_BYTES = 16


class State(TypedDict):
    """All that decides what a generator gives next. Only xoshiro128pp has lane states."""

    algorithm: str
    seed: int
    stream: int
    position: int
    inside_pair: int
    lane_states: bytes


def _word(name: str, value: int) -> int:
    if not 0 <= operator.index(value) < 2**64:
        raise ValueError(f"{name} is {value}, and must be from 0 to 2**64 - 1")
    return operator.index(value)


class Generator:
    """A stream of random numbers, which each call continues: 3 and then 3 are the same as 6.

    Without a seed it takes one from the system. xoshiro128pp runs `lanes` generators side by side,
    whose states come from the seed or from `lane_states`, four words for each.

    A call fills `out` if it is given, whose shape and type are then the defaults.
    """

    def __init__(
        self,
        algorithm: str = "philox",
        *,
        seed: int | None = None,
        stream: int = 0,
        device: DeviceLike = None,
        lanes: int | None = None,
        lane_states: HostData | None = None,
    ) -> None:
        if algorithm not in _ALGORITHMS:
            raise ValueError(f"algorithm is {algorithm!r}, and must be one of {_ALGORITHMS}")
        if algorithm != "xoshiro128pp" and (lanes is not None or lane_states is not None):
            raise ValueError(f"{algorithm} has no lanes")
        states = None if lane_states is None else host_array(lane_states, np.uint32).tobytes()
        if lanes is None:
            lanes = _core.DEFAULT_LANES if states is None else len(states) // _LANE_BYTES
        self._algorithm, self._device = algorithm, Device(device)
        self._seed = secrets.randbits(64) if seed is None else _word("seed", seed)
        self._stream = _word("stream", stream)
        if (seed is not None or states is not None) and (listener := LISTENER.get()):
            listener(self)
        self._handle = _core.Stream(
            self._device, _ALGORITHMS.index(algorithm), self._seed, self._stream, lanes, states
        )

    @property
    def algorithm(self) -> str:
        return self._algorithm

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def stream(self) -> int:
        return self._stream

    @property
    def device(self) -> Device:
        return self._device

    @property
    def state(self) -> State:
        if LISTENER.get():
            raise ValueError("a generator's state cannot be read while recording: it moves on")
        position, inside_pair, lane_states = self._handle.get_progress()
        return State(
            algorithm=self._algorithm,
            seed=self._seed,
            stream=self._stream,
            position=position,
            inside_pair=inside_pair,
            lane_states=lane_states,
        )

    @classmethod
    def from_state(cls, state: State, *, device: DeviceLike = None) -> Generator:
        """A generator that goes on from there. For philox and pcg32, any position will do."""
        words = np.frombuffer(state["lane_states"], np.uint32) if state["lane_states"] else None
        made = cls(
            state["algorithm"],
            seed=state["seed"],
            stream=state["stream"],
            device=device,
            lane_states=words,
        )
        made._handle.set_progress(state["position"], state["inside_pair"], state["lane_states"])
        return made

    def _draw(
        self, shape: Integers | None, dtype: DTypeLike | None, out: Array | None, usual: DType
    ) -> tuple[DType, tuple[int, ...], Array | None]:
        if is_array(out):
            shape, dtype = (
                out.shape if shape is None else shape,
                out.dtype if dtype is None else dtype,
            )
        lengths = () if shape is None else integers_of(shape)
        return chosen_dtype(dtype, self._device, usual), lengths, out

    def bits(
        self,
        shape: Integers | None = None,
        *,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
    ) -> Array:
        """Raw words, as uint32 or int32."""
        return self._handle.bits(self._draw(shape, dtype, out, _dtypes.uint32))

    def uniform(
        self,
        shape: Integers | None = None,
        *,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
    ) -> Array:
        """Floats in [0, 1), with as many random bits as their type has."""
        return self._handle.uniform(self._draw(shape, dtype, out, _dtypes.float64))

    def normal(
        self,
        shape: Integers | None = None,
        *,
        mean: float = 0.0,
        stddev: float = 1.0,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
    ) -> Array:
        """Normally distributed floats."""
        return self._handle.normal(self._draw(shape, dtype, out, _dtypes.float64), mean, stddev)

    def integers(
        self,
        low: int,
        high: int,
        shape: Integers | None = None,
        *,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
    ) -> Array:
        """Integers in [low, high), without bias. high - low is at most 2**32."""
        return self._handle.integers(self._draw(shape, dtype, out, _dtypes.int64), low, high)

    def permutation(
        self,
        n: int | ArrayLike,
        *,
        axis: int = 0,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
    ) -> Array:
        """The integers below n in a random order, or a copy of an array with one axis shuffled."""
        if isinstance(n, int | np.integer):
            return self._handle.permutation(self._draw(n, dtype, out, _dtypes.int64))
        x = on_device(n, self._device, None if dtype is None else _dtypes.dtype(dtype))
        return self._handle.shuffle(x, axis_of(axis, x.ndim), out)

    def shuffle(self, x: Array, axis: int = 0) -> None:
        """Puts one axis in a random order, in place."""
        self.permutation(x, axis=axis, out=x)

    def __repr__(self) -> str:
        return f"Generator({self._algorithm!r}, seed={self._seed}, stream={self._stream})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickles.load_generator, (_pickles.FORMAT, self.state)

    def __copy__(self) -> Generator:
        return self.from_state(self.state, device=self._device)

    def __deepcopy__(self, memo: object) -> Generator:
        return self.__copy__()
