"""Variants outside kernels. Each function runs the code that a kernel would run."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._native import Ragged, evaluate
from ._ragged import as_operand, describe


class Variant:
    """An array of components: each a `Ragged`, a plain array or `None`, which is missing.

    The components are copied. `shape` defaults to one axis, and `dtype` to theirs.
    """

    __slots__ = ("_parts",)
    __module__ = "looplift"
    # The array whose rows the components are; the row of each, if some are missing; the shape.
    _parts: tuple[Any, Any, tuple[int, ...]]

    def __init__(
        self,
        components: Iterable[Any],
        shape: Iterable[int] | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        given = [_as_array(it) if np.isscalar(it) else it for it in components]
        shape = None if shape is None else tuple(map(operator.index, shape))
        dtype = None if dtype is None else np.dtype(dtype)
        self._parts = _native.pack_components(given, shape, dtype)

    @classmethod
    def _of(cls, *parts: Any) -> "Variant":
        variant = cls.__new__(cls)
        variant._parts = parts
        return variant

    @property
    def shape(self) -> tuple[int, ...]:
        """The extents."""
        return self._parts[2]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the components' items."""
        dtype: np.dtype[Any] = self._parts[0].dtype
        return dtype

    @property
    def components(self) -> list[Any]:
        """A new list of the components in row-major order, as views."""
        rows, slots, _ = self._parts
        order = range(len(rows)) if slots is None else slots.tolist()
        return [None if at < 0 else rows[at] if rows.ndim > 1 else rows[at, ...] for at in order]

    def __reduce__(self) -> tuple[Any, ...]:
        return Variant._of, self._parts

    def __repr__(self) -> str:
        return f"Variant({describe(self.components)}, shape={self.shape}, dtype={self.dtype})"


def to_variant(rows: Any, batched: bool = False) -> Variant:
    """A variant that holds `rows` whole, or if `batched` each of its rows. No value is copied."""
    expression = f"looplift.to_variant(rows, {bool(batched)})"
    variant: Variant = evaluate(expression, rows=_as_array(rows))
    return variant


def from_variant(variant: Variant, ragged_rank: int, splits_dtype: DTypeLike = np.int64) -> Any:
    """The components, restacked so that each axis of the variant is a ragged level.

    For ragged rank 0 they must have one shape, and give a plain array.
    """
    expression = f"looplift.from_variant(variant, {operator.index(ragged_rank)}, dtype)"
    return _as_array(evaluate(expression, variant=variant, dtype=np.dtype(splits_dtype)))


def to_variant_grad(grads: Variant, forward: Any) -> Any:
    """The gradient of `to_variant` for the flat values of `forward`; zeros where one is missing."""
    forward = _as_array(forward)
    flat = getattr(forward, "flat_values", forward)
    if isinstance(flat, np.ndarray) and flat.dtype == object:
        # Only its shape matters, so its objects need not be strings.
        flat = np.full(flat.shape, "", object)
        forward = forward.with_flat_values(flat) if isinstance(forward, Ragged) else flat
    expression = "looplift.to_variant_grad(grads, forward)"
    return _as_array(evaluate(expression, grads=grads, forward=forward))


def _as_array(value: Any) -> Any:
    value = as_operand(value)
    return np.asarray(value) if np.isscalar(value) else value
