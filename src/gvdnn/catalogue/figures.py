"""The figures of the zenith, the live time and the effective area, or a text that says why one is missing."""

import numpy as np
import pandas as pd
from matplotlib import rc_context

from gvdnn.catalogue.catalogue import Catalogue
from gvdnn.catalogue.columns import as_utc
from gvdnn.catalogue.cuts import Cut
from gvdnn.catalogue.expectation import effective_areas, kept_by_zenith
from gvdnn.catalogue.exposure import DAY
from gvdnn.events.table import Array
from gvdnn.pipeline.performance import Performance
from gvdnn.reports.estimates import as_number, draw_bins
from gvdnn.reports.histograms import draw_measured, draw_steps
from gvdnn.reports.page import Block, Plot
from gvdnn.reports.style import BLUE, GREY, legend_above, panels
from gvdnn.samples.classes import CLASSES, SIGNALS
from gvdnn.statistics.histograms import from_bins, histogram

COSINES = np.linspace(-0.2, 1, 13)
UNMEASURED = "gvdnn threshold has not measured the model at this threshold, or its rates do not hold for these events"


def _at_threshold(cut: Cut) -> Performance | None:
    """Return the performance if its neutrinos by zenith and energy were counted at the catalogue's threshold."""
    return cut.performance if cut.threshold == cut.own_threshold else None


def zenith_plot(catalogue: Catalogue) -> Block:
    if not len(zenith := catalogue.candidates["zenith"].dropna()):
        return "No candidate has a direction."
    figure, (axes,) = panels(height=3.4)
    caption = (
        "The candidates by the cosine of the zenith angle of their motion: 1 is straight up, and 0 is horizontal. "
        "The first bin also holds all that go down more steeply."
    )
    expected = _expected(catalogue)
    if expected:
        for name, counts in expected.items():
            draw_steps(
                axes,
                from_bins(COSINES, counts),
                color=CLASSES[name].colour,
                label=f"{name}, {as_number(counts.sum())} expected",
            )
        caption += " The full lines are the neutrinos that Monte Carlo expects in this live time, by their true zenith."
    shapes = [own for cut in catalogue.cuts if (own := _at_threshold(cut)) and "nu_atm" in own.classes]
    shape = sum((kept_by_zenith(own.classes["nu_atm"], COSINES) for own in shapes), np.zeros(len(COSINES) - 1))
    if shape.any():
        scaled = from_bins(COSINES, shape * len(zenith) / shape.sum())
        draw_steps(axes, scaled, color=GREY, linestyle="--", label="nu_atm, scaled to the candidates")
        caption += " The dashed line is the true zenith of atmospheric neutrinos, scaled to the number of candidates."
    else:
        caption += f" There is no expectation, since {UNMEASURED}."
    draw_measured(axes, histogram(np.cos(np.radians(zenith.to_numpy())), COSINES), label="candidates")
    axes.set(xlabel="cos(zenith of motion)", ylabel="events per bin", xlim=COSINES[[0, -1]], ylim=(0, None))
    legend_above(figure)
    return Plot("zenith", caption, figure)


def _expected(catalogue: Catalogue) -> dict[str, Array]:
    """Return the neutrinos in each bin, for the classes that every model has a rate of."""
    expected = {}
    for name in SIGNALS:
        counts = []
        for cut in catalogue.cuts:
            performance, days = _at_threshold(cut), catalogue.exposures[cut.name].cluster_days
            if performance and days and (own := performance.classes.get(name)) and own.rate_hz and own.kept:
                counts.append(kept_by_zenith(own, COSINES) * own.rate_hz * days * DAY)
        if len(counts) == len(catalogue.cuts):
            expected[name] = np.sum(counts, axis=0)
    return expected


@rc_context({"date.converter": "concise"})
def live_time_plot(catalogue: Catalogue, runs: pd.DataFrame) -> Block:
    if not len(runs := runs[runs["live_time"] > 0]):
        return "The events have no time stamps, so their live time is unknown."
    figure, (upper, lower) = panels(2, height=2.0, sharex=True)
    starts = as_utc(runs["start"], catalogue.detector.site)
    upper.plot(starts, runs["live_time"] / 3600, "o", color=BLUE)
    lower.plot(starts, runs["triggers"] / runs["live_time"], "o", color=BLUE)
    upper.set(ylabel="live time, hours", ylim=(0, 1.15 * runs["live_time"].max() / 3600))
    lower.set(xlabel="start of the run, UTC", ylabel="triggers a second")
    lower.set_ylim(0, 1.15 * lower.dataLim.y1)
    caption = (
        "The live time and the trigger rate of each run of each cluster. Live time is the time from a run's first "
        "trigger to its last, without long gaps. The dead time of the electronics is not taken off."
    )
    return Plot("live_time", caption, figure)


def area_plot(cut: Cut, name: str) -> Block:
    if not (performance := _at_threshold(cut)):
        return f"There is no effective area, since {UNMEASURED}."
    if not (areas := effective_areas(performance)):
        return "There is no effective area, since the flux behind the model's neutrino Monte Carlo is not known."
    figure, (axes,) = panels(height=3.4)
    axes.set(xscale="log", yscale="log", xlabel="true energy of the neutrino, GeV", ylabel="effective area, m²")
    for sample, (edges, values) in areas.items():
        draw_bins(axes, edges, values, color=CLASSES[sample].colour, label=f"from {sample}")
    legend_above(figure)
    caption = (
        f"The effective area of one cluster with the model {cut.name}: the muon neutrinos kept a second "
        "over their flux, averaged over the directions below the horizon. It is from gvdnn's simulator, which has no "
        "absorption in the Earth and gives the two samples different cascades at the vertex."
    )
    return Plot(name, caption, figure)
