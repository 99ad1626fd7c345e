"""Per-row statistics: heart rate and its variability from int16 intervals, about 70 a row."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 10, "large": 300_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 70, least=2)
    return rows(rng.integers(760, 920, splits[-1], np.int16), splits, np.int16), 50


def kernel(recordings, limit):
    out = np.empty((len(recordings), 3))
    for i, intervals in enumerate(recordings):
        jumps = np.diff(intervals).astype(np.float64)
        out[i, 0] = 60_000 / intervals.mean()
        out[i, 1] = np.sqrt(np.mean(jumps**2))
        out[i, 2] = np.mean(np.abs(jumps) > limit)
    return out


def by_hand(values, splits, limit):
    out = np.empty((len(splits) - 1, 3))
    for i in prange(len(out)):
        # Integer sums are exact, and vectorise without fastmath.
        earlier, later = values[splits[i] : splits[i + 1]], values[splits[i] + 1 : splits[i + 1]]
        total, squares, large = np.int64(earlier[0]), 0, 0
        for k in range(len(later)):
            jump = np.int64(later[k]) - np.int64(earlier[k])
            total += later[k]
            squares += jump * jump
            large += abs(jump) > limit
        out[i, 0] = 60_000 * len(earlier) / total
        out[i, 1] = np.sqrt(squares / len(later))
        out[i, 2] = large / len(later)
    return out
