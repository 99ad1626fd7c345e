"""What the generator and the fuzzers found, each made small."""

import sys

import numpy as np
from conftest import check, refusal

import looplift


def test_a_bad_axis_is_numpys_error():
    def kernel(x):
        return x.sum(axis=1)

    assert isinstance(check(kernel, np.ones(3)), np.exceptions.AxisError)


def test_a_loop_in_two_versions_carries_nothing_of_the_other():
    def kernel(a, m):
        c, rows = m[1], [a + 1, a + 2]
        for d in rows[:2]:
            for i in range(len(rows)):
                count = 0
                while (count := count + 1) < 4 and a[0] < 1:
                    d[1:] = 7
                    c = c + i
            for _ in range(len(m)):
                d = rows.pop()
                rows.append(a + 1)
                a = c
        return rows

    check(kernel, np.arange(4), np.arange(8).reshape(2, 4))


def test_numbers_are_not_rows():
    def kernel(x):
        return looplift.ragged([x.sum()])

    assert isinstance(check(kernel, np.ones(3)), TypeError)


def test_the_shape_of_stored_items_is_checked_before_their_indices():
    def kernel(x, ids, items):
        x[ids] = items

    assert isinstance(check(kernel, np.ones(3), np.array([0, 1, 7]), np.ones(2)), ValueError)


def test_a_shift_is_not_bundled_with_an_operation_of_one_operand():
    def kernel(sources, targets):
        ends = np.zeros(len(sources), np.int64)
        for p in range(len(sources)):
            a, b = sources[p], targets[p]
            table = np.ones((len(a) + 1, len(b) + 1), np.int64)
            for i in range(len(a)):
                for j in range(len(b)):
                    table[i + 1, j + 1] = (table[i + 1, j] >> 1) + abs(table[i, j + 1] - b[j])
            ends[p] = table[-1, -1]
        return ends

    rows = [looplift.ragged([np.arange(n + k) for n in range(20, 30)]) for k in (0, 3)]
    check(kernel, *rows)


def test_an_inner_loop_forgets_what_it_carried_in_a_cell_that_now_holds_something_else():
    def kernel(a, m):
        j, b, c = 1, a * 2, m[1]
        p, q, grid = [1, 2, 3], list(a), [[4, 5], [6]]
        count = 0
        while (count := count + 1) < 4 and (j % 2 and (j + 2) > 2):
            if int(grid[0][0]) % 2:
                p = [v + j for v in q]
                c += 1
                b = b.copy()
            c, j = b, len(q) % 5
            for _ in enumerate(m.T):
                c += 1
            grid[0], grid[-1] = grid[-1], grid[0]
        return p, c

    assert "may or may not reach" in refusal(kernel, np.arange(4), np.arange(16).reshape(4, 4))


def test_a_librarys_data_is_not_taken_for_a_function():
    check(lambda: (np.False_, np.True_, not np.False_))
    assert "`sys.platform` is not supported" in refusal(lambda: sys.platform == "linux")
    assert "`numpy.add.identity` is not supported" in refusal(lambda: not np.add.identity)
    assert "`numpy.__version__` is not supported" in refusal(lambda: np.__version__ == "2.0")


def test_a_running_best_of_an_invariant_inside_a_loop_on_threads():
    def kernel(rows, n, c):
        out = np.zeros(len(rows), np.float32)
        for i, row in enumerate(rows):
            best = np.float32(1)
            for j in range(len(row)):
                for _ in range(j, min(j + n, len(row))):
                    if abs(c) > best:
                        best = abs(c)
            out[i] = best
        return out

    check(kernel, looplift.ragged([[1.0, 2.0], [], [3.0]] * 3), 2, np.float32(-3))


def test_an_empty_list_is_a_cross_index():
    assert check(lambda m: m[np.ix_([], [1])], np.eye(2)).shape == (0, 1)


def test_a_view_of_a_python_number_is_an_array():
    def views(z):
        return np.reshape(z, ()), np.squeeze(z), np.transpose(z)

    for z in 2.0, np.float64(2.0):
        assert [*map(type, looplift.jit(views)(z))] == [*map(type, views(z))]
