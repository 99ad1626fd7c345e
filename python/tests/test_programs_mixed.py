"""Programs that mix arrays with lists, tuples and dictionaries, against CPython."""

# ruff: noqa: E741

import cmath
import heapq
import itertools
import math

import numpy as np
import pytest
from conftest import check

rng = np.random.default_rng(4)


def heat3d(A, B, steps):
    c = (slice(1, -1),) * 3
    for _ in range(steps):
        B[c] = A[c] + 0.125 * (
            A[2:, 1:-1, 1:-1]
            + A[:-2, 1:-1, 1:-1]
            + A[1:-1, 2:, 1:-1]
            + A[1:-1, :-2, 1:-1]
            + A[1:-1, 1:-1, 2:]
            + A[1:-1, 1:-1, :-2]
            - 6 * A[c]
        )
        A, B = B, A
    return A


def lanczos(A, v, m):
    alphas, betas = [], []
    v_prev, beta = np.zeros_like(v), 0
    v = v / np.linalg.norm(v)
    for _ in range(m):
        w = A.dot(v) - beta * v_prev
        alphas.append(w @ v)
        w -= alphas[-1] * v
        beta = np.sqrt(w @ w)
        betas.append(beta)
        v_prev, v = v, w / beta
    return np.diag(alphas) + np.diag(betas[:-1], 1) + np.diag(betas[:-1], -1)


def lasso(X, y, lam, n_iter=20):
    w = np.zeros(X.shape[1])
    r = y.copy()
    for _ in range(n_iter):
        for j, col in enumerate(X.T):
            r += col * w[j]
            rho = col @ r
            w[j] = np.sign(rho) * max(abs(rho) - lam, 0) / (col @ col)
            r -= col * w[j]
    return w, np.flatnonzero(w).tolist()


def durand_kerner(coeffs):
    n = len(coeffs) - 1
    roots = [cmath.rect(1.1, 2 * math.pi * k / n + 0.3) for k in range(n)]
    for _ in range(40):
        for i, z in enumerate(roots):
            value = 0
            for c in coeffs:
                value = value * z + c
            roots[i] = z - value / math.prod(z - r for j, r in enumerate(roots) if j != i)
    return sorted(abs(z) for z in roots)


def romberg(f, a, b, depth):
    R = [[0.5 * (b - a) * (f(a) + f(b))]]
    for n in range(1, depth):
        h = (b - a) / 2**n
        row = [0.5 * R[-1][0] + h * sum(f(a + (2 * k - 1) * h) for k in range(1, 2 ** (n - 1) + 1))]
        for m in range(1, n + 1):
            row.append(row[m - 1] + (row[m - 1] - R[-1][m - 1]) / (4**m - 1))
        R.append(row)
    return R[-1][-1]


def bell(x):
    return math.exp(-x * x)


def astar(cost, start, goal):
    frontier = [(0, start)]
    came_from, so_far = {}, {start: 0}
    while frontier:
        _, node = heapq.heappop(frontier)
        if node == goal:
            break
        for d in [(1, 0), (0, 1), (-1, 0), (0, -1)]:
            nxt = (node[0] + d[0], node[1] + d[1])
            if min(nxt) < 0 or nxt[0] >= cost.shape[0] or nxt[1] >= cost.shape[1]:
                continue
            g = so_far[node] + cost[nxt]
            if g < so_far.get(nxt, math.inf):
                so_far[nxt], came_from[nxt] = g, node
                heapq.heappush(frontier, (g + abs(goal[0] - nxt[0]) + abs(goal[1] - nxt[1]), nxt))
    path = [goal]
    while path[-1] in came_from:
        path.append(came_from[path[-1]])
    path.reverse()
    return path


def floyd(W):
    n = len(W)
    D = np.where(W > 0, W, np.inf)
    D[np.diag_indices(n)] = 0
    nxt = np.tile(np.arange(n), (n, 1))
    for k in range(n):
        via = D[:, [k]] + D[[k], :]
        nxt = np.where(via < D, nxt[:, k : k + 1], nxt)
        np.minimum(D, via, out=D)
    return D, nxt


def viterbi(logA, logB, obs):
    delta = logB[:, obs[0]].copy()
    back = []
    for o in obs[1:]:
        scores = delta[:, None] + logA
        back.append(scores.argmax(0))
        delta = scores.max(0) + logB[:, o]
    states = [delta.argmax()]
    for b in back[::-1]:
        states = [b[states[0]]] + states
    return np.array(states, dtype=np.int16)


def patience(xs):
    tails = np.empty(len(xs), xs.dtype)
    size = 0
    for x in xs:
        k = tails[:size].searchsorted(x)
        tails[k] = x
        size += k == size
    return size


