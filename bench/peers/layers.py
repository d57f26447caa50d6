#!/usr/bin/env python3
"""Times the calls of networks beside PyTorch, on small and large inputs that nothing was fitted to.

Needs an NVIDIA GPU, PyTorch and vkern.
"""

import argparse
import functools
import gc
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

import layer_cases
import sampling
import vkern
from calls import Call, flushed, graphed, on_host, seconds_of
from vkern import nn

DTYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "i8": "int8"}
TOLERANCES = {"f16": 1e-2, "bf16": 4e-2, "f32": 1e-4, "i8": 0}

Names = dict[str, Any]
functional = torch.nn.functional


def our_gradients(function: Callable[..., Any], *sources: vkern.Array, **options: object) -> object:
    with nn.Tape() as tape:
        tape.watch(*sources)
        result = function(*sources, **options)
    return tape.gradient(result, sources, seed=result)


def their_gradients(
    function: Callable[..., Any], *given: torch.Tensor, **options: object
) -> object:
    sources = [each.detach().requires_grad_() for each in given]
    result = function(*sources, **options)
    return torch.autograd.grad(result, sources, result.detach())


@functools.cache
def cosines_and_sines(length: int, width: int, dtype: torch.dtype) -> list[torch.Tensor]:
    angles = np.arange(length)[:, None] * 10000 ** (np.arange(width) % (width // 2) * -2 / width)
    return [torch.from_numpy(each(angles)).to(dtype).cuda() for each in (np.cos, np.sin)]


def their_rotary(x: torch.Tensor) -> torch.Tensor:
    """As transformers has it."""
    cosines, sines = cosines_and_sines(*x.shape[-2:], x.dtype)
    first, second = x.chunk(2, -1)
    return x * cosines + torch.cat([-second, first], -1) * sines


def their_clipping(gradients: list[torch.Tensor], most: float) -> object:
    norm = torch.nn.utils.get_total_norm(gradients)
    return torch._foreach_mul(gradients, (most / (norm + 1e-6)).clamp(max=1)), norm


OURS: Names = vars(nn) | {
    "gradients": our_gradients,
    "integer_product": lambda a, b: vkern.matmul(a, b, dtype=vkern.int32),
}
THEIRS: Names = vars(functional) | {
    "gradients": their_gradients,
    "integer_product": torch._int_mm,
    "attention": lambda q, k, v, causal=False: functional.scaled_dot_product_attention(
        q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1]
    ),
    "dense": functional.linear,
    "rms_norm": lambda x, weight: functional.rms_norm(x, weight.shape, weight, 1e-5),
    "rotary": their_rotary,
    "resize": lambda x, scale, mode="nearest": functional.interpolate(
        x, scale_factor=scale, mode=mode.replace("linear", "bilinear")
    ),
    "softmax_cross_entropy": lambda x, targets: functional.cross_entropy(x, targets),
    "clip_by_norm": their_clipping,
}


def operands(source: str, dtype: str, shapes: str) -> tuple[Names, Names]:
    """PyTorch gets a quantized weight in 16 bits."""
    draw = vkern.random.Generator(seed=1)
    ours: Names = {}
    for name, text in zip("abc", shapes.split(), strict=False):
        drawn = draw.normal(tuple(map(int, text.split("x"))), dtype=vkern.float32)
        ours[name] = (drawn * (30 if dtype == "i8" else 0.25)).astype(DTYPES[dtype])
    ours["labels"] = draw.integers(0, ours["a"].shape[-1], len(ours["a"]))
    ours |= {f"b_in_{n}_bits": nn.quantize(ours["b"], n) for n in (4, 8) if f"{n}_bits" in source}

    def theirs(x: vkern.Array | nn.Quantized) -> torch.Tensor:
        plain = x.dequantize() if isinstance(x, nn.Quantized) else x
        wide = plain.astype(vkern.float32) if plain.dtype == vkern.bfloat16 else plain
        return torch.from_numpy(np.asarray(wide)).to(getattr(torch, plain.dtype.name)).cuda()

    return ours, {name: theirs(x) for name, x in ours.items()}


def check(name: str, tolerance: float, ours: Any, theirs: Any) -> None:  # noqa: ANN401
    results = ([each] if hasattr(each, "dtype") else each for each in (ours, theirs))
    for own, other in zip(*results, strict=True):
        result, expected = on_host(own.astype(vkern.float32)), on_host(other.float())
        difference = np.abs(result - expected).max() / np.abs(expected).max()
        if not difference <= tolerance:
            sys.exit(f"vkern and PyTorch differ by {difference:.1e} of the largest in {name}")


def measure(case: layer_cases.Case, dtype: str, shapes: str, example: Path | None) -> Names:
    given = operands(case.source, dtype, shapes)
    ours, theirs = (
        eval(f"lambda: {case.source}", names | own)
        for names, own in zip((OURS, THEIRS), given, strict=True)
    )
    check(f"{case.source} of {dtype} {shapes}", TOLERANCES[dtype], ours(), theirs())
    device = vkern.Device()
    # A graph of a single small kernel would time its launch.
    count = 16 if shapes == case.small else 2
    once = nn.Recording(ours)

    def in_turn(call: Call) -> None:
        for _ in range(count):
            call()

    replay, graph = nn.Recording(lambda: in_turn(once)), graphed(lambda: in_turn(theirs))
    seconds = {
        "eager": seconds_of(flushed(ours), device.wait),
        "replayed": seconds_of(replay, device.wait) / count,
    }
    if example and case.from_c and dtype == "f16":
        command = [str(example), case.from_c, *shapes.split()]
        seconds["from C"] = float(subprocess.check_output(command))
    peer = {
        "eager": seconds_of(theirs, torch.cuda.synchronize),
        "graph": seconds_of(graph, torch.cuda.synchronize) / count,
    }
    return {"shapes": shapes, "seconds": seconds, "peer_seconds": peer}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures there too")
    parser.add_argument("--only", default="", metavar="TEXT", help="those whose sources hold it")
    parser.add_argument("--example", type=Path, metavar="FILE", help="time example_layers too")
    arguments = parser.parse_args()
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    # There are hundreds of figures, and the card does not idle between them.
    sampling.WARM_UP_SECONDS, sampling.SAMPLE_SECONDS, sampling.MAX_SECONDS = 0.1, 0.005, 0.1
    document: Names = {
        "format": 1,
        "device": {"name": vkern.Device().name, "driver": vkern.Device().info.driver},
        "peer": f"PyTorch {torch.__version__}",
        "rows": [],
    }
    for case in (case for case in layer_cases.CASES if arguments.only in case.source):
        for dtype in case.dtypes.split():
            small, large = (measure(case, dtype, s, arguments.example) for s in case[2:4])
            row = {"source": case.source, "dtype": dtype, "small": small, "large": large}
            document["rows"].append(row)
            gc.collect()
            if arguments.json:
                arguments.json.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    print("\n\n".join(layer_cases.tables(document)))


if __name__ == "__main__":
    main()
