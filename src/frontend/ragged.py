"""The prelude's operations on whole ragged arrays. Outside kernels they run as small kernels.

`prelude.rows_of(values, splits)` makes a ragged array without looking at the splits. That is safe
because each row's bounds are checked where the row is used.
"""

import numpy as np
import prelude

import looplift


class Ragged:
    def __getitem__(self, index):
        """Every subscript but an integer and a slice without a step, which are views."""
        if isinstance(index, looplift.Ragged):
            return rows_masked(self, index)
        if index is ...:
            return self
        if not isinstance(index, tuple):
            return rows_taken(self, row_numbers(len(self), index))
        if index[1:] and is_integer(index[0]):
            return self[index[0]][index[1:] if index[2:] else index[1]]
        index = without_ellipsis(index, self.ndim)
        if not index[1:]:
            return self[index[0]] if index else self
        return within_rows(self[index[0]], index[1:])

    def __setitem__(self, index, value):
        if isinstance(index, tuple) and index[1:] and is_integer(index[0]):
            self[index[0]][index[1:] if index[2:] else index[1]] = value
        elif index is ...:
            self.flat_values[...] = spread(value, self)
        elif is_integer(index) or (isinstance(index, slice) and index.step is None):
            self[index][...] = value
        else:
            flat = self.flat_values
            places = self.with_flat_values(np.arange(flat.size).reshape(flat.shape))[index]
            if isinstance(places, looplift.Ragged):
                places, value = places.flat_values, spread(value, places)
            flat[places if flat.ndim == 1 else np.unravel_index(places, flat.shape)] = value

    def row_lengths(self):
        return np.diff(self.row_splits)

    def tolist(self):
        return [row.tolist() for row in self]

    def with_flat_values(self, values):
        if isinstance(self.values, looplift.Ragged):
            return prelude.rows_of(self.values.with_flat_values(values), self.row_splits)
        values = np.asarray(values)
        if values.ndim == 0 or len(values) != len(self.values):
            raise ValueError(f"shape {values.shape} does not fit {len(self.values)} flat values")
        return prelude.rows_of(values, self.row_splits)

    def to_padded(self, fill=None, length=None):
        values = self.values
        if isinstance(values, looplift.Ragged):
            values = values.to_padded(fill)
        rows = prelude.rows_of(values, self.row_splits)
        if length is None:
            length = 0
            for row in rows:
                length = max(length, len(row))
        padded = np.zeros((len(rows), length, *values.shape[1:]), values.dtype)
        if fill is not None:
            padded[...] = fill
        for at, row in enumerate(rows):
            padded[at, : len(row)] = row[:length]
        return padded


# Construction


def looplift__Ragged__from_padded(padded, *lengths):
    padded = np.asarray(padded)
    if not 0 < len(lengths) < padded.ndim:
        raise ValueError("from_padded takes row lengths for one or more axes after the first")
    splits = splits_of(lengths[0])
    if len(splits) != len(padded) + 1:
        raise ValueError(f"there are {len(splits) - 1} lengths for {len(padded)} rows")
    for at, length in enumerate(np.asarray(lengths[0])):
        if length > padded.shape[1]:
            raise ValueError(f"row {at} has length {length}, but is padded to {padded.shape[1]}")
    values = np.zeros((splits[-1], *padded.shape[2:]), padded.dtype)
    for at, row in enumerate(prelude.rows_of(values, splits)):
        row[...] = padded[at, : len(row)]
    if lengths[1:]:
        return rows_in(looplift.Ragged.from_padded(values, *lengths[1:]), splits)
    return prelude.rows_of(values, splits)


def looplift__Ragged__from_row_lengths(values, lengths):
    return looplift.Ragged.from_row_splits(values, splits_of(lengths))


def looplift__Ragged__from_nested_row_splits(values, splits):
    levels = tuple(splits)
    if not levels:
        raise ValueError("a ragged array needs at least one level of row splits")
    if levels[1:]:
        values = looplift.Ragged.from_nested_row_splits(values, levels[1:])
    return looplift.Ragged.from_row_splits(values, levels[0])


def looplift__Ragged__from_row_splits(values, splits):
    values, splits = array_or_rows(values), np.asarray(splits)
    if values.ndim == 0:
        raise ValueError("the values of a ragged array need at least one axis")
    return rows_in(values, prelude.checked_splits(splits, len(values), "row splits"))


