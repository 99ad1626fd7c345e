"""Per-row statistics: the least-squares line through each short row of float32 points."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 20, "large": 800_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 7, least=3)
    place = np.arange(splits[-1]) - np.repeat(splits[:-1], np.diff(splits))
    times = place + rng.uniform(0, 0.5, len(place))
    levels = 0.3 * times + rng.normal(size=len(place))
    return rows(times, splits, np.float32), rows(levels, splits, np.float32)


def kernel(times, levels):
    slopes, intercepts = [], []
    for t, y in zip(times, levels):
        centred = t - t.mean()
        slope = np.dot(centred, y - y.mean()) / np.sum(centred**2)
        slopes.append(slope)
        intercepts.append(y.mean() - slope * t.mean())
    return np.array(slopes), np.array(intercepts)


def by_hand(times, splits, levels, _level_splits):
    slopes = np.empty(len(splits) - 1, np.float32)
    intercepts = np.empty(len(splits) - 1, np.float32)
    for i in prange(len(slopes)):
        # Unsigned indices spare Numba its test for negative ones.
        start, end = np.uint64(splits[i]), np.uint64(splits[i + 1])
        t_sum = y_sum = shared = spread = np.float32(0)
        for k in range(start, end):
            t_sum += times[k]
            y_sum += levels[k]
        count = np.float32(splits[i + 1] - splits[i])
        t_mean, y_mean = t_sum / count, y_sum / count
        for k in range(start, end):
            centred = times[k] - t_mean
            shared += centred * (levels[k] - y_mean)
            spread += centred * centred
        slope = shared / spread
        slopes[i], intercepts[i] = slope, y_mean - slope * t_mean
    return slopes, intercepts


def with_numpy(times, splits, levels, _level_splits):
    starts, lengths = splits[:-1], np.diff(splits)
    counts = lengths.astype(np.float32)
    t_means, y_means = (np.add.reduceat(x, starts) / counts for x in (times, levels))
    t, y = times - np.repeat(t_means, lengths), levels - np.repeat(y_means, lengths)
    slopes = np.add.reduceat(t * y, starts) / np.add.reduceat(t * t, starts)
    return slopes, y_means - slopes * t_means
