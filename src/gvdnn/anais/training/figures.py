"""The report's figures."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gvdnn.anais.forests.adaboost import COUNTS
from gvdnn.anais.training.study import OLD_CUTS, PAPERS_BDT, Study
from gvdnn.events.table import Array, Columns
from gvdnn.reports.style import BLUE, GREEN, GREY, ORANGE, RED, panels, styled

UNITS = {"mu_p": "ns", "flash": "p.e./ns", "flash_share": "1/ns", "prompt": "p.e.", "per_peak": "p.e."}


def colour_of(name: str) -> str:
    return {OLD_CUTS: GREY, PAPERS_BDT: GREEN}.get(name, RED)


@styled()
def efficiency_and_spectrum(study: Study) -> Figure:
    figure, (left, right) = _panels(study, 1, 2, height=4.0)
    edges, bins = study.grid.edges, list(pairwise(study.grid.edges))
    for number, (name, one) in enumerate(study.filters.items()):
        where = edges[:-1] + np.diff(edges) / 2 + np.diff(edges).min() * 0.15 * (number - 1)
        _points(left, where, [one.outcome.efficiency(energy) for energy in bins], name)
        _points(right, where, [one.outcome.rate(energy) for energy in bins], name)
    if study.has_truth:
        crystal = study.stage.simulator.scintillation
        right.axhline(
            crystal.rate * (1 - crystal.multiple_hits), color="black", ls="--", lw=1, label="true scintillation"
        )
    unit = "counts/keV/kg/day" if study.live_days else "counts/keV/kg in the sample"
    left.set(xlabel="energy, keV", ylabel="efficiency for neutron events", ylim=(0, 1.03))
    right.set(xlabel="energy, keV", ylabel=f"corrected rate, {unit}", ylim=(0, None))
    left.legend(loc="lower right")
    right.legend()
    return figure


@styled()
def module_efficiencies(study: Study) -> Figure:
    modules, edges = study.grid.modules, study.grid.edges
    columns = min(len(modules), 3)
    figure, axes = _panels(study, -(-len(modules) // columns), columns, height=2.2, sharex=True, sharey=True)
    for number, (module, axis) in enumerate(zip(modules, axes, strict=False)):
        for name, one in study.filters.items():
            shares = [one.outcome.efficiency(energy, number) for energy in pairwise(edges)]
            _points(axis, edges[:-1] + np.diff(edges) / 2, shares, name)
        axis.set(title=f"module {module}", ylim=(0, 1.05))
    for axis in axes[len(modules) :]:
        axis.remove()
    axes[0].legend(loc="lower right")
    figure.supxlabel("energy, keV", size="medium")
    figure.supylabel("efficiency", size="medium")
    return figure


@styled()
def example_pulses(study: Study) -> Figure | None:
    """From the first events of the neutron and blank samples, if they have waveforms in the training's range."""
    neutron, blank = (_in_range(study, study.samples[run].first) for run in ("neutron", "blank"))
    if not all("pmt0" in events and len(events.status) for events in (neutron, blank)):
        return None
    signal, noise = (study.classifiers[study.model].forest.score(events) for events in (neutron, blank))
    ranked = np.argsort(signal)
    picks = [
        ("neutrons, typical", neutron, signal, ranked[len(ranked) // 2]),
        ("neutrons, low score", neutron, signal, ranked[len(ranked) // 10]),
        ("blank, fastest", blank, noise, np.argmin(blank.mu_p)),
        ("blank, asymmetric", blank, noise, np.argmax(np.abs(blank.n0 - blank.n1))),
        ("blank, noisiest baseline", blank, noise, np.argmax(blank.rms0)),
        ("blank, look-alike", blank, noise, np.argmax(study.filters[study.model].score(blank))),
    ]
    figure, axes = _panels(study, 3, 2, height=2.2, sharex=True)
    digitizer = study.samples["neutron"].digitizer
    for axis, (title, events, score, event) in zip(axes, picks, strict=True):
        for pmt, colour in enumerate((BLUE, ORANGE)):
            trace = events[f"pmt{pmt}"][event].astype(float) * digitizer.sign * digitizer.millivolts
            trace -= trace[: digitizer.span(study.stage.pulses.baseline)].mean()
            axis.plot(np.arange(len(trace)) / digitizer.sampling, trace, color=colour, lw=0.6, label=f"PMT {pmt}")
        axis.set_title(f"{title}: {events.energy[event]:.1f} keV, score {score[event]:.2f}")
    axes[0].legend(loc="upper right")
    figure.supxlabel("time in the record, ns", size="medium")
    figure.supylabel("mV", size="medium")
    return figure


@styled()
def feature_distributions(study: Study) -> Figure:
    inputs, train = study.classifiers[study.model].forest.inputs, study.populations.train
    background = _in_range(study, study.populations.background.reported)
    groups = {"neutrons": train.take(train.signal), "blank module": train.take(~train.signal), "background": background}
    figure, axes = _panels(study, -(-len(inputs) // 4), 4, height=1.8)
    for name, axis in zip(inputs, axes, strict=False):
        low, high = np.quantile(train[name], [0.002, 0.998])
        edges = np.histogram_bin_edges([low, high], 40)
        if name in COUNTS and high - low < 100:
            edges = np.arange(low - 0.5, high + 1)
        for (label, events), colour in zip(groups.items(), (ORANGE, "black", BLUE), strict=True):
            axis.stairs(_shares(events[name], edges), edges, color=colour, label=label)
        axis.set(xlabel=f"{name}, {UNITS[name]}" if name in UNITS else name, yscale="log", ylim=(3e-4, 1))
    for axis in axes[len(inputs) :]:
        axis.remove()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supylabel("share of events", size="medium")
    return figure


@styled()
def score_distributions(study: Study) -> Figure:
    train, test = study.populations.train, study.populations.test
    background = _in_range(study, study.populations.background.reported)
    figure, axes = _panels(study, 1, len(study.classifiers), height=4.2, sharey=True)
    for axis, name in zip(axes, study.classifiers, strict=True):
        score = study.classifiers[name].forest.score
        seen, unseen = score(train), score(test)
        edges = np.histogram_bin_edges(seen, 40)
        for label, colour, signal in (("neutrons", ORANGE, True), ("blank module", "black", False)):
            axis.stairs(_shares(seen[train.signal == signal], edges), edges, color=colour, label=f"{label}, training")
            scores = unseen[test.signal == signal]
            shares, centres = _shares(scores, edges), edges[:-1] + np.diff(edges) / 2
            axis.errorbar(centres, shares, np.sqrt(shares / len(scores)), fmt=".", color=colour, label=f"{label}, test")
        axis.stairs(_shares(score(background), edges), edges, color=BLUE, label="background")
        axis.set(title=name, xlabel="score", yscale="log", ylim=(1e-4, 1))
    axes[0].set_ylabel("share of events")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


def _panels(study: Study, rows: int, columns: int, **options: Any) -> tuple[Figure, list[Any]]:
    """A figure travels without its page, so it says itself that it is simulated."""
    figure, axes = panels(rows, columns, **options)
    if study.simulated:
        figure.suptitle("simulated", x=0.995, ha="right", size="small", color=GREY)
    return figure, axes


def _points(axis: Any, where: Array, estimates: Sequence[Any], name: str) -> None:
    rows = [(np.nan,) * 3 if one is None or one.value is None else (one.value, one.low, one.high) for one in estimates]
    value, low, high = np.array(rows).T
    axis.errorbar(where, value, [value - low, high - value], fmt="o-", lw=1, color=colour_of(name), label=name)


def _shares(values: Array, edges: Array) -> Array:
    return np.asarray(np.histogram(values, edges)[0] / max(len(values), 1))


def _in_range(study: Study, events: Columns) -> Columns:
    low, high = study.stage.populations.neutron_energy
    return events.take((events.energy >= low) & (events.energy < high))
