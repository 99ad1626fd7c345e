"""The `statistics` module."""

import math

import numpy as np
import prelude
from prelude import StatisticsError


def sample(data, least):
    items = list(data)
    if len(items) < least:
        raise StatisticsError("there are too few data points")
    return items


def of_floats(items, function):
    """The function's value as a float of the items' class. That of integers may be either."""
    if not isinstance(items[0], float):
        prelude.refuse("this statistic needs floats", "convert the items, or use NumPy's")
    return np.float64(function(items)) if isinstance(items[0], np.float64) else function(items)


def spread_of(items, lost):
    middle = statistics__fmean(items)
    return math.fsum((item - middle) ** 2 for item in items) / (len(items) - lost)


def statistics__fmean(data, /):
    items = sample(data, 1)
    return math.fsum(items) / len(items)


def statistics__mean(data, /):
    return of_floats(sample(data, 1), statistics__fmean)


def statistics__variance(data, /):
    return of_floats(sample(data, 2), lambda items: spread_of(items, 1))


def statistics__pvariance(data, /):
    return of_floats(sample(data, 1), lambda items: spread_of(items, 0))


def statistics__stdev(data, /):
    return math.sqrt(spread_of(sample(data, 2), 1))


def statistics__pstdev(data, /):
    return math.sqrt(spread_of(sample(data, 1), 0))


def statistics__median(data, /):
    items = sorted(sample(data, 1))
    middle = len(items) // 2
    if isinstance(items[0], np.integer):
        prelude.refuse("this median may or may not be a float", "use `np.median`")
    return items[middle] if len(items) % 2 else (items[middle - 1] + items[middle]) / 2
