"""The paper's ten quality cuts on the standard reconstruction.

They select well-fitted down-going events, for comparing Monte Carlo with data, and remove nearly all neutrinos.
"""

from collections.abc import Callable

import numpy as np

from gvdnn.events.table import Array, Columns

QUALITY_CUTS: dict[str, Callable[[Columns], Array]] = {
    "at least 8 hits on 3 strings": lambda r: (r.reco_hits >= 8) & (r.reco_strings >= 3),
    "covariance status 3": lambda r: r.reco_covariance == 3,
    "log10 pHit > -9": lambda r: r.reco_p_hit > 1e-9,
    "log10(F / (hits - 5)) < 2": lambda r: (r.reco_hits > 5) & (r.reco_objective < 100 * (r.reco_hits - 5)),
    "triplets / hits > 0.1": lambda r: 10 * r.reco_triplets > r.reco_hits,
    "zenith error < 2.5 degrees": lambda r: r.reco_zenith_error < 2.5,
    "z distance > 70 m": lambda r: r.reco_z_distance > 70,
    "z centre < 220 m": lambda r: r.reco_z_centre < 220,  # from the cluster's centre; NaN, for unset, fails
    "fewer than 350 calls": lambda r: r.reco_calls < 350,
    "zenith from 80 to 180 degrees": lambda r: (r.reco_zenith > 80) & (r.reco_zenith < 180),
}


def is_reconstructed(rows: Columns) -> bool:
    return "reco_hits" in rows


def quality_flow(rows: Columns) -> Array:
    """(cuts, events): the event passes this cut and all before it. The last row is the selection."""
    return np.logical_and.accumulate([cut(rows) for cut in QUALITY_CUTS.values()])


def is_well_fitted(rows: Columns) -> Array:
    """Return which events pass the nine cuts that do not ask for a down-going track."""
    return np.asarray(quality_flow(rows)[-2])
