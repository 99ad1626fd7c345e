"""Sets, tuples of any length, and containers inside each other, against CPython."""

import collections
import copy
import heapq
import math
import sys
from typing import NamedTuple

import numpy as np
import pytest
from conftest import check, refusal

import looplift

X = np.array([3.0, 1.0, 4.0, 1.5, 5.0, 9.0])
EDGES = np.array([[0, 1], [1, 2], [0, 2], [3, 4], [2, 3], [9, 0], [17, 0], [1, 0]])
rng = np.random.default_rng(0)


def agree(function, cases):
    """As `check`, for many cheap cases whose results compare with `==`."""
    kernel = looplift.jit(function)
    for case in cases:
        assert kernel(*case) == function(*case), case


def test_a_set_has_the_order_of_cpythons():
    def kernel(actions, keys):
        items, orders = set(), []
        for action, key in zip(actions, keys):
            if action < 6:
                items.add(key)
            elif action < 9:
                items.discard(key)
            elif items:
                orders.append([items.pop()])
            orders.append(list(items))
        return orders

    sizes = [(40, 12), (300, 40), (300, 1000), (100, 2**63)] * 5
    agree(kernel, [(rng.integers(10, size=n), rng.integers(-top, top, n)) for n, top in sizes])


def test_floats_and_tuples_hash_as_in_cpython():
    def kernel(x, pairs):
        return list(set(x)), list({(a, b) for a, b in pairs})

    special = [0.0, -1.0, 5e-324, np.inf, -np.inf, 2.0**61, 1e300]
    x = np.concatenate([special, rng.normal(size=50), rng.integers(-9, 9, 20)])
    agree(kernel, [(x, rng.integers(-5, 5, (60, 2)))])


@pytest.mark.parametrize(
    "operation",
    [
        lambda a, b: a | b,
        lambda a, b: a & b,
        lambda a, b: a - b,
        lambda a, b: a ^ b,
        lambda a, b: set(dict.fromkeys(a)),
    ],
)
def test_set_algebra_keeps_that_order(operation):
    def kernel(x, y):
        return list(operation(set(x), set(y)))

    sizes = [(m, n) for m in (0, 3, 7, 20, 90) for n in (0, 4, 20, 60)] * 3
    agree(kernel, [(rng.integers(200, size=m), rng.integers(200, size=n)) for m, n in sizes])


def test_the_order_of_a_set_of_constants_is_not_guessed():
    assert "order of a set" in refusal(lambda n: list({8, 16, 24} | {n}), 1)
    check(lambda n: sorted({8, 16, 24} | {n}), 1)


def test_a_container_that_changes_size_during_a_loop_raises():
    def in_set(x):
        items = set(x)
        for item in items:
            items.discard(item)

    def in_dictionary(x):
        items = dict.fromkeys(x, 0)
        for item in items:
            items[item + 0.25] = 1

    assert isinstance(check(in_set, X), RuntimeError)
    assert isinstance(check(in_dictionary, X), RuntimeError)


def test_sets_in_a_dictionary():
    def kernel(edges):
        graph = collections.defaultdict(set)
        for u, v in edges:
            graph[u].add(v)
        return graph, [v for u in graph for v in graph[u] if u in graph.get(v, set())]

    check(kernel, EDGES)


def test_dictionaries_and_deques_in_a_list():
    def kernel(edges):
        weights = [{} for _ in range(18)]
        queues = [collections.deque() for _ in range(18)]
        for k, (u, v) in enumerate(edges):
            weights[u][v] = k / 2
            queues[v].appendleft(u)
        recent, nested = collections.deque(edges[:, 0], 2), collections.defaultdict(dict)
        for u, v in edges:
            nested[u][v] = u + v
        return (
            recent,
            [list(row.items()) for row in weights],
            list(nested[1].values()),
            queues[0].popleft(),
            queues,
        )

    check(kernel, EDGES)


