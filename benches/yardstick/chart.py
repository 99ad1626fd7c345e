"""The README's bar chart."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from tables import Times, factor, overall
from timing import ratio

# The background is transparent, so these are mid-tones that show on both white and near-black.
INK, AHEAD, BEHIND = "#757d87", "#2f81f7", "#d9730d"
STYLE = {
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": INK,
    "xtick.color": INK,
    "ytick.color": INK,
    "svg.hashsalt": "looplift",  # the same measurements give the same file
}


def draw(groups: dict[str, Times], cpu: str, path: Path) -> None:
    """One panel for each group of workloads, on one scale, with the best first."""
    rows = [len(times) + 0.4 for times in groups.values()]
    with matplotlib.rc_context(STYLE):
        figure = Figure((8, 0.7 + 0.22 * sum(rows) + 0.35 * len(rows)), layout="constrained")
        panels = figure.subplots(len(rows), sharex=True, squeeze=False, height_ratios=rows)[:, 0]
        for panel, (title, times) in zip(panels, groups.items()):
            ranked = sorted((ratio(row) or 0, name) for name, row in times.items())
            leads, names = zip(*ranked)
            colours = [AHEAD if lead >= 1 else BEHIND for lead in leads]
            panel.barh(names, leads, 0.68, color=colours)
            for place, lead in enumerate(leads):
                # A loss is labelled beyond the line at 1, which would otherwise cross the text.
                label, end = factor(lead) if lead else "failed", (max(lead, 1), place)
                panel.annotate(label, end, (4, 0), textcoords="offset points", va="center")
            panel.axvline(1, color=INK, linewidth=1.2)
            heading = f"{title}: geometric mean {overall(times)}"
            panel.set_title(heading, loc="left", fontsize=10, fontweight="bold")
            panel.set_ylim(-0.7, len(names) - 0.3)
            panel.margins(x=0.1)
            panel.spines[:].set_visible(False)
            panel.tick_params(length=0)
        axis = panels[-1]
        axis.set_xlim(0, None)
        right = axis.get_xlim()[1]
        axis.set_xticks([1, *(tick for tick in axis.get_xticks() if 1 < tick <= right)])
        axis.xaxis.set_major_formatter("{x:g}×")
        axis.set_xlabel(
            "Fastest hand-tuned peer's time over looplift's (beyond 1×, looplift is faster)\n"
            f"Large inputs, one thread, {cpu}"
        )
        figure.savefig(path, transparent=True, metadata={"Date": None})
