"""Finds the text that a loaded function was compiled from."""

import __future__

import ast
import functools
import inspect
import linecache
import warnings
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType, FunctionType

from ._native import CompileError

# The names and texts of the files that came with pickled kernels, by each function's name.
received: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)


class SourceError(CompileError):
    """A function's source is missing or stale. Its arguments are the problem and a way out."""

    def __str__(self) -> str:
        return "{}\nhelp: {}".format(*self.args)


def remember(function: FunctionType) -> None:
    """Reads the function's file now, so that editing it before the first call does no harm."""
    linecache.getlines(function.__code__.co_filename, function.__globals__)


def find(function: FunctionType) -> tuple[str, str]:
    """The name and the whole text of the file or notebook cell that defines `function`."""
    code, found = function.__code__, False
    for file, text in _candidates(function):
        found = found or (bool(text) and file == code.co_filename)
        if _defines(text, code):
            return file, text
    if code.co_qualname.startswith("__create_fn__."):
        raise SourceError(
            f"a kernel cannot use this `{code.co_name}`, which `dataclass` generated",
            "write the method yourself, or use the fields",
        )
    source = f"the source of `{code.co_name}` ({code.co_filename}, line {code.co_firstlineno})"
    if found:
        raise SourceError(f"{source} has changed since it was loaded", "reload its module")
    raise SourceError(
        f"{source} cannot be found",
        "define it in a file or a notebook, not at the prompt or with `exec`",
    )


def locate(function: FunctionType) -> tuple[str, str, int, tuple[int, int] | None]:
    """The function's file, its text and line, and for a lambda a line and column in its body."""
    code, in_body = function.__code__, None
    if code.co_name == "<lambda>":
        in_body = max((line or 0, column or 0) for line, _, column, _ in code.co_positions())
    return *find(function), code.co_firstlineno, in_body


def _candidates(function: FunctionType) -> Iterator[tuple[str, str]]:
    code = function.__code__
    yield code.co_filename, "".join(linecache.getlines(code.co_filename, function.__globals__))
    yield from received.get(code.co_name, ())
    try:  # Slower, but it reads the file afresh and knows the interactive prompt.
        yield code.co_filename, "".join(inspect.findsource(code)[0])
    except OSError:
        return


def _defines(text: str, code: CodeType) -> bool:
    flags = code.co_flags & __future__.annotations.compiler_flag
    if code in _compiled(text, flags, False) or code in _compiled(text, flags, True):
        return True
    # pytest rewrites `assert`, with names that no source could hold. Less can be compared then.
    rewritten = any(name[0] == "@" for inner in within(code) for name in inner.co_names)
    return rewritten and any(
        (fresh.co_qualname, fresh.co_firstlineno) == (code.co_qualname, code.co_firstlineno)
        and set(fresh.co_names) <= {*code.co_names, "AssertionError"}
        for fresh in _compiled(text, flags, False)
    )


@functools.lru_cache(maxsize=32)
def _compiled(text: str, flags: int, by_statement: bool) -> frozenset[CodeType]:
    """All the code in `text`. Notebooks compile by statement, which gives other bytecode."""
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with warnings.catch_warnings(action="ignore"):
        try:
            units: list[str | ast.Module] = [text]
            if by_statement:
                units = [ast.Module([statement], []) for statement in ast.parse(text).body]
            modules = [compile(unit, "", "exec", flags, dont_inherit=True) for unit in units]
        except SyntaxError:
            return frozenset()
    return frozenset(code for module in modules for code in within(module))


def within(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of the functions defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from within(constant)
