"""Loops that work on a few values for long, which the passes keep in registers or in lanes."""

from .statements import JUMPS, StatementWriter
from .templates import indented


class RegisterShapes(StatementWriter):
    def totals(self):
        """A nest that keeps to a few items of an array, or seems to."""
        self.leading, is_ragged = "m", self.chance(0.4)
        target = self.pick("grid", "grid", "t")
        cells = self.random.choice(
            (
                ["res[i]"],
                ["res[i]", "ends[i]"],
                ["out[i]"],
                ["res[n]", "res[0]"],
                ["res[i - 1]", "res[i]"],
                ["bins[n]", "bins[n + 1]", "bins[n - 3]"],
                ["res[ids[i]]"],
                [f"{target}[i, 0]", f"{target}[i, 2]"],
                [f"{target}[i, 0]", f"{target}[i, -1]", f"{target}[i, n]"],
            )
        )
        row = "r[i]" if is_ragged else "m[i]"
        sinks = ("{cell} += {value}", "{cell} = max({cell}, {value})", "{cell} = {value}")
        others = ["res[j % len(res)]", "bins[j % 8]", f"{target}[j % len(m), 0]"]
        items = ["a[j]", "a[j]", "x[i]", "{cell}", self.random.choice(others)]
        layer = {"item": items, "reading": ["a[j]"], "cell": cells}
        with self.seeing(**layer, counter=["j", "i"], sink=sinks, jump=JUMPS):
            bodies = (
                ["{sink}"],
                ["{sink}", "{sink}"],
                ["if {test}:", "    {sink}"],
                ["if {test}:", "    {sink}", "else:", "    {sink}"],
                ["for h in range(j):", "    {cell} += a[h] * {item}"],
                ["{sink}", "if {test}:", "    {jump}", "{sink}"],
            )
            loop = ["for j in range(len(a)):", *indented(self.lines(*self.random.choice(bodies)))]
        with self.seeing(item=["x[i]", "{cell}"], cell=cells, counter=["i"], sink=sinks):
            if self.chance(0.25):
                loop = self.lines(*self.random.choice(bodies[2:4]))
            body = self.lines("{sink}") * self.chance(0.3) + loop
        self.may_be_large &= not any("range(j)" in line for line in body)
        return ["for i in range(len(m)):", *indented([f"a = {row}", *body])]

    def digits(self):
        """Each item is divided down until nothing is left, in loops within loops and branches."""
        self.leading = "x"
        with self.seeing(item=["x[i]", "x[i]", "c"], other=["y[i]"], counter=["i"]):
            start = self.lines("u, v, k = {value}, {value}, 0")
        base = self.pick("2", "3", "10", "(abs(c) % 9 + 2)")
        with self.seeing(item=["u", "v", "x[i]"], reading=["x[i]"], other=["y[i]"], counter=["k"]):
            loops = (
                ["while v != 0:", "    u, v = v, u % v"],
                ["while u > 0:", f"    u, v = u // {base}, v + u % {base}", "    k += 1"],
                ["while u > 9:", "    v = {T}(0)", "    while u > 0:",
                 "        u, v = u // 10, v + u % 10", "    u = v", "    res[i] += 1"],
                ["for _ in range(n):", "    if {test}:", "        break", "    while u > 20:",
                 f"        u = u // {base}", "    u, v = u * 5 + v, {value}"],
                ["while u > 1:", "    if u % 2 == 1:", "        v = v * x[i] % {divisor}",
                 "    u = u // 2"],
            )  # fmt: skip
            loop = self.lines(*self.random.choice(loops))
            if self.chance(0.3):
                loop = [self.pick("if {test}:"), *indented(loop)]
            keeps = ("res[i] += u - v", "res[i] += u // v", "out[i] = {value}", "places.append(k)")
            keep = self.lines("if {test}:", "    ends[i] = {value}") * self.chance(0.3)
            keep += self.lines(self.random.choice(keeps))
        return ["for i in range(len(x)):", *indented([*start, *loop, *keep])]

    def small_systems(self):
        """Linear systems that are well conditioned, but only once their rows are exchanged."""
        self.leading, self.widths, self.rounds = "m", (1, 2, 3, 4, 5), True
        self.may_be_large = False
        order = self.pick("", "[::-1]", "[(np.arange(len(q)) + i) % len(q)]")
        sides = self.pick("b", "b", "a.T + b")
        return self.lines(
            "for i in range(len(m)):",
            "    a, b = np.where(abs(q) < 9, q, {T}(1)), np.where(abs(m[i]) < 9, m[i], {T}(1))",
            f"    system = (a + 20 * np.eye(len(q), dtype={{T}})){order}",
            f"    lines.append(np.linalg.solve(system, {sides}).ravel())",
        )
