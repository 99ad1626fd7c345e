"""Times six gradients beside their values alone, and beside JAX.

    python benches/gradients.py [NAMES]   # the table
    python benches/gradients.py --growth  # time and memory of an n x n table's gradient

JAX gets what suits it best: `lax.scan`, `vmap`, anti-diagonals, segment sums, and a fixed number of
trips, found beforehand, where looplift loops until it converges. Its data is on its device, and
compilation is not timed.
"""

import argparse
import math
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import looplift

jax.config.update("jax_enable_x64", True)
rng = np.random.default_rng(0)
Function = Callable[..., Any]
Array = Any


class Case(NamedTuple):
    """The gradient is by the first `count` arguments, which both sides share."""

    kernel: Function
    count: int
    arguments: tuple[Any, ...]
    peer: Function
    peer_arguments: tuple[Any, ...]


def recurrent_cell() -> Case:
    """2,000 steps of a tanh cell with 64 units and 16 inputs, in float32."""

    def kernel(w: Array, u: Array, bias: Array, xs: Array) -> Array:
        h, loss = np.zeros(len(bias), np.float32), np.float32(0)
        for x in xs:
            h = np.tanh(h @ w + x @ u + bias)
            loss += (h * h).sum()
        return loss

    def peer(w: Array, u: Array, bias: Array, xs: Array) -> Array:
        def step(h: Array, drive: Array) -> Array:
            h = jnp.tanh(h @ w + drive)
            return h, h

        return (lax.scan(step, jnp.zeros_like(bias), xs @ u + bias)[1] ** 2).sum()

    shapes = [(64, 64), (16, 64), 64, (2000, 16)]
    arguments = tuple(rng.normal(size=shape).astype(np.float32) / 10 for shape in shapes)
    return Case(kernel, 3, arguments, peer, arguments)


def kalman_likelihood() -> Case:
    """5,000 steps of a filter with 4 states and 2 observations."""

    def kernel(f: Array, q: Array, r: Array, h: Array, ys: Array) -> Array:
        mean, spread, total = np.zeros(len(f)), np.eye(len(f)), 0.0
        for y in ys:
            mean, spread = f @ mean, f @ spread @ f.T + q
            miss, s = y - h @ mean, h @ spread @ h.T + r
            det = s[0, 0] * s[1, 1] - s[0, 1] * s[1, 0]
            inverse = np.array([[s[1, 1], -s[0, 1]], [-s[1, 0], s[0, 0]]]) / det
            gain = spread @ h.T @ inverse
            mean, spread = mean + gain @ miss, spread - gain @ (h @ spread)
            total += miss @ inverse @ miss + np.log(det)
        return total

    def peer(f: Array, q: Array, r: Array, h: Array, ys: Array) -> Array:
        def step(state: Array, y: Array) -> Array:
            mean, spread = f @ state[0], f @ state[1] @ f.T + q
            miss, s = y - h @ mean, h @ spread @ h.T + r
            det = s[0, 0] * s[1, 1] - s[0, 1] * s[1, 0]
            inverse = jnp.array([[s[1, 1], -s[0, 1]], [-s[1, 0], s[0, 0]]]) / det
            gain = spread @ h.T @ inverse
            state = mean + gain @ miss, spread - gain @ (h @ spread)
            return state, miss @ inverse @ miss + jnp.log(det)

        return lax.scan(step, (jnp.zeros(len(f)), jnp.eye(len(f))), ys)[1].sum()

    f = 0.9 * np.eye(4) + 0.1 * np.eye(4, k=2)
    arguments = f, 0.1 * np.eye(4), np.eye(2), np.eye(2, 4), rng.normal(size=(5000, 2))
    return Case(kernel, 3, arguments, peer, arguments)


FAR = 1e9


def warping(a: Array, b: Array) -> Array:
    cost = np.full((len(a) + 1, len(b) + 1), FAR)
    cost[0, 0] = 0.0
    for i in range(len(a)):
        for j in range(len(b)):
            p, q, r = cost[i, j], cost[i, j + 1], cost[i + 1, j]
            low = min(p, q, r)
            soft = low - math.log(math.exp(low - p) + math.exp(low - q) + math.exp(low - r))
            cost[i + 1, j + 1] = (a[i] - b[j]) ** 2 + soft
    return cost[-1, -1]


