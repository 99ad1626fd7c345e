"""Programs that lean on NumPy and the standard library, against CPython."""

# ruff: noqa: B007, E731, E741

import math
from collections import Counter, deque
from dataclasses import dataclass

import numpy as np
import numpy.linalg as la
import pytest
from conftest import check

rng = np.random.default_rng(2)


def gmres(A, b, m):
    beta = la.norm(b)
    Q = [b / beta]
    H = np.zeros((m + 1, m))
    for k in range(m):
        w = A @ Q[k]
        for j, q in enumerate(Q):
            H[j, k] = np.vdot(q, w)
            w -= H[j, k] * q
        H[k + 1, k] = la.norm(w)
        Q.append(w / H[k + 1, k])
    e1 = np.zeros(m + 1)
    e1[0] = beta
    y = la.lstsq(H, e1, rcond=None)[0]
    return np.array(Q[:m]).T @ y


def jacobi_eigen(S, tol=1e-9):
    A = np.array(S, dtype=float)
    n = A.shape[0]
    V = np.identity(n)
    while True:
        off = np.abs(A - np.diag(np.diag(A)))
        p, q = np.unravel_index(off.argmax(), off.shape)
        if off[p, q] < tol:
            break
        p, q = sorted((p, q))
        theta = 0.5 * math.atan(2 * A[p, q] / (A[q, q] - A[p, p]))
        c, s = math.cos(theta), math.sin(theta)
        J = np.eye(n)
        J[np.ix_([p, q], [p, q])] = [[c, s], [-s, c]]
        A = J.T @ A @ J
        V = V @ J
    order = np.argsort(A.diagonal())[::-1]
    return A.diagonal()[order], V[:, order]


def simplex_lp(c, A, b):
    m, n = A.shape
    T = np.block([[A, np.eye(m), b[:, None]], [-c, np.zeros(m + 1)]])
    basis = list(range(n, n + m))
    while (T[-1, :-1] < -1e-12).any():
        col = int(np.argmin(T[-1, :-1]))
        ratios = [T[i, -1] / T[i, col] if T[i, col] > 1e-12 else np.inf for i in range(m)]
        row = ratios.index(min(ratios))
        T[row] /= T[row, col]
        for i in range(m + 1):
            if i != row:
                T[i] -= T[i, col] * T[row]
        basis[row] = col
    x = np.zeros(n + m)
    x[basis] = T[:m, -1]
    return x[:n], T[-1, -1]


def minmod(a, b):
    return np.where(a * b > 0, np.sign(a) * np.minimum(abs(a), abs(b)), 0.0)


def shallow_water(h, hu, dx, t_end, g=9.81, cfl=0.4):
    U = np.vstack((h, hu))
    t, snapshots = 0, []
    while t < t_end:
        W = np.pad(U, ((0, 0), (1, 1)), "edge")
        u = W[1] / W[0]
        speed = np.max(np.abs(u) + np.sqrt(g * W[0]))
        dt = min(cfl * dx / speed, t_end - t)
        F = np.array([W[1], W[1] * u + 0.5 * g * W[0] ** 2])
        flux = 0.5 * (F[:, 1:] + F[:, :-1]) - 0.5 * speed * np.diff(W)
        U -= dt / dx * (flux[:, 1:] - flux[:, :-1])
        t += dt
        snapshots.append((t, U[0].copy(), minmod(U[1, 1:], U[1, :-1]).max()))
    return snapshots[-1], len(snapshots)


def split_step(psi, V, dx, dt, steps):
    k = 2 * np.pi * np.fft.fftfreq(psi.size, d=dx)
    half = np.exp(-0.5j * dt * V)
    for _ in range(steps):
        psi = half * np.fft.ifft(np.exp(-0.5j * dt * k**2) * np.fft.fft(half * psi))
    return np.abs(psi) ** 2


@dataclass
class Config:
    radius: float = 0.3
    speed: float = 0.03
    box: float = 1.0


def vicsek(pos, theta, cfg, steps):
    order = np.empty(steps)
    for s in range(steps):
        d = pos[:, None] - pos
        d = (d + cfg.box / 2) % cfg.box - cfg.box / 2
        near = np.einsum("ijk,ijk->ij", d, d) < cfg.radius**2
        theta[:] = np.angle(near @ np.exp(1j * theta))
        pos += cfg.speed * np.column_stack((np.cos(theta), np.sin(theta)))
        np.mod(pos, cfg.box, out=pos)
        order[s] = abs(np.exp(1j * theta).mean())
    return order


def gillespie(x0, stoich, rates, uniforms, t_max):
    x, t = x0.copy(), 0.0
    times, states = [t], [x.copy()]
    draws = iter(uniforms)
    while t < t_max:
        a = rates * np.array([x[0], x[0] * x[1], x[1]])
        if a.sum() == 0:
            break
        t -= np.log(next(draws)) / a.sum()
        x += stoich[np.searchsorted(np.cumsum(a), next(draws) * a.sum())]
        times.append(t)
        states.append(x.copy())
    return np.array(times), np.array(states)


