"""The chart of the comparison. Its colours are mid-tones on no background, to suit light and dark pages."""

from __future__ import annotations

from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.harness.sections import microseconds

INK, FLOW, PEER = "#79818b", "#2f81f7", "#8b949e99"
STYLE = {"font.size": 10, "text.color": INK, "ytick.labelcolor": INK, "svg.hashsalt": "flow"}
COLUMNS = 2


def _draw_panel(axes: Axes, title: str, figures: dict[str, float], slots: int) -> None:
    names = sorted(figures, key=figures.get)
    values = [figures[name] for name in names]
    bars = axes.barh(names, values, height=0.7, color=[FLOW if name == "Flow" else PEER for name in names])
    labels = axes.bar_label(bars, list(map(microseconds, values)), padding=4)
    axes.set(xlim=(0, values[-1] * 1.3), ylim=(slots - 0.5, -0.5), xticks=[], frame_on=False)
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold", color=INK)
    axes.tick_params(length=0)
    for label in (labels[names.index("Flow")], axes.get_yticklabels()[names.index("Flow")]):
        label.set(color=FLOW, fontweight="bold")


def draw(panels: dict[str, dict[str, float]], file: Path) -> None:
    """`panels` has the microseconds of each engine, by kind of work."""
    rows = -(-len(panels) // COLUMNS)
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(9, 1.8 * rows + 0.4), layout="constrained")
        figure.suptitle(
            "Time for a step or item; shorter is better. Each panel has its own scale.", fontsize=11
        )
        for place, (title, figures) in enumerate(panels.items(), 1):
            _draw_panel(
                figure.add_subplot(rows, COLUMNS, place), title, figures, max(map(len, panels.values()))
            )
        file.parent.mkdir(exist_ok=True)
        figure.savefig(file, transparent=True, metadata={"Date": None, "Creator": None})
