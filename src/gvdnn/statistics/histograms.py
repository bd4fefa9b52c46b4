"""Weighted histograms on `hist`, and the intervals of their bins and ratios. `reports.histograms` draws them."""

import numpy as np
from hist import Hist, axis, storage

from gvdnn.events.table import Array
from gvdnn.statistics.estimates import UNKNOWN, Estimate, poisson, ratio_of_counts

Histogram = Hist[storage.Weight]  # each bin has the sum of its weights, and of their squares


def histogram(values: Array, edges: Array, weights: Array | None = None) -> Histogram:
    """Fill a histogram. The outer bins also hold the values beyond them, and NaN is left out."""
    inside = np.clip(np.asarray(values, float), edges[0], np.nextafter(float(edges[-1]), -np.inf))
    return _empty(edges).fill(inside, weight=weights)


def from_bins(edges: Array, values: Array, variances: Array | None = None) -> Histogram:
    """Make a histogram of bins that are filled already. Without `variances`, the values are plain counts."""
    filled = _empty(edges)
    filled[...] = np.stack([values, values if variances is None else variances], axis=-1)
    return filled


def normalised(counts: Histogram) -> Histogram:
    """Scale a histogram so that its bins add up to 1."""
    return counts / float(counts.values().sum() or 1)


def contents(counts: Histogram) -> list[Estimate]:
    """Estimate each bin from its effective number of entries. An empty bin has an upper limit."""
    return [poisson(n).times(weight).limit_if_zero() for n, weight in zip(*_entries(counts), strict=True)]


def ratios(first: Histogram, second: Histogram) -> list[Estimate]:
    """Estimate `first / second` in each bin, for independent samples. Where one of them is empty, there is a limit."""
    return [
        ratio_of_counts(n, m).times(weight / other).limit_if_zero() if weight and other else UNKNOWN
        for n, weight, m, other in zip(*_entries(first), *_entries(second), strict=True)
    ]


def _empty(edges: Array) -> Histogram:
    return Hist(axis.Variable(edges, flow=False), storage=storage.Weight())


def _entries(counts: Histogram) -> tuple[list[float], list[float]]:
    """Return each bin's effective number of entries, and the weight of one. An empty bin gets the typical weight."""
    values, variances = counts.values(), np.asarray(counts.variances())
    typical = np.full(len(values), variances.sum() / (values.sum() or 1))
    weights = np.divide(variances, values, out=typical, where=(values > 0) & (variances > 0))
    return (values / np.where(weights > 0, weights, 1)).tolist(), weights.tolist()
