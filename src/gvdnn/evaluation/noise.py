"""The noise filter against the truth, hit by hit and event by event, and beside the standard method."""

from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar

import numpy as np
from scipy.special import logit

from gvdnn.evaluation.evaluator import Evaluator
from gvdnn.evaluation.judged import JudgedSample, among
from gvdnn.evaluation.names import MAIN_CLASSES, selection_flag
from gvdnn.events.table import Array, Events
from gvdnn.pipeline.kinds import NOISE_FILTER
from gvdnn.reconstruction.scan_fit import scan_fit
from gvdnn.reports.results import INLINE, OR_EMPTY
from gvdnn.samples.classes import MEASURED
from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.tails import Profile, median_of
from gvdnn.statistics.thresholds import passes, threshold_at_recall

PROBABILITIES = np.array([0.01, 0.02, *np.arange(1, 20) / 20, 0.98, 0.99])
T_RES_EDGES = np.array([0, 1, 2, 3, 5, 10, 20, 50, 100, 200, 500.0])  # ns
DIRECT = 5.0  # ns; the paper quotes its error for hits with a smaller |t_res|

Value = TypeVar("Value")


@dataclass(frozen=True)
class PrecisionRecall(Generic[Value]):
    precision: Value
    recall: Value

    def items(self) -> list[tuple[str, Value]]:
        return [("precision", self.precision), ("recall", self.recall)]


@dataclass(frozen=True)
class ThresholdScan:
    probability: Array
    curves: PrecisionRecall[list[Proportion]] = field(metadata=INLINE)

    @classmethod
    def of(cls, events: Events) -> Self:
        points = [hit_fractions(events, passes(events.hits.logit, logit(p)), events.hits.signal) for p in PROBABILITIES]
        return cls(PROBABILITIES, PrecisionRecall([p.precision for p in points], [p.recall for p in points]))


@dataclass(frozen=True)
class MedianErrors:
    """The median errors of |t_res| in ns, of the network and of a constant guess."""

    hits: int
    network: float | None
    constant: float | None


@dataclass(frozen=True)
class Residuals:
    all: MedianErrors
    direct: MedianErrors
    by_t_res: list[MedianErrors]
    recall: Profile


@dataclass(frozen=True)
class Baseline:
    """The standard method and the network on the same events: those in which the former finds a track."""

    from_file: bool
    found: Proportion
    standard: PrecisionRecall[Proportion] | None = None
    at_its_recall: PrecisionRecall[Proportion] | None = None
    at_half: PrecisionRecall[Proportion] | None = None
    by_threshold: ThresholdScan | None = None


@dataclass(frozen=True)
class FilteredClass:
    events: int
    at_half: PrecisionRecall[Proportion]
    own_threshold: PrecisionRecall[Proportion]
    by_threshold: ThresholdScan
    by_energy: PrecisionRecall[Profile]
    event_level: PrecisionRecall[Proportion]
    event_level_by_energy: PrecisionRecall[Profile]
    t_res: Residuals | None = field(metadata=OR_EMPTY)
    scan_fit: Baseline


@dataclass(frozen=True)
class NoiseFilter:
    selection: str
    threshold: float
    classes: dict[str, FilteredClass]
    time_distortions: dict[str, float]  # those of the calibration that are part of the true t_res
    against_mask_in_data: PrecisionRecall[Proportion] | None = None


def measure(model: Evaluator) -> NoiseFilter | None:
    if not (card := model.cards.get(NOISE_FILTER)):
        return None
    samples = among(model.samples, *MAIN_CLASSES)
    classes = {name: _of_class(model, sample) for name, sample in samples.items() if len(sample.bright.events(1))}
    against_mask = None
    if MEASURED in model.samples and "scan_fit" in (events := model.samples[MEASURED].common.events()).hits:
        against_mask = hit_fractions(events, model.kept_hits(events), events.hits.scan_fit)
    strengths = model.calibration.values if model.calibration else {}
    in_time = {name: strengths[name] for name in ("time_smear_ns", "scattering_delay_ns_per_m") if strengths.get(name)}
    return NoiseFilter(card.selection, card.threshold.logit, classes, in_time, against_mask)


