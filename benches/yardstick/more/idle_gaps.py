"""A ragged output: the int64 idle times between about 18 overlapping jobs on each machine."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

import looplift

SIZES = {"small": 20, "large": 200_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 18, least=1)
    starts = np.cumsum(rng.geometric(1 / 1000, splits[-1]))
    return rows(starts, splits), rows(rng.geometric(1 / 900, splits[-1]), splits), 100


def kernel(starts, durations, shortest):
    idle = []
    for start, duration in zip(starts, durations):
        busy_until = np.maximum.accumulate(start + duration)
        gaps = start[1:] - busy_until[:-1]
        idle.append(gaps[gaps >= shortest])
    return looplift.ragged(idle)


def by_hand(start, splits, duration, _duration_splits, shortest):
    n = len(splits) - 1
    idle, new_splits = np.empty(len(start), np.int64), np.zeros(n + 1, np.int64)
    # Each half packs its gaps from where its jobs begin; the second then moves down.
    middle = n // 2
    for half in prange(2):
        first, last = (0, middle) if half == 0 else (middle, n)
        end = splits[first]
        for i in range(first, last):
            busy_until = start[splits[i]] + duration[splits[i]]
            for k in range(np.uint64(splits[i] + 1), np.uint64(splits[i + 1])):
                gap = start[k] - busy_until
                idle[np.uint64(end)] = gap
                end += gap >= shortest
                busy_until = max(busy_until, start[k] + duration[k])
            new_splits[i + 1] = end
    source, target = idle[splits[middle] : new_splits[n]], idle[new_splits[middle] :]
    for k in range(len(source)):
        target[k] = source[k]
    new_splits[middle + 1 :] -= splits[middle] - new_splits[middle]
    return idle[: new_splits[n]], new_splits
