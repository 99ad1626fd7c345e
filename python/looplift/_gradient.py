"""Gradients. Each is a kernel or model of its own, compiled from the same source."""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, SupportsIndex, overload

from ._native import Kernel, Model

Function = Callable[..., Any]
Argnums = int | Sequence[int]
Inputs = int | str | Sequence[int | str]


@overload
def grad(function: Model, argnums: Inputs = 0, has_aux: bool = False) -> Function: ...
@overload
def grad(function: Function, argnums: Argnums = 0, has_aux: bool = False) -> Kernel: ...
def grad(function: Any, argnums: Any = 0, has_aux: bool = False) -> Any:
    """A kernel for the gradient of `function`, which returns a float, by the arguments `argnums`.

    With `has_aux`, `function` returns a pair, and the kernel the gradient and the pair's second.
    A model counts as a function of its feeds: its first output is the float, the others are the
    second of the pair, and `argnums` may name inputs.
    """
    if isinstance(function, Model):
        return _ModelGradient(function, argnums, has_aux).grad
    return _derived(function, "grad", argnums, has_aux)


@overload
def value_and_grad(function: Model, argnums: Inputs = 0, has_aux: bool = False) -> Function: ...
@overload
def value_and_grad(function: Function, argnums: Argnums = 0, has_aux: bool = False) -> Kernel: ...
def value_and_grad(function: Any, argnums: Any = 0, has_aux: bool = False) -> Any:
    """As `grad`, but the kernel returns what `function` does, and then the gradient."""
    if isinstance(function, Model):
        return _ModelGradient(function, argnums, has_aux).value_and_grad
    return _derived(function, "value_and_grad", argnums, has_aux)


def vjp(
    function: Function | Model, *primals: Any, argnums: Inputs | None = None, has_aux: bool = False
) -> tuple[Any, ...]:
    """The result of `function(*primals)`, its pullback and, with `has_aux`, its auxiliary result.

    The pullback takes a cotangent like the result, and gives the gradient of the sum of their
    products by the arguments `argnums`: by default a tuple, for all of them. A model takes its
    feeds as the one primal, and its result is the list of its outputs.
    """
    if argnums is None:
        argnums = tuple(primals[0] if isinstance(function, Model) else range(len(primals)))
    chosen = argnums if isinstance(argnums, int | str) else tuple(argnums)
    forward, backward = _halves(function, chosen, has_aux)
    pullback = functools.partial(backward, *map(copy.deepcopy, primals))
    result = forward(*map(copy.deepcopy, primals))
    if not has_aux:
        return result, pullback
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError("with `has_aux`, the function must return a pair")
    return result[0], pullback, result[1]


def _kernel(function: Function) -> Kernel:
    return function if isinstance(function, Kernel) else Kernel(function)


def _derived(function: Function, form: str, argnums: Argnums, has_aux: bool) -> Kernel:
    positions = argnums if isinstance(argnums, Sequence) else [argnums]
    if not all(isinstance(position, SupportsIndex) for position in positions):
        raise TypeError(f"`argnums` must be a position or a tuple of positions, not {argnums!r}")
    return _kernel(function)._derive((form, argnums, has_aux))


# `vjp` is called for each point, and must not compile each time.
@functools.lru_cache(maxsize=64)
def _halves(function: Function | Model, argnums: Any, has_aux: bool) -> tuple[Function, Function]:
    if not isinstance(function, Model):
        kernel = _kernel(function)
        return kernel, _derived(kernel, "vjp", argnums, has_aux)
    if has_aux:
        raise TypeError("a model needs no `has_aux`: give `None` as an output's cotangent")
    return function.run, _ModelGradient(function, argnums, has_aux).pullback


class _ModelGradient:
    """Arranges the outputs of `Model.gradient` as those of a kernel's gradient are."""

    def __init__(self, model: Model, inputs: Inputs, has_aux: bool) -> None:
        chosen = [inputs] if isinstance(inputs, int | str) else inputs
        names = [model.input_names[it] if isinstance(it, int) else it for it in chosen]
        self.model, self.outputs = model.gradient(names), model.output_names
        self.is_tuple, self.has_aux = chosen is inputs, has_aux

    def value_and_grad(self, feeds: Mapping[str, Any]) -> tuple[Any, Any]:
        results, count = self.model.run(feeds), len(self.outputs)
        value = (results[0], results[1:count]) if self.has_aux else results[0]
        return value, tuple(results[count:]) if self.is_tuple else results[count]

    def grad(self, feeds: Mapping[str, Any]) -> Any:
        value, gradient = self.value_and_grad(feeds)
        return (gradient, value[1]) if self.has_aux else gradient

    def pullback(self, feeds: Mapping[str, Any], cotangents: Sequence[Any]) -> Any:
        pairs = zip(self.outputs, cotangents, strict=True)
        given = {f"d_{name}": cotangent for name, cotangent in pairs if cotangent is not None}
        if not given:
            raise ValueError("at least one output must have a cotangent")
        return self.grad({**feeds, **given})
