"""Heavy kernels with prologues and epilogues, against NumPy in float64.

As a script it runs the cases that its arguments name, and marks the log of each. It does so with
each set of winners that WINNERS lists.
"""

import json
import os
import sys
import types
from pathlib import Path

import numpy as np
import scipy.fft
import scipy.signal
import scipy.special

import vkern
from vkern import nn


def conv2d(x, w, bias=None, *, padding=0, groups=1):
    x = np.pad(x, [(0, 0), (0, 0), (padding,) * 2, (padding,) * 2])
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], (2, 3))
    parts = zip(np.split(windows, groups, 1), np.split(w, groups), strict=True)
    y = np.concatenate([np.einsum("nchwij,fcij->nfhw", *part) for part in parts], 1)
    return y if bias is None else y + bias[:, None, None]


def layer_norm(x):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred**2).mean(-1, keepdims=True) + 1e-5)


REFERENCE = {name: getattr(np, name) for name in np.__all__} | {
    "fft": types.SimpleNamespace(**vars(scipy.fft), fftconvolve=scipy.signal.fftconvolve),
    "nn": types.SimpleNamespace(
        conv2d=conv2d,
        layer_norm=layer_norm,
        relu=lambda x: np.maximum(x, 0),
        softmax=lambda x: scipy.special.softmax(x, -1),
        log_softmax=lambda x: scipy.special.log_softmax(x, -1),
    ),
}

PRODUCT = {"a": (70, 40), "b": (40, 132), "c": (70, 132), "v": (132,), "u": (70, 1)}
RAGGED = {"a": (67, 21), "b": (21, 131), "c": (67, 131), "v": (131,), "u": (67, 1)}
BATCHED = {"a": (2, 3, 36, 8), "b": (3, 8, 40), "c": (2, 1, 36, 40), "v": (40,), "u": (36, 1)}
SKINNY = {"a": (300, 64), "b": (64, 8), "v": (64,), "u": (300, 1)}
IMAGES = {"x": (2, 6, 10, 12), "w": (20, 6, 3, 3), "c": (2, 20, 10, 12), "v": (20,)}
ODD_IMAGES = {"x": (2, 6, 9, 7), "w": (20, 6, 3, 3), "c": (2, 20, 9, 7), "v": (20,)}
ROWS = {"x": (9, 200), "c": (9, 200), "v": (200,)}
TABLE = {"x": (40, 36), "v": (36,), "i": (9, 50), "y": (9, 50)}


def tall(shapes):
    """A reduction joins a product only if that fills the device."""
    return {
        key: (*shape[:-2], 41 * shape[-2], shape[-1]) if key in "acu" else shape
        for key, shape in shapes.items()
    }


def lines(*shape):
    return {"x": shape, "y": shape, "v": shape[-1:]}


# The source, the shapes of its inputs, and the type that they have.
CASES = {}
for name, shapes in {"whole": PRODUCT, "ragged": RAGGED, "batched": BATCHED}.items():
    CASES |= {
        f"matmul {name}": ("tanh(a @ b) * c + v * u", shapes, "float32"),
        f"matmul {name} with a bias": ("exp(-nn.relu(a @ b + v)) * c", shapes, "float32"),
        f"matmul {name} in f16": ("(a @ b) * c - u", shapes, "float16"),
        f"matmul {name} to two results": (
            "(p := a @ b), (p * u > 100) | (c > 0)",
            shapes,
            "float32",
        ),
        f"matmul {name} to argmin": ("argmin(v - 2 * (a @ b), axis=-1)", tall(shapes), "float32"),
        f"matmul {name} to sums": ("sqrt(sum((a @ b - c) ** 2, axis=-1))", tall(shapes), "float32"),
    }