def standard_mask(events: Events) -> Array:
    return events.hits.scan_fit if "scan_fit" in events.hits else scan_fit(events)


def hit_fractions(events: Events, called: Array, true: Array) -> PrecisionRecall[Proportion]:
    """Return the precision and recall of the `called` hits. The hits of one event do not count as independent."""
    both = events.count(called & true)
    return PrecisionRecall(*(Proportion.weighted(both, events.rows.weight, events.count(h)) for h in (called, true)))


def _of_class(model: Evaluator, sample: JudgedSample) -> FilteredClass:
    events, rows = sample.bright.events(model.settings.sizes.hits), sample.rows
    true, called = events.hits.signal, passes(events.hits.logit, 0)
    both, hit_trials = events.count(called & true), (events.count(called), events.count(true))
    event_trials = rows.called, rows[selection_flag(NOISE_FILTER)]
    selected = np.logical_and(*event_trials)
    return FilteredClass(
        events=len(events),
        at_half=hit_fractions(events, called, true),
        own_threshold=hit_fractions(events, model.kept_hits(events), true),
        by_threshold=ThresholdScan.of(events),
        by_energy=PrecisionRecall(
            *(Profile.by_energy(events.rows.energy, both, events.rows.weight, trials) for trials in hit_trials)
        ),
        event_level=PrecisionRecall(*(Proportion.weighted(selected, rows.weight, trials) for trials in event_trials)),
        event_level_by_energy=PrecisionRecall(
            *(Profile.by_energy(rows.energy, selected, rows.weight, trials) for trials in event_trials)
        ),
        t_res=_residuals(events, called),
        scan_fit=_baseline(sample.bright.events(model.settings.sizes.fits)),
    )


def _residuals(events: Events, called: Array) -> Residuals | None:
    if "t_res" not in events.hits or not (timed := events.hits.signal & np.isfinite(events.hits.t_res)).any():
        return None
    events = events.with_hits(called=called, weight=events.per_hit(events.rows.weight)).keep_hits(timed)
    t_res, weight = np.abs(events.hits.t_res), events.hits.weight

    def median(values: Array, which: Array) -> float | None:
        return median_of(values[which], weight[which]).value

    def errors(which: Array, constant: float | None) -> MedianErrors:
        guesses = events.hits.predicted_t_res, constant or 0
        return MedianErrors(int(which.sum()), *(median(np.abs(guess - t_res), which) for guess in guesses))

    everything, direct = np.ones(len(t_res), bool), t_res < DIRECT
    typical, bins = median(t_res, everything), np.digitize(t_res, T_RES_EDGES) == np.c_[1 : len(T_RES_EDGES)]
    return Residuals(
        all=errors(everything, typical),
        direct=errors(direct, median(t_res, direct)),
        by_t_res=[errors(inside, typical) for inside in bins],
        recall=Profile(T_RES_EDGES, [hit_fractions(events, events.hits.called, inside).recall for inside in bins]),
    )


def _baseline(events: Events) -> Baseline:
    mask, from_file = standard_mask(events), "scan_fit" in events.hits
    has_track = events.count(mask) > 0
    found, events = Proportion.weighted(has_track, events.rows.weight), events.with_hits(mask=mask).take(has_track)
    hits = events.hits
    standard = hit_fractions(events, hits.mask, hits.signal)
    if not (recall := standard.recall.value):
        return Baseline(from_file, found)
    cut = threshold_at_recall(hits.logit[hits.signal], events.per_hit(events.rows.weight)[hits.signal], recall)
    at_its_recall, at_half = (hit_fractions(events, passes(hits.logit, at), hits.signal) for at in (cut, 0))
    return Baseline(from_file, found, standard, at_its_recall, at_half, ThresholdScan.of(events))
