"""Kernels that are interrupted, shared, forked, or asked for the impossible."""

import gc
import itertools
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import assert_same, check, kernels

import looplift

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


# Each of these ends at once for 0, and never for 1.


def scalars(n):
    x = 1.0
    while n > 0:
        x = np.sin(x) + 1.0
    return x


def counted(n):
    total = 0
    for i in range(n << 62):
        total ^= i * i % 1001
    return total


def arrays(n):
    x = np.ones((60, 60))
    while n > 0:
        x = np.tanh(np.sort(x @ x, axis=0))
    return x[0, 0]


def wide_operands(n):
    a, x = np.eye(12), np.ones((12, 10_000))
    while n > 0:
        x = a @ np.linalg.solve(a, x)
    return x[0, 0]


def long_rows(n):
    x, total = np.ones((8, 50_000)), 0.0
    while n > 0:
        total += np.sin(x + total).sum(axis=1).max()
    return total


def late_rows(n):
    ends = []
    for start in range(300_000):
        x = 1.0
        while n * start > 200_000:
            x = 1.0 / (1.0 + x)
        ends.append(x)
    return np.array(ends).sum()


def last_item(n):
    ends = np.zeros(300_000)
    for at in range(len(ends)):
        while n * at == len(ends) - 1:
            ends[at] += 1
    return ends.sum()


def threads_inside(n):
    x = np.ones(200_000)
    while n > 0:
        x = np.cos(x)
    return x[0]


def idle(n):
    if n > 0:
        while True:
            pass
    return 5


def nothing_found(n):
    return sum(i for i in itertools.count() if i < 0) if n else 0


def never_made(n):
    return np.zeros(n << 50).sum()


def seconds_to_stop(kernel):
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            start = time.perf_counter()
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            kernel(1)
        return time.perf_counter() - start - 0.02
    finally:
        signal.signal(signal.SIGALRM, before)


@posix
@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize(
    "endless",
    [
        scalars,
        counted,
        arrays,
        wide_operands,
        long_rows,
        late_rows,
        last_item,
        threads_inside,
        idle,
        nothing_found,
        never_made,
    ],
)
def test_ctrl_c_stops_an_endless_loop_within_100_ms(endless, threads):
    kernel = looplift.Kernel(endless, _threads=threads)
    before = kernel(0)
    # A busy machine may hold up any one attempt.
    assert any(seconds_to_stop(kernel) < 0.1 for _ in range(10))
    assert kernel(0) == before


@posix
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "operation",
    [
        lambda a: np.sin(a.ravel()[:, None] * a[0]).sum(),
        lambda a: np.sin(a.ravel()[:, None] * a[0]).max(axis=1),
        lambda a: a @ a,
        lambda a: np.linalg.solve(a, a),
        lambda a: np.linalg.qr(a)[0],
        lambda a: np.linalg.eigh(a)[1],
        lambda a: np.linalg.svd(a)[0],
    ],
)
def test_ctrl_c_stops_one_long_operation(operation, threads):
    kernel = looplift.Kernel(operation, _threads=threads)
    a = np.random.default_rng(0).random((2500, 2500))
    before = kernel(a[:150, :150].copy())
    kernel(a[:151, :151].copy())
    assert any(seconds_to_stop(lambda _: kernel(a)) < 0.1 for _ in range(10))
    assert np.array_equal(kernel(a[:150, :150].copy()), before)


def test_a_long_call_lets_other_threads_run():
    def spin(n):
        x = 1.0
        while n > 0:
            x, n = 1.0 / (1.0 + x), n - 1
        return x

    kernel, ticks = looplift.jit(spin), []
    kernel(1)
    worker = threading.Thread(target=kernel, args=(40_000_000,))
    worker.start()
    while worker.is_alive():
        ticks.append(time.sleep(0.001))
    assert len(ticks) > 5


