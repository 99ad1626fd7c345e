#!/usr/bin/env python3
"""Fills `corpus/` with the kernels and models that the Python tests use."""

import hashlib
import inspect
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import looplift

HERE = Path(__file__).parent
TESTS = HERE.parent / "python" / "tests"
IMPORTS = "import bisect, collections, heapq, itertools, math, looplift, numpy as np\n"
LARGEST_SEED = 1 << 15


def save(target: str, seed: bytes) -> None:
    folder = HERE / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    if len(seed) <= LARGEST_SEED:
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def save_model(model: Path | bytes, weights: bytes | None = None, **_: object) -> None:
    """Stands in for `looplift.load`, and ends the test."""
    if isinstance(model, Path):
        weights = model.with_suffix(".bin").read_bytes() if model.suffix == ".xml" else None
        model = model.read_bytes()
    if model.startswith(b"<"):
        save("openvino", model + b"\0" + (weights or b""))
    else:
        save("onnx", model)
    pytest.skip()


def letter(argument: object) -> str:
    """The nearest type that `targets/python.rs` passes."""
    if isinstance(argument, np.ndarray) and argument.ndim:
        dtype = {"float64": 0, "float32": 2, "uint8": 3}.get(argument.dtype.name, 1)
        return "abcdefghijkl"[3 * dtype + min(argument.ndim, 3) - 1]
    return {looplift.Ragged: "r", float: "x", bool: "y", type(None): "z"}.get(type(argument), "n")


def save_kernel(function: Callable[..., Any], *arguments: object, **_: object) -> None:
    """Stands in for `check`, and ends the test."""
    used = inspect.getclosurevars(function)
    helpers = filter(inspect.isfunction, (used.globals | used.nonlocals).values())
    text = "".join(textwrap.dedent(inspect.getsource(each)) for each in (*helpers, function))
    text = text.replace(f"def {function.__name__}(", "def kernel(")
    save("python", f"#{''.join(map(letter, arguments))}\n{IMPORTS}{text}".encode())
    pytest.skip()


class Recorder:
    def pytest_collection(self) -> None:
        sys.modules["conftest"].check = sys.modules["conftest"].refusal = save_kernel
        looplift.load = save_model


def main() -> None:
    for model in (*TESTS.glob("models/**/*.onnx"), *TESTS.glob("models/**/*.xml")):
        try:
            save_model(model)
        except pytest.skip.Exception:
            continue
    patterns = ("test_language_[!r]*.py", "test_programs_*.py", "test_models_*.py")
    files = [str(path) for pattern in patterns for path in TESTS.glob(pattern)]
    pytest.main(["--quiet", "--tb=no", "-rN", "-p", "no:cacheprovider", *files], [Recorder()])


if __name__ == "__main__":
    main()
