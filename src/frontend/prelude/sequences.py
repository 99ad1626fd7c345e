"""Slices, operators and methods of lists, tuples, deques and ranges."""

import collections

import prelude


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
    return len(first) == len(second) and all(prelude.same_item(a, b) for a, b in zip(first, second))


def compared_items(first, second, compare):
    for a, b in zip(first, second):
        if not prelude.same_item(a, b):
            return bool(compare(a, b))
    return compare(len(first), len(second))


class List:
    def __contains__(self, wanted):
        for item in self:
            if prelude.same_item(item, wanted):
                return True
        return False

    def __delitem__(self, index):
        if not isinstance(index, slice):
            self.pop(index)
        elif index.step is None:
            self[index] = []
        else:
            dropped = range(len(self))[index]
            self[:] = [item for at, item in enumerate(self) if at not in dropped]

    def index(self, wanted, start=0, stop=None):
        for at in range(len(self))[start:stop]:
            if prelude.same_item(self[at], wanted):
                return at
        raise ValueError("the item is not in the list")

    def count(self, wanted):
        return sum(1 for item in self if prelude.same_item(item, wanted))

    def copy(self):
        return list(self) if isinstance(self, list) else collections.deque(self)

    def clear(self):
        while self:
            self.pop()

    def pop(self, index):
        if not -len(self) <= index < len(self):
            raise IndexError("pop index out of range")
        for at in range(index % len(self), len(self) - 1):
            self[at], self[at + 1] = self[at + 1], self[at]
        return self.pop()

    def remove(self, wanted):
        self.pop(self.index(wanted))

    def insert(self, index, item):
        place = max(index + len(self), 0) if index < 0 else index
        self.append(item)
        for at in range(len(self) - 1, place, -1):
            self[at], self[at - 1] = self[at - 1], self[at]

    def appendleft(self, item):
        self.insert(0, item)

    def extendleft(self, items):
        for item in list(items):
            self.appendleft(item)

    def rotate(self, n=1, /):
        if self:
            for _ in range(-n % len(self)):
                self.append(self.popleft())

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
        for item in list(items) if isinstance(items, collections.deque) else items:
            self.append(item)

    def pop(self):
        return self.items.pop()

    def popleft(self):
        return self.items.popleft()

    def clear(self):
        self.items.clear()

    def rotate(self, n=1, /):
        self.items.rotate(n)

    def reverse(self):
        self.items.reverse()

    def remove(self, wanted):
        self.items.remove(wanted)

    def extendleft(self, items):
        for item in list(items):
            self.appendleft(item)

    def as_result(self):
        return prelude.result(collections.deque, list(self.items), self.maxlen)


class Range:
    def __contains__(self, number):
        position = (number - self.start) // self.step
        return (number - self.start) % self.step == 0 and 0 <= position < len(self)
