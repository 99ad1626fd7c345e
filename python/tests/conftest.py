"""Compares compiled kernels with CPython. Tests import it: `from conftest import check`."""

import copy
import functools
import os

import numpy as np
import pytest

import looplift

os.environ.setdefault("LOOPLIFT_CROSS_CHECK", "aarch64")

TOLERANCE = {2: 2e-3, 4: 2e-5, 8: 1e-10}


@functools.cache
def kernels(function):
    """The function compiled without optimisation, and with it."""
    return {
        "unoptimised": looplift.Kernel(function, _optimise=False),
        "optimised": looplift.Kernel(function),
    }


def check(function, *args, rtol=None, atol=0.0, **kwargs):
    """Asserts that both kernels do as CPython does, and returns CPython's result or exception.

    Results, dtypes, the arguments afterwards and the type of any exception must agree. Floats may
    differ by `rtol` (by default a little rounding) and `atol`. The arguments are not changed.
    """
    reference = clone((args, kwargs))
    want, want_error = outcome(function, *reference)
    for name, kernel in kernels(function).items():
        given = clone((args, kwargs))
        got, error = outcome(kernel, *given)
        try:
            if error and (not want_error or isinstance(error, looplift.CompileError)):
                raise error
            assert type(error) is type(want_error), f"expected {want_error!r}, got {error!r}"
            assert_same(got, want, rtol, atol)
            assert_same(given, reference, rtol, atol)
        except Exception as failure:
            failure.add_note(f"in the {name} kernel of {function.__name__}")
            raise
    return want_error or want


class Programs:
    """`@program(*args)` adds a function and its arguments to `program.cases`."""

    def __init__(self):
        self.cases = []

    def __call__(self, *args):
        def register(function):
            self.cases.append(pytest.param(function, args, id=function.__name__))
            return function

        return register


def refusal(function, *args, **kwargs):
    """The message of the `CompileError` that calling the kernel must raise."""
    with pytest.raises(looplift.CompileError) as raised:
        looplift.jit(function)(*args, **kwargs)
    return str(raised.value)


def outcome(function, args, kwargs):
    try:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs), None
    except Exception as error:
        return None, error


def clone(value, memo=None):
    """A deep copy in which arrays keep their strides and flags, and share what they shared."""
    memo = {} if memo is None else memo
    if id(value) in memo:
        return memo[id(value)]
    if type(value) in (tuple, list):
        return type(value)(clone(item, memo) for item in value)
    if type(value) is dict:
        return {key: clone(item, memo) for key, item in value.items()}
    if isinstance(value, looplift.Ragged):
        parts = clone((value.flat_values, value.nested_row_splits), memo)
        return looplift.Ragged.from_nested_row_splits(*parts)
    if isinstance(value, looplift.Variant):
        return looplift.Variant._of(*clone(value._parts, memo))
    if type(value) is not np.ndarray:
        return copy.deepcopy(value)
    root = value.base if type(value.base) is np.ndarray else value
    if root is value or not root.flags.forc or not value.size or value.dtype == object:
        twin = value.copy("K")
    else:
        memory = clone(root, memo).ravel("K")
        offset = value.ctypes.data - root.ctypes.data
        twin = np.ndarray(value.shape, value.dtype, memory, offset, value.strides)
    twin.flags.writeable = value.flags.writeable
    memo[id(value)] = twin
    return twin


def assert_same(got, want, rtol=None, atol=0.0):
    """The same structure, shapes and dtypes, and the same values but for rounding."""
    if isinstance(want, looplift.Ragged):
        assert isinstance(got, looplift.Ragged), f"expected a Ragged, got {got!r}"
        assert_same(got.nested_row_splits, want.nested_row_splits)
        assert_same(got.flat_values, want.flat_values, rtol, atol)
    elif isinstance(want, looplift.Variant):
        assert isinstance(got, looplift.Variant), f"expected a Variant, got {got!r}"
        assert (got.shape, got.dtype) == (want.shape, want.dtype), f"expected {want!r}, got {got!r}"
        assert_same(got.components, want.components, rtol, atol)
    elif isinstance(want, tuple | list):
        assert type(got) is type(want), f"expected a {type(want).__name__}, got {got!r}"
        assert len(got) == len(want), f"expected {want!r}, got {got!r}"
        for pair in zip(got, want):
            assert_same(*pair, rtol, atol)
    elif isinstance(want, dict):
        assert isinstance(got, dict), f"expected a dict, got {got!r}"
        assert_same(list(got.items()), list(want.items()), rtol, atol)
    elif isinstance(want, np.ndarray | np.generic | int | float | complex):
        if np.ndim(want):
            assert isinstance(got, np.ndarray), f"expected an array, got {got!r}"
        got, want = np.asarray(got), np.asarray(want)
        assert (got.shape, got.dtype) == (want.shape, want.dtype), f"expected {want!r}, got {got!r}"
        if want.dtype.kind in "fc":
            rtol = TOLERANCE[want.real.dtype.itemsize] if rtol is None else rtol
            np.testing.assert_allclose(got, want, rtol, atol + np.finfo(want.dtype).tiny)
        else:
            np.testing.assert_array_equal(got, want)
    else:
        assert type(got) is type(want), f"expected {want!r}, got {got!r}"
        if hasattr(want, "__dict__") and not callable(want):
            assert_same(vars(got), vars(want), rtol, atol)
        else:
            assert got == want or callable(want), f"expected {want!r}, got {got!r}"
