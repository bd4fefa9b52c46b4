"""Our own event files: Parquet, with one row per event and a list `hits` of records."""

from collections.abc import Iterator
from pathlib import Path

import awkward as ak
import pyarrow.parquet as pq

from gvdnn.events.arrays import from_awkward, to_awkward
from gvdnn.events.table import Events
from gvdnn.runs.output import atomic

HIT_COLUMNS = ("q", "t", "x", "y", "z", "channel", "signal", "t_res", "distance")
ROW_COLUMNS = ("zenith", "azimuth", "energy", "n_muons", "weight", "key", "cluster", "event_id")


def write_events(events: Events, path: Path, metadata: dict[str, str] | None = None) -> None:
    stored = Events(events.offsets, events.hits.only(*HIT_COLUMNS), events.rows.only(*ROW_COLUMNS))
    table = ak.to_arrow_table(to_awkward(stored), extensionarray=False, list_to32=True)
    with atomic(path) as partial:
        pq.write_table(table.replace_schema_metadata(metadata), partial, compression="zstd", use_dictionary=False)


def read_events(path: Path, chunk_size: int) -> Iterator[Events]:
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(chunk_size):
            yield from_awkward(ak.from_arrow(batch))
