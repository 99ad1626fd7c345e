"""Kernels whose trips run out of order, or whose buffers trade places, against CPython."""

import math

import numpy as np
import pytest
from conftest import check

import looplift

RNG = np.random.default_rng(0)


def divisors(xs, ys):
    out, most = [], 0
    for a, b in zip(xs, ys):
        steps = 0
        while b:
            a, b, steps = b, a % b, steps + 1
        out.append(a + 1000 * steps)
        most = max(most, steps)
    return np.array(out, np.int64), most


def escapes(xs, ys):
    out = np.zeros(len(xs), np.int64)
    for i in range(len(xs)):
        z = 0.0
        for step in range(ys[i] % 9):
            z = z * z + xs[i] / 60
            if z > 2:
                out[i] = step + 1
                break
    return out


def depths(xs, ys):
    out = np.empty(len(xs), np.int64)
    for i in range(len(xs)):
        at, total = i, 0.0
        while at > 0:
            at = ys[at] % at
            total += xs[at]
        out[i] = total
    return out


@pytest.mark.parametrize("function", [divisors, depths, escapes])
@pytest.mark.parametrize("count", [0, 5, 9, 64, 3000])
def test_while_loops_of_independent_trips(function, count):
    check(function, RNG.integers(0, 100, count), RNG.integers(0, 100, count))


@pytest.mark.parametrize("function", [divisors, depths])
def test_while_loops_overlap(function):
    assert "under way" in looplift.jit(function).explain(np.arange(50), np.arange(50))


def message(function, *arguments):
    with pytest.raises(Exception) as raised:
        function(*arguments)
    return type(raised.value), str(raised.value).splitlines()[0]


def test_the_first_failure_is_reported_although_a_later_one_came_sooner():
    def kernel(links, starts):
        out = np.empty(len(starts), np.int64)
        for i, at in enumerate(starts):
            while at > 0:
                at = links[at]
            out[i] = at
        return out

    links, starts = np.arange(-1, 99), np.full(40, 3)
    links[50], starts[[20, 21]] = 777, (99, 888)
    compiled = looplift.jit(kernel)
    assert "under way" in compiled.explain(links, starts)
    kind, text = message(compiled, links, starts)
    assert kind is IndexError and "777" in text
    assert not compiled(links, starts[:20]).any()


def test_a_vector_reports_the_failure_of_its_first_lane():
    def kernel(x, y):
        out = np.empty(len(x))
        for i in range(len(x)):
            out[i] = math.sqrt(x[i]) + 1.0 / float(y[i])
        return out

    x, y = np.ones(50), np.ones(50)
    assert "vectorised, up to" in looplift.jit(kernel).explain(x, y)
    check(kernel, x, y)
    x[21], y[20] = -1, 0
    assert isinstance(check(kernel, x, y), ZeroDivisionError)


def test_lanes_past_the_end_cannot_fail():
    def kernel(x):
        count = 0
        for item in x:
            count += math.sqrt(item) > 0.5
        return count

    x, compiled = np.full(100, -1.0), looplift.jit(kernel)
    x[:40] = RNG.random(40)
    assert [compiled(x[:n]) for n in range(40, 4, -1)] == [kernel(x[:n]) for n in range(40, 4, -1)]


def test_a_written_argument_keeps_the_order():
    def kernel(x, out):
        for i in range(len(x)):
            out[i] = math.sqrt(x[i])

    x = np.ones(50)
    x[21] = -1
    assert isinstance(check(kernel, x, np.zeros(50)), ValueError)


def test_a_running_best_is_the_first_of_equals():
    def kernel(a, b):
        table, best = np.zeros((len(a) + 1, len(b) + 1)), -1.0
        for i in range(len(a)):
            for j in range(len(b)):
                table[i + 1, j + 1] = a[i] * b[j] * (1 + abs(table[i, j + 1] + table[i + 1, j]))
                best = max(best, table[i + 1, j + 1])
        return math.copysign(1, best), best

    for a, b in [(RNG.random(9), RNG.random(7)), ([-0.0] + [0.0] * 8, [-1, -1, -1, -1, 1, 1])]:
        a, b = np.array(a, float), np.array(b, float)
        assert "trips at once" in looplift.jit(kernel).explain(a, b)
        check(kernel, a, b)
        check(kernel, a, np.abs(b))


@pytest.mark.parametrize("margin", [0, 1, 3, 6, 20])
def test_overlapping_updates_keep_their_margins(margin):
    def kernel(u, margin):
        u, line = u.copy(), u[0].copy()
        for step in range(3):
            u[margin + 1 : -1, 1:-2] = u[margin:-2, 2:-1] - u[margin + 2 :, :-3] * step
            line[margin + 1 :] = np.maximum(line[margin + 1 :], line[: -margin - 1] + 1)
        return u, line

    check(kernel, RNG.random((11, 9)), margin)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n, m", [(2, 1), (3, 3), (5, 4), (6, 3), (9, 2), (13, 5)])
