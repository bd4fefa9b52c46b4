"""An event display shows height against time, string by string, and the event in space."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from gvdnn.events.light import track_residuals
from gvdnn.events.table import Array, Columns
from gvdnn.reports.style import GREY, RED, WIDTH

NOISE = "#c4c4c4"
MARGIN = 30.0  # m above and below the signal hits


def event_display(hits: Columns, track: Array, ringed_hits: Array) -> Figure:
    """Draw one event. The column `kept` marks its signal hits, and the hits at the places `ringed_hits` get a ring."""
    signal = hits.take(hits.kept) if hits.kept.any() else hits
    depths = signal.z.min() - MARGIN, signal.z.max() + MARGIN
    figure = Figure(figsize=(WIDTH, 3.9))
    grid = figure.add_gridspec(1, 3, width_ratios=[1, 1.2, 1.2])
    whole, close = figure.add_subplot(grid[0]), figure.add_subplot(grid[1])
    for axes in (whole, close):
        axes.scatter(hits.t[~hits.kept], hits.z[~hits.kept], _area(hits.q[~hits.kept]), NOISE, linewidths=0)
        axes.set(xlabel="time, ns", ylabel="z, m")
    for place, string in enumerate(np.unique(signal.string)):
        own, colour = signal.take(signal.string == string), colormaps["tab10"](place % 10)
        whole.scatter(own.t, own.z, _area(own.q) / 2, color=colour, linewidths=0)
        close.scatter(own.t, own.z, _area(own.q), color=colour, linewidths=0, zorder=3)
        z = np.linspace(*depths, 60)
        close.plot(_expected_times(track, own.x.mean(), own.y.mean(), z), z, color=colour, linewidth=0.8)
    decisive = hits.take(ringed_hits)
    for axes, ringed in ((whole, decisive.take(~decisive.kept)), (close, decisive)):
        axes.scatter(ringed.t, ringed.z, _area(ringed.q) + 70, "none", edgecolors="black", linewidths=0.7)
    whole.set_title("all hits; noise is grey")
    whole.locator_params(axis="x", nbins=4)
    close.set(xlim=(signal.t.min() - 100, signal.t.max() + 100), ylim=depths, title="by string, with the fitted track")
    _in_space(figure.add_subplot(grid[2], projection="3d"), hits, signal, track, depths)
    return figure


def _area(charge: Array) -> Array:
    return np.asarray(8 + 14 * np.sqrt(np.minimum(charge, 100)))


def _expected_times(track: Array, x: float, y: float, z: Array) -> Array:
    t, xs, ys, z = (np.full(len(z), value, np.float32) for value in (0, x, y, z))
    return -track_residuals(np.array([0, len(z)]), t, xs, ys, z, np.array([0, 1]), track[None])[0]


def _in_space(axes: Any, hits: Columns, signal: Columns, track: Array, depths: tuple[float, float]) -> None:
    for first in np.unique(hits.string, return_index=True)[1]:
        axes.plot([hits.x[first]] * 2, [hits.y[first]] * 2, depths, color=NOISE, linewidth=0.8)
    dots = axes.scatter(signal.x, signal.y, signal.z, s=_area(signal.q), c=signal.t, cmap="viridis", depthshade=False)
    axes.figure.colorbar(dots, label="time, ns", shrink=0.6, pad=0.02, aspect=25)
    if np.isfinite(track).all():
        along = (np.column_stack([signal.x, signal.y, signal.z]) - track[3:6]) @ track[:3]
        length = np.ptp(along) + MARGIN
        start = track[3:6] + (along.min() - MARGIN / 2) * track[:3]
        axes.quiver(*start, *track[:3], length=length, arrow_length_ratio=12 / length, color=RED, linewidth=1.5)
    half = max(np.abs(hits.x).max(), np.abs(hits.y).max()) + 5
    axes.set(xlim=(-half, half), ylim=(-half, half), zlim=depths, xlabel="x, m", ylabel="y, m", title="signal hits")
    axes.set_box_aspect((1, 1, min(np.ptp(depths) / (2 * half), 2.5)))
    axes.view_init(elev=14, azim=np.degrees(np.nan_to_num(np.arctan2(track[1], track[0]))) - 70)
    axes.locator_params(nbins=3)
    axes.tick_params(labelsize="x-small", colors=GREY, pad=-2)
    for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
        axis.labelpad = -6
        axis.pane.set_visible(False)
    axes.grid(False)
