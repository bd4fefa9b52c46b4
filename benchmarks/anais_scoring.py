"""From waveforms to features and to predictions, against a plain SciPy loop that only computes the features.

python benchmarks/anais_scoring.py <model>
"""

import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import awkward as ak
import h5py
import numpy as np
import uproot
from anais_reference import features

import gvdnn
from gvdnn.anais.simulation.simulator import DIGITIZER
from gvdnn.anais.training.settings import Stage
from gvdnn.anais.waveforms.features import measure
from gvdnn.core.console import show_table
from gvdnn.events.table import Columns

EVENTS = 100_000
stage = Stage.default()


def rate(events, function, *arguments):
    """Return the events per second of CPU time, at best of three."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        function(*arguments)
        seconds.append(time.process_time() - start)
    return events / min(seconds)


def write_files(records, folder):
    """Return each format's file, with the settings that it needs."""
    for pmt in (0, 1):
        dump = np.zeros(EVENTS, [("header", "<u4", 6), ("samples", "<u2", DIGITIZER.samples)])
        dump["header"][:, 0], dump["samples"] = dump.itemsize, records[f"pmt{pmt}"]
        dump.tofile(folder / f"wave{pmt}.dat")
    with h5py.File(folder / "run.h5", "w") as file:
        file.update(records)
    ak.to_parquet(ak.Array(dict(records)), folder / "run.parquet", extensionarray=False, row_group_size=10_000)
    with uproot.recreate(folder / "run.root", compression=uproot.ZLIB(1)) as file:
        tree = file.mktree("events", dict(records.take(slice(10_000))))
        for start in range(10_000, EVENTS, 10_000):
            tree.extend(dict(records.take(slice(start, start + 10_000))))
    return {
        "WaveDump": [f"input={folder}/wave0.dat", "anais.muon_veto=0"],
        "HDF5, uncompressed": [f"input={folder}/run.h5"],
        "Parquet, zstd": [f"input={folder}/run.parquet"],
        "ROOT, zlib": [f"input={folder}/run.root"],
    }


chunks = list(stage.simulator.records("background", EVENTS, seed=11))
traces = np.stack([chunks[0].pmt0, chunks[0].pmt1], axis=1)[:2000]
rates = {
    "features: a plain SciPy loop": rate(len(traces), lambda: [features(x, DIGITIZER, stage.pulses) for x in traces]),
    "features: gvdnn, in memory": rate(EVENTS, lambda: [measure(chunk, DIGITIZER, stage.pulses) for chunk in chunks]),
}
with tempfile.TemporaryDirectory() as folder:
    outputs = (f"output={folder}/scores{number}" for number in count())
    for name, settings in write_files(Columns.concatenate(chunks), Path(folder)).items():
        arguments = ["predict", f"model={sys.argv[1]}", *settings]
        rates[f"predict: {name}"] = rate(EVENTS, lambda given: gvdnn.run(*given, next(outputs)), arguments)
slowest = rates["features: a plain SciPy loop"]
rows = [[name, f"{value:,.0f}", f"{value / slowest:.1f}"] for name, value in rates.items()]
show_table("Two-PMT events of 2,520 samples, on one core", ["", "events/s", "ratio"], rows)
