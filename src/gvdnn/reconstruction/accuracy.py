"""How far reconstructed directions and energies are from the truth, and whether their errors cover it.

The rows have the columns of the predictions, and `true_zenith`, `true_azimuth` and `true_log10_energy`.
"""

from itertools import pairwise

import numpy as np

from gvdnn.events.table import Array, Columns
from gvdnn.reconstruction.track_fit import unit_vectors
from gvdnn.statistics.tails import Profile

DIRECTION_COVERAGE, ENERGY_COVERAGE = 0.9, 0.68  # how often the errors are to hold the truth
ENERGIES = {"muon_energy": "the muon's energy", "energy": "the primary's energy"}  # by their columns
LOWEST_ENERGY = 1.0  # GeV; a muon that stops before the cluster has none left, and counts as having this
BINS = {  # the columns by which coverage is checked, and their edges
    "n_signal_hits": (4, 6, 8, 12, 20, 40, 4096),
    "n_signal_strings": (1, 2, 3, 4, 4096),
    "zenith": (0, 20, 40, 60, 80, 180),
    "radius_90": (0, 1, 3, 10, 30, 180),
}


def with_truth(outputs: Columns, truth: Columns, energy: str) -> Columns:
    """Return the outputs and the truth of the events that have both. `energy` names the true column."""
    true_energy = truth.get(energy, np.full(len(truth.zenith), np.nan))
    rows = Columns(outputs, true_zenith=truth.zenith, true_azimuth=truth.azimuth)
    rows["true_log10_energy"] = np.log10(np.maximum(true_energy, LOWEST_ENERGY))
    return rows.take(np.isfinite(rows.zenith + rows.true_zenith + rows.true_azimuth))


def angular_error(rows: Columns) -> Array:
    """Return the angle between the reconstructed direction and the true one, in degrees."""
    chord = unit_vectors(rows.zenith, rows.azimuth) - unit_vectors(rows.true_zenith, rows.true_azimuth)
    return np.asarray(np.degrees(2 * np.arcsin(np.minimum(np.linalg.norm(chord, axis=1) / 2, 1))))


def energy_error(rows: Columns) -> Array:
    """Return the absolute error of log10 of the energy."""
    return np.asarray(np.abs(rows.log10_energy - rows.true_log10_energy))


def within_radius(rows: Columns) -> Array:
    return np.asarray(angular_error(rows) <= rows.radius_90)


def within_ellipse(rows: Columns) -> Array:
    in_zenith = rows.true_zenith - rows.zenith
    in_azimuth = ((rows.true_azimuth - rows.azimuth + 180) % 360 - 180) * np.sin(np.radians(rows.true_zenith))
    offset = (in_zenith + 1j * in_azimuth) * np.exp(-1j * np.radians(rows.ellipse_angle))
    return np.asarray(np.hypot(offset.real / rows.ellipse_major, offset.imag / rows.ellipse_minor) <= 1)


def within_energy_error(rows: Columns) -> Array:
    return np.asarray(energy_error(rows) <= rows.log10_energy_error)


def coverage(rows: Columns, weights: Array) -> dict[str, Profile]:
    """Return how often `radius_90` holds the truth, in the `BINS` of each column."""
    within = within_radius(rows)
    return {name: Profile.of(rows[name], np.array(edges), within, weights) for name, edges in BINS.items()}


def bin_names(column: str) -> list[str]:
    """Name the `BINS` of a column. Counts are whole numbers, and their last bin is open."""
    pairs = list(pairwise(BINS[column]))
    if not column.startswith("n_"):
        return [f"{low}-{high}°" for low, high in pairs]
    return [*(f"{low}-{high - 1}" if high > low + 1 else str(low) for low, high in pairs[:-1]), f"{pairs[-1][0]}+"]
