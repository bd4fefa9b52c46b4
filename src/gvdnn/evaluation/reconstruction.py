"""How well the reconstruction finds the direction and energy of neutrino candidates, and whether its errors cover."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.judged import among
from gvdnn.evaluation.names import label_of
from gvdnn.events.table import Array, Columns, Events
from gvdnn.pipeline.kinds import RECONSTRUCTION
from gvdnn.reconstruction import accuracy
from gvdnn.reports.estimates import draw_points
from gvdnn.reports.page import Block, Plot, Table
from gvdnn.reports.style import GREY, legend_above, panels
from gvdnn.samples.classes import SIGNALS
from gvdnn.statistics.estimates import UNKNOWN, Estimate, Proportion
from gvdnn.statistics.tails import Profile, median_of

STRINGS = {"1": (1, 1), "2": (2, 2), "3 or more": (3, np.inf)}
BIN_LABELS = {
    "n_signal_hits": "kept hits",
    "n_signal_strings": "strings with kept hits",
    "zenith": "reconstructed zenith",
    "radius_90": "radius_90",
}
FEWEST = 20  # events in a bin that is drawn
LOG10_ENERGIES = np.arange(0.0, 8.0, 0.5)


@dataclass(frozen=True)
class Accuracy:
    events: int
    median_degrees: Estimate
    median_zenith_degrees: Estimate  # of the error in zenith alone
    median_dex: Estimate
    within_radius_90: Proportion
    within_ellipse: Proportion
    within_energy_error: Proportion

    @classmethod
    def of(cls, rows: Columns) -> Self:
        with_energy = rows.take(np.isfinite(rows.true_log10_energy))
        return cls(
            len(rows.weight),
            median_of(accuracy.angular_error(rows), rows.weight),
            median_of(np.abs(rows.zenith - rows.true_zenith), rows.weight),
            median_of(accuracy.energy_error(with_energy), with_energy.weight),
            Proportion.weighted(accuracy.within_radius(rows), rows.weight),
            Proportion.weighted(accuracy.within_ellipse(rows), rows.weight),
            Proportion.weighted(accuracy.within_energy_error(with_energy), with_energy.weight),
        )


@dataclass(frozen=True)
class Response:
    """The reconstructed log10 of the energy, in bins of the true one. It is NaN in a bin with few events."""

    edges: Array
    quantiles: Array  # (bins, 3) the 16%, 50% and 84% points

    @classmethod
    def of(cls, rows: Columns) -> Self:
        quantiles = np.full((len(LOG10_ENERGIES) - 1, 3), np.nan)
        for number in range(len(quantiles)):
            own = rows.take(np.digitize(rows.true_log10_energy, LOG10_ENERGIES) == number + 1)
            if len(own.weight) >= FEWEST:
                points = [0.16, 0.5, 0.84]
                quantiles[number] = np.quantile(own.log10_energy, points, weights=own.weight, method="inverted_cdf")
        return cls(LOG10_ENERGIES, quantiles)


@dataclass(frozen=True)
class OfSample:
    by_strings: dict[str, Accuracy]
    coverage: dict[str, Profile]  # of radius_90, by the column that is binned
    response: Response

    @classmethod
    def of(cls, rows: Columns) -> Self:
        strings = rows.n_signal_strings
        groups = {name: (low <= strings) & (strings <= high) for name, (low, high) in STRINGS.items()}
        by_strings = {name: Accuracy.of(rows.take(which)) for name, which in groups.items() if which.any()}
        return cls(by_strings, accuracy.coverage(rows, rows.weight), Response.of(rows))


@dataclass(frozen=True)
class Reconstruction:
    energy: str  # the true column that the stage has learnt
    samples: dict[str, OfSample]  # by their labels


def reconstructed(model: Evaluator, events: Events) -> Columns:
    """Return the outputs, the truth and the weights of judged events, without those that lack one of them."""
    outputs = Columns(model.pipeline.judge(events, cascade=False).rows, weight=events.rows.weight)
    rows = accuracy.with_truth(outputs, events.rows, _energy_of(model))
    return rows.take(rows.weight > 0)


def _energy_of(model: Evaluator) -> str:
    return str(model.cards[RECONSTRUCTION].trained_on.settings["energy"])


def measure(model: Evaluator) -> Reconstruction | None:
    if RECONSTRUCTION not in model.cards:
        return None
    found = {}
    for samples, suffix in ((model.samples, ""), (model.pseudo_data, " in pseudo-data")):
        for name, sample in among(samples, *SIGNALS).items():
            events = sample.candidates.events() if model.last_stage else sample.passed.events()
            if len(events) and len((rows := reconstructed(model, events)).weight):
                found[label_of(name) + suffix] = OfSample.of(rows)
    return Reconstruction(_energy_of(model), found) if found else None


def blocks(found: Reconstruction | None) -> Iterator[Block]:
    if not found:
        return
    energy = accuracy.ENERGIES[found.energy]
    rows = [
        (
            *(label, strings, f"{own.events:,}", f"{own.median_degrees:.1f}", f"{own.median_zenith_degrees:.1f}"),
            f"{own.median_dex:.2f}",
            *(f"{share:.0%}" for share in (own.within_radius_90, own.within_ellipse, own.within_energy_error)),
        )
        for label, sample in found.samples.items()
        for strings, own in sample.by_strings.items()
    ]
    header = (
        *("class", "strings", "events", "direction, degrees", "zenith alone", "energy, dex"),
        *("within radius_90", "within the ellipse", "within the energy's error"),
    )
    caption = (
        f"The median errors of the neutrinos that pass every stage, and how often the stated errors hold the truth. "
        f"That should be {accuracy.DIRECTION_COVERAGE:.0%} for the direction and {accuracy.ENERGY_COVERAGE:.0%} for "
        f"{energy}. One string shows the zenith, but no azimuth."
    )
    yield Table(caption, header, rows)
    yield _coverage_plot(found)
    if any(own.median_dex != UNKNOWN for sample in found.samples.values() for own in sample.by_strings.values()):
        yield _response_plot(found, energy)


def _coverage_plot(found: Reconstruction) -> Plot:
    figure, axes = panels(1, len(BIN_LABELS), height=3.2, sharey=True)
    for panel, (column, xlabel) in zip(axes, BIN_LABELS.items(), strict=True):
        names = accuracy.bin_names(column)
        for number, (label, sample) in enumerate(found.samples.items()):
            shares = [share if share.total >= FEWEST else UNKNOWN for share in sample.coverage[column].shares]
            places = np.arange(len(names)) + 0.15 * (number - (len(found.samples) - 1) / 2)
            draw_points(panel, places, shares, label=label, color=f"C{number}")
        panel.axhline(accuracy.DIRECTION_COVERAGE, color=GREY, linestyle="--", linewidth=1)
        panel.set_xticks(range(len(names)), names, rotation=45)
        panel.set(xlabel=xlabel)
    axes[0].set_ylabel("fraction within radius_90")
    legend_above(figure)
    caption = "How often radius_90 holds the true direction. Points below the line mean errors that are too small."
    return Plot("coverage", caption, figure)


def _response_plot(found: Reconstruction, energy: str) -> Plot:
    figure, axes = panels(1, len(found.samples), height=3.2, sharex=True, sharey=True)
    for number, (panel, (label, sample)) in enumerate(zip(axes, found.samples.items(), strict=True)):
        edges, (low, median, high) = sample.response.edges, sample.response.quantiles.T
        centres = (edges[:-1] + edges[1:]) / 2
        panel.plot(centres, median, color=f"C{number}")
        panel.fill_between(centres, low, high, color=f"C{number}", alpha=0.2, linewidth=0)
        panel.axline((3, 3), slope=1, color=GREY, linestyle="--", linewidth=1)
        panel.set(title=label, xlabel="log10 of the true energy in GeV")
    axes[0].set_ylabel("log10_energy")
    caption = (
        f"The median estimate of {energy}, and the band that holds 68% of the events. Where hits say little, "
        "the estimate leans towards the energies that were common in training."
    )
    return Plot("energy_response", caption, figure)
