"""The gradient of each differentiable operation, against central differences and JAX."""

import math

import numpy as np
import pytest
from gradient_oracle import check_curvature, check_gradient, define

import looplift

rng = np.random.default_rng(7)
# In (0.1, 0.9), and without ties.
X, Y, A = (rng.uniform(0.1, 0.9, shape) for shape in [5, 5, (5, 5)])

# Each group is one kernel, which sums its expressions with uneven weights.
GROUPS = {
    "arithmetic": "x + y; x - y; x * y; -x / y; x**y; x**2; x**-1.5; 2.0**x; x % (y / 3); x // y",
    "exponentials": "np.exp(x); np.exp2(x); np.expm1(x); np.log(x); np.log2(x); np.log10(x);"
    "np.log1p(x); np.logaddexp(x, y); np.sqrt(x); np.cbrt(x); np.square(x); np.reciprocal(x)",
    "circular": "np.sin(x); np.cos(x); np.tan(x); np.arcsin(x); np.arccos(x); np.arctan(x);"
    "np.arctan2(x, y); np.hypot(x, y); np.sinc(x); np.degrees(x)",
    "hyperbolic": "np.sinh(x); np.cosh(x); np.tanh(x); np.arcsinh(x); np.arccosh(x + 1);"
    "np.arctanh(x)",
    "kinks": "np.abs(x - y); np.maximum(x, y); np.minimum(x, y); np.clip(x, 0.3, y + 0.3);"
    "np.where(x > y, x * y, y); np.copysign(x, y - 0.5); np.fmod(x, y / 3); np.floor(3 * x) * y;"
    "np.sign(x - y) * x; np.fmax(x, y)",
    "broadcasts": "a * x; a / x[:, None]; x[:, None] * y; a * x[0]; a[:1] * a; np.outer(x, y)",
    "sums": "a.sum(); a.sum(0); a.sum(1); a.mean(1); a.var(0); x.std(); np.trace(a); np.cumsum(x);"
    "np.cumsum(a, 1); np.average(x, weights=y); np.linalg.norm(a)",
    "products": "x.prod(); a.prod(0); a.prod(); np.cumprod(x); (x - x[1]).prod()",
    "extremes": "x.max(); a.min(); a.max(0); a.min(1); np.ptp(x); x[x.argmax()];"
    "np.exp(a - a.max(1, keepdims=True))",
    "views": "x[::-1]; x[1::2]; a.T; a[1:, ::-2]; a.reshape(-1)[3:9]; a.T.ravel(); np.diagonal(a);"
    "np.broadcast_to(x, (3, 5)); np.diff(x); a[2]; a[:, 3]",
    "arrangements": "np.concatenate((x, y)); np.stack((x, y), 1); np.roll(x, 2); np.tile(x, 2);"
    "np.repeat(x, 2); np.pad(x, 2); np.diag(x); np.tril(a); np.array([x[0], y[1] * x[0]])",
    "gathers": "x[np.array([0, 3, 3, -1])]; a[np.array([1, 1, 4])];"
    "a[np.array([0, 0]), np.array([2, 2])]; a[:, np.array([4, 0, 4])]",
    "order": "np.sort(x); np.sort(a, 0); y[np.argsort(x)]; np.median(x);"
    "np.interp(x, np.linspace(0.0, 1.0, 5), y)",
    "matrices": "x @ y; a @ x; x @ a; a @ a.T; a[:2] @ a[:, :3]; np.einsum('ij,j,i', a, x, y);"
    "np.convolve(x, y[:3]); a.reshape(5, 1, 5) @ a",
    "systems": "np.linalg.solve(a + np.eye(5), x); np.linalg.inv(a + np.eye(5)); np.linalg.det(a);"
    "np.linalg.slogdet(a)[1]; np.linalg.cholesky(a @ a.T + np.eye(5))",
    "small_systems": "np.linalg.solve(a[:2, :2], x[:2]); np.linalg.inv(a[:2, :2]);"
    "np.linalg.det(a[:2, :2]); np.linalg.det(a[:3, :3])",
    "complex": "np.abs(np.exp(x + 1j * y) / (y + 1j)); ((x + 1j) * (y - 2j)).imag",
}
BEYOND_JAX = {
    "special": "math.erf(x[0]); math.erfc(x[1]); math.gamma(x[2]); math.lgamma(20 * x[3]);"
    "math.gamma(-x[4]); max(x[0], y[0]); abs(x[1] - y[1]); math.log(x[0], y[0] + 2)",
    "masks": "x[x > 0.4]; a[a > x]; a[y > 0.4]; np.bincount(np.array([0, 2, 2, 1, 0]), x)",
    "spectra": "np.linalg.eigvalsh(a); np.linalg.eigh(a)[1] ** 2; np.linalg.svdvals(a[:3]);"
    "np.linalg.norm(a, 2); np.linalg.qr(a[:, :3])[0]; np.linalg.qr(a, 'r')",
    "least_squares": "np.linalg.pinv(a[:3]); np.linalg.pinv(a[:, :2]);"
    "np.linalg.lstsq(a[:, :3], x)[0]; np.partition(x, 2)[2]",
    "fourier": "np.abs(np.fft.fft(x)); np.fft.ifft(x + 1j * y).imag;"
    "np.fft.irfft(np.fft.rfft(a, 6) ** 2)",
    "triangle": "np.linalg.cholesky(a + 4 * np.eye(5))",
}


