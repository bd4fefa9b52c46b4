"""The one event type: flat hit columns with offsets, the layout of an Awkward array of records.

Only the first five hit columns are required. A column that a source does not know is absent.

hits
    q          charge, p.e.
    t          time, ns; relative to the event's mean once prepared
    x, y, z    position relative to the cluster's centre, m
    channel    the module's number in the source
    string     equal for the hits of one string within an event
    index      the hit's position in the source's event
    signal     truth: the hit is Cherenkov light
    flag       truth, as the collaboration codes it: 0 for noise, negative for a track, positive for a shower
    t_res      truth: observed minus expected time for the muon that fits best, ns
    distance   truth: to the nearest muon track, m
    scan_fit   the standard reconstruction kept the hit
rows
    key        a hash of the event's content, which decides its split
    source, entry, cluster, event_id     where the event came from; a cluster of -1 is unknown
    season, run, time_ns                 the header of measured data; time_ns counts from 1970
    excluded                             the user has excluded the event's run
    reco_...                             the standard reconstruction's values, which the quality cuts use
    outside                              a hit lies outside the detector
    n_unread                             the hits of an event too large to read, which comes with none; otherwise 0
    hits_key, charge_key                 aliases of the key, kept here where channels were masked afterwards
    n_dropped, n_capped                  hits that were dropped, and charges that were capped
    origin                               truth of pseudo-data: eas, nu_atm, nu_cosm, noise, flash or double_eas
    zenith, azimuth                      truth: direction of motion, degrees; zenith below 90 is up-going
    energy, n_muons, weight              truth: the primary's, as stored; muons in the bundle; statistical weight
    muon_energy                          truth: the muons' summed energy on entering the cluster, GeV
    live_time                            the live time of one cluster that a simulated event stands for, s
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

FEATURES = ("q", "t", "x", "y", "z")


class Columns(dict[str, Array]):
    """Arrays of one length, also by attribute: `hits.t`."""

    def __getattr__(self, name: str) -> Array:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"no column {name!r}") from None

    def take(self, index: Array | slice) -> "Columns":
        return Columns({name: column[index] for name, column in self.items()})

    def only(self, *names: str) -> "Columns":
        return Columns({name: self[name] for name in names if name in self})

    @staticmethod
    def concatenate(parts: Sequence["Columns"]) -> "Columns":
        """Join the columns that all `parts` have."""
        shared = [name for name in parts[0] if all(name in part for part in parts)]
        return Columns({name: np.concatenate([part[name] for part in parts]) for name in shared})


def constant(value: object, length: int) -> Array:
    """Return a column of references to one value, such as a file's name."""
    return np.array([value], dtype=object).repeat(length)


def offsets_of(counts: Array) -> Array:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


@dataclass(frozen=True)
class Events:
    offsets: Array  # (events + 1,) int64, from 0: event i owns hits[offsets[i]:offsets[i + 1]]
    hits: Columns
    rows: Columns

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def n_hits(self) -> Array:
        return np.diff(self.offsets)

    def per_hit(self, values: Array) -> Array:
        """Repeat each event's value for its hits."""
        return np.repeat(values, self.n_hits, axis=0)

    def hit_numbers(self) -> Array:
        """Return each hit's position within its event."""
        return np.arange(self.offsets[-1]) - self.per_hit(self.offsets[:-1])

    def since_first(self) -> Array:
        """Return times as float64. Whole ticks since 1970 do not fit, so they are counted from each event's first."""
        t = self.hits.t
        if t.dtype.kind in "iu" and len(t):
            t = t.astype(np.int64)
            t = t - self.per_hit(t.take(self.offsets[:-1], mode="clip"))
        return t.astype(np.float64, copy=False)

    def count(self, mask: Array) -> Array:
        """Return the number of hits in each event for which `mask` holds."""
        return np.diff(np.searchsorted(np.flatnonzero(mask), self.offsets))

    def take(self, which: Array) -> Self:
        """Return the events at the given indices, or where a mask holds."""
        offsets = offsets_of(self.n_hits[which])
        hits = np.arange(offsets[-1]) + np.repeat(self.offsets[:-1][which] - offsets[:-1], self.n_hits[which])
        return type(self)(offsets, self.hits.take(hits), self.rows.take(which))

    def cut(self, start: int, stop: int) -> Self:
        """Return consecutive events, which share their memory with these."""
        offsets = self.offsets[start : stop + 1]
        hits = self.hits.take(slice(offsets[0], offsets[-1]))
        return type(self)(offsets - offsets[0], hits, self.rows.take(slice(start, stop)))

    def chunks(self, size: int) -> Iterator[Self]:
        """Yield the events in order, `size` at a time."""
        return (self.cut(start, start + size) for start in range(0, len(self), size))

    def keep_hits(self, mask: Array) -> Self:
        """Return the same events, with only the hits for which `mask` holds."""
        kept = np.flatnonzero(mask)
        return type(self)(np.searchsorted(kept, self.offsets), self.hits.take(kept), self.rows)

    def with_hits(self, **columns: Array) -> Self:
        return type(self)(self.offsets, Columns(self.hits | columns), self.rows)

    def with_rows(self, **columns: Array) -> Self:
        return type(self)(self.offsets, self.hits, Columns(self.rows | columns))

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(1, np.int64), Columns({name: np.zeros(0, np.float32) for name in FEATURES}), Columns())

    @classmethod
    def concatenate(cls, parts: Sequence["Events"]) -> Self:
        return cls(
            offsets_of(np.concatenate([part.n_hits for part in parts])),
            Columns.concatenate([part.hits for part in parts]),
            Columns.concatenate([part.rows for part in parts]),
        )
