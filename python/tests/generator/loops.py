"""Numeric loops in the shapes that the passes look for, and in shapes that just miss them."""

import re

from .arrays import ArrayShapes
from .conversions import ConversionShapes
from .crowds import CrowdShapes
from .filters import FilterShapes
from .inputs import Inputs, Program
from .recurrences import RecurrenceShapes
from .registers import RegisterShapes
from .sweeps import SweepShapes
from .tables import TableShapes
from .templates import indented, words

# What a program may make, by name: how it starts, and how it is returned.
LOCALS = {
    "u": ("{T}(0)", "u"),
    "v": ("{T}(1)", "v"),
    "k": ("0", "k"),
    "res": ("np.zeros(len({leader}), {T})", "res"),
    "ends": ("np.ones(len({leader}), {T})", "ends"),
    "grid": ("np.zeros(m.shape, {T})", "grid"),
    "bins": ("np.zeros(8, {T})", "bins"),
    "found": ("[]", "np.array(found, {T})"),
    "flags": ("np.zeros(len({leader}), bool)", "flags"),
    "places": ("[]", "np.array(places, np.int64)"),
    "lines": ("[]", "{joined}"),
}


class LoopWriter(
    SweepShapes,
    TableShapes,
    ArrayShapes,
    RecurrenceShapes,
    CrowdShapes,
    RegisterShapes,
    FilterShapes,
    ConversionShapes,
):
    """Each base class writes some shapes of loop. A program is one or two of them."""

    def program(self):
        shapes = {
            self.items: 5,
            self.rows: 8,
            self.tables: 4,
            self.back_pointers: 2,
            self.shifts: 2,
            self.small_windows: 2,
            self.arrays: 3,
            self.small_state: 2,
            self.worklist: 1,
            self.iterations: 3,
            self.failing: 3,
            self.integrators: 2,
            self.long_filters: 7 if self.is_float else 1,
            self.many_rows: 4,
            self.heavy_rows: 7 if self.is_float else 1,
            self.crossings: 4,
            self.resting: 5 * self.is_float,
            self.totals: 5,
            self.digits: 7 * (not self.is_float),
            self.small_systems: 2 * self.is_float,
            self.gathers: 4,
            self.searches: 3,
            self.pairs: 3,
            self.filters: 3,
            self.ragged_filters: 3,
            self.casts: 4,
            self.flags: 2,
            self.scanners: 2,
        }
        lines = []
        for _ in range(1 + self.chance(0.08)):
            lines += self.random.choices(list(shapes), list(shapes.values()))[0]()
        made = [name for name in LOCALS if name in words(lines)]
        start = [self.pick(f"{name} = {LOCALS[name][0]}") for name in made]
        # What is not returned need not be carried, which frees a loop for vectors and threads.
        kept = [name for name in made if len(name) > 1 or self.returns_state]
        results = [self.pick(LOCALS[name][1]) for name in kept] + self.further_results
        lines = [*start, *lines, f"return [{', '.join(results)}]"]
        names = [name for name in Inputs.NAMES if name in words(lines)]
        head = ["import numpy as np", "import looplift", "", f"def kernel({', '.join(names)}):"]
        adds_up = self.is_float and re.search(r"sum|dot|@|mean|std", "".join(lines))
        sizes = self.widths, self.longest, self.stretches
        inputs = Inputs(self.random, names, self.dtype, self.other_dtype, *sizes)
        cases = inputs.cases(not adds_up, self.large_share * self.may_be_large)
        return Program("\n".join([*head, *indented(lines), ""]), cases, self.rounds)

    def leader(self):
        return self.leading

    def joined(self):
        return self.pick("looplift.ragged(lines)", "np.concatenate(lines)", "lines")
