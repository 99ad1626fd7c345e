"""Centred log-ratios of each sample's float64 abundances; row lengths have a long tail."""

import numpy as np
from data import long_tailed_splits, rows
from numba import prange

import looplift

SIZES = {"small": 10, "large": 35_000}


def inputs(rng, n):
    splits = long_tailed_splits(rng, n, 28)
    return rows(rng.lognormal(2, 2, splits[-1]), splits), 1e-6


def kernel(abundances, pseudocount):
    out = []
    for row in abundances:
        logs = np.log(row / row.sum() + pseudocount)
        out.append(logs - logs.mean())
    return looplift.ragged(out)


def by_hand(values, splits, pseudocount):
    out = np.empty_like(values)
    for i in prange(len(splits) - 1):
        row, logs = values[splits[i] : splits[i + 1]], out[splits[i] : splits[i + 1]]
        total, log_total = 0.0, 0.0
        for j in range(len(row)):
            total += row[j]
        scale = 1 / total
        for j in range(len(row)):
            logs[j] = np.log(row[j] * scale + pseudocount)
            log_total += logs[j]
        centre = log_total / len(row)
        for j in range(len(row)):
            logs[j] -= centre
    return out, splits


def with_numpy(values, splits, pseudocount):
    starts, lengths = splits[:-1], np.diff(splits)
    logs = np.log(values / np.repeat(np.add.reduceat(values, starts), lengths) + pseudocount)
    logs -= np.repeat(np.add.reduceat(logs, starts) / lengths, lengths)
    return logs, splits
