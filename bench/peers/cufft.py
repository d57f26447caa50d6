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


def planned(x: torch.Tensor, ndim: int, out: torch.Tensor) -> Callable[[], object]:
    """The forward transform of the last axes, out of place."""
    library, handle = _library(), ctypes.c_int()
    name, number = TRANSFORMS[x.dtype]
    lengths = (ctypes.c_int * ndim)(*x.shape[-ndim:])
    dense = None, 1, 0
    batch = math.prod(x.shape[:-ndim])
    _check(
        library.cufftPlanMany(ctypes.byref(handle), ndim, lengths, *dense, *dense, number, batch)
    )
    _check(library.cufftSetStream(handle, ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)))
    execute = getattr(library, f"cufftExec{name}")
    addresses = ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(out.data_ptr())
    direction = (FORWARD,) if x.is_complex() else ()

    def call() -> None:
        _check(execute(handle, *addresses, *direction))

    weakref.finalize(call, library.cufftDestroy, handle)
    return call
