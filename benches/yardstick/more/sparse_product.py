"""Gather: a sparse matrix times a vector, with int32 columns and long-tailed row lengths."""

import numpy as np
from data import long_tailed_splits, rows
from numba import prange

SIZES = {"small": 20, "large": 400_000}


def inputs(rng, n):
    splits = long_tailed_splits(rng, n, 12)
    count, width = splits[-1], min(n, 50_000)
    columns = rows(rng.integers(0, width, count), splits, np.int32)
    return columns, rows(rng.normal(size=count), splits), rng.normal(size=width)


def kernel(columns, weights, x):
    y = np.zeros(len(columns))
    for i in range(len(columns)):
        y[i] = np.sum(weights[i] * x[columns[i]])
    return y


def by_hand(columns, splits, weights, _weight_splits, x):
    y = np.empty(len(splits) - 1)
    for i in prange(len(y)):
        total = 0.0
        # Unsigned indices spare Numba its test for negative ones.
        for k in range(np.uint64(splits[i]), np.uint64(splits[i + 1])):
            total += weights[k] * x[np.uint32(columns[k])]
        y[i] = total
    return y


def with_numpy(columns, splits, weights, _weight_splits, x):
    products = x.take(columns)
    products *= weights
    return np.add.reduceat(products, splits[:-1])
