"""The figures of the page that an ANAIS-112 training writes."""

from itertools import pairwise

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from gvdnn.anais.forests.adaboost import COUNTS
from gvdnn.anais.training.study import PAPERS_BDT, Study
from gvdnn.events.table import Array, Columns
from gvdnn.reports.estimates import draw_bins
from gvdnn.reports.histograms import draw_measured, draw_ratio, draw_steps, draw_threshold, ratio_panels
from gvdnn.reports.style import BLUE, GREEN, GREY, ORANGE, RED, label_grid, legend_above, panel_grid, panels, styled
from gvdnn.statistics.estimates import UNKNOWN
from gvdnn.statistics.histograms import Histogram, histogram, normalised

SAMPLES = {"neutron": "neutrons", "blank": "blank module", "background": "background"}
UNITS = {
    "mu_p": "ns",
    "flash": "p.e./ns",
    "flash_share": "1/ns",
    "prompt": "p.e.",
    "per_peak": "p.e.",
    "n0": "peaks",
    "n1": "peaks",
}
RATIOS = (0.1, 10)  # the range of the ratio panels


@styled()
def efficiency_and_spectrum(study: Study) -> Figure:
    figure, (left, right) = panels(1, 2, height=4.0)
    edges, bins = study.grid.edges, list(pairwise(study.grid.edges))
    for name, one in study.filters.items():
        draw_bins(left, edges, [one.outcome.efficiency(energy) for energy in bins], **_style(study, name))
        draw_bins(right, edges, [one.outcome.rate(energy) or UNKNOWN for energy in bins], **_style(study, name))
    if study.has_truth:
        crystal = study.stage.simulator.scintillation
        right.axhline(
            crystal.rate * (1 - crystal.multiple_hits), color="black", ls="--", lw=1, label="true scintillation"
        )
    unit = "counts/keV/kg in the sample" if study.live_days is None else "counts/keV/kg/day"
    left.set(xlabel="energy, keV", ylabel="efficiency for neutron events", ylim=(0, 1.03))
    right.set(xlabel="energy, keV", ylabel=f"corrected rate, {unit}", ylim=(0, None))
    legend_above(figure)
    return figure


@styled()
def module_efficiencies(study: Study) -> Figure:
    modules, edges = study.grid.modules, study.grid.edges
    figure, axes = panel_grid(len(modules), height=2.2, sharex=True, sharey=True)
    for number, (module, axis) in enumerate(zip(modules, axes, strict=True)):
        for name, one in study.filters.items():
            fractions = [one.outcome.efficiency(energy, number) for energy in pairwise(edges)]
            draw_bins(axis, edges, fractions, **_style(study, name))
        axis.set(title=f"module {module}", ylim=(0, 1.05))
    label_grid(figure, "energy, keV", "efficiency for neutron events")
    return figure


@styled()
def example_pulses(study: Study) -> Figure | None:
    """Draw pulses from the first events of the neutron and blank samples, if those have waveforms."""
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
        ("blank, highest score", blank, noise, np.argmax(study.filters[study.model].score(blank))),
    ]
    figure, axes = panels(3, 2, height=2.2, sharex=True)
    digitizer = study.samples["neutron"].digitizer
    for axis, (title, events, score, event) in zip(axes, picks, strict=True):
        for pmt, colour in enumerate((BLUE, ORANGE)):
            trace = events[f"pmt{pmt}"][event].astype(float) * digitizer.sign * digitizer.millivolts
            trace -= trace[: digitizer.span(study.stage.pulses.baseline)].mean()
            axis.plot(np.arange(len(trace)) / digitizer.sampling, trace, color=colour, lw=0.6, label=f"PMT {pmt}")
        axis.set_title(f"{title}: {events.energy[event]:.1f} keV, score {score[event]:.2f}")
    label_grid(figure, "time in the record, ns", "amplitude, mV")
    return figure


