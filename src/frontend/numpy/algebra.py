"""Least squares, polynomials and further products. Inlined like the prelude."""

import numpy as np
import prelude

# Matrices


def numpy__linalg__matrix_power(a, n):
    power = prelude.matrix_power(a, n)
    return np.asarray(a) if n == 1 else power


def numpy__linalg__multi_dot(arrays):
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    # Starting from the thinner end keeps the partial products small.
    if np.prod(np.shape(arrays[-1])[1:]) < np.prod(np.shape(arrays[0])[:-1]):
        tail = arrays[-1]
        for factor in tuple(arrays[-2::-1]):
            tail = np.dot(factor, tail)
        return tail
    product = arrays[0]
    for factor in tuple(arrays[1:]):
        product = np.dot(product, factor)
    return product


def numpy__matrix_transpose(x, /):
    return np.asarray(x).mT


def numpy__vecdot(x1, x2, /, *, axis=-1):
    return prelude.inner_products(np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1))


def numpy__matvec(x1, x2, /):
    if np.ndim(x1) < 2 or np.ndim(x2) < 1:
        raise ValueError("matvec takes matrices and vectors")
    return (x1 @ np.asarray(x2)[..., None])[..., 0]


def numpy__vecmat(x1, x2, /):
    if np.ndim(x1) < 1 or np.ndim(x2) < 2:
        raise ValueError("vecmat takes vectors and matrices")
    return (conjugated(np.asarray(x1))[..., None, :] @ x2)[..., 0, :]


def conjugated(x):
    return np.conj(x) if np.iscomplexobj(x) else x


# Least squares


def in_doubles(a):
    """`a` in double precision, and the dtype of results that come from it."""
    a = np.asarray(a)
    if np.iscomplexobj(a):
        prelude.refuse("this takes only real numbers", "call NumPy's outside the kernel")
    return a.astype(np.float64), np.float32 if a.dtype == np.float32 else np.float64


def inverse_above(a, rcond):
    """The pseudo-inverse, in which singular values up to `rcond` of the largest count as 0."""
    left, values, right = np.linalg.svd(a, full_matrices=False)
    reciprocals = np.where(values > rcond * values[..., :1], 1 / values, 0.0)
    return right.mT @ (reciprocals[..., None] * left.mT)


def numpy__linalg__pinv(a, rcond=None):
    (a, dtype), rcond = in_doubles(a), 1e-15 if rcond is None else float(rcond)
    if a.ndim == 2:
        tall = len(a) >= a.shape[1]
        q, r = np.linalg.qr(a if tall else a.T)
        if np.diag(r).all():
            inverse = np.linalg.solve(r, q.T)
            # This bounds the condition number. If no singular value is cut off, none is needed.
            if 0 < np.linalg.norm(r) * np.linalg.norm(inverse) * max(rcond, 1e-14) < 1:
                return (inverse if tall else inverse.T).astype(dtype)
    return inverse_above(a, rcond).astype(dtype)


def numpy__linalg__matrix_rank(a, tol=None):
    if np.ndim(a) < 2:
        return int(np.any(a))
    values = np.linalg.svdvals(a)
    if tol is None:
        tol = values[..., :1] * (max(np.shape(a)[-2:]) * np.finfo(values.dtype).eps)
    else:
        tol = np.asarray(tol)[..., None]
    return np.count_nonzero(values > tol, axis=-1)


def numpy__linalg__cond(x, /):
    values = np.linalg.svdvals(x)
    if values.shape[-1] == 0:
        raise np.linalg.LinAlgError("cond is not defined on empty arrays")
    return np.fmin(values[..., 0] / values[..., -1], np.inf)


def numpy__linalg__lstsq(a, b, rcond=None):
    (a, dtype), (b, own) = in_doubles(a), in_doubles(b)
    sides, dtype = b[:, None] if b.ndim == 1 else b, np.result_type(dtype, own)
    if a.ndim != 2 or sides.ndim != 2 or len(sides) != len(a):
        raise np.linalg.LinAlgError("Incompatible dimensions")
    epsilon = np.finfo(np.float64).eps
    if rcond is None:
        rcond = epsilon * max(a.shape)
    rcond = rcond if 0 < rcond < 1 else epsilon / 2
    q, r = np.linalg.qr(a)
    values, projected = np.linalg.svdvals(r), q.T @ sides
    rank = np.count_nonzero(values > rcond * values[:1])
    if rank == a.shape[1]:
        x = np.linalg.solve(r, projected)
    else:
        x = inverse_above(r, rcond) @ projected
    residuals = ((sides - a @ x) ** 2).sum(axis=0)
    residuals = residuals[: len(residuals) if len(a) > rank == a.shape[1] else 0]
    x = x[:, 0] if b.ndim == 1 else x
    return x.astype(dtype), residuals.astype(dtype), np.int32(rank), values.astype(dtype)


# Polynomials, highest power first


def numpy__polyfit(x, y, deg, rcond=None, full=False, w=None, cov=False):
    if full or cov:
        prelude.refuse("`polyfit` gives only the coefficients", "use `np.linalg.lstsq`")
    x, y = np.asarray(x) + 0.0, np.asarray(y) + 0.0
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or len(x) == 0 or len(x) != len(y):
        raise TypeError("expected x and y to have one length, which is not 0")
    powers = np.vander(x, int(deg) + 1)
    if w is not None:
        powers, y = powers * np.asarray(w)[:, None], (y.T * np.asarray(w)).T
    # Columns of one length keep high powers from swamping the others.
    lengths = np.sqrt((powers * powers).sum(axis=0))
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    return (np.linalg.lstsq(powers / lengths, y, rcond)[0].T / lengths).T


def numpy__polyadd(a1, a2):
    first, second = aligned_coefficients(a1, a2)
    return first + second


def numpy__polysub(a1, a2):
    first, second = aligned_coefficients(a1, a2)
    return first - second


def aligned_coefficients(first, second):
    first, second = np.atleast_1d(first), np.atleast_1d(second)
    count = max(len(first), len(second))
    return [p if len(p) == count else np.pad(p, (count - len(p), 0)) for p in (first, second)]


def numpy__polymul(a1, a2):
    return np.convolve(leading_coefficients(a1), leading_coefficients(a2))


def leading_coefficients(p):
    p = np.trim_zeros(np.atleast_1d(p), "f")
    return np.pad(p, (0, int(len(p) == 0)))


def numpy__polyder(p, m=1):
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    p = np.asarray(p)
    for _ in range(m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


def numpy__polyint(p):
    return np.append(p / np.arange(len(p), 0, -1), 0.0)
