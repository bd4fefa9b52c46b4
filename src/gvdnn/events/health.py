"""The state of the detector, run by run, as the hits show it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from gvdnn.events.detector import Detector
from gvdnn.events.exclusions import run_name
from gvdnn.events.keys import key_of
from gvdnn.events.table import Array, Columns, Events

BRIGHT = 500.0  # p.e.; only a shower next to a module gives so much
CHANCE = 1e-8  # a channel is named only if chance explains it less often than this
MOST_HITS = 400  # the last bin of the hit counts

Level = Literal["alarm", "notice"]


class Finding(NamedTuple):
    """An alarm makes scores untrustworthy. A notice is usual, and worth knowing."""

    level: Level
    run: str  # or the source
    kind: str
    text: str
    channels: list[int]


def _no_counts() -> pd.Series:
    return pd.Series(dtype=float)


def _with_hits_on(counts: pd.Series, channels: Array) -> pd.Series:
    return counts.add(pd.Series(channels, copy=False).value_counts(sort=False), fill_value=0)


@dataclass
class Run:
    """Sums over the events of one run. They take the same memory for any number of events."""

    name: str
    hit_counts: Array = field(default_factory=lambda: np.zeros(MOST_HITS + 1, np.int64))
    n_dropped: int = 0
    n_capped: int = 0
    n_early_events: int = 0
    n_stamped: int = 0  # events with a time stamp
    clocks: dict[str, tuple[int, int]] = field(default_factory=dict)  # each source's first and last time stamp, ns
    occupancy: pd.Series = field(default_factory=_no_counts)  # hits by channel
    bright: pd.Series = field(default_factory=_no_counts)
    early: pd.Series = field(default_factory=_no_counts)
    lead: float = 0.0  # ns by which the latest chunk's early hits precede their events, in the median

    @property
    def n_events(self) -> int:
        return int(self.hit_counts.sum())

    @property
    def rate(self) -> float | None:
        """The number of triggers a second, over the periods that the run's files with time stamps cover."""
        duration, n_intervals, end = 0, self.n_stamped, -1
        for first, last in sorted(self.clocks.values()):
            if first > end:  # no file covers the time before this one, so its first event ends no interval
                n_intervals, end = n_intervals - 1, first
            duration, end = duration + max(last - end, 0), max(last, end)
        return 1e9 * n_intervals / duration if duration else None

    @property
    def median_hits(self) -> int:
        return int(np.searchsorted(self.hit_counts.cumsum(), self.n_events / 2))

    def add(self, events: Events, window: float | None) -> None:
        hits, rows = events.hits, events.rows
        self.hit_counts += np.bincount(np.minimum(events.n_hits, MOST_HITS), minlength=MOST_HITS + 1)
        self.n_dropped += int(rows.n_dropped.sum())
        self.n_capped += int(rows.n_capped.sum())
        if "time_ns" in rows and len(stamps := rows.time_ns[rows.time_ns > 0]):
            ends = (int(stamps.min()), int(stamps.max()), *self.clocks.get(rows.source[0], ()))
            self.clocks[rows.source[0]] = min(ends), max(ends)
            self.n_stamped += len(stamps)
        early = np.zeros(len(hits.t), bool)
        if window and len(hits.t):
            # No true hit comes a whole window before the middle one, at whatever depth the trigger was.
            lead = events.per_hit(hits.t.take(events.offsets[:-1] + events.n_hits // 2, mode="clip")) - hits.t
            if (early := lead > window).any():
                self.n_early_events += int(np.count_nonzero(events.count(early)))
                self.lead = float(np.median(lead[early]))
        if "channel" in hits:
            self.occupancy = _with_hits_on(self.occupancy, hits.channel)
            self.bright = _with_hits_on(self.bright, hits.channel[hits.q >= BRIGHT])
            self.early = _with_hits_on(self.early, hits.channel[early])


class Monitor:
    """Collects chunks of prepared events by run, and names the faults of each run."""

    def __init__(self, detector: Detector | None) -> None:
        self.runs: dict[str, Run] = {}
        self.window = detector.trigger.window if detector and detector.trigger else None
        self.n_channels = len(detector.geometry.positions()) if detector else None

    def add(self, events: Events) -> None:
        """Events without a header count as one run for each source. Excluded runs are not watched."""
        if "excluded" in events.rows:
            events = events.take(~events.rows.excluded)
        for name, run in _by_run(events):
            self.runs.setdefault(name, Run(name)).add(run, self.window)

    def findings(self) -> list[Finding]:
        return [finding for run in self.runs.values() for finding in self._findings(run)]

    def _findings(self, run: Run) -> Iterator[Finding]:
        if channels := _too_bright(run):
            yield _about_channels("alarm", run, "hot_charge", f"hot channels, often above {BRIGHT:.0f} p.e.", channels)
        if channels := _too_busy(run):
            yield _about_channels("alarm", run, "hot_rate", "hot channels, with over 5 times the usual hits", channels)
        if channels := _dead(run, self.n_channels):
            yield _about_channels("notice", run, "dead", "dead channels", channels)
        if run.n_early_events >= max(3, 0.01 * run.n_events):
            fraction = run.n_early_events / run.n_events
            text = f"false hits {run.lead / 1000:.0f} us early in {fraction:.0%} of events shift their centred times"
            channels = _channels(run.early > 0.1 * run.early.max())
            if 0 < len(channels) <= len(run.occupancy) / 4:
                yield _about_channels("alarm", run, "early_hits", f"{text}, on channels", channels)
            else:  # they are spread over the cluster
                yield Finding("alarm", run.name, "early_hits", text, [])
        if run.n_capped:
            yield Finding("notice", run.name, "capped", f"{run.n_capped:,} impossible charges were capped", [])


def _about_channels(level: Level, run: Run, kind: str, text: str, channels: list[int]) -> Finding:
    return Finding(level, run.name, kind, f"{text}: {', '.join(as_ranges(channels))}", channels)


def _by_run(events: Events) -> Iterator[tuple[str, Events]]:
    header = events.rows.only("season", "cluster", "run") if "run" in events.rows else Columns()
    keys = key_of(np.zeros(len(events), int), *header.values())
    for key in (distinct := pd.unique(keys)):
        run = events if len(distinct) == 1 else events.take(keys == key)
        values = {name: run.rows[name][0] for name in header}
        labels = [run.rows.source[0], *(f"{name} {value}" for name, value in values.items())]
        yield run_name(**values) if len(values) == 3 else ", ".join(labels), run


def _too_bright(run: Run) -> list[int]:
    """Return the channels with far more bright hits than the others. The brightest few are no part of the norm."""
    bright = run.bright.reindex(run.occupancy.index, fill_value=0)
    others = bright.sort_values().index[: -max(8, len(bright) // 50)]
    expected = run.occupancy * (bright[others].sum() + 1) / max(run.occupancy[others].sum(), 1)
    return _channels((bright >= 5) & (bright > 10 * expected) & (pdtrc(bright - 1, expected) < CHANCE))


def _too_busy(run: Run) -> list[int]:
    """Return the channels with far more hits than the median. In a healthy cluster, the top has twice the bottom's."""
    usual = run.occupancy.median()
    return _channels((run.occupancy > 5 * usual) & (pdtrc(run.occupancy - 1, 2 * usual) < CHANCE))


def _dead(run: Run, n_channels: int | None) -> list[int]:
    """Return the channels without a hit, in clusters with so many that even a quiet channel would have had one."""
    if not n_channels or run.occupancy.empty:
        return []
    usual = run.occupancy.groupby(run.occupancy.index // n_channels).median()
    clusters = usual.index[usual / 2 > -np.log(CHANCE)].to_numpy()
    return list(map(int, np.setdiff1d(n_channels * clusters[:, None] + np.arange(n_channels), run.occupancy.index)))


def _channels(flags: pd.Series) -> list[int]:
    return sorted(map(int, flags.index[flags]))


def as_ranges(numbers: list[int]) -> list[str]:
    """Write rising numbers as `exclude.channels` takes them, such as ["3", "72-107"]."""
    ranges = np.split(np.array(numbers), np.flatnonzero(np.diff(numbers) != 1) + 1)
    return [f"{part[0]}-{part[-1]}" if len(part) > 1 else str(part[0]) for part in ranges if len(part)]
