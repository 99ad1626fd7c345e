"""A small-state filter: four float32 taps per call, learnt by normalised least mean squares."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 2, "large": 3_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 400, least=4)
    sent = rng.normal(size=splits[-1])
    heard = np.convolve(sent, (0.6, -0.3, 0.2, 0.1))[: len(sent)] + rng.normal(0, 0.05, len(sent))
    return rows(sent, splits, np.float32), rows(heard, splits, np.float32), 0.1


def kernel(sent, heard, rate):
    paths = []
    for x, d in zip(sent, heard):
        taps = np.zeros(4, np.float32)
        for t in range(3, len(x)):
            recent = x[t - 3 : t + 1][::-1]
            error = d[t] - taps @ recent
            taps += rate * error / (recent @ recent + 0.01) * recent
        paths.append(taps)
    return np.stack(paths)


def by_hand(sent, splits, heard, _heard_splits, rate):
    paths = np.empty((len(splits) - 1, 4), np.float32)
    step, floor = np.float32(rate), np.float32(0.01)
    for i in prange(len(paths)):
        x, d = sent[splits[i] : splits[i + 1]], heard[splits[i] : splits[i + 1]]
        w0 = w1 = w2 = w3 = np.float32(0)
        x1, x2, x3 = x[2], x[1], x[0]
        for t in range(3, len(x)):
            x0 = x[t]
            gain = step / ((x0 * x0 + x1 * x1) + (x2 * x2 + x3 * x3) + floor)
            error = d[t] - ((w0 * x0 + w1 * x1) + (w2 * x2 + w3 * x3))
            w0, w1 = w0 + error * (gain * x0), w1 + error * (gain * x1)
            w2, w3 = w2 + error * (gain * x2), w3 + error * (gain * x3)
            x1, x2, x3 = x0, x1, x2
        paths[i, 0], paths[i, 1], paths[i, 2], paths[i, 3] = w0, w1, w2, w3
    return paths
