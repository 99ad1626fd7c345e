"""The library functions that are loops over Python objects, for the front end to inline.

CPython never runs this file. `__` in a function's name stands for a dot. `List`, `Array`, `Range`
and `Ragged` only group the methods of those types. Tests on types and constants cost nothing,
because the side that is not taken is never translated.
"""

import collections
import itertools

import numpy as np
import prelude

# Builtins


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


def extreme(items, key, default, beats):
    if prelude.is_set(items) and key is None:
        items = items.sortable()
    best = best_key = None
    for item in items:
        own = item if key is None else key(item)
        if best_key is None or beats(own, best_key):
            best, best_key = item, own
    if best is not None:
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
        prelude.refuse("`iter` takes a list, a tuple, a range or an array", "use `list(...)` first")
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


def builtins__map(function, *iterables):
    if len(iterables) == 1:
        return (function(item) for item in iterables[0])
    return (function(*items) for items in zip(*iterables))


def builtins__filter(function, items):
    return (item for item in items if (item if function is None else function(item)))


def builtins__sorted(items, /, *, key=None, reverse=False):
    items = items.sortable() if prelude.is_set(items) else list(items)
    if not items:
        return items
    keys = items if key is None else [key(item) for item in items]
    # Sorting backwards and turning the result round keeps ties in their order.
    order = np.arange(len(items))
    order = stable_order(keys, order[::-1].copy() if reverse else order)
    return [items[at] for at in (order[::-1].copy() if reverse else order)]


def stable_order(keys, order):
    if isinstance(keys[0], tuple):
        for field in tuple(reversed(range(len(keys[0])))):
            order = stable_order([key[field] for key in keys], order)
        return order
    if isinstance(keys[0], list):
        for at in reversed(range(max(len(key) for key in keys))):
            fields = [(True, key[at]) if at < len(key) else (False, 0) for key in keys]
            order = stable_order(fields, order)
        return order
    if not isinstance(keys[0], (int, float, np.generic)):
        prelude.refuse(
            "only numbers, tuples and lists can be sorted", "give a `key` that makes one"
        )
    return order[np.argsort(np.array(keys)[order], kind="stable")]


def check_lengths(strict, sequences):
    for sequence in sequences:
        if strict and len(sequence) != len(sequences[0]):
            raise ValueError("zip() arguments differ in length")


# Sequences


def items_at(items, positions):
    return [items[at] for at in positions]


def items_between(items, start, stop):
    if isinstance(items, tuple):
        return list(items[start:stop])
    return items_at(items, range(start, stop))


def subrange(whole, positions):
    start, step = whole.start, whole.step
    return range(
        start + positions.start * step, start + positions.stop * step, positions.step * step
    )


def replace_items(items, positions, new):
    new = list(new)
    if positions.step == 1:
        start = min(positions.start, len(items))
        tail = items[start + len(positions) :]
        while len(items) > start:
            items.pop()
        items.extend(new)
        items.extend(tail)
    elif len(new) != len(positions):
        raise ValueError("an extended slice needs a sequence of its own size")
    else:
        for at, item in zip(positions, new):
            items[at] = item


def joined_lists(first, second):
    joined = list(first)
    joined.extend(second)
    return joined


def repeated_list(items, count):
    return [item for _ in range(count) for item in items]


def equal_items(first, second):
    return len(first) == len(second) and all(a == b for a, b in zip(first, second))


def precedes(first, second, or_equal):
    for a, b in zip(first, second):
        if a != b:
            return bool(a < b)
    return len(first) <= len(second) if or_equal else len(first) < len(second)


def concatenated_along(arrays, axis):
    if axis is None:
        return np.concatenate([array.ravel() for array in arrays])
    return np.moveaxis(np.concatenate([np.moveaxis(it, axis, 0) for it in arrays]), 0, axis)


