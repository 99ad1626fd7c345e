"""A small-state integrator: a float64 quaternion per device, from 250 gyroscope readings."""

import numpy as np
from numba import prange

SIZES = {"small": 2, "large": 3_000}


def inputs(rng, n):
    return rng.normal(0, 2, (n, 250, 3)), 0.01


def kernel(gyro, dt):
    attitudes = []
    for readings in gyro:
        q = np.array([1.0, 0.0, 0.0, 0.0])
        for x, y, z in readings:
            omega = np.array([[0, -x, -y, -z], [x, 0, z, -y], [y, -z, 0, x], [z, y, -x, 0]])
            q = q + 0.5 * dt * (omega @ q)
            q /= np.linalg.norm(q)
        attitudes.append(q)
    return np.stack(attitudes)


def by_hand(gyro, dt):
    attitudes, half = np.empty((len(gyro), 4)), 0.5 * dt
    for i in prange(len(gyro)):
        a, b, c, d = 1.0, 0.0, 0.0, 0.0
        for t in range(gyro.shape[1]):
            x, y, z = half * gyro[i, t, 0], half * gyro[i, t, 1], half * gyro[i, t, 2]
            e = (a - x * b) - (y * c + z * d)
            f = (b + x * a) + (z * c - y * d)
            g = (c + y * a) + (x * d - z * b)
            h = (d + z * a) + (y * b - x * c)
            scale = 1 / np.sqrt((e * e + f * f) + (g * g + h * h))
            a, b, c, d = e * scale, f * scale, g * scale, h * scale
        attitudes[i, 0], attitudes[i, 1], attitudes[i, 2], attitudes[i, 3] = a, b, c, d
    return attitudes
