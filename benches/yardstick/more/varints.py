"""A ragged output: sorted int64 ids become uint8 rows of variable-length gaps; long-tailed rows."""

import numpy as np
from data import rows

import looplift

SIZES = {"small": 15, "large": 250_000}


def inputs(rng, n):
    lengths = np.ceil(rng.lognormal(2.5, 1.0, n)).astype(np.int64)
    splits = np.concatenate(([0], np.cumsum(lengths)))
    totals = np.concatenate(([0], np.cumsum(np.ceil(rng.lognormal(4.5, 2.0, splits[-1])))))
    ids = totals[1:] - np.repeat(totals[splits[:-1]], lengths)
    return (rows(ids.astype(np.int64), splits),)


def kernel(postings):
    encoded = []
    for ids in postings:
        data, previous = [], 0
        for current in ids:
            gap, previous = current - previous, current
            while gap >= 128:
                data.append(gap & 127 | 128)
                gap >>= 7
            data.append(gap)
        encoded.append(np.array(data, np.uint8))
    return looplift.ragged(encoded)


def by_hand(ids, splits):
    out, new_splits, end = np.empty(9 * len(ids) + 1, np.uint8), np.zeros_like(splits), np.uint64(0)
    one = np.uint64(1)
    for i in range(len(splits) - 1):
        previous = 0
        for current in ids[splits[i] : splits[i + 1]]:
            gap, previous = current - previous, current
            while gap >= 16_384:
                out[end] = gap & 127 | 128
                end, gap = end + one, gap >> 7
            # One byte or two is hard to predict, so write both and move on without a branch.
            more = gap >= 128
            out[end], out[end + one] = gap & 127 | more << 7, gap >> 7
            end += one + np.uint64(more)
        new_splits[i + 1] = end
    return out[:end], new_splits
