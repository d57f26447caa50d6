"""How fast a device is, and which one is the fastest."""

from __future__ import annotations

import math
import numbers
import warnings
from typing import TYPE_CHECKING, NamedTuple, TypedDict, Unpack

from . import _core
from ._arguments import integers_of
from ._device import Device, DeviceInfo, list_devices

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ._hints import DeviceLike, Integers

__all__ = [
    "Measurement",
    "RankedDevice",
    "measure",
    "measure_bandwidth",
    "measure_ceiling",
    "measure_fft",
    "measure_matmul",
    "rank_devices",
]

# In the order of the C enums.
CACHES = (None, "cold", "warm")
RANKINGS = ("fft", "bandwidth", "matmul", "none")
CEILINGS = (
    *("copy", "upload", "download", "f32", "f64", "matrix_f16", "matrix_bf16"),
    *("dispatch", "chained_call", "call_and_wait"),
)
RANKED, FAILED = 0, 1
DEFAULT_NOISE, DEFAULT_SECONDS = 0.005, -1
USUAL_SHAPE = (16, 256, 256)


class Measurement(NamedTuple):
    """The median time of one call. The spread is between the quartiles, as a share of that."""

    seconds: float
    spread: float
    samples: int
    gbytes_per_s: float
    gflops: float
    is_steady: bool
    has_steady_clock: bool


class RankedDevice(NamedTuple):
    """vkern.Device(index) opens it. The figures are 0 if nothing was measured."""

    index: int  # type: ignore[assignment]
    name: str
    info: DeviceInfo
    seconds: float
    spread: float
    samples: int
    gbytes_per_s: float
    gflops: float
    is_steady: bool
    has_steady_clock: bool


class Sampling(TypedDict, total=False):
    cache: str | None
    quick: bool
    max_noise: float
    max_seconds: float | None


class Options(Sampling, total=False):
    device: DeviceLike


def number_of(name: str, value: str | None, choices: tuple[str | None, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, and must be one of {', '.join(map(repr, choices))}")
    return choices.index(value)


def transform_of(shape: Integers, axes: Integers | None) -> tuple[tuple[int, ...], tuple[int, ...]]:
    lengths = integers_of(shape)
    return lengths, (-2, -1)[-len(lengths) :] if axes is None else integers_of(axes)


def sampling_of(given: Sampling, known: type = Sampling) -> tuple[int, bool, float, float]:
    names = known.__annotations__
    if unknown := sorted(given.keys() - names):
        raise TypeError(f"{unknown[0]} is no option; they are {', '.join(names)}")
    seconds = given.get("max_seconds")
    if seconds is not None and seconds < 0:
        raise ValueError(f"max_seconds cannot be negative, and this is {seconds}")
    return (
        number_of("cache", given.get("cache"), CACHES),
        given.get("quick", False),
        given.get("max_noise", DEFAULT_NOISE),
        DEFAULT_SECONDS if seconds is None else seconds,
    )


def measured(
    subject: str | int | tuple[tuple[int, ...], tuple[int, ...]] | None, options: Options
) -> Measurement:
    sampling = sampling_of(options, Options)
    return Measurement(*_core.measure(Device(options.get("device")), subject, sampling))


def measure(problem: str, /, **options: Unpack[Options]) -> Measurement:
    """Checks and times a problem such as "matmul f32 512x512x512", as a call would run it.

    The options are `device`, `cache` ("cold" or "warm"), `quick`, `max_noise` and `max_seconds`.
    """
    if not isinstance(problem, str):
        raise TypeError(f"a problem is text, and this is {type(problem)}")
    return measured(problem, options)


def measure_fft(
    shape: Integers = USUAL_SHAPE, axes: Integers | None = None, **options: Unpack[Options]
) -> Measurement:
    """As `measure`, for a complex64 transform: by default over the last two axes."""
    return measured(transform_of(shape, axes), options)


def measure_bandwidth(**options: Unpack[Options]) -> Measurement:
    """As `measure`, for a copy of 1 GiB, or of less on a small device."""
    return measure_ceiling("copy", **options)


def measure_matmul(**options: Unpack[Options]) -> Measurement:
    """As `measure`, for float32 matrices whose sides are 2048, or 256 on a software device."""
    return measured(None, options)


def measure_ceiling(name: str, /, **options: Unpack[Options]) -> Measurement:
    """As `measure`, for one of vkbench's ceilings, such as "f32", "upload" or "dispatch"."""
    return measured(number_of("the ceiling", name, CEILINGS), options)


def rank_devices(
    ranking: str | None = "fft",
    *,
    min_mem: float = 0,
    gpu: str | int | Iterable[str | int] = (),
    only_gpu: bool = False,
    fft_shape: Integers | None = USUAL_SHAPE,
    fft_axes: Integers | None = None,
    **sampling: Unpack[Sampling],
) -> list[RankedDevice]:
    """The devices that qualify, fastest first by "fft", "bandwidth" or "matmul".

    `min_mem` is in bytes, and `gpu` holds parts of names, of which one must match. With None for
    the ranking or for its shape, nothing is measured. A device that fails is skipped, with a
    RuntimeWarning that gives the reason. So does any other, if none is left. The options for
    sampling are those of `measure`, and `quick` is the default.
    """
    if not (isinstance(min_mem, numbers.Real) and min_mem >= 0):
        raise ValueError(f"min_mem must be a number of bytes from 0 up, and this is {min_mem!r}")
    only_lists = ranking is None or (ranking == "fft" and fft_shape is None)
    ranks = _core.rank_devices(
        number_of("ranking", "none" if only_lists else ranking, RANKINGS),
        math.ceil(min(min_mem, 2**62)),
        tuple(map(str, [gpu] if isinstance(gpu, str | int) else gpu or ())),
        only_gpu,
        transform_of(USUAL_SHAPE if fft_shape is None else fft_shape, fft_axes),
        sampling_of({"quick": True, **sampling}),
    )
    infos = list_devices()
    ranked = [
        RankedDevice(index, infos[index].name, infos[index], *figure)
        for index, standing, _, figure in ranks
        if standing == RANKED
    ]
    for index, standing, reason, _ in ranks:
        if standing == FAILED or not ranked:
            message = f"device {index}, {infos[index].name}, is skipped: {reason}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
    return ranked
