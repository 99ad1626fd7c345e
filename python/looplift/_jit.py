"""The decorator."""

import functools
from collections.abc import Callable
from typing import Any, overload

from ._native import Kernel


@overload
def jit(function: Callable[..., Any], *, fastmath: bool = False) -> Kernel: ...
@overload
def jit(*, fastmath: bool = False) -> Callable[[Callable[..., Any]], Kernel]: ...
def jit(function: Callable[..., Any] | None = None, *, fastmath: bool = False) -> Any:
    """Compiles `function` on its first call, once for each combination of dtypes and ranks.

    The kernel returns and raises what the function would, or else raises `CompileError`.
    `fastmath` lets floating-point arithmetic be reassociated and contracted.
    """
    if function is None:
        return functools.partial(jit, fastmath=fastmath)
    return Kernel(function, fastmath=fastmath)
