"""A JIT compiler for loops over ragged and dense arrays."""

from ._eager import eager
from ._gradient import grad, value_and_grad, vjp
from ._hints import TensorArray, loop_options, set_element_type
from ._jit import jit
from ._native import CompileError, Kernel, Model, Ragged, __version__, load
from ._ragged import ragged

__all__ = [
    "CompileError",
    "Kernel",
    "Model",
    "Ragged",
    "TensorArray",
    "__version__",
    "eager",
    "grad",
    "jit",
    "load",
    "loop_options",
    "ragged",
    "set_element_type",
    "value_and_grad",
    "vjp",
]
