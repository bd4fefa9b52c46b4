"""The candidates on the sky: all of it, and the surroundings of the densest spot."""

from typing import Any

import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord, angular_separation, position_angle
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Ellipse

from gvdnn.catalogue.flags import is_flagged
from gvdnn.catalogue.spot import WIDEST, Spot
from gvdnn.events.detector import Site
from gvdnn.events.table import Array
from gvdnn.reports.page import Plot
from gvdnn.reports.style import GREY, RED, WIDTH, legend_above

RADII = (1.0, 30.0)  # degrees, the ends of the colour scale
ELLIPSES = 10  # of the candidates in the spot that point best


def sky_map(events: pd.DataFrame, site: Site, spot: Spot | None) -> Plot:
    """Draw candidates that all have a place on the sky."""
    events = events.sort_values("radius_90", ascending=False)  # the best are on top
    figure = Figure(figsize=(WIDTH, 4.3 if spot else 5.2))
    grid = figure.add_gridspec(1, 2, width_ratios=[2.15, 1]) if spot else figure.add_gridspec()
    whole = figure.add_subplot(grid[0], projection="mollweide")
    _draw_sky(whole, site)
    dots = _draw_events(whole, *_projected(events["ra"], events["dec"]), events, size=min(18, 2 + 4000 / len(events)))
    caption = (
        f"The {len(events):,} candidates that have a sky position, in equatorial coordinates (ICRS) with right "
        "ascension growing to the left. The colour is the radius that holds the true direction nine times in ten."
    )
    if spot:
        ring = SkyCoord(spot.ra, spot.dec, unit="deg").directional_offset_by(np.linspace(0, 6.3, 60), _rad(spot.radius))
        _draw_line(whole, ring.ra.deg, ring.dec.deg, color=RED, linewidth=1.2, zorder=4, label="densest spot")
        _draw_spot(figure.add_subplot(grid[1]), events, spot)
        caption += (
            f" The right panel shows the circle of {spot.radius:g} degrees that holds the most candidates, with the "
            f"90% ellipses of up to {ELLIPSES} that point best."
        )
    ticks = [1, 3, 10, 30]
    colours = figure.colorbar(dots, ax=whole, location="bottom", shrink=0.5, aspect=30, extend="both", ticks=ticks)
    colours.set_ticklabels([str(tick) for tick in ticks])
    colours.set_label("90% radius, degrees")
    legend_above(figure)
    return Plot("sky", caption, figure)


def _rad(degrees: float) -> float:
    return float(np.radians(degrees))


def _projected(ra: Any, dec: Any) -> tuple[Array, Array]:
    return np.radians(180 - np.asarray(ra)), np.radians(np.asarray(dec))


def _draw_line(axes: Axes, ra: Array, dec: Array, **style: Any) -> None:
    x, y = _projected(ra, dec)
    axes.plot(np.where(np.abs(np.diff(x, prepend=x[0])) > np.pi, np.nan, x), y, **style)  # it breaks at the map's edge


def _draw_sky(axes: Axes, site: Site) -> None:
    pole = np.copysign(90, site.latitude)
    x, ends = np.linspace(-np.pi, np.pi, 50), np.radians(np.linspace(pole - site.latitude, pole, 30))
    outline = [*((at, ends[0]) for at in x), *((np.pi, y) for y in ends), *((-np.pi, y) for y in ends[::-1])]
    axes.fill(*np.transpose(outline), color="#e3e6ea", linewidth=0, label="never below the horizon")
    plane = SkyCoord(l=np.linspace(0, 360, 361), b=np.zeros(361), unit="deg", frame="galactic").icrs
    _draw_line(axes, plane.ra.deg, plane.dec.deg, color=GREY, linewidth=0.8, linestyle="--", label="Galactic plane")
    meridians, parallels = np.arange(60, 360, 60), np.arange(-60, 90, 30)
    axes.set_xticks(np.radians(180 - meridians), labels=[])
    for ra in meridians.tolist():  # in the half of the sky where few candidates are
        axes.text(_rad(180 - ra), _rad(pole / 2), f"{ra}°", ha="center", size="small", color=GREY)
    axes.set_yticks(np.radians(parallels), [f"{dec:+d}°" if dec else "0°" for dec in parallels])
    axes.grid(color="#d0d4d9", linewidth=0.6)
    axes.tick_params(length=0)
    axes.set(xlabel="right ascension, degrees", ylabel="declination, degrees")


def _draw_events(axes: Axes, x: Array, y: Array, events: pd.DataFrame, size: float) -> Any:
    radii, flagged = events["radius_90"].to_numpy(), is_flagged(events)
    if flagged.any():
        axes.scatter(x[flagged], y[flagged], 2 * size, "black", marker="x", linewidths=0.6, zorder=3, label="flagged")
    sizes = np.where(radii > RADII[1], size / 3, size)  # these hardly point at all
    return axes.scatter(
        x, y, sizes, radii, norm=LogNorm(*RADII), cmap="viridis", linewidths=0, zorder=2, rasterized=True
    )


def _draw_spot(axes: Axes, events: pd.DataFrame, spot: Spot) -> None:
    """Distances and bearings from the centre are true in this projection."""
    places = _rad(spot.ra), _rad(spot.dec), np.radians(events["ra"].to_numpy()), np.radians(events["dec"].to_numpy())
    distance, bearing = np.degrees(angular_separation(*places)), position_angle(*places).rad
    east, north, reach = distance * np.sin(bearing), distance * np.cos(bearing), WIDEST * spot.radius
    _draw_events(axes, east, north, events, size=18)
    outward = np.degrees(position_angle(*places[2:], *places[:2]).rad - bearing)  # how north turns on the way there
    for place in np.flatnonzero(distance <= spot.radius)[-ELLIPSES:]:
        event = events.iloc[place]
        size, angle = 2 * event[["ellipse_major", "ellipse_minor"]], 90 - event["position_angle"] + outward[place]
        axes.add_patch(Ellipse((east[place], north[place]), *size, angle=angle, fill=False, color=GREY, linewidth=0.5))
    axes.add_patch(Circle((0, 0), spot.radius, fill=False, color=RED, linewidth=1.2, zorder=4))
    axes.set(xlim=(reach, -reach), ylim=(-reach, reach), aspect=1, xlabel="east, degrees", ylabel="north, degrees")
    axes.set_title(f"around RA {spot.ra:.1f}°, dec {spot.dec:+.1f}°")
