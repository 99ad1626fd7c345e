#!/usr/bin/env python3
"""Measures each workload's peak memory at the large size, and fails if any is over its limit.

The peak is the inputs plus the most that resident memory grows during a call. The limit is 1.2
times the inputs, the outputs and what the kernel keeps alive, plus 4 MB. A workload that keeps a
large array alive gives its bytes in `kept_alive`.
"""

import argparse
import ctypes
import gc
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from kernels import load
from suites import FOLDERS, parse_choice, workloads
from tables import factor, table
from timing import flat, limit_threads

MB = 1e6


def resident(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def size(value: object) -> int:
    """The bytes of a value's arrays. Row splits that several share count once."""
    arrays = [leaf for leaf in flat(value) if hasattr(leaf, "ctypes")]
    return sum({array.ctypes.data: array.nbytes for array in arrays}.values())


def measure(path: Path) -> tuple[int, int]:
    """The bytes that a workload needs, and the most that it held."""
    import numpy as np

    import looplift

    workload, rng = load(path), np.random.default_rng(0)
    kernel = looplift.jit(workload.kernel)
    # A small call pages the compiler in, and leaves no large buffer for the next to reuse.
    kernel(*workload.inputs(rng, workload.SIZES["small"]))
    args = workload.inputs(rng, workload.SIZES["large"])
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # the call could otherwise hide in freed, resident pages
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = resident("VmRSS")
    result = kernel(*args)
    growth = resident("VmHWM") - before
    kept = workload.kept_alive(*args) if hasattr(workload, "kept_alive") else 0
    return size((args, result)) + kept, size(args) + growth


def row(path: Path) -> list[str]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        try:
            needed, peak = pool.submit(measure, path).result()
        except Exception as error:
            print(f"{path.stem} failed: {error}", file=sys.stderr)
            return [f"`{path.stem}`", "", "", "", "failed"]
    within = "yes" if peak <= 1.2 * needed + 4 * MB else "no"
    return [
        f"`{path.stem}`",
        f"{needed / MB:.1f}",
        f"{peak / MB:.1f}",
        factor(peak / needed),
        within,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    options = parse_choice(parser, list(FOLDERS))
    limit_threads(options.threads)
    verdicts = set()
    for folder in options.folders:
        if rows := [row(path) for path in workloads(folder, options.names)]:
            heads = ["Workload", "Needed (MB)", "Peak (MB)", "Ratio", "Within the limit"]
            print(f"### {FOLDERS[folder]}\n\n{table(heads, rows)}\n", flush=True)
            verdicts |= {cells[-1] for cells in rows}
    sys.exit(verdicts != {"yes"})


if __name__ == "__main__":
    main()
