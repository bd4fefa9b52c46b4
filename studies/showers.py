"""Samples for the studies, from the simulator's cache.

The horizon sample has few steep air showers, and one of those that fakes a neutrino outweighs all the others. So it
supplies the zeniths below `STEEP`, and a plain sample the rest.
"""

import pickle
from functools import cache

import numpy as np
from filelock import FileLock

import gvdnn
from gvdnn.events.table import Events
from gvdnn.io.parquet import write_events
from gvdnn.samples.sample import Sample
from gvdnn.samples.settings import Sampling

STEEP = 115.0  # degrees


@cache
def defaults(*overrides):
    config = gvdnn.configure("train", *overrides)
    return Sampling.parse({key: config[key] for key in Sampling.model_fields})


def simulated(name, n_events, seed, *overrides, truth=False):
    return Sample(name, defaults(f"seed={seed}", *overrides), [], n_events, truth).events(all_weights=True)


def kept(path, make):
    with FileLock(f"{path}.lock"):
        if not path.exists():
            path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


def as_files(folder, name, chunks):
    """Return the setting that names these events as a sample. Files stay the same whatever a run's seed."""
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            folder.mkdir()
            for number, events in enumerate(chunks):
                write_events(events, folder / f"{number:04}.parquet", {"gvdnn.simulated": name})
    return f"data.{name}={folder}"


def bright(events, min_true_hits):
    """Fainter events are most of the triggers, and next to none of them has h8s3 behind a noise filter."""
    return events.count(events.hits.signal) >= min_true_hits


def stratified(plain, horizon, min_true_hits, judge):
    """Join what `judge` makes of each chunk of both samples. Weights are then fractions of all triggers."""
    strata = []
    for chunks, steep in ((plain, True), (horizon, False)):
        total, parts = 0.0, []
        for events in chunks:
            total += events.rows.weight.sum(dtype=np.float64)
            parts.append(judge(events.take(bright(events, min_true_hits) & ((events.rows.zenith >= STEEP) == steep))))
        joined = Events.concatenate(parts)
        strata.append(joined.with_rows(weight=joined.rows.weight / total, steep=np.full(len(joined), steep)))
    return Events.concatenate(strata)