def soft_warping() -> Case:
    """Soft dynamic time warping of two series of 300 points."""

    def peer(a: Array, b: Array) -> Array:
        n, m = len(a), len(b)
        columns = np.arange(n + m - 1)[:, None] - np.arange(n)
        inside = (columns >= 0) & (columns < m)
        gaps = jnp.where(inside, (a - b[columns.clip(0, m - 1)]) ** 2, FAR)

        def step(state: Array, gap: Array) -> Array:
            p, q, r = state[0][:-1], state[1][:-1], state[1][1:]
            low = lax.stop_gradient(jnp.minimum(jnp.minimum(p, q), r))
            soft = low - jnp.log(jnp.exp(low - p) + jnp.exp(low - q) + jnp.exp(low - r))
            return (state[1], jnp.pad(gap + soft, (1, 0), constant_values=FAR)), None

        far = jnp.full(n + 1, FAR)
        return lax.scan(step, (far.at[0].set(0.0), far), gaps)[0][1][-1]

    arguments = rng.normal(size=300), rng.normal(size=300)
    return Case(warping, 2, arguments, peer, arguments)


def ragged_layout(rows: int, mean: float) -> tuple[Array, Array]:
    """Splits with a long tail of lengths, and each value's row."""
    lengths = rng.geometric(1 / mean, rows)
    return np.concatenate([[0], lengths.cumsum()]), np.repeat(np.arange(rows), lengths)


def listwise_loss() -> Case:
    """The softmax cross-entropy of 10,000 queries with 20 documents on average, by the scores."""

    def kernel(scores: Array, labels: Array) -> Array:
        total = 0.0
        for row, label in zip(scores, labels):
            shifted = row - row.max()
            total += label.sum() * np.log(np.exp(shifted).sum()) - (label * shifted).sum()
        return total

    splits, owners = ragged_layout(10_000, 20)
    how = {"num_segments": len(splits) - 1, "indices_are_sorted": True}

    def peer(scores: Array, labels: Array, owners: Array) -> Array:
        shifted = scores - jax.ops.segment_max(lax.stop_gradient(scores), owners, **how)[owners]
        sums = [jax.ops.segment_sum(part, owners, **how) for part in (labels, jnp.exp(shifted))]
        return sums[0] @ jnp.log(sums[1]) - labels @ shifted

    flat = rng.normal(size=splits[-1]), rng.random(splits[-1])
    arguments = tuple(looplift.Ragged.from_row_splits(values, splits) for values in flat)
    return Case(kernel, 1, arguments, peer, (*flat, owners))


def embedding_bag() -> Case:
    """A logistic loss on the means of 5,000 bags of 20 from a 10,000 x 32 table, in float32."""

    def kernel(table: Array, w: Array, bags: Array, signs: Array) -> Array:
        total = np.float32(0)
        for bag, sign in zip(bags, signs):
            pooled = np.zeros(len(w), np.float32)
            for word in bag:
                pooled += table[word]
            total += np.log1p(np.exp(-sign * (pooled @ w) / len(bag)))
        return total

    splits, owners = ragged_layout(5000, 20)
    lengths = np.diff(splits).astype(np.float32)

    def peer(table: Array, w: Array, words: Array, owners: Array, signs: Array) -> Array:
        pooled = jax.ops.segment_sum(table[words], owners, len(signs), indices_are_sorted=True)
        return jnp.log1p(jnp.exp(-signs * (pooled @ w) / lengths)).sum()

    table, w = (rng.normal(size=shape).astype(np.float32) for shape in [(10_000, 32), 32])
    words, signs = rng.integers(0, len(table), splits[-1]), rng.choice(np.float32([-1, 1]), 5000)
    arguments = table, w, looplift.Ragged.from_row_splits(words, splits), signs
    return Case(kernel, 2, arguments, peer, (table, w, words, owners, signs))


