"""Python's builtins that are loops over objects."""

import numpy as np
import prelude


def builtins__sum(items, /, start=0):
    # Arrays have a variable of their own, because a loop cannot change a variable's rank.
    array = None
    for item in items:
        if array is not None:
            array = array + item
        elif isinstance(item, np.ndarray):
            array = start + item
        else:
            start = start + item
    return start if array is None else array


def builtins__any(items, /):
    for item in items:
        if item:
            return True
    return False


def builtins__all(items, /):
    for item in items:
        if not item:
            return False
    return True


def builtins__min(*items, key=None, default=...):
    return extreme(items[0] if len(items) == 1 else items, key, default, lambda a, b: a < b)


def builtins__max(*items, key=None, default=...):
    return extreme(items[0] if len(items) == 1 else items, key, default, lambda a, b: a > b)


def builtins__min__starred(items):
    return min(items)


def builtins__max__starred(items):
    return max(items)


def extreme(items, key, default, beats):
    if prelude.is_set(items) and key is None:
        items = items.members()
    best = best_key = ...
    for item in items:
        own = item if key is None else key(item)
        if best_key is ... or beats(own, best_key):
            best, best_key = item, own
    if best is not ...:
        return best
    if default is ...:
        raise ValueError("min() or max() iterable argument is empty")
    return default


def builtins__next(items, default=..., /):
    for item in items:
        return item
    if default is ...:
        raise StopIteration
    return default


def builtins__iter(items, /):
    if not isinstance(items, (list, tuple, range, np.ndarray)):
        return (item for item in items)
    return prelude.Cursor(items)


class Cursor:
    """What `iter` gives."""

    def __init__(self, items):
        self.items, self.at, self.spent = items, 0, False

    def __iter__(self):
        most = len(self.items)
        return (self.take() for step in range(most + 1) if self.has_more(step < most))

    def __next__(self, default=..., /):
        if self.has_more(True):
            return self.take()
        if default is ...:
            raise StopIteration
        return default

    def has_more(self, expected):
        self.spent = self.spent or self.at >= len(self.items)
        if not self.spent and not expected:
            raise RuntimeError("the list has grown during a loop over its `iter`")
        return not self.spent

    def take(self):
        self.at = self.at + 1
        return self.items[self.at - 1]


def backwards(items):
    return (items[at] for at in reversed(range(len(items))))


def builtins__map(function, *iterables):
    if len(iterables) == 1:
        return (function(item) for item in iterables[0])
    return (function(*items) for items in zip(*iterables))


def builtins__filter(function, items):
    return (item for item in items if (item if function is None else function(item)))


def builtins__sorted(items, /, *, key=None, reverse=False):
    items = list(items.members() if prelude.is_set(items) and key is None else items)
    if not items:
        return items
    keys = items if key is None else [key(item) for item in items]
    # Sorting backwards and turning the result round keeps ties in their order.
    order = np.arange(len(items))
    order = stable_order(keys, order[::-1].copy() if reverse else order)
    return [items[at] for at in (order[::-1].copy() if reverse else order)]


def stable_order(keys, order):
    if prelude.has_own_comparisons(keys[0]):
        prelude.refuse(
            "a named tuple with its own comparisons cannot be sorted", "give a `key` of its fields"
        )
    if isinstance(keys[0], (list, tuple)) and prelude.is_constant(width := len(keys[order[0]])):
        for field in tuple(reversed(range(width))):
            order = stable_order([key[field] for key in keys], order)
        return order
    if isinstance(keys[0], (list, tuple)):
        for at in reversed(range(max(len(key) for key in keys))):
            fields = [(True, key[at]) if at < len(key) else (False, 0) for key in keys]
            order = stable_order(fields, order)
        return order
    if not isinstance(keys[0], (int, float, np.generic, np.ndarray)) or np.ndim(keys[0]):
        prelude.refuse(
            "only numbers, tuples and lists can be sorted", "give a `key` that makes one"
        )
    numbers = np.array(keys)
    if len(numbers) > 1 and (numbers != numbers).any():
        raise RuntimeError("NaN has no place in a sorted list: drop it, or use `np.sort`")
    return order[np.argsort(numbers[order], kind="stable")]


def check_lengths(strict, sequences):
    for sequence in sequences:
        if strict and len(sequence) != len(sequences[0]):
            raise ValueError("zip() arguments differ in length")


def zipped(before, lazy, after):
    """`zip` of a generator and the sequences on each side of it, which come zipped or as `None`."""
    at = 0
    if before is not None and len(before) == 0:
        return
    for item in lazy:
        if after is not None and at >= len(after):
            return
        first = () if before is None else prelude.item_at(before, at)
        last = () if after is None else prelude.item_at(after, at)
        yield (*first, item, *last)
        at += 1
        if before is not None and at >= len(before):
            return


def builtins__zip__starred(rows):
    if not rows:
        return prelude.iterator(())
    if isinstance(rows[0], (list, tuple)) and prelude.is_constant(len(rows[0])):
        return prelude.iterator(fields_of(rows, len(rows[0])))
    width = min(len(row) for row in rows)
    return prelude.iterator([tuple([row[at] for row in rows]) for at in range(width)])


def fields_of(rows, count):
    # Not a loop, so that each field keeps its own type.
    if count == 0:
        return ()
    return (*fields_of(rows, count - 1), tuple([row[count - 1] for row in rows]))
