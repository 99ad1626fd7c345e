"""Columns of pyarrow, Polars and Awkward, in and out."""

import gc

import awkward as ak
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from conftest import assert_same
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import looplift
from looplift import Ragged

ROWS = [[1.0, 2.0], [], [3.0], [4.0, 5.0, 6.0]]
quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)


@looplift.jit
def row_sums(rows):
    return np.array([row.sum() for row in rows])


@looplift.jit
def identity(x):
    return x


@st.composite
def columns(draw, ranks=(0, 3), dtypes=("?", "i1", "u2", "i4", "i8", "f2", "f4", "f8")):
    """A plain array or a `Ragged`, with dense inner axes."""
    count, splits = draw(st.integers(0, 4)), []
    index = draw(st.sampled_from(["i4", "i8"]))
    for _ in range(draw(st.integers(*ranks))):
        lengths = draw(st.lists(st.integers(0, 3), min_size=count, max_size=count))
        splits.append(np.cumsum([0, *lengths], dtype=index))
        count = sum(lengths)
    shape = (count, *draw(st.lists(st.integers(1, 3), max_size=2)))
    values = draw(arrays.arrays("i1", shape)).astype(draw(st.sampled_from(dtypes)))
    return Ragged.from_nested_row_splits(values, splits) if splits else values


def by_pyarrow(x):
    """The Arrow array for `x`, made by pyarrow alone."""
    values = getattr(x, "flat_values", x)
    array = pa.array(values.ravel())
    for extent in values.shape[:0:-1]:
        array = pa.FixedSizeListArray.from_arrays(array, extent)
    for splits in getattr(x, "nested_row_splits", ())[::-1]:
        array = (pa.ListArray if splits.itemsize == 4 else pa.LargeListArray).from_arrays(
            splits, array
        )
    return array


@quick
@given(columns(), st.integers(0, 4), st.integers(0, 4))
def test_round_trips(x, start, stop):
    array = by_pyarrow(x)
    if isinstance(x, Ragged):
        pa.array(x).validate(full=True)
        assert pa.array(x).equals(array)
    assert_same(identity(array[start:stop]), x[start:stop])
    assert_same(identity(pa.chunked_array([array[:start], array[start:]])), x)


@quick
@given(columns(ranks=(1, 1), dtypes=("i4", "f8")))
def test_row_loops_equal_cpython(x):
    assert row_sums(by_pyarrow(x)).tolist() == row_sums.__wrapped__(x).tolist()


@pytest.mark.parametrize("make", [pa.array, pl.Series, ak.Array])
def test_libraries_share_their_values_both_ways(make):
    column = make(ROWS)
    assert row_sums(column[1:]).tolist() == [0, 3, 15]
    first, second = Ragged.from_arrow(column), Ragged.from_arrow(column[2:])
    assert np.shares_memory(first.values, second.values) and not first.values.flags.writeable
    rows = looplift.ragged(ROWS)
    back = ak.from_arrow(pa.array(rows)) if make is ak.Array else make(rows)
    assert np.shares_memory(Ragged.from_arrow(back).values, rows.values)


def test_memory_outlives_its_first_owner():
    column = pa.array(looplift.ragged([np.arange(100_000.0)]))
    rows = Ragged.from_arrow(column)
    del column
    gc.collect()
    np.ones(100_000)
    assert rows[0].sum() == 99_999 * 50_000


@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary()]
)
def test_strings_are_rows_of_bytes(kind):
    rows = Ragged.from_arrow(pa.array(["skipped", "né", "", "longer than twelve"], kind)[1:])
    assert [row.tobytes().decode() for row in rows] == ["né", "", "longer than twelve"]


def test_other_layouts():
    assert Ragged.from_arrow(pl.Series([["a"], ["b", "c"]])).tolist() == [[[97]], [[98], [99]]]
    assert Ragged.from_arrow(pa.array(["a", "b", "a"]).dictionary_encode()).tolist() == [
        [97],
        [98],
        [97],
    ]
    assert Ragged.from_arrow(pa.array([[], []])).tolist() == [[], []]
    pairs = [[[1], []], [[2, 3], [4]]]
    assert Ragged.from_arrow(pa.array(pairs, pa.list_(pa.list_(pa.int8()), 2))).tolist() == pairs
    fixed = pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.int8(), 2))[1:]
    assert Ragged.from_arrow(fixed).tolist() == [[3, 4], [5, 6]]


@pytest.mark.parametrize(
    ("column", "place"),
    [
        (pa.array([[1], None]), "row 1:"),
        (pa.array([[[1]], [[], [2, None]]]), "row 1, item 1, item 1:"),
        (pa.chunked_array([[[1], [2]], [[None]]], pa.list_(pa.int8())), "row 2, item 0:"),
        (pl.Series([[1.0], [None], [2.0, None]])[2:], "row 0, item 1:"),
        (ak.Array([[1], [2, None]]), "row 1, item 1:"),
        (pa.array([[None]]), "row 0, item 0:"),
    ],
)
def test_a_null_is_located(column, place):
    with pytest.raises(ValueError, match=f"null at {place}"):
        row_sums(column)


def test_what_has_no_counterpart_is_an_error():
    for column in (pa.array([[{"x": 1}]]), pa.table({"x": [1]}), pa.array([1]), [[1]]):
        with pytest.raises(TypeError):
            Ragged.from_arrow(column)
    with pytest.raises(TypeError, match="complex128"):
        pa.array(looplift.ragged([[1j]]))


def test_columns_are_never_written():
    @looplift.jit
    def clear(rows):
        rows[0][:] = 0

    with pytest.raises(ValueError, match="read-only"):
        clear(pa.array(ROWS))


def test_eager_mode_gives_numpy_rows():
    with looplift.eager():
        assert row_sums(pl.Series(ROWS)).tolist() == [3, 0, 3, 15]
