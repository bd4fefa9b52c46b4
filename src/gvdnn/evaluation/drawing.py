"""What the figures and tables of the report's sections share."""

from typing import Any

from matplotlib.axes import Axes

from gvdnn.reports.estimates import draw_bins
from gvdnn.statistics.estimates import UNKNOWN
from gvdnn.statistics.tails import Profile

WIDEST = 0.3  # a bin whose interval is wider would only hide the others, and is not drawn


def draw_profile(axes: Axes, profile: Profile, widest: float = WIDEST, **style: Any) -> None:
    shown = [share if share.total and share.high - share.low < widest else UNKNOWN for share in profile.shares]
    if axes.get_yscale() == "log":
        shown = [share.limit_if_zero() for share in shown]
    if any(share != UNKNOWN for share in shown):
        draw_bins(axes, profile.edges, shown, **style)
