#!/usr/bin/env python3
"""Times whole array programs beside the best of eager PyTorch, a CUDA graph and torch.compile.

Needs an NVIDIA GPU, PyTorch and vkern.
"""

import argparse
import functools
import gc
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

import program_cases
import program_tables
import vkern
from calls import Call, flushed, graphed, on_host, seconds_of, their_peak, trim_theirs
from vkern import nn

# Both sides round in their own ways, and an index of two that nearly tie may differ.
TOLERANCES = {np.float16: 4e-3, np.int64: 0}
MOST_DIFFERING = 1e-4


def check(program: program_cases.Program, ours: object, theirs: object) -> None:
    results = (each if isinstance(each, tuple) else (each,) for each in (ours, theirs))
    for pair in zip(*results, strict=True):
        own, other = map(on_host, pair)
        tolerance = TOLERANCES.get(own.dtype.type, 1e-4) * np.abs(other).max()
        if np.mean(~(np.abs(own - other) <= tolerance)) > MOST_DIFFERING:
            sys.exit(f"vkern and PyTorch disagree on {program.title}")


def measure_ours(call: Call) -> dict[str, Any]:
    device, eager = vkern.Device(), flushed(call)
    eager()
    gc.collect()
    device.trim()
    seconds = {"eager": seconds_of(eager, device.wait)}
    peak = device.memory().peak_bytes
    seconds["replayed"] = seconds_of(nn.Recording(call), device.wait)
    return {"seconds": seconds, "peak_bytes": peak}


def measure_theirs(plain: Call, compiled: Call | None) -> dict[str, Any]:
    peak = their_peak(plain)["reserved"]
    ways = {"eager": plain, "graph": graphed(plain)}
    if compiled:
        ways |= {"compiled": compiled, "compiled graph": graphed(compiled)}
    seconds = {way: seconds_of(call, torch.cuda.synchronize) for way, call in ways.items()}
    return {"peer_seconds": seconds, "peer_peak_bytes": peak}


def measure(program: program_cases.Program) -> dict[str, Any]:
    # New inputs must not pin the blocks that the last program left on either side.
    gc.collect()
    vkern.Device().trim()
    trim_theirs()
    host = program.inputs(program_cases.Inputs())
    ours = functools.partial(program.run, vkern, *map(vkern.asarray, host))
    their_inputs = [torch.from_numpy(x).cuda() for x in host]
    theirs = functools.partial(program.peer or program.run, torch, *their_inputs)
    check(program, ours(), theirs())
    function = functools.partial(torch.compile(program.run), torch, *their_inputs)
    row = measure_theirs(theirs, None if program.peer else function)
    return {"name": program.run.__name__, "title": program.title, **measure_ours(ours), **row}


def seconds_from_c(example: Path) -> dict[str, float]:
    printed = subprocess.run([example], check=True, capture_output=True, text=True).stdout
    return {name: float(seconds) for name, seconds, _ in map(str.split, printed.splitlines())}


def main() -> None:
    programs = {program.run.__name__: program for program in program_cases.PROGRAMS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the times there too")
    parser.add_argument("--only", nargs="+", choices=programs, default=list(programs))
    parser.add_argument("--example", type=Path, metavar="FILE", help="time example_programs too")
    arguments = parser.parse_args()
    from_c = seconds_from_c(arguments.example) if arguments.example else {}
    torch.backends.cuda.matmul.allow_tf32 = False
    document: dict[str, Any] = {
        "format": 1,
        "device": {"name": vkern.Device().name, "driver": vkern.Device().info.driver},
        "peer": f"PyTorch {torch.__version__}",
        "programs": [],
    }
    for name in arguments.only:
        document["programs"].append(measure(programs[name]))
        if name in from_c:
            document["programs"][-1]["seconds"]["from C"] = from_c[name]
        if arguments.json:
            arguments.json.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    print("\n".join(program_tables.table(document)))


if __name__ == "__main__":
    main()
