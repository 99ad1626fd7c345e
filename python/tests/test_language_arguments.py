"""Python's containers as arguments."""

import functools
from collections import namedtuple

import numpy as np
import pytest
from conftest import check, refusal

import looplift

Edge = namedtuple("Edge", "to weight")
SHARED = [3]

ITEMS = {
    "lists": lambda k: list(range(k % 4)),
    "lists of lists": lambda k: [[0.5] * at for at in range(k % 3)],
    "pairs": lambda k: (k, k / 2),
    "tuples": lambda k: tuple(range(k % 3)),
    "named tuples": lambda k: [Edge(at, 0.5) for at in range(k % 3)],
    "dictionaries": lambda k: {"at": k, "tag": "ab"[k % 2]},
    "mixed": lambda k: [k, k / 2, None, True][k % 4],
    "scalars": np.float32,
    "arrays": lambda k: (np.ones(k % 3), k),
}


@pytest.mark.parametrize("kind", ITEMS)
def test_long_lists(kind):
    check(lambda items, at: (items[at], items[::-7], len(items)), [*map(ITEMS[kind], range(99))], 5)


def test_numbers_of_two_types_keep_them():
    check(lambda items: (items, sum(items), items[0]), [1, 2.5, True])


def test_a_list_of_numbers_is_written():
    def shuffled(items, at):
        items.sort()
        items[0], items[1] = items[1] * 2, items[0]
        items[at] += 1
        return items

    def through_another(items, other):
        items[0] = 9
        return other[0] + SHARED[0]

    for at in 2, 7:
        check(shuffled, [5, 2, 9], at)
    items = [1]
    assert "twice" in refusal(through_another, items, items)
    assert "twice" in refusal(through_another, SHARED, items)
    assert "keeps its length" in refusal(lambda items: items.append(1), items)
    assert "keeps its length" in refusal(shuffled, [True, False], 0)


def test_dictionaries_sets_and_bytes():
    def reach(graph, starts, data):
        found = [to for start in starts for to, _ in graph.get(start, [])]
        return found, list(graph), 9 in starts, [byte << 8 for byte in data[1:]], data[-1]

    starts = {64, 8, 0, 3, 17}
    starts.discard(8)
    check(reach, {3: [(1, 0.5), (2, 1.0)], 0: [(7, 1.0)], 64: []}, starts, b"a\xff\x00")


def test_what_cannot_be_passed_or_changed():
    def grow(rows):
        rows[0].append(1)

    assert "only read" in refusal(grow, [[1]] * 99)
    assert "`object`s" in refusal(lambda items: 0, [object()] * 99)
    assert "kinds of item" in refusal(lambda items: 0, [*map(str, range(99))])
    assert "order" in refusal(lambda keys: list(keys | {1}), {2})


def test_constructors_say_what_they_take():
    with pytest.raises(TypeError, match=r"looplift\.ragged\(rows\)"):
        looplift.Ragged([[1.0]])
    with pytest.raises(TypeError, match="takes a path, bytes"):
        looplift.load(3)


def test_arrays_in_lists_are_not_copied_from_under_a_write():
    def each(rows):
        for row in rows:
            row += 1

    def beside(x, table):
        x[0] = 5
        return table[0][0]

    x, matrix = np.zeros(3), np.zeros((3, 4))
    check(each, list(matrix.T))
    check(beside, matrix[0], list(matrix[1:]))
    check(lambda x, same, out, rows: np.add(x, rows[0], out=out), x, x, x + 1, [x])
    assert "shares items" in refusal(each, [x, x])
    assert "shares items" in refusal(each, [x[:2], x[1:]])
    assert "shares items" in refusal(beside, x, [x + 1, x])
    assert "shares items" in refusal(beside, x, {0: x})
    assert "shares items" in refusal(lambda rows, x: each(rows), [x], x[::-1])


def test_a_field_is_never_read_from_the_class_instead():
    class Halved:
        def __get__(self, instance, owner):
            return 0.5 if instance else 1.0

    class Settings:
        seed, scale, share = 0, 2, Halved()
        ready = functools.cached_property(lambda self: False)

    class Hooked(Settings):
        def __getattribute__(self, name):
            return 5 if name == "scale" else object.__getattribute__(self, name)

    settings = Settings()
    settings.seed = 2**70
    assert looplift.jit(lambda it: it.scale)(settings) == 2
    assert "`seed` holds a value" in refusal(lambda it: it.seed, settings)
    assert "`Halved`" in refusal(lambda it: it.share, settings)
    assert "`cached_property`" in refusal(lambda it: bool(it.ready), settings)
    assert "`Hooked`" in refusal(lambda it: it.scale, Hooked())
