"""Kernels whose rows or branches are put in the lanes of vectors, against CPython."""

import math

import numpy as np
import pytest
from conftest import check

import looplift

RNG = np.random.default_rng(0)
ROWS = 9_000


def short_rows(seed, mean, *width, dtype=np.float64):
    """Enough rows for several tiles, of which a few are empty and a few too long for a bucket."""
    rng = np.random.default_rng(seed)
    lengths = rng.poisson(mean, ROWS)
    lengths[[7, 2048, ROWS - 2]], lengths[-1] = (40, 32, 16), 0
    values = rng.normal(size=(lengths.sum(), *width)) * 4
    return looplift.Ragged.from_row_splits(values.astype(dtype), np.r_[0, lengths.cumsum()])


def widest_pair(rows):
    out = []
    for row in rows:
        best = 0.0
        for i in range(len(row)):
            for j in range(i + 1, len(row)):
                if row[i] * row[j] < 0:
                    best = max(best, np.cosh(row[i] / 9) - np.cos(row[i] - row[j]))
        out.append(best)
    return np.array(out)


def folded(rows):
    out, most = np.zeros(len(rows)), 0
    for i, row in enumerate(rows):
        level = 0.0
        for item in row:
            level = 0.5 * level + item
        out[i], most = level, max(most, len(row))
    return out, most


@pytest.mark.parametrize("function", [widest_pair, folded])
def test_short_rows_are_taken_by_length(function):
    rows = short_rows(0, 4)
    assert "order of their lengths" in looplift.jit(function).explain(rows)
    check(function, rows)


def matches(points, centres):
    out = []
    for own, others in zip(points, centres):
        count = 0
        for point in own:
            for centre in others:
                count += abs(point[0] - centre[0]) + abs(point[1] - centre[1]) < 5
        out.append(count)
    return np.array(out)


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_pairs_of_short_rows_are_taken_by_both_lengths(dtype):
    arguments = short_rows(1, 4, 2, dtype=dtype), short_rows(2, 2, 2, dtype=dtype)
    assert "order of their lengths" in looplift.jit(matches).explain(*arguments)
    check(matches, *arguments)


def reaching(rows, by):
    out = []
    for row in rows:
        level = 1.0
        for i in range(len(row)):
            level = 0.5 * level + row[i - by] + math.sqrt(row[i] + 15)
        out.append(level)
    return np.array(out)


@pytest.mark.parametrize("by", [0, 1, 2])
@pytest.mark.parametrize("least", [-14, -16])
def test_rows_taken_by_length_wrap_and_fail_as_in_order(by, least):
    rows = short_rows(3, 4)
    np.clip(rows.values, least, None, out=rows.values)
    check(reaching, rows, by)


def piecewise(x, limit):
    out = np.empty(len(x))
    for i in range(len(x)):
        value = x[i]
        if value > limit:
            if value > 1:
                result = math.log(value) / (1 + value)
            else:
                result = math.sqrt(value) * math.exp(-value)
        else:
            result = math.sin(value) / (2 + value * value)
        out[i] = result
    return out


@pytest.mark.parametrize("limit", [-0.5, 0.0, 2.0, 9.0])
@pytest.mark.parametrize("count", [5, 37, 500])
def test_lanes_take_both_sides_of_a_branch_and_fail_only_on_their_own(limit, count):
    x = np.random.default_rng(0).normal(size=count)
    assert "vectorised," in looplift.jit(piecewise).explain(x, limit)
    check(piecewise, x, limit)


