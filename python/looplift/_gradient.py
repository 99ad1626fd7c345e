"""Gradients. Each is a kernel of its own, compiled from the same source as the function."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

from ._native import Kernel

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def grad(function: Function, argnums: Argnums = 0, has_aux: bool = False) -> Kernel:
    """A kernel for the gradient of `function`, which returns a float, by the arguments `argnums`.

    With `has_aux`, `function` returns a pair, and the kernel the gradient and the pair's second.
    """
    return _kernel(function)._derive(("grad", argnums, has_aux))


def value_and_grad(function: Function, argnums: Argnums = 0, has_aux: bool = False) -> Kernel:
    """As `grad`, but the kernel returns what `function` does, and then the gradient."""
    return _kernel(function)._derive(("value_and_grad", argnums, has_aux))


def vjp(
    function: Function, *primals: Any, argnums: Argnums | None = None, has_aux: bool = False
) -> tuple[Any, ...]:
    """The result of `function(*primals)`, its pullback and, with `has_aux`, its auxiliary result.

    The pullback takes a cotangent like the result, and gives the gradient of the sum of their
    products by the arguments `argnums`: by default a tuple, for all of them.
    """
    chosen = range(len(primals)) if argnums is None else argnums
    forward, backward = _pair(function, chosen if isinstance(chosen, int) else tuple(chosen), has_aux)
    pullback = functools.partial(backward, *map(copy.deepcopy, primals))
    result = forward(*map(copy.deepcopy, primals))
    if not has_aux:
        return result, pullback
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError("with `has_aux`, the function must return a pair")
    return result[0], pullback, result[1]


def _kernel(function: Function) -> Kernel:
    return function if isinstance(function, Kernel) else Kernel(function)


# `vjp` is called for each point, and must not compile each time.
@functools.lru_cache(maxsize=64)
def _pair(function: Function, argnums: Argnums, has_aux: bool) -> tuple[Kernel, Kernel]:
    kernel = _kernel(function)
    return kernel, kernel._derive(("vjp", argnums, has_aux))
