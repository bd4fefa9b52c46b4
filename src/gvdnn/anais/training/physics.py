"""From counts to efficiencies, a spectrum and a sensitivity. Tables are (modules, energy bins)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from scipy.special import gammaincinv, ndtri

from gvdnn.anais.modules import ByModule, of_modules
from gvdnn.anais.selection.grid import Grid, span_of
from gvdnn.anais.training.thresholds import Scored
from gvdnn.core.settings import Settings
from gvdnn.events.table import Array
from gvdnn.statistics.estimates import TAIL, Estimate, Proportion


class Modulation(Settings):
    energy: tuple[float, float]  # keV
    amplitude: PositiveFloat  # counts/keV/kg/day

    def __str__(self) -> str:
        return span_of(self.energy)


class Physics(Settings):
    bins: list[float] = Field(min_length=2)  # keV
    min_events: PositiveInt
    mass: ByModule  # kg
    days: ByModule
    modulation: list[Modulation] = Field(min_length=1)

    @model_validator(mode="after")
    def _ranges_fit(self) -> Self:
        if any(low >= high for low, high in pairwise(self.bins)):
            raise ValueError("bins must rise")
        for modulation in self.modulation:
            if not (set(modulation.energy) <= set(self.bins) and modulation.energy[0] < modulation.energy[1]):
                raise ValueError(f"the modulation's range, {modulation}, must run from one edge of bins to a later one")
        return self

    def masses(self, grid: Grid) -> Array:
        return of_modules(self.mass, grid.modules, "stage.physics.mass")

    def exposures(self, grid: Grid) -> Array:
        """Return each module's kg days in the search whose sensitivity is forecast."""
        return np.asarray(self.masses(grid) * of_modules(self.days, grid.modules, "stage.physics.days"))


@dataclass(frozen=True)
class Outcome:
    """What a filter leaves of neutron and background events."""

    grid: Grid
    physics: Physics
    neutrons: Array
    kept: Array  # of the neutrons
    counts: Array  # of the background that passes
    live_days: Array  # (modules,)

    @classmethod
    def of(
        cls, grid: Grid, physics: Physics, thresholds: Array, signal: Scored, background: Scored, days: Array
    ) -> Self:
        kept, counts = (grid.count(one.events, grid.passes(*one, thresholds)) for one in (signal, background))
        return cls(grid, physics, grid.count(signal.events), kept, counts, days)

    def efficiency(self, energy: tuple[float, float], row: int | slice = slice(None)) -> Proportion:
        """Return the efficiency of one module's row, or of all modules together."""
        bins = self.grid.within(energy)
        return Proportion.of(int(self.kept[row, bins].sum()), int(self.neutrons[row, bins].sum()))

    @cached_property
    def is_thin(self) -> Array:
        """The cells with too few neutron events, which take the efficiency of all modules together."""
        return self.neutrons < self.physics.min_events

    @cached_property
    def trials(self) -> tuple[Array, Array]:
        """The kept and all neutron events that give each cell its efficiency."""
        kept, total = (np.where(self.is_thin, table.sum(axis=0), table) for table in (self.kept, self.neutrons))
        return kept, total

    def rate(self, energy: tuple[float, float]) -> Estimate | None:
        """Return the rate of all modules, corrected for efficiency, in counts/keV/kg/day.

        It is a weighted sum of counts, and its interval is that of a Poisson count with the same relative error.
        """
        if (inverse := self._inverse_efficiency(energy)) is None:
            return None
        weights = inverse / (energy[1] - energy[0]) / (self.physics.masses(self.grid) @ self.live_days)
        terms, typical = weights * self.counts, weights[weights > 0]
        value, variance = terms.sum(), np.sum(weights * terms) + self._efficiency_variance(terms)
        low = _gamma_quantile(value, variance, TAIL) if value else 0.0
        high = _gamma_quantile(value + typical.mean(), variance + np.mean(typical**2), 1 - TAIL)
        return Estimate(float(value), low, high)

    def sensitivity(self, modulation: Modulation) -> Estimate | None:
        """Return S_m / sigma. Each module has sigma^2 = 2 <B / efficiency> / (dE M T), and they add as 1 / sigma^2."""
        if (inverse := self._inverse_efficiency(modulation.energy)) is None:
            return None
        width = modulation.energy[1] - modulation.energy[0]
        weights = inverse**2 / (width * self.physics.masses(self.grid) * self.live_days)[:, None]
        terms = weights * self.counts
        mean = terms.sum(axis=1)  # <B / efficiency>
        if not mean.all():
            return None
        # The inverse of a fluctuating sum is too high on average, by its relative variance.
        precision = width * self.physics.exposures(self.grid) / 2 / (mean + np.sum(weights * terms, axis=1) / mean)
        pull = (precision / precision.sum() / mean)[:, None]  # of a module's mean on the logarithm of the total
        # Half a count is added, since a cell that is low by chance would otherwise also claim a small error.
        variance = np.sum((pull * weights) ** 2 * (self.counts + 0.5)) + 4 * self._efficiency_variance(pull * terms)
        value, factor = modulation.amplitude * np.sqrt(precision.sum()), np.exp(ndtri(1 - TAIL) * np.sqrt(variance) / 2)
        return Estimate(float(value), float(value / factor), float(value * factor))

    def _inverse_efficiency(self, energy: tuple[float, float]) -> Array | None:
        """Return an estimate without bias, which is 0 outside `energy`, or None if a cell keeps no neutron event."""
        (kept, total), bins = self.trials, self.grid.within(energy)
        return np.where(bins, (total + 1) / (kept + 1), 0) if kept[:, bins].all() else None

    def _efficiency_variance(self, terms: Array) -> float:
        """Return what the efficiencies add to the variance of a sum whose `terms` go as their inverses."""
        kept, total = self.trials
        errors = terms * np.sqrt((total - kept) / (total + 1) / (kept + 1))
        return float(np.sum(errors[~self.is_thin] ** 2) + np.sum(np.sum(errors * self.is_thin, axis=0) ** 2))


def _gamma_quantile(mean: float, variance: float, probability: float) -> float:
    return float(gammaincinv(mean**2 / variance, probability) * variance / mean)
