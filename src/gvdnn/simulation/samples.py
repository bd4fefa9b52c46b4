"""Whole samples, made chunk by chunk on all cores."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numba

from gvdnn.events.detector import Detector
from gvdnn.events.table import Events
from gvdnn.runs.console import progress
from gvdnn.simulation.settings import Simulation, Size
from gvdnn.simulation.simulator import Chunk, Simulator, without_truth

CHUNK_SIZE = 10_000  # events; part of what a seed means

Result = TypeVar("Result")


def simulate(
    sample: str, n_events: int, seed: int, detector: Detector, simulation: Simulation, *, truth: bool = False
) -> Iterator[Events]:
    """Chunks of prepared events. `truth` reveals that of pseudo-data, for the same events. Others have theirs."""
    simulator = Simulator(sample, detector, simulation)
    chunks = each_chunk(simulator, n_events, seed, f"simulating {sample}")
    return chunks if truth or sample != "exp" else (without_truth(events) for events in chunks)


def each_chunk(work: Callable[[Chunk], Result], n_events: int, seed: int, description: str) -> Iterator[Result]:
    """The results in order. One thread works on each core, and none runs more than a chunk ahead of the caller."""
    size = Size.parse({"events": n_events, "seed": seed})
    firsts = enumerate(range(0, size.events, CHUNK_SIZE))
    chunks = (Chunk(size.seed, number, min(CHUNK_SIZE, size.events - first)) for number, first in firsts)
    threads = numba.config.NUMBA_NUM_THREADS  # the cores that this process may use, unless that variable is set
    with ThreadPoolExecutor(threads) as pool, progress(description, size.events) as bar:
        started = ((chunk, pool.submit(work, chunk)) for chunk in chunks)
        running = deque(islice(started, threads))
        while running:
            chunk, future = running.popleft()
            result = future.result()
            running.extend(islice(started, 1))
            bar.update(chunk.size)
            yield result
