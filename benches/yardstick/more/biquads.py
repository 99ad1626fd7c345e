"""Small-state filter: three second-order sections in series on 6 float32 channels."""

import jax.numpy as jnp
import numpy as np
from jax import lax

SIZES = {"small": 30, "large": 600_000}


def inputs(rng, n):
    radius, angle = rng.uniform(0.6, 0.9, 3), rng.uniform(0.3, 0.8, 3)
    a1, a2 = -2 * radius * np.cos(angle), radius**2
    gain = (1 + a1 + a2) / 4
    sections = np.stack((gain, 2 * gain, gain, a1, a2), axis=1)
    return rng.normal(size=(n, 6)).astype(np.float32), sections.astype(np.float32)


def kernel(signal, sections):
    state = np.zeros((len(sections), 2, signal.shape[1]), np.float32)
    filtered = np.empty_like(signal)
    for t, x in enumerate(signal):
        for s, (b0, b1, b2, a1, a2) in enumerate(sections):
            y = b0 * x + state[s, 0]
            state[s, 0] = b1 * x - a1 * y + state[s, 1]
            state[s, 1] = b2 * x - a2 * y
            x = y
        filtered[t] = x
    return filtered


def by_hand(signal, sections):
    # Constant trip counts unroll, and the channels' chains overlap.
    filtered, state = np.empty_like(signal), np.zeros((3, 2, 6), np.float32)
    for t in range(len(signal)):
        for k in range(6):
            x = signal[t, k]
            for s in range(3):
                y = sections[s, 0] * x + state[s, 0, k]
                state[s, 0, k] = sections[s, 1] * x + state[s, 1, k] - sections[s, 3] * y
                state[s, 1, k] = sections[s, 2] * x - sections[s, 4] * y
                x = y
            filtered[t, k] = x
    return filtered


def with_jax(signal, sections):
    def step(state, x):
        after = []
        for (near, far), (b0, b1, b2, a1, a2) in zip(state, coefficients):
            y = b0 * x + near
            after.append((b1 * x - a1 * y + far, b2 * x - a2 * y))
            x = y
        return after, x

    coefficients, rest = [tuple(section) for section in sections], jnp.zeros_like(signal[0])
    return lax.scan(step, [(rest, rest)] * len(sections), signal)[1]
