"""Placing a threshold that very few events of a sample pass: by a count if it can be done, or else by a tail fit."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.stats import binom

from gvdnn.events.table import Array
from gvdnn.statistics.estimates import TAIL, Estimate, Proportion, Sums
from gvdnn.statistics.tail_fit import FEWEST_EVENTS, TailFit, effective_counts
from gvdnn.statistics.thresholds import passes

FIRM_EVENTS = 10  # effective events that must pass a threshold, for a count to place it
FIT_REACH = 0.2  # a fit may place a threshold that so many of the sample's effective events are expected to pass
FEWEST_TRIALS = 4
REFUTED = 0.01  # a fit is given up if chance would give so many failed trials less often than this


@dataclass(frozen=True)
class Trial:
    """The fit on one part of the sample, which reaches as far beyond that part, against a count on all the rest."""

    predicted: Estimate  # the fraction that passes the part's threshold
    counted: Proportion

    @property
    def failed(self) -> bool:
        """Only too many events count against a fit, since too few cost efficiency and give no false candidates."""
        return (self.counted.value or 0) > (self.predicted.high or 0)


@dataclass(frozen=True)
class Placement:
    logit: float
    # "earlier cuts" meet the target by themselves. At the "highest event", the target is not shown to be met.
    method: Literal["count", "earlier cuts", "tail fit", "highest event"]
    passing: Estimate  # the fraction of endless such events that would pass
    counted: Proportion  # what passes of the sample itself
    expected: float  # the effective events of the sample that the target lets pass, on average
    fit: TailFit | None = None
    trials: tuple[Trial, ...] = ()


def place_threshold(logits: Array, weights: Array, total: Sums, target: float) -> Placement:
    """Place a threshold that, on average, the fraction `target` of other such events pass.

    `total` describes the whole sample. Of that, `logits` need only hold the highest, and at least one with a weight.
    """
    order = np.argsort(-logits, kind="stable")
    order = order[weights[order] > 0]
    logits, weights = logits[order].astype(np.float32), weights[order].astype(np.float64)

    def counted(threshold: float) -> Proportion:
        return Proportion.of_sums(Sums.of(weights[passes(logits, threshold)]), total)

    allowed = np.cumsum(weights) <= target * total.weight * (1 + 1e-9)
    (ends,) = (allowed & (logits > np.append(logits[1:], -np.inf))).nonzero()  # tied scores pass together
    if len(ends) and effective_counts(weights, total)[ends[-1]] > FIRM_EVENTS - 1e-6:
        count = counted(threshold := float(logits[ends[-1]]))
        return Placement(threshold, "count", count, count, target * total.effective)
    if target * total.effective >= FIRM_EVENTS and (count := counted(float(logits[-1]))).high <= target:
        return Placement(float(logits[-1]), "earlier cuts", count, count, target * total.effective)

    threshold, trials = float(np.nextafter(logits[0], np.float32(np.inf))), tuple[Trial, ...]()
    fit = TailFit.of(logits, weights, total)
    expected = target * (fit.effective / fit.fitted.value if fit and fit.fitted.value else total.effective)
    if fit and expected >= FIT_REACH:
        fitted = float(np.float32(fit.threshold(target)))
        most_parts = int(effective_counts(weights, total).max() / (2 * FEWEST_EVENTS))
        n_parts = max(min(math.ceil(FIRM_EVENTS / expected) + 1, most_parts), FEWEST_TRIALS)
        trials = _trials(logits, weights, total, target, n_parts)
        is_refuted = binom.sf(sum(trial.failed for trial in trials) - 1, len(trials), TAIL) < REFUTED
        # A few events far beyond the rest can escape both the fit and its trials, and then show in the sample itself.
        if trials and not is_refuted and counted(fitted).low <= target:
            passing = _widened(fit.passing(fitted), counted(fitted))
            return Placement(fitted, "tail fit", passing, counted(fitted), expected, fit, trials)
        threshold = max(threshold, fitted)
    return Placement(
        threshold, "highest event", counted(threshold).limit_if_zero(), counted(threshold), expected, trials=trials
    )


def most_within(fraction: float, n_events: int) -> int:
    """Return the largest count of `n_events` whose upper limit is under `fraction`, or -1 if not even 0 has that."""
    return int(binom.ppf(TAIL, n_events, fraction)) - 1 if n_events else -1


def _widened(fitted: Estimate, counted: Proportion) -> Estimate:
    """Widen a fit's interval to hold that of the plain count, which covers whatever shape the tail has."""
    return Estimate(fitted.value, min(fitted.low, counted.low), max(fitted.high or 0, counted.high))


def _trials(logits: Array, weights: Array, total: Sums, target: float, n_parts: int) -> tuple[Trial, ...]:
    """Try the fit on each of `n_parts` random parts. If one is too small for it, there are no trials."""

    def portion(fraction: float) -> Sums:
        return Sums(round(fraction * total.count), fraction * total.weight, fraction * total.squares)

    parts, trials = np.random.default_rng(0).integers(n_parts, size=len(logits)), []
    for own in (parts == part for part in range(n_parts)):
        if not (fit := TailFit.of(logits[own], weights[own], portion(1 / n_parts))):
            return ()
        threshold = fit.threshold(target * n_parts)
        others = Sums.of(weights[~own & passes(logits, threshold)])
        trials.append(Trial(fit.passing(threshold), Proportion.of_sums(others, portion(1 - 1 / n_parts))))
    return tuple(trials)
