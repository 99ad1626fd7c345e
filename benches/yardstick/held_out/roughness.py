"""How rough two notes sound together: a float32 sum over about 6 by 9 pairs of partials."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 20, "large": 25_000}


def inputs(rng, n):
    def notes(partials):
        splits = poisson_splits(rng, n, partials, least=1)
        lengths = np.diff(splits)
        harmonic = 1 + np.arange(splits[-1]) - np.repeat(splits[:-1], lengths)
        hertz = harmonic * np.repeat(rng.uniform(220, 440, n), lengths)
        levels = rng.uniform(0.5, 1, splits[-1]) / harmonic
        return rows(hertz, splits, np.float32), rows(levels, splits, np.float32)

    return *notes(6), *notes(9)


def kernel(first_hertz, first_levels, second_hertz, second_levels):
    totals = []
    for f, a, g, b in zip(first_hertz, first_levels, second_hertz, second_levels):
        apart = np.abs(f[:, None] - g) * 0.24 / (0.021 * np.minimum(f[:, None], g) + 19)
        totals.append(np.sum(np.outer(a, b) * (np.exp(-3.5 * apart) - np.exp(-5.75 * apart))))
    return np.array(totals)


def by_hand(f, f_splits, a, _a_splits, g, g_splits, b, _b_splits):
    single = np.float32
    totals = np.empty(len(f_splits) - 1, np.float32)
    for n in prange(len(totals)):
        total = single(0)
        for i in range(f_splits[n], f_splits[n + 1]):
            beats = single(0)
            for j in range(g_splits[n], g_splits[n + 1]):
                band = single(0.021) * min(f[i], g[j]) + single(19)
                apart = abs(f[i] - g[j]) * single(0.24) / band
                beats += b[j] * (np.exp(single(-3.5) * apart) - np.exp(single(-5.75) * apart))
            total += a[i] * beats
        totals[n] = total
    return totals
