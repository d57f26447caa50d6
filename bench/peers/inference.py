#!/usr/bin/env python3
"""Times the kernels of networks, and exported networks, beside PyTorch in a CUDA graph.

Needs an NVIDIA GPU, PyTorch, torchvision, transformers, onnx and vkern.
"""

import argparse
import functools
import gc
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
import transformers

import gpt2
import llama
import network_tables
import vkern
import vkern.onnx
from calls import Call, graphed, on_host, seconds_of
from vkern import nn

HALF, SINGLE = torch.float16, torch.float32
CALLS_IN_A_GRAPH = 16  # of a single kernel, so that launching the graph is not timed
BESIDE_A_COPY = "one token of Llama-2-7B's shape, 4 bits, beside a copy"

Sides = tuple[Call, Call]


def operands(
    dtype: torch.dtype, *shapes: tuple[int, ...], scale: float = 1
) -> tuple[list[vkern.Array], list[Any]]:
    theirs = [scale * torch.randn(shape, dtype=dtype, device="cuda") for shape in shapes]
    return [vkern.asarray(on_host(each)) for each in theirs], theirs


def conv(shape: tuple[int, ...], filters: int, window: int, groups: int = 1) -> Sides:
    ours, theirs = operands(HALF, shape, (filters, shape[1] // groups, window, window))
    return (
        lambda: nn.conv2d(ours[0], ours[1], padding=window // 2, groups=groups),
        lambda: torch.conv2d(*theirs, padding=window // 2, groups=groups),
    )


def attention(batch: int, heads: int, queries: int, keys: int, depth: int) -> Sides:
    ours, theirs = operands(HALF, *((batch, heads, n, depth) for n in (queries, keys, keys)))
    return (
        lambda: nn.attention(ours[0], ours[1], ours[2]),
        lambda: torch.nn.functional.scaled_dot_product_attention(*theirs),
    )


def product(m: int, n: int, k: int) -> Sides:
    (a, b), (their_a, their_b) = operands(HALF, (m, k), (k, n))
    return lambda: a @ b, lambda: their_a @ their_b


def exported(module: Any, given: Any) -> Sides:  # noqa: ANN401
    """With random weights. In f16, PyTorch runs images with their channels last."""
    module = module.eval().cuda()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        torch.onnx.export(module, (given,), path, input_names=["x"], dynamo=False)
        model = vkern.onnx.load(path)
    feeds = {"x": vkern.asarray(on_host(given))}
    if given.dtype == HALF:
        module = module.to(memory_format=torch.channels_last)
        given = given.to(memory_format=torch.channels_last)
    return lambda: model.run(feeds)[0], torch.inference_mode()(lambda: module(given))


def vision(name: str, dtype: torch.dtype, batch: int) -> Sides:
    images = torch.randn(batch, 3, 224, 224, dtype=dtype, device="cuda")
    return exported(torchvision.models.get_model(name).to(dtype), images)


def unmasked(_: object, *given: torch.Tensor, **__: object) -> tuple[torch.Tensor, None]:
    """In a CUDA graph, transformers passes a mask of ones, which rules out the fastest kernels."""
    return torch.nn.functional.scaled_dot_product_attention(*given[:3]).transpose(1, 2), None


transformers.AttentionInterface.register("unmasked", unmasked)


class LastState(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, encoder: torch.nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        # The export of PyTorch's own attention in f16 mixes types, and so is not valid ONNX.
        exported = "eager" if self.encoder.dtype == HALF else "sdpa"
        self.encoder.set_attn_implementation(
            exported if torch.onnx.is_in_onnx_export() else "unmasked"
        )
        return self.encoder(x).last_hidden_state


def bert(dtype: torch.dtype) -> Sides:
    encoder = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)
    return exported(LastState(encoder.to(dtype)), torch.randint(30000, (8, 512), device="cuda"))


def vit() -> Sides:
    encoder = transformers.ViTModel(transformers.ViTConfig(), add_pooling_layer=False)
    images = torch.randn(32, 3, 224, 224, dtype=HALF, device="cuda")
    return exported(LastState(encoder.to(HALF)), images)


def gpt2_token() -> Sides:
    """The last position, so that the cache is full."""
    sizes = gpt2.Sizes()
    width, cache = sizes.width, (sizes.heads, sizes.positions, sizes.width // sizes.heads)
    matrices = (3 * width, width), (width, width), (4 * width, width), (width, 4 * width)
    layer = *matrices, *(shape[:1] for shape in matrices), *[(width,)] * 4, cache, cache
    ours, theirs = operands(
        HALF, (1, width), (sizes.words, width), *layer * sizes.layers, scale=0.03
    )

    def token(given: list[Any], dense: Any, norm: Any, gelu: Any, attend: Any) -> Any:  # noqa: ANN401
        x, head = given[:2]
        for at in range(2, len(given), len(layer)):
            w, b, affine, (keys, values) = (
                given[at + i : at + min(i + 4, len(layer))] for i in range(0, len(layer), 4)
            )
            q, k, v = dense(norm(x, *affine[:2]), w[0], b[0]).reshape(3, sizes.heads, 1, -1)
            keys[:, -1:], values[:, -1:] = k, v
            x = x + dense(attend(q[None], keys[None], values[None]).reshape(1, width), w[1], b[1])
            x = x + dense(gelu(dense(norm(x, *affine[2:]), w[2], b[2])), w[3], b[3])
        return dense(norm(x), head)

    def their_norm(x: torch.Tensor, *affine: torch.Tensor) -> torch.Tensor:
        return torch.layer_norm(x, [width], *affine)

    of = torch.nn.functional
    return (
        lambda: token(ours, nn.dense, nn.layer_norm, nn.gelu, nn.attention),
        lambda: token(theirs, of.linear, their_norm, of.gelu, of.scaled_dot_product_attention),
    )


def llama_token() -> Sides:
    """PyTorch only copies, and so moves as many bytes as the token reads."""
    call, count = llama.token()
    return call, torch.zeros(count // 2, dtype=torch.uint8, device="cuda").clone


def split(make: Callable[[], Sides]) -> Sides:
    """Only vkern takes `precision=split`. PyTorch stays in true f32."""
    ours, theirs = make()

    def call() -> vkern.Array:
        vkern.Device().precision = "split"
        result: vkern.Array = ours()
        vkern.Device().precision = "full"
        return result

    return call, theirs


KERNELS: dict[str, Callable[[], Sides]] = {
    "f16 conv 32x128x28x28, 128 filters of 3x3": lambda: conv((32, 128, 28, 28), 128, 3),
    "f16 conv 2x320x64x64, 320 filters of 3x3": lambda: conv((2, 320, 64, 64), 320, 3),
    "f16 conv 32x256x56x56, 64 filters of 1x1": lambda: conv((32, 256, 56, 56), 64, 1),
    "f16 depthwise 3x3 on 32x144x56x56": lambda: conv((32, 144, 56, 56), 144, 3, 144),
    "f16 attention, 8 x 12 heads, 512 x 64": lambda: attention(8, 12, 512, 512, 64),
    "f16 attention, 32 heads, 4096 x 128": lambda: attention(1, 32, 4096, 4096, 128),
    "the same with one query": lambda: attention(1, 32, 1, 4096, 128),
    "f16 product 1024x1024x1024": lambda: product(1024, 1024, 1024),
    "f16 product 1024x768x3072": lambda: product(1024, 768, 3072),
}
NETWORKS: dict[str, Callable[[], Sides]] = {
    "ResNet-50, 32 images, f16": functools.partial(vision, "resnet50", HALF, 32),
    "ResNet-50, one image, f16": functools.partial(vision, "resnet50", HALF, 1),
    "ResNet-50, 32 images, f32": functools.partial(vision, "resnet50", SINGLE, 32),
    "ResNet-50, 32 images, split": lambda: split(lambda: vision("resnet50", SINGLE, 32)),
    "MobileNetV2, 32 images, f32": functools.partial(vision, "mobilenet_v2", SINGLE, 32),
    "BERT-base, 8 x 512 tokens, f32": functools.partial(bert, SINGLE),
    "BERT-base, 8 x 512 tokens, split": lambda: split(lambda: bert(SINGLE)),
    "BERT-base, 8 x 512 tokens, f16": functools.partial(bert, HALF),
    "one token of GPT-2's shape, f16": gpt2_token,
    BESIDE_A_COPY: llama_token,
    "ConvNeXt-T, 32 images, f16": functools.partial(vision, "convnext_tiny", HALF, 32),
    "ViT-B/16, 32 images, f16": vit,
}


def compare(name: str, ours: Call, theirs: Call) -> float:
    result, expected = on_host(ours()), on_host(theirs())
    difference = np.abs(result.astype(float) - expected).max() / np.abs(expected).max()
    if not difference < (2e-2 if expected.dtype == np.float16 else 1e-4):
        sys.exit(f"vkern and PyTorch differ by {difference:.1e} of the largest element in {name}")
    return float(difference)


def measure(name: str) -> dict[str, Any]:
    torch.manual_seed(1)
    ours, theirs = (KERNELS | NETWORKS)[name]()
    difference = None if name == BESIDE_A_COPY else compare(name, ours, theirs)
    count = CALLS_IN_A_GRAPH if name in KERNELS else 1
    once = nn.Recording(ours)

    def in_turn() -> None:
        # As in a CUDA stream, each call waits for the one before, whose result it overwrites.
        for _ in range(count):
            once()

    graph = graphed(lambda: [theirs().shape for _ in range(count)])
    return {
        "name": name,
        "difference": difference,
        "seconds": seconds_of(nn.Recording(in_turn), vkern.Device().wait) / count,
        "peer_seconds": seconds_of(graph, torch.cuda.synchronize) / count,
    }


def main() -> None:
    names = [*KERNELS, *NETWORKS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures there too")
    parser.add_argument("--only", default="", metavar="TEXT", help="those whose names hold it")
    arguments = parser.parse_args()
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    document: dict[str, Any] = {
        "format": 1,
        "device": {"name": vkern.Device().name, "driver": vkern.Device().info.driver},
        "peer": f"PyTorch {torch.__version__}",
        "rows": [],
    }
    for name in (name for name in names if arguments.only in name):
        document["rows"].append(measure(name))
        print(document["rows"][-1], file=sys.stderr)
        gc.collect()
        if arguments.json:
            arguments.json.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    print(network_tables.inference_table(document))


if __name__ == "__main__":
    main()
