"""Operations on whole arrays and on windows of them."""

from .statements import StatementWriter
from .templates import indented, words


class ArrayShapes(StatementWriter):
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

    def small_windows(self):
        """Overlapping reads and writes of a small array, which become straight-line vector code."""
        self.widths, self.may_be_large = (2, 3, 3, 4, 4, 5), False
        lines = [self.pick("a = q.copy()", "a = q[1:].copy()", "a = (q + z).copy()")]
        lines.append("flat = a.reshape(-1)")
        for _ in range(self.random.choice((1, 2, 3))):
            size = self.random.randint(2, 9)
            starts = self.random.choices(range(8), k=2)
            one, other = (f"flat[{at}:{at + size}]" for at in starts)
            steps = [
                f"{one} = c",
                f"flat[{size}:] = 0",
                f"{one} *= 2",
                f"{one} += {other}.max(initial=0)",
            ]
            steps += [f"flat[{size}:] = flat[:-{size}]", "a[-1] = a[0] + z", "a[:, -1] += c"]
            lines.append(self.pick(*steps, "a[1:] += a[:-1]", "a += a[-1]"))
        return [*lines, self.pick("lines.append(flat + 0)", "lines.append(flat)")]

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
                ["kept = {mask}", "lines.append({vector}[kept] * y[kept] - {row}[kept])"],
                ["kept = {mask}", "lines.append({row}[kept])", "u = {T}({vector}[kept].sum())"],
                ["lines.append({row}[{mask}] + {row}[{mask}])"],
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
