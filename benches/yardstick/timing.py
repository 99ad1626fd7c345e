"""Fair timing: the same cores for everyone, turns taken in rotation, answers checked first."""

import os
import time
from collections.abc import Callable, Collection
from statistics import geometric_mean
from typing import Any

ROUNDS = 7
SECONDS_PER_SAMPLE = 0.02


def limit_threads(count: int) -> None:
    """Must run before NumPy or any contender is imported."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-count:])
    for name in ("LOOPLIFT_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[name] = str(count)
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # these would handicap the peers
        os.environ.pop(name, None)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def seconds(call: Callable[[], Any], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def best_times(calls: dict[str, Callable[[], Any]]) -> dict[str, float]:
    best = {name: seconds(call) for name, call in calls.items()}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            if best[name] < 1.0:
                repeats = max(1, int(SECONDS_PER_SAMPLE / best[name]))
                best[name] = min(best[name], seconds(call, repeats))
    return best


def flat(value: Any) -> list:
    """Tuples become their items; a ragged array becomes its values and row splits."""
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in flat(item)]
    return [value.values, value.row_splits] if hasattr(value, "row_splits") else [value]


def agrees(got: Any, want: Any) -> bool:
    import numpy as np

    def close(a: np.ndarray, b: np.ndarray) -> bool:
        if b.dtype.kind != "f":
            return np.array_equal(a, b)
        tolerance = 1e-3 if b.dtype == np.float32 else 1e-7
        return a.shape == b.shape and np.allclose(a, b, tolerance, tolerance / 10)

    got, want = flat(got), flat(want)
    pairs = zip(map(np.asarray, got), map(np.asarray, want))
    return len(got) == len(want) and all(close(a, b) for a, b in pairs)


def ratio(times: dict[str, float]) -> float | None:
    """The fastest peer's time over looplift's: above 1, looplift is ahead."""
    peers = [time for name, time in times.items() if name != "looplift"]
    return min(peers) / times["looplift"] if peers and "looplift" in times else None


def against(peer: str, times: dict[str, float]) -> dict[str, float]:
    """The times of looplift and of one peer."""
    return {name: time for name, time in times.items() if name in ("looplift", peer)}


def print_row(label: str, times: dict[str, float]) -> None:
    cells = "  ".join(f"{name} {time * 1e3:.4g}" for name, time in times.items())
    lead = f"{ratio(times):.2f}x" if ratio(times) else "-"
    print(f"{label:26}{lead:>9}   ms: {cells}", flush=True)


def summary(rows: Collection[dict[str, float]]) -> dict:
    ratios = [ratio(times) for times in rows if ratio(times)]
    figures = {"geomean": geometric_mean(ratios), "worst": min(ratios)} if ratios else {}
    return {"right": len(ratios), "of": len(rows)} | {k: round(v, 3) for k, v in figures.items()}
