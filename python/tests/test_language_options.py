"""`loop_options`, `set_element_type` and `TensorArray`."""

import numpy as np
import pytest
from conftest import assert_same, check, kernels, refusal

import looplift
from looplift import TensorArray, loop_options, set_element_type

X = np.array([3.0, 1.0, 4.0, 1.5, 5.0, 9.0])
M = np.arange(12.0).reshape(3, 4)


def with_options(**options):
    """A loop that carries `total` and `out`, and has the temporary `step`."""
    names = ("carried", "include", "exclude", "undefined", "shape_invariants", "parallel")
    carried, include, exclude, undefined, shapes, parallel = map(options.get, names)

    def kernel(x):
        total, step, spare, out = 0.0, 0.0, 1, np.zeros(len(x))
        for i in range(len(x)):
            looplift.loop_options(
                name="scan",
                carried=carried,
                include=include,
                exclude=exclude,
                undefined=undefined,
                shape_invariants=shapes,
                parallel=parallel,
            )
            step = x[i] * spare
            late = step
            total += late
            out[i] = total
        return out

    return kernel


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"carried": ["total", "out"]},
        {"carried": ("total", "out", "step")},
        {"include": ["step"], "exclude": ["late"]},
        {"exclude": ["step", "i"]},
        {"undefined": ["total", "step"]},
        {"shape_invariants": {"out": (None,), "total": ()}},
        {"shape_invariants": {"out": (6,)}},
        {"parallel": False},
    ],
)
def test_true_hints_change_nothing(options):
    check(with_options(**options), X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"carried": ["out"]}, "leaves out `total`"),
        ({"carried": ["total"]}, "leaves out `out`"),
        ({"carried": ["total", "out"], "include": ["step"]}, "complete list"),
        ({"carried": ["total", "out"], "exclude": ["step"]}, "complete list"),
        ({"include": ["late"]}, "no value before the loop `scan`"),
        ({"include": ["step"], "exclude": ["step"]}, "excluded, and also"),
        ({"exclude": ["total"]}, "a later trip of the loop `scan` reads it"),
        ({"undefined": ["out"]}, "`out` is read after the loop `scan`"),
        ({"include": ["nothing"]}, "no variable `nothing`"),
        ({"shape_invariants": {"nothing": ()}}, "no variable `nothing`"),
        ({"carried": "total"}, "list of strings"),
        ({"shape_invariants": {"out": (None, None)}}, "breaks its shape invariant on entry"),
        ({"parallel": True}, "cannot run in parallel"),
        ({"parallel": "yes"}, "`True` or `False`"),
    ],
)
def test_false_hints_are_refused(options, message):
    assert message in refusal(with_options(**options), X)


def test_an_excluded_value_may_not_leave_the_loop():
    def kernel(x):
        last = 0.0
        for value in x:
            loop_options(exclude=["last"])
            last = value
        return last

    assert "code after the loop `for value` reads it" in refusal(kernel, X)


def test_an_undefined_variable_may_be_assigned_again():
    def kernel(x):
        for value in x:
            loop_options(undefined=["value"])
            x[0] += value
        value = 2
        return value

    check(kernel, X)


def test_unknown_and_misplaced_options():
    def unknown(x):
        for _ in x:
            loop_options(unroll=4)

    def second(x):
        for value in x:
            x[0] = value
            loop_options(name="late")

    def outside(x):
        loop_options(name="none")

    assert "no option `unroll`" in refusal(unknown, X)
    assert "misplaced" in refusal(second, X)
    assert "misplaced" in refusal(outside, X)


def test_the_name_labels_the_loop():
    kernel = looplift.jit(with_options(include=["step"], shape_invariants={"out": (6,)}))
    assert "scan" in kernel.dump(X, stage="graph")
    assert "scan" in kernel.explain(X)
    assert "`step` is carried needlessly" in kernel.explain(X)
    with pytest.raises(ValueError, match=r"on entry to the loop `scan`: its shape is \(5,\)"):
        kernel(X[1:])


def test_the_name_labels_errors_in_the_loop():
    @looplift.jit
    def kernel(x, first, second):
        for _ in x:
            loop_options(name="decode")
            for _ in range(2):
                x[first] += 1
        return x[second]

    with pytest.raises(IndexError, match="size 6, in the loop `decode`"):
        kernel(X.copy(), 9, 0)
    with pytest.raises(IndexError, match=r"size 6 \("):
        kernel(X.copy(), 0, 9)


def test_shapes_hold_after_each_trip():
    def unknown(x):
        state = x[:2]
        for i in range(2, len(x)):
            loop_options(shape_invariants={"state": (2,)})
            state = x[i : i + 2]
        return state

    def provable(x):
        state = np.zeros((2, 4))
        for _ in x:
            loop_options(shape_invariants={"state": (None, 4)})
            state = np.zeros((3, 5))
        return state

    for kernel in kernels(unknown).values():
        with pytest.raises(ValueError, match="after a trip"):
            kernel(X)
    assert "after a trip" in refusal(provable, X)


def test_independent_trips_may_demand_threads():
    def kernel(x):
        out = np.empty_like(x)
        for i in range(len(x)):
            loop_options(parallel=True)
            out[i] = 2 * x[i]
        return out

    check(kernel, X)


