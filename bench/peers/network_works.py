"""The networks that networks.py times, in vkern and in PyTorch."""

import argparse
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import torchvision
import transformers
from safetensors.numpy import load_file

import gpt2
import models
import vkern
from calls import Call, graphed, on_host
from vkern import nn
from vkern.random import Generator


@dataclass
class Work:
    """The ways in which each side can run it. Each gives a call, and "eager" is the plain one."""

    ours: dict[str, Callable[[], Call]]
    theirs: dict[str, Callable[[], Call]]
    reference: Any = None
    is_tuned: bool = True
    many_steps: int = 1000


def batch_of(*shape: int) -> tuple[vkern.Array, vkern.Array]:
    draw = vkern.random.Generator(seed=1)
    return draw.normal(shape, dtype=vkern.float32), draw.integers(0, 10, shape[0])


def training(
    make_network: Callable[[], nn.Layer],
    peer: torch.nn.Module,
    batch: tuple[vkern.Array, vkern.Array],
    method: str = "Adam",
    *,
    is_mixed: bool = False,
) -> Work:
    """A step of that optimizer on the batch's cross entropy, from the same weights.

    In mixed precision, products are in f16 and the loss is scaled.
    """
    x, labels = batch
    their_x, their_labels = (torch.from_numpy(on_host(each)).cuda() for each in (x, labels))
    starts = make_network().parameters().values()
    for weight, start in zip(peer.cuda().parameters(), starts, strict=True):
        weight.data.copy_(torch.from_numpy(on_host(start)))

    def ours() -> Call:
        network = make_network()
        optimizer = getattr(nn, method)(network, lr=1e-3)
        if is_mixed:
            optimizer.scale_loss()

        def step() -> vkern.Array:
            with nn.Tape() as tape, nn.autocast("float16" if is_mixed else None):
                loss = nn.softmax_cross_entropy(network(x, training=True), labels)
            optimizer.minimize(tape, loss)
            return loss

        return step

    def theirs(**how: bool) -> Call:
        optimizer = getattr(torch.optim, method)(peer.parameters(), lr=1e-3, **how)
        scaler = torch.amp.GradScaler(enabled=is_mixed)

        def step() -> torch.Tensor:
            optimizer.zero_grad()
            with torch.autocast("cuda", torch.float16, enabled=is_mixed, cache_enabled=False):
                loss = torch.nn.functional.cross_entropy(peer(their_x), their_labels)
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            return loss.detach()

        return step

    capturable = {"capturable": True} if method == "Adam" else {}
    return Work(
        {"eager": ours, "replayed": lambda: nn.Recording(ours())},
        {
            "eager": theirs,
            "fused": lambda: theirs(fused=True),
            "graph": lambda: graphed(theirs(fused=True, **capturable)),
        },
    )


def dense_training(batch: int, *widths: int) -> Work:
    sizes = list(itertools.pairwise(widths))

    def make_network() -> nn.Layer:
        same = vkern.random.Generator(seed=2)
        hidden = [nn.Dense(*size, activation="relu", generator=same) for size in sizes[:-1]]
        return nn.Sequence(*hidden, nn.Dense(*sizes[-1], generator=same))

    layers = [each for size in sizes for each in (torch.nn.Linear(*size), torch.nn.ReLU())]
    return training(make_network, torch.nn.Sequential(*layers[:-1]), batch_of(batch, widths[0]))


def normalized_conv(
    inputs: int, outputs: int, window: int, stride: int, draw: Generator
) -> nn.Layer:
    conv = nn.Conv2d(
        inputs, outputs, window, stride=stride, padding=window // 2, bias=False, generator=draw
    )
    return nn.Sequence(conv, nn.BatchNorm(outputs))


class Block(nn.Layer):
    def __init__(self, inputs: int, outputs: int, draw: Generator) -> None:
        stride = outputs // inputs
        first = normalized_conv(inputs, outputs, 3, stride, draw)
        self.main = nn.Sequence(first, nn.ReLU(), normalized_conv(outputs, outputs, 3, 1, draw))
        self.skip = normalized_conv(inputs, outputs, 1, 2, draw) if stride > 1 else nn.Sequence()

    def forward(self, x: vkern.Array) -> vkern.Array:
        return nn.relu(self.main(x) + self.skip(x))


