"""vkern.fft against scipy.fft."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.fft
import scipy.signal

import vkern as vk
from conftest import ROOT
from lacks import by_default, where_possible
from support import sql
from transforms import assert_close, data

pytestmark = pytest.mark.arrays

FOURIER = [f"{i}{h}fft{n}" for i in ("", "i") for h in ("", "r", "h") for n in ("", "2", "n")]
TRIGONOMETRIC = [f"{i}{k}{n}" for i in ("", "i") for k in ("dct", "dst") for n in ("", "n")]


def assert_same(actual, name, x, *args, **kwargs):
    function = getattr(scipy.fft, name)
    assert actual.dtype == by_default(function(x, *args, **kwargs).dtype)
    assert_close(actual, function(np.asarray(x) * np.longdouble(1), *args, **kwargs))


def agrees(name, x, *args, **kwargs):
    result = getattr(vk.fft, name)(x, *args, **kwargs)
    assert isinstance(result, vk.Array)
    assert_same(np.asarray(result), name, x, *args, **kwargs)


@pytest.mark.parametrize("name", FOURIER + TRIGONOMETRIC)
def test_each_function_is_scipys(rng, name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (vk.fft, scipy.fft))
    assert [(p.name, p.default) for p in ours.values()][: len(theirs)] == [
        (p.name, p.default) for p in theirs.values()
    ]
    assert pickle.loads(pickle.dumps(getattr(vk.fft, name))) is getattr(vk.fft, name)
    is_half = name.startswith(("irfft", "hfft"))
    is_complex = is_half or name.startswith(("fft", "ifft"))
    x = data(rng, (4, 4, 3 if is_half else 4), np.complex64 if is_complex else np.float32)
    for norm in (None, "ortho", "forward"):
        agrees(name, x, norm=norm)


def test_lengths_and_axes_are_read_as_scipy_reads_them(rng):
    x = data(rng, (4, 3, 4), np.complex64)
    agrees("fft", x, 4, 1)
    agrees("fftn", x, (4, -1))
    agrees("ifftn", x, 4, 1)
    agrees("irfftn", x, (4, -1), (2, 0))
    agrees("dctn", x.real, np.int64(3), axes=[0], orthogonalize=True)
    agrees("fft", [1, 2, 3, 4])
    agrees("rfft", np.array([1, 2, 3, 250], np.uint8))
    agrees("rfft", [np.uint8([1, 2, 3, 250])] * 3)
    agrees("irfftn", x[:, :, :1], axes=(0, 2))
    unscaled = vk.fft.ifft(x, norm="none")
    assert_same(np.asarray(unscaled), "ifft", x, norm="forward")


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("fft", {"n": 0}, ValueError, "n is 0"),
        ("fft", {"n": -1}, ValueError, "n is -1"),
        ("fft", {"n": 2.0}, TypeError, "integer"),
        ("fft", {"n": 2**70}, vk.LimitError, r"2\^28"),
        ("fft", {"axis": 2}, IndexError, "out of bounds"),
        ("fft", {"norm": 1}, ValueError, "norm is 1"),
        ("fft", {"plan": 1}, NotImplementedError, "plan must be None"),
        ("fft", {"out": np.zeros((2, 4))}, TypeError, "vkern.Array"),
        ("fftn", {"axes": (0, 0)}, ValueError, "repeated"),
        ("fftn", {"s": (1, 2, 3)}, ValueError, "3 lengths"),
        ("fftn", {"s": (2,), "axes": (0, 1)}, ValueError, "axes names 2"),
        ("fftn", {"s": (2, -2)}, ValueError, "at least 1"),
        ("rfft", {}, TypeError, "must be real"),
        ("dct", {"type": 5}, ValueError, "type is 5"),
    ],
)
def test_bad_arguments(name, options, error, message):
    with pytest.raises(error, match=message):
        getattr(vk.fft, name)(vk.empty((2, 4), dtype=vk.complex64), **options)


def test_out_in_place_and_of_another_type(rng):
    x = data(rng, (4, 4), np.complex64)
    array = vk.asarray(x)
    doubled = array * 2
    assert vk.fft.fft2(array, out=array) is array
    assert_same(np.asarray(array), "fft2", x)
    assert_same(np.asarray(vk.fft.fft2(doubled)), "fft2", 2 * x)
    with where_possible(vk.complex128):
        wide = vk.fft.fft2(x, out=vk.empty((4, 4), dtype=vk.complex128))
        np.testing.assert_array_equal(wide, array)
        odd = vk.fft.irfft2(x[:, :2], out=vk.empty((4, 3), dtype=vk.float64))
        assert_same(np.float32(odd), "irfft2", x[:, :2], (4, 3))
        assert vk.fft.describe(vk.fft.fft2, x, out=wide).problem == "fft c64 4x4 ndim=2"
    with pytest.raises(TypeError, match="cannot cast"):
        vk.fft.fft2(x, out=vk.empty((4, 4), dtype=vk.float32))
    spectrum = vk.empty((4, 3), dtype=vk.complex64)
    real = vk.fft.real_view(spectrum, 4)
    real[...] = x.real
    assert "in place" in str(vk.fft.describe(vk.fft.rfft2, real, out=spectrum))
    assert_same(np.asarray(vk.fft.rfft2(real, out=spectrum)), "rfft2", x.real)


def test_helpers(rng):
    rtol = 4 * np.finfo(by_default(float)).eps
    for n in (1, 6, 7):
        np.testing.assert_allclose(vk.fft.fftfreq(n, 0.3), scipy.fft.fftfreq(n, 0.3), rtol=rtol)
        np.testing.assert_allclose(vk.fft.rfftfreq(n, d=2), scipy.fft.rfftfreq(n, 2), rtol=rtol)
    assert vk.fft.fftfreq(4, dtype=vk.float32).dtype == vk.float32
    x = rng.random((3, 4))
    np.testing.assert_array_equal(vk.fft.fftshift(x, 0), scipy.fft.fftshift(x, 0))
    np.testing.assert_array_equal(vk.fft.ifftshift(x), scipy.fft.ifftshift(x))
    fast = [n for n in range(1, 400) if 210**9 % n == 0]
    for n in range(2, 380):
        assert vk.fft.next_fast_len(n) == min(m for m in fast if m >= n)
        assert vk.fft.next_fast_len(n, True) == min(m for m in fast if m >= n and m % 2 == 0)
        assert vk.fft.prev_fast_len(n, True) == max(m for m in fast if m <= n and m % 2 == 0)
    with pytest.raises(ValueError, match="target is -1"):
        vk.fft.next_fast_len(-1)
    product = vk.fft.fftconvolve(np.float32([1, 2, 3]), np.float32([4, 5]))
    np.testing.assert_allclose(product, [4, 13, 22, 15], rtol=1e-6)
    assert (vk.fft.fftconvolve(2.0, 3.0).item(), vk.fft.fftconvolve([], [1.0]).shape) == (6, (0,))


def test_it_is_a_backend_of_scipy(rng):
    x = data(rng, (4, 4), np.float32)
    before = vk.fft.cache_info()
    with scipy.fft.set_backend(vk.fft, only=True):
        on_host, on_device = scipy.fft.rfft2(x=x, workers=2), scipy.fft.dct(vk.asarray(x), 2)
        convolved = scipy.signal.fftconvolve(x[:3, :3], x[:2, :2])
    after = vk.fft.cache_info()
    assert after.hits + after.misses == before.hits + before.misses + 5
    assert (type(on_host), type(on_device)) == (np.ndarray, vk.Array)
    assert_same(on_host, "rfft2", x)
    np.testing.assert_allclose(convolved, scipy.signal.convolve2d(x[:3, :3], x[:2, :2]), atol=1e-6)
    with scipy.fft.set_backend(vk.fft):
        assert scipy.fft.fft(np.longdouble(x)).dtype == np.clongdouble
        assert scipy.fft.fft(np.ones((1,) * 9)).ndim == 9
        left_to_scipy = scipy.fft.fht(a=x, dln=1, mu=0)
    np.testing.assert_allclose(left_to_scipy, scipy.fft.fht(x, 1, 0), atol=1e-5)


def test_describing_and_the_cache():
    vk.fft.clear_cache()
    plan = vk.fft.describe(vk.fft.fft, vk.empty((3, 17), dtype=vk.complex64))
    assert plan.problem == "fft c64 3x17 ndim=1"
    assert "Rader's convolution of 16" in str(plan)
    limits = vk.fft.cache_info()
    assert (limits.plans, limits.table_bytes >= plan.table_bytes > 0) == (1, True)
    vk.fft.limit_cache(plans=0)
    assert vk.fft.cache_info()[:4] == (0, 0, limits.table_bytes, limits.table_limit_bytes)
    vk.fft.limit_cache(plans=limits.plan_limit)
    with pytest.raises(TypeError, match="not one of the transforms"):
        vk.fft.describe(vk.fft.next_fast_len, 5)


@pytest.mark.slow
def test_tuning_is_remembered_by_the_next_process(python, tmp_path):
    script = """
        import numpy as np, vkern as vk
        x = np.arange(1024 * 4, dtype=np.complex64).reshape(1024, 4)
        np.testing.assert_allclose(vk.fft.fft(x, tune={}), np.fft.fft(x), atol=1e-2)
        print(vk.fft.describe(vk.fft.ifft, x))
    """
    database, counts = tmp_path / "profiles.db", []
    for tune in (True, True, False):
        assert "variant (user)" in python(script.format(tune), VKERN_DB=str(database)).stdout
        counts.append(sql(database, "SELECT count(*) FROM measurements")[0][0])
    assert counts[0] == counts[2] > 1
    assert sql(database, "SELECT problem FROM winners") == [("fft c64 1024x4 ndim=1",)]


def test_the_butterflies_are_what_their_script_writes():
    written = subprocess.check_output(
        [sys.executable, ROOT / "scripts/write-butterflies"], text=True
    )
    assert written == (ROOT / "shaders/include/fft/butterflies.glsl").read_text()
