"""Solvers and simulations, against CPython."""

# ruff: noqa: B007, E731, E741

import math
from collections import namedtuple
from math import exp, pi, sqrt

import numpy as np
import pytest
from conftest import check

rng = np.random.default_rng(1)


def cavity_pressure(p, b, dx, dy, nit=20):
    pn = np.empty_like(p)
    for _ in range(nit):
        pn = p.copy()
        p[1:-1, 1:-1] = (
            (pn[1:-1, 2:] + pn[1:-1, 0:-2]) * dy**2 + (pn[2:, 1:-1] + pn[0:-2, 1:-1]) * dx**2
        ) / (2 * (dx**2 + dy**2)) - dx**2 * dy**2 / (2 * (dx**2 + dy**2)) * b[1:-1, 1:-1]
        p[:, -1] = p[:, -2]
        p[0, :] = p[1, :]
        p[:, 0] = p[:, 1]
        p[-1, :] = 0
    return p


def laplacian(Z):
    return (
        np.roll(Z, 1, 0)
        + np.roll(Z, -1, 0)
        + np.roll(Z, 1, axis=1)
        + np.roll(Z, -1, axis=1)
        - 4 * Z
    )


def gray_scott(n, steps, F=0.035, k=0.06):
    U, V = np.ones((n, n)), np.zeros((n, n))
    r = n // 8
    mid = slice(n // 2 - r, n // 2 + r)
    U[mid, mid] = 0.5
    V[mid, mid] = 0.25
    for _ in range(steps):
        uvv = U * V * V
        U += 0.16 * laplacian(U) - uvv + F * (1 - U)
        V += 0.08 * laplacian(V) + uvv - (F + k) * V
    return U, V


def bicgstab(A, b, x0=None, tol=1e-8, maxiter=100):
    x = np.zeros_like(b) if x0 is None else x0.copy()
    r = b - A @ x
    r_hat = r.copy()
    rho = alpha = omega = 1.0
    v = p = np.zeros(len(b))
    for it in range(1, maxiter + 1):
        rho_new = r_hat.dot(r)
        beta = (rho_new / rho) * (alpha / omega)
        p = r + beta * (p - omega * v)
        v = A @ p
        alpha = rho_new / r_hat.dot(v)
        s = r - alpha * v
        t = A @ s
        omega = (t @ s) / (t @ t)
        x += alpha * p + omega * s
        r = s - omega * t
        rho = rho_new
        if np.linalg.norm(r) < tol:
            return x, it
    raise RuntimeError(f"no convergence after {maxiter} iterations")


def lu_solve(A, b):
    """Gaussian elimination with partial pivoting."""
    n = len(A)
    M = np.hstack([A.astype(float), b.reshape(-1, 1)])
    for k in range(n):
        piv = k + np.argmax(np.abs(M[k:, k]))
        if abs(M[piv, k]) < 1e-14:
            raise ValueError("singular")
        if piv != k:
            M[[k, piv]] = M[[piv, k]]
        for i in range(k + 1, n):
            M[i, k:] -= M[i, k] / M[k, k] * M[k, k:]
    x = np.zeros(n)
    for i in reversed(range(n)):
        x[i] = (M[i, -1] - M[i, i + 1 : n] @ x[i + 1 :]) / M[i, i]
    return x


def householder_qr(A):
    m, n = A.shape
    R = A.copy()
    Q = np.eye(m)
    for j in range(min(m - 1, n)):
        v = R[j:, j].copy()
        v[0] += np.copysign(np.linalg.norm(v), v[0])
        v /= np.linalg.norm(v)
        R[j:, :] -= 2.0 * np.outer(v, v @ R[j:, :])
        Q[:, j:] -= 2.0 * np.outer(Q[:, j:] @ v, v)
    return Q, np.triu(R)


def smooth(u, f, h):
    for i in range(1, len(u) - 1):
        u[i] = 0.5 * (u[i - 1] + u[i + 1] + h * h * f[i])


def v_cycle(u, f, levels):
    us, fs = [u.copy()], [f]
    h = 1.0 / (len(u) - 1)
    for l in range(levels - 1):
        smooth(us[l], fs[l], h)
        r = np.zeros_like(us[l])
        r[1:-1] = fs[l][1:-1] + np.diff(us[l], 2) / h**2
        fs.append(r[::2].copy())
        us.append(np.zeros(len(r) // 2 + 1))
        h *= 2
    for l in range(levels - 1, 0, -1):
        smooth(us[l], fs[l], h)
        us[l - 1][::2] += us[l]
        us[l - 1][1::2] += 0.5 * (us[l][:-1] + us[l][1:])
        h /= 2
    return us[0]


def lj_forces(pos, box):
    n = pos.shape[0]
    f = np.zeros_like(pos)
    pe = 0
    for i in range(n - 1):
        for j in range(i + 1, n):
            r = pos[i] - pos[j]
            r -= box * np.rint(r / box)
            r2 = np.dot(r, r)
            if r2 < 6.25:
                s6 = r2**-3
                pe += 4 * s6 * (s6 - 1)
                fij = 24 * s6 * (2 * s6 - 1) / r2 * r
                f[i] += fij
                f[j] -= fij
    return f, pe


def md(pos, vel, box, dt, steps):
    f, pe = lj_forces(pos, box)
    energies = np.zeros((steps, 2))
    for s in range(steps):
        vel += 0.5 * dt * f
        pos += dt * vel
        pos %= box
        f, pe = lj_forces(pos, box)
        vel += 0.5 * dt * f
        energies[s] = pe, 0.5 * np.sum(vel**2)
    return energies


def lorenz(t, y, sigma, rho, beta):
    x, y_, z = y
    return np.array([sigma * (y_ - x), x * (rho - z) - y_, x * y_ - beta * z])


def rk4(f, y0, ts, args=()):
    ys = np.zeros((len(ts),) + y0.shape)
    ys[0] = y0
    for i, (t0, t1) in enumerate(zip(ts[:-1], ts[1:])):
        h, y = t1 - t0, ys[i]
        k1 = f(t0, y, *args)
        k2 = f(t0 + h / 2, y + h / 2 * k1, *args)
        k3 = f(t0 + h / 2, y + h / 2 * k2, *args)
        k4 = f(t1, y + h * k3, *args)
        ys[i + 1] = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return ys


def lorenz_path(y0, T, n):
    return rk4(lorenz, y0, np.linspace(0, T, n), args=(10.0, 28.0, 8 / 3))


def xorshift(state):
    x = state[0]
    x ^= x << np.uint64(13)
    x ^= x >> np.uint64(7)
    x ^= x << np.uint64(17)
    state[0] = x
    return (x >> np.uint64(11)) * 2.0**-53


def ising(spins, beta, sweeps, seed):
    state = np.array([seed], dtype=np.uint64)
    L = spins.shape[0]
    mags = []
    for _ in range(sweeps):
        for _ in range(L * L):
            i, j = int(xorshift(state) * L), int(xorshift(state) * L)
            nb = spins[(i + 1) % L, j] + spins[i - 1, j] + spins[i, (j + 1) % L] + spins[i, j - 1]
            dE = 2 * spins[i, j] * nb
            if dE <= 0 or xorshift(state) < exp(-beta * dE):
                spins[i, j] *= -1
        mags.append(spins.mean())
    return np.asarray(mags)


def asian_option(S0, K, r, sigma, T, n_steps, n_paths, seed=42):
    def uniform():
        nonlocal seed
        seed = (1103515245 * seed + 12345) % 2**31
        return (seed + 0.5) / 2**31

    def gauss():
        return sqrt(-2 * math.log(uniform())) * math.cos(2 * pi * uniform())

    dt = T / n_steps
    payoffs = np.empty(n_paths)
    for p in range(n_paths):
        S, avg = S0, 0
        for _ in range(n_steps):
            S *= exp((r - sigma**2 / 2) * dt + sigma * sqrt(dt) * gauss())
            avg += S
        payoffs[p] = max(avg / n_steps - K, 0)
    return exp(-r * T) * payoffs.mean(), payoffs.std(ddof=1) / sqrt(n_paths)


Params = namedtuple("Params", "beta gamma dt")


def sir(params, S, I, R, days):
    out = [(S, I, R)]
    N = S + I + R
    for _ in range(int(days / params.dt)):
        new_inf = params.beta * S * I / N * params.dt
        new_rec = params.gamma * I * params.dt
        S, I, R = S - new_inf, I + new_inf - new_rec, R + new_rec
        out.append((S, I, R))
    return np.array(out)


def durbin(r):
    y = np.empty_like(r)
    alpha = -r[0]
    beta = 1.0
    y[0] = -r[0]
    for k in range(1, r.shape[0]):
        beta *= 1.0 - alpha * alpha
        alpha = -(r[k] + np.dot(np.flip(r[:k]), y[:k])) / beta
        y[:k] += alpha * np.flip(y[:k])
        y[k] = alpha
    return y


CX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
CY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
WEIGHTS = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)


def lattice_boltzmann(F, wall, tau, steps):
    for _ in range(steps):
        for i, cx, cy in zip(range(9), CX, CY):
            F[:, :, i] = np.roll(F[:, :, i], (cy, cx), axis=(0, 1))
        bounced = F[wall, :][:, [0, 3, 4, 1, 2, 7, 8, 5, 6]]
        rho = np.sum(F, 2)
        ux = np.sum(F * CX, 2) / rho
        uy = np.sum(F * CY, 2) / rho
        Feq = np.zeros(F.shape)
        for i, w in enumerate(WEIGHTS):
            cu = CX[i] * ux + CY[i] * uy
            Feq[..., i] = rho * w * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * (ux**2 + uy**2))
        F += -(1.0 / tau) * (F - Feq)
        F[wall, :] = bounced
    return rho


def rosenbrock(p):
    return sum(100.0 * (p[1:] - p[:-1] ** 2.0) ** 2.0 + (1 - p[:-1]) ** 2.0)


def nelder_mead(x0, iters):
    n = len(x0)
    simplex = [x0]
    for i in range(n):
        x = x0.copy()
        x[i] += 0.1
        simplex.append(x)
    for _ in range(iters):
        simplex.sort(key=rosenbrock)
        centroid = np.mean(simplex[:-1], axis=0)
        xr = centroid + (centroid - simplex[-1])
        if rosenbrock(xr) < rosenbrock(simplex[0]):
            xe = centroid + 2 * (xr - centroid)
            simplex[-1] = xe if rosenbrock(xe) < rosenbrock(xr) else xr
        elif rosenbrock(xr) < rosenbrock(simplex[-2]):
            simplex[-1] = xr
        else:
            simplex = [simplex[0] + 0.5 * (p - simplex[0]) for p in simplex]
    return simplex[0]


def spd(n):
    m = rng.random((n, n))
    return m @ m.T + n * np.eye(n)


GRID = np.mgrid[0:3, 0:3, 0:3].reshape(3, -1).T * 1.2 + rng.random((27, 3)) * 0.05

CASES = [
    (cavity_pressure, rng.random((12, 14)), rng.random((12, 14)), 0.1, 0.2),
    (gray_scott, 16, 10),
    (bicgstab, spd(12), rng.random(12)),
    (lu_solve, rng.integers(-9, 9, (6, 6)), rng.random(6)),
    (householder_qr, rng.random((7, 4))),
    (v_cycle, np.zeros(33), rng.random(33), 4),
    (md, GRID, rng.normal(size=(27, 3)), 3.6, 0.002, 4),
    (lorenz_path, np.ones(3), 1.0, 100),
    (ising, rng.choice(np.array([-1, 1], np.int8), (8, 8)), 0.4, 5, 88172645463325252),
    (asian_option, 100, 100, 0.05, 0.2, 1, 12, 100),
    (sir, Params(0.3, 0.1, 0.5), 990, 10, 0, 30),
    (durbin, 0.5 ** np.arange(1, 9) + rng.random(8) * 0.05),
    (lattice_boltzmann, 1 + 0.1 * rng.random((6, 8, 9)), rng.random((6, 8)) < 0.1, 0.6, 3),
    (nelder_mead, np.array([-1.2, 1.0]), 25),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_program(case):
    check(*case)
