"""A small-state integrator: FitzHugh-Nagumo neurons, by Runge-Kutta over about 150 currents."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 2, "large": 3_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 150, least=1)
    return rng.normal(0, 0.7, (n, 2)), rows(rng.normal(0.5, 0.2, splits[-1]), splits), 0.25


def slope(state, current):
    v, w = state
    return np.array([v - v**3 / 3 - w + current, 0.08 * (v + 0.7 - 0.8 * w)])


def kernel(starts, stimuli, dt):
    ends = np.empty_like(starts)
    for i, stimulus in enumerate(stimuli):
        state = starts[i]
        for current in stimulus:
            k1 = slope(state, current)
            k2 = slope(state + dt / 2 * k1, current)
            k3 = slope(state + dt / 2 * k2, current)
            k4 = slope(state + dt * k3, current)
            state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        ends[i] = state
    return ends


def by_hand(starts, currents, splits, dt):
    def rates(v, w, current):
        return (v + (current - w)) - (v * v) * (v * (1 / 3)), 0.08 * v + (0.056 - 0.064 * w)

    ends, half, sixth = np.empty_like(starts), dt / 2, dt / 6
    for i in prange(len(ends)):
        v, w = starts[i, 0], starts[i, 1]
        for t in range(splits[i], splits[i + 1]):
            current = currents[t]
            v1, w1 = rates(v, w, current)
            v2, w2 = rates(v + half * v1, w + half * w1, current)
            v3, w3 = rates(v + half * v2, w + half * w2, current)
            v4, w4 = rates(v + dt * v3, w + dt * w3, current)
            v += sixth * (v1 + 2 * (v2 + v3) + v4)
            w += sixth * (w1 + 2 * (w2 + w3) + w4)
        ends[i, 0], ends[i, 1] = v, w
    return ends
