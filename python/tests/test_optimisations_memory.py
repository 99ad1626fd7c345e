"""Kernels whose arrays become scalars, go unfilled or share a pass, against CPython."""

import os

import numpy as np
import pytest
from conftest import check
from guard_pages import unwritable_zeros

import looplift

RNG = np.random.default_rng(0)


def totals_in_place(out, table, at):
    for i in range(len(table)):
        for j in range(table.shape[1]):
            if table[i, j] > 0.3:
                out[at, 0] += table[i, j]
                out[at, 2] = max(out[at, 2], out[at, 0] * table[i, j])
    return out


def totals_in_a_copy(out, table, at):
    return totals_in_place(out.copy(), table, at)


def totals_beside_the_old(out, table, at):
    new = out.copy()
    for item in table.ravel():
        new[at, 1] = new[at, 1] * item + out[at, 1]
    return new, out


def totals_that_may_be_one(out, table, at):
    for item in table.ravel():
        out[at, 0] += item
        out[1, 0] *= 0.5


def totals_cut_short(out, table, at):
    for item in table.ravel():
        out[at, 0] += item
        assert item < 0.9


def totals_while_there_is_room(out, table, at):
    for i in range(len(table)):
        if i + at < len(out):
            out[i + at, 0] = np.exp(table[i, 0]) + out[i + at, 0]


@pytest.mark.parametrize("at", [1, -2, 4])
@pytest.mark.parametrize("rows", [0, 9])
@pytest.mark.parametrize(
    "function",
    [
        totals_in_place,
        totals_in_a_copy,
        totals_beside_the_old,
        totals_that_may_be_one,
        totals_cut_short,
        totals_while_there_is_room,
    ],
)
def test_items_that_a_loop_keeps_to(function, rows, at):
    check(function, RNG.random((4, 3)), RNG.random((rows, 300)), at)


def copied_before(a, b):
    row = np.cumsum(b)
    for x in a:
        above = row.copy()
        row[0] = above[0] + x
        for j in range(1, len(b)):
            row[j] = min(above[j - 1] + abs(x - b[j]), above[j] + 1, row[j - 1] + b[j - 1] ** 2)
    return row


def copied_after(a, b):
    above, row = np.cumsum(b), np.zeros_like(b)
    for x in a:
        row[0] = x
        for j in range(1, len(b)):
            row[j] = np.sqrt(abs(x - b[j])) + min(above[j - 1], above[j], row[j - 1])
        above = row.copy()
    return above, row


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(0, 300), (9, 1), (9, 0), (3, 300), (21, 300)])
@pytest.mark.parametrize("function", [copied_before, copied_after])
def test_a_row_that_is_copied_and_overwritten(function, shape, dtype):
    a, b = (RNG.random(count).astype(dtype) for count in shape)
    if shape == (21, 300):
        assert "trips at once" in looplift.jit(function).explain(a, b)
    check(function, a, b, rtol=0)


@pytest.mark.parametrize("count", [0, 1, 5, 70])
def test_filters_share_a_pass_and_a_length_only_with_one_mask(count):
    def alike(x, y):
        kept = x > 0.5
        return np.cumsum(x[kept] * y[kept]) / np.cumsum(y[kept]), np.append(y[kept], 1)

    def unlike(x, y):
        return x[x > 0.5] * y[x < 0.7]

    for function in (alike, unlike):
        check(function, RNG.random(count), RNG.integers(1, 9, count, np.int16))


def from_the_row_above(table, shift):
    out = table.copy()
    for i in range(1, len(out)):
        for j in range(out.shape[1]):
            best = -np.inf
            for k in range(out.shape[1]):
                best = max(best, out[i - 1, k] - abs(j - k) / 9)
            out[i, j] += best
    return out


def from_any_row(table, shift):
    out = table.copy()
    for i in range(1, len(out)):
        for j in range(1, out.shape[1]):
            out[i, j] = out[i - 1, j - 1] + out[i - shift, j - 1] / 2
    return out


@pytest.mark.parametrize("shift", [0, 1])
@pytest.mark.parametrize("function", [from_the_row_above, from_any_row])
def test_a_row_is_filled_in_any_order_only_from_other_rows(function, shift):
    table = RNG.random((9, 21))
    explained = looplift.jit(function).explain(table, shift)
    assert ("vectorised" in explained.split("loop for j")[1].split("\n")[2][:12]) == (
        function is from_the_row_above
    )
    check(function, table, shift, rtol=0)


