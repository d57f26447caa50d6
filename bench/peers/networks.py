#!/usr/bin/env python3
"""Times networks beside eager PyTorch, in f32 with TF32 off, and prints the tables.

Needs an NVIDIA GPU, PyTorch, torchvision, transformers, onnx, onnxruntime and vkern.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

import network_tables
import vkern
from calls import Call, on_host, seconds_of, their_peak
from network_works import WORKS
from vkern import nn

ROW_ELEMENTS = 1 << 27
ROW_LENGTHS = (10, 128, 384, 1023, 4096, 30522, 50257, 128000)


def our_seconds(make: Callable[[], Call]) -> float:
    return seconds_of(make(), vkern.Device().wait)


def our_peaks(make: Callable[[], Call], many_steps: int) -> list[int]:
    """The most memory that was reserved, after 10 steps and after many."""
    device = vkern.Device()
    gc.collect()
    device.trim()
    call, peaks = make(), []
    for steps in (10, many_steps - 10):
        for _ in range(steps):
            call()
        device.wait()
        peaks.append(device.memory().peak_bytes)
    return peaks


def use_profile(database: Path, *, shipped: bool) -> None:
    """The device reads VKERN_DB, so the database of a stage is copied there."""
    os.environ["VKERN_SHIPPED"] = str(int(shipped))
    Path(os.environ["VKERN_DB"]).write_bytes(database.read_bytes())
    vkern.Device().reload_profile()


def measure(name: str, arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    recorded = Path(os.environ["VKERN_RECORD"])
    earlier = recorded.read_text() if recorded.exists() else ""
    use_profile(folder / "empty.db", shipped=True)
    work = WORKS[name](arguments)
    their_plain = work.theirs["eager"]()
    result, theirs = on_host(work.ours["eager"]()()), on_host(their_plain())
    if not np.allclose(result, theirs, rtol=1e-3, atol=1e-3):
        sys.exit(f"vkern and PyTorch disagree on {name}")
    row: dict[str, Any] = {"name": name}
    if work.reference is not None:
        row["error"] = float(np.abs(result - work.reference).max())
    their_plain()
    row["peer_peak_bytes"] = their_peak(their_plain)
    row["peak_bytes"] = our_peaks(work.ours["eager"], work.many_steps)
    row["peer_seconds"] = {
        way: seconds_of(make(), torch.cuda.synchronize) for way, make in work.theirs.items()
    }
    row["seconds"] = {way: our_seconds(make) for way, make in work.ours.items()}
    use_profile(folder / "empty.db", shipped=False)
    row["untuned_seconds"] = {way: our_seconds(make) for way, make in work.ours.items()}
    if arguments.budget and work.is_tuned:
        workload = folder / "workload.txt"
        workload.write_text(recorded.read_text().removeprefix(earlier))
        tuned = arguments.db or folder / "tuned.db"
        budget = f"--budget={arguments.budget}"
        command = [arguments.vktune, f"--workload={workload}", f"--db={tuned}", budget]
        subprocess.run(command, stdout=sys.stderr, check=True)
        use_profile(tuned, shipped=False)
        row["tuned_seconds"] = {way: our_seconds(make) for way, make in work.ours.items()}
    return row


def measure_rows(length: int) -> dict[str, Any]:
    draw = vkern.random.Generator(seed=1)
    shapes = (ROW_ELEMENTS // length, length), length, length
    x, weight, bias = (draw.normal(shape, dtype=vkern.float32) for shape in shapes)
    their_x, *affine = (torch.from_numpy(on_host(each)).cuda() for each in (x, weight, bias))

    def copy() -> vkern.Array:
        made = x.copy()
        x.device.flush()  # A copy that is dropped before this would never be made.
        return made

    calls: dict[str, tuple[Call, Call]] = {
        "copy": (copy, their_x.clone),
        "softmax": (lambda: nn.softmax(x), lambda: torch.softmax(their_x, -1)),
        "layer norm": (
            lambda: nn.layer_norm(x, weight, bias),
            lambda: torch.layer_norm(their_x, [length], *affine),
        ),
    }
    row: dict[str, Any] = {"shape": x.shape, "seconds": {}, "peer_seconds": {}}
    for name, (ours, theirs) in calls.items():
        if not np.allclose(on_host(ours()[::997]), on_host(theirs()[::997]), 1e-4, 1e-5):
            sys.exit(f"vkern and PyTorch disagree on {name}")
        row["seconds"][name] = seconds_of(ours, x.device.wait)
        row["peer_seconds"][name] = seconds_of(theirs, torch.cuda.synchronize)
    return row


def measure_all(arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    (folder / "none.json").write_text('{"format": 1, "devices": []}')
    empty = [arguments.vktune, "import", folder / "none.json", f"--db={folder / 'empty.db'}"]
    subprocess.run(empty, stdout=sys.stderr, check=True)
    os.environ.update(VKERN_DB=str(folder / "used.db"), VKERN_RECORD=str(folder / "recorded.txt"))
    works = []
    for name in arguments.only:
        works.append(measure(name, arguments, folder))
        print(works[-1], file=sys.stderr)
        gc.collect()
    use_profile(folder / "empty.db", shipped=True)
    return {
        "format": 1,
        "device": {"name": vkern.Device().name, "driver": vkern.Device().info.driver},
        "peer": f"PyTorch {torch.__version__}",
        "budget_seconds": arguments.budget,
        "works": works,
        "rows": [measure_rows(length) for length in ROW_LENGTHS if arguments.only is WORKS],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures there too")
    parser.add_argument("--vktune", default="vktune", metavar="PROGRAM")
    parser.add_argument("--budget", type=float, default=60, help="seconds to tune each network")
    parser.add_argument(
        "--only", choices=WORKS, nargs="+", default=WORKS, help="these, and no rows"
    )
    parser.add_argument("--db", type=Path, metavar="FILE", help="keep what was tuned there")
    parser.add_argument("--minilm", metavar="FILE.onnx", help="instead of downloading it")
    parser.add_argument("--resnet18", metavar="FILE.safetensors", help="the same")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        document = measure_all(arguments, Path(folder))
    if arguments.json:
        arguments.json.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    print("\n\n".join(network_tables.tables(document)))


if __name__ == "__main__":
    main()
