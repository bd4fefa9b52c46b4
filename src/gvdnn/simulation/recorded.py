"""What the generators of all classes share: the loop until enough events have triggered, and the events' columns."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gvdnn.core.errors import UserError
from gvdnn.events.table import Array, Columns, Events, offsets_of
from gvdnn.simulation.apparatus import Cluster
from gvdnn.simulation.kernels import Records

FIRST_BATCH = 100  # trials; later batches are sized by what these gave
BATCH_SIZE = 400_000  # primaries, sources and hits that are in memory together; more costs page faults
PATIENCE = 3_000_000  # trials for each triggered event, before giving up; the shipped EAS need 300

# Makes so many events with their truth and live time, not yet prepared. Their times count from the trigger.
EventGenerator = Callable[[int, Generator], Events]


class Triggers(NamedTuple):
    events: Events
    load: int  # the primaries, sources and hits that it took in memory to find them


def until_triggered(name: str, size: int, attempt: Callable[[int], Triggers], rng: Generator) -> tuple[Events, float]:
    """Return `size` events in random order, and the share of trials that triggered. `attempt(n)` makes n trials."""
    parts = []
    found, tried, load, n = 0, 0, 0, FIRST_BATCH
    while found < size:
        if tried > PATIENCE * (found + 1):
            raise UserError(
                f"only {found} of {tried:,} {name} primaries triggered: "
                f"check the detector's trigger and modules, and simulation.{name}"
            )
        triggers = attempt(n)
        parts.append(triggers.events)
        found, tried, load = found + len(triggers.events), tried + n, load + triggers.load
        n = math.ceil(tried * min((size - found + 1) / (found + 1), BATCH_SIZE / load, 10))
    return Events.concatenate(parts).take(rng.permutation(found)[:size]), found / tried


def recorded(counts: Array, pulses: Records, cluster: Cluster) -> Events:
    """Return events of `counts` pulses each, with their positions. The truth is unknown until a generator fills it."""
    hits = Columns({name: pulses[name] for name in pulses.dtype.names})
    x, y, z = cluster.positions.take(hits.channel, axis=1)
    unknown = np.full(len(pulses), np.nan, np.float32)
    rows = Columns(
        {name: np.full(len(counts), np.nan, np.float32) for name in ("zenith", "azimuth", "energy", "muon_energy")},
        n_muons=np.zeros(len(counts), np.int32),
        weight=np.ones(len(counts), np.float32),
    )
    return Events(offsets_of(counts), hits, rows).with_hits(
        x=x, y=y, z=z, string=hits.channel // cluster.storeys, t_res=unknown, distance=unknown
    )


def at_rate(events: Events, rate: float) -> Events:
    """Give each event the seconds of live time that it stands for, if its class triggers `rate` times a second."""
    return events.with_rows(live_time=np.full(len(events), 1 / rate if rate else np.nan))
