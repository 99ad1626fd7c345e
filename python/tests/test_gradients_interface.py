"""What `grad`, `value_and_grad` and `vjp` take, give and refuse."""

import collections
import pickle

import numpy as np
import pytest

import looplift
from looplift import grad, value_and_grad, vjp

X = np.linspace(0.1, 0.9, 7)


def test_cotangents_follow_tuples_views_and_written_arguments():
    def f(x, scale):
        x *= scale
        return x[::-2], (scale**2, len(x)), np.exp(x)

    x = np.arange(3.0)
    result, pullback = vjp(f, x, 2.0)
    assert (result[0].tolist(), x.tolist()) == ([4, 0], [0, 1, 2])
    by_x, by_scale = pullback((np.array([1.0, 10.0]), (0.5, 0), None))
    assert (by_x.tolist(), by_scale) == ([20, 0, 2], 4)
    with pytest.raises(ValueError, match=r"shape \(2,\), but its cotangent has shape \(3,\)"):
        pullback((x, None, None))
    with pytest.raises(TypeError, match="must match the result"):
        pullback(x)


def test_dictionaries_have_gradients_and_are_cotangents():
    def layer(weights, x):
        return {"y": weights["w"] * x + weights["inner"]["b"], "norm": (weights["w"] ** 2).sum()}

    weights, x = {"w": np.array([1.0, 2.0]), "inner": {"b": 0.5}}, np.array([3.0, 4.0])
    got = grad(lambda weights: layer(weights, x)["y"].sum())(weights)
    assert (got["w"].tolist(), got["inner"]) == ([3, 4], {"b": 2})
    _, pullback = vjp(layer, weights, x, argnums=0)
    got = pullback({"norm": 1.0, "y": np.array([1.0, 0.0])})
    assert (got["w"].tolist(), got["inner"]) == ([5, 4], {"b": 1})
    with pytest.raises(TypeError, match="must match the result"):
        pullback({"norm": 1.0, "z": x})


def test_argnums_and_aux():
    def f(x, count, y, shift=0.0):
        x[0] = 5.0
        return (x * y).sum() * count + shift, (x, count)

    with pytest.raises(TypeError, match="must be a position or a tuple of positions, not 'y'"):
        grad(f, "y")
    x, y = np.ones(2), np.float32([2, 3])
    gradient, (written, count) = grad(f, has_aux=True)(x, 2, y)
    assert (gradient.tolist(), written.tolist(), count, x.tolist()) == ([0, 6], [5, 1], 2, [1, 1])
    (value, _), (by_y, by_x) = value_and_grad(f, (-1, 0), has_aux=True)(x, 2, y, shift=1.0)
    assert (value, by_y.tolist(), by_y.dtype, by_x.dtype) == (27, [10, 2], np.float32, np.float64)
    value, pullback, aux = vjp(f, x, 2, y, argnums=2, has_aux=True)
    assert (value, pullback(2.0).tolist(), aux[1]) == (26, [20, 4], 2)


def test_the_gradient_is_laid_out_as_its_argument():
    def f(parts, named):
        return parts[0] * parts[1][0] * parts[2] + named.a * sum(named.b)

    named = collections.namedtuple("Named", "a b")(np.float32(2), [1.0, 3.0])
    parts, fields = grad(f, (0, 1))((2.0, (np.array(3.0), None), np.float64(5)), named)
    assert parts == (15, (10, None), 6)
    assert (fields["a"], fields["a"].dtype, fields["b"].tolist()) == (4, np.float32, [2, 2])


def test_one_array_passed_twice_has_two_gradients():
    first, second = grad(lambda a, b: (a * b * b).sum(), (0, 1))(X, X)
    np.testing.assert_allclose([first, second], [X * X, 2 * X * X])


def total(x):
    return np.sum(x * x)


@pytest.mark.parametrize(
    ("kernel", "argument", "message"),
    [
        (grad(total), np.arange(3), "argument 0 holds int64"),
        (grad(lambda x: abs(x)), 1j, "argument 0 holds complex128"),
        (grad(total, 1), X, "by argument 1, but 1 were given"),
        (grad(total, has_aux=True), X, "must return a pair"),
        (grad(lambda x: x * 1j), 1.0, "returns complex128"),
        (grad(lambda x: len(x)), X, "returns int64"),
        (grad(lambda x: x * 2), X, "returns a 1-d array"),
        (grad(lambda x: (x, x)), 1.0, "returns a tuple"),
    ],
)
def test_unfit_calls(kernel, argument, message):
    with pytest.raises(TypeError, match=message):
        kernel(argument)


def test_refusals():
    with pytest.raises(looplift.CompileError, match="half precision"):
        grad(lambda x: x.astype(np.float16).astype(np.float64).sum())(X)
    inner = grad(total)
    with pytest.raises(looplift.CompileError, match="a gradient"):
        looplift.jit(lambda x: inner(x))(X)


def test_errors_of_the_function_are_raised():
    with pytest.raises(IndexError):
        grad(lambda x: x[99])(X)
    with pytest.raises(TypeError, match="argument"):
        grad(total)(X, X)


def test_gradients_are_kernels():
    w = np.outer(X, X)
    kernel = grad(lambda x, w: sum(np.tanh(row @ x) for row in w), 1)
    assert "(backward)" in kernel.explain(X, w)
    assert "function" in kernel.dump(X, w)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(kernel))(X, w), kernel(X, w))
    with looplift.eager():
        assert kernel(X, w).shape == w.shape
