"""Sets. They hash, probe and grow as CPython's do, because a loop over one shows its order."""

import numpy as np
import prelude


def hashed(key):
    """`hash(key)`, as a `uint64`."""
    if prelude.has_own_comparisons(key):
        prelude.refuse("a named tuple with its own comparisons cannot be a key", "use its fields")
    if isinstance(key, tuple):
        mixed = np.uint64(0x27D4EB2F165667C5)
        for part in key:
            mixed = mixed + hashed(part) * np.uint64(0xC2B2AE3D27D4EB4F)
            mixed = ((mixed << 31) | (mixed >> 33)) * np.uint64(0x9E3779B185EBCA87)
        return mixed + np.uint64(len(key) ^ 0x27D4EB2F165667C5 ^ 3527539)
    # A number's size is taken modulo this prime, where doubling is a rotation.
    prime = np.uint64(0x1FFF_FFFF_FFFF_FFFF)
    if isinstance(key, (float, np.floating)):
        bits = np.array([np.float64(key)]).view(np.uint64)[0]
        exponent, digits = int(bits >> 52) & 0x7FF, bits & 0xF_FFFF_FFFF_FFFF
        digits = digits | 0x10_0000_0000_0000 if exponent > 0 else digits << 1
        turn = np.uint64((exponent - 1075) % 61)
        size = ((digits << turn) & prime) | (digits >> (61 - turn))
        size = np.uint64(314159) if exponent == 0x7FF else size
    elif isinstance(key, (int, np.integer, np.bool_)):
        size = np.uint64(0) - np.int64(key).astype(np.uint64) if key < 0 else np.uint64(key)
        size = (size & prime) + (size >> 61)
        size = size - prime if size >= prime else size
    else:
        prelude.refuse("a key must be a number or a tuple of numbers", "number the keys")
    return np.uint64(0) - (size + (size == 1)) if key < 0 else size


def probes(own, mask):
    """The slots that a key with this hash tries, in order."""
    start = at = int(own & np.uint64(mask))
    while True:
        yield at
        if at < start + 9 <= mask:
            at += 1
        else:
            own = own >> 5
            start = at = (5 * start + 1 + int(own & np.uint64(mask))) & mask


def is_plain_dictionary(items):
    return prelude.class_of(items) is dict


def set_of_constants(items):
    """A display of constants. CPython's compiler adds them in an order of its own, to a table of
    one of two sizes. Neither shows if each has the same slot to itself in both."""
    made = set(set(items))
    if len(items) > 16 or collide(items, (), len(items) > 4):
        made.unordered = ...
    return made


def collide(keys, taken, is_large):
    # Not a loop, so that the answer is a constant.
    if not keys:
        return False
    slot = hashed(keys[0]) if is_large else hashed(keys[0]) & 7
    return slot >= 16 or slot in taken or collide(keys[1:], (*taken, slot), is_large)


