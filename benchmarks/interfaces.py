"""Every command and the Python API, on few events, on many and on very long ones, and the latency of one event.

python benchmarks/interfaces.py [--events N]
"""

import argparse
import os
import tempfile
import timeit
from functools import partial

import awkward as ak
import numpy as np
import torch
from timing import command, seconds_of

import gvdnn
from gvdnn.core.console import show_table
from gvdnn.events.table import FEATURES
from gvdnn.exporting.job import onnxruntime  # with its telemetry turned off
from gvdnn.pipeline.kinds import STAGE_KINDS

LONG = 4000  # hits


def through_graphs(sessions, hits):
    sessions[0].run(None, {"hits": hits})
    hit_logit, _ = sessions[1].run(None, {"hits": hits})
    for session in sessions[2:]:
        session.run(None, {"hits": hits, "hit_logit": hit_logit})


def milliseconds(work, events):
    """The median over events, each in its second call."""
    return f"{1000 * np.median([timeit.repeat(partial(work, event), number=1, repeat=2)[1] for event in events]):.2f}"


def wide(n_events):
    rows = {"simulate": [command("simulate", "sample=eas", f"events={n}", f"output={n}") for n in (100, n_events)]}
    joined = gvdnn.read(str(n_events), entry_stop=100 * LONG // 60).hits[[*FEATURES, "signal"]]
    ak.to_parquet(ak.Array({"hits": ak.unflatten(ak.flatten(joined)[: 100 * LONG], LONG)}), "long.parquet")
    for number, files in enumerate(("100", str(n_events), "long.parquet")):
        for label, *settings in (
            ("check", f"input={files}"),
            ("predict", "model=pretrained", f"input={files}"),
            ("evaluate", "model=pretrained", f"data.eas={files}"),
        ):
            rows.setdefault(label, []).append(
                command(*label.split(), *settings, "allow_unfamiliar=true", f"output=out/{len(label)}-{number}")
            )
        rows.setdefault("gvdnn.read", []).append(seconds_of(gvdnn.read, files))
        pipeline = gvdnn.Pipeline.load("pretrained", allow_unfamiliar=True)
        rows.setdefault("Pipeline", []).append(seconds_of(pipeline, gvdnn.read(files)))
    rows["export"] = [command("export", "model=pretrained", "output=graphs")]
    for label, mistake in (("key", "stgae=all"), ("value", "trainer.max_steps=many")):
        rows[f"refusing a mistyped {label}"] = [command("train", mistake, status=2)]
    header = ("", "100 EAS", f"{n_events:,} EAS", f"100 events of {LONG:,} hits")
    show_table("Seconds", header, [(label, *(f"{s:.2f}" for s in seconds)) for label, seconds in rows.items()])


def latency():
    command("simulate", "sample=nu_cosm", "events=400", "output=neutrinos")
    torch.set_num_threads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = [onnxruntime.InferenceSession(f"graphs/{stage}.onnx", options) for stage in STAGE_KINDS.built_in]
    pipeline, neutrinos, rows = gvdnn.Pipeline.load("pretrained", "cpu"), gvdnn.read("neutrinos"), []
    for label, events in (
        ("an air shower", gvdnn.read("100")),
        ("a candidate", neutrinos[pipeline(neutrinos).candidate]),
    ):
        raw = [np.column_stack([hits[name].to_numpy() for name in FEATURES]).astype(float) for hits in events.hits]
        alone = [ak.to_packed(ak.Array({"hits": events.hits[list(FEATURES)][n : n + 1]})) for n in range(len(events))]
        rows.append((label, milliseconds(pipeline, alone), milliseconds(partial(through_graphs, sessions), raw)))
    show_table("Milliseconds for one event on one core", ("", "Pipeline", "all four ONNX graphs"), rows)


parser = argparse.ArgumentParser()
parser.add_argument("--events", type=int, default=1_000_000)
with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    wide(parser.parse_args().events)
    latency()
