"""A loop until convergence: each star's radial velocity, by Kepler's equation for three planets."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 20, "large": 18_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 3, least=1)
    count = splits[-1]
    columns = (
        rng.uniform(0, 2 * np.pi, count),
        rng.uniform(0, 0.8, count),
        rng.exponential(9, count),
    )
    return *(rows(column, splits) for column in columns), 1e-10


def kernel(phases, eccentricities, amplitudes, tolerance):
    velocities = np.zeros(len(phases))
    for star in range(len(phases)):
        for phase, e, amplitude in zip(phases[star], eccentricities[star], amplitudes[star]):
            anomaly = phase + e * np.sin(phase)
            for _ in range(30):
                miss = anomaly - e * np.sin(anomaly) - phase
                if abs(miss) < tolerance:
                    break
                anomaly -= miss / (1 - e * np.cos(anomaly))
            true_cosine = (np.cos(anomaly) - e) / (1 - e * np.cos(anomaly))
            velocities[star] += amplitude * (true_cosine + e)
    return velocities


def by_hand(phases, splits, eccentricities, _e_splits, amplitudes, _amplitude_splits, tolerance):
    velocities = np.empty(len(splits) - 1)
    for star in prange(len(velocities)):
        velocity = 0.0
        for k in range(splits[star], splits[star + 1]):
            phase, e = phases[k], eccentricities[k]
            anomaly = phase + e * np.sin(phase)
            sine, cosine = np.sin(anomaly), np.cos(anomaly)
            for _ in range(30):
                miss = anomaly - e * sine - phase
                if abs(miss) < tolerance:
                    break
                anomaly -= miss / (1 - e * cosine)
                sine, cosine = np.sin(anomaly), np.cos(anomaly)
            velocity += amplitudes[k] * ((cosine - e) / (1 - e * cosine) + e)
        velocities[star] = velocity
    return velocities
