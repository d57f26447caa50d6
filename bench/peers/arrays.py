#!/usr/bin/env python3
"""Times the Python package beside PyTorch, on the same data, and prints the tables.

Needs an NVIDIA GPU with 24 GiB, PyTorch and vkern.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

import array_cases
import vkern

SIDE = 16384
ARRAY_BYTES = 4 * SIDE * SIDE
WARM_UP_SECONDS = 0.1
SAMPLE_SECONDS = 0.01
SAMPLES = 7
SMALL_CALLS = 20000
CHECKED_STEP = 4099


@dataclass(frozen=True)
class Library:
    names: dict[str, Any]
    flush: Callable[[], None]
    wait: Callable[[], None]

    def function(self, source: str) -> Callable[[], Any]:
        made: Callable[[], Any] = eval(f"lambda: {source}", self.names)
        return made

    def sample_of(self, result: object) -> np.ndarray[Any, Any]:
        flat: Any = result.reshape(-1)[::CHECKED_STEP]  # type: ignore[attr-defined]
        return np.asarray(flat if isinstance(flat, np.ndarray) else self.names["download"](flat))


def large_arrays() -> dict[str, vkern.Array]:
    draw = vkern.random.Generator(seed=1)
    a, b = (draw.uniform((SIDE, SIDE), dtype=vkern.float32) for _ in range(2))
    x = draw.normal((SIDE, SIDE), dtype=vkern.float32) * 3
    half = SIDE // 2
    return {
        **{"a": a, "b": b, "x": x, "u": 2 * b - 1, "p": 10 * a + 1, "chosen": a < b},
        **{"row": a[0], "column": b[0].reshape(-1, 1), "channels": b[0, :64].reshape(64, 1, 1)},
        **{"F": vkern.make_complex(x[:half], x[half:]), "amp": a[:half], "weights": b[:half]},
        "mask": b[half:] < 0.5,
        "near_one": 1 + x / 1000,
        "rows": draw.integers(0, SIDE, SIDE),
        "short_rows": draw.integers(0, SIDE * SIDE // 256, SIDE * SIDE // 256),
    }


def public_names(module: object) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if name[0] != "_"}


def libraries(arrays: dict[str, vkern.Array]) -> tuple[Library, Library]:
    host = np.asarray(arrays["a"])
    ours = {
        **public_names(vkern),
        **arrays,
        "host": host,
        "upload": vkern.asarray,
        "download": np.asarray,
    }
    theirs = {
        **public_names(torch),
        **{name: torch.from_numpy(np.asarray(x)).cuda() for name, x in arrays.items()},
        "host": host,
        "upload": lambda data: torch.from_numpy(data).cuda(),
        "download": lambda x: x.cpu().numpy(),
        "copy": lambda x: x.clone(memory_format=torch.contiguous_format),
        "take": lambda x, indices, axis: torch.index_select(x, axis, indices),
        "sort": lambda x: torch.sort(x).values,
    }
    device = vkern.Device()
    peer = Library(theirs, lambda: None, torch.cuda.synchronize)
    return Library(ours, device.flush, device.wait), peer


def seconds_per_call(library: Library, call: Callable[[], object]) -> float:
    def sample(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            result = call()
            library.flush()  # This computes the result, which until then is only a promise.
            del result
        library.wait()
        return (time.perf_counter() - start) / count

    warm_at = time.perf_counter() + WARM_UP_SECONDS
    while (once := sample(1)) and time.perf_counter() < warm_at:
        pass
    return statistics.median(sample(1 + int(SAMPLE_SECONDS / once)) for _ in range(SAMPLES))


def check(case: array_cases.Case, both: tuple[Library, Library]) -> None:
    samples = [library.sample_of(library.function(case.source)()) for library in both]
    if not np.allclose(samples[0], samples[1], rtol=1e-3, atol=1e-5):
        sys.exit(f"vkern and PyTorch disagree on {case.source}")


def measure(case: array_cases.Case, both: tuple[Library, Library]) -> dict[str, Any]:
    row: dict[str, Any] = {"source": case.source, "bytes": int(case.arrays_moved * ARRAY_BYTES)}
    ours, theirs = both
    compiled = torch.compile(theirs.function(case.source)) if case.compiles else None
    if compiled:
        compiled()
        warm_up(ours)
        row["compiled_seconds"] = seconds_per_call(theirs, compiled)
    row["seconds"] = seconds_per_call(ours, ours.function(case.source))
    row["peer_seconds"] = seconds_per_call(theirs, theirs.function(case.source))
    return row


def warm_up(library: Library) -> float:
    """Brings the clock up, and returns the time of a copy."""
    return min(seconds_per_call(library, library.function("copy(a)")) for _ in range(4))


def seconds_per_statement(library: Library, statement: str) -> float:
    scope: dict[str, Any] = {}
    loop = f"def run(a, b, y, kept, steps):\n for i in steps: {statement}\n return y, kept"
    exec(loop, library.names, scope)

    def sample() -> float:
        arrays = [library.names["upload"](np.ones((16, 16), np.float32)) for _ in range(3)]
        start = time.perf_counter()
        results = scope["run"](*arrays, [None] * 1024, range(SMALL_CALLS))
        library.wait()
        del results
        return (time.perf_counter() - start) / SMALL_CALLS

    return statistics.median(sample() for _ in range(5))


def measure_all() -> dict[str, Any]:
    both = libraries(large_arrays())
    large = array_cases.LARGE + array_cases.TRANSFERS
    # This compiles everything too, during which the GPU would idle and slow down.
    for case in array_cases.FUNCTIONS + large:
        check(case, both)
    return {
        "format": 1,
        "device": {"name": vkern.Device().name, "driver": vkern.Device().info.driver},
        "peer": f"PyTorch {torch.__version__}",
        "copy_gbytes_per_s": 2 * ARRAY_BYTES / warm_up(both[0]) / 1e9,
        "functions": [measure(case, both) for case in array_cases.FUNCTIONS],
        "large": [measure(case, both) for case in large],
        "small": [
            {
                "source": statement,
                "seconds": seconds_per_statement(both[0], statement),
                "peer_seconds": seconds_per_statement(both[1], statement),
            }
            for statement in array_cases.SMALL
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the times there too")
    arguments = parser.parse_args()
    document = measure_all()
    if arguments.json:
        arguments.json.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    print("\n\n".join(array_cases.tables(document)))


if __name__ == "__main__":
    main()
