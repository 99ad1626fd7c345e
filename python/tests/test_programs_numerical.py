"""Solvers, simulations, filters and searches in many styles, against CPython."""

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


def needleman_wunsch(a, b, match=1, mismatch=-1, gap=-2):
    n, m = len(a), len(b)
    F = np.zeros((n + 1, m + 1), dtype=np.int32)
    F[:, 0] = np.arange(n + 1) * gap
    F[0, :] = np.arange(m + 1) * gap
    for i in range(1, n + 1):
        for j in range(1, m + 1):
            s = match if a[i - 1] == b[j - 1] else mismatch
            F[i, j] = max(F[i - 1, j - 1] + s, F[i - 1, j] + gap, F[i, j - 1] + gap)
    path = []
    i, j = n, m
    while i > 0 or j > 0:
        path.append((i, j))
        if i > 0 and F[i, j] == F[i - 1, j] + gap:
            i -= 1
        elif j > 0 and F[i, j] == F[i, j - 1] + gap:
            j -= 1
        else:
            i, j = i - 1, j - 1
    return F[n, m], path[::-1]


def coin_change(coins, amount):
    INF = float("inf")
    dp = [0] + [INF] * amount
    for c in coins:
        for v in range(c, amount + 1):
            dp[v] = min(dp[v], dp[v - c] + 1)
    return -1 if dp[amount] == INF else int(dp[amount])


def held_karp(dist):
    n = dist.shape[0]
    dp = np.full((1 << n, n), np.inf)
    dp[1][0] = 0
    for mask in range(1 << n):
        for u in range(n):
            if not mask & (1 << u) or np.isinf(dp[mask, u]):
                continue
            for v in range(n):
                if mask >> v & 1:
                    continue
                nxt = mask | 1 << v
                dp[nxt, v] = min(dp[nxt, v], dp[mask, u] + dist[u, v])
    return min(dp[-1, u] + dist[u, 0] for u in range(1, n))


def baum_welch(obs, A, B, start, n_iter):
    T, N = len(obs), A.shape[0]
    for _ in range(n_iter):
        alpha = np.zeros((T, N))
        beta = np.ones((T, N))
        alpha[0] = start * B[:, obs[0]]
        for t in range(1, T):
            alpha[t] = alpha[t - 1].dot(A) * B[:, obs[t]]
        for t in range(T - 2, -1, -1):
            beta[t] = A.dot(B[:, obs[t + 1]] * beta[t + 1])
        gamma = alpha * beta
        gamma /= gamma.sum(axis=1)[:, None]
        xi = np.zeros((N, N))
        for t in range(T - 1):
            x = alpha[t][:, np.newaxis] * A * B[:, obs[t + 1]] * beta[t + 1]
            xi += x / x.sum()
        A = xi / gamma[:-1].sum(0).reshape((-1, 1))
        B = np.array([gamma[obs == k].sum(0) for k in range(B.shape[1])]).T / gamma.sum(0)[:, None]
    return A, B


DIRS = [(0, 1), (1, 0), (0, -1), (-1, 0)]


def maze_bfs(maze, start, goal):
    H, W = maze.shape
    dist = -np.ones((H, W), dtype=int)
    dist[start] = 0
    queue = [start]
    while len(queue) > 0:
        y, x = queue.pop(0)
        if (y, x) == goal:
            break
        for dy, dx in DIRS:
            ny, nx = y + dy, x + dx
            if 0 <= ny < H and 0 <= nx < W and not maze[ny, nx] and dist[ny, nx] < 0:
                dist[ny, nx] = dist[y, x] + 1
                queue.append((ny, nx))
    return dist[goal], dist


def dijkstra(indptr, indices, weights, source):
    import heapq

    dist = np.full(len(indptr) - 1, np.inf)
    dist[source] = 0.0
    heap = [(0.0, source)]
    while heap:
        d, u = heapq.heappop(heap)
        if d > dist[u]:
            continue
        lo, hi = indptr[u : u + 2]
        for v, w in zip(indices[lo:hi], weights[lo:hi]):
            if d + w < dist[v]:
                dist[v] = d + w
                heapq.heappush(heap, (dist[v], v))
    return dist


