"""From sources of light to the hits of triggered events.

Only one muon in hundreds triggers. The modules' pulses are independent, so they can be drawn as they are needed: first
on the modules near a source, then beside those that got a high pulse, and on all the others only after a trigger.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gvdnn.events.jit import kernel
from gvdnn.events.table import Array
from gvdnn.simulation.apparatus import Apparatus, Cluster, range_of
from gvdnn.simulation.electronics import (
    DEAD,
    PULSE,
    UNASKED,
    Board,
    add_light,
    integrate,
    new_board,
    read_out,
    trigger_time,
)
from gvdnn.simulation.lean import Record, Records, lean, with_room
from gvdnn.simulation.muons import Batch
from gvdnn.simulation.optics import shine


class Passage(NamedTuple):
    """One primary, and the cluster as it finds it."""

    batch: Batch
    number: int  # in the batch
    cos: float  # of the zenith
    sin: float
    strings: Array  # (2, strings): each one's u, and how far ahead of the centre it stands as seen from above
    dead_share: float


@kernel
def respond(batch: Batch, apparatus: Apparatus, rng: Generator) -> tuple[Array, Array, Records]:
    """The numbers of the primaries that triggered, how many hits each has, and the hits."""
    board = new_board(apparatus.electronics, np.max(batch.offsets[1:] - batch.offsets[:-1]))
    strings = np.empty((2, len(apparatus.cluster.strings)))
    hits, n_hits, counts = np.empty(0, PULSE), 0, np.zeros(len(batch.primaries), np.int64)
    number = _next_trigger(0, batch, strings, board, apparatus, rng)
    while number < len(counts):
        hits = with_room(hits, n_hits, board.pulses.size)
        counts[number] = read_out(board, apparatus.electronics, rng, hits[n_hits:])
        n_hits += counts[number]
        number = _next_trigger(number + 1, batch, strings, board, apparatus, rng)
    return np.flatnonzero(counts), counts[counts > 0], hits[:n_hits]


@lean
def _next_trigger(first: int, batch: Batch, strings: Array, board: Board, apparatus: Apparatus, rng: Generator) -> int:
    """The first primary from `first` on that triggers, whose light is then on the board. Past the end if none does."""
    least, most = apparatus.electronics.dead_share
    for number in range(first, len(batch.primaries)):
        if batch.offsets[number] == batch.offsets[number + 1]:
            continue
        primary = batch.primaries[number]
        east, north = math.cos(primary.azimuth), math.sin(primary.azimuth)
        for string in range(strings.shape[1]):
            x, y = apparatus.cluster.strings[string, 0], apparatus.cluster.strings[string, 1]
            strings[0, string], strings[1, string] = y * east - x * north, x * east + y * north
        for channel in range(len(board.counts)):
            board.counts[channel] = UNASKED
        passage = Passage(batch, number, primary.cos, primary.sin, strings, least + (most - least) * rng.random())
        for n in range(batch.offsets[number], batch.offsets[number + 1]):
            if _triggers_near(batch.sources[n], passage, board, apparatus, rng):
                for channel in range(len(board.counts)):
                    _expose(channel, passage, board, apparatus, rng)
                return number
    return len(batch.primaries)


@lean
def _triggers_near(source: Record, passage: Passage, board: Board, apparatus: Apparatus, rng: Generator) -> bool:
    """Whether a module on which `source` is bright triggers, with the light of all sources."""
    cluster, electronics = apparatus.cluster, apparatus.electronics
    crowd = math.sqrt(passage.batch.primaries[passage.number].n_muons)  # in a bundle, fainter sources add up
    reach = range_of(apparatus.ranges, passage.cos, source.energy, crowd)
    # Modules are within a sphere round a shower, or a cylinder round a track. Both cut a string round one height.
    if source.energy:
        height, slope, squash = source.v * passage.sin + source.s * passage.cos, 0.0, 1.0
        ahead, sphere = source.s * passage.sin - source.v * passage.cos, 1.0
    else:
        height, slope, squash = source.v / passage.sin, passage.cos / passage.sin, passage.sin
        ahead, sphere = 0.0, 0.0
    height, slope = (height + cluster.half_height) / cluster.spacing, slope / cluster.spacing  # in storeys
    step = squash * cluster.spacing
    for string in range(len(cluster.strings)):
        middle = height + slope * passage.strings[1, string]
        room = reach**2 - (passage.strings[0, string] - source.u) ** 2
        room -= sphere * (passage.strings[1, string] - ahead) ** 2
        if room <= (step * (middle - min(max(np.rint(middle), 0), cluster.storeys - 1))) ** 2:  # the nearest module
            continue
        half = math.sqrt(room) / step
        lowest, beyond = int(max(middle - half + 1, 0)), int(min(middle + half + 1, cluster.storeys))
        for storey in range(lowest, beyond):
            channel = string * cluster.storeys + storey
            u, v, s = _position(string, storey, passage, cluster)
            mean, _ = shine(source, u, v, s, passage.cos, passage.sin, apparatus.optics)
            if mean * crowd <= apparatus.ranges.faintest:
                continue
            if _expose(channel, passage, board, apparatus, rng) < electronics.high:
                continue
            for neighbour in (channel - 1, channel + 1):
                lower = min(channel, neighbour)
                if lower >= 0 and electronics.paired[lower]:
                    _expose(neighbour, passage, board, apparatus, rng)
                    if trigger_time(board, lower, electronics) < math.inf:
                        return True
    return False


@lean
def _position(string: int, storey: int, passage: Passage, cluster: Cluster) -> tuple[float, float, float]:
    """A module's u, v and s."""
    ahead, z = passage.strings[1, string], storey * cluster.spacing - cluster.half_height
    return passage.strings[0, string], z * passage.sin - ahead * passage.cos, z * passage.cos + ahead * passage.sin


@lean
def _expose(channel: int, passage: Passage, board: Board, apparatus: Apparatus, rng: Generator) -> float:
    """Draw a module's pulses, unless that has been done. Returns the largest charge among them."""
    electronics, batch = apparatus.electronics, passage.batch
    if board.counts[channel] == UNASKED:
        if not electronics.working[channel] or rng.random() < passage.dead_share:
            board.counts[channel] = DEAD
            return 0.0
        board.counts[channel] = 0
        string, storey = divmod(channel, apparatus.cluster.storeys)
        u, v, s = _position(string, storey, passage, apparatus.cluster)
        wait = rng.standard_exponential()  # one Poisson process runs through all sources: a dark one costs no draw
        for n in range(batch.offsets[passage.number], batch.offsets[passage.number + 1]):
            mean, t = shine(batch.sources[n], u, v, s, passage.cos, passage.sin, apparatus.optics)
            wait -= mean
            if wait < 0:
                add_light(board, channel, t, 1 + _poisson(-wait, rng), electronics, rng)
                batch.muons[batch.sources[n].muon].counted = True
                wait = rng.standard_exponential()
        integrate(board, channel, electronics)
    largest = 0.0
    for slot in range(board.counts[channel]):
        largest = max(largest, board.pulses[slot, channel].q)
    return largest


@lean
def _poisson(mean: float, rng: Generator) -> float:
    """The generator's own allocates. From 50 on, a Gaussian will do."""
    if mean > 50:
        return max(float(np.rint(mean + math.sqrt(mean) * rng.standard_normal())), 0.0)
    count = 0.0
    mean -= rng.standard_exponential()
    while mean > 0:
        count, mean = count + 1, mean - rng.standard_exponential()
    return count
