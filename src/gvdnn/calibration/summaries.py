"""Data and Monte Carlo are compared by histograms of each event's hits, which need no label and no network.

A module is lit if it has a clustered hit near the others in time, and only its first one is timed. Smeared Monte Carlo
can have two pulses closer together than any electronics gives, and a fit that saw those would find too little smearing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gvdnn.events.light import LIGHT_SPEED
from gvdnn.events.selection import LINK_RADIUS, is_clustered
from gvdnn.events.table import Array, Events

MIN_LIT = 8  # modules; triggers on noise alone, which Monte Carlo lacks, have fewer
LIGHT_WITHIN = 500.0  # ns of the middle clustered hit; in a glowing lake, noise clusters too, but at any time
QUIET = (800.0, 2000.0)  # ns from the light: too far for a muon, and still within the window
REPEAT_WITHIN = 300.0  # ns; a later pulse on a lit module counts as an afterpulse


class Summary(NamedTuple):
    label: str
    edges: tuple[float, ...]  # between the bins; the outer two are open
    logarithmic: bool = False  # how it is drawn
    threshold: float | None = None  # of the stage whose score it is

    @property
    def drawn_edges(self) -> Array:
        """The edges of all bins in a figure, where the open outer bins are as wide as their neighbours."""
        edges = np.log(self.edges) if self.logarithmic else np.array(self.edges, float)
        widths = np.diff(edges) if len(edges) > 1 else [1.0]
        edges = np.array([edges[0] - widths[0], *edges, edges[-1] + widths[-1]])
        return np.exp(edges) if self.logarithmic else edges


SUMMARIES = {
    "noise_hits": Summary("hits far from the light in time", (14, 18, 22, 26, 30, 34, 38, 44, 52)),
    "noise_charge": Summary("charge of early hits, p.e.", (0.4, 0.6, 0.8, 1, 1.2, 1.4, 1.7, 2.2, 4), logarithmic=True),
    "lit_modules": Summary("lit modules in an event", (9, 10, 12, 15, 20, 30), logarithmic=True),
    "lit_charge": Summary("charge of a lit module, p.e.", (0.7, 1.2, 2, 3, 5, 8, 15, 40), logarithmic=True),
    "lit_depth": Summary("z of a lit module, m", (-180, -90, 0, 90, 180)),
    "gap": Summary("gap between lit modules, m", (22, 37)),
    "step": Summary("time step up a string / a vertical muon's", (-1, -0.3, 0.3, 0.7, 0.9, 1.1, 1.3, 1.5, 2, 3)),
    "bend": Summary("delay against both neighbours, ns", (-80, -45, -25, -12, -5, -2, 2, 5, 12, 25, 45, 80)),
    "dim_lateness": Summary("delay after a brighter neighbour, ns", (-100, -60, -30, 0, 30, 60, 100, 150)),
    "repeats": Summary("further pulses on a lit module", (0.5, 1.5, 2.5)),
    "afterpulses": Summary("much later pulses on a lit module", (0.5, 1.5)),
}


def selected(events: Events) -> Events:
    """Return the events with `MIN_LIT` lit modules. The hit column `lit` marks the first hit of each such module."""
    hits, clustered = events.hits, np.flatnonzero(is_clustered(events))
    ends = np.searchsorted(clustered, events.offsets)
    middle = clustered[np.repeat((ends[:-1] + ends[1:]) // 2, np.diff(ends))]
    clustered = clustered[np.abs(hits.t[clustered] - hits.t[middle]) < LIGHT_WITHIN]
    lit = np.zeros(len(hits.t), bool)
    lit[clustered[np.unique(_modules(events, clustered), return_index=True)[1]]] = True
    return events.with_hits(lit=lit).take(events.count(lit) >= MIN_LIT)


def histograms(events: Events) -> dict[str, Array]:
    """Return (events, bins) of each summary for `selected` events. Bins add up to 1, so a bright event counts once."""
    return {name: binned(rows, values, SUMMARIES[name], len(events)) for name, rows, values in _entries(events)}


def binned(rows: Array, values: Array, summary: Summary, n_events: int) -> Array:
    n_bins = len(summary.edges) + 1
    places = rows * n_bins + np.digitize(values, summary.edges)
    counts = np.bincount(places, minlength=n_events * n_bins).reshape(n_events, n_bins)
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), np.float32)


def _modules(events: Events, which: Array | slice) -> Array:
    """Return the modules of some hits, as numbers that rise with event, string and z."""
    rows, string, z = events.per_hit(np.arange(len(events)))[which], events.hits.string[which], events.hits.z[which]
    return np.asarray((rows << 32) + ((string.astype(np.int64) & 0xFFFF) << 16) + np.rint(z).astype(np.int64) + 0x8000)


def _entries(events: Events) -> Iterator[tuple[str, Array, Array]]:
    """Yield each summary's name, and for each of its entries the event and the value."""
    module, first = _modules(events, slice(None)), np.flatnonzero(events.hits.lit)
    first = first[np.argsort(module[first])]
    lit = module[first]
    hits, each_event, rows = events.hits, np.arange(len(events)), lit >> 32
    q, t, z = (hits[name][first] for name in "qtz")
    n_lit = np.bincount(rows, minlength=len(events))

    since_light = hits.t - events.per_hit(np.bincount(rows, t, len(events)) / n_lit)
    quiet = (QUIET[0] < np.abs(since_light)) & (np.abs(since_light) < QUIET[1])
    early = quiet & (since_light < 0)  # no afterpulse of the light is among them
    yield "noise_hits", each_event, events.count(quiet)
    yield "noise_charge", module[early] >> 32, hits.q[early]
    yield "lit_modules", each_event, n_lit
    yield "lit_charge", rows, q
    yield "lit_depth", rows, z

    dt, dz = np.diff(t), np.diff(z)
    pair = (np.diff(lit >> 16) == 0) & (dz < LINK_RADIUS)  # a module and the next one up its string
    lower, middle = np.flatnonzero(pair), 1 + np.flatnonzero(pair[:-1] & pair[1:])
    yield "gap", rows[lower], dz[lower]
    yield "step", rows[lower], -LIGHT_SPEED * dt[lower] / dz[lower]
    in_line = (dt[middle - 1] + dt[middle]) * dz[middle - 1] / (dz[middle - 1] + dz[middle])
    yield "bend", rows[middle], dt[middle - 1] - in_line
    contrast = np.log((q[lower] + 0.1) / (q[lower + 1] + 0.1))
    unlike = np.abs(contrast) > np.log(3)
    yield "dim_lateness", rows[lower][unlike], (dt[lower] * np.sign(contrast))[unlike]

    place = np.minimum(np.searchsorted(lit, module), len(lit) - 1)
    delay = np.where(lit[place] == module, hits.t - t[place], 0)
    yield "repeats", rows, np.bincount(place[(delay > 0) & (delay <= REPEAT_WITHIN)], minlength=len(lit))
    yield "afterpulses", rows, np.bincount(place[delay > REPEAT_WITHIN], minlength=len(lit))
