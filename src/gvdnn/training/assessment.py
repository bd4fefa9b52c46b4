"""A trained stage's threshold, set on validation events, and its physics figures, measured on test events."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure as Picture

from gvdnn.core.console import progress
from gvdnn.core.errors import UserError
from gvdnn.events.keys import Split
from gvdnn.events.selection import Selection
from gvdnn.events.table import Array, Columns, Events
from gvdnn.io.part import CHUNK_EVENTS
from gvdnn.networks.models import Network
from gvdnn.pipeline.card import Threshold
from gvdnn.pipeline.scores import score
from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.thresholds import passes, threshold_at_recall, threshold_at_suppression
from gvdnn.training.plots import EDGES, Spectrum, histogram, working_points
from gvdnn.training.samples import Samples
from gvdnn.training.settings import EasSuppressionSettings, NoiseFilterSettings, NuSelectionSettings, StageSettings


@dataclass(frozen=True)
class Figure:
    key: str
    label: str
    text: str
    counts: str
    numbers: dict[str, Any]

    @classmethod
    def of(cls, key: str, label: str, share: Proportion, inverse: bool = False) -> "Figure":
        text = share.as_suppression() if inverse else str(share)
        return cls(key, label, text, f"{share.passed:,} of {share.total:,}", asdict(share))


@dataclass(frozen=True)
class Assessment:
    threshold: Threshold
    figures: list[Figure]
    picture: Picture
    loss: float  # what a sweep should make small; on validation events, so that the test events stay unseen


def of_eas_suppression(network: Network, samples: Samples, settings: EasSuppressionSettings) -> Assessment:
    rows = _scored_rows(network, samples, settings, Split.VALIDATION, on_truth=True)
    signal, eas = rows.take(rows.neutrino), rows.take(~rows.neutrino)
    _require(rows.neutrino, f"no validation neutrino passes {settings.selection}")
    cut = threshold_at_recall(signal.logit, signal.weight, settings.recall)
    how = f"it keeps {settings.recall:.4g} of the {len(signal.logit):,} validation neutrinos after {settings.selection}"
    enough = len(signal.logit) * (1 - settings.recall) >= 1
    threshold = Threshold(logit=cut, how=how + ("" if enough else ", too few to measure that"), reaches_target=enough)
    loss = _or_worst(Proportion.weighted(passes(eas.logit, cut), eas.weight).value)

    rows = _scored_rows(network, samples, settings, Split.TEST, on_truth=True)
    return Assessment(
        threshold, list(_event_figures(rows, cut, settings)), _event_picture(rows, cut, samples, settings), loss
    )


def of_nu_selection(network: Network, samples: Samples, settings: NuSelectionSettings) -> Assessment:
    """`samples` are behind the noise filter, so the selection counts all their hits."""
    rows = _scored_rows(network, samples, settings, Split.VALIDATION, on_truth=False)
    signal, eas = rows.take(rows.neutrino), rows.take(~rows.neutrino)
    _require(~rows.neutrino, f"no validation EAS passes {settings.selection} behind the noise filter")
    cut, reached = threshold_at_suppression(eas.logit, eas.weight, settings.suppression)
    sample = f"the {len(eas.logit):,} validation EAS after {settings.selection}"
    how = f"it suppresses {sample} {settings.suppression:,.0f}-fold"
    if not reached:
        limit = Proportion.weighted(passes(eas.logit, cut), eas.weight).as_suppression()
        how = (
            f"{sample} cannot support a suppression of {settings.suppression:,.0f}, so it is the highest they can: "
            f"just above them all, which shows {limit}"
        )
    loss = _or_worst(Proportion.weighted(~passes(signal.logit, cut), signal.weight).value)

    rows = _scored_rows(network, samples, settings, Split.TEST, on_truth=False)
    figures = list(_event_figures(rows, cut, settings))
    for place, name in enumerate(settings.mixture):
        weights = _weights(samples[name].triggers[Split.TEST], name)
        survivors = rows.trigger[passes(rows.logit, cut) & (rows.sample == place)]
        share = Proportion.weighted(np.bincount(survivors, minlength=len(weights)), weights)
        label = "EAS suppression, from the trigger" if name == "eas" else f"{name} kept, from the trigger"
        figures.append(Figure.of(f"{name}_passing_of_triggers", label, share, inverse=name == "eas"))
    threshold = Threshold(logit=cut, how=how, reaches_target=reached)
    return Assessment(threshold, figures, _event_picture(rows, cut, samples, settings), loss)


def of_noise_filter(network: Network, samples: Samples, settings: NoiseFilterSettings) -> Assessment:
    cuts = {probability: _logit(probability) for probability in sorted({0.5, settings.threshold})}

    def tally(events: Events, scores: Array) -> Columns:
        called = {probability: passes(scores[:, 0], cut) for probability, cut in cuts.items()}
        counts = Columns(weight=events.rows.weight, hits=events.n_hits, true=events.count(events.hits.signal))
        counts.update({f"called {p}": events.count(hits) for p, hits in called.items()})
        counts.update({f"right {p}": events.count(hits & events.hits.signal) for p, hits in called.items()})
        return counts

    rows = Columns.concatenate([tally(*chunk) for chunk in _scored(network, samples, settings, Split.VALIDATION, True)])
    wrong = rows.true + rows["called 0.5"] - 2 * rows["right 0.5"]
    loss = _or_worst(Proportion.weighted(wrong, rows.weight, rows.hits).value)

    tallies, timings, spectra = [], [], np.zeros((2, len(EDGES) - 1))
    for events, scores in _scored(network, samples, settings, Split.TEST, on_truth=True):
        signal, weight = events.hits.signal, events.per_hit(events.rows.weight)
        tallies.append(tally(events, scores))
        timings.append(
            Columns(true=np.abs(events.hits.t_res), guess=scores[:, 1]).take(signal & np.isfinite(events.hits.t_res))
        )
        spectra += [histogram(scores[hits, 0], weight[hits]) for hits in (~signal, signal)]
    rows, timing, figures = Columns.concatenate(tallies), Columns.concatenate(timings), []
    for p in cuts:
        for name, trials in (("precision", rows[f"called {p}"]), ("recall", rows.true)):
            share = Proportion.weighted(rows[f"right {p}"], rows.weight, trials)
            figures.append(Figure.of(f"hit_{name}_at_{p}", f"hit {name} at {p}, after {settings.selection}", share))
    if n_timed := len(timing.true):
        error, constant = (
            float(np.median(np.abs(guess - timing.true))) for guess in (timing.guess, np.median(timing.true))
        )
        text = f"{error:.2f} ns; a constant gives {constant:.2f} ns"
        numbers = {"value": error, "constant": constant, "total": n_timed}
        figures.append(Figure("t_res_error_ns", "median error of |t_res|", text, f"{n_timed:,}", numbers))
    cut, how = cuts[settings.threshold], f"a signal probability of {settings.threshold}, fixed beforehand"
    picture = working_points(
        _title(samples, settings), Spectrum("noise", spectra[0]), Spectrum("signal", spectra[1]), cut
    )
    return Assessment(Threshold(logit=cut, how=how, reaches_target=True), figures, picture, loss)


def _scored(
    network: Network, samples: Samples, settings: StageSettings, split: Split, on_truth: bool
) -> Iterator[tuple[Events, Array]]:
    """Chunks of selected events with their scores, weighted so that the classes' triggers are in the stage's mixture.

    The column `sample` is the class's place in that mixture.
    """
    selection, total = Selection.named(settings.selection), sum(len(samples[n].splits[split]) for n in settings.mixture)
    with progress(f"scoring {split.name.lower()} events", total, leave=False, delay=1) as bar:
        for place, (name, share) in enumerate(settings.mixture.items()):
            events = samples[name].splits[split]
            scale = share / (_weights(samples[name].triggers[split], name).sum() or 1)
            for rows in np.array_split(np.arange(len(events)), len(events) // CHUNK_EVENTS + 1):
                chunk = events.take(rows)
                chunk = chunk.take(selection.passes(chunk, chunk.hits.signal | (not on_truth)))
                chunk = chunk.with_rows(weight=scale * _weights(chunk, name), sample=np.full(len(chunk), place))
                yield chunk, score(network, chunk)
                bar.update(len(rows))


def _weights(events: Events, name: str) -> Array:
    """Neutrinos' own weights turn a generated spectrum into a flux, and would leave a few events to decide."""
    return events.rows.weight.astype(np.float64) if name == "eas" else np.ones(len(events))