@pytest.mark.parametrize("steps", [0, 30])
@pytest.mark.parametrize("width", [9, 10])
def test_an_invariant_expression_is_made_once_and_only_if_needed(steps, width):
    def kernel(xs, rates):
        level = np.zeros(xs.shape[1])
        for x in xs:
            level = np.exp(-rates[np.arange(9) + 1]) * level + x
        return level

    check(kernel, RNG.random((steps, 9)), RNG.random(width))


def thinned(scores, weights):
    order, total = np.argsort(scores), 0.0
    while len(order):
        total += weights[order].sum()
        order = order[1:][weights[order[1:]] > weights[order[0]] / 2]
    return total


def sorted_before_shrinking(scores, weights):
    order, total = np.argsort(scores[:1]), 0.0
    while len(scores):
        total += scores[order].sum()
        order, scores = np.argsort(scores), scores[1:]
    return total


def moved_along(scores, weights):
    order = np.flatnonzero(scores > 0.2)
    for _ in range(2):
        order = order[weights[order] > 0] + len(scores) // 2
    return order


@pytest.mark.parametrize("spare", [0, -1, 1])
@pytest.mark.parametrize("function", [thinned, sorted_before_shrinking, moved_along])
def test_positions_go_unchecked_only_in_an_array_as_long(function, spare):
    scores, weights = RNG.random(300), RNG.random(300 + spare)
    if function is thinned:
        graph = looplift.jit(function).dump(scores, weights, stage="graph")
        assert ("reduce.or" in graph) == (spare != 0)
    check(function, scores, weights)


def likeliest(emissions, transitions, steps):
    score, back = emissions[0], np.full(emissions.shape, -1)
    for t in range(1, steps):
        candidates = score[:, None] + transitions
        back[t] = candidates.argmax(axis=0)
        score = candidates.max(axis=0) + emissions[t]
    state, path = score.argmax(), []
    for t in range(len(emissions) - 1, -1, -1):
        state = back[t, state]
        path.append(state)
    return np.array(path)


def cheapest(costs, penalties, steps):
    total, onward, scale = costs[-1], np.zeros(costs.shape, np.int64), penalties.copy()
    for t in range(steps - 2, -1, -1):
        options = total + scale * costs[t, 0]
        onward[t], total = options.argmin(axis=1), options.min(axis=1) + costs[t]
    scale[:] = 0
    return onward[0, onward[-1, 3]], total, scale


@pytest.mark.parametrize("function", [likeliest, cheapest])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize("steps", [-1, 1, 40, 70, 72, 10**15])
def test_a_table_of_which_few_items_are_read(function, dtype, steps):
    items, square = (RNG.integers(-5, 5, (n, 36)).astype(dtype) for n in (70, 36))
    assert "only where they are read" in looplift.jit(function).explain(items, square, 70)
    check(function, items, square, steps)
    items[20, 5] = np.nan if dtype != np.int32 else 0
    check(function, items, square, steps)


def test_a_table_that_is_made_from_such_a_table():
    def kernel(items, square):
        score, back, onward = items[0], np.full(items.shape, -1), np.full(items.shape, -1)
        for t in range(1, len(items)):
            back[t] = (score[:, None] + square).argmax(axis=0)
            score = score + items[t]
        for t in range(1, len(items)):
            onward[t] = (score[:, None] * back[t, 3] + square).argmax(axis=0)
            score = score - items[t]
        return onward[5, 2], onward[9, 7], onward[20, 1]

    check(kernel, RNG.normal(size=(70, 36)), RNG.normal(size=(36, 36)))


def bank(x, rates):
    level, peak, out = np.zeros_like(rates), rates.copy(), np.empty((len(x), len(rates)), x.dtype)
    for t, value in enumerate(x):
        level = (level + rates * value) % 64
        peak += level % 2
        if value == 3:
            peak[1] = 0
        level, rates = (rates, level) if value == 4 else (level, rates)
        out[t] = peak - level
    return out, level, peak


