"""Radio astronomy: per scan, the longest baseline between two antennas tuned to the same band."""

import numpy as np
from data import poisson_splits, rows
from numba import prange

SIZES = {"small": 10, "large": 24_000}


def inputs(rng, n):
    splits = poisson_splits(rng, n, 9)
    count = splits[-1]
    places = rng.uniform(-0.7, 1.1, count), rng.uniform(-2.7, 0.7, count)
    bands = rows(rng.integers(0, 3, count), splits, np.uint8)
    return *(rows(angles, splits, np.float32) for angles in places), bands, 6371.0


def kernel(latitudes, longitudes, bands, radius):
    baselines = np.zeros(len(bands), np.float32)
    for scan, (lat, lon, band) in enumerate(zip(latitudes, longitudes, bands)):
        for i in range(len(band)):
            for j in range(i):
                if band[i] == band[j]:
                    north, east = np.sin((lat[i] - lat[j]) / 2), np.sin((lon[i] - lon[j]) / 2)
                    haversine = north**2 + np.cos(lat[i]) * np.cos(lat[j]) * east**2
                    baselines[scan] = max(baselines[scan], 2 * radius * np.sqrt(haversine))
    return baselines


def by_hand(lat, splits, lon, _lon_splits, band, _band_splits, radius):
    baselines, half = np.empty(len(splits) - 1, np.float32), np.float32(0.5)
    cosines = np.empty_like(lat)
    for scan in prange(len(baselines)):
        best = np.float32(0)
        for i in range(splits[scan], splits[scan + 1]):
            cosines[i] = np.cos(lat[i])
            for j in range(splits[scan], i):
                if band[i] == band[j]:
                    north, east = np.sin(half * (lat[i] - lat[j])), np.sin(half * (lon[i] - lon[j]))
                    best = max(best, north * north + cosines[i] * cosines[j] * east * east)
        baselines[scan] = 2 * radius * np.sqrt(best)
    return baselines
