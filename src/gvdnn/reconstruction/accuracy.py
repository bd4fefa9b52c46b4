"""How far reconstructed directions and energies are from the truth, and whether their errors cover it.

The rows have the columns of the predictions, and `true_zenith`, `true_azimuth` and `true_log10_energy`.
"""

import numpy as np

from gvdnn.events.table import Array, Columns
from gvdnn.reconstruction.track_fit import unit_vectors

DIRECTION_COVERAGE, ENERGY_COVERAGE = 0.9, 0.68  # how often the errors are to hold the truth
ENERGIES = {"muon_energy": "the muon's energy", "energy": "the primary's energy"}  # by their columns
LOWEST_ENERGY = 1.0  # GeV; a muon that stops before the cluster has none left, and counts as having this


def log10_energy(energy: Array) -> Array:
    return np.asarray(np.log10(np.maximum(energy, LOWEST_ENERGY)))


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
