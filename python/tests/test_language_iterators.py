"""Generator functions, iterators that are chosen at run time, and `itertools`, against CPython."""

import bisect
import itertools
import statistics

import numpy as np
import pytest
from conftest import check, refusal

X = np.array([3.0, 1.0, 4.0, 1.5, 5.0, 9.0])
M = np.arange(12.0).reshape(3, 4)


def fibonacci():
    a, b = 0, 1
    while True:
        yield a
        a, b = b, a + b


def neighbours(i, j, shape):
    if i > 0:
        yield i - 1, j
    if j + 1 < shape[1]:
        yield i, j + 1


def windows(x, width):
    for start in range(len(x)):
        if start + width > len(x):
            return
        yield x[start : start + width]


@pytest.mark.parametrize("limit", [0, 7, 100])
def test_a_consumer_leaves_an_endless_generator(limit):
    def kernel(limit):
        total = 0
        for number in fibonacci():
            if number > limit:
                break
            if number % 2:
                continue
            for inner in fibonacci():
                if inner > number:
                    break
                if inner == 21:
                    return -total
                total += inner
        return total

    check(kernel, limit)


def test_a_generator_runs_in_step_with_its_consumer():
    def kernel(x, m):
        log = []

        def noisy(items):
            log.append(-1.0)
            yield from items
            log.append(-2.0)

        unstarted = noisy(x)
        log.append(0.0)
        for window in windows(x, 3):
            window[1:] += window[0]
        for value in unstarted:
            log.append(value)
        else:
            log.append(-3.0)
        for value in noisy(noisy(v for row in m for v in row)):
            if value > 5:
                break
        else:
            log.append(-4.0)
        return log, sum(m[at] for i, j in np.ndindex(m.shape) for at in neighbours(i, j, m.shape))

    check(kernel, X, M)


@pytest.mark.parametrize("stop", [1, 9])
def test_a_generator_raises_only_when_it_gets_there(stop):
    def kernel(x, stop):
        def items():
            for at in itertools.count():
                yield x[at]
                x[at] = 0

        return [a * b for a, b in zip(range(stop), items())]

    check(kernel, X, stop)


def test_stop_iteration_does_not_leave_a_generator():
    def kernel(x):
        def large():
            yield next(v for v in x if v > 100)

        return list(large())

    assert isinstance(check(kernel, X), RuntimeError)


def test_what_generators_cannot_do():
    def tree(n):
        yield n
        yield from tree(n - 1)

    def echo():
        sent = yield 1
        return sent

    assert "recursion" in refusal(lambda n: list(tree(n)), 3)
    assert "`yield` has no value" in refusal(lambda: list(echo()))
    assert "cannot return" in refusal(fibonacci)
    assert "one generator" in refusal(lambda: list(zip(fibonacci(), fibonacci())))


@pytest.mark.parametrize("forward", [True, False])
def test_iterators_and_functions_made_in_a_branch(forward):
    def scaled(factor):
        return lambda v: v * factor

    def kernel(x, forward):
        total, items = 0.0, x if forward else list(x * 2)
        for at in range(len(x)) if forward else reversed(range(len(x))):
            total = 2 * total + x[at]
        if forward:
            function, steps = scaled(x[0]), (v + total for v in x * 3)
        else:
            function, steps = scaled(-1.0), map(scaled(total), x[::2])
        total += 1
        return [a * b for a, b in zip(items, reversed(items))], [function(v) for v in steps]

    check(kernel, X, forward)


@pytest.mark.parametrize("least", [2.0, 10.0])
def test_zip_of_starred_rows(least):
    def kernel(x, m, least):
        rows = [list(row[: 2 + k]) for k, row in enumerate(m) if row[-1] > least]
        columns = list(zip(*rows))
        places, values = zip(*[(k, v) for k, v in enumerate(x) if v > least])
        return columns, places, np.array(values), max(*x), list(itertools.chain(*rows))

    check(kernel, X, M, least)


@pytest.mark.parametrize(("n", "r"), [(4, 2), (3, 3), (2, 3), (3, 0), (0, 0), (2, -1)])
def test_combinatorics_of_any_length(n, r):
    def kernel(n, r):
        return (
            list(itertools.combinations(range(n), r)),
            list(itertools.combinations_with_replacement(range(n), r)),
            list(itertools.permutations(range(n), r)),
            list(itertools.permutations(range(n))),
            list(itertools.product(range(n), (5, 6), repeat=r)),
            list(itertools.product(*[range(k + 1) for k in range(n)])),
        )

    check(kernel, n, r)


@pytest.mark.parametrize("n", [0, 2, 6])
def test_lazy_tools(n):
    def kernel(x, n):
        return (
            list(itertools.islice(fibonacci(), n)),
            list(itertools.islice(x, 1, n, 2)),
            list(itertools.islice(x, n, None)),
            list(itertools.takewhile(lambda v: v < n, fibonacci())),
            list(itertools.dropwhile(lambda v: v < n, x)),
            list(itertools.islice(itertools.pairwise(fibonacci()), n)),
            list(itertools.accumulate(x[:n], initial=1.0)),
            list(zip(x, itertools.cycle(range(n)))),
            list(zip(itertools.repeat(n), x)),
            list(itertools.zip_longest(x[:3], x[:n])),
            list(itertools.compress(x, x > n)),
            [(key, sum(group)) for key, group in itertools.groupby(x, lambda v: v > n)],
            list(itertools.starmap(max, zip(x, x[::-1]))),
        )

    check(kernel, X, n)


def test_an_argument_that_is_not_supported_is_no_type_error():
    assert "`key`" in refusal(lambda x: bisect.bisect_left(x, 1.0, key=abs), X)


@pytest.mark.parametrize(
    "name", ["fmean", "mean", "median", "pstdev", "pvariance", "stdev", "variance"]
)
def test_statistics(name):
    function = getattr(statistics, name)
    for items in [], [2.0], [3.0, -1.0, 0.5, 8.0]:
        check(lambda x: function(item for item in x), np.array(items))
