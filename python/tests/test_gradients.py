"""Gradients through control flow, writes and ragged rows."""

import math
import os
import time
import timeit

import numpy as np
import pytest
from gradient_oracle import check_curvature, check_gradient

import looplift
from looplift import grad, vjp

THREADS = int(os.environ.get("LOOPLIFT_THREADS", os.cpu_count()))
rng = np.random.default_rng(11)
X, W = rng.uniform(0.1, 0.9, 7), rng.normal(size=(7, 7)) / 3
ROWS = looplift.ragged([rng.normal(size=length) for length in (3, 0, 1, 6, 2)])


def recurrence(x, w):
    h = np.zeros(len(w))
    for item in x:
        h = np.tanh(w @ h + item) + 0.1 * (h @ w.T)
    return (h * h).sum()


def until_converged(x, w):
    root, error = x.copy(), 1.0
    while error > 1e-13:
        better = (root + x / root) / 2
        error = np.sqrt(((better - root) ** 2).sum())
        root = better
    return root @ w[0]


def with_break_and_continue(x, w):
    total = 1.0
    for i in range(len(x)):
        if i == 1:
            continue
        total *= math.sin(x[i]) + w[i, i] + 1
        if i == 4:
            break
    else:
        total = 0.0
    return total


def with_early_return(x, w):
    h = x
    for row in w:
        for item in row:
            if item > 0.5:
                return (h * item).sum()
            h = np.sin(h + item)
    return h[0]


def with_branches(x, w):
    h = x
    for row in w:
        if row[0] > 0:
            h = np.exp(-h * h) * row
        elif row[1] > 0:
            h = h + np.cos(row).sum()
    return (h * x).sum()


def with_a_triangle_of_loops(x, w):
    total = 0.0
    for i in range(len(x)):
        inner = x[i]
        for j in range(i):
            for k in range(j, i):
                inner = math.tanh(inner * w[j, k] + total)
        total += inner
    return total


def growing_and_shrinking(x, w):
    grown, rest = x[:1], x
    for row in w[:4]:
        grown = np.concatenate((grown * row[0], np.sin(grown[-2:])))
        rest = rest[1:] * rest[:-1]
    return (grown**2).sum() * rest.sum()


def table(x, w):
    n = len(x)
    cells = np.zeros((n + 1, n + 1))
    for i in range(n):
        for j in range(n):
            above, left = cells[i, j + 1], cells[i + 1, j]
            cells[i + 1, j + 1] = np.logaddexp(above, left) * x[j] + cells[i, j] * w[i, j]
    return cells[n, n]


def overwriting_arguments(x, w):
    for i in range(1, len(x)):
        x[i] = x[i] * x[i - 1] + x[0]
        x[0] *= x[i]
        w[i] *= w[i - 1] + x
    return (w * x).sum()


def overlapping_slices(x, w):
    h = x.copy()
    for row in w:
        h[1:] += h[:-1] * row[1:]
        h[::2] = np.sin(h[::-2])
        h[:3] -= row[:3]
        h[2:5] = h[1]
    return h @ x


def rows_of_states(x, w):
    states = np.zeros((5, len(x)))
    for t in range(1, 5):
        states[t] = np.tanh(w @ states[t - 1] + x)
    return (states**2).sum()


def autoregression(x, w):
    series = w.ravel().copy()
    for t in range(3, len(series)):
        series[t] += np.dot(series[t - 3 : t], x[:3]) / 3 + series[t - 3 : t].max() / 9
    return series.sum()


def swapped_buffers(x, w):
    old, new = x.copy(), np.zeros_like(x)
    for row in w:
        for i in range(1, len(x)):
            new[i] = old[i] * old[i - 1] + row[i]
        old, new = new, old
    return old.sum()


def scatters(x, w):
    places, h = np.array([0, 2, 2, 6, 0, 2, 1]), x.copy()
    np.add.at(h, places, w[0] * x)
    h[places[:3]] = h[4:] * w[1, :3]
    h[h > 0.5] *= x[0]
    return (h**3).sum()


def list_of_numbers(x, w):
    stack = [x[0]]
    for item in w.ravel():
        if item > 0 or len(stack) < 2:
            stack.append(item * stack[-1] + x[len(stack) % 7])
        else:
            top = stack.pop()
            stack[0] += math.sin(top * item)
    return sum(stack)


def list_of_arrays(x, w):
    parts = [x]
    for i in range(1, len(x)):
        parts.append(np.sin(parts[-1][1:]) * w[i, i:])
    parts[2] = parts[3] * parts[3]
    total = 0.0
    for part in parts:
        total += part.sum() ** 2
    return total


def tensor_array(x, w):
    slots = looplift.TensorArray(np.float64, size=4, element_shape=(7,))
    slots = slots.write(0, x)
    for i in range(1, 3):
        slots = slots.write(i, slots.read(i - 1) * w[i])
    slots = slots.write(0, slots.read(2) ** 2)
    return (slots.stack() * w[:4]).sum()


