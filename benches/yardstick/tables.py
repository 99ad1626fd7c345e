"""The yardstick's measurements as Markdown."""

from collections.abc import Callable, Iterable, Iterator
from statistics import geometric_mean

from suites import FOLDERS, RUNS
from timing import against, ratio

# Seconds, by workload and then by contender. One who failed or answered wrongly is absent.
Times = dict[str, dict[str, float]]


def table(heads: list[str], rows: Iterable[list[str]]) -> str:
    rule = ["---"] + ["---:"] * (len(heads) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, rule, *rows))


def factor(value: float) -> str:
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}×"


def duration(seconds: float) -> str:
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"))
    rounded = float(f"{seconds:.3g}")
    scale, unit = next((pair for pair in units if rounded >= pair[0]), (1e-9, "ns"))
    return f"{rounded / scale:.4g} {unit}"


def lead(times: dict[str, float]) -> str:
    value = ratio(times)
    return factor(value) if value else "failed"


def overall(times: Times, figure: Callable[[list[float]], float] = geometric_mean) -> str:
    """One figure for all the ratios, which says so if it leaves failures out."""
    ratios = [value for value in map(ratio, times.values()) if value]
    if not ratios:
        return "failed"
    part = f" ({len(ratios)} of {len(times)})" if len(ratios) < len(times) else ""
    return factor(figure(ratios)) + part


def contest(times: dict[str, float]) -> list[str]:
    """looplift's time, and the fastest peer's with its name."""
    peer = min((name for name in times if name != "looplift"), key=times.__getitem__, default=None)
    return [
        duration(times["looplift"]) if "looplift" in times else "failed",
        f"{duration(times[peer])} ({peer})" if peer else "failed",
    ]


def comparison(columns: dict[str, Times]) -> str:
    """A row of ratios for each workload, after the times behind the first of them."""
    heading, leading = next(iter(columns.items()))
    rows = [
        [f"`{name}`", *contest(times), *(lead(column[name]) for column in columns.values())]
        for name, times in leading.items()
    ]
    for label, figure in (("Geometric mean", geometric_mean), ("Worst", min)):
        figures = (f"**{overall(column, figure)}**" for column in columns.values())
        rows.append([f"**{label}**", "", "", *figures])
    return table(["Workload", f"looplift ({heading.lower()})", "Fastest peer", *columns], rows)


def kernel_columns(runs: dict[str, dict[str, Times]]) -> Iterator[tuple[str, Times]]:
    for run, times in runs.items():
        yield RUNS[run][0], times["steady"]
        if run == "large":
            strict = {name: against("numba", row) for name, row in times["steady"].items()}
            yield "Large, strict Numba", strict
        if run == "small":
            yield "First call", times["first"]


def report(results: dict) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in results["versions"].items())
    parts = [
        f"Measured by `python benches/yardstick/run.py` on {results['cpu']}, with {versions}.",
        "A ratio is the fastest peer's time over looplift's: above 1, looplift is ahead. "
        "Runs use one thread unless the heading says otherwise.",
    ]
    for folder, runs in results["kernels"].items():
        parts += [f"### {FOLDERS[folder]}", comparison(dict(kernel_columns(runs)))]
    if models := results.get("models"):
        columns = {"Run": models["steady"], "Load and first run": models["first"]}
        parts += ["### ONNX loops", comparison(columns)]
    return "\n\n".join(parts)