CASES |= {
    "matmul in f64": ("tanh(nn.relu(a @ b + v)) * c + v", PRODUCT, "float64"),
    "matmul to another type": ("astype(abs(a @ b), float16)", PRODUCT, "float32"),
    "matmul kept and reduced": ("(p := a @ b), max(p, axis=1)", tall(PRODUCT), "float32"),
    "matmul reduced in f16": ("max(a @ b + v, axis=1)", tall(RAGGED), "float16"),
    "matmul of a few columns": (
        "argmax(a @ b, axis=1)",
        {"a": (20_000, 12), "b": (12, 18)},
        "float32",
    ),
    "matmul to heads": (
        "permute_dims(reshape(a @ b, (70, 3, 44)), (1, 0, 2)) * 2",
        PRODUCT,
        "float32",
    ),
    "matmul of a long k": (
        "(a @ b) * c",
        {"a": (8, 9000), "b": (9000, 12), "c": (8, 12)},
        "float32",
    ),
    "matmul by a vector": ("1 / (1 + abs(a @ v)) + u[:, 0]", SKINNY, "float32"),
    "matmul of a computed a": ("exp((a - v) * u / 9) @ b", SKINNY, "float32"),
    "matmul of a computed a in f16": ("(a * u) @ v", SKINNY, "float16"),
    "matmul of a computed b": ("u.T @ (a * a - v)", SKINNY, "float32"),
    "matmul of a computed transpose": ("tanh((a * v).T @ u)", SKINNY, "float32"),
    "matmul of a computed slice": ("(a * u)[::-1, 8:] @ b[8:]", SKINNY, "float32"),
    "conv": ("clip(nn.conv2d(x, w, v, padding=1), 0, 6) * c", IMAGES, "float32"),
    "conv of odd planes": (
        "(y := nn.conv2d(x, w, padding=1)) * tanh(y) + c",
        ODD_IMAGES,
        "float32",
    ),
    "conv in f64": ("abs(nn.conv2d(x, w, v, padding=1))", ODD_IMAGES, "float64"),
    "conv by depth": (
        "abs(nn.conv2d(x, w, padding=1, groups=6)) * x",
        {"x": (2, 6, 9, 7), "w": (6, 1, 3, 3)},
        "float32",
    ),
    "conv of a computed x": (
        "nn.conv2d(maximum(x * s + 1, 0), w)",
        {"x": (2, 38, 20, 12), "w": (32, 38, 1, 1), "s": (38, 1, 1)},
        "float32",
    ),
    "norm softmax": ("nn.softmax(tanh(x) * c) * v", ROWS, "float32"),
    "norm log_softmax": ("exp(nn.log_softmax(x * v)) - c", ROWS, "float16"),
    "norm layer": ("tanh(nn.layer_norm(x * c)) * v", ROWS, "float32"),
    "norm layer in f64": ("abs(nn.layer_norm(x - v))", ROWS, "float64"),
    "norm of odd rows": ("nn.softmax(x * y) * v", lines(5, 37), "float32"),
    "norm of long rows": ("nn.softmax(x) * v", lines(2, 20000), "float32"),
    "norm of extreme rows": ("abs(nn.layer_norm(x * 1e30)) * c", ROWS, "float32"),
    "gather of rows": ("x[i] * 2 + v", TABLE, "float32"),
    "gather of a computed table": ("(v * v)[i]", TABLE, "float16"),
    "gather by computed indices": ("x[:, astype(abs(v) * 3, int32)] - 1", TABLE, "float32"),
    "gather by transposed indices": (
        "v[i.T] * 2 + y.T",
        TABLE | {"i": (50, 40), "y": (50, 40)},
        "float32",
    ),
    "gather and sum": ("sum(x[i] * v, axis=1)", TABLE, "float32"),
    "gather as a sparse product": ("sum(y * v[i], axis=1)", TABLE, "float64"),
    "gather twice": ("v[i] - v[i[::-1]]", TABLE, "complex64"),
    "gather along": ("exp(take_along_axis(x[:9], i, axis=1))", TABLE, "float32"),
    "fft padded": ("fft.fft(x, 128)", lines(5, 50), "complex64"),
    "fft padded both ways": ("fft.rfft2(x, (32, 60))", lines(3, 20, 41), "float32"),
    "fft cut and converted": ("fft.fft(x[:, 1:], 36)", lines(5, 50), "float32"),
    "fft padded and computed": ("abs(fft.rfft(x * v, 128)) ** 2", lines(5, 50), "float32"),
    "fft in f64": ("fft.ifft(x * y) * v", lines(5, 96), "complex128"),
    "fft of planes": ("fft.fft2(x * y) * v", lines(3, 16, 16), "complex64"),
    "fft of columns": ("real(fft.fft(x * v, axis=0))", lines(60, 33), "complex64"),
    "fft of a long line": ("abs(fft.fft(x * y))", lines(1 << 15), "complex64"),
    "fft joined": ("fft.ifft(fft.fft(x) * v)", lines(7, 360), "complex64"),
    "fft joined plainly": (
        "fft.fft(fft.fft(x, norm='ortho'), norm='forward')",
        lines(7, 8),
        "complex64",
    ),
    "fft joined in 2-D": (
        "where(real(v) > 0, (h := fft.ifft2((f := fft.fft2(x)) * (y / (abs(f) + 1)))), x - h)",
        lines(2, 100, 144),
        "complex64",
    ),
    "fft joined past an axis of 1": ("fft.ifft2(fft.fft2(x) * y)", lines(1, 40), "complex64"),
    "fft joined for reals": (
        "abs(fft.irfft2(fft.rfft2(x * y, (120, 200)) * v[:101], (120, 200)))",
        lines(100, 144),
        "float32",
    ),
    "fft joined to a smaller result": (
        "abs(fft.ifft2(fft.fft2(x) * y))",
        lines(90, 128),
        "complex128",
    ),
    "fft joined on a long line": ("fft.ifft(fft.fft(x) * y) * v", lines(1 << 15), "complex64"),
    "fft joined at a prime": ("fft.ifft(fft.fft(x) * y) * v", lines(3, 101), "complex64"),
}
for length in 30, 45, 17, 107:
    for transform in (
        "rfft",
        "irfft",
        *(f"{kind}{type}" for kind in ("dct", "dst") for type in "1234"),
    ):
        call = (
            f"{transform[:3]}(x * v, {transform[3]})"
            if transform[0] == "d"
            else f"{transform}(x * v)"
        )
        CASES[f"fft {transform} {length}"] = (
            f"(t := fft.{call}) * t + 1",
            lines(3, length),
            "float32",
        )


