"""Physical, statistical and learned models, and tables of subproblems, against CPython."""

# ruff: noqa: B007, E731, E741, UP031

import math

import numpy as np
import pytest
from conftest import check
from numpy import cos, sin, sqrt, zeros

rng = np.random.default_rng(3)


def fdtd(nx, ny, steps, eps):
    ez, hx, hy = (zeros((nx, ny)) for _ in range(3))
    probe = []
    for t in range(steps):
        hx[:, :-1] -= 0.5 * np.diff(ez, axis=1)
        hy[:-1] += 0.5 * np.diff(ez, axis=0)
        ez[1:, 1:] += 0.5 / eps[1:, 1:] * (hy[1:, 1:] - hy[:-1, 1:] - hx[1:, 1:] + hx[1:, :-1])
        ez[nx // 2, ny // 2] = math.exp(-(((t - 8) / 3) ** 2))
        probe += [ez[2, 2]]
    return ez, np.array(probe)


def thomas(a, b, c, d):
    ac, bc, cc, dc = map(np.array, (a, b, c, d))
    for i in range(1, len(d)):
        m = ac[i - 1] / bc[i - 1]
        bc[i] = bc[i] - m * cc[i - 1]
        dc[i] = dc[i] - m * dc[i - 1]
    x = bc
    x[-1] = dc[-1] / bc[-1]
    for i in range(len(d) - 2, -1, -1):
        x[i] = (dc[i] - cc[i] * x[i + 1]) / bc[i]
    return x


def crank_nicolson(u, r, steps):
    n = u.size - 2
    off = np.full(n - 1, -r)
    for _ in range(steps):
        u[1:-1] = thomas(
            off, np.full(n, 2 + 2 * r), off, r * u[2:] + (2 - 2 * r) * u[1:-1] + r * u[:-2]
        )


def fem_assemble(nodes, tris):
    K = zeros((len(nodes),) * 2)
    for tri in tris:
        M = np.ones((3, 3))
        M[:, 1:] = nodes[tri]
        G = np.linalg.inv(M)[1:]
        K[np.ix_(tri, tri)] += 0.5 * abs(np.linalg.det(M)) * G.T @ G
    return K


def sor_red_black(phi, rho, omega, tol):
    ii, jj = np.indices(phi.shape)
    err, it = 1, 0
    while err > tol and it < 500:
        before = phi.copy()
        for colour in (0, 1):
            m = ((ii + jj) % 2 == colour)[1:-1, 1:-1]
            new = 0.25 * (
                phi[2:, 1:-1] + phi[:-2, 1:-1] + phi[1:-1, 2:] + phi[1:-1, :-2] + rho[1:-1, 1:-1]
            )
            phi[1:-1, 1:-1][m] += omega * (new - phi[1:-1, 1:-1])[m]
        err = np.abs(phi - before).max()
        it += 1
    return it


def lbfgs(A, b, iters, memory=3):
    grad = lambda x: A @ x - b
    x = np.zeros_like(b)
    S, Y = [], []
    for _ in range(iters):
        q = g = grad(x)
        alphas = []
        for s, y in zip(reversed(S), reversed(Y)):
            alphas.append(s @ q / (y @ s))
            q = q - alphas[-1] * y
        for (s, y), a in zip(zip(S, Y), alphas[::-1]):
            q = q + s * (a - y @ q / (y @ s))
        step = -(g @ q) / (q @ A @ q) * q
        x += step
        S.append(step)
        Y.append(grad(x) - g)
        if len(S) > memory:
            S.pop(0)
            Y.pop(0)
    return x


def matrix_chain(dims):
    n = len(dims) - 1
    cost = [[0] * n for _ in range(n)]
    for span in range(1, n):
        for i in range(n - span):
            j = i + span
            cost[i][j] = min(
                cost[i][k] + cost[k + 1][j] + dims[i] * dims[k + 1] * dims[j + 1]
                for k in range(i, j)
            )
    return cost[0][-1]


def knapsack(items, capacity):
    table = zeros((len(items) + 1, capacity + 1))
    for i, (weight, value) in enumerate(items, start=1):
        table[i] = table[i - 1]
        table[i, weight:] = np.maximum(table[i - 1, weight:], table[i - 1, :-weight] + value)
    chosen, c = [], capacity
    for i in range(len(items), 0, -1):
        if table[i, c] != table[i - 1, c]:
            chosen.insert(0, i - 1)
            c -= items[i - 1][0]
    return table[-1, -1], chosen


def longest_common_subsequence(a, b):
    L = zeros((len(a) + 1, len(b) + 1), int)
    for i in range(len(a)):
        for j in range(len(b)):
            L[i + 1][j + 1] = L[i][j] + 1 if a[i] == b[j] else max(L[i][j + 1], L[i + 1][j])
    return L[-1][-1]


def betweenness(adj):
    n = len(adj)
    score = [0.0] * n
    for s in range(n):
        order, preds = [s], [[] for _ in range(n)]
        sigma, dist = [0] * n, [-1] * n
        sigma[s], dist[s] = 1, 0
        for v in order:
            for w in adj[v]:
                if dist[w] < 0:
                    dist[w] = dist[v] + 1
                    order.append(w)
                if dist[w] == dist[v] + 1:
                    sigma[w] += sigma[v]
                    preds[w].append(v)
        delta = [0] * n
        for w in order[:0:-1]:
            for v in preds[w]:
                delta[v] += sigma[v] / sigma[w] * (1 + delta[w])
            score[w] += delta[w]
    return score


def bellman_ford(n, src, dst, w, s):
    d = [math.inf] * n
    d[s] = 0
    for _ in range(n):
        changed = False
        for u, v, c in zip(src, dst, w):
            if d[u] + c < d[v]:
                d[v], changed = d[u] + c, True
        if not changed:
            return np.array(d)
    raise ValueError("negative cycle among %d nodes" % n)


def mean_shift(X, bandwidth):
    modes = []
    for x in X:
        for _ in range(30):
            k = np.exp(-np.sum((X - x) ** 2, 1) / (2 * bandwidth**2))
            x = np.average(X, axis=0, weights=k)
        if all(np.linalg.norm(x - m) > bandwidth for m in modes):
            modes.append(x)
    return np.array(modes)


def som(data, grid, epochs):
    rows, cols, _ = grid.shape
    yy, xx = np.ogrid[:rows, :cols]
    for e in range(epochs):
        rate, radius = 0.5 * (1 - e / epochs), max(rows, cols) / 2 * 0.8**e
        for v in data:
            by, bx = np.unravel_index(np.linalg.norm(grid - v, axis=2).argmin(), (rows, cols))
            grid += (
                rate
                * np.exp(-((yy - by) ** 2 + (xx - bx) ** 2) / radius**2)[..., None]
                * (v - grid)
            )
    return grid


def izhikevich(W, current, T):
    n = W.shape[0]
    v = -65 * np.ones(n)
    u = 0.2 * v
    firings = np.empty((0, 2), dtype=int)
    for t in range(T):
        (fired,) = np.where(v >= 30)
        if len(fired):
            firings = np.append(firings, np.stack([t + 0 * fired, fired], axis=1), axis=0)
        v[fired] = -65
        u[fired] += 8
        v += 0.5 * (0.04 * v**2 + 5 * v + 140 - u + current + W[:, fired].sum(axis=1))
        u += 0.02 * (0.2 * v - u)
    return firings


def particle_in_cell(x, v, L, ng, dt, steps):
    dx = L / ng
    for _ in range(steps):
        cell = np.floor(x / dx).astype(np.int32)
        frac = x / dx - cell
        rho = zeros(ng)
        np.add.at(rho, cell, 1 - frac)
        np.add.at(rho, (cell + 1) % ng, frac)
        E = np.cumsum(rho - rho.mean()) * dx / len(x)
        v -= dt * np.interp(x, np.arange(ng) * dx, E, period=L)
        x[:] = np.remainder(x + v * dt, L)
    return 0.5 * v.dot(v)


def trace_rays(spheres, w, h):
    img = zeros((h, w, 3), np.float32)
    light = np.array([1, 1, -1]) / sqrt(3)
    for j, i in np.ndindex(h, w):
        d = np.array([(i - w / 2) / w, (j - h / 2) / h, 1])
        d /= sqrt(d @ d)
        nearest, hit = 1e30, None
        for s in spheres:
            b = d @ s[:3]
            disc = b * b - s[:3] @ s[:3] + s[3] ** 2
            if disc > 0 and 0 < b - sqrt(disc) < nearest:
                nearest, hit = b - sqrt(disc), s
        if hit is not None:
            img[j, i] = hit[4:] * max(0, (nearest * d - hit[:3]) @ light / hit[3])
    return img


def metropolis(data, n, seed):
    def logp(mu, log_s):
        return -len(data) * log_s - 0.5 * np.sum((data - mu) ** 2) * np.exp(-2 * log_s)

    s = np.uint32(seed)
    chain = np.empty((n, 2))
    theta, accepted = (0.0, 0.0), 0
    for i in range(n):
        u = np.empty(3)
        for k in range(3):
            s = s * np.uint32(1664525) + np.uint32(1013904223)
            u[k] = s / 2**32
        prop = tuple(t + e - 0.5 for t, e in zip(theta, u))
        if np.log(u[2]) < logp(*prop) - logp(*theta):
            theta = prop
            accepted += 1
        chain[i] = theta
    return chain[n // 4 :].mean(axis=0), accepted / n


def binomial_american(S, K, T, r, vol, n, kind="put"):
    dt = T / n
    u = np.exp(vol * sqrt(dt))
    p = (np.exp(r * dt) - 1 / u) / (u - 1 / u)
    sign = {"call": 1, "put": -1}[kind.lower()]
    values = np.maximum(sign * (S * u ** np.arange(-n, n + 1, 2) - K), 0)
    for i in range(n - 1, -1, -1):
        values = np.exp(-r * dt) * (p * values[1:] + (1 - p) * values[:-1])
        np.maximum(values, sign * (S * u ** np.arange(-i, i + 1, 2) - K), out=values)
    return values.item()


def haar_denoise(x, levels, threshold):
    approx, details = x.astype("f8"), []
    for _ in range(levels):
        even, odd = approx[::2], approx[1::2]
        approx = (even + odd) / sqrt(2)
        details.append((even - odd) / sqrt(2))
    for d in details:
        d[np.abs(d) < threshold] = 0
    while details:
        d = details.pop()
        approx = np.ravel(np.column_stack([approx + d, approx - d])) / sqrt(2)
    return approx


def pll(samples, bw):
    phase = freq = 0
    out = np.zeros_like(samples)
    for n, s in enumerate(samples):
        out[n] = s * complex(cos(phase), -sin(phase))
        error = math.atan2(out[n].imag, out[n].real)
        freq += bw * bw * error
        phase += freq + 1.4 * bw * error
    return np.unwrap(np.angle(samples)), freq


def layer_norm(x, eps=1e-5):
    return (x - x.mean(-1, keepdims=True)) / sqrt(x.var(-1, keepdims=True) + eps)


def generate(params, prompt, n_new, heads):
    tokens = list(prompt)
    for _ in range(n_new):
        x = params["embed"][tokens]
        T, D = x.shape
        q, k, v = [
            m.reshape(T, heads, -1).transpose(1, 0, 2)
            for m in np.split(layer_norm(x) @ params["qkv"], 3, axis=-1)
        ]
        scores = q @ k.swapaxes(1, 2) / sqrt(D // heads) + (1 - np.tri(T)) * -1e10
        w = np.exp(scores - scores.max(-1)[..., None])
        x = x + (w / w.sum(-1)[..., None] @ v).transpose(1, 0, 2).reshape(T, D)
        tokens.append(int(np.argmax(x[-1] @ params["out"])))
    return tokens


def sgd_factorise(users, items, ratings, P, Q, lr, reg, epochs):
    for epoch in range(epochs):
        sse = 0
        for u, i, r in zip(users, items, ratings):
            pu, qi = P[u], Q[i]
            e = r - pu.dot(qi)
            pu += lr * (e * qi - reg * pu)
            qi += lr * (e * pu - reg * qi)
            sse += e**2
    return math.sqrt(sse / len(ratings))


def nussinov(seq):
    N = seq.shape[0]
    table = zeros((N, N), np.int32)
    for i in range(N - 1, -1, -1):
        for j in range(i + 1, N):
            table[i, j] = max(
                table[i, j - 1],
                table[i + 1, j],
                table[i + 1, j - 1] + int(i < j - 1 and seq[i] + seq[j] == 3),
            )
            for k in range(i + 1, j):
                table[i, j] = max(table[i, j], table[i, k] + table[k + 1, j])
    return table


def radix_sort(keys):
    out = np.empty_like(keys)
    for shift in range(0, 8 * keys.itemsize, 8):
        digits = (keys >> shift) & 0xFF
        starts = np.concatenate(([0], np.bincount(digits, minlength=256).cumsum()))
        for key, d in zip(keys, digits):
            out[starts[d]] = key
            starts[d] += 1
        keys, out = out, keys
    return keys


def bilateral(img, radius, sigma_s, sigma_r):
    pad = np.pad(img, ((radius, radius), (radius, radius), (0, 0)), mode="reflect").astype(
        np.float64
    )
    ax = np.arange(-radius, radius + 1)
    spatial = np.exp(-np.add.outer(ax**2, ax**2) / (2 * sigma_s**2))
    out = np.empty_like(img)
    for y in range(img.shape[0]):
        for x in range(img.shape[1]):
            patch = pad[y : y + 2 * radius + 1, x : x + 2 * radius + 1]
            w = spatial * np.exp(-((patch - img[y, x]) ** 2).sum(2) / (2 * sigma_r**2))
            out[y, x] = np.round(np.tensordot(w, patch, 2) / w.sum())
    return out


def lucas_kanade(I0, I1, points, half=2):
    Iy, Ix = np.gradient(I0)
    flow = []
    for y, x in points:
        win = np.s_[y - half : y + half + 1, x - half : x + half + 1]
        A = np.stack((Ix[win].ravel(), Iy[win].ravel()), 1)
        if np.linalg.eigvalsh(A.T @ A).min() < 1e-3:
            flow.append((0, 0))
            continue
        u, v = np.linalg.solve(A.T @ A, A.T @ (I0 - I1)[win].flatten())
        flow.append((u, v))
    return np.array(flow)


SPD = (lambda m: m @ m.T + np.eye(12))(rng.random((12, 12)))
BLOBS = rng.normal(size=(18, 2)) * 0.3 + np.tile([[0, 0], [3, 3]], (9, 1))

CASES = [
    (fdtd, 10, 12, 15, 1 + rng.random((10, 12))),
    (crank_nicolson, rng.random(12), 0.4, 5),
    (fem_assemble, rng.random((5, 2)), np.array([[0, 1, 2], [1, 2, 3], [2, 3, 4]])),
    (sor_red_black, zeros((8, 8)), rng.random((8, 8)), 1.4, 1e-4),
    (lbfgs, SPD, rng.random(12), 6),
    (matrix_chain, (30, 35, 15, 5, 10, 20, 25)),
    (knapsack, [(3, 4.0), (4, 5.5), (2, 3.0), (5, 6.0)], 9),
    (longest_common_subsequence, np.frombuffer(b"ABCBDAB", "u1"), np.frombuffer(b"BDCABA", "u1")),
    (betweenness, [[1, 2], [0, 3], [0, 3], [1, 2, 4], [3]]),
    (bellman_ford, 8, rng.integers(0, 8, 20), rng.integers(0, 8, 20), rng.integers(1, 9, 20), 0),
    (mean_shift, BLOBS, 0.8),
    (som, BLOBS, rng.random((3, 4, 2)), 3),
    (izhikevich, rng.random((6, 6)), rng.random(6) * 10 + 8, 40),
    (particle_in_cell, rng.random(40) * 6, rng.normal(size=40), 6.0, 8, 0.1, 5),
    (trace_rays, np.array([[0, 0, 4, 1, 1, 0, 0], [1, 1, 5, 1, 0, 1, 0.5]]), 8, 6),
    (metropolis, rng.normal(size=20), 80, 12345),
    (binomial_american, 100, 105, 1.0, 0.05, 0.2, 20),
    (haar_denoise, rng.random(32, np.float32), 3, 0.2),
    (pll, np.exp(0.4j * np.arange(1, 40)), 0.1),
    (
        generate,
        {
            "embed": rng.normal(size=(11, 8)),
            "qkv": rng.normal(size=(8, 24)),
            "out": rng.normal(size=(8, 11)),
        },
        [1, 4],
        4,
        2,
    ),
    (
        sgd_factorise,
        rng.integers(0, 5, 30, np.int32),
        rng.integers(0, 6, 30, np.int32),
        rng.random(30, np.float32),
        rng.random((5, 3), np.float32),
        rng.random((6, 3), np.float32),
        0.05,
        0.01,
        3,
    ),
    (nussinov, rng.integers(0, 4, 14, np.int32)),
    (radix_sort, rng.integers(0, 2**32, 40, np.uint32)),
    (bilateral, rng.integers(0, 256, (6, 7, 3), np.uint8), 2, 1.5, 60.0),
    (lucas_kanade, rng.random((10, 10)), rng.random((10, 10)), np.array([[3, 3], [5, 6]])),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_program(case):
    check(*case)
