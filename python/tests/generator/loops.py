"""Numeric loops in the shapes that the passes look for, and in shapes that just miss them."""

import re

from .expressions import ExpressionWriter
from .inputs import WIDTHS, Inputs, Program
from .templates import indented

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
    "places": ("[]", "np.array(places, np.int64)"),
    "lines": ("[]", "{joined}"),
}

# The heads of loops over `A` by `I`, each with the positions that it makes safe.
HEADS = (
    *[("for I in range(len(A)):", ["I"])] * 4,
    ("for I, _ in enumerate(A):", ["I"]),
    ("for I in range(len(A)):", ["I", "I - 1", "-1 - I", "0"]),
    ("for I in range(1, len(A)):", ["I", "I - 1"]),
    ("for I in range(1, len(A) - 1):", ["I", "I - 1", "I + 1"]),
    ("for I in range(len(A) - 2):", ["I + 2", "I + 1", "I"]),
    ("for I in range(len(A) - 1, 0, -1):", ["I", "I - 1"]),
    ("for I in range(0, len(A) - 1, 2):", ["I", "I + 1"]),
    ("for I in range(len(A) // 2):", ["I", "2 * I", "2 * I + 1"]),
    ("for I in range(n, len(A)):", ["I", "I - n"]),
    ("for I in range(len(A)):", ["I", "max(I - n, 0)", "min(I + 1, len(A) - 1)", "I // 2"]),
    ("for I in range(len(A) + n - 3):", ["I"]),
    ("for I in range(min(len(A), n, 1)):", ["I"]),
)


