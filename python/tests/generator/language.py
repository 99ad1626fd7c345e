"""Programs full of jumps, views and lists, on a few small integers."""

import numpy as np

from .inputs import Case, Placed, Program
from .templates import Writer, indented

INTEGERS, ARRAYS, LISTS, NESTS = "ijk", "abcd", "pq", ("rows", "grid")

START = """import numpy as np


def bump(x, n):
    for t in range(len(x)):
        if x[t] == n:
            return t
        x[t] += 1
    return 5


def either(x, y, n):
    if n % 2:
        return x
    return y


def kernel(a, m, i):
    j, k, best, b, c, d = 1, 2, None, a * 2, m[1], a[::-1] + 1
    p, q, rows, grid = [1, 2, 3], list(a), [b + 1, b + 2], [[4, 5], [6]]
"""


class LanguageWriter(Writer):
    def __getitem__(self, field):
        names = {"i": INTEGERS, "a": ARRAYS, "p": LISTS, "digit": "0123"}
        return self.random.choice(names[field]) if field in names else getattr(self, field)()

    def number(self):
        return self.pick(
            *("{i}", "{digit}", "({i} + {digit})", "int({a}[{at}])", "len({p})", "int({p}[-1])"),
            *("int({a}.sum())", "len(rows)", "int(rows[{end}][{at}])", "int(grid[{end}][0])"),
        )

    def at(self):
        return self.pick("{digit}", "{i} % 4", "-1")

    def end(self):
        return self.pick("0", "-1", "{i} % 2")

    def test(self):
        return self.pick(
            *("{number} % 2", "{number} < {number}", "{i} % 3 == 0", "best is None"),
            *("{i} % 2 and {number} > 2", "best is not None and best > {i}"),
        )

    def array(self):
        return self.pick(
            *("{a}", "{a}[::-1]", "{a}.copy()", "{a} + {i}", "({a} + {a}) % 7", "m[{at}]"),
            *("m[:, {at}]", "rows[{end}]", "np.zeros(4, int)", "({a} if {test} else {a} * 1)"),
        )

    def simple(self):
        return self.pick(
            *("{i} = {number} % 11", "{i} += 1", "best = {number}", "{a} = {array}"),
            *("{a} = {array}", "{a}, {a} = {a}, {a}", "{a}[{at}] = {number} % 9", "{a} += 1"),
            *(
                "{a}[1:] += {a}[:-1]",
                "b[1:] = b[:-1]",
                "m[{at}, {at}] += 1",
                "{p}.append({number})",
                "{p} = {p}",
            ),
            *("{p}[{end}] = {i}", "{p} = {p}[:] + [{i}]", "{i} = {p}.pop() % 5; {p}.append(1)"),
            *("rows.append({array})", "rows.append({a} * 1)", "rows[{end}] = {array}"),
            *("rows[{end}][{at}] = {i}", "{a} = rows.pop(); rows.append({a} + 1)"),
            *("grid.append([{i}])", "grid[{end}].append({i})", "grid[{end}][0] += 1"),
            *("{i} = bump({array}, {number})", "{a} = either({array}, {array}, {number})"),
            *("{a} = {a}.reshape(2, 2).ravel()", "rows = [row for row in rows]", "{p}.sort()"),
            *("{a}, {i} = {array}, {number} % 5", "{p} = [v + {i} for v in {p}]", "best = None"),
            *("{p} = grid[{end}]", "grid.append({p})", "grid[0], grid[-1] = grid[-1], grid[0]"),
        )

    def block(self, depth, in_loop):
        lines = []
        for _ in range(self.random.randint(1, 3 if depth else 4)):
            kind = self.random.random() * (1 if depth < 3 else 0.5)
            if kind < 0.5:
                lines.append(self.simple())
            elif kind < 0.6 and depth:
                jumps = ["return {number}", "raise ValueError"] + [
                    "break",
                    "continue",
                ] * 3 * in_loop
                lines += [self.pick("if {test}:"), "    " + self.pick(*jumps)]
            elif kind > 0.95:
                count = f"count{depth}"
                lines += [
                    f"{count} = 0",
                    f"while ({count} := {count} + 1) < 4 and ({self.test()}):",
                ]
                lines += self.indented(depth + 1, True)
            else:
                loops = kind > 0.75
                heads = ("for {i} in range({number} % 4):", "for {a} in m:", "for {i} in (1, 2):")
                heads += ("for {a} in rows[:2]:", "for {i}, {a} in enumerate(m.T):")
                lines.append(self.pick(*heads) if loops else self.pick("if {test}:"))
                lines += self.indented(depth + 1, in_loop or loops)
                if self.random.random() < 0.3:
                    lines += ["else:", *self.indented(depth + 1, in_loop)]
        return lines

    def indented(self, depth, in_loop):
        return indented(self.block(depth, in_loop))

    def program(self):
        results = self.random.sample([*INTEGERS, *ARRAYS, *LISTS, *NESTS, "best"], 6)
        source = START + "\n".join([*self.indented(0, False), f"    return {', '.join(results)}\n"])
        matrix = Placed(np.arange(16).reshape(4, 4) % 5)
        cases = [Case({"a": Placed(np.arange(4) + i), "m": matrix, "i": i}) for i in range(3)]
        return Program(source, cases)
