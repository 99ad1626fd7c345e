"""How arguments reach a kernel, and results and errors come back."""

import collections
import dataclasses
import gc
import inspect
import sys
import weakref

import numpy as np
import pytest
from conftest import assert_same, check, refusal

import looplift

DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 c8 c16".split()
GRID = np.arange(24.0).reshape(4, 6)


def identity(x):
    return x


def doubled(x):
    return x + x


def shift(source, target):
    for i in range(len(source) - 1):
        target[i + 1] = source[i]


def increment(x):
    x += 1
    return x[::-1]


def spin(n):
    x = 1.0
    while n > 0:
        x, n = 1.0 / (1.0 + x), n - 1
    return x


def misaligned(array):
    result = np.ndarray(array.shape, array.dtype, np.zeros(array.nbytes + 1, np.uint8), 1)
    result[...] = array
    return result


def field_of_records(array):
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_and_scalars_of_every_dtype(dtype):
    x = np.array([0, 1, 100]).astype(dtype)
    check(doubled, x)
    check(doubled, x[1])
    assert type(looplift.jit(identity)(x[2])) is x.dtype.type


@pytest.mark.parametrize("value", [True, -3, 2.5, 1 - 2j, None, "text", (1, (2.0, None))])
def test_python_values_keep_their_types(value):
    result = looplift.jit(identity)(value)
    assert (type(result), result) == (type(value), value)


def test_an_int_must_fit_in_64_bits():
    with pytest.raises(OverflowError):
        looplift.jit(identity)(2**63)


@pytest.mark.parametrize(
    "x",
    [
        GRID.T,
        GRID[::-1, ::2],
        GRID[:0],
        np.array(3.0),
        np.broadcast_to(GRID[0], (3, 6)),
        (GRID + 1j)[:, ::-2],
        GRID.astype(">f8"),
        misaligned(GRID),
        field_of_records(GRID),
    ],
)
def test_any_layout_is_read(x):
    assert_same(looplift.jit(doubled)(x), doubled(x))


@pytest.mark.parametrize(
    "lay_out", [np.copy, lambda x: x.astype(">f8"), misaligned, field_of_records]
)
def test_any_layout_is_written_and_viewed(lay_out):
    x = lay_out(GRID)
    flipped = looplift.jit(increment)(x)
    assert x.tolist() == (GRID + 1).tolist() == flipped[::-1].tolist()
    assert flipped.dtype == x.dtype and np.shares_memory(flipped, x)


def test_a_copy_is_written_back_after_a_failure():
    def fail_late(x):
        x[0] = 7
        x[len(x)] = 8

    x = np.zeros(2, ">i4")
    with pytest.raises(IndexError):
        looplift.jit(fail_late)(x)
    assert x.tolist() == [7, 0]


def test_a_read_only_array_fails_only_when_written():
    x = GRID[0].copy()
    x.flags.writeable = False
    assert isinstance(check(shift, x + 1, x), ValueError)
    assert check(shift, x[:1] + 1, x) is None
    assert not looplift.jit(lambda x: x[1:])(x).flags.writeable


def test_views_of_arguments_and_results_stay_views():
    def views(x):
        fresh = x * 2
        return x, x[1:, ::-2].T, fresh, fresh[0], fresh

    x = GRID.copy()
    same, part, fresh, row, again = looplift.jit(views)(x)
    assert same is x and again is fresh
    assert part.__array_interface__ == x[1:, ::-2].T.__array_interface__
    del same, x, fresh, again
    row += 1
    assert row.tolist() == (GRID[0] * 2 + 1).tolist() and part[0, 0] == GRID[1, -1]


def test_written_arguments_may_interleave_but_not_share():
    check(shift, GRID[:, 0], GRID[:, 1])
    check(shift, GRID[0], GRID[1])
    x = GRID[0].copy()
    check(shift, x, x)
    assert "`target`, which shares items with `source`" in refusal(shift, x[:-1], x[1:])
    swapped = x.astype(">f8")
    assert "shares items" in refusal(shift, swapped[:-1], swapped[1:])
    repeated = np.lib.stride_tricks.as_strided(x, (3,), (0,))
    assert "more than once" in refusal(increment, repeated)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_values_that_would_behave_otherwise_are_refused():
    assert "MaskedArray" in refusal(doubled, np.ma.masked_less(GRID, 3))
    assert "matrix" in refusal(doubled, np.matrix(GRID))
    assert "datetime64" in refusal(doubled, np.zeros(2, "datetime64[s]"))
    assert "np.frombuffer" in refusal(doubled, bytearray(b"bytes"))
    assert "astype(object)" in refusal(doubled, np.array(["a"]))
    assert "`range`" in refusal(doubled, range(1))


