"""Lists, and the containers that are built on them, against CPython."""

import bisect
import collections
import heapq

import numpy as np
import pytest
from conftest import check, refusal

import looplift

X = np.array([3.0, 1.0, 4.0, 1.5, 5.0, 9.0])
M = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize("i", [0, 2, -1, 7, -8])
def test_items_of_scalars(i):
    def kernel(x, i):
        known, grown = [1.0, 2.0, 3.0], list(x)
        grown[i] += known[i]
        known[i] = 0.5
        return known, grown

    check(kernel, X, i)


def test_a_slice_is_a_new_list():
    def kernel(x, i):
        items = list(x)
        part, back, whole = items[i:], items[::-2], items[:]
        part[0] = whole[0] = -1.0
        items[1:3] = [7.0]
        items[::2] = items[::-2]
        del items[0], whole[1:3]
        return items, part, back, whole, part + back, back * 2, part == back, [1, 2][1:]

    check(kernel, X, 2)


def test_methods():
    def kernel(x):
        items = [v for v in x]
        items.extend(items)
        items += [0.5]
        items.insert(2, 8.0)
        items.insert(-100, 6.0)
        items.remove(1.0)
        popped = items.pop(), items.pop(0), items.pop(3)
        items.reverse()
        copy = items.copy()
        copy.sort(reverse=True)
        facts = items.index(4.0), items.count(5.0), 9.0 in items, min(items), sum(items)
        items.clear()
        return popped, copy, facts, items, bool(items)

    check(kernel, X)


def test_errors():
    def popped(x):
        items = list(x)
        while True:
            items.pop()

    def searched(x):
        return list(x).index(-1.0)

    assert isinstance(check(popped, X), IndexError)
    assert isinstance(check(searched, X), ValueError)


def test_names_for_one_list():
    def fill(target, x):
        for value in x:
            target.append(value)

    def kernel(x):
        first = second = []
        fill(first, x)
        second.pop()
        return first, first is second

    check(kernel, X)


