"""The prelude's rules for variants. Outside kernels they run as small kernels.

A variant keeps its components as the rows of one dense or ragged array, `_rows`, so unbatching and
restacking move no values. If components may be missing, `_slots` holds each one's row, or -1.
Types are known when compiling, but a wrong one is an error only where a component has it.
"""

import math

import numpy as np
import prelude

import looplift

# ruff: noqa: F821 (the prelude's files share one namespace)


def looplift__Variant(components, shape=None, dtype=None):
    if not prelude.is_list(components):
        components = list(components)
    dtype, ndim, splits_dtype, may_lack = prelude.component_type(components, dtype)
    shape = prelude.variant_shape(shape, len(components))
    slots = None
    if may_lack:
        present = np.array([component is not None for component in components], np.bool_)
        slots = prelude.variant_slots(present)
        components = [component for component in components if component is not None]
    if ndim is None:
        rows = np.zeros(0, dtype)
    elif ndim == 0:
        rows = np.array(components, dtype)
    else:
        rows = with_splits_dtype(looplift.ragged(components), splits_dtype)
    return prelude.variant_of(rows, slots, shape)


def prelude__stacked_components(values, levels):
    """The rows of a variant, from each component's flat values and its splits at every level."""
    components = [component_from(values, levels, at) for at in range(len(values))]
    return looplift.Variant(components)._rows


def component_from(values, levels, at):
    if not levels:
        return values[at]
    return prelude.rows_of(component_from(values, levels[1:], at), levels[0][at])


def prelude__variant_shape(shape, count):
    """The shape of a variant of `count` components."""
    shape = (count,) if shape is None else tuple([int(extent) for extent in shape])
    for extent in shape:
        if extent < 0:
            raise ValueError(f"shape {shape} has a negative extent")
    # Floats are exact for any count, and do not overflow.
    if math.prod([float(extent) for extent in shape]) != count:
        raise ValueError(f"{count} components do not fill shape {shape}")
    return shape


def prelude__variant_slots(present):
    return np.where(present, np.cumsum(present) - 1, -1)


def component_at(variant, at):
    if variant._slots is None:
        return variant._rows[at]
    return variant._rows[variant._slots[at]] if variant._slots[at] >= 0 else None


def looplift__to_variant(rows, batched=False):
    rows = array_or_rows(rows)
    if prelude.constant(batched, "batched"):
        if rows.ndim == 0:
            raise ValueError("a 0-d array has no rows to unbatch")
        return prelude.variant_of(rows, None, (len(rows),))
    if not isinstance(rows, looplift.Ragged):
        return prelude.variant_of(rows[None], None, ())
    splits = splits_as(np.arange(2) * len(rows), rows.row_splits.dtype)
    return prelude.variant_of(prelude.rows_of(rows, splits), None, ())


def looplift__from_variant(variant, ragged_rank, splits_dtype=np.int64):
    if not isinstance(variant, looplift.Variant):
        raise TypeError("from_variant takes a Variant")
    rows, shape, dtype = variant._rows, variant.shape, np.dtype(splits_dtype)
    ragged_rank = prelude.constant(ragged_rank, "ragged_rank")
    if dtype != np.int32 and dtype != np.int64:
        raise ValueError(f"splits are int32 or int64, not {dtype}")
    if ragged_rank < 0 or 0 < ragged_rank < len(shape):
        raise ValueError(f"a variant of shape {shape} cannot make ragged rank {ragged_rank}")
    if variant._slots is not None and np.any(variant._slots < 0):
        raise ValueError(f"component {np.argmax(variant._slots < 0)} is missing")
    rows = as_components(rows, max(ragged_rank - len(shape), 0), dtype)
    if not shape:
        return rows[0]
    if ragged_rank == 0:
        rows = as_dense_rows(rows)
        return rows if len(shape) == 1 else rows.reshape(*shape, *rows.shape[1:])
    return rows_grouped(with_splits_dtype(as_ragged_rows(rows), dtype), shape)