def limited(x, n):
    seen = []
    for value in x:
        loop_options(maximum_iterations=n)
        for k in range(3):
            seen.append(value + k)
    else:
        seen.append(-1.0)
    i = 0
    while x[i] > 0:
        loop_options(maximum_iterations=min(n, len(x)))
        i += 1
    for item in (x, 1.0, x[1:]):
        loop_options(maximum_iterations=n)
        i += np.size(item)
    return len(seen), seen[-1], i


@pytest.mark.parametrize(
    ("n", "want"), [(-1, (1, -1.0, 0)), (0, (1, -1.0, 0)), (2, (7, -1.0, 9)), (9, (19, -1.0, 18))]
)
def test_maximum_iterations_governs_one_loop_and_ends_it_quietly(n, want):
    for kernel in kernels(limited).values():
        assert kernel(X, n) == want
    with looplift.eager():
        assert looplift.jit(limited)(X, n) == want


def test_maximum_iterations_needs_the_decorator():
    with pytest.raises(RuntimeError):
        limited(X, 2)


def test_eager_mode_ignores_hints():
    with looplift.eager():
        assert_same(looplift.jit(with_options(exclude=["total"]))(X), X.cumsum())


def test_maximum_iterations_is_an_invariant_integer():
    def assigned(n):
        while n > 0:
            loop_options(maximum_iterations=n)
            n -= 1

    def written(x):
        for _ in x:
            loop_options(maximum_iterations=x[0])
            x[0] -= 1

    def fraction(x):
        for _ in x:
            loop_options(maximum_iterations=2.5)

    assert "which the loop assigns" in refusal(assigned, 3)
    assert "may change" in refusal(written, np.arange(1, 4))
    assert "must be an integer" in refusal(fraction, X)


def declared(dtype, shape):
    def kernel(m):
        rows = []
        set_element_type(rows, dtype, shape)
        for row in m:
            rows.append(row * 2)
        return np.stack(rows)

    return kernel


def test_set_element_type_never_casts():
    check(declared(np.float64, None), M)
    check(declared(np.float64, (None,)), M)
    check(declared(np.float64, (4,)), M)
    assert "declared as float32" in refusal(declared(np.float32, None), M)
    assert "declared with rank 2" in refusal(declared(np.float64, (None, 4)), M)
    with pytest.raises(ValueError, match="contradicts"):
        looplift.jit(declared(np.float64, (3,)))(M)
    assert declared(np.int8, (1, 1))(M).shape == M.shape


def test_set_element_type_covers_items_already_there():
    def kernel(x):
        items = [x, x]
        set_element_type(items, np.int64)

    assert "declared as int64" in refusal(kernel, X)


def test_set_element_type_types_a_list_that_no_write_does():
    def kernel():
        items = []
        set_element_type(items, np.int32, ())
        return np.array(items)

    assert_same(looplift.jit(kernel)(), np.zeros(0, np.int32))


def test_tensor_array_stores_copies():
    def kernel(m):
        slots, state = TensorArray(m.dtype, size=len(m)), np.zeros(m.shape[1])
        for i, row in enumerate(m):
            state += row
            slots = slots.write(i, state)
        slots[0] = slots[2] + slots.read(2)
        slots.read(1)[0] = -1.0
        return slots.stack(), slots.concat(), slots.size()

    check(kernel, M)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("write", "read"), [(0, 0), (1, 0), (4, 3), (-1, 0), (0, -1), (0, 2)])
def test_tensor_array_bounds_and_growth(dynamic, write, read):
    def kernel(x, dynamic, write, read):
        slots = TensorArray(np.float64, 2, dynamic_size=dynamic).write(write, x)
        return slots.read(read), slots.size(), slots.stack()

    check(kernel, X, dynamic, write, read)


@pytest.mark.parametrize("value", [1, 2.5, np.float32(2), np.float64(2), X, X.astype(np.float32)])
@pytest.mark.parametrize("shape", [None, (), (None,), (5,)])
def test_tensor_array_checks_what_is_written(value, shape):
    def kernel(value, shape):
        return TensorArray(np.float32, 2, element_shape=shape).write(1, value).stack()

    check(kernel, value, shape)


@pytest.mark.parametrize("size", [0, 2])
@pytest.mark.parametrize("shape", [None, (None, 2), (3, 2)])
def test_tensor_array_without_a_written_slot(size, shape):
    def stacked(size, shape):
        return TensorArray(np.int32, size, element_shape=shape).stack()

    def joined(size, shape):
        return TensorArray(np.int32, size, element_shape=shape).concat()

    def read(size, shape):
        return TensorArray(np.int32, size, element_shape=shape).read(0)

    for kernel in (stacked, joined, read):
        check(kernel, size, shape)


def test_tensor_array_items_may_differ_in_extent():
    def filled(m):
        slots = TensorArray(np.float64, 4)
        for i in (3, 1):
            slots.write(i, m[:i])
        return slots

    def joined(m):
        return filled(m).concat(), filled(m).read(0)

    def stacked(m):
        return filled(m).stack()

    def mismatched(m):
        return filled(m).write(0, m.T).concat()

    check(joined, M)
    assert isinstance(check(stacked, M), ValueError)
    assert isinstance(check(mismatched, M), ValueError)


@pytest.mark.parametrize("x", [X, M, X[:2]])
def test_tensor_array_unstack(x):
    def kernel(x):
        return TensorArray(x.dtype, 3).unstack(x).stack()

    check(kernel, x)
