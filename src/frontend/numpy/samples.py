"""NumPy's functions of sampled values. Inlined like the prelude."""

import numpy as np
import prelude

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


def numpy__histogram(a, bins=10, range=None, density=None, weights=None):
    counts, edges = prelude.histogram(a, bins, range, density, weights)
    return counts, bins if isinstance(bins, np.ndarray) and bins.ndim == 1 else edges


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


def numpy__histogram_bin_edges(a, bins=10, range=None):
    return np.histogram(a, bins, range)[1]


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
