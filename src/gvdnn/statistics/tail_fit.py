"""A generalised Pareto distribution, fitted to a sample's highest scores to reach a little beyond them.

Any smooth tail tends to this family. Its shape is free, from tails that end to power laws, so that the interval holds
the doubt about the shape.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import brentq

from gvdnn.events.table import Array
from gvdnn.statistics.estimates import TAIL, Estimate, Proportion, Sums

FITTED_EVENTS = 100  # effective events; more would hardly narrow the interval, and would bring in the bulk's shape
FEWEST_EVENTS = 50
SHAPES = np.linspace(-0.6, 0.6, 40)  # the prior is flat; 0, an exponential tail, lies between two of them
SCALES = np.exp(np.linspace(-0.6, 0.6, 31))  # factors on the scale that gives the scores' mean
BINS = 512  # the scores are binned, so that many light events cost no more than a few


def effective_counts(weights: Array, total: Sums) -> Array:
    """Return the effective number of the first 1, 2, ... events.

    It is capped at their part of the whole sample's, so that a few low-weight events cannot claim a small error.
    """
    sums = np.cumsum(weights)
    return np.asarray(np.minimum(sums**2 / np.cumsum(weights**2), sums / total.weight * total.effective))


@dataclass(frozen=True)
class TailFit:
    """The posterior on a grid of shapes and scales, for the scores above `start`."""

    start: float
    fitted: Proportion  # the events above it, of the whole sample
    effective: float  # their effective number
    logits: Array  # theirs, falling
    fractions: Array  # of the whole sample, down to each of them
    shapes: Array
    scales: Array
    posterior: Array

    @classmethod
    def of(cls, logits: Array, weights: Array, total: Sums) -> Self | None:
        """Fit the highest of the falling `logits`, which have positive weights. Too few give None."""
        counts = effective_counts(weights[:-1], total)
        if not len(counts) or counts.max() < FEWEST_EVENTS:
            return None
        n_fitted = 1 + int(np.argmax(counts >= min(FITTED_EVENTS, counts.max())))
        start, effective, weights = float(logits[n_fitted]), float(counts[n_fitted - 1]), weights[:n_fitted]
        excesses = logits[:n_fitted].astype(np.float64) - start
        if not (mean := np.average(excesses, weights=weights)):
            return None
        binned, edges = np.histogram(excesses, BINS, weights=weights * effective / weights.sum())
        centres = (edges[:-1] + edges[1:])[binned > 0] / 2

        shapes = SHAPES.repeat(len(SCALES))
        scales = mean * (1 - shapes) * np.tile(SCALES, len(SHAPES))
        possible = scales + shapes * edges[-1] > 0  # a tail that ends must reach the highest score
        shapes, scales = shapes[possible], scales[possible]
        logs = np.log1p(np.outer(shapes / scales, centres)) @ binned[binned > 0]
        log_likelihood = -effective * np.log(scales) - (1 + 1 / shapes) * logs
        likelihood = np.exp(log_likelihood - log_likelihood.max())
        fitted, fractions = Proportion.of_sums(Sums.of(weights), total), np.cumsum(weights) / total.weight
        return cls(
            start, fitted, effective, logits[:n_fitted], fractions, shapes, scales, likelihood / likelihood.sum()
        )

    def passing(self, logit: float) -> Estimate:
        """Estimate the fraction of the whole sample above a logit beyond `start`. The value is the posterior's mean."""
        survival = self._survival(logit)
        low, high = np.quantile(survival, [TAIL, 1 - TAIL], weights=self.posterior, method="inverted_cdf")
        mean = float(self.posterior @ survival)
        return self.fitted.times_estimate(Estimate(mean, min(float(low), mean), max(float(high), mean)))

    def threshold(self, fraction: float) -> float:
        """Return the logit that lets `fraction` of the sample pass, on average over all tails that fit."""
        assert self.fitted.value
        survival = min(fraction / self.fitted.value, 1 - 1e-9)
        furthest = np.max(self.scales / self.shapes * (survival**-self.shapes - 1))
        excess = brentq(lambda x: self.posterior @ self._survival(self.start + x) - survival, 0, 1.01 * furthest)
        return self.start + float(excess)

    def _survival(self, logit: float) -> Array:
        return np.asarray(np.maximum(1 + self.shapes * (logit - self.start) / self.scales, 0) ** (-1 / self.shapes))
