"""Runs a line of code on random arguments, compiled and in CPython, and compares everything.

The line's free variables choose the arguments; see `Arguments`. Draws are seeded by the line, so a
failure repeats. `LOOPLIFT_TEST_ROUNDS=20` searches further than the default.
"""

import ast
import builtins
import cmath
import linecache
import math
import os
import random
import warnings
from dataclasses import dataclass

import numpy as np

import looplift

ROUNDS = int(os.environ.get("LOOPLIFT_TEST_ROUNDS", "3"))
CALLS = 6
MODULES = {"np": np, "math": math, "cmath": cmath}

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
FLOATS = ("float32", "float64")
REALS = ("bool", *INTEGERS, *FLOATS * 3)
NUMBERS = (*REALS, "complex64", "complex128", "complex128")

SPECIAL_FLOATS = (0.0, -0.0, math.inf, -math.inf, math.nan, 1.0, -1.0, 0.5, 2.5)
EXTREME_FLOATS = (
    *SPECIAL_FLOATS,
    1e-310,
    1e300,
    -1e300,
    710.0,
    2.0**53,
    2.0**63,
    2.675,
    0.1,
)
EXTREME_INTS = (0, 1, -1, 63, 64, 255, 2**31, 2**53 + 1, 2**63 - 1, -(2**63))


@dataclass(frozen=True)
class Case:
    """Statements separated by `;`, of which the last is the expression to return."""

    code: str
    dtypes: tuple = NUMBERS
    special: bool = True  # Whether arrays hold NaN, infinities and the limits of integers.
    exact: bool = True  # Whether real floats must agree to the bit.


def cases(text, **options):
    """One case for each line of `text`."""
    return [Case(line.strip(), **options) for line in text.strip().splitlines()]


class Arguments:
    """Arguments by name. Types are drawn from `types`; extents, layouts and items from `values`."""

    def __init__(self, case, types, values):
        self.case, self.types, self.values = case, types, values
        self.dtype, self.rank = types.choice(case.dtypes), types.randrange(4)
        self.extents = [values.choice((0, 1, 2, 2, 3, 3, 3, 4, 5, 5, 9, 37)) for _ in range(2)]
        self.extents.append(values.choice((1, 2, 3, 4)))
        self.shape = tuple(self.extents[: self.rank])
        self.gives_scalars = types.random() < 0.5

    def item(self, dtype, special):
        draw = self.values
        if dtype.kind == "c":
            return complex(draw.randint(-12, 12) / 4, draw.randint(-12, 12) / 4)
        if dtype.kind == "f":
            return draw.choice(SPECIAL_FLOATS) if special else draw.randint(-24, 24) / 4
        if dtype.kind == "b":
            return draw.random() < 0.5
        limits = np.iinfo(dtype)
        return (
            draw.choice((limits.min, limits.max))
            if special
            else draw.randint(max(limits.min, -5), 9)
        )

    def array(self, shape, dtype=None):
        dtype = np.dtype(dtype or self.dtype)
        odds = self.values.choice((0, 0.1, 0.5)) if self.case.special else 0
        items = [self.item(dtype, self.values.random() < odds) for _ in range(math.prod(shape))]
        array = np.array(items, dtype).reshape(shape)
        return array[()] if self.gives_scalars else array

    def other_dtype(self):
        return self.types.choice((self.dtype, self.types.choice(self.case.dtypes)))

    def partner(self):
        """An array that mostly broadcasts with `x`."""
        shape = self.extents[: self.rank][self.types.randrange(self.rank + 1) :]
        shape = [self.values.choice((n,) * 12 + (1, 1, 1, 2)) for n in shape]
        return self.array(shape, self.other_dtype())

    def indices(self, shape):
        """Indices for the first axis, now and then out of range."""
        bound = max(self.extents[0], 1) + (self.values.random() < 0.15)
        items = [self.values.randrange(-bound, bound) for _ in range(math.prod(shape))]
        return np.array(items, self.types.choice(("int64", "int32"))).reshape(shape)

    def system(self):
        """A symmetric positive definite matrix."""
        side = min(self.extents[0], 9)
        factor = np.array([self.values.randint(0, 2) for _ in range(side * side)]).reshape(
            side, side
        )
        return (factor @ factor.T + 9 * np.eye(side)).astype(self.dtype)

    def number(self, kind):
        draw, extreme = self.values, self.values.random() < 0.4
        if kind is int:
            return draw.choice(EXTREME_INTS) if extreme else draw.randint(-20, 20)
        if kind is float:
            return draw.choice(EXTREME_FLOATS) if extreme else draw.randint(-40, 40) / 8
        return self.item(np.dtype(kind), False)

    def draw(self, name):
        rows, columns, depth = self.extents
        match name:
            case "x":
                return self.array(self.shape)
            case "y":
                return self.partner()
            case "mask":
                return self.array(self.shape, "bool")
            case "v":
                return self.array([rows])
            case "u":
                return self.array([rows], self.other_dtype())
            case "w":
                return self.array([columns], self.other_dtype())
            case "m":
                return self.array([rows, columns])
            case "p":
                return self.array([columns, depth], self.other_dtype())
            case "t":
                return self.array([rows, columns, depth])
            case "s":
                return self.system()
            case "ids":
                return self.indices([depth + 1])
            case "grid":
                return self.indices([2, depth + 1])
            case "i" | "j" | "h":
                return self.values.randint(-4, 6)
            case "k" | "n":
                return self.values.randint(0, 5)
            case "c" | "d":
                return self.number(int)
            case "f" | "g":
                return self.number(float)
            case "z":
                return self.number(complex)
            case "a" | "b":
                return self.number(self.types.choice((bool, int, int, float, float)))


