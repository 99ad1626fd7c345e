"""`try`: what is caught, and the state that a handler finds."""

import collections
import contextlib
import math

import numpy as np
import pytest
from conftest import check, refusal

import looplift


class SolverError(ValueError):
    pass


class DivergedError(SolverError):
    pass


def halfway(x, order):
    done, last, seen = 0, -1, []
    try:
        for last in order:
            x[0] += 1
            seen.append(1 / int(x[last]))
            done += 1
    except IndexError:
        return "index", done, last, seen
    except ArithmeticError:
        done = -done
    else:
        seen.append(0.5)
    return "end", done, last, seen


def skipping(x, order):
    total, skipped = 0.0, 0
    for at in order:
        try:
            if at == 2:
                break
            total += math.log(x[at])
        except (LookupError, ValueError):
            skipped += 1
            continue
        finally:
            x[0] += 1
        total *= 2
    return total, skipped


def checked(x, at):
    x[0] -= 1
    for step in range(3):
        if step == at:
            raise DivergedError(f"the kernel failed at {step}")
    return x[at]


def through_calls(x, order):
    out = []
    for at in order:
        try:
            try:
                out.append(sum(checked(x, at + k) for k in range(2)))
            except KeyError:
                out.append(-1)
            finally:
                out.append(7)
        except SolverError:
            out.append(-2)
    return out


def raised_again(x, order):
    count = 0
    try:
        while True:
            count += 10 // int(x[order[count % len(order)]])
            if count > 20:
                return count
    except Exception as error:
        x[0] = count
        if count % 2:
            raise error
        if count > 3:
            raise
        raise SolverError from error


def returning(x, order):
    try:
        first = x[order[0]]
        if first > 2:
            return first
        return x[order[-1]] if first else x[order[1]]
    finally:
        x[0] = len(order)


def looked_up(x, order):
    table, items, found = {at: 2 * at for at in range(len(x))}, iter(order), 0
    while True:
        try:
            found += table[next(items)]
        except KeyError:
            found -= 1
        except StopIteration:
            return found


def gathered(x, order):
    picked = x[:0]
    with contextlib.suppress(IndexError):
        picked = x[-order]
        picked = x[order - 3] // x[order]
    return picked


def always(x, order):
    try:
        x[0] = 5
        return len(order) + None
    except TypeError:
        try:
            assert len(order) > 2
        except:  # noqa: E722
            return -1
    return x[order].sum()


@pytest.mark.parametrize(
    "function",
    [halfway, skipping, through_calls, raised_again, returning, looked_up, gathered, always],
)
def test_handlers_find_what_cpython_leaves(function):
    for order in [], [1, 3], [3, 4, 1], [1, 9, 3], [3, 3, 9], [4, 2, 1], [9], [1, 4, 4, 0]:
        check(function, np.array([1, 2, 3, 4, 0]), np.array(order, int))


def test_a_wrong_guess_of_the_compiler_is_not_caught():
    def taken(x, order):
        try:
            return x[order]
        except Exception:
            return x[:1]

    for last in 5, -1, 50_000:
        check(taken, np.arange(40_000.0), np.r_[np.arange(40_000), last])


def test_errors_of_the_library():
    def solved(a, b):
        try:
            return np.linalg.solve(a, b) + b[:2]
        except np.linalg.LinAlgError:
            return b * 0
        except ValueError:
            return -b

    for a in np.eye(2), np.zeros((2, 2)), np.eye(3):
        check(solved, a, np.ones(len(a)))


def test_an_exception_that_is_raised_again_keeps_its_message_and_line():
    def logged(x, at):
        try:
            return x[0] + x[at]
        finally:
            x[0] = 0

    line = logged.__code__.co_firstlineno + 2
    with pytest.raises(IndexError, match=rf"index 7 .*{line}"):
        looplift.jit(logged)(np.ones(3), 7)


def test_a_limit_of_kernels_is_not_caught():
    def squared(n, scale=1.0):
        try:
            return n * n + int(scale * math.exp(n % 1000))
        except Exception:
            return -1

    check(squared, 3)
    check(squared, 3, math.inf)
    check(squared, 999)
    with pytest.raises(OverflowError, match="64 bits"):
        looplift.jit(squared)(2**40)


def test_what_cannot_be_caught_is_refused():
    def overriding(x):
        try:
            return x[0]
        finally:
            return 0  # noqa: B012

    def yielding(x):
        def items():
            try:
                yield x[0]
            except IndexError:
                pass

        return sum(items())

    assert "`finally`" in refusal(overriding, np.ones(1))
    assert "`yield`" in refusal(yielding, np.ones(1))


def test_a_message_that_changes_a_variable_is_refused():
    def popped(x):
        stack = list(x)
        with contextlib.suppress(ValueError):
            raise ValueError("unexpected", stack.pop())
        return stack

    assert "changes `stack`" in refusal(popped, np.ones(2))


def test_a_message_that_may_have_effects_is_refused():
    def bump(x):
        x[0] += 1

    def bumped(x):
        raise ValueError("bad " + str(bump(x)))

    def described(x):
        raise ValueError("{} of {}".format(x.max(), len(x)), np.sum(x))  # noqa: UP032

    assert "`bump`" in refusal(bumped, np.ones(2))
    assert isinstance(check(described, np.ones(2)), ValueError)


def test_a_deque_cannot_grow_under_a_loop():
    def grown(x, leave):
        queue = collections.deque(x)
        for item in queue:
            if item > 1:
                queue.append(0.0)
                if leave:
                    break
        return len(queue)

    check(grown, np.arange(2.0), False)
    check(grown, np.arange(4.0), True)
    assert isinstance(check(grown, np.arange(3.0), False), RuntimeError)


@pytest.mark.parametrize("maxlen", [None, 3])
@pytest.mark.parametrize("over", [lambda d: d, lambda d: enumerate(d), lambda d: reversed(d)])
@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.append(d.popleft()),
        lambda d: d.rotate(),
        lambda d: d.pop(),
    ],
)
def test_a_loop_notices_any_change_to_its_deque(maxlen, over, change):
    def changed(x, when):
        queue, trips = collections.deque(x, maxlen), 0
        for _ in over(queue):
            queue[0] += 1
            if trips == when:
                change(queue)
            trips += 1
        change(queue)
        return list(queue)

    assert isinstance(check(changed, np.arange(3), 1), RuntimeError)
    assert isinstance(check(changed, np.arange(3), 3), list)
