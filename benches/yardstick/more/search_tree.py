"""Table-filling: the int32 cost of the best binary search tree over every range of keys."""

import numpy as np

SIZES = {"small": 12, "large": 850}


def inputs(rng, n):
    return (rng.integers(1, 200, n, np.int32),)


def kernel(counts):
    n = len(counts)
    cost = np.zeros((n + 1, n + 1), np.int32)
    for length in range(1, n + 1):
        for i in range(n - length + 1):
            j = i + length
            cost[i, j] = counts[i:j].sum() + np.min(cost[i, i:j] + cost[i + 1 : j + 1, j])
    return cost


def by_hand(counts):
    # A transposed copy makes both operands contiguous, so that the minimum vectorises.
    n = len(counts)
    cost, flipped = np.zeros((n + 1, n + 1), np.int32), np.zeros((n + 1, n + 1), np.int32)
    for i in range(n - 1, -1, -1):
        weight = 0
        for j in range(i + 1, n + 1):
            weight += counts[j - 1]
            left, right, best = cost[i, i:j], flipped[j, i + 1 : j + 1], np.int32(2**31 - 1)
            for k in range(len(left)):
                best = min(best, np.int32(left[k] + right[k]))
            cost[i, j] = flipped[j, i] = weight + best
    return cost
