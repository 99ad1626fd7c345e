"""Runs the examples in the README and docs/, and checks the outputs that they show.

A page's blocks run in order, in a new folder that holds a copy of examples/:

- `python` blocks add up to one script, named after the page. It starts by importing `looplift` and
  `np`, unless the page does that itself. A `text` block right after one is what it prints.
- `console` blocks are commands that start with `$ `, each followed by its output.
- `rust` blocks are the crate's documentation tests.
- `sh` blocks install, build or measure, and are not run here.

In an output, `...` stands for any text.
"""

import ast
import doctest
import inspect
import linecache
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import looplift
import looplift.onnx_backend

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$(?:\n\n```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def assert_shown(shown, printed):
    matches = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
    assert matches, f"the page shows\n{shown}but the example prints\n{printed}"


def extend_script(script, code, namespace):
    """Adds `code` to the file, where kernels find their source, and runs the new statements."""
    before = script.read_text(encoding="utf-8")
    script.write_text(before + code, encoding="utf-8")
    linecache.checkcache(str(script))
    for statement in ast.parse("\n" * before.count("\n") + code).body:
        exec(compile(ast.Module([statement], []), str(script), "exec"), namespace)


def run_command(command):
    alias = f'looplift() {{ {shlex.quote(sys.executable)} -m looplift "$@"; }}'
    line = ["bash", "-c", f"{alias}\nexec 2>&1\n{command}"]
    return subprocess.run(line, stdout=subprocess.PIPE, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES)
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOOPLIFT_THREADS", "2")  # `explain` speaks of threads.
    shutil.copytree(ROOT / "examples", "examples")
    text, script = read(page), tmp_path / f"{Path(page).stem}.py"
    script.touch()
    namespace = {"__name__": "__main__"}
    if "\nimport looplift\n" not in text:
        extend_script(script, "import looplift\nimport numpy as np\n", namespace)
    for language, code, shown in BLOCK.findall(text):
        if language == "python":
            extend_script(script, code, namespace)
            assert_shown(shown, capsys.readouterr().out)
        elif language == "console":
            assert code.startswith("$ ")
            for command, output in COMMAND.findall(code):
                done = run_command(command)
                assert_shown(output, done.stdout)
                assert bool(done.returncode) == output.startswith("error"), command
        elif language == "rust":
            assert f'#[doc = include_str!("../{page}")]' in read("src/lib.rs")
        elif language == "sh":
            assert not re.search("^looplift ", code, re.MULTILINE), "make it a `console` block"


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    assert page == "README.md" or f"({page})" in read("README.md"), "the README must list it"
    prose = re.sub("`.*?`", "", BLOCK.sub("", read(page)))
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        if anchor:
            headings = re.findall("^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings
            ]


def test_public_names_have_docstrings():
    """Rust's `missing_docs` lint does the same for the crates."""
    named = {name: getattr(looplift, name) for name in looplift.__all__ if name[0] != "_"}
    for name, member in vars(looplift.onnx_backend).items():
        if getattr(member, "__module__", None) == "looplift.onnx_backend":
            named[f"onnx_backend.{name}"] = member
    for owner, cls in [pair for pair in named.items() if inspect.isclass(pair[1])]:
        named |= {f"{owner}.{name}": getattr(cls, name) for name in vars(cls) if name[0] != "_"}
    assert "Ragged.row_splits" in named
    assert [name for name, member in named.items() if not member.__doc__] == []
