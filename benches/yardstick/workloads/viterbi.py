"""Max-plus products with back pointers, then a backward walk: 32 states."""

import jax.numpy as jnp
import numpy as np
from jax import lax

SIZES = {"small": 10, "large": 20_000}


def inputs(rng, n):
    return rng.normal(size=(n, 32)).astype(np.float32), rng.normal(size=(32, 32)).astype(np.float32)


def kept_alive(emissions, _transitions):
    """The bytes of the kernel's back pointers."""
    return 8 * emissions.size


def kernel(emissions, transitions):
    score, back = emissions[0], np.zeros(emissions.shape, np.int64)
    for t in range(1, len(emissions)):
        candidates = score[:, None] + transitions
        back[t] = candidates.argmax(axis=0)
        score = candidates.max(axis=0) + emissions[t]
    path = np.empty(len(emissions), np.int64)
    path[-1] = score.argmax()
    for t in range(len(emissions) - 1, 0, -1):
        path[t - 1] = back[t, path[t]]
    return path


def by_hand(emissions, transitions):
    steps, states = emissions.shape
    score, best = emissions[0].copy(), np.empty(states, np.float32)
    back = np.zeros((steps, states), np.int32)
    for t in range(1, steps):
        source = back[t]
        best[:] = -np.inf
        for i in range(states):
            start, row = score[i], transitions[i]
            for j in range(states):
                candidate = start + row[j]
                better = candidate > best[j]
                source[j] = np.int32(i) if better else source[j]
                best[j] = candidate if better else best[j]
        for j in range(states):
            score[j] = best[j] + emissions[t, j]
    path = np.empty(steps, np.int64)
    path[-1] = score.argmax()
    for t in range(steps - 1, 0, -1):
        path[t - 1] = back[t, path[t]]
    return path


def with_jax(emissions, transitions):
    def step(score, emission):
        candidates = score[:, None] + transitions
        return candidates.max(axis=0) + emission, candidates.argmax(axis=0)

    score, back = lax.scan(step, emissions[0], emissions[1:])
    first, rest = lax.scan(lambda s, row: (row[s], s), score.argmax(), back, reverse=True)
    return jnp.concatenate((first[None], rest))
