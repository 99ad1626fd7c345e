"""Textbook algorithms as people write them, against CPython."""

# ruff: noqa: B007, B023, E731, E741

import math
from collections import deque

import numpy as np
import pytest
from conftest import check

rng = np.random.default_rng(5)


def burgers(u, nu, dx, dt, nt):
    frames = [u.copy()]
    for n in range(nt):
        left, right = np.r_[u[-1], u[:-1]], np.r_[u[1:], u[0]]
        u = u - u * dt / dx * (u - left) + nu * dt / dx**2 * (right - 2 * u + left)
        if n % 3 == 0:
            frames.append(u)
    return np.array(frames).T


def ldl(A):
    n = A.shape[0]
    L, d = np.eye(n), np.zeros(n)
    for j in range(n):
        d[j] = A[j, j] - sum(L[j, :j] ** 2 * d[:j])
        L[j + 1 :, j] = (A[j + 1 :, j] - L[j + 1 :, :j] @ (L[j, :j] * d[:j])) / d[j]
    return L, d


def sinkhorn(a, b, C, eps):
    K = np.exp(-C / eps)
    u = np.ones_like(a)
    for i in range(200):
        v = b / (K.T @ u)
        u, previous = a / (K @ v), u
        if np.max(np.abs(u / previous - 1)) < 1e-6:
            break
    return np.diag(u) @ K @ np.diag(v), i


def levenberg(t, y, p):
    lam = 1e-2
    residual = lambda q: q[0] * np.exp(-q[1] * t) - y
    for _ in range(4):
        a, k = p
        J = np.vstack([np.exp(-k * t), -a * t * np.exp(-k * t)]).T
        H = J.T @ J
        trial = p - np.linalg.solve(H + lam * np.diagflat(H.diagonal()), J.T @ residual(p))
        p, lam = (
            (trial, lam / 3)
            if (residual(trial) ** 2).sum() < (residual(p) ** 2).sum()
            else (p, lam * 2)
        )
    return p


def kepler(M, e, tol=1e-12):
    E = np.empty_like(M)
    for idx, m in np.ndenumerate(M):
        x = m if e < 0.8 else np.pi
        while abs(dx := (x - e * math.sin(x) - m) / (1 - e * math.cos(x))) > tol:
            x -= dx
        E[idx] = x
    return E


def subset_sum(nums, target):
    ok = np.zeros(target + 1, bool)
    ok[0] = True
    for v in nums:
        if v <= target:
            ok[v:] |= ok[:-v]
    return bool(ok[target]), ok.nonzero()[0][-1]


def smith_waterman(a, b):
    H = np.zeros((len(a) + 1, len(b) + 1), np.int16)
    best = (0, 0, 0)
    for i, x in enumerate(a, 1):
        for j, y in enumerate(b, 1):
            H[i, j] = max(
                0, H[i - 1, j - 1] + (3 if x == y else -3), H[i - 1, j] - 2, H[i, j - 1] - 2
            )
            best = max(best, (H[i, j], i, j))
    return best


def pagerank(indptr, indices, d=0.85):
    n = indptr.size - 1
    rank = np.full(n, 1 / n)
    deg = np.diff(indptr)
    for _ in range(20):
        rank = (1 - d) / n + d * np.bincount(
            indices, weights=np.repeat(rank / deg, deg), minlength=n
        )
    return rank


def colouring(adj):
    colour = -np.ones(len(adj), int)
    for v in np.argsort(-adj.sum(1), kind="stable"):
        used = {colour[w] for w in range(len(adj)) if adj[v, w]}
        colour[v] = next(c for c in range(len(adj)) if c not in used)
    return colour


def fuzzy_cmeans(X, U, m):
    for _ in range(6):
        um = U**m
        centres = um.T @ X / np.atleast_2d(um.sum(axis=0)).T
        d = np.fmax(np.linalg.norm(X[:, np.newaxis] - centres, axis=-1), np.finfo(np.float64).eps)
        U = d ** (-2.0 / (m - 1))
        U /= U.sum(axis=1, keepdims=True)
    return centres, U


