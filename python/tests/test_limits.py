"""What is beyond a stated limit is refused soon, in little memory, and with the reason."""

import resource
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import check
from onnx_oracle import load, parse
from test_language_random import define

import looplift

# For a development build. A release build takes a fraction of it.
SECONDS, BYTES = 30, 1 << 30


def refusal(target, *arguments):
    """What `looplift explain` says, in a process that is killed if it exceeds the caps."""

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
        resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))

    command = [sys.executable, "-m", "looplift", "explain", str(target), *arguments]
    done = subprocess.run(command, preexec_fn=cap, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr[:1000]
    assert len(done.stderr) < 50_000, done.stderr[:1000]
    return done.stderr


def kernel(*lines):
    return "import numpy as np\ndef kernel(x):\n    " + "\n".join(lines).replace("\n", "\n    ")


def doubling(leaf):
    """Helpers that each call the next twice."""
    helpers = (f"def f{k}(x): return f{k + 1}(f{k + 1}(x))" for k in range(40))
    return kernel(*helpers, f"def f40(x): return {leaf}", "return f0(x)")


KERNELS = {
    "long file": (lambda: kernel("x += 1\n" * 1_000_000), "larger than"),
    "long sum": (lambda: kernel("return x" + "+x" * 500_000), "nest"),
    "signs": (lambda: kernel("return " + "-" * 1_000_000 + "x"), "nest"),
    "brackets": (lambda: kernel("return " + "[" * 500_000 + "]" * 500_000), "nest"),
    "elifs": (
        lambda: kernel("if x[0]: x += 1", *(f"elif x[{k}] > 0: x[0] = 1" for k in range(5000))),
        "nest",
    ),
    "call depth": (
        lambda: kernel(*(f"def f{k}(x): return f{k + 1}(x)" for k in range(99)), "return f0(x)"),
        "nest",
    ),
    "inlined arrays": (lambda: doubling("np.sort(x).cumsum() / x.std()"), "too large"),
    "unrolled loops": (
        lambda: kernel("t = (1, 'a', None) * 9", "return [0 " + "for _ in t " * 9 + "]"),
        "too large",
    ),
    "variables and branches": (
        lambda: kernel(*(f"v{k} = 1\nif x[{k}]: v{k} = 2" for k in range(30_000))),
        "too large",
    ),
    "doubled tuple": (lambda: kernel("t = (x,)", *["t = t + t"] * 60, "return t"), "too large"),
    "shared tuples": (
        lambda: kernel(*["x = (x, x, x, x, x, x, x, x, x)"] * 11, "return x"),
        "too large",
    ),
    "axes": (lambda: kernel(*["x = x[None]"] * 300, "return x"), "axes"),
    "many blockers": (lambda: kernel(*["print(x)"] * 50_000), "print"),
}


@pytest.mark.parametrize("name", KERNELS)
def test_kernels(name, tmp_path):
    text, reason = KERNELS[name]
    (tmp_path / "k.py").write_text(text())
    assert reason in refusal(f"{tmp_path}/k.py:kernel", "x=f64[:]")


def calling(leaf, levels=25):
    """Functions that each call the next twice."""
    head = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    text = "g (float[n] x) => (y) { y = local.f0 (x) }"
    for k in range(levels):
        text += f"{head} f{k} (a) => (c) {{ b = local.f{k + 1} (a)  c = local.f{k + 1} (b) }}"
    return parse(f"{text} {head} f{levels} (a) => (c) {{ {leaf} }}")


def overlapping_weights(folder):
    (folder / "model.bin").write_bytes(bytes(8 << 20))
    data = '<data element_type="u8" shape="4000000" offset="{0}" size="4000000"/>'
    layer = f'<layer id="{{0}}" type="Const">{data}<output><port id="0"/></output></layer>'
    layers = "".join(map(layer.format, range(5000)))
    return f'<net version="11"><layers>{layers}</layers></net>'.encode()


MODELS = {
    "many nodes": (lambda _: calling("c = Neg (a)"), "nodes"),
    "long names": (lambda _: calling(f"[{'n' * 20_000}] c = Neg (a)", 14), "expands"),
    "long attributes": (
        lambda _: calling(f"c = Constant <value_ints = [{'1, ' * 100_000} 1]> ()", 14),
        "expands",
    ),
    "large operators": (lambda _: calling("c = LogSoftmax (a)", 15), "too large"),
    "many blockers": (lambda _: calling("c = Unheard (a)", 14), "Unheard"),
    "nested elements": (lambda _: b'<net version="11">' + b"<a>" * 1_000_000, "not a readable"),
    "overlapping weights": (overlapping_weights, "expands"),
}


@pytest.mark.parametrize("name", MODELS)
def test_models(name, tmp_path):
    content, reason = MODELS[name]
    content = content(tmp_path)
    path = tmp_path / ("model.xml" if content.startswith(b"<") else "model.onnx")
    path.write_bytes(content)
    assert reason in refusal(path)


@pytest.mark.parametrize("name", ["model.onnx", "k.py:kernel"])
def test_a_huge_file_is_not_read(name, tmp_path):
    with open(tmp_path / name.removesuffix(":kernel"), "wb") as file:
        file.truncate(8 << 30)
    assert "larger than" in refusal(tmp_path / name)


DEEP = {
    "sum": kernel("return x" + " + x" * 240),
    "exits": kernel(*(f"if x[0] > {k + 5}: return {k}" for k in range(190)), "return -1"),
    "decided elifs": kernel("n = len(x) > 9", "if n: x += 1", *["elif n: x += 1"] * 900),
    "calls": kernel(
        "def f0(x): return x",
        *(f"def f{k + 1}(x): return [f{k}(v + 1) for v in (x,)][0]" for k in range(30)),
        "return f30(x)",
    ),
    "chain of scalars": kernel(
        "t = len(x)", *["t = t * 3 % 101 + int(x[t % 4])"] * 400, "return t"
    ),
    "chain of arrays": kernel(*["x = x[::-1] + 1"] * 400, "return x"),
}


@pytest.mark.parametrize("name", DEEP)
def test_what_is_within_the_limits_compiles_on_a_small_stack(name):
    function, usual = define(DEEP[name]), threading.stack_size(512 << 10)
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(check, function, np.ones(4))
        threading.stack_size(usual)
    assert not isinstance(outcome.result(), Exception)


def test_nested_loops_in_a_model_take_polynomial_time():
    body = "y30 = Concat <axis = 0> (x30, x30)"
    for k in reversed(range(30)):
        inner = f"b (i{k}, c{k}, x{k + 1}) => (c{k}, y{k + 1}) {{ {body} }}"
        body = f"y{k} = Loop (n, , x{k}) <body = {inner}>"
    model = load(f"g (float[2] x0, int64 n) => (y0) {{ {body} }}")
    assert model.run({"x0": [1, 2], "n": 1})[0].tolist() == [1, 2, 1, 2]


def test_a_long_kernel_is_compiled_in_pieces():
    step = "t = t * 0.5 + x[k % 7 + {0} % 3]\nx = np.maximum(x[::-1], t)\nk += int(t > {0} % 5)"
    steps = [step.format(number) for number in range(150)]
    long = define(kernel("t, k = 0.0, 0", *steps, "return t, k, x, x[k]"))
    assert "the part from" in looplift.jit(long).dump(np.ones(9))
    for size in (200, 9, 8):
        check(long, np.arange(size) % 6.0)
