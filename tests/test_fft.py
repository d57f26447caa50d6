"""What transforms compute, through the C interface."""

import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st

from binding import produce
from lacks import by_default, has_f64
from support import Placed, placements, refused
from transforms import (
    KINDS,
    NAMES,
    NORMS,
    assert_close,
    check,
    check_lines,
    convolve,
    data,
    exact,
    fft,
    input_for,
    real_view,
)

# One of each way through the shaders: the others differ only in their scale or their sign.
WAYS = [*KINDS, "irfft"]


@pytest.mark.arrays
@pytest.mark.parametrize("name", NAMES)
def test_each_kind_and_norm_at_an_even_and_an_odd_length(gpu, rng, thinned, name):
    for length in thinned([12, 1, 2, 3, 4, 5, 9, 6, 7, 8, 10, 11], 6):
        for norm in NORMS * (length > 1 or not name.endswith("dct1")):
            check_lines(gpu, rng, name, length, norm=norm)
    for orthogonalize in (False, True) * (not name.endswith("fft")):
        check_lines(gpu, rng, name, 12, norm=NORMS[not orthogonalize], orthogonalize=orthogonalize)


@pytest.mark.slow
@pytest.mark.parametrize("name", WAYS)
def test_each_algorithm_under_each_kind(gpu, rng, thinned, name):
    """Rader, Bluestein, several passes, and Bluestein in several, for each parity of the period."""
    shift = {"dct1": 1, "dst1": -1}.get(name, 0)
    lengths = [17, 34, 47, 94, 30375, 57600, 20011, 40022]
    reals = [np.float32, np.float64] if has_f64() else [np.float32]
    cases = [(length + shift, real) for real in reals for length in lengths]
    for length, real in thinned(cases, 9, 5 * WAYS.index(name)):
        check_lines(gpu, rng, name, length, real, lines=2)


@pytest.mark.slow
def test_one_long_line_in_residues(gpu, rng, thinned):
    cases = [("dct1", 32769), ("irfft", 30375), ("dct4", 7**6), ("dst1", 32767), ("rfft", 30375)]
    cases += [("dct2", 5**7), ("dst3", 5**7), ("dct1", 3**10 + 1), ("dst4", 13**5)]
    for name, length in thinned(cases, 4):
        check_lines(gpu, rng, name, length, lines=1)


@pytest.mark.slow
def test_views_of_any_layout(gpu, thinned):
    @settings(max_examples=len(thinned(range(150), 15)))
    @given(st.data(), st.lists(st.sampled_from([1, 2, 3, 4, 6, 17]), min_size=1, max_size=4))
    def holds(choices, shape):
        order = choices.draw(st.permutations(range(len(shape))))
        axes = order[: choices.draw(st.integers(1, len(shape)))]
        name = choices.draw(st.sampled_from(["fft", "ifft", "rfft", "irfft", "hfft", "idst2"]))
        x = input_for(np.random.default_rng(1), name, shape, half=axes[-1])
        sides = [choices.draw(placements(len(shape))) for _ in range(2)]
        check(gpu, x, name, *sides, axes=axes, s=[shape[axis] for axis in axes])

    holds()


@pytest.mark.slow
def test_long_columns_and_fortran_order(gpu, rng, thinned):
    fortran = {"order": [2, 1, 0]}
    cases = [
        ("fft", (2, 9000, 5), [1], None, None),
        ("irfft", (18000, 2, 3), [2, 0], None, fortran),
        ("dct3", (9001, 3, 2), [0], None, None),
        ("rfft", (6, 4, 3), [1, 0], fortran, fortran),
        ("irfft", (9000, 2, 6), [0, 2], None, None),
        ("ifft", (2, 3, 20000), [2], fortran, None),
    ]
    for name, shape, axes, source, target in thinned(cases, 3):
        x = input_for(rng, name, shape, half=axes[-1])
        check(gpu, x, name, source, target, axes=axes, s=[shape[axis] for axis in axes])


