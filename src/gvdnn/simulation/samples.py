"""Whole samples, made chunk by chunk on all cores."""

from collections.abc import Callable, Iterator

import numba

from gvdnn.core.console import progress
from gvdnn.core.threads import Result, in_threads
from gvdnn.events.detector import Detector
from gvdnn.events.table import Events
from gvdnn.simulation.settings import Simulation, Size
from gvdnn.simulation.simulator import Chunk, Simulator, without_truth

CHUNK_SIZE = 10_000  # events; part of what a seed means


def simulate(
    sample: str, n_events: int, seed: int, detector: Detector, simulation: Simulation, *, truth: bool = False
) -> Iterator[Events]:
    """Yield chunks of prepared events. Pseudo-data has its truth only if `truth` is set; the others always have."""
    simulator = Simulator(sample, detector, simulation)
    chunks = each_chunk(simulator, n_events, seed, f"simulating {sample}")
    return chunks if truth or sample != "exp" else (without_truth(events) for events in chunks)


def each_chunk(work: Callable[[Chunk], Result], n_events: int, seed: int, description: str) -> Iterator[Result]:
    """Yield the result of `work` for each chunk, in order. One thread works on each core."""
    size = Size.parse({"events": n_events, "seed": seed})
    firsts = enumerate(range(0, size.events, CHUNK_SIZE))
    chunks = (Chunk(size.seed, number, min(CHUNK_SIZE, size.events - first)) for number, first in firsts)
    threads = numba.config.NUMBA_NUM_THREADS  # the cores that this process may use, unless that variable is set
    with progress(description, size.events) as bar:
        for result in in_threads(work, chunks, threads):
            bar.update(min(CHUNK_SIZE, size.events - bar.n))
            yield result
