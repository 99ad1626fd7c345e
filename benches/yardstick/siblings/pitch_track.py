"""Min-plus steps with back pointers, then a backward walk: 15 float64 pitch candidates a frame."""

import jax.numpy as jnp
import numpy as np
from jax import lax

SIZES = {"small": 10, "large": 55_000}


def inputs(rng, n):
    return np.log2(rng.uniform(75, 600, (n, 15))), rng.random((n, 15)), 0.35


def kernel(octaves, strengths, jump_cost):
    cost, back = -strengths[0], np.zeros(octaves.shape, np.int8)
    for t in range(1, len(octaves)):
        routes = cost + jump_cost * np.abs(octaves[t, :, None] - octaves[t - 1])
        back[t] = routes.argmin(axis=1)
        cost = routes.min(axis=1) - strengths[t]
    choice, track = cost.argmin(), np.empty(len(octaves))
    for t in range(len(octaves) - 1, -1, -1):
        track[t] = octaves[t, choice]
        choice = back[t, choice]
    return track


def by_hand(octaves, strengths, jump_cost):
    frames, width = octaves.shape
    cost, best = -strengths[0], np.empty(width)
    back = np.zeros((frames, width), np.int8)
    for t in range(1, frames):
        before = octaves[t - 1]
        for j in range(width):
            pitch, least, source = octaves[t, j], 1e300, 0
            for i in range(width):
                route = cost[i] + jump_cost * abs(pitch - before[i])
                better = route < least
                source = i if better else source
                least = route if better else least
            best[j], back[t, j] = least - strengths[t, j], source
        cost, best = best, cost
    choice, track = cost.argmin(), np.empty(frames)
    for t in range(frames - 1, -1, -1):
        track[t] = octaves[t, choice]
        choice = back[t, choice]
    return track


def with_jax(octaves, strengths, jump_cost):
    def step(cost, now):
        before, pitches, strength = now
        routes = cost + jump_cost * jnp.abs(pitches[:, None] - before)
        return routes.min(axis=1) - strength, routes.argmin(axis=1)

    cost, back = lax.scan(step, -strengths[0], (octaves[:-1], octaves[1:], strengths[1:]))
    first, rest = lax.scan(lambda s, row: (row[s], s), cost.argmin(), back, reverse=True)
    return octaves[jnp.arange(len(octaves)), jnp.concatenate((first[None], rest))]
