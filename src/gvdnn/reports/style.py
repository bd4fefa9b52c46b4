"""How the reports' figures look."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
    "#666666",
)
WIDTH = 10.0  # inches, which fill the page

STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={[BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY]})",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "grid.color": "#ececec",
    "xtick.direction": "in",
    "ytick.direction": "in",
    "xtick.top": True,
    "ytick.right": True,
    "font.size": 10,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "patch.linewidth": 1.4,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.hashsalt": "gvdnn",  # equal figures give equal files
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save within this block, or decorate a function with `@styled()`. The user's own style is left alone."""
    with matplotlib.rc_context(STYLE):
        yield


def panels(rows: int = 1, columns: int = 1, height: float = 3.6, **options: Any) -> tuple[Figure, list[Any]]:
    """Return a figure as wide as the page, `height` inches a row, and its axes row by row. It is not pyplot's."""
    figure = Figure(figsize=(WIDTH, height * rows))
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def panel_grid(count: int, columns: int = 3, height: float = 2.4, **options: Any) -> tuple[Figure, list[Any]]:
    """Return a figure with `count` panels in rows of up to `columns`. `label_grid` finishes it."""
    columns = min(count, columns)
    figure, axes = panels(-(-count // columns), columns, height, **options)
    for place in range(count, len(axes)):
        axes[place].remove()
        axes[place - columns].tick_params(labelbottom=True)  # it is now the lowest of its column
    return figure, axes[:count]


def label_grid(figure: Figure, x: str = "", y: str = "") -> None:
    """Give a figure the axis labels and the legend that all its panels share."""
    if x:
        figure.supxlabel(x, size="medium")
    if y:
        figure.supylabel(y, size="medium")
    legend_above(figure)


def legend_above(figure: Figure, columns: int = 7, **options: Any) -> None:
    """Give the figure one legend for all its panels, above them, where it hides nothing."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= {label: handle for handle, label in zip(handles, labels, strict=True) if label not in entries}
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="outside upper left", ncols=columns, **options)


def say_if_empty(axes: Axes) -> None:
    """Write "too few events" across a panel that has no line to show."""
    if not any(np.isfinite(np.asarray(line.get_ydata(), float)).any() for line in axes.lines):
        axes.text(0.5, 0.5, "too few events", color=GREY, ha="center", transform=axes.transAxes)


def literal(text: str) -> str:
    """Escape a user's text: matplotlib reads `$` as mathematics, and hides legend entries that start with `_`."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")
