#!/usr/bin/env python3
"""Times first calls with no cache of any kind: of new chains, and of ResNet-50 on 32 images.

Needs PyTorch, torchvision, onnx and vkern.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import vkern
import vkern.onnx

IMAGES = (32, 3, 224, 224)
NO_CACHES = {
    "VKERN_CACHE": "off",
    "__GL_SHADER_DISK_CACHE": "0",
    "MESA_SHADER_CACHE_DISABLE": "true",
}
CHAINS: list[Callable[[vkern.Array, vkern.Array], vkern.Array]] = [
    lambda a, b: (a * b + a - 2) * b * 0.5 + 1,
    lambda a, b: vkern.maximum(vkern.exp(a * b + a) - vkern.sqrt(b), b),
    lambda a, b: vkern.tanh(a / b + 1) * vkern.log(b) - a,
    lambda a, b: vkern.where(a > b, a * a, 1 / (1 + b)) - b,
    lambda a, b: vkern.sum((abs(a) - b) ** 2 * (a + b)),
]


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = call()
    vkern.Device().wait()
    del result  # Dropped before the wait, it would not be computed.
    return time.perf_counter() - start


def measure(model_path: Path) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    images = vkern.asarray(rng.random(IMAGES, np.float32))
    model = vkern.onnx.load(model_path)
    vkern.Device().wait()
    network = seconds_of(lambda: model.run({model.inputs[0].name: images}))
    a, b = (vkern.asarray(rng.random(2**20, np.float32)) for _ in range(2))
    vkern.Device().wait()
    return {
        "format": 1,
        "device": {"name": vkern.Device().name, "driver": vkern.Device().info.driver},
        "cores": os.cpu_count(),
        "resnet50_seconds": network,
        "chain_seconds": [seconds_of(functools.partial(chain, a, b)) for chain in CHAINS],
    }


def export(path: Path) -> None:
    import torch
    import torchvision

    model = torchvision.models.resnet50().eval()
    torch.onnx.export(model, (torch.zeros(IMAGES),), path, dynamo=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the times there too")
    parser.add_argument("--model", type=Path, help="time this export, with the caches as they are")
    arguments = parser.parse_args()
    if arguments.model:
        print(json.dumps(measure(arguments.model), indent=1))
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "resnet50.onnx"
        export(path)
        command = [sys.executable, __file__, f"--model={path}"]
        text = subprocess.check_output(command, env=os.environ | NO_CACHES, text=True)
    print(text, end="")
    if arguments.json:
        arguments.json.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
