"""A trained stage's threshold, set on validation events, and its physics figures, measured on test events."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from gvdnn.analysis.statistics import Proportion
from gvdnn.analysis.working_points import threshold_at_recall, threshold_at_suppression
from gvdnn.events.keys import Split
from gvdnn.events.selection import Selection
from gvdnn.events.table import Array, Events
from gvdnn.networks.models import Network
from gvdnn.pipeline.card import Threshold
from gvdnn.pipeline.stage import passes
from gvdnn.runs.errors import UserError
from gvdnn.training.samples import Samples, scores_of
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
    loss: float  # what a sweep should make small; on validation events, so that the test events stay unseen


def of_eas_suppression(network: Network, samples: Samples, settings: EasSuppressionSettings) -> Assessment:
    events, logits = _scored(network, samples, settings, Split.VALIDATION)
    neutrino, weight = events.rows.neutrino, events.rows.weight
    _require(neutrino, f"no validation neutrino passes {settings.selection}")
    cut = threshold_at_recall(logits[neutrino], weight[neutrino], settings.recall)
    how = f"it keeps {settings.recall:.4g} of the {neutrino.sum():,} validation neutrinos after {settings.selection}"
    enough = neutrino.sum() * (1 - settings.recall) >= 1
    threshold = Threshold(logit=cut, how=how + ("" if enough else ", too few to measure that"), reaches_target=enough)
    passing = Proportion.weighted(passes(logits[~neutrino], cut), weight[~neutrino]).value

    events, logits = _scored(network, samples, settings, Split.TEST)
    return Assessment(threshold, list(_event_figures(events, passes(logits, cut), settings)), _or_worst(passing))


def of_nu_selection(network: Network, samples: Samples, settings: NuSelectionSettings) -> Assessment:
    """`samples` are behind the noise filter, so the selection counts all their hits."""
    events, logits = _scored(network, samples, settings, Split.VALIDATION, on_truth=False)
    eas, weight = ~events.rows.neutrino, events.rows.weight
    _require(eas, f"no validation EAS passes {settings.selection} behind the noise filter")
    cut, reached = threshold_at_suppression(logits[eas], weight[eas], settings.suppression)
    sample = f"the {eas.sum():,} validation EAS after {settings.selection}"
    how = f"it suppresses {sample} {settings.suppression:,.0f}-fold"
    if not reached:
        limit = Proportion.weighted(np.zeros(eas.sum()), weight[eas]).as_suppression()
        how = (
            f"{sample} cannot support a suppression of {settings.suppression:,.0f}, so it is the highest they can: "
            f"just above them all, which shows {limit}"
        )
    kept = Proportion.weighted(passes(logits[~eas], cut), weight[~eas]).value

    events, logits = _scored(network, samples, settings, Split.TEST, on_truth=False)
    passed = passes(logits, cut)
    figures = list(_event_figures(events, passed, settings))
    for name in settings.mixture:
        weights = samples[name].trigger_weights[Split.TEST]
        survivors = events.rows.trigger[passed & (events.rows.sample == name)]
        share = Proportion.weighted(np.bincount(survivors, minlength=len(weights)), weights)
        label = "EAS suppression, from the trigger" if name == "eas" else f"{name} kept, from the trigger"
        figures.append(Figure.of(f"{name}_passing_of_triggers", label, share, inverse=name == "eas"))
    return Assessment(Threshold(logit=cut, how=how, reaches_target=reached), figures, 1 - (kept or 0))


def of_noise_filter(network: Network, samples: Samples, settings: NoiseFilterSettings) -> Assessment:
    events, scores = _scored(network, samples, settings, Split.VALIDATION)
    wrong = events.count(passes(scores[:, 0], 0) != events.hits.signal)
    loss = _or_worst(Proportion.weighted(wrong, events.rows.weight, events.n_hits).value)

    events, scores = _scored(network, samples, settings, Split.TEST)
    figures = []
    for probability in sorted({0.5, settings.threshold}):
        called, true = passes(scores[:, 0], _logit(probability)), events.hits.signal
        for name, trials in (("precision", called), ("recall", true)):
            share = Proportion.weighted(events.count(called & true), events.rows.weight, events.count(trials))
            label = f"hit {name} at {probability}, after {settings.selection}"
            figures.append(Figure.of(f"hit_{name}_at_{probability}", label, share))
    if (timed := events.hits.signal & np.isfinite(events.hits.t_res)).any():
        t_res = np.abs(events.hits.t_res[timed])
        error, constant = (float(np.median(np.abs(guess - t_res))) for guess in (scores[timed, 1], np.median(t_res)))
        text = f"{error:.2f} ns; a constant gives {constant:.2f} ns"
        numbers = {"value": error, "constant": constant, "total": len(t_res)}
        figures.append(Figure("t_res_error_ns", "median error of |t_res|", text, f"{len(t_res):,}", numbers))
    how = f"a signal probability of {settings.threshold}, fixed beforehand"
    return Assessment(Threshold(logit=_logit(settings.threshold), how=how, reaches_target=True), figures, loss)


def _scored(
    network: Network, samples: Samples, settings: StageSettings, split: Split, on_truth: bool = True
) -> tuple[Events, Array]:
    """The selected events of all classes, weighted so that their triggers are in the stage's mixture."""
    selected = []
    for name, share in settings.mixture.items():
        events = samples[name].splits[split]
        signal = events.hits.signal if on_truth else np.ones(events.offsets[-1], bool)
        events = events.take(Selection.named(settings.selection).passes(events, signal))
        weight = events.rows.weight.astype(np.float64) * share / (samples[name].trigger_weights[split].sum() or 1)
        selected.append(events.with_rows(weight=weight, sample=np.full(len(events), name)))
    events = Events.concatenate(selected)
    return events, scores_of(network, events, f"scoring {split.name.lower()} events")


def _event_figures(events: Events, passed: Array, settings: StageSettings) -> Iterator[Figure]:
    def share(which: Array) -> Proportion:
        return Proportion.weighted(passed[which], events.rows.weight[which])

    after = f"after {settings.selection}"
    yield Figure.of("eas_passing", f"EAS suppression, {after}", share(~events.rows.neutrino), inverse=True)
    yield Figure.of("recall", f"neutrino recall, {after}", share(events.rows.neutrino))
    for name in settings.mixture:
        if name != "eas":
            yield Figure.of(f"{name}_recall", f"  of {name}", share(events.rows.sample == name))


def _require(which: Array, problem: str) -> None:
    if not which.any():
        raise UserError(f"{problem}, so no threshold can be set; give more events or more training steps")


def _or_worst(share: float | None) -> float:
    return 1.0 if share is None else share


def _logit(probability: float) -> float:
    return float(np.float32(math.log(probability / (1 - probability))))
