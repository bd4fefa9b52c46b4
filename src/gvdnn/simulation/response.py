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
from gvdnn.simulation.apparatus import OCTAVES, ZENITHS, Apparatus, Cluster
from gvdnn.simulation.electronics import (
    DEAD,
    PULSE,
    UNASKED,
    Board,
    add_pulse,
    integrate,
    new_board,
    read_out,
    trigger_time,
    with_room,
)
from gvdnn.simulation.lean import Record, lean
from gvdnn.simulation.optics import shine

MIN_CHARGE = 0.1  # p.e.


class Passage(NamedTuple):
    """One primary's."""

    cos: float  # of the zenith
    sin: float
    strings: Array  # (2, strings): each one's u, and how far ahead of the centre it stands
    sources: Array  # of the whole batch; this primary's are first:last
    first: int
    last: int
    muons: Array  # of the whole batch
    crowd: float
    dead_share: float


@kernel
def respond(
    primaries: Array, muons: Array, sources: Array, offsets: Array, apparatus: Apparatus, rng: Generator
) -> tuple[Array, Array]:
    """The hits, and the offsets at which each primary's begin. One that did not trigger has none."""
    board = new_board(apparatus.electronics, np.max(offsets[1:] - offsets[:-1]))
    strings = np.empty((2, len(apparatus.cluster.strings)))
    hits, ends = np.empty(0, PULSE), np.zeros(len(offsets), np.int64)
    done = 0
    while done < len(primaries):
        hits = with_room(hits, ends[done], 2 * board.pulses.size)
        done = _respond(done, primaries, muons, sources, offsets, apparatus, rng, board, strings, hits, ends)
    return hits[: ends[-1]], ends


@lean
def _respond(first, primaries, muons, sources, offsets, apparatus, rng, board, strings, hits, ends):
    least, most = apparatus.electronics.dead_share
    for i in range(first, len(primaries)):
        if ends[i] + board.pulses.size > len(hits):
            return i
        primary = primaries[i]
        east, north = math.cos(primary.azimuth), math.sin(primary.azimuth)
        for k in range(strings.shape[1]):
            x, y = apparatus.cluster.strings[k, 0], apparatus.cluster.strings[k, 1]
            strings[0, k], strings[1, k] = y * east - x * north, x * east + y * north
        passage = Passage(
            np.float64(primary.cos),
            np.float64(primary.sin),
            strings,
            sources,
            offsets[i],
            offsets[i + 1],
            muons,
            math.sqrt(primary.n_muons),
            least + (most - least) * rng.random(),
        )
        for channel in range(len(board.counts)):
            board.counts[channel] = UNASKED
        ends[i + 1] = ends[i]
        if _triggers(passage, board, apparatus, rng):
            for channel in range(len(board.counts)):
                _expose(channel, passage, board, apparatus, rng)
            ends[i + 1] = read_out(board, apparatus.electronics, rng, hits, ends[i])
    return len(primaries)


@lean
def _triggers(passage: Passage, board: Board, apparatus: Apparatus, rng: Generator) -> bool:
    cluster, ranges, electronics = apparatus.cluster, apparatus.ranges, apparatus.electronics
    row = int((passage.cos + 1) * ZENITHS + 0.5)
    for n in range(passage.first, passage.last):
        source = passage.sources[n]
        # In a bundle, faint sources add up. Each is taken to be as bright as if all the muons had made it.
        reach = (
            ranges.shower[row, _octave(passage.crowd * source.energy)]
            if source.energy
            else ranges.track[row, _octave(passage.crowd)]
        )
        # A shower's reach is a sphere, and a track's a cylinder
        point = 1.0 if source.energy else 0.0
        ahead = (source.s if source.energy else 0.0) * passage.sin - source.v * passage.cos
        if source.u**2 + point * ahead**2 > (cluster.radius + reach) ** 2:
            continue
        for string in range(len(cluster.strings)):
            room = (
                reach**2
                - (passage.strings[0, string] - source.u) ** 2
                - point * (passage.strings[1, string] - ahead) ** 2
            )
            if room <= 0:
                continue
            lowest, beyond = _storeys_within(room, source, string, passage, cluster)
            for storey in range(lowest, beyond):
                channel = string * cluster.storeys + storey
                u, v, s = _position(string, storey, passage, cluster)
                if (
                    shine(source, u, v, s, passage.cos, passage.sin, apparatus.optics)[0] * passage.crowd
                    <= ranges.faintest
                ):
                    continue
                if _expose(channel, passage, board, apparatus, rng) < electronics.high:
                    continue
                for lower in range(max(channel - 1, 0), channel + 1):
                    if electronics.paired[lower]:
                        _expose(lower + (lower == channel), passage, board, apparatus, rng)
                        if trigger_time(board, lower, electronics) < math.inf:
                            return True
    return False


