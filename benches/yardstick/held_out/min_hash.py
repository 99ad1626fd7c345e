"""MinHash signatures: gather 56 uint32 hashes for each of a document's 35 or so uint16 words."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 10, "large": 50_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 35, least=1)
    hashes = rng.integers(0, 2**32, (12_000, 56), np.uint32)
    return hashes, rows(rng.zipf(1.1, splits[-1]) % len(hashes), splits, np.uint16)


def kernel(hashes, documents):
    signatures = np.empty((len(documents), hashes.shape[1]), hashes.dtype)
    for i, words in enumerate(documents):
        signatures[i] = hashes[words].min(axis=0)
    return signatures


def by_hand(hashes, words, splits):
    signatures = np.empty((len(splits) - 1, hashes.shape[1]), np.uint32)
    for i in prange(len(signatures)):
        least = signatures[i]
        least[:] = 0xFFFFFFFF
        for k in range(splits[i], splits[i + 1]):
            entry = hashes[words[k]]
            for j in range(len(least)):
                least[j] = min(least[j], entry[j])
    return signatures