def kmedoids(D, medoids):
    medoids = np.array(medoids)
    while True:
        assign = np.argmin(D[:, medoids], axis=1)
        old = medoids.copy()
        for c in range(medoids.size):
            members = np.where(assign == c)[0]
            medoids[c] = members[D[members][:, members].sum(1).argmin()]
        if set(old) == set(medoids):
            return medoids, assign


def tsne_step(P, Y, iters):
    vel = np.zeros(Y.shape)
    for it in range(iters):
        sq = np.sum(np.square(Y), 1)
        num = 1.0 / (1.0 + np.add(np.add(-2.0 * np.dot(Y, Y.T), sq).T, sq))
        num[range(len(Y)), range(len(Y))] = 0.0
        PQ = (P - np.maximum(num / np.sum(num), 1e-12)) * num
        vel = (0.5 if it < 3 else 0.8) * vel - (np.diag(PQ.sum(1)) - PQ) @ Y
        Y = Y + vel
        Y -= np.tile(np.mean(Y, 0), (len(Y), 1))
    return Y


def sandpile(grid):
    topples = 0
    while grid.max() >= 4:
        spill, grid[:] = np.divmod(grid, 4)
        grid[1:] += spill[:-1]
        grid[:-1] += spill[1:]
        grid[:, 1:] += spill[:, :-1]
        grid[:, :-1] += spill[:, 1:]
        topples += int(spill.sum())
    return topples


