"""Per-row statistics: the mean, standard deviation and range of float64 rows of about 60."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 10, "large": 200_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 60, least=1)
    return (rows(rng.normal(20, 5, splits[-1]), splits),)


def kernel(readings):
    summary = np.empty((len(readings), 3))
    for i, row in enumerate(readings):
        summary[i] = row.mean(), row.std(), row.max() - row.min()
    return summary


def by_hand(values, splits):
    summary = np.empty((len(splits) - 1, 3))
    for i in prange(len(summary)):
        row = values[splits[i] : splits[i + 1]]
        total, squares, low, high = 0.0, 0.0, row[0], row[0]
        for j in range(len(row)):
            x = row[j]
            total += x
            low, high = x if x < low else low, x if x > high else high
        mean = total / len(row)
        for j in range(len(row)):
            squares += (row[j] - mean) * (row[j] - mean)
        summary[i, 0], summary[i, 1], summary[i, 2] = mean, np.sqrt(squares / len(row)), high - low
    return summary


def with_numpy(values, splits):
    starts, lengths = splits[:-1], np.diff(splits)
    means = np.add.reduceat(values, starts) / lengths
    squares = np.repeat(means, lengths)
    np.square(np.subtract(values, squares, squares), squares)
    ranges = np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)
    return np.stack((means, np.sqrt(np.add.reduceat(squares, starts) / lengths), ranges), axis=1)
