#!/usr/bin/env python3
"""Runs the yardstick, prints its tables in Markdown, and draws its chart.

Progress goes to standard error and the tables to standard output. Each run replaces the saved
measurements. A run of a subset leaves the chart alone.
"""

import argparse
import json
import platform
import re
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from chart import draw
from suites import FOLDERS, HERE, RUNS, parse_choice, workloads
from tables import report

import looplift

PEERS = {
    "numpy": "NumPy",
    "numba": "Numba",
    "jax": "JAX",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
}


def machine() -> dict:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {"looplift": looplift.__version__, "Python": platform.python_version()}
    versions |= {name: version(package) for package, name in PEERS.items()}
    return {"cpu": cpu[1] if cpu else platform.machine(), "versions": versions}


def timed(script: str, *arguments: object) -> dict:
    """A script's times, from a process of its own: thread counts are fixed on import."""
    words = [str(argument) for argument in arguments]
    print(script, *words, file=sys.stderr, flush=True)
    with tempfile.NamedTemporaryFile("r") as saved:
        command = [sys.executable, HERE / script, *words, "--save", saved.name]
        if status := subprocess.run(command, stdout=sys.stderr).returncode:
            sys.exit(f"{script} ended with status {status}")
        return json.load(saved)


def measure(options: argparse.Namespace) -> None:
    """Saves after every step, so that an interrupted run keeps what it has measured."""
    results = machine() | {"kernels": {}}
    for folder in FOLDERS:
        names = [path.stem for path in workloads(folder, options.names)]
        for run, (_, size, threads) in RUNS.items():
            if names and folder in options.folders and run in options.runs:
                settings = "--folder", HERE / folder, "--size", size, "--threads", threads
                times = timed("kernels.py", *names, *settings)
                results["kernels"].setdefault(folder, {})[run] = times
                options.file.write_text(json.dumps(results, indent=1))
    if "models" in options.folders and not options.names:
        results["models"] = timed("models.py")
        options.file.write_text(json.dumps(results, indent=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", nargs="+", choices=list(RUNS), default=list(RUNS))
    parser.add_argument("--redraw", action="store_true", help="use the saved measurements")
    parser.add_argument("--file", type=Path, default=HERE / "measured.json", help="where they are")
    parser.add_argument("--chart", type=Path, default=HERE.parents[1] / "docs/speed.svg")
    options = parse_choice(parser, [*FOLDERS, "models"])
    if not options.redraw:
        measure(options)
    elif not options.file.exists():
        parser.error(f"{options.file} does not exist: run without --redraw first")
    results = json.loads(options.file.read_text())
    print(report(results))
    large = {name: runs["large"] for name, runs in results["kernels"].items() if "large" in runs}
    whole = len(large) == len(FOLDERS) and not options.names
    if large and (whole or options.redraw):
        groups = {FOLDERS[folder]: times["steady"] for folder, times in large.items()}
        draw(groups, results["cpu"], options.chart)
        print(f"drew {options.chart}", file=sys.stderr)


if __name__ == "__main__":
    main()
