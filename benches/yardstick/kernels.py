#!/usr/bin/env python3
"""Times looplift on plain NumPy kernels beside hand-tuned Numba, JAX and vectorised NumPy."""

import argparse
import importlib.util
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType

from timing import against, agrees, best_times, flat, limit_threads, print_row, seconds, summary

HERE = Path(__file__).parent


def load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def contenders(workload: ModuleType, args: tuple, threads: int) -> dict[str, Callable]:
    import jax
    import numba

    import looplift

    parts = flat(args)
    calls = {"looplift": partial(looplift.jit(workload.kernel), *args)}
    modes = {"numba": {}, "numba-fastmath": {"fastmath": True}}
    if threads > 1 and "prange" in workload.by_hand.__code__.co_names:
        modes["numba-prange"] = {"fastmath": True, "parallel": True}
    for name, mode in modes.items():
        calls[name] = partial(numba.njit(workload.by_hand, error_model="numpy", **mode), *parts)
    if hasattr(workload, "with_numpy"):
        calls["numpy"] = partial(workload.with_numpy, *parts)
    if hasattr(workload, "with_jax"):
        compiled, resident = jax.jit(workload.with_jax), jax.device_put(parts)
        calls["jax"] = lambda: jax.block_until_ready(compiled(*resident))
    return calls


def measure(path: Path, options: argparse.Namespace) -> tuple[dict, dict]:
    """Steady and first-call times of the contenders whose answers are right."""
    import numpy as np

    workload, rng = load(path), np.random.default_rng(options.seed)
    args = workload.inputs(rng, workload.SIZES[options.size])
    calls = contenders(workload, args, options.threads)
    first, right = {}, {}
    for name in options.skip:
        calls.pop(name, None)
    for name, call in list(calls.items()):
        try:
            first[name] = seconds(call)
        except Exception as error:
            print(f"{path.stem}: {name} failed: {error}")
            del calls[name]
    # CPython is too slow for the large size, where strict Numba stands in for it.
    want = workload.kernel(*args) if options.size == "small" else calls["numba"]()
    for name, call in calls.items():
        if agrees(call(), want):
            right[name] = call
        else:
            print(f"{path.stem}: {name} is wrong")
    return best_times(right), {name: first[name] for name in right if name != "numpy"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads to run (default: all)")
    parser.add_argument("--folder", type=Path, default=HERE / "workloads")
    parser.add_argument("--size", choices=("small", "large"), default="large")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--skip", nargs="*", default=[], help="contenders to leave out")
    parser.add_argument("--save", type=Path, help="write every time to this JSON file")
    options = parser.parse_args()
    limit_threads(options.threads)
    import jax

    jax.config.update("jax_enable_x64", True)
    steady, first = {}, {}
    for path in sorted(options.folder.glob("*.py")):
        if not options.names or path.stem in options.names:
            times, first_times = measure(path, options)
            print_row(path.stem, times)
            if options.size == "small":
                print_row("  first call", first_times)
            steady[path.stem], first[path.stem] = times, first_times
    strict = [against("numba", times) for times in steady.values()]
    figures = {"best_peer": summary(steady.values()), "strict_numba": summary(strict)}
    if options.size == "small":
        figures["first_call"] = summary(first.values())
    print(json.dumps(figures))
    if options.save:
        options.save.write_text(json.dumps({"steady": steady, "first": first}))


if __name__ == "__main__":
    main()
