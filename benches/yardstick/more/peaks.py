"""Ragged outputs: where each float32 trace of about 200 samples has a peak above a height."""

import numpy as np
from data import poisson_splits, rows

import looplift

SIZES = {"small": 4, "large": 80_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 200)
    return rows(rng.normal(size=splits[-1]), splits, np.float32), 1.0


def kernel(traces, height):
    found = []
    for trace in traces:
        peaks = []
        for i in range(1, len(trace) - 1):
            if trace[i] > height and trace[i - 1] < trace[i] and trace[i] >= trace[i + 1]:
                peaks.append(i)
        found.append(np.array(peaks, np.int64))
    return looplift.ragged(found)


def by_hand(values, splits, height):
    # A vectorised pass marks and counts the peaks, and a branchless one collects them.
    marks, floor, most = np.empty(len(values), np.uint8), np.float32(height), 1
    for k in range(len(values) - 2):
        x = values[k + 1]
        mark = (x > floor) & (values[k] < x) & (x >= values[k + 2])
        marks[k] = mark
        most += mark
    peaks, new_splits, end = np.empty(most, np.int64), np.zeros_like(splits), np.uint64(0)
    for row in range(len(splits) - 1):
        marked = marks[splits[row] : splits[row + 1]]
        for i in range(len(marked) - 2):
            peaks[end] = i + 1
            end += np.uint64(marked[i])
        new_splits[row + 1] = end
    return peaks[:end], new_splits


def with_numpy(values, splits, height):
    marks, x = np.zeros(len(values) + 1, np.bool_), values[1:-1]
    marks[1:-2] = (x > height) & (values[:-2] < x) & (x >= values[2:])
    marks[splits] = marks[splits - 1] = False
    places = np.flatnonzero(marks)
    new_splits = np.searchsorted(places, splits)
    return places - np.repeat(splits[:-1], np.diff(new_splits)), new_splits
