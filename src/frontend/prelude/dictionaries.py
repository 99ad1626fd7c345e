"""Dictionaries. No field is ever assigned again, so one can be changed inside a list."""

import collections

import numpy as np
import prelude
from sets import hashed


class Keys:
    """Numbers keys in the order of their arrival. `slots` is a hash table of those numbers."""

    def __init__(self):
        self.keys, self.slots, self.count = [], [-1] * 16, [0]
        self.hashes = []  # -n for a dropped key, if the n - 1 before it are dropped too.
        self.oldest = [0]  # Every key before this one has been dropped.

    def slot(self, key):
        """Where the key's number is or would go, and the key's hash."""
        mixed = hashed(key) * np.uint64(0x9E3779B97F4A7C15)
        own, mask = int((mixed ^ (mixed >> 32)) >> 1), len(self.slots) - 1
        at = own & mask
        while (number := self.slots[at]) >= 0:
            if self.hashes[number] == own and prelude.same_item(self.keys[number], key):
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
            self.count[0] += 1
            if 2 * len(self.keys) > len(self.slots):
                self.resize(2 * len(self.slots))
        return number

    def resize(self, size):
        self.slots.clear()
        self.slots.extend([-1] * size)
        for number, own in enumerate(self.hashes):
            if own >= 0:
                at = own & (size - 1)
                while self.slots[at] >= 0:
                    at = (at + 1) & (size - 1)
                self.slots[at] = number

    def drop(self, number):
        self.hashes[number] = -1
        self.count[0] -= 1
        while self.oldest[0] < len(self.hashes) and self.hashes[self.oldest[0]] < 0:
            self.oldest[0] += 1

    def newest(self):
        number = last = len(self.hashes) - 1
        while self.hashes[number] < 0:
            number += self.hashes[number]
        if number < last:
            self.hashes[last] = number - last
        return number

    def numbers(self):
        count, end = self.count[0], len(self.keys)
        for number in range(self.oldest[0], end):
            if self.hashes[number] >= 0:
                yield number
                if self.count[0] != count or len(self.keys) != end:
                    raise RuntimeError("dictionary gained or lost a key during iteration")


class Mapping:
    """A dictionary of class `kind`. String keys are known when compiling, and kept in `named`."""

    def __init__(self, kind=dict, make=None):
        self.named, self.table, self.held = {}, prelude.Keys(), []
        self.kind, self.make = kind, make

    def __len__(self):
        return len(self.named) + self.table.count[0]

    def __contains__(self, key):
        return key in self.named if isinstance(key, str) else self.table.find(key) >= 0

    def __iter__(self):
        return self.keys()

    def __getitem__(self, key):
        if self.kind is collections.Counter:
            return self.get(key, 0)
        if self.make is not None and key not in self:
            self[key] = self.default()
        if isinstance(key, str):
            return self.named[key]
        if (number := self.table.find(key)) < 0:
            raise KeyError(key)
        return self.held[number]

    def default(self):
        return 0 if self.make is int else prelude.Mapping() if self.make is dict else self.make()

    def __setitem__(self, key, value):
        if isinstance(key, str):
            self.named[key] = value
        elif (number := self.table.add(key)) == len(self.held):
            self.held.append(value)
        else:
            self.held[number] = value

    def __delitem__(self, key):
        self.pop(key, None if self.kind is collections.Counter else ...)

    def update(self, items=(), /, **named):
        if self.kind is not collections.Counter:
            update_dictionary(self, items, **named)
            return
        if isinstance(items, dict):
            for key, count in items.items():
                self[key] += count
        else:
            for key in items:
                self[key] += 1
        for key, count in named.items():
            self[key] += count

    def most_common(self, n=None):
        self.require(collections.Counter)
        ranked = sorted(self.items(), key=lambda item: item[1], reverse=True)
        return ranked if n is None else ranked[: max(n, 0)]

    def total(self):
        self.require(collections.Counter)
        return sum(self.values())

    def require(self, kind):
        if self.kind is not kind:
            raise AttributeError("this kind of dictionary has no such method")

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
        if isinstance(key, str):
            prelude.refuse("a string key cannot be removed", "make a new dictionary")
        if (number := self.table.find(key)) < 0:
            if default is ...:
                raise KeyError(key)
            return default
        self.table.drop(number)
        return self.held[number]

    def popitem(self, last=True):
        if self.named:
            prelude.refuse("a string key cannot be removed", "make a new dictionary")
        if not self:
            raise KeyError("popitem(): dictionary is empty")
        number = self.table.newest() if last else self.table.oldest[0]
        self.table.drop(number)
        return self.table.keys[number], self.held[number]

    def move_to_end(self, key, /):
        self.require(collections.OrderedDict)
        self[key] = self.pop(key)

    def clear(self):
        if self.named:
            prelude.refuse("a dictionary with string keys cannot be cleared", "make a new one")
        self.held.clear()
        self.table.keys.clear()
        self.table.hashes.clear()
        self.table.count[0] = self.table.oldest[0] = 0
        self.table.resize(16)

    def copy(self):
        made = prelude.Mapping(self.kind, self.make)
        update_dictionary(made, self)
        return made

    def keys(self):
        return self.by_name().keys() if self.named else prelude.View(self, "keys")

    def values(self):
        return self.by_name().values() if self.named else prelude.View(self, "values")

    def items(self):
        return self.by_name().items() if self.named else prelude.View(self, "items")

    def by_name(self):
        if prelude.item_rank(self.held) is not None:
            prelude.refuse("this needs a dictionary whose keys are strings", "use its `items()`")
        return self.named

    def as_result(self):
        plain = self.by_name() if self.named else prelude.result(dict, list(self.items()))
        if self.make is not None:
            return prelude.result(self.kind, self.make, plain)
        return plain if self.kind is dict else prelude.result(self.kind, plain)


class View:
    """A dictionary's keys, values or items."""

    def __init__(self, mapping, part):
        self.mapping, self.part = mapping, part

    def __len__(self):
        return len(self.mapping)

    def __iter__(self):
        return (self.at(number) for number in self.mapping.table.numbers())

    def __contains__(self, wanted):
        return wanted in self.mapping if self.part == "keys" else wanted in list(self)

    def at(self, number):
        if self.part == "values":
            return self.mapping.held[number]
        key = self.mapping.table.keys[number]
        return key if self.part == "keys" else (key, self.mapping.held[number])


def dictionary_of(pairs, /, **named):
    made = prelude.Mapping()
    update_dictionary(made, pairs, **named)
    return made


def update_dictionary(dictionary, pairs=(), /, **named):
    for key, value in pairs.items() if isinstance(pairs, dict) else pairs:
        dictionary[key] = value
    for key, value in named.items():
        dictionary[key] = value


def builtins__dict__fromkeys(keys, value=None, /):
    return {key: value for key in keys}


def collections__Counter(items=(), /):  # noqa: N802
    made = prelude.Mapping(collections.Counter)
    made.update(items)
    return made


def collections__OrderedDict(pairs=(), /):  # noqa: N802
    made = prelude.Mapping(collections.OrderedDict)
    update_dictionary(made, pairs)
    return made


def collections__defaultdict(make=None, /):
    if make is None:
        prelude.refuse("this `defaultdict` has no default", "use a `dict`")
    return prelude.Mapping(collections.defaultdict, make)
