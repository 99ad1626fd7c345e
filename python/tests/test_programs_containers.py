"""Searches and sorts that are built on lists, heaps and sets, against CPython."""

import heapq
import math
from collections import deque

import numpy as np
import pytest
from conftest import Programs, check

rng = np.random.default_rng(0)
program = Programs()


def normal(*shape):
    return rng.normal(size=shape)


def edges(n, count):
    return rng.integers(0, n, (count, 2))


@program(normal(4, 4))
def determinant_of_lists(matrix):
    a = [list(row) for row in matrix]
    n, det = len(a), 1
    for k in range(n):
        pivot = max(range(k, n), key=lambda i: abs(a[i][k]))
        if pivot != k:
            a[k], a[pivot] = a[pivot], a[k]
            det *= -1
        det *= a[k][k]
        for i in range(k + 1, n):
            factor = a[i][k] / a[k][k]
            a[i] = [x - factor * y for x, y in zip(a[i], a[k])]
    return det


@program(rng.integers(0, 4, 9), rng.integers(0, 4, 7))
def longest_common_subsequence(a, b):
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i, x in enumerate(a, 1):
        for j, y in enumerate(b, 1):
            table[i][j] = (
                table[i - 1][j - 1] + 1 if x == y else max(table[i - 1][j], table[i][j - 1])
            )
    out, i, j = [], len(a), len(b)
    while i and j:
        if a[i - 1] == b[j - 1]:
            out.append(a[i - 1])
            i, j = i - 1, j - 1
        elif table[i - 1][j] >= table[i][j - 1]:
            i -= 1
        else:
            j -= 1
    return out[::-1]


@program(rng.integers(0, 4, 9), rng.integers(0, 4, 7))
def edit_distance(a, b):
    if len(a) < len(b):
        a, b = b, a
    previous = list(range(len(b) + 1))
    for i, x in enumerate(a):
        current = [i + 1]
        for j, y in enumerate(b):
            current.append(min(previous[j + 1] + 1, current[j] + 1, previous[j] + (x != y)))
        previous = current
    return previous[-1]


@program(np.array([1, 5, 7]), 24)
def coin_change(coins, amount):
    best = [0] + [amount + 1] * amount
    for total in range(1, amount + 1):
        best[total] = min([best[total - c] + 1 for c in coins if c <= total], default=amount + 1)
    return best[amount] if best[amount] <= amount else -1


@program(edges(12, 30), rng.random(30), 12)
def dijkstra(pairs, weights, n):
    neighbours = [[] for _ in range(n)]
    for (u, v), w in zip(pairs, weights):
        neighbours[u].append((v, w))
        neighbours[v].append((u, w))
    distance = [math.inf] * n
    distance[0] = 0
    heap = [(0, 0)]
    while heap:
        d, u = heapq.heappop(heap)
        if d > distance[u]:
            continue
        for v, w in neighbours[u]:
            if d + w < distance[v]:
                distance[v] = d + w
                heapq.heappush(heap, (d + w, v))
    return np.array(distance)


@program(rng.random((7, 8)) < 0.2, (0, 0), (6, 7))
def maze(walls, start, goal):
    rows, columns = walls.shape
    queue, came_from = deque([start]), {start: None}
    while queue:
        cell = queue.popleft()
        if cell == goal:
            path = []
            while cell is not None:
                path.append(cell)
                cell = came_from[cell]
            return path[::-1]
        r, c = cell
        for dr, dc in [(0, 1), (1, 0), (0, -1), (-1, 0)]:
            step = (r + dr, c + dc)
            inside = 0 <= step[0] < rows and 0 <= step[1] < columns
            if inside and not walls[step] and step not in came_from:
                came_from[step] = cell
                queue.append(step)
    return None


@program(edges(10, 20), rng.random(20), 10)
def kruskal(pairs, weights, n):
    parent = list(range(n))

    def find(x):
        while parent[x] != x:
            parent[x] = parent[parent[x]]
            x = parent[x]
        return x

    tree, total = [], 0
    for k in np.argsort(weights):
        a, b = map(find, pairs[k])
        if a != b:
            parent[a] = b
            tree.append(pairs[k])
            total += weights[k]
    return np.array(tree), total


@program(rng.random((9, 9)) < 0.15)
def levels(adjacent):
    depth = np.full(len(adjacent), -1)
    depth[0], frontier, level = 0, [0], 0
    while len(frontier) > 0:
        level += 1
        following = []
        for u in frontier:
            for v in np.nonzero(adjacent[u])[0]:
                if depth[v] == -1:
                    depth[v] = level
                    following.append(v)
        frontier = following
    return depth


