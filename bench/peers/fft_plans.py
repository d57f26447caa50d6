#!/usr/bin/env python3
"""For each transform of a workload: the time to make its plan, and its L2 error beside cuFFT's.

Needs an NVIDIA GPU, PyTorch, SciPy and the vkern package.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from multiprocessing.queues import SimpleQueue
from pathlib import Path

import numpy as np

import problems
import vkern as vk
from table import plan_table

DTYPES = {"f32": np.float32, "f64": np.float64, "c64": np.complex64, "c128": np.complex128}
JUDGED_POINTS = 1 << 20


def transform_of(problem: problems.Problem) -> Callable[..., vk.Array]:
    return vk.fft.rfftn if "kind" in problem.keys else vk.fft.fftn


def time_plan(text: str, times: "SimpleQueue[float]") -> None:
    """In a process of its own, whose caches hold nothing but what is on disk."""
    problem = problems.parse(text)
    x = vk.empty(problem.shape, dtype=DTYPES[problem.dtype])
    start = time.perf_counter()
    vk.fft.describe(transform_of(problem), x, axes=problem.axes)
    times.put(time.perf_counter() - start)


def cold_and_cached(text: str) -> list[float]:
    context = multiprocessing.get_context("spawn")
    times: SimpleQueue[float] = context.SimpleQueue()
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(VKERN_CACHE=cache, __GL_SHADER_DISK_CACHE="0")
        for _ in range(2):
            child = context.Process(target=time_plan, args=(text, times))
            child.start()
            child.join()
            if child.exitcode != 0:
                raise RuntimeError(f"planning {text} failed")
    os.environ["VKERN_CACHE"] = "off"
    return [times.get(), times.get()]


def errors(problem: problems.Problem) -> list[float]:
    """vkern's and cuFFT's, over the first transforms of the batch, against long double."""
    import scipy.fft
    import torch

    import cufft

    dtype = getattr(torch, np.dtype(DTYPES[problem.dtype]).name)
    x = torch.empty(problem.shape, dtype=dtype, device="cuda").uniform_(-1, 1)
    theirs = torch.empty(problem.output_shape, dtype=dtype.to_complex(), device="cuda")
    cufft.planned(x, len(problem.axes), theirs)()
    host = x.cpu().numpy()
    ours = transform_of(problem)(host, axes=problem.axes)
    judged = slice(None if 0 in problem.axes else max(1, JUDGED_POINTS // host[0].size))
    exact = getattr(scipy.fft, "rfftn" if "kind" in problem.keys else "fftn")(
        host[judged].astype(np.promote_types(host.dtype, np.longdouble)),
        axes=problem.axes,
        workers=-1,
    )
    results = np.asarray(ours[judged]), theirs[judged].cpu().numpy()
    return [float(np.linalg.norm(each - exact) / np.linalg.norm(exact)) for each in results]


def main() -> None:
    root = Path(__file__).resolve().parents[2]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", type=Path, default=root / "bench/workloads/fft.txt")
    parser.add_argument("--vkbench", type=Path, default=root / "build/vkbench")
    parser.add_argument("--json", type=Path, help="write the figures there too")
    arguments = parser.parse_args()
    texts = problems.read_workload(arguments.vkbench, [f"--workload={arguments.workload}"])
    times = [cold_and_cached(text) for text in texts]
    fields = "problem", "cold_seconds", "cached_seconds", "error", "peer_error"
    rows = [
        dict(zip(fields, (text, *taken, *errors(problems.parse(text))), strict=True))
        for text, taken in zip(texts, times, strict=True)
    ]
    info = vk.Device().info
    document = {"format": 1, "device": {"name": info.name, "driver": info.driver}, "results": rows}
    print("\n".join(plan_table(document)))
    if arguments.json:
        arguments.json.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
