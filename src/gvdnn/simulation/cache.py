"""Simulated events, kept on disk."""

from collections.abc import Iterator
from pathlib import Path

from gvdnn.events.detector import Detector
from gvdnn.events.table import Events
from gvdnn.simulation.samples import simulate
from gvdnn.simulation.settings import Simulation


def cached(
    sample: str, n_events: int, seed: int, detector: Detector, simulation: Simulation, folder: Path
) -> Iterator[Events]:
    return simulate(sample, n_events, seed, detector, simulation)
