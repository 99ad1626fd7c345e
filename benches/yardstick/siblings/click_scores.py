"""A factorisation machine: gather 20-wide float64 factors for each ragged list of int32 ids."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 10, "large": 32_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 26, least=2)
    weights, factors = rng.normal(0, 0.1, 8_000), rng.normal(0, 0.1, (8_000, 20))
    return weights, factors, rows(rng.zipf(1.1, splits[-1]) % len(factors), splits, np.int32)


def kernel(weights, factors, impressions):
    scores = []
    for ids in impressions:
        v = factors[ids]
        pairs = v.sum(axis=0) ** 2 - (v**2).sum(axis=0)
        scores.append(weights[ids].sum() + 0.5 * pairs.sum())
    return np.array(scores)


def by_hand(weights, factors, ids, splits):
    scores, width, block = np.empty(len(splits) - 1), factors.shape[1], 256
    for b in prange((len(scores) + block - 1) // block):
        total, squares = np.empty(width), np.empty(width)
        for i in range(b * block, min((b + 1) * block, len(scores))):
            linear, pairs = 0.0, 0.0
            for j in range(width):
                total[j] = squares[j] = 0.0
            for k in range(splits[i], splits[i + 1]):
                entry = factors[ids[k]]
                linear += weights[ids[k]]
                for j in range(width):
                    value = entry[j]
                    total[j] += value
                    squares[j] += value * value
            for j in range(width):
                pairs += total[j] * total[j] - squares[j]
            scores[i] = linear + 0.5 * pairs
    return scores
