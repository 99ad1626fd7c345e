"""Whole ragged arrays: alike outside kernels and inside them, and as plain lists would have it."""

import numpy as np
import pytest
from conftest import assert_same, check, outcome, refusal
from ragged_samples import gives, plain, raises, sample

import looplift
from looplift import Ragged, ragged

ROWS = ragged([[3.0, 1.0], [], [2.0, -4.0, 6.0]])
FULL = ragged([[3, 1], [5], [2, -4, 6]])
NESTED = ragged([[[1, 2], []], [], [[3], [4, 5, 6]]])
POINTS = FULL.with_flat_values(np.arange(12).reshape(6, 2))
WEIGHTS = np.array([1, 10, 100])


def cases(table):
    """Each row is a function, its arguments, and its result as lists."""
    ids = [f"line {row[0].__code__.co_firstlineno}" for row in table]
    return pytest.mark.parametrize("case", table, ids=ids)


@cases(
    [
        (lambda x: 1 - 2 * x, ROWS, [[-5, -1], [], [-3, 9, -11]]),
        (lambda x: abs(-x) > 2, ROWS, [[True, False], [], [False, True, True]]),
        (lambda x: np.maximum(x, 0) ** 2 // 2, FULL, [[4, 0], [12], [2, 0, 18]]),
        (lambda x: np.where(x > 2, x, 0).clip(None, 5), FULL, [[3, 0], [5], [0, 0, 5]]),
        (lambda x: divmod(x, 4)[1], FULL, [[3, 1], [1], [2, 0, 2]]),
        (lambda x, y: x * y, FULL, FULL.copy()[:], [[9, 1], [25], [4, 16, 36]]),
        (lambda x: x[1:] + x[1:], FULL, [[10], [4, -8, 12]]),
        (lambda x, w: w * x, FULL, WEIGHTS, [[3, 1], [50], [200, -400, 600]]),
        (lambda x, w: x * w[:, None], FULL, WEIGHTS, [[3, 1], [50], [200, -400, 600]]),
        (lambda x: x + [1, 2, 3], ROWS, [[4, 2], [], [5, -1, 9]]),
        (lambda x, w: x * w, NESTED, WEIGHTS, [[[1, 2], []], [], [[300], [400, 500, 600]]]),
        (lambda x: x - x.sum(axis=2), NESTED, [[[-2, -1], []], [], [[0], [-11, -10, -9]]]),
        (lambda x: x - x.max(1, keepdims=True), FULL, [[0, -2], [0], [-4, -10, 0]]),
        (lambda x, w: x[:2] * w[:2], POINTS, WEIGHTS, [[[0, 10], [2, 30]], [[4, 50]]]),
        (lambda x: (x - x.min(axis=1))[:2], POINTS, [[[0, 0], [2, 2]], [[0, 0]]]),
        (lambda x, w: (w * x)[:2], POINTS, FULL, [[[0, 3], [2, 3]], [[20, 25]]]),
    ]
)
def test_elementwise(case):
    assert plain(gives(*case[:-1])) == case[-1]


def test_dtypes_follow_numpy_and_splits_are_shared():
    rows = sample(1, 2, dtype=np.float32, splits_dtype=np.int32)
    for result in (gives(lambda x: np.exp(x * 0.5), rows), looplift.jit(lambda x: x + 1)(rows)):
        assert (result.dtype, result.row_splits.dtype) == (np.float32, np.int32)
    assert (rows + 1).row_splits is looplift.jit(lambda x: x + 1)(rows).row_splits


@cases(
    [
        (lambda x: (x.sum(), np.max(x), x.mean()), ROWS, [8, 6, 1.6]),
        (lambda x: x.sum(axis=1), ROWS, [4, 0, 4]),
        (lambda x: np.max(x, axis=-1, initial=0), ROWS, [3, 0, 6]),
        (lambda x: (x.argmin(1), np.median(x, 1)), FULL, [[1, 0, 1], [2, 5, 2]]),
        (lambda x: (x > 1).all(axis=1), ROWS, [False, True, False]),
        (lambda x: x.prod(axis=2), NESTED, [[2, 1], [], [3, 120]]),
        (lambda x: x.sum(axis=1), POINTS, [[2, 4], [4, 5], [24, 27]]),
        (lambda x: x.sum(axis=2), POINTS, [[1, 5], [9], [13, 17, 21]]),
        (lambda x: x[:0].sum(axis=1).shape, POINTS, [0, 2]),
        (lambda x: x.cumsum(axis=-1), NESTED, [[[1, 3], []], [], [[3], [4, 9, 15]]]),
        (lambda x: x.cumsum(), FULL, [3, 4, 9, 11, 7, 13]),
        (lambda x: np.sort(x), ROWS, [[1, 3], [], [-4, 2, 6]]),
        (lambda x: x.argsort(), ROWS, [[1, 0], [], [1, 0, 2]]),
    ]
)
def test_along_an_axis(case):
    assert plain(gives(*case[:-1])) == case[-1]


@cases(
    [
        (
            lambda x: (x[2, 1, -1], x[2][1:], x[-1, ::-1]),
            NESTED,
            [6, [[4, 5, 6]], [[4, 5, 6], [3]]],
        ),
        (lambda x: x[::-2], NESTED, [[[3], [4, 5, 6]], [[1, 2], []]]),
        (lambda x: x[[2, 2, -3]], FULL, [[2, -4, 6], [2, -4, 6], [3, 1]]),
        (lambda x: x[x.row_lengths() > 0], ROWS, [[3, 1], [2, -4, 6]]),
        (lambda x: x[x.row_lengths() > 9].flat_values.shape, POINTS, [0, 2]),
        (lambda x: x[x % 2 == 0], NESTED, [[[2], []], [], [[], [4, 6]]]),
        (lambda x: x[[]], FULL, []),
        (lambda x: x[:, -1], FULL, [1, 5, 6]),
        (lambda x: x[1:, :2], ROWS, [[], [2, -4]]),
        (lambda x: x[:, ::-1, 1:], NESTED, [[[], [2]], [], [[5, 6], []]]),
        (lambda x: x[..., 1], POINTS, [[1, 3], [5], [7, 9, 11]]),
        (lambda x: x[:, 0, ::-1], POINTS, [[1, 0], [5, 4], [7, 6]]),
        (lambda x: (x.ndim, x.ragged_rank, x[2].row_lengths()), NESTED, [3, 2, [1, 3]]),
    ]
)
def test_subscripts(case):
    assert plain(gives(*case[:-1])) == case[-1]


def test_writes():
    def write(x, nested, points, weights):
        x[x < 0] = 0
        x[:, 0] += weights
        x *= weights
        np.add(x, 1, out=x)
        x[1:] = weights[1:] + x[1:]
        nested[2] -= 1
        nested[0, 0, 1:] = 9
        nested[:, :, :1] = 0
        points[::2, :, 1] = -1
        return x, nested, points[:2]

    assert plain(gives(write, FULL, NESTED, POINTS, WEIGHTS)) == [
        [[5, 2], [161], [10301, 101, 701]],
        [[[0, 9], []], [], [[0], [0, 4, 5]]],
        [[[0, -1], [2, -1]], [[4, 5]]],
    ]


@cases(
    [
        (lambda x: x.to_padded(), ROWS, [[3, 1, 0], [0, 0, 0], [2, -4, 6]]),
        (lambda x: x.to_padded(-1, length=2), FULL, [[3, 1], [5, -1], [2, -4]]),
        (lambda x: x[:2].to_padded(9), NESTED, [[[1, 2], [9, 9]], [[9, 9], [9, 9]]]),
        (lambda x: x.to_padded(), ragged([["a"], []]), [["a"], [""]]),
        (lambda x: Ragged.from_padded(np.eye(2), x), np.array([2, 1]), [[1, 0], [0]]),
        (lambda x: Ragged.from_row_lengths(x, [2, 0, 1]), WEIGHTS, [[1, 10], [], [100]]),
        (lambda x: np.concatenate([x[2:], x[:1]]), FULL, [[2, -4, 6], [3, 1]]),
        (lambda x: np.concatenate(x), FULL, [3, 1, 5, 2, -4, 6]),
        (lambda x: np.concatenate(x), NESTED, [[1, 2], [], [3], [4, 5, 6]]),
        (lambda x: looplift.ragged([x[1:], x[:1]]), ROWS, [[[], [2, -4, 6]], [[3, 1]]]),
        (lambda x: looplift.ragged(x), NESTED, plain(NESTED)),
        (lambda x: x.tolist(), NESTED, plain(NESTED)),
        (lambda x: x.tolist(), POINTS, plain(POINTS)),
        (lambda x: x.tolist(), ragged([["a"], []]), [["a"], []]),
        (lambda x: ragged([ragged([it + 0 for it in row]) for row in x]), NESTED, plain(NESTED)),
    ]
)
def test_construction(case):
    assert plain(gives(*case[:-1])) == case[-1]


@pytest.mark.parametrize("which", range(4))
def test_a_ragged_array_that_is_chosen_at_run_time(which):
    def chosen(x, which):
        if which == 0:
            return x[1:]
        if which == 1:
            return (x * 2)[2]
        return looplift.to_variant(x[1:], True).components if which == 2 else x * 3

    def listed(x, which):
        out = []
        for row in x:
            part = row[1:] if len(row) > which else None
            out.append(part)
        return out

    gives(chosen, NESTED, which)
    gives(listed, NESTED, which)
    result = looplift.jit(lambda x, which: x if which else -x)(NESTED, which)
    assert np.shares_memory(result.flat_values, NESTED.flat_values) == bool(which)


def test_mixed_splits_are_widened():
    rows = sample(0, 1, splits_dtype=np.int32, rows=3)
    grouped = gives(lambda x, splits: Ragged.from_row_splits(x, splits), rows, np.uint8([0, 3]))
    assert [level.dtype for level in grouped.nested_row_splits] == [np.int64] * 2


@pytest.mark.parametrize(
    ("kind", "words", "function", "arguments"),
    [
        (ValueError, "differ at position 2: 2 and 3", lambda x, y: x + y, [FULL, ROWS]),
        (ValueError, "2 and 3 rows", lambda x: x + x[1:], [FULL]),
        (ValueError, "each of 3 rows", lambda x: x + np.ones(6), [FULL]),
        (ValueError, "each of 3 rows", lambda x: x + np.ones((3, 3)), [FULL]),
        (ValueError, "more axes", lambda x, y: np.add(x, y, out=x), [FULL, POINTS]),
        (ValueError, "across rows", lambda x: x.sum(axis=1), [NESTED]),
        (ValueError, "out of bounds", lambda x: x.sum(axis=2), [ROWS]),
        (ValueError, "zero-size", lambda x: x.max(axis=1), [ROWS]),
        (ValueError, "values", lambda x: x.with_flat_values(np.ones(2)), [FULL]),
        (ValueError, "padded to 2", lambda: Ragged.from_padded(np.eye(2), [1, 3]), []),
        (ValueError, "length -1", lambda: Ragged.from_padded(np.eye(2), [1, -1]), []),
        (ValueError, "1 lengths for 2", lambda: Ragged.from_padded(np.eye(2), [1]), []),
        (ValueError, "one axis", lambda: Ragged.from_row_splits(1.0, [0]), []),
        (IndexError, "", lambda x: x[:, 0], [ROWS]),
        (IndexError, "", lambda x: x[[3]], [ROWS]),
        (IndexError, "too many", lambda x: x[:, 0, 0], [FULL]),
        (TypeError, "integer or a slice", lambda x: x[:, [0]], [FULL]),
        (TypeError, "boolean mask", lambda x: x[x], [FULL]),
        (TypeError, "rows are chosen", lambda x: x[None], [FULL]),
    ],
)
def test_errors(kind, words, function, arguments):
    raises(kind, words, function, *arguments)


def test_refusals_give_a_way_out():
    assert "loop over its rows" in refusal(lambda x: np.diff(x), ROWS)
    assert "constant" in refusal(lambda x, axis: x.sum(axis), ROWS, 1)


CHANGED = [
    lambda x: x.sum(axis=2).sum(axis=1),
    lambda x: x * np.ones(3),
    lambda x: x.to_padded(),
    lambda x: x[::-1, :, 1:],
    lambda x: looplift.ragged([row for row in x]).sum(axis=2),
    lambda x: [row.sum() for rows in looplift.to_variant(x, True).components for row in rows],
]


@pytest.mark.parametrize("function", CHANGED)
def test_changed_splits_are_an_error(function):
    kernel = looplift.jit(function)
    for level, position in [(0, 0), (0, 1), (0, 3), (1, 0), (1, 2), (1, 4)]:
        for wild in (-(2**62), -1, 7, 2**62):
            rows = ragged(NESTED)
            rows.nested_row_splits[level][position] = wild
            for run in (function, kernel):
                assert type(outcome(run, [rows], {})[1]) is ValueError, (run, level, position, wild)


def total(rows):
    if isinstance(rows, np.ndarray):
        return rows.sum()
    return rows.flat_values.sum()


def filtered(rows):
    out = []
    for at, row in enumerate(rows):
        if len(row) != 1:
            out.append(row[1:] * at + total(row))
    out.append(rows[0])
    return looplift.ragged(out)


def longest(rows):
    best, lengths = rows[0], []
    for row in reversed(rows):
        if len(row) > len(best):
            best = row
        lengths.append([len(item) for item in row])
    return best.copy(), lengths


def padded_and_back(rows):
    lengths = rows.row_lengths(), rows.values.row_lengths()
    return Ragged.from_padded(rows.to_padded(), *lengths)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(("inner", "splits_dtype"), [((), np.int64), ((2,), np.int32)])
def test_random_row_loops(rank, inner, splits_dtype):
    for seed in range(20):
        rows = sample(seed, rank, inner, np.int64, splits_dtype, rows=1 + seed % 6)
        gives(filtered, rows)
        if rank > 1 or inner:
            gives(longest, rows)
        if rank == 2:
            assert_same(gives(padded_and_back, rows), rows)


def test_random_subscripts_match_lists():
    def cut(rows, start, stop, step):
        return rows[start::step, :stop, start:stop:step]

    rng = np.random.default_rng(0)
    for seed in range(100):
        rows, step = sample(seed, 2), int(rng.choice([-2, -1, 1, 2]))
        start, stop = rng.integers(-4, 5, 2).tolist()
        lists = [[it[start:stop:step] for it in row[:stop]] for row in plain(rows)[start::step]]
        assert plain(check(cut, rows, start, stop, step)) == lists
