"""Cherenkov light in water, as the collaboration's Monte Carlo has it."""

import math

import numpy as np

from gvdnn.events.jit import kernel
from gvdnn.events.table import Array

LIGHT_SPEED = 0.299792458  # m/ns, in vacuum; also a muon's
GROUP_INDEX = 1.37
GROUP_VELOCITY = LIGHT_SPEED / GROUP_INDEX  # m/ns
LAG = math.sqrt(GROUP_INDEX**2 - 1)  # light arrives later than the muon passes by so many m for each m from the track


@kernel
def track_residuals(
    offsets: Array, t: Array, x: Array, y: Array, z: Array, muon_offsets: Array, muons: Array, n: float = GROUP_INDEX
) -> tuple[Array, Array]:
    """Return each hit's observed minus expected time for the muon that fits best, and its distance to the nearest.

    A row of `muons` is a unit direction (3), a point on the track (3) and the time there. Tracks have no ends.
    The hits of an event without muons get NaN.
    """
    t_res = np.full(len(t), np.nan, np.float32)
    distance = np.full(len(t), np.nan, np.float32)
    lag = math.sqrt(n * n - 1)
    for event in range(len(offsets) - 1):
        for hit in range(offsets[event], offsets[event + 1]):
            best = nearest = math.inf
            for m in range(muon_offsets[event], muon_offsets[event + 1]):
                dx, dy, dz = x[hit] - muons[m, 3], y[hit] - muons[m, 4], z[hit] - muons[m, 5]
                along = dx * muons[m, 0] + dy * muons[m, 1] + dz * muons[m, 2]
                across = math.sqrt(max(dx * dx + dy * dy + dz * dz - along * along, 0.0))
                residual = t[hit] - muons[m, 6] - (along + across * lag) / LIGHT_SPEED
                best = residual if abs(residual) < abs(best) else best
                nearest = min(nearest, across)
            if best != math.inf:
                t_res[hit], distance[hit] = best, nearest
    return t_res, distance
