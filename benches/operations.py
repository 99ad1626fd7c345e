"""Times each operation that touches its items beside NumPy, on a million items.

`python benches/operations.py [PATTERN]` prints looplift's time over NumPy's for the lines that
match, slowest first, and fails if any is above 1.5. Set `LOOPLIFT_THREADS=1` to compare one core.
"""

import linecache
import re
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import looplift

LIMIT = 1.5
SIDE = 1000


def each(template: str, names: str) -> list[str]:
    return [template.replace("$", name) for name in names.split()]


OPERATIONS = [
    *each(
        "np.$(x)",
        """negative abs sign square reciprocal sqrt floor rint isnan isfinite signbit degrees cbrt
        exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh
        arctanh sinc modf nan_to_num copy zeros_like ones_like sum prod min max ptp mean var std
        argmin argmax any all count_nonzero nansum nanmin nanmean nanstd nanargmax median cumsum
        cumprod diff gradient trapezoid sort argsort unique histogram linalg.norm""",
    ),
    *each("np.$(single)", "exp log sin tanh sqrt sum max argmax cumsum sort"),
    *each("np.$(ids)", "sum max argmax cumsum sort argsort unique bincount bitwise_count"),
    *each("np.$(z)", "abs exp log sqrt sum conj"),
    *each("np.$(mask)", "logical_not any all sum count_nonzero flatnonzero argmax"),
    *each("x $ y", "+ * / // % ** < @"),
    *each("ids $ 7", "+ * // % & >> =="),
    *each("small $ small", "+ * < &"),
    *each("z $ z", "+ * /"),
    *each(
        "np.$(x, y)",
        """maximum fmax fmod arctan2 hypot copysign logaddexp isclose allclose array_equal append
        corrcoef""",
    ),
    *each("np.$((x, y))", "concatenate stack column_stack"),
    *each("np.$(m, axis=0)", "sum max argmax mean std cumsum sort median diff"),
    *each("np.$(m, axis=1)", "sum max argmax mean std cumsum sort median diff"),
    *each("np.$(tall, axis=0)", "sum max cumsum"),
    *each("np.$(tall, axis=1)", "sum argmax cumsum"),
    *each("np.$(m)", "triu cov nonzero linalg.inv linalg.det"),
    *each("x.astype(np.$)", "float32 int64 float16"),
    *"""
    np.where(mask, x, y)
    np.clip(x, 0.2, 0.7)
    np.round(x, 2)
    np.gcd(ids, 360)
    ids.astype(np.float64)
    np.zeros(len(x))
    np.full(len(x), 1.5)
    np.arange(len(x))
    np.linspace(0, 1, len(x))
    np.eye(len(m))
    np.diag(row)
    np.meshgrid(row, row)
    np.outer(row, row)
    m + row
    m + m.T
    m.T.flatten()
    np.repeat(row, len(row))
    np.repeat(x, 2)
    np.repeat(x, ids & 1)
    np.tile(row, len(row))
    np.roll(x, 5)
    np.roll(m, 1, axis=1)
    np.pad(m, 2)
    np.pad(m, 2, mode="reflect")
    np.delete(x, 5)
    x[ids]
    x[mask]
    m[ids[:1000] % 1000]
    out[:] = x
    out += x
    out[ids] = x
    out[mask] = 0.0
    np.add.at(out, ids, x)
    np.maximum.accumulate(x)
    np.average(x, weights=y)
    np.percentile(x, 90)
    np.searchsorted(row, x)
    np.searchsorted(rising, x)
    np.searchsorted(rising, rising)
    np.isin(ids, ids[:1000])
    np.interp(x, row, row)
    np.interp(rising, row, row)
    np.histogram(x, row)
    np.convolve(x, row[:5])
    np.convolve(x, row[:100])
    np.polyval(row[:5], x)
    m @ m
    m @ row
    row @ m
    np.einsum("ij,ij->i", m, m)
    np.linalg.solve(m, row)
    np.linalg.cholesky(definite)
    """.strip().split("\n    "),
]


def make_inputs() -> dict[str, Any]:
    random, size = np.random.default_rng(0), SIDE * SIDE
    x, y = random.random(size), random.random(size)
    return {
        "x": x,
        "y": y,
        "z": x + 1j * y,
        "out": y.copy(),
        "single": x.astype(np.float32),
        "rising": np.sort(y),
        "ids": random.integers(0, size, size),
        "small": random.integers(0, 100, size, dtype=np.uint8),
        "mask": y < 0.5,
        "m": x.reshape(SIDE, SIDE),
        "tall": x.reshape(-1, 4),
        "definite": y.reshape(SIDE, SIDE) + SIDE * np.eye(SIDE),
        "row": np.linspace(0, 1, SIDE),
    }


def define(code: str, parameters: list[str]) -> Callable[..., Any]:
    statement = code if re.search(r" \+?= ", code) else f"return {code}"
    lines = [f"def kernel({', '.join(parameters)}):\n", f"    {statement}\n"]
    file = f"<{code}>"
    linecache.cache[file] = (0, None, lines, file)
    scope: dict[str, Any] = {"np": np}
    exec(compile("".join(lines), file, "exec"), scope)
    kernel: Callable[..., Any] = scope["kernel"]
    return kernel


def best_time(function: Callable[..., Any], arguments: list[Any]) -> float:
    function(*arguments)
    times: list[float] = []
    while len(times) < 2 or sum(times) < 0.02:
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def main(pattern: str = "") -> int:
    inputs, rows = make_inputs(), []
    for code in filter(re.compile(pattern).search, OPERATIONS):
        parameters = sorted(inputs.keys() & set(re.findall(r"\w+", code)))
        function, arguments = (
            define(code, parameters),
            [inputs[name] for name in parameters],
        )
        ours, theirs = (best_time(f, arguments) for f in (looplift.jit(function), function))
        rows.append((ours / theirs, ours, theirs, code))
    print("ratio  looplift ms  NumPy ms")
    for ratio, ours, theirs, code in sorted(rows, reverse=True):
        print(f"{ratio:5.2f}  {ours * 1e3:11.3f}  {theirs * 1e3:8.3f}  {code}")
    ratios = np.array([row[0] for row in rows])
    slow = np.count_nonzero(ratios > LIMIT)
    print(
        f"geometric mean {np.exp(np.log(ratios).mean()):.2f}; {slow} of {len(rows)} above {LIMIT}"
    )
    return int(slow > 0)


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        sys.exit(main(*sys.argv[1:]))