def plain_bank(x, rates):
    level, total = np.zeros_like(rates), np.ones_like(rates)
    for value in x:
        level = np.minimum(level + rates * value, 50) - 9
        total[:] = np.maximum(total - 1, level)
    return level, total


def fed_back(x, taps):
    y = np.zeros_like(x)
    for t in range(len(taps), len(x)):
        y[t] = (x[t] + taps @ y[t - len(taps) : t]) % 16
    return y


@pytest.mark.parametrize("function", [bank, plain_bank, fed_back])
@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
@pytest.mark.parametrize("width", [5, 12, 19])
def test_short_vectors_beside_a_long_one(function, dtype, width):
    check(function, *(RNG.integers(0, 6, n).astype(dtype) for n in (33_000, width)), rtol=0)


def small_branch(out, x):
    for i in range(len(x)):
        if x[i] > 0:
            out[i] += True


def records(out, x):
    for i in range(len(x)):
        if x[i] > out[i]:
            out[i] = x[i]


def nested_branches(out, x):
    for i in range(len(x)):
        if x[i] > 0:
            if np.sqrt(x[i] * 1.0) > 3:
                out[i] = 0
            else:
                out[i] = np.exp(x[i] * 1.0) > 2


def one_item(out, x):
    for item in x:
        if item > 0:
            out[1] += item


def masked(out, x):
    out[x > 0] = 1


def where(out, x):
    np.add(x, x, out=out, where=x > 0)


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@pytest.mark.parametrize("dtype", [bool, np.int32, np.float64])
@pytest.mark.parametrize(
    "function", [small_branch, records, nested_branches, one_item, masked, where]
)
def test_items_of_an_argument_that_are_not_written_are_not_stored(function, dtype):
    """Another thread may own them."""
    x = RNG.integers(0, 3, 500).astype(dtype)
    check(function, x[::-1].copy(), x)

    assert looplift.jit(function)(unwritable_zeros(500, dtype), np.zeros(500, dtype)) is None


def nearest(points, centres):
    return np.array([((centres - point) ** 2).sum(axis=1).argmin() for point in points])


def columns(points, centres):
    total = centres[:, 0]
    for t, point in enumerate(points):
        total = (centres[1:, : len(point)] * point).max(axis=1).sum() + centres[:, t % 5] - total
        if t == 20:
            centres = centres[::-1] + 1
    return total


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.int64])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_matrix_that_is_read_down_its_columns(dtype, order):
    points = RNG.integers(-9, 9, (70, 5)).astype(dtype)
    centres = RNG.integers(-9, 9, (19, 5)).astype(dtype, order=order)
    assert "turns a small matrix over" in looplift.jit(nearest).explain(points, centres)
    check(nearest, points, centres)
    check(columns, points, centres)


def thinned(scores, ids, slip):
    kept = []
    while len(ids) > 0:
        kept.append(ids[scores.argmax()])
        alive = (scores * 2 < scores.max()) & (ids != kept[-1])
        scores, ids = scores[alive], ids[alive][: len(ids) - slip * (len(kept) == 2) * 90]
    return np.array(kept), scores


def thinned_alike(scores, ids, floor):
    total = 0
    while len(ids) > 0:
        alive = (scores > floor) & (ids != ids[0])
        total += (scores * ids).sum()
        scores, ids = scores[alive] - 1, ids[alive]
    return total


@pytest.mark.parametrize("function", [thinned, thinned_alike])
@pytest.mark.parametrize("option", [0, 1, 50])
def test_arrays_that_shrink_together_or_cease_to(function, option):
    check(function, RNG.integers(1, 500, 200), np.arange(200), option)


def fewest_coins(coins, amount):
    fewest = np.full(amount + 1, amount + 1)
    fewest[0] = 0
    for a in range(1, amount + 1):
        for coin in coins:
            if coin <= a:
                fewest[a] = min(fewest[a], fewest[a - coin] + 1) + (coin == 0) * fewest[a - coin]
    return fewest


@pytest.mark.parametrize("coins", [[1, 2, 5, 10, 20], [7, 3, 0, 4, 9], [2, 3, 4, 5, -1]])
def test_an_item_in_a_register_is_seen_by_other_reads_of_it(coins):
    assert "in registers" in looplift.jit(fewest_coins).explain(np.array(coins), 30)
    check(fewest_coins, np.array(coins), 30)
