"""Per-row statistics: the entropy and the commonest byte of uint8 packets of about 600 bytes."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 5, "large": 6_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 600, least=1)
    alphabet = np.repeat(rng.choice((16, 96, 256), n), np.diff(splits))
    return (rows(rng.integers(0, alphabet), splits, np.uint8),)


def kernel(packets):
    entropies, commonest = [], []
    for packet in packets:
        counts = np.bincount(packet, minlength=256)
        p = counts[counts > 0] / len(packet)
        entropies.append(-np.sum(p * np.log2(p)))
        commonest.append(np.argmax(counts))
    return np.array(entropies), np.array(commonest)


def by_hand(payload, splits):
    n, block = len(splits) - 1, 64
    entropies, commonest = np.empty(n), np.empty(n, np.int64)
    for b in prange((n + block - 1) // block):
        counts = np.zeros(256, np.int32)
        for i in range(b * block, min((b + 1) * block, n)):
            packet = payload[splits[i] : splits[i + 1]]
            for k in range(len(packet)):
                counts[packet[k]] += 1
            entropy, most, mode, share = 0.0, 0, 0, 1 / len(packet)
            for byte in range(256):
                count, counts[byte] = counts[byte], 0
                if count > 0:
                    p = count * share
                    entropy -= p * np.log2(p)
                if count > most:
                    most, mode = count, byte
            entropies[i], commonest[i] = entropy, mode
    return entropies, commonest
