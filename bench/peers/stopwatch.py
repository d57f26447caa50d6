"""Timing CUDA calls by vkbench's method, through CUDA graphs so that Python is not timed."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Sequence

import cupy
import torch

# As in lib/tune and bench/kernels.c.
ROTATED_BYTES = 256 << 20
MAX_SETS = 16
MAX_CALLS = 1024
WARM_UP_SECONDS = 0.5
SAMPLE_SECONDS = 0.02
SAMPLES = 11

Call = Callable[[], object]


def set_count(bytes_moved: int) -> int:
    """How many sets of operands to go round, so that the cache is not measured."""
    return min(MAX_SETS, math.ceil(ROTATED_BYTES / bytes_moved))


def share_one_stream() -> cupy.cuda.Stream:
    """Puts PyTorch, CuPy and with them cuRAND on one stream that can be captured."""
    stream = cupy.cuda.Stream(non_blocking=True)
    stream.use()
    torch.cuda.set_stream(torch.cuda.ExternalStream(stream.ptr))
    return stream


def _gpu_seconds(work: Call) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000


def _median_when_warm(work: Call) -> float:
    warm_at = time.perf_counter() + WARM_UP_SECONDS
    while time.perf_counter() < warm_at:
        _gpu_seconds(work)
    return statistics.median(_gpu_seconds(work) for _ in range(SAMPLES))


def seconds_per_call(calls: Sequence[Call], stream: cupy.cuda.Stream) -> dict[str, float]:
    """Times the calls in rotation, both launched one by one and replayed from a graph."""
    for call in calls:
        call()
    count = min(MAX_CALLS, math.ceil(SAMPLE_SECONDS / _gpu_seconds(calls[0])))

    def launch_all() -> None:
        for call in itertools.islice(itertools.cycle(calls), count):
            call()

    direct = _median_when_warm(launch_all) / count
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream(), capture_error_mode="relaxed"):
        launch_all()
    stream.synchronize()
    return {"direct": direct, "graph": _median_when_warm(graph.replay) / count}
