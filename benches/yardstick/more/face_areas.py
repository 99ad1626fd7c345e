"""A gather: the area of each polygon of a mesh, from about five float64 vertices in space."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 20, "large": 750_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 5, least=3)
    vertices = rng.normal(size=(n + 200, 3))
    nearby = np.repeat(np.arange(n), np.diff(splits)) + rng.integers(0, 200, splits[-1])
    return vertices, rows(nearby, splits, np.int32)


def kernel(vertices, faces):
    areas = np.empty(len(faces))
    for i, face in enumerate(faces):
        corners = vertices[face]
        spokes = corners[1:] - corners[0]
        normal = np.cross(spokes[:-1], spokes[1:]).sum(axis=0)
        areas[i] = 0.5 * np.linalg.norm(normal)
    return areas


def by_hand(vertices, ids, splits):
    areas, xyz = np.empty(len(splits) - 1), vertices.ravel()
    for i in prange(len(areas)):
        p, q = 3 * ids[splits[i]], 3 * ids[splits[i] + 1]
        ox, oy, oz = xyz[p], xyz[p + 1], xyz[p + 2]
        ax, ay, az = xyz[q] - ox, xyz[q + 1] - oy, xyz[q + 2] - oz
        nx, ny, nz = 0.0, 0.0, 0.0
        for k in range(splits[i] + 2, splits[i + 1]):
            r = 3 * ids[k]
            bx, by, bz = xyz[r] - ox, xyz[r + 1] - oy, xyz[r + 2] - oz
            nx += ay * bz - az * by
            ny += az * bx - ax * bz
            nz += ax * by - ay * bx
            ax, ay, az = bx, by, bz
        areas[i] = 0.5 * np.sqrt(nx * nx + ny * ny + nz * nz)
    return areas