@styled()
def features_against_energy(study: Study) -> Figure:
    """Draw the paper's Figure 8: P1, the mean time and the asymmetry, for each sample."""
    figure, axes = panels(3, 3, height=2.5, sharex=True, sharey="col")
    for row, (run, sample) in enumerate(study.samples.items()):
        events = sample.events
        features = {
            "P1": (events.P1, (-0.1, 1.05)),
            "ln(mu_p / µs)": (np.log(np.maximum(events.mu_p, 1) / 1000), (-6, 0)),
            "Asynphe": (events.Asynphe, (-1.05, 1.05)),
        }
        for axis, (label, (values, limits)) in zip(axes[3 * row :], features.items(), strict=False):
            counts, *edges = np.histogram2d(events.energy, values, 60, [(1, 10), limits])
            mesh = axis.pcolormesh(*edges, counts.T, norm=LogNorm(1, max(counts.max(), 10)), rasterized=True)
            axis.set(title=SAMPLES[run], ylabel=label)
            figure.colorbar(mesh, ax=axis, label="events" if label == "Asynphe" else None)
    label_grid(figure, "energy, keV")
    return figure


@styled()
def feature_distributions(study: Study) -> Figure:
    inputs, train = study.classifiers[study.model].forest.inputs, study.populations.train
    background = _in_range(study, study.populations.background.reported)
    groups = {"neutrons": train.take(train.signal), "blank module": train.take(~train.signal), "background": background}
    figure, axes = panel_grid(len(inputs), columns=4, height=1.8, sharey=True)
    for name, axis in zip(inputs, axes, strict=True):
        low, high = np.quantile(train[name], [0.002, 0.998])
        edges = np.histogram_bin_edges([low, high], 40)
        if name in COUNTS and high - low < 100:
            edges = np.arange(low - 0.5, high + 1)
        for (label, events), colour in zip(groups.items(), (ORANGE, "black", BLUE), strict=True):
            draw_steps(axis, _fractions(events[name], edges), color=colour, label=label)
        axis.set(xlabel=f"{name}, {UNITS[name]}" if name in UNITS else name, yscale="log", ylim=(3e-4, 1))
    label_grid(figure, y="fraction of events in the bin")
    return figure


@styled()
def score_distributions(study: Study) -> Figure:
    train, test = study.populations.train, study.populations.test
    background = _in_range(study, study.populations.background.reported)
    figure, pairs = ratio_panels(len(study.classifiers), columns=2, height=4.6)
    in_range = study.grid.within(study.stage.populations.neutron_energy)
    for (upper, lower), (name, classifier) in zip(pairs, study.classifiers.items(), strict=True):
        score = classifier.forest.score
        seen, unseen = score(train), score(test)
        edges = np.histogram_bin_edges(seen, 40)
        for label, colour, signal in (("neutrons", ORANGE, True), ("blank module", "black", False)):
            trained = _fractions(seen[train.signal == signal], edges)
            tested = _fractions(unseen[test.signal == signal], edges)
            draw_steps(upper, trained, color=colour, label=f"{label}, training")
            draw_measured(upper, tested, color=colour, label=f"{label}, test")
            draw_ratio(lower, tested, trained, RATIOS, color=colour)
        draw_steps(upper, _fractions(score(background), edges), color=BLUE, label="background")
        thresholds = study.filters[name].thresholds[:, in_range]
        if len(thresholds := thresholds[(edges[0] < thresholds) & (thresholds < edges[-1])]):
            for threshold in (thresholds.min(), thresholds.max()):
                draw_threshold((upper, lower), threshold, "lowest and highest threshold")
        upper.set(title=name, ylabel="fraction of events in the bin", yscale="log", ylim=(1e-4, 1))
        lower.set(xlabel="score", ylabel="test / training")
    legend_above(figure, columns=3)
    return figure


def _style(study: Study, name: str) -> dict[str, object]:
    colour, marker = {study.baseline: (GREY, "s"), PAPERS_BDT: (GREEN, "D")}.get(name, (RED, "o"))
    return {"fmt": marker, "color": colour, "label": name}


def _fractions(values: Array, edges: Array) -> Histogram:
    return normalised(histogram(values, edges))


def _in_range(study: Study, events: Columns) -> Columns:
    low, high = study.stage.populations.neutron_energy
    return events.take((events.energy >= low) & (events.energy < high))
