"""Table-filling: the best int64 value for every capacity, one item at a time."""

import numpy as np

SIZES = {"small": 10, "large": 3_000}


def inputs(rng, n):
    return rng.integers(1, 40, n), rng.integers(1, 1000, n), 8 * n


def kernel(weights, values, capacity):
    best = np.zeros(capacity + 1, np.int64)
    for weight, value in zip(weights, values):
        if weight <= capacity:
            best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    return best


def by_hand(weights, values, capacity):
    # Two rows take turns, so that the inner loop runs forwards and vectorises.
    best, after = np.zeros(capacity + 1, np.int64), np.empty(capacity + 1, np.int64)
    for item in range(len(weights)):
        weight, value = weights[item], values[item]
        if weight <= capacity:
            for room in range(weight):
                after[room] = best[room]
            without, out = best[weight:], after[weight:]
            for room in range(len(out)):
                out[room] = max(without[room], best[room] + value)
            best, after = after, best
    return best


def with_numpy(weights, values, capacity):
    best, scratch = np.zeros(capacity + 1, np.int64), np.empty(capacity + 1, np.int64)
    for weight, value in zip(weights.tolist(), values.tolist()):
        if weight <= capacity:
            kept = best[weight:]
            np.maximum(kept, np.add(best[:-weight], value, scratch[weight:]), out=kept)
    return best