def cell_list_pairs(pos, cutoff):
    cells = {}
    for i, p in enumerate(pos):
        cells.setdefault((int(p[0] // cutoff), int(p[1] // cutoff)), []).append(i)
    count = 0
    for (cx, cy), members in cells.items():
        for dx, dy in itertools.product((-1, 0, 1), repeat=2):
            for j in cells.get((cx + dx, cy + dy), []):
                count += sum(i < j and math.dist(pos[i], pos[j]) < cutoff for i in members)
    return count


def queue_sim(arrivals, service, servers):
    free_at = [0.0] * servers
    waits = []
    for t, s in zip(np.cumsum(arrivals), service):
        k = min(range(servers), key=lambda i: free_at[i])
        waits.append(max(0.0, free_at[k] - t))
        free_at[k] = t + waits[-1] + s
    return {
        "mean": np.mean(waits),
        "p90": np.quantile(waits, 0.9),
        "waited": sum(w > 0 for w in waits),
    }


def splitmix(x):
    x = x + np.uint64(0x9E3779B97F4A7C15)
    z = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    return x, z ^ (z >> 27)


def bootstrap(x, n_boot, seed):
    state = np.uint64(seed)
    stats = np.zeros(n_boot)
    idx = np.zeros(len(x), dtype=np.int64)
    for b in range(n_boot):
        for i in range(len(x)):
            state, z = splitmix(state)
            idx[i] = z % len(x)
        stats[b] = np.median(x.take(idx))
    stats.sort()
    return stats[[int(0.05 * n_boot), int(0.95 * n_boot)]]


def holt_winters(y, period, alpha, beta, gamma, horizon):
    level, trend = y[:period].mean(), (y[period : 2 * period] - y[:period]).mean() / period
    season = list(y[:period] - level)
    for t, obs in enumerate(y):
        last, s = level, season[t % period]
        level = alpha * (obs - s) + (1 - alpha) * (level + trend)
        trend = beta * (level - last) + (1 - beta) * trend
        season[t % period] = gamma * (obs - level) + (1 - gamma) * s
    return [level + h * trend + season[(len(y) + h - 1) % period] for h in range(1, horizon + 1)]


def overlap_add(x, h, block):
    size = 1 << int(np.ceil(np.log2(block + len(h) - 1)))
    H = np.fft.rfft(h, size)
    y = np.zeros(len(x) + size)
    for k in range(0, len(x), block):
        y[k : k + size] += np.fft.irfft(np.fft.rfft(x[k : k + block], n=size) * H)
    return y[: len(x)]


def find_peaks(x, distance):
    candidates = np.flatnonzero((x[1:-1] > x[:-2]) & (x[1:-1] >= x[2:])) + 1
    kept = []
    for p in sorted(candidates, key=lambda i: -x[i]):
        if not any(abs(p - q) < distance for q in kept):
            kept.append(p)
    return np.sort(kept)


def rnn_train(inputs, targets, Wxh, Whh, Why, lr):
    hs, ps, loss = {-1: np.zeros((Whh.shape[0], 1))}, {}, 0
    for t in range(len(inputs)):
        hs[t] = np.tanh(Wxh[:, inputs[t], None] + np.dot(Whh, hs[t - 1]))
        e = np.exp(np.dot(Why, hs[t]))
        ps[t] = e / np.sum(e)
        loss += -np.log(ps[t][targets[t], 0])
    dWhh, dWhy, dnext = np.zeros_like(Whh), np.zeros_like(Why), np.zeros_like(hs[0])
    for t in reversed(range(len(inputs))):
        dy = np.copy(ps[t])
        dy[targets[t]] -= 1
        dWhy += np.dot(dy, hs[t].T)
        raw = (1 - hs[t] * hs[t]) * (np.dot(Why.T, dy) + dnext)
        dWhh += np.dot(raw, hs[t - 1].T)
        dnext = np.dot(Whh.T, raw)
    for W, dW in [(Whh, dWhh), (Why, dWhy)]:
        np.clip(dW, -5, 5, out=dW)
        W -= lr * dW
    return loss


def doitgen(A, C4):
    NR, NQ, NP = A.shape
    for r in range(NR):
        A[r, :, :] = np.reshape(np.reshape(A[r], (NQ, 1, NP)) @ C4, (NQ, NP))


def crc16(data, poly=0x8408):
    crc = 0xFFFF
    for byte in data:
        cur = 0xFF & int(byte)
        for _ in range(8):
            crc = (crc >> 1) ^ poly if (crc ^ cur) & 1 else crc >> 1
            cur >>= 1
    crc = ~crc & 0xFFFF
    return (crc << 8 | crc >> 8 & 0xFF) & 0xFFFF


def thin(image):
    img = image.astype(np.uint8)
    changing = True
    while changing:
        remove = []
        for x in range(1, img.shape[0] - 1):
            for y in range(1, img.shape[1] - 1):
                n = [
                    img[x - 1, y],
                    img[x - 1, y + 1],
                    img[x, y + 1],
                    img[x + 1, y + 1],
                    img[x + 1, y],
                    img[x + 1, y - 1],
                    img[x, y - 1],
                    img[x - 1, y - 1],
                ]
                flips = sum((a, b) == (0, 1) for a, b in zip(n, n[1:] + n[:1]))
                if img[x, y] == 1 and 2 <= sum(n) <= 6 and flips == 1 and n[0] * n[2] * n[4] == 0:
                    remove.append((x, y))
        for x, y in remove:
            img[x][y] = 0
        changing = bool(remove)
    return img


def warp(img, M, fill=0):
    h, w = img.shape
    out = np.full_like(img, fill)
    Minv = np.linalg.inv(M)
    for r in range(h):
        for c in range(w):
            x, y, z = Minv @ (c, r, 1)
            fx, x0 = math.modf(x / z)
            fy, y0 = math.modf(y / z)
            if 0 <= x / z < w - 1 and 0 <= y / z < h - 1:
                block = img[int(y0) : int(y0) + 2, int(x0) : int(x0) + 2]
                out[r, c] = np.array([1 - fy, fy]) @ block @ np.array([1 - fx, fx])
    return out


S = rng.random((8, 8))
PTS = rng.random((14, 2))

CASES = [
    (heat3d, rng.random((5, 6, 7)), np.zeros((5, 6, 7)), 3),
    (lanczos, S + S.T, rng.random(8), 4),
    (lasso, rng.normal(size=(20, 5)), rng.normal(size=20), 2.0),
    (durand_kerner, [1.0, -2.0, 3.0, -5.0]),
    (romberg, bell, 0, 2, 6),
    (astar, rng.integers(1, 9, (6, 7)), (0, 0), (5, 6)),
    (floyd, rng.integers(0, 5, (6, 6))),
    (viterbi, -rng.random((3, 3)), -rng.random((3, 4)), rng.integers(0, 4, 12)),
    (patience, rng.integers(0, 50, 30)),
    (kmedoids, np.abs(PTS[:, None] - PTS).sum(2), [0, 1, 2]),
    (tsne_step, (S + S.T) / 64, rng.normal(size=(8, 2)), 6),
    (sandpile, rng.integers(0, 9, (7, 7), np.int32)),
    (cell_list_pairs, PTS, 0.3),
    (queue_sim, rng.random(30), rng.random(30) * 2, 2),
    (bootstrap, rng.random(15), 30, 1),
    (holt_winters, rng.random(24), 4, 0.3, 0.1, 0.2, 5),
    (overlap_add, rng.random(50), rng.random(5), 12),
    (find_peaks, rng.random(50), 4),
    (
        rnn_train,
        [0, 2, 1, 3],
        [2, 1, 3, 0],
        rng.normal(size=(5, 4)),
        rng.normal(size=(5, 5)),
        rng.normal(size=(4, 5)),
        0.1,
    ),
    (doitgen, rng.random((3, 4, 5)), rng.random((5, 5))),
    (crc16, rng.integers(0, 256, 20, np.uint8)),
    (thin, rng.random((9, 9)) < 0.8),
    (
        warp,
        rng.integers(0, 256, (8, 8), np.uint8),
        np.array([[0.93, 0.11, 0.3], [-0.1, 1.07, 0.2], [0, 0.01, 1]]),
    ),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_program(case):
    check(*case)
