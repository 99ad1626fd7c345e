"""A gather: distances to product-quantised vectors, 24 uint8 codes each, from float32 tables."""

import numpy as np
from numba import prange

SIZES = {"small": 20, "large": 1_200_000}


def inputs(rng, n):
    return rng.random((24, 256), np.float32), rng.integers(0, 256, (n, 24), np.uint8)


def kernel(tables, codes):
    parts = np.arange(len(tables))
    distances = np.empty(len(codes), np.float32)
    for i, code in enumerate(codes):
        distances[i] = np.sqrt(tables[parts, code].sum())
    return distances


def by_hand(tables, codes):
    distances, parts = np.empty(len(codes), np.float32), len(tables)
    for i in prange(len(codes)):
        # Four sums, so that the additions do not wait for each other.
        code = codes[i]
        a = b = c = d = np.float32(0)
        for block in range(parts // 4):
            j = 4 * block
            a += tables[j, code[j]]
            b += tables[j + 1, code[j + 1]]
            c += tables[j + 2, code[j + 2]]
            d += tables[j + 3, code[j + 3]]
        for j in range(parts - parts % 4, parts):
            a += tables[j, code[j]]
        distances[i] = np.sqrt((a + b) + (c + d))
    return distances
