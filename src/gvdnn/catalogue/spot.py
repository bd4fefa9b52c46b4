"""The densest spot on the sky: a first look for a point source, by counting in circles."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gvdnn.catalogue.columns import stamps
from gvdnn.catalogue.flags import FEWEST
from gvdnn.core.console import progress
from gvdnn.events.sky import SECOND
from gvdnn.events.table import Array
from gvdnn.reconstruction.track_fit import angles_of, unit_vectors

SIDEREAL_DAY = 86_164.0905  # s
WIDEST = 3.0  # a candidate counts if its radius_90 is at most so many times the circle's radius
MOST = 3000  # candidates count, those that point best
SCRAMBLES = 199


@dataclass(frozen=True)
class Spot:
    ra: float
    dec: float
    radius: float  # degrees
    n_candidates: int  # in the fullest circle
    n_used: int  # on the whole sky
    n_by_chance: float  # the median of the fullest circle, over skies with shuffled times
    p_value: float  # the fraction of skies, this one among them, whose fullest circle has as many


def densest_spot(events: pd.DataFrame, radius: float) -> Spot | None:
    """Return None if too few candidates point well enough.

    Shuffling the times among the candidates keeps their directions in the detector, and with them its acceptance and
    live time, but smears out any source in right ascension.
    """
    pointing = events[events["ra"].notna() & (events["radius_90"] <= WIDEST * radius)].nsmallest(MOST, "radius_90")
    if len(pointing) < FEWEST:
        return None
    ra, polar = pointing["ra"].to_numpy(), 90 - pointing["dec"].to_numpy()
    vectors, chord = unit_vectors(polar, ra), 2 * np.sin(np.radians(radius) / 2)
    counts = _neighbours(vectors, chord)
    centre = vectors[counts.argmax()]
    errors = pointing["radius_90"].to_numpy()
    weights = 1 / np.maximum(errors, radius / 5) ** 2
    for _ in range(10):  # the centre moves to the weighted mean of the candidates that may come from it
        total = (weights * (vectors @ centre >= np.cos(np.radians(np.maximum(errors, radius))))) @ vectors
        centre = total / np.linalg.norm(total)

    turned = 360 * (stamps(pointing) / SECOND % SIDEREAL_DAY) / SIDEREAL_DAY
    rng, fullest = np.random.default_rng(0), []
    for _ in progress("shuffling times", unit="skies", iterable=range(SCRAMBLES), leave=False, delay=2):
        fullest.append(_neighbours(unit_vectors(polar, ra - turned + rng.permutation(turned)), chord).max())
    (polar_angle,), (right_ascension,) = angles_of(centre[None])
    return Spot(
        ra=float(right_ascension),
        dec=float(90 - polar_angle),
        radius=radius,
        n_candidates=int(counts.max()),
        n_used=len(pointing),
        n_by_chance=float(np.median(fullest)),
        p_value=float(1 + np.sum(np.array(fullest) >= counts.max())) / (1 + SCRAMBLES),
    )


def _neighbours(vectors: Array, chord: float) -> Array:
    return np.asarray(KDTree(vectors).query_ball_point(vectors, chord, return_length=True))
