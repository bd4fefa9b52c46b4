"""Simulated events kept on disk, a file for each chunk.

A file appears whole or not at all, and whoever writes it writes the same events. So a killed job loses only the chunks
that it was making, jobs can share the folder without locks, and a larger sample reuses a smaller one's full chunks.
"""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import awkward as ak
import pyarrow as pa

from gvdnn.events.arrays import from_awkward, to_awkward
from gvdnn.events.detector import Detector
from gvdnn.events.table import Events
from gvdnn.io.parquet import open_parquet, write_parquet
from gvdnn.samples.cache import Cache
from gvdnn.samples.classes import MEASURED
from gvdnn.simulation.samples import each_chunk
from gvdnn.simulation.settings import Simulation
from gvdnn.simulation.simulator import Chunk, Simulator, sample_identity, without_truth


def cached(
    sample: str,
    n_events: int,
    seed: int,
    detector: Detector,
    simulation: Simulation,
    cache: Cache,
    truth: bool = False,
    keep: bool = True,
) -> Iterator[Events]:
    """Yield the events that `simulate` gives for the same arguments. Without `keep`, it adds no chunk to the cache."""
    simulator = Simulator(sample, detector, simulation)
    folder = cache.entry(sample, identity_of(sample, detector, simulation))

    def fetch(chunk: Chunk) -> Events:
        path = folder / f"{chunk.seed}-{chunk.number}-{chunk.size}.parquet"
        try:
            events = _read(path)
        except (OSError, pa.ArrowException):  # what is missing or damaged is made anew
            events = simulator(chunk)
            if keep:
                _write(events, path)
        return without_truth(events) if sample == MEASURED and not truth else events

    return each_chunk(fetch, n_events, seed, f"simulated {sample}")


def identity_of(sample: str, detector: Detector, simulation: Simulation) -> list[object]:
    """Return all that decides a sample's events but their seed. The libraries draw the random numbers."""
    return [sample_identity(sample, detector, simulation), *(version(name) for name in ("numba", "numpy", "scipy"))]


def _read(path: Path) -> Events:
    with open_parquet(path) as file:
        return from_awkward(ak.from_arrow(file.read(use_threads=False)))


def _write(events: Events, path: Path) -> None:
    table = ak.to_arrow_table(to_awkward(events), extensionarray=False)
    few_values = [f"hits.list.element.{name}" for name in ("x", "y", "z", "channel", "string", "index")]
    write_parquet(table, path, compression="lz4", use_dictionary=few_values)
