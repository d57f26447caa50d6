"""Timing CUDA calls by vkbench's method, through CUDA graphs so that Python is not timed."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import cupy
import torch

import sampling

# As in lib/tune and lib/measure.
UNCACHED_BYTES = 256 << 20
MAX_CALLS = 1024

Call = Callable[[], object]


def set_count(bytes_moved: int) -> int:
    """How many sets of operands to go round, so that the cache is not measured."""
    return min(MAX_CALLS, math.ceil(UNCACHED_BYTES / bytes_moved))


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


@functools.cache
def _ballast() -> torch.Tensor:
    return torch.rand(UNCACHED_BYTES // 4, device="cuda")


def _figure(work: Call, count: int, evicts: bool) -> sampling.Figure:
    def sample() -> float:
        if evicts:
            _ballast().sum()
        return _gpu_seconds(work) / count

    return sampling.until_steady(sample)


def time_calls(
    calls: Sequence[Call], bytes_moved: int, stream: cupy.cuda.Stream
) -> dict[str, sampling.Figure]:
    """Times the calls in rotation, both launched one by one and replayed from a graph."""
    for call in calls:
        call()
    count = min(MAX_CALLS, math.ceil(sampling.SAMPLE_SECONDS / _gpu_seconds(calls[0])))
    # Each sample starts from the first set again, so it must go round them all.
    count = math.ceil(count / len(calls)) * len(calls)
    evicts = len(calls) * bytes_moved < UNCACHED_BYTES

    def launch_all() -> None:
        for call in itertools.islice(itertools.cycle(calls), count):
            call()

    direct = _figure(launch_all, count, evicts)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream(), capture_error_mode="relaxed"):
        launch_all()
    stream.synchronize()
    return {"direct": direct, "graph": _figure(graph.replay, count, evicts)}
