"""Modules and energy bins. A table on the grid has the shape (modules, bins)."""

from dataclasses import dataclass

import numpy as np

from gvdnn.events.table import Array, Columns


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
        """Return each event's place in a flattened table, or -1."""
        module = np.searchsorted(self.modules, events.detector) % len(self.modules)
        bin_ = np.searchsorted(self.edges, events.energy, side="right") - 1
        inside = (self.modules[module] == events.detector) & (bin_ >= 0) & (bin_ < self.shape[1])
        return np.where(inside, module * self.shape[1] + bin_, -1)

    def count(self, events: Columns, where: Array | slice = slice(None)) -> Array:
        return np.bincount(self.cells(events)[where] + 1, minlength=np.prod(self.shape) + 1)[1:].reshape(self.shape)

    def passes(self, events: Columns, score: Array, thresholds: Array) -> Array:
        return np.asarray(score >= np.append(thresholds, np.nan)[self.cells(events)])


def span_of(energy: tuple[float, float]) -> str:
    return f"{energy[0]:g}-{energy[1]:g} keV"
