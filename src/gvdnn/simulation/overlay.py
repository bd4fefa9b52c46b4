"""Hits of one event laid over another's: two EAS in one window, and our events on the noise of other Monte Carlo."""

import numpy as np
from numpy.random import Generator

from gvdnn.events.jit import kernel
from gvdnn.events.keys import key_of
from gvdnn.events.prepare import prepare
from gvdnn.events.table import FEATURES, Array, Columns, Events, offsets_of
from gvdnn.simulation.apparatus import Apparatus, Electronics
from gvdnn.simulation.recorded import at_rate
from gvdnn.simulation.tracks import Tracks

SAME_STRING = 15.0  # m; the strings of other clusters stand this near to those of the detector's file


class DoubleShowers:
    """An EAS, and a second one that triggers before the first one's window ends. The direction is the first one's."""

    def __init__(self, showers: Tracks, electronics: Electronics) -> None:
        self._showers, self._electronics = showers, electronics

    def __call__(self, size: int, rng: Generator) -> Events:
        showers, half_window = self._showers(2 * size, rng), self._electronics.window / 2
        first, second = showers.take(np.arange(size)), showers.take(np.arange(size, 2 * size))
        second = second.with_hits(t=second.hits.t + second.per_hit(rng.uniform(0, half_window, size)))
        events = overlaid(
            first, second.keep_hits(second.hits.signal & (second.hits.t <= half_window)), self._electronics
        )
        summed = {name: first.rows[name] + second.rows[name] for name in ("n_muons", "muon_energy")}
        return at_rate(events.with_rows(**summed), 1e-9 * half_window / showers.rows.live_time[0] ** 2)


def on_noise_of(donors: Events, events: Events, apparatus: Apparatus) -> Events:
    """Give each event the noise hits and the string positions of its donor, an event of other Monte Carlo.

    A network could otherwise tell a class by the simulator that made it. Both are prepared, and so is the result.
    """
    own = events.with_hits(t=_from_window_centre(events))
    own = own.keep_hits(own.hits.signal | own.hits.get("pair", False))
    theirs, (x, y, z) = donors.hits, (own.hits[name] for name in "xyz")
    _move_to_strings(own.offsets, x, y, z, donors.offsets, theirs.x, theirs.y, theirs.z, apparatus.cluster.spacing)
    unknown = np.full(len(theirs.t), np.nan, np.float32)
    noise = Events(donors.offsets, Columns(theirs.only(*FEATURES, "signal"), t_res=unknown), Columns())
    noise = noise.with_hits(t=_from_window_centre(donors)).keep_hits(~theirs.signal)
    return prepare(overlaid(own, noise, apparatus.electronics))


def _from_window_centre(events: Events) -> Array:
    first, last = (events.hits.t.take(ends, mode="clip") for ends in (events.offsets[:-1], events.offsets[1:] - 1))
    return np.asarray(events.hits.t - events.per_hit((first + last) / 2))


@kernel
def _move_to_strings(
    offsets: Array, x: Array, y: Array, z: Array, starts: Array, to_x: Array, to_y: Array, to_z: Array, spacing: float
) -> None:
    """Move each hit to the nearest storey of the nearest string on which its donor has a hit, if there is one."""
    for event in range(len(offsets) - 1):
        for hit in range(offsets[event], offsets[event + 1]):
            nearest, least = -1, SAME_STRING**2
            for other in range(starts[event], starts[event + 1]):
                # The height counts a little, so that on a tilted string a hit nearby is chosen.
                squared = (to_x[other] - x[hit]) ** 2 + (to_y[other] - y[hit]) ** 2 + 1e-4 * (to_z[other] - z[hit]) ** 2
                if squared < least:
                    nearest, least = other, squared
            if nearest >= 0:
                x[hit], y[hit] = to_x[nearest], to_y[nearest]
                z[hit] = to_z[nearest] + spacing * np.rint((z[hit] - to_z[nearest]) / spacing)


def overlaid(events: Events, more: Events, electronics: Electronics) -> Events:
    """Add to each event the hits of its counterpart in `more`. Pulses that overlap on a module become one."""
    hits = Columns.concatenate([events.hits, more.hits])
    owner = np.concatenate([part.per_hit(np.arange(len(part))) for part in (events, more)])
    module = key_of(owner, hits.x, hits.y, hits.z)
    order = np.lexsort((hits.t, module, owner))
    hits, owner, module = hits.take(order), owner[order], module[order]
    apart = (np.diff(hits.t) >= max(electronics.integration, electronics.merging)) | (module[1:] != module[:-1])
    starts = np.flatnonzero(np.append(True, apart))
    q = np.minimum(np.add.reduceat(hits.q, starts), max(electronics.saturation, hits.q.max()))
    merged = Columns(hits.take(starts), q=q, signal=np.logical_or.reduceat(hits.signal, starts))
    untimed = np.isnan(merged.t_res)  # such a hit began with noise, and takes the expected time of the light in it
    merged.t_res[untimed] = (merged.t - np.fmax.reduceat(hits.t - hits.t_res, starts))[untimed]
    return Events(offsets_of(np.bincount(owner[starts], minlength=len(events))), merged, events.rows)
