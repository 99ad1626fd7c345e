"""Writes src/math/series.rs: the polynomials behind the runtime's transcendental functions.

Each is a weighted least-squares fit on Chebyshev nodes, which is close to minimax. Coefficients
are rounded one at a time, and the later ones refitted to absorb that rounding.

    python fit_series.py && cargo fmt
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import mpmath as mp

Curve = Callable[[Any], Any]
NODES = 96
mp.mp.dps = 90


class Series(NamedTuple):
    name: str
    doc: str
    target: Curve
    weight: Curve  # How much an error in the target changes the final result, relatively.
    low: float
    highs: tuple[float, float]  # For f32 and f64, like `lengths`.
    lengths: tuple[int, int]


def of_root(curve: Curve) -> Curve:
    return lambda z: curve(mp.sqrt(z))


def odd(name: str, function: Curve, high: float, lengths: tuple[int, int]) -> Series:
    doc = f"`({name.lower()}(x) - x) / x³`, in `x²`"
    target = of_root(lambda x: (function(x) - x) / x**3)
    weight = of_root(lambda x: x**3 / function(x))
    return Series(name, doc, target, weight, 0, (high**2, high**2), lengths)


def even(name: str, function: Curve, high: float, lengths: tuple[int, int]) -> Series:
    doc = f"`({name.lower()}(x) - 1) / x²`, in `x²`"
    target = of_root(lambda x: (function(x) - 1) / x**2)
    weight = of_root(lambda x: x**2 / function(x))
    return Series(name, doc, target, weight, 0, (high**2, high**2), lengths)


SERIES = [
    Series(
        "EXP",
        "`(exp(x) - 1 - x) / x²`",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
        -0.3467,
        (0.3467, 0.3467),
        (5, 10),
    ),
    odd("SINH", mp.sinh, 0.3467, (2, 5)),
    even("COSH", mp.cosh, 0.3467, (3, 5)),
    odd("SIN", mp.sin, 0.79, (3, 6)),
    even("COS", mp.cos, 0.79, (4, 7)),
    odd("ATAN", mp.atan, 0.5, (5, 12)),
    Series(
        "LOG",
        "`2 (atanh(x) - x) / x³`, in `x²`",
        of_root(lambda x: 2 * (mp.atanh(x) - x) / x**3),
        lambda z: z / 2,
        0,
        (0.02944, 0.02944),
        (3, 7),
    ),
    Series(
        "LOG_TAIL",
        "`2 (atanh(x) - x - x³ / 3) / x⁵`, in `x²`",
        of_root(lambda x: 2 * (mp.atanh(x) - x - x**3 / 3) / x**5),
        lambda z: z**2 / 2,
        0,
        (0.02944, 0.02944),
        (3, 8),
    ),
    Series(
        "ERF",
        "`erf(x) / x - 1`, in `x²`",
        of_root(lambda x: mp.erf(x) / x - 1),
        of_root(lambda x: x / mp.erf(x)),
        0,
        (1, 1),
        (7, 12),
    ),
    Series(
        "LOG_ERFC",
        "`log(erfc(1 + x))`",
        lambda x: mp.log(mp.erfc(1 + x)),
        lambda x: mp.erfc(1 + x) + 1e-12,
        0,
        (3, 5),
        (7, 18),
    ),
]


def fit(series: Series, high: float, length: int, bits: int) -> tuple[list[float], float]:
    """The coefficients, lowest first, and the worst error in units of 2**-bits."""
    angles = (mp.pi * (i + 0.5) / NODES for i in range(NODES))
    nodes = [series.low + (high - series.low) * (1 + mp.cos(angle)) / 2 for angle in angles]
    basis = mp.matrix([[series.weight(x) * x**k for k in range(length)] for x in nodes])
    rest = mp.matrix([series.weight(x) * series.target(x) for x in nodes])
    gram, coefficients = basis.T * basis, []
    for k in range(length):
        best = mp.lu_solve(gram[k:, k:], basis[:, k:].T * rest)[0]
        with mp.workprec(bits):
            coefficients.append(float(+best))
        rest -= basis[:, k] * coefficients[-1]
    return coefficients, float(mp.norm(rest, mp.inf) * 2**bits)


def main() -> None:
    lines = [
        "//! Polynomial approximations, written by `fit_series.py`. An error is the most that the",
        "//! polynomial adds to its function's relative error, in half ulps of `f32` and `f64`.",
        "",
        "use super::lanes::Series;",
    ]
    for series in SERIES:
        fits = map(fit, [series] * 2, series.highs, series.lengths, (24, 53))
        (single, single_error), (double, double_error) = fits
        lines += [
            f"\n/// {series.doc}. Errors: {single_error:.2g}, {double_error:.2g}.",
            f"pub const {series.name}: Series<{len(single)}, {len(double)}> =",
            f"Series {{ single: {single}, double: {double} }};",
        ]
    (Path(__file__).parent / "src/math/series.rs").write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    main()