def _scored_rows(network: Network, samples: Samples, settings: StageSettings, split: Split, on_truth: bool) -> Columns:
    chunks = _scored(network, samples, settings, split, on_truth)
    return Columns.concatenate([events.with_rows(logit=logits).rows for events, logits in chunks])


def _event_figures(rows: Columns, cut: float, settings: StageSettings) -> Iterator[Figure]:
    def share(which: Array) -> Proportion:
        return Proportion.weighted(passes(rows.logit[which], cut), rows.weight[which])

    after = f"after {settings.selection}"
    yield Figure.of("eas_passing", f"EAS suppression, {after}", share(~rows.neutrino), inverse=True)
    yield Figure.of("recall", f"neutrino recall, {after}", share(rows.neutrino))
    for place, name in enumerate(settings.mixture):
        if name != "eas":
            yield Figure.of(f"{name}_recall", f"  of {name}", share(rows.sample == place))


def _event_picture(rows: Columns, cut: float, samples: Samples, settings: StageSettings) -> Picture:
    eas, neutrinos = (histogram(rows.logit[which], rows.weight[which]) for which in (~rows.neutrino, rows.neutrino))
    return working_points(_title(samples, settings), Spectrum("EAS", eas), Spectrum("neutrinos", neutrinos), cut)


def _title(samples: Samples, settings: StageSettings) -> str:
    simulated = any(sample.simulated for sample in samples.values())
    return f"{'Simulated test' if simulated else 'Test'} events, after {settings.selection}"


def _require(which: Array, problem: str) -> None:
    if not which.any():
        raise UserError(f"{problem}, so no threshold can be set; give more events or more training steps")


def _or_worst(share: float | None) -> float:
    return 1.0 if share is None else share


def _logit(probability: float) -> float:
    return float(np.float32(math.log(probability / (1 - probability))))
