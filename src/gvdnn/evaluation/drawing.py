"""What the report's figures and tables share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gvdnn.reports.style import BLUE, GREEN, GREY, ORANGE, RED
from gvdnn.statistics.estimates import Estimate, Proportion
from gvdnn.statistics.tails import Profile

COLOURS = {"eas": BLUE, "nu_atm": GREEN, "nu_cosm": ORANGE, "exp": "black", "known": RED, "noise": GREY}
LABELS = {"eas": "EAS", "nu_atm": "nu_atm", "nu_cosm": "nu_cosm", "exp": "data", "known": "known", "noise": "noise"}
STAGE_LABELS = {
    "eas_suppression": "EAS suppression",
    "noise_filter": "noise filter",
    "nu_selection": "neutrino selection",
}
WIDEST = 0.3  # a bin whose interval is wider would only hide the others, and is not drawn


def as_sample(name: str) -> dict[str, Any]:
    return {"color": COLOURS[name], "label": LABELS[name]}


def counts(share: Proportion) -> str:
    return f"{share.passed:,} of {share.total:,}"


def percent(share: Proportion | Estimate) -> str:
    """With more digits if it is small, and as a limit if nothing passed."""
    small = share.high is not None and share.high < 0.01
    return f"{Estimate(share.value or None, share.low, share.high):{'.4%' if small else '.2%'}}"


def ends(shares: Sequence[Proportion | Estimate]) -> Any:
    """(3, shares): value, low and high. What is missing is NaN, which matplotlib leaves out."""
    table = np.array([[share.value, share.low, share.high] for share in shares], float).reshape(-1, 3)
    return np.where(np.isnan(table[:, :1]), np.nan, table).T


def draw_band(axes: Any, x: Any, shares: Sequence[Proportion | Estimate], **style: Any) -> None:
    value, low, high = ends(shares)
    (line,) = axes.plot(x, value, **style)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def draw_points(axes: Any, x: Any, shares: Sequence[Proportion | Estimate], **style: Any) -> None:
    value, low, high = ends(shares)
    axes.errorbar(x, value, np.abs([value - low, high - value]), **{"fmt": "o", "elinewidth": 1} | style)


def draw_profile(axes: Any, profile: Profile, log: bool = False, widest: float = WIDEST, **style: Any) -> None:
    """Each bin at its centre. With `log`, the bins' axis is logarithmic."""
    left, right = profile.edges[:-1], profile.edges[1:]
    centres = np.sqrt(left * right) if log else (left + right) / 2
    if shown := [place for place, share in enumerate(profile.shares) if share.high - share.low < widest]:
        shares = [profile.shares[place] for place in shown]
        draw_points(axes, centres[shown], shares, **{"fmt": "o-", "linewidth": 0.8} | style)
        axes.set_xscale("log" if log else "linear")
        axes.minorticks_off()


def add_legend(axes: Any, **options: Any) -> None:
    """Or a word of why the panel is empty."""
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="small", **options)
    else:
        axes.text(0.5, 0.5, "too few events", color=GREY, ha="center", transform=axes.transAxes)
