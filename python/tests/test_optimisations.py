"""Kernels that reach particular passes, against CPython."""

import numpy as np
import pytest
from conftest import check

import looplift

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("trips", [0, 1, 64, 150])
def test_products_are_batched_on_either_side(trips):
    def kernel(xs, w, v):
        h = np.zeros(6)
        for x in xs:
            h = np.tanh(x @ w + v @ x + h)
        return h

    check(kernel, RNG.random((trips, 7)), RNG.random((7, 6)), RNG.random((6, 7)))


def test_a_batched_row_may_come_from_a_batched_product():
    def kernel(xs, w, m):
        h = np.zeros(m.shape[1])
        for t in range(len(xs)):
            y = w @ xs[t]
            for j in range(len(y)):
                h = h * 0.5 + y[j, None] @ m
        return h

    check(kernel, RNG.random((9, 7)), RNG.random((6, 7)), RNG.random((1, 8)))


def test_threads_count_and_report_the_first_failure():
    def kernel(x, ids):
        count = 0
        for i in range(len(ids)):
            count += np.int64(x[ids[i]] > 0.5)
        return count

    x, ids = RNG.random(100), RNG.integers(0, 100, 400_000)
    assert looplift.jit(kernel)(x, ids) == np.sum(x[ids] > 0.5)
    ids[[250_000, 390_000]] = 111, 222
    with pytest.raises(IndexError, match="111"):
        looplift.jit(kernel)(x, ids)


def test_a_filter_streams_into_an_append_of_its_own_index():
    def kernel(x):
        out = []
        for value in x[x > 0]:
            out.append(np.arange(value & 1))
        return np.concatenate(out)

    check(kernel, np.arange(-5, 30))


def test_no_room_is_made_for_trips_that_an_error_cuts_short():
    def kernel(x):
        out = []
        for i in range(10**12):
            out.append(x[i])
        return np.array(out)

    assert isinstance(check(kernel, np.ones(10)), IndexError)


def copied_once(a, k):
    old = a.copy()
    a[0] = -1
    return a[k] + old[k]


def copied_for_a_loop(a, k):
    old, other = list(a), a.copy()
    for i in range(k):
        other[0] += 1
        a[i] = old[i - 1] + other[0]


def copied_on_each_trip(a, k):
    for i in range(k):
        old = a[1:].copy()
        if i % 2:
            a[1] += 1
        a[i] += old[0]


@pytest.mark.parametrize("function", [copied_once, copied_for_a_loop, copied_on_each_trip])
@pytest.mark.parametrize("k", [5, 50])
def test_writes_to_a_copied_argument_outlast_a_failure(function, k):
    check(function, np.arange(8.0), k)
