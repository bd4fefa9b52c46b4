"""The filter that the classifiers are compared with: our model of the old cuts, or the group's own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from gvdnn.anais.forests.tmva import TmvaForest, read_weights
from gvdnn.anais.inputs.formula import Formula
from gvdnn.anais.selection.grid import Grid
from gvdnn.anais.training.thresholds import efficiency_line
from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings, Share
from gvdnn.events.table import Array, Columns

OLD_CUTS = "old cuts"
PREFIX = "baseline:"  # of the columns that only the group's filter reads


class Rule(NamedTuple):
    """A score, and how to cut on it. With neither `thresholds` nor `efficiency`, the cut is the most sensitive."""

    score: Callable[[Columns], Array]
    thresholds: Array | None = None  # (bins,)
    efficiency: Array | None = None  # (bins,)


@dataclass(frozen=True)
class Ellipse:
    """A score of how near an event's (P1, log mu_p) is to that of scintillation."""

    centre: Array
    precision: Array
    peaks: int

    def score(self, events: Columns) -> Array:
        offset = _shape(events) - self.centre
        distance = np.sqrt(np.einsum("ni,ij,nj->n", offset, self.precision, offset))
        return np.where(np.minimum(events.n0, events.n1) > self.peaks, -distance, -np.inf)


class OldCuts(Settings):
    """The filter that ANAIS-112 used before its BDT: a cut on P1 and mu_p together, and enough peaks in each PMT."""

    peaks: NonNegativeInt
    efficiency: list[tuple[float, Share]] = Field(min_length=1)

    def rule(self, signal: Columns, grid: Grid) -> Rule:
        shape = _shape(signal)
        ellipse = Ellipse(shape.mean(axis=0), np.linalg.pinv(np.cov(shape.T)), self.peaks)
        return Rule(ellipse.score, efficiency=efficiency_line(self.efficiency, grid))


class Baseline(Settings):
    """The group's own filter: a column that is true for the events that pass, or a TMVA forest."""

    flag: str | None
    tmva: Path | None
    threshold: float | list[float] | None

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if self.flag and self.tmva:
            raise ValueError("give flag or tmva, not both")
        if self.threshold is not None and not self.tmva:
            raise ValueError("threshold goes with tmva")
        return self

    @property
    def is_given(self) -> bool:
        return bool(self.flag or self.tmva)

    @property
    def name(self) -> str:
        return "own cuts" if self.flag else "own TMVA forest" if self.tmva else OLD_CUTS

    @cached_property
    def forest(self) -> TmvaForest | None:
        return read_weights(self.tmva.expanduser()) if self.tmva else None

    @property
    def formulas(self) -> dict[str, str]:
        """The columns or formulas that the filter needs, by name. They are read from the files that have them."""
        if self.flag:
            return {PREFIX + self.flag: self.flag}
        return {PREFIX + text: text for spellings in self._variables.items() for text in spellings}

    @property
    def _variables(self) -> dict[str, str]:
        return self.forest.labels if self.forest else {}

    def score(self, events: Columns) -> Array:
        if self.forest:
            return self.forest.score({name: self._values(events, name) for name in self._variables})
        if PREFIX + str(self.flag) not in events:
            raise UserError(f"no column for stage.baseline.flag={self.flag}")
        return np.asarray(events[PREFIX + str(self.flag)] > 0, float)

    def _values(self, events: Columns, expression: str) -> Array:
        """Return a variable from the file's own columns, or else from our features."""
        for name in (PREFIX + expression, PREFIX + self._variables[expression]):
            if name in events:
                return events[name]
        if not (formula := Formula(expression)).fits(events):
            raise UserError(f"the variable {expression} of stage.baseline.tmva is neither a column nor a feature")
        return np.asarray(formula(events))

    def rule(self, grid: Grid) -> Rule | None:
        """Return the group's filter as a rule, or None if it has given none."""
        threshold = 0.5 if self.flag else self.threshold
        if isinstance(threshold, list) and len(threshold) != grid.shape[1]:
            raise UserError(f"stage.baseline.threshold needs one number, or one for each of the {grid.shape[1]} bins")
        thresholds = None if threshold is None else np.broadcast_to(threshold, grid.shape[1])
        return Rule(self.score, thresholds) if self.is_given else None


def _shape(events: Columns) -> Array:
    return np.column_stack([events.P1, np.log(np.maximum(events.mu_p, 1.0))]).astype(np.float64)  # mu_p in ns
