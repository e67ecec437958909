"""Draw the corpus totals as bars."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


def draw(path: Path, tools: Sequence[str], panels: Mapping[str, Sequence[float]]) -> None:
    """One panel for each title, with a value for each tool. The first tool is highlighted."""
    colours = ["#0969da"] + ["#afb8c1"] * (len(tools) - 1)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}):
        figure = Figure(figsize=(8, 2), layout="constrained")
        row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (title, values) in zip(row, panels.items(), strict=True):
            labels = [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values]
            axes.bar_label(axes.barh(tools, values, color=colours), labels, padding=3)
            axes.set_title(title, loc="left", fontsize=9, fontweight="bold")
            axes.set(xticks=[], xlim=(0, 1.25 * max(values)), frame_on=False)
            axes.tick_params(length=0)
        row[0].invert_yaxis()
        figure.savefig(path, metadata={"Date": None, "Creator": None})
