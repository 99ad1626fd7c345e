"""Products, factorisations and least squares, on matrices that are large or awkward."""

import numpy as np
import pytest
from conftest import assert_same, check, kernels, refusal

import looplift

rng = np.random.default_rng(0)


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


@pytest.mark.parametrize("size", [1, 2, 6])
def test_eigenvalues_and_rank(size):
    def kernel(a):
        return np.linalg.eigvalsh(a), np.linalg.matrix_rank(a), np.linalg.matrix_rank(a, 1.0)

    check(kernel, rng.normal(size=(size, size)), atol=1e-13)
    check(kernel, np.ones((size, size)) * 3, atol=1e-13)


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


def hard_spectra(size):
    """Symmetric matrices whose eigenvalues cluster, repeat or differ by many orders."""

    def three_diagonals(d, e):
        return np.diag(d) + np.diag(e, 1) + np.diag(e, -1)

    steps, ones, glue = np.arange(size), np.ones(size - 1), np.arange(1, size) % 21 == 0
    yield three_diagonals(2.0 + 0 * steps, -ones)
    yield three_diagonals(np.abs(steps - size // 2), ones)
    yield three_diagonals(0 * steps, np.sqrt(steps[1:] * (size - steps[1:])))
    for weak in (1e-4, 1e-9, 1e-14):
        yield three_diagonals(np.abs(steps % 21 - 10), np.where(glue, weak, 1))
        yield three_diagonals(1.0 + 0 * steps, weak * rng.normal(size=size - 1))
    graded = 10.0 ** -np.linspace(0, 130, size)
    yield from (three_diagonals(d, d[1:] / 3) for d in (graded, graded[::-1]))
    q = np.linalg.qr(rng.normal(size=(size, size)))[0]
    for values in (steps % 3, 1 + 1e-15 * steps, 1 + 1e-12 * steps, graded**0.1):
        yield q * values @ q.T


@pytest.mark.parametrize("size", [33, 64, 210])
def test_eigenvectors_of_hard_spectra(size):
    kernel = looplift.jit(lambda a: np.linalg.eigh(a))
    for a in hard_spectra(size):
        (w, v), expected = kernel(a), np.linalg.eigvalsh(a)
        slack = 3e-14 * np.abs(expected).max()
        assert np.abs(v.T @ v - np.eye(size)).max() < 3e-14
        assert np.abs(a @ v - v * w).max() < slack and np.abs(w - expected).max() < slack


def test_separate_blocks_keep_their_own_accuracy():
    a = np.zeros((100, 100))
    a[:70, :70], a[70:, 70:] = 1e-30 * rng.normal(size=(70, 70)), rng.normal(size=(30, 30))
    got = looplift.jit(lambda a: np.linalg.eigh(a))(a)[0]
    np.testing.assert_allclose(got, np.linalg.eigvalsh(a), rtol=1e-9)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_long_complex_products(dtype):
    def kernel(x, y, m):
        dots = x @ y, np.vdot(x, y), x[::3] @ y[::-3], np.vdot(x, x)
        row, column = x[: m.shape[1]], y[: len(m)]
        sums = np.vecdot(m, row), np.vecdot(m, m, axis=0), m.sum(axis=0), m[:, ::2].sum(axis=0)
        return dots, sums, m @ row, column @ m, row @ m.T, m.T @ column

    # Sums of small whole numbers are exact in any order.
    compiled = looplift.jit(kernel)
    for size, shape in [(0, (0, 0)), (7, (2, 3)), (70, (13, 37)), (300_003, (530, 701))]:
        x, y, m = (
            (rng.integers(-3, 4, extents) + 1j * rng.integers(-3, 4, extents)).astype(dtype)
            for extents in (size, size, shape)
        )
        assert_same(compiled(x, y, m), kernel(x, y, m), rtol=0)
