"""Gradients through complex numbers and transforms, against finite differences."""

import numpy as np
import pytest

import vkern as vk
from vkern import fft, nn

from .networks import assert_gradients

pytestmark = pytest.mark.arrays

MASK = np.eye(3, 4, dtype=bool)


def parts(z):
    return vk.stack([vk.real(z), vk.imag(z)]) if z.dtype.kind == "c" else z


def overwritten(z, w):
    y = z * z
    y[1:] = w[:2]
    y.imag[0] = w.real[2]
    return y


# Each takes two complex arrays of the shape (3, 4).
FUNCTIONS = {
    "arithmetic": lambda z, w: (z + w) * (z - 2j * w) / -w + vk.square(z) + vk.reciprocal(w),
    "pow": lambda z, w: z**w + w**2 + 2**z,
    "functions": lambda z, w: vk.exp(z) + vk.log(w) * vk.sqrt(z),
    "polar": lambda z, w: abs(z) * vk.sign(w) + vk.angle(z * w),
    "parts": lambda z, w: z.conj() * w.real + (z * w).imag,
    "where": lambda z, w: vk.where(MASK, z, w.real) * z.astype(vk.complex128),
    "reductions": lambda z, w: (z * w).sum(0) * z.mean() + abs(w).max() + (z * z).cumsum(1)[1],
    "matmul": lambda z, w: z @ w.T @ z[:, 0],
    "tensordot": lambda z, w: vk.tensordot(z, w, ([0], [0])),
    "moves": lambda z, w: vk.concat([vk.roll(z, 1, 1)[[2, 0, 2]], w.real, nn.pad(w, 1)[:3, :4]]),
    "masks": lambda z, w: (z * w)[MASK],
    "writes": overwritten,
    "fft": lambda z, w: fft.ifft2(fft.fft2(z) * fft.fftshift(w)),
    "other lengths": lambda z, w: fft.fftn(z * w, (2, 7), (0, 1), norm="ortho"),
    "irfft, even": lambda z, w: fft.irfft2(z * w, (3, 6)),
    "irfft, odd and cut": lambda z, w: fft.irfft2(z * w, (4, 5), norm="forward"),
    "hfft": lambda z, w: fft.hfft(z * w, 8, axis=0),
    "complex dct": lambda z, w: fft.dct(z * w),
    "fftconvolve": fft.fftconvolve,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_through_complex_numbers(rng, name):
    def of_reals(a, b, c, d):
        return parts(FUNCTIONS[name](vk.make_complex(a, b), c + 1j * d))

    assert_gradients(of_reals, *(rng.uniform(0.2, 1.5, (3, 4)) for _ in range(4)), most=4)


REAL_TRANSFORMS = {
    "rfft, even": fft.rfft2,
    "rfft, odd and padded": lambda x: fft.rfftn(x, (5, 7), (1, 0)),
    "ihfft": lambda x: fft.ihfft(x, axis=0),
    "fft of reals": fft.ifft,
    **{
        f"{kind.__name__} {number} {norm}": lambda x, k=kind, n=number, s=norm: k(x, n, norm=s)
        for kind in (fft.dctn, fft.idstn)
        for number in (1, 2, 3, 4)
        for norm in (None, "ortho")
    },
}


@pytest.mark.parametrize("name", REAL_TRANSFORMS)
def test_through_a_transform_of_reals(rng, name):
    assert_gradients(lambda x: parts(REAL_TRANSFORMS[name](x)), rng.uniform(-1, 1, (3, 4)))


def test_the_gradient_by_a_complex_source_has_those_by_its_parts(rng):
    host = (rng.standard_normal((2, 5, 6)).T @ [1, 1j]).astype(np.complex64)
    z = vk.asarray(host)
    with nn.Tape() as tape:
        tape.watch(z)
        loss = vk.sum(abs(fft.fft2(z, norm="ortho")) ** 2) + 3 * vk.sum(z.imag)
    np.testing.assert_allclose(tape.gradient(loss, z), 2 * host + 3j, atol=1e-5)
