"""Small parts of the standard library: `math`, `operator`, `functools` and `copy`."""

import collections
import math

import numpy as np
import prelude


def math__modf(x, /):
    fraction, whole = np.modf(float(x))
    return float(fraction), float(whole)


def math__prod(items, /, *, start=1):
    for item in items:
        start = start * item
    return start


def math__fsum(items, /):
    # The exact sum is kept as floats whose bits do not overlap, smallest first.
    parts, special, infinite = [], 0.0, 0.0
    for item in items:
        item = float(item)
        if math.isfinite(item):
            add_exactly(parts, item)
        else:
            special += item
            infinite += item if math.isinf(item) else 0.0
            parts.clear()
    if math.isnan(infinite):
        raise ValueError("-inf + inf in fsum")
    return rounded_sum(parts) if special == 0 else special


def sum_and_error(first, second):
    total = first + second
    error = second - (total - first) if abs(first) >= abs(second) else first - (total - second)
    return total, error


def add_exactly(parts, total):
    kept = 0
    for at in range(len(parts)):
        total, parts[kept] = sum_and_error(total, parts[at])
        kept += parts[kept] != 0
    if not math.isfinite(total):
        raise OverflowError("intermediate overflow in fsum")
    while len(parts) > kept:
        parts.pop()
    parts.append(total)


def rounded_sum(parts):
    total = error = 0.0
    while parts and error == 0:
        total, error = sum_and_error(total, parts.pop())
    # What looked like a tie is none if the parts that are left lean the same way as the error.
    if parts and (parts[-1] < 0) == (error < 0) and (total + 2 * error) - total == 2 * error:
        return total + 2 * error
    return total


def math__hypot__starred(items):
    length = 0.0
    for item in items:
        length = math.hypot(length, item)
    return length


def operator__itemgetter(index, /):
    return lambda item: item[index]


def operator__add(a, b, /):
    return a + b


def operator__sub(a, b, /):
    return a - b


def operator__mul(a, b, /):
    return a * b


def operator__truediv(a, b, /):
    return a / b


def operator__floordiv(a, b, /):
    return a // b


def operator__mod(a, b, /):
    return a % b


def operator__and_(a, b, /):
    return a & b


def operator__or_(a, b, /):
    return a | b


def operator__xor(a, b, /):
    return a ^ b


def operator__lt(a, b, /):
    return a < b


def operator__le(a, b, /):
    return a <= b


def operator__eq(a, b, /):
    return a == b


def operator__ne(a, b, /):
    return a != b


def operator__ge(a, b, /):
    return a >= b


def operator__gt(a, b, /):
    return a > b


def functools__reduce(function, items, initial=...):
    for item in items:
        initial = item if initial is ... else function(initial, item)
    if initial is ...:
        raise TypeError("reduce() of empty iterable with no initial value")
    return initial


def functools__partial(function, /, *first, **named):
    return lambda *rest, **more: function(*first, *rest, **{**named, **more})


def copy__copy(x):
    if prelude.class_of(x) is object:
        prelude.refuse("`copy` does not take an object", "call its class")
    return x.copy() if isinstance(x, (np.ndarray, list, dict, set, collections.deque)) else x


def copy__deepcopy(x):
    if prelude.repeats_a_part(x):
        prelude.refuse("this may hold one object in several places", "copy each part yourself")
    return deep_copy(x)


def deep_copy(x):
    if isinstance(x, list):
        return [deep_copy(item) for item in x]
    if isinstance(x, np.ndarray):
        return x.copy()
    if not isinstance(x, (int, float, complex, np.generic)) and x is not None:
        prelude.refuse("`deepcopy` takes numbers, arrays and lists", "copy each part yourself")
    return x
