"""Runs kernels in CPython, where only `maximum_iterations` needs their code changed."""

import ast
import contextlib
import itertools
import sys
from collections.abc import Iterable, Iterator
from types import CellType, FunctionType, ModuleType
from typing import Any

from . import _native, _source


@contextlib.contextmanager
def eager() -> Iterator[None]:
    """Within this block, kernels that this thread calls run in CPython, for a debugger."""
    before = _native.set_eager(True)
    try:
        yield
    finally:
        _native.set_eager(before)


def bounded(function: Any) -> Any:
    """`function`, or a copy in which loops, and those of its helpers, keep to their limits."""
    if not isinstance(function, FunctionType) or not _reaches_a_limit(function, set()):
        return function
    code, (file, text) = function.__code__, _source.find(function)
    definition = next(
        node
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == code.co_name
        and [*getattr(node, "decorator_list", ()), node][0].lineno == code.co_firstlineno
    )
    cells = dict(zip(code.co_freevars, function.__closure__ or ()))
    cells["_eager"] = CellType(sys.modules[__name__])
    # An enclosing function makes the same names free again.
    module: Any = ast.parse(f"def enclosing({', '.join(cells)}): pass")
    rewritten = _Limits().visit(definition)
    module.body[0].body = [ast.Expr(rewritten) if isinstance(rewritten, ast.Lambda) else rewritten]
    compiled = compile(ast.fix_missing_locations(module), file, "exec")
    fresh = [each for each in _source.within(compiled) if each.co_name == code.co_name][0]
    closure = tuple(cells[name] for name in fresh.co_freevars)
    copy = FunctionType(fresh, function.__globals__, None, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def limited(items: Iterable[Any], limit: int | None) -> Iterator[Any]:
    """At most `limit` of the items."""
    return itertools.islice(items, None if limit is None else max(limit, 0))


def trips(limit: int | None) -> Iterator[bool]:
    """`True`, `limit` times."""
    return limited(itertools.repeat(True), limit)


def _reaches_a_limit(function: FunctionType, seen: set[FunctionType]) -> bool:
    if function in seen or (function.__module__ or "").startswith(("looplift.", "numpy.")):
        return False
    seen.add(function)
    codes = list(_source.within(function.__code__))
    keywords = (each for code in codes for each in code.co_consts if isinstance(each, tuple))
    if any("maximum_iterations" in names for names in keywords):
        return True
    names = {name for code in codes for name in code.co_names}
    values = [function.__globals__.get(name) for name in names]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # The cell is empty.
            values.append(cell.cell_contents)
    modules = [vars(value) for value in values if isinstance(value, ModuleType)]
    values += [module.get(name) for module in modules for name in names]
    return any(isinstance(each, FunctionType) and _reaches_a_limit(each, seen) for each in values)


class _Limits(ast.NodeTransformer):
    """Moves each limit to its loop's header, and has calls go through `bounded`."""

    def visit_Call(self, call: ast.Call) -> ast.AST:
        self.generic_visit(call)
        call.func = _call("bounded", call.func)
        return call

    def visit_For(self, loop: ast.For) -> ast.AST:
        if limit := self._take_limit(loop):
            loop.iter = _call("limited", loop.iter, limit)
        return loop

    def visit_While(self, loop: ast.While) -> ast.AST | list[ast.AST]:
        if not (limit := self._take_limit(loop)):
            return loop
        counter = f"_trips_{loop.lineno}"
        more = _call("has_next", ast.Name(counter, ast.Load()))
        loop.test = ast.copy_location(ast.BoolOp(ast.And(), [more, loop.test]), loop.test)
        start = ast.Assign([ast.Name(counter, ast.Store())], _call("trips", limit))
        return [ast.copy_location(start, loop), loop]

    def _take_limit(self, loop: ast.For | ast.While) -> ast.expr | None:
        self.generic_visit(loop)
        match loop.body[0]:
            case ast.Expr(ast.Call(keywords=keywords)):
                for keyword in keywords:
                    if keyword.arg == "maximum_iterations":
                        keywords.remove(keyword)
                        return keyword.value
        return None


def has_next(trips: Iterator[bool]) -> bool:
    """Takes one trip, if any is left."""
    return next(trips, False)


def _call(helper: str, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name("_eager", ast.Load()), helper, ast.Load())
    return ast.copy_location(ast.Call(function, list(arguments), []), arguments[0])
