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
MAX_DURATION = 1e6  # ns; no telescope's events last a millisecond


class Footprint(Settings):
    """Where a detector's hits can be. It is all that a model remembers of its detector."""

    name: str
    half_size: tuple[float, float, float]  # m from the centre to the outermost module, along x, y and z

    @classmethod
    def of(cls, detector: Detector) -> Self:
        return cls(name=detector.name, half_size=np.abs(detector.geometry.positions()).max(axis=0).round(2).tolist())


def refuse_implausible(events: Events, footprint: Footprint | None) -> None:
    for _, fault in faults_of(events, footprint):
        raise UserError(fault)


def faults_of(events: Events, footprint: Footprint | None) -> Iterator[tuple[str, str]]:
    """For prepared events: a column, and what is wrong with it."""
    hits = events.hits
    if footprint:
        for axis, half_size in zip("xyz", footprint.half_size, strict=True):
            farthest = max(hits[axis].max(initial=0), hits[axis].min(initial=0), key=abs)
            if abs(farthest) > half_size + MARGIN:
                yield (
                    axis,
                    (
                        f"a hit has {axis} = {farthest:.0f}, far outside the detector {footprint.name} (|{axis}| up to "
                        f"{half_size:.0f}); positions must be in metres from the cluster's centre"
                    ),
                )
    if (large := events.n_hits >= ENOUGH).any():
        duration = np.median(hits.t[events.offsets[1:][large] - 1] - hits.t[events.offsets[:-1][large]])
        height = np.median(_spread(events, hits.z)[large])
        if duration < 0.02 * height / LIGHT_SPEED or duration > MAX_DURATION:
            yield "t", f"t spans {duration:.3g} in a typical event that is {height:.0f} m tall; times must be in ns"
        if footprint and 0 < height < 0.004 * footprint.half_size[2] and _distinct(hits.z) > ENOUGH:
            yield "z", f"z spans only {height:.3g} in a typical event; positions must be in metres"
    for name in events.rows.keys() & {"zenith", "reco_zenith"}:
        if _distinct(angles := events.rows[name]) >= ENOUGH and 1 < np.nanmax(angles) <= 3.15:
            yield name, f"{name} never exceeds {np.nanmax(angles):.2f}, as in radians; angles must be in degrees"


def _spread(events: Events, values: Array) -> Array:
    spread, filled = np.zeros(len(events)), events.n_hits > 0
    starts = events.offsets[:-1][filled]
    spread[filled] = np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)
    return spread


def _distinct(values: Array) -> int:
    return len(np.unique(values[:1000]))
