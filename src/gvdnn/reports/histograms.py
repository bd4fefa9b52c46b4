"""Drawing the histograms of `statistics.histograms`: simulation as steps, measured events as points, ratios below."""

from collections.abc import Iterable
from typing import Any

import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gvdnn.reports.estimates import draw_bins
from gvdnn.reports.style import GREY, WIDTH
from gvdnn.statistics.estimates import UNKNOWN
from gvdnn.statistics.histograms import Histogram, contents, ratios


def draw_steps(axes: Axes, counts: Histogram, per_width: bool = False, band: bool = False, **style: Any) -> None:
    """Draw a histogram as a line, and with `band` its intervals around it.

    Where the bins differ in width, `per_width` divides each by its width.
    """
    edges, widths = counts.axes[0].edges, _widths(counts, per_width)
    (drawn,) = mplhep.histplot(counts.values() / widths, edges, ax=axes, yerr=False, flow="none", **style)
    if band:
        low, high = np.array([(one.low, one.high if one.value else 0) for one in contents(counts)], float).T / widths
        axes.stairs(high, edges, baseline=low, fill=True, color=drawn.stairs.get_edgecolor(), alpha=0.2, linewidth=0)


def draw_measured(axes: Axes, counts: Histogram, per_width: bool = False, **style: Any) -> None:
    """Draw a histogram as points with their intervals, and its empty bins as upper limits."""
    estimates = [one.times(1 / width) for one, width in zip(contents(counts), _widths(counts, per_width), strict=True)]
    draw_bins(axes, counts.axes[0].edges, estimates, **{"color": "black", "fmt": ".", "zorder": 3} | style)


def draw_ratio(axes: Axes, first: Histogram, second: Histogram, limits: tuple[float, float], **style: Any) -> None:
    """Draw `first / second` between `limits`, on a logarithmic axis if they are a decade apart.

    A ratio beyond the limits is a triangle on the frame. So is a bin in which only `second` is empty.
    """
    edges, (low, high), estimates = first.axes[0].edges, limits, ratios(first, second)
    style = {"color": "black", "fmt": "."} | style
    draw_bins(axes, edges, [one if one.value or one.high else UNKNOWN for one in estimates], **style)
    values = np.array([one.value or (np.inf if one.low else np.nan) for one in estimates])
    for beyond, frame, marker in ((values < low, low, "v"), (values > high, high, "^")):
        centres = first.axes[0].centers[beyond]
        axes.plot(centres, np.full(len(centres), frame), marker, color=style["color"], clip_on=False, in_layout=False)
    axes.axhline(1, color=GREY, linewidth=1)
    if 0 < 10 * low <= high:
        axes.set_yscale("log")
        axes.set_yticks(ticks := [low, 1, high], [f"{tick:g}" for tick in ticks])
        axes.yaxis.minorticks_off()
    axes.set_ylim(low, high)


def draw_threshold(panels: Iterable[Axes], threshold: float, label: str = "threshold") -> None:
    for axes in panels:
        axes.axvline(threshold, color=GREY, linestyle="--", linewidth=1.2, label=label)


def ratio_panels(count: int, columns: int, height: float = 3.6) -> tuple[Figure, list[tuple[Axes, Axes]]]:
    """Return a figure as wide as the page, with `count` pairs of a histogram's panel and its ratio's panel below."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(WIDTH, height * rows))
    grid, pairs = figure.add_gridspec(2 * rows, columns, height_ratios=[5, 2] * rows), []
    for row, column in (divmod(number, columns) for number in range(count)):
        upper = figure.add_subplot(grid[2 * row, column])
        upper.tick_params(which="both", labelbottom=False)
        pairs.append((upper, figure.add_subplot(grid[2 * row + 1, column], sharex=upper)))
    return figure, pairs


def _widths(counts: Histogram, per_width: bool) -> Any:
    return counts.axes[0].widths if per_width else np.ones(counts.axes[0].size)
