"""Shares with intervals."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv

from gvdnn.events.table import Array

CONFIDENCE = 0.90  # central, so each end alone is a 95% limit


@dataclass(frozen=True)
class Proportion:
    """`passed` of `total`, with a Clopper-Pearson interval. Of nothing at all, `value` is None."""

    passed: int
    total: int
    value: float | None
    low: float
    high: float

    @classmethod
    def of(cls, passed: int, total: int) -> Self:
        value = passed / total if total else None
        return cls(int(passed), int(total), value, *_interval(passed, total))

    @classmethod
    def weighted(cls, passed: Array, weights: Array, trials: Array | None = None) -> Self:
        """The share over weighted events, each with `passed` of its `trials` (one by default), such as its hits.

        The interval is that of the number of independent, unweighted trials that would give the same variance,
        and at most the effective sample size.
        """
        trials = np.ones(len(passed)) if trials is None else trials
        weights = weights.astype(np.float64)
        total = weights @ trials
        if total <= 0:
            return cls.of(0, 0)
        value = float(weights @ passed / total)
        variance = np.sum((weights * (passed - value * trials)) ** 2) / total**2
        size = value * (1 - value) / variance if variance > 1e-30 else effective_size(weights * trials)
        size = min(size, total**2 / (weights**2 @ trials))  # light events in a tail say nothing of undrawn heavy ones
        return cls(int(passed.sum()), int(trials.sum()), value, *_interval(min(value, 1) * float(size), float(size)))

    def __str__(self) -> str:
        if self.value is None:
            return "no events"
        return f"{self.value:.2%} ({self.low:.2%} to {self.high:.2%})"

    def as_suppression(self) -> str:
        """The inverse, as in "300-fold". When nothing passed there is only a limit."""
        if self.value is None:
            return "no events"
        if not self.value:
            return f"over {1 / self.high:,.0f}-fold"
        return f"{1 / self.value:,.0f}-fold ({1 / self.high:,.0f} to {1 / self.low:,.0f})"


def effective_size(weights: Array) -> float:
    """Kish's: so many unweighted events would give the same precision."""
    weights = weights.astype(np.float64)
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def _interval(passed: float, total: float) -> tuple[float, float]:
    tail = (1 - CONFIDENCE) / 2
    low = betaincinv(passed, total - passed + 1, tail) if passed > 0 else 0.0
    high = betaincinv(passed + 1, total - passed, 1 - tail) if passed < total else 1.0
    return float(low), float(high)
