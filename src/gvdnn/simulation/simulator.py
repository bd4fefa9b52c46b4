"""The table of samples, and one chunk of one sample as a pure function of a seed and the chunk's number."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.random import SFC64, Generator, SeedSequence

from gvdnn.core.errors import UserError
from gvdnn.events.detector import Detector
from gvdnn.events.prepare import prepare
from gvdnn.events.table import FEATURES, Events
from gvdnn.simulation import VERSION
from gvdnn.simulation.air_showers import BundleFlux
from gvdnn.simulation.apparatus import Apparatus
from gvdnn.simulation.flashes import PointFlashes
from gvdnn.simulation.muons import Losses
from gvdnn.simulation.neutrinos import NeutrinoFlux
from gvdnn.simulation.noise import NoiseTriggers
from gvdnn.simulation.overlay import DoubleShowers
from gvdnn.simulation.pseudo_data import Mixture
from gvdnn.simulation.recorded import EventGenerator
from gvdnn.simulation.settings import Noise, Simulation
from gvdnn.simulation.tracks import Tracks


def _eas(simulation: Simulation, apparatus: Apparatus) -> Tracks:
    losses = Losses.of(simulation.muons)
    return Tracks("eas", BundleFlux(simulation.eas, apparatus, losses), apparatus, losses)


def _neutrinos(name: str) -> Callable[[Simulation, Apparatus], Tracks]:
    def make(simulation: Simulation, apparatus: Apparatus) -> Tracks:
        losses = Losses.of(simulation.muons)
        return Tracks(name, NeutrinoFlux(getattr(simulation, name), apparatus, losses), apparatus, losses)

    return make


def _double_eas(simulation: Simulation, apparatus: Apparatus) -> DoubleShowers:
    return DoubleShowers(_eas(_unweighted(simulation), apparatus), apparatus.electronics)


def _pseudo_data(simulation: Simulation, apparatus: Apparatus) -> Mixture:
    plain = _unweighted(simulation).model_copy(update={"noise": Noise(scale=1, spread=0)})  # distortions vary the noise
    return Mixture(simulation.exp, {name: KINDS[name].generator(plain, apparatus) for name in simulation.exp.shares()})


def _unweighted(simulation: Simulation) -> Simulation:
    return simulation.model_copy(update={"eas": simulation.eas.model_copy(update={"horizon": False})})


class Kind(NamedTuple):
    generator: Callable[[Simulation, Apparatus], EventGenerator]
    settings: set[str]  # the fields of `Simulation` that decide its events


KINDS = {  # a sample's place in this table is part of its seed, so new ones go at the end
    "eas": Kind(_eas, {"eas", "muons", "negligible"}),
    "nu_atm": Kind(_neutrinos("nu_atm"), {"nu_atm", "muons", "negligible"}),
    "nu_cosm": Kind(_neutrinos("nu_cosm"), {"nu_cosm", "muons", "negligible"}),
    "exp": Kind(_pseudo_data, {"exp", "eas", "nu_atm", "nu_cosm", "muons", "negligible"}),
    "noise": Kind(lambda simulation, apparatus: NoiseTriggers(simulation.noise, apparatus), {"noise"}),
    "flash": Kind(lambda simulation, apparatus: PointFlashes(simulation.flash, apparatus), {"flash", "muons"}),
    "double_eas": Kind(_double_eas, {"eas", "muons", "negligible"}),
}
SAMPLES = tuple(KINDS)


class Chunk(NamedTuple):
    seed: int
    number: int
    size: int


class Simulator:
    """It makes the chunks of one sample. Threads can share it."""

    def __init__(self, sample: str, detector: Detector, simulation: Simulation) -> None:
        self._generator = _generator(sample, detector.model_dump_json(), simulation.model_dump_json())
        self._number = SAMPLES.index(sample)

    def __call__(self, chunk: Chunk) -> Events:
        """Return prepared events with their truth, pseudo-data too."""
        rng = Generator(SFC64(SeedSequence(chunk.seed, spawn_key=(self._number, chunk.number, chunk.size))))
        return finished(self._generator(chunk.size, rng))


@lru_cache(maxsize=8)
def _generator(sample: str, detector_json: str, simulation_json: str) -> EventGenerator:
    """Build a sample's generator, or reuse it: the table of the EAS flux takes half a second."""
    simulation = Simulation.model_validate_json(simulation_json)
    return _kind(sample).generator(simulation, Apparatus.of(Detector.model_validate_json(detector_json), simulation))


def finished(events: Events) -> Events:
    """Prepare simulated events, and number their hits anew, since the generator's order tells of the truth."""
    events = prepare(events)
    return events.with_hits(index=events.hit_numbers().astype(np.int32))


def sample_identity(sample: str, detector: Detector, simulation: Simulation) -> dict[str, object]:
    """Return, as JSON, all that decides the events of a sample's chunks. It is the key for a cache."""
    settings = simulation.model_dump(mode="json", include=_kind(sample).settings)
    return {"version": VERSION, "sample": sample, "detector": detector.model_dump(mode="json"), "settings": settings}


def without_truth(events: Events) -> Events:
    """Return what a detector would have recorded."""
    hits = events.hits.only(*FEATURES, "channel", "string", "index")
    rows = events.rows.only("key", "n_dropped", "n_capped", "live_time", "season", "cluster", "run", "time_ns")
    return Events(events.offsets, hits, rows)


def _kind(sample: str) -> Kind:
    if sample not in KINDS:
        raise UserError(f"sample={sample}: not one of {', '.join(KINDS)}")
    return KINDS[sample]