def by_constants(x):
    return [(v // 3, v % 7, v // 10, v % 10, v // 127) for v in x]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.uint32, np.uint64])
def test_division_by_constants_at_the_ends_of_each_type(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    check(by_constants, np.array([*range(low, low + 100), *range(high - 99, high + 1)], dtype))


def integrated(rows, floor):
    ends = np.empty((len(rows), 2))
    for i, row in enumerate(rows):
        v, w = 0.5, 0.25
        for t in range(2, len(row)):
            pull = math.sqrt(row[t - 2] - floor) / (3 + v * v)
            v, w = v + 0.1 * (pull - v * w), w + 0.1 * (v - w)
        ends[i] = v, w
    return ends


@pytest.mark.parametrize("floor", [-100.0, -15.0])
def test_long_rows_of_many_lengths_run_abreast(floor):
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(3.5, 1.2, 603).astype(int)
    lengths[[0, 1, 70, -1]] = 0, 2, 3, 3
    values = rng.normal(size=lengths.sum()) * 4
    rows = looplift.Ragged.from_row_splits(values, np.r_[0, lengths.cumsum()])
    assert "abreast" in looplift.jit(integrated).explain(rows, floor)
    assert isinstance(check(integrated, rows, floor, rtol=0), ValueError) == (floor == -15)


def compared(m, limits):
    flags = m > limits
    return flags, np.where(flags, m, limits), (m + limits).sum(axis=0), m.argmax(axis=0), m * flags


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(5, 2), (5, 3), (70, 6), (70, 12), (70, 21), (70, 50)])
def test_widths_that_are_no_power_of_two(dtype, shape):
    m = np.random.default_rng(0).integers(0, 9, shape).astype(dtype)
    check(compared, m, m[0].copy())
    check(lambda m: m == 1, m)


def grouped(firsts, seconds):
    out = []
    for a, b in zip(firsts, seconds):
        pairs = a[:, None] * b[:12]
        out.append(pairs.sum(axis=1).sum() + (a[:, None] * b[12:]).prod(axis=1).prod())
    return np.array(out)


def test_a_reduction_of_reductions_keeps_its_grouping():
    row = [1e308] + [0.0] * 10 + [-1e308] + [1e90, 1e-90] * 8
    assert check(grouped, looplift.ragged([[1.0] * 4] * 5), looplift.ragged([row] * 5))[0] < 2


def overwritten(m):
    first, second = m.copy(), m.copy()
    first.reshape(2, -1)[1] = 0
    kept = second.reshape(-1)[:-3] * 2
    second.reshape(-1)[3:] = 7
    second.reshape(-1)[1:-5] = 5
    return first, second, kept


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(3, 4), (4, 8), (6, 7)])
def test_rows_written_out_in_full_keep_their_order(dtype, shape):
    check(overwritten, np.arange(math.prod(shape), dtype=dtype).reshape(shape))


def turned(points, z):
    out = np.empty_like(points)
    for i in range(len(points)):
        out[i, 0], out[i, 1] = -points[i, 1], points[i, 0] * 2
    z[1:] = z[1:] * z[:-1]
    z *= z
    return out, z * z[::-1], points[:, ::-1] + 1, points.ravel()[1::2] * 3


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
@pytest.mark.parametrize("count", [1, 5, 8, 23, 64])
def test_pairs_are_taken_apart_and_put_together_in_registers(dtype, count):
    points = np.random.default_rng(0).integers(-3, 4, (count, 2)).astype(dtype)
    check(turned, points, (points[:, 0] + 1j * points[:, 1]).astype(np.complex64))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_bytes_times_constants(dtype):
    x = np.arange(256).astype(dtype)
    check(lambda x: (x * 3, x * 7, x * 11, x * 64, x * 65, x * 127, x * np.uint8(255)), x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16, np.int8])
@pytest.mark.parametrize("width", [5, 7, 11, 15, 23, 39])
def test_a_last_register_may_be_filled_in_part(dtype, width):
    def kernel(table, out):
        count = 0
        for t in range(1, len(table)):
            routes = table[t, :, None] - table[t - 1] * out[t - 1, 1:-1]
            out[t, 1:-1] = np.where(table[t] > 2, routes.argmin(axis=1), table[t] // 2)
            count += (np.log(table[t] + np.float32(1)) > 1.5).sum()
        return count

    check(kernel, RNG.integers(0, 7, (9, width)).astype(dtype), np.ones((9, width + 2), dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_lanes_find_the_first_of_equals_and_of_unlike_nans(dtype):
    def kernel(table):
        return table.argmax(axis=0), table.argmin(axis=0), table.max(axis=0)

    choices = np.array([0.0, -0.0, 1, np.inf, -np.inf, np.nan, -np.nan], dtype)
    check(kernel, RNG.choice(choices, (4, 999)))


def test_lanes_past_the_end_enter_no_loop():
    def kernel(x, rate, count):
        large = 0
        for item in x[:count]:
            if item <= 0:
                step = 1.0
                while step > 1e-3:
                    step *= rate
                    item = item * 0.5 + step
            large += item > 0.5
        return large

    assert check(kernel, (np.arange(100) < 3) * 1.0, 1.0, 3) == 3


def test_a_later_trip_with_a_huge_limit_hides_no_failure():
    def kernel(x, limit):
        out = np.empty_like(x)
        for i, item in enumerate(x):
            for _ in range(limit):
                item *= np.float32(0.5)
                if item < 0.01:
                    break
            assert item > 0
            out[i] = item
        return out

    x = np.r_[-1, np.inf, np.ones(98)].astype(np.float32)
    assert isinstance(check(kernel, x, 10**15), AssertionError)


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
@pytest.mark.parametrize("width", [6, 12, 18, 20, 28, 36, 48, 50])
def test_totals_and_filters_of_a_row_of_any_known_width(dtype, width):
    def kernel(x):
        row = x[1]
        return (row > 0).sum(), row[row > 0], row.sum(), row.max(), (row < 3).all()

    check(kernel, RNG.integers(-1, 4, (70, width)).astype(dtype))
