"""The figures of the runs that `gvdnn check` has read."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator

from gvdnn.events.health import MOST_HITS, Finding, Run
from gvdnn.reports.histograms import draw_steps
from gvdnn.reports.page import Plot
from gvdnn.reports.style import BLUE, RED, literal, panels, styled
from gvdnn.statistics.histograms import from_bins

MOST_ROWS = 60  # of the occupancy map; runs with an alarm come first


def figures(runs: Sequence[Run], alarms: Sequence[Finding]) -> Iterator[Plot]:
    alarmed = {alarm.run for alarm in alarms}
    with styled():
        if runs:
            yield _overview(runs, alarmed)
        if mapped := [run for run in runs if len(run.occupancy)]:
            yield _occupancy(sorted(mapped, key=lambda run: run.name not in alarmed)[:MOST_ROWS], alarms)


def _overview(runs: Sequence[Run], alarmed: set[str]) -> Plot:
    levels = {"median hits in an event": np.array([run.median_hits for run in runs])}
    if any(run.rate for run in runs):
        levels["rate of triggers, Hz"] = np.array([run.rate for run in runs], float)
    figure, (counts, *by_run) = panels(1, 1 + len(levels), height=3)
    draw_steps(counts, from_bins(np.arange(MOST_HITS + 2) - 0.5, np.sum([run.hit_counts for run in runs], axis=0)))
    counts.set(xlabel="hits in an event", ylabel="events", yscale="log")
    colours = [RED if run.name in alarmed else BLUE for run in runs]
    for axes, (label, values) in zip(by_run, levels.items(), strict=True):
        axes.scatter(np.arange(1, len(runs) + 1), values, c=colours)
        axes.set(xlabel="run, in the table's order", ylabel=label, ylim=(0, 1.15 * max(1, np.nanmax(values))))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    caption = (
        f"The number of hits in the events of all runs, with {MOST_HITS} or more in the last bin. Beside it is a point "
        "for each run, which is red if the run has an alarm. A run has a rate only if its events have time stamps."
    )
    return Plot("runs", caption, figure)


def _occupancy(runs: Sequence[Run], alarms: Sequence[Finding]) -> Plot:
    table = pd.DataFrame([run.occupancy / run.occupancy.median() for run in runs]).sort_index(axis=1)
    channels = table.columns.to_numpy(int)
    dense = np.ptp(channels) < 10_000  # else the numbers are ids, with wide gaps
    place = np.arange(channels[0], channels[-1] + 1) if dense else np.arange(len(channels))
    if dense:
        table = table.reindex(columns=place)
    figure, (axes,) = panels(height=1.3 + 0.22 * len(runs))
    extent = (place[0] - 0.5, place[-1] + 0.5, len(runs) - 0.5, -0.5)
    image = axes.imshow(table, aspect="auto", interpolation="nearest", norm=LogNorm(0.2, 5), extent=extent)
    figure.colorbar(image, label="hits / median", ticks=[0.2, 1, 5], format="%g", aspect=8, pad=0.01).minorticks_off()
    for row, run in enumerate(runs):
        named = [channel for alarm in alarms if alarm.run == run.name for channel in alarm.channels]
        axes.scatter(place[table.columns.get_indexer(pd.Index(named))], [row] * len(named), c=RED, edgecolors="white")
    axes.set_yticks(range(len(runs)), [literal("/".join(PurePath(run.name).parts[-2:])) for run in runs])
    axes.set(xlabel="channel" if dense else "channel, by rank")
    axes.grid(False)
    caption = (
        "The number of hits on each channel of each run, divided by that on the run's median channel. White channels "
        "have no hits, and red dots mark those that an alarm names."
    )
    return Plot("occupancy", caption, figure)
