"""Compares gradients with central differences of the CPython function."""

import functools

import numpy as np
from conftest import assert_same, clone

import looplift

STEP = 1e-6


@functools.cache
def gradients(function, argnums):
    """`value_and_grad` without optimisation, and with it."""
    return [
        looplift.value_and_grad(looplift.Kernel(function, _optimise=optimise), argnums)
        for optimise in (False, True)
    ]


def flat(value):
    return np.asarray(value.flat_values if isinstance(value, looplift.Ragged) else value)


def differences(function, args, position):
    """The gradient by one argument, item by item."""

    def moved(index, step):
        copies = list(clone(args))
        if isinstance(copies[position], float):
            copies[position] += step
        else:
            flat(copies[position])[index] += step
        return function(*copies)

    result = np.zeros(flat(args[position]).shape)
    for index in np.ndindex(result.shape):
        result[index] = (moved(index, STEP) - moved(index, -STEP)) / (2 * STEP)
    return result


def check_gradient(function, *args, argnums=None):
    """Checks the value, the gradient by each float argument, and that the arguments are kept."""
    argnums = argnums or tuple(at for at, it in enumerate(args) if flat(it).dtype == np.float64)
    value, before = function(*clone(args)), clone(args)
    wanted = [differences(function, args, at) for at in argnums]
    for kernel in gradients(function, argnums):
        got, found = kernel(*args)
        assert_same(args, before)
        np.testing.assert_allclose(got, value, rtol=1e-9, atol=1e-12)
        for at, gradient, want in zip(argnums, found, wanted):
            assert type(gradient) is type(args[at])
            assert flat(gradient).shape == want.shape
            scale = 1 + abs(value) + np.abs(want).max(initial=0)
            np.testing.assert_allclose(flat(gradient), want, rtol=1e-5, atol=1e-7 * scale)


def check_curvature(function, x, *rest):
    """Checks a Hessian-vector product against differences of the gradient."""
    direction = np.cos(np.arange(x.size) + 1.0).reshape(x.shape)
    gradient = looplift.grad(function)
    ahead, behind = (gradient(x + step * direction, *rest) for step in (STEP, -STEP))
    want = (ahead - behind) / (2 * STEP)
    got = looplift.vjp(gradient, x, *rest, argnums=0)[1](direction)
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6 * (1 + np.abs(want).max()))


def define(source, folder, name="f", **names):
    """The function that `source` defines, from a file so that it can be compiled."""
    path = folder / f"case_{abs(hash(source))}.py"
    path.write_text(source)
    scope = {"np": np, "looplift": looplift, **names}
    exec(compile(source, str(path), "exec"), scope)
    return scope[name]