@program(5)
def queens(n):
    solutions, stack = [], [[]]
    while stack:
        placed = stack.pop()
        if len(placed) == n:
            solutions.append(placed)
            continue
        for column in range(n):
            row = len(placed)
            if all(c != column and abs(c - column) != row - r for r, c in enumerate(placed)):
                stack.append(placed + [column])
    return solutions


@program(normal(25, 2), 0.6, 3)
def dbscan(points, radius, least):
    def near(i):
        return np.where(np.linalg.norm(points - points[i], axis=1) < radius)[0]

    labels, cluster = np.zeros(len(points), dtype=int), 0
    for i in range(len(points)):
        if labels[i]:
            continue
        seeds = near(i).tolist()
        if len(seeds) < least:
            labels[i] = -1
            continue
        cluster += 1
        while seeds:
            j = seeds.pop(0)
            if labels[j] <= 0:
                labels[j] = cluster
                if len(more := near(j)) >= least:
                    seeds.extend(more)
    return labels


@program(normal(7, 2))
def single_linkage(points):
    clusters = [[i] for i in range(len(points))]
    while len(clusters) > 2:
        best, pair = float("inf"), None
        for i in range(len(clusters)):
            for j in range(i + 1, len(clusters)):
                gap = min(
                    np.sum((points[a] - points[b]) ** 2) for a in clusters[i] for b in clusters[j]
                )
                if gap < best:
                    best, pair = gap, (i, j)
        i, j = pair
        clusters[i].extend(clusters[j])
        del clusters[j]
    return clusters


@program(normal(12, 2))
def convex_hull(points):
    ordered = sorted((x, y) for x, y in points)

    def turn(o, a, b):
        return (a[0] - o[0]) * (b[1] - o[1]) - (a[1] - o[1]) * (b[0] - o[0])

    def half(points):
        chain = []
        for p in points:
            while len(chain) >= 2 and turn(chain[-2], chain[-1], p) <= 0:
                chain.pop()
            chain.append(p)
        return chain[:-1]

    return np.array(half(ordered) + half(reversed(ordered)))


@program(normal(8, 2), rng.random(40))
def two_opt(cities, draws):
    def length(tour):
        return sum(math.dist(cities[a], cities[b]) for a, b in zip(tour, np.roll(tour, 1)))

    tour = best = np.arange(len(cities))
    for u, v in draws.reshape(-1, 2):
        i, j = sorted((int(u * len(tour)), int(v * len(tour))))
        candidate = tour.copy()
        candidate[i:j] = candidate[i:j][::-1]
        if length(candidate) < length(tour) + 0.1:
            tour = candidate
            if length(tour) < length(best):
                best = tour
    return best


@program(rng.integers(0, 99, 13))
def merge_sort(a):
    n, width, source, target = len(a), 1, a, np.empty_like(a)
    while width < n:
        for low in range(0, n, 2 * width):
            middle, high = min(low + width, n), min(low + 2 * width, n)
            i, j = low, middle
            for k in range(low, high):
                if i < middle and (j >= high or source[i] <= source[j]):
                    target[k] = source[i]
                    i += 1
                else:
                    target[k] = source[j]
                    j += 1
        source, target = target, source
        width *= 2
    a[:] = source


@program(np.sort(rng.random((8, 2)), axis=1))
def merge_intervals(intervals):
    merged = []
    for start, end in sorted(intervals.tolist()):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return merged


@program(normal(20), 0.5)
def runs(x, gap):
    groups, current = [], []
    for value in np.sort(x):
        if current and value - current[-1] > gap / 4:
            groups.append(current)
            current = []
        current.append(value)
    if current:
        groups.append(current)
    return [np.mean(group) for group in groups]


@program(5)
def pascal(n):
    rows = []
    for i in range(n):
        row = [1]
        rows.append(row)
        for j in range(1, i + 1):
            row.append(row[-1] * (i - j + 1) // j)
    return rows


@program(normal(5, 4), 2)
def beam_search(scores, width):
    beams = [([], 0.0)]
    for row in scores:
        candidates = []
        for tokens, total in beams:
            for token, score in enumerate(row):
                candidates.append((tokens + [token], total + score))
        beams = sorted(candidates, key=lambda beam: -beam[1])[:width]
    return beams


@pytest.mark.parametrize(("function", "args"), program.cases)
def test_program(function, args):
    check(function, *args, rtol=1e-8, atol=1e-12)
