"""Times each operation that touches its items beside NumPy, on a million items.

`python benches/operations.py [PATTERN]` prints looplift's time over NumPy's for the lines that
match, slowest first, and fails if any is above 1.5. A line is matched as `float32: np.sum(x)`. Set
`LOOPLIFT_THREADS=1 OPENBLAS_NUM_THREADS=1` to compare one core.

The tests check that every supported name is timed here, or listed in `UNTIMED`.
"""

import functools
import linecache
import math
import re
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import looplift

LIMIT = 1.5
ROUNDS = 3
SIDE = 1000

# Views, and what looks only at types, shapes or a few numbers.
UNTIMED = """
    array_split asanyarray asarray atleast_1d atleast_2d atleast_3d broadcast_to diag_indices
    diagonal dtype empty empty_like expand_dims finfo flip fliplr flipud hsplit iinfo imag
    iscomplexobj isscalar issubdtype ix_ lib.stride_tricks.sliding_window_view moveaxis ndarray ndim
    ogrid promote_types real result_type rot90 shape size split squeeze swapaxes transpose vsplit
    broadcast_shapes diag_indices_from dsplit isrealobj matrix_transpose trim_zeros
""".split()


def each(template: str, names: str) -> list[str]:
    return [template.replace("$", name) for name in names.split()]


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.strip().splitlines()]


OF_ANY = [
    *each(
        "np.$(x)",
        """negative abs sign square copy zeros_like ones_like sum prod min max ptp mean var argmin
        argmax any all count_nonzero median cumsum diff sort argsort unique histogram""",
    ),
    *each("x $ y", "+ - * / // % < == @"),
    *each("np.$(x, y)", "maximum minimum array_equal append"),
    *each("np.$(m, axis=0)", "sum max argmax mean cumsum sort"),
    *each("np.$(m, axis=1)", "sum max argmax mean cumsum sort"),
    *each("x.astype(np.$)", "float64 float32 int64 int16 bool"),
    *lines("""
    np.partition(x, len(x) // 3)
    np.argpartition(x, len(x) // 3)
    np.where(mask, x, y)
    np.clip(x, 1, 7)
    np.column_stack((x, y))
    np.outer(row, row)
    m + row
    m + m.T
    m.T.flatten()
    np.repeat(x, 2)
    np.pad(m, 2)
    x[ids]
    x[mask]
    out[:] = x
    out += x
    out[ids] = x
    out[mask] = 0
    np.searchsorted(row, x)
    np.convolve(x, row[:5])
    m @ row
    row @ m
    """),
]

OF_FLOATS = [
    *each(
        "np.$(x)",
        """reciprocal sqrt floor ceil trunc rint isnan isinf isfinite signbit degrees cbrt exp exp2
        expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh
        sinc modf nan_to_num std nansum nanmin nanmax nanmean nanstd nanargmax gradient trapezoid
        linalg.norm fft.rfft""",
    ),
    *each("np.$(x, y)", "power fmax fmod arctan2 hypot copysign logaddexp isclose corrcoef"),
    *each("np.$(m, axis=0)", "std median diff"),
    *each("np.$(m, axis=1)", "std median diff linalg.norm"),
    *each("np.$(tall, axis=0)", "sum max cumsum"),
    *each("np.$(tall, axis=1)", "sum argmax cumsum sort"),
    *each("np.$(m)", "cov linalg.inv linalg.det"),
    *lines("""
    np.arccosh(x + 1)
    x.astype(np.float16)
    np.round(x, 2)
    np.percentile(x, 90)
    np.convolve(x, row[:100])
    np.polyval(row[:5], x)
    m @ m
    m @ m.T
    tall.T @ tall
    tall @ m[:4, :4]
    np.einsum("ij,ij->i", m, m)
    np.linalg.solve(m, row)
    np.linalg.cholesky(definite)
    """),
]

OF_INTEGERS = [
    *each("np.$(x)", "invert bitwise_count bincount"),
    *each("x $ 7", "+ * // % & >> << =="),
    *each("x $ y", "& | ^"),
    *each("np.$(x, 60)", "gcd lcm"),
    *lines("""
    x ** 2
    np.isin(x, y[:1000])
    m[:100] @ m[:, :100]
    """),
]

OF_COMPLEX = [
    *each("np.$(x)", "abs angle isreal iscomplex exp log sqrt sum conj fft.fft fft.ifft"),
    *each("x $ y", "+ * / @"),
    *each("np.$(m)", "fft.fft fft.fft2 fft.ifft2 fft.fftn fft.ifftn fft.irfft fft.irfft2"),
    *each("np.$(x)", "copy negative square"),
    *lines("""
    x * 2.5
    np.vdot(x, y)
    np.vecdot(m, m)
    np.sum(m, axis=0)
    m.T @ row
    row @ m.T
    m @ row
    row @ m
    m @ m
    """),
]

