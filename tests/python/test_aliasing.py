"""A result shares memory with its input exactly where NumPy's does."""

import copy

import numpy as np
import pytest
import scipy.fft

import vkern
import vkern.vulkpy

pytestmark = pytest.mark.arrays

MEMORY = np.arange(1, 25, dtype=np.float32).reshape(4, 6)

LAYOUTS = {
    "dense": lambda xp, m: m,
    "transposed": lambda xp, m: m.T,
    "rows": lambda xp, m: m[1:3],
    "every other column": lambda xp, m: m[:, ::2],
    "a block": lambda xp, m: m[1:, :4],
    "reversed": lambda xp, m: m[::-1, ::-1],
    "a row": lambda xp, m: m[1],
    "a column": lambda xp, m: m[:, 0],
    "a column with its axis": lambda xp, m: m[:, :1],
    "a row on end": lambda xp, m: m[:1].T,
    "one element": lambda xp, m: m[::7, 2],
    "no axes": lambda xp, m: m[1, 2, ...],
    "repeated": lambda xp, m: xp.broadcast_to(m[0, 0, ...], (2, 3)),
}

# Most do nothing to the elements, which is where a function may be tempted to return its input.
CALLS = """
    xp.ravel(x); x.ravel(); x.flatten(); x.reshape(-1); x.reshape(x.shape); x.reshape(1, -1, 1)
    x.reshape(x.shape[::-1]); xp.reshape(x, -1, copy=True); xp.reshape(x, -1, copy=False)
    x.T; x.mT; x.transpose(); x.swapaxes(0, 0); xp.moveaxis(x[None], 0, -1)
    x.view(); x.view("int32"); x[None].repeat(1, 0)
    x.squeeze(); xp.expand_dims(x, 0); xp.atleast_1d(x); xp.atleast_2d(x); xp.flip(x)
    xp.flip(x, ()); x.diagonal(); xp.diag(x); xp.broadcast_to(x, x.shape)
    xp.broadcast_arrays(x, x)[1]; xp.meshgrid(x)[0]; xp.unstack(x)[0]; xp.split(x, 1)[0]
    xp.array_split(x, [1])[0]; list(x)[0]; x[0]; x[()]; x[...]; x[None]; x[True]; x[[0]]
    x[np.int64(0)]; x[np.array(0)]; x[xp.asarray(0)]; x[x == x]; x.take(0)
    xp.asarray(x); xp.asarray(x, x.dtype); xp.asarray(x, copy=True); xp.array(x)
    xp.array(x, copy=None); x.astype(x.dtype); x.astype(x.dtype, copy=False); xp.from_dlpack(x)
    xp.from_dlpack(x, copy=True); x.to_device(x.device); x.copy(); xp.copy(x); copy.copy(x)
    copy.deepcopy(x); xp.full(x.shape, x); xp.full_like(x, x)
    +x; xp.positive(x); x.conj(); x.conjugate(); xp.conj(x); x.real; xp.real(x); x.imag
    x.clip(); xp.clip(x, None, None); x.round(); xp.nan_to_num(x); xp.where(True, x, x)
    xp.roll(x, 0); xp.roll(x, 0, 0); xp.tile(x, 1); xp.tile(x, ()); x.repeat(1)
    xp.concat([x]); xp.concat([x], axis=None); xp.stack([x]); xp.vstack([x]); xp.hstack([x])
    xp.diff(x[None], 0); xp.tril(x, 9); xp.triu(x, -9); x.sum(()); x.max(()); x[None].cumsum(0)
    xp.sort(x[None], 0); xp.median(x[None], 0); xp.dot(x, xp.ones((), x.dtype))
    fft.fftshift(x[None], 0); fft.ifftshift(x[None], 0); fft.fft(x[..., None])
"""


def calls():
    return [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")]


def mismatches(dtype, layouts, chosen):
    found = []
    for layout in layouts:
        for call in chosen:
            host, memory = MEMORY.astype(dtype), vkern.asarray(MEMORY, dtype)
            names = {"np": np, "copy": copy}
            try:
                x = LAYOUTS[layout](np, host)
                expected = eval(call, names, {"xp": np, "fft": scipy.fft, "x": x})
            except (ValueError, IndexError, TypeError):
                continue
            x = LAYOUTS[layout](vkern, memory)
            result = eval(call, names, {"xp": vkern, "fft": vkern.fft, "x": x})
            before = np.asarray(result)
            memory[...] = host - (100 + 100j if host.dtype.kind == "c" else 100)
            if (np.asarray(result) != before).any() != np.shares_memory(expected, host):
                found.append((layout, call))
    return found


@pytest.mark.parametrize("layout", LAYOUTS)
def test_results_share_memory_where_numpys_do(layout):
    assert mismatches("float32", [layout], calls()) == []


@pytest.mark.parametrize("dtype", ["complex64", "int32"])
def test_other_types_share_memory_where_numpys_do(dtype):
    chosen = [
        call
        for call in calls()
        if any(n in call for n in ("conj", "real", "imag", "round", "nan_to", "clip(x, N"))
    ]
    assert mismatches(dtype, ["dense"], chosen) == []


def test_writing_to_a_raveled_column_leaves_the_matrix():
    x = vkern.asarray(MEMORY)
    x[:, 0].ravel()[:] = -1
    np.testing.assert_array_equal(np.asarray(x), MEMORY)


def test_a_view_between_the_host_and_a_device_is_refused():
    with pytest.raises(ValueError, match="without a copy"):
        vkern.reshape(MEMORY, -1, copy=False)
    x = vkern.asarray(MEMORY)
    assert type(np.reshape(x, -1)) is np.ndarray
    if np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        with pytest.raises(ValueError, match="needs a copy"):
            np.reshape(x, -1, copy=False)


def test_vulkpys_results_are_arrays_of_their_own(handle, array):
    a = array(MEMORY[:1])
    first = vkern.vulkpy.U32Array(handle, data=[0])
    results = [array(a), copy.copy(a), a.broadcast_to(a.shape), a.gather(first, 0), a.shuffle()]
    results += [a.sum(0, keepdims=True), a.maximum(0, rebroadcast=True), np.array(a)]
    views = [a.array, np.asarray(a), a[:]]
    a += 1
    for result in results:
        np.testing.assert_array_equal(np.asarray(result), MEMORY[:1])
    for view in views:
        np.testing.assert_array_equal(view, MEMORY[:1] + 1)
