"""How fast a device is, and which one is the fastest."""

from __future__ import annotations

import math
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
DEFAULT_SECONDS = -1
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
    gflops: float
    gbytes_per_s: float
    seconds: float
    spread: float
    info: DeviceInfo


class Options(TypedDict, total=False):
    device: DeviceLike
    cache: str | None
    quick: bool
    max_noise: float
    max_seconds: float | None


def number_of(name: str, value: str | None, choices: tuple[str | None, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, and must be one of {', '.join(map(repr, choices))}")
    return choices.index(value)


def transform_of(shape: Integers, axes: Integers | None) -> tuple[tuple[int, ...], tuple[int, ...]]:
    lengths = integers_of(shape)
    return lengths, (-2, -1)[-len(lengths) :] if axes is None else integers_of(axes)


def measured(
    subject: str | int | tuple[tuple[int, ...], tuple[int, ...]] | None,
    *,
    device: DeviceLike = None,
    cache: str | None = None,
    quick: bool = False,
    max_noise: float = 0.005,
    max_seconds: float | None = None,
) -> Measurement:
    if max_seconds is not None and max_seconds < 0:
        raise ValueError(f"max_seconds cannot be negative, and this is {max_seconds}")
    seconds = DEFAULT_SECONDS if max_seconds is None else max_seconds
    options = number_of("cache", cache, CACHES), quick, max_noise, seconds
    return Measurement(*_core.measure(Device(device), subject, options))


def measure(problem: str, /, **options: Unpack[Options]) -> Measurement:
    """Checks and times a problem such as "matmul f32 512x512x512", as a call would run it.

    The options are `device`, `cache` ("cold" or "warm"), `quick`, `max_noise` and `max_seconds`.
    """
    if not isinstance(problem, str):
        raise TypeError(f"a problem is text, and this is {type(problem)}")
    return measured(problem, **options)


def measure_fft(
    shape: Integers = USUAL_SHAPE, axes: Integers | None = None, **options: Unpack[Options]
) -> Measurement:
    """As `measure`, for a complex64 transform: by default over the last two axes."""
    return measured(transform_of(shape, axes), **options)


def measure_bandwidth(**options: Unpack[Options]) -> Measurement:
    """As `measure`, for a copy of 1 GiB, or of less on a small device."""
    return measure_ceiling("copy", **options)


def measure_matmul(**options: Unpack[Options]) -> Measurement:
    """As `measure`, for float32 matrices whose sides are 2048, or 256 on a software device."""
    return measured(None, **options)


def measure_ceiling(name: str, /, **options: Unpack[Options]) -> Measurement:
    """As `measure`, for one of vkbench's ceilings, such as "f32", "upload" or "dispatch"."""
    return measured(number_of("the ceiling", name, CEILINGS), **options)


def rank_devices(
    ranking: str | None = "fft",
    *,
    min_mem: float = 0,
    gpu: str | int | Iterable[str | int] = (),
    only_gpu: bool = False,
    fft_shape: Integers | None = USUAL_SHAPE,
    fft_axes: Integers | None = None,
) -> list[RankedDevice]:
    """The devices that qualify, fastest first by "fft", "bandwidth" or "matmul".

    `min_mem` is in bytes, and `gpu` holds parts of names, of which one must match. With None for
    the ranking or for its shape, nothing is measured. A device that fails is skipped, with a
    RuntimeWarning that gives the reason.
    """
    if not min_mem >= 0:
        raise ValueError(f"min_mem must be 0 or more bytes, and this is {min_mem}")
    only_lists = ranking is None or (ranking == "fft" and fft_shape is None)
    ranks = _core.rank_devices(
        number_of("ranking", "none" if only_lists else ranking, RANKINGS),
        math.ceil(min(min_mem, 2**62)),
        tuple(map(str, [gpu] if isinstance(gpu, str | int) else gpu or ())),
        only_gpu,
        transform_of(USUAL_SHAPE if fft_shape is None else fft_shape, fft_axes),
    )
    infos, ranked = list_devices(), []
    for index, standing, reason, seconds, spread, gbytes, gflops in ranks:
        info = infos[index]
        if standing == RANKED:
            ranked.append(RankedDevice(index, info.name, gflops, gbytes, seconds, spread, info))
        elif standing == FAILED:
            message = f"device {index}, {info.name}, is skipped: {reason}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
    return ranked