def prelude__checked_splits(splits, count, what):
    """The splits as 32 or 64 bits, if they cut `count` values into rows."""
    if splits.ndim != 1:
        raise ValueError(f"{what} are {splits.ndim}-d, not 1-d")
    if len(splits) == 0:
        raise ValueError(f"{what} are empty: even no rows need the split 0")
    splits = as_positions(splits, what)
    if splits[0] != 0:
        raise ValueError(f"{what} must start at 0, but position 0 holds {splits[0]}")
    # A fall makes a split or a step negative. Gathering sign bits needs no comparison.
    if np.bitwise_or.reduce(splits[1:] | (splits[1:] - splits[:-1])) < 0:
        at = 1
        while splits[at] >= splits[at - 1]:
            at += 1
        raise ValueError(f"{what} fall from {splits[at - 1]} to {splits[at]} at position {at}")
    if splits[-1] != count:
        raise ValueError(
            f"{what} must end at {count}, the number of values, "
            f"but position {len(splits) - 1} holds {splits[-1]}"
        )
    return splits


def rows_in(values, splits):
    """As `rows_of`, with every level widened if one is wide."""
    rows = prelude.rows_of(values, splits)
    if isinstance(values, looplift.Ragged) and values.row_splits.dtype != splits.dtype:
        return with_splits_dtype(rows, np.int64)
    return rows


def as_positions(numbers, what):
    if numbers.dtype == np.int32 or numbers.dtype == np.int64:
        return numbers
    if not np.issubdtype(numbers.dtype, np.integer) and numbers.size > 0:
        raise ValueError(f"{what} are {numbers.dtype}, not integers")
    return numbers.astype(np.int64)


def splits_of(lengths):
    lengths = as_positions(np.asarray(lengths), "row lengths")
    if lengths.ndim != 1:
        raise ValueError(f"row lengths are {lengths.ndim}-d, not 1-d")
    splits, end = np.zeros(len(lengths) + 1, np.int64), 0
    for at, length in enumerate(lengths):
        if length < 0:
            raise ValueError(f"row {at} has length {length}")
        end += int(length)
        splits[at + 1] = end
    return splits_as(splits, lengths.dtype)


def splits_as(splits, dtype):
    if splits.dtype == dtype:
        return splits
    if splits[-1] > np.iinfo(dtype).max:
        raise ValueError(f"{splits[-1]} values are too many for {np.dtype(dtype)} splits")
    return splits.astype(dtype)


def with_splits_dtype(rows, dtype):
    if not isinstance(rows, looplift.Ragged):
        return rows
    return prelude.rows_of(with_splits_dtype(rows.values, dtype), splits_as(rows.row_splits, dtype))


def array_or_rows(value):
    return value if isinstance(value, looplift.Ragged) else np.asarray(value)


def rows_concatenated(parts, axis=0):
    if axis != 0:
        raise ValueError("ragged arrays are concatenated along axis 0")
    return looplift.ragged(parts).values


# Subscripts


def is_integer(index):
    return isinstance(index, (int, np.integer)) or (
        isinstance(index, np.ndarray) and index.ndim == 0 and np.issubdtype(index.dtype, np.integer)
    )


def without_ellipsis(index, ndim):
    if not index:
        return index
    if index[0] is ...:
        return (slice(None),) * (ndim - len(index) + 1) + index[1:]
    if ndim == 0:
        raise IndexError("too many indices for the ragged array")
    return index[:1] + without_ellipsis(index[1:], ndim - 1)


def row_numbers(count, index):
    if index is None or (not isinstance(index, slice) and np.ndim(index) != 1):
        raise TypeError("rows are chosen by an integer, a slice, a 1-d array or a ragged mask")
    if isinstance(index, list) and not index:
        return np.arange(0)
    return np.arange(count)[index]


def numbered(rows):
    """Rows that hold the positions of their items in `rows.values`."""
    return prelude.rows_of(np.arange(len(rows.values)), rows.row_splits)


def rows_taken(rows, positions):
    if not isinstance(rows, looplift.Ragged):
        return rows[positions]
    numbers = numbered(rows)
    return items_taken(rows, looplift.ragged([numbers[at] for at in positions]), ())


def items_taken(rows, chosen, index):
    """Rows of the items at the `chosen` positions in `rows.values`, each subscripted by `index`."""
    values = within_rows(rows_taken(rows.values, np.asarray(chosen.values, np.int64)), index)
    return prelude.rows_of(values, splits_as(chosen.row_splits, rows.row_splits.dtype))


def within_rows(rows, index):
    """`rows[:, *index]`."""
    if not index:
        return rows
    for part in index:
        if not is_integer(part) and not isinstance(part, slice):
            raise TypeError("within several rows, a subscript is an integer or a slice")
    if not isinstance(rows, looplift.Ragged):
        return rows[(slice(None), *index)]
    first, rest = index[0], index[1:]
    if is_integer(first):
        positions = np.array([row[first] for row in numbered(rows)], np.int64)
        return within_rows(rows_taken(rows.values, positions), rest)
    if first.start is None and first.stop is None and first.step is None:
        return prelude.rows_of(within_rows(rows.values, rest), rows.row_splits)
    return items_taken(rows, looplift.ragged([row[first] for row in numbered(rows)]), rest)


