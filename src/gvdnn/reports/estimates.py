"""Estimates in tables and figures: as percentages, as points with error bars, and as bands."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.special import expit

from gvdnn.events.table import Array
from gvdnn.statistics.estimates import Estimate

THRESHOLD_COLUMNS = ("threshold, logit", "threshold, probability")


def percent(fraction: Estimate) -> str:
    """Write a fraction with more digits if it is small, and as an upper limit if it is 0."""
    small = fraction.high is not None and fraction.high < 0.01
    return f"{fraction.limit_if_zero():{'.4%' if small else '.2%'}}"


def as_number(events: Estimate | float) -> str:
    """Write an expected number of events with at least two digits, and without an exponent."""
    size = (events.value or events.high) if isinstance(events, Estimate) else events
    return f"{events:,.{max(1 - math.floor(math.log10(size or 1)), 0)}f}"


def threshold_cells(logit: float) -> tuple[str, str]:
    """Write a threshold for the `THRESHOLD_COLUMNS` of a table. The paper gives its thresholds as probabilities."""
    digits = math.ceil(logit / math.log(10)) + 2 if 2 < logit < 30 else 3  # so that two digits follow the nines
    return f"{logit:.2f}", f"{expit(logit):.{digits}g}"


def as_array(estimates: Sequence[Estimate]) -> Array:
    """Return (3, estimates): value, low and high. All three are NaN for a limit, so that matplotlib leaves it out."""
    table = np.array([[one.value, one.low, one.high] for one in estimates], float).reshape(-1, 3)
    return np.where(np.isnan(table[:, :1]), np.nan, table).T


def draw_band(axes: Axes, x: ArrayLike, estimates: Sequence[Estimate], **style: Any) -> None:
    """Draw values as a line, with their intervals as a band around it."""
    value, low, high = as_array(estimates)
    (line,) = axes.plot(x, value, **style)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def draw_points(axes: Axes, x: ArrayLike, estimates: Sequence[Estimate], **style: Any) -> None:
    """Draw values with error bars, and upper limits as open triangles that point down."""
    value, low, high = as_array(estimates)
    defaults: dict[str, Any] = {"fmt": "o", "elinewidth": 1}
    line = axes.errorbar(x, value, np.abs([value - low, high - value]), **defaults | style).lines[0]
    if limits := [place for place, one in enumerate(estimates) if one.value is None and one.high is not None]:
        highs = np.array([estimates[place].high for place in limits])
        widths = np.asarray(style["xerr"])[:, limits] if "xerr" in style else None
        marks: dict[str, Any] = {"fmt": "v", "fillstyle": "none", "markeredgewidth": 0.6, "elinewidth": 0.6}
        axes.errorbar(np.asarray(x)[limits], highs, xerr=widths, color=line.get_color(), **marks)


def draw_bins(axes: Axes, edges: Array, estimates: Sequence[Estimate], **style: Any) -> None:
    """Draw one point for each bin, with a bar as wide as the bin. Set a logarithmic x axis before calling this."""
    left, right = np.asarray(edges[:-1]), np.asarray(edges[1:])
    centres = (left + right) / 2
    if axes.get_xscale() == "log":
        centres = np.where(left > 0, np.sqrt(left * right), centres)
    draw_points(axes, centres, estimates, xerr=[centres - left, right - centres], **style)
