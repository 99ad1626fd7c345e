"""Magnetic resonance under weak pulses: 45 positions of 7 chemical species, complex64."""

import jax.numpy as jnp
import numpy as np
from jax import lax

SIZES = {"small": 4, "large": 7_000}


def inputs(rng, n):
    pulses = (0.05 * rng.normal(size=(n, 2)) @ (1, 1j)).astype(np.complex64)
    gradients, positions = rng.uniform(-1, 1, n), np.linspace(-1, 1, 45)
    shifts, decays = rng.normal(0, 0.3, (45, 7)), rng.uniform(0.9, 0.99, 7)
    reals = gradients, positions, shifts, decays, rng.dirichlet(np.ones(7))
    return pulses, *(x.astype(np.float32) for x in reals)


def kernel(pulses, gradients, positions, shifts, decays, shares):
    spins = np.zeros(shifts.shape, np.complex64)
    signal = np.empty((len(pulses), len(positions)), np.float32)
    for t in range(len(pulses)):
        angles = gradients[t] * positions[:, None] + shifts
        spins = decays * np.exp(-1j * angles) * spins + 1j * pulses[t]
        signal[t] = np.abs((spins * shares).sum(axis=1))
    return signal


def by_hand(pulses, gradients, positions, shifts, decays, shares):
    xs, ys = np.zeros_like(shifts), np.zeros_like(shifts)
    signal = np.empty((len(pulses), len(positions)), np.float32)
    for t in range(len(pulses)):
        push_x, push_y = -pulses[t].imag, pulses[t].real
        for p in range(len(positions)):
            turn, sum_x, sum_y = gradients[t] * positions[p], np.float32(0), np.float32(0)
            for k in range(len(shares)):
                angle = turn + shifts[p, k]
                cos, sin = decays[k] * np.cos(angle), decays[k] * np.sin(angle)
                x = cos * xs[p, k] + sin * ys[p, k] + push_x
                y = cos * ys[p, k] - sin * xs[p, k] + push_y
                xs[p, k], ys[p, k] = x, y
                sum_x += shares[k] * x
                sum_y += shares[k] * y
            signal[t, p] = np.sqrt(sum_x * sum_x + sum_y * sum_y)
    return signal


def with_jax(pulses, gradients, positions, shifts, decays, shares):
    def step(spins, now):
        pulse, gradient = now
        angles = gradient * positions[:, None] + shifts
        spins = decays * jnp.exp(-1j * angles) * spins + 1j * pulse
        return spins, jnp.abs((spins * shares).sum(axis=1))

    return lax.scan(step, jnp.zeros(shifts.shape, jnp.complex64), (pulses, gradients))[1]
