"""Gives `Ragged` its operators and NumPy's functions. Each runs the code that a kernel would."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ._native import ALONG_AN_AXIS, ELEMENTWISE, METHODS, Ragged, evaluate
from ._ragged import as_operand, ragged


class _Methods(NDArrayOperatorsMixin):
    """The methods of `Ragged` that are written in Python."""

    def __array_ufunc__(self: Any, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.signature:
            return NotImplemented
        return _elementwise(ufunc, *inputs, **options)

    def __array_function__(self: Any, function: Any, _: Any, args: Any, options: Any) -> Any:
        name = function.__name__
        if name in ELEMENTWISE:
            return _elementwise(function, *args, **options)
        if name in ALONG_AN_AXIS:
            return _along(name, *args, **options)
        if function is np.concatenate:
            return _concatenated(*args, **options)
        return function.__wrapped__(*args, **options)

    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> Any:
        if np.ptp(self.row_lengths() if len(self) else 0) or copy is False:
            raise ValueError("a Ragged is not a plain array: use `flat_values` or `to_padded()`")
        return np.array(list(self), dtype)

    def with_flat_values(self: Any, values: Any) -> Any:
        """The same rows over other flat values, which are not copied."""
        return Ragged.from_nested_row_splits(np.asarray(values), self.nested_row_splits)

    def to_padded(self: Any, fill: Any = None, length: int | None = None) -> Any:
        """A plain array in which short rows end in `fill`, by default zeros.

        `length` cuts or pads axis 1 to that extent.
        """
        fill = as_operand(fill)
        return evaluate("rows.to_padded(fill, length)", rows=self, fill=fill, length=length)

    @classmethod
    def from_padded(cls, padded: Any, *lengths: Any) -> Any:
        """A copy of the start of each row. Each array of lengths makes one more axis ragged."""
        padded, lengths = np.asarray(padded), tuple(map(np.asarray, lengths))
        expression = "looplift.Ragged.from_padded(padded, *lengths)"
        return evaluate(expression, padded=padded, lengths=lengths)

    @classmethod
    def from_row_lengths(cls, values: Any, lengths: Any) -> Any:
        """Rows of these lengths, one after another. The values are not copied."""
        expression = "looplift.Ragged.from_row_lengths(values, lengths)"
        return evaluate(expression, values=as_operand(values), lengths=np.asarray(lengths))


def _has_axes(operand: Any) -> bool:
    return not isinstance(operand, type) and (isinstance(operand, Ragged) or np.ndim(operand) > 0)


def _elementwise(function: Any, *inputs: Any, out: Any = None, **options: Any) -> Any:
    target = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if target is not None and not isinstance(target, Ragged):
        raise TypeError("`out` must be one `Ragged` when an operand is")
    operands = list(inputs if target is None else (target, *inputs))
    places = [at for at, it in enumerate(operands) if _has_axes(it)]
    arrays = tuple(as_operand(operands[at]) for at in places)
    if all(it is arrays[0] for it in arrays):
        like, flat = arrays[0], [it.flat_values for it in arrays]
    else:
        align = "aligned" if target is None else "aligned_with_first"
        like, *flat = evaluate(f"prelude.{align}(*arrays)", arrays=arrays)
    for at, values in zip(places, flat):
        operands[at] = values
    if target is not None:
        function(*operands[1:], out=target.flat_values, **options)
        return target
    result = function(*operands, **options)
    if isinstance(result, tuple):
        return tuple(map(like.with_flat_values, result))
    return like.with_flat_values(result)


def _along(name: str, rows: Ragged, axis: Any = ..., **options: Any) -> Any:
    # The axis and `keepdims` decide the type of the result, so they are part of the expression.
    given = [] if axis is ... else [f"axis={None if axis is None else operator.index(axis)}"]
    if "keepdims" in options:
        given.append(f"keepdims={bool(options.pop('keepdims'))}")
    if options.get("dtype") is not None:
        options["dtype"] = np.dtype(options["dtype"])
    given += [f"{option}={option}" for option in options]
    return evaluate(f"np.{name}(rows, {', '.join(given)})", rows=rows, **options)


def _concatenated(parts: Any, axis: int = 0) -> Any:
    if axis == 0:
        # A kernel would be compiled for each number of parts.
        return ragged(parts).values
    return evaluate("np.concatenate(parts, axis)", parts=tuple(parts), axis=axis)


def subscript(rows: Ragged, index: Any, *value: Any) -> Any:
    """`rows[index]`, or with a value `rows[index] = value`."""
    operands: dict[str, Any] = {}

    def term(part: Any) -> str:
        name = f"operand{len(operands)}"
        if part is ...:
            return "..."
        if isinstance(part, slice):
            operands[name] = (part.start, part.stop, part.step)
            return f"slice(*{name})"
        part = np.zeros(0, int) if type(part) is list and not part else as_operand(part)
        # A kernel cannot write what another of its arguments shares.
        shared = value and np.may_share_memory(getattr(part, "flat_values", part), rows.flat_values)
        operands[name] = part.copy() if shared else part
        return name

    if isinstance(index, tuple):
        text = f"({''.join(f'{term(part)}, ' for part in index)})"
    else:
        text = term(index)
    expression = f"rows.__setitem__({text}, {term(*value)})" if value else f"rows[{text}]"
    return evaluate(expression, rows=rows, **operands)


def _method(name: str) -> Callable[..., Any]:
    def method(self: Ragged, *args: Any, **options: Any) -> Any:
        return getattr(np, name)(self, *args, **options)

    method.__name__, method.__doc__ = name, f"As `np.{name}` of this array."
    return method


def _install() -> None:
    for source in (NDArrayOperatorsMixin, _Methods):
        for name, member in vars(source).items():
            if callable(member) or isinstance(member, classmethod) or name == "__hash__":
                setattr(Ragged, name, member)
    for name in METHODS:
        setattr(Ragged, name, _method(name))


_install()
