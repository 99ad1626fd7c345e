"""Pickles kernels: by name where another process can import them, else with their source."""

import contextlib
import functools
import io
import pickle
import sys
from types import FunctionType
from typing import Any

import cloudpickle

from . import _source
from ._native import CompileError, Kernel


def reduce(kernel: Kernel, options: dict[str, Any]) -> str | tuple[Any, ...]:
    """What `Kernel.__reduce__` returns."""
    function = kernel.__wrapped__
    module = sys.modules.get(function.__module__) if function.__module__ != "__main__" else None
    if getattr(module, function.__qualname__, None) is kernel:
        return function.__qualname__
    payload = io.BytesIO()
    pickler = _Pickler(payload)
    pickler.dump((function, options))
    return restore, (payload.getvalue(), tuple(sorted(pickler.sources)))


# A worker that is sent one kernel with every task compiles it once.
@functools.lru_cache(maxsize=64)
def restore(payload: bytes, sources: tuple[tuple[str, tuple[str, str]], ...]) -> Kernel:
    """The kernel that `reduce` took apart."""
    for name, source in sources:
        _source.received[name].add(source)
    function, options = pickle.loads(payload)
    return Kernel(function, **options)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes the source of each function that travels by value."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.sources: set[tuple[str, tuple[str, str]]] = set()

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(value, FunctionType) and reduced is not NotImplemented:
            with contextlib.suppress(CompileError):  # It is raised again if the source is needed.
                self.sources.add((value.__code__.co_name, _source.find(value)))
        return reduced
