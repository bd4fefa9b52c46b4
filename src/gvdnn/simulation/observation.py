"""Pseudo-data as a telescope takes it: in runs with time stamps, and with a point source on the sky."""

import numpy as np
from numpy.random import SFC64, Generator, SeedSequence

from gvdnn.core.errors import UserError
from gvdnn.events.detector import Detector
from gvdnn.events.prepare import prepare
from gvdnn.events.sky import SECOND, from_sky
from gvdnn.events.table import Array, Events, constant
from gvdnn.simulation.apparatus import Apparatus
from gvdnn.simulation.kernels import Records
from gvdnn.simulation.muons import Losses
from gvdnn.simulation.neutrinos import NeutrinoFlux
from gvdnn.simulation.pseudo_data import distorted
from gvdnn.simulation.settings import Neutrinos, Observation, Simulation
from gvdnn.simulation.simulator import Chunk, finished
from gvdnn.simulation.tracks import Tracks

HOUR = 3600 * SECOND


class Observer:
    """It makes a run of each chunk of pseudo-data. The events stay as they are, but for those of the source."""

    def __init__(self, settings: Observation, detector: Detector, simulation: Simulation) -> None:
        if "eas" not in simulation.exp.shares():
            raise UserError("time stamps need EAS among the pseudo-data, since those give the rate of triggers")
        if settings.source.share and not detector.site:
            raise UserError(f"a source needs the detector's site, which the file of {detector.name} lacks")
        self._settings, self._site, self._simulation = settings, detector.site, simulation
        self._apparatus, self._losses = Apparatus.of(detector, simulation), Losses.of(simulation.muons)

    def __call__(self, events: Events, chunk: Chunk) -> Events:
        settings, size = self._settings, len(events)
        rng = Generator(SFC64(SeedSequence(chunk.seed, spawn_key=(chunk.number, chunk.size))))
        if (duration := events.rows.live_time.sum() * SECOND) > settings.hours_apart * HOUR:
            raise UserError(f"a run lasts {duration / HOUR:.2g} hours, which is more than observation.hours_apart")
        start = settings.start.timestamp() + (self._site.clock_ahead if self._site else 0)
        first = round(start * SECOND) + round(chunk.number * settings.hours_apart * HOUR)
        times = first + np.sort(rng.uniform(0, duration, size)).astype(np.int64)
        header = {"season": settings.start.year, "cluster": settings.cluster, "run": settings.first_run + chunk.number}
        events = self._with_source(events, times, rng)
        return events.with_rows(
            **{name: np.full(size, value, np.int32) for name, value in header.items()}, time_ns=times
        )

    def _with_source(self, events: Events, times: Array, rng: Generator) -> Events:
        """Replace some events by neutrinos from the source, at the times when it is in nu_cosm's range of zenith."""
        source, (lowest, highest) = self._settings.source, self._simulation.nu_cosm.zenith
        (places,) = (rng.random(len(events)) < source.share).nonzero()
        if not (len(places) and self._site):
            return events
        zenith, azimuth = from_sky(np.array(source.ra), np.array(source.dec), times[places], self._site)
        if not (visible := (zenith >= lowest) & (zenith <= highest)).any():
            return events
        places, directions = places[visible], zip(zenith[visible], azimuth[visible], strict=True)
        neutrinos = Events.concatenate([self._neutrino(*direction, rng) for direction in directions])
        rows = {"origin": constant("source", len(places)), "live_time": events.rows.live_time[places]}
        neutrinos = finished(distorted(prepare(neutrinos.with_rows(**rows)), self._simulation.exp))
        order = np.arange(len(events))
        order[places] = len(events) + np.arange(len(places))
        return Events.concatenate([events, neutrinos]).take(order)

    def _neutrino(self, zenith: float, azimuth: float, rng: Generator) -> Events:
        beam = Beam(self._simulation.nu_cosm, zenith, azimuth, self._apparatus, self._losses)
        return Tracks("nu_cosm", beam, self._apparatus, self._losses)(1, rng)


class Beam(NeutrinoFlux):
    """Neutrinos of one direction."""

    def __init__(self, spectrum: Neutrinos, zenith: float, azimuth: float, apparatus: Apparatus, losses: Losses):
        super().__init__(spectrum.model_copy(update={"zenith": (zenith, zenith)}), apparatus, losses)
        self._azimuth = np.radians(azimuth)

    def draw(self, n: int, rng: Generator) -> tuple[Records, Records]:
        primaries, muons = super().draw(n, rng)
        primaries["azimuth"] = self._azimuth  # a muon's position is in a frame that turns with it
        return primaries, muons
