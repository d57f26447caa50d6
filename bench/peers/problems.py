"""Problems as vkbench prints them, and what each one moves and computes."""

import math
import subprocess
from dataclasses import dataclass
from pathlib import Path

FLOAT_BYTES = {"f16": 2, "bf16": 2, "f32": 4, "f64": 8, "c64": 8, "c128": 16}
DTYPES_OF = {"matmul": {"f16", "bf16", "f32", "f64"}, "fft": {"f32", "f64", "c64", "c128"}}
INDEX_BYTES = 8
MAP_INPUTS = {"fill": 0, "copy": 1, "add": 2}
KNOWN_KEYS = {
    "op",
    "axis",
    "trans",
    "batch",
    "gen",
    "dist",
    "lanes",
    "precision",
    "bias",
    "activation",
    "ndim",
    "kind",
}


class NoPeerError(Exception):
    """The CUDA libraries have no call that matches the problem."""


@dataclass(frozen=True)
class Problem:
    text: str
    family: str
    dtype: str
    shape: tuple[int, ...]
    keys: dict[str, str]

    @property
    def axes(self) -> tuple[int, ...]:
        if "ndim" in self.keys:
            return tuple(range(len(self.shape) - int(self.keys["ndim"]), len(self.shape)))
        if "axis" not in self.keys:
            return tuple(range(len(self.shape)))
        return tuple(int(axis) for axis in self.keys["axis"].split(","))

    @property
    def input_shapes(self) -> list[tuple[int, ...]]:
        if self.family == "matmul":
            m, n, k = self.shape
            trans = self.keys.get("trans", "nn")
            a = (k, m) if trans[0] == "t" else (m, k)
            b = (n, k) if trans[1] == "t" else (k, n)
            bias: list[tuple[int, ...]] = [(n,)] if "bias" in self.keys else []
            return [self._batch + a, self._batch + b, *bias]
        if self.family == "map":
            return [self.shape] * MAP_INPUTS[self.keys["op"]]
        return [self.shape] if self.family in ("reduce", "fft") else []

    @property
    def output_shape(self) -> tuple[int, ...]:
        if self.family == "matmul":
            return self._batch + self.shape[:2]
        if self.family == "reduce":
            return tuple(n for axis, n in enumerate(self.shape) if axis not in self.axes)
        if self.keys.get("kind") == "r2c":
            return (*self.shape[:-1], self.shape[-1] // 2 + 1)
        return self.shape

    @property
    def gives_indices(self) -> bool:
        return self.keys.get("op") in ("argmax", "argmin")

    @property
    def bytes_moved(self) -> int:
        inputs = sum(math.prod(shape) for shape in self.input_shapes)
        if self.family == "fft":
            parts = 2 if "kind" in self.keys else 1
            outputs = parts * math.prod(self.output_shape) * (2 * len(self.axes) - 1)
            return FLOAT_BYTES[self.dtype] * (inputs + outputs)
        element = INDEX_BYTES if self.gives_indices else FLOAT_BYTES[self.dtype]
        return FLOAT_BYTES[self.dtype] * inputs + element * math.prod(self.output_shape)

    @property
    def flops(self) -> int:
        if self.family == "matmul":
            return 2 * math.prod(self._batch + self.shape)
        if self.family == "fft":
            each = math.log2(math.prod(self.shape[axis] for axis in self.axes))
            return round((2.5 if "kind" in self.keys else 5) * math.prod(self.shape) * each)
        computes = self.family == "reduce" or self.keys.get("op") == "add"
        return math.prod(self.shape) if computes else 0

    @property
    def _batch(self) -> tuple[int, ...]:
        return (int(self.keys["batch"]),) if "batch" in self.keys else ()


def parse(text: str) -> Problem:
    """Reads a problem in its printed form."""
    family, dtype, shape, *pairs = text.split()
    keys = dict(pair.split("=", 1) for pair in pairs)
    problem = Problem(text, family, dtype, tuple(int(n) for n in shape.split("x")), keys)
    if dtype not in DTYPES_OF.get(family, {"f32"}):
        raise NoPeerError(f"the peers do not run {family} in {dtype}")
    if unknown := sorted(keys.keys() - KNOWN_KEYS):
        raise NoPeerError(f"the peers do not take {', '.join(unknown)}")
    if family == "map" and keys["op"] not in MAP_INPUTS:
        raise NoPeerError("the peers run no fused expressions")
    if keys.keys() & {"bias", "activation"} and (keys.get("bias") != "n" or "batch" in keys):
        raise NoPeerError(
            "the peers fuse only a bias=n, with or without an activation, and no batch"
        )
    if family == "fft" and (keys.get("kind", "r2c") != "r2c" or int(keys.get("ndim", 4)) > 3):
        raise NoPeerError("the peers run c2c and r2c, over up to three last axes")
    if problem.gives_indices and len(problem.axes) > 1:
        raise NoPeerError("the peers find indices along one axis only")
    return problem


def read_workload(vkbench: Path, arguments: list[str]) -> list[str]:
    """Has vkbench read the problems, so that both sides spell each row the same."""
    listing = subprocess.run(
        [str(vkbench), "--dry-run", *arguments], stdout=subprocess.PIPE, text=True, check=True
    )
    return listing.stdout.splitlines()
