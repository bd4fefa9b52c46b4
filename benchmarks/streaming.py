"""Peak memory of `predict` as its input grows: in files, and within one part of an HDF5 file. For Linux.

python benchmarks/streaming.py MODEL SCRATCH_FOLDER [EVENTS_IN_THE_LARGEST_PART]
"""

import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from io import StringIO
from multiprocessing import get_context
from pathlib import Path

import awkward as ak
import h5py
import numpy as np

import gvdnn

BLOCK = 20_000  # simulated events, which every input repeats
MOST_FILES = 50
CHUNKS_PER_BLOCK = 16


def write_part(path: Path, events: ak.Array, repeats: int) -> None:
    """Write the events `repeats` times in the collaboration's layout. They are gzipped once, and then copied."""
    hits, counts = ak.flatten(events.hits), np.array(ak.num(events.hits))
    counts[-1] -= len(hits) % CHUNKS_PER_BLOCK  # the chunks must be of one size
    n_hits = counts.sum()
    columns = {
        "data": np.column_stack([np.asarray(hits[name]) for name in "qtxyz"]),
        "channels": np.asarray(hits.channel),
    }
    with h5py.File(path, "w") as file:
        file["exp_full/raw/ev_starts/part_0/data"] = np.append(0, np.tile(counts, repeats).cumsum())
        for key, block in columns.items():
            shape, chunks = (repeats * n_hits, *block.shape[1:]), (n_hits // CHUNKS_PER_BLOCK, *block.shape[1:])
            name = f"exp_full/raw/{key}/part_0/data"
            dataset = file.create_dataset(name, shape, block.dtype, chunks=chunks, compression="gzip")
            dataset[:n_hits] = block[:n_hits]
            file.flush()
            for start in range(0, n_hits, chunks[0]):
                _, zipped = dataset.id.read_direct_chunk((start, 0)[: block.ndim])
                for repeat in range(1, repeats):
                    dataset.id.write_direct_chunk((start + repeat * n_hits, 0)[: block.ndim], zipped)


def predict(model: str, source: Path) -> tuple[float, float]:
    """Return this process's peak memory in GB, and the seconds that scoring took with its imports."""
    start = time.perf_counter()
    with redirect_stdout(StringIO()):
        gvdnn.run("predict", model=model, input=source, output=f"{source}-scores")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, time.perf_counter() - start


def main(model: str, scratch: Path, largest: int) -> None:
    block = gvdnn.read(gvdnn.run("simulate", sample="exp", events=BLOCK, seed=0, output=scratch / "block").output)
    repeats = largest // BLOCK
    write_part(scratch / "block.h5", block, 1)
    write_part(scratch / "part.h5", block, repeats)
    inputs = {}
    for n_files in (2, min(MOST_FILES, max(repeats, 3))):
        (folder := scratch / f"{n_files}-files").mkdir()
        for number in range(n_files):
            os.link(scratch / "block.h5", folder / f"{number}.h5")
        inputs[f"{n_files} files"] = folder, n_files * BLOCK
    inputs["one part"] = scratch / "part.h5", repeats * BLOCK

    # A child of this process would inherit its peak, and a child of the fork server does not.
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        results = {label: pool.submit(predict, model, source).result() for label, (source, _) in inputs.items()}
    for label, (peak, seconds) in results.items():
        n_events, growth = inputs[label][1], peak / results["2 files"][0]
        print(
            f"{label:9} {n_events:>11,} events {peak:5.2f} GB ({growth:.2f} times that of 2 files) "
            f"{n_events / seconds:7,.0f} events/s"
        )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 11_000_000)
