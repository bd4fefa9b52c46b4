"""gvdnn against the published networks on stock layers, in one run. `make bench` runs it, on a GPU if there is one.

python benchmarks/speed.py [--events N] [--only scoring|training] [--stages NAME ...]

Commands are timed from file to file with their default settings, start-up included.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import stock
import torch
from timing import command, seconds_of

import gvdnn
from gvdnn.core.console import say, show_table
from gvdnn.events.arrays import from_awkward
from gvdnn.events.prepare import prepare
from gvdnn.events.table import Events
from gvdnn.statistics.thresholds import passes

STAGES = ("eas_suppression", "noise_filter", "nu_selection")  # the paper has no reconstruction
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
N_BASELINE = {"cpu": 1024, "cuda": 65_536}[DEVICE]
N_DISTINCT = 100_000  # air showers; a larger input repeats their files
TRAINING_SAMPLES = gvdnn.configure("train")["data"]["events"]


def repeated(folder, n_events):
    """Return so many events, as further names for the files of `folder`."""
    (copies := Path(f"{folder}-repeated")).mkdir()
    for copy in range(n_events // N_DISTINCT):
        for path in Path(folder).glob("*.parquet"):
            os.link(path, copies / f"{copy}-{path.name}")
    return copies


def for_baseline(stage, events):
    """The last stage takes the hits that a noise filter keeps. Also gives the share of the events that have enough."""
    if stage != "nu_selection":
        return events, 1.0
    pipeline = gvdnn.Pipeline.load("pretrained")
    logits = pipeline.judge(events, cascade=False).hits.hit_logit
    kept = events.keep_hits(passes(logits, pipeline.stages["noise_filter"].card.threshold.logit))
    enough = kept.n_hits >= pipeline.stages[stage].card.min_hits
    return kept.take(enough), enough.mean()


def first(folder, n_events):
    return prepare(from_awkward(gvdnn.read(folder, entry_stop=n_events)))


def scoring(n_events):
    command("simulate", "sample=eas", f"events={N_DISTINCT}", "seed=1", "output=showers")
    files, sample, costs = repeated("showers", n_events), first("showers", N_BASELINE), {}
    for stage in STAGES:
        events, share = for_baseline(stage, sample)
        costs[stage] = share / stock.rate(stage, events, DEVICE, training=False)
    start, events = time.perf_counter(), gvdnn.read(files)
    say(f"gvdnn.read took {time.perf_counter() - start:.1f} s for {len(events):,} events.")
    pipeline = gvdnn.Pipeline.load("pretrained")
    for cascade, label, baseline, source, size in (
        (True, "the cascade on EAS", 1 / costs["eas_suppression"], files, len(events)),
        (False, "every stage on every event", 1 / sum(costs.values()), "showers", N_DISTINCT),
    ):
        seconds = command("predict", "model=pretrained", f"input={source}", f"cascade={cascade}", f"output={cascade}")
        yield f"{label}, predict", baseline, size / seconds
        yield f"{label}, Pipeline", baseline, size / seconds_of(pipeline, events[:size], cascade=cascade)


def training(stages):
    for name, size in TRAINING_SAMPLES.items():
        command("simulate", f"sample={name}", f"events={size}", "seed=1", f"output={name}")
    mixture = [first(f"{name}/part-000000.parquet", N_BASELINE // 8) for name in ("eas", "eas", "nu_atm", "nu_cosm")]
    mixture = Events.concatenate(mixture)
    mixture = mixture.take(np.random.default_rng(0).permutation(len(mixture)))
    data = [f"data.{name}={name}" for name in TRAINING_SAMPLES]
    for stage in stages:
        baseline = stock.rate(stage, for_baseline(stage, mixture)[0], DEVICE, training=True)
        upstream = ["upstream=pretrained"] if stage == "nu_selection" else []
        seconds = command("train", f"stage={stage}", *data, *upstream, "cache=cache", f"output={stage}")
        run = json.loads(Path(f"{stage}/model/{stage}.json").read_bytes())["trained_on"]
        n_events = run["steps"] * (run["settings"]["batch_size"] + 2 * run["settings"]["domain_batch_size"])
        yield f"training {stage}", baseline, n_events / seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--events", type=int, default=1_000_000, help="for the cascade to score")
    parser.add_argument("--only", choices=("scoring", "training"))
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES, help="to train")
    options = parser.parse_args()
    parts = {"scoring": scoring(max(options.events, N_DISTINCT)), "training": training(options.stages)}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        rows = [row for name, part in parts.items() if options.only in (None, name) for row in part]
    hardware = torch.cuda.get_device_name() if DEVICE == "cuda" else f"{torch.get_num_threads()} CPU threads"
    show_table(
        f"Simulated events a second, on {hardware}",
        ("", "baseline", "gvdnn", "ratio"),
        [(label, f"{baseline:,.0f}", f"{ours:,.0f}", f"{ours / baseline:.1f}") for label, baseline, ours in rows],
    )
