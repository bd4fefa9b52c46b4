"""`predict` from the collaboration's gzipped HDF5 and ROOT, against the same from Parquet and against a bare read.

python benchmarks/formats.py MONTE_CARLO.root [--events N] [--root-events N]

The ROOT input is that file many times over. Commands are timed with their start-up.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import h5py
import uproot
from streaming import BLOCK, write_part
from timing import command, seconds_of

import gvdnn
from gvdnn.core.console import show_table
from gvdnn.events.arrays import from_awkward
from gvdnn.io import bars
from gvdnn.io.parquet import write_events

BRANCHES = (bars.TIMES, bars.CHARGES, bars.CHANNELS, bars.TRUTH, *bars.PRIMARY, bars.POSITIONS)


def copies(paths, count, folder):
    Path(folder).mkdir()
    for number in range(count):
        for path in paths:
            os.link(path, f"{folder}/{number}-{path.name}")
    return folder


def predict(source):
    return command("predict", "model=pretrained", f"input={source}", f"output={source}-scores")


def bare_hdf5(path):
    with h5py.File(path) as file:
        for key in ("data", "channels"):
            dataset = file[f"exp_full/raw/{key}/part_0/data"]
            for start in range(0, len(dataset), dataset.chunks[0]):
                dataset[start : start + dataset.chunks[0]]


def bare_root(folder):
    for path in Path(folder).iterdir():
        with uproot.open(path, array_cache=None) as file:
            for tree in ("Events", "ArrayConfig"):
                for branch in file[tree].itervalues():
                    if branch.name.endswith(BRANCHES):
                        branch.array()


def row(label, n_events, ours, parquet, bare):
    return (
        label,
        f"{n_events:,}",
        *(f"{value:.1f}" for value in (ours, parquet, bare)),
        f"{ours / max(parquet, bare):.2f}",
    )


parser = argparse.ArgumentParser()
parser.add_argument("root_file", type=Path)
parser.add_argument("--events", type=int, default=1_000_000)
parser.add_argument("--root-events", type=int, default=100_000)
options = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    root_file = Path(shutil.copy(options.root_file, scratch))
    os.chdir(scratch)
    block = gvdnn.run("simulate", sample="eas", events=BLOCK, seed=1, output="block").output
    n_blocks, n_files = options.events // BLOCK, -(-options.root_events // len(gvdnn.read(root_file)))
    write_part(Path("eas.h5"), gvdnn.read(block), n_blocks)
    parquet = predict(copies(list(block.glob("*.parquet")), n_blocks, "parquet"))
    rows = [row("HDF5", n_blocks * BLOCK, predict("eas.h5"), parquet, seconds_of(bare_hdf5, "eas.h5"))]

    events = gvdnn.read(copies([root_file], n_files, "root"))
    write_events(from_awkward(events), Path("root.parquet"))
    rows.append(row("ROOT", len(events), predict("root"), predict("root.parquet"), seconds_of(bare_root, "root")))
show_table("Seconds", ("", "events", "predict", "from Parquet", "a bare read", "over the larger of those"), rows)