def test_records_and_strings_in_a_list():
    def kernel(x):
        log = []
        for step, value in enumerate(x):
            state = "high" if value > 4 else "low" if value < 2 else "fair"
            log.append({"step": step, "state": state, "seen": x[:step] * 2})
        log.append({"step": -1, "state": "done", "seen": x * 1})
        return log, [entry["step"] for entry in log if entry["state"] == "low"]

    def changed(x):
        tracks = []
        for value in x:
            for track in tracks:
                if abs(track["at"] - value) < 1.2:
                    track["seen"].append(value)
                    track["at"] = value
                    tracks[0]["count"] += track["count"]
                    break
            else:
                tracks.append({"at": value, "count": 1, "seen": []})
        return tracks

    def shared(x):
        log, entry = [], {"value": x[0]}
        for value in x:
            entry["value"] = value
            log.append(entry)
        return log

    check(kernel, X)
    check(changed, X)
    assert "share" in refusal(shared, X)


def test_returned_containers_keep_their_class():
    def kernel(edges):
        counts = collections.Counter(edges[:, 0].tolist())
        values = counts.values()
        pairs = {(u, v): u / 2 for u, v in edges.tolist()}
        return counts, pairs, set(counts), sum(values) / len(values), 9 in counts.keys()

    got, want = looplift.jit(kernel)(EDGES), check(kernel, EDGES)
    assert list(map(type, got[:3])) == list(map(type, want[:3]))


def test_an_ordered_dictionary_as_a_cache():
    def kernel(keys):
        cache, evicted = collections.OrderedDict(), []
        for at, key in enumerate(keys):
            cache[key] = at
            cache.move_to_end(key)
            if len(cache) > 3:
                evicted.append(cache.popitem(last=False))
        return cache.popitem(), cache, evicted

    check(kernel, EDGES.ravel())


@pytest.mark.parametrize(("a", "b"), [(0, 2), (3, 1), (-1, 0), (1, -1), (1, 7)])
def test_a_list_is_extended_with_one_that_is_popped(a, b):
    def kernel(n, a, b):
        groups = [[k] for k in range(n)]
        by_name = {k: [k] for k in range(n)}
        for _ in range(2):
            groups[a].extend(groups.pop(b))
        by_name[a % n] += by_name.pop(b % n)
        return groups, by_name

    check(kernel, 6, a, b)


def test_a_list_that_is_popped_while_it_is_extended_raises():
    def kernel(n):
        groups = [[k] for k in range(n)]
        groups[1].extend(groups.pop(1))

    with pytest.raises(RuntimeError, match="pop it first"):
        looplift.jit(kernel)(3)


@pytest.mark.parametrize("n", [0, 2, 6])
def test_tuples_of_any_length(n):
    def kernel(x, n):
        items, path = tuple(x[:n]), ()
        for k in range(n):
            path += (k,)
        alias = items
        items += (0.5,)
        paths = [(), (1,)] + [path[:k] + (7,) for k in range(n)]
        facts = path == (0, 1), path == [0, 1], path < (0, 2), (0, 7) in paths, 1 in path
        return items, alias, sorted(paths), facts, (*path, 1) * 2, [0.5, *x], len(set(paths))

    check(kernel, X, n)


def test_a_tuple_of_any_length_is_still_a_tuple():
    def index(m, at):
        m[tuple(at)] += 1
        np.add.at(m, tuple(at), 2)
        return m[tuple(at)]

    def assign(x):
        items = tuple(x)
        items[0] = 1.0

    check(index, EDGES, np.array([2, 1]))
    check(index, EDGES, np.array([2, 1, 0]))
    check(assign, X)
    with pytest.raises(RuntimeError, match="every axis"):
        looplift.jit(index)(EDGES, np.array([2]))


