"""Pseudo-data: a mix of the labelled classes, distorted as measured data is."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from gvdnn.events.distortions import Distortions
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Events, constant
from gvdnn.simulation.recorded import EventGenerator
from gvdnn.simulation.settings import PseudoData


class Mixture:
    def __init__(self, settings: PseudoData, generators: Mapping[str, EventGenerator]) -> None:
        self._settings, self._generators = settings, generators

    def __call__(self, size: int, rng: Generator) -> Events:
        shares = self._settings.shares()
        sizes = zip(shares, rng.multinomial(size, list(shares.values())), strict=True)
        parts = {name: self._part(name, n, rng) for name, n in sizes if n}
        events = prepare(Events.concatenate(list(parts.values())).take(rng.permutation(size)))
        # The shares need not be the true ones, so only the EAS tell the live time.
        live_time = np.nan
        if "eas" in shares:
            showers = parts["eas"] if "eas" in parts else self._part("eas", 1, rng)
            live_time = showers.rows.live_time[0] * shares["eas"]
        return distorted(events.with_rows(live_time=np.full(size, live_time)), self._settings)

    def _part(self, name: str, size: int, rng: Generator) -> Events:
        events = self._generators[name](size, rng).with_rows(origin=constant(name, size))
        if name == "noise":  # the pair that triggered counts as signal, until the noise has been thinned out round it
            events = events.with_hits(signal=events.hits.pop("pair"))
        return events


def distorted(events: Events, settings: PseudoData) -> Events:
    """Distort prepared events that have the row column `origin`."""
    strengths = settings.distortions.model_dump()
    of_noise = {name: strengths.pop(name) for name in ("noise_scale", "noise_spread")}
    events = Distortions.only(**of_noise).apply(events, seed=0)
    events = events.with_hits(signal=events.hits.signal & events.per_hit(events.rows.origin != "noise"))
    return Distortions.only(**strengths).apply(events, seed=0, detector_seed=settings.detector_seed)
