"""Fits a model to sequences of differing lengths with `scipy.optimize`.

Each sequence drives a leaky level, which is seen once, with noise, at the sequence's end.
"""

import math
from typing import Any

import numpy as np
from scipy.optimize import minimize

import looplift


def final_level(weights: Any, events: Any) -> Any:
    decay, gain = weights
    level = 0.0
    for event in events:
        level = decay * level + math.tanh(gain * event)
    return level


def mean_squared_error(weights: Any, sequences: Any, seen: Any) -> Any:
    total = 0.0
    for events, target in zip(sequences, seen):
        total += (final_level(weights, events) - target) ** 2
    return total / len(seen)


rng = np.random.default_rng(0)
sequences = looplift.ragged([rng.normal(size=length) for length in rng.geometric(0.1, 5000)])
seen = np.array([final_level((0.7, 1.5), events) + rng.normal(0, 0.02) for events in sequences])

objective = looplift.value_and_grad(mean_squared_error)
fit = minimize(objective, [0.1, 0.5], (sequences, seen), jac=True, method="L-BFGS-B")
print("converged:" if fit.success else "stopped:", "decay {:.2f}, gain {:.2f}".format(*fit.x))
