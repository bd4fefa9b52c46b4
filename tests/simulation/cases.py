"""The shipped detector and settings, with changes."""

from functools import cache

import numpy as np
from omegaconf import OmegaConf
from support import config_of

from gvdnn.events.detector import Detector
from gvdnn.events.table import Events
from gvdnn.simulation.samples import simulate
from gvdnn.simulation.settings import Simulation


@cache
def _shipped():
    detector = Detector.named("baikal").model_dump(mode="json")
    return OmegaConf.create(config_of("simulate", "sample=eas")["simulation"] | {"detector": detector})


def setup(*overrides):
    """A detector and a simulation. An override is for the simulation, or starts with `detector.`."""
    values = OmegaConf.to_container(OmegaConf.merge(_shipped(), OmegaConf.from_dotlist(list(overrides))))
    return Detector.parse(values.pop("detector")), Simulation.parse(values, "simulation")


@cache
def sample(name, n_events, *overrides, seed=7, truth=True):
    return Events.concatenate(list(simulate(name, n_events, seed, *setup(*overrides), truth=truth)))


def assert_same(one, other):
    np.testing.assert_equal([one.offsets, dict(one.hits), dict(one.rows)], [other.offsets, other.hits, other.rows])


def rate(events, selected=slice(None)):
    """A second."""
    return events.rows.weight[selected].sum(dtype=float) / events.rows.live_time.sum()


def has_trigger(events):
    """A plain reference: for each event, whether a pair of its hits fulfils the trigger."""
    found = []
    for hits in map(events.hits.take, map(slice, events.offsets[:-1], events.offsets[1:])):
        pairs = np.outer(hits.q >= 4.5, hits.q >= 1.5) & (abs(hits.t[:, None] - hits.t) <= 100.001)
        pairs &= (abs(hits.channel[:, None] - hits.channel) == 1) & (hits.channel[:, None] // 12 == hits.channel // 12)
        found.append(pairs.any())
    return np.array(found)
