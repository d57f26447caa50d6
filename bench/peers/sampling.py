"""Sampling until the median is steady, by the rule of lib/measure/sampling.c."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

WARM_UP_SECONDS = 0.5
SAMPLE_SECONDS = 0.02
FEWEST_SAMPLES = 3
MIN_SAMPLES = 11
MAX_SAMPLES = 1000
MAX_NOISE = 0.005
MAX_SECONDS = 1.0
MEDIAN_ERROR_PER_SPREAD = 0.93


class Figure(NamedTuple):
    seconds: float
    spread: float
    samples: int
    steady: bool


def figure_of(times: list[float]) -> Figure:
    count = len(times)
    low, median, high = statistics.quantiles(times, n=4, method="inclusive")
    spread = (high - low) / median
    drift = statistics.median(times[count // 2 :]) - statistics.median(times[: (count + 1) // 2])
    is_sure = MEDIAN_ERROR_PER_SPREAD * spread / count**0.5 <= MAX_NOISE
    return Figure(median, spread, count, is_sure and abs(drift) / median <= 2 * MAX_NOISE)


def warm(sample: Callable[[], float]) -> float:
    """Returns the pace over the later half."""
    start, times = time.perf_counter(), list[float]()
    while not times or time.perf_counter() - start < WARM_UP_SECONDS:
        seconds = sample()
        if time.perf_counter() - start > WARM_UP_SECONDS / 2:
            times.append(seconds)
    return statistics.median(times)


def is_settled(so_far: Figure, earlier_pace: float) -> bool:
    has_moved = abs(so_far.seconds / earlier_pace - 1) > 4 * MAX_NOISE
    return so_far.samples >= MIN_SAMPLES and so_far.steady and not has_moved


def until_steady(sample: Callable[[], float]) -> Figure:
    earlier_pace = warm(sample)
    end = time.perf_counter() + MAX_SECONDS
    times = [sample() for _ in range(FEWEST_SAMPLES)]
    while time.perf_counter() < end and len(times) < MAX_SAMPLES:
        if is_settled(figure_of(times), earlier_pace):
            break
        times.append(sample())
    return figure_of(times)
