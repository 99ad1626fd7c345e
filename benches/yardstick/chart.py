"""The README's bar chart."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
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


def draw_group(panel: Axes, title: str, times: Times) -> None:
    """A bar for each workload, with the best first."""
    leads, names = zip(*sorted((ratio(row) or 0, name) for name, row in times.items()))
    panel.barh(names, leads, 0.68, color=[AHEAD if lead >= 1 else BEHIND for lead in leads])
    for place, lead in enumerate(leads):
        # A loss is labelled beyond the line at 1, which would otherwise cross the text.
        label, end = factor(lead) if lead else "failed", (max(lead, 1), place)
        panel.annotate(label, end, (4, 0), textcoords="offset points", va="center")
    panel.axvline(1, color=INK, linewidth=1.2)
    panel.set_title(f"{title}: {overall(times)}", loc="left", fontsize=10, fontweight="bold")
    panel.set_ylim(-0.7, len(names) - 0.3)
    panel.margins(x=0.15)
    panel.spines[:].set_visible(False)
    panel.tick_params(length=0, labelbottom=False)


def draw(groups: dict[str, Times], cpu: str, path: Path) -> None:
    """One panel for each group of workloads, on one scale. The last has a column to itself."""
    *stacked, last = groups
    mosaic = [[title, last] for title in stacked] or [[last]]
    rows = max(sum(len(groups[title]) + 2 for title in stacked), len(groups[last]) + 2)
    with matplotlib.rc_context(STYLE):
        figure = Figure((10, 0.7 + 0.2 * rows), layout="constrained")
        for title, panel in figure.subplot_mosaic(mosaic, sharex=True).items():
            draw_group(panel, title, groups[title])
        figure.supxlabel(
            "Fastest hand-tuned peer's time over looplift's, with geometric means\n"
            f"Beyond the line, looplift is faster. Large inputs, one thread, {cpu}",
            fontsize=10,
        )
        figure.savefig(path, transparent=True, metadata={"Date": None})