def filtering(x, w):
    mean, spread, total = x[:2], np.eye(2), 0.0
    for seen in w[:, :2]:
        spread = w[:2, :2] @ spread @ w[:2, :2].T + np.diag(x[2:4])
        inverse = np.linalg.inv(spread + np.eye(2))
        total += (seen - mean) @ inverse @ (seen - mean) - np.log(np.linalg.det(inverse))
        mean = mean + spread @ inverse @ (seen - mean)
    return total


def flat_views(x, w):
    total, changed = 0.0, w * 2
    for i in range(len(x)):
        total += math.sin(w.reshape(-1)[5 * i] * changed.reshape(-1)[3 * i] + total)
        changed[i, 2] *= x[i]
    return total


def seldom_replaced(x, w):
    h, total = x, 0.0
    for i in range(len(x)):
        if i % 4 == 2:
            h = np.sin(h) * w[i]
        total += h[i] * h[i - 1]
    return total


def without_trips(x, w):
    h, last = x, x[0]
    for i in range(len(x) - 7):
        h, last = w[i + 99] * (w @ h), x[99]
    return h.sum() * last


PROGRAMS = [
    recurrence,
    until_converged,
    with_break_and_continue,
    with_early_return,
    with_branches,
    with_a_triangle_of_loops,
    growing_and_shrinking,
    table,
    overwriting_arguments,
    overlapping_slices,
    rows_of_states,
    autoregression,
    swapped_buffers,
    scatters,
    list_of_numbers,
    list_of_arrays,
    tensor_array,
    filtering,
    flat_views,
    seldom_replaced,
    without_trips,
]


@pytest.mark.parametrize("function", PROGRAMS)
def test_programs(function):
    check_gradient(function, X, W)


@pytest.mark.parametrize("function", PROGRAMS)
def test_hessian_vector_products(function):
    check_curvature(function, X, W)


def listwise(rows, scale):
    total = 0.0
    for row in rows:
        if len(row):
            scores = row * scale
            total += np.log(np.exp(scores - scores.max()).sum()) + scores.max() - scores[0]
    return total


def smoothed(rows, scale):
    out = np.zeros(len(rows))
    for i, row in enumerate(rows):
        level = 0.0
        for item in row:
            level = math.tanh(level * scale + item)
        out[i] = level
    return (out * out).sum()


def running_products(rows, scale):
    return looplift.ragged([np.cumprod(row[row > -1]) * scale for row in rows])


def through_a_ragged_result(rows, scale):
    total = 0.0
    for row in running_products(rows, scale):
        total += row.sum() ** 2
    return total


@pytest.mark.parametrize("function", [listwise, smoothed, through_a_ragged_result])
def test_ragged_rows(function):
    check_gradient(function, ROWS, 0.7)


def through_a_variant(rows, scale):
    parts = looplift.to_variant(rows, batched=True).components
    return np.sin(parts[0] * scale).sum() + (parts[3] ** 2).sum() * parts[0][1]


def through_a_variant_and_back(rows, scale):
    parts = [np.cumsum(part) * scale for part in looplift.to_variant(rows, batched=True).components]
    joined = looplift.from_variant(
        looplift.Variant(parts, shape=(len(parts),), dtype=np.float64), 1
    )
    whole = looplift.from_variant(looplift.to_variant(joined), 1)
    return (whole.flat_values**3).sum()


def on_whole_ragged_arrays(rows, scale):
    shares = np.exp(rows * scale)
    return (np.log1p(shares.sum(axis=1)) ** 2).sum() + (shares * rows)[:, 1:].flat_values.sum()


@pytest.mark.parametrize(
    "function", [through_a_variant, through_a_variant_and_back, on_whole_ragged_arrays]
)
def test_variants_and_ragged_operations(function):
    check_gradient(function, ROWS, 0.7)


def test_an_unused_component_contributes_zeros():
    parts = [None] * len(ROWS)
    parts[3] = 2 * ROWS[3]
    want = looplift.to_variant_grad(looplift.Variant(parts, shape=(5,), dtype=np.float64), ROWS)
    got = grad(lambda rows: (looplift.to_variant(rows, batched=True).components[3] ** 2).sum())(
        ROWS
    )
    np.testing.assert_array_equal(got.flat_values, want)


def test_rows_that_share_weights_run_on_threads():
    def f(w, shift, rows):
        out, total = np.zeros(len(rows)), 0.0
        for i, row in enumerate(rows):
            out[i] = np.tanh(row * w[0] + shift).sum()
            if len(row):
                total -= row[0] * np.sin(w).sum()
        return (out * out).mean() + total

    for count in 0, 70, 131:
        rows = looplift.ragged([np.zeros(3), *(rng.normal(size=i % 5) for i in range(count))])
        check_gradient(f, X, 0.3, rows, argnums=(0, 1))
    assert "(backward) in chunks" in grad(f, (0, 1)).explain(X, 0.3, rows)
    assert "runs on all threads" in grad(f, (0, 1)).explain(X, 0.3, rows) or THREADS == 1


