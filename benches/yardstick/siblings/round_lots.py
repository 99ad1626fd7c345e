"""Ragged in, ragged out: the running volume-weighted price of each stock's round-lot trades."""

import numpy as np
from data import poisson_splits, rows

import looplift

SIZES = {"small": 10, "large": 70_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 45)
    prices = np.repeat(rng.uniform(10, 200, n), np.diff(splits)) + rng.normal(0, 0.5, splits[-1])
    shares = rng.geometric(1 / 90, splits[-1])
    return rows(prices, splits, np.float32), rows(shares, splits, np.int32), 100


def kernel(prices, shares, lot):
    averages = []
    for price, size in zip(prices, shares):
        large = size >= lot
        averages.append(np.cumsum(price[large] * size[large]) / np.cumsum(size[large]))
    return looplift.ragged(averages)


def by_hand(prices, splits, shares, _share_splits, lot):
    out, new_splits, end = np.empty(len(prices) + 1), np.zeros_like(splits), 0
    for i in range(len(splits) - 1):
        paid, volume = 0.0, 0
        for k in range(splits[i], splits[i + 1]):
            kept = shares[k] >= lot
            size = shares[k] * kept
            paid += np.float64(prices[k]) * size
            volume += size
            out[end] = paid / volume
            end += kept
        new_splits[i + 1] = end
    return out[:end], new_splits
