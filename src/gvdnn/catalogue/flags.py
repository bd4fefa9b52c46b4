"""Candidates that crowd in the detector or in time, as the flashes of calibration LEDs and of sparking modules do."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import pdtrc

from gvdnn.catalogue.columns import BRIGHTEST, stamps
from gvdnn.catalogue.exposure import Exposure
from gvdnn.events.detector import Geometry
from gvdnn.events.sky import SECOND, is_date
from gvdnn.events.table import Array

FLAGS = ["same_place", "burst"]
CHANCE = 1e-3  # that one test flags any of a cluster's candidates, if they are independent of each other
FEWEST = 3  # candidates in a crowd
NEIGHBOURHOOD = 1.5  # in spacings of the modules: a module, and the two next to it on its string
UNEVENNESS = 3.0  # a place may attract so many times the mean; the simulator's central string has up to 1.8
WINDOWS = (1.0, 30.0, 1000.0)  # s, on each side of a candidate


def flagged(events: pd.DataFrame, geometry: Geometry, exposure: Exposure) -> pd.DataFrame:
    """Add the columns `FLAGS`. Each is null for the events that lack the position or the time that it needs."""
    flags = pd.DataFrame(index=events.index, columns=FLAGS, dtype="boolean")
    for cluster, own in events.groupby(events["cluster"].fillna(-1)):
        if len(places := own[BRIGHTEST].dropna()):
            flags.loc[places.index, "same_place"] = _at_one_place(places.to_numpy(), geometry)
        if len(dated := own[is_date(stamps(own))]):
            flags.loc[dated.index, "burst"] = _in_burst(stamps(dated), exposure.live_seconds(int(str(cluster))))
    return events.join(flags)


def is_flagged(events: pd.DataFrame) -> Array:
    return np.asarray(events[FLAGS].fillna(False).to_numpy(bool).any(axis=1))


def _at_one_place(places: Array, geometry: Geometry) -> Array:
    counts = KDTree(places).query_ball_point(places, NEIGHBOURHOOD * geometry.spacing, return_length=True)
    return _is_crowd(counts, UNEVENNESS * 2 * NEIGHBOURHOOD / len(geometry.positions()))


def _in_burst(times: Array, live_seconds: float) -> Array:
    ordered, crowded = np.sort(times), np.zeros(len(times), bool)
    for window in WINDOWS:
        reach = int(window * SECOND)
        counts = np.searchsorted(ordered, times + reach, side="right") - np.searchsorted(ordered, times - reach)
        crowded |= _is_crowd(counts, 2 * window / max(live_seconds, 2 * window))
    return crowded


def _is_crowd(counts: Array, fraction: float) -> Array:
    """Judge each event's count of neighbours, itself among them, if any other is one with the chance `fraction`."""
    chance = pdtrc(np.maximum(counts - 2, 0), fraction * (len(counts) - 1))
    return np.asarray((counts >= FEWEST) & (chance * len(counts) < CHANCE))
