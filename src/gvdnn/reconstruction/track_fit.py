"""A straight muon track, fitted to the times of hits with the robust loss of scan-fit (arXiv:2108.00208).

`hits` are (hits, 4) float64 rows of x, y, z, t. A track is a unit direction (3), a point on it (3) and its time.
"""

import math

import numpy as np

from gvdnn.events.jit import kernel
from gvdnn.events.light import LAG, LIGHT_SPEED
from gvdnn.events.table import Array, Events

TIME_SCALE = 3.0  # ns; larger residuals count logarithmically
MIN_HITS = 5  # as many as a track has parameters
POSITION, EVERYTHING = 3, 5  # the parameters that are free: the time and two shifts, and then two turns
SEED_STEP = 10.0  # degrees between the directions that a fit starts from
SEEDS = 40  # the best of them are fitted in full; with 10, one fit in twenty ends in a worse minimum than the truth


def sky(step: float) -> Array:
    """Return (directions, 3) unit vectors about `step` degrees apart, on a Fibonacci spiral."""
    n = round(4 * math.pi / math.radians(step) ** 2)
    cos, azimuth = 1 - (2 * np.arange(n) + 1) / n, np.arange(n) * math.pi * (3 - math.sqrt(5))
    return unit_vectors(np.degrees(np.arccos(cos)), np.degrees(azimuth))


def unit_vectors(zenith: Array, azimuth: Array) -> Array:
    zenith, azimuth = np.radians(zenith, dtype=np.float64), np.radians(azimuth, dtype=np.float64)
    return np.column_stack([np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth), np.cos(zenith)])


def angles_of(tracks: Array) -> tuple[Array, Array]:
    """Return the zenith and azimuth of the direction of motion, in degrees."""
    x, y, z = tracks[:, :3].T
    return np.degrees(np.arctan2(np.hypot(x, y), z)), np.degrees(np.arctan2(y, x)) % 360


def space_time(events: Events) -> Array:
    return np.stack([events.hits[name] for name in "xyzt"], axis=1, dtype=np.float64)


def fit_tracks(events: Events) -> Array:
    """Return (events, 7): the track through all hits of each event, or NaN where it has too few."""
    tracks, hits, seeds = np.full((len(events), 7), np.nan), space_time(events), sky(SEED_STEP)
    for event in np.flatnonzero(events.n_hits >= MIN_HITS):  # a fit takes a thousand times as long as this loop
        own = hits[events.offsets[event] : events.offsets[event + 1]]
        starts, losses = fit_positions(own, np.ones((len(seeds), len(own)), bool), seeds, 30.0)
        best = starts[np.argsort(losses)[:SEEDS]]
        tracks[event] = best[np.argmin([_descend(own, track, EVERYTHING, TIME_SCALE, 24) for track in best])]
    return tracks


@kernel
def fit_positions(hits: Array, chosen: Array, directions: Array, scale: float) -> tuple[Array, Array]:
    """Return for each direction the track along it that best fits the hits in its row of `chosen`, and its loss."""
    tracks, losses = np.zeros((len(directions), 7)), np.empty(len(directions))
    own = np.empty_like(hits)
    for row in range(len(directions)):
        track, n = tracks[row], 0
        for hit in range(len(hits)):
            if chosen[row, hit]:
                for column in range(4):
                    own[n, column] = hits[hit, column]
                    track[3 + column] += hits[hit, column]
                n += 1
        for column in range(4):
            track[3 + column] /= n
        for axis in range(3):
            track[axis] = directions[row, axis]
        track[3] += 3.0  # m; on a lone string itself, no shift would have a slope
        track[6] -= 15.0 * LAG / LIGHT_SPEED  # hits are typically 15 m from their track
        losses[row] = _descend(own[:n], track, POSITION, scale, 8 if scale <= TIME_SCALE else 4)
    return tracks, losses


@kernel
def _descend(hits: Array, track: Array, free: int, scale: float, steps: int) -> float:
    """Improve `track` in place by reweighted Gauss-Newton steps. The loss is sum(ln(1 + (r / scale)^2 / 2)) / (n - 2).

    The first steps use a wider scale, at which the loss has fewer false minima.
    """
    system, slope = np.empty((free, free + 1)), np.empty(EVERYTHING)
    loss = 0.0
    for step in range(steps + 1):
        width = scale + 60.0 * max(1 - 1.3 * step / steps, 0.0) ** 3
        dx, dy, dz = track[0], track[1], track[2]
        norm = math.hypot(dx, dy)
        ux, uy = (-dy / norm, dx / norm) if norm > 1e-9 else (1.0, 0.0)  # u and v span the plane across the track
        vx, vy, vz = -dz * uy, dz * ux, dx * uy - dy * ux
        system.fill(0.0)
        for hit in range(len(hits)):
            x, y, z = hits[hit, 0] - track[3], hits[hit, 1] - track[4], hits[hit, 2] - track[5]
            along, u, v = x * dx + y * dy + z * dz, x * ux + y * uy, x * vx + y * vy + z * vz
            across = math.sqrt(u * u + v * v) + 1e-9
            residual = hits[hit, 3] - track[6] - (along + LAG * across) / LIGHT_SPEED
            pull = (residual / width) ** 2 / 2
            if step == steps:
                loss += math.log1p(pull)
                continue
            slope[0], slope[1], slope[2] = 1.0, -LAG * u / across / LIGHT_SPEED, -LAG * v / across / LIGHT_SPEED
            slope[3], slope[4] = u / LIGHT_SPEED + along * slope[1], v / LIGHT_SPEED + along * slope[2]
            for i in range(free):
                weighted = slope[i] / (1 + pull)
                for j in range(free):
                    system[i, j] += weighted * slope[j]
                system[i, free] += weighted * residual
        if step < steps:
            _solve(system)
            track[6] += system[0, free]
            _shift(track, 3, system[1, free], system[2, free], ux, uy, vx, vy, vz)
            if free == EVERYTHING:
                _shift(track, 0, system[3, free], system[4, free], ux, uy, vx, vy, vz)
                length = math.sqrt(track[0] ** 2 + track[1] ** 2 + track[2] ** 2)
                for axis in range(3):
                    track[axis] /= length
    return loss / (len(hits) - 2)


@kernel
def _shift(track: Array, at: int, u: float, v: float, ux: float, uy: float, vx: float, vy: float, vz: float) -> None:
    track[at] += u * ux + v * vx
    track[at + 1] += u * uy + v * vy
    track[at + 2] += v * vz


@kernel
def _solve(system: Array) -> None:
    """Solve damped normal equations. Their right side is in the last column, where the solution ends up.

    LAPACK's overhead on so small a system would be most of a fit's time.
    """
    n = len(system)
    for i in range(n):
        system[i, i] = 1.002 * system[i, i] + 1e-2
    for i in range(n):
        inverse = 1 / system[i, i]
        for j in range(i, n + 1):
            system[i, j] *= inverse
        for other in range(n):
            if other != i:
                factor = system[other, i]
                for j in range(i, n + 1):
                    system[other, j] -= factor * system[i, j]
