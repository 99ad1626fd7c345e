"""Fourier transforms, least squares and the other functions that are written over NumPy's own."""

import numpy as np
import pytest
from conftest import assert_same, check, kernels, refusal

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


def factorise(a, complete):
    side = min(a.shape)
    eigen = np.linalg.eigh(a[:side, :side])
    if complete:
        return np.linalg.qr(a, "complete"), np.linalg.svd(a), eigen
    return np.linalg.qr(a), np.linalg.svd(a, False), eigen


def awkward_matrices(shape):
    a = rng.normal(size=shape)
    graded = 10.0 ** -np.linspace(0, 200, shape[1])
    yield from (a, a * 1e-300, a * 1e300, a * graded, a * graded[::-1], a * (a > 1.5), a * 0)
    yield from (np.ones(shape), np.eye(*shape), np.eye(*shape, 1), a[:, :2] @ a[:2], np.triu(a))


@pytest.mark.parametrize("complete", [False, True])
@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (4, 9), (7, 5), (30, 11), (90, 70), (61, 170)])
def test_factors_are_orthogonal_and_multiply_back(shape, complete):
    def assert_near(got, want):
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-12 * np.abs(want).max())

    for a in awkward_matrices(shape):
        (q, r), (u, s, vt), (w, v) = kernels(factorise)["optimised"](a, complete)
        expected, side = factorise(a, complete), len(s)
        for factor in (q, u, vt.T, v):
            assert_near(factor.T @ factor, np.eye(factor.shape[1]))
        assert [x.shape for x in (q, r, u, s, vt)] == [x.shape for x in sum(expected[:2], ())]
        lower = np.tril(a[:side, :side])
        assert_near(q @ np.triu(r), a)
        assert_near(u[:, :side] * s @ vt[:side], a)
        assert_near(v * w @ v.T, lower + np.tril(lower, -1).T)
        assert_near(s, expected[1][1])
        assert_near(w, expected[2][0])


def test_small_factors_mostly_have_the_signs_of_numpy():
    shapes = [(2, 2), (3, 3), (5, 4), (9, 3), (12, 12)] * 20
    agreements = np.zeros(3)
    for a in (rng.normal(size=shape) for shape in shapes):
        pairs = zip(kernels(factorise)["optimised"](a, False), factorise(a, False))
        agreements += [all(map(np.allclose, got, want)) for got, want in pairs]
    assert agreements[0] == len(shapes) and agreements.min() >= 0.9 * len(shapes)


@pytest.mark.parametrize("flaw", [np.nan, np.inf])
def test_factors_of_what_is_not_finite(flaw):
    a = rng.normal(size=(4, 4))
    a[2, 1] = flaw
    for kernel in (lambda a: np.linalg.svd(a), lambda a: np.linalg.eigvalsh(a)):
        with pytest.raises(np.linalg.LinAlgError):
            looplift.jit(kernel)(a)
    assert not np.tril(looplift.jit(lambda a: np.linalg.qr(a, "r"))(a), -1).any()


def test_long_arrays_give_the_same_bits_on_any_number_of_threads():
    def kernel(x, m):
        sums = x.sum(), x @ x, np.linalg.norm(m), x.max(), (x > 0).sum()
        orders = np.sort(x), np.argsort(x, kind="stable"), np.sort(m), np.median(x)
        spectra = np.fft.rfft(m), np.fft.ifft(m), np.abs(np.linalg.eigh(m)[1]), m @ m.T
        return sums, orders, spectra

    x, m = rng.normal(size=200_003).round(4), rng.normal(size=(260, 260))
    alone, together = (looplift.Kernel(kernel, _threads=count)(x, m) for count in (1, 3))
    assert_same(alone, kernel(x, m), atol=1e-10)
    assert_same(together, alone, rtol=0)


@pytest.mark.parametrize("size", [40, 1000, 70_000])
def test_partitions_put_every_item_on_its_side(size):
    def kernel(x, places):
        return np.partition(x, places), np.argpartition(x, places)

    noise = rng.normal(size=size)
    close = np.append(1 + noise[2:] * 1e-14, [-1e300, np.nan])
    for x in (noise, noise.round(), close, np.sort(noise)[::-1]):
        for places in (rng.integers(0, size, count) for count in (1, 3, 30)):
            (items, order), rising = kernels(kernel)["optimised"](x, places), np.sort(x)
            assert_same(np.sort(order), np.arange(size))
            for parted in (items, x[order]):
                parts = np.split(parted, np.unique([places, places + 1]))
                assert_same(np.concatenate([np.sort(part) for part in parts]), rising, rtol=0)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32])
def test_short_integers_divide_exactly(dtype):
    def kernel(x, divisor):
        return x // divisor

    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    ends = np.clip([low, low + 1, -1, 0, 1, 2, 3, high - 1, high], low, high)
    x = np.append(ends, rng.integers(low, high, 3000)).astype(dtype)
    for divisor in x[:100]:
        check(kernel, np.concatenate((x, x * divisor, x * divisor - 1)), divisor)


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


def test_bytes_divide_exactly_by_constants():
    def kernel(x):
        return x // 1, x // 2, x // 3, x // 7, x // 100, x // 127, x // 129, x // 254, x // 255

    check(kernel, np.arange(256, dtype=np.uint8))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32])
def test_floats_out_of_range_are_cast_alike_in_every_lane(dtype):
    def kernel(x):
        return x.astype(dtype), x.astype(np.float32).astype(dtype)

    ends = [np.nan, np.inf, 0.75, 127.5, 128, 256, 32767.5, 32768, 65536, 2.0**31, 2.0**40]
    x = rng.permutation(np.outer([1, -1] * 5, ends).ravel())
    expected = np.clip(np.nan_to_num(x), -(2**31), 2**31 - 1).astype(np.int32).astype(dtype)
    for build in kernels(kernel).values():
        assert_same(build(x), (expected, expected))
