"""Scan-fit, Baikal-GVD's standard noise filter (arXiv:2108.00208), with greedy cliques in place of all of them."""

import math

import numpy as np

from gvdnn.events.jit import kernel
from gvdnn.events.light import GROUP_VELOCITY, LAG, LIGHT_SPEED
from gvdnn.events.table import Array, Events
from gvdnn.reconstruction.track_fit import TIME_SCALE, fit_positions, sky, space_time

GRID_STEP = 6.0  # degrees
SLACK = 30.0  # ns, in both kinds of link
MUON_WINDOW = 137.0  # ns around a muon's flight time between two modules
ROAD = 66.0  # m across the track, between linked hits
SAME_MODULE = 1.0  # m
MIN_CAUSAL, MIN_ALIGNED, MIN_STRINGS = 8, 7, 2  # hits in the two kinds of clique, and strings in the first
MAX_HITS = 512  # of a larger event only the brightest are looked at, since the time grows as the cube


def scan_fit(events: Events) -> Array:
    """Mark the hits that scan-fit calls signal. In an event where it finds no track, it keeps none."""
    mask, hits, grid = np.zeros(events.offsets[-1], bool), space_time(events), sky(GRID_STEP)
    for event in np.flatnonzero(events.n_hits >= MIN_CAUSAL):  # a scan takes a thousand times as long as this loop
        start, stop = events.offsets[event : event + 2]
        index = start + np.argsort(-events.hits.q[start:stop], kind="stable")[:MAX_HITS]
        cliques = _causal_cliques(hits[index])
        index = index[cliques[_near_largest(cliques, MIN_CAUSAL, 2)].any(axis=0)]
        if len(np.unique(events.hits.string[index])) < MIN_STRINGS:
            continue
        cliques = _aligned_cliques(hits[index], grid)
        if (kept := _near_largest(cliques, MIN_ALIGNED, 1)).any():
            _, losses = fit_positions(hits[index], cliques[kept], grid[kept], TIME_SCALE)
            mask[index] = cliques[kept][np.argmin(losses)]
    return mask


def _near_largest(cliques: Array, least: int, within: int) -> Array:
    sizes = cliques.sum(axis=1)
    return np.asarray(sizes >= max(least, sizes.max() - within))


@kernel
def _causal_cliques(hits: Array) -> Array:
    """Return (hits, hits): for each hit a clique that holds it, of hits that one muon's light could connect."""
    n = len(hits)
    linked = np.ones((n, n), np.bool_)
    for i in range(n):
        for j in range(i):
            x, y, z, dt = _between(hits, i, j)
            distance, dt = math.sqrt(x * x + y * y + z * z), abs(dt)
            causal = dt < distance / GROUP_VELOCITY + SLACK and abs(dt - distance / LIGHT_SPEED) <= MUON_WINDOW
            linked[i, j] = linked[j, i] = causal and distance > SAME_MODULE
    cliques, missing = linked.copy(), np.empty(n, np.int32)
    for seed in range(n):
        _shrink(linked, cliques[seed], missing)
    return cliques


@kernel
def _aligned_cliques(hits: Array, directions: Array) -> Array:
    """Return (directions, hits): for each direction a clique of hits that a muon along it could have caused."""
    n = len(hits)
    linked, missing = np.ones((n, n), np.bool_), np.empty(n, np.int32)
    cliques = np.ones((len(directions), n), np.bool_)
    for row in range(len(directions)):
        for i in range(n):
            for j in range(i):
                x, y, z, dt = _between(hits, i, j)
                along = x * directions[row, 0] + y * directions[row, 1] + z * directions[row, 2]
                squared = x * x + y * y + z * z
                across = math.sqrt(max(squared - along * along, 0.0))
                in_time = abs(dt * LIGHT_SPEED - along) <= LAG * across + SLACK * LIGHT_SPEED
                linked[i, j] = linked[j, i] = in_time & (across <= ROAD) & (squared > SAME_MODULE**2)
        _shrink(linked, cliques[row], missing)
    return cliques


@kernel
def _between(hits: Array, i: int, j: int) -> tuple[float, float, float, float]:
    return hits[i, 0] - hits[j, 0], hits[i, 1] - hits[j, 1], hits[i, 2] - hits[j, 2], hits[i, 3] - hits[j, 3]


@kernel
def _shrink(linked: Array, members: Array, missing: Array) -> None:
    """Make `members` a clique: drop the one that lacks most links until none lacks any, then take back what fits.

    Hits come brightest first, and of equals the faintest is dropped. `missing` is room to work in.
    """
    n = len(members)
    missing.fill(0)
    for i in range(n):
        if members[i]:
            for j in range(n):
                missing[j] += not linked[i, j]
    while True:
        worst, most = -1, 1
        for i in range(n):
            if members[i] and missing[i] >= most:
                worst, most = i, missing[i]
        if worst < 0:
            break
        members[worst] = False
        for j in range(n):
            missing[j] -= not linked[worst, j]
    for i in range(n):
        if not members[i] and not missing[i]:
            members[i] = True
            for j in range(n):
                missing[j] += not linked[i, j]
