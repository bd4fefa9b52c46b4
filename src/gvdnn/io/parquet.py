"""Our own event files: Parquet, with one row per event and a list `hits` of records."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow.parquet as pq

from gvdnn.events.arrays import from_awkward, to_awkward
from gvdnn.events.table import Events
from gvdnn.io.part import CHUNK_EVENTS, Part
from gvdnn.runs.errors import blame
from gvdnn.runs.output import atomic

HIT_COLUMNS = ("q", "t", "x", "y", "z", "channel", "signal", "t_res", "distance")
ROW_COLUMNS = ("zenith", "azimuth", "energy", "n_muons", "weight", "key", "cluster", "event_id")


def write_events(events: Events, path: Path, metadata: dict[str, str] | None = None) -> None:
    table = ak.to_arrow_table(to_awkward(_stored(events)), extensionarray=False, list_to32=True)
    with atomic(path) as partial_path:
        pq.write_table(table.replace_schema_metadata(metadata), partial_path, compression="zstd", use_dictionary=False)


def holds_events(path: Path) -> bool:
    with blame(path):
        return "hits" in pq.read_schema(path).names


def parts(path: Path) -> list[Part]:
    metadata = {key.decode(): value.decode() for key, value in (pq.read_schema(path).metadata or {}).items()}
    return [Part(str(path), partial(_read, path), "gvdnn.simulated" in metadata, metadata.get("gvdnn.detector"))]


def _read(path: Path) -> Iterator[Events]:
    with blame(path), pq.ParquetFile(path) as file:
        start = 0
        for batch in file.iter_batches(CHUNK_EVENTS):
            events = _stored(from_awkward(ak.from_arrow(batch.replace_schema_metadata(None))))
            yield events.with_rows(entry=np.arange(start, start + len(events)))
            start += len(events)


def _stored(events: Events) -> Events:
    return Events(events.offsets, events.hits.only(*HIT_COLUMNS), events.rows.only(*ROW_COLUMNS))