MASK = 0xFFFFFFFF


def mulberry(a):
    a = (a + 0x6D2B79F5) & MASK
    t = ((a ^ (a >> 15)) * 0x2C1B3C6D) & MASK
    t ^= t >> 14
    return a, t / 4294967296


def anneal(xy, seed, iters):
    n = len(xy)
    tour = np.arange(n)
    length = lambda t: np.hypot(*(xy[t] - xy[np.roll(t, -1)]).T).sum()
    cur = best = length(tour)
    best_tour = tour.copy()
    for T in np.geomspace(1, 0.01, iters):
        seed, u = mulberry(seed)
        seed, v = mulberry(seed)
        i, j = sorted([int(u * n), int(v * n)])
        cand = tour.copy()
        cand[i : j + 1] = cand[i : j + 1][::-1]
        new = length(cand)
        seed, u = mulberry(seed)
        if new < cur or u < math.exp((cur - new) / T):
            tour, cur = cand, new
            if cur < best - 1e-9:
                best, best_tour = cur, tour
    return best, best_tour


def knn_predict(train, labels, test, k=5):
    predictions = []
    for x in test:
        nearest = np.argsort(np.sum(np.square(train - x), axis=1))[:k]
        votes = Counter(labels[nearest])
        predictions.append(votes.most_common(1)[0][0])
    return np.array(predictions)


def gini(y):
    _, counts = np.unique(y, return_counts=True)
    return 1 - np.sum((counts / counts.sum()) ** 2)


def best_split(X, y):
    best = {"gain": 0.0, "feature": None, "threshold": None}
    for f in range(X.shape[1]):
        for thr in np.unique(X[:, f])[1:]:
            left = X[:, f] < thr
            gain = gini(y) - left.mean() * gini(y[left]) - (~left).mean() * gini(y[~left])
            if gain > best["gain"] + 1e-12:
                best.update(gain=gain, feature=f, threshold=thr)
    return best["feature"], best["threshold"], best["gain"]


def max_flow(capacity, s, t):
    residual = capacity.copy()
    flow = 0
    while True:
        parent = {s: None}
        q = deque([s])
        while q and t not in parent:
            u = q.popleft()
            for v in np.nonzero(residual[u] > 0)[0]:
                if v not in parent:
                    parent[v] = u
                    q.append(v)
        if t not in parent:
            return flow
        path, v = [], t
        while parent[v] is not None:
            path.append((parent[v], v))
            v = parent[v]
        push = min(residual[u, v] for u, v in path)
        for u, v in path:
            residual[u, v] -= push
            residual[v, u] += push
        flow += push