@lean
def _storeys_within(room: float, source: Record, string: int, passage: Passage, cluster: Cluster) -> tuple[int, int]:
    """The range of a string's storeys that are inside the sphere round a shower, or the cylinder round a track."""
    cos, sin, ahead = passage.cos, passage.sin, passage.strings[1, string]
    if source.energy:
        z, half = source.v * sin + source.s * cos, math.sqrt(room)
    else:
        z, half = (source.v + ahead * cos) / sin, math.sqrt(room) / sin
    above = (z + cluster.half_height) / cluster.spacing + 1
    return int(max(above - half / cluster.spacing, 0)), int(min(above + half / cluster.spacing, cluster.storeys))


@lean
def _octave(brightness: float) -> int:
    octave = 0
    while 1 << octave < brightness and octave < OCTAVES - 1:
        octave += 1
    return octave


@lean
def _position(string: int, storey: int, passage: Passage, cluster: Cluster) -> tuple[float, float, float]:
    ahead, z = passage.strings[1, string], storey * cluster.spacing - cluster.half_height
    return passage.strings[0, string], z * passage.sin - ahead * passage.cos, z * passage.cos + ahead * passage.sin


@lean
def _expose(channel: int, passage: Passage, board: Board, apparatus: Apparatus, rng: Generator) -> float:
    """Draw a module's pulses, unless that has been done. Returns the largest charge among them."""
    electronics = apparatus.electronics
    if board.counts[channel] == UNASKED:
        board.counts[channel] = DEAD
        if electronics.working[channel] and rng.random() >= passage.dead_share:
            board.counts[channel] = 0
            string, storey = divmod(channel, apparatus.cluster.storeys)
            u, v, s = _position(string, storey, passage, apparatus.cluster)
            wait = (
                rng.standard_exponential()
            )  # one Poisson process runs through all sources, so a dark one costs no draw
            for n in range(passage.first, passage.last):
                mean, t = shine(passage.sources[n], u, v, s, passage.cos, passage.sin, apparatus.optics)
                wait -= mean
                if wait < 0:
                    count = 1 + _poisson(-wait, rng)
                    q = max(count + electronics.charge_spread * math.sqrt(count) * rng.standard_normal(), MIN_CHARGE)
                    add_pulse(board, channel, t + electronics.time_jitter * rng.standard_normal(), q, True)
                    passage.muons[passage.sources[n].muon].counted = True
                    wait = rng.standard_exponential()
            integrate(board, channel, electronics)
    largest = 0.0
    for slot in range(board.counts[channel]):
        largest = max(largest, board.pulses[slot, channel].q)
    return largest


@lean
def _poisson(mean: float, rng: Generator) -> float:
    """numpy's own allocates. From 50 on a Gaussian will do."""
    if mean > 50:
        return max(float(np.rint(mean + math.sqrt(mean) * rng.standard_normal())), 0.0)
    count = 0.0
    mean -= rng.standard_exponential()
    while mean > 0:
        count, mean = count + 1, mean - rng.standard_exponential()
    return count