def ragged_rank_of(rows):
    return rows.ragged_rank if isinstance(rows, looplift.Ragged) else 0


def flat_values_of(rows):
    return rows.flat_values if isinstance(rows, looplift.Ragged) else rows


def as_components(rows, ragged_rank, splits_dtype):
    """`rows`, each of which must have this ragged rank and these splits."""
    own = max(ragged_rank_of(rows) - 1, 0)
    if own != ragged_rank:
        if len(rows) > 0:
            raise ValueError(f"the components have ragged rank {own}, not {ragged_rank}")
        return no_rows(flat_values_of(rows), ragged_rank + 1, splits_dtype)
    if own > 0 and rows.row_splits.dtype != splits_dtype and len(rows) > 0:
        raise ValueError(f"the components have {rows.row_splits.dtype} splits, not {splits_dtype}")
    return rows


def no_rows(values, ragged_rank, splits_dtype):
    if ragged_rank == 0:
        return values
    inner = no_rows(values, ragged_rank - 1, splits_dtype)
    return prelude.rows_of(inner, np.zeros(1, splits_dtype))


def as_dense_rows(rows):
    if not isinstance(rows, looplift.Ragged):
        return rows
    length = len(rows[0]) if len(rows) > 0 else 0
    for at, row in enumerate(rows):
        if len(row) != length:
            raise ValueError(f"component {at} has {len(row)} rows, but component 0 has {length}")
    return rows.values.reshape(len(rows), length, *rows.values.shape[1:])


def as_ragged_rows(rows):
    if isinstance(rows, looplift.Ragged):
        return rows
    if rows.ndim == 1:
        if len(rows) > 0:
            raise ValueError("a 0-d component cannot be a row of a ragged array")
        return no_rows(rows, 1, np.int64)
    values = rows.reshape(len(rows) * rows.shape[1], *rows.shape[2:])
    return prelude.rows_of(values, np.arange(len(rows) + 1) * rows.shape[1])


def rows_grouped(rows, shape):
    """`rows` under one more level, of equal lengths, for each axis of `shape` after the first."""
    if len(shape) == 1:
        return rows
    splits = splits_as(np.arange(math.prod(shape[:-1]) + 1) * shape[-1], rows.row_splits.dtype)
    return rows_grouped(prelude.rows_of(rows, splits), shape[:-1])


def looplift__to_variant_grad(grads, forward):
    if not isinstance(grads, looplift.Variant):
        raise TypeError("to_variant_grad takes its gradients as a Variant")
    batched = len(grads.shape) > 0
    forward = looplift.to_variant(forward, batched)
    if grads.shape != forward.shape:
        raise ValueError(f"the gradients have shape {grads.shape}, not {forward.shape}")
    rows = forward._rows
    zeros = np.zeros(flat_values_of(rows).shape, rows.dtype)
    total = rows.with_flat_values(zeros) if isinstance(rows, looplift.Ragged) else zeros
    for at, grad in enumerate(grads.components):
        if grad is not None:
            check_gradient(at, array_or_rows(grad), total[at], rows.dtype)
            total[at] = grad
    return zeros if batched or isinstance(rows, looplift.Ragged) else zeros[0]


def check_gradient(at, grad, like, dtype):
    own, wanted = ragged_rank_of(grad), ragged_rank_of(like)
    if grad.dtype != dtype:
        raise ValueError(f"gradient {at} is {grad.dtype}, not {dtype}")
    if own != wanted:
        raise ValueError(f"gradient {at} has ragged rank {own}, not {wanted}")
    if own > 0 and grad.row_splits.dtype != like.row_splits.dtype:
        own, wanted = grad.row_splits.dtype, like.row_splits.dtype
        raise ValueError(f"gradient {at} has {own} splits, not {wanted}")
    own, wanted = flat_values_of(grad).shape, flat_values_of(like).shape
    if own != wanted:
        raise ValueError(f"gradient {at} has flat values of shape {own}, not {wanted}")
