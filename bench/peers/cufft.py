"""cuFFT, called directly: PyTorch and CuPy add copies and scaling around it."""

import ctypes
import functools
import math
import weakref
from collections.abc import Callable

import torch

FORWARD = -1

# By the input's type: cuFFT's name for the transform, and its number.
TRANSFORMS = {
    torch.complex64: ("C2C", 0x29),
    torch.complex128: ("Z2Z", 0x69),
    torch.float32: ("R2C", 0x2A),
    torch.float64: ("D2Z", 0x6A),
}


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libcufft.so.12")  # PyTorch has loaded it.


def _check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"cuFFT failed with status {status}")


class _Plan:
    def __init__(self, number: int, shape: tuple[int, ...], ndim: int) -> None:
        library, self.handle = _library(), ctypes.c_int()
        lengths = (ctypes.c_int * ndim)(*shape[-ndim:])
        layouts = 2 * (None, 1, 0)
        batch = math.prod(shape[:-ndim])
        _check(
            library.cufftPlanMany(ctypes.byref(self.handle), ndim, lengths, *layouts, number, batch)
        )
        weakref.finalize(self, library.cufftDestroy, self.handle)
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        _check(library.cufftSetStream(self.handle, stream))


# All sets of operands share one plan, as they share vkern's tables.
_latest_plan = functools.lru_cache(maxsize=1)(_Plan)


def planned(x: torch.Tensor, ndim: int, out: torch.Tensor) -> Callable[[], object]:
    """The forward transform of the last axes, out of place."""
    name, number = TRANSFORMS[x.dtype]
    plan = _latest_plan(number, tuple(x.shape), ndim)
    execute = getattr(_library(), f"cufftExec{name}")
    addresses = ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(out.data_ptr())
    direction = (FORWARD,) if x.is_complex() else ()
    return lambda: _check(execute(plan.handle, *addresses, *direction))
