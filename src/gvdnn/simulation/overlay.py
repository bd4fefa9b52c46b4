"""Hits of one event laid over another's: two EAS in one window, and our events on the noise of other Monte Carlo."""

import numpy as np
from numpy.random import Generator

from gvdnn.events.table import Array, Columns, Events, offsets_of
from gvdnn.simulation.apparatus import Electronics
from gvdnn.simulation.recorded import at_rate
from gvdnn.simulation.tracks import Tracks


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


def overlaid(events: Events, more: Events, electronics: Electronics) -> Events:
    """Add to each event the hits of its counterpart in `more`. Pulses that overlap on a module become one."""
    hits = Columns.concatenate([events.hits, more.hits])
    owner = np.concatenate([part.per_hit(np.arange(len(part))) for part in (events, more)])
    order = np.lexsort((hits.t, hits.channel, owner))
    hits, owner = hits.take(order), owner[order]
    apart = np.diff(hits.t, prepend=-np.inf) >= max(electronics.integration, electronics.merging)
    starts = np.flatnonzero(apart | _changes(owner) | _changes(hits.channel))
    q = np.minimum(np.add.reduceat(hits.q, starts), electronics.saturation)
    merged = Columns(hits.take(starts), q=q, signal=np.logical_or.reduceat(hits.signal, starts))
    return Events(offsets_of(np.bincount(owner[starts], minlength=len(events))), merged, events.rows)


def _changes(values: Array) -> Array:
    return np.asarray(np.diff(values, prepend=-1) != 0)
