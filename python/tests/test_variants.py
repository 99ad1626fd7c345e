"""Variants, each rule outside kernels and inside them."""

import copy
import pickle

import ml_dtypes
import numpy as np
import pytest
from conftest import assert_same, check, refusal
from ragged_samples import gives, plain, raises, sample

import looplift
from looplift import Ragged, Variant, from_variant, ragged, to_variant, to_variant_grad

NESTED = [[[1, 2], []], [], [[3], [4, 5, 6]]]
DTYPES = [
    *map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()),
    np.dtype(ml_dtypes.bfloat16),
    object,
]


def narrow(rows):
    levels = [level.astype(np.int32) for level in rows.nested_row_splits]
    return Ragged.from_nested_row_splits(rows.flat_values, levels)


def whole(rows):
    return to_variant(rows)


def batch(rows):
    return to_variant(rows, batched=True)


def built(shape, *components):
    return Variant(components, shape=shape)


def rebuilt(variant):
    return Variant([component for component in variant.components], variant.shape, variant.dtype)


def gradient(grads, forward):
    return to_variant_grad(grads, forward)


def restacking(rank):
    return lambda variant, dtype=np.int64: from_variant(variant, rank, splits_dtype=dtype)


RESTACK = [restacking(rank) for rank in range(5)]


@pytest.mark.parametrize("rows", [ragged(NESTED), np.ones((2, 3)), np.array(2.5)], ids=repr)
def test_unbatched_holds_the_whole(rows):
    variant = gives(whole, rows)
    assert (variant.shape, variant.dtype) == ((), rows.dtype)
    assert_same(variant.components, [rows])
    assert_same(gives(RESTACK[getattr(rows, "ragged_rank", 0)], variant), rows)


def test_batched_components_are_rebased_rows():
    rows = narrow(ragged(NESTED).with_flat_values(np.ones((6, 2), "f4")))
    variant = gives(batch, rows)
    components = gives(lambda rows: to_variant(rows, True).components, rows)
    assert_same(variant.components, components)
    assert variant.shape == (3,)
    assert plain([it.row_splits for it in components]) == [[0, 2, 2], [0], [0, 1, 4]]
    assert [it.flat_values.shape for it in components] == [(2, 2), (0, 2), (4, 2)]
    assert {it.row_splits.dtype for it in components} == {np.dtype(np.int32)}
    assert gives(batch, rows[:0]).components == []


def test_a_plain_array_yields_its_rows():
    assert plain(gives(batch, np.arange(4).reshape(2, 2))) == [[0, 1], [2, 3]]
    assert [it.shape for it in gives(batch, np.arange(2)).components] == [(), ()]


@pytest.mark.parametrize("dtype", [np.float32, object])
@pytest.mark.parametrize("run", [lambda it: it, looplift.jit], ids=["outside", "inside"])
def test_no_values_are_copied(run, dtype):
    rows = sample(1, 2, dtype=dtype, rows=4)
    parts = run(batch)(rows).components, run(whole)(rows).components
    for component in [*parts[0], *parts[1], run(RESTACK[2])(batch(rows))]:
        values = component.flat_values
        assert np.shares_memory(values, rows.flat_values) or not values.size


def test_a_loop_writes_through_components():
    def double(rows):
        for component in to_variant(rows, True).components:
            component *= 2

    check(double, ragged(NESTED))
    check(double, ragged([[1.0], [], [2.0, 3.0]]))


def test_each_axis_adds_a_level():
    rows = [np.arange(count) for count in (1, 0, 2, 1, 3, 0)]
    variant = gives(built, (2, 3), *rows)
    assert plain(gives(RESTACK[2], variant)) == [plain(rows[:3]), plain(rows[3:])]
    deep = gives(RESTACK[4], gives(built, (3, 1, 1), *narrow(ragged(NESTED))), np.int32)
    assert plain(deep) == [[[row]] for row in NESTED]
    assert {level.dtype for level in deep.nested_row_splits} == {np.dtype(np.int32)}
    assert gives(RESTACK[1], batch(np.ones((2, 3))), np.int32).row_splits.dtype == np.int32


def test_ragged_rank_0_stacks():
    array = np.arange(24).reshape(4, 3, 2)
    assert_same(gives(RESTACK[0], gives(built, (2, 2), *array)), array.reshape(2, 2, 3, 2))
    assert_same(gives(RESTACK[0], batch(array)), array)
    assert_same(gives(RESTACK[0], gives(built, (2, 1), *np.arange(2))), np.array([[0], [1]]))


