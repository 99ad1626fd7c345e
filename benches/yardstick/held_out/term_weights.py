"""Unit-length logarithmic weights from each document's uint16 word counts; long-tailed rows."""

import numpy as np
from data import long_tailed_splits, rows
from numba import prange

import looplift

SIZES = {"small": 20, "large": 40_000}


def inputs(rng, n):
    splits = long_tailed_splits(rng, n, 40)
    return (rows(np.minimum(rng.zipf(1.8, splits[-1]), 5_000), splits, np.uint16),)


def kernel(documents):
    out = []
    for counts in documents:
        weights = np.log(1 + counts.astype(np.float32))
        out.append(weights / np.linalg.norm(weights))
    return looplift.ragged(out)


def by_hand(values, splits):
    out = np.empty(len(values), np.float32)
    for i in prange(len(splits) - 1):
        counts, weights = values[splits[i] : splits[i + 1]], out[splits[i] : splits[i + 1]]
        squares = np.float32(0)
        for j in range(len(counts)):
            weight = np.log(np.float32(1) + np.float32(counts[j]))
            weights[j] = weight
            squares += weight * weight
        scale = np.float32(1) / np.sqrt(squares)
        for j in range(len(weights)):
            weights[j] *= scale
    return out, splits


def with_numpy(values, splits):
    weights = np.log(1 + values.astype(np.float32))
    weights /= np.repeat(np.sqrt(np.add.reduceat(weights * weights, splits[:-1])), np.diff(splits))
    return weights, splits
