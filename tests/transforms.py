"""vkern/fft.h through ctypes, and SciPy in long double as its reference."""

import ctypes as c

import numpy as np
import scipy.fft

import binding
from binding import call, each, produce, sized
from support import Placed

KINDS = ["fft", "rfft", "hfft", "dct1", "dct2", "dct3", "dct4", "dst1", "dst2", "dst3", "dst4"]
NORMS = ["backward", "ortho", "forward", "none"]
MODES = ["full", "same", "valid", "circular"]
NAMES = KINDS + [f"i{name}" for name in KINDS]

Options = sized(
    *each(c.c_int32, "kind inverse norm orthogonalize overwrite_input axis_count"),
    ("axes", c.c_int32 * 8),
    ("lengths", c.c_int64 * 8),
    orthogonalize=-1,
    axis_count=-1,
    lengths=(-1,) * 8,
)
PlanInfo = sized(
    *each(c.c_char_p, "problem description"),
    *each(c.c_uint64, "dispatches scratch_bytes table_bytes"),
)
CacheInfo = sized(*each(c.c_uint64, "plans plan_limit table_bytes table_limit_bytes hits misses"))
ConvolveOptions = sized(*each(c.c_int32, "mode axis_count"), ("axes", c.c_int32 * 8), axis_count=-1)


def options(name="fft", axes=None, s=None, norm="backward", **others):
    kind = KINDS.index(name.removeprefix("i"))
    made = Options(**{"kind": kind, "inverse": name[0] == "i", "norm": NORMS.index(norm), **others})
    if axes is not None:
        made.axis_count, made.axes = len(axes), tuple(axes)
    if s is not None:
        made.lengths = tuple(s)
    return c.byref(made)


def fft(x, *args, out=None, **kwargs):
    return produce("fft", x, options(*args, **kwargs), out=out)


def real_view(spectrum, length, axis=-1):
    return produce("fft_real_view", spectrum, axis, c.c_size_t(length))


def convolve(a, b, mode="full", axes=None, out=None):
    chosen = ConvolveOptions(mode=MODES.index(mode) if mode in MODES else mode)
    if axes is not None:
        chosen.axis_count, chosen.axes = len(axes), tuple(axes)
    return produce("fft_convolve", a, b, c.byref(chosen), out=out)


def cache(gpu):
    info = CacheInfo()
    call("fft_cache_get_info", gpu, c.byref(info))
    return info


class Plan:
    def __init__(self, x, *args, out=None, **kwargs):
        self._as_parameter_ = c.c_void_p()
        call("fft_plan_create", x, options(*args, **kwargs), out, c.byref(self._as_parameter_))
        info = PlanInfo()
        call("fft_plan_get_info", self, c.byref(info))
        self.problem, self.description = info.problem.decode(), info.description.decode()
        self.dispatches, self.scratch_bytes = info.dispatches, info.scratch_bytes
        self.table_bytes = info.table_bytes

    def __enter__(self):
        return self

    def __exit__(self, *_):
        binding.lib.vkern_fft_plan_release(self)

    def __call__(self, x, out=None):
        return produce("fft_plan_run", self, x, out=out)


def data(rng, shape, dtype):
    values = rng.uniform(-1, 1, shape) + 1j * rng.uniform(-1, 1, shape)
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


def exact(x, name="fft", axes=None, s=None, norm="backward", orthogonalize=None):
    wide = np.asarray(x).astype(np.promote_types(x.dtype, np.longdouble))
    if norm == "none":
        norm = "forward" if name[0] == "i" else "backward"
    if name.endswith("fft"):
        return getattr(scipy.fft, f"{name}n")(wide, s, axes, norm)
    function = getattr(scipy.fft, f"{name[:-1]}n")
    return function(wide, int(name[-1]), s, axes, norm, orthogonalize=orthogonalize)


def assert_close(actual, expected):
    """To a few roundings, and so several times closer than pyvkfft's pass mark."""
    assert actual.shape == expected.shape
    error, epsilon = np.abs(actual - expected), np.finfo(actual.dtype).eps
    assert np.linalg.norm(error.ravel()) <= 4.5 * epsilon * np.linalg.norm(expected.ravel())
    assert error.max(initial=0) <= 8 * epsilon * np.abs(expected).max(initial=0)


def takes_complex(name):
    return name in ("fft", "ifft", "irfft", "hfft")


def input_for(rng, name, shape, real=np.float32, half=-1):
    """`shape` is the real side's."""
    shape = list(shape)
    if name in ("irfft", "hfft"):
        shape[half] = shape[half] // 2 + 1
    return data(rng, shape, np.promote_types(real, np.complex64) if takes_complex(name) else real)


def check(gpu, x, name="fft", source=None, target=None, **kwargs):
    """Out of place, between guards. `source` and `target` are keywords for Placed."""
    expected = exact(x, name, **kwargs)
    real = np.finfo(x.dtype).dtype
    dtype = np.promote_types(real, np.complex64) if expected.dtype.kind == "c" else real
    given = Placed(gpu, x.shape, x.dtype, **source or {})
    out = Placed(gpu, expected.shape, dtype, **target or {})
    fft(given.holding(x), name, out=out.view, **kwargs)
    assert_close(out.result(), expected)
    np.testing.assert_array_equal(given.result(), x)


def check_lines(gpu, rng, name, length, real=np.float32, lines=3, **kwargs):
    x = input_for(rng, name, (lines, length), real)
    check(gpu, x, name, axes=[1], s=[length], **kwargs)
