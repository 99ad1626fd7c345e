"""A JIT compiler for loops over ragged and dense arrays."""

from . import _whole  # noqa: F401 (it completes `Ragged`)
from ._eager import eager
from ._gradient import grad, value_and_grad, vjp
from ._hints import TensorArray, loop_options, set_element_type
from ._jit import jit
from ._native import CompileError, Kernel, Model, Ragged, __version__, load
from ._ragged import ragged
from ._variant import Variant, from_variant, to_variant, to_variant_grad

__all__ = [
    "CompileError",
    "Kernel",
    "Model",
    "Ragged",
    "TensorArray",
    "Variant",
    "__version__",
    "eager",
    "from_variant",
    "grad",
    "jit",
    "load",
    "loop_options",
    "ragged",
    "set_element_type",
    "to_variant",
    "to_variant_grad",
    "value_and_grad",
    "vjp",
]
