"""The faintest seam down a uint8 overlap 150 pixels wide: int32 steps, then a backward walk."""

import jax.numpy as jnp
import numpy as np
from jax import lax

SIZES = {"small": 10, "large": 200_000}
WALL = 2**30


def inputs(rng, n):
    return (rng.integers(0, 256, (n, 150), np.uint8),)


def kept_alive(mismatch):
    """The bytes of the kernel's moves."""
    return mismatch.size


def kernel(mismatch):
    cost, moves = mismatch[0].astype(np.int32), np.zeros(mismatch.shape, np.int8)
    for y in range(1, len(mismatch)):
        padded = np.pad(cost, 1, constant_values=WALL)
        choices = np.stack((padded[:-2], cost, padded[2:]))
        moves[y] = choices.argmin(axis=0) - 1
        cost = choices.min(axis=0) + mismatch[y]
    seam = np.empty(len(mismatch), np.int64)
    seam[-1] = cost.argmin()
    for y in range(len(mismatch) - 1, 0, -1):
        seam[y - 1] = seam[y] + moves[y, seam[y]]
    return seam


def by_hand(mismatch):
    height, width = mismatch.shape
    cost, new = np.full(width + 2, WALL, np.int32), np.full(width + 2, WALL, np.int32)
    cost[1:-1], moves = mismatch[0], np.empty((height, width), np.int8)
    for y in range(1, height):
        row, move = mismatch[y], moves[y]
        for x in range(width):
            left, middle, right = cost[x], cost[x + 1], cost[x + 2]
            best = min(left, middle)
            move[x] = np.int8(1) if right < best else np.int8(-(left <= middle))
            new[x + 1] = min(best, right) + row[x]
        cost, new = new, cost
    seam = np.empty(height, np.int64)
    seam[-1] = cost[1:-1].argmin()
    for y in range(height - 1, 0, -1):
        seam[y - 1] = seam[y] + moves[y, seam[y]]
    return seam


def with_jax(mismatch):
    def step(cost, row):
        padded = jnp.pad(cost, 1, constant_values=WALL)
        left, right = padded[:-2], padded[2:]
        best = jnp.minimum(left, cost)
        move = jnp.where(right < best, 1, -(left <= cost).astype(jnp.int8))
        return jnp.minimum(best, right) + row, move

    cost, moves = lax.scan(step, mismatch[0].astype(jnp.int32), mismatch[1:])
    first, rest = lax.scan(lambda x, row: (x + row[x], x), cost.argmin(), moves, reverse=True)
    return jnp.concatenate((first[None], rest))