def relaid(value, seed):
    """A copy of `value` in some memory layout."""
    if not isinstance(value, np.ndarray):
        return value
    draw = random.Random(seed)
    step = draw.choice((1, 1, 1, -1, 2))
    room = np.zeros([n * abs(step) for n in value.shape], value.dtype, order=draw.choice("CCF"))
    view = room[(slice(None, None, step),) * value.ndim or ...]
    view[...] = value
    return view


def define(code):
    """The function that runs `code`, and its parameters."""
    names = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)]
    assigned = {name.id for name in names if name.id in ("out", "view")}
    known = {*MODULES, *assigned, *dir(builtins)}
    parameters = sorted({name.id for name in names} - known)
    *statements, result = code.split("; ")
    lines = [f"def kernel({', '.join(parameters)}):\n"]
    lines += [f"    {line}\n" for line in (*statements, f"return {result}")]
    file, scope = f"<{code}>", dict(MODULES)
    linecache.cache[file] = (0, None, lines, file)
    exec(compile("".join(lines), file, "exec"), scope)
    return scope["kernel"], parameters


def outcome(function, arguments):
    with warnings.catch_warnings(action="ignore"):
        try:
            return function(*arguments)
        except Exception as error:
            return error


def assert_same(got, want, exact):
    if isinstance(want, tuple | list):
        assert isinstance(got, tuple | list) and len(got) == len(want)
        for got_item, want_item in zip(got, want):
            assert_same(got_item, want_item, exact)
        return
    assert isinstance(got, np.ndarray | np.generic) == isinstance(want, np.ndarray | np.generic)
    assert isinstance(got, np.ndarray) == isinstance(want, np.ndarray), "a 0-d array and a scalar"
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind not in "fc" or exact and want.dtype.kind == "f":
        np.testing.assert_array_equal(got, want)
        if want.dtype.kind == "f":
            np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))
        return
    if want.dtype.kind == "c":
        # Which part of an overflowing result is NaN is not specified.
        got, want = (np.where(np.isfinite(z), z, np.nan) for z in (got, want))
    tolerance = np.finfo(want.dtype).eps * 200
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def leaves(result):
    return sum(map(leaves, result), []) if isinstance(result, tuple | list) else [result]


def sharing(result, arguments):
    """Which arrays of a result share items with which arguments, and can write them."""
    arrays = [leaf for leaf in leaves(result) if isinstance(leaf, np.ndarray)]
    return [
        np.shares_memory(array, argument) and (True, array.flags.writeable)
        for array in arrays
        for argument in arguments
    ]


def is_documented_difference(got, want):
    if isinstance(got, OverflowError) and "64" in str(got):
        return any(type(leaf) is int and not -(2**63) <= leaf < 2**63 for leaf in leaves(want))
    if isinstance(got, looplift.CompileError):
        return any(getattr(leaf, "dtype", None) == np.float16 for leaf in leaves(want))
    return False


def compare_call(case, function, kernel, values, seed):
    """Whether the call gave a result, rather than the right error."""
    given, reference = ([relaid(v, seed + k) for k, v in enumerate(values)] for _ in range(2))
    want, got = outcome(function, reference), outcome(kernel, given)
    if isinstance(got, ValueError) and "where the kernel has" in str(got):
        return False  # A power whose type depends on its operands' values.
    try:
        if isinstance(want, Exception):
            # NumPy's private subclasses of TypeError are raised as that.
            kind = TypeError if isinstance(want, TypeError) else type(want)
            assert isinstance(got, kind | looplift.CompileError)
            return False
        if is_documented_difference(got, want):
            return False
        assert not isinstance(got, Exception)
        assert_same(got, want, case.exact)
        assert_same(given, reference, case.exact)
        assert sharing(got, given) == sharing(want, reference), "a view and a copy"
    except AssertionError as failure:
        failure.add_note(f"{case.code}\ngiven {values!r}\ngot {got!r}\nwant {want!r}")
        raise
    return True


def compare(case):
    """Goes on until `ROUNDS` combinations of types have given results."""
    function, parameters = define(case.code)
    rounds, fruitful = ROUNDS if parameters else 1, 0
    for attempt in range(10 * ROUNDS + 20):
        kernel, results = looplift.jit(function), 0
        for call in range(CALLS):
            types = random.Random(f"{case.code} {attempt}")
            arguments = Arguments(case, types, random.Random(f"{case.code} {attempt} {call}"))
            values = [arguments.draw(name) for name in parameters]
            results += compare_call(case, function, kernel, values, 7 * attempt + call)
        fruitful += results > 0
        if fruitful == rounds:
            return
    assert fruitful, "every call raised"
