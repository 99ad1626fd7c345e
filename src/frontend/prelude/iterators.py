"""The `itertools` module. Tuples whose length is a constant are made without a list."""

import itertools

import numpy as np
import prelude


def itertools__chain(*iterables):
    return (item for items in iterables for item in items)


def itertools__chain__from_iterable(iterables, /):
    return (item for items in iterables for item in items)


def itertools__chain__starred(iterables):
    return itertools.chain.from_iterable(iterables)


def itertools__accumulate(iterable, func=None, *, initial=None):
    total = ... if initial is None else initial
    if initial is not None:
        yield initial
    for item in iterable:
        if total is ...:
            total = item
        else:
            total = total + item if func is None else func(total, item)
        yield total


def itertools__pairwise(items, /):
    last = ()
    for item in items:
        if last:
            yield last[0], item
        last = (item,)


def itertools__count(start=0, step=1):
    if not isinstance(start + step, int):
        prelude.refuse("`count` takes only Python integers", "compute the number from a counter")
    return (start + at * step for at in range(0x7FFF_FFFF_FFFF_FFFF))


def itertools__repeat(object, times=0x7FFF_FFFF_FFFF_FFFF):
    return (object for _ in range(times))


def itertools__cycle(items, /):
    items = list(items)
    while items:
        yield from items


def itertools__islice(items, first, stop=..., step=None, /):
    if stop is ...:
        first, stop = 0, first
    start, step = first or 0, 1 if step is None else step
    if start < 0 or step < 1 or (stop is not None and stop < 0):
        raise ValueError("islice() takes no negative bound, and a positive step")
    return sliced(items, start, None if stop is None else max(start, stop), step)


def sliced(items, start, stop, step):
    if stop != 0:
        for at, item in enumerate(items):
            if at >= start and (at - start) % step == 0:
                yield item
            if at + 1 == stop:
                return


def itertools__takewhile(predicate, items, /):
    for item in items:
        if not predicate(item):
            return
        yield item


def itertools__dropwhile(predicate, items, /):
    dropping = True
    for item in items:
        dropping = dropping and bool(predicate(item))
        if not dropping:
            yield item


def itertools__groupby(iterable, key=None):
    group, keys = [], []
    for item in iterable:
        own = item if key is None else key(item)
        if keys and own != keys[0]:
            yield keys.pop(), prelude.iterator(group)
            group = []
        if not keys:
            keys.append(own)
        group.append(item)
    if keys:
        yield keys[0], prelude.iterator(group)


def itertools__compress(data, selectors):
    return (item for item, wanted in zip(data, selectors) if wanted)


def itertools__starmap(function, items, /):
    return (function(*item) for item in items)


def itertools__zip_longest(first, second, /, *, fillvalue=None):
    first, second = list(first), list(second)
    for at in range(max(len(first), len(second))):
        yield (
            first[at] if at < len(first) else fillvalue,
            second[at] if at < len(second) else fillvalue,
        )


def itertools__combinations(iterable, r):
    return selections(list(iterable), r, 1)


def itertools__combinations_with_replacement(iterable, r):
    return selections(list(iterable), r, 0)


def selections(items, count, gap):
    """Tuples of `count` items whose positions rise by at least `gap`."""
    if count < 0:
        raise ValueError("r must be non-negative")
    if prelude.is_constant(count):
        return nested_selections(items, 0, count, gap)
    return counted_selections(items, count, gap)


def nested_selections(items, start, count, gap):
    if count == 0:
        return prelude.iterator(((),))
    return (
        (items[at], *rest)
        for at in range(start, len(items))
        for rest in nested_selections(items, at + gap, count - 1, gap)
    )


def counted_selections(items, count, gap):
    picks = [k * gap for k in range(count)]
    while not picks or picks[-1] < len(items):
        yield tuple([items[at] for at in picks])
        k = count - 1
        while k >= 0 and picks[k] + (count - 1 - k) * gap == len(items) - 1:
            k -= 1
        if k < 0:
            return
        picks[k] += 1
        for later in range(k + 1, count):
            picks[later] = picks[later - 1] + gap


def itertools__permutations(iterable, r=None):
    items = list(iterable)
    count = len(items) if r is None else r
    if count < 0:
        raise ValueError("r must be non-negative")
    if prelude.is_constant(count) and count <= 4:
        picks = itertools.product(range(len(items)), repeat=count)
        return (picked(items, pick) for pick in picks if differ(pick))
    return arrangements(items, count)


def picked(items, positions):
    return (items[positions[0]], *picked(items, positions[1:])) if positions else ()


def differ(numbers):
    return not numbers or (numbers[0] not in numbers[1:] and differ(numbers[1:]))


def arrangements(items, count):
    order = np.arange(len(items))
    while count <= len(items):
        yield tuple([items[at] for at in order[:count]])
        # With the unused positions falling, the next order of all of them changes a used one.
        order[count:] = order[count:][::-1]
        k = len(order) - 2
        while k >= 0 and order[k] > order[k + 1]:
            k -= 1
        if k < 0:
            return
        larger = len(order) - 1
        while order[larger] < order[k]:
            larger -= 1
        order[k], order[larger] = order[larger], order[k]
        order[k + 1 :] = order[k + 1 :][::-1]


def itertools__product__starred(factors, repeat=1):
    if repeat < 0:
        raise ValueError("repeat argument cannot be negative")
    factors = [list(factor) for factor in factors]
    return odometer([list(factor) for _ in range(repeat) for factor in factors])


def odometer(factors):
    picks = [0] * len(factors)
    going = all(factors)
    while going:
        yield tuple([factor[at] for factor, at in zip(factors, picks)])
        k = len(picks) - 1
        while k >= 0 and picks[k] == len(factors[k]) - 1:
            picks[k] = 0
            k -= 1
        going = k >= 0
        if going:
            picks[k] += 1
