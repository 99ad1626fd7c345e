"""Puts arrays against pages that cannot be read, so that a stray access ends the process."""

import ctypes
import functools
import mmap

import numpy as np

ROOM = 16 << 20


@functools.cache
def arena(name):
    """The bytes between two such pages. Each name has its own."""
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, ROOM + 2 * page, mmap.MAP_PRIVATE), np.uint8)
    for guard in (memory[:page], memory[-page:]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), page, 0) == 0
    return memory[page:-page]


def guarded(array, name, at_end):
    """A row-major copy at the start or the end of an arena. It lasts until the arena's next use."""
    memory = arena(name)
    assert array.nbytes <= ROOM
    copy = np.ndarray(array.shape, array.dtype, memory, ROOM - array.nbytes if at_end else 0)
    copy[...] = array
    return copy


def unwritable_zeros(count, dtype):
    """An array that claims to be writable, and ends the process if it is written."""
    zeros = np.frombuffer(mmap.mmap(-1, count * np.dtype(dtype).itemsize, mmap.MAP_PRIVATE), dtype)
    address = ctypes.c_void_p(zeros.ctypes.data)
    assert ctypes.CDLL(None).mprotect(address, zeros.nbytes, mmap.PROT_READ) == 0
    return zeros
