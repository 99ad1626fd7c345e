"""What a kernel could get subtly wrong: the types of numbers in lists, identity, and views."""

import copy
import functools
import heapq
import itertools
import math

import numpy as np
import pytest
from conftest import check, refusal

import looplift

VECTORS = [np.array([3, 1, 2], dtype) for dtype in ("u1", "i4", "i8", "f4", "f8")]


def prefix_sums(x):
    sums = [0]
    for item in x:
        sums.append(sums[-1] + item)
    return sums, np.array(sums), x[0] * np.array([[0, item] for item in x])


def overwritten(x):
    slots = [0] * len(x)
    for at in range(len(x)):
        slots[at] = x[at]
    rows = [slots for _ in x]
    return np.array(slots), x * slots, looplift.ragged(rows), np.concatenate(rows)


def moved_about(x):
    items = [0.1, 7, True]
    for item in x:
        heapq.heappush(items, item)
    items.insert(1, 4)
    return sorted(items), items[::-1], items.pop(), [float(item) for item in items]


def beside_infinities(x):
    best = [math.inf] * (len(x) + 2)
    best[0] = 0
    for at, item in enumerate(x):
        best[at + 1] = item
    return best, np.array(best), np.array(best[:-1])


@pytest.mark.parametrize("function", [prefix_sums, overwritten, moved_about, beside_infinities])
@pytest.mark.parametrize("x", VECTORS, ids=lambda x: x.dtype.name)
def test_numbers_in_a_list_keep_their_types(function, x):
    want = check(function, x)
    if isinstance(want[0], list):
        assert list(map(type, looplift.jit(function)(x)[0])) == list(map(type, want[0]))


def test_an_integer_among_floats_is_an_index():
    def by_pairs(x):
        flat = [part for at in range(len(x)) for part in (at, x[at] / 2)]
        return [x[flat[at]] + len(range(flat[at])) for at in range(0, len(flat), 2)]

    check(by_pairs, np.arange(3.0))


def test_numpy_scalars_of_two_dtypes_stay_apart():
    def chosen(small, wide, first):
        picked = small[0] if first else wide[0]
        items = [item for array in (small, wide) for item in array]
        return picked + np.uint8(200), max(small[0], wide[0]), items[1 - first] + np.uint8(200)

    check(chosen, np.array([100], "u1"), np.array([5]), True)
    check(chosen, np.array([100], "u1"), np.array([500]), False)


@pytest.mark.parametrize("x", [[-1.0, 2.5], [2.5, -1.0]])
def test_vectorize_takes_its_dtype_from_the_first_item(x):
    check(lambda x: np.vectorize(lambda v: v if v > 0 else 0)(x), np.array(x))
    check(lambda x: np.vectorize(lambda v: max(v, 0))(x), np.array(x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, v: v in [*x, v],
        lambda x, v: v in (1.0, v),
        lambda x, v: [*x, v].index(v),
        lambda x, v: [*x, v].count(v),
        lambda x, v: (1, v) == (1, v),
        lambda x, v: [*x, v] <= [*x, v],
        lambda x, v: len({v, v}),
        lambda x, v: {v: 1}[v],
    ],
)
def test_nans_that_may_be_one_object_are_an_error(function):
    check(function, np.ones(2), 2.0)
    with pytest.raises(RuntimeError, match="two NaNs"):
        looplift.jit(function)(np.ones(2), math.nan)


def test_nans_that_cannot_matter_are_not():
    check(lambda v: ((0, v) < (1, v), v in [1.0, 2.0], v == v), math.nan)


def test_views_of_arguments_in_a_list_that_grows_are_views():
    def pieces(x, m):
        out = []
        for at in range(len(m)):
            out.append(x[at::2])
            out.append(m[:, at] if at else x * 2)
        return sorted(out, key=len), [(at, row[::-1]) for at, row in enumerate(out)], out.pop()

    x, m = np.arange(14.0)[::2], np.arange(9.0).reshape(3, 3)
    check(pieces, x, m)

    def places(ordered, pairs, last):
        arrays = [*ordered, *(pair[1] for pair in pairs), last]
        shared = [a for a in arrays if np.shares_memory(a, x) or np.shares_memory(a, m)]
        return [(a.ctypes.data, a.strides) for a in shared]

    assert places(*looplift.jit(pieces)(x, m)) == places(*pieces(x, m))


