"""What the collaboration's ROOT and HDF5 files have in common."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gvdnn.events.keys import key_of
from gvdnn.events.table import Array, Columns

CHANNELS_PER_CLUSTER = 288
CHANNELS_PER_STRING = 36
UNSET = -1000  # as a reconstructed z centre


class Place(NamedTuple):
    leaf: str  # of BRecoMuon, in ROOT
    column: int  # of reco_prty, in HDF5


RECO = {
    "reco_zenith": Place("fThetaRec", 0),
    "reco_azimuth": Place("fPhiRec", 1),
    "reco_zenith_error": Place("fThetaErr", 2),
    "reco_objective": Place("fFuncValue", 4),
    "reco_hits": Place("fNHits", 8),
    "reco_strings": Place("fNStrings", 9),
    "reco_covariance": Place("fCovMatrixStatus", 13),
    "reco_p_hit": Place("fPHit", 18),
    "reco_z_centre": Place("fEvCenterZ", 19),
    "reco_z_distance": Place("fZDist", 20),
    "reco_triplets": Place("fNTriplets", 21),
    "reco_calls": Place("fNCalls", 22),
}


def primary_columns(zenith: Array, azimuth: Array, energy: Array, n_muons: Array, weight: Array) -> Columns:
    """Return the primary's columns and a key made of them, which all formats and all pieces of an event share."""
    return Columns(
        key=key_of(zenith, azimuth, energy),
        zenith=zenith,
        azimuth=azimuth,
        energy=energy,
        n_muons=n_muons.astype(np.int32),
        weight=weight,
    )


def muon_table(stored: Array) -> Array:
    """Return muons as `track_residuals` takes them, from rows of zenith and azimuth (rad), x, y, z and time."""
    zenith, azimuth = stored[:, :2].astype(np.float64).T
    direction = np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth), np.cos(zenith)
    return np.column_stack([*direction, stored[:, 2:]])


def header_columns(season: Array, cluster: Array, run: Array, number: Array, *clock: Array) -> Columns:
    """Return the header's columns. `clock` is seconds and nanoseconds since 1970, where the file has them."""
    columns = Columns(season=season.astype(np.int32), cluster=cluster.astype(np.int32), run=run.astype(np.int32))
    if clock:
        seconds, nanoseconds = clock
        columns["time_ns"] = seconds.astype(np.int64) * 1_000_000_000 + nanoseconds
    return Columns(columns | {"key": key_of(season, cluster, run, number)})


def reco_columns(stored: Mapping[str, Array], centre_z: Array) -> Columns:
    """Return the standard reconstruction's values, with the z centre made relative, or NaN where it is unset."""
    z_centre = np.where(stored["reco_z_centre"] == UNSET, np.nan, stored["reco_z_centre"] - centre_z)
    return Columns({name: values.astype(np.float32) for name, values in {**stored, "reco_z_centre": z_centre}.items()})
