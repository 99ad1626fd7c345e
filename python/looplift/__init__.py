"""A JIT compiler for loops over ragged and dense arrays."""

from ._eager import eager
from ._hints import TensorArray, loop_options, set_element_type
from ._jit import jit
from ._native import CompileError, Kernel, Ragged, __version__
from ._ragged import ragged

__all__ = [
    "CompileError",
    "Kernel",
    "Ragged",
    "TensorArray",
    "__version__",
    "eager",
    "jit",
    "loop_options",
    "ragged",
    "set_element_type",
]
