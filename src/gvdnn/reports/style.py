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
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "grid.color": "#ececec",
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


def legend_above(figure: Figure, columns: int = 7, **options: Any) -> None:
    """Give the figure one legend for all its panels, above them, where it hides nothing."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= {label: handle for handle, label in zip(handles, labels, strict=True) if label not in entries}
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="outside upper left", ncols=columns, **options)


def say_if_empty(axes: Axes) -> None:
    if not any(np.isfinite(np.asarray(line.get_ydata(), float)).any() for line in axes.lines):
        axes.text(0.5, 0.5, "too few events", color=GREY, ha="center", transform=axes.transAxes)


def literal(text: str) -> str:
    """Escape a user's text: matplotlib reads `$` as mathematics, and hides legend entries that start with `_`."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")
