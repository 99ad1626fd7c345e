"""A data-dependent `while` per uint64 key: its shard, by jump consistent hashing."""

import numpy as np
from numba import prange

SIZES = {"small": 20, "large": 200_000}
MULTIPLIER = 2862933555777941757


def inputs(rng, n):
    return rng.integers(0, 2**64, n, np.uint64), 5_000


def kernel(keys, count):
    shards = np.empty(len(keys), np.int32)
    with np.errstate(over="ignore"):
        for i, key in enumerate(keys):
            shard, jump = -1, 0
            while jump < count:
                shard = jump
                key = key * MULTIPLIER + 1
                jump = int((shard + 1) * (2**31 / ((key >> 33) + 1)))
            shards[i] = shard
    return shards


def by_hand(keys, count):
    shards = np.empty(len(keys), np.int32)
    for i in prange(len(keys)):
        key, shard, jump = keys[i], -1, 0
        while jump < count:
            shard = jump
            key = key * np.uint64(MULTIPLIER) + np.uint64(1)
            jump = int((shard + 1) * (2.0**31 / (np.int64(key >> np.uint64(33)) + 1)))
        shards[i] = shard
    return shards