def sudoku(grid):
    empties = list(zip(*np.where(grid == 0)))
    k = 0
    while 0 <= k < len(empties):
        r, c = empties[k]
        start, grid[r, c] = grid[r, c] + 1, 0
        box = grid[r // 2 * 2 : r // 2 * 2 + 2, c // 2 * 2 : c // 2 * 2 + 2]
        for d in range(start, 5):
            if d not in grid[r] and d not in grid[:, c] and d not in box:
                grid[r, c] = d
                k += 1
                break
        else:
            k -= 1
    return k == len(empties)


def value_iteration(P, R, gamma=0.9, eps=1e-6):
    V = np.zeros(P.shape[1])
    delta = np.inf
    while delta > eps:
        Q = R + gamma * np.tensordot(P, V, axes=([2], [0]))
        V, old = Q.max(axis=0), V
        delta = la.norm(V - old, ord=np.inf)
    return V, Q.argmax(axis=0)


def dtw(a: np.ndarray, b: np.ndarray, window: int | None = None) -> float:
    n, m = a.shape[0], b.shape[0]
    w = max(window or max(n, m), abs(n - m))
    D = np.inf * np.ones([n + 1, m + 1])
    D[0, 0] = 0
    for i in range(1, n + 1):
        for j in range(max(1, i - w), min(m, i + w) + 1):
            D[i, j] = (a[i - 1] - b[j - 1]) ** 2 + np.min(
                [D[i - 1, j], D[i, j - 1], D[i - 1, j - 1]]
            )
    return D[-1, -1] ** 0.5


def detrended_fluctuation(x, scales):
    y = np.cumsum(x - np.mean(x))
    F = np.zeros(len(scales))
    for e, s in enumerate(scales):
        t = np.arange(s)
        rms = []
        for seg in y[: len(y) // s * s].reshape(-1, s):
            trend = np.polyval(np.polyfit(t, seg, 1), t)
            rms.append(np.mean((seg - trend) ** 2))
        F[e] = np.sqrt(np.mean(rms))
    return np.polyfit(np.log2(scales), np.log2(F), 1)[0]


def nlms(x, d, taps=8, mu=0.5):
    w = np.zeros(taps, x.dtype)
    buf = np.zeros_like(w)
    e = np.empty_like(d)
    for n in range(x.size):
        buf[1:] = buf[:-1]
        buf[0] = x[n]
        e[n] = d[n] - np.inner(w.conj(), buf)
        w += mu * buf * e[n].conjugate() / (1e-6 + np.vdot(buf, buf).real)
    return w, e


def backtest(close, fast, slow, fee=1e-3):
    cash, shares, trades = 1e4, 0, []
    equity = np.zeros(len(close))
    for t, price in enumerate(close):
        if t >= slow:
            signal = close[t - fast : t].mean() - close[t - slow : t].mean()
            state = "long" if shares else "flat"
            if signal > 0 and state == "flat":
                shares = int(cash // (price * (1 + fee)))
                cash -= shares * price * (1 + fee)
                trades.append([t, price, shares])
            elif signal < 0 and state == "long":
                cash += shares * price * (1 - fee)
                trades.append([t, price, -shares])
                shares = 0
        equity[t] = cash + shares * price
    drawdown = 1 - equity / np.maximum.accumulate(equity)
    return round(equity[-1], 2), drawdown.max(), np.array(trades)


def nms(boxes, scores, thresh):
    x1, y1, x2, y2 = boxes.T
    areas = (x2 - x1 + 1) * (y2 - y1 + 1)
    order = scores.argsort()[::-1]
    keep = []
    while order.size > 0:
        i, rest = order[0], order[1:]
        keep.append(i)
        w = (np.minimum(x2[i], x2[rest]) - np.maximum(x1[i], x1[rest]) + 1).clip(min=0)
        h = (np.minimum(y2[i], y2[rest]) - np.maximum(y1[i], y1[rest]) + 1).clip(min=0)
        order = rest[w * h / (areas[i] + areas[rest] - w * h) <= thresh]
    return keep


def hough(edges, n_theta=30):
    thetas = np.deg2rad(np.linspace(-90, 90, n_theta, endpoint=False)) + 0.01
    diag = int(np.ceil(np.hypot(*edges.shape)))
    acc = np.zeros((2 * diag, n_theta), dtype=np.uint32)
    ys, xs = edges.nonzero()
    for x, y in zip(xs, ys):
        for k, th in enumerate(thetas):
            acc[int(round(x * math.cos(th) + y * math.sin(th))) + diag, k] += 1
    return acc, np.unravel_index(np.argmax(acc), acc.shape)


def train_layers(layers, X, Y, lr, epochs):
    for _ in range(epochs):
        acts = [X]
        for W, b in layers:
            acts.append(np.tanh(acts[-1] @ W + b))
        delta = (acts[-1] - Y) / len(X)
        for l in range(len(layers) - 1, -1, -1):
            W, b = layers[l]
            delta = delta * (1 - acts[l + 1] ** 2)
            dW, db = acts[l].T @ delta, delta.sum(axis=0)
            delta = delta @ W.T
            W -= lr * dW
            b -= lr * db
    return float(((acts[-1] - Y) ** 2).mean())


def spd(n):
    m = rng.random((n, n))
    return m @ m.T + n * np.eye(n)


def cplx(n):
    return rng.normal(size=n) + 1j * rng.normal(size=n)


P = rng.random((3, 5, 5))
CORNERS = rng.random((20, 2)) * 30

CASES = [
    (gmres, spd(10), rng.random(10), 4),
    (jacobi_eigen, spd(4)),
    (simplex_lp, rng.random(3), rng.random((4, 3)), rng.random(4) + 1),
    (shallow_water, np.repeat([2.0, 1.0], 10), np.zeros(20), 0.1, 0.1),
    (split_step, cplx(24), rng.random(24), 0.1, 0.01, 5),
    (vicsek, rng.random((15, 2)), rng.random(15) * 6, Config(), 4),
    (
        gillespie,
        np.array([30, 10]),
        np.array([[1, 0], [-1, 1], [0, -1]]),
        np.array([1, 0.05, 0.6]),
        rng.random(2000),
        1.0,
    ),
    (anneal, rng.random((9, 2)), 7, 100),
    (knn_predict, rng.random((30, 3)), rng.integers(0, 3, 30), rng.random((8, 3))),
    (best_split, rng.random((20, 3)), rng.integers(0, 2, 20)),
    (max_flow, rng.integers(0, 6, (7, 7)), 0, 6),
    (sudoku, np.array([[1, 0, 0, 0], [0, 0, 3, 0], [0, 4, 0, 0], [0, 0, 0, 2]], np.int8)),
    (value_iteration, P / P.sum(2, keepdims=True), rng.random((3, 5))),
    (dtw, rng.random(12), rng.random(15), 4),
    (detrended_fluctuation, rng.normal(size=100), np.array([4, 8, 16])),
    (nlms, cplx(40), cplx(40)),
    (backtest, 100 + rng.normal(size=80).cumsum(), 3, 10),
    (nms, np.hstack([CORNERS, CORNERS + 12]).astype(np.float32), rng.random(20), 0.3),
    (hough, rng.random((10, 12)) < 0.2),
    (
        train_layers,
        [(rng.normal(size=(3, 5)), np.zeros(5)), (rng.normal(size=(5, 2)), np.zeros(2))],
        rng.random((9, 3)),
        rng.random((9, 2)),
        0.1,
        5,
    ),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_program(case):
    check(*case)
