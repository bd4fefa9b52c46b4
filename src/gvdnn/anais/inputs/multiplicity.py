"""How many modules an event hit, for files that do not say so."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gvdnn.anais.status import Status, mark
from gvdnn.core.errors import UserError
from gvdnn.events.table import Array, Columns

ENOUGH_TO_EXPECT_ONE = 1000  # events, among which a run has at least one multiple hit


def keep_hits(events: Columns) -> Columns:
    """Keep the modules that took part in their trigger, and count them. An entry without any keeps one row.

    A module took part if its column `triggered` says so. Without that column, it needs a pulse in both
    PMTs, as the hardware trigger requires.
    """
    _, trigger = np.unique(events.entry, return_inverse=True)
    peaks = np.nan_to_num(events.n0 + events.n1)
    if "triggered" in events:
        is_hit = events.triggered > 0
    elif "pulses" in events:  # a damaged record may have held a hit
        is_hit = (events.pulses == 2) | np.isin(events.status, [Status.TRUNCATED, Status.NOT_FINITE])
    else:
        is_hit = np.minimum(events.n0, events.n1) > 0
    hits = np.bincount(trigger, is_hit)
    ranked = np.lexsort((-peaks, ~is_hit, trigger))
    is_first = np.diff(trigger[ranked], prepend=-1) > 0
    kept = ranked[is_hit[ranked] | is_first]
    kept = kept[np.lexsort((kept, trigger[kept]))]
    events = Columns({"multiplicity": np.maximum(hits, 1).astype(np.float32)[trigger]} | events).take(kept)
    if "triggered" in events:
        events["status"] = mark(events.status, ~is_hit[kept], Status.EMPTY)
    events["detector"] = np.where(~is_hit[kept] & (events.status == Status.EMPTY), -1, events.detector)
    return events


@dataclass(frozen=True)
class Coincidences:
    """The time stamps, or else the event numbers, of all modules' events in one run."""

    by_time: bool
    keys: Array  # sorted
    window: float

    @classmethod
    def of(cls, files: Sequence[Columns], window: float) -> Self | None:
        """Return None if the files' `time`, `run` and `event` cannot show which events belong together."""
        events = Columns.concatenate(files)
        by_time = "time" in events and bool((events.time % 1 > 0).any())  # whole seconds are too coarse
        if not by_time and "event" not in events:
            return None
        found = cls(by_time, np.sort(_keys(events, by_time)), window if by_time else 0)
        n_multiple, n_events = np.sum(found.multiplicity(events) > 1), len(found.keys)
        if not n_multiple and (len(files) == 1 or n_events >= ENOUGH_TO_EXPECT_ONE):
            return None
        if n_multiple > 0.9 * n_events > 20:
            raise UserError(
                f"{n_multiple:,} of its run's {n_events:,} events share their {'time' if by_time else 'number'} with "
                "another, so that cannot mean a multiple hit; set input.names.multiplicity"
            )
        return found

    def multiplicity(self, events: Columns) -> Array:
        """Return the multiplicity of events of the run, and NaN for one that has no time stamp or number."""
        keys = _keys(events, self.by_time)
        count = np.searchsorted(self.keys, keys + self.window, "right") - np.searchsorted(self.keys, keys - self.window)
        return np.where(np.isnan(events.time) if self.by_time else events.event < 0, np.nan, count).astype(np.float32)


def _keys(events: Columns, by_time: bool) -> Array:
    return events.time if by_time else np.asarray(events.event + (events.get("run", 0) << 40))