def resnet18_training(_: argparse.Namespace) -> Work:
    def make_network() -> nn.Layer:
        same = vkern.random.Generator(seed=2)
        stem = normalized_conv(3, 64, 7, 2, same), nn.ReLU(), nn.MaxPool2d(3, stride=2, padding=1)
        widths = itertools.pairwise((64, 64, 64, 128, 128, 256, 256, 512, 512))
        blocks = [Block(*pair, same) for pair in widths]
        head = nn.AveragePool2d(7), nn.Flatten(), nn.Dense(512, 1000, generator=same)
        return nn.Sequence(*stem, *blocks, *head)

    work = training(make_network, torchvision.models.resnet18(), batch_of(32, 3, 224, 224))
    return replace(work, is_tuned=False)


def gpt2_training(sequences: int, sizes: gpt2.Sizes, *, is_mixed: bool = False) -> Work:
    text = vkern.random.Generator(seed=1).integers(0, sizes.words, (sequences, sizes.positions + 1))
    batch = text[:, :-1].copy(), text[:, 1:].reshape(-1)
    work = training(lambda: gpt2.Ours(sizes), gpt2.Theirs(sizes), batch, "SGD", is_mixed=is_mixed)
    return replace(work, is_tuned=False, many_steps=100)


def inference(model: onnx.ModelProto, feeds: dict[str, Any], peer: Callable[..., Any]) -> Work:
    def ours() -> Call:
        loaded = vkern.onnx.load(model)
        on_device = {name: vkern.asarray(x) for name, x in feeds.items()}
        return lambda: loaded.run(on_device)[0]

    their_feeds = [torch.from_numpy(x).cuda() for x in feeds.values()]
    session = onnxruntime.InferenceSession(model.SerializeToString())
    theirs = torch.inference_mode()(lambda: peer(*their_feeds))
    reference = session.run(None, feeds)[0]
    return Work({"eager": ours}, {"eager": lambda: theirs}, reference)


def bert_weights(model: onnx.ModelProto) -> dict[str, torch.Tensor]:
    """The exporter transposed the matrices and dropped their names, but not their biases'."""
    arrays = {x.name: onnx.numpy_helper.to_array(x) for x in model.graph.initializer}
    matrices = {n.output[0]: n.input[1] for n in model.graph.node if n.op_type == "MatMul"}
    for node in model.graph.node:
        if node.op_type == "Add" and node.input[0] in arrays and node.input[1] in matrices:
            arrays[node.input[0].replace("bias", "weight")] = arrays[matrices[node.input[1]]].T
    return {name: torch.tensor(x) for name, x in arrays.items()}


def minilm(arguments: argparse.Namespace) -> Work:
    model = onnx.load(arguments.minilm) if arguments.minilm else models.minilm()
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
    peer = transformers.BertModel(transformers.BertConfig(**sizes), add_pooling_layer=False)
    peer.load_state_dict(bert_weights(model), strict=False)
    peer.eval().cuda()
    rng = np.random.default_rng(1)
    tokens = rng.integers(1000, 30000, (32, 128))
    mask = (np.arange(128) < rng.integers(64, 129, (32, 1))).astype(np.int64)
    feeds = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * tokens}
    return inference(model, feeds, lambda *given: peer(*given).last_hidden_state)


def resnet18(arguments: argparse.Namespace) -> Work:
    weights = load_file(arguments.resnet18) if arguments.resnet18 else models.resnet18_weights()
    peer = torchvision.models.resnet18()
    peer.load_state_dict({name: torch.tensor(x) for name, x in weights.items()})
    images = np.random.default_rng(1).standard_normal((32, 3, 224, 224), np.float32)
    return inference(models.resnet18(weights), {"images": images}, peer.eval().cuda())


WORKS: dict[str, Callable[[argparse.Namespace], Work]] = {
    "784-1024-1024-10 training": lambda _: dense_training(256, 784, 1024, 1024, 10),
    "MiniLM": minilm,
    "ResNet-18": resnet18,
    "64-128-10 training": lambda _: replace(dense_training(32, 64, 128, 10), is_tuned=False),
    "ResNet-18 training": resnet18_training,
    "GPT-2 training": lambda _: gpt2_training(4, gpt2.Sizes()),
    "GPT-2 training, mixed": lambda _: gpt2_training(4, gpt2.Sizes(), is_mixed=True),
}
