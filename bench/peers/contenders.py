"""The calls of PyTorch, CuPy, cuBLAS, cuFFT and cuRAND that compute a problem."""

import ctypes
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cupy
import torch

import cufft
from problems import Problem

FILL_VALUE = 3.0
CURAND_PHILOX4_32_10 = 161
DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c64": torch.complex64,
    "c128": torch.complex128,
}


@dataclass(frozen=True)
class Operands:
    inputs: list[torch.Tensor]
    output: torch.Tensor


@dataclass(frozen=True)
class Contender:
    """`prepare` does what needs doing once, and returns the call that is timed."""

    library: str
    prepare: Callable[[Problem, Operands], Callable[[], object]]


def make_operands(problem: Problem) -> Operands:
    real = DTYPES[problem.dtype]
    inputs = [
        torch.empty(shape, dtype=real, device="cuda").uniform_(-1, 1)
        for shape in problem.input_shapes
    ]
    if problem.keys.get("op") == "prod":
        inputs[0] = torch.copysign(torch.ones_like(inputs[0]), inputs[0])  # It stays in range.
    dtype = torch.int64 if problem.gives_indices else real
    dtype = real.to_complex() if problem.family == "fft" else dtype
    return Operands(inputs, torch.empty(problem.output_shape, dtype=dtype, device="cuda"))


def _torch_reduce(problem: Problem, x: torch.Tensor, out: torch.Tensor) -> Callable[[], object]:
    name = {"max": "amax", "min": "amin"}.get(problem.keys["op"], problem.keys["op"])
    function, axes = getattr(torch, name), problem.axes
    if name == "prod" and len(axes) > 1:
        return lambda: out.copy_(functools.reduce(torch.prod, reversed(axes), x))
    return lambda: function(x, dim=axes[0] if len(axes) == 1 else axes, out=out)


def _torch_matmul(
    problem: Problem, inputs: list[torch.Tensor], out: torch.Tensor
) -> Callable[[], object]:
    """cuBLAS has no split precision, so its true f32 stands beside that."""
    trans = problem.keys.get("trans", "nn")
    a, b = (x.mT if flag == "t" else x for x, flag in zip(inputs[:2], trans, strict=True))
    if "bias" not in problem.keys:
        return lambda: torch.matmul(a, b, out=out)
    if "activation" not in problem.keys:
        return lambda: torch.addmm(inputs[2], a, b, out=out)
    # This is the way to cuBLASLt's fused epilogues. Its GELU is the approximation by tanh.
    gelu = problem.keys["activation"] == "gelu"
    return lambda: torch._addmm_activation(inputs[2], a, b, use_gelu=gelu, out=out)


def with_torch(problem: Problem, operands: Operands) -> Callable[[], object]:
    inputs, out = operands.inputs, operands.output
    if problem.family == "reduce":
        return _torch_reduce(problem, inputs[0], out)
    if problem.family == "matmul":
        return _torch_matmul(problem, inputs, out)
    calls: dict[str, Callable[[], object]] = {
        "copy": lambda: out.copy_(inputs[0]),
        "add": lambda: torch.add(inputs[0], inputs[1], out=out),
        "fill": lambda: out.fill_(FILL_VALUE),
    }
    return calls[problem.keys["op"]]


def _with_torch_kernel(problem: Problem, operands: Operands) -> Callable[[], object]:
    """PyTorch copies with cudaMemcpy, which an elementwise kernel can beat."""
    del problem
    return lambda: torch.mul(operands.inputs[0], 1.0, out=operands.output)


def _with_cupy(problem: Problem, operands: Operands) -> Callable[[], object]:
    inputs = [cupy.asarray(x) for x in operands.inputs]
    out = cupy.asarray(operands.output)
    if problem.family == "reduce":
        function = getattr(cupy, problem.keys["op"])
        axes: Any = problem.axes[0] if len(problem.axes) == 1 else problem.axes
        # Only with no axis named does CuPy take a whole array to CUB's fastest path.
        return lambda: function(inputs[0], axis=axes if "axis" in problem.keys else None, out=out)
    calls: dict[str, Callable[[], object]] = {
        "copy": lambda: cupy.copyto(out, inputs[0]),
        "add": lambda: cupy.add(inputs[0], inputs[1], out=out),
        "fill": lambda: out.fill(FILL_VALUE),
    }
    return calls[problem.keys["op"]]


def _check_curand(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"cuRAND failed with status {status}")


@functools.cache
def _curand_generator() -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    library = ctypes.CDLL("libcurand.so.10")  # PyTorch has loaded it.
    generator = ctypes.c_void_p()
    _check_curand(library.curandCreateGenerator(ctypes.byref(generator), CURAND_PHILOX4_32_10))
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    _check_curand(library.curandSetStream(generator, stream))
    return library, generator


def _with_curand(problem: Problem, operands: Operands) -> Callable[[], object]:
    """cuRAND has neither xoshiro nor pcg32, so its Philox stands beside all three."""
    library, generator = _curand_generator()
    out = operands.output
    target = (generator, ctypes.c_void_p(out.data_ptr()), ctypes.c_size_t(out.numel()))
    if problem.keys["dist"] == "uniform":
        return lambda: _check_curand(library.curandGenerateUniform(*target))
    shape = (ctypes.c_float(0), ctypes.c_float(1))
    return lambda: _check_curand(library.curandGenerateNormal(*target, *shape))


def _with_cufft(problem: Problem, operands: Operands) -> Callable[[], object]:
    return cufft.planned(operands.inputs[0], len(problem.axes), operands.output)


def contenders_for(problem: Problem) -> list[Contender]:
    if problem.family == "fft":
        return [Contender("cuFFT", _with_cufft)]
    if problem.family == "matmul":
        return [Contender("cuBLAS", with_torch)]
    if problem.family == "random":
        return [Contender("cuRAND Philox", _with_curand)]
    both = [Contender("PyTorch", with_torch), Contender("CuPy", _with_cupy)]
    if problem.keys["op"] == "copy":
        both.append(Contender("PyTorch kernel", _with_torch_kernel))
    return both


def _fft_error(problem: Problem, operands: Operands) -> float:
    x = operands.inputs[0]
    transform = torch.fft.fftn if x.is_complex() else torch.fft.rfftn
    wide = transform(x.to(torch.promote_types(x.dtype, torch.float64)), dim=problem.axes)
    return float((operands.output - wide).abs().max() / wide.abs().square().mean().sqrt())


def error_of(problem: Problem, operands: Operands) -> float:
    """The largest error against float64, as a share of a typical result.

    Random numbers have no reference, so they are judged by their mean and deviation.
    """
    if problem.family == "fft":
        return _fft_error(problem, operands)
    result = operands.output.double()
    if problem.family == "random":
        mean, deviation = (0.5, 12**-0.5) if problem.keys["dist"] == "uniform" else (0.0, 1.0)
        return float(abs(result.mean() - mean) + abs(result.std() - deviation))
    dtype = torch.int64 if problem.gives_indices else torch.float64
    wide = Operands([x.double() for x in operands.inputs], torch.empty_like(result, dtype=dtype))
    with_torch(problem, wide)()
    worst = float((result - wide.output).abs().max())
    if problem.gives_indices:
        return worst
    return worst / float(wide.output.square().mean().sqrt())
