"""`looplift.TensorArray`."""

import numpy as np


class TensorArray:
    """`slots` holds the position in `items` of what each slot was given, or -1."""

    def __init__(self, dtype, size=0, dynamic_size=False, element_shape=None):
        if size < 0:
            raise ValueError(f"a TensorArray cannot have {size} slots")
        self.dtype, self.dynamic_size = np.dtype(dtype), dynamic_size
        self.element_shape = None if element_shape is None else tuple(element_shape)
        self.slots, self.items = [-1] * size, []

    def __getitem__(self, index):
        return self.read(index)

    def __setitem__(self, index, value):
        self.write(index, value)

    def size(self):
        return len(self.slots)

    def write(self, index, value):
        self.check(index, self.dynamic_size)
        is_python = isinstance(value, (int, float, complex)) and not isinstance(value, np.generic)
        item = np.array(value, self.dtype) if is_python else np.array(value)
        if item.dtype != self.dtype:
            raise TypeError(f"cannot write {item.dtype} to a TensorArray of {self.dtype}")
        if (shape := self.element_shape) is not None:
            if len(shape) != item.ndim:
                raise ValueError(f"shape {item.shape} contradicts element_shape {shape}")
            for wanted, own in zip(shape, item.shape):
                if wanted is not None and wanted != own:
                    raise ValueError(f"shape {item.shape} contradicts element_shape {shape}")
        while len(self.slots) <= index:
            self.slots.append(-1)
        if self.slots[index] < 0:
            self.slots[index] = len(self.items)
            self.items.append(item)
        else:
            self.items[self.slots[index]] = item
        return self

    def read(self, index):
        self.check(index, False)
        at = self.slots[index]
        return self.zeros() if at < 0 else self.items[at].copy()

    def unstack(self, array):
        for index, item in enumerate(array):
            self.write(index, item)
        return self

    def stack(self):
        if not self.slots:
            return np.zeros((0, *self.known_shape(0)), self.dtype)
        return np.stack(self.filled())

    def concat(self):
        if not self.slots:
            return np.zeros((0, *self.known_shape(1)), self.dtype)
        return np.concatenate(self.filled())

    def check(self, index, may_grow):
        if index < 0 or (index >= len(self.slots) and not may_grow):
            raise IndexError(f"index {index} is out of range for {len(self.slots)} slots")

    def filled(self):
        zeros = self.zeros()
        return [zeros if at < 0 else self.items[at] for at in self.slots]

    def zeros(self):
        if self.element_shape is None or None in self.element_shape:
            for at in self.slots:
                if at >= 0:
                    return np.zeros_like(self.items[at])
        return np.zeros(self.known_shape(0), self.dtype)

    def known_shape(self, start):
        if self.element_shape is None or None in self.element_shape[start:]:
            raise ValueError("a TensorArray with no written slot needs a complete element_shape")
        return self.element_shape[start:]
