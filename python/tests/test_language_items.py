"""Items, slices, views and aliasing, against CPython."""

import numpy as np
import pytest
from conftest import check, refusal

import looplift

X = np.array([3.0, 1.0, 4.0, 1.5, 5.0, 9.0])
M = np.arange(12.0).reshape(3, 4)


def test_reads_and_writes_of_every_kind():
    def kernel(m, ids):
        m[-1, ::2] = 7
        m[ids, 1] += 0.5
        m[m > 9] = -1
        m[..., None][0] = 2
        m[1][2] *= 3
        m[[0, 2], [1, 3]] = [8, 9]
        return m[-1], m[::-1, 1:3], m[ids], m[m < 3], m[None, ..., 0], m[1, 2]

    check(kernel, M, np.array([2, 0]))
    check(kernel, M.astype(np.float32).T.copy().T, np.array([-1]))
    assert isinstance(check(kernel, M, np.array([3])), IndexError)


def test_a_write_casts_and_broadcasts():
    def kernel(counts, value):
        counts[0] = 2.9
        counts[1:] = value

    check(kernel, np.zeros((3, 2), np.int32), np.array([1.5, -2.5]))
    assert isinstance(check(kernel, np.zeros((3, 2), np.int32), X), ValueError)


def test_multiple_and_unpacking_assignment_keep_their_order():
    def kernel(x, m):
        i = 0
        i, x[i] = 2, -1.0
        x[0] = m[1, 1] = x[-1] = 7.0
        x[1], x[2] = x[2], x[1]
        m[0], m[2] = m[2], m[0]
        (a, b), *rest, last = (x[:2], 1, 2.0, x[3])
        first, *middle, _ = x
        return a, b, rest, last, first, middle

    check(kernel, X, M)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_unpacking_counts_items(count):
    def kernel(x):
        a, b = x
        return a + b

    check(kernel, X[:count])


def test_an_augmented_target_is_evaluated_once():
    def kernel(x):
        calls = [0]

        def where():
            calls[0] += 1
            return calls[0]

        x[where()] += x[where()]
        return calls

    check(kernel, X)


def test_overlap_behaves_as_if_copied_first():
    def kernel(x, m):
        x[1:] += x[:-1]
        x[:] = x[::-1]
        x[:-1] = x[1:]
        m[:, :3] = m[:, :3].T
        m -= m[0]

    check(kernel, X, M)


def test_views_see_writes_and_copies_do_not():
    def kernel(m):
        column, turned, copy, gathered, scalar = m[:, 1], m.T, m.copy(), m[[1]], m[1, 1]
        for i in range(len(m)):
            column[i] += turned[1, i - 1]
        return column * 1, turned * 1, copy, gathered, scalar

    check(kernel, M)


def test_out_writes_in_place():
    def kernel(x, m):
        result = np.multiply(x[:4], 2, out=m[1])
        result[0] = -1
        np.add.at(m[2], [0, 0], 1)
        m[0, ::-1].sort()
        x.fill(2)

    check(kernel, X, M)


def test_results_are_views_of_arguments_and_of_each_other():
    @looplift.jit
    def kernel(m):
        made = m * 2
        return m, m[1:, ::2], made, made.T

    same, part, made, turned = kernel(m := M.copy())
    assert same is m
    assert np.shares_memory(part, m)
    assert np.shares_memory(made, turned)


def test_an_argument_that_survives_a_loop_is_returned_itself():
    @looplift.jit
    def kernel(x, n):
        for _ in range(n):
            x = x * 2
        return x

    assert np.shares_memory(kernel(X, 0), X)
    assert not np.shares_memory(kernel(X, 1), X)


def test_a_view_may_move_along_its_array():
    def kernel(x):
        rest = x
        while len(rest) > 1:
            rest[1] += rest[0]
            rest = rest[1:]
        return rest

    check(kernel, X)


@pytest.mark.parametrize("steps", range(4))
def test_swapped_buffers(steps):
    def own(u, steps):
        old, new = u.copy(), u.copy()
        for _ in range(steps):
            new[1:-1] = 0.5 * (old[:-2] + old[2:])
            old, new = new, old
        return old, new

    def callers(old, steps):
        new = old.copy()
        for _ in range(steps):
            for i in range(1, len(old) - 1):
                new[i] = 0.5 * (old[i - 1] + old[i + 1])
            old, new = new, old
        old[0] = -1.0
        return old

    check(own, X, steps)
    check(callers, X, steps)


@pytest.mark.parametrize("first", [False, True])
def test_an_alias_chosen_at_run_time(first):
    def kernel(a, b, first):
        target = a if first else b[::-1]
        target[0] = 9.0
        b += 1
        return a[0] + b[-1] + target[0]

    check(kernel, X, X + 1, first)


def test_two_names_that_become_one_array():
    def kernel(x, steps):
        old, new = x.copy(), np.zeros_like(x)
        for _ in range(steps):
            for i in range(len(x)):
                new[i] = old[i - 1] + 1
            old = new
        return old

    check(kernel, X, 3)


def test_a_write_that_might_show_through_a_copy_is_refused():
    def kernel(x):
        state, history = np.zeros(2), []
        for value in x:
            state += value
            history.append(state)
        return np.stack(history)

    assert ".copy()" in refusal(kernel, X)


