"""The NumPy functions that are algorithms over other NumPy functions. Inlined like the prelude."""

import numpy as np
import prelude

# Fourier transforms


def numpy__fft__fft(a, n=None, axis=-1, norm=None):
    a = np.asarray(a)
    return fourier(a, n, axis, norm, -1).astype(np.result_type(a.dtype, 1j))


def numpy__fft__ifft(a, n=None, axis=-1, norm=None):
    a = np.asarray(a)
    return fourier(a, n, axis, norm, 1).astype(np.result_type(a.dtype, 1j))


def numpy__fft__rfft(a, n=None, axis=-1, norm=None):
    if np.iscomplexobj(a):
        raise TypeError("rfft takes real numbers")
    whole = np.moveaxis(np.fft.fft(a, n, axis, norm), axis, 0)
    return np.moveaxis(whole[: len(whole) // 2 + 1], 0, axis).copy()


def numpy__fft__irfft(a, n=None, axis=-1, norm=None):
    half = np.moveaxis(np.asarray(a), axis, 0)
    n = fourier_length(2 * (len(half) - 1) if n is None else n)
    given = min(len(half), n // 2 + 1)
    whole = np.zeros((n, *half.shape[1:]), np.complex128)
    whole[:given] = half[:given]
    # The mirrored half adds as much to the real part as these items do.
    whole[1 : (n + 1) // 2] *= 2
    signal = np.real(fourier(np.moveaxis(whole, 0, axis), n, axis, norm, 1))
    return signal.astype(np.result_type(np.real(half).dtype, 1.0))


def numpy__fft__fft2(a, s=None, axes=(-2, -1), norm=None):
    first, second = (None, None) if s is None else s
    return np.fft.fft(np.fft.fft(a, second, axes[1], norm), first, axes[0], norm)


def numpy__fft__ifft2(a, s=None, axes=(-2, -1), norm=None):
    first, second = (None, None) if s is None else s
    return np.fft.ifft(np.fft.ifft(a, second, axes[1], norm), first, axes[0], norm)


def numpy__fft__fftfreq(n, d=1.0):
    return ((np.arange(n) + n // 2) % n - n // 2) * (1.0 / (n * d))


def numpy__fft__rfftfreq(n, d=1.0):
    return np.arange(n // 2 + 1) * (1.0 / (n * d))


def numpy__fft__fftshift(x, axes=None):
    return rolled_by_half(np.asarray(x), axes, 1)


def numpy__fft__ifftshift(x, axes=None):
    return rolled_by_half(np.asarray(x), axes, -1)


def rolled_by_half(x, axes, direction):
    if axes is None:
        axes = range(x.ndim)
    elif isinstance(axes, int):
        axes = (axes,)
    for axis in tuple(axes):
        x = np.roll(x, direction * (x.shape[axis] // 2), axis)
    return x


def fourier_length(n):
    if n < 1:
        raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
    return int(n)


def fourier(a, n, axis, norm, sign):
    """The transform along one axis, in complex128. `sign` is that of the exponent."""
    if norm is not None and norm not in ("backward", "ortho", "forward"):
        raise ValueError('norm must be "backward", "ortho" or "forward"')
    a = np.moveaxis(a, axis, -1)
    n = fourier_length(a.shape[-1] if n is None else n)
    padded = np.zeros((*a.shape[:-1], n), np.complex128)
    padded[..., : a.shape[-1]] = a[..., :n]
    lines = padded.reshape(padded.size // n, n).copy()
    lines = chirp_transform(lines, sign) if n & (n - 1) else binary_transform(lines, sign)
    if norm == "ortho":
        lines = lines * (1 / np.sqrt(n))
    elif (norm == "forward") == (sign < 0):
        lines = lines * (1 / n)
    return np.moveaxis(lines.reshape(padded.shape), -1, axis)


def binary_transform(lines, sign):
    """Transforms rows whose length is a power of two, by Cooley and Tukey's butterflies."""
    count, n = lines.shape
    turns = np.exp(1j * (sign * 2 * np.pi / n * np.arange(n // 2)))
    order = np.zeros(n, np.int64)
    for at in range(1, n):
        order[at] = order[at >> 1] >> 1 | (at & 1) * (n >> 1)
    out = np.empty((count, n), np.complex128)
    for row in range(count):
        line = out[row]
        line[:] = lines[row][order]
        half = 1
        while half < n:
            stride = n // (2 * half)
            for start in range(0, n, 2 * half):
                for k in range(half):
                    even, odd = line[start + k], line[start + half + k] * turns[k * stride]
                    line[start + k], line[start + half + k] = even + odd, even - odd
            half *= 2
    return out


def chirp_transform(lines, sign):
    """Transforms rows of any length, as Bluestein's convolution. The last row is its filter."""
    count, n = lines.shape
    size, at = 1 << (2 * n - 2).bit_length(), np.arange(n)
    chirp = np.exp(1j * (sign * np.pi / n * (at * at % (2 * n))))
    padded = np.zeros((count + 1, size), np.complex128)
    padded[:count, :n] = lines * chirp
    padded[count, :n] = np.conj(chirp)
    padded[count, size - n + 1 :] = np.conj(chirp[:0:-1])
    spectra = binary_transform(padded, -1)
    return binary_transform(spectra[:count] * spectra[count], 1)[:, :n] * chirp * (1 / size)


# Least squares. Singular vectors and eigenvectors are not offered, since their signs are LAPACK's.


def real_matrix(a):
    """`a` in float64, and the dtype of results that come from it."""
    a = np.asarray(a)
    if a.ndim != 2 or np.iscomplexobj(a):
        prelude.refuse("this takes one matrix of real numbers", "loop over a stack of matrices")
    return a.astype(np.float64), np.float32 if a.dtype == np.float32 else np.float64


def singular_parts(a):
    """`left`, `values` and `right`, with `a == left.T * values @ right`, by Jacobi's rotations."""
    if not np.isfinite(a).all():
        raise np.linalg.LinAlgError("SVD did not converge")
    tall = a.shape[0] >= a.shape[1]
    scale = np.abs(a).max() if a.any() else 1.0
    rows = (a.T.copy() if tall else a.copy()) / scale
    turned = np.eye(len(rows))
    for _ in range(60):
        settled = True
        for p in range(len(rows)):
            for q in range(p):
                first, second, both = rows[p] @ rows[p], rows[q] @ rows[q], rows[p] @ rows[q]
                if abs(both) > 1e-15 * np.sqrt(first * second) and min(first, second) > 1e-100:
                    settled = False
                    slope = (second - first) / (2 * both)
                    tangent = np.copysign(1.0, slope) / (abs(slope) + np.hypot(1.0, slope))
                    rotate_rows(rows, p, q, tangent)
                    rotate_rows(turned, p, q, tangent)
        if settled:
            break
    lengths = np.sqrt((rows * rows).sum(axis=1))
    order = np.argsort(-lengths)
    units, turned = (rows / np.where(lengths > 0, lengths, 1.0)[:, None])[order], turned[order]
    left, right = (units.copy(), turned.copy()) if tall else (turned.copy(), units.copy())
    return left, lengths[order] * scale, right


def rotate_rows(rows, p, q, tangent):
    cosine = 1 / np.sqrt(1 + tangent * tangent)
    sine = cosine * tangent
    for at in range(rows.shape[1]):
        x, y = rows[p, at], rows[q, at]
        rows[p, at], rows[q, at] = cosine * x - sine * y, sine * x + cosine * y


def reciprocals(values, rcond):
    """Those of falling singular values, with 0 for the ones that count as 0."""
    return np.where(values > rcond * values[:1], 1 / values, 0.0)


def numpy__linalg__svdvals(x, /):
    x, dtype = real_matrix(x)
    return singular_parts(x)[1].astype(dtype)


def numpy__linalg__eigvalsh(a):
    a, dtype = real_matrix(a)
    if a.shape[0] != a.shape[1]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    a = np.tril(a) + np.tril(a, -1).T
    # Shifted until none is negative, eigenvalues are singular values.
    shift = np.abs(a).sum(axis=1).max() if len(a) else 0.0
    return (singular_parts(a + shift * np.eye(len(a)))[1][::-1] - shift).astype(dtype)


def numpy__linalg__matrix_rank(a, tol=None):
    values = np.linalg.svdvals(a)
    if tol is None:
        tol = values[:1] * (max(np.shape(a)) * np.finfo(values.dtype).eps)
    return np.count_nonzero(values > tol)


def numpy__linalg__pinv(a, rcond=None):
    a, dtype = real_matrix(a)
    left, values, right = singular_parts(a)
    return (right.T * reciprocals(values, 1e-15 if rcond is None else rcond) @ left).astype(dtype)


def numpy__linalg__lstsq(a, b, rcond=None):
    (a, dtype), b = real_matrix(a), np.asarray(b)
    sides, own = real_matrix(b[:, None] if b.ndim == 1 else b)
    dtype = np.result_type(dtype, own)
    if len(sides) != len(a):
        raise np.linalg.LinAlgError("Incompatible dimensions")
    epsilon = np.finfo(np.float64).eps
    if rcond is None:
        rcond = epsilon * max(a.shape)
    left, values, right = singular_parts(a)
    inverses = reciprocals(values, rcond if 0 < rcond < 1 else epsilon / 2)
    x, rank = right.T @ (inverses[:, None] * (left @ sides)), np.count_nonzero(inverses)
    residuals = ((sides - a @ x) ** 2).sum(axis=0)
    residuals = residuals[: len(residuals) if len(a) > rank == a.shape[1] else 0]
    x = x[:, 0] if b.ndim == 1 else x
    return x.astype(dtype), residuals.astype(dtype), np.int32(rank), values.astype(dtype)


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


# Assembly


def numpy__block(arrays):
    if not isinstance(arrays[0], list):
        return np.concatenate(with_one_rank(arrays, 1), axis=-1)
    if isinstance(arrays[0][0], list):
        prelude.refuse("`block` takes at most two levels of lists", "use `np.concatenate`")
    rows = [np.concatenate(with_one_rank(row, 2), axis=-1) for row in arrays]
    return np.concatenate(with_one_rank(rows, 2), axis=-2)


def with_one_rank(blocks, least):
    rank = max(least, *[np.ndim(block) for block in blocks])
    return [np.asarray(block)[(None,) * (rank - np.ndim(block))] for block in blocks]


def numpy__diagflat(v, k=0):
    return np.diag(np.ravel(v), k)


def numpy__geomspace(start, stop, num=50, endpoint=True):
    if np.ndim(start) or np.ndim(stop) or np.iscomplexobj(start) or np.iscomplexobj(stop):
        prelude.refuse("`geomspace` takes two real numbers", "use `np.logspace`")
    if start == 0 or stop == 0:
        raise ValueError("Geometric sequence cannot include zero")
    start, stop = np.float64(start), np.float64(stop)
    sign = np.sign(start)
    points = sign * np.logspace(np.log10(sign * start), np.log10(sign * stop), num, endpoint)
    if endpoint:
        points[-1:] = stop
    points[:1] = start
    return points


# Angles and other periodic values


def numpy__unwrap(p, discont=None, axis=-1):
    steps = np.diff(p, axis=axis)
    jumps = np.mod(steps + np.pi, 2 * np.pi) - np.pi
    jumps = np.where((jumps == -np.pi) & (steps > 0), np.pi, jumps) - steps
    jumps[np.abs(steps) < (np.pi if discont is None else discont)] = 0
    unwrapped = np.array(p, jumps.dtype)
    np.moveaxis(unwrapped, axis, 0)[1:] += np.moveaxis(np.cumsum(jumps, axis), axis, 0)
    return unwrapped


def periodic_interp(x, xp, fp, left=None, right=None, period=None):
    if period is None:
        return np.interp(x, xp, fp, left, right)
    if period == 0:
        raise ValueError("period must be a non-zero value")
    if len(xp) != len(fp):
        raise ValueError("fp and xp are not of the same length")
    period = abs(period)
    knots = np.asarray(xp, np.float64) % period
    order = np.argsort(knots)
    knots, values = knots[order], np.asarray(fp)[order]
    knots = np.concatenate((knots[-1:] - period, knots, knots[:1] + period))
    values = np.concatenate((values[-1:], values, values[:1]))
    return np.interp(np.asarray(x, np.float64) % period, knots, values)


# Histograms


def numpy__histogram2d(x, y, bins=10, range=None, density=None, weights=None):
    if density or not isinstance(bins[0] if isinstance(bins, (tuple, list)) else bins, int):
        prelude.refuse("`histogram2d` takes numbers of bins, and no `density`", "use `np.add.at`")
    if len(x) != len(y):
        raise ValueError("x and y must have the same length.")
    if not isinstance(bins, int) and len(bins) != 2:
        prelude.refuse("`histogram2d` takes one or two numbers of bins", "use `np.add.at`")
    sample = np.array([x, y])
    rows, columns = (bins, bins) if isinstance(bins, int) else bins
    down, across = (None, None) if range is None else range
    down, across = bin_edges(sample[0], rows, down), bin_edges(sample[1], columns, across)
    # There is a bin on each side for what lies outside.
    cells = bin_numbers(sample[0], down) * (columns + 2) + bin_numbers(sample[1], across)
    counts = np.bincount(cells, weights, (rows + 2) * (columns + 2))
    return counts.reshape(rows + 2, columns + 2)[1:-1, 1:-1].astype(np.float64), down, across


def bin_edges(values, count, limits):
    if count < 1:
        raise ValueError("`bins` must be positive")
    if limits is None and len(values) == 0:
        return np.linspace(0, 1, count + 1)
    low, high = (values.min(), values.max()) if limits is None else limits
    if not (low <= high and np.isfinite(low) and np.isfinite(high)):
        raise ValueError(f"the range [{low}, {high}] is not finite, or falls")
    margin = 0.5 if low == high else 0.0
    return np.linspace(low - margin, high + margin, count + 1)


def bin_numbers(values, edges):
    return np.searchsorted(edges, values, side="right") - (values == edges[-1])
