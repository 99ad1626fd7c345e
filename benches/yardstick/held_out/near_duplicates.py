"""Group photographs whose uint64 hashes differ in few bits: a carried array that shrinks."""

import numpy as np

SIZES = {"small": 30, "large": 14_000}


def inputs(rng, n):
    hashes = rng.choice(rng.integers(0, 2**64, n // 3, np.uint64), n)
    for _ in range(4):
        hashes ^= np.uint64(1) << rng.integers(0, 64, n, np.uint64)
    return hashes, 10


def kernel(hashes, limit):
    groups, left, count = np.empty(len(hashes), np.int32), np.arange(len(hashes)), 0
    while left.size:
        alike = np.bitwise_count(hashes[left] ^ hashes[left[0]]) <= limit
        groups[left[alike]] = count
        left = left[~alike]
        count += 1
    return groups


def by_hand(hashes, limit):
    def ones(x):  # LLVM makes one instruction of this.
        word = np.uint64
        x -= (x >> word(1)) & word(0x5555555555555555)
        x = (x & word(0x3333333333333333)) + ((x >> word(2)) & word(0x3333333333333333))
        x = (x + (x >> word(4))) & word(0x0F0F0F0F0F0F0F0F)
        return np.int64((x * word(0x0101010101010101)) >> word(56))

    groups, left = np.empty(len(hashes), np.int32), np.arange(len(hashes)).astype(np.uint32)
    count, end = 0, len(hashes)
    while end:
        leader, kept = hashes[left[0]], 0
        for k in range(end):
            j = left[k]
            if ones(hashes[j] ^ leader) <= limit:
                groups[j] = count
            else:
                left[np.uint64(kept)] = j
                kept += 1
        count, end = count + 1, kept
    return groups


with_numpy = kernel
