"""Plain NumPy functions, which the Rust examples, the benchmarks and `looplift run` compile."""

import numpy as np

import looplift


def row_sums(rows):
    return np.array([row.sum() for row in rows])


def softmax_rows(scores):
    out = []
    for row in scores:
        weights = np.exp(row - row.max())
        out.append(weights / weights.sum())
    return looplift.ragged(out)


def smooth(x, alpha=0.5):
    level, levels = x[0], []
    for value in x:
        level = alpha * value + (1 - alpha) * level
        levels.append(level)
    return np.array(levels)


def fibonacci(n):
    current, following = 0.0, 1.0
    for _ in range(n):
        current, following = following, current + following
    return current


def diffuse(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.25 * (u[:-2] - 2 * u[1:-1] + u[2:])


def squared_misses(rows, target):
    return sum((row.sum() - target) ** 2 for row in rows)
