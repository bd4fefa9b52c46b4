"""The mean histograms of two samples, and how far apart they are."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.stats import f as fisher

from gvdnn.events.table import Array, Columns
from gvdnn.statistics.estimates import effective_size


@dataclass(frozen=True)
class Means:
    """The means of the histograms of a sample's events. Events are independent, and an event's bins are not."""

    histograms: Columns  # (events, bins) of each summary
    weights: Array

    @cached_property
    def values(self) -> Array:
        """The bins of all summaries, one after the other."""
        return np.concatenate([self._shares @ bins for bins in self.histograms.values()])

    @cached_property
    def covariance(self) -> Array:
        deviations = self._shares[:, None] * (np.hstack(list(self.histograms.values())) - self.values)
        return np.asarray(deviations.T @ deviations)

    def only(self, name: str) -> Self:
        return type(self)(self.histograms.only(name), self.weights)

    @property
    def _shares(self) -> Array:
        return np.asarray(self.weights / self.weights.sum(dtype=np.float64), np.float64)


def whitening(data: Means, mc: Means) -> Array:
    """Return the matrix that turns their difference into independent unit errors. Bins that others fix get no row."""
    variances, axes = np.linalg.eigh(data.covariance + mc.covariance)
    free = variances > 1e-9 * variances[-1]
    return np.asarray((axes[:, free] / np.sqrt(variances[free])).T)


@dataclass(frozen=True)
class ChiSquare:
    chi2: float
    degrees_of_freedom: int
    p_value: float

    def __str__(self) -> str:
        return f"{self.chi2:,.0f} / {self.degrees_of_freedom}"


def agreement(data: Means, mc: Means, n_fitted: int = 0) -> ChiSquare:
    """Return the chi-square between two samples. Its p-value is Hotelling's, since the covariance is estimated."""
    pulls = whitening(data, mc) @ (data.values - mc.values)
    distance, freedom = float(pulls @ pulls), max(len(pulls) - n_fitted, 1)
    sizes = np.array([effective_size(data.weights), effective_size(mc.weights)])
    pooled = np.sum(1 / sizes) ** 2 / np.sum(1 / sizes**3)  # the covariance's degrees of freedom, after Welch
    spare = max(pooled - len(pulls) + 1, 1)
    return ChiSquare(distance, freedom, float(fisher.sf(distance / freedom * spare / pooled, freedom, spare)))
