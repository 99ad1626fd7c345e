"""Tables of subproblems, graphs, sorting, geometry and images, against CPython."""

# ruff: noqa: B007, E731, E741

import numpy as np
import pytest
from conftest import check

rng = np.random.default_rng(1)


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


def life(board, generations):
    for _ in range(generations):
        padded = np.pad(board, 1, mode="wrap")
        h, w = board.shape
        n = sum(
            padded[i : i + h, j : j + w] for i in range(3) for j in range(3) if (i, j) != (1, 1)
        )
        board = ((n == 3) | ((board == 1) & (n == 2))).astype(np.uint8)
    return board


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


CASES = [
    (
        needleman_wunsch,
        rng.integers(0, 4, 20, dtype=np.uint8),
        rng.integers(0, 4, 17, dtype=np.uint8),
    ),
    (coin_change, [1, 5, 12], 63),
    (held_karp, rng.random((6, 6))),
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
    (life, rng.integers(0, 2, (10, 12), dtype=np.uint8), 4),
    (mandelbrot, 20, 15, 20),
    (quicksort, rng.random(50)),
    (convex_hull, rng.random((30, 2))),
    (otsu, rng.integers(0, 256, (12, 12, 4), dtype=np.uint8)),
    (dither, rng.integers(0, 256, (10, 10), dtype=np.uint8)),
    (carve, rng.random((8, 10)), 3),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_program(case):
    check(*case)
