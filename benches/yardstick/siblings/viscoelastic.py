"""Stress in a polymer whose temperature varies: 36 points of 10 Maxwell elements, float64."""

import jax.numpy as jnp
import numpy as np
from jax import lax

SIZES = {"small": 4, "large": 7_000}


def inputs(rng, n):
    stretch, reduced_dt = rng.normal(0, 1e-3, (n, 36)), rng.lognormal(np.log(0.02), 0.5, (n, 36))
    return stretch, reduced_dt, rng.uniform(50, 400, (36, 10)), np.logspace(-2, 2.5, 10)


def kernel(stretch, reduced_dt, moduli, taus):
    branches, stress = np.zeros_like(moduli), np.empty_like(stretch)
    for t in range(len(stretch)):
        half_decay = np.exp(-0.5 * reduced_dt[t, :, None] / taus)
        branches = half_decay * (half_decay * branches + moduli * stretch[t, :, None])
        stress[t] = branches.sum(axis=1)
    return stress


def by_hand(stretch, reduced_dt, moduli, taus):
    branches, stress, rates = np.zeros_like(moduli), np.empty_like(stretch), -0.5 / taus
    for t in range(len(stretch)):
        for p in range(moduli.shape[0]):
            total, step, push = 0.0, reduced_dt[t, p], stretch[t, p]
            for k in range(moduli.shape[1]):
                half_decay = np.exp(step * rates[k])
                branches[p, k] = half_decay * (half_decay * branches[p, k] + moduli[p, k] * push)
                total += branches[p, k]
            stress[t, p] = total
    return stress


def with_jax(stretch, reduced_dt, moduli, taus):
    rates = -0.5 / taus

    def step(branches, now):
        push, dt = now
        half_decay = jnp.exp(dt[:, None] * rates)
        branches = half_decay * (half_decay * branches + moduli * push[:, None])
        return branches, branches.sum(axis=1)

    return lax.scan(step, jnp.zeros_like(moduli), (stretch, reduced_dt))[1]