def rows_masked(rows, mask):
    if mask.dtype != np.bool_ or mask.flat_values.ndim != 1:
        raise TypeError("a ragged subscript is a boolean mask without dense axes")
    check_same_rows(mask, rows)
    if isinstance(mask.values, looplift.Ragged):
        return prelude.rows_of(rows_masked(rows.values, mask.values), rows.row_splits)
    splits = splits_of([np.count_nonzero(row) for row in mask])
    return prelude.rows_of(rows.values[mask.values], splits_as(splits, rows.row_splits.dtype))


# Elementwise operations


def check_same_rows(rows, like):
    if not isinstance(like, looplift.Ragged):
        raise ValueError("a ragged array has more ragged levels than the one that it must fit")
    own, wanted = rows.row_splits, like.row_splits
    if prelude.is_same_view(own, wanted):
        return
    if len(own) != len(wanted):
        raise ValueError(f"ragged arrays of {len(rows)} and {len(like)} rows do not fit each other")
    if np.any(own != wanted):
        at = np.argmax(own != wanted)
        raise ValueError(f"row splits differ at position {at}: {own[at]} and {wanted[at]}")


def spread(operand, like):
    """What broadcasts against `like.flat_values` as `operand` does against `like`."""
    if not isinstance(operand, looplift.Ragged) and np.ndim(operand) < like.flat_values.ndim:
        return operand
    return spread_over_rows(array_or_rows(operand), like)


def spread_over_rows(operand, like):
    if isinstance(operand, looplift.Ragged):
        check_same_rows(operand, like)
        return spread_over_rows(operand.values, like.values)
    shape = operand.shape
    if operand.ndim > like.ndim:
        raise ValueError(f"shape {shape} has more axes than the ragged array")
    operand = operand[(slice(None), *(None,) * (like.ndim - operand.ndim))]
    if not isinstance(like, looplift.Ragged):
        return operand
    if operand.shape[1] != 1 or (len(operand) != 1 and len(operand) != len(like)):
        raise ValueError(f"shape {shape} does not give one value to each of {len(like)} rows")
    operand = np.broadcast_to(operand[:, 0], (len(like), *operand.shape[2:]))
    repeated = np.zeros((len(like.values), *operand.shape[1:]), operand.dtype)
    for at, row in enumerate(prelude.rows_of(repeated, like.row_splits)):
        row[...] = operand[at]
    return spread_over_rows(repeated, like.values)


# Along an axis


def inner_axis(rows, axis):
    """The position of an axis, which must be the last ragged one or a dense one after it."""
    axis = prelude.constant(axis, "axis")
    if not -rows.ndim <= axis < rows.ndim:
        raise ValueError(f"axis {axis} is out of bounds for a ragged array of {rows.ndim} axes")
    if axis % rows.ndim < rows.ragged_rank:
        raise ValueError(f"axis {axis} runs across rows of differing lengths")
    return axis % rows.ndim


def rows_reduced(function, rows, axis=None, *, keepdims=False, **options):
    keepdims = prelude.constant(keepdims, "keepdims")
    if axis is None:
        if keepdims:
            raise ValueError("`keepdims` needs an axis on a ragged array")
        return function(rows.flat_values, **options)
    axis, values = inner_axis(rows, axis), rows.values
    if isinstance(values, looplift.Ragged):
        values = rows_reduced(function, values, axis - 1, keepdims=keepdims, **options)
    elif axis > 1:
        values = function(values, axis=axis - 1, keepdims=keepdims, **options)
    else:
        reduced = np.array([function(row, axis=0, **options) for row in rows])
        if values.ndim > 1:
            reduced = reduced.reshape(len(rows), *values.shape[1:])
        return reduced[:, None] if keepdims else reduced
    return prelude.rows_of(values, rows.row_splits)


def rows_scanned(function, rows, axis=None, **options):
    if axis is None:
        return function(rows.flat_values, axis=None, **options)
    axis, values = inner_axis(rows, axis), rows.values
    if isinstance(values, looplift.Ragged):
        scanned = rows_scanned(function, values, axis - 1, **options)
    elif axis > 1:
        scanned = function(values, axis=axis - 1, **options)
    else:
        scanned = np.zeros(values.shape, function(values[:0], axis=0, **options).dtype)
        for row, out in zip(rows, prelude.rows_of(scanned, rows.row_splits)):
            out[...] = function(row, axis=0, **options)
    return prelude.rows_of(scanned, rows.row_splits)


def rows_sorted(function, rows, axis=-1, **options):
    return rows_scanned(function, rows, axis, **options)
