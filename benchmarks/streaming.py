"""Peak memory of `predict` as its input grows: in files, and within one part of an HDF5 file.

python benchmarks/streaming.py MODEL SCRATCH_FOLDER [EVENTS_IN_THE_LARGEST_PART]
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np

import gvdnn
from gvdnn.events.arrays import from_awkward
from gvdnn.events.table import FEATURES, Events, offsets_of

BLOCK = 20_000  # simulated events, which every input repeats
# A small process starts the command, since a child inherits its parent's peak.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def write_part(path: Path, events: Events, repeats: int) -> None:
    """Gzipped and in the collaboration's layout. The block is zipped once, and its chunks are copied."""
    n_chunks = 16
    events = events.keep_hits(np.arange(len(events.hits.t)) < len(events.hits.t) // n_chunks * n_chunks)
    n_hits = len(events.hits.t)
    columns = {"data": np.column_stack([events.hits[name] for name in FEATURES]), "channels": events.hits.channel}
    with h5py.File(path, "w") as file:
        file["exp_full/raw/ev_starts/part_0/data"] = offsets_of(np.tile(events.n_hits, repeats))
        for key, block in columns.items():
            shape, chunks = (repeats * n_hits, *block.shape[1:]), (n_hits // n_chunks, *block.shape[1:])
            name = f"exp_full/raw/{key}/part_0/data"
            dataset = file.create_dataset(name, shape, block.dtype, chunks=chunks, compression="gzip")
            dataset[:n_hits] = block
            file.flush()
            for start in range(0, n_hits, chunks[0]):
                _, zipped = dataset.id.read_direct_chunk((start, 0)[: block.ndim])
                for repeat in range(1, repeats):
                    dataset.id.write_direct_chunk((start + repeat * n_hits, 0)[: block.ndim], zipped)


def measure(label: str, n_events: int, source: Path) -> None:
    command = [sys.executable, "-m", "gvdnn.predict", f"model={model}", f"input={source}", f"output={source}-scores"]
    start = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", MEASURE, *command])) / 1e6
    elapsed = time.perf_counter() - start
    print(
        f"{label:22} {n_events:>11,} events {peak:5.2f} GB {elapsed:6.0f} s {n_events / elapsed:7,.0f} events/s",
        flush=True,
    )


model, scratch, largest = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 11_000_000
simulate = [sys.executable, "-m", "gvdnn.simulate", "sample=exp", f"events={BLOCK}", f"output={scratch}/block"]
subprocess.run(simulate, check=True, capture_output=True)
block = from_awkward(gvdnn.read(scratch / "block"))
write_part(scratch / "block.h5", block, 1)
for n_files in (2, 50):
    (folder := scratch / f"{n_files}-files").mkdir()
    for number in range(n_files):
        os.link(scratch / "block.h5", folder / f"{number}.h5")
    measure(f"{n_files} files", n_files * BLOCK, folder)
write_part(scratch / "part.h5", block, largest // BLOCK)
measure("one part", largest // BLOCK * BLOCK, scratch / "part.h5")