def silhouette(D, labels):
    s = []
    for i, own in enumerate(labels):
        same = labels == own
        a = D[i, same].sum() / max(same.sum() - 1, 1)
        b = min([D[i, labels == c].mean() for c in np.unique(labels) if c != own])
        s.append((b - a) / max(a, b))
    return sum(s) / len(s)


def boris(x, v, E, B, dt, n):
    path = np.zeros((n, 3))
    for i in range(n):
        t = B * dt / 2
        vm = v + E * dt / 2
        v = vm + np.cross(vm + np.cross(vm, t), 2 * t / (1 + t @ t)) + E * dt / 2
        x += v * dt
        path[i, :] = x
    return path


EMPTY, TREE, FIRE = range(3)


def forest_fire(grid, noise):
    burnt = []
    for u in noise:
        new = grid.copy()
        for y, x in zip(*np.nonzero(grid == TREE)):
            if FIRE in grid[max(0, y - 1) : y + 2, max(0, x - 1) : x + 2] or u[y, x] < 0.02:
                new[y, x] = FIRE
        new[grid == FIRE] = EMPTY
        grid = new
        burnt.append(np.count_nonzero(grid == FIRE))
    return grid, burnt


def particle_filter(obs, particles, noise):
    N = len(particles)
    means = np.zeros(len(obs))
    for t, z in enumerate(obs):
        particles = particles + noise[t]
        w = np.exp(-0.5 * (z - particles) ** 2)
        w /= sum(w)
        means[t] = np.average(particles, weights=w)
        if 1 / np.sum(w**2) < N * 0.8:
            particles = particles[np.searchsorted(w.cumsum(), (np.arange(N) + 0.5) / N)]
    return means


def q_learning(R, episodes, seed):
    Q = np.zeros(R.shape, np.float32)
    for _ in range(episodes):
        s = 0
        for _ in range(10):
            seed = seed * 48271 % 2147483647
            a = seed % R.shape[1] if seed % 10 < 3 else Q[s].argmax()
            s2 = (s + a + 1) % len(R)
            Q[s, a] += 0.1 * (R[s, a] + 0.9 * Q[s2].max() - Q[s, a])
            s = s2
    return Q


def sliding_max(x, k):
    q, out = deque(), []
    for i in range(len(x)):
        while q and x[q[-1]] <= x[i]:
            q.pop()
        q.append(i)
        if q[0] == i - k:
            q.popleft()
        if i >= k - 1:
            out.append(x[q[0]])
    return np.array(out, dtype=x.dtype)


def goertzel(samples, rate, *freqs):
    power = []
    for f in freqs:
        coeff, s1, s2 = 2 * math.cos(math.tau * f / rate), 0.0, 0.0
        for x in samples:
            s1, s2 = x + coeff * s1 - s2, s1
        power.append(s1**2 + s2**2 - coeff * s1 * s2)
    return power


def perceptron(X, y, epochs):
    w, b, errors = np.zeros(X.shape[1]), 0, []
    for _ in range(epochs):
        errors.append(0)
        for xi, target in zip(X, y):
            update = 0.1 * (target - np.where(np.dot(xi, w) + b >= 0, 1, -1))
            w += update * xi
            b += update
            errors[-1] += int(update != 0.0)
    return w, b, errors


def rbm(V, W, noise):
    act = lambda z: np.reciprocal(1 + np.exp(-z))
    for u in noise:
        h = act(V @ W)
        v2 = act((h > u).astype(W.dtype) @ W.T)
        W += 0.1 * (V.T @ h - v2.T @ act(v2 @ W)) / V.shape[0]
    return np.mean((V - v2) ** 2)


