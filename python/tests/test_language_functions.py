"""Calls, closures and free names, against CPython; and what refusals say."""

import collections
import functools
import heapq
import math as maths
import operator
from math import sqrt

import numpy as np
import pytest
from conftest import check, refusal

import looplift

X = np.array([3.0, 1.0, 4.0, 1.5, 5.0, 9.0])
WEIGHTS = np.array([1.0, 2.0, 1.0])
STEPS = [(0, 1), (1, 0)]
Point = collections.namedtuple("Point", "x y")


def scaled(x, /, factor=2.0, *more, offset=None, **named):
    x = x * factor + sum(more) + named.get("extra", 0)
    return x if offset is None else x + offset


@looplift.jit
def jitted(x):
    return x + 1


def test_every_way_to_pass_arguments():
    def kernel(x: np.ndarray, factor: float = 3.0) -> tuple:
        options: dict = {"offset": x, "extra": 5}
        return scaled(x), scaled(x, factor, 1, 2), scaled(*(x, 1), **options), jitted(x=x)

    check(kernel, X)
    check(kernel, X, factor=1)


@pytest.mark.parametrize(
    "kernel",
    [
        lambda x: scaled(),
        lambda x: scaled(x, 1, factor=2),
        lambda x: jitted(x, x),
        lambda x: jitted(y=x),
        lambda x: x(),
    ],
)
def test_calls_that_do_not_fit_raise(kernel):
    assert isinstance(check(kernel, X), TypeError)


def test_helpers_write_their_arguments_and_return_early():
    def bump(view, limit):
        for i in range(len(view)):
            if view[i] > limit:
                return i
            view[i] += 1

    def kernel(x):
        return [bump(x[i:], 4.0) for i in range(len(x))], bump(x, 99.0)

    check(kernel, X)


def test_closures_see_variables_as_they_are_now():
    def kernel(x):
        total = scale = 0.0

        def add(value, start=scale):
            nonlocal total
            total += value * scale + start

        def adder(k):
            return lambda value: value + k

        for scale in x:  # noqa: B007
            add(2.0)
        return total, adder(total)(1), functools.partial(scaled, offset=1)(x)

    check(kernel, X)


@pytest.mark.parametrize("smooth", [False, True])
def test_a_function_chosen_at_run_time(smooth):
    def kernel(x, smooth):
        activate = np.tanh if smooth else jitted
        mode = "soft" if smooth else "hard"
        return activate(x), mode == "soft"

    check(kernel, X, smooth)


def test_lambdas_in_a_comprehension_bind_late():
    def kernel(x):
        return [scale(x) for scale in [lambda v: v * k for k in (1, 2)]]  # noqa: B023

    check(kernel, X)


def test_library_functions_that_take_functions():
    def kernel(m):
        return (
            np.fromfunction(lambda i, j: i * j, m.shape),
            np.apply_along_axis(np.sort, 0, m),
            np.apply_along_axis(lambda row: row.sum(), 1, m),
            np.fromiter((v for v in m[0]), np.float32),
            functools.reduce(lambda a, b: a * b, m) + maths.prod(m.shape),
            heapq.nlargest(2, enumerate(m[1]), key=operator.itemgetter(1)),
            heapq.nsmallest(2, m[0]),
        )

    check(kernel, X.reshape(2, 3))


def test_free_names():
    def kernel(x):
        import math
        from math import pi as half_turn

        moves = sum(a - 2 * b for a, b in STEPS)
        return sqrt(maths.e) + math.cos(half_turn), np.convolve(x, WEIGHTS), moves

    check(kernel, X)


def test_named_tuples():
    def kernel(x):
        points = [Point(v, y=-v) for v in x]
        a, b = points[1]
        return points[0].y, a + b, points[-1]

    check(kernel, X)


@pytest.mark.parametrize("value", [1, 2.0, np.float32(1), X, (1, 2), None])
def test_isinstance(value):
    def kernel(value):
        classes = int, float, np.floating, np.ndarray, (tuple, list)
        return [isinstance(value, each) for each in classes]

    check(kernel, value)


def test_recursion_is_refused():
    def kernel(n):
        return 1 if n < 2 else n * kernel(n - 1)

    assert "recursion" in refusal(kernel, 5)


def test_globals_are_not_changed():
    def assigned():
        global WEIGHTS
        WEIGHTS = 1

    def appended():
        STEPS.append((1, 1))

    assert "cannot assign the global" in refusal(assigned)
    assert "can only read" in refusal(appended)


def test_a_refusal_lists_every_blocker_once():
    def kernel(x):
        y = np.linalg.eig(x)
        for value in y:
            print(value)
        with open(x):
            z = y + undefined  # noqa: F821
        return z

    message = refusal(kernel, X)
    assert message.count("error:") == message.count("help:") == 4
    assert message.count("test_language_functions.py") == 4
    for blocker in ("numpy.linalg.eig", "`print`", "`with`", "`undefined` is not defined"):
        assert blocker in message


def test_dead_code_is_not_refused():
    def kernel(x, log=None):
        if log is not None:
            print(x)
        return x.ndim == 1 or np.linalg.eig(x)

    check(kernel, X)


def test_a_starred_array_is_as_long_as_the_function_needs():
    def weighted(first, x, y, last):
        return first * x + last * y

    def kernel(point):
        return weighted(2, *point, 3), np.hypot(*point)

    for count in (1, 2, 3):
        check(kernel, np.arange(1.0, count + 1))
