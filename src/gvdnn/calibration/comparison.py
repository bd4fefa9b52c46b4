"""The mean histograms of two samples, and how far apart they are."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.stats import chi2

from gvdnn.events.table import Array, Columns

UNLIKELY = 1e-3  # below this p-value, the distortions do not explain the data


@dataclass(frozen=True)
class Means:
    """Of a sample's histograms, event by event. Events are independent, and an event's bins are not."""

    histograms: Columns  # (events, bins) of each summary
    weights: Array

    @cached_property
    def values(self) -> Array:
        """All summaries' bins, end to end."""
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
    """The matrix that turns their difference into independent unit errors. Bins that others fix get no row."""
    variances, axes = np.linalg.eigh(data.covariance + mc.covariance)
    free = variances > 1e-9 * variances[-1]
    return np.asarray((axes[:, free] / np.sqrt(variances[free])).T)


def agreement(data: Means, mc: Means, n_fitted: int = 0) -> dict[str, Any]:
    pulls = whitening(data, mc) @ (data.values - mc.values)
    distance, freedom = float(pulls @ pulls), max(len(pulls) - n_fitted, 1)
    return {"chi2": distance, "degrees_of_freedom": freedom, "p_value": float(chi2.sf(distance, freedom))}
