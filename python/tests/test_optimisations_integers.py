"""Division and `while` loops on integers, in scalars and in lanes, against CPython."""

import itertools

import numpy as np
import pytest
from conftest import check

import looplift

RNG = np.random.default_rng(0)
DTYPES = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


@pytest.mark.parametrize("dtype", DTYPES)
def test_division_of_every_pair_of_extremes(dtype):
    def in_lanes(a, b):
        return a // b, a % b, a // 7, a % 100

    def in_order(a, b):
        out, last = np.empty((len(a), 2), a.dtype), a[0]
        for i in range(len(a)):
            out[i, 0], out[i, 1] = a[i] % b[i], a[i] // b[i]
            last = last // 3 + out[i, 1]
        return out, last

    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    near = [end + step for end in (low, 0, 49, high // 2, high) for step in range(-3, 4)]
    items = [item for item in near if low <= item <= high]
    a, b = np.array(list(itertools.product(items, items)), dtype).T.copy()
    noise = RNG.integers(low, high, (2, 500), dtype, endpoint=True)
    for function in (in_lanes, in_order):
        check(function, a, b)
        check(function, noise[0], noise[1] >> dtype(5))


def inverses(numbers, modulus):
    out = np.zeros(len(numbers), np.int32)
    for i, number in enumerate(numbers):
        a, b, x, y = modulus, number, np.int32(0), np.int32(1)
        while b != 0:
            a, b, x, y = b, a % b, y, x - a // b * y
        if a == 1:
            out[i] = x % modulus
    return out


def digit_rounds(numbers, stop):
    """The inner loop would never end on what an ended lane holds."""
    rounds = np.zeros(len(numbers), np.int32)
    for i, n in enumerate(numbers):
        if n % 5 == 0:
            continue
        while n > stop:
            total = np.int32(-stop)
            while n != 0:
                total, n = total + n % 10, n // 10
            n = total
            rounds[i] += 1
    return rounds


def halvings(numbers, limit):
    counts = np.zeros(len(numbers), np.int32)
    for i, n in enumerate(numbers):
        for _ in range(50):
            if n < 100:
                break
            while n > 10_000 and n < limit:
                n -= 999
            n = n // 2 - n // 7
            counts[i] += 1
    return counts


@pytest.mark.parametrize("count", [0, 3, 16, 203])
@pytest.mark.parametrize(
    "function, extra", [(inverses, 100_003), (digit_rounds, 9), (halvings, 77_777)]
)
def test_while_loops_on_short_integers_run_in_lanes(function, extra, count):
    numbers = RNG.integers(-50, 10**6, count, np.int32)
    if count > 100:
        assert (
            "lanes" in looplift.jit(function).explain(numbers, np.int32(extra)).split("loop for")[1]
        )
    check(function, numbers, np.int32(extra))


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_an_endless_lane_does_not_hide_an_earlier_failure(dtype):
    def kernel(numbers):
        out = np.empty_like(numbers)
        for i, n in enumerate(numbers):
            while n < 0 or n > 9:
                n = n - 1 if n > 0 else n
            assert n != 5
            out[i] = n
        return out

    assert isinstance(check(kernel, np.array([20, 5, -1] * 20, dtype)), AssertionError)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32])
@pytest.mark.parametrize("wanted", [3, -1, 259, 65_535, 2**32 + 3])
def test_narrow_items_equal_only_what_they_can_hold(dtype, wanted):
    def kernel(items, wanted):
        count = 0
        for item in items:
            count += int(item) == wanted
        return count, items.astype(np.int64) != wanted

    check(kernel, np.arange(-20, 20).astype(dtype), wanted)


def test_signed_and_unsigned_quotients_of_the_same_bits():
    check(lambda a, b: (a // b, np.uint64(a) // np.uint64(b)), np.int64(-77), np.int64(5))
