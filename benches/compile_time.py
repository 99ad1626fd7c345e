#!/usr/bin/env python3
"""Times the first call of kernels and models of each shape, at a usual size and at ten times it."""

import argparse
import linecache
import time
from collections.abc import Callable, Iterable

import numpy as np
import onnx

import looplift

# Each takes a size, and gives a call that compiles something new.
Shape = Callable[[int], Callable[[], object]]
SHAPES: dict[str, tuple[int, Shape]] = {}


def kernel(usual: int) -> Callable[[Callable[[int], Iterable[str]]], None]:
    """Registers a writer of the body of `kernel(x, m, n)`, which returns `t`."""

    def register(write: Callable[[int], Iterable[str]]) -> None:
        def shape(size: int) -> Callable[[], object]:
            body = "\n".join(["t = 0.0", *write(size), "return t"]).replace("\n", "\n    ")
            text = f"import numpy as np\ndef kernel(x, m, n):\n    {body}\n"
            linecache.cache["kernel.py"] = len(text), None, text.splitlines(True), "kernel.py"
            exec(compile(text, "kernel.py", "exec"), module := {})
            return lambda: looplift.jit(module["kernel"])(np.ones(2000), np.eye(20), 1)

        SHAPES[write.__name__] = usual, shape

    return register


def model(usual: int) -> Callable[[Callable[[int], str]], None]:
    """Registers a writer of the nodes that make `x{k + 1}` from `x{k}`."""

    def register(write: Callable[[int], str]) -> None:
        def shape(size: int) -> Callable[[], object]:
            ports = f"(float[b, 32] x0, float[32, 32] w, int64 n, bool c) => (x{size})"
            nodes = "\n".join(map(write, range(size)))
            text = f'<ir_version: 10, opset_import: ["": 21]> g {ports} {{ {nodes} }}'
            file, w = onnx.parser.parse_model(text).SerializeToString(), np.eye(32, dtype="f4")
            return lambda: looplift.load(file).run({"x0": w[:20], "w": w, "n": 2, "c": True})

        SHAPES[write.__name__] = usual, shape

    return register


@kernel(100)
def scalar_statements(size: int) -> Iterable[str]:
    yield "for i in range(len(x)):"
    yield from (f"    t = t * 0.5 + x[i] * {k}" for k in range(size))


@kernel(100)
def checked_reads(size: int) -> Iterable[str]:
    return (f"t += x[n + {k}]" for k in range(size))


@kernel(100)
def item_writes(size: int) -> Iterable[str]:
    yield "for i in range(n):"
    yield from (f"    x[i + {k}] += x[{k} * n]" for k in range(size))


@kernel(50)
def array_statements(size: int) -> Iterable[str]:
    yield from (f"x = np.maximum(x * 0.5, {k}) + x" for k in range(size))
    yield "t = x"


@kernel(30)
def reductions(size: int) -> Iterable[str]:
    return (f"t += (x * {k}).sum()" for k in range(size))


@kernel(30)
def slice_updates(size: int) -> Iterable[str]:
    return (f"x[{k + 1}:] += x[:-{k + 1}] * 0.1" for k in range(size))


@kernel(20)
def loops(size: int) -> Iterable[str]:
    return (f"for i in range(len(x)):\n    x[i] = x[i] * 0.5 + {k}" for k in range(size))


@kernel(20)
def lists(size: int) -> Iterable[str]:
    return (f"p{k} = [v for v in x if v > {k}]\nt += sum(p{k})" for k in range(size))


@kernel(30)
def carried_variables(size: int) -> Iterable[str]:
    yield from (f"v{k} = 0.0" for k in range(size + 1))
    yield "for i in range(len(x)):"
    yield from (f"    v{k} = v{k + 1} * 0.5 + x[i]" for k in range(size))
    yield "t = v0"


@kernel(10)
def carried_arrays(size: int) -> Iterable[str]:
    yield from (f"a{k} = m[0] * {k}" for k in range(size + 1))
    yield "for row in m:"
    yield from (f"    a{k} = a{k + 1} * 0.5 + row" for k in range(size))
    yield "t = a0"


@kernel(30)
def branches(size: int) -> Iterable[str]:
    yield "for i in range(len(x)):"
    yield from (f"    if x[i] > {k}:\n        t += x[i - {k}]" for k in range(size))


@kernel(10)
def early_exits(size: int) -> Iterable[str]:
    yield "for i in range(len(x)):"
    yield from (f"    if x[i] > {k} + t:\n        break\n    t += 1" for k in range(size))


@kernel(30)
def inlined_calls(size: int) -> Iterable[str]:
    yield "def step(a, k):\n    if a > k:\n        return a * 0.5\n    return a + x[k]"
    yield from (f"t = step(t, {k})" for k in range(size))


@kernel(5)
def call_depth(size: int) -> Iterable[str]:
    yield "def f0(a):\n    return a + 1"
    yield from (f"def f{k + 1}(a):\n    return f{k}(a * 0.5) + a[{k}]" for k in range(size))
    yield f"t = f{size}(x)"


@kernel(3)
def loop_depth(size: int) -> Iterable[str]:
    yield "def f0(a):\n    return a + 1"
    loop = "    for i in range(n):\n        a = f{}(a) + x[i]\n    return a"
    yield from (f"def f{k + 1}(a):\n{loop.format(k)}" for k in range(size))
    yield f"t = f{size}(t)"


@model(100)
def elementwise_nodes(k: int) -> str:
    return f"a{k} = Relu (x{k})  x{k + 1} = Add (a{k}, x0)"


@model(20)
def dense_layers(k: int) -> str:
    return f"a{k} = MatMul (x{k}, w)  b{k} = Softmax (a{k})  x{k + 1} = Add (b{k}, x{k})"


@model(5)
def loop_nodes(k: int) -> str:
    body = f"b (i{k}, c{k}, h{k}) => (c{k}, g{k}) {{ p{k} = MatMul (h{k}, w)  g{k} = Tanh (p{k}) }}"
    return f"x{k + 1} = Loop (n, c, x{k}) <body = {body}>"


def seconds(shape: Shape, size: int, repeats: int) -> float:
    """The least processor time that a first call takes."""
    times = []
    for _ in range(repeats):
        call, start = shape(size), time.thread_time()
        call()
        times.append(time.thread_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(SHAPES)}")
    parser.add_argument("--times", type=int, default=10, help="how much larger the second size is")
    options = parser.parse_args()
    print(f"| shape | usual size | ms | ms at {options.times} times | ratio |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name in options.names or SHAPES:
        usual, shape = SHAPES[name]
        small, large = seconds(shape, usual, 3), seconds(shape, usual * options.times, 1)
        row = name.replace("_", " "), usual, f"{small * 1e3:.1f}", f"{large * 1e3:.0f}"
        print("|", *(f"{cell} |" for cell in (*row, f"{large / small:.0f}")), flush=True)


if __name__ == "__main__":
    main()
