"""Control flow and carried variables, against CPython."""

import itertools

import numpy as np
import pytest
from conftest import check, refusal

import looplift

X = np.array([3.0, 1.0, 4.0, 1.5, 5.0, 9.0])
M = np.arange(12.0).reshape(3, 4)


def test_iteration_is_along_axis_0_and_items_are_views():
    def kernel(m):
        for row in m:
            row -= row[0]
        return row

    check(kernel, M)
    check(kernel, np.asfortranarray(M))
    assert np.shares_memory(looplift.jit(kernel)(m := M.copy()), m)


def test_length_is_read_once():
    def kernel(x):
        total = 0.0
        for value in x:
            x = x[1:]
            total += value
        return total, x

    check(kernel, X)


def test_items_are_read_as_the_loop_reaches_them():
    def kernel(x):
        for i, value in enumerate(x):
            x[(i + 1) % len(x)] += value

    check(kernel, X)


@pytest.mark.parametrize("value", [np.array(2.0), np.float64(2.0), 2, None])
def test_what_has_no_items_raises(value):
    def kernel(x):
        for _ in x:
            pass

    assert isinstance(check(kernel, value), TypeError)


@pytest.mark.parametrize(
    "bounds", [(0, 5, 1), (5, 0, -1), (2, 11, 3), (11, 2, -4), (3, 3, 1), (4, 1, 2), (0, 5, 0)]
)
def test_ranges(bounds):
    def kernel(start, stop, step):
        numbers = range(start, stop, step)
        return list(numbers), list(reversed(numbers)), len(numbers), 5 in numbers, [*range(3)]

    check(kernel, *bounds)


def test_enumerate_zip_reversed_and_ndindex():
    def kernel(x, m):
        out = []
        for k, (a, row) in enumerate(zip(reversed(x), m), start=2):
            out.append(k * a + row[1])
        for i, j in np.ndindex(m.shape):
            out.append(m[i, j] * i)
        for (i, j), value in np.ndenumerate(m.T):
            if value > 8:
                break
            out.append(value + j - i)
        for k, value in enumerate(v for v in x if v > 2):
            out.append(k * value)
        return out

    check(kernel, X, M)


def test_strict_zip():
    def kernel(a, b):
        return sum(p * q for p, q in zip(a, b, strict=True))

    check(kernel, X, X)
    assert isinstance(check(kernel, X, X[1:]), ValueError)


def test_tuples_of_mixed_items_are_unrolled():
    def kernel(x, m, stop):
        total = 0.0
        for item in (x, m, 2, x[::2]):
            if total > stop:
                break
            total += np.sum(item)
        else:
            total = -total
        return total

    check(kernel, X, M, 30.0)
    check(kernel, X, M, 1e9)


def test_a_short_loop_can_choose_axes():
    def kernel(m):
        for axis in range(m.ndim):
            m = m - m.mean(axis=axis, keepdims=True)
        return m, tuple(2 * k for k in range(3))

    check(kernel, M**2, atol=1e-12)


@pytest.mark.parametrize("x", [X, X[:0]])
def test_targets_and_new_names_keep_their_last_value(x):
    def earlier(x):
        last = doubled = -1.0
        for last in x:
            doubled = 2 * last
        return last, doubled

    def unbound(x):
        for value in x:
            pair = np.array([value, -value])
        return pair

    def unbound_target(x):
        for value in x:  # noqa: B007
            pass
        return value

    for kernel in (earlier, unbound, unbound_target):
        check(kernel, x)


def test_a_name_set_on_an_earlier_trip():
    def kernel(x, first):
        total = 0.0
        for i in range(len(x)):
            if i >= first:
                total += previous  # noqa: F821
            previous = x[i]  # noqa: F841
        return total

    check(kernel, X, 1)
    assert isinstance(check(kernel, X, 0), UnboundLocalError)


def test_del_unbinds():
    def kernel(x, drop):
        if drop:
            del x
        return x

    check(kernel, 1.0, False)
    assert isinstance(check(kernel, 1.0, True), UnboundLocalError)


