"""Fourier transforms, least squares and the other functions that are written over NumPy's own."""

import numpy as np
import pytest
from conftest import check, refusal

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


def least_squares(a, b):
    return np.linalg.lstsq(a, b)


def inverse(a):
    return np.linalg.pinv(a, 1e-12), np.linalg.svdvals(a)


@pytest.mark.parametrize(
    "shape", [(7, 3, 3), (3, 7, 3), (5, 5, 5), (6, 4, 2), (3, 2, 0), (1, 1, 1)]
)
@pytest.mark.parametrize("scale", [1.0, 1e-200])
def test_least_squares_of_any_shape_and_rank(shape, scale):
    rows, columns, rank = shape
    a = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns)) * scale
    check(least_squares, a, rng.normal(size=rows), atol=1e-12 * scale)
    check(inverse, a, atol=1e-12 * scale)


def test_least_squares_with_several_sides_and_wrong_ones():
    a = rng.normal(size=(5, 2))
    check(least_squares, a, rng.normal(size=(5, 3)))
    assert isinstance(check(least_squares, a, np.ones(4)), np.linalg.LinAlgError)
    assert "real numbers" in refusal(least_squares, a * 1j, np.ones(5))


def test_polyfit():
    def kernel(x, y, degree):
        return np.polyfit(x, y, degree, w=y + 1)

    for degree in (-1, 0, 3):
        check(kernel, np.arange(12), rng.random(12), degree)


def test_block_and_geomspace():
    def kernel(a, v, count):
        grid = np.block([[a, a[:, :1]], [v, 1]])
        return grid, np.block([v, 2, v]), np.geomspace(-1, -50, count), np.geomspace(2, 9, 3, False)

    for count in (0, 1, 4):
        check(kernel, rng.random((2, 3)), np.arange(3), count)


@pytest.mark.parametrize("size", [1, 2, 6])
def test_eigenvalues_and_rank(size):
    def kernel(a):
        return np.linalg.eigvalsh(a), np.linalg.matrix_rank(a), np.linalg.matrix_rank(a, 1.0)

    check(kernel, rng.normal(size=(size, size)), atol=1e-13)
    check(kernel, np.ones((size, size)) * 3, atol=1e-13)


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
