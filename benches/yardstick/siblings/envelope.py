"""An audio envelope follower: one float32 recurrence that rises fast and falls slowly."""

import jax.numpy as jnp
import numpy as np
from jax import lax

SIZES = {"small": 200, "large": 4_500_000}


def inputs(rng, n):
    loudness = 0.2 + 0.15 * np.sin(np.arange(n) / 4_000)
    return (loudness * rng.normal(size=n)).astype(np.float32), np.float32(0.2), np.float32(0.01)


def kernel(samples, attack, release):
    level, envelope = np.float32(0), np.empty_like(samples)
    for t, size in enumerate(np.abs(samples)):
        rate = attack if size > level else release
        level += rate * (size - level)
        envelope[t] = level
    return envelope


def by_hand(samples, attack, release):
    level, envelope = np.float32(0), np.empty_like(samples)
    stay_up, stay_down = np.float32(1) - attack, np.float32(1) - release
    for t in range(len(samples)):
        size = abs(samples[t])
        up, down = stay_up * level + attack * size, stay_down * level + release * size
        level = up if size > level else down
        envelope[t] = level
    return envelope


def with_jax(samples, attack, release):
    def step(level, size):
        return (level + jnp.where(size > level, attack, release) * (size - level),) * 2

    return lax.scan(step, jnp.float32(0), jnp.abs(samples))[1]