@pytest.mark.parametrize("wanted", [0.0, 2.0, 6.0, 7.0, 11.0, 99.0])
def test_every_exit_at_every_depth(wanted):
    def kernel(m, wanted):
        steps = 0
        for i in range(len(m)):
            j = -1
            while j < m.shape[1] - 1:
                j += 1
                if j == 1:
                    continue
                if m[i, j] == wanted:
                    if i == 1:
                        return steps, i
                    break
                steps += 1
            else:
                steps += 100
                continue
            steps += 1000
            if j == 0:
                break
        else:
            steps = -steps
        return steps, -1

    check(kernel, M, wanted)


def test_an_endless_loop_ends_by_return_or_break():
    def by_return(n):
        while True:
            n += 3
            if n % 7 == 0:
                return n

    def by_break(n):
        while True:
            half = n // 2
            if half < 3:
                break
            n = half
        return half

    check(by_return, 5)
    check(by_break, 100)


def test_only_a_loop_that_can_exit_early_has_a_condition():
    def plain(x):
        total = 0.0
        for value in x:
            if value < 0:
                continue
            total += value
        return total

    def early(x):
        total = 0.0
        for value in x:
            if value < 0:
                break
            total += value
        return total

    assert "yield true" in looplift.jit(plain).dump(X, stage="graph")
    assert "yield true" not in looplift.jit(early).dump(X, stage="graph")


def test_extents_may_change():
    def kernel(m):
        state = np.zeros((0, 4))
        for row in m:
            state = np.vstack((state, row))[-2:]
        return state

    check(kernel, M)


def test_a_change_of_rank_is_refused():
    def kernel(x):
        for _ in range(len(x)):
            x = x[None]
        return x

    def from_scalar(m):
        total = 0.0
        for row in m:
            total = total + row
        return total

    assert "changes its rank in a loop" in refusal(kernel, X)
    assert "from 0 to 1" in refusal(from_scalar, M)


def test_a_temporary_may_change_type_freely():
    def kernel(m):
        t, total = 0, 0.0
        for row in m:
            t = row * 2
            t = t.sum()
            total += t
            t = (row, row)
        return total

    check(kernel, M)


@pytest.mark.parametrize("n", [0, 1, 3])
def test_an_array_may_change_dtype(n):
    def kernel(x, n):
        for _ in range(n):
            x = x / 2
        return x

    check(kernel, np.arange(4), n)


def test_scalars_take_their_promoted_type():
    def kernel(x):
        total = 0
        for value in x:
            total += value
        return total

    check(kernel, X.astype(np.float32))
    check(kernel, X.astype(np.int8))
    assert type(looplift.jit(kernel)(X[:0].astype(np.float32))) is np.float32


@pytest.mark.parametrize("count", [0, 3])
def test_a_sentinel_outside_the_promoted_type(count):
    def kernel(x):
        best = -1
        for value in x:
            if value > best:
                best = value
        return best

    check(kernel, np.array([3, 200, 7], np.uint8)[:count])


@pytest.mark.parametrize("x", [np.array([4, 2, 3]), X.astype(np.float32), np.zeros(0, int)])
def test_infinity_does_not_make_integers_floats(x):
    def kernel(x):
        least, most = float("inf"), -np.inf
        for value in x:
            least = min(least, value)
            if value > most:
                most = value
        return least, most

    check(kernel, x)


@pytest.mark.parametrize("x", [X, X[:1], X[:0]])
def test_none_until_set(x):
    def kernel(x):
        best = previous = None
        for i in range(len(x)):
            if best is None or x[i] > best[0]:
                best = (x[i], i)
            if previous is not None:
                x[i] += previous.sum()
            previous = x[: i + 1].copy()
        return best, previous

    def misused(x):
        best = None
        for value in x:
            best = value
        return best + 1

    check(kernel, x)
    check(misused, x)


