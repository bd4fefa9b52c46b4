"""Working points, with intervals that include the threshold's own uncertainty, and limits where events run out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import binom

from gvdnn.events.table import Array
from gvdnn.statistics.estimates import TAIL, UNKNOWN, Estimate, Proportion, effective_size, ratio_of_counts
from gvdnn.statistics.thresholds import passes, threshold_at_recall, threshold_at_suppression

MIN_EVENTS = 3  # effective events beyond a threshold; with fewer, the sample bounds it from one side only


@dataclass(frozen=True)
class WorkingPoint:
    share: float  # of the reference sample that is to pass
    threshold: float
    passing: Proportion  # what does pass
    effective: float  # events on the threshold's rarer side
    needed: int | None  # if the sample cannot place the threshold: the effective size that could
    strictest: float  # the threshold that an endless sample would give lies between these two
    loosest: float


class Scores:
    """The weighted logits of one sample. Everything here depends on their order alone."""

    def __init__(self, logits: Array, weights: Array) -> None:
        order = np.argsort(-logits)  # thresholds are found fastest in sorted logits
        order = order[weights[order] > 0]
        self.logits, self.weights = logits[order], weights[order].astype(np.float64)
        self.effective = effective_size(self.weights)

    def __len__(self) -> int:
        return len(self.logits)

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> Self:
        return cls(*(np.concatenate([[], *(getattr(p, name) for p in parts)]) for name in ("logits", "weights")))

    def above(self, threshold: float) -> Proportion:
        return Proportion.weighted(passes(self.logits, threshold), self.weights)

    def working_point(self, share: float) -> WorkingPoint:
        threshold, rare = self._threshold(share), min(share, 1 - share)
        beyond = self.weights[passes(self.logits, threshold) == (share <= 0.5)]
        reached = beyond.sum() / self.weights.sum()
        # The effective count above a threshold is capped, so a few low-weight events cannot claim a small error.
        effective = min(effective_size(beyond), reached * self.effective)
        # Tied scores, or one heavy event, can leave no threshold anywhere near the share.
        placed = effective > MIN_EVENTS - 1e-6 and reached > rare / 2
        size = round(effective / reached if placed else self.effective)
        fewest, most = binom.ppf([TAIL, 1 - TAIL], size, share)  # that lie above the true threshold
        return WorkingPoint(
            share,
            threshold,
            self.above(threshold),
            effective,
            None if placed else math.ceil((MIN_EVENTS + (share > 0.5)) / rare - 1e-6),
            self._threshold((fewest - 0.5) / size) if fewest else math.inf,
            self._threshold((most + 0.5) / size) if most < size else -math.inf,
        )

    def at(self, point: WorkingPoint) -> Estimate:
        """Estimate the fraction of this sample that passes at another sample's working point."""
        own, strict, loose = map(self.above, (point.threshold, point.strictest, point.loosest))
        if point.needed or own.value is None:
            return Estimate(None, strict.low, loose.high if loose.high < 1 else None)
        down = math.hypot(own.value - own.low, own.value - (strict.value or 0))
        up = math.hypot(own.high - own.value, (loose.value or 0) - own.value)
        return Estimate(own.value, max(own.value - down, 0), min(own.value + up, 1))

    def _threshold(self, share: float) -> float:
        if share > 0.5:
            return threshold_at_recall(self.logits, self.weights, share)
        return threshold_at_suppression(self.logits, self.weights, 1 / share)[0]


def excess(data: Proportion, point: WorkingPoint, tail: float = TAIL) -> Estimate:
    """Estimate the fraction of measured events above a working point, divided by that of the simulated EAS."""
    if point.needed or not data.total:
        return UNKNOWN
    assert point.passing.value
    n_eas = round(point.effective * max(point.passing.value / (1 - point.passing.value), 1))  # that pass
    return ratio_of_counts(data.passed, n_eas, tail).times(n_eas / point.passing.value / data.total)


def median_of(values: Array, weights: Array) -> Estimate:
    if not (size := effective_size(weights)):
        return UNKNOWN
    spread = min(float(binom.ppf(1 - TAIL, round(size), 0.5) + 0.5) / round(size) - 0.5, 0.5)
    ends = np.quantile(values, [0.5, 0.5 - spread, 0.5 + spread], weights=weights, method="inverted_cdf")
    return Estimate(*map(float, ends))


@dataclass(frozen=True)
class Profile:
    """A fraction in bins of a quantity."""

    edges: Array
    shares: list[Proportion]

    @classmethod
    def of(cls, values: Array, edges: Array, passed: Array, weights: Array, trials: Array | None = None) -> Self:
        trials = np.ones(len(passed), bool) if trials is None else trials
        bins = np.where(values == edges[-1], len(edges) - 1, np.digitize(values, edges))  # NaN is in none
        inside = (np.flatnonzero(bins == number) for number in range(1, len(edges)))
        return cls(edges, [Proportion.weighted(passed[which], weights[which], trials[which]) for which in inside])

    @classmethod
    def by_energy(cls, energy: Array, passed: Array, weights: Array, trials: Array | None = None) -> Self:
        """Bin the events in half decades of energy."""
        logs = 2 * np.log10(known) if len(known := energy[np.isfinite(energy) & (energy > 0)]) else np.zeros(1)
        edges = 10 ** (np.arange(np.floor(logs.min()), np.floor(logs.max()) + 2, dtype=np.float64) / 2)
        return cls.of(energy, edges, passed, weights, trials)
