"""One pass over the items of a vector, or over rows."""

from .statements import APPENDS, JUMPS, StatementWriter
from .templates import indented


class SweepShapes(StatementWriter):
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
