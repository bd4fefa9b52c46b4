"""The samples that the simulator makes, as chunks of prepared events."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from gvdnn.events.detector import Detector
from gvdnn.events.keys import key_of_hits
from gvdnn.events.light import LIGHT_SPEED, track_residuals
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Array, Columns, Events, offsets_of
from gvdnn.runs.console import progress
from gvdnn.runs.errors import UserError
from gvdnn.simulation.apparatus import assemble
from gvdnn.simulation.primaries import BundleFlux, NeutrinoFlux
from gvdnn.simulation.response import noise_triggers, respond
from gvdnn.simulation.settings import Simulation

SAMPLES = ("eas", "nu_atm", "nu_cosm", "exp")
CHUNK = 5000


class Simulator:
    def __init__(self, detector, simulation):
        self.a = a = assemble(detector, simulation)
        self.simulation = simulation
        self.positions = detector.geometry.positions().astype(np.float32)
        self.fluxes = {
            "eas": BundleFlux(simulation.eas, a),
            "nu_atm": NeutrinoFlux(simulation.nu_atm, a),
            "nu_cosm": NeutrinoFlux(simulation.nu_cosm, a),
        }
        self.trials = 0

    def _events(self, counts, hits):
        channel = hits[0].astype(np.int32)
        x, y, z = self.positions.T[:, channel]
        return Events(
            offsets_of(counts),
            Columns(
                q=hits[2].astype(np.float32),
                t=hits[1],
                x=x,
                y=y,
                z=z,
                channel=channel,
                string=channel // self.a.storeys,
                signal=hits[3] > 0,
            ),
            Columns(),
        )

    def noise(self, n, rng):
        events = self._events(*noise_triggers(n, self.a, rng))
        nan = np.full(events.offsets[-1], np.nan, np.float32)
        return events.with_hits(t_res=nan, distance=nan)

    def labelled(self, sample, n, rng):
        if sample == "noise":
            return self.noise(n, rng)
        parts, found = [], 0
        while found < n:
            trials = 50000 if sample == "eas" else 10000
            self.trials += trials
            p = self.fluxes[sample].draw(trials, rng)
            which, t0, counts, hits = respond(p, self.a, rng)
            events = self._events(counts, hits)
            muons = Events(p.offsets, Columns(u=p.u, v=p.v), Columns()).take(which)
            cos, phi = muons.per_hit(p.cos_zenith[which]), muons.per_hit(p.azimuth[which])
            sin, u, v = np.sqrt(1 - cos**2), muons.hits.u, muons.hits.v
            tracks = np.column_stack(
                [
                    sin * np.cos(phi),
                    sin * np.sin(phi),
                    cos,
                    -u * np.sin(phi) - v * cos * np.cos(phi),
                    u * np.cos(phi) - v * cos * np.sin(phi),
                    v * sin,
                    -muons.per_hit(t0),
                ]
            )
            t_res, distance = track_residuals(
                events.offsets, *(events.hits[name] for name in "txyz"), muons.offsets, tracks, self.a.group_index
            )
            parts.append(
                events.with_hits(t_res=t_res, distance=distance).with_rows(
                    zenith=np.degrees(np.arccos(p.cos_zenith[which])).astype(np.float32),
                    azimuth=np.degrees(p.azimuth[which]).astype(np.float32),
                    energy=p.energy[which].astype(np.float32),
                    n_muons=muons.n_hits.astype(np.int32),
                    weight=p.weight[which],
                )
            )
            found += len(which)
        return Events.concatenate(parts).take(rng.permutation(found)[:n])

    def chunk(self, sample, n, rng):
        if sample != "exp":
            return prepare(self.labelled(sample, n, rng))
        exp = self.simulation.exp
        counts = rng.multinomial(n, list(exp.shares().values()))
        parts = [self.labelled(name, k, rng) for name, k in zip(exp.shares(), counts) if k]
        events = exp.distortions.apply(
            prepare(Events.concatenate(parts).take(rng.permutation(n))), 0, exp.detector_seed
        )
        return prepare(Events(events.offsets, events.hits.only(*"qtxyz", "channel", "string"), Columns()))


def simulate(sample: str, n_events: int, seed: int, detector: Detector, simulation: Simulation) -> Iterator[Events]:
    simulator = Simulator(detector, simulation)
    with progress(f"simulating {sample}", n_events) as bar:
        for number, first in enumerate(range(0, n_events, CHUNK)):
            events = simulator.chunk(
                sample, min(CHUNK, n_events - first), np.random.default_rng([seed, SAMPLES.index(sample), number])
            )
            bar.update(len(events))
            yield events
