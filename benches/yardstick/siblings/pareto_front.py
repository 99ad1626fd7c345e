"""The Pareto front of designs with 5 float32 costs: a carried array that shrinks."""

import numpy as np

SIZES = {"small": 30, "large": 8_000}


def inputs(rng, n):
    trade_offs = rng.dirichlet(np.full(5, 4.0), n)
    return ((trade_offs * rng.uniform(1, 2, (n, 1))).astype(np.float32),)


def kernel(costs):
    order, front = np.argsort(costs[:, 0], kind="mergesort"), []
    while len(order) > 0:
        best, rest = order[0], order[1:]
        front.append(best)
        order = rest[np.any(costs[rest] < costs[best], axis=1)]
    return np.array(front)


def by_hand(costs):
    order = np.argsort(costs[:, 0], kind="mergesort")
    done, end = 0, len(order)
    while done < end:
        i, kept = order[done], done + 1
        a, b, c, d, e = costs[i, 0], costs[i, 1], costs[i, 2], costs[i, 3], costs[i, 4]
        for k in range(done + 1, end):
            j = order[k]
            row = costs[j]
            order[kept] = j
            kept += (row[0] < a) | (row[1] < b) | (row[2] < c) | (row[3] < d) | (row[4] < e)
        done, end = done + 1, kept
    return order[:end]


with_numpy = kernel
