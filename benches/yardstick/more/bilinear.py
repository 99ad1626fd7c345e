"""Gather: sample a uint8 colour image between its pixels, at float32 points along a path."""

import jax.numpy as jnp
import numpy as np
from numba import prange

SIZES = {"small": 30, "large": 1_500_000}


def inputs(rng, n):
    image = rng.integers(0, 256, (480, 640, 3), np.uint8)
    path = rng.normal(0, 3, (n, 2)).cumsum(0) % (478, 638)
    return image, path.astype(np.float32)


def kernel(image, points):
    colours = np.empty((len(points), image.shape[2]), np.float32)
    for k, (y, x) in enumerate(points):
        i, j = int(y), int(x)
        down, right = y - i, x - j
        top = (1 - right) * image[i, j] + right * image[i, j + 1]
        bottom = (1 - right) * image[i + 1, j] + right * image[i + 1, j + 1]
        colours[k] = (1 - down) * top + down * bottom
    return colours


def by_hand(image, points):
    colours, pixels = np.empty((len(points), 3), np.float32), image.reshape(-1)
    line, one = 3 * image.shape[1], np.float32(1)
    for k in prange(len(points)):
        y, x = points[k, 0], points[k, 1]
        i, j = np.int32(y), np.int32(x)
        down, right = y - np.float32(i), x - np.float32(j)
        up, left, at = one - down, one - right, i * line + 3 * j
        # Unsigned indices spare Numba its test for negative ones.
        for c in range(3):
            above, below = np.uint64(at + c), np.uint64(at + line + c)
            top = left * pixels[above] + right * pixels[above + np.uint64(3)]
            bottom = left * pixels[below] + right * pixels[below + np.uint64(3)]
            colours[k, c] = up * top + down * bottom
    return colours


def with_jax(image, points):
    whole = jnp.floor(points)
    i, j = whole.astype(jnp.int32).T
    down, right = (points - whole).T[:, :, None]
    top = (1 - right) * image[i, j] + right * image[i, j + 1]
    bottom = (1 - right) * image[i + 1, j] + right * image[i + 1, j + 1]
    return (1 - down) * top + down * bottom
