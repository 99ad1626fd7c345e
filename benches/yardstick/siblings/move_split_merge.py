"""Move-split-merge distances from a float32 series to each prefix of another: a 2-D recurrence."""

import numpy as np

SIZES = {"small": 16, "large": 1_400}


def inputs(rng, n):
    a, b = rng.normal(size=n).cumsum(), rng.normal(size=3 * n // 2).cumsum()
    return a.astype(np.float32), b.astype(np.float32), np.float32(0.5)


def outside(x, a, b):
    return max(min(a, b) - x, x - max(a, b), 0)


def kernel(a, b, fee):
    cost = np.empty(len(b), np.float32)
    cost[0] = abs(a[0] - b[0])
    for j in range(1, len(b)):
        cost[j] = cost[j - 1] + (fee + outside(b[j], a[0], b[j - 1]))
    for i in range(1, len(a)):
        above = cost.copy()
        cost[0] = above[0] + (fee + outside(a[i], a[i - 1], b[0]))
        for j in range(1, len(b)):
            move = above[j - 1] + abs(a[i] - b[j])
            merge = above[j] + (fee + outside(a[i], a[i - 1], b[j]))
            split = cost[j - 1] + (fee + outside(b[j], a[i], b[j - 1]))
            cost[j] = min(move, merge, split)
    return cost


def by_hand(a, b, fee):
    def price(x, p, q):
        return fee + max(max(min(p, q) - x, x - max(p, q)), np.float32(0))

    cost = np.empty(len(b), np.float32)
    cost[0] = abs(a[0] - b[0])
    for j in range(1, len(b)):
        cost[j] = cost[j - 1] + price(b[j], a[0], b[j - 1])
    for i in range(1, len(a)):
        x, last_x, last_y, diagonal = a[i], a[i - 1], b[0], cost[0]
        cost[0] = left = diagonal + price(x, last_x, last_y)
        for j in range(1, len(b)):
            y, above = b[j], cost[j]
            best = min(diagonal + abs(x - y), above + price(x, last_x, y))
            left = min(best, left + price(y, x, last_y))
            diagonal, last_y, cost[j] = above, y, left
    return cost
