"""Ragged outputs: the run-length encoding of each row of int16 labels."""

import numpy as np
from data import poisson_splits, rows

import looplift

SIZES = {"small": 10, "large": 200_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 40, least=1)
    labels = np.cumsum(rng.random(splits[-1]) < 0.3) % 500
    return (rows(labels, splits, np.int16),)


def kernel(tracks):
    labels, lengths = [], []
    for track in tracks:
        changes = np.flatnonzero(track[1:] != track[:-1]) + 1
        edges = np.concatenate(([0], changes, [len(track)]))
        labels.append(track[edges[:-1]])
        lengths.append(np.diff(edges))
    return looplift.ragged(labels), looplift.ragged(lengths)


def by_hand(values, splits):
    # Counting first is cheaper than touching the fresh pages of a buffer of the worst-case size.
    most = len(splits)
    for k in range(len(values) - 1):
        most += values[k] != values[k + 1]
    labels, lengths = np.empty(most, np.int16), np.empty(most, np.int64)
    new_splits, end = np.zeros_like(splits), np.uint64(0)
    for i in range(len(splits) - 1):
        track = values[splits[i] : splits[i + 1]]
        first, label, start = end, track[0], np.uint64(0)
        # No branch: every item rewrites where its run stops, and a change moves on to the next.
        for j in range(len(track)):
            end += np.uint64(track[j] != label)
            label, lengths[end] = track[j], j + 1
        end += np.uint64(1)
        for k in range(first, end):
            stop = np.uint64(lengths[k])
            labels[k], lengths[k], start = track[start], stop - start, stop
        new_splits[i + 1] = end
    return labels[:end], new_splits, lengths[:end], new_splits


def with_numpy(values, splits):
    begins = np.ones(len(values) + 1, np.bool_)
    np.not_equal(values[1:], values[:-1], begins[1:-1])
    begins[splits] = True
    edges = np.flatnonzero(begins)
    new_splits = np.searchsorted(edges, splits)
    return values[edges[:-1]], new_splits, np.diff(edges), new_splits
