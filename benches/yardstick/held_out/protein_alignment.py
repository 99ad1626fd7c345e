"""The best local alignment of two uint8 proteins, with affine gaps: a 2-D recurrence in int32."""

import numpy as np

SIZES = {"small": 20, "large": 2_000}


def inputs(rng, n):
    a, b = rng.integers(0, 20, n, np.uint8), rng.integers(0, 20, n + n // 4, np.uint8)
    conserved = np.flatnonzero(rng.random(n // 2) < 0.6)
    b[n // 2 + conserved] = a[n // 4 + conserved]
    scores = np.triu(rng.integers(-4, 2, (20, 20)), 1)
    return a, b, (scores + scores.T + np.diag(rng.integers(4, 10, 20))).astype(np.int32), 11, 1


def kernel(a, b, scores, opening, extension):
    above, down, best = np.zeros(len(b) + 1, np.int32), np.zeros(len(b), np.int32), 0
    for residue in a:
        row, across = np.zeros(len(b) + 1, np.int32), 0
        for j in range(len(b)):
            down[j] = max(down[j] - extension, above[j + 1] - opening)
            across = max(across - extension, row[j] - opening)
            row[j + 1] = max(0, above[j] + scores[residue, b[j]], down[j], across)
        best = max(best, row.max())
        above = row
    return best


def by_hand(a, b, scores, opening, extension):
    row, down, best = np.zeros(len(b), np.int32), np.zeros(len(b), np.int32), 0
    for residue in a:
        against, diagonal, left, across = scores[residue], 0, 0, 0
        for j in range(len(b)):
            above = row[j]
            gap = max(down[j] - extension, above - opening)
            across = max(across - extension, left - opening)
            left = max(max(max(0, diagonal + against[b[j]]), gap), across)
            diagonal, row[j], down[j], best = above, left, gap, max(best, left)
    return best
