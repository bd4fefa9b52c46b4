"""Drawing 0.2% of many files for training, against reading them all.

python benchmarks/drawing.py [--files N]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from timing import seconds_of

import gvdnn
from gvdnn.events.arrays import from_awkward
from gvdnn.io.parquet import write_events
from gvdnn.samples.sample import Sample
from gvdnn.samples.settings import Sampling

FILE_EVENTS, FRACTION = 10_000, 0.002

parser = argparse.ArgumentParser()
parser.add_argument("--files", type=int, default=1000)
n_files = parser.parse_args().files
with tempfile.TemporaryDirectory() as scratch:
    block = gvdnn.run("simulate", sample="eas", events=FILE_EVENTS, seed=1, output=f"{scratch}/block").output
    events = from_awkward(gvdnn.read(block))
    (files := Path(scratch) / "files").mkdir()
    for number in range(n_files):  # other keys make them other events
        keys = events.rows.key + np.uint64(number)
        write_events(events.with_rows(key=keys, run=np.full(FILE_EVENTS, number)), files / f"{number}.parquet")
    config = gvdnn.configure("train", data={"eas": files, "events": {"eas": int(FRACTION * n_files * FILE_EVENTS)}})
    sample, runs = Sample.open("eas", Sampling.parse({key: config[key] for key in Sampling.model_fields})), []
    drawing = seconds_of(lambda: runs.extend(chunk.rows.run[0] for chunk in sample.events()))
    reading = seconds_of(lambda: sum(map(len, gvdnn.iterate(files))))
print(f"{sample.account.evaluated:,} events from {len(set(runs))} of {n_files:,} files in {drawing:.1f} s")
print(f"That is {drawing / reading:.3f} of the {reading:.1f} s that reading them all takes.")