class Set:
    """`slots` holds a position in `keys`, -1 if it was never used, or -2 if its key has gone.

    No field but `unordered` is ever assigned again, so a set can be changed inside a list. It is
    `None` if the slots are in CPython's order, `True` if only the keys are, and else `...`.
    """

    def __init__(self, items=(), /):
        self.keys, self.hashes, self.places, self.slots = [], [], [], [-1] * 8
        self.filled, self.finger = [0], [0]  # The slots ever used, and where `pop` looks first.
        self.unordered = None
        self.update(items)

    def __len__(self):
        return len(self.keys)

    def __contains__(self, key):
        return self.slots[self.slot(key, hashed(key))] >= 0

    def __iter__(self):
        self.require_order()
        return self.in_order(len(self))

    def require_order(self):
        if self.unordered is ...:
            prelude.refuse(
                "the order of this set is CPython's own", "use a tuple, or `sorted(...)`"
            )

    def in_order(self, count):
        for at in range(count if self.unordered else len(self.slots)):
            if at < len(self.slots) and (number := at if self.unordered else self.slots[at]) >= 0:
                yield self.keys[number]
                if len(self) != count:
                    raise RuntimeError("Set changed size during iteration")

    def members(self):
        """The keys, in no particular order."""
        return self.keys

    def numbers(self):
        return [number for number in self.slots if number >= 0]

    def slot(self, key, own):
        """Where the key is, or would go."""
        found = -1
        for at in probes(own, len(self.slots) - 1):
            number = self.slots[at]
            if number == -1:
                found = at if found < 0 else found
                break
            if number == -2:
                found = at
            elif self.hashes[number] == own and prelude.same_item(self.keys[number], key):
                found = at
                break
        return found

    def put(self, at, key, own):
        self.filled[0] += self.slots[at] == -1
        self.slots[at] = len(self.keys)
        self.keys.append(key)
        self.hashes.append(own)
        self.places.append(at)

    def vacate(self, at):
        number = self.slots[at]
        self.slots[self.places[-1]] = number
        self.keys[number], self.hashes[number] = self.keys[-1], self.hashes[-1]
        self.places[number] = self.places[-1]
        self.keys.pop()
        self.hashes.pop()
        self.places.pop()
        self.slots[at] = -2

    def resize(self, least):
        size, numbers = 8, self.numbers()
        while size <= least:
            size *= 2
        self.slots.clear()
        self.slots.extend([-1] * size)
        self.filled[0] = len(numbers)
        for number in numbers:
            for at in probes(self.hashes[number], size - 1):
                if self.slots[at] == -1:
                    self.slots[at], self.places[number] = number, at
                    break

    def grow(self):
        self.resize(len(self) * (2 if len(self) > 50000 else 4))

    def is_crowded(self, more):
        return (self.filled[0] + more) * 5 >= (len(self.slots) - 1) * 3

    def follows(self, other):
        """Notes that its order depends on that of `other`."""
        if prelude.is_set(other) and other.unordered is not None:
            self.unordered = ...

    def add(self, key):
        own = hashed(key)
        at = self.slot(key, own)
        if (was := self.slots[at]) < 0:
            self.put(at, key, own)
            if was == -1 and self.is_crowded(0):
                self.grow()

    def discard(self, key):
        at = self.slot(key, hashed(key))
        if self.slots[at] >= 0:
            self.vacate(at)

    def remove(self, key):
        count = len(self)
        self.discard(key)
        if len(self) == count:
            raise KeyError(key)

    def pop(self):
        self.require_order()
        if not self:
            raise KeyError("pop from an empty set")
        at = self.finger[0] & (len(self.slots) - 1)
        while self.slots[at] < 0:
            at = (at + 1) & (len(self.slots) - 1)
        key, self.finger[0] = self.keys[self.slots[at]], at + 1
        self.vacate(at)
        return key

    def clear(self):
        self.keys.clear()
        self.hashes.clear()
        self.places.clear()
        self.slots.clear()
        self.resize(0)

    def update(self, items=(), /):
        self.follows(items)
        if prelude.is_set(items) or is_plain_dictionary(items):
            if items and self.is_crowded(len(items)):
                self.resize(2 * (len(self) + len(items)))
        if not prelude.is_set(items):
            for key in items:
                self.add(key)
        elif not self.filled[0] and items.fits(len(self.slots)):
            for number, at in enumerate(list(items.places)):
                self.put(at, items.keys[number], items.hashes[number])
        else:
            for key in items.listed():
                self.add(key)

    def fits(self, size):
        """Whether an empty table of this size takes its keys slot for slot."""
        return len(self.slots) == size and self.filled[0] == len(self)

    def listed(self):
        return [self.keys[number] for number in self.numbers()]

    def copy(self):
        return set(self)

    def union(self, *others):
        made = set(self)
        for other in others:
            made.update(other)
        return made

    def intersection(self, other, /):
        # CPython copies a set that meets itself, which may give another order.
        same = prelude.identical(self.keys, other.keys) if prelude.is_set(other) else False
        if same:
            return set(self)
        made = set()
        made.follows(self)
        made.follows(other)
        if same is None:
            made.unordered = ...
        if not prelude.is_set(other):
            common = [key for key in other if key in self]
        elif len(other) > len(self):
            common = [key for key in self.listed() if key in other]
        else:
            common = [key for key in other.listed() if key in self]
        made.update(common)
        return made

    def intersection_update(self, other, /):
        common = self.intersection(other)
        self.follows(common)
        self.keys[:], self.hashes[:], self.places[:] = common.keys, common.hashes, common.places
        self.slots[:], self.filled[0] = common.slots, common.filled[0]

    def difference(self, other, /):
        made = set()
        made.follows(self)
        if (prelude.is_set(other) or is_plain_dictionary(other)) and len(self) >> 2 <= len(other):
            made.update([key for key in self.listed() if key not in other])
        else:
            made.update(self)
            made.difference_update(other)
        return made

    def difference_update(self, other, /):
        for key in list(other.members()) if prelude.is_set(other) else other:
            self.discard(key)
        if self.filled[0] - len(self) > (len(self.slots) - 1) // 4:
            self.grow()

    def symmetric_difference(self, other, /):
        made = set(other)
        made.symmetric_difference_update(self)
        return made

    def symmetric_difference_update(self, other, /):
        self.follows(other)
        for key in (other if prelude.is_set(other) else set(other)).listed():
            if key in self:
                self.discard(key)
            else:
                self.add(key)

    def issubset(self, other, /):
        other = other if prelude.is_set(other) else set(other)
        return all(key in other for key in self.keys)

    def issuperset(self, other, /):
        return all(key in self for key in (other.keys if prelude.is_set(other) else other))

    def isdisjoint(self, other, /):
        return not any(key in self for key in (other.keys if prelude.is_set(other) else other))

    def __eq__(self, other):
        return len(self) == len(other) and self.issubset(other)

    def __ne__(self, other):
        return not self == other

    def __lt__(self, other):
        return len(self) < len(other) and self.issubset(other)

    def __gt__(self, other):
        return other < self

    def as_result(self):
        return prelude.result(set, self.keys)
