"""Loops whose trips each need the one before."""

from .statements import StatementWriter
from .templates import indented


class RecurrenceShapes(StatementWriter):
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

    def resting(self):
        """A filter whose gain needs no data, and so comes to rest, or nearly does."""
        steps = [[gain, "u += ({item} - u) * np.sqrt(v) / (1 + v)"] for gain in RESTING]
        steps += [
            [gain, "u = (u {decay}) + {item} / (v + 1)", "k += int(u > v)"] for gain in RESTING
        ]
        return self.long_filters(steps)

    def long_filters(self, steps=None):
        """A recurrence that forgets its past, or nearly does."""
        self.leading, self.large_share, self.returns_state = "x", 1, self.chance(0.5)
        decays = (
            ("* 0.5", "* 0.9", "* -0.25", "* 0.999", "/ (abs(c) + 1)")
            if self.is_float
            else ("// 2", ">> 1", "// 3")
        )
        head, at = self.random.choice(SWEEPS)
        layer = {"item": [f"x[{at}]"] * 3 + ["c"], "reading": [f"x[{at}]"], "other": [f"y[{at}]"]}
        with self.seeing(**layer, counter=[at], decay=decays):
            steps = steps or (
                ["u = (u {decay}) + {value}"],
                ["u = (u {decay}) + {value}", "v = (v {decay}) + u"],
                ["u, v = (u {decay}) + (v {decay}) + {item}, -(u {decay})"],
                ["u = max(u {decay}, {value})"],
                ["u = {value} if {test} else u {decay}"],
                ["u = (u {decay}) + {item}", "k = int(u > 1 or (k > 0 and u > -1))"],
                ["u = (u {decay}) + {item}", "v += u"],
                [f"res[{at}] = (res[{at} - 1] {{decay}}) + {{value}}", f"u = res[{at}]"],
                ["v = (v {decay}) + c", "u = (u {decay}) + {item} // (v * v + abs(v) // 3 + 1)"],
                ["v = max(v {decay}, c) // (v * v + 1) + 1", "u += ({value} - u) * v // 7"],
            )
            self.richness = self.random.choice((0.2, 0.5))
            body = self.lines(*self.random.choice(steps))
            keeps = (
                f"ends[{at}] = u",
                f"ends[{at}] = u - v + {{T}}(k)",
                "found.append(u)",
                f"out[{at}] = u",
            )
            body += self.lines(*self.random.choices(keeps, (3, 3, 3, 1)))
            body += self.lines(f"ends[{at}] += x[ids[{at}]]") * self.chance(0.1)
        return [head, *indented(body)]

    def integrators(self):
        """Each item steps a small state of its own, in stages, by a rule that a function holds."""
        self.leading, size = "x", self.random.choice((1, 2, 2, 3, 3, 4, 6))
        is_array = self.chance(0.5)
        parts = [f"p[{at}]" if is_array else f"p{at}" for at in range(size)]
        count = self.pick("n", "n", "4", "n % 3 + 1", "i % 4", "len(z) % 7")
        with self.seeing(item=[*parts, *parts, "x[i]", "c"], other=["y[i]"], counter=["h", "i"]):
            slopes = ", ".join(self.value() for _ in parts)
            first = ", ".join(self.pick("x[i]", "c", "{T}({digit})") for _ in parts)
            if is_array:
                start = [
                    f"p = np.array([{first}])",
                    "def slope(p, h):",
                    f"    return np.array([{slopes}])",
                ]
                step = self.random.choice(STAGES)
            else:
                names = ", ".join(parts)
                start, step = [f"{names} = {first}"], [f"{names} = {slopes}"]
                step += self.lines(f"{self.random.choice(parts)} += {{value}}") * self.chance(0.5)
                step += self.lines("if {test}:", "    p0 = -p0") * self.chance(0.3)
            step = step + self.lines("if {test}:", "    break") * self.chance(0.15)
        ends = [
            f"res[i] = {parts[0]} - {parts[-1]}",
            f"found.append({parts[-1]})",
            f"out[i] += {parts[0]}",
        ]
        end = self.pick(*ends, *["lines.append(p)"] * is_array)
        body = [*start, f"for h in range({count}):", *indented(step), end]
        return ["for i in range(len(x)):", *indented(body)]


SWEEPS = (
    *[("for i in range(len(x)):", "i")] * 3,
    ("for i in range(1, len(x)):", "i"),
    ("for i in range(len(x) - 1, -1, -1):", "i"),
    ("for i in range(len(x) // 2):", "(2 * i + 1)"),
)

# Steps that need no data. The last never rests.
RESTING = (
    "v = (v + 1) % 5",
    "v = abs(v {decay}) / (1 + v) + 1",
    "v = max(v {decay}, {T}(0.01))",
    "v = np.sqrt(v + abs(c))",
    "v = 3 - v",
)

STAGES = (
    ["p = p + c * slope(p, h)"],
    ["p += slope(p, h)"],
    ["k1 = slope(p, h)", "k2 = slope(p + c * k1, h)", "p = p + (k1 + 2 * k2)"],
    ["k1 = slope(p, h)", "p[0] += k1[-1]", "p = np.maximum(p, slope(p - k1, h))"],
)
