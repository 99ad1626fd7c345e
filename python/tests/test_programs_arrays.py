"""Iterations that carry arrays from step to step, against CPython."""

import math
from collections import deque

import numpy as np
import pytest
from conftest import Programs, check

rng = np.random.default_rng(0)
program = Programs()


def normal(*shape):
    return rng.normal(size=shape)


def positive_definite(n):
    a = normal(n, n)
    return a @ a.T + n * np.eye(n)


@program(normal(8, 9), 1e-3)
def jacobi(u, tolerance):
    new, error, sweeps = u.copy(), np.inf, 0
    while error > tolerance and sweeps < 50:
        new[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
        error = np.abs(new - u).max()
        u, new = new, u
        sweeps += 1
    return u, sweeps


@program(rng.integers(0, 2, (7, 7)).astype(np.uint8), 3)
def life(board, steps):
    for _ in range(steps):
        around = sum(
            np.roll(np.roll(board, i, 0), j, 1)
            for i in (-1, 0, 1)
            for j in (-1, 0, 1)
            if i != 0 or j != 0
        )
        board = ((around == 3) | ((board == 1) & (around == 2))).astype(np.uint8)
    return board


@program(positive_definite(6), normal(6))
def conjugate_gradient(a, b, x=None, tolerance=1e-6):
    if x is None:
        x = np.zeros_like(b)
    r = b - a @ x
    p = r
    old = r.dot(r)
    for k in range(len(b)):  # noqa: B007
        ap = a @ p
        alpha = old / p.dot(ap)
        x += alpha * p
        r = r - alpha * ap
        new = r.dot(r)
        if math.sqrt(new) < tolerance:
            break
        p = r + new / old * p
        old = new
    return x, k


@program(np.array([1.0, 1.0, 1.0]), 0.01, 20)
def lorenz(state, dt, steps):
    def slope(s, sigma=10, rho=28, beta=8 / 3):
        x, y, z = s
        return np.array([sigma * (y - x), x * (rho - z) - y, x * y - beta * z])

    path = [state]
    for _ in range(steps):
        y = path[-1]
        k1 = slope(y)
        k2 = slope(y + dt / 2 * k1)
        k3 = slope(y + dt / 2 * k2)
        k4 = slope(y + dt * k3)
        path.append(y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    return np.array(path)


@program(normal(30, 2), 3)
def k_means(points, k):
    centres, labels = points[:k], None
    for _ in range(20):
        distances = ((points[:, None] - centres[None]) ** 2).sum(-1)
        nearest = distances.argmin(1)
        if labels is not None and np.array_equal(nearest, labels):
            break
        labels = nearest
        centres = np.array([points[labels == j].mean(0) for j in range(k)])
    return centres, labels


@program(normal(5, 3), normal(5, 3), rng.random(5), 0.01)
def n_body(position, velocity, mass, dt):
    def pull():
        force = np.zeros_like(position)
        for i, p in enumerate(position):
            for j in range(i):
                d = position[j] - p
                d /= (d @ d + 0.1) ** 1.5
                force[i] += mass[j] * d
                force[j] -= mass[i] * d
        return force

    acceleration, energies = pull(), []
    for _ in range(4):
        velocity += 0.5 * dt * acceleration
        position += dt * velocity
        acceleration = pull()
        velocity += 0.5 * dt * acceleration
        energies.append(0.5 * np.sum(mass * (velocity**2).sum(axis=1)))
    return energies


@program(normal(16))
def fourier(signal):
    a, n, j = signal.astype(complex), len(signal), 0
    for i in range(1, n):
        bit = n >> 1
        while j & bit:
            j ^= bit
            bit >>= 1
        j ^= bit
        if i < j:
            a[i], a[j] = a[j], a[i]
    size = 2
    while size <= n:
        turns = np.exp(-2j * np.pi * np.arange(size // 2) / size)
        for block in a.reshape(-1, size):
            odd = block[size // 2 :] * turns
            block[size // 2 :] = block[: size // 2] - odd
            block[: size // 2] += odd
        size *= 2
    return a


@program(normal(3), np.array([1.0, -0.5, 0.1]), normal(20))
def recursive_filter(b, a, x):
    inputs, outputs, y = [0.0] * len(b), deque([0.0] * (len(a) - 1)), np.empty_like(x)
    for n, sample in enumerate(x):
        inputs = [sample] + inputs[:-1]
        y[n] = np.dot(b, inputs) - sum(c * o for c, o in zip(a[1:], outputs))
        outputs.appendleft(y[n])
        outputs.pop()
    return y


@program(normal(20), 4)
def moving_average(x, width):
    window, out = deque(maxlen=width), []
    for value in x:
        window.append(value)
        out.append(sum(window) / len(window))
    return out


@program(normal(10, 3), normal(10, 1), normal(3, 4), normal(4, 1))
def train(x, y, w1, w2):
    weights = [w1.copy(), w2.copy()]
    biases = [np.zeros(w.shape[1]) for w in weights]
    losses = []
    for epoch in range(20):
        activations = [x]
        for w, b in zip(weights, biases):
            activations.append(np.tanh(activations[-1] @ w + b))
        delta = activations[-1] - y
        if epoch % 5 == 0:
            losses.append(float(np.mean(delta**2)))
        for layer in range(len(weights) - 1, -1, -1):
            delta = delta * (1 - activations[layer + 1] ** 2)
            gradient = activations[layer].T @ delta
            biases[layer] -= 0.1 * delta.sum(axis=0)
            delta = delta @ weights[layer].T
            weights[layer] -= 0.1 * gradient
    return weights, biases, losses


@program(normal(3), 30)
def nelder_mead(start, steps):
    def f(p):
        return np.sum((p - 1) ** 2)

    simplex = [start] + [start + step for step in np.eye(len(start))]
    for _ in range(steps):
        simplex.sort(key=f)
        centre = np.mean(simplex[:-1], axis=0)
        reflected = 2 * centre - simplex[-1]
        if f(reflected) < f(simplex[-2]):
            simplex[-1] = reflected
        else:
            simplex = [(p + simplex[0]) / 2 for p in simplex]
    return min(simplex, key=f)


@program(normal(6, 4))
def gram_schmidt(a):
    basis = []
    for column in a.T:
        w = column - sum(np.dot(column, q) * q for q in basis)
        if (norm := np.linalg.norm(w)) > 1e-10:
            basis.append(w / norm)
    return np.column_stack(basis)


@program(normal(6, 3), normal(6))
def ridge(x, y):
    gram = x.T @ x
    gram.flat[:: len(gram) + 1] += 0.1
    return np.linalg.solve(gram, x.T @ y)


@program(rng.integers(0, 12, 30))
def histogram_2d(cells):
    image = np.zeros((3, 4))
    flat = image.ravel()
    for cell in cells:
        flat[cell] += 1
    return image


@program(6, 5, 20)
def mandelbrot(width, height, limit):
    counts = np.zeros((height, width), np.int32)
    for i, y in enumerate(np.linspace(-1, 1, height)):
        for j, x in enumerate(np.linspace(-2, 1, width)):
            z, c = 0, complex(x, y)
            for n in range(limit):
                z = z * z + c
                if abs(z) > 2:
                    counts[i, j] = n
                    break
    return counts


@program(3, normal(5, 6), normal(5, 6), normal(5, 6), normal(3))
def fdtd_2d(steps, ex, ey, hz, source):
    for t in range(steps):
        ey[0, :] = source[t]
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


@program(normal(6), 8)
def wave(u0, steps):
    previous, current, following = u0.copy(), u0.copy(), np.zeros_like(u0)
    frames = []
    for step in range(steps):
        following[1:-1] = 2 * current[1:-1] - previous[1:-1] + 0.2 * np.diff(current, 2)
        previous, current, following = current, following, previous
        if step % 2 == 0:
            frames.append(current.copy())
    return np.stack(frames)


@program(normal(8, 3), normal(8))
def adam(x, y):
    parameters = {"w": np.zeros(3), "b": np.zeros(1)}
    moments = {name: np.zeros_like(value) for name, value in parameters.items()}
    for t in range(1, 10):
        error = x @ parameters["w"] + parameters["b"] - y
        gradients = {"w": x.T @ error, "b": error.sum(keepdims=True)}
        for name in parameters:
            moments[name] = 0.9 * moments[name] + 0.1 * gradients[name]
            parameters[name] -= 0.01 * moments[name] / (1 - 0.9**t)
    return parameters


@program(12345, 20)
def random_walk(seed, steps):
    state = [seed]

    def uniform():
        state[0] = (1103515245 * state[0] + 12345) % 2**31
        return state[0] / 2**31

    moves = {0: (1, 0), 1: (-1, 0), 2: (0, 1), 3: (0, -1)}
    x = y = 0
    visited = {(x, y)}
    for _ in range(steps):
        dx, dy = moves[int(4 * uniform())]
        x, y = x + dx, y + dy
        visited.add((x, y))
    return len(visited), math.hypot(x, y)


@program(normal(6, 3))
def running_moments(samples):
    mean = spread = 0.0
    for count, sample in enumerate(samples[:, 0], start=1):
        delta = sample - mean
        mean += delta / count
        spread += delta * (sample - mean)
    total = None
    for row in samples:
        if total is None:
            total = row.copy()
        else:
            total += row
    return mean, spread / (count - 1), total


@pytest.mark.parametrize(("function", "args"), program.cases)
def test_program(function, args):
    check(function, *args, rtol=1e-8, atol=1e-12)
