"""Events from a flux of muons, with their truth."""

from functools import partial

import numpy as np
from numpy.random import Generator

from gvdnn.events.light import track_residuals
from gvdnn.events.table import Array, Columns, Events, offsets_of
from gvdnn.simulation.apparatus import Apparatus
from gvdnn.simulation.cells import Flux
from gvdnn.simulation.muons import Batch, Losses, count_arrivals, entering_energies, propagate
from gvdnn.simulation.recorded import Triggers, at_rate, recorded, until_triggered
from gvdnn.simulation.response import respond


class Tracks:
    def __init__(self, name: str, flux: Flux, apparatus: Apparatus, losses: Losses) -> None:
        self._name, self._flux, self._apparatus, self._losses = name, flux, apparatus, losses

    def __call__(self, size: int, rng: Generator) -> Events:
        events, efficiency = until_triggered(self._name, size, partial(self._attempt, rng), rng)
        return at_rate(events, self._flux.rate * efficiency)

    def _attempt(self, rng: Generator, n: int) -> Triggers:
        apparatus = self._apparatus
        batch = propagate(*self._flux.draw(n, rng), self._losses, apparatus.cluster, rng)
        fired, counts, pulses = respond(batch, apparatus, rng)
        count_arrivals(batch, fired, apparatus.cluster)
        events, primaries = recorded(counts, pulses, apparatus.cluster), batch.primaries[fired]
        zenith = np.arctan2(primaries["sin"], primaries["cos"], dtype=np.float64)
        azimuth = primaries["azimuth"].astype(np.float64)
        muons, hits = counted_muons(batch, fired), events.hits
        per_muon = map(muons.per_hit, (zenith, azimuth, primaries["trigger_time"]))
        tracks = _tracks(muons.hits.u, muons.hits.v, *per_muon)
        t_res, distance = track_residuals(
            events.offsets, hits.t.copy(), hits.x, hits.y, hits.z, muons.offsets, tracks, apparatus.optics.group_index
        )
        events = events.with_hits(t_res=t_res, distance=distance).with_rows(
            zenith=np.degrees(zenith).astype(np.float32),
            azimuth=np.degrees(azimuth).astype(np.float32),
            energy=primaries["energy"],
            muon_energy=entering_energies(batch, fired, self._losses, apparatus.cluster),
            n_muons=muons.n_hits.astype(np.int32),
            weight=primaries["weight"],
        )
        return Triggers(events, n + len(batch.sources) + len(pulses))


def counted_muons(batch: Batch, fired: Array) -> Events:
    """Return the primaries that fired as events, which hold the muons of their truth in place of hits."""
    primaries = batch.primaries[fired]
    offsets = offsets_of(primaries["n_muons"])
    muons = batch.muons[np.arange(offsets[-1]) + np.repeat(primaries["first_muon"] - offsets[:-1], np.diff(offsets))]
    return Events(offsets, Columns(u=muons["u"], v=muons["v"]), Columns()).keep_hits(muons["counted"])


def _tracks(u: Array, v: Array, zenith: Array, azimuth: Array, trigger_time: Array) -> Array:
    """Turn each muon from its own frame into a row for `track_residuals`. Times count from the trigger."""
    cos, sin, east, north = np.cos(zenith), np.sin(zenith), np.cos(azimuth), np.sin(azimuth)
    point = (-u * north - v * cos * east, u * east - v * cos * north, v * sin)
    return np.column_stack([sin * east, sin * north, cos, *point, -trigger_time])
