"""Seeded ragged arrays, and their contents as plain lists, for tests to compare with."""

import numpy as np
from conftest import check, kernels, outcome

import looplift
from looplift import Ragged


def sample(seed, ragged_rank, inner=(), dtype=np.float64, splits_dtype=np.int64, rows=None):
    """A random array with empty rows at every level. At ragged rank 0 it is a plain one."""
    rng = np.random.default_rng(seed)
    count, levels = rng.integers(0, 6) if rows is None else rows, []
    for _ in range(ragged_rank):
        levels.append(np.cumsum([0, *rng.integers(0, 4, count)]).astype(splits_dtype))
        count = levels[-1][-1]
    values = rng.integers(1, 100, (count, *inner))
    values = (values.astype(str) if dtype is object else values).astype(dtype)
    return Ragged.from_nested_row_splits(values, levels) if levels else values


def plain(value):
    """Nested lists of Python values."""
    if isinstance(value, looplift.Variant):
        return plain(value.components)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def gives(function, *args):
    """What the function returns, alike outside kernels and inside them."""
    result = check(function, *args)
    if isinstance(result, Exception):
        raise result
    return result


def raises(kind, words, function, *args):
    """Asserts that the function raises this, outside kernels and inside them."""
    for run in (function, *kernels(function).values()):
        error = outcome(run, args, {})[1]
        assert type(error) is kind and words in str(error), f"{run} raised {error!r}"
