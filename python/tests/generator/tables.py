"""Dynamic programming."""

from .statements import JUMPS, StatementWriter
from .templates import indented

# How the row that has just been filled becomes the last, or nearly so.
ROW_CHANGES = (
    *[["last, new = new, last"], ["last[:] = new"], ["last = new.copy()"]] * 2,
    ["for j in range(len(b) + 1):", "    last[j] = new[j]"],
    ["for j in range(len(b)):", "    last[j] = new[j]"],
    ["last[1:] = new[1:]"],
    ["last[:] = new[::-1]"],
    ["last[:] = new", "new[:] = 1"],
    ["last[:] = new", "last[0] = new[-1]"],
    ["if i % 3:", "    last[:] = new"],
)


class TableShapes(StatementWriter):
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

    def back_pointers(self):
        """Each row holds the best predecessors of some states, and one path is followed back."""
        self.leading, self.widths = "m", (5, 16, 19, 24, 33, 39)
        best, axis = self.pick("max", "min"), self.random.randrange(2)
        start = self.pick("np.zeros(m.shape, np.int64)", "np.full(m.shape, 2)", "(m > 0) * 1")
        rows = self.pick("range(1, len(m))", "range(len(m) - 1, -1, -1)", "range(len(m) + n - 2)")
        steps = self.pick("last[:, None] + q", "np.maximum(last, q * m[i, 0])", "abs(q - m[i]) + z")
        kept = f"routes.{best}(axis={axis})"
        kept = self.random.choice((kept, kept, kept, "routes[0, back[i]]"))
        return [
            f"last, back = z, {start}",
            f"for i in {rows}:",
            f"    routes = {steps}",
            f"    back[i] = routes.arg{best}(axis={axis})",
            f"    last = {kept} - m[i]",
            f"at = last.arg{best}()",
            "for i in range(len(m) - 1, -1, -1):",
            self.pick(*["    at = back[i, at]"] * 3, "    at = back[i - 1, at - n]"),
            "    places.append(at)",
        ]

    def table(self, down, across):
        """Leaves the table's last row in `last`."""
        start = f"a, b = {down}, {across}"
        first = self.pick("np.full(len(b) + 1, {digit}, {T})", "np.arange(len(b) + 1).astype({T})")
        rows, columns = "for i in range(len(a)):", "    for j in range(len(b)):"
        edge = self.pick("{T}(i % 100)", "a[i]", "{T}({digit})")
        match self.random.choice((0, 1, 2, 2, 3, 4)):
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
                after = [self.pick("    last = new", "    last = new", "    last[:] = new")]
                further = self.pick("last[j - 1]", "new[j - 1]", "last[-1]")
            case 2:
                up, left, diagonal, cell = "last[j + 1]", "new[j]", "last[j]", "new[j + 1]"
                before = [f"last, new = {first}, {first}", rows, f"    new[0] = {edge}", columns]
                after, further = indented(self.random.choice(ROW_CHANGES)), "new[j + 1]"
            case 3:
                up, left, diagonal, cell = "old[j + 1]", "last[j]", "old[j]", "last[j + 1]"
                before = [f"last = {first}", rows, "    old = last.copy()"]
                before += [f"    last[0] = {edge}"] * self.chance(0.8) + [columns]
                after, further = [], self.pick("last[j + 1]", "last[-1]", "old[j - 1]")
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