@pytest.mark.parametrize("k", range(5))
def test_returns_of_different_types(k):
    def kernel(x, k):
        if k == 0:
            return None
        elif k == 1:
            return x[1:], 2
        if k == 2:
            return "two"
        if k == 3:
            return x * 2

    check(kernel, X, k)


@pytest.mark.parametrize("i", [-7, 0, 2, 6])
def test_short_circuits_skip_what_would_raise(i):
    def kernel(x, i):
        guarded = 0 <= i < len(x) and x[i] > 3
        picked = x[i] if -len(x) <= i < len(x) else -1.0
        return guarded, picked, i or 5, i and 10 // i, not x.size, 0 < i < 12 // i

    check(kernel, X, i)


def test_an_array_has_no_truth():
    def kernel(x):
        return 1 if x > 2 else 0

    check(kernel, X[:1])
    assert isinstance(check(kernel, X), ValueError)


def test_assignment_expressions():
    def kernel(x):
        i = 0
        while (value := x[i]) < 5:
            i += 1
        kept = [last for item in x if (last := item * 2) > 5]
        return value, kept, last

    check(kernel, X)


def test_comprehensions_and_generators():
    def kernel(x, n):
        i = "untouched"
        pairs = [(i, j) for i in range(n) if i != 1 for j in range(i) if (i + j) % 2]
        return (
            i,
            pairs,
            any(v > 4 for v in x),
            all(1 // int(v - 1.5) >= 0 for v in x[:1]),
            max(range(len(x)), key=lambda k: -x[k]),
            min((v for v in x if v > 100), default=-1.0),
            next(k for k, v in enumerate(x) if v > 3),
            sum(map(abs, filter(lambda v: v > 2, x))),
        )

    check(kernel, X, 5)


def test_a_generator_stops_with_its_consumer():
    def kernel(x):
        return any(x[i] > 3 for i in range(100)), max(v for v in x if v > 99)

    assert isinstance(check(kernel, X), ValueError)


def test_itertools():
    def kernel(x):
        pairs = [a * b for a, b in itertools.combinations(x, 2)]
        cells = [i - j for i, j in itertools.product(range(3), repeat=2)]
        steps = [b - a for a, b in itertools.pairwise(x)]
        for k in itertools.count(2, 3):
            if k > x.sum():
                break
        orders = list(itertools.permutations(x[:3], 2))
        return pairs, cells, steps, k, orders, list(itertools.accumulate(itertools.chain(x, x)))

    check(kernel, X)


def test_an_iterator_is_used_once():
    def kernel(x):
        items = (v for v in x)
        return sum(items) + sum(items)

    assert "used already" in refusal(kernel, X)


class DivergedError(Exception):
    pass


def test_raise_and_assert_keep_earlier_writes():
    def kernel(x, limit):
        assert limit > 0, "the limit must be positive"
        for i in range(len(x)):
            x[i] += 1
            if x[i] > limit:
                x[0] = -1
                raise DivergedError(f"item {i} of {x.shape} is too large")
        if limit > 100:
            raise NotImplementedError

    for limit in (-1.0, 5.5, 50.0, 500.0):
        check(kernel, X, limit)
    with pytest.raises(DivergedError, match=r"item 4 of \(6,\) is too large.*control.py, line \d+"):
        looplift.jit(kernel)(X.copy(), 5.5)


def test_a_kernel_that_always_raises():
    def kernel(x):
        x[0] = 0.0
        raise KeyError("always")

    assert isinstance(check(kernel, X), KeyError)


def test_errstate_changes_nothing():
    def kernel(x):
        with np.errstate(divide="ignore"):
            return 1 / (x - 1)

    check(kernel, X)


def test_a_deep_nest_whose_plans_take_several_trips_to_find():
    def nest(x, n):
        early = middle = late = 0
        for _ in range(n):
            for _ in range(n):
                for _ in range(n):
                    for _ in range(n):
                        for item in x:
                            late += item
                early, middle = middle, late
        return early, late

    check(nest, np.arange(3.0), 2)
