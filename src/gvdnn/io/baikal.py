"""What the collaboration's ROOT and HDF5 files have in common."""

import numpy as np

from gvdnn.events.keys import key_of
from gvdnn.events.table import Array, Columns

CHANNELS_PER_CLUSTER = 288
CHANNELS_PER_STRING = 36


def primary_columns(zenith: Array, azimuth: Array, energy: Array, n_muons: Array, weight: Array) -> Columns:
    """The key comes from the primary: every form of the files keeps it, for every piece of a multi-cluster event."""
    return Columns(
        key=key_of(zenith, azimuth, energy),
        zenith=zenith,
        azimuth=azimuth,
        energy=energy,
        n_muons=n_muons.astype(np.int32),
        weight=weight,
    )


def muon_table(zenith: Array, azimuth: Array, x: Array, y: Array, z: Array, t: Array) -> Array:
    """Muons as `track_residuals` takes them, from angles in radians."""
    zenith, azimuth = zenith.astype(np.float64), azimuth.astype(np.float64)
    direction = np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth), np.cos(zenith)
    return np.column_stack([*direction, x, y, z, t])