def halves(rows):
    return looplift.ragged([np.sqrt(row[: len(row) // 2]) for row in rows])


def many_rows(count, dtype=float):
    lengths = np.arange(count) % 9
    return looplift.Ragged.from_row_lengths(np.arange(lengths.sum(), dtype=dtype), lengths)


def test_many_threads_compile_and_call_one_kernel_at_once():
    kernel, start = looplift.Kernel(halves, _threads=3), threading.Barrier(12)
    cases = [many_rows(count, dtype) for count in (2, 40, 20_000) for dtype in "fd"]
    cases = [(rows, halves(rows)) for rows in cases]

    def work(worker):
        start.wait()
        for call in range(30):
            rows, want = cases[(worker + call) % len(cases)]
            assert_same(kernel(rows), want)

    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(12) as pool:
            list(pool.map(work, range(12)))
    finally:
        sys.setswitchinterval(before)


@linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_uses_threads_after_its_parent_and_beside_it():
    kernel, rows, stop = looplift.Kernel(halves, _threads=3), many_rows(200_000), threading.Event()
    want = kernel(rows)

    def keep_calling():
        while not stop.is_set():
            kernel(rows)

    def child():
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)
        assert_same(kernel(rows), want)
        assert_same(looplift.Kernel(halves, _threads=2)(rows), want)
        assert len(os.listdir("/proc/self/task")) > 1
        return 0

    busy = threading.Thread(target=keep_calling)
    busy.start()
    try:
        for _ in range(3):
            if (pid := os.fork()) == 0:
                status = 1
                try:
                    status = child()
                finally:
                    os._exit(status)
            assert os.waitpid(pid, 0)[1] == 0
    finally:
        stop.set()
        busy.join()


MAKERS = [
    lambda n: np.zeros(n),
    lambda n: np.ones((3, n, 2), np.complex128),
    lambda n: np.full((n, 4), 1, np.uint8),
    lambda n: np.eye(n),
    lambda n: np.linspace(0, 1, n),
    lambda n: np.repeat(np.ones(4), n),
    lambda n: np.tile(np.ones(4), n),
    lambda n: np.pad(np.ones(4), n),
    lambda n: np.bincount(np.arange(3), minlength=n),
    lambda n: np.broadcast_to(1.0, (n, 4)) + 1,
    lambda n: np.concatenate([np.broadcast_to(1.0, n), np.broadcast_to(2.0, n)]),
    lambda n: np.sort(np.broadcast_to(1.0, n)),
    lambda n: np.zeros((n, 0)) @ np.zeros((0, n)),
    lambda n: np.stack([np.zeros(n) for _ in range(300)]),
    lambda n: looplift.ragged([np.zeros(n + i) for i in range(3)]),
    lambda n: looplift.ragged([np.ones(2), np.ones(1)]).to_padded(0, n),
]


@pytest.mark.parametrize("make", MAKERS, ids=range(len(MAKERS)))
def test_impossible_and_negative_sizes_are_errors(make):
    for kernel in kernels(make).values():
        # Beyond any address space; wrapping to 0 as bytes, or as items; and negative.
        for n in (2**50, 2**56, 2**61, 2**62, 2**63 - 3, -3, -(2**63)):
            with pytest.raises((MemoryError, ValueError)):
                kernel(n)
    check(make, 3)


def test_sizes_that_wrap_together_are_errors():
    def cube(a, b, c):
        return np.ones((a, b, c), np.int16)

    def square(x):
        return x[:, None] * x

    for shape in [
        (2**32, 2**32, 1),
        (2**21, 2**21, 2**22),
        (2**31, 2, 2**31),
        (2**33, 1, 2**31 + 1),
    ]:
        for kernel in kernels(cube).values():
            with pytest.raises((MemoryError, ValueError)):
                kernel(*shape)
    with pytest.raises((MemoryError, ValueError)):
        looplift.jit(square)(np.broadcast_to(1.0, 2**32))


def test_room_for_a_whole_result_is_asked_for_at_once_and_not_touched():
    def wide_rows(x, row):
        rows = []
        for item in x:
            if item < 0:
                raise IndexError
            rows.append(row * item)
        return np.stack(rows)

    kernel, bad = looplift.jit(wide_rows), -np.ones(1000)
    with pytest.raises(IndexError):
        kernel(bad, np.broadcast_to(1.0, 2**16))
    with pytest.raises(MemoryError):
        kernel(bad, np.broadcast_to(1.0, 2**44))


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def growth(count, call):
    for k in range(200):
        call(k)
    before = resident_bytes()
    for k in range(count):
        call(k)
    return resident_bytes() - before


@linux
def test_memory_is_flat_over_ten_thousand_compiles():
    def compile_one(k):
        assert looplift.jit(lambda: k)() == k

    assert growth(10_000, compile_one) < 1 << 20


@linux
def test_memory_is_flat_over_ten_thousand_failing_calls():
    @looplift.jit
    def pick(x, i):
        sums = np.cumsum(x)
        return sums, sums[i]

    def fail(k):
        for error, x in [(IndexError, np.ones(1000, ">f8")), (looplift.CompileError, range(k))]:
            try:
                pick(x, 1000 + k)
            except error:
                continue
            raise AssertionError

    assert growth(10_000, fail) < 1 << 19


@linux
@pytest.mark.parametrize("threads", [1, 3])
def test_large_scratch_buffers_are_given_back(threads):
    def spreads(count):
        return np.array([np.diff(np.cumsum(np.full(count, k))).max() for k in range(4)])

    kernel = looplift.Kernel(spreads, _threads=threads)
    kernel(1000)
    before = resident_bytes()
    assert kernel(5_000_000).tolist() == [0, 1, 2, 3]
    assert resident_bytes() - before < 20 << 20


def test_large_results_that_reuse_memory_are_right():
    def runs(x, scale):
        return looplift.ragged(
            [x[start : start + 1000] * scale for start in range(0, len(x), 1000)]
        )

    kernel, x = looplift.Kernel(runs, _threads=2), np.arange(5_000_000.0)
    kept = kernel(x, 1.0)
    for scale, length in enumerate([None, None, -500_000, None, 2_000_000]):
        assert np.array_equal(kernel(x[:length], float(scale)).values, x[:length] * scale)
    assert np.array_equal(kept.values, x)
