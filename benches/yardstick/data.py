"""Random ragged inputs."""

import numpy as np

from looplift import Ragged


def poisson_splits(rng: np.random.Generator, rows: int, mean: float, least: int = 0) -> np.ndarray:
    return np.cumsum(np.concatenate(([0], least + rng.poisson(mean - least, rows))))


def long_tailed_splits(rng: np.random.Generator, rows: int, median: float) -> np.ndarray:
    lengths = np.ceil(rng.lognormal(np.log(median), 1.0, rows)).astype(np.int64)
    return np.cumsum(np.concatenate(([0], lengths)))


def rows(values: np.ndarray, splits: np.ndarray, dtype: type | None = None) -> Ragged:
    return Ragged.from_row_splits(values.astype(dtype or values.dtype), splits)
