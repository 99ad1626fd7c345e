"""The arguments of generated programs. Every array lies against an unreadable page."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from guard_pages import guarded

from looplift import Ragged

# Enough items that the runtime finds threads worth waking.
LARGE = 160_000

WIDTHS = (1, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 11, 12, 15, 16, 17, 19, 20, 23, 24, 33, 39)

# The lengths that ragged rows may have at most.
LONGEST = (3, 8, 12, 24, 50, 50)


@dataclass
class Placed:
    """An array argument: all of its memory, and the view of it that is passed."""

    memory: np.ndarray
    view: Callable = np.asarray
    splits: np.ndarray | None = None


@dataclass
class Case:
    """The arguments of one call."""

    arguments: dict
    # The parameters that are passed the very same array as an earlier one.
    aliases: dict = field(default_factory=dict)
    at_end: bool = True
    # CPython would take too long.
    is_large: bool = False

    def place(self):
        """Fresh arguments, and the memory that holds them, with the gaps between their items."""
        given, memories = {}, []
        for name, argument in self.arguments.items():
            if name in self.aliases:
                argument = given[self.aliases[name]]
            elif isinstance(argument, Placed):
                memories.append(guarded(argument.memory, name, self.at_end))
                splits, argument = argument.splits, argument.view(memories[-1])
                if splits is not None:
                    splits = guarded(splits, f"splits of {name}", self.at_end)
                    argument = Ragged.from_row_splits(argument, splits)
            given[name] = argument
        return list(given.values()), memories


@dataclass
class Program:
    """A module that defines `kernel`, and the calls to make."""

    source: str
    cases: list[Case]
    # Whether its results may differ by rounding.
    rounds: bool = False


@functools.cache
def pool(dtype, flavour):
    """Items to cut arguments from. Floats are small halves, so that sums are exact in any order."""
    rng, size, dtype = np.random.default_rng(0), 4 * LARGE, np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(size) < 0.5
    if dtype.kind == "f":
        items, extremes = rng.integers(-6, 7, size) / 2, [np.nan, np.inf, -np.inf]
    else:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        items = rng.integers(max(least, -6), 10, size)
        extremes = [least, least + 1, most // 2 + 1, most - 1, most]
    items = items.astype(dtype)
    if flavour == "extreme":
        items[rng.integers(0, size, size // 12)] = rng.choice(np.array(extremes, dtype), size // 12)
    return items


@functools.cache
def fractions():
    return np.random.default_rng(1).random(4 * LARGE)


class Inputs:
    """Arguments for `LoopWriter`'s parameters. Extents are `N` and `W`, and dtypes `T` and `E`.

    x: T[N]      y: E[N]        out: T[N], written     ids: N positions in x
    m: T[N, W]   z: T[W]        t: T[N, W], written    q: T[W, W]
    r: N rows    s: E, like r   w: like r, written     picks: positions in x, like r
    g: N rows of other lengths  n: a small int         c: a T
    """

    NAMES = ("x", "y", "out", "ids", "m", "z", "t", "q", "r", "s", "w", "picks", "g", "n", "c")

    def __init__(self, random, names, dtype, other_dtype, widths, longest, stretches):
        self.random, self.names, self.widths = random, names, widths
        self.dtypes = dict.fromkeys(names, dtype) | dict.fromkeys("ys", other_dtype)
        self.dtypes |= dict.fromkeys(("ids", "picks"), random.choice(("int64", "int32")))
        self.splits_dtype = random.choice(("int64", "int64", "int32"))
        self.longest = random.choice(longest)
        # How much longer the rows of `g` are.
        self.stretch = random.choice(stretches) if self.longest < 20 else 1
        self.choose_layouts()

    def choose_layouts(self):
        """What compiled code is specialised for."""
        odd = ("dense", "spaced", "reversed", "transposed", "repeated")
        strided = self.random.random() < 0.25
        self.layouts = {
            name: self.random.choice(odd) if strided else "dense" for name in self.names
        }
        self.width = self.random.choice(self.widths)

    def cases(self, may_alias, large_share):
        """Calls that mostly fit the code compiled for the first, since compiling takes the time."""
        random, names = self.random, set(self.names)
        pairs = {"out": "x", "t": "m"}.items() if random.random() < 0.15 else ()
        aliases = {name: same for name, same in pairs if may_alias and {name, same} <= names}
        # A few rows of a matrix would be compiled in as a constant.
        first = random.randint(65, 72) if names & {"m", "t"} else random.randint(9, 40)
        lengths = [first, random.randint(0, 3), random.randint(2, 17)]
        if varies := random.random() < 0.12:
            lengths.reverse()
        cases = []
        for length in lengths:
            cases.append(self.case(length, aliases))
            if varies and len(cases) == 1:
                self.choose_layouts()
        if random.random() < large_share:
            across = self.width if names & {"m", "t", "z"} else 1
            across = max(across, self.longest // 2 if names & {"r", "s", "w", "g", "picks"} else 1)
            across *= self.stretch if "g" in names else 1
            cases.append(self.case(LARGE // across + random.randrange(64), aliases, is_large=True))
            # A first call that is long has more built into its code.
            if random.random() < 0.3:
                cases.insert(0, cases[-1])
        return cases

    def case(self, length, aliases, is_large=False):
        random = self.random
        self.flavour = random.choice(("plain", "plain", "plain", "extreme"))
        self.length, self.is_faulty = length, random.random() < 0.15
        self.shortest = random.choice((0, 1, 2))
        self.splits = self.row_splits() if {"r", "s", "w", "picks"} & set(self.names) else None
        arguments = {name: self.argument(name) for name in self.names}
        return Case(arguments, aliases, random.random() < 0.6, is_large)

    def argument(self, name):
        length, width = self.length, self.width
        match name:
            case "n":
                return self.random.choice((0, 1, 1, 2, 3, 5, 9, 17))
            case "c":
                return self.cut(pool(self.dtypes[name], "plain"), 1)[0]
            case "r" | "s" | "w" | "picks" | "g":
                splits = self.row_splits(self.stretch) if name == "g" else self.splits
                return self.array(name, (int(splits[-1]),), splits)
            case "out" | "y" if self.is_faulty and self.random.random() < 0.3:
                return self.array(name, (length - length // 4,))
        shapes = {"m": (length, width), "t": (length, width), "z": (width,), "q": (width, width)}
        return self.array(name, shapes.get(name, (length,)))

    def cut(self, items, count):
        start = self.random.randrange(max(1, len(items) - count))
        return items[start : start + count] if count <= len(items) else np.resize(items, count)

    def row_splits(self, stretch=1):
        lengths = self.cut(fractions(), self.length) ** self.random.choice((1, 2)) * self.longest
        ends = np.cumsum((lengths * stretch).astype(np.int64) + self.shortest)
        return np.concatenate(([0], ends)).astype(self.splits_dtype)

    def items(self, name, count):
        if name not in ("ids", "picks"):
            return self.cut(pool(self.dtypes[name], self.flavour), count)
        positions = (self.cut(fractions(), count) * self.length).astype(self.dtypes[name])
        if self.flavour == "extreme":
            positions[::3] -= self.length
        for beyond in range(2 if self.is_faulty and count else 0):
            positions[self.random.randrange(count)] = self.length + beyond
        return positions

    def array(self, name, shape, splits=None):
        def memory(*shape):
            return self.items(name, int(np.prod(shape))).reshape(shape)

        match self.layouts[name]:
            case "spaced":
                spaced = memory(*shape[:-1], max(0, 2 * shape[-1] - 1))
                return Placed(spaced, lambda whole: whole[..., ::2], splits)
            case "reversed":
                return Placed(memory(*shape), lambda whole: whole[::-1], splits)
            case "transposed":
                return Placed(memory(*shape[::-1]), np.transpose, splits)
            case "repeated" if name in ("y", "z", "q"):
                return Placed(memory(1, *shape[1:]), lambda one: np.broadcast_to(one, shape))
        return Placed(memory(*shape), splits=splits)
