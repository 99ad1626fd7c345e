"""Seeded programs with loops, branches and writes, against central differences."""

import os
import random

import numpy as np
import pytest
from gradient_oracle import check_curvature, check_gradient, define

SEEDS = range(int(os.environ.get("LOOPLIFT_GRADIENT_SEEDS", "20")))


class Writer:
    """Writes a function of `x` and `m`. Conditions test integers, so that it has no jumps."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = []

    def pick(self, *choices):
        """One of the templates, with each `<kind>` filled in."""
        head, *parts = self.random.choice(choices).split("<")
        return head + "".join(getattr(self, p.split(">")[0])() + p.split(">", 1)[1] for p in parts)

    def index(self):
        counter = self.random.choice([*self.counters, "2"])
        return self.pick(f"{counter} % n", f"({counter} * 2 + 1) % n", f"-1 - {counter} % n", "0")

    def item(self):
        return self.pick("s", "t", "x[<index>]", "u[<index>]", "m[<index>, <index>]", "kept[-1]")

    def scalar(self):
        return self.pick(
            "np.sin(<item> * <item> + <item>)",
            "<item> / (2 + np.cos(<item>))",
            "np.tanh(<vector>.sum())",
            "np.sin(np.dot(<row>, <row>))",
            "np.cos((<row> + np.arange(n) * 0.01).max())",
        )

    def row(self):
        return self.pick("x", "u", "v", "u[::-1]", "m[<index>]", "m[:, <index>]", "v[order]")

    def vector(self):
        return self.pick(
            "np.sin(<row> * <row>)",
            "(<row> * np.cos(<item>))",
            "np.tanh(m @ <row>)",
            "np.cos(np.cumsum(<row>))",
            "np.where(order > 1, <row>, <row> * 0.5)",
        )

    def block(self, depth):
        count = self.random.randint(2, 3)
        return [f"    {line}" for _ in range(count) for line in self.statement(depth)]

    def statement(self, depth):
        kind = self.random.random() if depth < 3 else 1
        condition = f"({self.index()}) % 2 == {self.random.randint(0, 1)}"
        if kind < 0.6 - 0.2 * depth:
            name, limit = f"i{depth}", self.random.choice(["n", "3", *self.counters])
            self.counters.append(name)
            body = self.block(depth + 1)
            self.counters.pop()
            if self.random.random() < 0.3:
                return [f"{name} = 0", f"while {name} < {limit}:", f"    {name} += 1", *body]
            if self.random.random() < 0.3:
                leave = self.pick("break", "continue")
                body = [
                    f"    if {name} == 2:",
                    f"        s = {self.scalar()}",
                    f"        {leave}",
                    *body,
                ]
            return [f"for {name} in range({limit}):", *body]
        if kind < 0.7 - 0.2 * depth:
            return [f"if {condition}:", *self.block(depth + 1), "else:", *self.block(3)]
        return [
            self.pick(
                "s = <scalar>",
                "t += <scalar> * 0.1",
                "v = <vector>",
                "u[<index>] = <scalar>",
                "x[<index>] += <scalar> * 0.1",
                "m[<index>, <index>] *= <scalar>",
                "m[<index>] = <vector>",
                "u[1:] = <vector>[:-1]",
                "u += <vector> * 0.1",
                "u[order] = <vector>",
                "kept.append(<scalar>)",
                "kept.append(<scalar>); kept.append(t); s = kept.pop() * 0.5; kept[0] *= <scalar>",
            )
        ]

    def function(self):
        lines = [
            "def f(x, m):",
            "    n, s, t, u, v, kept = len(x), x[0], x[1], x * 0.5, np.sin(x), [x[2]]",
            "    order = np.arange(n) * 2 % 3",
            *self.block(0),
            "    return s * t + (u * v + x).sum() + np.sin(m).sum() + sum(kept)",
        ]
        return "\n".join(lines) + "\n"


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_programs(seed, tmp_path):
    source, rng, n = Writer(seed).function(), np.random.default_rng(seed), (3, 4, 5, 9)[seed % 4]
    print(source)
    function, x, m = define(source, tmp_path), rng.normal(size=n), rng.normal(size=(n, n)) / 2
    check_gradient(function, x, m)
    if seed % 5 == 0:
        check_curvature(function, x, m)