def test_a_list_that_grows_while_it_is_run_over():
    def kernel(n):
        queue = [n]
        for k in queue:
            if k > 1:
                queue.extend((k // 2, k // 3))
        return queue

    check(kernel, 20)


def test_items_may_change_extent():
    def kernel(m, n):
        parts = [m[:i] * 1 for i in range(n)]
        for step in range(7):
            at = step % n
            old = parts[at]
            parts[at] = np.vstack((old, m + step))[step % 3 :]
            parts.append(old + parts[at].sum())
            if step % 2:
                parts[0] = parts.pop() * 2
        return parts, np.concatenate(parts), looplift.ragged(parts)

    check(kernel, M, 3)


def test_items_are_written_in_place():
    def kernel(m):
        rows = [row * 2 for row in m]
        for row in rows:
            row[0] = -1
        rows[1] += rows[2]
        rows[0][1:][0] = 5
        return rows

    check(kernel, M)


def test_known_lists_hold_the_objects_themselves():
    def kernel(x, m):
        parameters = [x, m, x[:2]]
        for _ in range(len(x)):
            for k in range(len(parameters)):
                parameters[k] *= 0.5
        return parameters

    check(kernel, X, M)


@pytest.mark.parametrize("n", [0, 3])
@pytest.mark.parametrize("join", [np.stack, np.concatenate, np.hstack, np.vstack, np.column_stack])
def test_joining(join, n):
    def kernel(m, n):
        return join([m[i] + i for i in range(n)]), join([m * i for i in range(n)])

    check(kernel, M, n)


def test_joining_along_other_axes():
    def kernel(m, n):
        parts = [m[:, :i] for i in range(n)]
        return np.concatenate(parts, axis=1), np.stack([m * i for i in range(n)], axis=-1)

    check(kernel, M, 3)


def test_unequal_shapes_do_not_stack():
    def kernel(x):
        return np.array([x[:i] for i in range(len(x))])

    assert isinstance(check(kernel, X), ValueError)


def test_an_empty_list_keeps_the_type_of_its_appends():
    @looplift.jit
    def kernel(x):
        return np.array([v for v in x if v < 0])

    assert kernel(np.arange(3, dtype=np.int16)).dtype == np.int16


def test_nested_lists():
    def kernel(n):
        table = [[0] * (i + 1) for i in range(n)]
        for i in range(n):
            table[i][0] = table[i][-1] = 1
            for j in range(1, i):
                table[i][j] = table[i - 1][j - 1] + table[i - 1][j]
        table[0], table[-1] = table[-1], table[0]
        table[0][0] = 9
        cube = [[[i + j + k for k in range(2)] for j in range(3)] for i in range(n)]
        cube[1][2][0] = -1
        return table, np.array(cube)

    check(kernel, 5)


def test_inner_lists_grow_and_shrink():
    def kernel(ids, n):
        groups = [[] for _ in range(n)]
        for at, group in enumerate(ids):
            groups[group].append((at, at * 0.5))
            if at % 7 == 6:
                groups[group].pop(0)
            elif at % 5 == 4:
                groups[group].pop()
        return [[at + half for at, half in group] for group in groups]

    check(kernel, np.random.default_rng(0).integers(0, 4, 100), 5)


def test_a_literal_table_indexed_at_run_time():
    def kernel(i, j):
        table = [[1, 2, 3], [4, 5, 6]]
        table[i][j] += 10
        return table, [(0, 1), (2, 3)][i]

    check(kernel, 1, -1)


def test_a_list_that_holds_one_list_twice_is_not_written():
    def kernel(n):
        table = [[0] * n] * n
        table[0][0] = 1
        return table

    assert "more than once" in refusal(kernel, 3)


def test_none_as_an_item():
    def kernel(m, n):
        rows, parents = [None] * n, [None] * n
        for i in range(1, len(m)):
            rows[i], parents[i] = m[i] * 2, i - 1
        return rows, parents, [p for p in parents if p is not None]

    check(kernel, M, 4)


def test_items_of_different_ranks_cannot_be_packed():
    def kernel(m):
        items = [m]
        for row in m:
            items.append(row)
        return items

    assert "2-d float64 arrays" in refusal(kernel, M)


def test_a_list_argument_keeps_its_length():
    def read(items):
        return sum(items) + items[-1]

    def changed(items):
        items.append(1)

    check(read, [1, 2, 3])
    assert "keeps its length" in refusal(changed, [1, 2, 3])


def test_sorted_is_stable():
    def kernel(x):
        pairs = [(int(v) % 2, v) for v in x]
        by_key = sorted(range(len(x)), key=lambda i: int(x[i]) % 3, reverse=True)
        return sorted(x), sorted(pairs), by_key, sorted([])

    check(kernel, X)


def test_heaps_deques_and_bisection():
    def kernel(x):
        heap, queue, ordered = [(v, i) for i, v in enumerate(x)], collections.deque(), []
        heapq.heapify(heap)
        heapq.heappush(heap, (2.0, -1))
        for _ in range(3):
            queue.append(heapq.heappop(heap)[0])
        for value in x:
            bisect.insort(ordered, value)
        return heap, queue.popleft(), list(queue), ordered, bisect.bisect_left(ordered, 4.0)

    check(kernel, X)


def test_a_long_queue_reuses_its_room():
    def kernel(n):
        numbers, arrays, total = collections.deque([0, 1]), collections.deque(maxlen=2), 0
        for i in range(n):
            numbers.append(i)
            arrays.append(np.arange(i % 4))
            total += numbers.popleft() + arrays[0].sum()
        return total, list(numbers), list(arrays)

    check(kernel, 1000)


def test_an_item_filled_after_it_is_appended():
    def kernel(n):
        rows = []
        for i in range(n):
            row = np.zeros(n)
            rows.append(row)
            row[i] = 1
        return rows

    check(kernel, 3)


def test_set_algebra():
    def kernel(a, b):
        first, second = set(a), {v for v in b}
        first |= {-1}
        return sorted(first & second), sorted(first ^ second), first == second, max(first)

    check(kernel, np.array([1, 2, 3]), np.array([3, 4]))


def test_sets_and_dictionaries():
    def kernel(ids):
        seen, counts, groups = set(), {}, collections.defaultdict(list)
        totals = collections.defaultdict(int)
        for at, key in enumerate(ids):
            seen.add((key % 5, key % 3))
            counts[key] = counts.get(key, 0) + 1
            groups[key % 4].append(at)
            totals[key % 2] += at
            if at % 10 == 9:
                del counts[key]
                seen.discard((0, 0))
        return sorted(seen), list(counts.items()), list(groups.values()), totals[1], counts[1000]

    ids = np.random.default_rng(0).integers(0, 50, 200)
    check(kernel, np.append(ids, 1000))
    assert isinstance(check(kernel, ids), KeyError)


def test_dictionaries_with_known_keys():
    def kernel(x):
        state, more = {"total": 0.0, "x": x}, {}
        more["count"] = 0
        for value in state["x"]:
            state["total"] += value
            more["count"] += 1
        return {"mean": state["total"] / more["count"], **more}, "y" in state

    check(kernel, X)


def test_loops_over_a_list_that_changes_its_length():
    def kernel(n):
        items = [n]
        for item in items:
            if item > 0:
                items.append(item - 1)
        for item in items:
            if item % 2:
                items.remove(item)
        return items

    check(kernel, 6)


def test_iter_keeps_its_place():
    def kernel(x):
        items = iter(x)
        total = next(items)
        for item in items:
            total += item * next(items, 10.0)
        return total, next(items, -1.0)

    for count in (0, 1, 4, 5):
        check(kernel, np.arange(float(count)))


def test_counters_and_updates():
    def kernel(x):
        counts = collections.Counter(x)
        counts.update(x[:2])
        counts[7] += counts[99] + 1
        del counts[98]
        best = {"size": 0, "key": 1}
        best.update({"size": len(counts)}, key=2)
        return counts.most_common(), counts.most_common(1), best

    check(kernel, np.array([3, 1, 1, 3, 2, 5, 2]))


def test_python_does_not_take_a_list_for_an_array():
    def truths(n):
        zeros = [0] * n
        return bool(zeros), bool(range(n)), bool(set(zeros)), bool([0]), bool(n)

    def misused(n, how):
        items = [1.0] * n
        return abs(items) if how == 0 else float(items) if how == 1 else -items

    for n in range(3):
        check(truths, n)
        assert isinstance(check(misused, 1, n), TypeError)
    assert "ranges" in refusal(lambda n: range(n) == range(3), 3)


def test_lists_that_grew_are_compared_as_lists_inside_tuples():
    def kernel(n, m):
        a, b = [1] * n, [1] * m
        return (
            (a, 0) == (b, 0),
            (0, a) < (0, b),
            (0, a) >= (0, b),
            a <= b,
            a in (b, [1]),
            [a] != [b],
        )

    def cheapest(n):
        heap = []
        for i in range(n):
            heapq.heappush(heap, (i % 2, [n - i] * (i % 3 + 1)))
        return heapq.heappop(heap)

    for n, m in ((1, 1), (1, 2), (2, 1), (2, 2), (0, 3)):
        check(kernel, n, m)
    check(cheapest, 7)


def test_the_methods_of_a_deque_with_a_maxlen():
    def kernel(x):
        recent = collections.deque(x, 4)
        recent.rotate(1)
        recent.remove(x[-1])
        recent.extend(recent)
        recent.extendleft(x[:2])
        recent.reverse()
        return list(recent)

    check(kernel, X)


@pytest.mark.parametrize("step", [1, 2, -1, -3, 0])
def test_del_of_a_slice_with_a_step(step):
    def thinned(x, step):
        items, known = list(x), [1, 2, 3, 4]
        del items[4::step], known[::2]
        return items, known

    check(thinned, X, step)
