"""Transitional."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gvdnn.events.table import Events
from gvdnn.samples import simulated
from gvdnn.samples.cache import Cache


def cached(name: str, size: int, seed: int, detector: Any, simulation: Any, folder: Path) -> Iterator[Events]:
    with Cache(folder, 50) as cache:
        yield from simulated.cached(name, size, seed, detector, simulation, cache)
