"""Every supported name of NumPy, `math` and the builtins, against the real one."""

import ast
import operator
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy_cases import CASES, SIGNS
from numpy_oracle import compare

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code[:60])
def test_matches_numpy(case):
    compare(case)


def documented_names(groups="[^|]+"):
    manual = (ROOT / "docs/numpy.md").read_text()
    rows = re.findall(rf"^\| (?:{groups}) \| ?`?([\w.]*)`? \| (`.*) \|$", manual, re.MULTILINE)
    return {prefix + name for prefix, row in rows for name in re.findall(r"`([\w.]+)`", row)}


def names_in(codes):
    used = set()
    for node in (node for code in codes for node in ast.walk(ast.parse(code))):
        if isinstance(node, ast.Name | ast.Attribute):
            name = ast.unparse(node)
            of_module = re.fullmatch(r"(np|c?math)[\w.]*|\w+", name)
            used.add(name if of_module else f"x.{node.attr}")
    return used


def test_every_documented_name_is_compared():
    assert len(documented_names()) > 400
    assert documented_names() - names_in(case.code for case in CASES) == set()


def test_every_function_of_items_is_timed():
    bench = runpy.run_path(str(ROOT / "benches/operations.py"))
    codes = {code for _, code in bench["OPERATIONS"]}
    known = names_in(codes) | {f"np.{name}" for name in bench["UNTIMED"]}
    known |= {f"np.{name}" for sign, name in SIGNS.items() if any(f" {sign} " in c for c in codes)}

    def named(name):
        return operator.attrgetter(name.removeprefix("np."))(np)

    # Several names may be one function.
    functions = [named(name) for name in known if name.startswith("np.")]
    wanted = documented_names("(?!scalar types|constants)[^|]+")
    wanted = {name for name in wanted if name.startswith("np.")}
    assert len(wanted) > 300
    assert {name for name in wanted if not any(named(name) is it for it in functions)} == set()