def drawn(rng, shape, dtype):
    parts = rng.standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if dtype.startswith("complex") else parts[0]).astype(dtype)


def evaluated(source, names):
    """The values that the source names are gone when it returns."""
    results = eval(f"lambda: ({source})", names)()
    return results if isinstance(results, tuple) else (results,)


def inputs_of(name):
    _, shapes, dtype = CASES[name]
    rng = np.random.default_rng(len(name))
    given = {key: drawn(rng, shape, dtype) for key, shape in shapes.items()}
    return given | {"i": rng.integers(-36, 36, shapes["i"])} if "i" in shapes else given


def followed_by_poison(x):
    poison = np.full(64, 2**40 if x.dtype.kind == "i" else np.nan, x.dtype)
    return vkern.asarray(np.append(x, poison))[: x.size].reshape(x.shape)


def run(name):
    arrays = {key: followed_by_poison(x) for key, x in inputs_of(name).items()}
    results = evaluated(CASES[name][0], vars(vkern) | {"nn": nn} | arrays)
    vkern.Device().wait()
    return results


def check(name):
    source, _, dtype = CASES[name]
    wider = {"f": np.float64, "c": np.complex128, "i": np.int64}
    exact = {key: x.astype(wider[x.dtype.kind]) for key, x in inputs_of(name).items()}
    for result, wanted in zip(run(name), evaluated(source, REFERENCE | exact), strict=True):
        assert result.shape == wanted.shape
        if wanted.dtype.kind in "bi":
            np.testing.assert_array_equal(np.asarray(result), wanted, name)
            continue
        eps = max(np.finfo(dtype).eps, np.finfo(np.asarray(result).dtype).eps)
        ulps = 4 if eps > 1e-4 else 32
        np.testing.assert_allclose(result, wanted, 0, ulps * eps * abs(wanted).max(), err_msg=name)


def check_and_mark(names):
    for name in names:
        check(name)
        print(f"--- {name}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1]))
    from support import set_winners

    for winners in json.loads(os.environ.get("WINNERS", "[null]")):
        if winners:
            set_winners(os.environ["VKERN_DB"], winners)
            vkern.Device().reload_profile()
        check_and_mark(sys.argv[1:])