def test_small_products_and_systems_are_written_out(n, m, dtype):
    def kernel(zs, f, h):
        x, p = np.ones(len(f), f.dtype), np.eye(len(f), dtype=f.dtype)
        for z in zs:
            p = f @ p @ f.T + np.eye(len(f), dtype=f.dtype)
            s = (h @ p @ h.T + np.eye(len(h), dtype=f.dtype))[::-1]
            x = (f @ x) @ f + p @ h.T @ np.linalg.solve(s, z - h @ x) / np.linalg.det(s)
        return x, p

    arrays = RNG.normal(size=(6, m)), RNG.normal(0, 0.5 / n, (n, n)), RNG.normal(size=(m, n))
    check(kernel, *(array.astype(dtype) for array in arrays), rtol=1e-3, atol=1e-4)


def test_an_endless_trip_does_not_hide_an_earlier_failure():
    def kernel(x, w):
        out = np.zeros(len(x))
        for i, a in enumerate(x):
            steps = 0
            while a < 100.0:
                a, steps = a * a * 0.5 + a * 1.1, steps + 1
            out[i] = w[steps]
        return out

    for failing, endless in [(0, 1), (3, 4), (1, 4), (5, 6), (3, 7)]:
        x = np.full(8, 50.0)
        x[failing], x[endless] = 1e-3, 0.0
        assert isinstance(check(kernel, x, np.ones(20)), IndexError)


def test_a_while_loop_may_be_bounded_by_an_array_that_a_branch_chose():
    def kernel(x, y, z):
        out = np.zeros(len(x))
        for i, a in enumerate(x):
            chosen, steps = y if a > 0.5 else z, 0
            while a < 100.0 and steps < len(chosen):
                a, steps = a * a * 0.5 + a * 1.1, steps + 1
            out[i] = a
        return out

    check(kernel, RNG.random(40), np.ones(5), np.ones(9))


def test_a_loop_of_at_most_one_trip():
    def kernel(x, n):
        return sum([x[i] > 0.5 for i in range(min(n, 1))]), x[x > 0.5]

    check(kernel, np.ones(1), 3)


@pytest.mark.parametrize("start", [np.inf, 0.0, -0.0, np.nan])
def test_a_running_least_passes_over_nan_and_keeps_its_zero(start):
    def kernel(x):
        least, most = start, -start
        for item in x:
            least, most = min(least, abs(item)), max(most, item * item)
        return least, most, math.copysign(1, least), math.copysign(1, most)

    for x in [RNG.normal(size=50), np.zeros(50), np.full(50, np.nan), np.array([np.nan, 2, 1] * 9)]:
        check(kernel, x)


@pytest.mark.parametrize("bound", [-(2**63), -1, 0, 3, 4, 39, 40, 2**63 - 1])
def test_a_while_loop_to_a_bound_is_counted(bound):
    def kernel(x, bound):
        out, i, j = np.zeros_like(x), 3, 0
        while i < bound:
            out[i] = 2 * x[i]
            i += 1
        while j <= len(x) - 1:
            out[j] += j
            j += 1
        return out, i, j

    x = RNG.random(39)
    assert "whether it goes on" not in looplift.jit(kernel).explain(x, bound)
    check(kernel, x, bound)


def reads_after_writing(x, lag):
    out, totals = np.zeros_like(x), np.zeros(len(x), x.dtype)
    for i in range(1, len(x)):
        level = total = x[i, 0]
        for j in range(x.shape[1]):
            out[i, j] = level = np.tanh(level + x[i, j] + out[i - 1, j])
            if j >= lag:
                total += out[i, j - lag]
        totals[i] = total
    return totals


def writes_twice(x, lag):
    out, marks = np.zeros_like(x), np.zeros_like(x)
    for i in range(1, len(x)):
        level = x[i, 0]
        for j in range(x.shape[1]):
            out[i, j] = marks[i, j] = level = np.tanh(level + x[i, j] + out[i - 1, j])
            if j >= lag:
                marks[i, j - lag] = 7
    return marks


@pytest.mark.parametrize("function", [reads_after_writing, writes_twice])
def test_a_branch_keeps_its_turn_among_the_stores_of_overlapping_rows(function):
    check(function, RNG.normal(size=(19, 300)).astype(np.float32), 0, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_table_of_bytes_in_lanes(dtype):
    def kernel(x):
        out = x.copy()
        for i in range(1, len(x)):
            for j in range(1, x.shape[1]):
                out[i, j] = max(out[i - 1, j] - 1, out[i, j - 1] - 1, out[i - 1, j - 1] ^ x[i, j])
        return out

    check(kernel, RNG.integers(1, 99, (13, 300)).astype(dtype) | 64)
