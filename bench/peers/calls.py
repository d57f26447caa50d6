"""Timing whole calls by the wall clock, and what PyTorch's side of them needs."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import sampling
import vkern

Call = Callable[[], Any]


def on_host(x: object) -> np.ndarray[Any, Any]:
    return np.asarray(x.detach().cpu() if isinstance(x, torch.Tensor) else x)


def flushed(call: Call) -> Call:
    """The flush computes vkern's result, which until then is only a promise."""
    device = vkern.Device()

    def eager() -> object:
        result = call()
        device.flush()
        return result

    return eager


def graphed(call: Call) -> Call:
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        for _ in range(3):
            call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    return lambda: (call, graph.replay())  # The graph does not keep the call's tensors alive.


def seconds_of(call: Call, wait: Callable[[], None]) -> float:
    def sample(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - start) / count

    sample(3)
    count = 1 + int(2 * sampling.SAMPLE_SECONDS / sample(3))
    return sampling.until_steady(lambda: sample(count)).seconds


def trim_theirs() -> None:
    torch._C._cuda_clearCublasWorkspaces()  # Those of earlier streams would count in a peak.
    torch.cuda.empty_cache()


def their_peak(call: Call) -> dict[str, int]:
    trim_theirs()
    torch.cuda.reset_peak_memory_stats()
    for _ in range(10):
        call()
    reserved, allocated = torch.cuda.max_memory_reserved(), torch.cuda.max_memory_allocated()
    return {"reserved": reserved, "allocated": allocated}
