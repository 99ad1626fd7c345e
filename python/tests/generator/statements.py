"""Statements, and loops along one array, which the shapes of program are made of."""

from .expressions import ExpressionWriter
from .inputs import LONGEST, WIDTHS
from .templates import indented

SETS = ("=", "=", "+=")
JUMPS = ("break", "continue")
APPENDS = ("found.append({value})", "found.append({value})", "places.append({counter})")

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


class StatementWriter(ExpressionWriter):
    """Adds to the scope `sink`, a statement that stores a value, and `jump`."""

    def __init__(self, seed):
        super().__init__(seed)
        self.leading, self.widths, self.may_be_large = "x", WIDTHS, True
        self.longest, self.stretches, self.large_share = LONGEST, (1, 3), 0.3
        self.returns_state, self.further_results = False, []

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