def test_the_gradient_of_a_nested_ragged_array_has_its_rows():
    def f(documents):
        return sum(math.sin(sum(line.sum() for line in document)) for document in documents)

    documents = looplift.Ragged.from_row_splits(ROWS, np.array([0, 2, 2, 5]))
    check_gradient(f, documents)
    for got, want in zip(grad(f)(documents).nested_row_splits, documents.nested_row_splits):
        np.testing.assert_array_equal(got, want)


def test_a_ragged_result_takes_a_ragged_cotangent():
    def running_sums(rows):
        return looplift.ragged([np.cumsum(row) for row in rows])

    result, pullback = vjp(running_sums, ROWS)
    (got,) = pullback(result)
    want = np.concatenate([np.cumsum(row[::-1])[::-1] for row in result])
    np.testing.assert_allclose(got.flat_values, want)
    with pytest.raises(ValueError, match="different rows"):
        pullback(looplift.Ragged.from_row_splits(result.values, [0, 1, 2, 3, 4, 12]))


def test_one_gradient_serves_all_extents():
    def f(a, b):
        return np.sin(a * b).sum()

    for shapes in [(3, 4), (3, 4)], [(1, 4), (3, 1)], [(9, 1), (9, 70)], [(0, 2), (1, 2)]:
        check_gradient(f, *(rng.normal(size=shape) for shape in shapes))


def test_a_sum_of_many_blocks():
    x = rng.normal(size=(3, 2500))
    got = grad(lambda x: (np.sin(x).sum(1) ** 2).sum())(x)
    np.testing.assert_allclose(got, 2 * np.sin(x).sum(1, keepdims=True) * np.cos(x))


def test_ties_and_kinks():
    assert grad(lambda x: abs(x))(0.0) == 0
    assert grad(lambda x, y: np.maximum(x, y), (0, 1))(1.0, 1.0) == (0.5, 0.5)
    assert grad(lambda x, y: max(x, y), (0, 1))(1.0, 1.0) == (1, 0)
    assert grad(lambda x: x.max())(np.array([2.0, 1.0, 2.0])).tolist() == [0.5, 0, 0.5]
    assert grad(lambda x: np.sort(x)[0])(np.ones(2)).tolist() == [1, 0]
    assert grad(lambda x, y: x**y, (0, 1))(np.float64(0), np.float64(2)) == (0, 0)


def test_what_is_passed_over_leaks_no_nan():
    def branching(x, scale):
        total = 0.0
        for item in x:
            if item > 0:
                total += np.sqrt(item) * scale
            if item > 9:
                total += item * np.log(-scale)
        return total

    def selecting(x, scale):
        return np.where(x > 0, np.sqrt(x) * scale, 0.0).sum()

    def masking(x, scale):
        return (np.sqrt(x) * scale)[x > 0].sum()

    for function in branching, selecting, masking:
        by_x, by_scale = grad(function, (0, 1))(np.array([-1.0, 0.0, 4.0]), 2.0)
        assert (by_x.tolist(), by_scale) == ([0, 0, 0.5], 2)


def test_a_saturated_sigmoid_is_flat():
    gradient = grad(lambda x: (1 / (1 + np.exp(-x))).sum())(np.float32([-200, 0, 200]))
    assert gradient.tolist() == [0, 0.25, 0]


def test_higher_derivatives():
    def power(x):
        total = 1.0
        while total < 20:
            total *= x
        return total

    assert grad(grad(power))(2.0) == 5 * 4 * 2**3
    assert grad(grad(grad(power)))(2.0) == 5 * 4 * 3 * 2**2
    # The first derivative is 0 here, and the second is not.
    assert grad(grad(lambda x: np.where(x < 1, np.sin(x) ** 2, x)))(np.float64(0)) == 2


def long_table(x):
    cells = np.zeros((len(x) // 20, 20))
    for i in range(1, len(cells)):
        cells[i] = np.sin(cells[i - 1] * x[i])
        for j in range(1, 20):
            cells[i, j] += cells[i, j - 1] * x[i + j] / 9
    return cells[-1, -1]


def long_stack(x):
    stack = [x[0]]
    for item in x:
        if item > -0.5 or len(stack) < 2:
            stack.append(item * math.sin(stack[-1]))
        else:
            top = stack.pop()
            stack[0] += math.sin(top * item)
    return sum(stack)


def long_views(x):
    pairs, h, total = np.stack((x, x * x), 1), x, 0.0
    for i in range(len(x)):
        if i % (len(x) // 2) == 0:
            h = np.sin(h)
        total += pairs.reshape(-1)[2 * i] * h[i]
    return total


@pytest.mark.parametrize("function", [long_table, long_stack, long_views])
def test_time_grows_linearly_with_the_trips(function):
    def seconds(length):
        x = rng.normal(size=length)
        return min(timeit.repeat(lambda: kernel(x), timer=time.process_time, number=1, repeat=5))

    kernel = grad(function)
    # Sixteen times the trips would take 256 times as long if each copied an array.
    assert seconds(32_000) < 80 * seconds(2000)
