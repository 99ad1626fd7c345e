"""Small-state integrator: 100 Runge-Kutta steps of a three-state epidemic, for many rates."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from numba import prange

SIZES = {"small": 2, "large": 100_000}


def inputs(rng, n):
    return rng.uniform(0.2, 0.6, n), rng.uniform(0.05, 0.2, n), 0.5, 100


def slope(state, beta, gamma):
    infections, recoveries = beta * state[0] * state[1], gamma * state[1]
    return np.array([-infections, infections - recoveries, recoveries])


def kernel(betas, gammas, dt, steps):
    finals = []
    for beta, gamma in zip(betas, gammas):
        state = np.array([0.99, 0.01, 0.0])
        for _ in range(steps):
            k1 = slope(state, beta, gamma)
            k2 = slope(state + dt / 2 * k1, beta, gamma)
            k3 = slope(state + dt / 2 * k2, beta, gamma)
            k4 = slope(state + dt * k3, beta, gamma)
            state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        finals.append(state)
    return np.stack(finals)


def by_hand(betas, gammas, dt, steps):
    finals, half, sixth = np.empty((len(betas), 3)), dt / 2, dt / 6
    # A block of epidemics advances together, so that the inner loop vectorises.
    for block in prange((len(betas) + 255) // 256):
        start = 256 * np.int64(block)
        beta, gamma = betas[start : start + 256], gammas[start : start + 256]
        state = np.empty((3, len(beta)))
        s, i, r = state[0], state[1], state[2]
        for k in range(len(beta)):
            s[k], i[k], r[k] = 0.99, 0.01, 0.0
        for _ in range(steps):
            for k in range(len(beta)):
                b, g, s1, i1 = beta[k], gamma[k], s[k], i[k]
                in1, out1 = b * s1 * i1, g * i1
                i2 = i1 + half * (in1 - out1)
                in2, out2 = b * (s1 - half * in1) * i2, g * i2
                i3 = i1 + half * (in2 - out2)
                in3, out3 = b * (s1 - half * in2) * i3, g * i3
                i4 = i1 + dt * (in3 - out3)
                infected = sixth * (in1 + 2 * (in2 + in3) + b * (s1 - dt * in3) * i4)
                recovered = sixth * (out1 + 2 * (out2 + out3) + g * i4)
                s[k], i[k], r[k] = s1 - infected, i1 + infected - recovered, r[k] + recovered
        for k in range(len(beta)):
            finals[start + k, 0], finals[start + k, 1], finals[start + k, 2] = s[k], i[k], r[k]
    return finals


def with_jax(betas, gammas, dt, steps):
    def slopes(state):
        infections, recoveries = betas * state[0] * state[1], gammas * state[1]
        return -infections, infections - recoveries, recoveries

    def moved(state, time, rates):
        return tuple(x + time * rate for x, rate in zip(state, rates))

    def step(_, state):
        k1 = slopes(state)
        k2 = slopes(moved(state, dt / 2, k1))
        k3 = slopes(moved(state, dt / 2, k2))
        k4 = slopes(moved(state, dt, k3))
        return moved(state, dt / 6, [a + 2 * (b + c) + d for a, b, c, d in zip(k1, k2, k3, k4)])

    start = tuple(jnp.full_like(betas, share) for share in (0.99, 0.01, 0.0))
    return jnp.stack(lax.fori_loop(0, steps, step, start), axis=1)
