"""A river's flow from the weather, by an LSTM with peepholes: 6 inputs, 28 units, float64."""

import jax
import jax.numpy as jnp
import numpy as np

SIZES = {"small": 8, "large": 8_000}


def inputs(rng, n):
    shapes = ((112, 6), (112, 28), (112,), (3, 28), (28,))
    return rng.normal(size=(n, 6)), *(rng.normal(0, 0.2, shape) for shape in shapes)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def kernel(weather, w, u, bias, peep, readout):
    h, cell, flow = np.zeros(len(readout)), np.zeros(len(readout)), np.empty(len(weather))
    for t, x in enumerate(weather):
        admit, forget, new, show = np.split(w @ x + u @ h + bias, 4)
        admit, forget = sigmoid(admit + peep[0] * cell), sigmoid(forget + peep[1] * cell)
        cell = forget * cell + admit * np.tanh(new)
        h = sigmoid(show + peep[2] * cell) * np.tanh(cell)
        flow[t] = readout @ h
    return flow


def by_hand(weather, w, u, bias, peep, readout):
    n, projected, flow = len(readout), weather @ w.T, np.empty(len(weather))
    h, cell, z = np.zeros(n), np.zeros(n), np.empty(4 * n)
    for t in range(len(weather)):
        a, total = projected[t], 0.0
        np.dot(u, h, z)
        for j in range(4 * n):
            z[j] += a[j] + bias[j]
        for j in range(n):
            admit = 1 / (1 + np.exp(-(z[j] + peep[0, j] * cell[j])))
            forget = 1 / (1 + np.exp(-(z[n + j] + peep[1, j] * cell[j])))
            cell[j] = forget * cell[j] + admit * (2 / (1 + np.exp(-2 * z[2 * n + j])) - 1)
        for j in range(n):
            show = 1 / (1 + np.exp(-(z[3 * n + j] + peep[2, j] * cell[j])))
            h[j] = show * (2 / (1 + np.exp(-2 * cell[j])) - 1)
            total += readout[j] * h[j]
        flow[t] = total
    return flow


def with_jax(weather, w, u, bias, peep, readout):
    def step(state, a):
        h, cell = state
        admit, forget, new, show = jnp.split(a + u @ h, 4)
        admit = jax.nn.sigmoid(admit + peep[0] * cell)
        cell = jax.nn.sigmoid(forget + peep[1] * cell) * cell + admit * jnp.tanh(new)
        h = jax.nn.sigmoid(show + peep[2] * cell) * jnp.tanh(cell)
        return (h, cell), readout @ h

    return jax.lax.scan(step, (jnp.zeros_like(readout),) * 2, weather @ w.T + bias)[1]