@pytest.mark.arrays
def test_eight_axes_of_which_none_merge(gpu, rng):
    x = data(rng, (2, 2, 3, 2, 2, 2, 3, 2), np.complex64)
    check(gpu, x, source={"pad": 1}, target={"pad": 1}, axes=[2, 5])


@pytest.mark.arrays
@pytest.mark.parametrize("name", ["fft", "ifft", "dct2", "idst4"])
def test_in_place(gpu, rng, name):
    x = input_for(rng, name, (12, 12))
    placed = Placed(gpu, x.shape, x.dtype, pad=2)
    fft(placed.holding(x), name, out=placed.view)
    assert_close(placed.result(), exact(x, name))


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(256, 243), (256, 135), (2, 36000)])
def test_real_and_back_leave_their_input_or_work_in_place(gpu, rng, shape):
    x = data(rng, shape, np.float32)
    check(gpu, x, "rfft")
    check(gpu, exact(x, "rfft").astype(np.complex64), "irfft", s=shape)
    spectrum = Placed(gpu, (shape[0], shape[1] // 2 + 1), np.complex64)
    real = real_view(spectrum.view, shape[1])
    real.write(x)
    fft(real, "rfft", out=spectrum.view)
    assert_close(spectrum.result(), exact(x, "rfft"))
    fft(spectrum.view, "irfft", out=real)  # The output tells whether the length is odd.
    spectrum.result()
    assert_close(real.read(), x)


@pytest.mark.arrays
def test_twiddles_keep_a_round_trip_of_25_cubed_accurate(gpu, rng):
    x = data(rng, (25, 25, 25), np.complex64)
    assert_close(fft(fft(gpu.array(x)), "ifft").read(), x)


@pytest.mark.arrays
def test_an_output_that_overlaps_the_input_or_is_its_transpose(gpu, rng):
    x = data(rng, (13, 12), np.complex64)
    both = gpu.array(x)
    assert_close(fft(both.slice(0, 0, 12), out=both.slice(0, 1, 12)).read(), exact(x[:12]))
    square = gpu.array(x[:12])
    assert_close(fft(square, out=square.transpose()).read(), exact(x[:12]))


@pytest.mark.arrays
def test_inputs_are_cut_padded_and_converted(gpu, rng):
    for name in ("fft", "rfft", "irfft", "dct2"):
        check(gpu, input_for(rng, name, (5, 14)), name, s=[9, 12])
    reals = data(rng, (3, 12), np.float32)
    check(gpu, reals, axes=[1])
    check(gpu, data(rng, (3, 12), np.complex64), "dct2", axes=[1])
    repeated = gpu.array(reals[0]).broadcast((3, 12))
    assert_close(fft(repeated, "dct2", [1]).read(), exact(np.tile(reals[0], (3, 1)), "dct2", [1]))
    for dtype, result in ((np.int32, by_default(np.complex128)), (np.float16, np.complex64)):
        x = (reals * 100).astype(dtype)
        spectrum = fft(gpu.array(x), axes=[1]).read()
        assert spectrum.dtype == result
        assert_close(spectrum, exact(x, axes=[1]))


def test_nothing_to_transform(gpu, rng):
    assert fft(gpu.empty((0, 12), np.float32), "rfft", [1]).shape == (0, 7)
    assert not fft(gpu.empty((3, 0), np.complex64), axes=[1], s=[12]).read().any()
    x = data(rng, (3, 1), np.complex64)
    for axes in ([], [1]):
        np.testing.assert_array_equal(fft(gpu.array(x), axes=axes).read(), x)


def test_a_nan_spoils_only_its_own_line(gpu, rng):
    for name, length in (("fft", 12), ("rfft", 9)):
        x = input_for(rng, name, (3, length))
        x[1, 4] = np.nan
        spectrum = fft(gpu.array(x), name, [1]).read()
        assert np.isnan(spectrum[1]).all()
        assert_close(spectrum[::2], exact(x[::2], name, [1]))


def test_refusals_name_the_cause_and_leave_the_output(gpu):
    x, out = gpu.poisoned((4, 6), np.complex64), gpu.array(np.ones((4, 6), np.complex64))
    for status, message, options in (
        ("ARGUMENT", "kind 11 is not", {"kind": 11}),
        ("SHAPE", "axis 1 is named twice", {"axes": [1, -1]}),
        ("SHAPE", "axis 2", {"axes": [2]}),
        ("SHAPE", "axis_count is 3", {"axis_count": 3}),
        ("SHAPE", "along axis 0, a transform needs a length of at least 1", {"s": [0, 6]}),
        ("SHAPE", "type 1 needs a length of at least 2", {"name": "dct1", "s": [4, 1]}),
        ("SHAPE", r"out has shape \(4, 6\), and the result has shape \(4, 7\)", {"s": [4, 7]}),
        ("SHAPE", "needs at least one axis", {"name": "irfft", "axes": []}),
        ("DTYPE", "must be real, and is c64", {"name": "rfft"}),
        ("DTYPE", "the result has type f32", {"name": "irfft"}),
        ("LIMIT", r"limit of 2\^28", {"s": [1, 2**28 + 1]}),
        ("LIMIT", "8 GiB", {"s": [2**16, 2**16]}),
    ):
        with refused(status, f"vkern_fft: .*{message}"):
            fft(x, out=out, **options)
    assert (out.read() == 1).all()
    for status, message, spectrum, length in (
        ("SHAPE", "12 does not go with a half spectrum of 6", x, 12),
        ("ARGUMENT", "contiguous along axis 1", x.transpose(), 6),
        ("DTYPE", "must be complex", x.part("real"), 10),
    ):
        with refused(status, message):
            real_view(spectrum, length)


@pytest.mark.arrays
def test_shifts(vk, gpu):
    x = np.arange(4 * 5 * 1 * 3, dtype=np.int32).reshape(4, 5, 1, 3)
    for name in ("fftshift", "ifftshift"):
        array, expected = gpu.array(x), getattr(np.fft, name)
        np.testing.assert_array_equal(produce(name, array, -1, None).read(), expected(x))
        axes, _ = vk.counted(vk.c.c_int, [-3])
        np.testing.assert_array_equal(
            produce(name, array, 1, axes, out=array).read(), expected(x, 1)
        )
    with refused("ARGUMENT", "axes is NULL"):
        produce("fftshift", array, 1, None)


@pytest.mark.slow
def test_convolution(gpu, rng, thinned):
    cases = [((2, 9), (1, 4), np.float32, [1]), ((9, 1), (4, 3), np.float32, None)]
    cases += [((3, 4), (4, 5), np.complex64, None), ((300,), (77,), by_default(float), None)]
    for a_shape, b_shape, dtype, axes in thinned(cases, 2):
        a, b = data(rng, a_shape, dtype), data(rng, b_shape, np.float32)
        for mode in ("full", "same", "valid"):
            expected = scipy.signal.fftconvolve(a * np.longdouble(1), np.longdouble(b), mode, axes)
            actual = convolve(gpu.array(a), gpu.array(b), mode, axes).read()
            assert actual.dtype == dtype
            np.testing.assert_allclose(actual, expected, atol=200 * np.finfo(dtype).eps, rtol=0)
    a, b = data(rng, 9, np.float32), data(rng, 4, np.float32)
    expected = sum(np.roll(np.float64(a), shift) * b[shift] for shift in range(4))
    assert_close(convolve(gpu.array(a), gpu.array(b), "circular").read(), expected)


def test_convolutions_that_are_refused(gpu):
    a = gpu.empty((3, 5))
    for message, b_shape, options in (
        ("must have as many", (5,), {}),
        ("one must be as long as the other", (4, 4), {"mode": "valid"}),
        ("a must be as long as b", (3, 6), {"mode": "circular"}),
        ("do not broadcast", (2, 5), {"axes": [1]}),
        ("axis 0 is empty", (0, 5), {}),
        ("out has shape", (2, 2), {"out": a}),
    ):
        with refused("SHAPE", message):
            convolve(a, gpu.empty(b_shape), **options)
    with refused("ARGUMENT", "mode 4"):
        convolve(a, a, 4)