def azimint(data, radius, npt):
    counts, edges = np.histogram(radius, npt)
    res = np.zeros(npt)
    for i, (lo, hi) in enumerate(zip(edges, edges[1:])):
        res[i] = data[np.logical_and(lo <= radius, radius < hi)].mean()
    return res, counts


def sieve_factor(n):
    spf = np.arange(n + 1, dtype=np.int32)
    for p in range(2, int(n**0.5) + 1):
        if spf[p] == p:
            view = spf[p * p :: p]
            view[view > p] = p
    factors = {}
    while n > 1:
        factors[spf[n]] = factors.get(spf[n], 0) + 1
        n //= spf[n]
    return list(factors.items())


def fenwick(values, queries):
    tree = np.zeros(len(values) + 1, values.dtype)

    def prefix(i):
        s = 0
        while i > 0:
            s += tree[i]
            i -= i & -i
        return s

    for i, v in enumerate(values, 1):
        while i < len(tree):
            tree[i] += v
            i += i & -i
    return [prefix(r) - prefix(l) for l, r in queries]


def equalise(img):
    out = np.zeros_like(img)
    for ch in range(img.shape[-1]):
        hist, bins = np.histogram(img[..., ch].flatten(), 256, [0, 256])
        cdf = hist.cumsum()
        out[..., ch] = ((cdf - cdf.min()) * 255 / np.ptp(cdf)).astype("uint8")[img[..., ch]]
    return out


def mutual_information(a, b, max_shift):
    scores = np.zeros(max_shift)
    for s in range(max_shift):
        joint = np.histogram2d(a.ravel(), np.roll(b, s, 1).ravel(), bins=4)[0]
        p = joint / joint.sum()
        nz = p > 0
        scores[s] = np.sum(p[nz] * np.log(p[nz] / np.outer(p.sum(1), p.sum(0))[nz]))
    return scores


S = rng.random((8, 8))
T = np.linspace(0, 2, 12)
CASES = [
    (burgers, rng.random(12), 0.05, 0.1, 0.01, 7),
    (ldl, S @ S.T + np.eye(8)),
    (sinkhorn, np.ones(8) / 8, np.ones(8) / 8, S, 0.3),
    (levenberg, T, 2 * np.exp(-T) + rng.random(12) * 0.1, np.array([1.0, 0.3])),
    (kepler, S * 6, 0.5),
    (subset_sum, [3, 34, 4, 12, 5], 30),
    (smith_waterman, "GGTTGACTA", "TGTTACGG"),
    (pagerank, np.arange(0, 22, 3), rng.integers(0, 7, 21)),
    (colouring, S + S.T > 1.1),
    (fuzzy_cmeans, rng.random((12, 2)), rng.random((12, 3)), 2),
    (silhouette, S + S.T, np.arange(8) % 3),
    (boris, np.zeros(3), np.ones(3), rng.random(3), rng.random(3), 0.1, 10),
    (forest_fire, rng.integers(0, 2, (8, 8), np.int8), rng.random((5, 8, 8))),
    (particle_filter, rng.random(6), rng.normal(size=20), rng.normal(size=(6, 20))),
    (q_learning, rng.random((5, 3)), 10, 1),
    (sliding_max, rng.integers(0, 99, 30, np.int16), 4),
    (goertzel, rng.integers(-999, 999, 40, np.int16), 8000, 697, 770.0),
    (perceptron, rng.normal(size=(12, 3)), rng.choice([-1, 1], 12), 4),
    (rbm, rng.random((6, 5), np.float32), rng.random((5, 3), np.float32), rng.random((4, 6, 3))),
    (azimint, rng.random(60), rng.random(60), 4),
    (sieve_factor, 360),
    (fenwick, rng.integers(0, 9, 16), [(0, 4), (3, 16)]),
    (equalise, rng.integers(0, 256, (6, 6, 3), np.uint8)),
    (mutual_information, S, S.T.copy(), 3),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_program(case):
    check(*case)
