"""Arrays as sequences of Python objects."""

import itertools

import numpy as np


class Array:
    def tolist(self):
        if self.ndim == 0:
            return self.item()
        return [item.tolist() for item in self]


class Flat:
    """An array's `flat`."""

    def __init__(self, array):
        self.array = array

    def __len__(self):
        return self.array.size

    def __iter__(self):
        return (self[at] for at in range(self.array.size))

    def __array__(self):
        return self.array.reshape(-1)

    def __getitem__(self, index):
        return self.array[self.locate(index)]

    def __setitem__(self, index, value):
        where = self.locate(index)
        if np.ndim(value) > 0 and np.size(value) > 0:
            # Too few values are repeated, not broadcast.
            value = np.ravel(value)[np.arange(where[0].size) % np.size(value)]
            value = value.reshape(where[0].shape)
        self.array[where] = value

    def locate(self, index):
        size = self.array.size
        if not isinstance(index, (int, np.integer)):
            index = np.arange(size)[index]
        elif not -size <= index < size:
            raise IndexError(f"index {index} is out of bounds for size {size}")
        elif index < 0:
            index = index + size
        where = ()
        for extent in self.array.shape[::-1]:
            where, index = (index % extent, *where), index // extent
        return where


def concatenated_along(arrays, axis):
    if axis is None:
        return np.concatenate([array.ravel() for array in arrays])
    return np.moveaxis(np.concatenate([np.moveaxis(it, axis, 0) for it in arrays]), 0, axis)


def numpy__ndindex(*shape):
    if len(shape) == 1 and isinstance(shape[0], tuple):
        shape = shape[0]
    for extent in shape:
        if extent < 0:
            raise ValueError("negative dimensions are not allowed")
    return itertools.product(*[range(extent) for extent in shape])


def numpy__ndenumerate(array):
    array = np.asarray(array)
    return ((index, array[index]) for index in np.ndindex(array.shape))


def numpy__fromiter(items, dtype, count=-1):
    array = np.array(list(items), dtype)
    if count > len(array):
        raise ValueError("iterator too short")
    return array if count < 0 else array[:count].copy()


def numpy__fromfunction(function, shape, *, dtype=float, **named):
    return function(*np.indices(shape, dtype), **named)


def numpy__apply_along_axis(function, axis, array, *more, **named):
    lines = np.moveaxis(array, axis, -1)
    others = lines.shape[:-1]
    if 0 in others:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    results = np.array([function(lines[at], *more, **named) for at in np.ndindex(others)])
    axis, added = axis % array.ndim, results.ndim - 1
    results = results.reshape(others + results.shape[1:])
    return np.moveaxis(results, tuple(range(-added, 0)), tuple(range(axis, axis + added))).copy()


def split_at(ary, cuts, /, axis=0):
    """`numpy.split` at a number of places that depends on the run."""
    along, bounds = np.swapaxes(ary, 0, axis), [0, *[int(cut) for cut in cuts], ary.shape[axis]]
    return [np.swapaxes(along[bounds[at] : bounds[at + 1]], 0, axis) for at in range(len(cuts) + 1)]