def weigh(value, np=np):
    items = np.ravel(np.asarray(value))
    return (items * np.cos(np.arange(items.size))).sum()


def source_of(expressions):
    terms = "".join(f"    total += weigh({term.strip()})\n" for term in expressions.split(";"))
    return f"def f(x, y, a):\n    total = 0.0\n{terms}    return total\n"


@pytest.mark.parametrize("group", GROUPS | BEYOND_JAX)
def test_against_differences(group, tmp_path):
    source = source_of((GROUPS | BEYOND_JAX)[group])
    check_gradient(define(source, tmp_path, weigh=weigh, math=math), X, Y, A)


@pytest.mark.parametrize("group", GROUPS)
def test_against_jax(group, tmp_path):
    jax = pytest.importorskip("jax")
    source, jnp = source_of(GROUPS[group]), jax.numpy
    with jax.enable_x64():
        theirs = define(source, tmp_path, weigh=lambda value: weigh(value, jnp), np=jnp)
        want = jax.jit(jax.grad(theirs, (0, 1, 2)))(X, Y, A)
    got = looplift.grad(define(source, tmp_path, weigh=weigh), (0, 1, 2))(X, Y, A)
    for pair in zip(got, want):
        np.testing.assert_allclose(*pair, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("group", ["arithmetic", "circular", "products", "matrices", "systems"])
def test_second_derivatives(group, tmp_path):
    source = source_of(GROUPS[group]).replace("(x, y, a):", "(a):\n    x, y = a[0], a[:, 1] * 0.9")
    check_curvature(define(source, tmp_path, weigh=weigh), A)


def test_smooth_functions_at_zeros_and_ties(tmp_path):
    """Where a formula has a special case, but the function has none."""
    source = source_of(
        "np.linalg.inv(a[:2, :2]); np.linalg.det(a[:2, :2]); np.linalg.inv(a); np.logaddexp(x, y);"
        "np.sqrt(x + 1 + 1j * y).imag; np.sqrt(x + 1j).real; np.abs(x + 1j); np.sinc(y); x**3;"
        "x.prod(); np.exp(x + 1j * y).imag"
    )
    function, zeros = define(source, tmp_path, weigh=weigh), np.zeros(3)
    check_gradient(function, zeros, zeros.copy(), np.diag([1.0, 2.0, 3.0]))
    check_curvature(function, zeros, zeros.copy(), np.diag([1.0, 2.0, 3.0]))
