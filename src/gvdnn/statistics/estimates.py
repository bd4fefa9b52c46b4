"""A figure with its interval, and the estimates of a fraction and of a count."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv, gammaincinv

from gvdnn.events.table import Array

CONFIDENCE = 0.90  # central, so each end alone is a 95% limit
TAIL = (1 - CONFIDENCE) / 2
UNLIKELY = 1e-3  # a verdict says that data differs from Monte Carlo only below this p-value


@dataclass(frozen=True)
class Estimate:
    """A figure that cannot be negative, with its interval. Without a `value`, the ends are only limits.

    A format applies to all three numbers: `f"{rate:.1f}"` gives "2.0 (1.5 to 2.6)", or "at most 0.3".
    """

    value: float | None
    low: float
    high: float | None  # None if there is no upper end

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        high = "any" if self.high is None else f"{self.high:{spec}}"
        if self.value is not None:
            return f"{self.value:{spec}} ({self.low:{spec}} to {high})"
        if self.low > 0:
            return f"at least {self.low:{spec}}" + ("" if self.high is None else f", at most {high}")
        return "unknown" if self.high is None else f"at most {high}"

    def times(self, factor: float) -> "Estimate":
        value, high = (None if end is None else end * factor for end in (self.value, self.high))
        return Estimate(value, self.low * factor, high)

    def times_estimate(self, factor: "Estimate") -> "Estimate":
        """Multiply by an independent estimate. Relative errors add in quadrature, and limits are multiplied."""
        low = self.low * factor.low
        high = None if self.high is None or factor.high is None else self.high * factor.high
        if self.value is None or factor.value is None:
            return Estimate(None, low, high)
        value = self.value * factor.value
        if value and low:
            low = value / math.exp(math.hypot(math.log(self.low / self.value), math.log(factor.low / factor.value)))
        if value and self.high and factor.high:
            high = value * math.exp(math.hypot(math.log(self.high / self.value), math.log(factor.high / factor.value)))
        return Estimate(value, low, high)

    def inverse(self) -> "Estimate":
        """Return 1 / x, such as the suppression that belongs to a passing fraction. For 0 it is a lower limit."""
        value, low, high = (1 / end if end else None for end in (self.value, self.high, self.low))
        return Estimate(value, low or 0, high)

    def limit_if_zero(self) -> "Estimate":
        return Estimate(self.value or None, self.low, self.high)


UNKNOWN = Estimate(None, 0, None)


def total_of(estimates: Collection[Estimate]) -> Estimate:
    """Add estimates up. Their ends are added too, so the interval errs on the wide side.

    If those with no event could outnumber all the others, the sum is only a limit.
    """
    highs = [one.high for one in estimates if one.high is not None]
    value, high = sum(one.value or 0 for one in estimates), sum(highs) if len(highs) == len(estimates) else None
    if value < sum(one.high or 0 for one in estimates if not one.value):
        return Estimate(None, 0, high)
    return Estimate(value, sum(one.low for one in estimates), high)


@dataclass(frozen=True)
class Sums:
    """The number of some events, the sum of their weights, and that of the weights' squares."""

    count: int = 0
    weight: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, weights: Array) -> Self:
        weights = weights.astype(np.float64)
        return cls(len(weights), float(weights.sum()), float(weights @ weights))

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.count + other.count, self.weight + other.weight, self.squares + other.squares)

    @property
    def effective(self) -> float:
        """Kish's effective sample size: so many unweighted events would give the same precision."""
        return self.weight**2 / self.squares if self.squares else 0.0


@dataclass(frozen=True)
class Proportion(Estimate):
    """The fraction `passed` of `total`, with a Clopper-Pearson interval. Of no events at all, `value` is None."""

    high: float
    passed: int
    total: int

    @classmethod
    def of(cls, passed: int, total: int) -> Self:
        return cls(passed / total if total else None, *binomial_interval(passed, total), int(passed), int(total))

    @classmethod
    def weighted(cls, passed: Array, weights: Array, trials: Array | None = None) -> Self:
        """Return the fraction over weighted events, each with `passed` of its `trials` (one by default), such as hits.

        The interval is that of the number of independent, unweighted trials that would give the same variance.
        That number is capped at the effective sample size, so a few low-weight events cannot claim a small error.
        """
        trials = np.ones(len(passed)) if trials is None else trials
        weights = weights.astype(np.float64)
        total = weights @ trials
        if total <= 0:
            return cls.of(0, 0)
        value = float(weights @ passed / total)
        variance = np.sum((weights * (passed - value * trials)) ** 2) / total**2
        size = value * (1 - value) / variance if variance > 1e-30 else effective_size(weights * trials)
        size = float(min(size, total**2 / (weights**2 @ trials)))
        return cls(value, *binomial_interval(min(value, 1) * size, size), int(passed.sum()), int(trials.sum()))

    @classmethod
    def of_sums(cls, passed: Sums, total: Sums) -> Self:
        """Return what `weighted` gives, from the sums of the events that pass and of all."""
        if total.weight <= 0:
            return cls.of(0, 0)
        value, size = min(passed.weight / total.weight, 1), effective_trials(passed, total)
        return cls(value, *binomial_interval(value * size, size), passed.count, total.count)

    def __str__(self) -> str:
        return "no events" if self.value is None else f"{self:.2%}"

    def as_counts(self) -> str:
        return f"{self.passed:,} of {self.total:,}"

    def as_suppression(self) -> str:
        """Write the inverse, as in "300-fold". When nothing passed, there is only a limit."""
        if self.value is None:
            return "no events"
        if not self.value:
            return f"over {1 / self.high:,.0f}-fold"
        return f"{1 / self.value:,.0f}-fold ({1 / self.high:,.0f} to {1 / self.low:,.0f})"


def poisson(count: float, tail: float = TAIL) -> Estimate:
    """Estimate the mean of a count, with Garwood's interval."""
    low = gammaincinv(count, tail) if count > 0 else 0.0
    return Estimate(float(count), float(low), float(gammaincinv(count + 1, 1 - tail)))


def ratio_of_counts(first: float, second: float, tail: float = TAIL) -> Estimate:
    """Estimate the ratio of two Poisson means. The interval is exact: given their sum, the first count is binomial."""
    low, high = binomial_interval(first, first + second, tail)
    return Estimate(first / second if second else None, low / (1 - low), high / (1 - high) if high < 1 else None)


def binomial_interval(passed: float, total: float, tail: float = TAIL) -> tuple[float, float]:
    """Return Clopper and Pearson's interval, which leaves out the probability `tail` on each side."""
    low = betaincinv(passed, total - passed + 1, tail) if passed > 0 else 0.0
    high = betaincinv(passed + 1, total - passed, 1 - tail) if passed < total else 1.0
    return float(low), float(high)


def effective_size(weights: Array) -> float:
    return Sums.of(weights).effective


def effective_trials(passed: Sums, total: Sums) -> float:
    """Return the number of unweighted trials that would fix a fraction as well, up to the effective sample size."""
    value = passed.weight / total.weight
    variance = ((1 - value) ** 2 * passed.squares + value**2 * (total.squares - passed.squares)) / total.weight**2
    return min(value * (1 - value) / variance, total.effective) if value < 1 and variance > 0 else total.effective
