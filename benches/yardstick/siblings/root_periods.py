"""A data-dependent `while` per int32 element: the period of a square root's continued fraction."""

import numpy as np
from numba import prange

SIZES = {"small": 20, "large": 40_000}


def inputs(rng, n):
    return (rng.integers(2, 20_000, n, np.int32),)


def kernel(numbers):
    periods = np.zeros(len(numbers), np.int32)
    for i, n in enumerate(numbers):
        root = int(np.sqrt(n))
        if root * root == n:
            continue
        offset, divisor, term = 0, 1, root
        while term != 2 * root:
            offset = divisor * term - offset
            divisor = (n - offset * offset) // divisor
            term = (root + offset) // divisor
            periods[i] += 1
    return periods


def by_hand(numbers):
    periods = np.empty(len(numbers), np.int32)
    for i in prange(len(numbers)):
        n, count = np.uint32(numbers[i]), 0
        root = np.uint32(np.sqrt(n))
        if root * root != n:
            offset, divisor, term, last = np.uint32(0), np.uint32(1), root, np.uint32(2 * root)
            while term != last:
                offset = np.uint32(divisor * term - offset)
                divisor = np.uint32(np.uint32(n - offset * offset) // divisor)
                term = np.uint32(np.uint32(root + offset) // divisor)
                count += 1
        periods[i] = count
    return periods
