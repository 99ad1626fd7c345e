"""Softmax of every row of a ragged float32 array; row lengths have a long tail."""

import numpy as np
from data import long_tailed_splits, rows
from numba import prange

import looplift

SIZES = {"small": 20, "large": 300_000}


def inputs(rng, n):
    splits = long_tailed_splits(rng, n, 8)
    return (rows(rng.normal(size=splits[-1]), splits, np.float32),)


def kernel(scores):
    out = []
    for row in scores:
        weights = np.exp(row - row.max())
        out.append(weights / weights.sum())
    return looplift.ragged(out)


def by_hand(values, splits):
    out = np.empty_like(values)
    for i in prange(len(splits) - 1):
        row, weights = values[splits[i] : splits[i + 1]], out[splits[i] : splits[i + 1]]
        top, total = row[0], np.float32(0)
        for j in range(len(row)):
            top = max(top, row[j])
        for j in range(len(row)):
            weights[j] = np.exp(row[j] - top)
            total += weights[j]
        for j in range(len(row)):
            weights[j] /= total
    return out, splits


def with_numpy(values, splits):
    starts, lengths = splits[:-1], np.diff(splits)
    weights = np.exp(values - np.repeat(np.maximum.reduceat(values, starts), lengths))
    weights /= np.repeat(np.add.reduceat(weights, starts), lengths)
    return weights, splits
