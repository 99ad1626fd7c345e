"""Loops that read where their data says: gathers, searches and pairs of items."""

from .statements import JUMPS, StatementWriter
from .templates import indented


class LookupShapes(StatementWriter):
    def gathers(self):
        """Items or rows are fetched by positions that may be negative or out of range."""
        is_ragged, fetches_rows = self.chance(0.65), self.chance(0.3)
        self.leading = "picks" if is_ragged else "ids"
        positions = "picks[i]" if is_ragged else "ids"
        if not fetches_rows and is_ragged and self.chance(0.3):
            rows = ["x[picks[i]]", "x[picks[i]]", "r[i]", "x[ids[picks[i]]]"]
            with self.seeing(row=rows, other_row=["s[i]", "y[picks[i]]"]):
                line = self.pick(*["res[i] = {reduction}"] * 2, "lines.append({sequence})")
            return ["for i in range(len(picks)):", "    " + line]
        if fetches_rows and is_ragged and self.chance(0.3):
            total = self.pick("sum(axis=0).astype({T})", "max(axis=0)")
            keep = self.pick("grid[i] = X", "lines.append(X)", "t[i] += X")
            return [
                "for i in range(len(picks)):",
                "    " + keep.replace("X", f"m[picks[i]].{total}"),
            ]
        loop = self.random.choice(
            (
                [f"for j, at in enumerate({positions}):"],
                [f"for j in range(len({positions})):", f"    at = {positions}[j]"],
                [f"for j in range(1, len({positions})):", f"    at = {positions}[j - 1]"],
            )
        )
        own, weight = ("i", "r[i][j]") if is_ragged else ("j", "x[j]")
        items = ["x[at]"] * 4 + [
            weight,
            "u",
            "x[ids[at]]",
            self.pick("x[at - 1]", "x[at + n]", "m[at, 0]"),
        ]
        guards = [
            "0 <= at < len(x) and x[at] > {digit}",
            "at >= len(x) or x[at] < c",
            "at % 2 == 0",
        ]
        sinks = ["u += {value}", "u += x[at] * {item}", "u = max(u, {value})"] * 2
        sinks += [f"res[{own}] += {{value}}", f"out[{own}] = {{value}}", "found.append({value})"]
        sinks += [self.pick("out[at]", "ends[at]", "bins[at]", "bins[at & 7]") + " += {value}"]
        if fetches_rows:
            sinks = [
                f"grid[{own}] += m[at]",
                f"grid[{own}] += m[at] * {weight}",
                f"t[{own}] -= m[at]",
            ]
            sinks += ["grid[at] += z", "t[at] += m[at]", "u += m[at, j % len(z)]"]
        layer = {"item": items, "reading": ["x[at]"], "other": ["y[at]"], "counter": ["j"]}
        with self.seeing(**layer, guard=guards, sink=sinks, jump=JUMPS):
            body = self.block() * self.chance(0.25)
            body += (
                self.lines("if {test}:", "    {sink}") if self.chance(0.3) else self.lines("{sink}")
            )
        loop += indented(body)
        if not is_ragged:
            self.returns_state = True
            return loop
        keep = self.pick("res[i] += u", "res[i] += u", "out[i] = u", "found.append(u)")
        return ["for i in range(len(picks)):", *indented([*self.restart(), *loop, keep])]

    def searches(self):
        """Each item walks a sorted vector, a tree or a chain, for as long as its own value says."""
        self.leading = "x"
        keys = self.pick("np.sort(z)", "np.sort(z)", "np.sort(x[:300])", "z", "x")
        less = self.pick("keys[mid] < key", "keys[mid] <= key", "not key < keys[mid]")
        middle = self.pick("(lo + hi) // 2", "(lo + hi) >> 1", "lo + (hi - lo) // 2")
        # The last of each reaches past the end for some keys.
        end, last = self.pick(*["len(keys)"] * 5, "len(keys) + 1"), self.pick(*["- 1"] * 5, "")
        walks = (
            [f"lo, hi = 0, {end}", "while lo < hi:", f"    mid = {middle}", f"    if {less}:",
             "        lo = mid + 1", "    else:", "        hi = mid"],
            [f"lo, hi = 0, len(keys) {last}", "while lo <= hi:", f"    mid = {middle}",
             "    if keys[mid] == key:", "        lo = mid", "        break", f"    elif {less}:",
             "        lo = mid + 1", "    else:", "        hi = mid - 1"],
            [f"lo, hi = -1, {end}", "while hi - lo > 1:", f"    mid = {middle}",
             f"    lo, hi = (mid, hi) if {less} else (lo, mid)"],
            ["lo = 0", f"while lo < {end}:", "    mid = lo", f"    lo = 2 * lo + 1 + int({less})"],
            ["lo = 0", f"while lo < min({end}, 40) and keys[lo] < key:", "    lo += 1"],
            ["lo, k = i, 0", "while x[lo] > key - 2 and k < 9:", "    lo, k = int(ids[lo]), k + 1"],
            ["lo = int(ids[i]) % 64 + 1", "while lo % 7 > 1:",
             "    lo = lo // 2 if lo % 2 == 0 else 3 * lo + 1", "    ends[i] += 1"],
        )  # fmt: skip
        with self.seeing(item=["x[i]"], other=["y[i]"], counter=["i"]):
            key = self.pick("key = x[i]", "key = {value}")
        keep = self.pick(
            *("res[i] = {T}(lo % 100)", "places.append(lo)", "out[i] = {T}(lo % 100)"),
            *(
                "res[i] = keys[lo]",
                "res[i] = keys[min(lo, len(keys) - 1)] - key",
                "bins[lo % 8] += 1",
            ),
        )
        body = [key, *self.random.choice(walks), keep]
        return [f"keys = {keys}", "for i in range(len(x)):", *indented(body)]

    def pairs(self):
        """Each item of a row meets the later ones, or those of another row."""
        self.leading, is_ragged = "r", self.chance(0.75)
        self.may_be_large &= is_ragged
        second = self.pick("a", "a", "g[i]") if is_ragged else self.pick("a", "z")
        inner = ["range(len(b))", "range(j + 1, len(b))", "range(min(j, len(b)))"]
        inner += ["range(j + 1, len(a))", "range(j, min(j + n, len(b)))", "range(j)"]
        items = ["a[j]", "b[h]", "b[h]", "e", "(a[j] - b[h])"]
        sinks = ["u += {value}", "u = max(u, {value})", "v = min(v, {value})", "k += 1"] * 2
        sinks += ["found.append({value})", "bins[(j + h) % 8] += {value}"]
        layer = {"item": items, "reading": items[-1:], "other": ["e"], "counter": ["j", "h"]}
        with self.seeing(**layer, sink=sinks, jump=JUMPS):
            body = self.random.choice(
                (
                    self.lines("{sink}"),
                    self.lines("if {test}:", "    {sink}"),
                    self.lines("best = {value}", "if best > u:", "    u, k = best, 9 * j + h"),
                    self.block(1) + self.lines("{sink}"),
                )
            )
        per_item = self.lines("e = a[j] + c", f"for h in {self.random.choice(inner)}:") + indented(
            body
        )
        per_item += self.lines("u, v = u + v, {T}(5)") * self.chance(0.25)
        loops = [f"b = {second}", "for j in range(len(a)):", *indented(per_item)]
        if not is_ragged:
            self.leading, self.returns_state = "x", True
            return ["a = x", *loops]
        keep = self.pick("res[i] = u + v + {T}(k % 100)", "res[i] = u", "places.append(k)")
        return ["for i, a in enumerate(r):", *indented([*self.restart(), *loops, keep])]
