"""The filter that ANAIS-112 used before its BDT: a cut on P1 and mu_p together, and enough peaks in each PMT."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field, NonNegativeInt

from gvdnn.anais.training.physics import Bin
from gvdnn.core.settings import Settings, Share
from gvdnn.events.table import Array, Columns


@dataclass(frozen=True)
class Ellipse:
    """Scores an event by how near its (P1, log mu_p) is to scintillation's."""

    centre: Array
    precision: Array
    peaks: int

    def score(self, events: Columns) -> Array:
        offset = _shape(events) - self.centre
        distance = np.sqrt(np.einsum("ni,ij,nj->n", offset, self.precision, offset))
        return np.where(np.minimum(events.n0, events.n1) > self.peaks, -distance, -np.inf)


class OldCuts(Settings):
    peaks: NonNegativeInt
    efficiency: list[tuple[float, Share]] = Field(min_length=1)

    def fit(self, signal: Columns) -> Ellipse:
        shape = _shape(signal)
        return Ellipse(shape.mean(axis=0), np.linalg.pinv(np.cov(shape.T)), self.peaks)

    def threshold(self, scores: Bin) -> float:
        """The cut that keeps the wanted share of the signal, or all that have enough peaks."""
        energies, shares = np.array(sorted(self.efficiency)).T
        efficiency = np.interp(scores.energy, energies, shares)
        return float(np.quantile(scores.signal, 1 - efficiency, method="lower"))


def _shape(events: Columns) -> Array:
    return np.column_stack([events.P1, np.log(np.maximum(events.mu_p, 1.0))]).astype(np.float64)  # mu_p in ns
