#!/usr/bin/env python3
"""Runs vkbench's problems through the CUDA libraries, and writes the same JSON.

Needs an NVIDIA GPU, PyTorch and CuPy. Each row is the best showing of any of them.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import cupy
import torch

import contenders
import problems
import sampling
import stopwatch

POISON = -12345
LARGEST_SOUND_ERROR = 1e-2
LARGEST_SOUND_BF16_ERROR = 5e-2  # Rounding alone can reach half of it.


def time_contender(
    problem: problems.Problem,
    contender: contenders.Contender,
    sets: list[contenders.Operands],
    stream: cupy.cuda.Stream,
) -> tuple[dict[str, sampling.Figure], float]:
    calls = [contender.prepare(problem, operands) for operands in sets]
    sets[0].output.fill_(POISON)
    calls[0]()
    error = contenders.error_of(problem, sets[0])
    noise = 6 * sets[0].output.numel() ** -0.5 if problem.family == "random" else 0
    allowed = LARGEST_SOUND_BF16_ERROR if problem.dtype == "bf16" else LARGEST_SOUND_ERROR
    if not error <= allowed + noise:
        raise RuntimeError(f"{contender.library} gives an error of {error}")
    return stopwatch.time_calls(calls, problem.bytes_moved, stream), error


def measure(problem: problems.Problem, stream: cupy.cuda.Stream) -> dict[str, Any]:
    count = stopwatch.set_count(problem.bytes_moved)
    sets = [contenders.make_operands(problem) for _ in range(count)]
    showings = []
    for contender in contenders.contenders_for(problem):
        figures, error = time_contender(problem, contender, sets, stream)
        showings += [(figure, contender.library, way, error) for way, figure in figures.items()]
    best, library, _, error = min(showings)
    seconds = best.seconds
    return {
        "problem": problem.text,
        **best._asdict(),
        "fallback_seconds": seconds,
        "gbytes_per_s": problem.bytes_moved / seconds / 1e9,
        "gflops": problem.flops / seconds / 1e9,
        "error": error,
        "source": library,
        "config": {},
        "all_seconds": {f"{name}, {way}": taken.seconds for taken, name, way, _ in showings},
    }


def measure_all(texts: list[str]) -> tuple[list[dict[str, Any]], bool]:
    """Returns the rows, and whether any problem failed."""
    torch.backends.cuda.matmul.allow_tf32 = False
    stream = stopwatch.share_one_stream()
    rows, failed = [], False
    for text in texts:
        try:
            rows.append(measure(problems.parse(text), stream))
            outcome = f"{rows[-1]['gbytes_per_s']:.0f} Gbytes/s with {rows[-1]['source']}"
        except problems.NoPeerError as reason:
            outcome = f"skipped: {reason}"
        except RuntimeError as reason:
            outcome, failed = f"failed: {reason}", True
        print(f"{text}: {outcome}", file=sys.stderr)
    return rows, failed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", action="append", default=[], metavar="FILE")
    parser.add_argument("--problem", action="append", default=[], metavar="TEXT")
    parser.add_argument("--json", default="-", metavar="FILE", help="default: standard output")
    parser.add_argument(
        "--vkbench",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "build" / "vkbench",
        help="reads the problems; default: build/vkbench",
    )
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    named = [f"--workload={path}" for path in arguments.workload]
    named += [f"--problem={text}" for text in arguments.problem]
    try:
        texts = problems.read_workload(arguments.vkbench, named)
    except (OSError, subprocess.CalledProcessError) as reason:
        sys.exit(f"cannot read the problems: {reason}")
    rows, failed = measure_all(texts)
    document = {
        "format": 1,
        "library": "CUDA",
        "version": f"PyTorch {torch.__version__}, CuPy {cupy.__version__}",
        "date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "device": {"name": torch.cuda.get_device_name()},
        "settings": {
            "cache": "cold",
            "warm_up_seconds": sampling.WARM_UP_SECONDS,
            "sample_seconds": sampling.SAMPLE_SECONDS,
            "min_samples": sampling.MIN_SAMPLES,
            "max_noise": sampling.MAX_NOISE,
            "max_seconds": sampling.MAX_SECONDS,
        },
        "results": rows,
    }
    text = json.dumps(document, indent=2) + "\n"
    if arguments.json == "-":
        sys.stdout.write(text)
    else:
        Path(arguments.json).write_text(text, encoding="utf-8")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
