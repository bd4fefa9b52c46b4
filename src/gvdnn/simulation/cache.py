"""Simulated events kept on disk, a file for each chunk.

A file appears whole or not at all, and whoever writes it writes the same events. So a killed job loses only the chunks
that it was making, jobs can share the folder without locks, and a larger sample reuses a smaller one's full chunks.
"""

from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import awkward as ak
import pyarrow as pa
import pyarrow.parquet as pq

from gvdnn.core.fingerprints import fingerprint
from gvdnn.core.output import atomic
from gvdnn.events.arrays import from_awkward, to_awkward
from gvdnn.events.detector import Detector
from gvdnn.events.table import Events
from gvdnn.simulation.samples import each_chunk
from gvdnn.simulation.settings import Simulation
from gvdnn.simulation.simulator import Chunk, Simulator, without_truth


def cached(
    sample: str, n_events: int, seed: int, detector: Detector, simulation: Simulation, folder: Path
) -> Iterator[Events]:
    """The events of `simulate`. The truth of pseudo-data is neither stored nor given."""
    simulator = Simulator(sample, detector, simulation)
    folder = folder.expanduser() / f"{sample}-{_fingerprint(sample, detector, simulation)}"
    folder.mkdir(parents=True, exist_ok=True)

    def fetch(chunk: Chunk) -> Events:
        path = folder / f"{chunk.seed}-{chunk.number}-{chunk.size}.parquet"
        with suppress(OSError, pa.ArrowException):  # what is missing or damaged is made anew
            return _read(path)
        events = without_truth(simulator(chunk)) if sample == "exp" else simulator(chunk)
        _write(events, path)
        return events

    return each_chunk(fetch, n_events, seed, f"simulated {sample}")


def _fingerprint(sample: str, detector: Detector, simulation: Simulation) -> str:
    """Of all that decides a sample's events but the chunk: settings, code, and the libraries that draw the numbers."""
    settings = simulation.model_dump(include=None if sample == "exp" else {sample, "muons", "negligible"})
    libraries = [version(name) for name in ("numba", "numpy", "scipy")]
    return fingerprint([detector.model_dump(), settings, libraries], "simulation/*.py", "events/*.py")


def _read(path: Path) -> Events:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        return from_awkward(ak.from_arrow(file.read(use_threads=False)))


def _write(events: Events, path: Path) -> None:
    table = ak.to_arrow_table(to_awkward(events), extensionarray=False)
    few_values = [f"hits.list.element.{name}" for name in ("x", "y", "z", "channel", "string", "index")]
    with atomic(path) as partial:
        pq.write_table(table, partial, compression="lz4", use_dictionary=few_values, write_page_checksum=True)
