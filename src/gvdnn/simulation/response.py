"""From sources of light to the hits of triggered events.

Only one primary in hundreds triggers. The modules' pulses are independent, so they can be drawn as they are needed:
first on the modules near a source, then beside those that got a high pulse, and on the others only after a trigger.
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
    PulseBuffer,
    add_light,
    first_trigger,
    integrate,
    new_buffer,
    read_out,
    trigger_time,
)
from gvdnn.simulation.kernels import Record, Records, inlined, poisson, with_room
from gvdnn.simulation.muons import Batch
from gvdnn.simulation.optics import shine


class Trial(NamedTuple):
    """One primary, and the cluster as it finds it."""

    sources: Records
    muons: Records  # of the whole batch
    cos: float  # of the zenith
    sin: float
    strings: Array  # (2, strings): each one's u, and how far ahead of the centre it stands as seen from above
    dead_share: float


class Region(NamedTuple):
    """A sphere round a shower, or a cylinder round a track. Both cut a string round one height."""

    radius: float  # m
    u: float
    ahead: float  # m, of a sphere's centre
    sphere: float  # 1 for a sphere, and 0 for a cylinder
    storey: float  # of the cut's middle, on a string that stands at the cluster's centre
    slope: float  # storeys by which that rises for each m ahead
    step: float  # m by which a storey brings a module further from the source


@kernel
def respond(batch: Batch, apparatus: Apparatus, rng: Generator) -> tuple[Array, Array, Records]:
    """Return the numbers of the primaries that triggered, how many hits each has, and the hits."""
    electronics = apparatus.electronics
    buffer = new_buffer(electronics, 2 * np.max(batch.offsets[1:] - batch.offsets[:-1]), 1.0)
    strings, pending = np.empty((2, len(apparatus.cluster.strings))), np.empty(len(buffer.counts), np.bool_)
    near = np.empty(strings.shape[1], np.uint32)
    hits, n_hits, counts = np.empty(0, PULSE), 0, np.zeros(len(batch.primaries), np.int64)
    number = _next_trigger(0, batch, strings, near, pending, buffer, apparatus, rng)
    while number < len(counts):
        hits = with_room(hits, n_hits, buffer.pulses.size)
        batch.primaries[number].trigger_time = trigger = first_trigger(buffer, electronics)
        counts[number] = read_out(buffer, trigger, 1.0, electronics, rng, hits[n_hits:])
        n_hits += counts[number]
        number = _next_trigger(number + 1, batch, strings, near, pending, buffer, apparatus, rng)
    return np.flatnonzero(counts), counts[counts > 0], hits[:n_hits]


@inlined
def _next_trigger(
    first: int,
    batch: Batch,
    strings: Array,
    near: Array,
    pending: Array,
    buffer: PulseBuffer,
    apparatus: Apparatus,
    rng: Generator,
) -> int:
    """Return the first primary from `first` on that triggers, with its light in the buffer, or else their number."""
    (least, most), used = apparatus.electronics.dead_share, True
    for number in range(first, len(batch.primaries)):
        primary, sources = batch.primaries[number], batch.sources[batch.offsets[number] : batch.offsets[number + 1]]
        if not len(sources):
            continue
        east, north = math.cos(primary.azimuth), math.sin(primary.azimuth)
        for string in range(strings.shape[1]):
            x, y = apparatus.cluster.strings[string, 0], apparatus.cluster.strings[string, 1]
            strings[0, string], strings[1, string] = y * east - x * north, x * east + y * north
        if used:
            buffer.counts[:], used = UNASKED, False
        trial = Trial(sources, batch.muons, primary.cos, primary.sin, strings, least + (most - least) * rng.random())
        crowd = math.sqrt(primary.n_muons)  # in a bundle, fainter sources add up
        for source in sources:
            region = _region(
                source, range_of(apparatus.ranges, trial.cos, source.energy, crowd), trial, apparatus.cluster
            )
            for string in near[: _strings_near(region, trial, near)]:
                lowest, beyond = _storeys_within(region, string, trial, apparatus.cluster)
                for storey in range(lowest, beyond):
                    if _light(source, string, storey, trial, apparatus)[0] * crowd > apparatus.ranges.faintest:
                        used = True
                        if _triggers_at(string * apparatus.cluster.storeys + storey, trial, buffer, apparatus, rng):
                            _expose_the_rest(pending, trial, buffer, apparatus, rng)
                            return number
    return len(batch.primaries)


@inlined
def _region(source: Record, radius: float, trial: Trial, cluster: Cluster) -> Region:
    if source.energy:
        height, slope, squash = source.v * trial.sin + source.s * trial.cos, 0.0, 1.0
        ahead, sphere = source.s * trial.sin - source.v * trial.cos, 1.0
    else:
        height, slope, squash = source.v / trial.sin, trial.cos / trial.sin, trial.sin
        ahead, sphere = 0.0, 0.0
    storey = (height + cluster.half_height) / cluster.spacing
    return Region(radius, float(source.u), ahead, sphere, storey, slope / cluster.spacing, squash * cluster.spacing)


@inlined
def _room(region: Region, string: int, trial: Trial) -> float:
    """Return the square of half the length that the region cuts from an endless string. It is negative for a miss."""
    across, ahead = trial.strings[0, string] - region.u, trial.strings[1, string] - region.ahead
    return float(region.radius**2 - across**2 - region.sphere * ahead**2)


@inlined
def _strings_near(region: Region, trial: Trial, near: Array) -> int:
    """Write the strings that the region cuts to `near`, and return their number. This takes no branches."""
    found = np.uint64(0)
    for string in range(trial.strings.shape[1]):
        near[found] = string
        found += np.uint64(_room(region, string, trial) > 0)
    return int(found)


@inlined
def _storeys_within(region: Region, string: int, trial: Trial, cluster: Cluster) -> tuple[int, int]:
    """Return the range of a string's storeys that are inside the region."""
    middle = region.storey + region.slope * trial.strings[1, string]
    half = math.sqrt(max(_room(region, string, trial), 0.0)) / region.step
    return int(max(middle - half + 1, 0)), int(min(middle + half + 1, cluster.storeys))