# What moves items, or is made of the operations above, is timed in one dtype.
OF_DOUBLES = [
    *each(
        "np.$(x)",
        """positive fabs fix radians rad2deg deg2rad isneginf isposinf array around amax amin
        cumprod ediff1d nanargmin nancumprod nancumsum nanmedian nanprod nanvar unwrap fft.fftshift
        fft.ifftshift fft.irfft histogram_bin_edges polyder polyint""",
    ),
    *each(
        "np.$(mask)",
        "logical_not any all sum count_nonzero flatnonzero argwhere argmax argmin packbits",
    ),
    *each("np.logical_$(mask, mask[::-1])", "and or xor"),
    *each("x $ y", "<= > >= !="),
    *each(
        "np.$(x, y)",
        """fmin float_power heaviside logaddexp2 divmod allclose dot inner histogram2d
        polyadd polysub""",
    ),
    *each("np.$(ids, ids[::2])", "union1d intersect1d setdiff1d setxor1d"),
    *each("np.$((x, y))", "concatenate stack vstack hstack dstack lexsort"),
    *each("np.$[x, y]", "r_ c_"),
    *each("np.$(x, 0.9)", "quantile nanquantile nanpercentile"),
    *each(
        "np.$(m)",
        """triu tril triu_indices_from tril_indices_from nonzero asfortranarray fft.rfft
        fft.rfft2 fft.rfftn fft.irfftn linalg.slogdet linalg.qr linalg.eigh linalg.eigvalsh
        linalg.svd linalg.svdvals linalg.pinv linalg.cond linalg.matrix_rank""",
    ),
    *each("np.$(m.T)", "ravel ascontiguousarray"),
    *each(
        "np.$(len(x))",
        "zeros ones arange bartlett blackman hamming hanning fft.fftfreq fft.rfftfreq",
    ),
    *each("np.$(len(m))", "eye identity tri triu_indices tril_indices"),
    *each("np.$(1, 2, len(x))", "linspace logspace geomspace"),
    *each("np.$(m, row)", "vecdot matvec"),
    *each("np.$(row)", "diag diagflat vander"),
    *lines("""
    np.full(len(x), 1.5)
    np.full_like(x, 1.5)
    np.indices(m.shape)
    np.mgrid[: len(m), : len(m)]
    np.meshgrid(row, row)
    np.astype(x, np.int32)
    np.copyto(out, x)
    out.fill(1.5)
    np.fill_diagonal(table, 0.0)
    np.reshape(m.T, -1)
    np.block([[m, m], [m, m]])
    np.repeat(row, len(row))
    np.repeat(x, ids & 1)
    np.tile(row, len(row))
    np.roll(x, 5)
    np.roll(m, 1, axis=1)
    np.pad(m, 2, mode="reflect")
    np.delete(x, 5)
    np.insert(x, 5, 1.0)
    np.select([x < 0.2, x > 0.7], [x, y])
    m[ids[:1000] % 1000]
    np.take(x, ids)
    np.compress(mask, x)
    np.take_along_axis(x, ids, 0)
    np.put_along_axis(out, ids, x, 0)
    np.unravel_index(ids, m.shape)
    np.ravel_multi_index((ids, ids), (len(ids), len(ids)))
    np.add.at(out, ids, x)
    np.add.reduceat(x, np.arange(0, len(x), 10))
    np.maximum.accumulate(x)
    np.average(x, weights=y)
    np.unique(ids, return_inverse=True, return_counts=True)
    np.sort(rising)
    np.argsort(rising)
    np.searchsorted(rising, x)
    np.searchsorted(rising, rising)
    np.digitize(x, row)
    np.interp(x, row, row)
    np.interp(rising, row, row)
    np.histogram(x, row)
    np.correlate(x, row[:100])
    np.cross(tall[:, :3], tall[:, 1:])
    np.kron(m[:40, :40], m[:25, :25])
    np.tensordot(m, m)
    np.trace(m)
    np.linalg.matrix_power(m, 3)
    np.linalg.lstsq(m, row)
    np.linalg.lstsq(tall, y[: len(tall)])
    np.polyfit(x, y, 3)
    np.polymul(x, row[:5])
    np.vecmat(row, m)
    np.linalg.multi_dot((m, m, row))
    np.linalg.qr(tall)
    np.linalg.svd(tall, full_matrices=False)
    np.fft.fft(x[:999983])
    np.resize(row, len(x))
    np.extract(mask, x)
    np.choose(ids & 1, (x, y))
    np.put(out, ids, x)
    np.putmask(out, mask, y)
    np.piecewise(x, [mask], [np.sqrt, 0])
    np.vectorize(lambda a, b: a if a > b else 2 * b)(x, y)
    np.unique(ids.reshape(-1, 2), axis=0)
    np.unpackbits(ids[::8].astype(np.uint8))
    """),
]

