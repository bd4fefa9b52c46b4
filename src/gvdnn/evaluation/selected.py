"""Scores after the candidates' selection, whose suppression is counted against the reference selection."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from gvdnn.events.table import Array, Columns
from gvdnn.statistics.tails import Scores, WorkingPoint


def failing_unless(eligible: Array, logits: Array) -> Array:
    """Return the logits, with minus infinity for the events that are not eligible or have too few hits for a score."""
    return np.where(eligible, np.fmax(logits, -np.inf), -np.inf)


class Selected(Scores):
    """The logits of one sample. At a suppression S, one event passes for every S that have the reference selection."""

    def __init__(self, logits: Array, weights: Array, reference: Array | None = None) -> None:
        """`reference` marks the events that have that selection. By default all do."""
        super().__init__(logits, weights)
        counted = weights if reference is None else weights[reference]
        self.reference_fraction = float(counted.sum(dtype=np.float64) / (self.weights.sum() or 1))

    @classmethod
    def of(cls, rows: Columns, logit: str, flag: str) -> Self:
        """Take the judged rows that have either selection. Only those with the column `flag` can pass."""
        rows = rows.only(logit, flag, "weight", "reference").take(rows.common | rows.reference)
        return cls(failing_unless(rows[flag], rows[logit]), rows.weight, rows.reference)

    def at_suppression(self, suppression: float) -> WorkingPoint:
        return self.working_point(self.reference_fraction / suppression)

    def needing_a_threshold(self, suppressions: Iterable[float]) -> list[float]:
        """Sort the suppressions, and leave out those that the other cuts reach without any threshold."""
        eligible = self.weights[self.logits > -np.inf].sum() / (self.weights.sum() or 1)
        return [float(one) for one in sorted(suppressions) if 0 < self.reference_fraction / one < eligible]

    def placed(self, suppressions: Array) -> list[float]:
        """Return those of the suppressions at which this sample is large enough to set a threshold."""
        possible = self.needing_a_threshold(suppressions[suppressions < self.effective * self.reference_fraction])
        return [suppression for suppression in possible if not self.at_suppression(suppression).needed]
