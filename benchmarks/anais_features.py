"""Waveforms to features, against the plain SciPy loop that the tests compare with, and through each file format.

PYTHONPATH=tests python benchmarks/anais_features.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from anais import reference
from anais.cases import stage_settings, write_records

from gvdnn.anais.inputs.reading import find_sources, read_events
from gvdnn.anais.simulation.simulator import DIGITIZER
from gvdnn.anais.waveforms.calibration import count_photoelectrons
from gvdnn.anais.waveforms.features import measure
from gvdnn.core.console import show_table
from gvdnn.events.table import Columns

stage = stage_settings()


def ours(chunks):
    for chunk in chunks:
        count_photoelectrons(measure(chunk, DIGITIZER, stage.pulses), (38.0, 38.0))


def plain(traces):
    for event in traces:
        reference.features(event, DIGITIZER, stage.pulses)


def rate(events, function, *arguments):
    """Events per second of CPU time, at best of five."""
    seconds = []
    for _ in range(5):
        start = time.process_time()
        function(*arguments)
        seconds.append(time.process_time() - start)
    return events / min(seconds)


def from_file(path):
    for source in find_sources(path):
        ours(read_events(source, stage.input))


rows = []
for run in ("background", "neutron"):
    chunks = list(stage.simulator.records(run, 30_000, seed=11))
    traces = np.stack([chunks[0].pmt0, chunks[0].pmt1], axis=1)[:2000]
    fast, slow = rate(30_000, ours, chunks), rate(len(traces), plain, traces)
    rows += [[f"{run}, SciPy loop", f"{slow:,.0f}", "1.0"], [f"{run}, in memory", f"{fast:,.0f}", f"{fast / slow:.1f}"]]
with tempfile.TemporaryDirectory() as folder:
    for suffix in (".dat", ".h5", ".parquet", ".root"):
        fast = rate(30_000, from_file, write_records(Columns.concatenate(chunks), Path(folder) / f"wave0{suffix}"))
        rows.append([f"neutron, from {suffix}", f"{fast:,.0f}", f"{fast / slow:.1f}"])
show_table("Two-PMT events of 2,520 samples, on one core", ["", "events/s", "ratio"], rows)
