"""Kernels whose code rests on a guess, against CPython, where the guess is right and where not."""

import math
import signal

import numpy as np
import pytest
from conftest import assert_same, check

import looplift

LONG = 40_000


def noise(*shape, dtype=np.float64):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


def smoothed(x, alpha):
    level, levels = x[0], []
    for value in x:
        level = alpha * value + (1 - alpha) * level
        levels.append(level)
    return np.array(levels), level


def in_its_result(x, alpha):
    out = np.empty_like(x)
    out[0] = x[0]
    for t in range(1, len(x)):
        out[t] = (1 - alpha) * out[t - 1] + x[t]
    return out


def resonator(x, alpha):
    out, near, far, high = np.empty((len(x), 2), x.dtype), x[0], x[0], False
    for t in range(len(x) - 1, -1, -1):
        y = x[t] + near
        near, far = (1 - alpha) * y + far, -0.25 * y
        high = y > 1 or (high and y > -1)
        out[t, 0], out[t, 1] = y, high
    return out, far


def channels(x, alpha):
    state, out = np.zeros((2, 6), x.dtype), np.empty((len(x) // 6, 6), x.dtype)
    frames = x[: out.size].reshape(-1, 6)
    for t, frame in enumerate(frames):
        state[0] = (1 - alpha) * state[0] + frame
        state[1] = 0.5 * state[1] + state[0]
        out[t] = state[1]
    return out, state


@pytest.mark.parametrize("function", [smoothed, in_its_result, resonator, channels])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_filters_give_the_same_bits_whether_or_not_they_forget(function, dtype):
    kernel = looplift.jit(function)
    # The third never forgets, and the calls after it take the code without the guess.
    for count, alpha in (60, 0.1), (LONG, 0.1), (LONG + 77, 0.0), (LONG, 0.3), (6, 0.2):
        x = noise(count, dtype=dtype)
        assert_same(kernel(x, alpha), function(x, alpha), rtol=0)


@pytest.mark.parametrize("function", [smoothed, in_its_result, resonator])
def test_only_long_filters_run_in_stretches(function):
    kernel = looplift.jit(function)
    assert "stretches" in kernel.explain(noise(LONG), 0.1)
    assert "stretches" not in kernel.explain(noise(100), 0.1)


def test_a_filter_keeps_a_nan_for_ever():
    x = noise(LONG)
    x[LONG // 2] = np.nan
    assert_same(looplift.jit(smoothed)(x, 0.5), smoothed(x, 0.5), rtol=0)


def volatility(x, floor):
    variance, out = 1.0, np.empty(len(x))
    for t in range(len(x)):
        variance = floor + 0.5 * variance + 0.1 * x[t]
        out[t] = math.sqrt(variance)
    return out


@pytest.mark.parametrize("at", [5, 3000, LONG - 1])
def test_a_filter_fails_where_cpython_does(at):
    x = noise(LONG) ** 2
    check(volatility, x, 0.1, rtol=0)
    x[at] = -1000
    assert isinstance(check(volatility, x, 0.1), ValueError)


def running_total(x):
    total, out = 0.0, np.empty_like(x)
    for t in range(len(x)):
        total += x[t]
        out[t] = total
    return out


def test_a_sum_is_not_guessed_to_forget():
    assert "stretches" not in looplift.jit(running_total).explain(noise(LONG))


def tracked(zs, f, q):
    x, p, track = np.zeros(len(f)), np.eye(len(f)), []
    for z in zs:
        x, p = f @ x, f @ p @ f.T + q
        gain = p[:, 0] / (p[0, 0] + 1)
        x, p = x + gain * (z - x[0]), p - np.outer(gain, p[0])
        track.append(x)
    return np.stack(track), p


@pytest.mark.parametrize("states", [2, 5])
def test_a_covariance_that_comes_to_rest_and_one_that_does_not(states):
    kernel, zs = looplift.jit(tracked), noise(LONG).cumsum()
    f = np.eye(states) * 0.99 + 0.1 * np.eye(states, k=1)
    assert "comes to rest" in kernel.explain(zs, f, f)
    for count, motion, q in (LONG, f, 0.01), (30, f, 0.01), (LONG, np.eye(states), 0.0):
        arguments = zs[:count], motion, q * np.eye(states)
        assert_same(kernel(*arguments), tracked(*arguments), rtol=1e-9, atol=1e-9)


def annealed(x, rate):
    heat, level = 1.0, 0.0
    for value in x:
        heat = max(heat * rate, 0.01)
        level += (value - level) * math.sqrt(heat) / (1 + heat)
    return level, heat


@pytest.mark.parametrize("rate", [0.5, 0.999, 0.99999, 1.0])
def test_what_has_come_to_rest_gives_the_same_bits(rate):
    x = noise(LONG)
    assert "comes to rest" in looplift.jit(annealed).explain(x, rate)
    assert looplift.jit(annealed)(x, rate) == annealed(x, rate)


def counter(x, period):
    step, level = 0.0, 0.0
    for value in x:
        step = (step + 1) % period
        level += (value - level) * math.sqrt(step) / (1 + step)
    return level, step


def rotating(x, period):
    weights, level, out = np.arange(7.0), np.zeros(7), []
    for value in x:
        weights = np.where(np.arange(7) < period, weights[np.arange(1, 8) % min(period, 7)], 1)
        gain = np.sqrt(weights) / (1 + weights.sum())
        level = level + gain * (value - level)
        out.append(level)
    return np.stack(out), weights, gain


@pytest.mark.parametrize("function", [counter, rotating])
@pytest.mark.parametrize("period", [1, 2, 7, 256, 257])
def test_a_state_that_goes_round_a_cycle_gives_the_same_bits(function, period):
    kernel, x = looplift.jit(function), noise(LONG + 1)
    assert "comes to rest" in kernel.explain(x, period)
    for count in LONG, LONG + 1, 1, 256, 258, 512, 513:
        assert_same(kernel(x[:count], period), function(x[:count], period), rtol=0)


def picked(x, places):
    return x[places] * 2, x[places[::2]].sum()


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64])
def test_indices_that_count_from_the_end_or_lie_outside(dtype):
    x, places = np.arange(100), np.arange(70).astype(dtype)
    for last in 99, 100, -1, -100, -101, 5:
        places[-1] = np.int64(last).astype(dtype)
        check(picked, x, places)
    check(picked, x[:0], places[:0])


def lagged(x, lag):
    return [x[i] - x[i - lag] + len(x[lag : i + lag]) for i in range(lag, len(x))], lag * lag * lag


def test_an_integer_that_was_a_count_may_cease_to_be():
    kernel, x = looplift.jit(lagged), np.arange(9) ** 2
    assert kernel(x, 2) == lagged(x, 2)
    with pytest.raises(IndexError):
        kernel(x, -3)
    with pytest.raises(OverflowError):
        kernel(x, 2**32 - 1)
    with pytest.raises(OverflowError):
        kernel(x, 2**62)
    assert kernel(x, 0) == lagged(x, 0)


def extremes(x):
    least, greatest = x[0, 0], np.empty(len(x), x.dtype)
    for i, row in enumerate(x):
        least, greatest[i] = np.minimum(least, row[1]), np.maximum(row[0], row[1])
    return least, greatest


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "function",
    [
        extremes,
        lambda x: x.max(),
        lambda x: x.min(axis=0),
        lambda x: x.max(axis=1),
        lambda x: x.argmin(axis=0),
        lambda x: x.argmax(axis=1),
        lambda x: np.minimum(x, x[::-1]),
        lambda x: np.maximum.accumulate(x[:, 1]),
    ],
)
def test_a_minimum_or_maximum_keeps_a_nan_that_comes_late(function, dtype, threads):
    x = noise(10 * LONG, 8, dtype=dtype)[: LONG if function is extremes else None]
    for row in 0, len(x) * 2 // 3, len(x) - 1:
        kernel, marked = looplift.Kernel(function, _threads=threads), x.copy()
        marked[row, 1] = np.nan
        for given in x, marked, x:
            assert_same(kernel(given), function(given), rtol=0)


def test_a_loop_that_only_a_nan_ends():
    def kernel(x):
        level, trips = x[0], 0
        while level == level:
            level, trips = np.maximum(level, x[min(trips, len(x) - 1)]), trips + 1
        return trips

    assert check(kernel, np.array([1.0, 2.0, np.nan, 3.0])) == 3


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs signals")
def test_a_signal_handler_does_not_hide_a_nan():
    def kernel(x, repeats):
        level = x[0]
        for trip in range(repeats):
            level = np.maximum(level, x[min(trip, 2)])
        return level

    # NumPy clears the processor's flags.
    before = signal.signal(signal.SIGALRM, lambda *_: np.ones(2) + 1)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        assert np.isnan(looplift.jit(kernel)(np.array([1.0, np.nan, 2.0]), 50_000_000))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_a_width_beside_a_long_argument_may_change():
    def windows(x, width):
        return np.array([x[at : at + width].sum() for at in range(0, len(x), 100)]) % (width + 1)

    kernel, x = looplift.jit(windows), np.arange(LONG)
    for width in 5, 5, 6, 0, -3, 5:
        assert_same(kernel(x, width), windows(x, width))
