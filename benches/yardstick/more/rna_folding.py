"""Table-filling: Nussinov's most nested base pairs, in int32, for uint8 strands of about 40."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 2, "large": 2_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 40, least=1)
    # The bases are A, C, G and U; G also pairs with U.
    bonds = np.array([[0, 0, 0, 1], [0, 0, 1, 0], [0, 1, 0, 1], [1, 0, 1, 0]], np.int32)
    return rows(rng.integers(0, 4, splits[-1]), splits, np.uint8), bonds, 3


def kernel(strands, bonds, hairpin):
    pairs = []
    for strand in strands:
        n = len(strand)
        best = np.zeros((n, n), np.int32)
        for span in range(hairpin + 1, n):
            for i in range(n - span):
                j = i + span
                closed = best[i + 1, j - 1] + bonds[strand[i], strand[j]]
                split = np.max(best[i, i:j] + best[i + 1 : j + 1, j])
                best[i, j] = max(closed, split)
        pairs.append(best[0, n - 1])
    return np.array(pairs)


def by_hand(bases, splits, bonds, hairpin):
    pairs, block = np.empty(len(splits) - 1, np.int32), 32
    longest = 0
    for s in range(len(pairs)):
        longest = max(longest, splits[s + 1] - splits[s])
    for b in prange((len(pairs) + block - 1) // block):
        # Each cell is mirrored across the diagonal, so that a column reads as a row.
        # The band of spans too short to pair is never written and stays zero.
        best = np.zeros((longest, longest), np.int32)
        for s in range(b * block, min((b + 1) * block, len(pairs))):
            strand = bases[splits[s] : splits[s + 1]]
            n = len(strand)
            for span in range(hairpin + 1, n):
                for i in range(n - span):
                    j = i + span
                    most = np.int32(best[i + 1, j - 1] + bonds[strand[i], strand[j]])
                    for k in range(np.uint64(i), np.uint64(j)):
                        most = max(most, np.int32(best[i, k] + best[j, k + np.uint64(1)]))
                    best[i, j] = best[j, i] = most
            pairs[s] = best[0, n - 1]
    return pairs
