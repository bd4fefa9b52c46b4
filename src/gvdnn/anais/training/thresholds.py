"""A threshold for each module and energy bin, which follows the data and not its fluctuations."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from gvdnn.anais.selection.grid import Grid, span_of
from gvdnn.core.errors import UserError
from gvdnn.events.table import Array, Columns

OWN_SIGMAS = 4.0  # by which a module must differ from the others to get its own threshold; there are some 70 cells


class Scored(NamedTuple):
    events: Columns
    score: Array


class Bin(NamedTuple):
    """The sorted scores in one energy bin, of one module or of all."""

    signal: Array
    background: Array

    def passing(self, threshold: float | Array) -> tuple[Array, Array]:
        """Return the numbers of signal and background events that reach `threshold`."""
        signal, background = (len(scores) - np.searchsorted(scores, threshold) for scores in self)
        return np.asarray(signal), np.asarray(background)

    def threshold(self, efficiency: float | None) -> float:
        """Return the highest threshold with this efficiency, or else the one that minimises background / efficiency^2.

        The background is taken two errors too high. Otherwise a hard cut that leaves next to none by chance could win.
        """
        if efficiency is not None:
            return float(self.signal[min(int((1 - efficiency) * len(self.signal) + 1e-6), len(self.signal) - 1)])
        kept, passing = self.passing(self.signal)
        return float(self.signal[np.argmin((passing + 1 + 2 * np.sqrt(passing + 1)) / kept**2)])


def efficiency_line(points: float | list[tuple[float, float]], grid: Grid) -> Array:
    """Return the efficiency at each bin's centre, from one number or from points (keV, efficiency)."""
    energies, shares = np.array(sorted(points) if isinstance(points, list) else [(0, points)]).T
    return np.asarray(np.interp(grid.edges[:-1] + np.diff(grid.edges) / 2, energies, shares))


def set_thresholds(grid: Grid, signal: Scored, background: Scored, min_events: int, efficiency: Array | None) -> Array:
    """Return thresholds for the `efficiency` of each bin, or else for the best sensitivity.

    The modules that are alike set them together. A threshold is finite, so a score of -inf never passes.
    """
    n_modules, n_bins = grid.shape
    by_cell = []
    for events, score in (signal, background):
        cells = grid.cells(events)
        order = np.lexsort((score, cells))
        by_cell.append(np.split(score[order], np.searchsorted(cells[order], np.arange(n_modules * n_bins)))[1:])
    thresholds, pooled = np.full(grid.shape, np.nan), []
    for bin_, energy in enumerate(pairwise(grid.edges)):
        modules = [Bin(*scores) for scores in zip(*(scores[bin_::n_bins] for scores in by_cell), strict=True)]
        if not any(len(scores.signal) for scores in modules):
            raise UserError(f"data.neutron has too few events at {span_of(energy)}; change physics.bins")
        target = None if efficiency is None else float(efficiency[bin_])
        alike = _alike(modules, min_events, target)
        pooled.append(_pooled([modules[row] for row in alike]))
        for row in set(range(n_modules)) - set(alike):
            thresholds[row, bin_] = modules[row].threshold(target)
    if efficiency is None:  # more light can only help, so the best efficiency rises with the energy
        best = [scores.passing(scores.threshold(None))[0] / len(scores.signal) for scores in pooled]
        efficiency = isotonic_regression(best).x
    common = [scores.threshold(target) for scores, target in zip(pooled, efficiency, strict=True)]
    return np.asarray(np.maximum(np.where(np.isnan(thresholds), common, thresholds), np.finfo(float).min))


def _pooled(modules: Sequence[Bin]) -> Bin:
    return Bin(*(np.sort(np.concatenate(scores)) for scores in zip(*modules, strict=True)))


def _alike(modules: Sequence[Bin], min_events: int, efficiency: float | None) -> list[int]:
    """Return the modules that one threshold suits, after taking out those that it does not, the worst first."""
    alike = list(range(len(modules)))
    while len(judged := [row for row in alike if len(modules[row].signal) >= min_events]) > 1:
        common = _pooled([modules[row] for row in alike]).threshold(efficiency)
        misfits = [_misfit(modules[row], common, efficiency) for row in judged]
        if max(misfits) < OWN_SIGMAS:
            break
        alike.remove(judged[np.argmax(misfits)])
    return alike


def _misfit(scores: Bin, common: float, efficiency: float | None) -> float:
    """Return in sigma how much better a module's own threshold does than the common one."""
    kept, passing = np.array(scores.passing(np.array([common, scores.threshold(efficiency)]))) + 1.0
    if efficiency is not None:
        return float(abs(kept[0] - kept[1]) / np.sqrt(len(scores.signal) * efficiency * (1 - efficiency) + 1))
    gain = np.log(passing[0] / passing[1]) - 2 * np.log(kept[0] / kept[1])
    variance = abs(1 / passing[0] - 1 / passing[1]) + 4 * abs(1 / kept[0] - 1 / kept[1])  # of the events between them
    return float(gain / np.sqrt(variance)) if variance else 0.0
