"""Ragged in, ragged out, with row lengths that depend on the data."""

import numpy as np
from data import poisson_splits, rows

import looplift

SIZES = {"small": 20, "large": 400_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 10)
    return rows(rng.normal(size=splits[-1]), splits), 0.0


def kernel(amounts, floor):
    return looplift.ragged([np.cumsum(row[row > floor]) for row in amounts])


def by_hand(values, splits, floor):
    out, new_splits, end = np.empty(len(values) + 1), np.zeros_like(splits), 0
    for i in range(len(splits) - 1):
        total = 0.0
        for k in range(splits[i], splits[i + 1]):
            kept = values[k] > floor
            total += values[k] * kept
            out[end] = total
            end += kept
        new_splits[i + 1] = end
    return out[:end], new_splits
