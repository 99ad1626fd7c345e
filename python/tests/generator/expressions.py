"""Expressions whose values are the same to the last bit in CPython and in a kernel.

Every value has the program's dtype `T`, so no variable has two types. Floats are added up by the
library only where any order gives the same sum.
"""

from contextlib import contextmanager

from .templates import Writer

# Each dtype, with some that it absorbs.
DTYPES = {
    "float64": ("float64", "float32", "int32", "int8", "bool"),
    "float32": ("float32", "int16", "uint8", "bool"),
    "int64": ("int64", "int32", "uint32", "int8", "bool"),
    "int32": ("int32", "int16", "uint8", "bool"),
    "int16": ("int16", "int8", "uint8"),
    "int8": ("int8", "bool"),
    "uint8": ("uint8", "bool"),
    "uint32": ("uint32", "uint16"),
    "uint64": ("uint64", "uint8"),
}
WEIGHTS = (8, 6, 6, 4, 1, 1, 2, 1, 1)


class ExpressionWriter(Writer):
    """Fields are drawn from `scope`, which lists templates of each kind, a layer for each loop.

    item: a scalar `T`            other: a scalar `E`           counter: a Python int
    row: an unwritten `T` vector  other_row: an `E` one as long  guard: a test that protects a read
    reading: an item that nothing has written
    """

    def __init__(self, seed):
        super().__init__(seed)
        self.dtype = self.random.choices(list(DTYPES), WEIGHTS)[0]
        self.other_dtype = self.random.choice(DTYPES[self.dtype])
        self.is_float = self.dtype.startswith("float")
        self.scope = [
            {"item": ["c"], "reading": ["c"], "other": ["c"], "counter": ["n"], "guard": ["n > 1"]}
        ]
        self.depth, self.rounds = 0, False
        # Some passes take only small bodies.
        self.richness = self.random.choice((0.5, 0.7, 0.85))

    @contextmanager
    def seeing(self, **layer):
        self.scope.append(layer)
        yield
        self.scope.pop()

    def __getitem__(self, field):
        layers = [layer[field] for layer in self.scope if layer.get(field)]
        if not layers:
            return super().__getitem__(field)
        # Vectors of an outer loop have another length.
        while len(layers) > 1 and not field.endswith("row") and self.chance(0.2):
            layers.pop()
        return self.pick(*layers[-1])

    def nested(self, leaves, branches):
        """A leaf, or less and less often a template that recurses."""
        self.depth += 1
        deeper = self.depth < 4 and self.chance(self.richness / self.depth**1.3)
        text = self.pick(*(branches if deeper else leaves))
        self.depth -= 1
        return text

    def T(self):
        return f"np.{self.dtype}"

    def digit(self):
        return self.random.choice("0112235")

    def divisor(self):
        return self.random.randint(1, 127) * (
            -1 if self.dtype[0] == "i" and self.chance(0.2) else 1
        )

    def compares(self):
        return self.random.choice(("<", "<=", ">", ">", ">=", "==", "!="))

    def value(self):
        common = (
            *("({value} + {value})", "({value} + {value})", "({value} - {value})"),
            *("({value} * {item})", "({value} + {digit})", "abs({value} - {item})"),
            *("min({value}, {value})", "max({value}, {value})", "np.maximum({value}, {item})"),
            *("({value} if {test} else {value})", "({value} + {other})", "({value} * {other})"),
            *("({value} + {counter} % 5)", "({value} + ({item} {compares} {other}))"),
        )
        floats = (
            *["{rounded_off}"] * 3,
            *("({value} * 0.3)", "({value} / (abs({item}) + 1))", "np.sqrt(abs({value}))"),
            *("np.floor({value})", "-{item}", "{T}(np.float32({value}))", "{T}({counter})"),
        )
        integers = (
            *("({value} // 3)", "({value} % 7)", "({value} >> 1)", "({value} ^ {value})"),
            *("({value} & {item})", "({value} // {item})", "({value} << 2)", "({value} % 4)"),
            *("{T}(np.int8({value}))", "({value} // {divisor})", "({value} % {divisor})"),
        )
        return self.nested(("{item}",), common + (floats if self.is_float else integers))

    def rounded_off(self, operand="{reading}"):
        """A transcendental function of a few possible values, cut short where libraries agree."""
        forms = ("np.tanh(X)", "np.exp(-abs(X))", "np.cos(X)", "np.sin(X - c)")
        return self.pick(*(f"np.floor({f.replace('X', operand)} * 5 + 0.37)" for f in forms))

    def test(self):
        leaves = (
            *("{item} {compares} {item}", "{item} {compares} {digit}", "{item} > {digit}"),
            *("{other} {compares} {item}", "{counter} % 3 == 0", "({guard})"),
        )
        branches = (
            *("{value} {compares} {value}", "{value} > {digit}", "({test} and {test})"),
            *("({test} or {test})", "({test} and {test} and {test})", "(not {test})"),
            *("0 < {item} <= {value}", "({guard})"),
        )
        return self.nested(leaves, branches)

    def result(self):
        """A value that nothing else is computed from, so that it may be rounded."""
        if not (self.is_float and self.chance(0.12)):
            return self.value()
        self.rounds = True
        return self.pick("np.tanh({value})", "np.exp(-abs({value}))", "np.log1p(abs({value}))")

    def vector(self):
        """An array of the shape of the `row`s."""
        branches = (
            *("({vector} + {vector})", "({vector} - {row})", "({row} * {row})", "({vector} + c)"),
            *("np.abs({vector})", "np.maximum({vector}, {vector})", "({vector} * 2)"),
            *("np.where({mask}, {vector}, {row})", "({vector} + {other_row})", "{vector}[::-1]"),
            *("np.clip({vector}, 1, 3)", "({row} * ({mask}))", "{other_row}.astype({T})"),
        )
        if self.is_float and self.chance(0.08):
            return self.rounded_off("{row}")
        return self.nested(("{row}",), branches)

    def mask(self):
        leaves = ("{row} > {digit}", "{row} {compares} {other_row}", "{row} {compares} c")
        branches = ("({mask}) & ({mask})", "({mask}) | ({mask})", "{vector} {compares} {vector}")
        return self.nested(leaves, branches)

    def selection(self):
        """A vector of any length."""
        return self.pick(
            *("{vector}", "{vector}", "{vector}", "{vector}[{mask}]", "{row}[{mask}]"),
            *("{vector}[1:]", "{vector}[::2]", "{vector}[:n]", "({row}[1:] - {row}[:-1])"),
            *("{row}[np.flatnonzero({mask})]", "np.concatenate(({vector}, {row}[:2]))"),
        )

    def sequence(self):
        """The same, but not to be added up."""
        return self.pick(
            *("{selection}", "{selection}", "np.cumsum({selection}).astype({T})"),
            *("np.sort({selection})", "np.maximum.accumulate({selection})"),
            "np.flatnonzero({mask}).astype({T})",
        )

    def reduction(self):
        return self.pick(
            *("{T}({selection}.sum())", "{T}({vector}.sum())", "{vector}.max()", "{row}.min()"),
            *("{row}.max()", "{sequence}.max(initial=0)", "{T}(np.count_nonzero({mask}))"),
            *("{T}({vector}.argmax())", "{T}({row}.argmin())", "np.dot({row}, {row})"),
            *("{T}(np.any({mask}))", "{T}(np.all({mask}))", "({row} - {row}.min()).max()"),
        )
