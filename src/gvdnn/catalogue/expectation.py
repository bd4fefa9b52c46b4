"""What the model's Monte Carlo expects of the candidates: their zenith angles, and the effective area."""

from typing import NamedTuple

import numpy as np

from gvdnn.events.table import Array
from gvdnn.pipeline.performance import ClassPerformance, Performance
from gvdnn.simulation.cells import centres
from gvdnn.simulation.neutrinos import intensity
from gvdnn.statistics.estimates import Estimate, poisson

STEPS = 20  # of an integral over one bin
FEWEST_EVENTS = 3  # of the Monte Carlo, in a bin that is shown


class Area(NamedTuple):
    edges: Array  # of the neutrino's energy, GeV
    areas: list[Estimate]  # m^2 of one cluster, averaged over the simulated directions


def kept_by_zenith(own: ClassPerformance, edges: Array) -> Array:
    """Return the fraction of triggers that is kept, in bins of the cosine of the true zenith."""
    if not own.kept:
        return np.zeros(len(edges) - 1)
    below = np.append(0, np.cumsum(np.sum(own.kept.fractions, axis=1)))
    return np.asarray(np.diff(np.interp(edges, own.kept.cos_zenith_edges, below)))


def effective_areas(performance: Performance) -> dict[str, Area]:
    """Return the area for each class whose flux is known: the neutrinos kept a second, over the flux that gave them."""
    areas = {}
    for name, own in performance.classes.items():
        if not (own.kept and own.flux and own.rate_hz):
            continue
        lowest, highest = np.log10(own.flux.energy)
        logs = np.clip([lowest, *own.kept.log10_energy_edges[1:-1], highest], lowest, highest)
        cosines = np.clip(own.kept.cos_zenith_edges, *np.cos(np.radians(own.flux.zenith))[::-1]).round(9)
        rows, columns = np.diff(cosines) > 0, np.diff(logs) > 0
        cosines, logs, fractions = np.unique(cosines), np.unique(logs), np.array(own.kept.fractions)[rows][:, columns]

        cos = np.array([centres(cosines[n : n + 2], STEPS) for n in range(rows.sum())])[:, None, :, None]
        energy = 10 ** np.array([centres(logs[n : n + 2], STEPS) for n in range(columns.sum())])[None, :, None, :]
        per_log = np.broadcast_to(intensity(own.flux, energy, cos) * energy * np.log(10), (cos * energy).shape)
        flux = per_log.mean(axis=(2, 3)) * np.outer(2 * np.pi * np.diff(cosines), np.diff(logs))  # per m^2 and s
        area = np.average(own.rate_hz * fractions / flux, axis=0, weights=np.diff(cosines))
        counts = own.triggers * fractions.sum(axis=0)
        shown = [
            poisson(n).times(value / n) if n >= FEWEST_EVENTS else Estimate(None, 0, None)
            for n, value in zip(counts, area, strict=True)
        ]
        areas[name] = Area(10**logs, shown)
    return areas