OPERATIONS = [
    (dtype, code)
    for dtypes, codes in [
        ("float64 float32 int64 int32 uint8", OF_ANY),
        ("float64 float32", OF_FLOATS),
        ("int64 int32 uint8", OF_INTEGERS),
        ("complex128 complex64", OF_COMPLEX),
        ("float64", OF_DOUBLES),
    ]
    for dtype in dtypes.split()
    for code in codes
]


@functools.lru_cache(maxsize=1)
def make_inputs(dtype: str) -> dict[str, Any]:
    random, size = np.random.default_rng(0), SIDE * SIDE

    def draw() -> Any:
        if np.issubdtype(dtype, np.integer):
            return random.integers(1, min(size, np.iinfo(dtype).max), size).astype(dtype)
        if np.issubdtype(dtype, np.complexfloating):
            return (random.random(size) + 1j * random.random(size)).astype(dtype)
        return random.random(size).astype(dtype)

    x, y = draw(), draw()
    return {
        "x": x,
        "y": y,
        "out": y.copy(),
        "rising": np.sort(y),
        "ids": random.integers(0, size, size),
        "mask": random.random(size) < 0.5,
        "m": x.reshape(SIDE, SIDE),
        "table": y.reshape(SIDE, SIDE).copy(),
        "tall": x.reshape(-1, 4),
        "definite": (y.reshape(SIDE, SIDE) + SIDE * np.eye(SIDE)).astype(dtype),
        "row": np.sort(y[:SIDE]),
    }


def define(code: str, parameters: list[str]) -> Callable[..., Any]:
    statement = code if re.search(r" \+?= ", code) else f"return {code}"
    text = [f"def kernel({', '.join(parameters)}):\n", f"    {statement}\n"]
    file = f"<{code}>"
    linecache.cache[file] = (0, None, text, file)
    scope: dict[str, Any] = {"np": np}
    exec(compile("".join(text), file, "exec"), scope)
    kernel: Callable[..., Any] = scope["kernel"]
    return kernel


def wait_until_idle() -> None:
    """The threads of NumPy's BLAS spin long after a call, on the cores that the next one needs.

    Their time shows only at the system's ticks, so each look lasts longer than one.
    """
    for _ in range(50):
        start = time.process_time()
        time.sleep(0.011)
        if time.process_time() - start < 0.002:
            return


def best_time(function: Callable[..., Any], arguments: list[Any]) -> float:
    wait_until_idle()
    function(*arguments)
    best, calls, deadline = math.inf, 0, time.perf_counter() + 0.02
    while calls < 2 or time.perf_counter() < deadline:
        start = time.perf_counter()
        function(*arguments)
        best, calls = min(best, time.perf_counter() - start), calls + 1
    return best


def compare(dtype: str, code: str) -> tuple[float, float]:
    """looplift's best time and NumPy's."""
    inputs = make_inputs(dtype)
    parameters = sorted(inputs.keys() & set(re.findall(r"\w+", code)))
    function, arguments = define(code, parameters), [inputs[name] for name in parameters]
    return best_time(looplift.jit(function), arguments), best_time(function, arguments)


def main(pattern: str = "") -> int:
    pending = [line for line in OPERATIONS if re.search(pattern, ": ".join(line))]
    best = dict.fromkeys(pending, (math.inf, math.inf))
    # A gap may be a disturbance, which can last seconds. So both sides get further rounds there,
    # after all the other lines.
    for _ in range(ROUNDS):
        for line in pending:
            ours, theirs = map(min, best[line], compare(*line))
            best[line] = ours, theirs
        pending = [line for line in pending if best[line][0] > LIMIT * best[line][1]]
    rows = [(ours / theirs, ours, theirs, ": ".join(line)) for line, (ours, theirs) in best.items()]
    print("ratio  looplift ms  NumPy ms")
    for ratio, ours, theirs, code in sorted(rows, reverse=True):
        print(f"{ratio:5.2f}  {ours * 1e3:11.3f}  {theirs * 1e3:8.3f}  {code}")
    ratios = np.array([row[0] for row in rows])
    slow = len(pending)
    print(
        f"geometric mean {np.exp(np.log(ratios).mean()):.2f}; {slow} of {len(rows)} above {LIMIT}"
    )
    return int(slow > 0)


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        sys.exit(main(*sys.argv[1:]))