def kruskal(n, edges, w):
    parent = list(range(n))

    def find(a):
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        return a

    total, chosen = 0.0, []
    for e in np.argsort(w):
        u, v = edges[e]
        ru, rv = find(u), find(v)
        if ru != rv:
            parent[ru] = rv
            total += w[e]
            chosen.append(e)
    return total, edges[chosen]


def topological_order(n, edges):
    adj = [[] for _ in range(n)]
    indeg = [0] * n
    for u, v in edges:
        adj[u].append(v)
        indeg[v] += 1
    ready = [i for i in range(n) if indeg[i] == 0]
    order = []
    while ready:
        u = ready.pop()
        order.append(u)
        for v in adj[u]:
            indeg[v] -= 1
            if not indeg[v]:
                ready.append(v)
    if len(order) != n:
        return None
    return np.array(order)


def kmeans(X, k, max_iter=50):
    centers = X[:k]
    labels = None
    for _ in range(max_iter):
        d = ((X[:, None, :] - centers[None]) ** 2).sum(-1)
        labels = d.argmin(axis=1)
        new = np.array([X[labels == j].mean(axis=0) for j in range(k)])
        if np.allclose(new, centers):
            break
        centers = new
    return centers, labels


def region_query(X, i, eps):
    return np.where(np.linalg.norm(X - X[i], axis=1) <= eps)[0]


def dbscan(X, eps, min_pts):
    labels = np.zeros(len(X), np.int32)
    c = 0
    for i in range(len(X)):
        if labels[i] != 0:
            continue
        seeds = list(region_query(X, i, eps))
        if len(seeds) < min_pts:
            labels[i] = -1
            continue
        c += 1
        labels[i] = c
        k = 0
        while k < len(seeds):
            q = seeds[k]
            if labels[q] == -1:
                labels[q] = c
            elif labels[q] == 0:
                labels[q] = c
                more = region_query(X, q, eps)
                if more.size >= min_pts:
                    seeds += list(more)
            k += 1
    return labels


def gmm_em(X, mu, iters):
    n, d = X.shape
    K = len(mu)
    cov = np.array([np.eye(d)] * K)
    w = np.ones(K) / K
    history = []
    for _ in range(iters):
        R = np.empty((n, K))
        for k in range(K):
            diff = X - mu[k]
            m = np.einsum("ij,jk,ik->i", diff, np.linalg.inv(cov[k]), diff)
            R[:, k] = w[k] * np.exp(-0.5 * m) / np.sqrt((2 * np.pi) ** d * np.linalg.det(cov[k]))
        history.append(np.log(R.sum(1)).sum())
        R /= R.sum(1, keepdims=True)
        Nk = R.sum(0)
        w = Nk / n
        mu = R.T @ X / Nk[:, None]
        for k in range(K):
            diff = X - mu[k]
            cov[k] = (R[:, k] * diff.T) @ diff / Nk[k] + 1e-6 * np.identity(d)
    return w, mu, history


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


def life(board, generations):
    for _ in range(generations):
        padded = np.pad(board, 1, mode="wrap")
        h, w = board.shape
        n = sum(
            padded[i : i + h, j : j + w] for i in range(3) for j in range(3) if (i, j) != (1, 1)
        )
        board = ((n == 3) | ((board == 1) & (n == 2))).astype(np.uint8)
    return board


def sosfilt(sos, x):
    y = x.copy()
    for b0, b1, b2, _, a1, a2 in sos:
        z1 = z2 = 0.0
        for n, xn in enumerate(y):
            yn = b0 * xn + z1
            z1 = b1 * xn - a1 * yn + z2
            z2 = b2 * xn - a2 * yn
            y[n] = yn
    return y


def kalman(zs, dt):
    F = np.array([[1, dt], [0, 1]])
    H = np.array([[1.0, 0.0]])
    Q, R = 0.01 * np.eye(2), np.array([[0.5]])
    x, P = np.zeros((2, 1)), np.diag([10.0, 10.0])
    est = []
    for z in zs:
        x = F @ x
        P = F @ P @ F.T + Q
        if not np.isnan(z):
            K = P @ H.T @ np.linalg.inv(H @ P @ H.T + R)
            x = x + K @ (z - H @ x)
            P = (np.eye(2) - K @ H) @ P
        est.append(x.flatten())
    return np.vstack(est)


