"""What the figures of --plot share: colours, labels, panels and rows of intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cvboot.arrays import Floats, Ints
from cvboot.report.formatting import NO_BREAK, escape_controls
from cvboot.report.layout import wrapped

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
BLUE, ORANGE = COLOURS[:2]
GREY = "#555555"
PANEL_HEIGHT = 3.4
NAME_WIDTH = 30
_MOST_POINTS = 4000
_MOST_LINES = 4


def panels(heights: Sequence[float]) -> tuple[Figure, list[Axes]]:
    """One below the other, each with its own margins, and so many inches high."""
    figure = Figure((6.5, 0.6 + sum(heights)), layout="constrained")
    parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)
    return figure, [part.add_subplot() for part in parts[:, 0]]


def fill(text: str, width: int) -> str:
    """matplotlib's own wrapping would read text between dollar signs as mathematics."""
    lines = wrapped(escape_controls(text), width)
    more = " ..." if len(lines) > _MOST_LINES else ""
    return "\n".join(lines[:_MOST_LINES]).replace(NO_BREAK, " ") + more


def name_axes(ax: Axes, x: str, y: str, title: str = "") -> None:
    ax.set(xlabel=escape_controls(x), ylabel=escape_controls(y))
    ax.set_title(fill(title, 76))


def add_legend(ax: Axes) -> None:
    longest = max(map(len, ax.get_legend_handles_labels()[1]))
    columns = max(1, 88 // (longest + 6))
    ax.legend(loc="upper left", bbox_to_anchor=(0, -0.17), ncols=columns, borderaxespad=0)


def legend_label(text: str) -> str:
    """matplotlib leaves out of the legend whatever starts with an underscore."""
    return " " * text.startswith("_") + fill(text, 76)


def log_axis(axis: Any) -> None:
    """Plain labels: the usual ones are math text, which is switched off for users' names."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def thinned(count: int) -> Ints:
    return np.unique(np.linspace(0, count - 1, min(count, _MOST_POINTS)).astype(np.intp))


def dot_style(count: int) -> dict[str, Any]:
    return {"s": 36 if count < 50 else 12, "alpha": 1 if count < 50 else 0.5, "linewidths": 0}


def rows_height(count: int) -> float:
    return 1.1 + 0.32 * count


def draw_intervals(
    ax: Axes, names: Sequence[str], values: Floats, texts: Sequence[str], colours: Sequence[str]
) -> None:
    """A row for each estimate, lower and upper end in `values`, with its text at the right."""
    places = np.arange(len(names))
    values = np.where(np.isfinite(values), values, np.nan)
    ax.hlines(places, values[:, 1], values[:, 2], colors=colours, linewidth=2)
    ax.scatter(values[:, 0], places, c=colours, zorder=3)
    ax.set_yticks(places, [fill(name, NAME_WIDTH) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=5)
    ax.grid(axis="y", color="#EEEEEE")
    ax.set_axisbelow(True)
    right = ax.secondary_yaxis("right")
    right.set_yticks(places, [fill(text, 76) for text in texts], color=GREY, size=9)
    for each, side in ((ax, "left"), (right, "right")):
        each.spines[side].set_visible(False)
        each.tick_params(axis="y", length=0)
