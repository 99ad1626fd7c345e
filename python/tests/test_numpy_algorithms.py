"""Fourier transforms, and the other functions that are written over NumPy's own."""

import numpy as np
import pytest
from conftest import check, refusal

import looplift

rng = np.random.default_rng(0)


def forward(x, n):
    return np.fft.fft(x, n), np.fft.rfft(x, n, axis=0, norm="ortho")


def backward(z, n):
    return np.fft.ifft(z, n, 0), np.fft.irfft(z, n, norm="forward")


@pytest.mark.parametrize("n", [None, 0, 1, 2, 3, 8, 12, 17, 64])
def test_fourier_transforms_of_any_length(n):
    x = rng.normal(size=(6, 16))
    check(forward, x, n, atol=1e-12)
    check(backward, x + 1j * x[::-1], n, atol=1e-12)


def test_fourier_transforms_keep_single_precision():
    def kernel(x):
        return np.fft.irfft(np.fft.rfft(x) * 2)

    check(kernel, rng.random(10, np.float32), atol=1e-5)


def test_transforms_of_images_and_their_frequencies():
    def kernel(image):
        spectrum = np.fft.fftshift(np.fft.fft2(image))
        n = len(image)
        back = np.fft.ifft2(np.fft.ifftshift(spectrum, (0, 1)))
        return spectrum, back, np.fft.fftfreq(n), np.fft.fftfreq(n + 1, 0.1), np.fft.rfftfreq(n)

    check(kernel, rng.integers(0, 9, (5, 4)), atol=1e-12)


def test_block_and_geomspace():
    def kernel(a, v, count):
        grid = np.block([[a, a[:, :1]], [v, 1]])
        return grid, np.block([v, 2, v]), np.geomspace(-1, -50, count), np.geomspace(2, 9, 3, False)

    for count in (0, 1, 4):
        check(kernel, rng.random((2, 3)), np.arange(3), count)


def test_periodic_values():
    def kernel(angles, knots, period):
        between = np.interp(angles[0], knots, knots**2, period=period)
        return np.unwrap(angles), np.unwrap(angles, 4.0, 0), between

    for period in (0.0, 5.0, -2.5):
        check(kernel, rng.normal(size=(4, 9)) * 6, rng.normal(size=5) * 4, period)


def test_histogram2d():
    def kernel(x, y):
        return np.histogram2d(x, y, 3), np.histogram2d(x, y, (2, 4), [[0, 1], [0.2, 0.5]], None, x)

    x, y = rng.random((2, 30))
    for sample in ((x, y), (x[:0], y[:0]), (x[:1], y[:1]), (x, y[1:]), (x * np.nan, y)):
        check(kernel, *sample)
    check(kernel, x.astype(np.float32), y.astype(np.float32))


def test_views_that_numpy_protects_cannot_be_written():
    def diagonal(a):
        np.diag(a * 2)[1:] = 0

    def repeated(a):
        spread = np.broadcast_to(a[0], a.shape)
        spread += 1

    for kernel in (diagonal, repeated):
        assert isinstance(check(kernel, np.ones((3, 3))), ValueError)


def test_parts_of_swapped_bytes_are_views():
    def kernel(z):
        return z.imag

    z = (np.arange(4) * (1 + 2j)).astype(">c16")
    parts = looplift.jit(kernel)(z)
    assert np.shares_memory(parts, z) and parts.tolist() == [0, 2, 4, 6]


@np.vectorize
def ramp(x, knee):
    return x - knee if x > knee else 0.0


halved = np.vectorize(lambda x: x / 2, otypes=[np.int16])


def test_functions_that_were_vectorized_outside():
    def kernel(x):
        return ramp(x, x[0]), halved(x)

    check(kernel, rng.normal(size=(3, 4)) * 9)


def test_options_that_are_missing_are_refused():
    assert "equal_nan" in refusal(lambda x: np.unique(x, equal_nan=False), np.ones(2))
    assert "polyint" in refusal(lambda x: np.polyint(x, 2), np.ones(2))