def fft(x):
    n = len(x)
    assert n & (n - 1) == 0, "length must be a power of two"
    a = x.astype(np.complex128)
    bits = n.bit_length() - 1
    for i in range(n):
        j = 0
        for b in range(bits):
            j |= ((i >> b) & 1) << (bits - 1 - b)
        if i < j:
            a[i], a[j] = a[j], a[i]
    size = 2
    while size <= n:
        half = size // 2
        w = np.exp(-2j * np.pi * np.arange(half) / size)
        for s in range(0, n, size):
            t = w * a[s + half : s + size]
            a[s + half : s + size] = a[s : s + half] - t
            a[s : s + half] += t
        size *= 2
    return a


def hampel(x, k=3, t0=3.0):
    y = np.copy(x)
    outliers = []
    for i in range(k, len(x) - k):
        window = x[i - k : i + k + 1]
        med = np.median(window)
        q1, q3 = np.percentile(window, [25, 75])
        if np.abs(x[i] - med) > t0 * (q3 - q1) / 1.349:
            y[i] = med
            outliers.append(i)
    return y, outliers


def spectrogram(x, nfft, hop):
    win = np.hanning(nfft)
    frames = 1 + (len(x) - nfft) // hop
    S = np.empty((frames, nfft // 2 + 1))
    for t in range(frames):
        S[t] = np.abs(np.fft.rfft(x[t * hop : t * hop + nfft] * win)) ** 2
    return 10 * np.log10(S + 1e-12)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def train_mlp(X, y, W1, b1, W2, b2, lr, epochs, batch):
    losses = []
    for epoch in range(epochs):
        for s in range(0, X.shape[0], batch):
            xb, yb = X[s : s + batch], y[s : s + batch]
            h = np.maximum(0, xb @ W1 + b1)
            z = h @ W2 + b2
            p = np.exp(z - z.max(axis=1, keepdims=True))
            p /= p.sum(axis=1, keepdims=True)
            loss = -np.log(p[np.arange(len(yb)), yb]).mean()
            p[range(len(yb)), yb] -= 1
            dh = p @ W2.T
            dh[h <= 0] = 0
            for param, grad in zip([W1, b1, W2, b2], [xb.T @ dh, dh.sum(0), h.T @ p, p.sum(0)]):
                param -= lr * grad / len(yb)
        losses.append(loss)
    return losses


def lstm(xs, W, U, b):
    H = U.shape[0]
    h = np.zeros(H, dtype=xs.dtype)
    c = np.zeros_like(h)
    hs = []
    for x in xs:
        i, f, o, g = np.split(x @ W + h @ U + b, 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        hs.append(h)
    return np.stack(hs)


def conv_pool(x, weights):
    K = weights.shape[0]
    N, Ho, Wo = x.shape[0], x.shape[1] - K + 1, x.shape[2] - K + 1
    out = np.empty((N, Ho, Wo, weights.shape[3]), dtype=np.float32)
    for i in range(Ho):
        for j in range(Wo):
            out[:, i, j, :] = np.sum(
                x[:, i : i + K, j : j + K, :, np.newaxis] * weights[np.newaxis], axis=(1, 2, 3)
            )
    return out.reshape(N, Ho // 2, 2, Wo // 2, 2, -1).max(axis=(2, 4))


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


def correlation(data):
    N, M = data.shape
    stddev = np.std(data, axis=0)
    stddev[stddev <= 0.1] = 1.0
    data -= np.mean(data, axis=0)
    data /= np.sqrt(float(N)) * stddev
    corr = np.eye(M, dtype=data.dtype)
    for i in range(M - 1):
        corr[i + 1 : M, i] = corr[i, i + 1 : M] = data[:, i] @ data[:, i + 1 : M]
    return corr


def mandelbrot(xn, yn, maxiter, horizon=2.0):
    X = np.linspace(-2.0, 0.5, xn, dtype=np.float64)
    Y = np.linspace(-1.25, 1.25, yn, dtype=np.float64)
    C = X + Y[:, None] * 1j
    N = np.zeros(C.shape, dtype=np.int64)
    Z = np.zeros(C.shape, dtype=complex)
    for n in range(maxiter):
        I = np.less(abs(Z), horizon)
        N[I] = n
        Z[I] = Z[I] ** 2 + C[I]
    N[N == maxiter - 1] = 0
    return N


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


def partition(a, lo, hi):
    pivot = a[hi]
    i = lo - 1
    for j in range(lo, hi):
        if a[j] <= pivot:
            i += 1
            a[i], a[j] = a[j], a[i]
    a[i + 1], a[hi] = a[hi], a[i + 1]
    return i + 1


def quicksort(a):
    stack = [(0, len(a) - 1)]
    while stack:
        lo, hi = stack.pop()
        if lo < hi:
            p = partition(a, lo, hi)
            stack.extend([(lo, p - 1), (p + 1, hi)])


def convex_hull(points):
    pts = sorted([(p[0], p[1]) for p in points])
    cross = lambda o, a, b: (a[0] - o[0]) * (b[1] - o[1]) - (a[1] - o[1]) * (b[0] - o[0])
    lower, upper = [], []
    for p in pts:
        while len(lower) >= 2 and cross(lower[-2], lower[-1], p) <= 0:
            lower.pop()
        lower.append(p)
    for p in reversed(pts):
        while len(upper) >= 2 and cross(upper[-2], upper[-1], p) <= 0:
            del upper[-1]
        upper.append(p)
    return np.array(lower[:-1] + upper[:-1])


def otsu(rgb):
    gray = (rgb[..., :3] @ [0.299, 0.587, 0.114]).astype("uint8")
    hist = np.bincount(gray.ravel(), minlength=256) / gray.size
    best, best_t = -1, 0
    for t in range(1, 256):
        w0, w1 = hist[:t].sum(), hist[t:].sum()
        if w0 == 0 or w1 == 0:
            continue
        m0 = (np.arange(t) * hist[:t]).sum() / w0
        m1 = (np.arange(t, 256) * hist[t:]).sum() / w1
        if (v := w0 * w1 * (m0 - m1) ** 2) > best + 1e-9:
            best, best_t = v, t
    return best_t, np.where(gray >= best_t, 255, 0).astype(np.uint8)


def dither(img, levels=2):
    work = img.astype(np.float32) / 255
    h, w = work.shape
    for y in range(h):
        for x in range(w):
            old = work[y, x]
            new = round(old * (levels - 1)) / (levels - 1)
            work[y, x] = new
            for dx, dy, k in ((1, 0, 7), (-1, 1, 3), (0, 1, 5), (1, 1, 1)):
                if 0 <= x + dx < w and y + dy < h:
                    work[y + dy, x + dx] += (old - new) * k / 16
    return np.uint8(np.clip(work * 255, 0, 255))


def carve(img, seams):
    for _ in range(seams):
        gy, gx = np.gradient(img)
        M = np.hypot(gx, gy)
        r, c = M.shape
        for i in range(1, r):
            for j in range(c):
                M[i, j] += M[i - 1, max(j - 1, 0) : j + 2].min()
        keep = np.ones((r, c), dtype=bool)
        j = np.argmin(M[-1])
        for i in range(r - 1, -1, -1):
            lo = max(j - 1, 0)
            j = lo + np.argmin(M[i, lo : j + 2])
            keep[i, j] = False
        img = img[keep].reshape((r, c - 1))
    return img


def rolling(x, window, how="mean"):
    out = np.full(x.shape, np.nan)
    for i in range(window - 1, len(x)):
        chunk = x[i + 1 - window : i + 1]
        if how == "mean":
            out[i] = np.nanmean(chunk)
        elif how == "max":
            out[i] = np.nanmax(chunk)
        else:
            raise ValueError("unknown statistic: " + how)
    return out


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


def stochastic(*shape):
    m = rng.random(shape) + 0.1
    return m / m.sum(-1, keepdims=True)


def f32(*shape):
    return rng.random(shape, dtype=np.float32)


BLOBS = rng.normal(size=(60, 2)) * 0.4 + np.tile([[0, 0], [3, 3], [0, 4]], (20, 1))
GRID = np.mgrid[0:3, 0:3, 0:3].reshape(3, -1).T * 1.2 + rng.random((27, 3)) * 0.05

CASES = [
    (cavity_pressure, rng.random((12, 14)), rng.random((12, 14)), 0.1, 0.2),
    (gray_scott, 16, 10),
    (bicgstab, spd(12), rng.random(12)),
    (lu_solve, rng.integers(-9, 9, (6, 6)), rng.random(6)),
    (householder_qr, rng.random((7, 4))),
    (v_cycle, np.zeros(33), rng.random(33), 4),
    (
        needleman_wunsch,
        rng.integers(0, 4, 20, dtype=np.uint8),
        rng.integers(0, 4, 17, dtype=np.uint8),
    ),
    (coin_change, [1, 5, 12], 63),
    (held_karp, rng.random((6, 6))),
    (baum_welch, rng.integers(0, 3, 30), stochastic(2, 2), stochastic(2, 3), stochastic(2), 4),
    (maze_bfs, rng.random((9, 9)) < 0.15, (0, 0), (8, 8)),
    (
        dijkstra,
        np.arange(0, 63, 3, dtype=np.int32),
        rng.integers(0, 20, 60, dtype=np.int32),
        rng.random(60),
        0,
    ),
    (kruskal, 10, rng.integers(0, 10, (30, 2)), rng.random(30)),
    (topological_order, 6, np.array([[5, 2], [5, 0], [4, 0], [4, 1], [2, 3], [3, 1]])),
    (kmeans, BLOBS, 3),
    (dbscan, BLOBS, 0.5, 4),
    (gmm_em, BLOBS, BLOBS[:3].copy(), 5),
    (md, GRID, rng.normal(size=(27, 3)), 3.6, 0.002, 4),
    (lorenz_path, np.ones(3), 1.0, 100),
    (ising, rng.choice(np.array([-1, 1], np.int8), (8, 8)), 0.4, 5, 88172645463325252),
    (asian_option, 100, 100, 0.05, 0.2, 1, 12, 100),
    (sir, Params(0.3, 0.1, 0.5), 990, 10, 0, 30),
    (life, rng.integers(0, 2, (10, 12), dtype=np.uint8), 4),
    (sosfilt, np.array([[0.2, 0.4, 0.2, 1, -0.4, 0.2], [1, 2, 1, 1, -0.5, 0.3]]), f32(50)),
    (kalman, np.array([1.0, 2.1, np.nan, 3.9, 5.2]), 0.5),
    (fft, rng.random(32)),
    (hampel, rng.standard_cauchy(50)),
    (spectrogram, rng.random(128), 32, 16),
    (
        train_mlp,
        BLOBS,
        np.arange(60) % 3,
        rng.normal(size=(2, 8)),
        np.zeros(8),
        rng.normal(size=(8, 3)),
        np.zeros(3),
        0.1,
        3,
        16,
    ),
    (lstm, f32(6, 3), f32(3, 16), f32(4, 16), f32(16)),
    (conv_pool, f32(2, 8, 8, 3), f32(3, 3, 3, 4)),
    (durbin, 0.5 ** np.arange(1, 9) + rng.random(8) * 0.05),
    (correlation, rng.random((20, 6))),
    (mandelbrot, 20, 15, 20),
    (lattice_boltzmann, 1 + 0.1 * rng.random((6, 8, 9)), rng.random((6, 8)) < 0.1, 0.6, 3),
    (quicksort, rng.random(50)),
    (convex_hull, rng.random((30, 2))),
    (otsu, rng.integers(0, 256, (12, 12, 4), dtype=np.uint8)),
    (dither, rng.integers(0, 256, (10, 10), dtype=np.uint8)),
    (carve, rng.random((8, 10)), 3),
    (rolling, rng.random(20), 4, "max"),
    (nelder_mead, np.array([-1.2, 1.0]), 25),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_program(case):
    check(*case)