class LoopWriter(ExpressionWriter):
    """Adds to the scope `sink`, a statement that stores a value, and `jump`."""

    def __init__(self, seed):
        super().__init__(seed)
        self.leading, self.widths, self.may_be_large = "x", WIDTHS, True
        self.returns_state = False

    def program(self):
        shapes = {
            self.items: 5,
            self.rows: 8,
            self.tables: 4,
            self.shifts: 2,
            self.arrays: 3,
            self.small_state: 2,
            self.worklist: 1,
            self.iterations: 3,
            self.failing: 2,
        }
        lines = []
        for _ in range(1 + self.chance(0.08)):
            lines += self.random.choices(list(shapes), list(shapes.values()))[0]()
        made = [name for name in LOCALS if name in words(lines)]
        start = [self.pick(f"{name} = {LOCALS[name][0]}") for name in made]
        # What is not returned need not be carried, which frees a loop for vectors and threads.
        kept = [name for name in made if len(name) > 1 or self.returns_state]
        lines = [*start, *lines, f"return [{', '.join(self.pick(LOCALS[n][1]) for n in kept)}]"]
        names = [name for name in Inputs.NAMES if name in words(lines)]
        head = ["import numpy as np", "import looplift", "", f"def kernel({', '.join(names)}):"]
        adds_up = self.is_float and re.search(r"sum|dot|@|mean|std", "".join(lines))
        inputs = Inputs(self.random, names, self.dtype, self.other_dtype, self.widths)
        cases = inputs.cases(not adds_up, self.may_be_large)
        return Program("\n".join([*head, *indented(lines), ""]), cases, self.rounds)

    def leader(self):
        return self.leading

    def joined(self):
        return self.pick("looplift.ragged(lines)", "np.concatenate(lines)", "lines")

    def state(self):
        return self.pick("u", "u", "v")

    def lines(self, *templates):
        return [self.pick(template) for template in templates]

    def statement(self, depth):
        kind = self.random.random() * (1 if depth < 2 and self.richness > 0.5 else 0.6)
        if kind < 0.45:
            steps = (
                *("u += {value}", "u = {value} + u", "u = max(u, {value})", "v = min({value}, v)"),
                *("{state} = {value}", "u, v = v, {value}", "k += 1", "v = v * {item} + u"),
                "k += int({item} > {digit})",
            )
            return [self.pick(*steps)]
        if kind < 0.6:
            return self.lines("{sink}")
        if kind < 0.67:
            return self.lines("best = {value}", "if best > u:", "    u, k = best, {counter}")
        if kind < 0.75:
            return self.lines("if {test}:", "    {jump}")
        if kind < 0.81:
            left = f"left{depth}"
            count = self.pick("{counter} % 5", "int({item} > 0) + n % 4", "{counter} * 7 % 11")
            head = self.pick(f"while {left} > 0:", f"while {left} > 0 and {{test}}:")
            step = self.pick(f"{left} -= 1", f"{left} //= 2")
            return [f"{left} = {count}", head, *indented([step, *self.block(depth + 1)])]
        lines = [self.pick("if {test}:"), *indented(self.block(depth + 1))]
        if self.chance(0.4):
            lines += [self.pick("else:", "elif {test}:"), *indented(self.block(depth + 1))]
        return lines

    def block(self, depth=0):
        count = self.random.choice((1, 1, 2) if depth else (1, 1, 2, 2, 3))
        return [line for _ in range(count) for line in self.statement(depth)]

    def sweep(self, index, array, other, targets, body, *, orderly, gathers=(), sinks=()):
        """A loop along `array`. An orderly one writes each trip's own item, and runs to its end."""
        head, positions = self.random.choice(HEADS)
        head, *positions = (t.replace("I", index).replace("A", array) for t in (head, *positions))
        own = positions[:1] if orderly else positions
        items = [f"{array}[{at}]" for at in positions] * 2
        items += [gather.format(positions[0]) for gather in gathers]
        items += [f"{target}[{at}]" for target in targets for at in own if self.chance(0.6)]
        stores = [f"{to}[{at}] {how} {{value}}" for to in targets for at in own for how in SETS]
        if not orderly:
            stores += [f"bins[{index} % 8] += {{value}}", "bins[n % 8] += {value}"]
        jumps = ["continue"] * 3 + ["break"] * (3 if index != "i" or not orderly else 0)
        jumps += [] if orderly else ["raise ValueError", "return None"]
        guards = [
            f"{index} + 1 < len({array}) and {array}[{index} + 1] > {{item}}",
            f"{index} >= 2 and {array}[{index} - 2] {{compares}} {{item}}",
            f"{index} + n >= len({array}) or {array}[{index} + n] < {{item}}",
        ]
        with self.seeing(
            item=items + ["u", "v"],
            reading=items[: len(positions)],
            other=[f"{other}[{positions[0]}]"],
            counter=[index, index, "k"],
            sink=[*stores, *sinks] or ["u += {value}"],
            jump=jumps,
            guard=guards,
        ):
            return [head, *indented(body())]

    def restart(self):
        return self.lines("u, v, k = {T}({digit}), {T}(1), 0")

    def items(self):
        """One pass over a vector: a map, a filter, a scan, a scatter or a search."""
        orderly, lines = self.chance(0.55), []
        targets = self.random.choice((["res"], ["res"], ["out"], ["out", "res"], []))
        gathers = ["x[ids[{}]]"] * self.chance(0.3)
        sinks = [] if targets and self.chance(0.6) else [*APPENDS]
        if not orderly:
            self.returns_state = True
            if targets and self.chance(0.3):
                view = self.pick("[::-1]", "[:]", ".copy()", "[::-1].copy()")
                lines, targets = [f"twin = {targets[0]}{view}"], [*targets, "twin"]
            sinks += [f"{to}[ids[i]] += {{value}}" for to in targets if self.chance(0.3)]

        def body():
            lines = (self.restart() if orderly else []) + self.block() * self.chance(0.8)
            if self.chance(0.15):
                lines += self.sweep("j", "z", "z", [], self.block, orderly=True)
            if self.chance(0.4):
                return lines + self.lines("if {test}:", "    {sink}")
            return lines + self.lines("{sink}")

        options = {"orderly": orderly, "gathers": gathers, "sinks": sinks}
        return lines + self.sweep("i", "x", "y", targets, body, **options)

    def rows(self):
        """A loop over the rows of a ragged array or a matrix, mostly with nothing between them."""
        is_ragged, orderly = self.chance(0.6), self.chance(0.8)
        self.leading = source = "r" if is_ragged else "m"
        self.returns_state |= not orderly
        other = self.pick("s[i]" if is_ragged else "z", "row")
        written = self.pick("w[i]") if is_ragged else self.pick("t[i]", "grid[i]")
        head = self.random.choice(
            (
                [f"for i, row in enumerate({source}):"],
                [f"for i in range(len({source})):", f"    row = {source}[i]"],
            )
        )
        stores = ["res[i] = {value}", "ends[i] = {result}", "out[i] += {value}"]
        stores = self.random.choice((stores[:1], stores[:2], stores[2:], APPENDS[:1]))
        gathers = ["x[picks[i][{}]]"] * (is_ragged and self.chance(0.25))
        rows = ["row"] * 3 + ["x[picks[i]]"] * len(gathers)
        with self.seeing(
            item=["u", "u", "v", "{T}(k % 100)", "x[i]"],
            counter=["i", "len(row)"],
            sink=stores,
            jump=["continue"],
            row=rows,
            other_row=[other],
        ):
            body = self.restart() if orderly else []
            if self.chance(0.15):
                body += self.lines("if len(row) < {digit}:", "    continue")
            for _ in range(1 + self.chance(0.2)):
                if self.chance(0.62):
                    body += self.along_a_row(other, written, gathers)
                else:
                    body += self.on_a_whole_row(written)
            body += self.lines(self.random.choice(stores).replace("{value}", "u + {value}"))
        return head + indented(body)

    def along_a_row(self, other, written, gathers):
        targets, keeps = [written] * self.chance(0.3), self.chance(0.25)

        def body():
            lines = self.block()
            if self.chance(0.15):
                with self.seeing(
                    item=["row[j]", "row[h]", "u"], reading=["row[j] - row[h]"], counter=["h"]
                ):
                    head = self.pick("for h in range(j + 1, len(row)):", "for h in range(j):")
                    lines += [head, *indented(self.block(1))]
            if keeps:
                lines += self.lines("if {test}:", "    kept.append({value})")
            return lines + self.lines("{sink}")

        options = {"orderly": self.chance(0.7), "gathers": gathers}
        if not targets and self.chance(0.3):
            with self.seeing(
                item=["e", "e", "u", "v"], reading=["e"], sink=["u += {value}"], jump=JUMPS
            ):
                loop = ["for e in row:", *indented(self.block() + self.lines("{sink}"))]
            return loop
        loop = self.sweep("j", "row", other, targets, body, **options)
        if keeps:
            return ["kept = []", *loop, self.pick("lines.append(np.array(kept, {T}))")]
        return loop

    def on_a_whole_row(self, written):
        choices = (
            ["u = {reduction}"],
            ["u, v = {reduction}, {reduction}"],
            ["u = {reduction} - {reduction} + {reduction}"],
            ["part = {vector}", "u, v, k = part.max(), part.min(), int(part.argmax())"],
            ["lines.append({sequence})"],
            ["for e in {sequence}:", "    u = u * 2 + e", "    found.append(u)"],
            [f"{written}[:] = {{vector}} + u"],
            [f"{written}[{{mask}}] = u"],
            ["u = {T}(({row}[:, None] {compares} {other_row}).sum())"],
        )
        if self.is_float and self.chance(0.15):
            self.rounds = True
            spread = self.pick(
                "{vector}.mean()", "{row}.std() + {row}.mean()", "np.exp({row}).sum()"
            )
            return [f"lines.append(np.full(1, {spread}))"]
        return self.lines(*self.random.choice(choices))

    def tables(self):
        """Each cell comes from its neighbours, in a table or in rolling rows."""
        if self.chance(0.3):
            self.leading = "r"
            table = self.table("r[p]", "g[p]")
            self.may_be_large = self.chance(0.3) and self.may_be_large
            return ["for p in range(len(r)):", *indented([*table, "res[p] = last[-1]"])]
        if self.chance(0.2):
            cells = ["t[i - 1, j]", "t[i, j - 1]", "t[i - 1, j - 1]", "t[i, j]", "m[i, j]"]
            cells += self.random.choice(([], [], ["t[i - 1, j + 1]"], ["t[i + 1, j]"]))
            ends = [self.pick(" - 1", " - 1", "") for _ in range(2)]
            with self.seeing(item=cells, counter=["i", "j"]):
                return self.lines(
                    f"for i in range(1, len(t){ends[0]}):",
                    f"    for j in range(1, t.shape[1]{ends[1]}):",
                    "        t[i, j] = {value} + {item}",
                )
        down, across = self.random.choice((("x", "z"), ("x", "z"), ("z", "x")))
        return [*self.table(down, across), "lines.append(last)"]

    def table(self, down, across):
        """Leaves the table's last row in `last`."""
        start = f"a, b = {down}, {across}"
        first = self.pick("np.full(len(b) + 1, {digit}, {T})", "np.arange(len(b) + 1).astype({T})")
        rows, columns = "for i in range(len(a)):", "    for j in range(len(b)):"
        edge = self.pick("{T}(i % 100)", "a[i]", "{T}({digit})")
        match self.random.randrange(4):
            case 0:
                up, left, diagonal, cell = (
                    "d[i, j + 1]",
                    "d[i + 1, j]",
                    "d[i, j]",
                    "d[i + 1, j + 1]",
                )
                before = [self.pick("d = np.ones((len(a) + 1, len(b) + 1), {T})"), rows]
                before += [f"    d[i + 1, 0] = {edge}"] * self.chance(0.5) + [columns]
                after, further = [self.pick("last = d[-1]", "last = d.max(axis=0)")], "d[i, j - 1]"
            case 1:
                up, left, diagonal, cell = "last[j + 1]", "new[j]", "last[j]", "new[j + 1]"
                before = [
                    f"last = {first}",
                    rows,
                    f"    new = np.full(len(b) + 1, {edge})",
                    columns,
                ]
                after, further = (
                    ["    last = new"],
                    self.pick("last[j - 1]", "new[j - 1]", "last[-1]"),
                )
            case 2:
                up, left, diagonal, cell = "last[j + 1]", "new[j]", "last[j]", "new[j + 1]"
                before = [f"last, new = {first}, {first}", rows, f"    new[0] = {edge}", columns]
                after, further = ["    last, new = new, last"], "new[j + 1]"
            case _:
                up, left, diagonal, cell = "up", "last[j]", "corner", "last[j + 1]"
                before = [
                    f"last = {first}",
                    rows,
                    f"    corner, last[0] = last[0], {edge}",
                    columns,
                ]
                before += ["        up = last[j + 1]"]
                after, further = ["        corner = up"], "last[0]"
        cells = [up, left, diagonal, "a[i]", "b[j]"] + [further] * self.chance(0.25)
        with self.seeing(item=cells, reading=["a[i] - b[j]"], other=["b[j]"], counter=["i", "j"]):
            rules = (
                [f"{cell} = abs(a[i] - b[j]) + min({up}, {diagonal}, {left})"],
                [f"{cell} = min({up} + 1, {left} + 1, {diagonal} + (a[i] != b[j]))"],
                [f"{cell} = max({left}, {{value}}) - {{item}}"],
                [f"{cell} = {{value}} + {{value}}"],
                ["if {test}:", f"    {cell} = {diagonal} + 1", "else:", f"    {cell} = {{value}}"],
            )
            rule = self.lines(*self.random.choice(rules))
            if self.chance(0.2):
                self.returns_state = True
                rule += self.lines("u = max(u, {item})")
            if self.chance(0.1):
                rule += self.lines("if {test}:", "    " + self.random.choice(JUMPS))
        return [start, *before, *indented(indented(rule)), *after]

    def shifts(self):
        """Assignments to a window of an array from other windows of it."""
        name, start = self.random.choice(
            (("out", []), ("a", ["a = x.copy()"]), ("t", []), ("a", ["a = m.copy()"]))
        )
        is_matrix = name == "t" or "m" in words(start)
        families = [
            ("h:", ":-h"),
            ("h:", ":len(A) - h"),
            ("1:", ":-1"),
            ("1:-1", "2:", ":-2"),
            (":", "::-1"),
            ("h:2 * h", ":h"),
            (":-1:2", "1::2"),
            (":h", "-h:"),
        ]
        families += [
            (":, 1:", ":, :-1"),
            ("1:, 1:", ":-1, :-1", "1:, :-1"),
            ("0", "-1"),
        ] * is_matrix
        lines = []
        for _ in range(self.random.choice((1, 1, 2))):
            windows = [f"{name}[{w.replace('A', name)}]" for w in self.random.choice(families)]
            with self.seeing(row=windows, other_row=windows):
                lines.append(
                    self.pick(
                        *("{row} = {vector}", "{row} += {vector}", "{row} = {row}"),
                        *["{row} = np.maximum({row}, {row} + c)", "{row} = {row} + {vector}"] * 2,
                    )
                )
        if self.chance(0.3):
            lines = [f"if h <= len({name}):", *indented(lines)]
        head = self.pick("for h in range(1, n % 5 + 2):", "for h in ids[:4]:", "for h in (n, 1):")
        return [
            *start,
            head,
            *indented(lines),
            f"lines.append({name}.max(axis=0))" if is_matrix else f"lines.append({name} + 0)",
        ]

    def arrays(self):
        """Expressions on whole arrays, which are fused, merged and hoisted."""
        self.returns_state = True
        if self.chance(0.4):
            self.leading = "m"
            rows = ["m", "m", "m[:, ::-1]", "(m + z)", "(m - x[:, None])", "m[ids]"]
            choices = (
                ["lines.append({vector}.sum(axis={axis}).astype({T}))"],
                ["lines.append({vector}.max(axis={axis}))", "lines.append({row}.min(axis={axis}))"],
                ["lines.append({vector}.argmin(axis={axis}).astype({T}))"],
                ["lines.append({vector}.T.ravel())"],
                ["lines.append({vector}[{mask}])"],
                ["grid[:] = {vector} - {row}.max(axis={axis}, keepdims=True)"],
                ["t += {vector}", "u = t.max()"],
                ["res[:] = {row} @ z"],
                ["u, v = {T}({vector}.sum()), {vector}.min()"],
            )
            layer = {"row": rows, "other_row": ["m", "z[None]"], "axis": ["0", "1"]}
        else:
            choices = (
                ["u, v = {reduction}, {reduction}"],
                ["a = {vector}", "u, v, k = a.max(), a.min(), int(a.argmin())"],
                ["a = {vector}", "lines.append(a[a > c])", "u = {T}(a.sum())"],
                ["lines.append({sequence})"],
                ["out[:] = {vector}"],
                ["out[{mask}] = c"],
                ["out[ids] = {vector}"],
                ["a = out * 2", "out[n] = c", "res += a + {vector}"],
                ["a = out.copy()", "out += {vector}", "out[ids[0]] = a[-1]", "res += a"],
                [
                    "for h in range(n % 4):",
                    "    res += {vector} * {reduction}",
                    "    out[h] = x[n]",
                ],
                ["for e in {sequence}:", "    if e > u:", "        found.append(e)", "    u = e"],
            )
            layer = {"row": ["x", "x", "x", "x[::-1]", "x[ids]"], "other_row": ["y"]}
        with self.seeing(**layer):
            chosen = self.random.sample(choices, self.random.choice((1, 1, 2)))
            return self.lines(*(line for lines in chosen for line in lines))

    def small_state(self):
        """A recurrence on a short vector or a matrix, clipped so that products are exact."""
        self.leading, kind = "m", self.random.randrange(4)
        tame = "np.clip({} // 2, 0, 5)".format
        if kind == 0:
            self.widths = (2, 3, 4, 4)
            step = self.pick("q @ a", "a @ q.T + q", "a * q + m[i]", "a.T + m[i][:, None] * z")
            lines = ["a = q.copy()", "for i in range(len(m)):", f"    a = {tame(f'({step})')}"]
            self.may_be_large = False
            return [
                *lines,
                self.pick("    res[i] = a[0, -1]", "    grid[i] = a[1]"),
                "lines.append(a[0])",
            ]
        if kind == 1:
            step = self.pick(
                "m[i] @ q + a",
                "q @ m[i] + a @ q",
                "q @ a + m[i]",
                "(a[:, None] + q).max(axis=0) - m[i]",
            )
            lines = ["a = z.copy()", "for i in range(len(m)):", f"    a = {tame(f'({step})')}"]
            lines += self.lines("    if a[0] > x[i] + 4:", "        break") * self.chance(0.2)
            return [*lines, self.pick("    lines.append(a)", "    grid[i] = a", "    t[i] += a")]
        self.leading, size = "x", self.random.choice((2, 3, 4))
        with self.seeing(item=[f"a[{at}]" for at in range(size)] + ["x[i]"], counter=["i"]):
            items = ", ".join(self.value() for _ in range(size))
        step = self.pick(f"a = np.array([{items}])", f"a = a + np.array([{items}]) * c")
        start = self.pick(f"a = np.ones({size}, {{T}})")
        keep = self.pick("lines.append(a)", "res[i] = a[0] - a[-1]", "res[i] = a.max()")
        if kind == 2:
            return [start, "for i in range(len(x)):", *indented([step, keep])]
        inner = self.pick("for _ in range(n % 6):", "for _ in range(i % 4):", "for _ in range(3):")
        return ["for i in range(len(x)):", *indented([start, inner, "    " + step, keep])]

    def iterations(self):
        """Each item is iterated on until its own values end the loop."""
        lines = self.lines("u, v, k = x[i], {T}({digit}), 0")
        if self.chance(0.15):
            lines += self.lines("limits = z if x[i] > {digit} else q[0]")
            most = "len(limits)"
        else:
            most = self.pick("n", "12", "i % 9", "ids[i] % 16")
        items = ["u", "u", "v", "x[i]", "c"] + ["z[k]"] * self.chance(0.1)
        with self.seeing(item=items, reading=["x[i]"], other=["y[i]"], counter=["k", "i"]):
            steps = ("u = {value} + u", "u, v = u * u - v, {value}", "u = u * 3 + {item}")
            body = [self.pick(*steps), "k += 1"]
            body += self.lines("if {test}:", "    break") * self.chance(0.2)
            going = self.pick("abs(u) < 50", "u != {digit}", "{test}")
            lines += [f"while {going} and k < {most}:", *indented(body)]
            results = ("res[i] = {T}(k)", "res[i] = {value}", "out[i] = u", "found.append(u + v)")
            lines += [self.pick(*results, "ends[i] = z[k]")]
        return ["for i in range(len(x)):", *indented(lines)]

    def failing(self):
        """A loop that writes an argument and often fails part way, leaving what it wrote."""
        self.may_be_large, self.returns_state = False, True
        target = self.pick("out[i]", "out[0]", "out[-1]", "t[i, 0]")
        risky = self.pick("z[n]", "z[i]", "x[i + n]", "x[2 * i]", "{T}(6 // (i - n) % 5)")
        with self.seeing(item=["x[i]", "x[i]", target], counter=["i"]):
            steps = [f"{target} += {{value}}", self.pick("u += ", f"{target} += ") + risky]
            return ["for i in range(len(x)):", *indented(self.lines(*steps))]

    def worklist(self):
        """Arrays and lists that shrink as well as grow."""
        self.may_be_large = False
        if self.chance(0.5):
            with self.seeing(row=["x[rest]", "(x[rest] - x[top])"], other_row=["y[rest]"]):
                return self.lines(
                    "order = np.argsort(x, kind='stable')",
                    "while len(order) > 0:",
                    "    top, rest = order[0], order[1:]",
                    "    places.append(int(top))",
                    "    order = rest[{mask}]",
                )
        with self.seeing(item=["x[i]"], other=["y[i]"], counter=["i", "len(found)"]):
            return self.lines(
                "for i in range(len(x)):",
                "    while len(found) > {digit} and found[-1] {compares} {value}:",
                "        res[i] += found.pop()",
                "    if {test}:",
                "        found.append({value})",
            )


SETS = ("=", "=", "+=")
JUMPS = ("break", "continue")
APPENDS = ("found.append({value})", "found.append({value})", "places.append({counter})")


def words(lines):
    return set(re.findall(r"(?<![.\w])\w+", "\n".join(lines)))