def test_a_memory_map_is_an_array(tmp_path):
    x = np.memmap(tmp_path / "x", np.int32, "w+", shape=3)
    looplift.jit(increment)(x)
    assert np.fromfile(tmp_path / "x", np.int32).tolist() == [1, 1, 1]


def test_defaults_and_keywords():
    def affine(x, scale=2, *, offset=GRID[0]):
        return x * scale + offset

    check(affine, GRID)
    check(affine, GRID, offset=1.5, scale=3)
    assert isinstance(check(affine), TypeError)
    assert isinstance(check(affine, GRID, shift=1), TypeError)


def test_lists():
    def total(items):
        result = 0.0
        for item in items:
            result += np.sum(item)
        return result

    def clear_heads(rows):
        for row in rows:
            row[:1] = 0

    check(total, [1.5, 2.5])
    check(total, [])
    check(total, [GRID[0], GRID[1, :2]])
    check(total, [GRID, GRID.T])
    check(clear_heads, [np.ones(2), np.ones(0), np.ones(1)])


def test_short_lists_of_other_things():
    def forward(layers, x):
        for weights, bias in layers:
            x = np.tanh(x @ weights + bias)
        return x

    def degrees(neighbours, edges):
        counts = np.zeros(len(neighbours), np.int64)
        for node in range(len(neighbours)):
            for other in neighbours[node]:
                counts[other] += 1
        for _, head in edges:
            counts[head] += 10
        return counts

    check(forward, [(GRID, GRID[0]), (GRID.T, GRID[:, 0])], GRID[:, 1] / 100)
    check(degrees, [[1, 2], [], [0]], [(0, 1), (2, 1)])


def test_records_functions_and_dtypes():
    Pair = collections.namedtuple("Pair", "low high")

    @dataclasses.dataclass
    class Spring:
        stiffness: float
        notes: set

        @looplift.jit
        def force(self, x):
            return -self.stiffness * x

    def apply(function, limits, dtype):
        return Pair(function(limits.low), np.zeros(limits[1], dtype))

    assert Spring(2.0, {"unused"}).force(3.0) == -6.0
    check(apply, doubled, Pair(1.5, 2), np.int16)
    check(apply, looplift.jit(identity), Pair(1.5, 2), np.dtype("f4"))


def test_one_translation_for_each_signature():
    kernel = looplift.jit(doubled)
    for x in (GRID, GRID.T, GRID[:1], GRID[0], GRID.astype("f4"), GRID[1], 1, 2):
        kernel(x)
    assert kernel.translations == 4


def test_errors_have_their_class_file_and_line():
    class Diverged(ArithmeticError):
        def __init__(self, step, residual):
            super().__init__(f"{step}: {residual}")

    def guarded(x, i):
        if x[i] < 0:
            raise Diverged(1, 2)

    kernel, line = looplift.jit(guarded), guarded.__code__.co_firstlineno
    with pytest.raises(IndexError, match=rf"test_calls\.py, line {line + 1}"):
        kernel(GRID[0], 6)
    with pytest.raises(Diverged, match=f"line {line + 2}"):
        kernel(-GRID[1], 0)


def test_calls_leak_no_references():
    kernel, x = looplift.jit(lambda x, rows: (x[1:], x * 2, x[0], rows[0])), GRID[0].copy()
    rows = looplift.Ragged.from_row_splits(x, [0, 6])
    counts = []
    for _ in range(3):
        kernel(x, rows)
        counts.append([sys.getrefcount(value) for value in (x, x.dtype, rows, rows.row_splits)])
    assert counts[1] == counts[2]


def test_a_kernel_in_a_cycle_is_collected():
    def make():
        table = {"scale": 2.0}
        kernel = looplift.jit(lambda x: x * table["scale"])
        kernel(1.0)
        table["kernel"] = kernel
        return weakref.ref(kernel)

    reference = make()
    gc.collect()
    assert reference() is None


def test_a_kernel_looks_like_its_function():
    kernel = looplift.jit(fastmath=True)(shift)
    assert (kernel.__name__, inspect.signature(kernel)) == ("shift", inspect.signature(shift))
    with pytest.raises(TypeError, match="Python function"):
        looplift.jit(np.sum)


def test_dump_and_explain():
    kernel = looplift.jit(spin)
    assert "fdiv" in kernel.dump(9) and "fdiv" not in kernel.dump(n=9, stage="graph")
    assert "x" in kernel.explain(9).split("carries")[1]
    assert "always raises TypeError" in kernel.explain()
    with pytest.raises(ValueError, match="no stage `llvm`"):
        kernel.dump(9, stage="llvm")