@inlined
def _light(source: Record, string: int, storey: int, trial: Trial, apparatus: Apparatus) -> tuple[float, float]:
    """Return the mean p.e. from a source on a module, and their time."""
    ahead, z = trial.strings[1, string], storey * apparatus.cluster.spacing - apparatus.cluster.half_height
    v, s = z * trial.sin - ahead * trial.cos, z * trial.cos + ahead * trial.sin
    return shine(source, trial.strings[0, string], v, s, trial.cos, trial.sin, apparatus.optics)


@inlined
def _triggers_at(channel: int, trial: Trial, buffer: PulseBuffer, apparatus: Apparatus, rng: Generator) -> bool:
    """Return whether a module has a high pulse that triggers with a neighbour, in the light of all sources."""
    electronics = apparatus.electronics
    _expose(channel, trial, buffer, apparatus, rng)
    largest = 0.0
    for slot in range(buffer.counts[channel]):
        largest = max(largest, buffer.pulses[slot, channel].q)
    if largest >= electronics.high:
        for neighbour in (channel - 1, channel + 1):
            lower = min(channel, neighbour)
            if lower >= 0 and electronics.paired[lower]:
                _expose(neighbour, trial, buffer, apparatus, rng)
                if trigger_time(buffer, lower, electronics) < math.inf:
                    return True
    return False


@inlined
def _wake(channel: int, trial: Trial, buffer: PulseBuffer, apparatus: Apparatus, rng: Generator) -> bool:
    """Decide whether a module is alive, unless it has been exposed. Return whether it now waits for its light."""
    if buffer.counts[channel] != UNASKED:
        return False
    alive = apparatus.electronics.working[channel] & (rng.random() >= trial.dead_share)
    buffer.counts[channel] = 0 if alive else DEAD
    return bool(alive)


@inlined
def _expose(channel: int, trial: Trial, buffer: PulseBuffer, apparatus: Apparatus, rng: Generator) -> None:
    """Draw a module's pulses from all sources, unless that has been done."""
    if _wake(channel, trial, buffer, apparatus, rng):
        string, storey = divmod(channel, apparatus.cluster.storeys)
        wait = rng.standard_exponential()  # one Poisson process runs through all sources: a dark one costs no draw
        for source in trial.sources:
            mean, t = _light(source, string, storey, trial, apparatus)
            wait -= mean
            if wait < 0:
                add_light(buffer, channel, t, 1 + poisson(-wait, rng), apparatus.electronics, rng)
                trial.muons[source.muon].counted, wait = True, rng.standard_exponential()
        integrate(buffer, channel, apparatus.electronics.integration, apparatus.electronics)


@inlined
def _expose_the_rest(pending: Array, trial: Trial, buffer: PulseBuffer, apparatus: Apparatus, rng: Generator) -> None:
    """Draw the pulses of all modules that have not been exposed.

    Far from a source, a module's mean is below `dim`. There, photoelectrons are proposed at that rate, and each is
    kept with the chance mean / dim. This is exact, and most far modules cost nothing.
    """
    cluster, electronics, dim = apparatus.cluster, apparatus.electronics, apparatus.glow.faintest
    for channel in range(len(pending)):
        pending[channel] = _wake(channel, trial, buffer, apparatus, rng)
    wait, proposal = rng.standard_exponential(), rng.standard_exponential() / dim  # in p.e., and in modules
    for source in trial.sources:
        region = _region(source, range_of(apparatus.glow, trial.cos, source.energy, 1.0), trial, cluster)
        for string in range(len(cluster.strings)):
            (lowest, beyond), bottom = _storeys_within(region, string, trial, cluster), string * cluster.storeys
            for storey in range(lowest, beyond):
                mean, t = _light(source, string, storey, trial, apparatus)
                wait -= mean * pending[bottom + storey]
                if wait < 0:
                    add_light(buffer, bottom + storey, t, 1 + poisson(-wait, rng), electronics, rng)
                    trial.muons[source.muon].counted, wait = True, rng.standard_exponential()
            while proposal < cluster.storeys:
                storey = int(proposal)
                proposal += rng.standard_exponential() / dim
                if pending[bottom + storey] and not lowest <= storey < beyond:
                    mean, t = _light(source, string, storey, trial, apparatus)
                    if rng.random() * dim < mean:
                        add_light(buffer, bottom + storey, t, 1.0, electronics, rng)
                        trial.muons[source.muon].counted = True
            proposal -= cluster.storeys
    for channel in range(len(pending)):
        if pending[channel]:
            integrate(buffer, channel, electronics.integration, electronics)
