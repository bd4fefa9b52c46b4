"""Scoring air showers, against the published first stage alone on torch's stock layers, with its hits in memory.

python benchmarks/scoring.py MODEL SCRATCH_FOLDER
"""

import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path

import awkward as ak
import numpy as np
import torch

import gvdnn

N_EVENTS, N_BASELINE = 100_000, 2_048


def command(verb: str, *settings: str) -> None:
    subprocess.run([sys.executable, "-m", f"gvdnn.{verb}", *settings], check=True, capture_output=True)


def baseline_rate(events: ak.Array, batch_size: int) -> float:
    """Eager, float32 and padded. Its weights are random, which takes the same time."""
    layer = torch.nn.TransformerEncoderLayer(128, 4, 128, dropout=0, batch_first=True)
    embed, encoder = torch.nn.Linear(5, 128), torch.nn.TransformerEncoder(layer, 4, enable_nested_tensor=False).eval()
    batches = []
    for start in range(0, len(events), batch_size):
        hits = events.hits[start : start + batch_size]
        padded = [ak.to_numpy(ak.pad_none(hits[name], int(ak.max(ak.num(hits))), clip=True)) for name in "qtxyz"]
        values = np.stack([column.filled(0) for column in padded], axis=-1)
        batches.append((torch.from_numpy(values / 100), torch.tensor(np.ma.getmaskarray(padded[0]))))

    @torch.inference_mode()
    def run() -> None:
        for values, padding in batches:
            encoder(embed(values), src_key_padding_mask=padding)

    return len(events) / min(timeit.repeat(run, number=1, repeat=2))


model, scratch = sys.argv[1], Path(sys.argv[2])
command("simulate", "sample=eas", f"events={N_EVENTS}", f"output={scratch}/large")
command("simulate", "sample=eas", "events=100", f"output={scratch}/small")
events, pipeline = gvdnn.read(scratch / "large"), gvdnn.Pipeline.load(model, "cpu")
baseline = max(baseline_rate(events[:N_BASELINE], size) for size in (8, 32, 128))
print(f"{'baseline':36} {baseline:8,.0f} events/s")

predict = partial(command, "predict", f"model={model}", "device=cpu")
pipeline(events[:100], cascade=False)
for label, n_events, work in (
    ("predict, 100 events", 100, partial(predict, f"input={scratch}/small", f"output={scratch}/a")),
    ("predict", N_EVENTS, partial(predict, f"input={scratch}/large", f"output={scratch}/b")),
    ("predict dask=local", N_EVENTS, partial(predict, f"input={scratch}/large", f"output={scratch}/c", "dask=local")),
    ("Pipeline, 1 event", 1, partial(pipeline, events[:1])),
    ("Pipeline", N_EVENTS, partial(pipeline, events)),
    ("Pipeline, every stage on every event", N_EVENTS, partial(pipeline, events, cascade=False)),
):
    seconds = min(timeit.repeat(work, number=1, repeat=20 if n_events == 1 else 1))
    print(f"{label:36} {n_events / seconds:8,.0f} events/s {n_events / seconds / baseline:6.2f} times {seconds:8.3f} s")
