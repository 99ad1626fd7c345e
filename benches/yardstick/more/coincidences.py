"""Cross product of two rows: how many pairs of int32 hit times fall within a window."""

import numpy as np
from data import long_tailed_splits, rows
from numba import prange

SIZES = {"small": 10, "large": 200_000}


def inputs(rng, n):
    both = long_tailed_splits(rng, n, 6), long_tailed_splits(rng, n, 15)
    hits = (rows(rng.integers(0, 10_000, splits[-1]), splits, np.int32) for splits in both)
    return *hits, 250


def kernel(inner, outer, window):
    counts = np.zeros(len(inner), np.int64)
    for event, (a, b) in enumerate(zip(inner, outer)):
        counts[event] = np.count_nonzero(np.abs(a[:, None] - b) <= window)
    return counts


def by_hand(inner, inner_splits, outer, outer_splits, window):
    counts, width = np.empty(len(inner_splits) - 1, np.int64), np.uint32(2 * window)
    for event in prange(len(counts)):
        a = inner[inner_splits[event] : inner_splits[event + 1]]
        b = outer[outer_splits[event] : outer_splits[event + 1]]
        few = a if len(a) < len(b) else b
        many = b if len(a) < len(b) else a
        # The longer row is innermost, with one unsigned 32-bit comparison for each pair.
        count = 0
        for i in range(len(few)):
            earliest, found = np.int32(few[i] - window), np.int32(0)
            for j in range(len(many)):
                found = np.int32(found + (np.uint32(many[j] - earliest) <= width))
            count += np.int64(found)
        counts[event] = count
    return counts