def test_no_components():
    empty = gives(lambda: Variant([], shape=(2, 0), dtype=np.float32))
    rows = gives(RESTACK[3], empty)
    assert plain(rows.nested_row_splits) == [[0, 0, 0], [0], [0]]
    assert (rows.flat_values.shape, rows.dtype) == ((0,), np.float32)
    assert gives(RESTACK[0], empty).shape == (2, 0)
    for rank in (1, 2):
        recorded = gives(RESTACK[rank], batch(sample(0, 1, (4, 2), rows=0)))
        assert (recorded.flat_values.shape, recorded.ragged_rank) == ((0, 4, 2), rank)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_is_stored_and_moved(dtype):
    def moved(rows):
        backwards = [row for row in reversed(to_variant(rows, True).components)]
        some = [row if at != 1 else None for at, row in enumerate(rows)]
        return from_variant(Variant(backwards), 1), to_variant_grad(Variant(some), rows)

    rows = ragged([[0] * 2, [0] * 3, [], [0]]).with_flat_values(sample(0, 0, (2,), dtype, rows=6))
    backwards, joined = gives(moved, rows)
    assert plain(backwards) == plain(rows)[::-1] and backwards.dtype == joined.dtype == dtype
    expected = rows.flat_values.copy()
    expected[2:5] = "" if dtype is object else 0
    assert plain(joined) == plain(expected)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, object])
def test_storage_only_dtypes_are_not_computed_on(dtype):
    rows = sample(0, 1, dtype=dtype)
    words = "moved but not computed on" if dtype is object else "can only be stored"
    assert words in refusal(lambda rows: rows + rows, rows)
    assert words in refusal(lambda rows: [row.max() for row in rows], rows)
    if dtype is not object:
        assert plain(gives(lambda rows: rows.astype(np.float32) + 0, rows)) == plain(rows)


def test_strings_are_read_and_written():
    def swapped(words):
        words[0, 0], words[1, 0] = words[1, 0], words[0, 0]
        return words[0, 0], [word for word in words[1]], words[::-1]

    assert plain(gives(swapped, ragged([["a"], ["b", "c"]]))) == [
        "b",
        ["a", "c"],
        [["a", "c"], ["b"]],
    ]
    assert "only if they hold strings" in refusal(whole, np.array([1, None]))
    assert "strings" in refusal(lambda words: words[0] == words[1], np.array(["a", "a"], object))
    assert "strings" in refusal(lambda words: words[0] == "a", np.array(["a"], object))
    assert "string" in refusal(lambda words: len(words[0]), np.array(["a"], object))
    assert "str" in refusal(lambda words: int(words[0]), np.array(["1"], object))
    assert gives(lambda words: isinstance(words[0], str), np.array(["a"], object))


def test_gradients_are_joined_with_zeros_for_missing_ones():
    rows = ragged(NESTED)
    first, empty, last = rows * 10
    assert plain(gives(gradient, Variant([first, empty, last]), rows)) == [10, 20, 30, 40, 50, 60]
    assert plain(gives(gradient, Variant([None, None, last]), rows)) == [0, 0, 30, 40, 50, 60]
    assert plain(gives(gradient, Variant([None] * 3, dtype=int), rows)) == [0] * 6
    assert plain(gives(gradient, Variant([rows], shape=()), rows)) == [1, 2, 3, 4, 5, 6]
    assert plain(gives(gradient, Variant([None], shape=(), dtype=int), rows)) == [0] * 6
    dense = np.ones((2, 2))
    assert plain(gives(gradient, Variant([None, dense[0]]), dense)) == [[0, 0], [1, 1]]
    assert plain(gives(gradient, Variant([dense[0]]), dense[:1])) == [[1, 1]]
    assert plain(gives(gradient, Variant([dense], shape=()), dense)) == plain(dense)
    assert plain(gives(gradient, Variant([None, np.array(2.0)]), dense[0])) == [0, 2]
    assert_same(gives(gradient, whole(np.array(2.0)), np.array(1.0)), np.array(2.0))


@pytest.mark.parametrize(
    ("splits", "words"),
    [
        ([np.zeros(0, int)], "empty"),
        ([[[0, 3]]], "2-d"),
        ([[1, 3]], "start at 0"),
        ([[0, 2, 1, 3]], "fall from 2 to 1 at position 2"),
        ([[0, 4]], "end at 3"),
        ([[0, 3], [0, 1, 3]], "end at 2"),
        ([[0.0, 3.0]], "float64"),
        ([], "at least one level"),
    ],
)
def test_bad_splits(splits, words):
    raises(ValueError, words, split, np.zeros(3), tuple(map(np.array, splits)))


def split(values, splits):
    return Ragged.from_nested_row_splits(values, splits)


ROW, ROWS = np.ones(2), ragged([[1.0], [2.0, 3.0]])


