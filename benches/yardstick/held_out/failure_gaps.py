"""Ragged in, ragged out: the int32 times between failures in logs of about 45 requests."""

import numpy as np
from data import poisson_splits, rows

import looplift

SIZES = {"small": 20, "large": 240_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 45)
    times = rng.integers(1, 200, splits[-1]).cumsum()
    codes = rng.choice((200, 304, 404, 500, 503), splits[-1], p=(0.6, 0.15, 0.05, 0.12, 0.08))
    return rows(times, splits, np.int32), rows(codes, splits, np.uint16)


def kernel(times, codes):
    return looplift.ragged([np.diff(time[code >= 500]) for time, code in zip(times, codes)])


def by_hand(times, splits, codes, _code_splits):
    out, new_splits, end = np.empty(len(times) + 1, np.int32), np.zeros_like(splits), 0
    for i in range(len(splits) - 1):
        time, code = times[splits[i] : splits[i + 1]], codes[splits[i] : splits[i + 1]]
        failures, count = out[end:], 0
        for k in range(len(time)):
            failures[np.uint64(count)] = time[k]
            count += code[k] >= 500
        for k in range(count - 1):
            failures[k] = failures[k + 1] - failures[k]
        end += max(count - 1, 0)
        new_splits[i + 1] = end
    return out[:end], new_splits
