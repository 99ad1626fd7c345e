"""What the compiler's hints and `TensorArray` do in CPython."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

Shape = Sequence[int | None]


def loop_options(
    *,
    name: str | None = None,
    carried: Sequence[str] | None = None,
    include: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    undefined: Sequence[str] | None = None,
    maximum_iterations: int | None = None,
    shape_invariants: Mapping[str, Shape] | None = None,
    parallel: bool | None = None,
) -> None:
    """Governs the loop whose first statement it is. Outside a kernel it does nothing."""
    if maximum_iterations is not None:
        raise RuntimeError(
            "maximum_iterations needs @looplift.jit: plain Python cannot end the loop"
        )


def set_element_type(items: list[Any], dtype: DTypeLike, shape: Shape | None = None) -> None:
    """Declares the items of a list in a kernel. Outside a kernel it does nothing."""


class TensorArray:
    """Numbered slots that each hold an array of one dtype."""

    def __init__(
        self,
        dtype: DTypeLike,
        size: int = 0,
        dynamic_size: bool = False,
        element_shape: Shape | None = None,
    ) -> None:
        if size < 0:
            raise ValueError(f"a TensorArray cannot have {size} slots")
        self.dtype = np.dtype(dtype)
        self.dynamic_size = dynamic_size
        self.element_shape = None if element_shape is None else tuple(element_shape)
        self._slots: list[NDArray[Any] | None] = [None] * size

    def size(self) -> int:
        """The number of slots, written or not."""
        return len(self._slots)

    def write(self, index: int, value: Any) -> Self:
        """Stores a copy of `value` in a slot."""
        index = self._checked(index, may_grow=self.dynamic_size)
        item = np.array(value, self.dtype if type(value) in (bool, int, float, complex) else None)
        if item.dtype != self.dtype:
            raise TypeError(f"cannot write {item.dtype} to a TensorArray of {self.dtype}")
        if (shape := self.element_shape) is not None and (
            len(shape) != item.ndim or any(a not in (None, b) for a, b in zip(shape, item.shape))
        ):
            raise ValueError(f"shape {item.shape} contradicts element_shape {shape}")
        self._slots += [None] * (index + 1 - len(self._slots))
        self._slots[index] = item
        return self

    def read(self, index: int) -> Any:
        """A copy of what a slot holds: zeros if it was never written."""
        item = self._slots[self._checked(index, may_grow=False)]
        return (self._zeros() if item is None else item.copy())[()]

    def unstack(self, array: NDArray[Any]) -> Self:
        """Writes `array[i]` to each slot `i`."""
        for index, item in enumerate(array):
            self.write(index, item)
        return self

    def stack(self) -> NDArray[Any]:
        """The slots along a new first axis."""
        if not self._slots:
            return np.zeros((0, *self._zeros().shape), self.dtype)
        return np.stack(self._items())

    def concat(self) -> NDArray[Any]:
        """The slots joined along their first axis."""
        if not self._slots:
            return np.zeros((0, *self._complete(self.element_shape, skip=1)), self.dtype)
        return np.concatenate(self._items())

    def __getitem__(self, index: int) -> Any:
        return self.read(index)

    def __setitem__(self, index: int, value: Any) -> None:
        self.write(index, value)

    def _checked(self, index: int, may_grow: bool) -> int:
        index = operator.index(index)
        if index < 0 or (index >= len(self._slots) and not may_grow):
            raise IndexError(f"index {index} is out of range for {len(self._slots)} slots")
        return index

    def _items(self) -> list[NDArray[Any]]:
        zeros = self._zeros()
        return [zeros if item is None else item for item in self._slots]

    def _zeros(self) -> NDArray[Any]:
        shape = self.element_shape
        if shape is None or None in shape:
            shape = next((item.shape for item in self._slots if item is not None), shape)
        return np.zeros(self._complete(shape), self.dtype)

    @staticmethod
    def _complete(shape: Shape | None, skip: int = 0) -> list[int]:
        if shape is None or None in shape[skip:]:
            raise ValueError("a TensorArray with no written slot needs a complete element_shape")
        return [extent or 0 for extent in shape[skip:]]