def test_views_of_a_dictionary_follow_it():
    def running(x):
        table = {"a": x, "b": 1.0}
        values, seen = table.values(), []
        for key, value in table.items():
            table["b"] = table["b"] + value
            seen.append((key, value))
        table["c"] = 5
        return seen, list(values), len(values), 5 in values, max(table, key=table.get)

    check(running, 2.0)


def test_order_of_sets():
    def with_itself(x, i, j):
        sets = [{int(item) * 8 + k for item in x} for k in range(len(x))]
        return list(sets[i] & sets[j]), list(sets[0] & sets[0])

    check(with_itself, np.array([7, 3, 11, 1, 20, 9, 4]), 1, 1)
    check(lambda: [list(it) for it in ({3, 1, 2}, {-1, 1}, {12, 1, 9, 4, 0, 15})])
    assert "order" in refusal(lambda: [item for item in {7, 15}])


def written(array):
    array += 9


@pytest.mark.parametrize(
    "view",
    [
        lambda x: np.array(x, copy=None),
        lambda x: np.ix_(x, x)[1],
        lambda x: np.histogram([1, 2], x)[1],
        lambda x: x[1, ...],
        lambda x: x[..., 1].T,
        lambda x: np.asarray(x[:1].squeeze(0))[None],
        lambda x: x[None][np.array(0)],
        lambda x: x[0][...],
        lambda x: x.imag,
        lambda x: np.broadcast_to(x[0], 2),
    ],
)
def test_a_write_reaches_an_argument_only_through_what_numpy_makes_a_view(view):
    check(lambda x, view: written(view(x)), np.arange(3), view)


def test_arrays_without_axes_are_shared():
    def counted(x):
        made = [np.array(x[0]), np.copy(x[1]), np.tensordot(x, x, 1), copy.copy(np.zeros(()))]
        for array in made:
            written(np.asarray(array))
            np.atleast_2d(array)[:] *= 2
        rows, columns = np.diag_indices(2)
        rows += 1
        return made, columns, np.isscalar(made[0]), np.isscalar(x[0])

    check(counted, np.arange(3.0))


def test_arrays_without_axes_in_a_list_that_grows():
    def levels(x):
        out = [0, np.array(np.inf, x.dtype)]
        for item in x:
            out.append(np.where(item > 0, item, out[0]) if item != 1 else out[-1] * 2)
        kinds = [isinstance(it, np.ndarray) for it in out]
        return out, kinds, np.array(out), sum(out[2:]), sorted(out), max(out), out.pop()

    def through_the_list(x):
        total = np.zeros(())
        for same in [total for _ in x]:
            same += 1
        return total

    def through_the_name(x):
        total = np.zeros(())
        last = [total for _ in x][-1]
        total += 1
        return last

    for dtype in "f4", "f8":
        x = np.arange(-1, 3, dtype=dtype)
        want = check(levels, x)
        assert list(map(type, looplift.jit(levels)(x)[0])) == list(map(type, want[0]))
    assert "share" in refusal(through_the_list, x)
    assert "share" in refusal(through_the_name, x)


def test_none_is_an_item_like_any_other():
    def again(last, item):
        return item if last is None else None

    check(lambda x: functools.reduce(again, x, None), np.arange(3))
    check(lambda x: list(itertools.accumulate(x, again)), np.arange(3))
    check(lambda x: max([None for _ in x], key=lambda _: 1, default=3), np.arange(3))


def test_fsum_is_exact():
    rng = np.random.default_rng(0)
    spread = [rng.normal(size=n) * 10.0 ** rng.integers(-30, 30, n) for n in range(30)]
    ties = [[1e16, 1, tip] for tip in (1e-16, 0, -1e-16)]
    special = [[1, math.inf], [math.inf, -math.inf], [math.nan, 1], [1e308, 1e308]]
    special += [[math.nan, math.inf, -math.inf], [1e308, math.inf, 1e308]]
    for x in [*spread, *ties, *special, [1e100, 1, 1e-100, -1e100, -1]]:
        check(total_exactly, np.array(x, float), rtol=0)


def total_exactly(x):
    return math.fsum(x)
