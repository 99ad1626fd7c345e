"""Table-filling: the Levenshtein distance of each pair of short byte strings."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 4, "large": 40_000}


def inputs(rng, n):
    both = poisson_splits(rng, n, 18), poisson_splits(rng, n, 22)
    return tuple(rows(rng.integers(97, 105, splits[-1]), splits, np.uint8) for splits in both)


def kernel(sources, targets):
    distances = []
    for a, b in zip(sources, targets):
        table = np.zeros((len(a) + 1, len(b) + 1), np.int32)
        table[:, 0] = np.arange(len(a) + 1)
        table[0, :] = np.arange(len(b) + 1)
        for i in range(1, len(a) + 1):
            for j in range(1, len(b) + 1):
                cost = 0 if a[i - 1] == b[j - 1] else 1
                table[i, j] = min(
                    table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + cost
                )
        distances.append(table[-1, -1])
    return np.array(distances)


def by_hand(sources, source_splits, targets, target_splits):
    count, longest = len(source_splits) - 1, 0
    for pair in range(count):
        longest = max(longest, target_splits[pair + 1] - target_splits[pair])
    distances = np.empty(count, np.int32)
    # One row serves a whole block of pairs. It holds i + j less the distance, which takes the
    # addition out of the chain from each cell to the next.
    for block in prange((count + 255) // 256):
        row = np.empty(longest, np.int32)
        for pair in range(256 * block, min(256 * block + 256, count)):
            a = sources[source_splits[pair] : source_splits[pair + 1]]
            b = targets[target_splits[pair] : target_splits[pair + 1]]
            for j in range(len(b)):
                row[j] = 0
            left = 0
            for i in range(len(a)):
                letter, diagonal, left = a[i], 0, 0
                for j in range(len(b)):
                    above = row[j]
                    left = max(max(above, diagonal + 1 + (letter == b[j])), left)
                    diagonal, row[j] = above, left
            distances[pair] = len(a) + len(b) - left
    return distances
