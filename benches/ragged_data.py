#!/usr/bin/env python3
"""Times kernels on Polars, Awkward and pyarrow columns, and streaming through the command."""

import argparse
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import looplift

KERNELS = Path(__file__).parents[1] / "examples" / "kernels.py"
sys.path.insert(0, str(KERNELS.parent))
from kernels import softmax_rows  # noqa: E402

# A child's peak starts from its parent's size, so a small process has to start the command.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def random_rows(count: int, seed: int = 0) -> looplift.Ragged:
    rng = np.random.default_rng(seed)
    splits = np.concatenate([[0], np.cumsum(1 + rng.poisson(9, count))])
    return looplift.Ragged.from_row_splits(rng.normal(size=splits[-1]), splits)


def best(call: Callable[[], Any], repeats: int) -> float:
    return min(timeit.repeat(call, number=1, repeat=repeats))


def compare(library: str, ours: Callable[[], Any], theirs: dict[str, Callable[[], Any]]) -> None:
    """Every contender gives a column of that library, and all must agree."""
    expected = looplift.Ragged.from_arrow(ours()).values
    times = {}
    for name, call in theirs.items():
        np.testing.assert_allclose(looplift.Ragged.from_arrow(call()).values, expected)
        times[name] = best(call, 2)
    own, others = best(ours, 5), ", ".join(f"{name} {t * 1e3:.1f}" for name, t in times.items())
    print(f"{library}: {min(times.values()) / own:.1f}x   ms: looplift {own * 1e3:.1f}, {others}")


def softmax(count: int) -> None:
    kernel, column = looplift.jit(softmax_rows), pa.array(random_rows(count))
    frame, item, rows = pl.DataFrame({"x": column}), pl.element(), pl.col("x")
    weights = (item - item.max()).exp()
    shifted = (rows - rows.list.max()).list.eval(item.exp())
    flat = (rows - rows.max()).exp()
    exploded = frame.lazy().with_row_index().explode("x").group_by("index", maintain_order=True)
    in_polars = {
        "list.eval": lambda: frame.select(rows.list.eval(weights / weights.sum()))["x"],
        "list arithmetic": lambda: frame.select(shifted).select(rows / rows.list.sum())["x"],
        "group_by": lambda: exploded.agg(flat / flat.sum()).collect()["x"],
    }
    compare("softmax on Polars", lambda: pl.Series(kernel(frame["x"])), in_polars)

    array = ak.from_arrow(column)
    array = ak.enforce_type(array, "var * float64")

    def in_awkward() -> ak.Array:
        weights = np.exp(array - ak.max(array, axis=1, mask_identity=False))
        return weights / ak.sum(weights, axis=1)

    def with_kernel() -> ak.Array:
        return ak.from_arrow(pa.array(kernel(array)))

    peers = {"broadcasting": in_awkward, "ak.softmax": lambda: ak.softmax(array, axis=-1)}
    compare("softmax on Awkward", with_kernel, peers)


def passing(count: int) -> None:
    kernel, rows = looplift.jit(lambda rows: len(rows)), random_rows(count)
    column, splits = pa.array(rows), rows.row_splits
    calls = {
        "pyarrow column": lambda: kernel(column),
        "Polars column": lambda series=pl.Series(column): kernel(series),  # noqa: B008
        "checking the offsets in NumPy": lambda: (splits[:-1] <= splits[1:]).all(),
        "in pyarrow": lambda: column.validate(full=True),
    }
    times = ", ".join(f"{name} {best(call, 50) * 1e6:.0f}" for name, call in calls.items())
    print(f"passing {count} rows   us: {times}")


def streaming(count: int, command: Path) -> None:
    for parts in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            table = pa.table({"scores": pa.array(random_rows(count))})
            with pq.ParquetWriter(f"{folder}/in.parquet", table.schema) as writer:
                for _ in range(parts):
                    writer.write_table(table)
            line = [command, "run", f"{KERNELS}:softmax_rows", f"scores={folder}/in.parquet"]
            line += ["-o", f"{folder}/out.parquet", "--batch-rows", "16384"]
            output = subprocess.check_output([sys.executable, "-S", "-c", MEASURE, *line])
            seconds, megabytes = map(float, output.split())
            print(f"streaming {count * parts} rows: {seconds:.2f} s, peak {megabytes:.1f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["softmax", "passing", "streaming"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--command", type=Path, default=Path("target/release/looplift"))
    options = parser.parse_args()
    if "softmax" in options.parts:
        softmax(options.rows)
    if "passing" in options.parts:
        passing(options.rows)
    if "streaming" in options.parts:
        streaming(options.rows, options.command)


if __name__ == "__main__":
    main()
