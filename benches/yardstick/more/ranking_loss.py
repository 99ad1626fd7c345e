"""A cross product of two rows: a float32 hinge loss over about 5 by 40 pairs of scores."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 15, "large": 120_000}


def inputs(rng, n):
    few, many = poisson_splits(rng, n, 5, least=1), poisson_splits(rng, n, 40, least=1)
    clicked = rows(rng.normal(1, 1, few[-1]), few, np.float32)
    return clicked, rows(rng.normal(0, 1, many[-1]), many, np.float32), 0.5


def kernel(clicked, skipped, margin):
    losses = []
    for good, bad in zip(clicked, skipped):
        shortfall = np.maximum(0, margin - good[:, None] + bad[None, :])
        losses.append(np.mean(shortfall**2))
    return np.array(losses)


def by_hand(clicked, clicked_splits, skipped, skipped_splits, margin):
    losses, zero = np.empty(len(clicked_splits) - 1, np.float32), np.float32(0)
    for i in prange(len(losses)):
        good = clicked[clicked_splits[i] : clicked_splits[i + 1]]
        bad, total = skipped[skipped_splits[i] : skipped_splits[i + 1]], np.float32(0)
        for j in range(len(good)):
            offset, part = np.float32(margin) - good[j], np.float32(0)
            for k in range(len(bad)):
                shortfall = offset + bad[k]
                shortfall = shortfall if shortfall > zero else zero
                part += shortfall * shortfall
            total += part
        losses[i] = total / np.float32(len(good) * len(bad))
    return losses
