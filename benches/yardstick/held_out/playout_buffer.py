"""The bytes in a video player's buffer after each frame: one int32 recurrence between two walls."""

import jax.numpy as jnp
import numpy as np
from jax import lax

SIZES = {"small": 200, "large": 5_000_000}


def inputs(rng, n):
    return rng.gamma(2, 6_000, n).astype(np.int32), 12_000, 150_000


def kernel(frames, inflow, capacity):
    levels, level = np.empty_like(frames), capacity // 2
    for t, size in enumerate(frames):
        level = min(max(level + inflow - size, 0), capacity)
        levels[t] = level
    return levels


def by_hand(frames, inflow, capacity):
    levels, level = np.empty_like(frames), capacity // 2
    for t in range(len(frames)):
        level = min(max(level + (inflow - frames[t]), 0), capacity)
        levels[t] = level
    return levels


def with_jax(frames, inflow, capacity):
    def step(level, change):
        level = jnp.clip(level + change, 0, capacity).astype(jnp.int32)
        return level, level

    return lax.scan(step, jnp.int32(capacity // 2), inflow - frames)[1]
