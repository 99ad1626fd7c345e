"""`Ragged` outside kernels, and as it goes in and out of them."""

import copy
import pickle

import numpy as np
import pyarrow as pa
import pytest
from conftest import assert_same, check

import looplift
from looplift import Ragged, ragged

NESTED = [[[1, 2], []], [], [[3], [4, 5, 6]]]


def row_sums(rows):
    return np.array([row.sum() for row in rows])


def test_parts_are_not_copied():
    values, splits = np.arange(5.0), np.array([0, 2, 2, 5], np.int32)
    rows = Ragged.from_row_splits(values, splits)
    assert rows.values is rows.flat_values is values and rows.row_splits is splits
    rows[-1] += 1
    rows[0, 1] = 7
    assert values.tolist() == [0, 7, 3, 4, 5] and rows[0].base is values


def test_levels_nest():
    rows = ragged(NESTED)
    assert [level.tolist() for level in rows.nested_row_splits] == [[0, 2, 2, 4], [0, 2, 2, 3, 6]]
    assert (len(rows), rows.ragged_rank, rows.dtype) == (3, 2, np.int64)
    assert [row.tolist() for row in rows] == rows.tolist() == NESTED
    assert rows[1:].tolist() == NESTED[1:] and rows[2:1].tolist() == []
    assert rows[2].row_splits.tolist() == [0, 1, 4] and rows[2, 1, -1] == 6
    assert_same(Ragged.from_row_splits(rows.values, rows.row_splits), rows)
    assert_same(ragged(list(rows)), rows)
    with pytest.raises(IndexError):
        rows[3]


def test_arrays_keep_their_inner_axes_and_dtype():
    rows = ragged([np.ones((2, 3), "f4"), [], np.ones((1, 3), "f4")])
    assert (rows.flat_values.shape, rows.dtype, rows[1].shape) == ((3, 3), "f4", (0, 3))
    assert ragged([]).row_splits.tolist() == [0]
    with pytest.raises(ValueError, match="depth"):
        ragged([[1], [[2]]])


def test_pyarrow_rows_keep_their_dtype():
    for column in (pa.array(NESTED), pa.chunked_array([NESTED[:1], NESTED[1:]])):
        assert_same(ragged(column), ragged(NESTED))


def test_what_is_no_row_or_no_item_is_named():
    with pytest.raises(TypeError, match="row 1 of a ragged array must be an array or a list"):
        ragged([[1], 2])
    with pytest.raises(ValueError, match="cannot hold None"):
        ragged([[1, None]])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(duplicate):
    rows = ragged(NESTED)
    assert_same(duplicate(rows), rows)
    assert not np.shares_memory(duplicate(rows).flat_values, rows.flat_values)


def test_repr():
    assert repr(ragged([[0.5], [], [*range(20)]])) == (
        "Ragged([[0.5], [], [0.0, 1.0, 2.0, ..., 18.0, 19.0]], dtype=float64)"
    )


@pytest.mark.parametrize(
    ("splits", "problem"),
    [
        ([[]], "empty"),
        ([[1, 3]], "start at 0"),
        ([[0, 2, 1, 3]], "fall from 2 to 1 at position 2"),
        ([[0, 4]], "end at 3"),
        ([[[0, 3]]], "2-d"),
        ([[0.0, 3.0]], "float64"),
        ([[0, 3], [0, 1, 3]], "level 0 must end at 2"),
        ([], "at least one level"),
    ],
)
def test_bad_splits(splits, problem):
    with pytest.raises(ValueError, match=problem):
        Ragged.from_nested_row_splits(np.zeros(3), splits)


@pytest.mark.parametrize("dtype", ["i4", "i8", ">i8", "u2"])
def test_kernels_take_any_splits_and_strides(dtype):
    splits = np.array([0, 9, 2, 9, 2, 9, 5], dtype)[::2]
    check(row_sums, Ragged.from_row_splits(np.arange(20.0).reshape(5, 4)[::-1, 1:], splits))


@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize("wild", [-(2**40), 2**40])
def test_splits_changed_afterwards_cause_no_wild_read(position, wild):
    rows = ragged([[1.0], [2.0, 3.0]])
    rows.row_splits[position] = wild
    with pytest.raises((ValueError, IndexError)):
        looplift.jit(row_sums)(rows)


def test_parts_reinterpreted_afterwards_are_noticed():
    rows = ragged([[1.0], [2.0, 3.0]])
    rows.row_splits.dtype = np.float64
    with pytest.raises(ValueError, match="changed"):
        looplift.jit(row_sums)(rows)


def test_shared_splits_are_passed_once():
    @looplift.jit
    def products(left, right):
        return np.array([a @ b for a, b in zip(left, right)])

    left = ragged([[1.0], [2.0, 3.0]])
    shared, own = (Ragged.from_row_splits(-left.values, s) for s in (left.row_splits, [0, 1, 3]))
    assert products(left, shared).tolist() == products(left, own).tolist() == [-1, -13]
    assert products.translations == 2


def test_a_comparison_is_neither_true_nor_false():
    def same(a, b):
        return 1 if a == b else 0

    def any_rows(a):
        return 1 if a else 0

    assert isinstance(check(same, ragged([[1.0]]), ragged([[2.0]])), ValueError)
    assert check(any_rows, ragged([[0.0]])) == 1
