"""The long expressive memory cell, with two learned time steps: 10 inputs, 40 units, float64."""

import jax
import jax.numpy as jnp
import numpy as np

SIZES = {"small": 8, "large": 5_000}


def inputs(rng, n):
    shapes = ((10, 160), (40, 120), (40, 40), (160,))
    return rng.normal(size=(n, 10)), *(rng.normal(0, 0.12, shape) for shape in shapes), 0.8


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def kernel(xs, v, wy, wz, bias, dt):
    n = len(wz)
    y, z, states = np.zeros(n), np.zeros(n), np.empty((len(xs), n))
    for t, x in enumerate(xs):
        a, b = x @ v + bias, y @ wy
        z_step = dt * sigmoid(a[:n] + b[:n])
        y_step = dt * sigmoid(a[n : 2 * n] + b[n : 2 * n])
        z = (1 - z_step) * z + z_step * np.tanh(a[2 * n : 3 * n] + b[2 * n :])
        y = (1 - y_step) * y + y_step * np.tanh(a[3 * n :] + z @ wz)
        states[t] = y
    return states


def by_hand(xs, v, wy, wz, bias, dt):
    n = len(wz)
    projected, states = xs @ v, np.empty((len(xs), n))
    y, z, b, c = np.zeros(n), np.zeros(n), np.empty(3 * n), np.empty(n)
    for t in range(len(xs)):
        a = projected[t]
        np.dot(y, wy, b)
        for j in range(n):
            step = dt / (1 + np.exp(-(a[j] + bias[j] + b[j])))
            new = a[2 * n + j] + bias[2 * n + j] + b[2 * n + j]
            z[j] += step * (2 / (1 + np.exp(-2 * new)) - 1 - z[j])
        np.dot(z, wz, c)
        for j in range(n):
            step = dt / (1 + np.exp(-(a[n + j] + bias[n + j] + b[n + j])))
            new = a[3 * n + j] + bias[3 * n + j] + c[j]
            states[t, j] = y[j] = y[j] + step * (2 / (1 + np.exp(-2 * new)) - 1 - y[j])
    return states


def with_jax(xs, v, wy, wz, bias, dt):
    n = len(wz)

    def step(state, a):
        y, z = state
        b = y @ wy
        steps = dt * jax.nn.sigmoid(a[: 2 * n] + b[: 2 * n])
        z = z + steps[:n] * (jnp.tanh(a[2 * n : 3 * n] + b[2 * n :]) - z)
        y = y + steps[n:] * (jnp.tanh(a[3 * n :] + z @ wz) - y)
        return (y, z), y

    return jax.lax.scan(step, (jnp.zeros(n), jnp.zeros(n)), xs @ v + bias)[1]
