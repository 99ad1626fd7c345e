"""Loops over very many rows, which the passes sort, lay side by side or turn inside out."""

from .lookups import LookupShapes
from .statements import JUMPS
from .templates import indented


class CrowdShapes(LookupShapes):
    def many_rows(self):
        """Short rows, each gone through item by item or pair by pair."""
        self.leading, self.large_share, self.longest = "r", 1, (3, 5, 8, 12)
        if self.chance(0.45):
            self.longest += (24, 50)
            return self.pairs()
        with self.along_each_row(sink=["u = u * 3 - {value}", "v = max(v, u)"], jump=JUMPS):
            body = self.block() * self.chance(0.6) + self.lines("u = u * 3 + {value}")
        return self.for_each_row(body)

    def heavy_rows(self):
        """Long rows of unlike lengths, each with a recurrence of many operations."""
        self.leading, self.large_share, self.longest = "r", 1, (50, 50, 90)
        self.richness = 0.5
        steps = (
            "u, v = v * c + {value}, u * {item} - {value}",
            "u = (u - {item}) * {value} + v" + " / (abs(u) + 1)" * self.is_float,
            "v = min(max(v + u * {item}, {T}(0)), {value} + 5)",
            "u, k = (u + {item} * v, k + 1) if {test} else (v - u * {item}, j)",
        )
        with self.along_each_row(sink=["v += {value}"], jump=JUMPS):
            body = self.lines(*self.random.choices(steps, k=self.random.randint(3, 5)))
            body += self.block() * self.chance(0.25)
        return self.for_each_row(body)

    def along_each_row(self, **layer):
        further = [self.pick("a[j - 1]", "a[n % 3]", "x[picks[i][j]]")] * self.chance(0.3)
        items = ["a[j]", "a[j]", "u", "v", "x[i]", *further]
        return self.seeing(
            item=items, reading=["a[j]"], other=["s[i][j]"], counter=["j", "i"], **layer
        )

    def for_each_row(self, body):
        span = self.pick(*["len(a)"] * 4, "1, len(a)", "len(a) - 1, -1, -1", "len(a) + n - 1")
        start = self.restart() + self.lines("u = a[0]") * self.chance(0.15)
        keep = self.pick(
            *["res[i] = u + v"] * 3,
            *("res[i], ends[i] = u, {T}(k % 100)", "res[i] = u - a[-1]"),
            *("found.append(u)", "out[i] = u", "places.append(k)"),
        )
        loop = [f"for j in range({span}):", *indented(body)]
        return ["for i, a in enumerate(r):", *indented([*start, *loop, keep])]

    def crossings(self):
        """A reduction over all the pairs of two rows, of which the second is mostly the longer."""
        self.leading, self.large_share = "r", 0.5
        self.longest, self.stretches = (3, 5, 8, 12, 12, 50), (1, 3, 3, 6)
        other = self.pick("g[i]", "g[i]", "g[i]", "g[i][::-1]", "g[i][1:]", "z")
        sides = self.random.choice([("a[:, None]", other)] * 4 + [("a", f"{other}[:, None]")])
        forms = ("({} - {})", "({} * {})", "np.minimum({}, {})", "(({} + s[i][:, None]) * {})")
        forms = forms if sides[0] != "a" else forms[:3]
        with self.seeing(row=[form.format(*sides) for form in forms], other_row=["c"]):
            whole = self.pick(
                *("{T}(np.count_nonzero({mask}))", "{T}({vector}.sum())", "{T}({row}.sum())"),
                *("{vector}.max(initial=0)", "{vector}.min()", "{row}.max(axis=1).max()"),
                *("{T}(np.any({mask}))", "{T}(np.all({mask}))", "{T}({row}.sum(axis=1).sum())"),
                "{vector}.min(axis=1, initial=9).max(initial=0)",
            )
        keep = self.pick("res[i] = X", "res[i] = X", "out[i] += X", "found.append(X)")
        return ["for i, a in enumerate(r):", "    " + keep.replace("X", whole)]
