"""Cross product of two rows: the mean distance from one cloud of 3-D float32 points to another."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 2, "large": 40_000}
TILE = 48


def inputs(rng, n):
    both = poisson_splits(rng, n, 30, least=1), poisson_splits(rng, n, 50, least=1)
    return tuple(rows(rng.normal(size=(splits[-1], 3)), splits, np.float32) for splits in both)


def kernel(scans, shapes):
    distances = []
    for scan, shape in zip(scans, shapes):
        squared = ((scan[:, None, :] - shape[None, :, :]) ** 2).sum(axis=2)
        distances.append(np.sqrt(squared.min(axis=1)).mean())
    return np.array(distances)


def by_hand(scans, scan_splits, shapes, shape_splits):
    distances = np.empty(len(scan_splits) - 1, np.float32)
    # A scan is transposed into tiles of a constant width, so that the inner loop is whole vectors.
    for block in prange((len(distances) + 63) // 64):
        tile = np.zeros((4, TILE), np.float32)
        for pair in range(64 * block, min(64 * block + 64, len(distances))):
            scan, total = scans[scan_splits[pair] : scan_splits[pair + 1]], np.float32(0)
            for start in range(0, len(scan), TILE):
                part = scan[start : start + TILE]
                for i in range(len(part)):
                    tile[0, i], tile[1, i], tile[2, i] = part[i, 0], part[i, 1], part[i, 2]
                    tile[3, i] = 1e30
                for k in range(np.uint64(shape_splits[pair]), np.uint64(shape_splits[pair + 1])):
                    x, y, z = shapes[k, 0], shapes[k, 1], shapes[k, 2]
                    for i in range(TILE):
                        dx, dy, dz = tile[0, i] - x, tile[1, i] - y, tile[2, i] - z
                        tile[3, i] = min(tile[3, i], dx * dx + dy * dy + dz * dz)
                for i in range(len(part)):
                    total += np.sqrt(tile[3, i])
            distances[pair] = total / np.float32(len(scan))
    return distances
