"""Signs of a wrong unit or frame, which would otherwise give wrong scores without a word."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings
from gvdnn.events.detector import Detector
from gvdnn.events.light import LIGHT_SPEED
from gvdnn.events.table import Array, Events

MARGIN = 50.0  # m beyond the outermost module: more than clusters differ, less than a wrong unit or frame gives
ENOUGH = 20  # hits in an event, or events in a chunk, to judge by
MAX_OUTSIDE = 0.05  # the fraction of events with a hit outside the detector that still counts as stray
MAX_DURATION = 1e6  # ns; no telescope's events last a millisecond


class Footprint(Settings):
    """Where a detector's hits can be. It is all that a model remembers of its detector."""

    name: str
    half_size: tuple[float, float, float]  # m from the centre to the outermost module, along x, y and z

    @classmethod
    def of(cls, detector: Detector) -> Self:
        return cls(name=detector.name, half_size=np.abs(detector.geometry.positions()).max(axis=0).round(2).tolist())


def screen(events: Events, footprint: Footprint | None) -> Events:
    """Refuse prepared events in a wrong unit or frame, and otherwise give them the row column `outside`."""
    if fault := next(faults_of(events, footprint), None):
        raise UserError(fault[1])
    return mark_outside(events, footprint)


def mark_outside(events: Events, footprint: Footprint | None) -> Events:
    """Add the row column `outside`: the event has a hit outside the detector."""
    outside = np.zeros(len(events), bool)
    for _, n_outside in _hits_outside(events, footprint):
        outside |= n_outside > 0
    return events.with_rows(outside=outside)


def on_unknown_channels(events: Events, n_channels: int) -> Array:
    """Return which hits are on a channel that the geometry lacks, and refuse them unless they are stray ones."""
    unknown = (events.hits.channel < 0) | (events.hits.channel >= n_channels)
    if unknown.any() and not _are_exceptions(events.count(unknown), events.n_hits):
        raise UserError(f"channel {events.hits.channel[unknown][0]} is not among the {n_channels} of the geometry")
    return unknown


def _hits_outside(events: Events, footprint: Footprint | None) -> Iterator[tuple[int, Array]]:
    """Yield each axis along which hits lie outside the detector, with their number in each event."""
    for axis, half_size in enumerate(footprint.half_size if footprint else ()):
        if (beyond := np.abs(events.hits["xyz"[axis]]) > half_size + MARGIN).any():
            yield axis, events.count(beyond)


def _are_exceptions(n_outside: Array, n_hits: Array) -> bool:
    """Tell stray hits from a wrong unit or frame, which moves many hits in most events."""
    n_bad, n_events = np.count_nonzero(n_outside), np.count_nonzero(n_hits)
    is_one_hit = n_outside.sum() == 1 and n_hits.sum() >= ENOUGH
    return bool(is_one_hit or (n_bad < n_events / 2 and n_bad <= max(ENOUGH / 2, MAX_OUTSIDE * n_events)))


def faults_of(events: Events, footprint: Footprint | None) -> Iterator[tuple[str, str]]:
    """Yield each column of prepared events that is in a wrong unit or frame, with a message."""
    hits = events.hits
    for axis, n_outside in _hits_outside(events, footprint):
        if footprint and not _are_exceptions(n_outside, events.n_hits):
            name = "xyz"[axis]
            message = (
                f"a hit has {name} = {hits[name][np.abs(hits[name]).argmax()]:.0f}, far outside the detector "
                f"{footprint.name} (|{name}| up to {footprint.half_size[axis]:.0f}), and "
                f"{np.count_nonzero(n_outside):,} of {len(events):,} events have such hits. Either the events are of "
                "another detector, which detector= names, or positions must be in metres from the cluster's centre"
            )
            yield name, message
    if (large := events.n_hits >= ENOUGH).any():
        duration = np.median(hits.t[events.offsets[1:][large] - 1] - hits.t[events.offsets[:-1][large]])
        height = np.median(_spread(events, hits.z)[large])
        if duration < 0.02 * height / LIGHT_SPEED or duration > MAX_DURATION:
            yield "t", f"t spans {duration:.3g} in a typical event that is {height:.0f} m tall; times must be in ns"
        if footprint and 0 < height < 0.004 * footprint.half_size[2] and _distinct(hits.z) > ENOUGH:
            yield "z", f"z spans only {height:.3g} in a typical event; positions must be in metres"
    for name in events.rows.only("zenith", "reco_zenith"):
        if _distinct(angles := events.rows[name]) >= ENOUGH and 1 < np.nanmax(angles) <= 3.15:
            yield name, f"{name} never exceeds {np.nanmax(angles):.2f}, as in radians; angles must be in degrees"


def _spread(events: Events, values: Array) -> Array:
    spread, filled = np.zeros(len(events)), events.n_hits > 0
    starts = events.offsets[:-1][filled]
    spread[filled] = np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)
    return spread


def _distinct(values: Array) -> int:
    return len(np.unique(values[:1000]))