def test_reshaped_arrays():
    def kernel(n):
        grid = np.arange(n * 2.0).reshape(n, 2)
        grid[0] = -1
        flat = (grid + 1).ravel()
        flat[-1] = 0
        return grid, flat

    check(kernel, 3)


@pytest.mark.parametrize("m", [M, np.asfortranarray(M), M[:, ::2]])
def test_a_reshaped_argument_is_a_view_where_numpy_makes_one(m):
    def kernel(m):
        return m.reshape(-1)[1:], m.ravel(), m.T.reshape(2, -1)

    check(kernel, m)
    for got, want in zip(looplift.jit(kernel)(m), kernel(m)):
        assert np.shares_memory(got, m) == np.shares_memory(want, m)


def test_writes_through_flat_and_through_a_reshaped_array_of_the_kernel():
    def kernel(m, i):
        m.flat[i] = -1
        m.T.flat[::5] += 100
        m.flat[:4] = [7, 8]
        grid = m.copy()
        grid.reshape(2, -1)[1] = 0
        return grid, sum(m.flat), m.flat[[1, 2]]

    for i in (-2, 7, 12):
        check(kernel, M, i)


def test_a_write_through_a_reshaped_argument_is_refused():
    def kernel(m):
        m.reshape(-1)[0] = 1.0

    def summed(m):
        np.einsum("ii->i", m)[:] += 1

    assert "may or may not reach" in refusal(kernel, M)
    assert "may or may not reach" in refusal(summed, M[:, :3])


def test_a_read_only_argument_raises_only_if_written():
    def kernel(x, write):
        if write:
            x[0] = 1.0
        return x[0]

    x = X.copy()
    x.flags.writeable = False
    check(kernel, x, False)
    assert isinstance(check(kernel, x, True), ValueError)


def test_one_array_passed_twice():
    def kernel(source, target):
        for i in range(len(source) - 1):
            target[i + 1] = source[i]
        return source is target

    x = X.copy()
    check(kernel, x, x)


def test_a_0_d_argument_is_written_in_place():
    def kernel(total, x):
        for value in x:
            total += value

    check(kernel, np.array(1.0), X)


def test_complex_items():
    def kernel(z):
        total, kept = 0, []
        for i in range(len(z)):
            total += z[i] * 1j
            z[i] = total
            kept.append(z[: i + 1] * 2)
        kept[1][0] = 3j
        return total, kept, [v.conjugate() for v in z], z[::2]

    check(kernel, X + 1j * X[::-1])


@pytest.mark.parametrize("i", [0, -1, 3])
def test_tuples(i):
    def kernel(x, i):
        numbers, arrays = (1, 2, 3), (x, x[1:], x * 2)
        arrays[i][0] = -5.0
        return numbers[i], numbers[::-1], numbers + (4,), (0,) * 2, arrays[i].sum(), i in numbers

    check(kernel, X, i)


def test_a_tuple_cannot_be_written():
    def kernel(x):
        pair = (x, x)
        pair[0] = x

    assert isinstance(check(kernel, X), TypeError)


ROWS = looplift.ragged([X[:2], X[:0], X[2:]])


@pytest.mark.parametrize("i", [0, -1, 3])
def test_ragged_rows_are_views(i):
    def kernel(rows, i):
        for row in rows[1:]:
            row *= 2
        rows[i][0] = 0.0
        return len(rows), rows[i], rows[1:], rows.values, rows.row_lengths(), rows[2:].row_splits

    check(kernel, ROWS, i)


def test_nested_ragged_arrays():
    def kernel(nested):
        sums = [[row.sum() for row in rows] for rows in nested]
        doubled = [[row * 2 for row in rows] for rows in nested]
        return looplift.ragged(sums), looplift.ragged(doubled), nested[1], nested[1].flat_values

    check(kernel, looplift.ragged([ROWS, ROWS[1:], ROWS[:0]]))


@pytest.mark.parametrize("splits", [[0, 2, 6], [1, 6], [0, 4, 2, 6], [0, 5]])
def test_ragged_from_splits(splits):
    def kernel(x, splits):
        return looplift.Ragged.from_row_splits(x * 2, splits)

    check(kernel, X, np.array(splits))


def test_splits_changed_afterwards_cause_no_wild_read():
    @looplift.jit
    def kernel(rows):
        return [row.sum() for row in rows]

    splits = np.array([0, 2, 6])
    rows = looplift.Ragged.from_row_splits(X, splits)
    splits[1] = 1 << 40
    with pytest.raises(ValueError, match="row_splits"):
        kernel(rows)


def test_assigning_a_shape():
    def flattened(n):
        rows, columns = np.mgrid[0:n, 0:3]
        rows.shape = columns.shape = 3 * n
        return rows * columns

    def shared(n):
        grid = other = np.zeros((n, 2))
        grid.shape = -1
        return other

    check(flattened, 2)
    assert "something else may hold" in refusal(shared, 2)


def test_splitting_at_places_that_the_run_finds():
    check(lambda m: np.split(m, np.flatnonzero(m[0] % 3 == 0), axis=1), np.arange(14).reshape(2, 7))
