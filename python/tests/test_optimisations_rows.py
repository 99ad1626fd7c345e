"""Kernels that reach the passes for tables, filters and ragged rows, against CPython."""

import math

import numpy as np
import pytest
from conftest import assert_same, check, outcome

import looplift

RNG = np.random.default_rng(0)


def rows(mean, count=40, dtype=np.float64, least=0):
    lengths = least + RNG.poisson(mean, count)
    lengths[count // 2] = 3 * mean + 20
    values = RNG.normal(0, 3, lengths.sum()).astype(dtype)
    return looplift.Ragged.from_row_splits(values, np.cumsum([0, *lengths]))


def uses(function, arguments, phrase):
    assert phrase in looplift.jit(function).explain(*arguments)
    check(function, *arguments)


def fresh_rows(a, b):
    above = np.zeros(len(b) + 1)
    for x in a:
        row = np.full(len(b) + 1, 9.0)
        for j in range(len(b)):
            row[j + 1] = abs(x - b[j]) + min(above[j], above[j + 1], row[j])
        above = row
    return above


def whole_table(a, b):
    table, best = np.zeros((len(a) + 1, len(b) + 1), np.int32), np.int32(0)
    for i in range(1, len(a) + 1):
        table[i, 0] = i
        for j in range(1, len(b) + 1):
            gain = 2 if a[i - 1] > b[j - 1] else -1
            table[i, j] = max(table[i - 1, j - 1] + gain, table[i - 1, j] - 1, table[i, j - 1] - 1)
            best = max(best, table[i, j])
    return table, best


def swapped_rows(a, b):
    above, row = np.zeros(len(b) + 1), np.ones(len(b) + 1)
    for x in a:
        row[0] = x
        for j in range(len(b)):
            row[j + 1] = max(above[j] + x * b[j], above[j + 1], row[j])
        above, row = row, above
    return above, row


def one_row(a, b):
    row = np.zeros(len(b) + 1)
    for x in a:
        diagonal, row[0] = row[0], x
        for j in range(len(b)):
            above = row[j + 1]
            row[j + 1] = 0.5 * (diagonal + row[j]) - above * 0.25 + b[j]
            diagonal = above
    return row


def leftwards(a, b):
    table = np.ones((len(a) + 1, len(b) + 1))
    for i in range(len(a) - 1, -1, -1):
        for j in range(len(b) - 1, -1, -1):
            table[i, j] = 0.3 * (table[i + 1, j] + table[i, j + 1]) + a[i] * b[j]
    return table


def looks_ahead(a, b):
    table = np.ones((len(a) + 1, len(b) + 2))
    for i in range(len(a)):
        for j in range(len(b)):
            table[i + 1, j + 1] = 0.3 * (table[i, j + 2] + table[i + 1, j]) + a[i] * b[j]
    return table


def starts_from_the_end(a, b):
    row = np.zeros(len(b) + 1)
    for x in a:
        row[0] = row[-1] * 0.5
        for j in range(len(b)):
            row[j + 1] = 0.3 * (row[j] + row[j + 1]) + x * b[j]
    return row


@pytest.mark.parametrize(
    "function, together",
    [
        *((f, True) for f in (fresh_rows, whole_table, swapped_rows, one_row, leftwards)),
        *((f, False) for f in (looks_ahead, starts_from_the_end)),
    ],
)
def test_rows_of_a_table_go_together_where_that_is_harmless(function, together):
    kernel, first = looplift.jit(function), (RNG.normal(size=23), RNG.normal(size=17))
    assert ("trips at once" in kernel.explain(*first)) == together
    assert_same(kernel(*first), function(*first))
    for height, width in [(9, 5), (8, 6), (5, 11), (7, 3), (13, 2), (6, 1), (9, 0), (0, 7)]:
        a, b = RNG.normal(size=height), RNG.normal(size=width)
        assert_same(kernel(a, b), function(a, b))


def smoothed(series):
    out = []
    for row in series:
        level, levels = 0.0, []
        for x in row:
            level = 0.9 * level + 0.1 * x
            levels.append(level)
        out.append(np.array(levels))
    return looplift.ragged(out)


def totals(series):
    out = np.empty(len(series))
    for i, row in enumerate(series):
        total = row[0]
        for x in row:
            total += x
        out[i] = total
    return out


@pytest.mark.parametrize("function", [smoothed, totals])
@pytest.mark.parametrize("count", [6, 40, 43])
def test_independent_recurrences_overlap(function, count):
    uses(function, [rows(50, count)], "trips at once")


def log_sums(scores):
    return np.array([row.max() + np.log(np.exp(row - row.max()).sum()) for row in scores])


def powers(scores):
    return looplift.ragged([np.abs(row) ** 1.5 + np.sin(row) * row[0] for row in scores])


def decays(scores):
    level, levels = 0.0, []
    for x in scores.values:
        level = level * np.exp(-abs(x)) + x
        levels.append(level)
    return np.array(levels)


@pytest.mark.parametrize("function", [log_sums, powers, decays])
@pytest.mark.parametrize("count", [5, 700])
def test_functions_run_over_strips(function, count):
    uses(function, [rows(6, count, least=1)], "long strips")


@pytest.mark.parametrize("mean", [0, 5, 90])
def test_products_with_a_row_of_any_length(mean):
    def kernel(series, table):
        pooled, scores = [], []
        for row in series:
            picked = table[(np.abs(row) * 5).astype(np.int64) % len(table)]
            pooled.append(row @ picked)
            scores.append(picked @ table[0])
        return np.stack(pooled), looplift.ragged(scores)

    compiled, table = looplift.jit(kernel), RNG.normal(size=(70, 6))
    for series in rows(5), rows(mean):
        assert_same(compiled(series, table), kernel(series, table), atol=1e-9)


def test_strips_do_not_hold_the_pairs_of_rows():
    def kernel(series):
        return np.array([np.exp(row[:, None] - row).sum() for row in series])

    assert "long strips" not in looplift.jit(kernel).explain(rows(2))


def test_strips_leave_the_first_error_first():
    def kernel(scores, out):
        for i, row in enumerate(scores):
            weights = np.exp(row - row.max())
            out[i] = math.sqrt(weights.sum() - 1.5)

    values = [[0.0, 0.0]] * 5 + [[1.0]] + [[0.0, 0.0]] * 3 + [[]] + [[0.0, 0.0]] * 70
    scores = looplift.ragged([np.array(row) for row in values])
    out, want = np.zeros(len(values)), np.zeros(len(values))
    assert "long strips" in looplift.jit(kernel).explain(scores, out)
    with pytest.raises(ValueError, match="domain"):
        looplift.jit(kernel)(scores, out)
    outcome(kernel, (scores, want), {})
    assert_same(out, want)


@pytest.mark.parametrize("mean", [1, 4, 9])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_short_rows_have_code_of_their_own(mean, dtype):
    def kernel(series):
        spreads, count = [], 0
        for row in series:
            spreads.append(np.abs(row - row.sum()).sum())
            count += np.count_nonzero(row > 1)
        return np.array(spreads), count

    uses(kernel, [rows(mean, dtype=dtype)], "short rows")


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint16, np.float32, np.int64])
def test_filters_keep_their_order_at_every_length(dtype):
    def kernel(x, keys):
        kept, places = [], []
        for i in range(len(x)):
            if keys[i] > 0.4:
                kept.append(x[i])
        for i in range(len(x)):
            if keys[i] < 0.7:
                places.append(i)
        return np.array(kept, x.dtype), np.array(places, np.int64), np.count_nonzero(x)

    compiled = looplift.jit(kernel)
    for length in [300, *range(70)]:
        x, keys = RNG.integers(0, 3, length).astype(dtype), RNG.random(length, np.float32)
        assert_same(compiled(x, keys), kernel(x, keys))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32])
