"""Kernels must not touch a byte outside a buffer, whichever end of it meets an unreadable page.

Each job runs in a process that has `guard_pages.c` as its allocator, so that the kernel's own
buffers are guarded as well as its arguments. `LOOPLIFT_TEST_ROUNDS=30` searches further.
"""

import ctypes
import os
import platform
import runpy
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
from conftest import assert_same
from guard_pages import guarded
from test_language_random import trial

import looplift

HERE = Path(__file__).parent
YARDSTICK = HERE.parents[1] / "benches" / "yardstick"
ROUNDS = int(os.environ.get("LOOPLIFT_TEST_ROUNDS", "1"))


def guard(at_end):
    ctypes.CDLL(None).guard(at_end)


def placed(argument, name, at_end):
    if isinstance(argument, looplift.Ragged):
        splits = guarded(argument.row_splits, f"splits of {name}", at_end)
        return looplift.Ragged.from_row_splits(placed(argument.values, name, at_end), splits)
    return guarded(argument, name, at_end) if isinstance(argument, np.ndarray) else argument


def at_both_ends(function, all_arguments, tolerance):
    for at_end in (False, True):
        guard(at_end)
        kernel = looplift.Kernel(function, _threads=2)
        for arguments in all_arguments:
            given = [placed(argument, at, at_end) for at, argument in enumerate(arguments)]
            assert_same(kernel(*given), function(*arguments), tolerance, tolerance)


def generated():
    for seed in range(1000, 1000 + 60 * ROUNDS):
        guard(seed % 3 > 0)
        trial(seed)


def yardstick():
    sys.path.append(str(YARDSTICK))
    sys.modules.update(dict.fromkeys(("jax", "jax.numpy", "numba"), MagicMock()))
    workloads = [runpy.run_path(path) for path in sorted(YARDSTICK.glob("*/*.py"))]
    assert len(workloads) >= 20
    for workload in workloads:
        size, rng = workload["SIZES"]["small"], np.random.default_rng(0)
        all_arguments = [workload["inputs"](rng, size + more) for more in range(2 * ROUNDS)]
        at_both_ends(workload["kernel"], all_arguments, 1e-3)


def routines():
    def kernel(a, b, x):
        square = a @ a.T + np.eye(len(a), dtype=a.dtype)
        products = a @ b, a @ x, x @ b, b.T @ a.T, np.linalg.solve(square, a)
        spectra = np.linalg.eigh(square)[0], np.linalg.svd(b)[1], np.fft.fft(x), np.fft.rfft(b)
        factors = np.linalg.cholesky(square), abs(np.linalg.qr(b)[1])
        return products, spectra, factors, np.sort(a), np.median(x), np.exp(b), np.sin(x)

    rng = np.random.default_rng(0)
    for dtype in (np.float32, np.float64):
        extents = rng.integers(1, 70, (30 * ROUNDS, 3))
        shapes = [((n, k), (k, m), k) for n, k, m in extents]
        at_both_ends(kernel, [[rng.random(s, dtype) for s in each] for each in shapes], 1e-3)


def backwards_twice(x, last, count):
    flipped, total = x[::-1], 0
    for i in range(count):
        total += flipped[last - i]
    return total


def shifted(x, last, count):
    return x[1:] - x[:-1], x.max(), x.sum(), x[:count] * last


def every_length():
    for function in (backwards_twice, shifted):
        for dtype in (np.int8, np.int64, np.float32):
            items = np.arange(70).astype(dtype) % 2
            at_both_ends(function, [(items[:n], n - 1, n) for n in range(70, 0, -1)], 0)


def past_a_result():
    """Reads on from a buffer that a kernel made."""
    guard(True)
    result = looplift.jit(shifted)(np.ones(1000), 1, 1000)[0]
    ctypes.string_at(result.ctypes.data, result.nbytes + 1024)


def before_an_argument():
    ctypes.string_at(guarded(np.ones(10), "x", False).ctypes.data - 1, 1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("the allocator is built on glibc's")
    library = tmp_path_factory.mktemp("guard") / "guard_pages.so"
    flags = ["-O1", "-fno-builtin", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "-o", library, HERE / "guard_pages.c"], check=True)
    environment = os.environ | {"LD_PRELOAD": str(library), "LOOPLIFT_CROSS_CHECK": ""}
    command = [sys.executable, "-X", "faulthandler", __file__]
    return lambda job: subprocess.run([*command, job.__name__], env=environment).returncode


@pytest.mark.parametrize("job", [generated, yardstick, routines, every_length])
def test_kernels_stay_inside_their_buffers(run, job):
    assert run(job) == 0


@pytest.mark.parametrize("job", [past_a_result, before_an_argument])
def test_the_guards_work(run, job):
    assert run(job) == -signal.SIGSEGV


if __name__ == "__main__":
    globals()[sys.argv[1]]()