class List:
    def __contains__(self, wanted):
        for item in self:
            if item == wanted:
                return True
        return False

    def __delitem__(self, index):
        if isinstance(index, slice):
            self[index] = []
        else:
            self.pop(index)

    def index(self, wanted):
        for at, item in enumerate(self):
            if item == wanted:
                return at
        raise ValueError("the item is not in the list")

    def count(self, wanted):
        return sum(1 for item in self if item == wanted)

    def copy(self):
        return list(self)

    def clear(self):
        while self:
            self.pop()

    def pop(self, index):
        item = self[index]
        for at in range(index % len(self), len(self) - 1):
            self[at], self[at + 1] = self[at + 1], self[at]
        self.pop()
        return item

    def remove(self, wanted):
        self.pop(self.index(wanted))

    def insert(self, index, item):
        place = max(index + len(self), 0) if index < 0 else index
        self.append(item)
        for at in range(len(self) - 1, place, -1):
            self[at], self[at - 1] = self[at - 1], self[at]

    def appendleft(self, item):
        self.insert(0, item)

    def reverse(self):
        for at in range(len(self) // 2):
            self[at], self[-1 - at] = self[-1 - at], self[at]

    def sort(self, *, key=None, reverse=False):
        for at, item in enumerate(sorted(self, key=key, reverse=reverse)):
            self[at] = item


class Recent:
    """A deque with a `maxlen`."""

    def __init__(self, iterable=(), maxlen=0):
        if maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        self.items, self.maxlen = collections.deque(), maxlen
        self.extend(iterable)

    def __len__(self):
        return len(self.items)

    def __iter__(self):
        return self.items

    def __array__(self):
        return self.items

    def __contains__(self, item):
        return item in self.items

    def __getitem__(self, index):
        return self.items[index]

    def __setitem__(self, index, item):
        self.items[index] = item

    def append(self, item):
        self.items.append(item)
        if len(self.items) > self.maxlen:
            self.items.popleft()

    def appendleft(self, item):
        self.items.appendleft(item)
        if len(self.items) > self.maxlen:
            self.items.pop()

    def extend(self, items):
        for item in items:
            self.append(item)

    def pop(self):
        return self.items.pop()

    def popleft(self):
        return self.items.popleft()

    def clear(self):
        self.items.clear()


class Range:
    def __contains__(self, number):
        position = (number - self.start) // self.step
        return (number - self.start) % self.step == 0 and 0 <= position < len(self)


class Array:
    def tolist(self):
        if self.ndim == 0:
            return self.item()
        return [item.tolist() for item in self]


class Flat:
    """An array's `flat`."""

    def __init__(self, array):
        self.array = array

    def __len__(self):
        return self.array.size

    def __iter__(self):
        return (self[at] for at in range(self.array.size))

    def __array__(self):
        return self.array.reshape(-1)

    def __getitem__(self, index):
        return self.array[self.locate(index)]

    def __setitem__(self, index, value):
        where = self.locate(index)
        if np.ndim(value) > 0 and np.size(value) > 0:
            # Too few values are repeated, not broadcast.
            value = np.ravel(value)[np.arange(where[0].size) % np.size(value)]
            value = value.reshape(where[0].shape)
        self.array[where] = value

    def locate(self, index):
        size = self.array.size
        if not isinstance(index, (int, np.integer)):
            index = np.arange(size)[index]
        elif not -size <= index < size:
            raise IndexError(f"index {index} is out of bounds for size {size}")
        elif index < 0:
            index = index + size
        where = ()
        for extent in self.array.shape[::-1]:
            where, index = (index % extent, *where), index // extent
        return where


# NumPy and the standard library


def numpy__ndindex(*shape):
    if len(shape) == 1 and isinstance(shape[0], tuple):
        shape = shape[0]
    for extent in shape:
        if extent < 0:
            raise ValueError("negative dimensions are not allowed")
    return itertools.product(*[range(extent) for extent in shape])


def numpy__ndenumerate(array):
    array = np.asarray(array)
    return ((index, array[index]) for index in np.ndindex(array.shape))


def numpy__fromiter(items, dtype, count=-1):
    array = np.array(list(items), dtype)
    if count > len(array):
        raise ValueError("iterator too short")
    return array if count < 0 else array[:count].copy()


def numpy__fromfunction(function, shape, *, dtype=float, **named):
    return function(*np.indices(shape, dtype), **named)


def numpy__apply_along_axis(function, axis, array, *more, **named):
    lines = np.moveaxis(array, axis, -1)
    others = lines.shape[:-1]
    if 0 in others:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    results = np.array([function(lines[at], *more, **named) for at in np.ndindex(others)])
    axis, added = axis % array.ndim, results.ndim - 1
    results = results.reshape(others + results.shape[1:])
    return np.moveaxis(results, tuple(range(-added, 0)), tuple(range(axis, axis + added))).copy()


def math__modf(x, /):
    fraction, whole = np.modf(float(x))
    return float(fraction), float(whole)


def math__prod(items, /, *, start=1):
    for item in items:
        start = start * item
    return start


def itertools__chain(*iterables):
    return (item for items in iterables for item in items)


def itertools__accumulate(items, func=None):
    totals = []
    for item in list(items):
        if totals:
            item = totals[-1] + item if func is None else func(totals[-1], item)
        totals.append(item)
    return (total for total in totals)


def itertools__combinations(items, r):
    items = list(items)
    return combinations(items, 0, r)


def combinations(items, start, count):
    if count == 0:
        return ((),)
    firsts = range(start, len(items))
    return ((items[at], *rest) for at in firsts for rest in combinations(items, at + 1, count - 1))


def itertools__permutations(items, r=None):
    items = list(items)
    picks = itertools.product(range(len(items)), repeat=len(items) if r is None else r)
    return (tuple([items[at] for at in pick]) for pick in picks if differ(pick))


def differ(numbers):
    return not numbers or (numbers[0] not in numbers[1:] and differ(numbers[1:]))


def itertools__count(start=0, step=1):
    if not isinstance(start + step, int):
        prelude.refuse("`count` takes only Python integers", "compute the number from a counter")
    return (start + at * step for at in range(0x7FFF_FFFF_FFFF_FFFF))


def operator__itemgetter(index, /):
    return lambda item: item[index]


def itertools__pairwise(items):
    items = list(items)
    return ((items[at - 1], items[at]) for at in range(1, len(items)))


def functools__reduce(function, items, initial=None):
    for item in items:
        initial = item if initial is None else function(initial, item)
    if initial is None:
        raise TypeError("reduce() of empty iterable with no initial value")
    return initial


def functools__partial(function, /, *first, **named):
    return lambda *rest, **more: function(*first, *rest, **{**named, **more})


def bisect__bisect_left(a, x, lo=0, hi=None):
    return bisected(a, lo, hi, lambda item: item < x)


def bisect__bisect_right(a, x, lo=0, hi=None):
    return bisected(a, lo, hi, lambda item: not x < item)


def bisect__bisect(a, x, lo=0, hi=None):
    return bisected(a, lo, hi, lambda item: not x < item)


def bisect__insort(a, x):
    a.insert(bisected(a, 0, None, lambda item: not x < item), x)


def bisected(items, low, high, comes_before):
    if low < 0:
        raise ValueError("lo must be non-negative")
    if high is None:
        high = len(items)
    while low < high:
        middle = (low + high) // 2
        if comes_before(items[middle]):
            low = middle + 1
        else:
            high = middle
    return low


def heapq__heappush(heap, item):
    heap.append(item)
    rise(heap, len(heap) - 1, 0)


def heapq__heappop(heap):
    last = heap.pop()
    return heapq__heapreplace(heap, last) if heap else last


def heapq__heapreplace(heap, item):
    least, heap[0] = heap[0], item
    sink(heap, 0)
    return least


def heapq__heapify(heap):
    for at in reversed(range(len(heap) // 2)):
        sink(heap, at)


def heapq__nsmallest(n, iterable, key=None):
    return sorted(iterable, key=key)[: max(n, 0)]


def heapq__nlargest(n, iterable, key=None):
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def rise(heap, at, top):
    while at > top and heap[at] < heap[up := (at - 1) >> 1]:
        heap[at], heap[up] = heap[up], heap[at]
        at = up


def sink(heap, top):
    # Down to a leaf and back up, so that the list ends in the order that CPython leaves.
    at = top
    while (down := 2 * at + 1) < len(heap):
        if down + 1 < len(heap) and not heap[down] < heap[down + 1]:
            down += 1
        heap[at], heap[down] = heap[down], heap[at]
        at = down
    rise(heap, at, top)


# Sets and dictionaries


def hashed(key):
    if isinstance(key, tuple):
        mixed = np.uint64(len(key))
        for part in key:
            mixed = mixed * np.uint64(31) + hashed(part)
        return mixed
    if not isinstance(key, (int, float, np.generic)):
        prelude.refuse("a key must be a number or a tuple of numbers", "number the keys")
    # Through a float, so that equal numbers of different types are one key.
    bits = np.array([np.float64(key) + 0.0]).view(np.uint64)[0]
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(29))


def slots_for(hashes, size):
    slots = [-1] * size
    for number, own in enumerate(hashes):
        if own >= 0:
            at = own & (size - 1)
            while slots[at] >= 0:
                at = (at + 1) & (size - 1)
            slots[at] = number
    return slots


class Keys:
    """Numbers keys in the order of their arrival. `slots` is a hash table of those numbers."""

    def __init__(self):
        self.keys, self.slots, self.count = [], [-1] * 16, 0
        self.hashes = []  # -1 for a key that has been dropped.

    def slot(self, key):
        """Where the key's number is or would go, and the key's hash."""
        own, mask = int(hashed(key) >> 1), len(self.slots) - 1
        at = own & mask
        while (number := self.slots[at]) >= 0:
            if self.hashes[number] == own and self.keys[number] == key:
                break
            at = (at + 1) & mask
        return at, own

    def find(self, key):
        return self.slots[self.slot(key)[0]]

    def add(self, key):
        """The key's number: the next one, if it is new."""
        at, own = self.slot(key)
        number = self.slots[at]
        if number < 0:
            number = self.slots[at] = len(self.keys)
            self.keys.append(key)
            self.hashes.append(own)
            self.count += 1
            if 2 * len(self.keys) > len(self.slots):
                self.slots = slots_for(self.hashes, 2 * len(self.slots))
        return number

    def drop(self, number):
        self.hashes[number] = -1
        self.count -= 1

    def numbers(self):
        return (number for number in range(len(self.keys)) if self.hashes[number] >= 0)


class Set:
    def __init__(self, items=()):
        self.table = prelude.Keys()
        self.update(items)

    def __len__(self):
        return self.table.count

    def __contains__(self, key):
        return self.table.find(key) >= 0

    def __iter__(self):
        prelude.refuse("the order of a set is CPython's own", "run over `sorted(...)` of it")

    def add(self, key):
        self.table.add(key)

    def update(self, items):
        for key in items.sortable() if prelude.is_set(items) else items:
            self.table.add(key)

    def difference_update(self, items):
        for key in items.sortable() if prelude.is_set(items) else items:
            self.discard(key)

    def copy(self):
        return set(self)

    def union(self, other):
        both = set(self)
        both.update(other)
        return both

    def __or__(self, other):
        return self.union(other)

    def __and__(self, other):
        return set(key for key in self.sortable() if key in other)

    def __sub__(self, other):
        return set(key for key in self.sortable() if key not in other)

    def __xor__(self, other):
        return (self - other) | (other - self)

    def __le__(self, other):
        return all(key in other for key in self.sortable())

    def __ge__(self, other):
        return other <= self

    def __eq__(self, other):
        return len(self) == len(other) and self <= other

    def __ne__(self, other):
        return not self == other

    def discard(self, key):
        if (number := self.table.find(key)) >= 0:
            self.table.drop(number)

    def remove(self, key):
        if key not in self:
            raise KeyError(key)
        self.discard(key)

    def sortable(self):
        return [self.table.keys[number] for number in self.table.numbers()]


class Mapping:
    """A dictionary. Keys that are strings are known when compiling, and kept in `named`."""

    def __init__(self, make=None, counts=False):
        self.named, self.table, self.held, self.make = {}, prelude.Keys(), [], make
        self.counts = counts  # Whether it is a `Counter`.

    def __len__(self):
        return len(self.named) + self.table.count

    def __contains__(self, key):
        return key in self.named if isinstance(key, str) else self.table.find(key) >= 0

    def __iter__(self):
        return self.keys()

    def __getitem__(self, key):
        if self.counts:
            return self.get(key, 0)
        if self.make is not None and key not in self:
            self[key] = 0 if self.make is int else self.make()
        if isinstance(key, str):
            return self.named[key]
        if (number := self.table.find(key)) < 0:
            raise KeyError(key)
        return self.held[number]

    def __setitem__(self, key, value):
        if isinstance(key, str):
            self.named[key] = value
        elif (number := self.table.add(key)) == len(self.held):
            self.held.append(value)
        else:
            self.held[number] = value

    def __delitem__(self, key):
        self.pop(key, None if self.counts else ...)

    def update(self, items=(), /, **named):
        if not self.counts:
            update_dictionary(self, items, **named)
        elif isinstance(items, dict):
            for key, count in items.items():
                self[key] += count
        else:
            for key in items:
                self[key] += 1
        if self.counts:
            for key, count in named.items():
                self[key] += count

    def most_common(self, n=None):
        if not self.counts:
            raise AttributeError("'dict' object has no attribute 'most_common'")
        ranked = sorted(self.items(), key=lambda item: item[1], reverse=True)
        return ranked if n is None else ranked[: max(n, 0)]

    def get(self, key, default=None):
        if isinstance(key, str):
            return self.named.get(key, default)
        number = self.table.find(key)
        return self.held[number] if number >= 0 else default

    def setdefault(self, key, default=None):
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key, default=...):
        if (number := self.table.find(key)) >= 0:
            self.table.drop(number)
            return self.held[number]
        if default is ...:
            raise KeyError(key)
        return default

    def copy(self):
        made = dictionary_of(self)
        made.make, made.counts = self.make, self.counts
        return made

    def keys(self):
        if self.named:
            return self.by_name().keys()
        return (self.table.keys[number] for number in self.table.numbers())

    def values(self):
        if self.named:
            return self.by_name().values()
        return (self.held[number] for number in self.table.numbers())

    def items(self):
        if self.named:
            return self.by_name().items()
        return ((self.table.keys[number], self.held[number]) for number in self.table.numbers())

    def by_name(self):
        if prelude.item_rank(self.held) is not None:
            prelude.refuse("this needs a dictionary whose keys are strings", "use its `items()`")
        return self.named


def dictionary_of(pairs, /, **named):
    made = prelude.Mapping()
    update_dictionary(made, pairs, **named)
    return made


def update_dictionary(dictionary, pairs=(), /, **named):
    for key, value in pairs.items() if isinstance(pairs, dict) else pairs:
        dictionary[key] = value
    for key, value in named.items():
        dictionary[key] = value


def collections__Counter(items=(), /):  # noqa: N802
    made = prelude.Mapping(counts=True)
    made.update(items)
    return made


def collections__defaultdict(make=None):
    return prelude.Mapping(make)


# TensorArray


class TensorArray:
    """`slots` holds the position in `items` of what each slot was given, or -1."""

    def __init__(self, dtype, size=0, dynamic_size=False, element_shape=None):
        if size < 0:
            raise ValueError(f"a TensorArray cannot have {size} slots")
        self.dtype, self.dynamic_size = np.dtype(dtype), dynamic_size
        self.element_shape = None if element_shape is None else tuple(element_shape)
        self.slots, self.items = [-1] * size, []

    def __getitem__(self, index):
        return self.read(index)

    def __setitem__(self, index, value):
        self.write(index, value)

    def size(self):
        return len(self.slots)

    def write(self, index, value):
        self.check(index, self.dynamic_size)
        is_python = isinstance(value, (int, float, complex)) and not isinstance(value, np.generic)
        item = np.array(value, self.dtype) if is_python else np.array(value)
        if item.dtype != self.dtype:
            raise TypeError(f"cannot write {item.dtype} to a TensorArray of {self.dtype}")
        if (shape := self.element_shape) is not None:
            if len(shape) != item.ndim:
                raise ValueError(f"shape {item.shape} contradicts element_shape {shape}")
            for wanted, own in zip(shape, item.shape):
                if wanted is not None and wanted != own:
                    raise ValueError(f"shape {item.shape} contradicts element_shape {shape}")
        while len(self.slots) <= index:
            self.slots.append(-1)
        if self.slots[index] < 0:
            self.slots[index] = len(self.items)
            self.items.append(item)
        else:
            self.items[self.slots[index]] = item
        return self

    def read(self, index):
        self.check(index, False)
        at = self.slots[index]
        return self.zeros() if at < 0 else self.items[at].copy()

    def unstack(self, array):
        for index, item in enumerate(array):
            self.write(index, item)
        return self

    def stack(self):
        if not self.slots:
            return np.zeros((0, *self.known_shape(0)), self.dtype)
        return np.stack(self.filled())

    def concat(self):
        if not self.slots:
            return np.zeros((0, *self.known_shape(1)), self.dtype)
        return np.concatenate(self.filled())

    def check(self, index, may_grow):
        if index < 0 or (index >= len(self.slots) and not may_grow):
            raise IndexError(f"index {index} is out of range for {len(self.slots)} slots")

    def filled(self):
        zeros = self.zeros()
        return [zeros if at < 0 else self.items[at] for at in self.slots]

    def zeros(self):
        if self.element_shape is None or None in self.element_shape:
            for at in self.slots:
                if at >= 0:
                    return np.zeros_like(self.items[at])
        return np.zeros(self.known_shape(0), self.dtype)

    def known_shape(self, start):
        if self.element_shape is None or None in self.element_shape[start:]:
            raise ValueError("a TensorArray with no written slot needs a complete element_shape")
        return self.element_shape[start:]
