"""From scores to thresholds, efficiencies, a spectrum and a sensitivity. Tables are (modules, energy bins)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings
from gvdnn.events.table import Array, Columns
from gvdnn.statistics.estimates import CONFIDENCE, Proportion

DRAWS = 2000  # of the counts, for an interval


class Modulation(Settings):
    energy: tuple[float, float]  # keV
    amplitude: PositiveFloat  # counts/keV/kg/day

    def __str__(self) -> str:
        return f"{self.energy[0]:g}-{self.energy[1]:g} keV"


class Physics(Settings):
    bins: list[float] = Field(min_length=2)  # keV
    min_events: PositiveInt
    mass: PositiveFloat  # kg
    days: PositiveFloat
    modulation: list[Modulation] = Field(min_length=1)

    @model_validator(mode="after")
    def _ranges_fit(self) -> Self:
        if any(low >= high for low, high in pairwise(self.bins)):
            raise ValueError("bins must rise")
        for modulation in self.modulation:
            if not (set(modulation.energy) <= set(self.bins) and modulation.energy[0] < modulation.energy[1]):
                raise ValueError(f"the modulation's range, {modulation}, must run from one edge of bins to a later one")
        return self


@dataclass(frozen=True)
class Grid:
    modules: Array  # sorted
    edges: Array  # keV

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.modules), len(self.edges) - 1

    def within(self, energy: tuple[float, float]) -> Array:
        return np.asarray((self.edges[:-1] >= energy[0]) & (self.edges[1:] <= energy[1]))

    def cells(self, events: Columns) -> Array:
        """Each event's place in a flattened table, or -1."""
        module = np.searchsorted(self.modules, events.detector) % len(self.modules)
        bin_ = np.searchsorted(self.edges, events.energy, side="right") - 1
        inside = (self.modules[module] == events.detector) & (bin_ >= 0) & (bin_ < self.shape[1])
        return np.where(inside, module * self.shape[1] + bin_, -1)

    def count(self, events: Columns, where: Array | slice = slice(None)) -> Array:
        return np.bincount(self.cells(events)[where] + 1, minlength=np.prod(self.shape) + 1)[1:].reshape(self.shape)

    def passes(self, events: Columns, score: Array, thresholds: Array) -> Array:
        return np.asarray(score >= np.append(thresholds, np.nan)[self.cells(events)])


class Scored(NamedTuple):
    events: Columns
    score: Array


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Bin(NamedTuple):
    """The sorted scores in one energy bin, of one module or of all."""

    signal: Array
    background: Array
    energy: float  # keV, at the centre


Rule = Callable[[Bin], float]  # gives the threshold


def best_threshold(scores: Bin) -> float:
    """The score that minimises passing background / efficiency^2.

    The background counts two errors high, or a hard cut that happens to leave next to none would now and then win.
    """
    cuts = scores.signal
    kept = len(cuts) - np.searchsorted(cuts, cuts)
    passing = len(scores.background) - np.searchsorted(scores.background, cuts) + 1
    return float(cuts[np.argmin((passing + 2 * np.sqrt(passing)) / kept**2)])


def set_thresholds(grid: Grid, signal: Scored, background: Scored, min_events: int, rule: Rule) -> Array:
    """They are finite, so a score of -inf never passes."""
    thresholds, bins = np.empty(grid.shape), grid.shape[1]
    cells = [grid.cells(scored.events) for scored in (signal, background)]
    for bin_, (low, high) in enumerate(pairwise(grid.edges)):
        rows = [np.flatnonzero((cell >= 0) & (cell % bins == bin_)) for cell in cells]
        if not len(rows[0]):
            raise UserError(f"data.neutron has too few events at {low:g} to {high:g} keV; change physics.bins")
        scores = signal.score[rows[0]], background.score[rows[1]]
        modules = cells[0][rows[0]] // bins, cells[1][rows[1]] // bins
        pooled = Bin(np.sort(scores[0]), np.sort(scores[1]), (low + high) / 2)
        for module in range(grid.shape[0]):
            own = Bin(np.sort(scores[0][modules[0] == module]), np.sort(scores[1][modules[1] == module]), pooled.energy)
            enough = min(len(own.signal), len(own.background)) >= min_events
            thresholds[module, bin_] = rule(own if enough else pooled)
    return np.maximum(thresholds, np.finfo(float).min)


def significance(rate: Array, efficiency: Array, widths: Array, amplitude: float, exposure: float) -> Array:
    """S_m / sigma, from corrected rates in counts/keV/kg/day, (..., modules, bins), and each module's kg days."""
    mean = (rate / efficiency) @ widths / widths.sum()
    variance = 2 * mean / (widths.sum() * exposure)
    return np.asarray(amplitude * np.sqrt(np.sum(1 / variance, axis=-1)))


@dataclass(frozen=True)
class Outcome:
    """What a filter leaves of neutron and background events."""

    grid: Grid
    physics: Physics
    neutrons: Array
    kept: Array  # of the neutrons
    counts: Array  # of the background that passes
    live_days: float

    @classmethod
    def of(
        cls, grid: Grid, physics: Physics, thresholds: Array, signal: Scored, background: Scored, days: float
    ) -> Self:
        kept, counts = (grid.count(one.events, grid.passes(*one, thresholds)) for one in (signal, background))
        return cls(grid, physics, grid.count(signal.events), kept, counts, days)

    def efficiency(self, energy: tuple[float, float], row: int | slice = slice(None)) -> Proportion:
        """Of one module's row, or of all together."""
        bins = self.grid.within(energy)
        return Proportion.of(int(self.kept[row, bins].sum()), int(self.neutrons[row, bins].sum()))

    def rate(self, energy: tuple[float, float]) -> Estimate | None:
        """Corrected for efficiency, in counts/keV/kg/day, over all modules."""
        bins = self.grid.within(energy)
        widths = np.diff(self.grid.edges)[bins]
        return self._estimate(lambda rate, _: (rate[..., bins] @ widths).mean(axis=-1) / widths.sum())

    def sensitivity(self, modulation: Modulation) -> Estimate | None:
        bins, exposure = self.grid.within(modulation.energy), self.physics.mass * self.physics.days
        widths = np.diff(self.grid.edges)[bins]
        return self._estimate(
            lambda rate, share: significance(rate[..., bins], share[..., bins], widths, modulation.amplitude, exposure)
        )

    def _estimate(self, figure: Callable[[Array, Array], Array]) -> Estimate | None:
        """`figure` of the corrected rates and efficiencies, or None if too few events pass to give one.

        The interval comes from redrawing both from their Jeffreys posteriors.
        """
        thin = self.neutrons < self.physics.min_events
        kept, total = (np.where(thin, table.sum(axis=0), table) for table in (self.kept, self.neutrons))
        exposure = np.diff(self.grid.edges) * self.physics.mass * self.live_days
        rng, size = np.random.default_rng(0), (DRAWS, *kept.shape)
        shares = rng.beta(kept + 0.5, total - kept + 0.5, size)
        drawn = figure(rng.gamma(self.counts + 0.5, size=size) / exposure / shares, shares)
        with np.errstate(all="ignore"):
            value = float(figure(self.counts / exposure / (kept / total), kept / total))
        low, high = np.quantile(drawn, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
        return Estimate(value, min(value, float(low)), max(value, float(high))) if np.isfinite(value) else None
