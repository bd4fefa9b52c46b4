"""One chunk of one sample, as a pure function of a seed and the chunk's number."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import SFC64, Generator, SeedSequence

from gvdnn.core.errors import UserError
from gvdnn.events.detector import Detector
from gvdnn.events.distortions import Distortions
from gvdnn.events.light import track_residuals
from gvdnn.events.prepare import prepare
from gvdnn.events.table import FEATURES, Array, Columns, Events, offsets_of
from gvdnn.simulation import VERSION
from gvdnn.simulation.apparatus import Apparatus
from gvdnn.simulation.electronics import trigger_on_noise
from gvdnn.simulation.fluxes import BundleFlux, NeutrinoFlux
from gvdnn.simulation.lean import Records
from gvdnn.simulation.muons import Losses, propagate
from gvdnn.simulation.response import respond
from gvdnn.simulation.settings import Simulation

SAMPLES = ("eas", "nu_atm", "nu_cosm", "exp")
FIRST_BATCH = 100  # primaries; later batches are sized by what these gave
BATCH_SIZE = 1_000_000  # primaries, sources and hits that are in memory together
PATIENCE = 3_000_000  # primaries for each triggered event, before giving up; the shipped EAS need 400


class Chunk(NamedTuple):
    seed: int
    number: int
    size: int


class Simulator:
    """Of one sample. Threads can share it."""

    def __init__(self, sample: str, detector: Detector, simulation: Simulation) -> None:
        if sample not in SAMPLES:
            raise UserError(f"sample={sample}: not one of {', '.join(SAMPLES)}")
        self._sample, self._exp = sample, simulation.exp
        self._apparatus = Apparatus.of(detector, simulation)
        self._losses = Losses.of(simulation.muons)
        self._positions = detector.geometry.positions().T.astype(np.float32)
        self._shares = simulation.exp.shares() if sample == "exp" else {sample: 1.0}
        if "noise" in self._shares and not self._apparatus.electronics.noise_can_trigger():
            raise UserError(f"noise alone never triggers detector {detector.name}: set simulation.exp.noise_share=0")
        # Measured events have no weights, so pseudo-data is never drawn near the horizon.
        eas = simulation.eas.model_copy(update={"horizon": False}) if sample == "exp" else simulation.eas
        self._fluxes: dict[str, BundleFlux | NeutrinoFlux] = {
            "nu_atm": NeutrinoFlux(simulation.nu_atm, self._apparatus, self._losses),
            "nu_cosm": NeutrinoFlux(simulation.nu_cosm, self._apparatus, self._losses),
        }
        if "eas" in self._shares:
            self._fluxes["eas"] = BundleFlux(eas, self._apparatus, self._losses)

    def __call__(self, chunk: Chunk) -> Events:
        """Prepared events with their truth, pseudo-data too."""
        rng = Generator(SFC64(SeedSequence(chunk.seed, spawn_key=(SAMPLES.index(self._sample), *chunk[1:]))))
        events = self._mixed(chunk.size, rng) if self._sample == "exp" else self._made(self._sample, chunk.size, rng)
        return events.with_hits(index=events.hit_numbers().astype(np.int32))  # the old order tells of the truth

    def _mixed(self, size: int, rng: Generator) -> Events:
        sizes = zip(self._shares, rng.multinomial(size, list(self._shares.values())), strict=True)
        parts = [self._made(name, n, rng).with_rows(origin=np.full(n, name, object)) for name, n in sizes if n]
        events = Events.concatenate(parts).take(rng.permutation(size))
        # The pair that made noise trigger is marked as signal, until the noise has been thinned out around it.
        strengths = self._exp.distortions.model_dump()
        of_noise = {name: strengths.pop(name) for name in ("noise_scale", "noise_spread")}
        events = Distortions.only(**of_noise).apply(events, seed=0)
        events = events.with_hits(signal=events.hits.signal & events.per_hit(events.rows.n_muons > 0))
        return Distortions.only(**strengths).apply(events, seed=0, detector_seed=self._exp.detector_seed)

    def _made(self, origin: str, size: int, rng: Generator) -> Events:
        if origin == "noise":
            counts, hits = trigger_on_noise(size, self._apparatus.electronics, rng)
            unknown = Columns({name: np.full(size, np.nan, np.float32) for name in ("cos", "sin", "azimuth", "energy")})
            pulses = Events(offsets_of(counts), _columns(hits), Columns(unknown, weight=np.ones(size, np.float32)))
            muons = Events(np.zeros(size + 1, np.int64), Columns(u=np.zeros(0), v=np.zeros(0)), Columns())
        else:
            pulses, muons = self.triggered(origin, size, rng)
        return prepare(self._described(pulses, muons))

    def triggered(self, origin: str, size: int, rng: Generator) -> tuple[Events, Events]:
        """Primaries with their pulses, and for the same events the muons in place of hits."""
        pulse_parts, muon_parts = [], []
        found, thrown, load, n = 0, 0, 0, FIRST_BATCH
        while found < size:
            if thrown > PATIENCE * (found + 1):
                raise UserError(
                    f"only {found} of {thrown:,} {origin} primaries triggered: "
                    f"check the detector's trigger and modules, and simulation.{origin}"
                )
            primaries, muons = self._fluxes[origin].draw(n, rng)
            batch = propagate(primaries, muons, self._losses, self._apparatus.cluster, rng)
            fired, counts, hits = respond(batch, self._apparatus, rng)
            pulse_parts.append(Events(offsets_of(counts), _columns(hits), _columns(primaries[fired])))
            bundles = Events(offsets_of(primaries["n_muons"]), _columns(muons), Columns()).take(fired)
            muon_parts.append(bundles.keep_hits(bundles.hits.counted))
            found, thrown, load = found + len(fired), thrown + n, load + n + len(batch.sources) + len(hits)
            n = math.ceil(thrown * min((size - found + 1) / (found + 1), BATCH_SIZE / load, 10))
        order = rng.permutation(found)[:size]  # a batch is in the order of the flux's cells
        return Events.concatenate(pulse_parts).take(order), Events.concatenate(muon_parts).take(order)

    def _described(self, pulses: Events, muons: Events) -> Events:
        """With positions and truth, in the names and units of events/table.py."""
        hits, primaries = pulses.hits, pulses.rows
        zenith = np.arctan2(primaries.sin, primaries.cos, dtype=np.float64)
        azimuth = primaries.azimuth.astype(np.float64)
        tracks = _tracks(muons.per_hit(zenith), muons.per_hit(azimuth), muons.hits.u, muons.hits.v)
        x, y, z = self._positions.take(hits.channel, axis=1)
        index = self._apparatus.optics.group_index
        t_res, distance = track_residuals(pulses.offsets, hits.t, x, y, z, muons.offsets, tracks, index)
        rows = Columns(
            zenith=np.degrees(zenith).astype(np.float32),
            azimuth=np.degrees(azimuth).astype(np.float32),
            energy=primaries.energy,
            n_muons=muons.n_hits.astype(np.int32),
            weight=primaries.weight,
        )
        string = hits.channel // self._apparatus.cluster.storeys
        return Events(pulses.offsets, hits, rows).with_hits(
            x=x, y=y, z=z, string=string, t_res=t_res, distance=distance
        )


def sample_identity(sample: str, detector: Detector, simulation: Simulation) -> dict[str, object]:
    """Return, as JSON, all that decides the events of a sample's chunks. It is the key for a cache."""
    settings = simulation.model_dump(mode="json", include=None if sample == "exp" else {sample, "muons", "negligible"})
    return {"version": VERSION, "sample": sample, "detector": detector.model_dump(mode="json"), "settings": settings}


def without_truth(events: Events) -> Events:
    """What a detector would have recorded."""
    hits = events.hits.only(*FEATURES, "channel", "string", "index")
    return Events(events.offsets, hits, events.rows.only("key", "n_dropped", "n_capped"))


def _columns(records: Records) -> Columns:
    return Columns({name: records[name] for name in records.dtype.names})


def _tracks(zenith: Array, azimuth: Array, u: Array, v: Array) -> Array:
    """From each muon's own frame to the rows that `track_residuals` takes."""
    cos, sin, east, north = np.cos(zenith), np.sin(zenith), np.cos(azimuth), np.sin(azimuth)
    point = (-u * north - v * cos * east, u * east - v * cos * north, v * sin)
    return np.column_stack([sin * east, sin * north, cos, *point, np.zeros(len(u))])