@pytest.mark.parametrize("amount", [0, 7, 11])
def test_an_infinity_in_a_list_leaves_integers_as_they_are(amount):
    def kernel(coins, amount):
        fewest, halves = [math.inf] * (amount + 1), [-math.inf] * (amount + 1)
        fewest[0] = 0
        for total in range(1, amount + 1):
            for coin in coins:
                if coin <= total:
                    fewest[total] = min(fewest[total], fewest[total - coin] + coin)
                    halves[total] = total / 2
        last = fewest[-1] if fewest[-1] != math.inf else -1
        return fewest, halves, last, np.array(fewest), np.array(fewest[8:9] + [0]), np.array(halves)

    check(kernel, np.array([3, 5]), amount)


def test_nan_is_not_sorted():
    with pytest.raises(RuntimeError, match="NaN"):
        looplift.jit(lambda x: sorted(x))(np.array([2.0, np.nan, 1.0]))


def test_a_list_of_tuples_arrives_as_a_list():
    def kernel(pairs, k):
        return pairs, pairs[1:] + [(0, 0.5)], isinstance(pairs, list), pairs[k]

    check(kernel, [(1, 2.0), (3, 4.0)], 1)


def test_arrays_without_axes():
    def kernel(x):
        total = np.zeros(())
        alias, last = total, 0.0
        for value in x:
            total += value
            last = np.where(value > 2, value, last)
        total[...] *= 2
        chosen = np.array([np.where(value > 2, 1, 0) for value in x])
        return alias, last, chosen, isinstance(np.asarray(x[0]), np.ndarray)

    check(kernel, X)
    assert type(looplift.jit(kernel)(X)[0]) is np.ndarray


class Point(NamedTuple):
    x: float
    y: float = 2.0


def test_small_parts_of_the_library():
    def kernel(x):
        grid = [[v] * 2 for v in x]
        twin = copy.deepcopy(grid)
        twin[0][0] = sys.float_info.epsilon
        queue = collections.deque(x)
        queue.rotate(2)
        queue.extendleft(x[:2])
        grid[1] *= 2
        sums = math.fsum(v * 0.1 for v in x), math.hypot(*x)
        return grid, twin, queue, sums, Point(x[0])._replace(x=0.5), sys.maxsize

    check(kernel, X)
    assert "several places" in refusal(lambda n: copy.deepcopy([[0] * n] * n), 2)


def test_short_lists_in_a_list_keep_the_type_of_each_item():
    def kernel(x):
        blocks = []
        for value in x[::-1]:
            blocks.append([value, 1])
            while len(blocks) > 1 and blocks[-2][0] > blocks[-1][0] + 2:
                mean, weight = blocks.pop()
                last = blocks[-1]
                blocks[-1][1] += weight
                last[0] = (last[0] + mean) / last[1]
        trees = [[weight, [at]] for at, (_, weight) in enumerate(blocks)]
        heapq.heapify(trees)
        while len(trees) > 1:
            first, second = heapq.heappop(trees), heapq.heappop(trees)
            heapq.heappush(trees, [first[0] + second[0], first[1] + second[1]])
        return sorted(blocks), [x[weight] for _, weight in blocks], trees, np.array(blocks)

    check(kernel, X)


def test_short_lists_in_a_list_can_still_grow():
    def kernel(edges):
        rows = [[u, v] for u, v in edges]
        first = rows[0]
        for u, v in edges:
            rows[v][u % 2] += 1
            if u > 2:
                rows[v].append(u)
        first.pop(0)
        return rows, first

    check(kernel, EDGES)


@pytest.mark.parametrize("n", [0, 3])
def test_string_keys_that_a_loop_adds(n):
    def kernel(x, n):
        history, last = collections.defaultdict(list), {}
        for value in x[:n]:
            history["loss"].append(value)
            history["twice"].append(2 * value)
            last["value"] = value
        return history, last, [sum(values) for values in history.values()], last["value"]

    check(kernel, X, n)


def test_popitem_does_not_search_what_it_has_dropped():
    def drained(n):
        pending, total = {i: i % 3 for i in range(n)}, 0
        while pending:
            key, more = pending.popitem()
            total = (total * 3 + key) % 1009
            if more:
                pending[key + n] = more - 1
        return total

    check(drained, 200_000)
