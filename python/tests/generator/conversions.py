"""Changes of width: casts between dtypes, and arrays of bytes and booleans."""

from .statements import StatementWriter
from .templates import indented

INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
TARGETS = (*INTEGERS, *INTEGERS[:4], "float32", "float64", "bool")

# Arrays, and others that broadcast to them. Narrow and small ones take odd numbers of lanes.
SOURCES = (
    *[("x", ["y"])] * 2,
    ("m", ["z", "y[:, None]", "m"]),
    ("q", ["z", "q.T"]),
    ("z", ["z[::-1]"]),
    ("np.concatenate((z, z[:3]))", ["np.concatenate((z[:3], z))"]),
)


class ConversionShapes(StatementWriter):
    def casts(self):
        """Items are spread beyond the range of the short dtypes, and cast once or twice."""
        source, others = self.random.choice(SOURCES)
        self.widths += (2, 3, 5, 6) * 4
        with self.seeing(row=[source], other_row=others):
            if self.chance(0.35):
                return self.give(self.pick("({mask})", "np.where({mask}, 7, 2).astype(np.uint8)"))
            items = self.pick(
                "({vector} * {T}(111) * {T}(101))", "({vector} * {T}(53))", "{vector}"
            )
        dtype = self.dtype
        for target in self.random.choices(TARGETS, k=self.random.choice((1, 1, 2))):
            if dtype.startswith("float") and target in INTEGERS:
                # NumPy defines only what fits. Processors agree on what fits 31 bits, and its sign.
                least = 0 if target.startswith("u") else -(2**30)
                items = f"np.fmin(np.fmax({items}, {least}), 2**30)"
            items, dtype = f"{items}.astype(np.{target})", target
        uses = (
            "X",
            "X",
            "X[::-1].copy()",
            f"X[{source} > c]",
            "X.max(initial=0)",
            f"X + {others[0]}",
        )
        return self.give(self.pick(*uses).replace("X", items))

    def give(self, expression):
        """Returns a value of any type from the program."""
        self.further_results.append(f"result{len(self.further_results)}")
        return [f"{self.further_results[-1]} = {expression}"]

    def flags(self):
        """An array of booleans is written, and then read."""
        self.leading, self.returns_state = "x", True
        layer = {"item": ["x[i]"], "reading": ["x[i]"], "other": ["y[i]"], "counter": ["i"]}
        each = "for i in range(len(x)):"
        with self.seeing(**layer, row=["x"], other_row=["y"]):
            writes = (
                ["flags[:] = {mask}"],
                [each, "    flags[i] = {test}"],
                [each, "    if {test}:", "        flags[i] = True"],
                [each, "    flags[i] = flags[i - 1] != ({test})"],
                [each, "    flags[ids[i]] |= {test}"],
                [
                    "for i in range(2, min(len(x), 30)):",
                    "    if not flags[i]:",
                    "        flags[i * i :: i] = True",
                ],
            )
            reads = (
                [each, "    if flags[i]:", "        found.append({value})"],
                [each, "    k += int(flags[i] and not flags[i - 1])"],
                [each, "    res[i] = {value} if flags[i] else {item}"],
                [
                    each,
                    "    if not flags[ids[i]]:",
                    "        flags[ids[i]] = True",
                    "        places.append(i)",
                ],
                ["res[:] = np.where(flags ^ ({mask}), {vector}, c)"],
                ["k = int(flags.sum()) + int(np.argmax(flags)) + int((~flags | ({mask})).all())"],
                ["lines.append(np.cumsum(flags[1:] & ~flags[:-1]).astype({T}))"],
            )
            return self.lines(*self.random.choice(writes), *self.random.choice(reads))

    def scanners(self):
        """Rows of bytes are hashed, classified or parsed."""
        self.leading = "r"
        if self.dtype == "uint8":
            text = "row"
        else:
            text = "(np.fmin(np.fmax(row, 0), 9) * 29)" if self.is_float else "(row * 29)"
            text += ".astype(np.uint8)"
        steps = (
            ["code = (code ^ np.uint32(byte)) * np.uint32(16777619)"],
            ["code = (code >> 8) ^ table[(code ^ byte) & 255]"],
            ["code = table[(code & 15) * 16 + (byte >> 4)]"],
            ["code += 48 <= byte <= 122 or byte == 0"],
            ["code += (byte & 192) != 128"],
            [
                "if byte > 100:",
                "    code = code * 10 + (byte - 48)",
                "else:",
                "    k, code = k + int(code), np.uint32(0)",
            ],
            ["if byte > 140 and not inside:", "    k += 1", "inside = byte > 140"],
            ["if byte == 29:", "    break", "k += 1"],
            ["bins[byte >> 5] += 1"],
        )
        chosen = self.random.sample(steps, self.random.choice((1, 1, 2)))
        body = ["code, k, inside = np.uint32(7), 0, np.False_", f"for byte in {text}:"]
        body += [*indented(sum(chosen, [])), "places.append(k + int(code))"]
        table = "table = np.arange(256).astype(np.uint32) * np.uint32(2654435761) >> 3"
        return [table, "for row in r:", *indented(body)]