def sinkhorn(cost: Array, a: Array, b: Array) -> tuple[Array, int]:
    k, u, v, error, trips = np.exp(-30 * cost), np.ones(len(a)), np.ones(len(b)), 1.0, 0
    while error > 1e-9:
        before, v = u, b / (u @ k)
        u = a / (k @ v)
        error, trips = np.abs(u / before - 1).max(), trips + 1
    return u @ (k * cost) @ v, trips


def converging_solver() -> Case:
    """Sinkhorn's iteration on a 64 x 64 cost matrix, until it changes by less than 1e-9."""

    def kernel(cost: Array, a: Array, b: Array) -> Array:
        return sinkhorn(cost, a, b)[0]

    points = rng.random((2, 64))
    arguments = (points[0, :, None] - points[1]) ** 2, np.full(64, 1 / 64), np.full(64, 1 / 64)
    trips = sinkhorn(*arguments)[1]

    def peer(cost: Array, a: Array, b: Array) -> Array:
        k = jnp.exp(-30 * cost)

        def step(_: int, state: Array) -> Array:
            v = b / (state[0] @ k)
            return a / (k @ v), v

        u, v = lax.fori_loop(0, trips, step, (jnp.ones_like(a), jnp.ones_like(b)))
        return u @ (k * cost) @ v

    return Case(kernel, 3, arguments, peer, arguments)


CASES = [
    recurrent_cell,
    kalman_likelihood,
    soft_warping,
    listwise_loss,
    embedding_bag,
    converging_solver,
]


def seconds(function: Function, arguments: tuple[Any, ...]) -> float:
    """The least time of a call, over a fifth of a second of them."""
    function(*arguments)
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.2:
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def measure(case: Case) -> tuple[float, float, float]:
    """The times of the value, of value and gradient, and of JAX's, after checking they agree."""
    argnums = tuple(range(case.count))
    ours = looplift.value_and_grad(case.kernel, argnums)
    value, gradients = ours(*case.arguments)
    peer = jax.jit(jax.value_and_grad(case.peer, argnums))
    placed = jax.device_put(case.peer_arguments)
    for got, want in zip([value, *gradients], jax.tree.leaves(peer(*placed))):
        slack = (1e-3 if want.dtype == np.float32 else 1e-7) * np.abs(want).max()
        np.testing.assert_allclose(getattr(got, "flat_values", got), want, atol=slack)
    theirs = seconds(lambda: jax.block_until_ready(peer(*placed)), ())
    return seconds(looplift.jit(case.kernel), case.arguments), seconds(ours, case.arguments), theirs


def table(names: list[str]) -> None:
    print("| gradient | value, ms | with gradient, ms | ratio | JAX, ms | speed-up |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    speedups = []
    for make in CASES:
        if not names or make.__name__ in names:
            alone, ours, theirs = (1e3 * each for each in measure(make()))
            speedups.append(theirs / ours)
            print(
                f"| {make.__name__.replace('_', ' ')} | {alone:.3f} | {ours:.3f} "
                f"| {ours / alone:.1f} | {theirs:.3f} | {theirs / ours:.1f} |"
            )
    print(f"\nGeometric mean of the speed-ups: {statistics.geometric_mean(speedups):.1f}")


def growth(side: int) -> None:
    """Prints one row for an n x n table. The peak counts only in a process of its own."""
    gradient = looplift.grad(warping, (0, 1))
    gradient(*rng.normal(size=(2, 8)))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    taken = seconds(gradient, tuple(rng.normal(size=(2, side))))
    peak = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024
    cells = side * side
    print(
        f"| {side} | {1e3 * taken:.0f} | {1e9 * taken / cells:.0f} "
        f"| {peak / 1e6:.0f} | {peak / cells:.0f} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(make.__name__ for make in CASES))
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--side", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        growth(options.side)
    elif options.growth:
        print("| n | ms | ns a cell | peak MB | bytes a cell |", flush=True)
        print("| ---: | ---: | ---: | ---: | ---: |", flush=True)
        for side in "1000", "2000":
            subprocess.run([sys.executable, __file__, "--side", side], check=True)
    else:
        table(options.names)
