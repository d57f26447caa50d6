"""Groups of nodes fuse where that is right, and the results are onnxruntime's either way."""

import itertools
import re

import numpy as np
import pytest

from .graphs import checked, floats, logs_of, model_of

pytestmark = [pytest.mark.arrays, pytest.mark.slow]

FEEDS = {"x": floats(2, 3, 4), "r": floats(2, 3, 4)[::-1].copy(), "images": floats(2, 3, 5, 5)}
SCALARS = {"half": 0.5, "one": 1, "two": 2, "root": 2**0.5, "toor": 0.5**0.5, "eps": 1e-3}
CONSTANTS = {
    **{name: np.float32(value) for name, value in SCALARS.items()},
    "w": floats(4, 4),
    "b": floats(4),
    "rows": floats(3, 1),
    "more": floats(5, 1, 1, 4),
    "k": floats(3, 3, 3, 3),
    "c": floats(3),
    "v": floats(3) ** 2 + 0.1,
    "planes": floats(3, 1, 1),
}

DENSE = "p = MatMul(x, w) h = Add(b, p)"
ERF = "d = Div(h, root) e = Erf(d) f = Add(e, one)"
GELU = f"{ERF} g = Mul(h, f) y = Mul(g, half)"
NORM = """m = ReduceMean<axes=[-1]>(h) d = Sub(h, m) q = Pow(d, two) s = ReduceMean<axes=[-1]>(q)
    e = Add(s, eps) t = Sqrt(e) n = Div(d, t) o = Mul(n, b) y = Add(o, b)"""
RESIDUAL_NORM = f"h = Add(x, r) {NORM}"
CONV = "p = Conv<pads=[1, 1, 1, 1]>(images, k, c) n = BatchNormalization(p, c, v, c, v)"

# The nodes, the outputs, and what is left after the rewrites, where "nest" is any other work.
CASES = {
    "dense": (f"{DENSE} y = Relu(h)", "y", "matmul"),
    "dense with gelu": (f"{DENSE} {GELU}", "y", "matmul"),
    "gelu in another order": (
        f"{DENSE} d = Mul(toor, h) e = Erf(d) f = Add(one, e) g = Mul(h, half) y = Mul(g, f)",
        "y",
        "matmul",
    ),
    "almost gelu": (f"{DENSE} {GELU.replace('root', 'two')}", "y", "matmul nest"),
    "gelu of a value that is wanted": (f"{DENSE} {GELU}", "y h", "matmul nest"),
    "a product that is wanted": (f"{DENSE} y = Relu(h)", "y p", "matmul nest"),
    "no bias": ("p = MatMul(x, w) y = Add(p, rows)", "y", "matmul nest"),
    "a bias after the activation": (
        "p = MatMul(x, w) h = Relu(p) y = Add(h, b)",
        "y",
        "matmul nest",
    ),
    "transposed weights": ("t = Transpose(w) y = MatMul(x, t)", "y", "matmul"),
    "layer norm": (RESIDUAL_NORM, "y", "norm"),
    "a sum that is wanted": (RESIDUAL_NORM, "y h", "nest norm"),
    "a residual that broadcasts": (f"h = Add(rows, x) {NORM}", "y", "norm"),
    "a weight for rows": (RESIDUAL_NORM.replace("n, b", "n, rows"), "y", "norm nest"),
    "a difference that is wanted": (RESIDUAL_NORM, "y d", "nest"),
    "another axis": (RESIDUAL_NORM.replace("-1", "1"), "y", "nest"),
    "softmax": ("s = Div(x, root) t = Add(b, s) y = Softmax<axis=2>(t)", "y", "norm"),
    "flattening softmax": ("s = Mul(x, two) t = Add(s, rows) y = Softmax(t)", "y", "nest norm"),
    "a larger mask": ("s = Mul(x, two) t = Add(s, more) y = Softmax<axis=3>(t)", "y", "nest norm"),
    "a scale after the mask": ("s = Add(x, b) t = Mul(s, two) y = Softmax(t)", "y", "nest norm"),
    "a scalar over scores": ("t = Div(two, x) y = Softmax(t)", "y", "nest norm"),
    "residual block": (f"{CONV} a = Add(images, n) y = Relu(a)", "y", "conv"),
    "an addend that broadcasts": (f"{CONV} a = Add(n, planes) y = Relu(a)", "y", "conv nest"),
    "a sum after the activation": (f"{CONV} a = Relu(n) y = Add(a, images)", "y", "conv nest"),
    "a convolution that is wanted": (f"{CONV} y = Relu(n)", "y p", "conv nest"),
    "a convolution twice": (f"{CONV} y = Add(n, n)", "y", "conv nest"),
}


def model_for(name):
    return model_of(CASES[name][0], FEEDS, CASES[name][1], opset=11, **CONSTANTS)


@pytest.mark.parametrize("name", CASES)
def test_a_group_gives_what_its_nodes_do(name):
    checked(model_for(name), FEEDS)


def kind_of(node):
    return (
        "norm"
        if node in ("softmax", "layer_norm")
        else node
        if node in ("matmul", "conv")
        else "nest"
    )


def test_a_group_fuses_or_stays(python, tmp_path):
    runs = logs_of(python, tmp_path, "graph", *((model_for(name), FEEDS) for name in CASES))
    groups = [re.findall(r"group \d+: (?!copy$)(.*)", run, re.MULTILINE) for run in runs]
    for name, own in zip(CASES, groups, strict=True):
        assert len(own) <= len(CASES[name][2].split()), name
    nodes = [" ".join(own).split() for own in groups]
    kinds = [itertools.groupby(kind_of(node) for node in run if node != "copy") for run in nodes]
    left = [" ".join(kind for kind, _ in run) for run in kinds]
    assert dict(zip(CASES, left, strict=True)) == {name: CASES[name][2] for name in CASES}


def test_attention_is_found_as_pytorch_exports_it(python, tmp_path):
    """It scales both factors, clears the weights of NaN, and gives its scalars an axis."""
    body = """t = Transpose<perm=[0, 2, 3, 1]>(x) q = Transpose<perm=[0, 2, 1, 3]>(x)
        a = Mul(q, root) b = Mul(t, root) s = MatMul(a, b) m = Add(s, mask)
        p = Softmax<axis=-1>(m) n = IsNaN(p) w = Where(n, zero, p) y = MatMul(w, q)"""
    feeds = {"x": floats(2, 33, 3, 8), "mask": floats(2, 1, 33, 33)}
    feeds["mask"][0, 0, 5] = -np.inf
    model = model_of(body, feeds, root=np.float32([0.6]), zero=np.float32([0]))
    checked(model, feeds)
    (log,) = logs_of(python, tmp_path, "select", (model, feeds))
    assert re.findall(r"vkern: (\w+) .* -> ", log) == ["attention"]