@pytest.mark.parametrize(
    ("words", "function", "arguments"),
    [
        ("0-d array has no rows", batch, [np.array(1.0)]),
        ("2 components do not fill", built, [(3,), ROW, ROW]),
        ("negative extent", built, [(-1, -1), ROW]),
        ("float64, where a 1-d array of int8", lambda x: Variant([x], dtype=np.int8), [ROW]),
        ("float32, where", built, [(2,), ROW, ROW.astype("f4")]),
        ("int32 splits, where", built, [(2,), ROWS, narrow(ROWS)]),
        ("ragged rank 1", built, [(2,), ROW, ROWS]),
        ("2-d array", built, [(2,), ROW, np.ones((2, 1))]),
        ("", built, [(2,), np.ones((2, 2)), np.ones((2, 1))]),
        ("int32 splits, not int64", RESTACK[2], [Variant([narrow(ROWS)])]),
        ("int32 or int64", RESTACK[1], [Variant([ROW]), np.int8]),
        ("ragged rank 1, not 0", RESTACK[1], [Variant([ROWS])]),
        ("ragged rank 1, not 0", RESTACK[0], [Variant([ROWS])]),
        ("ragged rank 0, not 1", RESTACK[1], [whole(ROW)]),
        ("cannot make ragged rank 1", RESTACK[1], [Variant([ROW], (1, 1))]),
        ("component 1 has 2 rows", RESTACK[0], [batch(ROWS)]),
        ("component 1 is missing", RESTACK[1], [Variant([ROW, None])]),
        ("component 0 is missing", RESTACK[0], [Variant([None], ())]),
        ("0-d component", RESTACK[1], [batch(ROW)]),
        ("shape (1,), not (2,)", gradient, [Variant([ROW]), ROWS]),
        ("shape (2, 1), not (2,)", gradient, [Variant([None, None], (2, 1)), ROWS]),
        ("gradient 0 has flat values of shape (2,)", gradient, [Variant([ROW, ROW]), ROWS]),
        ("float32, not float64", gradient, [Variant([None, ROW.astype("f4")]), ROWS]),
        ("ragged rank 1, not 0", gradient, [Variant([ROWS, None]), ROWS]),
        ("int32 splits", gradient, [whole(narrow(ROWS)), ROWS]),
        ("splits differ", gradient, [whole(ROWS[::-1]), ROWS]),
    ],
)
def test_value_errors(words, function, arguments):
    raises(ValueError, words, function, *arguments)


def test_wrong_types():
    raises(TypeError, "a component is", lambda: Variant([[1.0]]))
    raises(TypeError, "takes a Variant", RESTACK[1], ROWS)
    assert "constant" in refusal(lambda variant, rank: from_variant(variant, rank), batch(ROWS), 1)


def test_a_variant_as_a_value():
    variant = Variant([ROWS, None])
    assert repr(variant) == "Variant([[[1.0], [2.0, 3.0]], None], shape=(2,), dtype=float64)"
    assert_same(pickle.loads(pickle.dumps(variant)), variant)
    assert_same(copy.deepcopy(variant), variant)
    assert_same(gives(rebuilt, variant), variant)
    assert plain(gives(lambda: variant.components[::-1])) == [None, plain(ROWS)]
    assert gives(lambda it: (len(it.components), it.components[-1], it.shape), variant) == (
        2,
        None,
        (2,),
    )
    with looplift.eager():
        assert_same(from_variant(batch(ROWS), 1), ROWS)


def test_an_unused_component_has_zero_gradient():
    def loss(rows):
        kept = [row * row for row in to_variant(rows, True).components if len(row) > 1]
        return from_variant(Variant(kept), rows.ragged_rank).sum()

    def centred(rows):
        return ((rows - rows.mean(axis=-1))[:, :1] ** 2).to_padded().sum()

    assert plain(looplift.grad(loss)(ROWS)) == [[0], [4, 6]]
    assert plain(looplift.grad(loss)(ragged(NESTED) * 1.0)) == [
        [[2, 4], []],
        [],
        [[6], [8, 10, 12]],
    ]
    assert plain(looplift.grad(centred)(ROWS)) == [[0], [-0.5, 0.5]]


@pytest.mark.parametrize("rank", range(4))
@pytest.mark.parametrize(("inner", "splits_dtype"), [((), np.int64), ((2,), np.int32)])
def test_random_round_trips(rank, inner, splits_dtype):
    def mapped(rows):
        out = []
        for component in to_variant(rows, batched=True).components:
            out.append(component * 2)
        return from_variant(Variant(out), rank, splits_dtype)

    for seed in range(20):
        rows = sample(seed, rank, inner, np.float64, splits_dtype)
        variant = gives(batch, rows)
        assert plain(variant) == plain(rows)
        assert_same(gives(RESTACK[rank], variant, splits_dtype), rows)
        assert_same(gives(RESTACK[rank], gives(whole, rows), splits_dtype), rows)
        assert_same(gives(gradient, variant, rows), getattr(rows, "flat_values", rows))
        if len(rows):
            assert_same(gives(mapped, rows), rows * 2)
