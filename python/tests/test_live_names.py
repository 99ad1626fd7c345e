"""Globals, closures and source text as they are at the call; eager mode; pickling."""

import importlib.util
import linecache
import os
import pickle
import subprocess
import sys
import types

import numpy as np
import pytest
from conftest import check, refusal

import looplift

SCALE = 2.0
X = np.arange(6.0).reshape(2, 3)


@looplift.jit
def scaled(x):
    return x * SCALE


def load(path, text):
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run_python(path, text, **environment):
    path.write_text(text)
    options = {"env": os.environ | environment, "text": True, "stderr": subprocess.STDOUT}
    return subprocess.check_output([sys.executable, path], **options)


def test_a_number_that_keeps_changing_is_passed_instead(monkeypatch):
    kernel = looplift.jit(scaled)
    for scale in (2.0, 3.0, 4.0, 5.0, -0.0, 2.0):
        monkeypatch.setitem(globals(), "SCALE", scale)
        assert repr(kernel(1.0)) == repr(scale)
    assert kernel.translations == 2


@pytest.mark.parametrize("scale", [3, np.float32(3), 3j, X, X[0].astype("i1")])
def test_a_global_may_change_type(monkeypatch, scale):
    check(scaled.__wrapped__, X)
    monkeypatch.setitem(globals(), "SCALE", scale)
    check(scaled.__wrapped__, X)


def test_a_number_that_must_be_constant_may_still_change():
    def total(x):
        return x.sum(axis=axis)

    for axis in (0, 1, 0, None):  # noqa: B007
        check(total, X)


def test_captured_arrays_are_read_and_written_where_they_are():
    @looplift.jit
    def count(key):
        counts[key] += 1
        return counts

    for counts in (np.zeros(2, int), np.ones(5, int)):
        before = counts.copy()
        assert count(1) is counts and counts[1] == before[1] + 1
    assert count.translations == 1


def test_containers_and_objects_are_watched_inside():
    weights, table = [1.0, 2.0], {"gain": 3.0}
    settings = types.SimpleNamespace(offset=4.0, layers=[X])

    def mix(x):
        return x * weights[-1] * table["gain"] + settings.offset + settings.layers[0] + len(weights)

    for change in (
        lambda: None,
        lambda: weights.__setitem__(1, 5.0),
        lambda: weights.append(6.0),
        lambda: table.update(gain=7.0),
        lambda: setattr(settings, "offset", 8.0),
        lambda: settings.layers.insert(0, -X),
    ):
        change()
        check(mix, X)


def test_helpers_may_be_rebound_or_reloaded():
    def helper(x, by=1):
        return x + by

    def other(x, by=1):
        return x * by

    def outer(x):
        return helper(x)

    assert check(outer, 5) == 6
    helper.__defaults__ = (2,)
    assert check(outer, 5) == 7
    helper.__code__ = other.__code__
    assert check(outer, 5) == 10
    helper = np.negative
    assert check(outer, 5) == -5


def test_a_builtin_may_be_shadowed_and_a_name_may_appear(tmp_path):
    module = load(tmp_path / "late.py", "def f(x):\n    return abs(x) + later\n")
    kernel = looplift.jit(module.f)
    with pytest.raises((NameError, looplift.CompileError), match="later"):
        kernel(-1)
    module.later = 10
    assert kernel(-1) == 11
    module.abs = np.square
    assert kernel(-3) == 19


def test_lambdas_on_one_line_are_told_apart():
    functions = [lambda x: x + 1, lambda x: x + 2, (lambda y: lambda x: x + y)(3)]
    assert [looplift.jit(function)(0) for function in functions] == [1, 2, 3]


def test_a_notebook_cell_is_source(monkeypatch):
    cell = "import numpy as np\nk = 2\ndef f(x):\n    return np.sum(x) * k\n"
    monkeypatch.setitem(linecache.cache, "<cell 1>", (0, None, cell.splitlines(True), "<cell 1>"))
    names = {}
    for first, last in ((0, 2), (2, 4)):
        exec(
            compile("\n" * first + "".join(cell.splitlines(True)[first:last]), "<cell 1>", "exec"),
            names,
        )
    assert looplift.jit(names["f"])(X) == 30


def test_missing_and_stale_source_are_refused(tmp_path):
    assert "cannot be found" in refusal(eval("lambda x: x"), 1)
    module = load(tmp_path / "edited.py", "def f(x):\n    return x + 1\n")
    (tmp_path / "edited.py").write_text("def f(x):\n    return x - 1\n")
    assert "has changed since it was loaded" in refusal(module.f, 1)


def test_a_file_may_be_edited_once_its_kernels_are_made(tmp_path):
    text = "import looplift\n@looplift.jit\ndef f(x):\n    return x + {}\n"
    old = load(tmp_path / "kept.py", text.format(1))
    (tmp_path / "kept.py").write_text(text.format(20))
    assert old.f(0) == 1
    assert load(tmp_path / "kept.py", text.format(300)).f(0) == 300


def test_eager_mode_runs_python_on_converted_arguments():
    seen = []

    @looplift.jit
    def observe(rows):
        seen.append(type(rows))
        rows[1][0] = 9

    rows = [np.zeros(1), np.zeros(2)]
    with looplift.eager():
        observe(rows)
    assert seen == [looplift.Ragged] and rows[1][0] == 9
    with pytest.raises(looplift.CompileError):
        observe(rows)


@pytest.mark.parametrize("limit", [-1, 0, 2, 9])
def test_eager_mode_keeps_to_maximum_iterations(limit):
    def halve(x):
        while x > 1:
            looplift.loop_options(maximum_iterations=limit)
            x /= 2
        return x

    @looplift.jit
    def limited(x):
        total = last = 0.0
        for last in x:
            looplift.loop_options(name="outer", maximum_iterations=limit)
            total += halve(last)
        else:
            total = -total
        return total, last

    x = np.array([64.0, 3.0, 5.0])
    with looplift.eager():
        eagerly = limited(x)
    assert eagerly == limited(x)
    with pytest.raises(RuntimeError, match="maximum_iterations"):
        halve(4.0)


def test_the_environment_can_ask_for_eager_mode(tmp_path):
    script = "import looplift\nlooplift.jit(lambda: print({1}))()\n"
    assert run_python(tmp_path / "eager.py", script, LOOPLIFT_EAGER="1") == "{1}\n"


def test_an_importable_kernel_pickles_by_name():
    assert pickle.loads(pickle.dumps(scaled)) is scaled


def test_other_kernels_travel_with_their_source(tmp_path):
    sender = f"""
import os, pickle, looplift, numpy as np
table = np.arange(3.0)
def helper(i):
    return table[i]
@looplift.jit
def look_up(i):
    return helper(i) * 2
open({str(tmp_path / "kernel")!r}, "wb").write(pickle.dumps(look_up))
os.remove(__file__)
"""
    receiver = f"""
import pickle
for _ in range(2):
    kernel = pickle.load(open({str(tmp_path / "kernel")!r}, "rb"))
    print(kernel(2), kernel.translations)
"""
    run_python(tmp_path / "sender.py", sender)
    assert run_python(tmp_path / "receiver.py", receiver) == "4.0 1\n4.0 1\n"