def test_narrow_items_compare_with_any_bound(dtype):
    def kernel(x, bound):
        return x < bound, x <= bound, x > bound, x >= bound

    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x, compiled = np.array([low, low + 1, 1, high - 1, high] * 9, dtype), looplift.jit(kernel)
    for bound in [-(2**63), low - 1, low, low + 1, 1, high - 1, high, high + 1, 2**63 - 1]:
        assert_same(compiled(x, np.int64(bound)), kernel(x, np.int64(bound)))


def test_unlike_operations_are_not_bundled():
    def kernel(a, b):
        d = np.ones((len(a) + 1, len(b) + 1), np.int64)
        for i in range(len(a)):
            for j in range(len(b)):
                d[i + 1, j + 1] = (max(d[i + 1, j], d[i, j + 1]) >> 1) + abs(d[i, j + 1] - b[j])
        return d

    check(kernel, RNG.integers(0, 9, 13), RNG.integers(0, 9, 11))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_of_a_table_share_calls_to_functions(dtype):
    def kernel(a, b):
        table = np.zeros((len(a) + 1, len(b) + 1), a.dtype)
        for i in range(len(a)):
            for j in range(len(b)):
                soft = np.log(np.exp(-table[i, j + 1]) + np.exp(-table[i + 1, j]))
                table[i + 1, j + 1] = abs(a[i] - b[j]) - soft + table[i, j] / 8
        return table

    a, b = RNG.random(11).astype(dtype), RNG.random(300).astype(dtype)
    kernel, plain = looplift.jit(kernel), looplift.Kernel(kernel, _optimise=False)
    assert "like scalars" in kernel.explain(a, b)
    assert_same(kernel(a, b), plain(a, b), 0, 0)
