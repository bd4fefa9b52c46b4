"""What tests of several packages build their cases from."""

import json
import struct
import subprocess
import sys
from functools import cache
from types import SimpleNamespace

import numpy as np
from shortcuts import run_forked

from gvdnn import configure
from gvdnn.events.detector import Detector
from gvdnn.events.table import Columns, Events, offsets_of
from gvdnn.simulation.samples import simulate
from gvdnn.simulation.settings import Simulation

SMALL_SAMPLES = ("data.events.eas=4000", "data.events.nu_atm=3000", "data.events.nu_cosm=2000", "data.events.exp=1000")


def run_command(folder, verb, *arguments, fresh=False):
    """Run a command in a process of its own. A `fresh` one imports the libraries itself, which takes seconds."""
    command = ["-m", f"gvdnn.{verb}", *map(str, arguments)]
    if not fresh:
        return run_forked(command, folder)
    return subprocess.run(
        [sys.executable, *command], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def config_of(verb, *overrides):
    """The plain config that a command would get."""
    config = configure(verb, *map(str, overrides))
    del config["output"], config["plugins"]
    return config


@cache
def simulated(sample, n_events, seed=7):
    simulation = Simulation.parse(config_of("train")["simulation"])
    return Events.concatenate(list(simulate(sample, n_events, seed, Detector.named("baikal"), simulation)))


def random_events(counts, seed=0):
    """Unprepared events with so many hits each, on the modules of Baikal-GVD."""
    random, n_hits = np.random.default_rng(seed), sum(counts)
    x, y, z = random.choice(Detector.named("baikal").geometry.positions(), n_hits).T
    hits = Columns(q=random.exponential(1.3, n_hits), t=random.uniform(-2500, 2500, n_hits), x=x, y=y, z=z)
    return Events(offsets_of(np.array(counts, int)), hits, Columns())


def measured_run(run, n_events=1500, fault=None):
    """Pseudo-data with a header, at 50 triggers a second. The fault is "hot", "busy" or "early"."""
    events, random = simulated("exp", n_events, seed=run), np.random.default_rng(run)
    hits, first = Columns({name: column.copy() for name, column in events.hits.items()}), events.offsets[:-1]
    if fault == "hot":
        on_hot = np.isin(hits.channel, hot_channels(events))
        hits.q[on_hot] = random.uniform(2000, 6000, on_hot.sum())
    elif fault == "busy":
        hits.channel[first] = hot_channels(events)[0]
    elif fault == "early":
        hits.t[first[random.random(n_events) < 0.8]] -= 10_500
    header = {"season": np.full(n_events, 2020), "cluster": np.full(n_events, 4), "run": np.full(n_events, run)}
    clock = 1_587_340_800_000_000_001 + 20_000_000 * np.arange(n_events)
    return Events(events.offsets, hits, events.rows).with_rows(**header, time_ns=clock)


def hot_channels(events):
    return np.unique(events.hits.channel)[[10, 60, 61, 150]].tolist()


def peak_memory(*arguments):
    """In bytes, of Python run on `arguments`. A small process starts it, since a child inherits its parent's peak."""
    script = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == 'darwin' else 1024))"
    )
    return int(subprocess.check_output([sys.executable, "-c", script, sys.executable, *map(str, arguments)]))


def key_paths(value):
    """Return the paths of all keys in a JSON value. The items of a list count as one."""
    if isinstance(value, list):
        return set().union(*map(key_paths, value))
    items = value.items() if isinstance(value, dict) else ()
    return {(key, *path) for key, inner in items for path in {(), *key_paths(inner)}}


def read_wandb(output):
    """What an offline run would upload. The file is LevelDB's log: records in 32 kB blocks, after a 7-byte header."""
    from wandb.proto.wandb_internal_pb2 import Record

    (path,) = output.glob("wandb/offline-run-*/*.wandb")
    run = SimpleNamespace(history=set(), summary={}, artifact_files=set(), step_metrics={})
    data, place, message = path.read_bytes(), 7, b""
    while place + 7 <= len(data):
        if (left := 32768 - place % 32768) < 7:
            place += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, place)
        message, place = message + data[place + 7 : place + 7 + length], place + 7 + length
        if kind in (1, 4):  # a whole record, or its last piece
            record, message = Record.FromString(message), b""
            if record.HasField("run"):
                run.group, run.id, run.sweep = record.run.run_group, record.run.run_id, record.run.sweep_id
                run.name, run.tags, run.notes = record.run.display_name, list(record.run.tags), record.run.notes
                run.config = {item.key: json.loads(item.value_json) for item in record.run.config.update}
            if record.metric.step_metric:
                run.step_metrics[record.metric.glob_name] = record.metric.step_metric
            if record.HasField("exit"):
                run.exit_code = record.exit.exit_code
            run.history |= {item.key or item.nested_key[0] for item in record.history.item}
            run.summary |= {item.key: json.loads(item.value_json) for item in record.summary.update}
            run.artifact_files |= {entry.path for entry in record.artifact.manifest.contents}
    return run
