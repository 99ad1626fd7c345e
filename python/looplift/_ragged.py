"""Ragged arrays from Python's lists, and back into them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ._native import Ragged


def ragged(rows: Iterable[Any]) -> Ragged:
    """A ragged array whose rows are copies of these arrays, lists or `Ragged`s.

    Each level of lists is a ragged level. An array's axes after its first stay dense.
    """
    if not isinstance(rows, Ragged) and hasattr(rows, "to_pylist"):
        rows = Ragged.from_arrow(rows)  # pyarrow would hand out each item as an object of its own.
    if isinstance(rows, Ragged):
        levels = [level.astype(np.int64) for level in rows.nested_row_splits]
        return Ragged.from_nested_row_splits(rows.flat_values.copy(), levels)
    rows = list(rows)
    for at, row in enumerate(rows):
        if not hasattr(row, "__len__"):
            raise TypeError(f"row {at} of a ragged array must be an array or a list, not {row!r}")
    splits = np.zeros(len(rows) + 1, np.int64)
    np.cumsum([len(row) for row in rows], out=splits[1:])
    # An empty list says nothing of dtype or depth.
    telling = [row for row in rows if not isinstance(row, list | tuple) or row]
    return Ragged.from_row_splits(_joined(telling), splits)


def _joined(rows: list[Any]) -> Any:
    """The items of all the rows, one row after another."""
    if any(isinstance(row, Ragged) for row in rows):
        parts = [row if isinstance(row, Ragged) else ragged(row) for row in rows]
        # A part without rows may have come from an empty list.
        parts = [part for part in parts if part] or parts
        if len({part.ragged_rank for part in parts}) > 1:
            raise ValueError("the rows of a ragged array must have the same ragged rank")
        lengths = np.concatenate([[0], *(part.row_lengths() for part in parts)])
        return Ragged.from_row_splits(_joined([part.values for part in parts]), np.cumsum(lengths))
    if any(isinstance(row, np.ndarray) for row in rows):
        return np.concatenate(rows)
    items = [item for row in rows for item in row]
    kinds = set(map(type, items))
    if type(None) in kinds:
        raise ValueError("a ragged array cannot hold None: fill or drop those items first")
    nested = {issubclass(kind, list | tuple | np.ndarray | Ragged) for kind in kinds}
    if len(nested) > 1:
        raise ValueError("the rows of a ragged array must all have the same depth")
    if True in nested:
        return ragged(items)
    return np.array(items, object if items and isinstance(items[0], str) else None)


def as_operand(value: Any) -> Any:
    """A list, a tuple or a string as an array, in which strings are objects; else `value`."""
    if not isinstance(value, list | tuple | str):
        return value
    array = np.asarray(value)
    return array.astype(object) if array.dtype.kind == "U" else array


def from_arrays(rows: list[Any]) -> Ragged | None:
    """The ragged array that stands for a list of arrays, or of lists of them, if they are alike."""
    leaves = rows
    while leaves and all(type(leaf) is list for leaf in leaves):
        leaves = [item for leaf in leaves for item in leaf]
    if not all(type(leaf) is np.ndarray and leaf.ndim for leaf in leaves):
        return None
    return ragged(rows) if len({(leaf.dtype, leaf.shape[1:]) for leaf in leaves}) == 1 else None


def write_back(original: Any, copy: Any) -> None:
    """Gives an argument whatever was written to the copy that a kernel got in its place."""
    if isinstance(original, list) and isinstance(copy, np.ndarray):
        original[:] = copy.tolist()
    elif isinstance(original, list):
        for pair in zip(original, copy):
            write_back(*pair)
    elif original.astype(copy.dtype, copy=False).tobytes() != copy.tobytes():
        original[...] = copy


def describe(rows: Any) -> str:
    """Rows as nested lists, with the middle of long ones left out."""
    if isinstance(rows, np.ndarray) and not rows.ndim:
        rows = rows[()]
    if not isinstance(rows, Ragged | np.ndarray | list):
        return repr(rows) if isinstance(rows, str) else str(rows)
    shown: Iterable[int | None] = range(len(rows)) if len(rows) <= 8 else (0, 1, 2, None, -2, -1)
    return f"[{', '.join('...' if at is None else describe(rows[at]) for at in shown)}]"
